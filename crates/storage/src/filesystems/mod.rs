//! What tells the filesystems apart: when blocks are chosen, and what a sync and a commit write.
//!
//! Each implements [`Filesystem`] in a file of its own. `changes` records what they have to make
//! durable, and `in_place` and `copy_on_write` hold what each pair has in common.

mod btrfs;
mod changes;
mod copy_on_write;
mod ext4;
mod in_place;
mod xfs;
mod zfs;

use std::ops::Range;

pub(crate) use changes::{Changes, Journal};
use flushlab_platform::Bytes;

use crate::cache::dirty::Thresholds;
use crate::kernel_threads::Job;
use crate::locks::Lock;
use crate::pages::pages_of;
use crate::{FilesystemConfig, FilesystemKind, Host, InodeId, Storage, StorageConfig};

/// One filesystem's mechanisms. The calls block, and return settled.
pub(crate) trait Filesystem<H: Host> {
    fn policy(&self, config: &FilesystemConfig) -> Policy;

    /// The size of the cache and its dirty thresholds, where programs leave `spare` of `memory`.
    fn cache(&self, config: &StorageConfig, _memory: Bytes, spare: Bytes) -> (Bytes, Thresholds) {
        (spare, Thresholds::of_page_cache(&config.cache, spare))
    }

    /// Makes `pages` and the file's size durable, and its timestamps if asked.
    fn sync(&self, storage: &Storage<H>, id: InodeId, pages: Range<u64>, with_timestamps: bool);

    /// Writes what makes the names that were changed in `transaction` durable.
    fn sync_names(&self, storage: &Storage<H>, device: usize, transaction: u64);

    /// What syncing a folder does even if none of its names has changed.
    fn before_folder_sync(&self, _storage: &Storage<H>, _device: usize) {}

    /// Commits, as it does unasked, everything that has been sent to the device.
    fn commit_all(&self, storage: &Storage<H>, device: usize);
}

/// How the page cache must treat a filesystem's files.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub allocation: Allocation,
    /// The unit of reading and dirtying.
    pub record_pages: u64,
    /// Whether a sync logs copies of pages, and only commits write them to their files.
    pub intent_log: bool,
}

/// When a page gets its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Allocation {
    /// When it is first written. The commit must write its data first.
    AtWrite,
    /// When it is first sent to the device. The commit must wait for its data.
    AtWriteback,
    /// The same, but it reads as zeros until a further change, made once the data has arrived.
    Unwritten,
    /// Anew each time it is sent, with a checksum.
    CopyOnWrite,
}

impl Policy {
    fn of_pages(allocation: Allocation) -> Self {
        Self { allocation, record_pages: 1, intent_log: false }
    }
}

pub(crate) fn of_kind<H: Host>(kind: FilesystemKind) -> Box<dyn Filesystem<H>> {
    match kind {
        FilesystemKind::Ext4 => Box::new(ext4::Ext4),
        FilesystemKind::Xfs => Box::new(xfs::Xfs),
        FilesystemKind::Btrfs => Box::new(btrfs::Btrfs),
        FilesystemKind::Zfs => Box::new(zfs::Zfs),
    }
}

impl<H: Host> Storage<H> {
    /// Makes a range's contents and the file's size durable, and its timestamps if asked.
    pub fn sync(&self, id: InodeId, bytes: Range<u64>, with_timestamps: bool) {
        self.system_call();
        self.make_durable(id, bytes, with_timestamps);
    }

    pub(crate) fn make_durable(&self, id: InodeId, bytes: Range<u64>, with_timestamps: bool) {
        H::run(self.filesystem.sync_call);
        self.kind.sync(self, id, pages_of(bytes), with_timestamps);
    }

    /// The periodic commit. On ZFS it is also what writes dirty pages, so it goes on while there are any.
    pub(crate) fn run_committer(&self, device: usize) {
        let next = H::now() + self.filesystem.interval();
        self.commit_everything(device);
        if self.policy.intent_log && self.state().mounts[device].backlog.pages > 0 {
            let is_urgent = self.is_over(device, self.thresholds.background);
            let time = if is_urgent { H::now() } else { next };
            self.schedule(&mut self.state(), device, Job::Commit, time);
        }
    }

    /// Makes a device's names and all that was sent to it durable, and frees what that replaces.
    pub(crate) fn commit_everything(&self, device: usize) {
        self.lock(Lock::FullCommit(device));
        let listings = [0, 1].map(|folder| {
            let state = &mut *self.state();
            (state.folders[folder].device == device).then(|| state.take_listing(folder))?
        });
        self.kind.commit_all(self, device);
        listings.into_iter().flatten().for_each(|listing| self.state().publish_listing(listing));
        self.unlock(Lock::FullCommit(device));
    }
}
