//! ext4: which syncs must commit the journal, and what a commit costs.
//!
//! Overwriting written blocks changes only timestamps, which `fdatasync` ignores. Growing a file or
//! filling a hole allocates at writeback, and any sync then commits. Each device has one journal,
//! and whoever waits while a commit runs shares the next one.
//!
//! Omitted: the commit every five seconds, extents and fragmentation, and waiting for other files'
//! data (`dioread_nolock` avoids most of it). Metadata is durable only once a sync has asked for
//! it, though a real commit would carry other files' changes too.

use std::ops::Range;

use flushlab_platform::{Bytes, Nanos};

use crate::device::Direction;
use crate::locks::Lock;
use crate::pages::{PAGE, pages_of};
use crate::{Host, InodeId, State, Storage};

/// A descriptor block, and the blocks that hold an inode and a bitmap or a folder's entries.
const TRANSACTION_BODY: Bytes = Bytes(3 * PAGE as u64);
const COMMIT_BLOCK: Bytes = Bytes(PAGE as u64);

/// Transactions count from 1, so that 0 means "no change".
#[derive(Default)]
pub(crate) struct Journal {
    /// The last transaction that accepts no more changes.
    closed: u64,
    committed: u64,
}

impl Journal {
    pub(crate) fn running(&self) -> u64 {
        self.closed + 1
    }
}

/// The last transactions that hold changes to one inode.
#[derive(Default)]
pub(crate) struct InodeJournal {
    /// Changes without which the data can't be read back.
    layout: u64,
    timestamp: u64,
    timestamp_tick: Option<u64>,
    /// The size that the layout's transaction records.
    size: u64,
}

impl<H: Host> Storage<H> {
    /// Makes a range's contents and the file's size durable, and its timestamps if asked.
    pub fn sync(&self, id: InodeId, bytes: Range<u64>, with_timestamps: bool) {
        self.system_call();
        self.make_durable(id, bytes, with_timestamps);
    }

    pub(crate) fn make_durable(&self, id: InodeId, bytes: Range<u64>, with_timestamps: bool) {
        H::run(self.filesystem.sync_call);
        self.write_back(id, pages_of(bytes));
        let (device, writes_done, size, transaction) = {
            let inode = &self.state().inodes[id];
            let journal = &inode.journal;
            let timestamp = if with_timestamps { journal.timestamp } else { 0 };
            (inode.device, inode.writes_done, journal.size, journal.layout.max(timestamp))
        };
        self.await_device(device, writes_done);
        if !self.commit(device, transaction) {
            self.flush(device);
        }
        let inode = &mut self.state().inodes[id];
        inode.durable_size = inode.durable_size.max(size);
    }

    /// Waits until `transaction` has committed. Returns whether the caller did that itself, which
    /// has then flushed the device.
    pub(crate) fn commit(&self, device: usize, transaction: u64) -> bool {
        let is_pending = || self.state().journals[device].committed < transaction;
        if !is_pending() {
            return false;
        }
        self.lock(Lock::Journal(device));
        let commits = is_pending();
        if commits {
            self.state().journals[device].closed += 1;
            H::run(self.filesystem.journal_commit);
            for size in [TRANSACTION_BODY, COMMIT_BLOCK] {
                self.write_journal(device, size);
                self.flush(device);
            }
            self.state().journals[device].committed += 1;
        }
        self.unlock(Lock::Journal(device));
        commits
    }

    fn write_journal(&self, device: usize, size: Bytes) {
        H::run(self.cache.block_request);
        H::settle();
        let done =
            self.state().devices[device].submit(Direction::Write, size, H::now(), H::uniform());
        self.await_device(device, done);
    }

    /// Flushes the device's volatile cache, if it has one. The caller is settled, and so it returns.
    fn flush(&self, device: usize) {
        if self.state().devices[device].config.volatile_cache {
            H::run(self.cache.block_request);
            H::settle();
            let done = self.state().devices[device].flush(H::now(), H::uniform());
            self.await_device(device, done);
        }
    }
}

impl State {
    /// Updates a file's modification time, which moves only once a tick.
    pub(crate) fn touch_timestamp(&mut self, id: InodeId, now: Nanos, tick: Nanos) {
        let inode = &mut self.inodes[id];
        let tick = Some(now.0 / tick.0);
        if std::mem::replace(&mut inode.journal.timestamp_tick, tick) != tick {
            inode.journal.timestamp = self.journals[inode.device].running();
        }
    }

    /// Gives a page that is being written its block, and the inode a size that covers it.
    pub(crate) fn allocate(&mut self, id: InodeId, page: u64) {
        let inode = &mut self.inodes[id];
        let size = inode.size.min((page + 1) * PAGE as u64);
        if !inode.has_block(page) || size > inode.journal.size.max(inode.durable_size) {
            inode.page(page).allocated = true;
            inode.journal.size = inode.journal.size.max(size);
            inode.journal.layout = self.journals[inode.device].running();
        }
    }
}
