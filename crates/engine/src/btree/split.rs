//! Splitting a full page, and giving the new half a downlink.

use std::io;

use flushlab_platform::Platform;

use super::{Locked, Writing};
use crate::backend::Backend;
use crate::buffers::Pin;
use crate::page::entry::Entry;
use crate::page::heap::Author;
use crate::page::index::{Links, ROOT};
use crate::page::index_edits::Split;
use crate::redo::{Change, Edit};
use crate::schema::IndexDescriptor;
use crate::transaction::{Mode, Tag};

impl<'a, P: Platform> Writing<'a, P> {
    pub(super) fn edit<'e>(&'e mut self, change: Change<'e>) -> Edit<'e, 'a, P> {
        Edit { pin: &self.pin, page: &mut self.page, change }
    }

    pub(super) fn block(&self) -> u32 {
        self.pin.id().block
    }
}

fn encoded<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Vec<u8> {
    let mut bytes = Vec::new();
    entries.into_iter().for_each(|entry| entry.encode(&mut bytes));
    bytes
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Moves the page's upper entries to a new right neighbour. The caller then descends again.
    #[inline(never)]
    pub(super) fn split(
        &mut self,
        index: &IndexDescriptor,
        mut left: Writing<'a, P>,
        author: Author,
    ) -> io::Result<()> {
        let (split, links) =
            (Split::of(&left.page, index.definition.fill_factor), left.page.links());
        self.charge_rewrite(&left.page);
        self.counts.index_splits += 1;
        if left.block() == ROOT {
            return self.split_root(index, left, split, author);
        }
        let mut right = self.new_page(index)?;
        let (left_block, right_block) = (left.block(), right.block());
        let mut next =
            (links.right != ROOT).then(|| self.write_page(index, links.right)).transpose()?;
        let upper = encoded(left.page.high_key().iter().chain(&split.entries[split.count..]));
        let high_key = encoded([&split.pivot]);
        let count = split.count as u16;
        let mut edits = vec![
            left.edit(Change::IndexTruncate { count, right: right_block, high_key: &high_key }),
            right.edit(Change::IndexBuild {
                links: Links { left: left_block, ..links },
                entries: &upper,
            }),
        ];
        edits.extend(next.as_mut().map(|next| next.edit(Change::SetLeft(right_block))));
        self.log.change(author, &mut edits)?;
        drop(edits);
        drop((next, right, left));
        let downlink = Entry { child: Some(right_block), ..split.pivot };
        self.add_downlink(index, links.level + 1, &downlink, author)
    }

    /// The root keeps its block, so both halves move to new pages below it.
    fn split_root(
        &mut self,
        index: &IndexDescriptor,
        mut root: Writing<'a, P>,
        Split { entries, count, pivot }: Split,
        author: Author,
    ) -> io::Result<()> {
        let (mut left, mut right) = (self.new_page(index)?, self.new_page(index)?);
        let (left_block, right_block, links) = (left.block(), right.block(), root.page.links());
        let lower = encoded(std::iter::once(&pivot).chain(&entries[..count]));
        let upper = encoded(&entries[count..]);
        let first =
            Entry { child: Some(left_block), tids: Default::default(), ..entries[0].clone() };
        let downlinks = encoded(&[first, Entry { child: Some(right_block), ..pivot }]);
        let build = |links, entries| Change::IndexBuild { links, entries };
        let mut edits = [
            left.edit(build(Links { right: right_block, ..links }, &lower)),
            right.edit(build(Links { left: left_block, ..links }, &upper)),
            root.edit(build(Links { level: links.level + 1, ..links }, &downlinks)),
        ];
        self.log.change(author, &mut edits)
    }

    fn add_downlink(
        &mut self,
        index: &IndexDescriptor,
        level: u32,
        downlink: &Entry,
        author: Author,
    ) -> io::Result<()> {
        let key = downlink.values(&index.format);
        let position = downlink.position(&key);
        loop {
            let mut parent = self.descend(index, &position, level, Pin::exclusive)?;
            if parent.page.free_space() >= downlink.size() {
                let slot = parent.page.downlink(&position, &index.format) + 1;
                return self.insert_entry(&mut parent, slot, downlink, author);
            }
            self.split(index, parent, author)?;
        }
    }

    /// A page that vacuum has freed, or else a new one.
    fn new_page(&mut self, index: &IndexDescriptor) -> io::Result<Writing<'a, P>> {
        let database = self.database;
        let reusable = database.maps.free_pages(index).lock().reusable.pop_front();
        if let Some(block) = reusable {
            return self.write_page(index, block);
        }
        database.locks.acquire(Tag::Extend(index.relation), Mode::Exclusive);
        let pin = database.pool.extend(index.relation, &mut self.log.wal);
        database.locks.release(Tag::Extend(index.relation));
        pin.map(|pin| Locked { page: pin.exclusive(), pin })
    }
}
