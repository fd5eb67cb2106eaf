//! Vacuuming one table, in three passes. The first prunes each page that is not all-visible, and lists
//! its dead line pointers. The second removes their entries from each index. The third frees them.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use super::Throttle;
use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::heap::{Author, XMIN_COMMITTED};
use crate::page::{Page, Pointer, Tid};
use crate::redo::{Change, Numbers};
use crate::schema::TableDescriptor;
use crate::transaction::Fate;

/// The indexes are left alone while dead line pointers are on less than this part of the pages.
const BYPASS_SHARE: f64 = 0.02;

/// What the passes over a table have found.
#[derive(Default)]
struct Findings {
    /// The dead line pointers, in order.
    dead: Vec<Tid>,
    /// Versions that are dead, but that some snapshot may still see.
    recently_dead: i64,
    /// Each page's room, which inserters learn of at the end.
    free_space: Vec<(u32, usize)>,
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Returns `false` if it was told to stop first.
    pub(super) fn vacuum_table(
        &mut self,
        table: &TableDescriptor,
        throttle: &mut Throttle<'_, P>,
    ) -> io::Result<bool> {
        // It needs only the horizon, and holds nobody else's back.
        self.take_snapshot();
        self.release_snapshot();
        let (database, mut found) = (self.database, Findings::default());
        let (maps, blocks) = (database.maps.of(table), database.pool.files.blocks(table.relation));
        for block in (0..blocks).filter(|&block| !maps.visibility.has(block)) {
            if !throttle.admits(table.relation.page(block)) {
                return Ok(false);
            }
            self.prune_for_vacuum(table, block, &mut found, throttle)?;
        }

        let dead = std::mem::take(&mut found.dead);
        let pages = || dead.chunk_by(|one, other| one.block == other.block);
        let is_few = (pages().count() as f64) < (BYPASS_SHARE * f64::from(blocks)).floor();
        let is_bypassed =
            database.vacuum.config.index_bypass && is_few && !table.indexes.is_empty();
        if !dead.is_empty() && !is_bypassed {
            for index in &table.indexes {
                if !self.vacuum_index(index, &dead, throttle)? {
                    return Ok(false);
                }
            }
            for tids in pages() {
                if !throttle.admits(table.relation.page(tids[0].block)) {
                    return Ok(false);
                }
                self.free_pointers(table, tids, &mut found, throttle)?;
            }
        }
        table.indexes.iter().for_each(|index| self.recycle_leaves(index));
        for (block, free) in found.free_space {
            maps.free_space.lock().record(block, free);
        }
        maps.statistics.dead.store(found.recently_dead, Relaxed);
        maps.statistics.inserted_since_vacuum.store(0, Relaxed);
        Ok(true)
    }

    /// A page that somebody else has pinned is only read.
    fn prune_for_vacuum(
        &mut self,
        table: &TableDescriptor,
        block: u32,
        found: &mut Findings,
        throttle: &mut Throttle<'_, P>,
    ) -> io::Result<()> {
        let pin = self.pin(table.relation.page(block))?;
        let was_dirty = pin.is_dirty();
        if let Some(mut page) = pin.try_cleanup() {
            if !page.is_new() {
                self.prune(table, &pin, &mut page)?;
            }
            if self.survey(&pin, &page, found)? {
                self.mark_all_visible(table, &pin, &mut page)?;
            }
        } else {
            self.survey(&pin, &pin.shared(), found)?;
        }
        throttle.note_change(was_dirty, &pin);
        Ok(())
    }

    fn free_pointers(
        &mut self,
        table: &TableDescriptor,
        tids: &[Tid],
        found: &mut Findings,
        throttle: &mut Throttle<'_, P>,
    ) -> io::Result<()> {
        let pin = self.pin(table.relation.page(tids[0].block))?;
        let (was_dirty, mut page) = (pin.is_dirty(), pin.exclusive());
        let slots = Numbers::encode(tids.iter().map(|tid| tid.slot));
        self.log.change_one(
            Author::NOBODY,
            &pin,
            &mut page,
            Change::Vacuum { slots: Numbers(&slots) },
        )?;
        found.free_space.push((tids[0].block, page.heap_free_space()));
        if self.survey(&pin, &page, &mut Findings::default())? {
            self.mark_all_visible(table, &pin, &mut page)?;
        }
        throttle.note_change(was_dirty, &pin);
        Ok(())
    }

    /// Adds what a page holds to the findings, and returns whether every snapshot sees all of it.
    fn survey(&mut self, pin: &Pin<'a, P>, page: &Page, found: &mut Findings) -> io::Result<bool> {
        P::charge(Work::Cycles(self.costs().version_cycles * u32::from(page.slot_count())));
        let (block, earlier) = (pin.id().block, found.dead.len());
        let mut is_all_visible = !page.is_new();
        for slot in page.slots() {
            if page.pointer(slot) == Pointer::Dead {
                found.dead.push(Tid { block, slot });
            }
            let Some(version) = page.version(slot) else { continue };
            let fate = self.fate(pin, page, version)?;
            found.recently_dead += i64::from(fate == Fate::RecentlyDead || fate.is_removable());
            // Without the hint, its commit may not be durable yet.
            is_all_visible &= fate == Fate::Live
                && page.version(slot).is_some_and(|hinted| hinted.has_hint(XMIN_COMMITTED))
                && (version.xmin == Xid::FROZEN || self.is_behind_horizon(version.xmin));
        }
        found.free_space.push((block, page.heap_free_space()));
        Ok(is_all_visible && found.dead.len() == earlier)
    }

    fn mark_all_visible(
        &mut self,
        table: &TableDescriptor,
        pin: &Pin<'a, P>,
        page: &mut Page,
    ) -> io::Result<()> {
        // After a crash the page may have its flag, and the map not.
        if !page.is_all_visible() {
            self.log.mark_all_visible(pin, page)?;
        }
        self.database.maps.of(table).visibility.set(pin.id().block, true);
        self.abandon_if_unread(table, pin, page);
        Ok(())
    }
}
