//! One backend's hash table of entries, with their reference counts and the size limit.
//!
//! The table holds one reference to an entry and each pin another. An entry that is invalidated
//! while pinned leaves the table at once, so that nobody finds it, and is freed with its last pin.

use std::cell::Cell;
use std::rc::Rc;

use flushlab_platform::Bytes;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::image::Inheritance;
use crate::design::Context;
use crate::{Entry, Key};

pub(super) struct Cached {
    pub(super) entry: Entry,
    /// Whether it was found since the clock hand last passed.
    used: Cell<bool>,
}

pub(super) struct Table<'a> {
    entries: IndexMap<Key, Rc<Cached>, FxBuildHasher>,
    inheritance: Inheritance<'a>,
    /// Of `entries`, and of those that only a pin keeps.
    bytes: Bytes,
    hand: usize,
    /// Rises whenever an entry that has been used leaves.
    losses: u64,
    context: Context<'a>,
}

impl<'a> Table<'a> {
    pub(super) fn new(inheritance: Inheritance<'a>, context: Context<'a>) -> Self {
        let entries = IndexMap::default();
        let table = Self { entries, inheritance, bytes: Bytes::ZERO, hand: 0, losses: 0, context };
        table.account();
        table
    }

    #[inline]
    pub(super) fn find(&mut self, key: Key) -> Option<Rc<Cached>> {
        let cached = match self.entries.get(&key) {
            Some(cached) => Rc::clone(cached),
            None => self.inheritance.take(key).map(|entry| self.insert(entry))?,
        };
        cached.used.set(true);
        Some(cached)
    }

    /// Adds an entry that [`find`](Self::find) did not find.
    pub(super) fn insert(&mut self, entry: Entry) -> Rc<Cached> {
        let cached = Rc::new(Cached { entry, used: Cell::new(false) });
        self.entries.insert(entry.key(), Rc::clone(&cached));
        self.bytes += entry.size();
        while self.held().0 > self.context.config.byte_limit() && self.evict() {
            self.context.count_eviction();
        }
        self.account();
        cached
    }

    /// Drops one reference.
    #[inline]
    pub(super) fn release(&mut self, cached: Rc<Cached>) {
        if let Some(last) = Rc::into_inner(cached) {
            self.bytes -= last.entry.size();
            self.account();
        }
    }

    pub(super) fn remove(&mut self, key: Key) {
        if let Some(cached) = self.entries.swap_remove(&key) {
            self.losses += 1;
            self.release(cached);
        } else if self.inheritance.take(key).is_some() {
            self.account();
        }
    }

    pub(super) fn clear(&mut self) {
        self.losses += 1;
        self.inheritance.clear();
        std::mem::take(&mut self.entries).into_values().for_each(|cached| self.release(cached));
        self.account();
    }

    pub(super) fn generation(&self) -> Option<u64> {
        (self.context.config.size_limit == Bytes::ZERO).then_some(self.losses)
    }

    /// Drops an entry that was never used, or else the next that the clock hand finds neither
    /// pinned nor used since it last passed. Returns `false` if all are pinned.
    fn evict(&mut self) -> bool {
        if self.inheritance.drop_last() {
            return true;
        }
        for _ in 0..2 * self.entries.len() {
            self.hand = (self.hand + 1) % self.entries.len();
            let (&key, cached) = self.entries.get_index(self.hand).expect("the hand is in range");
            if Rc::strong_count(cached) == 1 && !cached.used.replace(false) {
                self.remove(key);
                return true;
            }
        }
        false
    }

    fn held(&self) -> Bytes {
        self.bytes + self.inheritance.bytes
    }

    fn account(&self) {
        self.context.set_private_bytes(self.held());
    }
}
