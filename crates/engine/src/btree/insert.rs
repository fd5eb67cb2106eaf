//! Adding the entry for a new row version, and checking that a unique key is.

use std::io;

use flushlab_clog::Xid;
use flushlab_platform::{Platform, Work};

use super::Writing;
use crate::backend::Backend;
use crate::buffers::Pin;
use crate::error::{Error, Result};
use crate::page::entry::{Entry, Position, Tie};
use crate::page::heap::Author;
use crate::page::index::ROOT;
use crate::page::{Page, Slot, Tid};
use crate::redo::Change;
use crate::row::Row;
use crate::schema::{IndexDescriptor, TableDescriptor};
use crate::transaction::Rival;

/// What the other entries with a new entry's key lead to.
#[derive(Default)]
struct Others {
    exist: bool,
    /// A transaction whose outcome decides whether the key is taken.
    undecided: Option<Xid>,
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Adds the entry for `row`, which is at `tid`. `is_same_key` if an update has left the key as it was.
    pub(crate) fn add_to_index(
        &mut self,
        (table, index): (&TableDescriptor, &IndexDescriptor),
        (row, tid): (&Row, Tid),
        is_same_key: bool,
        author: Author,
    ) -> Result<()> {
        let key = index.key_of(table, row);
        let entry = Entry::new(&index.form_key(&key).map_err(Error::refused)?, tid);
        let position = Position { key: &key, tie: Tie::At(tid) };
        let is_checked = index.definition.is_unique && entry.key.nulls == 0;
        self.counts.index_entries += 1;
        P::charge(Work::Cycles(self.costs().entry_cycles));
        loop {
            // All who insert one unique key meet on the first leaf that could hold it.
            let first =
                if is_checked { Position { tie: Tie::Before, ..position } } else { position };
            let mut leaf = self.descend(index, &first, 0, Pin::exclusive)?;
            let others = match is_checked {
                true => self.check_unique(table, index, &leaf, &first)?,
                false => Others::default(),
            };
            if let Some(xid) = others.undecided {
                drop(leaf);
                self.wait_for_transaction(xid)?;
                continue;
            }
            while let Some(right) = leaf.page.moved_right(&position, &index.format) {
                leaf = self.write_page(index, right)?;
            }
            if leaf.page.free_space() < entry.size() {
                // A unique key without other entries shows no sign of old versions.
                let may_have_duplicates = !is_checked || others.exist;
                let churns = is_same_key || others.exist;
                self.make_room(
                    (table, index),
                    &mut leaf,
                    &entry,
                    may_have_duplicates,
                    churns,
                    author,
                )?;
            }
            if leaf.page.free_space() >= entry.size() {
                let slot = leaf.page.first_beyond(&position, &index.format);
                return Ok(self.insert_entry(&mut leaf, slot, &entry, author)?);
            }
            self.split(index, leaf, author)?;
        }
    }

    /// The page has room.
    pub(super) fn insert_entry(
        &mut self,
        target: &mut Writing<'a, P>,
        slot: Slot,
        entry: &Entry,
        author: Author,
    ) -> io::Result<()> {
        let splits_posting = entry.child.is_none() && is_within_posting(&target.page, slot, entry);
        let mut bytes = std::mem::take(&mut self.scratch.bytes);
        bytes.clear();
        entry.encode(&mut bytes);
        let change = Change::IndexInsert { slot, entry: &bytes, splits_posting };
        self.log.change_one(author, &target.pin, &mut target.page, change)?;
        self.scratch.bytes = bytes;
        Ok(())
    }

    /// Fails if a live row has the key that `first` is just before. Dead entries are hinted on the way.
    fn check_unique(
        &mut self,
        table: &TableDescriptor,
        index: &IndexDescriptor,
        leaf: &Writing<'a, P>,
        first: &Position<'_>,
    ) -> Result<Others> {
        let (format, end) = (&index.format, Position { tie: Tie::After, ..*first });
        let (mut others, mut further) = (Others::default(), None::<super::Reading<'a, P>>);
        loop {
            let (pin, page): (_, &Page) = match &further {
                Some(right) => (&right.pin, &right.page),
                None => (&leaf.pin, &leaf.page),
            };
            let slots = page.first_beyond(first, format)..page.slots().end;
            for slot in slots.take_while(|&slot| page.compare(slot, &end, format).is_lt()) {
                others.exist = true;
                if page.is_entry_dead(slot) {
                    continue;
                }
                let mut is_dead = true;
                for tid in page.tids(slot) {
                    match self.rival_at(table, tid, page)? {
                        Rival::Dead => {}
                        Rival::Gone => is_dead = false,
                        Rival::Live => return Err(Error::refused(index.duplicate())),
                        Rival::Undecided(xid) => {
                            return Ok(Others { undecided: Some(xid), ..others });
                        }
                    }
                }
                if is_dead {
                    page.mark_entry_dead(slot);
                    self.mark_dirty_for_hint(pin, page)?;
                }
            }
            let links = page.links();
            if links.right == ROOT || !links.is_deleted && page.compare(1, &end, format).is_gt() {
                return Ok(others);
            }
            further = Some(self.read_page(index, links.right)?);
        }
    }

    /// What the chain at `tid` means to a new row with its key. `leaf` holds its entry.
    fn rival_at(&mut self, table: &TableDescriptor, tid: Tid, leaf: &Page) -> io::Result<Rival> {
        let pin = self.pin(table.relation.page(tid.block))?;
        let page = pin.shared();
        pin.visited(0);
        let mut outcome = Rival::Dead;
        for version in page.chain(tid.slot) {
            P::charge(Work::Cycles(self.costs().version_cycles));
            match self.rival(&pin, &page, version)? {
                Rival::Dead => {}
                Rival::Gone => outcome = Rival::Gone,
                decisive => return Ok(decisive),
            }
        }
        if outcome == Rival::Dead {
            leaf.hold_until(self.relied_on(&page));
        }
        Ok(outcome)
    }
}

/// Whether the entry's address falls between two of those in the posting list before `slot`.
fn is_within_posting(leaf: &Page, slot: Slot, entry: &Entry) -> bool {
    slot > leaf.entry_slots().start
        && leaf.tids(slot - 1).next_back() > Some(entry.tids[0])
        && leaf.tids(slot - 1).nth(1).is_some()
        && leaf.entry(slot - 1).key == entry.key
}
