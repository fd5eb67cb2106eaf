//! What earlier transactions have left on pgbench's accounts.

use flushlab_clog::Xid;
use flushlab_schema::Value;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::TableDescriptor;
use super::pgbench::{ACCOUNTS, balance_column};
use crate::config::{TableState, Tables};
use crate::page::heap::{Author, Origin, Shape, XMIN_COMMITTED};
use crate::page::{Page, Pointer, Slot, Tid};
use crate::row::Row;

/// Once every account needs a second line pointer, this many fit beside one spare version.
const AGED_ACCOUNTS_PER_PAGE: u32 = 59;
/// An aged commit log is this many times longer than the mean age of a page's last update.
const AGED_HISTORY: u32 = 8;
/// PostgreSQL freezes rows that are older than this, after which their xids are never looked up.
const LONGEST_HISTORY: u32 = 200_000_000;
/// Balances spread as far as about five of pgbench's deltas take them.
const LARGEST_BALANCE: i32 = 11_000;

/// The xids that were used before the run, and their traces on the accounts.
#[derive(Clone, Copy, Debug)]
pub struct Wear {
    state: TableState,
    /// The ages of xids that a long run leaves at full scale.
    ages: Aging,
    first_xid: Xid,
    /// How many times older than they are the xids on shrunk tables are looked up.
    age_factor: u64,
}

impl Default for Wear {
    fn default() -> Self {
        Self::new(&Tables::default(), 0, false)
    }
}

impl Wear {
    /// Transactions go to `rows` rows at full scale. With `by_locks` they lock them, and don't update them.
    pub fn new(tables: &Tables, rows: u32, by_locks: bool) -> Self {
        Self {
            state: tables.table_state,
            ages: Aging::new(by_locks, rows),
            first_xid: tables.first_xid.map_or(Xid::FIRST, Xid),
            age_factor: 1,
        }
    }

    /// Whether a commit log that holds the last `cached_xids` would often miss, at full scale.
    pub fn outgrows(&self, cached_xids: u64) -> bool {
        u64::from(self.ages.mean_age) * 4 > cached_xids
    }

    /// Makes `xid_to_look_up` undo a `shrink`, over a history that is long enough.
    pub fn with_full_scale_ages(self, shrink: u64) -> Self {
        let first_xid = self.first_xid.max(Xid(Xid::FIRST.0 + self.ages.history()));
        Self { first_xid, age_factor: shrink, ..self }
    }

    /// The xid whose look-up costs what that of `xid` on a shrunk table would at full scale, when all
    /// before `now` have ended.
    ///
    /// A shrunk table's pages are revisited sooner, so their xids are too young, and the commit log
    /// would never miss.
    pub(crate) fn xid_to_look_up(&self, xid: Xid, now: Xid) -> Xid {
        if self.age_factor == 1 || xid <= Xid::FIRST {
            return xid;
        }
        let age_in_run = u64::from(now.0.saturating_sub(xid.max(self.next_xid()).0));
        let older = u64::from(xid.0).saturating_sub(age_in_run * (self.age_factor - 1));
        Xid(older as u32).max(Xid::FIRST)
    }

    pub(super) fn next_xid(&self) -> Xid {
        let used = match self.state {
            TableState::Fresh => 0,
            TableState::Unhinted => 1,
            TableState::Aged => self.ages.history(),
        };
        Xid(Xid::FIRST.0 + used).max(self.first_xid)
    }

    /// Whether the table at this place starts frozen and all-visible.
    pub(crate) fn is_fresh(&self, table: usize) -> bool {
        table != ACCOUNTS || self.state == TableState::Fresh
    }

    pub(super) fn rows_per_page(&self, table: usize) -> Option<u32> {
        let is_updated = self.state == TableState::Aged && !self.ages.by_locks;
        (table == ACCOUNTS && is_updated).then_some(AGED_ACCOUNTS_PER_PAGE)
    }

