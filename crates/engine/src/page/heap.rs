//! Row versions on a heap page.
//!
//! A version is a 24-byte header and its columns. The header names the transactions that made and
//! replaced it, points to its successor, and caches their outcomes as hint bits. All rows of a table
//! have one size. Fields that the engine never reads are filled as PostgreSQL fills them, since
//! images are compressed.

use flushlab_clog::Xid;

use super::shortcuts::Shortcuts;
use super::{FLAGS, PAGE_SIZE, PRUNE_XID, Page, Pointer, Slot, Tid, UPPER};
use crate::relation::{Relation, Table};

pub(crate) const VERSION_HEADER: usize = 24;
/// The widest row's columns, in whole words.
pub(super) const WIDEST: usize = 104;
/// As many as the smallest conceivable rows would need.
pub(crate) const MOST_SLOTS: Slot = 291;

// Places in a version's header.
const XMIN: usize = 0;
const XMAX: usize = 4;
const COMMAND: usize = 8;
const NEXT_BLOCK: usize = 12;
const NEXT_SLOT: usize = 16;
const CHAIN: usize = 18;
const INFO: usize = 20;
const HEADER_SIZE: usize = 22;

// Bits of the chain field, which also counts the columns.
const HOT_UPDATED: u16 = 0x4000;
const HEAP_ONLY: u16 = 0x8000;

// Bits of the info field. The last four are hints, and are never logged.
const HAS_NULL: u16 = 0x0001;
const HAS_TEXT: u16 = 0x0002;
const LOCK_ONLY: u16 = 0x0080;
const UPDATED: u16 = 0x2000;
pub(crate) const XMIN_COMMITTED: u16 = 0x0100;
pub(crate) const XMIN_ABORTED: u16 = 0x0200;
pub(crate) const XMAX_COMMITTED: u16 = 0x0400;
/// Nobody has replaced or locked it, or they aborted, or their lock has ended.
pub(crate) const XMAX_VOID: u16 = 0x0800;
const HINTS: u16 = XMIN_COMMITTED | XMIN_ABORTED | XMAX_COMMITTED | XMAX_VOID;

/// A bit of the page's flags: an update found no room here. It is a hint too.
const PAGE_FULL: u16 = 0x0002;

/// A version's header, as it was when read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Version {
    pub slot: Slot,
    pub xmin: Xid,
    pub xmax: Xid,
    /// Its successor, or itself.
    pub next: Tid,
    chain: u16,
    info: u16,
}

impl Version {
    #[inline]
    pub(crate) fn has_hint(self, hint: u16) -> bool {
        self.info & hint != 0
    }

    /// Whether `xmax` only locked it.
    #[inline]
    pub(crate) fn is_lock_only(self) -> bool {
        self.info & LOCK_ONLY != 0
    }

    /// Whether no index points to it, so that it is reached only through its chain.
    #[inline]
    pub(crate) fn is_heap_only(self) -> bool {
        self.chain & HEAP_ONLY != 0
    }

    /// Its successor in a chain on the same page.
    #[inline]
    pub(crate) fn hot_successor(self) -> Option<Slot> {
        (self.chain & HOT_UPDATED != 0 && !self.has_hint(XMAX_VOID)).then_some(self.next.slot)
    }
}

/// What made a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// `pgbench -i`, which freezes its rows: both of xmin's hints are set.
    Load,
    Insert,
    Update,
    HotUpdate,
}

/// The number of the statement that loads the accounts, in `pgbench -i`'s one transaction.
const LOADING_COMMAND: u8 = 6;

/// What all of a table's version headers have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    columns: u8,
    /// A bit for each column that is not null, or 0 if none is. Only an account's filler is not.
    not_null: u8,
    /// How many writing statements of a TPC-B transaction come before this table's.
    command: u8,
}

impl Shape {
    pub(crate) const ACCOUNT: Self = Self { columns: 4, not_null: 0, command: 0 };
    const TELLER: Self = Self { columns: 4, not_null: 0b111, command: 1 };
    pub(crate) const BRANCH: Self = Self { columns: 3, not_null: 0b11, command: 2 };
    pub(crate) const HISTORY: Self = Self { columns: 6, not_null: 0b1_1111, command: 3 };

    /// An index has that of its table.
    #[inline]
    pub(crate) fn of(relation: Relation) -> Self {
        match relation {
            Relation::Heap(table) | Relation::Index(table) => match table {
                Table::Accounts => Self::ACCOUNT,
                Table::Tellers => Self::TELLER,
                Table::Branches => Self::BRANCH,
            },
            Relation::History => Self::HISTORY,
        }
    }
}

/// A row's columns.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    bytes: [u8; WIDEST],
    size: usize,
}

