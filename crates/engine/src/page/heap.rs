//! Row versions on a heap page.
//!
//! A version is a header and its columns. The header names the transactions that made and replaced
//! it, points to its successor, caches their outcomes as hint bits, and says which columns are null.
//! Fields that the engine never reads are filled as PostgreSQL fills them, since images are compressed.

use flushlab_clog::Xid;

use super::shortcuts::Shortcuts;
use super::{FLAGS, PAGE_SIZE, PRUNE_XID, Page, Pointer, Slot, Tid};
use crate::row::{Format, Place, Row};

/// A header has room for eight bits of nulls, and otherwise takes another word.
pub(crate) const VERSION_HEADER: usize = 24;
const LONG_HEADER: usize = 32;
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

// Bits of the chain field, which also counts the columns.
const COLUMNS: u16 = 0x007f;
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

// Bits of the page's flags.
/// An update found no room here. It is a hint too.
const PAGE_FULL: u16 = 0x0002;
/// Every snapshot sees every version here.
const ALL_VISIBLE: u16 = 0x0004;

/// A version's header, as it was when read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Version {
    pub slot: Slot,
    pub xmin: Xid,
    pub xmax: Xid,
    /// Which of its transaction's writing statements made it, from 0.
    pub command: u32,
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
    fn hot_successor(self) -> Option<Slot> {
        (self.chain & HOT_UPDATED != 0 && !self.has_hint(XMAX_VOID)).then_some(self.next.slot)
    }
}

/// Who makes a change. The command is never logged, since it matters only while the transaction runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Author {
    pub xid: Xid,
    pub command: u32,
}

impl Author {
    /// For a change that belongs to no transaction.
    pub(crate) const NOBODY: Self = Self::of(Xid::INVALID);

    pub(crate) const fn of(xid: Xid) -> Self {
        Self { xid, command: 0 }
    }
}

/// What made a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The set-up, which freezes its rows: both of xmin's hints are set.
    Load,
    Insert,
    Update,
    HotUpdate,
}

/// What a version's header says of its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub columns: u8,
    pub nulls: u64,
    pub has_text: bool,
}

impl Shape {
    #[inline]
    pub(crate) fn of(format: &Format, row: &Row) -> Self {
        Self { columns: format.columns() as u8, nulls: row.nulls, has_text: format.has_text(row) }
    }

    #[inline]
    pub(crate) fn header_size(self) -> usize {
        if self.nulls != 0 && self.columns > 8 { LONG_HEADER } else { VERSION_HEADER }
    }

    /// The room that a version with so many bytes of columns takes.
    #[inline]
    pub(crate) fn width(self, bytes: usize) -> usize {
        (self.header_size() + bytes).next_multiple_of(8)
    }
}

