//! An entry of a B-tree, in PostgreSQL's sizes: 8 bytes, the key, and any further addresses.
//!
//! A leaf's entry leads to one row version, or through a *posting list* to several with the same key.
//! A *pivot* divides the keys between two pages. It needs a version's address only where one key
//! spans both. The address is the last column of every key, so no two entries are equal.

use std::cmp::Ordering;

use flushlab_schema::Value;
use smallvec::SmallVec;

use super::Tid;
use crate::row::{Format, Row};

pub(super) const HEADER: usize = 8;
/// With a null in the key, a bitmap follows the header.
pub(super) const LONG_HEADER: usize = 16;
pub(super) const TID_SIZE: usize = 6;

// Bits of the header's last field.
pub(super) const SIZE: u16 = 0x1fff;
/// The header holds no version's address, but a child or the place of a posting list, and a count.
pub(super) const IS_INDIRECT: u16 = 0x2000;
pub(super) const HAS_NULL: u16 = 0x8000;

// Bits of the count.
pub(super) const COUNT: u16 = 0x0fff;
pub(super) const IS_POSTING: u16 = 0x2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    /// Padded to whole words.
    pub key: Row,
    /// In ascending order. A pivot has one or none.
    pub tids: SmallVec<[Tid; 1]>,
    /// A pivot's. That of a high key is 0.
    pub child: Option<u32>,
    /// A hint that no snapshot sees any version that it leads to.
    pub is_dead: bool,
}

impl Entry {
    pub(crate) fn new(key: &Row, tid: Tid) -> Self {
        let key = Row::from_bytes(key.padded(), key.nulls);
        Self { key, tids: SmallVec::from_buf([tid]), child: None, is_dead: false }
    }

    /// The pivot between `last_left` and this entry of a leaf.
    pub(crate) fn pivot_after(&self, last_left: &Self) -> Self {
        let tids = self.tids[..usize::from(self.key == last_left.key)].into();
        Self { key: self.key.copy(), tids, child: Some(0), is_dead: false }
    }

    /// The room that it takes, without its line pointer.
    pub(crate) fn size(&self) -> usize {
        self.size_with(self.tids.len())
    }

    /// The same if it had so many addresses.
    pub(crate) fn size_with(&self, tids: usize) -> usize {
        let listed = if self.child.is_none() && tids == 1 { 0 } else { tids };
        (self.key_end() + listed * TID_SIZE).next_multiple_of(8)
    }

    fn key_end(&self) -> usize {
        self.key.padded().len() + if self.key.nulls == 0 { HEADER } else { LONG_HEADER }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (start, count) = (out.len(), self.tids.len() as u16);
        let (first, indirect, listed) = match (self.child, &self.tids[..]) {
            (None, &[tid]) => (tid, 0, &[][..]),
            (None, tids) => {
                (Tid { block: self.key_end() as u32, slot: count | IS_POSTING }, IS_INDIRECT, tids)
            }
            (Some(block), tids) => (Tid { block, slot: count }, IS_INDIRECT, tids),
        };
        let has_null = if self.key.nulls == 0 { 0 } else { HAS_NULL };
        out.extend(tid_bytes(first));
        out.extend((self.size() as u16 | indirect | has_null).to_le_bytes());
        if has_null != 0 {
            out.extend(self.key.nulls.to_le_bytes());
        }
        out.extend(self.key.padded());
        out.extend(listed.iter().copied().flat_map(tid_bytes));
        out.resize(start + self.size(), 0);
    }

    /// Takes one entry off the start of `bytes`, unless they are damaged.
    pub(crate) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let header = bytes.first_chunk::<HEADER>()?;
        let (first, info) = (read_tid(header), u16::from_le_bytes([header[6], header[7]]));
        let bytes = bytes.split_off(..usize::from(info & SIZE))?;
        let (key_start, nulls) = match info & HAS_NULL {
            0 => (HEADER, 0),
            _ => (LONG_HEADER, u64::from_le_bytes(*bytes.get(HEADER..)?.first_chunk()?)),
        };
        let listed = if info & IS_INDIRECT == 0 { 0 } else { usize::from(first.slot & COUNT) };
        let key_end = bytes.len().checked_sub((listed * TID_SIZE).next_multiple_of(8))?;
        let list = bytes[key_end..].chunks_exact(TID_SIZE).take(listed).map(read_tid);
        let is_pivot = info & IS_INDIRECT != 0 && first.slot & IS_POSTING == 0;
        let entry = Self {
            key: Row::from_bytes(bytes.get(key_start..key_end)?, nulls),
            tids: if info & IS_INDIRECT == 0 {
                SmallVec::from_buf([first])
            } else {
                list.collect()
            },
            child: is_pivot.then_some(first.block),
            is_dead: false,
        };
        (entry.size() == bytes.len() && (is_pivot || !entry.tids.is_empty())).then_some(entry)
    }

    /// The place in the index's order at which it stands, given its key's `values`.
    pub(crate) fn position<'k>(&self, values: &'k [Value]) -> Position<'k> {
        Position { key: values, tie: self.tids.first().map_or(Tie::Before, |&tid| Tie::At(tid)) }
    }

    pub(crate) fn values(&self, format: &Format) -> Key {
        (0..format.columns()).map(|column| format.value(&self.key, column)).collect()
    }
}

/// The values of an index's first columns.
pub(crate) type Key = SmallVec<[Value; 2]>;

/// A place in an index's order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position<'k> {
    /// Some or all of the columns.
    pub key: &'k [Value],
    pub tie: Tie,
}

/// Where a position lies among the entries that have its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tie {
    Before,
    At(Tid),
    After,
}

impl Position<'_> {
    pub(crate) const FIRST: Self = Self { key: &[], tie: Tie::Before };

    /// How an entry with an equal key, and with this first address, compares with the position.
    #[inline]
    pub(super) fn break_tie(&self, tid: Option<Tid>, format: &Format) -> Ordering {
        match (self.tie, tid) {
            (Tie::At(own), Some(tid)) => tid.cmp(&own),
            (Tie::After | Tie::At(_), _) => Ordering::Less,
            // A pivot without an address has every entry with its key to its right.
            (Tie::Before, None) if self.key.len() == format.columns() => Ordering::Equal,
            (Tie::Before, _) => Ordering::Greater,
        }
    }
}

/// The header of an entry with one address and no null. PostgreSQL stores a block number's upper half
/// first, which matters to a compressor.
#[inline]
pub(crate) fn tid_word(tid: Tid, size: usize) -> u64 {
    u64::from(tid.block.rotate_left(16)) | u64::from(tid.slot) << 32 | (size as u64) << 48
}

/// That of a pivot without an address.
pub(crate) fn pivot_word(child: u32, size: usize) -> u64 {
    tid_word(Tid { block: child, slot: 0 }, size | usize::from(IS_INDIRECT))
}

#[inline]
pub(super) fn tid_bytes(tid: Tid) -> [u8; TID_SIZE] {
    *tid_word(tid, 0).to_le_bytes().first_chunk().expect("a word is longer")
}

fn read_tid(bytes: &[u8]) -> Tid {
    let half = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
    Tid { block: u32::from(half(0)) << 16 | u32::from(half(2)), slot: half(4) }
}
