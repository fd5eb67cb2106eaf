//! The changes that a page can undergo. Doing one and redoing it run the same code.

use super::codec::{Decoder, Encode};
use crate::page::entry::Entry;
use crate::page::heap::{Author, Origin, Shape};
use crate::page::index::Links;
use crate::page::{Page, Pointer, Slot, Tid};
use crate::row::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change<'a> {
    /// Adds a version that the indexes point to. The first on a page initialises it.
    Insert {
        slot: Slot,
        initialise: bool,
        is_update: bool,
        shape: Shape,
        columns: &'a [u8],
    },
    /// Replaces a version by one on the same page, which has `middle` between the bytes that it keeps.
    Update {
        old: Slot,
        new: Slot,
        is_hot: bool,
        shape: Shape,
        kept: Kept,
        middle: &'a [u8],
    },
    /// Replaces a version by one on another page.
    Supersede {
        slot: Slot,
        next: Tid,
    },
    Delete {
        slot: Slot,
    },
    Lock {
        slot: Slot,
    },
    /// Frees dead versions. The edits are written by [`push_edit`].
    Prune {
        edits: &'a [u8],
    },
    /// Frees dead line pointers.
    Vacuum {
        slots: Numbers<'a>,
    },
    AllVisible,

    IndexInsert {
        slot: Slot,
        entry: &'a [u8],
        splits_posting: bool,
    },
    /// Removes addresses from a leaf.
    IndexDelete {
        tids: Numbers<'a>,
    },
    /// Makes posting lists. Each run has its start and its end.
    IndexMerge {
        runs: Numbers<'a>,
    },
    /// The left half of a split.
    IndexTruncate {
        count: u16,
        right: u32,
        high_key: &'a [u8],
    },
    /// Writes a whole page from its encoded entries.
    IndexBuild {
        links: Links,
        entries: &'a [u8],
    },
    SetLeft(u32),
    SetRight(u32),
    RemoveDownlink {
        slot: Slot,
    },

    /// Sets a sequence's values before `limit` aside.
    Sequence {
        limit: i64,
    },
    /// Only hints have changed. There is nothing to redo, but an image protects the page's checksum.
    Hinted,
}

/// How many bytes a new version shares with the old one, at its start and at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kept {
    pub prefix: u16,
    pub suffix: u16,
}

impl Kept {
    /// With the new bytes between the two. As in PostgreSQL, fewer than three are not worth a count.
    #[inline]
    pub(crate) fn between<'r>(old: &[u8], new: &'r [u8]) -> (Self, &'r [u8]) {
        let worthwhile = |count| if count < 3 { 0 } else { count };
        let prefix = worthwhile(old.iter().zip(new).take_while(|(a, b)| a == b).count());
        let (old_rest, new_rest) = (&old[prefix..], &new[prefix..]);
        // Most of a wide row is often unchanged, so whole words are compared first.
        let words = old_rest.as_rchunks::<8>().1.iter().rev();
        let words = words.zip(new_rest.as_rchunks::<8>().1.iter().rev());
        let whole = 8 * words.take_while(|(a, b)| a == b).count();
        let bytes = old_rest.iter().rev().skip(whole).zip(new_rest.iter().rev().skip(whole));
        let suffix = worthwhile(whole + bytes.take_while(|(a, b)| a == b).count());
        (Self { prefix: prefix as u16, suffix: suffix as u16 }, &new[prefix..new.len() - suffix])
    }

    fn size(self) -> usize {
        usize::from(self.prefix) + usize::from(self.suffix)
    }
}

/// Numbers of two bytes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Numbers<'a>(pub &'a [u8]);

impl Numbers<'_> {
    pub(crate) fn encode(numbers: impl IntoIterator<Item = u16>) -> Vec<u8> {
        numbers.into_iter().flat_map(u16::to_le_bytes).collect()
    }

    fn iter(self) -> impl Iterator<Item = u16> {
        self.0.as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes))
    }

    fn ranges(self) -> impl DoubleEndedIterator<Item = std::ops::Range<usize>> {
        let range = |&[a, b, c, d]: &[u8; 4]| {
            u16::from_le_bytes([a, b]).into()..u16::from_le_bytes([c, d]).into()
        };
        self.0.as_chunks().0.iter().map(range)
    }
}

