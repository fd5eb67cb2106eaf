//! Finding room for a new version, and extending a relation when there is none.
//!
//! Each backend fills the last page, and then pages of its own. There is no free-space map: without vacuum,
//! PostgreSQL's has little to offer either.

use std::io;

use flushlab_platform::Platform;

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::heap::Row;
use crate::redo::{Change, Edit};
use crate::relation::Relation;
use crate::transaction::Tag;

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
            (InsertTarget::Full | InsertTarget::Unchosen, _) => self.extend(relation)?,
        };
        self.targets[relation.number()] = InsertTarget::Block(pin.id().block);
        Ok(pin)
    }

    pub(super) fn abandon_target(&mut self, relation: Relation) {
        self.targets[relation.number()] = InsertTarget::Full;
    }

    pub(super) fn extend(&mut self, relation: Relation) -> io::Result<Pin<'a, P>> {
        self.database.locks.acquire(Tag::Extend(relation));
        let pin = self.database.pool.extend(relation, &mut self.log.wal);
        self.database.locks.release(Tag::Extend(relation));
        pin
    }
}
