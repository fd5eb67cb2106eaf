//! One bank's slots: which page each holds, in what state, and how recently it was used.
//!
//! PostgreSQL keeps an array for each of these, so the footprints follow that layout: a scan reads
//! only page numbers, and a commit's write to a dirty flag does not disturb it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use flushlab_platform::{Footprint, Platform, Work};

use super::{Busy, Frame};
use crate::costs::Costs;

/// Four-byte entries in a cache line.
const SLOTS_PER_LINE: usize = 16;
/// The page number of an empty slot. Ids run out long before it.
const NO_PAGE: u32 = u32::MAX;

/// The atomics here are plain data that holders of the shared lock write too.
pub(crate) struct Table<P: Platform> {
    pages: Box<[u32]>,
    slots: Box<[Slot<P>]>,
    /// Ticks whenever a different page is used.
    clock: AtomicU64,
    clock_line: P::Footprint,
    lines: Box<[Lines<P>]>,
    costs: Costs,
}

struct Slot<P: Platform> {
    state: State,
    dirty: AtomicBool,
    last_used: AtomicU64,
    /// Shared with whoever is writing it out.
    frame: Option<Arc<Frame<P>>>,
}

/// Each array's cache line for a run of slots.
struct Lines<P: Platform> {
    pages: P::Footprint,
    states: P::Footprint,
    dirty: P::Footprint,
    last_used: P::Footprint,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Empty,
    Reading,
    Valid,
    Writing,
}

impl<P: Platform> Table<P> {
    pub(super) fn new(size: usize, costs: Costs) -> Self {
        let slot = |_| Slot {
            state: State::Empty,
            dirty: AtomicBool::new(false),
            last_used: AtomicU64::new(0),
            frame: None,
        };
        let line = P::Footprint::new;
        let lines = |_| Lines { pages: line(), states: line(), dirty: line(), last_used: line() };
        Self {
            pages: vec![NO_PAGE; size].into(),
            slots: (0..size).map(slot).collect(),
            clock: AtomicU64::new(1),
            clock_line: line(),
            lines: (0..size.div_ceil(SLOTS_PER_LINE)).map(lines).collect(),
            costs,
        }
    }

    /// The linear search that every access begins with.
    pub(super) fn scan(&self, page: u32) -> Option<usize> {
        let found = self.pages.iter().position(|&held| held == page);
        for lines in self.walk(found, self.costs.scan_cycles) {
            lines.pages.read(1);
        }
        found
    }

    /// Marks a slot as the most recently used.
    ///
    /// Holders of the shared lock race here and lose ticks, so the order is only approximate. A run
    /// of accesses to one page writes nothing; readers that alternate between pages pass both lines
    /// from core to core.
    pub(super) fn touch(&self, slot: usize) {
        let (last_used, line) = (&self.slots[slot].last_used, &self.lines_of(slot).last_used);
        let now = self.clock.load(Relaxed);
        if last_used.load(Relaxed) == now {
            self.clock_line.read(1);
            line.read(1);
        } else {
            self.clock.store(now + 1, Relaxed);
            last_used.store(now + 1, Relaxed);
            self.clock_line.write(1);
            line.write(1);
        }
    }

    /// The first empty slot, or else the least recently used that does not hold `newest`. One that
    /// is busy with I/O is chosen only if all are.
    pub(super) fn victim(&self, newest: u32) -> usize {
        // The tick makes the next use of any page count, even of the one that was used last.
        self.clock.store(self.clock.load(Relaxed) + 1, Relaxed);
        self.clock_line.write(1);
        let empty = self.pages.iter().position(|&page| page == NO_PAGE);
        for lines in self.walk(empty, self.costs.victim_cycles) {
            lines.states.read(1);
            lines.last_used.read(1);
        }
        let rank = |&index: &usize| {
            let (slot, page) = (&self.slots[index], self.pages[index]);
            (page == newest, slot.state != State::Valid, slot.last_used.load(Relaxed), page)
        };
        empty.or_else(|| (0..self.slots.len()).min_by_key(rank)).expect("a bank has slots")
    }