impl Change<'_> {
    /// Makes the change to `page`, which is block `block`.
    #[inline]
    pub(crate) fn apply(self, page: &mut Page, block: u32, author: Author) {
        let (xid, tid) = (author.xid, |slot| Tid { block, slot });
        match self {
            Self::Insert { slot, initialise, is_update, shape, columns } => {
                if initialise {
                    page.initialise(0);
                }
                let origin = if is_update { Origin::Update } else { Origin::Insert };
                let row = Row::from_bytes(columns, shape.nulls);
                page.add_version(tid(slot), author, &row, shape, origin);
            }
            Self::Update { old, new, is_hot, shape, kept, middle } => {
                let origin = if is_hot { Origin::HotUpdate } else { Origin::Update };
                let row = splice(page.row(old), kept, middle);
                page.add_version(tid(new), author, &row, shape, origin);
                page.supersede(old, xid, tid(new), is_hot);
            }
            Self::Supersede { slot, next } => page.supersede(slot, xid, next, false),
            Self::Delete { slot } => page.supersede(slot, xid, tid(slot), false),
            Self::Lock { slot } => page.lock_version(slot, xid),
            Self::Prune { edits } => page.free_versions(read_edits(edits)),
            _ => self.apply_rarer(page),
        }
    }

    #[inline(never)]
    fn apply_rarer(self, page: &mut Page) {
        match self {
            Self::Vacuum { slots } => page.free_pointers(slots.iter()),
            Self::AllVisible => page.mark_all_visible(true),
            Self::IndexInsert { slot, entry, splits_posting } => {
                page.insert_entry(slot, entry);
                if splits_posting {
                    page.swap_into_posting(slot);
                }
            }
            Self::IndexDelete { tids } => page.remove_tids(tids.iter()),
            Self::IndexMerge { runs } => page.merge_entries(runs.ranges()),
            Self::IndexTruncate { count, right, mut high_key } => {
                let high_key = Entry::decode(&mut high_key).expect("it fits");
                page.truncate_index(count.into(), right, &high_key);
            }
            Self::IndexBuild { links, mut entries } => {
                let entries = Vec::from_iter(std::iter::from_fn(|| Entry::decode(&mut entries)));
                page.build_index(links, &entries);
            }
            Self::SetLeft(left) => page.set_left(left),
            Self::SetRight(right) => page.set_right(right),
            Self::RemoveDownlink { slot } => page.remove_downlink(slot),
            Self::Sequence { limit } => page.build_sequence(limit),
            _ => {}
        }
    }

    /// Whether `page` could be the one that it was made to. A torn page often can't.
    pub(super) fn fits(self, page: &Page) -> bool {
        let has = |slot| page.slots().contains(&slot);
        let holds = |slot| has(slot) && page.version(slot).is_some();
        let entries = || page.entry_slots().len();
        match self {
            _ if !self.needs_old_page() => true,
            Self::Hinted | Self::AllVisible => true,
            _ if page.is_new() => false,
            Self::Insert { slot, shape, columns, .. } => {
                page.slot_for(shape.width(columns.len())) == Some(slot)
            }
            Self::Update { old, new, shape, kept, middle, .. } => {
                holds(old)
                    && kept.size() <= page.row(old).bytes().len()
                    && page.slot_for(shape.width(kept.size() + middle.len())) == Some(new)
            }
            Self::Supersede { slot, .. } | Self::Delete { slot } | Self::Lock { slot } => {
                holds(slot)
            }
            Self::Prune { edits } => read_edits(edits).all(|(slot, _)| has(slot)),
            Self::Vacuum { slots } => {
                slots.iter().all(|slot| has(slot) && page.pointer(slot) == Pointer::Dead)
            }
            Self::IndexInsert { slot, entry, splits_posting } => {
                (1 + Slot::from(splits_posting)..=page.slots().end).contains(&slot)
                    && page.free_space() >= entry.len()
            }
            Self::IndexMerge { runs } => runs.ranges().all(|run| run.end <= entries()),
            Self::IndexTruncate { count, mut high_key, .. } => {
                usize::from(count) < entries() && Entry::decode(&mut high_key).is_some()
            }
            Self::RemoveDownlink { slot } => page.entry_slots().contains(&slot) && has(slot + 1),
            _ => true,
        }
    }

    /// Whether redoing it needs the page as it was, which a torn write could have destroyed.
    #[inline]
    pub(super) fn needs_old_page(self) -> bool {
        !matches!(
            self,
            Self::Insert { initialise: true, .. } | Self::IndexBuild { .. } | Self::Sequence { .. }
        )
    }
}

#[inline]
fn splice(mut old: Row, kept: Kept, middle: &[u8]) -> Row {
    let (prefix, size) = (usize::from(kept.prefix), old.bytes().len());
    if kept.size() + middle.len() == size {
        old.padded_mut()[prefix..][..middle.len()].copy_from_slice(middle);
        return old;
    }
    let suffix = &old.bytes()[size - usize::from(kept.suffix)..];
    Row::from_bytes(&[&old.bytes()[..prefix], middle, suffix].concat(), old.nulls)
}

// An edit is a slot with its new state in the top bits. A redirect's target follows it.
const REDIRECT: u16 = 0x8000;
const DEAD: u16 = 0x4000;

/// Adds one line pointer's new value to the edits of a [`Change::Prune`].
pub(crate) fn push_edit(edits: &mut Vec<u8>, slot: Slot, pointer: Pointer) {
    match pointer {
        Pointer::Redirect(target) => edits.u16(slot | REDIRECT).u16(target),
        Pointer::Dead => edits.u16(slot | DEAD),
        Pointer::Unused => edits.u16(slot),
        Pointer::Item { .. } => unreachable!("pruning adds no version"),
    };
}

fn read_edits(edits: &[u8]) -> impl Iterator<Item = (Slot, Pointer)> {
    let mut input = Decoder(edits);
    std::iter::from_fn(move || {
        let edit = input.u16()?;
        let pointer = match edit & (REDIRECT | DEAD) {
            REDIRECT => Pointer::Redirect(input.u16()?),
            DEAD => Pointer::Dead,
            _ => Pointer::Unused,
        };
        Some((edit & !(REDIRECT | DEAD), pointer))
    })
}
