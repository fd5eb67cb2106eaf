//! Changes that a commit has yet to make durable, and the transactions that they belong to.
//!
//! Each device has one running transaction. Whoever waits while a commit runs shares the next one.

use std::ops::Range;

use flushlab_platform::Nanos;

use super::Allocation;
use crate::inode::PageWrite;
use crate::kernel_threads::Job;
use crate::locks::Lock;
use crate::pages::{PAGE, PageSet, widen};
use crate::{Host, InodeId, State, Storage};

/// From this many pages on, ZFS logs a write by writing its whole records.
const LARGE_WRITE: u64 = 8;

/// One device's transactions. They count from 1, so that 0 means "no change".
#[derive(Default)]
pub(crate) struct Journal {
    /// The last transaction that accepts no more changes, and since when.
    closed: u64,
    closed_at: Nanos,
    committed: u64,
    /// ext4: when the closed transaction's blocks will be in the journal, and whether nobody asked for it.
    pub(super) blocks_written: Nanos,
    pub(super) is_periodic: bool,
    /// The last transaction that holds any change.
    pub(super) latest: u64,
    /// The files whose data the running transaction must wait for.
    pub(super) ordered: Vec<InodeId>,
    /// The files with sizes or pages that only a sync or a full commit will make durable.
    pub(super) unsettled: Vec<InodeId>,
    /// The files whose syncs share the next write of the log, and whether a folder's does.
    pub(super) to_log: Vec<InodeId>,
    pub(super) logs_names: bool,
    /// How many writes of the log have begun, and how many have ended.
    pub logs_begun: u64,
    pub logs_ended: u64,
    /// Since the last full commit: the extents that were written, and those that were logged.
    pub(super) extents: u64,
    pub(super) logged_extents: u64,
}

/// One file's changes.
#[derive(Default)]
pub(crate) struct Changes {
    /// The last transaction with a change without which the data can't be read back.
    pub(super) layout: u64,
    pub(super) timestamp: u64,
    timestamp_tick: Option<u64>,
    /// The size that the layout records.
    pub(super) size: u64,
    /// Whether it is in [`Journal::unsettled`].
    is_unsettled: bool,
    /// The pages that the running transaction has given blocks before their writeback.
    pub(super) ordered: Range<u64>,
    /// When the last write to new blocks completes.
    pub(super) new_blocks_done: Nanos,
    has_unwritten: bool,
    /// Copies on the device that no commit points to yet.
    pub(super) copies: Vec<PageWrite>,
    /// The pages that neither the intent log nor a transaction group holds.
    pub(super) unlogged: PageSet,
}

/// What a commit will have made durable.
#[derive(Default)]
pub(super) struct Snapshot {
    pub sizes: Vec<(InodeId, u64)>,
    pub pages: Vec<PageWrite>,
    /// When the data behind it has reached the device.
    pub written: Nanos,
}

impl<H: Host> Storage<H> {
    /// Returns the running transaction, for a change, and sees to it that it commits in time.
    pub(crate) fn join_transaction(&self, state: &mut State, device: usize) -> u64 {
        self.schedule(state, device, Job::Commit, H::now() + self.filesystem.interval());
        let journal = &mut state.mounts[device].journal;
        journal.latest = journal.closed + 1;
        journal.latest
    }

    /// Moves a file's timestamp for a write, and sleeps if a commit is writing the block that holds
    /// it. The caller is settled, and so it returns.
    pub(crate) fn await_inode_block(&self, id: InodeId) {
        let (device, wait) = {
            let state = &mut *self.state();
            let (device, changes) = (state.inodes[id].device, &state.inodes[id].changes);
            let journal = &state.mounts[device].journal;
            let left = journal.blocks_written.saturating_sub(H::now());
            if left == Nanos::ZERO || ![changes.timestamp, changes.layout].contains(&journal.closed)
            {
                return;
            }
            // A shrunk run has more periodic commits for each write, and they take no less time.
            let wait =
                left.scaled(if journal.is_periodic { self.scale.commit_interval } else { 1.0 });
            if !self.move_timestamp(state, id) {
                return;
            }
            (device, wait)
        };
        self.await_device(device, H::now() + wait);
    }

    /// Returns whether it moved, which it does only once a tick.
    fn move_timestamp(&self, state: &mut State, id: InodeId) -> bool {
        let inode = &mut state.inodes[id];
        let (device, tick) = (inode.device, Some(H::now().0 / self.cache.timer_tick.0));
        let moves = std::mem::replace(&mut inode.changes.timestamp_tick, tick) != tick;
        if moves {
            state.inodes[id].changes.timestamp = self.join_transaction(state, device);
        }
        moves
    }

    /// Records what a write of `pages` changes besides their bytes.
    pub(crate) fn note_write(&self, state: &mut State, id: InodeId, pages: Range<u64>) {
        self.move_timestamp(state, id);
        let inode = &mut state.inodes[id];
        if self.policy.intent_log {
            let is_large = pages.end - pages.start >= LARGE_WRITE;
            let unit = if is_large { self.policy.record_pages } else { 1 };
            for page in widen(pages, unit, inode.page_count()) {
                inode.changes.unlogged.insert(page);
            }
        } else if self.policy.allocation == Allocation::AtWrite {
            let new = pages.clone().filter(|&page| !inode.has_block(page)).count() as u64;
            pages.clone().for_each(|page| inode.page(page).allocated = true);
            H::run(self.filesystem.block_allocation * new);
            if self.change_layout(state, id, pages.end, new > 0) {
                let ordered = &mut state.inodes[id].changes.ordered;
                let first = if ordered.is_empty() { pages.start } else { ordered.start };
                *ordered = first.min(pages.start)..ordered.end.max(pages.end);
            }
        }
    }

