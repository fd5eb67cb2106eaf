//! Reading and searching a B-tree page.
//!
//! Line pointers keep the [entries](super::entry) in order. Each page knows its neighbours. Unless it
//! is the last of its level, its first slot holds its *high key*, at which its right neighbour starts,
//! so a search that arrives after a split just moves right. The root is always block 0.

use std::cmp::Ordering;
use std::ops::Range;

use super::entry::{
    COUNT, Entry, HAS_NULL, HEADER as ENTRY_HEADER, IS_INDIRECT, IS_POSTING, Position, TID_SIZE,
};
use super::{HEADER, PAGE_SIZE, POINTER, Page, Slot, Tid, pointer_place};
use crate::row::Format;

pub(crate) const ROOT: u32 = 0;
pub(super) const SPECIAL: usize = 16;
/// The room for entries and their line pointers.
pub(crate) const CAPACITY: usize = PAGE_SIZE - HEADER - SPECIAL;

// Places in the page's last bytes.
pub(super) const LEFT: usize = PAGE_SIZE - SPECIAL;
pub(super) const RIGHT: usize = LEFT + 4;
pub(super) const LEVEL: usize = LEFT + 8;
pub(super) const IS_DELETED: usize = LEFT + 12;

/// The bit of a line pointer's upper half that makes an item's state "dead".
pub(super) const DEAD_BIT: u16 = 1;

/// A page's place in its tree. No page has the root for a neighbour, so that stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Links {
    /// Leaves have level 0.
    pub level: u32,
    pub left: u32,
    pub right: u32,
    /// Whether vacuum has taken it out of the tree. Searches that still arrive move right.
    pub is_deleted: bool,
}

/// The room that an entry of this size takes with its line pointer.
pub(crate) fn room(size: usize) -> usize {
    size + POINTER
}

impl Page {
    #[inline]
    pub(crate) fn links(&self) -> Links {
        Links {
            level: self.u32(LEVEL),
            left: self.u32(LEFT),
            right: self.u32(RIGHT),
            is_deleted: self.u16(IS_DELETED) != 0,
        }
    }

    /// The slots of its entries, without that of its high key.
    #[inline]
    pub(crate) fn entry_slots(&self) -> Range<Slot> {
        let end = self.slots().end;
        (1 + Slot::from(self.u32(RIGHT) != ROOT)).min(end)..end
    }

    /// Where an entry starts, and its size. A dead one keeps both.
    #[inline]
    pub(super) fn extent(&self, slot: Slot) -> (usize, usize) {
        let bits = self.u32(pointer_place(slot));
        ((bits & 0x7fff) as usize, (bits >> 17) as usize)
    }

    #[inline]
    pub(crate) fn is_entry_dead(&self, slot: Slot) -> bool {
        self.u16(pointer_place(slot) + 2) & DEAD_BIT != 0
    }

    /// A hint, which is set under a shared lock.
    pub(crate) fn mark_entry_dead(&self, slot: Slot) {
        self.set_bits(pointer_place(slot) + 2, DEAD_BIT);
    }

    /// `None` if it is damaged.
    fn try_entry(&self, slot: Slot) -> Option<Entry> {
        let (at, size) = self.extent(slot);
        let mut bytes = smallvec::SmallVec::<[u8; 64]>::from_elem(0, size);
        self.read(at, &mut bytes);
        Some(Entry { is_dead: self.is_entry_dead(slot), ..Entry::decode(&mut &bytes[..])? })
    }

    pub(super) fn is_entry_sound(&self, slot: Slot) -> bool {
        let (at, size) = self.extent(slot);
        // Most have no flag beside their size, and need no decoding.
        let is_plain = usize::from(self.u16(at + 6)) == size && size.is_multiple_of(8);
        is_plain || self.try_entry(slot).is_some_and(|entry| entry.size() == size)
    }

    pub(crate) fn entry(&self, slot: Slot) -> Entry {
        self.try_entry(slot).expect("the entry is sound")
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        self.entry_slots().map(|slot| self.entry(slot)).collect()
    }

    pub(crate) fn high_key(&self) -> Option<Entry> {
        (self.entry_slots().start > 1).then(|| self.entry(1))
    }

    /// The page below that a pivot leads to.
    #[inline]
    pub(crate) fn child(&self, slot: Slot) -> u32 {
        self.block(self.extent(slot).0)
    }

    /// The addresses of the versions that an entry leads to, in ascending order.
    #[inline]
    pub(crate) fn tids(&self, slot: Slot) -> impl DoubleEndedIterator<Item = Tid> + Clone {
        let (first, count) = self.tid_list(slot);
        (0..count).map(move |number| self.tid(first + number * TID_SIZE))
    }