impl Row {
    /// Four-byte columns, and then `rest`.
    #[inline]
    pub(crate) fn new(integers: &[u32], rest: &[u8]) -> Self {
        let mut row = Self { bytes: [0; WIDEST], size: integers.len() * 4 + rest.len() };
        (0..).zip(integers).for_each(|(column, &value)| row.set_integer(column, value));
        row.bytes[integers.len() * 4..row.size].copy_from_slice(rest);
        row
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.size]
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.size]
    }

    #[inline]
    pub(crate) fn integer(&self, column: usize) -> u32 {
        u32::from_le_bytes(self.bytes.as_chunks().0[column])
    }

    #[inline]
    pub(crate) fn set_integer(&mut self, column: usize, value: u32) {
        self.bytes.as_chunks_mut().0[column] = value.to_le_bytes();
    }
}

impl Page {
    /// The version in `slot`, if it holds one.
    #[inline]
    pub(crate) fn version(&self, slot: Slot) -> Option<Version> {
        let Pointer::Item { at, .. } = self.pointer(slot) else { return None };
        let (xids, last) = (self.word(at + XMIN), self.word(at + NEXT_SLOT));
        Some(Version {
            slot,
            xmin: Xid(xids as u32),
            xmax: Xid((xids >> 32) as u32),
            next: Tid { block: self.block(at + NEXT_BLOCK), slot: last as u16 },
            chain: (last >> 16) as u16,
            info: (last >> 32) as u16,
        })
    }

    /// The first column of the version in `slot`.
    #[inline]
    pub(crate) fn key(&self, slot: Slot) -> u32 {
        self.u32(self.item(slot) + VERSION_HEADER)
    }

    #[inline]
    pub(crate) fn row(&self, slot: Slot) -> Row {
        let Pointer::Item { at, size } = self.pointer(slot) else {
            panic!("slot {slot} has no row")
        };
        let mut row = Row { bytes: [0; WIDEST], size: size - VERSION_HEADER };
        self.read(at + VERSION_HEADER, &mut row.bytes[..row.size.next_multiple_of(8)]);
        row
    }

    /// The cache misses of looking at every version in turn. Four of them are taken to overlap.
    #[inline]
    pub(crate) fn scan_lines(&self) -> u32 {
        ((PAGE_SIZE - self.hole().len()) / 64).min(self.slot_count().into()) as u32 / 4
    }

    /// Where a new version of `row` would go, if it fits.
    #[inline]
    pub(crate) fn slot_for(&self, row: &Row) -> Option<Slot> {
        if self.is_new() {
            return Some(1);
        }
        if self.free_space() < (VERSION_HEADER + row.size).next_multiple_of(8) {
            return None;
        }
        self.unused_slot().or(Some(self.slot_count() + 1).filter(|&slot| slot <= MOST_SLOTS))
    }

    /// Whether it has no line pointer left, however much room. Narrow rows run into that first, since
    /// each that was updated takes two.
    #[inline]
    pub(crate) fn is_out_of_slots(&self) -> bool {
        self.slot_count() >= MOST_SLOTS && self.unused_slot().is_none()
    }

    #[inline]
    fn unused_slot(&self) -> Option<Slot> {
        let mut slots = self.shortcuts.first_maybe_unused()..self.slots().end;
        slots.find(|&slot| self.pointer(slot) == Pointer::Unused)
    }

    /// Lists the slots that start a chain, unless its first version is known to be alive. Most are.
    pub(crate) fn unsettled_roots(&mut self, roots: &mut Vec<Slot>) {
        roots.clear();
        // Few are left, but no branch could be predicted, so the first pass has none.
        roots.resize(usize::from(self.slot_count()) + 1, 0);
        let mut count = 0;
        for root in self.slots() {
            roots[count] = root;
            count +=
                usize::from(self.leads_to_item(root) & !self.shortcuts.is_alive(self.target(root)));
        }
        roots.truncate(count);
        roots.retain(|&root| {
            let first = self.target(root);
            let Some(version) = self.version(first) else { return false };
            let is_alive = version.has_hint(XMIN_COMMITTED) && version.has_hint(XMAX_VOID);
            self.shortcuts.set_alive(first, is_alive);
            !is_alive && (first != root || !version.is_heap_only())
        });
    }

    /// Notes that no transaction will read the page again.
    pub(crate) fn abandon(&mut self) {
        self.shortcuts.is_abandoned = true;
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.shortcuts.is_abandoned
    }

    /// Adds a version at `tid`, made by `xid`.
    #[inline]
    pub(crate) fn add_version(
        &mut self,
        tid: Tid,
        xid: Xid,
        row: &Row,
        shape: Shape,
        origin: Origin,
    ) {
        let size = VERSION_HEADER + row.size;
        let at = self.allocate(size);
        self.set_pointer(tid.slot, Pointer::Item { at, size });
        self.shortcuts.set_alive(tid.slot, false);
        let unused = self.unused_slot().unwrap_or(self.slots().end);
        self.shortcuts.note_used_before(unused);

        let (command, chain, info) = match origin {
            Origin::Load => (LOADING_COMMAND, 0, XMIN_COMMITTED | XMIN_ABORTED),
            Origin::Insert => (shape.command, 0, 0),
            Origin::Update => (shape.command, 0, UPDATED),
            Origin::HotUpdate => (shape.command, HEAP_ONLY, UPDATED),
        };
        let info = info | XMAX_VOID | if shape.not_null != 0 { HAS_NULL } else { HAS_TEXT };
        let mut header = [0; VERSION_HEADER];
        let mut put = |at: usize, bytes: &[u8]| header[at..][..bytes.len()].copy_from_slice(bytes);
        put(XMIN, &xid.0.to_le_bytes());
        put(COMMAND, &[command]);
        put(NEXT_BLOCK, &tid.block.rotate_left(16).to_le_bytes());
        put(NEXT_SLOT, &tid.slot.to_le_bytes());
        put(CHAIN, &(chain | u16::from(shape.columns)).to_le_bytes());
        put(INFO, &info.to_le_bytes());
        put(HEADER_SIZE, &[VERSION_HEADER as u8, shape.not_null]);
        self.write(at, &header);
        self.write(at + VERSION_HEADER, &row.bytes[..row.size.next_multiple_of(8)]);
    }