#[inline]
fn all_columns(count: u16) -> u64 {
    u64::MAX.checked_shr(64 - u32::from(count.min(64))).unwrap_or(0)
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
            command: self.u32(at + COMMAND),
            next: Tid { block: self.block(at + NEXT_BLOCK), slot: last as u16 },
            chain: (last >> 16) as u16,
            info: (last >> 32) as u16,
        })
    }

    /// The versions that an index entry for `root` leads to, oldest first.
    #[inline(always)]
    pub(crate) fn chain(&self, root: Slot) -> impl Iterator<Item = Version> {
        // Vacuum may have cut the slot off since the entry was read.
        let version = |slot| self.slots().contains(&slot).then(|| self.version(slot)).flatten();
        let mut next = match self.slots().contains(&root).then(|| self.pointer(root)) {
            Some(Pointer::Redirect(target)) => version(target),
            _ => version(root).filter(|first| !first.is_heap_only()),
        };
        // After an abort, the successor's slot may have gone to another row.
        let successor =
            move |old: Version| version(old.hot_successor()?).filter(|new| new.xmin == old.xmax);
        std::iter::from_fn(move || {
            let version = next?;
            next = successor(version);
            Some(version)
        })
    }

    #[inline]
    pub(crate) fn row(&self, slot: Slot) -> Row {
        let Pointer::Item { at, size } = self.pointer(slot) else {
            panic!("slot {slot} has no row")
        };
        let (header, nulls) = self.header_and_nulls(at);
        let mut row = Row::zeroed(size.saturating_sub(header), nulls);
        self.read(at + header, row.padded_mut());
        row
    }

    /// An integer column of the version in `slot`, unless a null moves or replaces it.
    #[inline(always)]
    pub(crate) fn peek(&self, slot: Slot, place: Place) -> Option<i64> {
        let at = self.item(slot);
        let (header, nulls) = self.header_and_nulls(at);
        (nulls & place.columns == 0).then(|| self.integer(at + header + place.at, place.width))
    }

    #[inline]
    fn header_and_nulls(&self, at: usize) -> (usize, u64) {
        let last = self.word(at + NEXT_SLOT);
        let columns = (last >> 16) as u16 & COLUMNS;
        match ((last >> 32) as u16 & HAS_NULL != 0, columns) {
            (false, _) => (VERSION_HEADER, 0),
            (true, ..=8) => (VERSION_HEADER, !(last >> 56) & all_columns(columns)),
            (true, _) => {
                let present = last >> 56 | self.word(at + VERSION_HEADER) << 8;
                (LONG_HEADER, !present & all_columns(columns))
            }
        }
    }

    /// The cache misses of looking at every version in turn. Four of them are taken to overlap.
    #[inline]
    pub(crate) fn scan_lines(&self) -> u32 {
        ((PAGE_SIZE - self.hole().len()) / 64).min(self.slot_count().into()) as u32 / 4
    }

    /// Where a new version would go, if the page has `room` bytes for it.
    #[inline]
    pub(crate) fn slot_for(&self, room: usize) -> Option<Slot> {
        if self.is_new() {
            return Some(1);
        }
        if self.free_space() < room {
            return None;
        }
        self.unused_slot().or(Some(self.slot_count() + 1).filter(|&slot| slot <= MOST_SLOTS))
    }

    /// The room for one more version. Narrow rows run out of line pointers first, since each that
    /// was updated takes two.
    #[inline]
    pub(crate) fn heap_free_space(&self) -> usize {
        if self.is_new() {
            super::HEAP_CAPACITY
        } else if self.slot_count() >= MOST_SLOTS && self.unused_slot().is_none() {
            0
        } else {
            self.free_space()
        }
    }

    #[inline]
    fn unused_slot(&self) -> Option<Slot> {
        let mut slots = self.shortcuts.first_maybe_unused()..self.slots().end;
        slots.find(|&slot| self.pointer(slot) == Pointer::Unused)
    }

    /// Lists what pruning must look at: the slots that start a chain, unless its first version is
    /// known to be alive, as most are; and the heap-only versions whose maker may have aborted.
    pub(crate) fn unsettled(&mut self, roots: &mut Vec<Slot>, doubtful: &mut Vec<Slot>) {
        roots.clear();
        doubtful.clear();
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
            let is_root = first != root || !version.is_heap_only();
            if !is_root && !version.has_hint(XMIN_COMMITTED) {
                doubtful.push(root);
            }
            is_root && !is_alive
        });
    }

    /// Notes that nobody will read the page again.
    pub(crate) fn abandon(&mut self) {
        self.shortcuts.is_abandoned = true;
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.shortcuts.is_abandoned
    }

    /// Adds a version at `tid`.
    #[inline]
    pub(crate) fn add_version(
        &mut self,
        tid: Tid,
        author: Author,
        row: &Row,
        shape: Shape,
        origin: Origin,
    ) {
        let header = shape.header_size();
        let size = header + row.bytes().len();
        let at = self.allocate(size);
        self.set_pointer(tid.slot, Pointer::Item { at, size });
        self.shortcuts.set_alive(tid.slot, false);
        let unused = self.unused_slot().unwrap_or(self.slots().end);
        self.shortcuts.note_used_before(unused);
        self.mark_all_visible(false);

        let (chain, info) = match origin {
            Origin::Load => (0, XMIN_COMMITTED | XMIN_ABORTED),
            Origin::Insert => (0, 0),
            Origin::Update => (0, UPDATED),
            Origin::HotUpdate => (HEAP_ONLY, UPDATED),
        };
        let (has_null, present) = match shape.nulls {
            0 => (0, 0),
            nulls => (HAS_NULL, !nulls & all_columns(shape.columns.into())),
        };
        let info = info | XMAX_VOID | has_null | if shape.has_text { HAS_TEXT } else { 0 };
        let words = [
            u64::from(author.xid.0),
            u64::from(author.command) | u64::from(tid.block.rotate_left(16)) << 32,
            u64::from(tid.slot)
                | u64::from(chain | u16::from(shape.columns)) << 16
                | u64::from(info) << 32
                | (header as u64) << 48
                | present << 56,
            present >> 8,
        ];
        self.write(at, &words.map(u64::to_le_bytes).as_flattened()[..header]);
        self.write(at + header, row.padded());
    }

    /// Adds a copy of the last version, in the next slot, with these integers changed. The page must
    /// be as it was loaded.
    #[inline]
    pub(crate) fn repeat_version(&mut self, integers: impl Iterator<Item = (Place, i64)>) {
        let slot = self.slots().end;
        let Pointer::Item { at: last, size } = self.pointer(slot - 1) else {
            unreachable!("it was loaded")
        };
        let (at, header) = (self.allocate(size), self.header_and_nulls(last).0);
        let (copy, original) = self.words[at / 8..].split_at_mut((last - at) / 8);
        copy.iter_mut()
            .zip(original)
            .for_each(|(copy, original)| *copy.get_mut() = *original.get_mut());
        self.set_pointer(slot, Pointer::Item { at, size });
        self.set_u16(at + NEXT_SLOT, slot);
        for (place, integer) in integers {
            let mask = u64::MAX >> (64 - 8 * place.width);
            self.set_field(at + header + place.at, mask, integer as u64 & mask);
        }
    }

    /// Marks a version as replaced by `xid` with the one at `next`, or as deleted if that is itself.
    pub(crate) fn supersede(&mut self, slot: Slot, xid: Xid, next: Tid, hot: bool) {
        let at = self.set_xmax(slot, xid, 0);
        self.set_block(at + NEXT_BLOCK, next.block);
        self.set_u16(at + NEXT_SLOT, next.slot);
        self.set_u16(at + CHAIN, self.u16(at + CHAIN) | if hot { HOT_UPDATED } else { 0 });
        self.set_prune_xid(Some(self.prune_xid().map_or(xid, |oldest| oldest.min(xid))));
        self.mark_all_visible(false);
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
    pub(crate) fn mark_full(&mut self, is_full: bool) {
        self.set_flag(PAGE_FULL, is_full);
    }

    #[inline]
    pub(crate) fn is_all_visible(&self) -> bool {
        self.u16(FLAGS) & ALL_VISIBLE != 0
    }

    #[inline]
    pub(crate) fn mark_all_visible(&mut self, is_all_visible: bool) {
        self.set_flag(ALL_VISIBLE, is_all_visible);
    }

    #[inline]
    fn set_flag(&mut self, flag: u16, is_set: bool) {
        self.set_u16(FLAGS, self.u16(FLAGS) & !flag | if is_set { flag } else { 0 });
    }

    /// Clears all that changes without a log record, so that a replayed page can be compared.
    pub(crate) fn clear_hints(&mut self) {
        self.shortcuts = Shortcuts::new();
        self.set_prune_xid(None);
        self.mark_full(false);
        for slot in self.slots() {
            if let Pointer::Item { at, .. } = self.pointer(slot) {
                self.set_u16(at + INFO, self.u16(at + INFO) & !HINTS);
                self.set_u32(at + COMMAND, 0);
            }
        }
    }
}
