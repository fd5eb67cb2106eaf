//! A filesystem's free space, and refusing what does not fit.
//!
//! A write claims its blocks at once, even where they are chosen later. Under copy-on-write an
//! overwrite needs a block too, and the old one is free only after the next full commit. Before it
//! refuses, the filesystem commits to free what it can.
//!
//! Omitted: the space of metadata, reserved blocks, and extents that stay whole while a part is in use.

use std::io::{Error, ErrorKind, Result};
use std::ops::Range;

use crate::filesystems::Allocation;
use crate::pages::PAGE;
use crate::{Fault, Host, InodeId, State, Storage};

/// In pages.
#[derive(Default)]
pub(crate) struct Space {
    pub used: u64,
    /// Old copies that the last full commit still points to.
    pub pinned: u64,
}

impl<H: Host> Storage<H> {
    /// Checks that there is room to dirty `pages`. The caller is settled, and so it returns.
    pub(crate) fn make_room(&self, id: InodeId, pages: Range<u64>) -> Result<()> {
        if self.has_room(id, pages.clone()) {
            return Ok(());
        }
        let device = self.device_of(id);
        if self.policy.allocation == Allocation::CopyOnWrite && !self.policy.intent_log {
            self.write_back_all(device);
        }
        self.commit_everything(device);
        if self.has_room(id, pages) { Ok(()) } else { Err(self.state().refuse(device)) }
    }

    fn has_room(&self, id: InodeId, pages: Range<u64>) -> bool {
        let state = &mut *self.state();
        let inode = &mut state.inodes[id];
        let device = inode.device;
        let is_full = state.devices[device].failure.is_due(Fault::Full, H::now());
        if state.devices[device].config.capacity.is_none() && !is_full {
            return true;
        }
        let copies = self.policy.allocation == Allocation::CopyOnWrite;
        let needs_block =
            |&page: &u64| !inode.dirty.contains(page) && (copies || !inode.has_block(page));
        let needed = pages.filter(needs_block).count() as u64;
        let promised = if copies { state.mounts[device].backlog.pages } else { 0 };
        needed == 0
            || !state.devices[device].failure.strikes(Fault::Full, H::now())
                && state.fits(device, needed + promised)
    }
}

impl State {
    pub(crate) fn fits(&self, device: usize, pages: u64) -> bool {
        let Space { used, pinned } = self.mounts[device].space;
        let capacity = self.devices[device].config.capacity;
        capacity.is_none_or(|capacity| used + pinned + pages <= capacity.0 / PAGE as u64)
    }

    pub(crate) fn take_blocks(&mut self, id: InodeId, count: u64) {
        let inode = &mut self.inodes[id];
        inode.blocks += count;
        self.mounts[inode.device].space.used += count;
    }

    pub(crate) fn refuse(&mut self, device: usize) -> Error {
        self.devices[device].counters.refusals += 1;
        let name = if device == 0 { "data" } else { "log's" };
        Error::new(ErrorKind::StorageFull, format!("no space is left on the {name} device"))
    }
}
