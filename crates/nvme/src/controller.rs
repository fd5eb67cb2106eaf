//! The controller's registers: resetting it, starting it, shutting it down, and giving it up for lost.

use std::io;
use std::sync::{Arc, OnceLock};

use flushlab_platform::{Nanos, PciController, SharedBytes, Threads};

use crate::PAGE;

const CAPABILITIES: usize = 0x00;
const CONFIGURATION: usize = 0x14;
const STATUS: usize = 0x1c;
const ADMIN_QUEUE_SIZES: usize = 0x24;
const ADMIN_SUBMISSION_QUEUE: usize = 0x28;
const ADMIN_COMPLETION_QUEUE: usize = 0x30;
const READY_TIMEOUTS: usize = 0x68;
const DOORBELLS: usize = 0x1000;

/// Enabled, with the NVM command set, pages of 4 KiB, and entries of 2⁶ and 2⁴ bytes.
const ENABLED: u32 = 1 | 6 << 16 | 4 << 20;
const NORMAL_SHUTDOWN: u32 = 1 << 14;

/// Bits of the status register. A controller that is gone reads as all ones.
const READY: u32 = 1;
const FATAL: u32 = 2;
const SHUTDOWN_STATUS: u32 = 3 << 2;
const SHUTDOWN_COMPLETE: u32 = 2 << 2;
const GONE: u32 = u32::MAX;

/// As many commands as fill a page.
const DEEPEST_QUEUE: u64 = 64;
const BETWEEN_LOOKS: Nanos = Nanos::micros(100);

pub(crate) struct Controller {
    pub(crate) pci: Box<dyn PciController>,
    /// How long a command may take.
    pub(crate) timeout: Nanos,
    /// The entries in the admin queues and in those that threads share.
    pub(crate) depth: u16,
    /// The most entries that a queue may have.
    pub(crate) most_entries: usize,
    doorbell_stride: usize,
    /// How long it may take to start or stop.
    patience: Nanos,
    failure: OnceLock<String>,
}

/// Memory that the controller can reach, and its address for it.
pub(crate) struct Dma {
    pub(crate) bytes: Arc<SharedBytes>,
    pub(crate) address: u64,
}

