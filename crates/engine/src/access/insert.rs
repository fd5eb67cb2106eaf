//! Finding room for a new version, and extending a relation when there is none.
//!
//! Each backend fills the last page, and then pages of its own. The free-space map holds only the pages
//! that a backend added for those who waited to extend: without vacuum, PostgreSQL's has little more.

use std::io;

use flushlab_platform::Platform;

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::config::Extension;
use crate::database::Database;
use crate::page::heap::Row;
use crate::redo::{Change, Edit};
use crate::relation::Relation;
use crate::transaction::{Mode, Tag};

/// The page of a relation that a backend is filling.
#[derive(Clone, Copy, Default)]
pub(crate) enum InsertTarget {
    /// It will try the last one.
    #[default]
    Unchosen,
    Block(u32),
    Full,
}

impl<'a, P: Platform> Backend<'a, P> {
    pub(crate) fn insert_history(&mut self, row: &Row) -> io::Result<()> {
        let xid = self.xid()?;
        loop {
            let pin = self.target_page(Relation::History)?;
            let mut page = pin.exclusive();
            if let Some(slot) = page.slot_for(row) {
                let change =
                    Change::Insert { slot, initialise: page.is_new(), columns: row.bytes() };
                return self.log.change(xid, &mut [Edit { pin: &pin, page: &mut page, change }]);
            }
            // Backends start out on shared pages, which are therefore kept. One that starts late may
            // share a later page, and at worst fills it anew.
            if pin.id().block as usize >= self.database.config.backends {
                page.abandon();
            }
            self.abandon_target(Relation::History);
        }
    }

    /// The page that this backend is filling, or a new one.
    pub(super) fn target_page(&mut self, relation: Relation) -> io::Result<Pin<'a, P>> {
        let last = self.database.pool.files.blocks(relation).checked_sub(1);
        let pin = match (self.targets[relation.number()], last) {
            (InsertTarget::Block(block), _) | (InsertTarget::Unchosen, Some(block)) => {
                self.pin(relation.page(block))?
            }
            (InsertTarget::Full | InsertTarget::Unchosen, _) => self.empty_page(relation)?,
        };
        self.targets[relation.number()] = InsertTarget::Block(pin.id().block);
        Ok(pin)
    }

    pub(super) fn abandon_target(&mut self, relation: Relation) {
        self.targets[relation.number()] = InsertTarget::Full;
    }

    /// Adds one page to an index.
    pub(super) fn extend(&mut self, relation: Relation) -> io::Result<Pin<'a, P>> {
        self.database.locks.acquire(Tag::Extend(relation), Mode::Exclusive);
        let pin = self.database.pool.extend(relation, &mut self.log.wal);
        self.database.locks.release(Tag::Extend(relation));
        pin
    }

    /// A spare page of a table, or else a new one.
    fn empty_page(&mut self, relation: Relation) -> io::Result<Pin<'a, P>> {
        let (locks, tag) = (&self.database.locks, Tag::Extend(relation));
        if let Some(spare) = self.database.pool.take_spare(relation) {
            return self.pin(spare);
        }
        let has_waited = locks.acquire(tag, Mode::Exclusive);
        let pin = self.extend_in_bulk(relation, has_waited);
        locks.release(tag);
        pin
    }

    /// The caller holds the extension lock.
    fn extend_in_bulk(&mut self, relation: Relation, has_waited: bool) -> io::Result<Pin<'a, P>> {
        let Database { pool, locks, config, .. } = self.database;
        if has_waited && let Some(spare) = pool.take_spare(relation) {
            return self.pin(spare);
        }
        let waiters = || locks.waiter_count(Tag::Extend(relation));
        let spares = match config.buffers.extension {
            Extension::TwentyPerWaiter if has_waited => (20 * waiters()).min(512),
            Extension::OnePerWaiter => waiters().min(63),
            _ => 0,
        };
        pool.add_spares(relation, spares, &mut self.log.wal)?;
        pool.extend(relation, &mut self.log.wal)
    }
}
