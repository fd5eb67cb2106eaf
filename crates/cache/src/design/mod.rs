//! Designs: where entries are kept, and how a change reaches them.
//!
//! Implement [`Design`] and pass it to [`Designs::register`](crate::Designs::register). The built-in
//! ones are public, so that a new one can be made by wrapping them.

mod local;
mod shared;

use flushlab_platform::{Bytes, Threads};
use flushlab_settings::{SettingError, Settings};
pub use local::{Local, LocalLocked};
pub use shared::{SharedLockFree, SharedPartitioned, SharedRwLock};

use crate::counters::Tally;
use crate::{Catalog, Config, Entry, Key};

/// A value of `catalog.cache`.
pub trait Design: Send + Sync + 'static {
    /// What users call it.
    fn name(&self) -> &str;

    /// Its own keys. An outside crate puts them under `ext.NAME`.
    fn keys(&self) -> Vec<flushlab_settings::Key> {
        Vec::new()
    }

    /// Refuses settings that it cannot run with. It is asked only when it is the chosen design.
    fn check(&self, _settings: &Settings) -> Result<(), SettingError> {
        Ok(())
    }

    /// Makes the state that all sessions share.
    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store>;
}

/// A design at work over one catalog.
pub trait Store: Send + Sync {
    /// Makes a session's own state.
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a>;

    /// The catalog has changed under `keys`. Once this returns, a session that accepts its
    /// invalidations must not find the old entries. `catch_up` asks a slot's session to do that soon.
    fn invalidate(&self, keys: &[Key], catch_up: &dyn Fn(usize));

    /// The size of the entries that sessions share, if they share any.
    fn shared_bytes(&self) -> Option<Bytes> {
        None
    }
}

/// One session's side of a [`Store`].
pub trait Access {
    /// Finds the entry for `key`, or [loads](Context::load) it, and keeps it from being freed.
    fn pin(&mut self, key: Key) -> Handle;

    /// A pinned entry.
    fn read(&self, handle: Handle) -> Entry;

    /// Undoes the latest pin that has not been undone.
    fn unpin(&mut self, handle: Handle);

    /// Drops the private entries that have been invalidated.
    fn accept_invalidations(&mut self) {}

    /// See [`Session::generation`](crate::Session::generation).
    fn generation(&self) -> Option<u64> {
        None
    }
}

/// Where a pinned entry is. Only the design that made it knows what the number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(pub usize);

/// What a design is opened with.
#[non_exhaustive]
pub struct Setup<'a> {
    /// All settings, from which the design reads its own keys.
    pub settings: &'a Settings,
    /// The keys that all designs obey.
    pub config: &'a Config,
    /// Every [`Context::slot`] is below this.
    pub sessions: usize,
    /// What is cached.
    pub catalog: &'a Catalog,
    /// See [`Options::warm`](crate::Options::warm).
    pub warm: &'a [Key],
}

/// A session's way to the catalog, and its account.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub(crate) slot: usize,
    pub(crate) catalog: &'a Catalog,
    pub(crate) config: &'a Config,
    pub(crate) tally: &'a Tally,
}

impl<'a> Context<'a> {
    /// The session's slot.
    pub fn slot(&self) -> usize {
        self.slot
    }

    /// What is cached.
    pub fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    /// Reads an entry from the catalog, and counts a miss. That takes long, so the entry may be
    /// stale by the time it is returned.
    pub fn load<P: Threads>(&self, key: Key) -> Entry {
        let (entry, config) = (self.catalog.entry(key), self.config);
        P::compute(if key.is_descriptor() {
            let partitions = entry.shape().map_or(0, |shape| shape.partitions);
            config.cpu_per_descriptor + config.cpu_per_row * partitions.into()
        } else {
            config.cpu_per_row
        });
        self.tally.misses.add(1);
        entry
    }

    /// Says how much the entries in the session's private cache take now.
    pub fn set_private_bytes(&self, bytes: Bytes) {
        self.tally.set_held(Some(bytes));
    }

    /// Counts an entry that the size limit has pushed out.
    pub fn count_eviction(&self) {
        self.tally.evictions.add(1);
    }

    /// Counts a private cache that was emptied for having missed invalidations.
    pub fn count_reset(&self) {
        self.tally.resets.add(1);
    }
}
