//! The controller's registers: resetting it, starting it, and giving it up for lost.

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
const DOORBELLS: usize = 0x1000;

/// Enabled, with the NVM command set, pages of 4 KiB, and entries of 2⁶ and 2⁴ bytes.
const ENABLED: u32 = 1 | 6 << 16 | 4 << 20;
const READY: u32 = 1;
const FATAL: u32 = 2;

/// As many commands as fill a page.
const DEEPEST_QUEUE: u64 = 64;
const BETWEEN_LOOKS: Nanos = Nanos::micros(100);

pub(crate) struct Controller {
    pub(crate) pci: Box<dyn PciController>,
    /// How long a command may take.
    pub(crate) timeout: Nanos,
    /// The entries in each queue.
    pub(crate) depth: u16,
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
        let controller = Self {
            pci,
            timeout,
            depth: (largest_index + 1).min(DEEPEST_QUEUE) as u16,
            doorbell_stride: 4 << field(32, 4),
            patience: Nanos::millis(500) * field(24, 8).max(1),
            failure: OnceLock::new(),
        };
        controller.disable();
        controller.await_status::<P>("stop", 0)?;
        Ok(controller)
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
        self.await_status::<P>("start", READY)
    }

    pub(crate) fn allocate(&self, pages: usize) -> io::Result<Dma> {
        let bytes = Arc::new(SharedBytes::new(pages * PAGE));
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

    /// Disables it for good. A command that is still out could otherwise write a buffer's later
    /// contents to the medium.
    pub(crate) fn give_up(&self, kind: io::ErrorKind, what: &str) -> io::Error {
        let state = match self.pci.read_register(STATUS) {
            u32::MAX => "is gone",
            status if status & FATAL != 0 => "reports a fatal error",
            _ => "has been disabled",
        };
        let cause = self.failure.get_or_init(|| format!("the NVMe controller {what}, and {state}"));
        self.disable();
        io::Error::new(kind, cause.clone())
    }

    fn ring(&self, doorbell: usize, index: u16) {
        self.pci.write_register(DOORBELLS + doorbell * self.doorbell_stride, index.into());
    }

    fn disable(&self) {
        self.pci.write_register(CONFIGURATION, 0);
    }

    fn await_status<P: Threads>(&self, verb: &str, ready: u32) -> io::Result<()> {
        let deadline = P::now() + self.patience;
        loop {
            // In this order, so that a thread that was held up still looks once more.
            let (is_late, status) = (P::now() > deadline, self.pci.read_register(STATUS));
            // Stopping is what clears a fatal error.
            if status == u32::MAX || ready == READY && status & FATAL != 0 {
                return Err(self.give_up(io::ErrorKind::Other, &format!("did not {verb}")));
            }
            if status & READY == ready {
                return Ok(());
            }
            if is_late {
                let what = format!("did not {verb} within {}", self.patience);
                return Err(self.give_up(io::ErrorKind::TimedOut, &what));
            }
            P::sleep(BETWEEN_LOOKS);
        }
    }
}
