//! `shared-lock-free`: a hit takes no lock, and writes no line that another reader touches.
//!
//! So the lines of a hot entry stay in every core's cache, as private copies would. A miss and DDL
//! still take a partition's lock.

use flushlab_platform::{Bytes, Threads};
use flushlab_settings::Section;

use super::Costs;
use super::Partitions;
use super::epochs::Epochs;
use super::table::Table;
use crate::design::{Access, Context, Design, Handle, Setup, Store};
use crate::{Entry, Key};

/// The design `shared-lock-free`.
#[derive(Clone, Copy, Debug)]
pub struct SharedLockFree;

impl Design for SharedLockFree {
    fn name(&self) -> &str {
        "shared-lock-free"
    }

    fn keys(&self) -> Vec<flushlab_settings::Key> {
        [Partitions::keys(), Costs::keys()].concat()
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        let partitions = Partitions::read(setup.settings).lock_partitions;
        Box::new(Table::new(setup, partitions, Epochs::<P>::new(setup.sessions)))
    }
}

impl<P: Threads> Store for Table<P, Epochs<P>> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(Reader { table: self, context, pins: 0 })
    }

    fn invalidate(&self, keys: &[Key], _catch_up: &dyn Fn(usize)) {
        Table::invalidate(self, keys);
    }

    fn shared_bytes(&self) -> Option<Bytes> {
        Some(self.bytes())
    }
}

struct Reader<'a, P: Threads> {
    table: &'a Table<P, Epochs<P>>,
    context: Context<'a>,
    /// One announcement covers them all.
    pins: usize,
}

impl<P: Threads> Access for Reader<'_, P> {
    fn pin(&mut self, key: Key) -> Handle {
        if self.pins == 0 {
            self.table.readers.enter(self.context.slot);
        }
        self.pins += 1;
        let found = self.table.chains.find(key);
        Handle(found.unwrap_or_else(|| self.table.add(key, &self.context, |_| ())))
    }

    fn read(&self, handle: Handle) -> Entry {
        self.table.chains.node(handle.0).entry()
    }

    fn unpin(&mut self, _: Handle) {
        self.pins -= 1;
        if self.pins == 0 {
            self.table.readers.leave(self.context.slot);
        }
    }
}
