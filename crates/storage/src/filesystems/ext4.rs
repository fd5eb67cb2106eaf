//! ext4: a commit is the changed blocks and then, after a flush, a durable commit block.
//!
//! In ordered mode a commit first waits for the data of every block that it allocates, whoever's
//! file that is. Without delayed allocation it has to write that data too. `dioread_nolock` avoids
//! the wait, with unwritten extents. Without a journal a sync writes the inode where it lies.
//!
//! A block can't change while the journal is writing it, so a write that moves its file's timestamp
//! may wait for a commit. Syncing a folder commits whatever the running transaction holds.
//!
//! Omitted: `data=journal`, fast commits, and a journal that fills up.

use std::ops::Range;

use flushlab_platform::Bytes;

use super::{Allocation, Filesystem, Policy, in_place};
use crate::device::Place;
use crate::pages::PAGE;
use crate::{FilesystemConfig, Host, InodeId, Storage};

/// A descriptor block, and the blocks that hold an inode and a bitmap or a folder's entries.
const TRANSACTION_BODY: Bytes = Bytes(3 * PAGE as u64);
const BLOCK: Bytes = Bytes(PAGE as u64);

pub(super) struct Ext4;

impl<H: Host> Filesystem<H> for Ext4 {
    fn policy(&self, config: &FilesystemConfig) -> Policy {
        Policy::of_pages(match (config.delayed_allocation, config.dioread_nolock) {
            (false, _) => Allocation::AtWrite,
            (true, false) => Allocation::AtWriteback,
            (true, true) => Allocation::Unwritten,
        })
    }

    fn sync(&self, storage: &Storage<H>, id: InodeId, pages: Range<u64>, with_timestamps: bool) {
        in_place::sync(storage, id, pages, with_timestamps, write_transaction);
    }

    fn sync_names(&self, storage: &Storage<H>, device: usize, transaction: u64) {
        storage.commit(device, transaction, || write_transaction(storage, device));
    }

    fn before_folder_sync(&self, storage: &Storage<H>, device: usize) {
        if storage.filesystem.journal && storage.filesystem.directory_sync_commits {
            let latest = storage.state().mounts[device].journal.latest;
            self.sync_names(storage, device, latest);
        }
    }

    fn commit_all(&self, storage: &Storage<H>, device: usize) {
        in_place::commit_all(storage, device, write_transaction);
    }
}

fn write_transaction<H: Host>(storage: &Storage<H>, device: usize) {
    let ordered = {
        let state = &mut *storage.state();
        let files = std::mem::take(&mut state.mounts[device].journal.ordered);
        let with_pages = |id: InodeId| (id, std::mem::take(&mut state.inodes[id].changes.ordered));
        files.into_iter().map(with_pages).collect::<Vec<_>>()
    };
    if !storage.filesystem.journal {
        storage.write_metadata(device, Place::Fixed, BLOCK);
        return storage.flush(device);
    }
    for (id, pages) in ordered {
        if !pages.is_empty() {
            storage.write_back_unheld(id, pages);
        }
        let done = storage.state().inodes[id].changes.new_blocks_done;
        storage.await_device(device, done);
    }
    H::run(storage.filesystem.journal_commit);
    let done = storage.send_metadata(device, Place::Log, TRANSACTION_BODY);
    if storage.filesystem.writers_wait_for_commit {
        storage.state().mounts[device].journal.blocks_written = done;
    }
    storage.await_device(device, done);
    storage.write_commit_block(device, Place::Log, BLOCK);
}
