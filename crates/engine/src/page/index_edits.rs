//! Changing a B-tree page, and deciding how to make room on a full one.

use std::ops::Range;

use smallvec::SmallVec;

use super::entry::{Entry, TID_SIZE, tid_bytes};
use super::index::{
    CAPACITY, DEAD_BIT, IS_DELETED, LEFT, LEVEL, Links, RIGHT, ROOT, SPECIAL, room,
};
use super::{HEADER, LOWER, POINTER, Page, Pointer, Slot, Tid, UPPER, pointer_place};

/// The longest posting list that merging makes, so that six fit on a page.
const LONGEST_POSTING: usize = 1352;
/// The percentages of a page that are left filled: by a build or a split of the last inner page, and
/// by a split of the last leaf that holds one key.
pub(crate) const INNER_FILL: usize = 70;
const ONE_KEY_FILL: usize = 96;

impl Page {
    /// Makes it an index page of these entries, of which the first is its high key if it has one.
    pub(crate) fn build_index<'e>(
        &mut self,
        links: Links,
        entries: impl IntoIterator<Item = &'e Entry>,
    ) {
        self.start_index(links);
        let mut bytes = Vec::new();
        for entry in entries {
            bytes.clear();
            entry.encode(&mut bytes);
            self.push_entry(&bytes);
            if entry.is_dead {
                self.mark_entry_dead(self.slot_count());
            }
        }
    }

    /// Makes it an empty index page.
    pub(crate) fn start_index(&mut self, links: Links) {
        let held_until = self.lsn_to_flush();
        self.initialise(SPECIAL);
        self.hold_until(held_until);
        self.set_u32(LEVEL, links.level);
        self.set_u16(IS_DELETED, links.is_deleted.into());
        self.set_left(links.left);
        self.set_right(links.right);
    }

    /// Fills an empty index page with encoded entries of two words each.
    #[inline]
    pub(crate) fn fill_index(&mut self, entries: impl Iterator<Item = [u64; 2]>) {
        let (mut at, mut lower) = (self.hole().end, HEADER);
        for words in entries {
            at -= size_of_val(&words);
            self.set_u32(lower, Pointer::Item { at, size: size_of_val(&words) }.bits());
            self.write(at, words.map(u64::to_le_bytes).as_flattened());
            lower += POINTER;
        }
        self.set_u16(LOWER, lower as u16);
        self.set_u16(UPPER, at as u16);
    }

    pub(crate) fn push_entry(&mut self, bytes: &[u8]) {
        let at = self.allocate(bytes.len());
        self.set_pointer(self.slots().end, Pointer::Item { at, size: bytes.len() });
        self.write(at, bytes);
    }

    pub(crate) fn set_left(&mut self, block: u32) {
        self.set_u32(LEFT, block);
    }

    pub(crate) fn set_right(&mut self, block: u32) {
        self.set_u32(RIGHT, block);
    }

    /// Puts an encoded entry in `slot`, and moves those from there on up.
    pub(crate) fn insert_entry(&mut self, slot: Slot, bytes: &[u8]) {
        self.open_slot(slot);
        let at = self.allocate(bytes.len());
        self.set_pointer(slot, Pointer::Item { at, size: bytes.len() });
        self.write(at, bytes);
    }

    /// The address of the entry in `slot` lies within the posting list before it. It goes into that
    /// list, and takes the list's last address in exchange, so that neither changes its size.
    pub(crate) fn swap_into_posting(&mut self, slot: Slot) {
        let mut tids: SmallVec<[Tid; 32]> = self.tids(slot - 1).chain(self.tids(slot)).collect();
        tids.sort_unstable();
        let (first, count) = self.tid_list(slot - 1);
        let places = (0..count).map(|number| first + number * TID_SIZE);
        for (at, tid) in places.chain([self.extent(slot).0]).zip(tids) {
            for (half, bytes) in tid_bytes(tid).as_chunks().0.iter().enumerate() {
                self.set_u16(at + 2 * half, u16::from_le_bytes(*bytes));
            }
        }
        self.revive_entry(slot - 1);
    }

    /// Clears an entry's hint that it is dead.
    pub(crate) fn revive_entry(&mut self, slot: Slot) {
        let at = pointer_place(slot) + 2;
        self.set_u16(at, self.u16(at) & !DEAD_BIT);
    }

    /// Rewrites the page with the entries as `change` leaves them.
    fn rebuild(&mut self, change: impl FnOnce(&mut Vec<Entry>)) {
        let (high_key, mut entries) = (self.high_key(), self.entries());
        change(&mut entries);
        self.build_index(self.links(), high_key.iter().chain(&entries));
    }

    /// Removes addresses from a leaf, each given by its number among all of the leaf's, in order.
    pub(crate) fn remove_tids(&mut self, numbers: impl Iterator<Item = u16>) {
        let (mut numbers, mut number) = (numbers.peekable(), 0);
        self.rebuild(|entries| {
            entries.retain_mut(|entry| {
                entry.tids.retain(|_| {
                    number += 1;
                    numbers.next_if_eq(&(number - 1)).is_none()
                });
                !entry.tids.is_empty()
            });
        });
    }

    /// Merges each of these runs of entries into a posting list. They count from the first entry.
    pub(crate) fn merge_entries(&mut self, runs: impl DoubleEndedIterator<Item = Range<usize>>) {
        self.rebuild(|entries| {
            for run in runs.rev() {
                let others = Vec::from_iter(entries.drain(run.start + 1..run.end));
                entries[run.start].tids.extend(others.into_iter().flat_map(|entry| entry.tids));
                entries[run.start].is_dead = false;
            }
        });
    }

    /// Keeps the first `count` entries, as the left half of a split.
    pub(crate) fn truncate_index(&mut self, count: usize, right: u32, high_key: &Entry) {
        let entries = self.entries();
        let kept = std::iter::once(high_key).chain(&entries[..count]);
        self.build_index(Links { right, ..self.links() }, kept);
    }

    /// Gives the keys of the child in `slot` to the next child.
    pub(crate) fn remove_downlink(&mut self, slot: Slot) {
        let place = usize::from(slot - self.entry_slots().start);
        self.rebuild(|entries| entries[place].child = entries.remove(place + 1).child);
    }
}

