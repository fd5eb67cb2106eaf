//! The changes that a page can undergo. Doing one and redoing it run the same code.
//!
//! Each is encoded in as many bytes as PostgreSQL's record for it takes, so that the log has its
//! volume. Where PostgreSQL logs a field that this engine doesn't need, zeros stand in.

use flushlab_clog::Xid;

use super::codec::{Decoder, Encode};
use crate::page::heap::{Origin, Row, Shape};
use crate::page::index::Entry;
use crate::page::{Page, Pointer, Slot, Tid};
use crate::relation::PageId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change<'a> {
    /// Adds a version that an index points to, or a history row. The first on a page initialises it.
    Insert {
        slot: Slot,
        initialise: bool,
        columns: &'a [u8],
    },
    /// Replaces a version by one on the same page, which differs in `changed`, from byte `prefix` on.
    HotUpdate {
        old: Slot,
        new: Slot,
        prefix: u16,
        changed: &'a [u8],
    },
    /// Replaces a version by one on another page.
    Supersede {
        slot: Slot,
        next: Tid,
    },
    Lock {
        slot: Slot,
    },
    /// Frees dead versions. The edits are written by [`push_edit`].
    Prune {
        edits: &'a [u8],
    },
    IndexInsert {
        slot: Slot,
        entry: Entry,
        dropped: Option<Slot>,
    },
    /// The caller has rewritten the page, so only an image can log it.
    Rewritten,
    /// Only hints have changed. There is nothing to redo, but an image protects the page's checksum.
    Hinted,
}

const INSERT: u8 = 1;
const HOT_UPDATE: u8 = 2;
const SUPERSEDE: u8 = 3;
const LOCK: u8 = 4;
const PRUNE: u8 = 5;
const INDEX_INSERT: u8 = 6;

// The zeros in each encoding.
const INSERT_PADDING: usize = 7;
const HOT_UPDATE_PADDING: usize = 17;
const SUPERSEDE_PADDING: usize = 3;
const LOCK_PADDING: usize = 6;
const PRUNE_PADDING: usize = 8;
const INDEX_INSERT_PADDING: usize = 4;

impl<'a> Change<'a> {
    /// Makes the change to `page`, which is page `id`, on behalf of `xid`.
    pub(crate) fn apply(self, page: &mut Page, id: PageId, xid: Xid) {
        let (block, shape) = (id.block, Shape::of(id.relation));
        match self {
            Self::Insert { slot, initialise, columns } => {
                if initialise {
                    page.initialise(0);
                }
                // Only the history is inserted into.
                let origin = if shape == Shape::HISTORY { Origin::Insert } else { Origin::Update };
                page.add_version(Tid { block, slot }, xid, &Row::new(&[], columns), shape, origin);
            }
            Self::HotUpdate { old, new, prefix, changed } => {
                let (mut row, new) = (page.row(old), Tid { block, slot: new });
                row.bytes_mut()[prefix.into()..][..changed.len()].copy_from_slice(changed);
                page.add_version(new, xid, &row, shape, Origin::HotUpdate);
                page.supersede(old, xid, new, true);
            }
            Self::Supersede { slot, next } => page.supersede(slot, xid, next, false),
            Self::Lock { slot } => page.lock_version(slot, xid),
            Self::Prune { edits } => page.free_versions(read_edits(edits)),
            Self::IndexInsert { slot, entry, dropped } => page.insert_entry(slot, entry, dropped),
            Self::Rewritten | Self::Hinted => {}
        }
    }

