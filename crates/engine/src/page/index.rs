//! Entries on a B-tree page.
//!
//! An entry is 16 bytes: a target and a key. A leaf's targets are row versions, and an inner page's
//! are the pages below it. Line pointers keep the keys' order. Each page knows its right neighbour
//! and the key at which that one starts, so a search that arrives after a split just moves right.

use std::ops::Range;

use super::{HEADER, LOWER, PAGE_SIZE, POINTER, Page, Pointer, Slot, Tid, UPPER};

pub(super) const ENTRY: usize = 16;
pub(super) const SPECIAL: usize = 16;

// Places in an entry.
const BLOCK: usize = 0;
const SLOT: usize = 4;
const SIZE: usize = 6;
const KEY: usize = 8;

// Places in the page's last bytes.
const HIGH_KEY: usize = PAGE_SIZE - SPECIAL;
const RIGHT: usize = HIGH_KEY + 4;
const LEVEL: usize = HIGH_KEY + 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub key: u32,
    pub target: Tid,
}

/// A page's right neighbour, and the first key that belongs there.
#[derive(Clone, Copy)]
pub(crate) struct Neighbour {
    pub block: u32,
    pub first_key: u32,
}

impl Page {
    /// Makes it an index page that holds `entries`, which are sorted. Leaves have level 0.
    pub(crate) fn build_index(
        &mut self,
        level: u32,
        right: Option<Neighbour>,
        entries: impl Iterator<Item = Entry>,
    ) {
        self.initialise(SPECIAL);
        self.set_u32(LEVEL, level);
        if let Some(right) = right {
            self.set_u32(HIGH_KEY, right.first_key);
            self.set_u32(RIGHT, right.block);
        }
        let (mut at, mut lower) = (HIGH_KEY, HEADER);
        for entry in entries {
            at -= ENTRY;
            self.set_u32(lower, Pointer::Item { at, size: ENTRY }.bits());
            self.write_entry(at, entry);
            lower += POINTER;
        }
        self.set_u16(LOWER, lower as u16);
        self.set_u16(UPPER, at as u16);
    }

    #[inline]
    pub(crate) fn is_leaf(&self) -> bool {
        self.u32(LEVEL) == 0
    }

    /// Keys count from 1, so a high key of 0 marks the last page of its level.
    #[inline]
    pub(crate) fn right_neighbour(&self) -> Option<Neighbour> {
        let first_key = self.u32(HIGH_KEY);
        (first_key != 0).then(|| Neighbour { block: self.u32(RIGHT), first_key })
    }

    #[inline]
    pub(crate) fn entry(&self, slot: Slot) -> Entry {
        let at = self.item(slot);
        Entry {
            key: self.u32(at + KEY),
            target: Tid { block: self.block(at + BLOCK), slot: self.u16(at + SLOT) },
        }
    }

    /// The last slot whose key is at most `key`, or 0.
    pub(crate) fn last_slot_up_to(&self, key: u32) -> Slot {
        let (mut low, mut high) = (0, self.slot_count());
        if high == 0 {
            return 0;
        }
        // Keys are nearly evenly spaced, so steps that double from a guess miss the cache far less
        // often than halving the whole page does.
        let key_of = |slot| self.u32(self.item(slot) + KEY);
        let first = key_of(1);
        let end = self.right_neighbour().map_or_else(|| key_of(high) + 1, |right| right.first_key);
        let along = u64::from(key.saturating_sub(first)) * u64::from(high);
        let guess = (along / u64::from(end.saturating_sub(first).max(1))).min((high - 1).into());
        let (mut probe, mut step) = (1 + guess as Slot, 1);
        while low < high {
            if probe <= low || probe > high {
                probe = high - (high - low) / 2;
            }
            (low, high, probe) = if key_of(probe) <= key {
                (probe, high, probe.saturating_add(step))
            } else {
                (low, probe - 1, probe.saturating_sub(step))
            };
            step = step.saturating_mul(2);
        }
        low
    }

    /// The slots that hold `key`, oldest first.
    #[inline]
    pub(crate) fn slots_of(&self, key: u32) -> Range<Slot> {
        let last = self.last_slot_up_to(key);
        let count = (1..=last).rev().take_while(|&slot| self.entry(slot).key == key).count();
        last + 1 - count as Slot..last + 1
    }

    pub(crate) fn has_room_for_entry(&self) -> bool {
        self.free_space() >= ENTRY
    }

    /// Puts `entry` in `slot`. To make way, the entries from there on move up; or, if an entry at or
    /// before `slot` is `dropped`, those between move down, and its room is reused.
    pub(crate) fn insert_entry(&mut self, slot: Slot, entry: Entry, dropped: Option<Slot>) {
        let at = match dropped {
            Some(dropped) => {
                let freed = self.item(dropped);
                (dropped..slot).for_each(|to| self.set_pointer(to, self.pointer(to + 1)));
                freed
            }
            None => {
                self.open_slot(slot);
                self.allocate(ENTRY)
            }
        };
        self.set_pointer(slot, Pointer::Item { at, size: ENTRY });
        self.write_entry(at, entry);
    }

    #[inline]
    fn write_entry(&mut self, at: usize, entry: Entry) {
        let mut bytes = [0; ENTRY];
        bytes[BLOCK..][..4].copy_from_slice(&entry.target.block.rotate_left(16).to_le_bytes());
        bytes[SLOT..][..2].copy_from_slice(&entry.target.slot.to_le_bytes());
        bytes[SIZE] = ENTRY as u8;
        bytes[KEY..][..4].copy_from_slice(&entry.key.to_le_bytes());
        self.write(at, &bytes);
    }

    /// Moves the upper half of a leaf to `right`, which is block `right_block`. A key's entries stay together.
    pub(crate) fn split_into(&mut self, right: &mut Self, right_block: u32) {
        let entries: Vec<_> = self.slots().map(|slot| self.entry(slot)).collect();
        let first_key = entries[entries.len() / 2].key;
        let (stay, go) = entries.split_at(entries.partition_point(|entry| entry.key < first_key));
        right.build_index(0, self.right_neighbour(), go.iter().copied());
        self.build_index(
            0,
            Some(Neighbour { block: right_block, first_key }),
            stay.iter().copied(),
        );
    }
}