/// The runs of a leaf's entries that have one key, and that fit in one posting list.
pub(crate) fn runs_to_merge(entries: &[Entry]) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    while let Some(first) = entries.get(start) {
        let mut tids = 0;
        let joins = |entry: &&Entry| {
            tids += entry.tids.len();
            entry.key == first.key && first.size_with(tids) <= LONGEST_POSTING
        };
        let count = entries[start..].iter().take_while(joins).count().max(1);
        runs.extend((count > 1).then_some(start..start + count));
        start += count;
    }
    runs
}

/// How a full page is divided.
pub(crate) struct Split {
    pub entries: Vec<Entry>,
    /// How many of them stay on the left.
    pub count: usize,
    /// The left page's new high key.
    pub pivot: Entry,
}

impl Split {
    /// A page is halved, at the nearest change of key. The last page of a level is left as full as a
    /// build leaves it, since keys that arrive there tend to rise.
    pub(crate) fn of(page: &Page, fill_factor: u8) -> Self {
        let (entries, links) = (page.entries(), page.links());
        let is_one_key = entries[0].key == entries[entries.len() - 1].key;
        let ends_key = page.high_key().is_none_or(|high| high.key != entries[0].key);
        let percent = match (links.level, links.right) {
            (0, _) if is_one_key && ends_key => ONE_KEY_FILL,
            (0, ROOT) => fill_factor.into(),
            (_, ROOT) => INNER_FILL,
            _ => 50,
        };
        let pivot = |count: usize| match links.level {
            0 => entries[count].pivot_after(&entries[count - 1]),
            _ => Entry { child: Some(0), ..entries[count].clone() },
        };
        let mut filled = vec![0];
        entries.iter().for_each(|entry| filled.push(filled[filled.len() - 1] + room(entry.size())));
        let goal = filled[entries.len()] * percent / 100;
        let fits =
            |&count: &usize| filled[count] + room(entries[count].size_with(1) + 8) <= CAPACITY;
        let cuts_key =
            |count: usize| links.level == 0 && entries[count - 1].key == entries[count].key;
        let count = (1..entries.len())
            .filter(fits)
            .min_by_key(|&count| (cuts_key(count), filled[count].abs_diff(goal)))
            .expect("a page holds several entries");
        Self { pivot: pivot(count), count, entries }
    }
}
