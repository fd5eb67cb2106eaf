//! What is known of a page in memory only. Most of it spares scans of a whole heap page, and changes
//! no outcome.

use std::sync::atomic::AtomicU64;

use super::Slot;

/// Room for every slot of a heap page.
const WORDS: usize = 5;

pub(super) struct Shortcuts {
    /// A bit for each version that is hinted as committed and as never replaced.
    alive: [u64; WORDS],
    /// So many slots from the first are in use.
    used_slots: Slot,
    /// Whether it is a full page of a table that nobody reads, to which nobody will return.
    pub is_abandoned: bool,
    /// The end of the last record, of another page, on which a hint here relies.
    pub held_until: AtomicU64,
}

impl Shortcuts {
    pub(super) const fn new() -> Self {
        Self {
            alive: [0; WORDS],
            used_slots: 0,
            is_abandoned: false,
            held_until: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(super) fn is_alive(&self, slot: Slot) -> bool {
        self.alive.get(usize::from(slot) / 64).is_some_and(|word| word >> (slot % 64) & 1 == 1)
    }

    #[inline]
    pub(super) fn set_alive(&mut self, slot: Slot, is_alive: bool) {
        if let Some(word) = self.alive.get_mut(usize::from(slot) / 64) {
            *word = *word & !(1 << (slot % 64)) | u64::from(is_alive) << (slot % 64);
        }
    }

    /// No earlier slot is unused.
    #[inline]
    pub(super) fn first_maybe_unused(&self) -> Slot {
        self.used_slots + 1
    }

    #[inline]
    pub(super) fn note_used_before(&mut self, slot: Slot) {
        self.used_slots = slot - 1;
    }

    #[inline]
    pub(super) fn note_unused(&mut self, slot: Slot) {
        self.used_slots = self.used_slots.min(slot - 1);
    }
}
