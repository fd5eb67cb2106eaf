//! btrfs: every write goes to a new extent, so every sync has metadata to write.
//!
//! A sync writes the data, a path through the log tree, the tree of log roots and the superblock,
//! whether the file is new or recycled. A full commit rewrites the main trees, empties the log, and
//! keeps syncs out while it writes. Pages can't change while they are being written.
//!
//! A sync's computing follows its extents and nodes. Each extent is recorded in the file's tree, the
//! checksums' and the log. A node that has been written can't be changed, so each sync copies its
//! whole path anew. Kernel workers finish the data's writes and the nodes', which adds wake-ups.
//!
//! Omitted: fragmentation, compression, `nodatacow`, contention for the trees' locks, and syncs that
//! fall back to a full commit.

use std::ops::Range;

use flushlab_platform::{Bytes, Nanos};

use super::{Allocation, Filesystem, Policy, copy_on_write};
use crate::locks::Lock;
use crate::{FilesystemConfig, Host, InodeId, PAGE, Storage};

const NODE: Bytes = Bytes::kib(16);
/// An extent's item and its checksums take about 120 bytes of a leaf, and a pointer 33 of a node.
const EXTENTS_PER_LEAF: u64 = 135;
const POINTERS_PER_NODE: u64 = 493;
/// The file's, the extents' and the checksums'.
const TREES: u64 = 3;

pub(super) struct Btrfs;

impl<H: Host> Filesystem<H> for Btrfs {
    fn policy(&self, _: &FilesystemConfig) -> Policy {
        Policy::of_pages(Allocation::CopyOnWrite)
    }

    fn sync(&self, storage: &Storage<H>, id: InodeId, pages: Range<u64>, _: bool) {
        let written = storage.write_back(id, pages);
        let (device, done) = {
            let inode = &storage.state().inodes[id];
            (inode.device, inode.writes_done)
        };
        storage.await_device(device, done);
        if written > 0 {
            // One worker ends the request, and another records its extent.
            hand_over(storage, device, 2);
        }
        sync_log(storage, device, Some(id));
    }

    fn sync_names(&self, storage: &Storage<H>, device: usize, _: u64) {
        sync_log(storage, device, None);
    }

    fn commit_all(&self, storage: &Storage<H>, device: usize) {
        // The old extents' references are dropped first, while syncs go on.
        let extents = storage.state().mounts[device].journal.extents;
        storage.compute(storage.filesystem.extent_update * extents);
        storage.lock(Lock::Journal(device));
        // An extent changes a leaf in each tree, until all have changed. Files that are overwritten
        // at random end up with an extent for every two pages.
        let leaves = storage.state().mounts[device].space.used / 2 / EXTENTS_PER_LEAF;
        let nodes = |extents: u64| size_of(storage, TREES * (extents.min(leaves) + 1) + 1);
        copy_on_write::commit_copies(storage, device, nodes);
        storage.unlock(Lock::Journal(device));
    }
}

fn sync_log<H: Host>(storage: &Storage<H>, device: usize, file: Option<InodeId>) {
    copy_on_write::log(storage, device, file, Lock::Journal(device), |files, names| {
        let snapshot = storage.state().snapshot(files);
        if snapshot.sizes.is_empty() && !names {
            return;
        }
        let runs = snapshot.pages.chunk_by(|a, b| a.inode == b.inode && a.page + 1 == b.page);
        let extents = runs.count() as u64;
        let logged = {
            let journal = &mut storage.state().mounts[device].journal;
            journal.logged_extents += extents;
            // A shrunk run commits more often, but its log tree must be as tall as the full run's.
            (journal.logged_extents as f64 / storage.scale.commit_interval) as u64
        };
        // The full leaves, a path from the last one to the root, and the tree of log roots. Checksums
        // sort after all files' items, so in a tree of several leaves they change another one.
        let checksum_leaf = u64::from(height(logged) > 1);
        let nodes = extents / EXTENTS_PER_LEAF + height(logged) + checksum_leaf + 1;
        let config = &storage.filesystem;
        let size = size_of(storage, nodes);
        H::cold_copy((NODE * nodes).0 as usize);
        storage.compute(
            config.extent_update * (extents * TREES)
                + config.tree_node * nodes
                + storage.cache.writeback_page * (size.0 / PAGE as u64)
                + config.log_tree_sync,
        );
        // One worker ends the writes of the log tree, and one those of the tree of log roots.
        hand_over(storage, device, 2);
        copy_on_write::switch_root(storage, device, size, snapshot);
    });
}

/// Sleeps through `workers` wake-ups in a row. The caller is settled, and so it returns.
fn hand_over<H: Host>(storage: &Storage<H>, device: usize, workers: u32) {
    if storage.filesystem.completion_workers {
        (0..workers).for_each(|_| storage.await_device(device, H::now() + Nanos(1)));
    }
}

fn height(extents: u64) -> u64 {
    let leaves = extents.div_ceil(EXTENTS_PER_LEAF);
    if leaves <= 1 { 1 } else { 2 + u64::from((leaves - 1).ilog(POINTERS_PER_NODE)) }
}

fn size_of<H: Host>(storage: &Storage<H>, nodes: u64) -> Bytes {
    NODE * nodes * storage.filesystem.metadata_copies
}
