//! What ext4 and XFS share: data is overwritten where it lies, and metadata goes through a journal.
//!
//! Overwriting written blocks changes only timestamps, which `fdatasync` ignores. After growing a
//! file or filling a hole, any sync commits.
//!
//! Omitted: fragmentation, and writing the journalled blocks to their own places. A commit that a
//! sync asks for keeps only that file's size, though a real one would carry other files' too.

use std::ops::Range;

use crate::{Host, InodeId, Storage};

/// Writes a closed transaction, and leaves the device flushed.
pub(super) type WriteTransaction<H> = fn(&Storage<H>, usize);

pub(super) fn sync<H: Host>(
    storage: &Storage<H>,
    id: InodeId,
    pages: Range<u64>,
    with_timestamps: bool,
    write: WriteTransaction<H>,
) {
    let layout = storage.state().inodes[id].changes.layout;
    storage.write_back(id, pages);
    let has_new_blocks = storage.state().inodes[id].changes.layout != layout;
    let (device, writes_done, size, mut transaction) = {
        let inode = &storage.state().inodes[id];
        let changes = &inode.changes;
        let timestamp = if with_timestamps { changes.timestamp } else { 0 };
        (inode.device, inode.writes_done, changes.size, changes.layout.max(timestamp))
    };
    storage.await_device(device, writes_done);
    if has_new_blocks {
        storage.compute(storage.filesystem.new_blocks_sync);
    }
    storage.convert_unwritten(id);
    transaction = transaction.max(storage.state().inodes[id].changes.layout);
    if !storage.commit(device, transaction, || write(storage, device)) {
        storage.flush(device);
    }
    let inode = &mut storage.state().inodes[id];
    inode.durable_size = inode.durable_size.max(size);
}

pub(super) fn commit_all<H: Host>(storage: &Storage<H>, device: usize, write: WriteTransaction<H>) {
    let snapshot = storage.state().snapshot_all(device);
    storage.await_device(device, snapshot.written);
    snapshot.sizes.iter().for_each(|&(id, _)| storage.convert_unwritten(id));
    let latest = storage.state().mounts[device].journal.latest;
    let write_unasked = || {
        storage.state().mounts[device].journal.is_periodic = true;
        write(storage, device);
        storage.state().mounts[device].journal.is_periodic = false;
    };
    if !storage.commit(device, latest, write_unasked) && !snapshot.sizes.is_empty() {
        storage.flush(device);
    }
    storage.state().publish(snapshot);
}
