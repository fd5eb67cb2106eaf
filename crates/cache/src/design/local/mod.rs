//! `local`: each backend has a cache of its own, as in PostgreSQL.
//!
//! A hit touches nothing shared. The price is a copy of each entry in every backend that uses it,
//! and a message to all of them for every change.

mod image;
mod locked;
mod ring;
mod table;

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use flushlab_platform::{Threads, Work};
use flushlab_settings::condition::on;
use flushlab_settings::{Section, section};
use image::{Image, Inheritance};
pub use locked::LocalLocked;
use ring::{Received, Ring};
use table::{Cached, Table};

use super::{Access, Context, Design, Handle, Setup, Store};
use crate::config::COSTS;
use crate::{Entry, Key};

section! {
    struct Costs in "cost.catalog" {
        /// The cycles that a backend takes to find the entry that one invalidation message names.
        message_cycles: u32 = COSTS, within "0" to "100000", when on(["sim"]);
    }
}

section! {
    struct RingConfig in "catalog" {
        /// For the local designs: how many invalidation messages are kept. A backend that falls
        /// further behind loses its whole cache.
        ring_size: usize = "4096", within "16" to "16777216";
    }
}

/// The design `local`.
#[derive(Clone, Copy, Debug)]
pub struct Local;

impl Design for Local {
    fn name(&self) -> &str {
        "local"
    }

    fn keys(&self) -> Vec<flushlab_settings::Key> {
        [RingConfig::keys(), Costs::keys()].concat()
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        Box::new(LocalStore::<P>::new(setup))
    }
}

struct LocalStore<P: Threads> {
    ring: Ring<P>,
    image: Image,
    /// Whether each slot has had a session.
    used: Box<[AtomicBool]>,
    message_work: Work,
}

impl<P: Threads> LocalStore<P> {
    fn new(setup: &Setup<'_>) -> Self {
        Self {
            ring: Ring::new(RingConfig::read(setup.settings).ring_size, setup.sessions),
            image: Image::new(setup),
            used: (0..setup.sessions).map(|_| AtomicBool::new(false)).collect(),
            message_work: Work::Cycles(Costs::read(setup.settings).message_cycles),
        }
    }

    fn backend<'a>(&'a self, context: Context<'a>) -> Backend<'a, P> {
        // A first session reads the ring from its start, so it hears of all that outdates the image.
        let inheritance = if self.used[context.slot].swap(true, SeqCst) {
            self.ring.rejoin(context.slot);
            Inheritance::none(&self.image)
        } else {
            Inheritance::all(&self.image)
        };
        let table = Table::new(inheritance, context);
        Backend {
            ring: &self.ring,
            table,
            pins: Vec::new(),
            messages: Vec::new(),
            message_work: self.message_work,
            context,
        }
    }
}

impl<P: Threads> Store for LocalStore<P> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(self.backend(context))
    }

    fn invalidate(&self, keys: &[Key], catch_up: &dyn Fn(usize)) {
        self.ring.send(keys, catch_up);
    }
}

struct Backend<'a, P: Threads> {
    ring: &'a Ring<P>,
    table: Table<'a>,
    pins: Vec<Rc<Cached>>,
    /// Kept between readings for its capacity.
    messages: Vec<Key>,
    message_work: Work,
    context: Context<'a>,
}

impl<P: Threads> Backend<'_, P> {
    fn keep(&mut self, cached: Rc<Cached>) -> Handle {
        self.pins.push(cached);
        Handle(self.pins.len() - 1)
    }
}

impl<P: Threads> Access for Backend<'_, P> {
    /// An entry that goes stale while it is loaded does no harm: its message is still to be read.
    fn pin(&mut self, key: Key) -> Handle {
        let found = self.table.find(key);
        let cached = found.unwrap_or_else(|| self.table.insert(self.context.load::<P>(key)));
        self.keep(cached)
    }

    fn read(&self, handle: Handle) -> Entry {
        self.pins[handle.0].entry
    }

    fn unpin(&mut self, _latest: Handle) {
        self.table.release(self.pins.pop().expect("an entry is pinned"));
    }

    fn accept_invalidations(&mut self) {
        match self.ring.receive(self.context.slot, &mut self.messages) {
            Received::Nothing => {}
            Received::Messages => self.messages.drain(..).for_each(|key| {
                P::charge(self.message_work);
                self.table.remove(key);
            }),
            Received::Overrun => {
                self.context.count_reset();
                self.table.clear();
            }
        }
    }

    fn generation(&self) -> Option<u64> {
        self.table.generation()
    }
}

impl<P: Threads> Drop for Backend<'_, P> {
    fn drop(&mut self) {
        self.ring.leave(self.context.slot);
    }
}
