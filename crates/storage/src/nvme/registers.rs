//! The controller's registers, and the state behind them.

use std::collections::BTreeMap;

use flushlab_platform::Nanos;

use super::memory::Memory;
use super::queues::{Completions, Ring, Submissions};
use super::{AMPLE, NvmeConfig};
use crate::DeviceConfig;
use crate::inode::InodeId;
use crate::pages::PAGE;

const DOORBELLS: usize = 0x1000;
const VERSION_2_0: u32 = 0x0002_0000;
const SHUTDOWN_NOTICE: u32 = 3 << 14;
/// The enable bit, the command set, the page size and the entries' sizes.
const CONFIGURATION_MASK: u32 = 0x00ff_07f1;
const ONLY_CONFIGURATION: u32 = 0x0046_0001;

/// What a write to a register asks of the device.
pub(super) enum Request {
    /// A submission queue has so many new commands.
    Commands {
        queue: u16,
        count: u32,
    },
    Shutdown,
}

pub(super) struct Controller {
    pub config: NvmeConfig,
    pub blocks: u64,
    /// The largest transfer is a page times two to this power. NVMe can't state a single page.
    pub transfer_bits: u32,
    /// The most blocks that a power cut leaves all old or all new.
    pub atomic_blocks: u64,
    pub volatile_cache: bool,
    pub contents: InodeId,
    pub memory: Memory,
    pub submissions: BTreeMap<u16, Submissions>,
    pub completions: BTreeMap<u16, Completions>,
    /// The driver has broken the protocol. Only a reset helps.
    pub is_fatal: bool,
    /// When the last command in flight completes.
    pub idle_at: Nanos,
    /// When the shutdown is complete, if one was asked for.
    pub shut_down_at: Option<Nanos>,
    configuration: u32,
    /// The admin queues' sizes, and the halves of their two addresses.
    admin: [u32; 5],
}

impl Controller {
    pub(super) fn new(config: &NvmeConfig, device: &DeviceConfig, contents: InodeId) -> Self {
        Self {
            config: config.clone(),
            blocks: device.capacity.unwrap_or(AMPLE).0 / config.block_size.0,
            transfer_bits: (device.largest_request.0 / PAGE as u64).max(2).ilog2(),
            atomic_blocks: (device.atomic_write.0 / config.block_size.0).max(1),
            volatile_cache: device.volatile_cache,
            contents,
            memory: Memory::default(),
            submissions: BTreeMap::new(),
            completions: BTreeMap::new(),
            is_fatal: false,
            idle_at: Nanos::ZERO,
            shut_down_at: None,
            configuration: 0,
            admin: [0; 5],
        }
    }

    pub(super) fn read(&self, offset: usize, now: Nanos) -> u32 {
        match offset {
            // The deepest queue, which must be contiguous, and half a second to start.
            0x00 => (self.config.queue_entries - 1) | 1 << 16 | 1 << 24,
            // The NVM command set, doorbells 4 bytes apart, pages of 4 KiB, and the register at 0x68.
            0x04 => 1 << 5 | 1 << 27,
            0x08 => VERSION_2_0,
            0x14 => self.configuration,
            0x1c => self.status(now),
            0x24..0x38 => self.admin[(offset - 0x24) / 4],
            // Half a second until it is ready with its media.
            0x68 => 1,
            _ => 0,
        }
    }

    fn status(&self, now: Nanos) -> u32 {
        let is_ready = self.submissions.contains_key(&0) || now < self.idle_at;
        let shutdown = self.shut_down_at.map_or(0, |done| if now < done { 1 } else { 2 });
        u32::from(is_ready) | u32::from(self.is_fatal) << 1 | shutdown << 2
    }

    pub(super) fn write(&mut self, offset: usize, value: u32) -> Option<Request> {
        match offset {
            0x14 => return self.configure(value),
            0x24..0x38 => self.admin[(offset - 0x24) / 4] = value,
            DOORBELLS.. if !self.is_fatal && self.shut_down_at.is_none() => {
                return self.ring((offset - DOORBELLS) / 4, value);
            }
            _ => {}
        }
        None
    }

    fn ring(&mut self, doorbell: usize, index: u32) -> Option<Request> {
        let queue = u16::try_from(doorbell / 2).ok()?;
        if doorbell.is_multiple_of(2) {
            let ring = &mut self.submissions.get_mut(&queue)?.ring;
            ring.tail = index;
            self.is_fatal = index >= ring.entries;
            let count = || (index + ring.entries - ring.head) % ring.entries;
            (!self.is_fatal).then(|| Request::Commands { queue, count: count() })
        } else {
            let ring = &mut self.completions.get_mut(&queue)?.ring;
            ring.head = index;
            self.is_fatal = index >= ring.entries;
            None
        }
    }

    fn configure(&mut self, value: u32) -> Option<Request> {
        let was_enabled = std::mem::replace(&mut self.configuration, value) & 1 == 1;
        if value & 1 == 0 {
            self.submissions.clear();
            self.completions.clear();
            self.is_fatal = false;
            self.shut_down_at = None;
        } else if value & CONFIGURATION_MASK != ONLY_CONFIGURATION {
            self.is_fatal = true;
        } else if !was_enabled {
            let ring = |low: usize, size: u32| {
                let address = u64::from(self.admin[low]) | u64::from(self.admin[low + 1]) << 32;
                Ring::new(address, (size & 0xfff) + 1)
            };
            let (submissions, completions) = (ring(1, self.admin[0]), ring(3, self.admin[0] >> 16));
            self.submissions.insert(0, Submissions { ring: submissions, completes_into: 0 });
            self.completions.insert(0, Completions::new(completions));
        }
        (value & SHUTDOWN_NOTICE != 0).then_some(Request::Shutdown)
    }
}
