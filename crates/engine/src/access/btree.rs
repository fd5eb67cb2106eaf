//! Searching a primary key's B-tree, and adding the entry for a row that left its page.
//!
//! No script adds keys, which allows two savings. A split leaves the parent alone, so searches reach
//! the new leaf through its left neighbour. And a key keeps at most two entries, so no vacuum is
//! needed; a reader whose snapshot needed a third takes a new snapshot.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::index::Entry;
use crate::page::{Page, Tid};
use crate::redo::{Change, Edit};
use crate::relation::{Relation, Table};

impl<'a, P: Platform> Backend<'a, P> {
    /// Where the chains of `key`'s versions start, newest first.
    pub(super) fn chain_starts(&mut self, table: Table, key: u32) -> io::Result<[Option<Tid>; 2]> {
        let (_, starts) = self.descend(table, key, |leaf| {
            let mut targets = leaf.slots_of(key).rev().map(|slot| leaf.entry(slot).target);
            [targets.next(), targets.next()]
        })?;
        Ok(starts)
    }

    /// Adds `entry`, for a version that replaces one on block `old_block`.
    pub(super) fn add_to_index(
        &mut self,
        table: Table,
        entry: Entry,
        old_block: u32,
        xid: Xid,
    ) -> io::Result<()> {
        loop {
            let (pin, ()) = self.descend(table, entry.key, |_| ())?;
            let mut leaf = pin.exclusive();
            if moved_right(&leaf, entry.key).is_some() {
                continue;
            }
            P::charge(Work::Cycles(self.costs().search_cycles));
            let slots = leaf.slots_of(entry.key);
            let outdated =
                |&slot: &u16| slots.len() == 2 && leaf.entry(slot).target.block != old_block;
            let dropped = slots.clone().find(outdated);
            if dropped.is_none() && !leaf.has_room_for_entry() {
                self.split(&pin, &mut leaf, xid)?;
                continue;
            }
            let slot = slots.end - u16::from(dropped.is_some());
            let change = Change::IndexInsert { slot, entry, dropped };
            return self.log.change(xid, &mut [Edit { pin: &pin, page: &mut leaf, change }]);
        }
    }

    /// Goes down to `key`'s leaf, holding one lock at a time, and looks at it under that lock.
    fn descend<T>(
        &mut self,
        table: Table,
        key: u32,
        look: impl FnOnce(&Page) -> T,
    ) -> io::Result<(Pin<'a, P>, T)> {
        let mut block = self.roots[table as usize];
        loop {
            let pin = self.pin(Relation::Index(table).page(block))?;
            let page = pin.shared();
            pin.visited(0);
            P::charge(Work::Cycles(self.costs().search_cycles));
            block = match moved_right(&page, key) {
                Some(neighbour) => neighbour,
                None if page.is_leaf() => {
                    let found = look(&page);
                    drop(page);
                    return Ok((pin, found));
                }
                None => page.entry(page.last_slot_up_to(key)).target.block,
            };
        }
    }

    fn split(&mut self, pin: &Pin<'a, P>, leaf: &mut Page, xid: Xid) -> io::Result<()> {
        let right_pin = self.extend(pin.id().relation)?;
        let mut right = right_pin.exclusive();
        leaf.split_into(&mut right, right_pin.id().block);
        self.counts.index_splits += 1;
        let left = Edit { pin, page: leaf, change: Change::Rewritten };
        self.log.change(
            xid,
            &mut [left, Edit { pin: &right_pin, page: &mut right, change: Change::Rewritten }],
        )
    }
}

/// The neighbour to go on to, if a split has moved `key` off this page.
fn moved_right(page: &Page, key: u32) -> Option<u32> {
    page.right_neighbour().filter(|right| key >= right.first_key).map(|right| right.block)
}
