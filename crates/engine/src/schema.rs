//! The sizes of pgbench's tables and indexes, and the pages that they start with.
//!
//! Any initial page follows from its number alone, so a table of any size needs no loading.

use flushlab_clog::Xid;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::config::{Script, TableState, Workload};
use crate::page::heap::{Row, XMIN_COMMITTED};
use crate::page::index::{Entry, Neighbour};
use crate::page::{PAGE_SIZE, Page, Pointer, Slot, Tid};
use crate::relation::{PageId, Relation, Table};

pub(crate) const ACCOUNTS_PER_BRANCH: u32 = 100_000;
pub(crate) const TELLERS_PER_BRANCH: u32 = 10;

/// Entries on a newly built index page: leaves are filled to 90%, and inner pages to 70%.
const LEAF_ENTRIES: u32 = 366;
const INNER_ENTRIES: u32 = 285;
/// Once every account needs a second line pointer, this many fit beside one spare version.
const AGED_ACCOUNTS_PER_PAGE: u32 = 59;
/// An aged commit log is this many times longer than the mean age of a page's last update.
const AGED_HISTORY: u32 = 8;
/// PostgreSQL freezes rows that are older than this, after which their xids are never looked up.
const LONGEST_HISTORY: u32 = 200_000_000;

/// The sizes of the tables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schema {
    branches: u32,
    accounts: u32,
    aging: Option<Aging>,
}

/// What a long run has left in the accounts.
#[derive(Clone, Copy, Debug)]
struct Aging {
    /// Whether every row was last locked, so that each keeps an xid that nobody has looked up. Otherwise
    /// rows were updated, and pruning has left only one such xid on a page.
    by_locks: bool,
    /// How many xids ago that was, on average, at full scale.
    mean_age: u32,
}

impl Aging {
    fn new(script: Script, accounts: u32) -> Self {
        let by_locks = script == Script::Savepoints;
        // That script takes two xids for each transaction.
        let mean_age =
            if by_locks { accounts.saturating_mul(2) } else { accounts / AGED_ACCOUNTS_PER_PAGE };
        Self { by_locks, mean_age }
    }

    fn history(self) -> u32 {
        self.mean_age.saturating_mul(AGED_HISTORY).min(LONGEST_HISTORY)
    }

    /// Uniform visits leave exponential ages.
    fn draw_xid(self, random: &mut Xoshiro256PlusPlus) -> Xid {
        let uniform = (f64::from(random.next_u32()) + 1.0) / (f64::from(u32::MAX) + 1.0);
        let age =
            (-libm::log(uniform) * f64::from(self.mean_age)) as u64 % u64::from(self.history());
        Xid(Xid::FIRST.0 + self.history() - 1 - age as u32)
    }
}

impl Schema {
    /// Only the accounts are shrunk: the other tables' sizes decide how often clients collide.
    pub(crate) fn new(workload: &Workload, shrink: u64) -> Self {
        let full_accounts = workload.scale * ACCOUNTS_PER_BRANCH;
        let is_aged = workload.table_state == TableState::Aged;
        Self {
            branches: workload.scale,
            accounts: (u64::from(full_accounts) / shrink).max(1) as u32,
            aging: is_aged.then(|| Aging::new(workload.script, full_accounts)),
        }
    }

    /// Whether so many transactions would mostly meet xids of their own run, in place of aged ones
    /// that a cache of the last `cached_xids` would often miss.
    pub(crate) fn outlives_ages(&self, transactions: f64, cached_xids: u64) -> bool {
        let pages = self.initial_pages(Relation::Heap(Table::Accounts));
        let missed = self.aging.filter(|aging| u64::from(aging.mean_age) * 4 > cached_xids);
        missed.is_some_and(|aging| {
            transactions > f64::from(if aging.by_locks { self.accounts } else { pages })
        })
    }

    /// For a script that uses no table.
    pub(crate) fn minimal() -> Self {
        Self { branches: 1, accounts: 1, aging: None }
    }

    /// Keys run from 1 to this.
    pub(crate) fn rows(&self, table: Table) -> u32 {
        match table {
            Table::Accounts => self.accounts,
            Table::Tellers => self.branches * TELLERS_PER_BRANCH,
            Table::Branches => self.branches,
        }
    }

    /// The first xid that the initial pages don't know.
    pub(crate) fn next_xid(&self) -> Xid {
        Xid(Xid::FIRST.0 + self.aging.map_or(0, Aging::history))
    }

    pub(crate) fn initial_pages(&self, relation: Relation) -> u32 {
        match relation {
            Relation::Heap(table) => self.rows(table).div_ceil(self.rows_per_page(table)),
            Relation::Index(table) => self.levels(table).sum(),
            Relation::History => 0,
        }
    }

    pub(crate) fn initial_bytes(&self) -> u64 {
        let pages = Relation::ALL.map(|relation| u64::from(self.initial_pages(relation)));
        pages.iter().sum::<u64>() * PAGE_SIZE as u64
    }

    /// The root is built last.
    pub(crate) fn root(&self, table: Table) -> u32 {
        self.initial_pages(Relation::Index(table)) - 1
    }

    /// Fills `page` with its initial contents. Past the initial pages, those are zeros.
    pub(crate) fn generate(&self, id: PageId, page: &mut Page) {
        match id.relation {
            _ if id.block >= self.initial_pages(id.relation) => page.clear(),
            Relation::Heap(table) => self.generate_heap(table, id.block, page),
            Relation::Index(table) => self.generate_index(table, id.block, page),
            Relation::History => unreachable!("the history starts empty"),
        }
    }

