//! B-trees after Lehman and Yao: a search holds one page at a time, and moves right after a split.
//!
//! Writers lock from left to right within a level, and a child before its parent. A split is one
//! record, and the parent's new downlink another. If a crash comes between them, the new page is
//! still reached through its left neighbour.

mod cleanup;
mod insert;
mod scan;
mod split;
mod vacuum;

use std::io;
use std::ops::Deref;

use flushlab_platform::{Platform, Work};
use flushlab_settings::section;
pub(crate) use scan::{Cursor, Match};

use crate::backend::Backend;
use crate::buffers::{Exclusive, Pin, Shared};
use crate::conditions::{may_have_duplicates, writes_tables};
use crate::page::Page;
use crate::page::entry::Position;
use crate::page::index::ROOT;
use crate::schema::IndexDescriptor;

section! {
    pub struct BtreeConfig in "btree" {
        /// Whether entries with one key are merged into posting lists, in a build and before a split.
        deduplication: bool = "on", when may_have_duplicates();
        /// Whether a leaf that is full of old versions' entries looks for dead ones before it splits.
        bottom_up_deletion: bool = "on", when writes_tables();
    }
}

/// A page with its lock, which is released before the pin.
pub(crate) struct Locked<'a, P: Platform, Guard> {
    pub page: Guard,
    pub pin: Pin<'a, P>,
}

type Reading<'a, P> = Locked<'a, P, Shared<'a, P>>;
type Writing<'a, P> = Locked<'a, P, Exclusive<'a, P>>;

fn to_read<'a, P: Platform>(pin: &Pin<'a, P>) -> Shared<'a, P> {
    let page = pin.shared();
    pin.visited(0);
    page
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Goes down to the page of `level` that covers the position, and takes `lock` on it.
    #[inline]
    fn descend<Guard: Deref<Target = Page>>(
        &mut self,
        index: &IndexDescriptor,
        position: &Position<'_>,
        level: u32,
        lock: impl Fn(&Pin<'a, P>) -> Guard,
    ) -> io::Result<Locked<'a, P, Guard>> {
        let (format, number) = (&index.format, index.relation.number());
        let search = Work::Cycles(self.costs().search_cycles);
        let (mut block, mut expected) = (ROOT, self.root_levels[number]);
        loop {
            let pin = self.pin(index.relation.page(block))?;
            if expected > level {
                let page = to_read(&pin);
                P::charge(search);
                expected = page.links().level;
                block = page.moved_right(position, format).unwrap_or_else(|| {
                    expected -= 1;
                    page.child(page.downlink(position, format))
                });
                continue;
            }
            let page = lock(&pin);
            P::charge(search);
            expected = page.links().level;
            if expected != level {
                // The root has split since this backend last saw it.
                self.root_levels[number] = expected;
            } else if let Some(right) = page.moved_right(position, format) {
                block = right;
            } else {
                return Ok(Locked { page, pin });
            }
        }
    }

    fn read_page(&mut self, index: &IndexDescriptor, block: u32) -> io::Result<Reading<'a, P>> {
        let pin = self.pin(index.relation.page(block))?;
        Ok(Locked { page: to_read(&pin), pin })
    }

    fn write_page(&mut self, index: &IndexDescriptor, block: u32) -> io::Result<Writing<'a, P>> {
        let pin = self.pin(index.relation.page(block))?;
        Ok(Locked { page: pin.exclusive(), pin })
    }
}
