//! One backend's look-ups, and the entries that it has pinned.

use std::marker::PhantomData;

use flushlab_platform::{Bytes, Threads};

use crate::counters::Tally;
use crate::design::{Access, Handle};
use crate::{Entry, Key};

/// One backend's access to a [`Cache`](crate::Cache).
///
/// A hit declares no work for its own instructions. Those are the same in every design, and are
/// taken to be part of the caller's computing.
pub struct Session<'a, P: Threads> {
    access: Box<dyn Access + 'a>,
    pins: Vec<Handle>,
    tally: &'a Tally,
    platform: PhantomData<P>,
}

impl<'a, P: Threads> Session<'a, P> {
    pub(crate) fn new(access: Box<dyn Access + 'a>, tally: &'a Tally) -> Self {
        Self { access, pins: Vec::new(), tally, platform: PhantomData }
    }

    /// Looks an entry up and lets go of it at once, as PostgreSQL does with most catalog rows.
    pub fn search(&mut self, key: Key) -> Entry {
        self.tally.lookups.add(1);
        let handle = self.access.pin(key);
        let entry = self.access.read(handle);
        self.access.unpin(handle);
        entry
    }

    /// Looks an entry up and keeps it until [`unpin_all`](Self::unpin_all), as a statement keeps its
    /// relations open. Its memory is not freed meanwhile, even if it is invalidated.
    pub fn pin(&mut self, key: Key) -> Entry {
        self.tally.lookups.add(1);
        let handle = self.access.pin(key);
        self.pins.push(handle);
        self.access.read(handle)
    }

    /// Reads the pinned entries again from the cache's memory, oldest pin first.
    pub fn pinned(&self) -> impl Iterator<Item = Entry> {
        self.pins.iter().map(|&handle| self.access.read(handle))
    }

    /// Lets go of every pinned entry.
    pub fn unpin_all(&mut self) {
        while let Some(handle) = self.pins.pop() {
            self.access.unpin(handle);
        }
    }

    /// Takes in the changes that have been made so far. Call it before each statement.
    #[inline]
    pub fn accept_invalidations(&mut self) {
        self.access.accept_invalidations();
    }

    /// What the entries in its private cache take, if it has one.
    pub fn private_bytes(&self) -> Option<Bytes> {
        self.tally.held()
    }

    /// A number that stays the same for as long as any look-up that has been made would hit again,
    /// and change nothing. Until then the caller may [skip](Self::skip) such look-ups. There is none
    /// if hits touch shared memory, or decide what is evicted.
    #[inline]
    pub fn generation(&self) -> Option<u64> {
        self.access.generation()
    }

    /// Counts look-ups that the [generation](Self::generation) has made needless.
    #[inline]
    pub fn skip(&mut self, lookups: u64) {
        self.tally.lookups.add(lookups);
    }
}

impl<P: Threads> Drop for Session<'_, P> {
    fn drop(&mut self) {
        // A thread that is unwinding must not wait for its turn at a shared word.
        if !std::thread::panicking() && !P::is_halted() {
            self.unpin_all();
        }
        self.tally.set_held(None);
    }
}
