//! Updating and deleting a row.
//!
//! An update that leaves every indexed column alone, and that fits on its page, is *heap-only*: the
//! indexes reach it through the old version. Any other adds an entry to each index.

use std::io;

use flushlab_platform::Platform;

use super::Found;
use super::claim::Claimed;
use crate::backend::Backend;
use crate::buffers::{Exclusive, Pin};
use crate::error::{Error, Result};
use crate::page::heap::{Author, Shape};
use crate::page::{Slot, Tid};
use crate::redo::{Change, Edit, Kept};
use crate::row::Row;
use crate::schema::{IndexDescriptor, TableDescriptor};

impl<'a, P: Platform> Backend<'a, P> {
    /// Replaces the row's newest version by what `revise` makes of it, and returns that. `revise` is
    /// told whether the version is another than was found, and may then leave it.
    #[inline]
    pub fn update(
        &mut self,
        found: &Found<'_, 'a, P>,
        revise: impl FnOnce(&Row, bool) -> Result<Option<Row>>,
    ) -> Result<Option<Row>> {
        let (table, author) = (found.scan.table, self.author()?);
        let Some(mut old) = self.claim_to_change(found, author)? else { return Ok(None) };
        let newer = old.is_newer.then(|| old.page.row(old.slot));
        let before = newer.as_ref().unwrap_or(found.row);
        let Some(after) = revise(before, old.is_newer)? else { return Ok(None) };
        let shape = table.shape_of(&after).map_err(Error::refused)?;
        let keeps_key = |index: &IndexDescriptor| {
            let is_same = |&column: &usize| {
                table.format.datum(before, column) == table.format.datum(&after, column)
            };
            index.definition.columns.iter().all(is_same)
        };
        self.tally(table).updated += 1;

        let tid = if let Some(new) = old.page.slot_for(shape.width(after.bytes().len())) {
            let (pin, is_hot) = (found.pin_of(&old.moved_to), table.indexes.iter().all(keeps_key));
            let (kept, middle) = Kept::between(before.bytes(), after.bytes());
            let change = Change::Update { old: old.slot, new, is_hot, shape, kept, middle };
            self.clear_all_visible(table, pin, &old.page);
            self.log.change_one(author, pin, &mut old.page, change)?;
            if is_hot {
                self.counts.hot_updates += 1;
                return Ok(Some(after));
            }
            Tid { block: pin.id().block, slot: new }
        } else {
            // The row stays locked while its page is not, and room is found elsewhere.
            self.lock_version(found, &mut old, author)?;
            old.page.mark_full(true);
            // Pruning would have made room, had the page's last update not been so recent.
            self.log.follows_collision = old.page.prune_xid().is_some();
            let Claimed { page, moved_to, slot, .. } = old;
            drop(page);
            self.counts.off_page_updates += 1;
            let tid = self.move_off_page(
                table,
                (found.pin_of(&moved_to), slot),
                (&after, shape),
                author,
            )?;
            return self.index_version(table, (after, tid), before, author);
        };
        drop(old);
        self.index_version(table, (after, tid), before, author)
    }

    /// Deletes the row's newest version, and returns it. `is_wanted` tests it if it is another than
    /// was found.
    pub fn delete(
        &mut self,
        found: &Found<'_, 'a, P>,
        is_wanted: impl FnOnce(&Row) -> Result<bool>,
    ) -> Result<Option<Row>> {
        let (table, author) = (found.scan.table, self.author()?);
        let Some(mut old) = self.claim_to_change(found, author)? else { return Ok(None) };
        let (pin, row) = (found.pin_of(&old.moved_to), old.page.row(old.slot));
        if old.is_newer && !is_wanted(&row)? {
            return Ok(None);
        }
        self.tally(table).deleted += 1;
        self.clear_all_visible(table, pin, &old.page);
        self.log.change_one(author, pin, &mut old.page, Change::Delete { slot: old.slot })?;
        Ok(Some(row))
    }

    #[inline(never)]
    fn index_version(
        &mut self,
        table: &TableDescriptor,
        (row, tid): (Row, Tid),
        before: &Row,
        author: Author,
    ) -> Result<Option<Row>> {
        let added = table.indexes.iter().try_for_each(|index| {
            let is_same_key = index.key_of(table, before) == index.key_of(table, &row);
            self.add_to_index((table, index), (&row, tid), is_same_key, author)
        });
        self.log.follows_collision = false;
        added.map(|()| Some(row))
    }

    /// Puts the new version on another page, and returns its address.
    #[inline(never)]
    fn move_off_page(
        &mut self,
        table: &TableDescriptor,
        (old, slot): (&Pin<'a, P>, Slot),
        (row, shape): (&Row, Shape),
        author: Author,
    ) -> io::Result<Tid> {
        let room = table.room_for(shape, row);
        loop {
            let new = self.target_page(table, room)?;
            if new.id() == old.id() {
                self.leave_target(table, 0);
                continue;
            }
            let (mut old_page, mut new_page) = lock_both(old, &new);
            let Some(new_slot) = new_page.slot_for(room) else {
                let free = new_page.heap_free_space();
                drop((old_page, new_page));
                self.leave_target(table, free);
                continue;
            };
            self.clear_all_visible(table, old, &old_page);
            self.clear_all_visible(table, &new, &new_page);
            let (next, initialise) =
                (Tid { block: new.id().block, slot: new_slot }, new_page.is_new());
            let insert = Change::Insert {
                slot: new_slot,
                initialise,
                is_update: true,
                shape,
                columns: row.bytes(),
            };
            let mut edits = [
                Edit { pin: &new, page: &mut new_page, change: insert },
                Edit { pin: old, page: &mut old_page, change: Change::Supersede { slot, next } },
            ];
            return self.log.change(author, &mut edits).map(|()| next);
        }
    }
}

/// Locks two pages of a relation in block order, so that two updaters can't deadlock.
fn lock_both<'a, P: Platform>(
    first: &Pin<'a, P>,
    second: &Pin<'a, P>,
) -> (Exclusive<'a, P>, Exclusive<'a, P>) {
    if first.id() < second.id() {
        return (first.exclusive(), second.exclusive());
    }
    let second = second.exclusive();
    (first.exclusive(), second)
}
