//! Freeing dead versions on a page, in passing or for vacuum.
//!
//! The line pointer of a chain that has died whole stays dead until vacuum has removed its entries.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::heap::{Author, XMAX_VOID};
use crate::page::{PAGE_SIZE, Page, Pointer, Slot};
use crate::redo::{Change, push_edit};
use crate::schema::TableDescriptor;
use crate::transaction::Fate;

/// What one pruning has found. It is kept between them for its capacity.
#[derive(Default)]
pub(crate) struct Pruning {
    roots: Vec<Slot>,
    /// Heap-only versions whose maker may have aborted, and that no chain has led to yet.
    doubtful: Vec<Slot>,
    edits: Vec<u8>,
    /// The versions that are freed without leaving a dead line pointer.
    freed: i64,
    /// The oldest xid whose end will leave more to free.
    next_due: Option<Xid>,
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Whether the page may have dead versions, and is short of room or of line pointers.
    #[inline]
    pub(super) fn is_worth_pruning(&mut self, table: &TableDescriptor, page: &Page) -> bool {
        let Some(xid) = page.prune_xid() else { return false };
        (page.is_marked_full() || page.heap_free_space() < table.reserved.max(PAGE_SIZE / 10))
            && self.is_behind_horizon(xid)
    }

    /// Nobody else has the page pinned.
    pub(crate) fn prune(
        &mut self,
        table: &TableDescriptor,
        pin: &Pin<'a, P>,
        page: &mut Page,
    ) -> io::Result<()> {
        P::charge(Work::Cycles(self.costs().prune_cycles * u32::from(page.slot_count())));
        let mut found =
            Pruning { freed: 0, next_due: None, ..std::mem::take(&mut self.scratch.pruning) };
        found.edits.clear();
        page.unsettled(&mut found.roots, &mut found.doubtful);
        for place in 0..found.roots.len() {
            self.prune_chain(pin, page, found.roots[place], &mut found)?;
        }
        for &slot in &found.doubtful {
            let version = page.version(slot).expect("it was listed as one");
            if self.fate(pin, page, version)? == Fate::Aborted {
                push_edit(&mut found.edits, slot, Pointer::Unused);
                found.freed += 1;
            }
        }
        let changes_hints = page.prune_xid() != found.next_due || page.is_marked_full();
        page.set_prune_xid(found.next_due);
        page.mark_full(false);
        if !found.edits.is_empty() {
            P::charge(Work::Copy(PAGE_SIZE / 2));
            self.counts.prunes += 1;
            self.database.maps.of(table).statistics.dead.fetch_sub(found.freed, Relaxed);
            self.log.change_one(
                Author::NOBODY,
                pin,
                page,
                Change::Prune { edits: &found.edits },
            )?;
        } else if changes_hints {
            self.mark_dirty_for_hint(pin, page)?;
        }
        self.scratch.pruning = found;
        Ok(())
    }

    /// Adds the edits that cut the dead start off one chain.
    #[inline]
    fn prune_chain(
        &mut self,
        pin: &Pin<'a, P>,
        page: &Page,
        root: Slot,
        found: &mut Pruning,
    ) -> io::Result<()> {
        let (mut first_alive, mut dead) = (None, 0);
        for version in page.chain(root) {
            let fate = self.fate(pin, page, version)?;
            if fate == Fate::Aborted && version.slot != root {
                break;
            }
            found.doubtful.retain(|&slot| slot != version.slot);
            if fate.is_removable() && first_alive.is_none() {
                dead += 1;
                if version.slot != root {
                    push_edit(&mut found.edits, version.slot, Pointer::Unused);
                }
                continue;
            }
            first_alive = first_alive.or(Some(version.slot));
            if fate != Fate::Live && !version.has_hint(XMAX_VOID) && !version.is_lock_only() {
                found.next_due =
                    Some(found.next_due.map_or(version.xmax, |due| due.min(version.xmax)));
            }
        }
        if dead > 0 {
            push_edit(&mut found.edits, root, first_alive.map_or(Pointer::Dead, Pointer::Redirect));
            found.freed += dead - i64::from(first_alive.is_none());
        }
        Ok(())
    }
}
