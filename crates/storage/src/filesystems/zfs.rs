//! ZFS: files are made of records, which are read, cached and rewritten whole.
//!
//! So a small write to a record that has left the ARC must first read it, while a hole needs no
//! read. A sync copies what was written to the intent log, and the records stay dirty. They reach
//! their files in the next transaction group, which starts on time or when enough is dirty.
//!
//! Omitted: the ARC's lists and ghost lists (it evicts as the page cache does), the second copy of
//! mapped pages, compression, separate log devices, and writing a group from several threads.

use std::ops::Range;

use flushlab_platform::Bytes;

use super::changes::Snapshot;
use super::{Allocation, Filesystem, Policy, copy_on_write};
use crate::cache::dirty::Thresholds;
use crate::device::Place;
use crate::locks::Lock;
use crate::pages::{PAGE, size_of_pages};
use crate::{FilesystemConfig, Host, InodeId, Storage, StorageConfig};

/// The dirty limit as a part of memory, and the part of it that starts a transaction group. Writers
/// are slowed from midway between them, which is ZFS's 60%.
const DIRTY_LIMIT: f64 = 0.1;
const GROUP_SIZE: f64 = 0.2;
/// The blocks that every group rewrites: object sets, space maps and the pool's own tree.
const GROUP_METADATA: Bytes = Bytes::kib(256);
const BLOCK_POINTER: Bytes = Bytes(128);

pub(super) struct Zfs;

impl<H: Host> Filesystem<H> for Zfs {
    fn policy(&self, config: &FilesystemConfig) -> Policy {
        let record_pages = config.record_size.0 / PAGE as u64;
        Policy { allocation: Allocation::CopyOnWrite, record_pages, intent_log: true }
    }

    fn cache(&self, config: &StorageConfig, memory: Bytes, spare: Bytes) -> (Bytes, Thresholds) {
        let arc = config.filesystem.arc_size.unwrap_or(memory / 2).min(spare);
        let limit = memory.scaled(DIRTY_LIMIT).min(arc / 2);
        (arc, Thresholds::new(limit.scaled(GROUP_SIZE), limit))
    }

    fn sync(&self, storage: &Storage<H>, id: InodeId, _: Range<u64>, _: bool) {
        sync_log(storage, storage.device_of(id), Some(id));
    }

    fn sync_names(&self, storage: &Storage<H>, device: usize, _: u64) {
        sync_log(storage, device, None);
    }

    fn commit_all(&self, storage: &Storage<H>, device: usize) {
        let (start, files) = (H::now(), storage.state().dirty_files(device));
        let written = storage.write_back_all(device);
        let nodes = |records| GROUP_METADATA + BLOCK_POINTER * records;
        copy_on_write::commit_copies(storage, device, nodes);
        let state = &mut *storage.state();
        state.mounts[device].backlog.observe(written, H::now() - start);
        // What the group holds no longer needs logging.
        for id in files {
            let inode = &mut state.inodes[id];
            inode.changes.unlogged.intersect(&inode.dirty);
        }
    }
}

fn sync_log<H: Host>(storage: &Storage<H>, device: usize, file: Option<InodeId>) {
    copy_on_write::log(storage, device, file, Lock::IntentLog(device), |files, names| {
        let mut snapshot = Snapshot::default();
        files.iter().for_each(|&id| take_unlogged(storage, id, &mut snapshot));
        if snapshot.pages.is_empty() && !names {
            return;
        }
        // The records' headers take one more block.
        let size = size_of_pages(snapshot.pages.len() as u64 + 1);
        H::run(storage.filesystem.journal_commit);
        H::copy(size.0 as usize);
        H::checksum(size.0 as usize);
        storage.write_metadata(device, Place::Log, size);
        storage.flush(device);
        storage.state().publish(snapshot);
    });
}

fn take_unlogged<H: Host>(storage: &Storage<H>, id: InodeId, snapshot: &mut Snapshot) {
    let unlogged = std::mem::take(&mut storage.state().inodes[id].changes.unlogged);
    for page in unlogged.from(0) {
        if !storage.state().inodes[id].mappings.is_empty() {
            storage.write_protect(id, page..page + 1);
        }
        snapshot.pages.push(storage.state().inodes[id].capture(id, page));
    }
    snapshot.sizes.push((id, storage.state().inodes[id].size));
}