impl Controller {
    /// Stops the controller, which forgets its queues.
    pub(crate) fn reset<P: Threads>(
        pci: Box<dyn PciController>,
        timeout: Nanos,
    ) -> io::Result<Self> {
        let half = |offset| u64::from(pci.read_register(CAPABILITIES + offset));
        let capabilities = half(0) | half(4) << 32;
        let field = |first: u32, bits: u32| capabilities >> first & ((1 << bits) - 1);
        if capabilities == u64::MAX {
            return Err(io::Error::other("the NVMe controller does not answer"));
        }
        let (largest_index, has_nvm, smallest_page) = (field(0, 16), field(37, 1), field(48, 4));
        if largest_index == 0 || has_nvm == 0 || smallest_page != 0 {
            let cause = "the NVMe controller lacks queues, the NVM command set or pages of 4 KiB";
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        // CAP.TO stops at 127.5 s. From NVMe 2.0, CRTO has the whole time until the media are ready.
        let has_ready_timeouts = field(59, 1) == 1;
        let with_media =
            if has_ready_timeouts { pci.read_register(READY_TIMEOUTS) & 0xffff } else { 0 };
        let half_seconds = field(24, 8).max(with_media.into()).max(1);
        let controller = Self {
            pci,
            timeout,
            depth: (largest_index + 1).min(DEEPEST_QUEUE) as u16,
            most_entries: (largest_index as usize + 1).min(u16::MAX.into()),
            doorbell_stride: 4 << field(32, 4),
            patience: Nanos::millis(500) * half_seconds,
            failure: OnceLock::new(),
        };
        match controller.disable::<P>() {
            Wait::Done => Ok(controller),
            Wait::Failed => Err(io::Error::other("the NVMe controller is gone")),
            Wait::TimedOut => {
                let cause =
                    format!("the NVMe controller did not stop within {}", controller.patience);
                Err(io::Error::new(io::ErrorKind::TimedOut, cause))
            }
        }
    }

    /// Starts it, with the admin queues at these addresses.
    pub(crate) fn enable<P: Threads>(&self, submissions: u64, completions: u64) -> io::Result<()> {
        let last = u32::from(self.depth - 1);
        self.pci.write_register(ADMIN_QUEUE_SIZES, last << 16 | last);
        for (register, address) in
            [(ADMIN_SUBMISSION_QUEUE, submissions), (ADMIN_COMPLETION_QUEUE, completions)]
        {
            self.pci.write_register(register, address as u32);
            self.pci.write_register(register + 4, (address >> 32) as u32);
        }
        self.pci.write_register(CONFIGURATION, ENABLED);
        self.expect_status::<P>("start", self.patience, READY, READY)
    }

    /// Tells it that the power may go, and waits until it has saved its cache and its own state.
    pub(crate) fn shut_down<P: Threads>(&self, limit: Nanos) -> io::Result<()> {
        self.pci.write_register(CONFIGURATION, ENABLED | NORMAL_SHUTDOWN);
        self.expect_status::<P>("shut down", limit, SHUTDOWN_STATUS, SHUTDOWN_COMPLETE)
    }

    /// At least so many of the controller's pages. The host's, in which memory is shared, may be larger.
    pub(crate) fn allocate(&self, pages: usize) -> io::Result<Dma> {
        let host_page = self.pci.page_size();
        let size = (pages * PAGE).next_multiple_of(host_page);
        let bytes = Arc::new(SharedBytes::aligned(size, host_page));
        Ok(Dma { address: self.pci.share(&bytes)?, bytes })
    }

    /// Tells it that a queue's commands now end at `tail`.
    pub(crate) fn announce(&self, queue: u16, tail: u16) {
        self.ring(2 * usize::from(queue), tail);
    }

    /// Tells it that a queue's completions before `head` have been read.
    pub(crate) fn acknowledge(&self, queue: u16, head: u16) {
        self.ring(2 * usize::from(queue) + 1, head);
    }

    /// Fails once the controller has been given up.
    pub(crate) fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(io::Error::other(cause.clone())))
    }

    /// Disables it for good, and waits until it has stopped. Until then, a command that is still
    /// out may read or write its buffer and the medium.
    pub(crate) fn give_up<P: Threads>(&self, kind: io::ErrorKind, what: &str) -> io::Error {
        // Read first, since disabling clears it.
        let is_fatal = self.pci.read_register(STATUS) & FATAL != 0;
        let failure = self.failure.get_or_init(|| format!("the NVMe controller {what}"));
        let state = match self.disable::<P>() {
            Wait::Done if is_fatal => "reported a fatal error".to_owned(),
            Wait::Done => "has been disabled".to_owned(),
            Wait::Failed => "is gone".to_owned(),
            Wait::TimedOut => format!("did not stop within {}", self.patience),
        };
        io::Error::new(kind, format!("{failure}, and {state}"))
    }

    fn ring(&self, doorbell: usize, index: u16) {
        self.pci.write_register(DOORBELLS + doorbell * self.doorbell_stride, index.into());
    }

    fn disable<P: Threads>(&self) -> Wait {
        self.pci.write_register(CONFIGURATION, 0);
        // A fatal error is no reason to stop waiting: stopping is what clears it.
        self.await_status::<P>(self.patience, |status| (status & READY == 0).then_some(Wait::Done))
    }

    /// Gives the controller up unless its status has `wanted` under `mask` within `limit`.
    fn expect_status<P: Threads>(
        &self,
        verb: &str,
        limit: Nanos,
        mask: u32,
        wanted: u32,
    ) -> io::Result<()> {
        let judge = |status| match status & FATAL {
            0 => (status & mask == wanted).then_some(Wait::Done),
            _ => Some(Wait::Failed),
        };
        match self.await_status::<P>(limit, judge) {
            Wait::Done => Ok(()),
            Wait::Failed => {
                Err(self.give_up::<P>(io::ErrorKind::Other, &format!("did not {verb}")))
            }
            Wait::TimedOut => {
                let what = format!("did not {verb} within {limit}");
                Err(self.give_up::<P>(io::ErrorKind::TimedOut, &what))
            }
        }
    }

    fn await_status<P: Threads>(&self, limit: Nanos, judge: impl Fn(u32) -> Option<Wait>) -> Wait {
        let deadline = P::now() + limit;
        loop {
            // Before the register is read, so that a thread that was held up still looks once more.
            let is_late = P::now() > deadline;
            let status = self.pci.read_register(STATUS);
            if status == GONE {
                return Wait::Failed;
            }
            if let Some(outcome) = judge(status) {
                return outcome;
            }
            if is_late {
                return Wait::TimedOut;
            }
            P::sleep(BETWEEN_LOOKS);
        }
    }
}

/// How a wait for the status register ended.
enum Wait {
    Done,
    Failed,
    TimedOut,
}
