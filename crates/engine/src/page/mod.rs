//! The 8 KiB page, laid out as PostgreSQL's is: a header, line pointers growing up from it, and items
//! growing down from the end.

mod compaction;
pub(crate) mod damage;
pub(crate) mod entry;
pub(crate) mod heap;
pub(crate) mod index;
pub(crate) mod index_edits;
mod sequence;
mod shortcuts;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_wal::Lsn;
use shortcuts::Shortcuts;

pub const PAGE_SIZE: usize = 8192;
const HEADER: usize = 24;
const POINTER: usize = 4;
/// The room for items and their line pointers on a heap page.
pub(crate) const HEAP_CAPACITY: usize = PAGE_SIZE - HEADER;
const LAYOUT_VERSION: u16 = 1;

// Places in the header. The LSN comes first.
const CHECKSUM: usize = 8;
const FLAGS: usize = 10;
const LOWER: usize = 12;
const UPPER: usize = 14;
const SPECIAL: usize = 16;
const SIZE_AND_VERSION: usize = 18;
const PRUNE_XID: usize = 20;

/// A page's bytes. They are atomic words because hint bits are set under a shared lock; every other
/// change needs `&mut`. No field crosses a word.
#[repr(C)]
pub(crate) struct Page {
    shortcuts: Shortcuts,
    words: [AtomicU64; PAGE_SIZE / 8],
}

/// A line pointer's number on its page, from 1.
pub(crate) type Slot = u16;

/// The address of a row version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tid {
    pub block: u32,
    pub slot: Slot,
}

/// A line pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pointer {
    /// Free for a new item.
    Unused,
    Item {
        at: usize,
        size: usize,
    },
    /// The start of a chain whose first versions were pruned, and which an index still points to.
    Redirect(Slot),
    /// A pruned chain that an index may still point to.
    Dead,
}

impl Pointer {
    #[inline]
    fn bits(self) -> u32 {
        match self {
            Self::Unused => 0,
            Self::Item { at, size } => at as u32 | 1 << 15 | (size as u32) << 17,
            Self::Redirect(target) => u32::from(target) | 2 << 15,
            Self::Dead => 3 << 15,
        }
    }
}

impl Page {
    /// All zeros.
    #[inline]
    pub(crate) const fn new() -> Self {
        Self { shortcuts: Shortcuts::new(), words: [const { AtomicU64::new(0) }; _] }
    }

    pub(crate) fn zeroed() -> Box<Self> {
        Box::new(Self::new())
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new();
    }

    /// Makes it an empty page with `special` bytes reserved at its end. It keeps its LSN.
    pub(crate) fn initialise(&mut self, special: usize) {
        let lsn = self.lsn();
        self.clear();
        self.set_lsn(lsn);
        self.set_u16(LOWER, HEADER as u16);
        self.set_u16(UPPER, (PAGE_SIZE - special) as u16);
        self.set_u16(SPECIAL, (PAGE_SIZE - special) as u16);
        self.set_u16(SIZE_AND_VERSION, PAGE_SIZE as u16 | LAYOUT_VERSION);
    }

    /// Whether it is still all zeros, as after extending a file.
    #[inline]
    pub(crate) fn is_new(&self) -> bool {
        self.u16(UPPER) == 0
    }

    /// The end of the last record that changed it.
    #[inline]
    pub(crate) fn lsn(&self) -> Lsn {
        Lsn(self.word(0))
    }

    #[inline]
    pub(crate) fn set_lsn(&mut self, lsn: Lsn) {
        *self.words[0].get_mut() = lsn.0;
    }

    /// The same under a shared lock, for a record of hints.
    pub(crate) fn raise_lsn(&self, lsn: Lsn) {
        self.words[0].fetch_max(lsn.0, Relaxed);
    }

    /// How far the log must be durable before the page is written.
    #[inline]
    pub(crate) fn lsn_to_flush(&self) -> Lsn {
        self.lsn().max(Lsn(self.shortcuts.held_until.load(Relaxed)))
    }

    /// Keeps the page off the disk until the log is durable up to `lsn`, on which a hint relies.
    pub(crate) fn hold_until(&self, lsn: Lsn) {
        self.shortcuts.held_until.fetch_max(lsn.0, Relaxed);
    }

    /// The unused bytes between the line pointers and the items.
    #[inline]
    pub(crate) fn hole(&self) -> Range<usize> {
        self.u16(LOWER).into()..self.u16(UPPER).into()
    }

    /// The room for one more item, beside its line pointer.
    #[inline]
    pub(crate) fn free_space(&self) -> usize {
        self.hole().len().saturating_sub(POINTER)
    }

    #[inline]
    pub(crate) fn slots(&self) -> Range<Slot> {
        1..self.slot_count() + 1
    }

    #[inline]
    pub(crate) fn slot_count(&self) -> Slot {
        (self.hole().start.saturating_sub(HEADER) / POINTER) as Slot
    }

    #[inline]
    pub(crate) fn pointer(&self, slot: Slot) -> Pointer {
        let bits = self.u32(pointer_place(slot));
        let (at, size) = ((bits & 0x7fff) as usize, (bits >> 17) as usize);
        match bits >> 15 & 3 {
            0 => Pointer::Unused,
            1 => Pointer::Item { at, size },
            2 => Pointer::Redirect(at as Slot),
            _ => Pointer::Dead,
        }
    }

    /// Whether a slot has an item or redirects to one.
    #[inline]
    fn leads_to_item(&self, slot: Slot) -> bool {
        (self.u32(pointer_place(slot)) >> 15 & 3).wrapping_sub(1) < 2
    }

