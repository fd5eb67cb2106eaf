//! Finding the version of a row that the snapshot sees.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::heap::{Row, Version};
use crate::page::{Page, Pointer, Slot};
use crate::relation::{Relation, Table};

/// Looking at one version of a chain.
const VISIT: Work = Work::Cycles(40);
/// How often a reader may lose the race against an index entry's replacement, before the row
/// counts as lost.
const ATTEMPTS: usize = 100;

/// A row as a snapshot sees it. The pin keeps its version from being pruned.
pub(crate) struct Found<'a, P: Platform> {
    pub pin: Pin<'a, P>,
    pub slot: Slot,
    pub xmax: Xid,
    pub row: Row,
}

impl<'a, P: Platform> Backend<'a, P> {
    pub(crate) fn fetch(&mut self, table: Table, key: u32) -> io::Result<Found<'a, P>> {
        for _ in 0..ATTEMPTS {
            for start in self.chain_starts(table, key)?.into_iter().flatten() {
                let pin = self.pin(Relation::Heap(table).page(start.block))?;
                let mut page = pin.shared();
                if self.is_worth_pruning(&page) {
                    drop(page);
                    self.prune(&pin)?;
                    page = pin.shared();
                }
                if let Some(Version { slot, xmax, .. }) =
                    self.visible_version(&pin, &page, start.slot)?
                {
                    let row = page.row(slot);
                    drop(page);
                    return Ok(Found { pin, slot, xmax, row });
                }
            }
            self.take_snapshot();
        }
        Err(io::Error::other(format!("no version of row {key} of {table:?} is visible")))
    }

    fn visible_version(
        &mut self,
        pin: &Pin<'a, P>,
        page: &Page,
        root: Slot,
    ) -> io::Result<Option<Version>> {
        for version in chain(page, root) {
            P::charge(VISIT);
            if self.sees(pin, page, version)? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }
}

/// The versions that an index entry for `root` leads to, oldest first.
pub(super) fn chain(page: &Page, root: Slot) -> impl Iterator<Item = Version> {
    let first = match page.pointer(root) {
        Pointer::Redirect(target) => page.version(target),
        _ => page.version(root).filter(|version| !version.is_heap_only()),
    };
    // After an abort, the successor's slot may have gone to another row.
    let next =
        |old: &Version| page.version(old.hot_successor()?).filter(|new| new.xmin == old.xmax);
    std::iter::successors(first, next)
}
