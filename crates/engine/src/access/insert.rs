//! Inserting a row: finding room for it, and extending the table when there is none.
//!
//! A backend fills one page at a time. It takes the next from the free-space map, or else adds one.

use std::io;

use flushlab_platform::Platform;

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::config::Extension;
use crate::database::Database;
use crate::error::{Error, Result};
use crate::page::heap::Shape;
use crate::page::{HEAP_CAPACITY, Page, Tid};
use crate::redo::Change;
use crate::row::Row;
use crate::schema::TableDescriptor;
use crate::transaction::{Mode, Tag};

/// A page with this much room takes any row, whatever the fill factor. It allows for a few line pointers.
const NEARLY_EMPTY: usize = HEAP_CAPACITY - 320;

/// The page of a table that a backend is filling.
#[derive(Clone, Copy, Default)]
pub(crate) enum InsertTarget {
    /// It will try the last one, if the map has none.
    #[default]
    Unchosen,
    Block(u32),
    /// That page had only so much room.
    Full(u32, usize),
}

impl TableDescriptor {
    /// What a page must have free to take this row and still keep to the fill factor.
    #[inline]
    pub(super) fn room_for(&self, shape: Shape, row: &Row) -> usize {
        (shape.width(row.bytes().len()) + self.reserved).min(NEARLY_EMPTY)
    }
}

impl<'a, P: Platform> Backend<'a, P> {
    #[inline]
    pub fn insert(&mut self, table: &TableDescriptor, row: &Row) -> Result<()> {
        let (shape, author) = (table.shape_of(row).map_err(Error::refused)?, self.author()?);
        let room = table.room_for(shape, row);
        self.tally(table).inserted += 1;
        let tid = loop {
            let pin = self.target_page(table, room)?;
            let mut page = pin.exclusive();
            if let Some(slot) = page.slot_for(room) {
                let (initialise, columns) = (page.is_new(), row.bytes());
                let change = Change::Insert { slot, initialise, is_update: false, shape, columns };
                self.clear_all_visible(table, &pin, &page);
                self.log.change_one(author, &pin, &mut page, change)?;
                break Tid { block: pin.id().block, slot };
            }
            if !self.database.vacuum.visits_after_inserts(table) {
                self.abandon_if_unread(table, &pin, &mut page);
            }
            self.leave_target(table, page.heap_free_space());
        };
        let add = |index| self.add_to_index((table, index), (row, tid), false, author);
        table.indexes.iter().try_for_each(add)
    }

    /// Backends start out on shared pages, which are therefore kept. One that starts late may share a
    /// later page, and at worst fills it anew.
    pub(crate) fn abandon_if_unread(
        &self,
        table: &TableDescriptor,
        pin: &Pin<'a, P>,
        page: &mut Page,
    ) {
        let is_full = page.heap_free_space() < 2 * table.row_bytes.min(128) + table.reserved;
        if table.is_unread && is_full && pin.id().block as usize >= self.database.config.backends {
            page.abandon();
        }
    }

    /// Comes before a change that some snapshot won't see.
    #[inline]
    pub(super) fn clear_all_visible(&self, table: &TableDescriptor, pin: &Pin<'a, P>, page: &Page) {
        if page.is_all_visible() {
            self.database.maps.of(table).visibility.set(pin.id().block, false);
        }
    }

    /// The page that this backend is filling, or another that may have this much room.
    #[inline]
    pub(super) fn target_page(
        &mut self,
        table: &TableDescriptor,
        room: usize,
    ) -> io::Result<Pin<'a, P>> {
        match self.targets[table.relation.number()] {
            InsertTarget::Block(block) => self.pin(table.relation.page(block)),
            other => self.choose_target(table, other, room),
        }
    }

    /// The page that this backend was filling has only `free` bytes.
    pub(super) fn leave_target(&mut self, table: &TableDescriptor, free: usize) {
        let target = &mut self.targets[table.relation.number()];
        if let InsertTarget::Block(block) = *target {
            *target = InsertTarget::Full(block, free);
        }
    }

    #[inline(never)]
    fn choose_target(
        &mut self,
        table: &TableDescriptor,
        previous: InsertTarget,
        room: usize,
    ) -> io::Result<Pin<'a, P>> {
        let Database { pool, maps, locks, .. } = self.database;
        let mut map = maps.of(table).free_space.lock();
        let last = match previous {
            InsertTarget::Full(block, free) => {
                map.record(block, free);
                None
            }
            _ => pool.files.blocks(table.relation).checked_sub(1),
        };
        let known = map.search(room).or(last);
        drop(map);
        let pin = match known {
            Some(block) => self.pin(table.relation.page(block))?,
            None => {
                let has_waited = locks.acquire(Tag::Extend(table.relation), Mode::Exclusive);
                let pin = self.extend(table, room, has_waited);
                locks.release(Tag::Extend(table.relation));
                pin?
            }
        };
        self.targets[table.relation.number()] = InsertTarget::Block(pin.id().block);
        Ok(pin)
    }

    /// Adds a page, and more for those who wait to. The caller holds the extension lock.
    fn extend(
        &mut self,
        table: &TableDescriptor,
        room: usize,
        has_waited: bool,
    ) -> io::Result<Pin<'a, P>> {
        let Database { pool, locks, maps, config, .. } = self.database;
        let map = &maps.of(table).free_space;
        if let Some(block) = has_waited.then(|| map.lock().search(room)).flatten() {
            return self.pin(table.relation.page(block));
        }
        let waiters = || locks.waiter_count(Tag::Extend(table.relation));
        let spares = match config.buffers.extension {
            Extension::TwentyPerWaiter if has_waited => (20 * waiters()).min(512),
            Extension::OnePerWaiter => waiters().min(63),
            _ => 0,
        };
        for _ in 0..spares {
            let block = pool.extend(table.relation, &mut self.log.wal)?.id().block;
            map.lock().record(block, HEAP_CAPACITY);
        }
        pool.extend(table.relation, &mut self.log.wal)
    }
}
