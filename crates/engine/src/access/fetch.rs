//! Finding the version of a row that the snapshot sees: through the index, or by scanning a table
//! that is so small that PostgreSQL's planner would.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use crate::backend::Backend;
use crate::buffers::{Pin, Shared};
use crate::page::heap::{Row, Version};
use crate::page::{Page, Pointer, Slot};
use crate::relation::{Relation, Table};

/// How often a reader may lose the race against an index entry's replacement, before the row
/// counts as lost.
const ATTEMPTS: usize = 100;

// The planner's estimates with its default costs, in units of one page read in sequence.
const FILTER_COST: f64 = 0.0125;
const INDEX_COST: f64 = 8.2;

/// A row as a snapshot sees it. The pin keeps its version from being pruned.
pub(crate) struct Found<'a, P: Platform> {
    pub pin: Pin<'a, P>,
    pub slot: Slot,
    pub xmax: Xid,
    pub row: Row,
}

impl<'a, P: Platform> Backend<'a, P> {
    pub(crate) fn fetch(&mut self, table: Table, key: u32) -> io::Result<Found<'a, P>> {
        let blocks = self.database.pool.files.blocks(Relation::Heap(table));
        let scan_cost =
            f64::from(blocks) + FILTER_COST * f64::from(self.database.config.schema.rows(table));
        for _ in 0..ATTEMPTS {
            let found = if scan_cost < INDEX_COST {
                self.scan(table, key)?
            } else {
                self.look_up(table, key)?
            };
            if let Some(found) = found {
                return Ok(found);
            }
            self.take_snapshot();
        }
        Err(io::Error::other(format!("no version of row {key} of {table:?} is visible")))
    }

    fn look_up(&mut self, table: Table, key: u32) -> io::Result<Option<Found<'a, P>>> {
        for start in self.chain_starts(table, key)?.into_iter().flatten() {
            let pin = self.pin(Relation::Heap(table).page(start.block))?;
            let page = self.lock_to_read(&pin)?;
            let (mut passed, mut visible) = (0, None);
            for version in chain(&page, start.slot) {
                if self.sees(&pin, &page, version)? {
                    visible = Some((version, page.row(version.slot)));
                    break;
                }
                passed += 1;
            }
            // Each version leads to the next, so the misses come one by one. Two share a line.
            pin.visited(passed / 2);
            P::charge(Work::Cycles((passed + 1) * self.costs().version_cycles));
            drop(page);
            if let Some((Version { slot, xmax, .. }, row)) = visible {
                return Ok(Some(Found { pin, slot, xmax, row }));
            }
        }
        Ok(None)
    }

    /// It reads to the table's end, since a scan doesn't know that the key is unique.
    fn scan(&mut self, table: Table, key: u32) -> io::Result<Option<Found<'a, P>>> {
        let (relation, mut found) = (Relation::Heap(table), None);
        for block in 0..self.database.pool.files.blocks(relation) {
            let pin = self.pin(relation.page(block))?;
            let page = self.lock_to_read(&pin)?;
            let (mut versions, mut rows, mut wanted) = (0, 0, None);
            for version in page.slots().filter_map(|slot| page.version(slot)) {
                versions += 1;
                if self.sees(&pin, &page, version)? {
                    rows += 1;
                    if page.key(version.slot) == key {
                        wanted = Some((version, page.row(version.slot)));
                    }
                }
            }
            pin.visited(page.scan_lines());
            P::charge(Work::Cycles(versions * self.costs().version_cycles));
            drop(page);
            P::charge(Work::Cycles(rows * self.costs().filter_cycles));
            if let Some((Version { slot, xmax, .. }, row)) = wanted {
                found = Some(Found { pin, slot, xmax, row });
            }
        }
        Ok(found)
    }

    /// Takes a heap page's shared lock, pruning the page first if that is due.
    fn lock_to_read(&mut self, pin: &Pin<'a, P>) -> io::Result<Shared<'a, P>> {
        let page = pin.shared();
        if !self.is_worth_pruning(&page) {
            return Ok(page);
        }
        drop(page);
        self.prune(pin)?;
        Ok(pin.shared())
    }
}

/// The versions that an index entry for `root` leads to, oldest first.
#[inline]
pub(super) fn chain(page: &Page, root: Slot) -> impl Iterator<Item = Version> {
    let mut next = match page.pointer(root) {
        Pointer::Redirect(target) => page.version(target),
        _ => page.version(root).filter(|version| !version.is_heap_only()),
    };
    // After an abort, the successor's slot may have gone to another row.
    let successor =
        |old: Version| page.version(old.hot_successor()?).filter(|new| new.xmin == old.xmax);
    std::iter::from_fn(move || {
        let version = next?;
        next = successor(version);
        Some(version)
    })
}
