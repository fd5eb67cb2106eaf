//! Keeping the page cache within memory: pages leave oldest first, with a second chance if used.
//!
//! Dirty pages stay until they are written, and the dirty limit keeps them from filling the cache.
//! A mapped page leaves the page tables too, so that the next access to it faults again.
//!
//! Omitted: separate lists for pages that were used once and often.

use std::collections::VecDeque;

use flushlab_platform::Bytes;

use super::reclaim::{Debt, Scan};
use crate::pages::PAGE;
use crate::{Host, InodeId, State, Storage};

/// How many pages one admission looks at, so that a cache full of dirty pages stays cheap.
const SCAN_LIMIT: usize = 32;

pub(crate) struct Residents {
    pub capacity: u64,
    count: u64,
    /// Oldest first. An entry may outlive its page, and is dropped when the hand reaches it.
    queue: VecDeque<(InodeId, u64)>,
    pub debt: Debt,
}

impl Residents {
    pub(crate) fn new(size: Bytes) -> Self {
        Self {
            capacity: size.0 / PAGE as u64,
            count: 0,
            queue: VecDeque::new(),
            debt: Debt::default(),
        }
    }
}

impl<H: Host> Storage<H> {
    /// Drops a file's clean, unmapped pages from the cache. On ZFS, where a sync leaves pages
    /// dirty, it first waits for a transaction group.
    pub fn drop_cache(&self, id: InodeId) {
        self.system_call();
        if self.policy.intent_log && !self.state().inodes[id].dirty.is_empty() {
            self.commit_everything(self.device_of(id));
        }
        let state = &mut *self.state();
        let cached = state.inodes[id].touched_pages().filter(|(_, page)| page.cached);
        for index in cached.map(|(index, _)| index).collect::<Vec<_>>() {
            state.try_evict(id, index);
        }
        // A page that returns must not inherit its old place in the queue.
        let inode = &mut state.inodes[id];
        state.residents.queue.retain(|&(file, index)| file != id || inode.page(index).cached);
    }
}

impl State {
    /// Marks a page as cached and used, making room for it if it is new. Returns whether it is.
    pub(super) fn admit(&mut self, id: InodeId, index: u64) -> bool {
        if self.inodes[id].page(index).cached {
            self.inodes[id].page(index).referenced = true;
            return false;
        }
        self.reclaim();
        self.inodes[id].page(index).cached = true;
        self.residents.count += 1;
        self.residents.queue.push_back((id, index));
        true
    }

    /// Drops a reference to a file.
    pub(crate) fn release(&mut self, id: InodeId) {
        let Some(mut gone) = self.inodes.release(id) else { return };
        let mount = &mut self.mounts[gone.device];
        mount.backlog.pages -= gone.dirty.len();
        mount.space.used -= gone.blocks;
        let freed = gone.touched_pages().filter(|(_, page)| page.cached).count() as u64;
        self.residents.count -= freed;
        if freed > 0 && self.residents.queue.len() as u64 > 2 * self.residents.count {
            self.residents.queue.retain(|&(id, _)| !self.inodes[id].is_deleted());
        }
    }

    fn reclaim(&mut self) {
        let mut patience = SCAN_LIMIT;
        while patience > 0 && self.residents.count >= self.residents.capacity {
            let Some((id, index)) = self.residents.queue.pop_front() else { return };
            patience -= 1;
            if self.inodes[id].is_deleted() || !self.inodes[id].page(index).cached {
                continue;
            }
            let inode = &mut self.inodes[id];
            let was_used = std::mem::take(&mut inode.page(index).referenced);
            let is_evicted = !was_used && !inode.dirty.contains(index);
            let mut mappers = Vec::new();
            for &mapping in &inode.mappings {
                mappers.extend(self.mappings[mapping].visit(index, is_evicted));
            }
            if is_evicted {
                self.try_evict(id, index);
            } else {
                self.residents.queue.push_back((id, index));
            }
            // Every mapped page has been used, so the hand may have to pass all of them once.
            patience += usize::from(was_used && !mappers.is_empty());
            if is_evicted || !mappers.is_empty() {
                self.residents.debt.add(Scan { file: id, page: index, is_evicted, mappers });
            }
        }
    }

    /// Evicts a cached page, unless it is dirty or mapped.
    pub(crate) fn try_evict(&mut self, id: InodeId, index: u64) {
        let inode = &mut self.inodes[id];
        let mapped = inode.mappings.iter().any(|&mapping| self.mappings[mapping].maps(index));
        if mapped || inode.dirty.contains(index) {
            return;
        }
        let page = inode.page(index);
        page.cached = false;
        page.copied_at = 0;
        page.forget_failed_write();
        self.residents.count -= 1;
    }
}