    /// Where a slot redirects to, or else the slot itself.
    #[inline]
    fn target(&self, slot: Slot) -> Slot {
        let bits = self.u32(pointer_place(slot));
        std::hint::select_unpredictable(bits >> 15 & 3 == 2, (bits & 0x7fff) as Slot, slot)
    }

    /// Sets a line pointer, which may be the first beyond the existing ones.
    #[inline]
    pub(crate) fn set_pointer(&mut self, slot: Slot, pointer: Pointer) {
        self.set_u32(pointer_place(slot), pointer.bits());
        if pointer == Pointer::Unused {
            self.shortcuts.note_unused(slot);
        }
        if slot > self.slot_count() {
            self.set_u16(LOWER, pointer_place(slot + 1) as u16);
        }
    }

    /// Makes way in `slot`, by moving the line pointers from there on up by one.
    fn open_slot(&mut self, slot: Slot) {
        let (first, end) = (pointer_place(slot), self.hole().start + POINTER);
        let below = (first % 8 != 0).then(|| self.u32(first - POINTER));
        let above = (end % 8 != 0).then(|| self.u32(end));
        let mut carried = 0;
        for word in &mut self.words[first / 8..end.div_ceil(8)] {
            let pair = *word.get_mut();
            *word.get_mut() = pair << 32 | std::mem::replace(&mut carried, pair >> 32);
        }
        // The first and the last word may each have a half that stays.
        below.into_iter().for_each(|bits| self.set_u32(first - POINTER, bits));
        above.into_iter().for_each(|bits| self.set_u32(end, bits));
        self.set_u16(LOWER, end as u16);
    }

    /// Where the item in `slot` starts.
    #[inline]
    fn item(&self, slot: Slot) -> usize {
        match self.pointer(slot) {
            Pointer::Item { at, .. } => at,
            other => panic!("slot {slot} holds no item, but is {other:?}"),
        }
    }

    /// Takes room for an item out of the hole, and returns where it starts.
    #[inline]
    fn allocate(&mut self, size: usize) -> usize {
        let at = self.hole().end - size.next_multiple_of(8);
        self.set_u16(UPPER, at as u16);
        at
    }

    /// Copies whole words out, from a word boundary.
    #[inline]
    pub(crate) fn read(&self, at: usize, bytes: &mut [u8]) {
        for (chunk, word) in bytes.as_chunks_mut::<8>().0.iter_mut().zip(&self.words[at / 8..]) {
            *chunk = word.load(Relaxed).to_le_bytes();
        }
    }

    /// Replaces the whole page.
    pub(crate) fn load(&mut self, bytes: &[u8; PAGE_SIZE]) {
        self.shortcuts = Shortcuts::new();
        self.write(0, bytes);
    }

    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.shortcuts = Shortcuts::new();
        let words = self.words.iter_mut().zip(&other.words);
        words.for_each(|(own, other)| *own.get_mut() = other.load(Relaxed));
    }

    /// Copies whole words in, at a word boundary.
    #[inline]
    pub(crate) fn write(&mut self, at: usize, bytes: &[u8]) {
        for (chunk, word) in bytes.as_chunks::<8>().0.iter().zip(&mut self.words[at / 8..]) {
            *word.get_mut() = u64::from_le_bytes(*chunk);
        }
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.words[at / 8].load(Relaxed)
    }

    /// A signed integer of `width` bytes, at a multiple of that.
    #[inline]
    fn integer(&self, at: usize, width: usize) -> i64 {
        let unused = 64 - 8 * width;
        ((self.word(at) >> (at % 8 * 8) << unused) as i64) >> unused
    }

    #[inline]
    fn u16(&self, at: usize) -> u16 {
        (self.word(at) >> (at % 8 * 8)) as u16
    }

    #[inline]
    fn u32(&self, at: usize) -> u32 {
        (self.word(at) >> (at % 8 * 8)) as u32
    }

    #[inline]
    fn set_u16(&mut self, at: usize, value: u16) {
        self.set_field(at, u16::MAX.into(), value.into());
    }

    #[inline]
    fn set_u32(&mut self, at: usize, value: u32) {
        self.set_field(at, u32::MAX.into(), value.into());
    }

    #[inline]
    fn set_field(&mut self, at: usize, mask: u64, value: u64) {
        let (word, shift) = (self.words[at / 8].get_mut(), at % 8 * 8);
        *word = *word & !(mask << shift) | value << shift;
    }

    /// PostgreSQL stores a block number's upper half first, which matters to a compressor.
    #[inline]
    fn block(&self, at: usize) -> u32 {
        self.u32(at).rotate_left(16)
    }

    #[inline]
    fn set_block(&mut self, at: usize, block: u32) {
        self.set_u32(at, block.rotate_left(16));
    }

    /// Sets bits of a 16-bit field under a shared lock.
    #[inline]
    fn set_bits(&self, at: usize, bits: u16) {
        self.words[at / 8].fetch_or(u64::from(bits) << (at % 8 * 8), Relaxed);
    }
}

/// Where a slot's line pointer is, and where its item starts and goes on if the page is as it was
/// loaded, with items that take this much `room` each.
#[inline]
pub(crate) fn likely_places(slot: Slot, room: usize) -> [usize; 3] {
    let item = PAGE_SIZE.saturating_sub(usize::from(slot) * (room - POINTER));
    [pointer_place(slot), item, item + room - 2 * POINTER]
}

#[inline]
fn pointer_place(slot: Slot) -> usize {
    HEADER + (usize::from(slot) - 1) * POINTER
}