    /// Where an entry's first address is, and how many it has.
    #[inline]
    pub(super) fn tid_list(&self, slot: Slot) -> (usize, usize) {
        let (at, size) = self.extent(slot);
        let header = self.word(at);
        let count = (header >> 32) as u16;
        match ((header >> 48) as u16 & IS_INDIRECT != 0, count & IS_POSTING != 0) {
            (false, _) => (at, 1),
            (true, true) => (at + self.block(at) as usize, (count & COUNT).into()),
            (true, false) => (at + size - 8, (count & COUNT).into()),
        }
    }

    #[inline]
    pub(super) fn tid(&self, at: usize) -> Tid {
        let block = u32::from(self.u16(at)) << 16 | u32::from(self.u16(at + 2));
        Tid { block, slot: self.u16(at + 4) }
    }

    /// The first column of an entry's key, if that is an integer.
    #[inline]
    fn leading_integer(&self, slot: Slot, format: &Format) -> Option<i64> {
        let (at, width) = (self.extent(slot).0, format.place(0)?.width);
        (self.u16(at + 6) & HAS_NULL == 0).then(|| self.integer(at + ENTRY_HEADER, width))
    }

    /// How an entry compares with a position.
    #[inline(always)]
    pub(crate) fn compare(&self, slot: Slot, position: &Position<'_>, format: &Format) -> Ordering {
        let wanted = position.key.first().and_then(|value| value.as_integer());
        let by_key = match self.leading_integer(slot, format).zip(wanted) {
            Some((own, wanted)) if own != wanted || position.key.len() == 1 => own.cmp(&wanted),
            _ => self.compare_columns(slot, position, format),
        };
        by_key.then_with(|| position.break_tie(self.tids(slot).next(), format))
    }

    #[inline(never)]
    fn compare_columns(&self, slot: Slot, position: &Position<'_>, format: &Format) -> Ordering {
        match position.key {
            [] => Ordering::Equal,
            key => format.compare(&self.entry(slot).key, key),
        }
    }

    /// The neighbour to go on to, if a split or vacuum has moved the position off this page.
    #[inline]
    pub(crate) fn moved_right(&self, position: &Position<'_>, format: &Format) -> Option<u32> {
        let Links { right, is_deleted, .. } = self.links();
        let has_moved = right != ROOT && (is_deleted || self.compare(1, position, format).is_le());
        has_moved.then_some(right)
    }

    /// The first slot whose entry lies beyond the position, or the one after the last.
    pub(crate) fn first_beyond(&self, position: &Position<'_>, format: &Format) -> Slot {
        let Range { start: mut low, end: mut high } = self.entry_slots();
        // Keys are often evenly spaced, so steps that double from a guess miss the host's cache far
        // less often than halving the whole page does.
        let (mut probe, mut step) = self.guess(position, format).map_or((0, 1024), |at| (at, 1));
        while low < high {
            if !(low..high).contains(&probe) {
                probe = low + (high - low) / 2;
            }
            if self.compare(probe, position, format).is_le() {
                low = probe + 1;
                probe = probe.saturating_add(step);
            } else {
                high = probe;
                probe = probe.saturating_sub(step);
            }
            step = step.saturating_mul(2);
        }
        low
    }

    #[inline]
    fn guess(&self, position: &Position<'_>, format: &Format) -> Option<Slot> {
        let slots = Some(self.entry_slots()).filter(|slots| !slots.is_empty())?;
        let wanted = position.key.first()?.as_integer()? as f64;
        let first = self.leading_integer(slots.start, format)? as f64;
        let end = match slots.start {
            1 => self.leading_integer(slots.end - 1, format)? as f64 + 1.0,
            _ => self.leading_integer(1, format)? as f64,
        };
        let along = (wanted - first) * slots.len() as f64 / (end - first);
        let slot = slots.start + (along as Slot).min(slots.len() as Slot - 1);
        // On a page that is as it was built, this overlaps the entry's miss with its line pointer's.
        std::hint::black_box(self.word(LEFT.saturating_sub(usize::from(slot) * 2 * ENTRY_HEADER)));
        Some(slot)
    }

    /// The slot of the pivot that leads towards the position. The first takes all before the second.
    #[inline]
    pub(crate) fn downlink(&self, position: &Position<'_>, format: &Format) -> Slot {
        (self.first_beyond(position, format) - 1).max(self.entry_slots().start)
    }
}