    /// Records a request, which completes at `done`, and gives its pages to whoever lands them.
    pub(crate) fn note_request(
        &self,
        state: &mut State,
        id: InodeId,
        request: Vec<PageWrite>,
        done: Nanos,
    ) {
        let (device, allocation) = (state.inodes[id].device, self.policy.allocation);
        let end = request.last().map_or(0, |last| last.page + 1);
        let new = request.iter().filter(|write| write.is_new).count();
        let copies = allocation == Allocation::CopyOnWrite;
        let has_changed = self.change_layout(state, id, end, new > 0 || copies);
        let changes = &mut state.inodes[id].changes;
        if has_changed || allocation == Allocation::AtWrite && changes.layout > 0 {
            changes.new_blocks_done = changes.new_blocks_done.max(done);
            changes.has_unwritten = allocation == Allocation::Unwritten;
        }
        if copies {
            let mount = &mut state.mounts[device];
            mount.journal.extents += 1;
            mount.space.pinned += (request.len() - new) as u64;
            changes.copies.extend(request);
        } else {
            state.devices[device].accept(request, done);
        }
    }

    /// Makes the recorded size cover the pages below `end`. Returns whether that or `has_new_blocks`
    /// changed the layout.
    fn change_layout(
        &self,
        state: &mut State,
        id: InodeId,
        end: u64,
        has_new_blocks: bool,
    ) -> bool {
        let inode = &state.inodes[id];
        let (device, size) = (inode.device, inode.size.min(end * PAGE as u64));
        if !has_new_blocks && size <= inode.changes.size.max(inode.durable_size) {
            return false;
        }
        let running = self.join_transaction(state, device);
        let (changes, journal) = (&mut state.inodes[id].changes, &mut state.mounts[device].journal);
        changes.size = changes.size.max(size);
        let is_ordered =
            matches!(self.policy.allocation, Allocation::AtWrite | Allocation::AtWriteback);
        if std::mem::replace(&mut changes.layout, running) != running && is_ordered {
            journal.ordered.push(id);
        }
        if !std::mem::replace(&mut changes.is_unsettled, true) {
            journal.unsettled.push(id);
        }
        true
    }

    /// Whether a sync of the file would have to commit, timestamps apart.
    pub(crate) fn has_uncommitted_layout(&self, id: InodeId) -> bool {
        let state = self.state();
        let inode = &state.inodes[id];
        inode.changes.layout > state.mounts[inode.device].journal.committed
            || inode.changes.has_unwritten
            || !inode.changes.copies.is_empty()
            || inode.durable_size < inode.size
    }

    /// Marks a file's unwritten extents as written, in the transaction that ran when their data arrived.
    pub(super) fn convert_unwritten(&self, id: InodeId) {
        let state = &mut *self.state();
        let (device, changes) = (state.inodes[id].device, &state.inodes[id].changes);
        if changes.has_unwritten {
            let (done, journal) = (changes.new_blocks_done, &state.mounts[device].journal);
            let is_closed = done < journal.closed_at;
            let layout =
                if is_closed { journal.closed } else { self.join_transaction(state, device) };
            let changes = &mut state.inodes[id].changes;
            changes.layout = layout;
            changes.has_unwritten = done > H::now();
        }
    }

    /// Waits until `transaction` has committed, calling `write` if nobody else does. Returns whether
    /// the caller did.
    pub(super) fn commit(&self, device: usize, transaction: u64, write: impl FnOnce()) -> bool {
        let is_done = || self.state().mounts[device].journal.committed >= transaction;
        if is_done() || !self.lock_unless(Lock::Journal(device), is_done) {
            return false;
        }
        {
            let journal = &mut self.state().mounts[device].journal;
            journal.closed += 1;
            journal.closed_at = H::now();
        }
        write();
        self.state().mounts[device].journal.committed += 1;
        self.unlock(Lock::Journal(device));
        true
    }
}

impl State {
    /// Takes the sizes and copies of `files` that are not durable yet.
    pub(super) fn snapshot(&mut self, files: &[InodeId]) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for &id in files {
            let inode = &mut self.inodes[id];
            let changes = &mut inode.changes;
            if changes.size > inode.durable_size || !changes.copies.is_empty() {
                snapshot.sizes.push((id, changes.size));
                snapshot.pages.append(&mut changes.copies);
                snapshot.written = snapshot.written.max(changes.new_blocks_done);
            }
        }
        snapshot
    }

    /// The same for all of a device's files.
    pub(super) fn snapshot_all(&mut self, device: usize) -> Snapshot {
        let files = std::mem::take(&mut self.mounts[device].journal.unsettled);
        files.iter().for_each(|&id| self.inodes[id].changes.is_unsettled = false);
        self.snapshot(&files)
    }

    pub(super) fn publish(&mut self, snapshot: Snapshot) {
        for PageWrite { inode, page, block, version, .. } in snapshot.pages {
            let inode = &mut self.inodes[inode];
            // The intent log may have overtaken a transaction group with newer bytes.
            if !inode.is_deleted() && version >= inode.page(page).durable_version {
                let page = inode.page(page);
                page.durable = block;
                page.durable_version = version;
            }
        }
        for (id, size) in snapshot.sizes {
            let inode = &mut self.inodes[id];
            inode.durable_size = inode.durable_size.max(size);
        }
    }
}