    /// Marks a version as replaced by `xid` with the one at `next`.
    pub(crate) fn supersede(&mut self, slot: Slot, xid: Xid, next: Tid, hot: bool) {
        let at = self.set_xmax(slot, xid, 0);
        self.set_next(at, next);
        self.set_u16(at + CHAIN, self.u16(at + CHAIN) | if hot { HOT_UPDATED } else { 0 });
        self.set_prune_xid(Some(self.prune_xid().map_or(xid, |oldest| oldest.min(xid))));
    }

    /// Marks a version as locked by `xid`.
    pub(crate) fn lock_version(&mut self, slot: Slot, xid: Xid) {
        self.set_xmax(slot, xid, LOCK_ONLY);
    }

    fn set_xmax(&mut self, slot: Slot, xid: Xid, info: u16) -> usize {
        let at = self.item(slot);
        self.shortcuts.set_alive(slot, false);
        self.set_u32(at + XMAX, xid.0);
        self.set_u16(
            at + INFO,
            self.u16(at + INFO) & !(XMAX_COMMITTED | XMAX_VOID | LOCK_ONLY) | info,
        );
        self.set_u16(at + CHAIN, self.u16(at + CHAIN) & !HOT_UPDATED);
        at
    }

    fn set_next(&mut self, at: usize, next: Tid) {
        self.set_block(at + NEXT_BLOCK, next.block);
        self.set_u16(at + NEXT_SLOT, next.slot);
    }

    #[inline]
    pub(crate) fn set_hint(&self, slot: Slot, hint: u16) {
        self.set_bits(self.item(slot) + INFO, hint);
    }

    /// The oldest transaction whose end may leave something to prune.
    #[inline]
    pub(crate) fn prune_xid(&self) -> Option<Xid> {
        Some(Xid(self.u32(PRUNE_XID))).filter(|&xid| xid != Xid::INVALID)
    }

    #[inline]
    pub(crate) fn set_prune_xid(&mut self, xid: Option<Xid>) {
        self.set_u32(PRUNE_XID, xid.unwrap_or(Xid::INVALID).0);
    }

    #[inline]
    pub(crate) fn is_marked_full(&self) -> bool {
        self.u16(FLAGS) & PAGE_FULL != 0
    }

    #[inline]
    pub(crate) fn mark_full(&mut self, full: bool) {
        self.set_u16(FLAGS, if full { PAGE_FULL } else { 0 });
    }

    /// Repoints slots, and gives the room of the versions that they held back to the hole.
    pub(crate) fn free_versions(&mut self, edits: impl Iterator<Item = (Slot, Pointer)>) {
        let (mut gaps, mut count, mut width) = ([0u16; MOST_SLOTS as usize], 0, 0);
        for (slot, pointer) in edits {
            if let Pointer::Item { at, size } = self.pointer(slot) {
                gaps[count] = at as u16;
                width = size.next_multiple_of(8);
                count += 1;
            }
            self.set_pointer(slot, pointer);
        }
        // All versions have one size, so those below the new edge fit the gaps above it.
        let upper = self.hole().end + count * width;
        let gaps = gaps[..count].iter().map(|&at| usize::from(at)).filter(|&at| at >= upper);
        let mut slots = self.slots();
        for gap in gaps {
            let is_below = |slot| match self.pointer(slot) {
                Pointer::Item { at, size } if at < upper => Some((slot, at, size)),
                _ => None,
            };
            let (slot, at, size) = slots.find_map(is_below).expect("a version for each gap");
            let mut bytes = [0; VERSION_HEADER + WIDEST];
            self.read(at, &mut bytes[..width]);
            self.write(gap, &bytes[..width]);
            self.set_pointer(slot, Pointer::Item { at: gap, size });
        }
        self.set_u16(UPPER, upper as u16);
    }

    /// Clears all that changes without a log record, so that a replayed page can be compared.
    pub(crate) fn clear_hints(&mut self) {
        self.shortcuts = Shortcuts::NONE;
        self.set_prune_xid(None);
        self.mark_full(false);
        for slot in self.slots() {
            if let Pointer::Item { at, .. } = self.pointer(slot) {
                self.set_u16(at + INFO, self.u16(at + INFO) & !HINTS);
            }
        }
    }
}