    fn rows_per_page(&self, table: Table) -> u32 {
        match table {
            Table::Accounts if self.aging.is_some_and(|aging| !aging.by_locks) => {
                AGED_ACCOUNTS_PER_PAGE
            }
            Table::Accounts => 61,
            Table::Tellers => 185,
            Table::Branches => 226,
        }
    }

    /// The pages of each level of an index, from the leaves up to the root.
    fn levels(&self, table: Table) -> impl Iterator<Item = u32> {
        let leaves = self.rows(table).div_ceil(LEAF_ENTRIES);
        std::iter::successors(Some(leaves), |&pages| {
            (pages > 1).then(|| pages.div_ceil(INNER_ENTRIES))
        })
    }

    fn generate_heap(&self, table: Table, block: u32, page: &mut Page) {
        page.initialise(0);
        let first = block * self.rows_per_page(table) + 1;
        let count = self.rows_per_page(table).min(self.rows(table) + 1 - first) as Slot;
        let aging = self.aging.filter(|_| table == Table::Accounts);
        let redirects = if aging.is_some_and(|aging| !aging.by_locks) { count } else { 0 };
        (1..=redirects)
            .for_each(|slot| page.set_pointer(slot, Pointer::Redirect(redirects + slot)));
        for (slot, key) in (redirects + 1..=redirects + count).zip(first..) {
            page.add_version(
                Tid { block, slot },
                Xid::FROZEN,
                &initial_row(table, key),
                redirects > 0,
            );
            page.set_hint(slot, XMIN_COMMITTED);
        }
        let Some(aging) = aging else { return };
        let mut random = Xoshiro256PlusPlus::seed_from_u64(block.into());
        if aging.by_locks {
            return (1..=count)
                .for_each(|slot| page.lock_version(slot, aging.draw_xid(&mut random)));
        }
        let (xid, old) =
            (aging.draw_xid(&mut random), count + 1 + random.next_u32() as Slot % count);
        let new = Tid { block, slot: 2 * count + 1 };
        page.add_version(new, xid, &page.row(old), true);
        page.supersede(old, xid, new, true);
    }

    fn generate_index(&self, table: Table, block: u32, page: &mut Page) {
        // The first block and the size of this level and of the one below, and the keys under one entry.
        let (mut start, mut below, mut keys_per_entry) = (0, (0, self.rows(table)), 1);
        for (level, pages) in (0..).zip(self.levels(table)) {
            let fanout = if level == 0 { LEAF_ENTRIES } else { INNER_ENTRIES };
            if block >= start + pages {
                (below, keys_per_entry) = ((start, pages), keys_per_entry * fanout);
                start += pages;
                continue;
            }
            let items = (block - start) * fanout..below.1.min((block - start + 1) * fanout);
            let key = |item: u32| item * keys_per_entry + 1;
            let right = (items.end < below.1)
                .then(|| Neighbour { block: block + 1, first_key: key(items.end) });
            let per_page = self.rows_per_page(table);
            let target = |item: u32| match level {
                0 => Tid { block: item / per_page, slot: (item % per_page + 1) as Slot },
                _ => Tid { block: below.0 + item, slot: 0 },
            };
            return page.build_index(
                level,
                right,
                items.map(|item| Entry { key: key(item), target: target(item) }),
            );
        }
    }
}

/// A row as `pgbench -i` makes it. Only an account's filler is not null: a length byte and 84 spaces.
fn initial_row(table: Table, key: u32) -> Row {
    let mut filler = [b' '; 85];
    filler[0] = 85 << 1 | 1;
    match table {
        Table::Accounts => Row::new(&[key, (key - 1) / ACCOUNTS_PER_BRANCH + 1, 0], &filler),
        Table::Tellers => Row::new(&[key, (key - 1) / TELLERS_PER_BRANCH + 1, 0], &[]),
        Table::Branches => Row::new(&[key, 0], &[]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(scale: u32) -> Schema {
        Schema::new(&Workload { scale, ..Workload::default() }, 1)
    }

    #[test]
    fn has_the_sizes_of_postgresql() {
        let schema = schema(10);
        assert_eq!(schema.initial_pages(Relation::Heap(Table::Accounts)), 16_394);
        // PostgreSQL has 2,745, one of them its metapage.
        assert_eq!(schema.initial_pages(Relation::Index(Table::Accounts)), 2_744);
        let mut page = Page::zeroed();
        schema.generate(Relation::Heap(Table::Accounts).page(7), &mut page);
        assert_eq!(page.hole().len(), 116);
    }

    #[test]
    fn the_index_leads_to_every_row() {
        let (schema, mut page) = (schema(20_000), Page::zeroed());
        for key in [1, 366, 367, 104_310, 104_311, 1_999_999_999, 2_000_000_000] {
            let mut target = Tid { block: schema.root(Table::Accounts), slot: 0 };
            while target.slot == 0 {
                schema.generate(Relation::Index(Table::Accounts).page(target.block), &mut page);
                target = page.entry(page.last_slot_up_to(key)).target;
            }
            schema.generate(Relation::Heap(Table::Accounts).page(target.block), &mut page);
            assert_eq!(page.row(target.slot).integer(0), key);
        }
    }
}
