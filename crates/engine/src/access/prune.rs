//! Freeing dead versions on a page, in passing.
//!
//! There is no vacuum. The line pointer of a chain that has died whole stays dead for good.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use super::fetch::chain;
use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::heap::XMAX_VOID;
use crate::page::{PAGE_SIZE, Page, Pointer, Slot};
use crate::redo::{Change, Edit, push_edit};

impl<'a, P: Platform> Backend<'a, P> {
    /// Whether the page may have dead versions, and is short of room or of line pointers.
    pub(super) fn is_worth_pruning(&mut self, page: &Page) -> bool {
        let Some(xid) = page.prune_xid() else { return false };
        (page.is_marked_full() || page.free_space() < PAGE_SIZE / 10 || page.is_out_of_slots())
            && self.is_behind_horizon(xid)
    }

    /// Prunes the page, unless anybody else is using it: it is not worth waiting for.
    pub(super) fn prune(&mut self, pin: &Pin<'a, P>) -> io::Result<()> {
        let Some(mut page) = pin.try_cleanup() else { return Ok(()) };
        P::charge(Work::Cycles(self.costs().prune_cycles * u32::from(page.slot_count())));
        let (mut edits, mut next_due) = (std::mem::take(&mut self.prune_edits), None);
        edits.clear();
        let mut roots = std::mem::take(&mut self.prune_roots);
        page.unsettled_roots(&mut roots);
        for &root in &roots {
            self.prune_chain(pin, &page, root, &mut edits, &mut next_due)?;
        }
        let changes_hints = page.prune_xid() != next_due || page.is_marked_full();
        page.set_prune_xid(next_due);
        page.mark_full(false);
        if !edits.is_empty() {
            P::charge(Work::Copy(PAGE_SIZE / 2));
            self.counts.prunes += 1;
            let change = Change::Prune { edits: &edits };
            self.log.change(Xid::INVALID, &mut [Edit { pin, page: &mut page, change }])?;
        } else if changes_hints {
            self.mark_dirty_for_hint(pin, &page)?;
        }
        self.prune_edits = edits;
        self.prune_roots = roots;
        Ok(())
    }

    /// Adds the edits that cut the dead start off one chain, and lowers `next_due` to the oldest
    /// xid whose end will leave more to cut.
    #[inline]
    fn prune_chain(
        &mut self,
        pin: &Pin<'a, P>,
        page: &Page,
        root: Slot,
        edits: &mut Vec<u8>,
        next_due: &mut Option<Xid>,
    ) -> io::Result<()> {
        let (mut first_alive, mut any_dead) = (None, false);
        for version in chain(page, root) {
            if self.is_dead(pin, page, version)? && first_alive.is_none() {
                any_dead = true;
                if version.slot != root {
                    push_edit(edits, version.slot, Pointer::Unused);
                }
                continue;
            }
            first_alive = first_alive.or(Some(version.slot));
            if !version.has_hint(XMAX_VOID) && !version.is_lock_only() {
                *next_due = Some(next_due.map_or(version.xmax, |due| due.min(version.xmax)));
            }
        }
        if any_dead {
            push_edit(edits, root, first_alive.map_or(Pointer::Dead, Pointer::Redirect));
        }
        Ok(())
    }
}
