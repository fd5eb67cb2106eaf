//! The bytes of a [`Change`]: its kind, its flags, its fields, zeros, and any list or row.
//!
//! Each takes as many bytes as PostgreSQL's record for it does, so that the log has its volume. The
//! zeros stand for fields that this engine doesn't need.

use super::change::{Change, Kept, Numbers};
use super::codec::{Decoder, Encode};
use crate::page::Tid;
use crate::page::heap::{Shape, VERSION_HEADER};
use crate::page::index::Links;

// Kinds 1, 2 and 6 are those of `version_1`.
const SUPERSEDE: u8 = 3;
const LOCK: u8 = 4;
const PRUNE: u8 = 5;
const INSERT: u8 = 7;
const UPDATE: u8 = 8;
const DELETE: u8 = 9;
const VACUUM: u8 = 10;
const ALL_VISIBLE: u8 = 11;
const INDEX_INSERT: u8 = 12;
const INDEX_DELETE: u8 = 13;
const INDEX_MERGE: u8 = 14;
const INDEX_TRUNCATE: u8 = 15;
const INDEX_BUILD: u8 = 16;
const SET_LEFT: u8 = 17;
const SET_RIGHT: u8 = 18;
const REMOVE_DOWNLINK: u8 = 19;
const SEQUENCE: u8 = 20;

// The zeros before a list or a row.
const INSERT_PADDING: usize = 4;
const PRUNE_PADDING: usize = 8;
const VACUUM_PADDING: usize = 2;
const INDEX_DELETE_PADDING: usize = 6;
const INDEX_MERGE_PADDING: usize = 2;

impl Kept {
    /// PostgreSQL logs a count only if it is not zero.
    fn padding(self) -> usize {
        9 + 2 * usize::from(self.prefix > 0) + 2 * usize::from(self.suffix > 0)
    }
}

impl Shape {
    fn encode(self, out: &mut Vec<u8>) -> &mut Vec<u8> {
        let is_long = self.header_size() > VERSION_HEADER;
        out.put(&[
            self.columns,
            u8::from(self.has_text) | u8::from(is_long) << 1,
            self.nulls as u8,
        ]);
        if is_long { out.u64(self.nulls) } else { out }
    }

    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        let (columns, flags, low_nulls) = (input.u8()?, input.u8()?, input.u8()?);
        let nulls = if flags & 2 == 0 { low_nulls.into() } else { input.u64()? };
        Some(Self { columns, nulls, has_text: flags & 1 != 0 })
    }
}

impl<'a> Change<'a> {
    /// The bytes that PostgreSQL logs for it even if the page's image is logged.
    pub(super) fn size_beside_image(self) -> usize {
        match self {
            Self::Update { .. } | Self::Supersede { .. } => 16,
            Self::AllVisible => 15,
            Self::IndexTruncate { .. } => 12,
            Self::Lock { .. } | Self::Delete { .. } => 10,
            Self::Prune { .. } | Self::IndexDelete { .. } => 8,
            Self::Insert { .. } => 5,
            Self::IndexInsert { .. } | Self::IndexMerge { .. } | Self::Vacuum { .. } => 4,
            _ => 0,
        }
    }

