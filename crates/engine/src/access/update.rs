//! Locking and updating a row, at READ COMMITTED.
//!
//! A row's lock is its `xmax`. Whoever finds it taken sleeps until that transaction ends, follows
//! the row to its newest version, locks that, and works its change out again.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::{Mark, Platform};

use super::fetch::Found;
use crate::backend::Backend;
use crate::buffers::{Exclusive, Pin};
use crate::page::heap::Row;
use crate::page::index::Entry;
use crate::page::{Page, Slot, Tid};
use crate::redo::{Change, Edit};
use crate::relation::{Relation, Table};
use crate::transaction::{Holder, Mode, Tag};

/// A row's newest version, on its locked page, with no other transaction's claim on it.
struct Claimed<'a, P: Platform> {
    /// Declared first, so that it is released before the pin.
    page: Exclusive<'a, P>,
    pin: Pin<'a, P>,
    slot: Slot,
    /// Whether this transaction has the row locked.
    locked: bool,
    /// Whether it is newer than the version that the snapshot saw.
    followed: bool,
}

impl<'a, P: Platform> Backend<'a, P> {
    /// `SELECT … FOR UPDATE`.
    pub fn lock_row(&mut self, table: Table, key: u32) -> io::Result<()> {
        let found = self.fetch(table, key)?;
        // A lock that this transaction holds already needs no xid for the present sub-transaction.
        if self.is_own(found.xmax) {
            return Ok(());
        }
        let xid = self.xid()?;
        let mut row = self.claim(found)?;
        P::mark(Mark::RowLocked(Relation::Heap(table).file_name(), key));
        self.lock_version(&mut row, xid)
    }

    /// `UPDATE … SET balance = balance + delta`.
    pub fn add_to_balance(&mut self, table: Table, key: u32, delta: i32) -> io::Result<()> {
        let found = self.fetch(table, key)?;
        let xid = self.xid()?;
        let mut old = self.claim(found)?;
        P::mark(Mark::RowLocked(Relation::Heap(table).file_name(), key));
        if old.followed {
            // PostgreSQL locks the newest version, and lets go of the page while it rechecks it.
            self.lock_version(&mut old, xid)?;
            drop(old.page);
            old.page = old.pin.exclusive();
        }
        let (before, column) = (old.page.row(old.slot), table.balance_column());
        let mut after = before;
        after.set_integer(column, before.integer(column).wrapping_add_signed(delta));

        if let Some(new) = old.page.slot_for(&after) {
            let (prefix, changed) = difference(before.bytes(), after.bytes());
            let change = Change::HotUpdate { old: old.slot, new, prefix, changed };
            self.counts.hot_updates += 1;
            return self
                .log
                .change(xid, &mut [Edit { pin: &old.pin, page: &mut old.page, change }]);
        }
        // The row stays locked while its page is not, and room is found elsewhere.
        self.lock_version(&mut old, xid)?;
        old.page.mark_full(true);
        // Pruning would have made room, had the page's last update not been so recent.
        self.log.follows_collision = old.page.prune_xid().is_some();
        drop(old.page);
        let target = self.move_off_page(table, &old.pin, old.slot, &after, xid)?;
        self.counts.off_page_updates += 1;
        self.add_to_index(table, Entry { key, target }, old.pin.id().block, xid)?;
        self.log.follows_collision = false;
        Ok(())
    }

    /// Waits out other transactions, and follows their updates.
    fn claim(
        &mut self,
        Found { mut pin, mut slot, .. }: Found<'a, P>,
    ) -> io::Result<Claimed<'a, P>> {
        let (database, mut followed, mut turn) = (self.database, false, None);
        loop {
            let page = pin.exclusive();
            let version = page.version(slot).expect("the snapshot keeps it from being pruned");
            let holder = self.holder(&pin, &page, version)?;
            if let Holder::Running(xid) = holder {
                drop(page);
                // Only the first in line waits for the holder. Those who follow a row queue no more.
                if !followed && turn.is_none() {
                    database
                        .locks
                        .acquire(*turn.insert(Tag::Version(pin.id(), slot)), Mode::Exclusive);
                }
                let half = database.config.cpu_per_row_wait / 2;
                P::compute(half);
                self.wait_for_transaction(xid)?;
                P::compute(half);
                self.counts.row_waits += 1;
                continue;
            }
            if let Some(turn) = turn.take() {
                database.locks.release(turn);
            }
            let Holder::Replaced(next) = holder else {
                return Ok(Claimed {
                    page,
                    pin,
                    slot,
                    locked: matches!(holder, Holder::Own),
                    followed,
                });
            };
            drop(page);
            if next.block != pin.id().block {
                pin = self.pin(pin.id().relation.page(next.block))?;
            }
            slot = next.slot;
            followed = true;
        }
    }

    fn lock_version(&mut self, row: &mut Claimed<'a, P>, xid: Xid) -> io::Result<()> {
        if std::mem::replace(&mut row.locked, true) {
            return Ok(());
        }
        let change = Change::Lock { slot: row.slot };
        self.log.change(xid, &mut [Edit { pin: &row.pin, page: &mut row.page, change }])
    }

    /// Puts the new version on another page, and returns its address.
    fn move_off_page(
        &mut self,
        table: Table,
        old: &Pin<'a, P>,
        slot: Slot,
        row: &Row,
        xid: Xid,
    ) -> io::Result<Tid> {
        let relation = Relation::Heap(table);
        loop {
            let new = self.target_page(relation)?;
            if new.id() != old.id() {
                let (mut old_page, mut new_page) = lock_both(old, &new);
                if let Some(new_slot) = new_page.slot_for(row) {
                    let next = Tid { block: new.id().block, slot: new_slot };
                    let insert = Change::Insert {
                        slot: new_slot,
                        initialise: new_page.is_new(),
                        columns: row.bytes(),
                    };
                    let edit = |pin, page, change| Edit::<P> { pin, page, change };
                    let (new_page, old_page): (&mut Page, &mut Page) =
                        (&mut new_page, &mut old_page);
                    let mut edits = [
                        edit(&new, new_page, insert),
                        edit(old, old_page, Change::Supersede { slot, next }),
                    ];
                    return self.log.change(xid, &mut edits).map(|()| next);
                }
            }
            self.abandon_target(relation);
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

/// Where two rows of one size start to differ, and the new bytes up to where they stop.
fn difference<'r>(before: &[u8], after: &'r [u8]) -> (u16, &'r [u8]) {
    let differs = |&index: &usize| before[index] != after[index];
    let start = (0..after.len()).find(differs).unwrap_or(0);
    // Most of an account is filler, which never changes.
    let unchanged = before.rchunks_exact(8).zip(after.rchunks_exact(8)).take_while(|(a, b)| a == b);
    let limit = after.len() - 8 * unchanged.count();
    let end = (start..limit).rfind(differs).map_or(start, |last| last + 1);
    (start as u16, &after[start..end])
}
