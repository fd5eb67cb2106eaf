//! XFS: new blocks are always unwritten extents first, so no commit waits for data.
//!
//! Its log holds changes and not whole blocks, and a record carries its own checksum. So a commit
//! is one small write, with a flush before it for the data, and forced unit access or a second flush.
//!
//! Omitted: several log buffers in flight at once, and preallocation past the end of a file.

use std::ops::Range;

use flushlab_platform::Bytes;

use super::{Allocation, Filesystem, Policy, in_place};
use crate::device::Place;
use crate::{FilesystemConfig, Host, InodeId, Storage};

const LOG_RECORD: Bytes = Bytes::kib(4);

pub(super) struct Xfs;

impl<H: Host> Filesystem<H> for Xfs {
    fn policy(&self, _: &FilesystemConfig) -> Policy {
        Policy::of_pages(Allocation::Unwritten)
    }

    fn sync(&self, storage: &Storage<H>, id: InodeId, pages: Range<u64>, with_timestamps: bool) {
        in_place::sync(storage, id, pages, with_timestamps, write_transaction);
    }

    fn sync_names(&self, storage: &Storage<H>, device: usize, transaction: u64) {
        storage.commit(device, transaction, || write_transaction(storage, device));
    }

    fn commit_all(&self, storage: &Storage<H>, device: usize) {
        in_place::commit_all(storage, device, write_transaction);
    }
}

fn write_transaction<H: Host>(storage: &Storage<H>, device: usize) {
    H::run(storage.filesystem.journal_commit);
    H::settle();
    storage.write_commit_block(device, Place::Log, LOG_RECORD);
}
