//! The pages that an index starts with.
//!
//! They are numbered level by level from the leaves up, from block 1, except that the root is block 0.

use super::initial_heap::{InitialHeap, spread};
use super::{IndexDescriptor, TableDescriptor, build};
use crate::page::entry::{Key, pivot_word, tid_word};
use crate::page::index::{Links, ROOT, room};
use crate::page::index_edits::INNER_FILL;
use crate::page::{PAGE_SIZE, Page, Slot, Tid};

/// The size of an entry whose key is one integer.
const ENTRY: usize = 16;

pub(super) enum InitialIndex {
    Rising(Rising),
    Built(Vec<Box<Page>>),
}

impl std::fmt::Debug for InitialIndex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "InitialIndex({} pages)", self.pages())
    }
}

/// An index on an integer that rises evenly with the rows, whose pages follow from their numbers.
pub(super) struct Rising {
    first: i64,
    step: i64,
    /// The bits of a word that a key takes.
    mask: u64,
    rows: u64,
    rows_per_page: u64,
    leaf_entries: u64,
}

/// How many entries of this size a build puts on a page, besides its high key.
fn entries_at(fill_factor: usize, size: usize) -> u64 {
    (build::usable(fill_factor, size) / room(size)).max(2) as u64
}

pub(super) fn expected_pages(table: &TableDescriptor, index: &IndexDescriptor) -> u64 {
    if let Some(rising) = Rising::new(table, index) {
        return rising.levels().sum();
    }
    let rows = &table.definition.rows;
    let keys = spread(rows.count, 16).filter_map(|number| key_at(table, index, number).ok());
    let longest = keys.map(|key| index.format.form(&key).padded().len()).max().unwrap_or(8);
    let own_rows = table.heap_pages * (PAGE_SIZE / table.row_bytes) as u64;
    let per_leaf = entries_at(index.definition.fill_factor.into(), 8 + longest);
    own_rows.min(rows.count).div_ceil(per_leaf).max(1)
}

fn key_at(table: &TableDescriptor, index: &IndexDescriptor, number: u64) -> Result<Key, String> {
    let fills = &table.definition.rows.fills;
    index.definition.columns.iter().map(|&column| fills[column].value(number)).collect()
}

impl InitialIndex {
    pub(super) fn new(
        table: &TableDescriptor,
        index: &IndexDescriptor,
        heap: &InitialHeap,
    ) -> Result<Self, String> {
        if let Some(rising) = Rising::new(table, index) {
            return Ok(Self::Rising(rising));
        }
        let rows = (0..heap.pages()).flat_map(|block| heap.rows_on(block));
        let keys = rows.map(|(tid, number)| Ok((key_at(table, index, number)?, tid)));
        let pages = match index.definition.precedes_rows {
            true => build::grow(index, keys)?,
            false => build::build_sorted(index, keys.collect::<Result<_, String>>()?)?,
        };
        Ok(Self::Built(pages))
    }

    pub(super) fn pages(&self) -> u32 {
        match self {
            Self::Rising(rising) => rising.levels().sum::<u64>() as u32,
            Self::Built(pages) => pages.len() as u32,
        }
    }

    pub(super) fn generate(&self, block: u32, page: &mut Page) {
        match self {
            Self::Rising(rising) => rising.generate(block, page),
            Self::Built(pages) => page.copy_from(&pages[block as usize]),
        }
    }
}

impl Rising {
    fn new(table: &TableDescriptor, index: &IndexDescriptor) -> Option<Self> {
        let (first, step) = index.rising_key(table)?;
        Some(Self {
            first,
            step,
            mask: u64::MAX >> (64 - 8 * index.format.place(0)?.width),
            rows: table.definition.rows.count,
            rows_per_page: table.rows_per_page?.into(),
            leaf_entries: entries_at(index.definition.fill_factor.into(), ENTRY),
        })
    }

    /// PostgreSQL drops the key of an inner page's first entry, which leaves room for one more.
    fn fanout(&self, level: u32) -> u64 {
        if level == 0 { self.leaf_entries } else { entries_at(INNER_FILL, ENTRY) + 1 }
    }

    /// The pages of each level, from the leaves up to the root.
    fn levels(&self) -> impl Iterator<Item = u64> {
        let leaves = self.rows.div_ceil(self.fanout(0)).max(1);
        std::iter::successors(Some(leaves), |&pages| {
            (pages > 1).then(|| pages.div_ceil(self.fanout(1)))
        })
    }

    fn generate(&self, block: u32, page: &mut Page) {
        let place = if block == ROOT { self.levels().sum::<u64>() } else { block.into() };
        // The first block of this level and of the one below, its entries, and the rows under each.
        let (mut start, mut below, mut entries, mut rows_per_entry) = (1, 0, self.rows, 1);
        for (level, pages) in (0..).zip(self.levels()) {
            let fanout = self.fanout(level);
            if place >= start + pages {
                below = start;
                start += pages;
                entries = pages;
                rows_per_entry *= fanout;
                continue;
            }
            let own = (place - start) * fanout..entries.min((place - start + 1) * fanout);
            let key = |entry: u64| {
                (self.first + self.step * (entry * rows_per_entry) as i64) as u64 & self.mask
            };
            let has_right = own.end < entries;
            let left = if place > start { block - 1 } else { ROOT };
            let right = if has_right { block + 1 } else { ROOT };
            page.start_index(Links { level, left, right, is_deleted: false });
            let high_key = has_right.then(|| [pivot_word(0, ENTRY), key(own.end)]).into_iter();
            if level > 0 {
                let pivot = |entry| [pivot_word((below + entry) as u32, ENTRY), key(entry)];
                return page.fill_index(high_key.chain(own.map(pivot)));
            }
            let mut tid = Tid {
                block: (own.start / self.rows_per_page) as u32,
                slot: (own.start % self.rows_per_page) as Slot,
            };
            let leaf_entry = |entry| {
                if u64::from(tid.slot) == self.rows_per_page {
                    tid = Tid { block: tid.block + 1, slot: 0 };
                }
                tid.slot += 1;
                [tid_word(tid, ENTRY), key(entry)]
            };
            return page.fill_index(high_key.chain(own.map(leaf_entry)));
        }
    }
}
