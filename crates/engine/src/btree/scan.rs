//! Reading a range of an index, one leaf at a time.

use std::io;

use flushlab_platform::Platform;
use flushlab_wal::Lsn;

use super::{Reading, to_read};
use crate::access::Scan;
use crate::backend::Backend;
use crate::page::entry::{Key, Position, Tie};
use crate::page::index::ROOT;
use crate::page::{Slot, Tid};
use crate::schema::IndexDescriptor;

/// An address that a leaf has in the scan's range.
pub(crate) struct Match {
    pub tid: Tid,
    slot: Slot,
    /// The entry's key, if the scan needs no more and the table's page is all-visible.
    pub key: Option<Key>,
    /// Set by the scan if no snapshot sees any version there.
    pub is_dead: bool,
}

/// How far a scan has got. It holds no pin: an entry that vacuum removes meanwhile leads at worst to
/// a newer row, which the snapshot doesn't see.
pub(crate) struct Cursor<'s> {
    index: &'s IndexDescriptor,
    /// The last leaf that was read, and its LSN then.
    leaf: Option<(u32, Lsn)>,
    /// The neighbour to go on with.
    next: Option<u32>,
    /// Going backwards: the least entry so far.
    reached: Option<(Key, Tid)>,
}

impl<'s> Cursor<'s> {
    pub(crate) fn new(index: &'s IndexDescriptor) -> Self {
        Self { index, leaf: None, next: None, reached: None }
    }
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Fills `matches` from the next leaf, in the scan's order. Returns `false` if there is none.
    #[inline]
    pub(crate) fn next_leaf(
        &mut self,
        scan: &Scan<'_>,
        cursor: &mut Cursor<'_>,
        matches: &mut Vec<Match>,
    ) -> io::Result<bool> {
        matches.clear();
        match (cursor.leaf, cursor.next) {
            (Some(_), None) => return Ok(false),
            _ if scan.is_backward => self.step_left(scan, cursor, matches)?,
            _ => self.step_right(scan, cursor, matches)?,
        }
        Ok(true)
    }

    #[inline]
    fn step_right(
        &mut self,
        scan: &Scan<'_>,
        cursor: &mut Cursor<'_>,
        matches: &mut Vec<Match>,
    ) -> io::Result<()> {
        let (index, format) = (cursor.index, &cursor.index.format);
        let (start, end) = (scan.start(), scan.end());
        let leaf = match cursor.next {
            Some(block) => self.read_page(index, block)?,
            None => self.descend(index, &start, 0, to_read)?,
        };
        let (page, links) = (&leaf.page, leaf.page.links());
        let mut slot = page.first_beyond(&start, format);
        while slot < page.slots().end && page.compare(slot, &end, format).is_lt() {
            self.collect(scan, index, &leaf, slot, matches);
            slot += 1;
        }
        let goes_on = || links.is_deleted || page.compare(1, &end, format).is_lt();
        let is_unfinished = slot == page.slots().end && links.right != ROOT && goes_on();
        cursor.next = is_unfinished.then_some(links.right);
        cursor.leaf = Some((leaf.pin.id().block, page.lsn()));
        Ok(())
    }

    #[inline(never)]
    fn step_left(
        &mut self,
        scan: &Scan<'_>,
        cursor: &mut Cursor<'_>,
        matches: &mut Vec<Match>,
    ) -> io::Result<()> {
        let (index, format) = (cursor.index, &cursor.index.format);
        let reached = cursor.reached.take();
        let end =
            reached.as_ref().map_or(scan.end(), |(key, tid)| Position { key, tie: Tie::At(*tid) });
        let neighbour = cursor.next.map(|block| self.read_page(index, block)).transpose()?;
        // If it has split or left the tree, a new descent finds the page that took its place.
        let is_adjacent = |left: &Reading<'a, P>| {
            let links = left.page.links();
            !links.is_deleted && cursor.leaf.is_some_and(|(block, _)| links.right == block)
        };
        let leaf = match neighbour.filter(is_adjacent) {
            Some(leaf) => leaf,
            None => self.descend(index, &end, 0, to_read)?,
        };
        let (page, slots) = (&leaf.page, leaf.page.entry_slots());
        let first = page.first_beyond(&scan.start(), format);
        let before_end = |&slot: &Slot| page.compare(slot, &end, format).is_lt();
        let within = first..first + (first..slots.end).take_while(before_end).count() as Slot;
        within.clone().for_each(|slot| self.collect(scan, index, &leaf, slot, matches));
        matches.reverse();
        let least = within.map(|slot| page.entry(slot)).next();
        cursor.reached = least.map(|entry| (entry.values(format), entry.tids[0])).or(reached);
        cursor.next = Some(page.links().left).filter(|&left| left != ROOT && first == slots.start);
        cursor.leaf = Some((leaf.pin.id().block, page.lsn()));
        Ok(())
    }

    /// The visibility map is read under the leaf's lock. Vacuum removes a dead row's entry before it
    /// marks the row's page all-visible, so the entry is known to be alive.
    #[inline]
    fn collect(
        &self,
        scan: &Scan<'_>,
        index: &IndexDescriptor,
        leaf: &Reading<'a, P>,
        slot: Slot,
        matches: &mut Vec<Match>,
    ) {
        if leaf.page.is_entry_dead(slot) {
            return;
        }
        for tid in leaf.page.tids(slot) {
            let suffices =
                scan.is_covered && self.database.maps.of(scan.table).visibility.has(tid.block);
            let key = suffices.then(|| leaf.page.entry(slot).values(&index.format));
            matches.push(Match { tid, slot, key, is_dead: false });
        }
    }

    /// Hints on the last leaf which entries lead only to dead versions, unless it has changed. The
    /// hints rely on the log up to `relied_on`.
    #[inline(never)]
    pub(crate) fn mark_dead_entries(
        &mut self,
        cursor: &Cursor<'_>,
        matches: &[Match],
        relied_on: Lsn,
    ) -> io::Result<()> {
        let (block, lsn) = cursor.leaf.expect("a leaf was read");
        let entries = matches.chunk_by(|one, other| one.slot == other.slot);
        let mut dead = entries.filter(|tids| tids.iter().all(|it| it.is_dead)).peekable();
        if dead.peek().is_none() {
            return Ok(());
        }
        let leaf = self.read_page(cursor.index, block)?;
        if leaf.page.lsn() != lsn {
            return Ok(());
        }
        leaf.page.hold_until(relied_on);
        dead.for_each(|tids| leaf.page.mark_entry_dead(tids[0].slot));
        self.mark_dirty_for_hint(&leaf.pin, &leaf.page)
    }
}