    #[inline]
    pub(super) fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Insert { slot, initialise, is_update, shape, columns } => {
                out.put(&[INSERT, u8::from(initialise) | u8::from(is_update) << 1]).u16(slot);
                shape.encode(out).zeros(INSERT_PADDING).put(columns)
            }
            Self::Update { old, new, is_hot, shape, kept, middle } => {
                out.put(&[UPDATE, is_hot.into()]).u16(old).u16(new);
                out.u16(kept.prefix).u16(kept.suffix);
                shape.encode(out).zeros(kept.padding()).put(middle)
            }
            Self::Supersede { slot, next } => {
                out.put(&[SUPERSEDE, 0]).u16(slot).u32(next.block).u16(next.slot).zeros(1)
            }
            Self::Delete { slot } => out.put(&[DELETE, 0]).u16(slot).zeros(6),
            Self::Lock { slot } => out.put(&[LOCK, 0]).u16(slot).zeros(6),
            Self::Prune { edits } => out.put(&[PRUNE, 0]).zeros(PRUNE_PADDING).put(edits),
            Self::Vacuum { slots } => out.put(&[VACUUM, 0]).zeros(VACUUM_PADDING).put(slots.0),
            Self::AllVisible => out.put(&[ALL_VISIBLE, 0]).zeros(13),
            Self::IndexInsert { slot, entry, splits_posting } => {
                out.put(&[INDEX_INSERT, splits_posting.into()]).u16(slot).put(entry)
            }
            Self::IndexDelete { tids } => {
                out.put(&[INDEX_DELETE, 0]).zeros(INDEX_DELETE_PADDING).put(tids.0)
            }
            Self::IndexMerge { runs } => {
                out.put(&[INDEX_MERGE, 0]).zeros(INDEX_MERGE_PADDING).put(runs.0)
            }
            Self::IndexTruncate { count, right, high_key } => {
                out.put(&[INDEX_TRUNCATE, 0]).u16(count).u32(right).put(high_key)
            }
            Self::IndexBuild { links, entries } => {
                out.put(&[INDEX_BUILD, links.is_deleted.into()]);
                out.u16(links.level as u16).u32(links.left).u32(links.right).put(entries)
            }
            Self::SetLeft(block) => out.put(&[SET_LEFT, 0]).u32(block),
            Self::SetRight(block) => out.put(&[SET_RIGHT, 0]).u32(block),
            Self::RemoveDownlink { slot } => out.put(&[REMOVE_DOWNLINK, 0]).u16(slot),
            Self::Sequence { limit } => out.put(&[SEQUENCE, 0]).u64(limit as u64).zeros(45),
            Self::Hinted => out,
        };
    }

    pub(super) fn decode(bytes: &'a [u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::Hinted);
        }
        let mut input = Decoder(bytes);
        let (kind, flags) = (input.u8()?, input.u8()?);
        let flag = flags & 1 != 0;
        Some(match kind {
            INSERT => Self::Insert {
                slot: input.u16()?,
                initialise: flag,
                is_update: flags & 2 != 0,
                shape: Shape::decode(&mut input)?,
                columns: input.rest_after(INSERT_PADDING)?,
            },
            UPDATE => {
                let (old, new) = (input.u16()?, input.u16()?);
                let kept = Kept { prefix: input.u16()?, suffix: input.u16()? };
                let shape = Shape::decode(&mut input)?;
                let middle = input.rest_after(kept.padding())?;
                Self::Update { old, new, is_hot: flag, shape, kept, middle }
            }
            SUPERSEDE => Self::Supersede {
                slot: input.u16()?,
                next: Tid { block: input.u32()?, slot: input.u16()? },
            },
            DELETE => Self::Delete { slot: input.u16()? },
            LOCK => Self::Lock { slot: input.u16()? },
            PRUNE => Self::Prune { edits: input.rest_after(PRUNE_PADDING)? },
            VACUUM => Self::Vacuum { slots: Numbers(input.rest_after(VACUUM_PADDING)?) },
            ALL_VISIBLE => Self::AllVisible,
            INDEX_INSERT => {
                Self::IndexInsert { slot: input.u16()?, entry: input.0, splits_posting: flag }
            }
            INDEX_DELETE => {
                Self::IndexDelete { tids: Numbers(input.rest_after(INDEX_DELETE_PADDING)?) }
            }
            INDEX_MERGE => {
                Self::IndexMerge { runs: Numbers(input.rest_after(INDEX_MERGE_PADDING)?) }
            }
            INDEX_TRUNCATE => {
                Self::IndexTruncate { count: input.u16()?, right: input.u32()?, high_key: input.0 }
            }
            INDEX_BUILD => {
                let (level, left, right) = (input.u16()?.into(), input.u32()?, input.u32()?);
                let links = Links { level, left, right, is_deleted: flag };
                Self::IndexBuild { links, entries: input.0 }
            }
            SET_LEFT => Self::SetLeft(input.u32()?),
            SET_RIGHT => Self::SetRight(input.u32()?),
            REMOVE_DOWNLINK => Self::RemoveDownlink { slot: input.u16()? },
            SEQUENCE => Self::Sequence { limit: input.u64()? as i64 },
            _ => return None,
        })
    }
}
