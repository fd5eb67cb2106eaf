//! What btrfs and ZFS share: nothing is overwritten, so a full commit rewrites trees up to their root.
//!
//! That is too slow for a sync, which writes to a log instead. Syncs that wait while the log is
//! being written share its next write.

use std::cell::RefMut;

use flushlab_platform::Bytes;

use super::changes::Snapshot;
use crate::device::Place;
use crate::locks::Lock;
use crate::{Host, InodeId, Storage};

const ROOT_BLOCK: Bytes = Bytes::kib(4);

/// Has a file logged, or else the names. Unless another caller did that meanwhile, `write` gets all
/// the files that are waiting, and whether names are.
pub(super) fn log<H: Host>(
    storage: &Storage<H>,
    device: usize,
    file: Option<InodeId>,
    lock: Lock,
    write: impl FnOnce(&[InodeId], bool),
) {
    H::settle();
    let journal = || RefMut::map(storage.state(), |state| &mut state.mounts[device].journal);
    journal().logs_names |= file.is_none();
    journal().to_log.extend(file);
    let next_write = journal().logs_begun + 1;
    if !storage.lock_unless(lock, || journal().logs_ended >= next_write) {
        return;
    }
    journal().logs_begun += 1;
    let files = std::mem::take(&mut journal().to_log);
    let names = std::mem::take(&mut journal().logs_names);
    write(&files, names);
    H::settle();
    journal().logs_ended += 1;
    storage.unlock(lock);
}

/// Writes tree nodes, and once they and the data are on the medium, the block that points to them.
pub(super) fn switch_root<H: Host>(
    storage: &Storage<H>,
    device: usize,
    nodes: Bytes,
    snapshot: Snapshot,
) {
    storage.await_device(device, snapshot.written);
    H::checksum(nodes.0 as usize);
    storage.write_metadata(device, Place::Fresh, nodes);
    if storage.policy.intent_log {
        // ZFS makes no use of forced unit access.
        storage.flush(device);
        storage.write_metadata(device, Place::Fixed, ROOT_BLOCK);
        storage.flush(device);
    } else {
        storage.write_commit_block(device, Place::Fixed, ROOT_BLOCK);
    }
    storage.state().publish(snapshot);
}

/// Makes every copy durable, and frees the blocks that they replace. `nodes` gives the size of the
/// changed trees, from the number of new extents.
pub(super) fn commit_copies<H: Host>(
    storage: &Storage<H>,
    device: usize,
    nodes: impl FnOnce(u64) -> Bytes,
) {
    let (snapshot, extents, pinned) = {
        let state = &mut *storage.state();
        let mount = &mut state.mounts[device];
        mount.journal.logged_extents = 0;
        let (extents, pinned) = (std::mem::take(&mut mount.journal.extents), mount.space.pinned);
        (state.snapshot_all(device), extents, pinned)
    };
    H::run(storage.filesystem.journal_commit);
    switch_root(storage, device, nodes(extents), snapshot);
    storage.state().mounts[device].space.pinned -= pinned;
}