    /// Whether `page` could be the one that it was made to. A torn page often can't.
    pub(super) fn fits(self, page: &Page) -> bool {
        let holds = |slot| page.slots().contains(&slot) && page.version(slot).is_some();
        match self {
            Self::Insert { initialise: true, .. } | Self::Rewritten | Self::Hinted => true,
            _ if page.is_new() => false,
            Self::Insert { slot, columns, .. } => {
                page.slot_for(&Row::new(&[], columns)) == Some(slot)
            }
            Self::HotUpdate { old, new, .. } => {
                holds(old) && page.slot_for(&page.row(old)) == Some(new)
            }
            Self::Supersede { slot, .. } | Self::Lock { slot } => holds(slot),
            Self::Prune { edits } => {
                read_edits(edits).all(|(slot, _)| page.slots().contains(&slot))
            }
            Self::IndexInsert { slot, dropped: Some(_), .. } => page.slots().contains(&slot),
            Self::IndexInsert { slot, .. } => {
                slot <= page.slot_count() + 1 && page.has_room_for_entry()
            }
        }
    }

    /// Whether redoing it needs the page as it was, which a torn write could have destroyed.
    pub(super) fn needs_old_page(self) -> bool {
        !matches!(self, Self::Insert { initialise: true, .. })
    }

    /// The bytes that PostgreSQL logs for it even if the page's image is logged.
    pub(super) fn size_beside_image(self) -> usize {
        match self {
            Self::HotUpdate { .. } | Self::Supersede { .. } => 16,
            Self::Lock { .. } => 10,
            Self::Prune { .. } => 8,
            Self::Insert { .. } => 5,
            Self::IndexInsert { .. } => 4,
            Self::Rewritten | Self::Hinted => 0,
        }
    }

    pub(super) fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Insert { slot, initialise, columns } => {
                out.put(&[INSERT, initialise.into()]).u16(slot).zeros(INSERT_PADDING).put(columns)
            }
            Self::HotUpdate { old, new, prefix, changed } => out
                .put(&[HOT_UPDATE, 0])
                .u16(old)
                .u16(new)
                .u16(prefix)
                .zeros(HOT_UPDATE_PADDING)
                .put(changed),
            Self::Supersede { slot, next } => out
                .put(&[SUPERSEDE, 0])
                .u16(slot)
                .u32(next.block)
                .u16(next.slot)
                .zeros(SUPERSEDE_PADDING),
            Self::Lock { slot } => out.put(&[LOCK, 0]).u16(slot).zeros(LOCK_PADDING),
            Self::Prune { edits } => out.put(&[PRUNE, 0]).zeros(PRUNE_PADDING).put(edits),
            Self::IndexInsert { slot, entry: Entry { key, target }, dropped } => {
                out.put(&[INDEX_INSERT, 0]).u16(slot).u16(dropped.unwrap_or(0)).u32(key);
                out.u32(target.block).u16(target.slot).zeros(INDEX_INSERT_PADDING)
            }
            Self::Hinted => out,
            Self::Rewritten => unreachable!("a rewritten page is logged as an image"),
        };
    }

    pub(super) fn decode(bytes: &'a [u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::Hinted);
        }
        let mut input = Decoder(bytes);
        let (kind, flag) = (input.u8()?, input.u8()?);
        Some(match kind {
            INSERT => Self::Insert {
                slot: input.u16()?,
                initialise: flag != 0,
                columns: input.rest_after(INSERT_PADDING)?,
            },
            HOT_UPDATE => Self::HotUpdate {
                old: input.u16()?,
                new: input.u16()?,
                prefix: input.u16()?,
                changed: input.rest_after(HOT_UPDATE_PADDING)?,
            },
            SUPERSEDE => Self::Supersede {
                slot: input.u16()?,
                next: Tid { block: input.u32()?, slot: input.u16()? },
            },
            LOCK => Self::Lock { slot: input.u16()? },
            PRUNE => Self::Prune { edits: input.rest_after(PRUNE_PADDING)? },
            INDEX_INSERT => Self::IndexInsert {
                slot: input.u16()?,
                dropped: Some(input.u16()?).filter(|&slot| slot != 0),
                entry: Entry {
                    key: input.u32()?,
                    target: Tid { block: input.u32()?, slot: input.u16()? },
                },
            },
            _ => return None,
        })
    }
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
