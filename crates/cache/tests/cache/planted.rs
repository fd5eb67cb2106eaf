//! Designs with a bug each, registered as an outside crate's would be. The checker must find them.

use flushlab_cache::design::{
    Access, Context, Design, Handle, Local, Setup, SharedLockFree, Store,
};
use flushlab_cache::{Designs, Entry, Key, Kind, events};
use flushlab_platform::Threads;
use flushlab_sync::LwLock;

use crate::schedules::{SEEDS, explore};

#[derive(Clone, Copy)]
enum Bug {
    /// Sends no message about statistics, as if a negative entry could not go stale.
    ForgetsStatistics,
    /// Leaves its epoch while it still holds the node.
    UnpinsEarly,
    /// Adds what it has loaded without checking that it is still current.
    SkipsRecheck,
}

impl Design for Bug {
    fn name(&self) -> &str {
        "planted"
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        match self {
            Self::ForgetsStatistics => Box::new(Forgetful(Local.open::<P>(setup))),
            Self::UnpinsEarly => Box::new(Hasty(SharedLockFree.open::<P>(setup))),
            Self::SkipsRecheck => {
                Box::new(Racy::<P>(LwLock::new(events::CATALOG_CACHE, Vec::new())))
            }
        }
    }
}

struct Forgetful(Box<dyn Store>);

impl Store for Forgetful {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        self.0.connect(context)
    }

    fn invalidate(&self, keys: &[Key], catch_up: &dyn Fn(usize)) {
        let mut keys = keys.to_vec();
        keys.retain(|key| !matches!(key.parts(), Some((_, Kind::Statistics(_)))));
        self.0.invalidate(&keys, catch_up);
    }
}

struct Hasty<T>(T);

impl Store for Hasty<Box<dyn Store>> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(Hasty(self.0.connect(context)))
    }

    fn invalidate(&self, keys: &[Key], catch_up: &dyn Fn(usize)) {
        self.0.invalidate(keys, catch_up);
    }
}

impl Access for Hasty<Box<dyn Access + '_>> {
    fn pin(&mut self, key: Key) -> Handle {
        let handle = self.0.pin(key);
        self.0.unpin(handle);
        handle
    }

    fn read(&self, handle: Handle) -> Entry {
        self.0.read(handle)
    }

    fn unpin(&mut self, _: Handle) {}
}

struct Racy<P: Threads>(LwLock<P, Vec<Entry>>);

impl<P: Threads> Store for Racy<P> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(RacyReader { entries: &self.0, copies: Vec::new(), context })
    }

    fn invalidate(&self, keys: &[Key], _: &dyn Fn(usize)) {
        self.0.exclusive().retain(|entry| !keys.contains(&entry.key()));
    }
}

struct RacyReader<'a, P: Threads> {
    entries: &'a LwLock<P, Vec<Entry>>,
    copies: Vec<Entry>,
    context: Context<'a>,
}

impl<P: Threads> Access for RacyReader<'_, P> {
    fn pin(&mut self, key: Key) -> Handle {
        let found = self.entries.shared().iter().copied().find(|entry| entry.key() == key);
        let entry = found.unwrap_or_else(|| {
            let entry = self.context.load::<P>(key);
            self.entries.exclusive().push(entry);
            entry
        });
        self.copies.push(entry);
        Handle(self.copies.len() - 1)
    }

    fn read(&self, handle: Handle) -> Entry {
        self.copies[handle.0]
    }

    fn unpin(&mut self, _: Handle) {
        self.copies.pop();
    }
}

#[track_caller]
fn assert_found(bug: Bug, complaint: &str) {
    let mut designs = Designs::built_in();
    designs.register(bug).unwrap();
    let mut errors = (0..SEEDS / 10).filter_map(|seed| explore(&designs, "planted", seed).err());
    assert!(errors.any(|error| error.to_string().contains(complaint)));
}

#[test]
fn a_forgotten_negative_entry_is_found() {
    assert_found(Bug::ForgetsStatistics, "a stale entry");
}

#[test]
fn a_node_that_is_reused_under_its_reader_is_found() {
    assert_found(Bug::UnpinsEarly, "a pinned entry has changed");
}

#[test]
fn a_load_that_races_with_ddl_is_found() {
    assert_found(Bug::SkipsRecheck, "a stale entry");
}

#[test]
fn a_name_is_registered_once() {
    let error = Designs::<flushlab_sim::Sim>::built_in().register(Local).unwrap_err();
    assert_eq!(error.to_string(), "catalog.cache: `local` is already registered");
}
