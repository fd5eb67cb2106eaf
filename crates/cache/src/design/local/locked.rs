//! `local-locked`: the prototype that Takeshi Ideriha sent to pgsql-hackers in 2018.
//!
//! The caches stay private, and a lock that guards nothing is taken round each look-up of a row. It
//! measures what one lock would cost a shared cache, and saves no memory. Descriptors take no lock,
//! since the prototype left the relcache alone. The mail does not give the lock's modes: searching
//! is taken to share it, and adding an entry to hold it alone.

use flushlab_platform::Threads;
use flushlab_sync::LwLock;

use super::{Backend, Local, LocalStore};
use crate::design::{Access, Context, Design, Handle, Setup, Store};
use crate::{Entry, Key, events};

/// The design `local-locked`.
#[derive(Clone, Copy, Debug)]
pub struct LocalLocked;

impl Design for LocalLocked {
    fn name(&self) -> &str {
        "local-locked"
    }

    fn keys(&self) -> Vec<flushlab_settings::Key> {
        Local.keys()
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        let lock = LwLock::<P, ()>::new(events::CATALOG_CACHE, ());
        Box::new(LockedStore { local: LocalStore::new(setup), lock })
    }
}

struct LockedStore<P: Threads> {
    local: LocalStore<P>,
    lock: LwLock<P, ()>,
}

impl<P: Threads> Store for LockedStore<P> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(LockedBackend { local: self.local.backend(context), lock: &self.lock })
    }

    fn invalidate(&self, keys: &[Key], catch_up: &dyn Fn(usize)) {
        self.local.invalidate(keys, catch_up);
    }
}

struct LockedBackend<'a, P: Threads> {
    local: Backend<'a, P>,
    lock: &'a LwLock<P, ()>,
}

impl<P: Threads> Access for LockedBackend<'_, P> {
    fn pin(&mut self, key: Key) -> Handle {
        if key.is_descriptor() {
            return self.local.pin(key);
        }
        let searching = self.lock.hold_shared();
        let found = self.local.table.find(key);
        drop(searching);
        let cached = found.unwrap_or_else(|| {
            let entry = self.local.context.load::<P>(key);
            let _adding = self.lock.exclusive();
            self.local.table.insert(entry)
        });
        self.local.keep(cached)
    }

    fn read(&self, handle: Handle) -> Entry {
        self.local.read(handle)
    }

    fn unpin(&mut self, handle: Handle) {
        self.local.unpin(handle);
    }

    fn accept_invalidations(&mut self) {
        self.local.accept_invalidations();
    }
}
