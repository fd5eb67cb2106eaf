//! Vacuum's pass over an index: removing the entries of dead rows, and then the leaves that are empty.
//!
//! It follows the leaves from left to right, so no split can carry an entry behind it. Inner pages
//! are never removed, so each keeps its last child.

use std::io;

use flushlab_platform::{Platform, Work};

use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::Tid;
use crate::page::entry::Position;
use crate::page::heap::Author;
use crate::page::index::{Links, ROOT};
use crate::redo::Change;
use crate::schema::IndexDescriptor;
use crate::vacuum::Throttle;

impl<'a, P: Platform> Backend<'a, P> {
    /// Removes the entries of `dead`, which is sorted. Returns `false` if it was told to stop first.
    pub(crate) fn vacuum_index(
        &mut self,
        index: &IndexDescriptor,
        dead: &[Tid],
        throttle: &mut Throttle<'_, P>,
    ) -> io::Result<bool> {
        let mut leaf = self.descend(index, &Position::FIRST, 0, Pin::exclusive)?;
        loop {
            let tids = leaf.page.entry_slots().flat_map(|slot| leaf.page.tids(slot));
            let (mut count, mut numbers) = (0, Vec::new());
            for tid in tids {
                numbers.extend(dead.binary_search(&tid).is_ok().then_some(count));
                count += 1;
            }
            P::charge(Work::Cycles(u32::from(count) * self.costs().version_cycles));
            let was_dirty = leaf.pin.is_dirty();
            self.delete_tids(&mut leaf, numbers, Author::NOBODY)?;
            throttle.note_change(was_dirty, &leaf.pin);
            let (block, links) = (leaf.block(), leaf.page.links());
            let is_empty = leaf.page.entry_slots().is_empty();
            drop(leaf);
            if links.right == ROOT {
                return Ok(true);
            }
            if is_empty {
                self.remove_leaf(index, block, links.left)?;
            }
            if !throttle.admits(index.relation.page(links.right)) {
                return Ok(false);
            }
            leaf = self.write_page(index, links.right)?;
        }
    }

    /// Unlinks an empty leaf, whose keys go to its right neighbour. It gives up if anything has
    /// changed since `left` was its neighbour, or if the two have different parents.
    fn remove_leaf(&mut self, index: &IndexDescriptor, block: u32, left: u32) -> io::Result<()> {
        let mut before = (left != ROOT).then(|| self.write_page(index, left)).transpose()?;
        let mut leaf = self.write_page(index, block)?;
        let links = leaf.page.links();
        let high_key = leaf.page.high_key().expect("it has a right neighbour");
        if links.left != left || !leaf.page.entry_slots().is_empty() {
            return Ok(());
        }
        let mut after = self.write_page(index, links.right)?;
        // The high key leads to the right neighbour's downlink, which must follow the leaf's.
        let key = high_key.values(&index.format);
        let position = high_key.position(&key);
        let mut parent = self.descend(index, &position, 1, Pin::exclusive)?;
        let slot = parent.page.downlink(&position, &index.format) - 1;
        let children = || [slot, slot + 1].map(|slot| parent.page.child(slot));
        if !parent.page.entry_slots().contains(&slot) || children() != [block, links.right] {
            return Ok(());
        }
        let mut entries = Vec::new();
        high_key.encode(&mut entries);
        let deleted = Links { is_deleted: true, ..links };
        let mut edits = vec![
            leaf.edit(Change::IndexBuild { links: deleted, entries: &entries }),
            after.edit(Change::SetLeft(left)),
            parent.edit(Change::RemoveDownlink { slot }),
        ];
        edits.extend(before.as_mut().map(|before| before.edit(Change::SetRight(links.right))));
        self.log.change(Author::NOBODY, &mut edits)?;
        drop(edits);
        drop((parent, after, leaf, before));
        let next_xid = self.database.transactions.next_xid();
        self.database.maps.free_pages(index).lock().deleted.push_back((block, next_xid));
        Ok(())
    }

    /// Offers to splits the removed leaves that no search can still be on its way to.
    pub(crate) fn recycle_leaves(&mut self, index: &IndexDescriptor) {
        let horizon = self.database.transactions.horizon();
        let mut pages = self.database.maps.free_pages(index).lock();
        while let Some((block, _)) = pages.deleted.pop_front_if(|&mut (_, xid)| xid < horizon) {
            pages.reusable.push_back(block);
        }
    }
}
