//! Finding the versions that the snapshot sees: through an index, or by reading a table that is so
//! small that PostgreSQL's planner would.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};
use flushlab_wal::Lsn;
use smallvec::SmallVec;

use super::Scan;
use crate::backend::Backend;
use crate::btree::{Cursor, Match};
use crate::buffers::{Pin, Shared};
use crate::error::Result;
use crate::page::entry::Key;
use crate::page::{Slot, likely_places};
use crate::row::{Datum, Row};
use crate::schema::IndexDescriptor;

// The planner's estimates with its default costs, in units of one page read in sequence.
const FILTER_COST: f64 = 0.0125;
const INDEX_COST: f64 = 8.2;

/// A row as the snapshot sees it.
pub struct Found<'f, 'a, P: Platform> {
    pub row: &'f Row,
    pub(crate) scan: &'f Scan<'f>,
    /// `None` if the row is only an index's key, and its other columns are null.
    pub(crate) pin: Option<&'f Pin<'a, P>>,
    pub(crate) slot: Slot,
    pub(crate) xmax: Xid,
}

/// What a scan does with each row. It is called without any page's lock.
pub trait Visit<'a, P: Platform>:
    FnMut(&mut Backend<'a, P>, &Found<'_, 'a, P>) -> Result<ControlFlow<()>>
{
}

impl<'a, P: Platform, F> Visit<'a, P> for F where
    F: FnMut(&mut Backend<'a, P>, &Found<'_, 'a, P>) -> Result<ControlFlow<()>>
{
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Visits the rows until `visit` breaks off, and says whether it did.
    #[inline]
    pub fn scan(
        &mut self,
        scan: &Scan<'_>,
        visit: &mut impl Visit<'a, P>,
    ) -> Result<ControlFlow<()>> {
        let blocks = self.database.pool.files.blocks(scan.table.relation);
        let is_tiny = || {
            let rows = self.database.maps.of(scan.table).statistics.counted.load(Relaxed);
            f64::from(blocks) + FILTER_COST * (rows as f64) < INDEX_COST
        };
        match scan.index {
            Some(index) if scan.is_ordered || !is_tiny() => self.scan_index(scan, index, visit),
            _ => self.scan_table(scan, blocks, visit),
        }
    }

    #[inline]
    fn scan_index(
        &mut self,
        scan: &Scan<'_>,
        index: &IndexDescriptor,
        visit: &mut impl Visit<'a, P>,
    ) -> Result<ControlFlow<()>> {
        let (mut cursor, mut matches) =
            (Cursor::new(index), std::mem::take(&mut self.scratch.matches));
        let mut flow = ControlFlow::Continue(());
        while flow.is_continue() && self.next_leaf(scan, &mut cursor, &mut matches)? {
            let (mut pin, mut relied_on) = (None, None);
            for found in &mut matches {
                flow = match found.key.take() {
                    Some(key) => {
                        let row = &row_from_key(scan, index, &key);
                        visit(self, &Found { row, scan, pin: None, slot: 0, xmax: Xid::INVALID })?
                    }
                    None => self.visit_chain(scan, found, &mut pin, &mut relied_on, visit)?,
                };
                if flow.is_break() {
                    break;
                }
            }
            drop(pin);
            if let Some(relied_on) = relied_on {
                self.mark_dead_entries(&cursor, &matches, relied_on)?;
            }
        }
        self.scratch.matches = matches;
        Ok(flow)
    }

    /// Visits the version of one chain that the snapshot sees, if any. `last` is the last chain's page.
    #[inline]
    fn visit_chain(
        &mut self,
        scan: &Scan<'_>,
        found: &mut Match,
        last: &mut Option<Pin<'a, P>>,
        relied_on: &mut Option<Lsn>,
        visit: &mut impl Visit<'a, P>,
    ) -> Result<ControlFlow<()>> {
        let id = scan.table.relation.page(found.tid.block);
        let (pin, page) = match last.take().filter(|pin| pin.id() == id) {
            Some(pin) => (last.insert(pin), None),
            None => {
                self.database
                    .pool
                    .prefetch(id, likely_places(found.tid.slot, scan.table.row_bytes));
                let pin = last.insert(self.pin(id)?);
                let page = self.lock_to_read(scan, pin)?;
                (pin, Some(page))
            }
        };
        let page = page.unwrap_or_else(|| pin.shared());
        let (mut passed, mut visible) = (0, None);
        for version in page.chain(found.tid.slot) {
            if self.sees(pin, &page, version)? {
                visible = Some(version);
                break;
            }
            passed += 1;
        }
        // Each version leads to the next, so the misses come one by one. Two share a line.
        pin.visited(passed / 2);
        P::charge(Work::Cycles((passed + 1) * self.costs().version_cycles));
        let Some(version) = visible else {
            found.is_dead = page.chain(found.tid.slot).all(|version| self.is_hinted_dead(version));
            if found.is_dead {
                *relied_on = (*relied_on).max(Some(self.relied_on(&page)));
            }
            return Ok(ControlFlow::Continue(()));
        };
        let row = &page.row(version.slot);
        drop(page);
        visit(self, &Found { row, scan, pin: Some(pin), slot: version.slot, xmax: version.xmax })
    }

    /// It reads to the table's end, since it doesn't know that a key is unique.
    fn scan_table(
        &mut self,
        scan: &Scan<'_>,
        blocks: u32,
        visit: &mut impl Visit<'a, P>,
    ) -> Result<ControlFlow<()>> {
        let (quick_test, costs) = (scan.quick_test(), self.costs());
        for block in 0..blocks {
            let pin = self.pin(scan.table.relation.page(block))?;
            let page = self.lock_to_read(scan, &pin)?;
            let (mut versions, mut rows, mut wanted) = (0, 0, SmallVec::<[_; 1]>::new());
            let is_all_visible = page.is_all_visible();
            for version in page.slots().filter_map(|slot| page.version(slot)) {
                versions += u32::from(!is_all_visible);
                if is_all_visible || self.sees(&pin, &page, version)? {
                    rows += 1;
                    let is_outside = quick_test.as_ref().is_some_and(|(place, range)| {
                        page.peek(version.slot, *place).is_some_and(|key| !range.contains(&key))
                    });
                    if !is_outside {
                        wanted.push((version, page.row(version.slot)));
                    }
                }
            }
            pin.visited(page.scan_lines());
            P::charge(Work::Cycles(versions * costs.version_cycles));
            drop(page);
            P::charge(Work::Cycles(rows * costs.filter_cycles));
            for (version, row) in wanted.iter().filter(|(_, row)| scan.covers(row)) {
                let (slot, xmax) = (version.slot, version.xmax);
                if visit(self, &Found { row, scan, pin: Some(&pin), slot, xmax })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Takes a heap page's shared lock, pruning the page first if that is due.
    #[inline]
    fn lock_to_read(&mut self, scan: &Scan<'_>, pin: &Pin<'a, P>) -> io::Result<Shared<'a, P>> {
        let page = pin.shared();
        if !self.is_worth_pruning(scan.table, &page) {
            return Ok(page);
        }
        drop(page);
        // It is not worth waiting for anybody else who is using the page.
        if let Some(mut page) = pin.try_cleanup() {
            self.prune(scan.table, pin, &mut page)?;
        }
        Ok(pin.shared())
    }
}

#[inline(never)]
fn row_from_key(scan: &Scan<'_>, index: &IndexDescriptor, key: &Key) -> Row {
    let datum = |column| {
        let place = index.definition.columns.iter().position(|&own| own == column);
        place.map_or(Datum::Null, |place| Datum::of(&key[place]))
    };
    scan.table.format.form_datums((0..scan.table.format.columns()).map(datum))
}