    /// Wears `page`, which is block `block` as it was loaded.
    pub(super) fn apply(&self, table: &TableDescriptor, block: u32, page: &mut Page) {
        if self.is_fresh(table.relation.number()) {
            return;
        }
        page.mark_all_visible(false);
        if self.state == TableState::Aged {
            return self.ages.age(table, block, page);
        }
        let rows = Vec::from_iter(page.slots().map(|slot| (Tid { block, slot }, page.row(slot))));
        page.initialise(0);
        for (tid, row) in rows {
            let shape = Shape::of(&table.format, &row);
            page.add_version(tid, Author::of(Xid::FIRST), &row, shape, Origin::Insert);
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Aging {
    /// Whether every row was last locked, so that each keeps an xid that nobody has looked up. Otherwise
    /// rows were updated, and pruning has left only one such xid on a page.
    by_locks: bool,
    /// How many xids ago that was, on average, at full scale.
    mean_age: u32,
}

impl Aging {
    fn new(by_locks: bool, accounts: u32) -> Self {
        // The script that locks accounts takes two xids for each transaction.
        let mean_age =
            if by_locks { accounts.saturating_mul(2) } else { accounts / AGED_ACCOUNTS_PER_PAGE };
        Self { by_locks, mean_age }
    }

    fn history(self) -> u32 {
        self.mean_age.saturating_mul(AGED_HISTORY).clamp(1, LONGEST_HISTORY)
    }

    fn age(self, table: &TableDescriptor, block: u32, page: &mut Page) {
        let (mut random, count) =
            (Xoshiro256PlusPlus::seed_from_u64(block.into()), page.slot_count());
        if self.by_locks {
            return page
                .slots()
                .for_each(|slot| page.lock_version(slot, self.draw_xid(&mut random)));
        }
        let (xid, old) =
            (self.draw_xid(&mut random), count + 1 + random.next_u32() as Slot % count);
        self.update_every_row(table, block, page, &mut random);
        let new = Tid { block, slot: 2 * count + 1 };
        let row = page.row(old);
        page.add_version(
            new,
            Author::of(xid),
            &row,
            Shape::of(&table.format, &row),
            Origin::HotUpdate,
        );
        page.supersede(old, xid, new, true);
    }

    /// Leaves each row behind a redirect, in no order, with an xid and a balance of its own. That
    /// makes an image about twice as large, once compressed.
    fn update_every_row(
        self,
        table: &TableDescriptor,
        block: u32,
        page: &mut Page,
        random: &mut Xoshiro256PlusPlus,
    ) {
        let mut rows: Vec<(Slot, Row)> = page.slots().map(|slot| (slot, page.row(slot))).collect();
        // They cancel in pairs, so that the balances still sum to what the empty history does.
        for pair in rows.as_chunks_mut::<2>().0 {
            let balance = random.random_range(-LARGEST_BALANCE..=LARGEST_BALANCE);
            for ((_, row), balance) in pair.iter_mut().zip([balance, -balance]) {
                table.format.assign(row, balance_column(ACCOUNTS), &Value::Integer(balance.into()));
            }
        }
        let count = page.slot_count();
        page.initialise(0);
        for slot in count + 1..=2 * count {
            let (root, row) = rows.swap_remove(random.random_range(0..rows.len() as u32) as usize);
            let xid = Xid(Xid::FIRST.0 + random.random_range(0..self.history()));
            let shape = Shape::of(&table.format, &row);
            page.add_version(Tid { block, slot }, Author::of(xid), &row, shape, Origin::HotUpdate);
            page.set_hint(slot, XMIN_COMMITTED);
            page.set_pointer(root, Pointer::Redirect(slot));
        }
    }

    /// Uniform visits leave exponential ages.
    fn draw_xid(self, random: &mut Xoshiro256PlusPlus) -> Xid {
        let uniform = (f64::from(random.next_u32()) + 1.0) / (f64::from(u32::MAX) + 1.0);
        let age =
            (-libm::log(uniform) * f64::from(self.mean_age)) as u64 % u64::from(self.history());
        Xid(Xid::FIRST.0 + self.history() - 1 - age as u32)
    }
}
