//! The sizes of pgbench's tables and indexes, and the pages that they start with.
//!
//! Any initial page follows from its number alone, so a table of any size needs no loading.

mod aging;

use aging::{AGED_ACCOUNTS_PER_PAGE, Aging};
use flushlab_clog::Xid;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::config::{Filler, TableState, Tables};
use crate::page::heap::{Origin, Row, Shape};
use crate::page::index::{Entry, Neighbour};
use crate::page::{PAGE_SIZE, Page, Slot, Tid};
use crate::relation::{PageId, Relation, Table};

pub(crate) const ACCOUNTS_PER_BRANCH: u32 = 100_000;
pub(crate) const TELLERS_PER_BRANCH: u32 = 10;

/// Entries on a newly built index page: leaves are filled to 90%, and inner pages to 70%.
const LEAF_ENTRIES: u32 = 366;
const INNER_ENTRIES: u32 = 285;

/// The sizes of the tables.
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    branches: u32,
    accounts: u32,
    filler: Filler,
    /// The ages of xids that a long run leaves on the accounts at full scale.
    ages: Aging,
    state: TableState,
    first_xid: Xid,
    /// How many times older than they are the accounts' xids are looked up.
    age_factor: u64,
}

impl Schema {
    /// Only the accounts are shrunk: the other tables' sizes decide how often clients collide.
    /// `locks_accounts` says that transactions lock accounts, rather than update them.
    pub fn new(tables: &Tables, locks_accounts: bool, shrink: u64) -> Self {
        let full_accounts = tables.accounts.unwrap_or(tables.scale * ACCOUNTS_PER_BRANCH);

        Self {
            branches: tables.scale,
            accounts: (u64::from(full_accounts) / shrink).max(1) as u32,
            filler: tables.filler,
            ages: Aging::new(locks_accounts, full_accounts),
            state: tables.table_state,
            age_factor: 1,
            first_xid: tables.first_xid.map_or(Xid::FIRST, Xid),
        }
    }

    /// For a script that uses no table.
    pub fn minimal() -> Self {
        Self::new(&Tables { scale: 1, accounts: Some(1), ..Tables::default() }, false, 1)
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

    /// The xid whose status stands for that of `xid` on page `id`, when all before `now` have ended.
    ///
    /// A shrunk table's pages are revisited sooner, so their xids are too young, and the commit log
    /// would never miss. An xid of the full-scale age has the same status, since none aborts.
    pub(crate) fn xid_to_look_up(&self, id: PageId, xid: Xid, now: Xid) -> Xid {
        if self.age_factor == 1 || !self.is_shrunk(id) || xid <= Xid::FIRST {
            return xid;
        }
        let age_in_run = u64::from(now.0.saturating_sub(xid.max(self.next_xid()).0));
        let older = u64::from(xid.0).saturating_sub(age_in_run * (self.age_factor - 1));
        Xid(older as u32).max(Xid::FIRST)
    }

    /// Whether shrinking divides the number of pages like this one.
    #[inline]
    pub(crate) fn is_shrunk(&self, id: PageId) -> bool {
        matches!(id.relation, Relation::Heap(Table::Accounts) | Relation::Index(Table::Accounts))
    }

    /// Keys run from 1 to this.
    #[inline]
    pub fn rows(&self, table: Table) -> u32 {
        match table {
            Table::Accounts => self.accounts,
            Table::Tellers => self.branches * TELLERS_PER_BRANCH,
            Table::Branches => self.branches,
        }
    }

    /// The first xid that the initial pages don't know.
    pub(crate) fn next_xid(&self) -> Xid {
        let inserters = u32::from(self.state == TableState::Unhinted);
        Xid(Xid::FIRST.0 + self.aging().map_or(inserters, Aging::history)).max(self.first_xid)
    }

    pub fn initial_pages(&self, relation: Relation) -> u32 {
        match relation {
            Relation::Heap(table) => self.rows(table).div_ceil(self.rows_per_page(table)),
            Relation::Index(table) => self.levels(table).sum(),
            Relation::History => 0,
        }
    }

    pub fn initial_bytes(&self) -> u64 {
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

    fn aging(&self) -> Option<Aging> {
        (self.state == TableState::Aged).then_some(self.ages)
    }

    fn rows_per_page(&self, table: Table) -> u32 {
        match table {
            Table::Accounts if self.aging().is_some_and(|aging| !aging.by_locks) => {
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
        let shape = Shape::of(Relation::Heap(table));
        let first = block * self.rows_per_page(table) + 1;
        let count = self.rows_per_page(table).min(self.rows(table) + 1 - first) as Slot;
        let (xid, origin) = match (self.state, table) {
            (TableState::Unhinted, Table::Accounts) => (Xid::FIRST, Origin::Insert),
            _ => (Xid::FROZEN, Origin::Load),
        };
        for (slot, key) in (1..=count).zip(first..) {
            let row = self.initial_row(table, key);
            page.add_version(Tid { block, slot }, xid, &row, shape, origin);
        }
        if let Some(aging) = self.aging().filter(|_| table == Table::Accounts) {
            aging.age(block, page);
        }
    }

    fn generate_index(&self, table: Table, block: u32, page: &mut Page) {
        // The first block and the size of this level and of the one below, and the keys under one entry.
        let (mut start, mut below, mut keys_per_entry) = (0, (0, self.rows(table)), 1);
        for (level, pages) in (0..).zip(self.levels(table)) {
            let fanout = if level == 0 { LEAF_ENTRIES } else { INNER_ENTRIES };
            if block >= start + pages {
                below = (start, pages);
                keys_per_entry *= fanout;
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

    /// A row as `pgbench -i` makes it. Only an account's filler is not null.
    fn initial_row(&self, table: Table, key: u32) -> Row {
        match table {
            Table::Accounts => {
                Row::new(&[key, (key - 1) / ACCOUNTS_PER_BRANCH + 1, 0], &self.filler(key))
            }
            Table::Tellers => Row::new(&[key, (key - 1) / TELLERS_PER_BRANCH + 1, 0], &[]),
            Table::Branches => Row::new(&[key, 0], &[]),
        }
    }

    /// A length byte and 84 characters.
    fn filler(&self, key: u32) -> [u8; 85] {
        let mut filler = [b' '; 85];
        filler[0] = 85 << 1 | 1;
        if self.filler == Filler::RandomHex {
            Xoshiro256PlusPlus::seed_from_u64(key.into()).fill_bytes(&mut filler[1..]);
            filler[1..]
                .iter_mut()
                .for_each(|byte| *byte = b"0123456789abcdef"[usize::from(*byte >> 4)]);
        }
        filler
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(scale: u32) -> Schema {
        Schema::new(&Tables { scale, ..Tables::default() }, false, 1)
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