    /// The first slot, starting at `from`, with a page before `cutoff`.
    pub(super) fn next_before(&self, cutoff: u32, from: usize) -> Option<usize> {
        let found = self.pages[from..].iter().position(|&page| page < cutoff);
        let steps = found.map_or(self.pages.len() - from, |skipped| skipped + 1);
        P::charge(Work::Cycles(steps as u32 * self.costs.scan_cycles));
        found.map(|skipped| from + skipped)
    }

    pub(super) fn has_room(&self) -> bool {
        self.pages.contains(&NO_PAGE)
    }

    pub(super) fn page(&self, slot: usize) -> u32 {
        self.pages[slot]
    }

    pub(super) fn state(&self, slot: usize) -> State {
        self.lines_of(slot).states.read(1);
        self.slots[slot].state
    }

    pub(super) fn is_ready(&self, slot: usize, busy: Busy) -> bool {
        matches!((self.state(slot), busy), (State::Valid, _) | (State::Writing, Busy::Use))
    }

    pub(super) fn is_dirty(&self, slot: usize) -> bool {
        self.lines_of(slot).dirty.read(1);
        self.slots[slot].dirty.load(Relaxed)
    }

    pub(crate) fn frame(&self, slot: usize) -> &Arc<Frame<P>> {
        self.slots[slot].frame.as_ref().expect("a slot that is ready has a frame")
    }

    pub(crate) fn mark_dirty(&self, slot: usize) {
        self.set_dirty(slot, true);
    }

    /// Gives a slot to `page`, whose contents are yet to come. Returns the old contents.
    pub(super) fn claim(&mut self, slot: usize, page: u32) -> Option<Arc<Frame<P>>> {
        self.assign(slot, page, State::Reading)
    }

    pub(super) fn fill(&mut self, slot: usize, frame: Frame<P>) {
        self.slots[slot].frame = Some(Arc::new(frame));
        self.set_state(slot, State::Valid);
    }

    pub(super) fn empty(&mut self, slot: usize) {
        self.assign(slot, NO_PAGE, State::Empty);
    }

    /// The page counts as clean from now, so that a change during the write dirties it again.
    pub(super) fn start_writing(&mut self, slot: usize) -> Arc<Frame<P>> {
        self.set_state(slot, State::Writing);
        self.set_dirty(slot, false);
        Arc::clone(self.frame(slot))
    }

    pub(super) fn finish_writing(&mut self, slot: usize, succeeded: bool) {
        self.set_state(slot, State::Valid);
        if !succeeded {
            self.mark_dirty(slot);
        }
    }

    fn assign(&mut self, slot: usize, page: u32, state: State) -> Option<Arc<Frame<P>>> {
        self.lines_of(slot).pages.write(1);
        self.pages[slot] = page;
        self.set_state(slot, state);
        self.set_dirty(slot, false);
        self.slots[slot].frame.take()
    }

    fn set_state(&mut self, slot: usize, state: State) {
        self.lines_of(slot).states.write(1);
        self.slots[slot].state = state;
    }

    fn set_dirty(&self, slot: usize, dirty: bool) {
        self.lines_of(slot).dirty.write(1);
        self.slots[slot].dirty.store(dirty, Relaxed);
    }

    /// Charges for a loop that stopped at a slot or ran to the end, and returns the lines it met.
    fn walk(&self, stopped_at: Option<usize>, cycles_per_slot: u32) -> &[Lines<P>] {
        let steps = stopped_at.map_or(self.pages.len(), |slot| slot + 1);
        P::charge(Work::Cycles(steps as u32 * cycles_per_slot));
        &self.lines[..steps.div_ceil(SLOTS_PER_LINE)]
    }

    fn lines_of(&self, slot: usize) -> &Lines<P> {
        &self.lines[slot / SLOTS_PER_LINE]
    }
}
