//! Giving the room of dead versions, and their line pointers, back to a heap page.

use smallvec::SmallVec;

use super::{LOWER, PAGE_SIZE, Page, Pointer, Slot, UPPER, pointer_place};

/// Where an item starts, and the room that it takes.
type Extent = (usize, usize);

impl Page {
    /// Repoints slots, and gives the room of the versions that they held back to the hole.
    pub(crate) fn free_versions(&mut self, edits: impl Iterator<Item = (Slot, Pointer)>) {
        let mut gaps = SmallVec::<[Extent; 8]>::new();
        for (slot, pointer) in edits {
            if let Pointer::Item { at, size } = self.pointer(slot) {
                gaps.push((at, size.next_multiple_of(8)));
            }
            self.set_pointer(slot, pointer);
        }
        let upper = self.hole().end + gaps.iter().map(|&(_, width)| width).sum::<usize>();
        if !self.fill_gaps(&gaps, upper) {
            self.repack();
        }
        self.set_u16(UPPER, upper as u16);
    }

    /// Frees dead line pointers that no index has an entry for, and cuts off those at the end.
    pub(crate) fn free_pointers(&mut self, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| self.set_pointer(slot, Pointer::Unused));
        let last_used = self.slots().rfind(|&slot| self.pointer(slot) != Pointer::Unused);
        self.set_u16(LOWER, pointer_place(last_used.unwrap_or(1) + 1) as u16);
    }

    /// Moves the versions below the new edge into the gaps above it, if they all have one width.
    /// Most rows of a table do, and then far fewer move than in a repacking.
    fn fill_gaps(&mut self, gaps: &[Extent], upper: usize) -> bool {
        let Some(&(_, width)) = gaps.first() else { return true };
        let is_regular = |(at, own_width): Extent| {
            own_width == width && (at >= upper || (upper - at).is_multiple_of(width))
        };
        let above = || gaps.iter().map(|&(at, _)| at).filter(|&at| at >= upper);
        let below = self.slots().filter_map(|slot| match self.pointer(slot) {
            Pointer::Item { at, size } if at < upper => Some((slot, at, size)),
            _ => None,
        });
        let movers: SmallVec<[_; 8]> = below.take(above().count()).collect();
        let fits = movers.len() == above().count()
            && gaps.iter().copied().all(is_regular)
            && movers.iter().all(|&(_, at, size)| is_regular((at, size.next_multiple_of(8))));
        if fits {
            for (gap, (slot, at, size)) in above().zip(movers) {
                for word in 0..width / 8 {
                    *self.words[gap / 8 + word].get_mut() = self.word(at + 8 * word);
                }
                self.set_pointer(slot, Pointer::Item { at: gap, size });
            }
        }
        fits
    }

    /// Packs all versions against the page's end, in the order of their slots.
    #[inline(never)]
    fn repack(&mut self) {
        let mut bytes = [0; PAGE_SIZE];
        self.read(0, &mut bytes);
        let mut upper = PAGE_SIZE;
        for slot in self.slots() {
            if let Pointer::Item { at, size } = self.pointer(slot) {
                let width = size.next_multiple_of(8);
                upper -= width;
                self.write(upper, &bytes[at..at + width]);
                self.set_pointer(slot, Pointer::Item { at: upper, size });
            }
        }
    }
}
