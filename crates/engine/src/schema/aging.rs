//! What a long run leaves on a page of accounts.

use flushlab_clog::Xid;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use crate::page::heap::{Origin, Row, Shape, XMIN_COMMITTED};
use crate::page::{Page, Pointer, Slot, Tid};
use crate::relation::Table;

/// Once every account needs a second line pointer, this many fit beside one spare version.
pub(super) const AGED_ACCOUNTS_PER_PAGE: u32 = 59;
/// An aged commit log is this many times longer than the mean age of a page's last update.
const AGED_HISTORY: u32 = 8;
/// PostgreSQL freezes rows that are older than this, after which their xids are never looked up.
const LONGEST_HISTORY: u32 = 200_000_000;
/// Balances spread as far as about five of pgbench's deltas take them.
const LARGEST_BALANCE: i32 = 11_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Aging {
    /// Whether every row was last locked, so that each keeps an xid that nobody has looked up. Otherwise
    /// rows were updated, and pruning has left only one such xid on a page.
    pub by_locks: bool,
    /// How many xids ago that was, on average, at full scale.
    pub mean_age: u32,
}

impl Aging {
    pub(super) fn new(by_locks: bool, accounts: u32) -> Self {
        // The script that locks accounts takes two xids for each transaction.
        let mean_age =
            if by_locks { accounts.saturating_mul(2) } else { accounts / AGED_ACCOUNTS_PER_PAGE };
        Self { by_locks, mean_age }
    }

    pub(super) fn history(self) -> u32 {
        self.mean_age.saturating_mul(AGED_HISTORY).clamp(1, LONGEST_HISTORY)
    }

    /// Ages `page`, which is block `block` as it was loaded.
    pub(super) fn age(self, block: u32, page: &mut Page) {
        let (mut random, count) =
            (Xoshiro256PlusPlus::seed_from_u64(block.into()), page.slot_count());
        if self.by_locks {
            return page
                .slots()
                .for_each(|slot| page.lock_version(slot, self.draw_xid(&mut random)));
        }
        let (xid, old) =
            (self.draw_xid(&mut random), count + 1 + random.next_u32() as Slot % count);
        self.update_every_row(block, page, &mut random);
        let new = Tid { block, slot: 2 * count + 1 };
        page.add_version(new, xid, &page.row(old), Shape::ACCOUNT, Origin::HotUpdate);
        page.supersede(old, xid, new, true);
    }

    /// Leaves each row behind a redirect, in no order, with an xid and a balance of its own. That
    /// makes an image about twice as large, once compressed.
    fn update_every_row(self, block: u32, page: &mut Page, random: &mut Xoshiro256PlusPlus) {
        let mut rows: Vec<(Slot, Row)> = page.slots().map(|slot| (slot, page.row(slot))).collect();
        // They cancel in pairs, so that the balances still sum to what the empty history does.
        for pair in rows.as_chunks_mut::<2>().0 {
            let balance = random.random_range(-LARGEST_BALANCE..=LARGEST_BALANCE);
            for ((_, row), balance) in pair.iter_mut().zip([balance, -balance]) {
                row.set_integer(Table::Accounts.balance_column(), balance as u32);
            }
        }
        let count = page.slot_count();
        page.initialise(0);
        for slot in count + 1..=2 * count {
            let (root, row) = rows.swap_remove(random.random_range(0..rows.len() as u32) as usize);
            let xid = Xid(Xid::FIRST.0 + random.random_range(0..self.history()));
            page.add_version(Tid { block, slot }, xid, &row, Shape::ACCOUNT, Origin::HotUpdate);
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
