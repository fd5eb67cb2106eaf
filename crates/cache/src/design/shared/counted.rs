//! `shared-rwlock` and `shared-partitioned`: search under a shared lock, and count the entry's pins.
//!
//! Readers never wait for one another's locks, but each writes the lock's word twice and the entry's
//! count twice, and they queue for those lines. Partitions spread the locks. They cannot spread an
//! entry that every statement needs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Bytes, Threads};
use flushlab_settings::Section;

use super::Costs;
use super::Partitions;
use super::chains::Node;
use super::table::{Readers, Table};
use crate::design::{Access, Context, Design, Handle, Setup, Store};
use crate::{Entry, Key};

/// The design `shared-rwlock`.
#[derive(Clone, Copy, Debug)]
pub struct SharedRwLock;

impl Design for SharedRwLock {
    fn name(&self) -> &str {
        "shared-rwlock"
    }

    fn keys(&self) -> Vec<flushlab_settings::Key> {
        Costs::keys()
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        Box::new(Table::<P, _>::new(setup, 1, Counted))
    }
}

/// The design `shared-partitioned`.
#[derive(Clone, Copy, Debug)]
pub struct SharedPartitioned;

impl Design for SharedPartitioned {
    fn name(&self) -> &str {
        "shared-partitioned"
    }

    fn keys(&self) -> Vec<flushlab_settings::Key> {
        [Partitions::keys(), Costs::keys()].concat()
    }

    fn open<P: Threads>(&self, setup: &Setup<'_>) -> Box<dyn Store> {
        let partitions = Partitions::read(setup.settings).lock_partitions;
        Box::new(Table::<P, _>::new(setup, partitions, Counted))
    }
}

/// Pins are taken only under the lock, so the count of an unlinked node can only fall.
struct Counted;

impl<P: Threads> Readers<P> for Counted {
    fn want(&self, node: &Node<P>) -> bool {
        node.pins.load(Relaxed) != 0 || node.used.swap(false, Relaxed)
    }

    fn stamp(&self) -> u64 {
        0
    }

    fn have_left(&self) -> impl Fn(&Node<P>, u64) -> bool {
        |node, _| node.pins.load(Acquire) == 0
    }
}

impl<P: Threads> Store for Table<P, Counted> {
    fn connect<'a>(&'a self, context: Context<'a>) -> Box<dyn Access + 'a> {
        Box::new(Reader { table: self, context })
    }

    fn invalidate(&self, keys: &[Key], _catch_up: &dyn Fn(usize)) {
        Table::invalidate(self, keys);
    }

    fn shared_bytes(&self) -> Option<Bytes> {
        Some(self.bytes())
    }
}

struct Reader<'a, P: Threads> {
    table: &'a Table<P, Counted>,
    context: Context<'a>,
}

impl<P: Threads> Access for Reader<'_, P> {
    fn pin(&mut self, key: Key) -> Handle {
        let pin = |node: &Node<P>| _ = node.pins.fetch_add(1, Relaxed);
        let searching = self.table.hold(key);
        let found = self.table.chains.find(key).inspect(|&number| {
            let node = self.table.chains.node(number);
            pin(node);
            node.used.store(true, Relaxed);
        });
        drop(searching);
        Handle(found.unwrap_or_else(|| self.table.add(key, &self.context, pin)))
    }

    fn read(&self, handle: Handle) -> Entry {
        self.table.chains.node(handle.0).entry()
    }

    fn unpin(&mut self, handle: Handle) {
        self.table.chains.node(handle.0).pins.fetch_sub(1, Release);
    }
}
