//! Making a whole B-tree in memory, as the set-up leaves it.

use smallvec::smallvec;

use super::IndexDescriptor;
use crate::page::entry::{Entry, Key, Position, Tie};
use crate::page::index::{CAPACITY, Links, ROOT, room};
use crate::page::index_edits::{INNER_FILL, Split, runs_to_merge};
use crate::page::{PAGE_SIZE, Page, Tid};
use crate::row::Datum;

/// A build keeps posting lists this short, so that they fill its pages evenly.
const LONGEST_POSTING: usize = 812;

/// The room that a build fills on a page whose high key may have this size.
pub(super) fn usable(fill_factor: usize, high_key: usize) -> usize {
    CAPACITY - (PAGE_SIZE * (100 - fill_factor) / 100 + 8).max(room(high_key + 8))
}

/// The pages of an index that is built after its rows.
pub(crate) fn build_sorted(
    index: &IndexDescriptor,
    mut keys: Vec<(Key, Tid)>,
) -> Result<Vec<Box<Page>>, String> {
    keys.sort_unstable_by(|(one, first), (other, second)| {
        one.iter().map(Datum::of).cmp(other.iter().map(Datum::of)).then(first.cmp(second))
    });
    let (is_unique, mut longest) = (index.definition.is_unique, 0);
    for (key, _) in &keys {
        longest = longest.max(Entry::new(&index.form_key(key)?, Tid { block: 0, slot: 1 }).size());
    }
    let mut leaves = Level::new(0, usable(index.definition.fill_factor.into(), longest));
    let mut pending: Option<Entry> = None;
    for (key, tid) in keys {
        let entry = Entry::new(&index.form_key(&key)?, tid);
        match pending.as_mut().filter(|last| last.key == entry.key) {
            Some(_) if is_unique && entry.key.nulls == 0 => return Err(index.duplicate()),
            Some(last)
                if index.deduplicates && last.size_with(last.tids.len() + 1) <= LONGEST_POSTING =>
            {
                last.tids.push(tid);
            }
            _ => pending.replace(entry).into_iter().for_each(|last| leaves.push(last)),
        }
    }
    pending.into_iter().for_each(|last| leaves.push(last));
    Ok(assemble(leaves.finish()))
}

/// Those of one that was there first, and took the rows in turn. Unless the keys rise, splits leave
/// its leaves emptier than a build does.
pub(super) fn grow(
    index: &IndexDescriptor,
    keys: impl Iterator<Item = Result<(Key, Tid), String>>,
) -> Result<Vec<Box<Page>>, String> {
    let (format, mut leaves, mut bytes) = (&index.format, vec![Page::zeroed()], Vec::new());
    leaves[0].start_index(Links::default());
    for next in keys {
        let (key, tid) = next?;
        let entry = Entry::new(&index.form_key(&key)?, tid);
        let position = Position { key: &key, tie: Tie::At(tid) };
        loop {
            let place =
                leaves.partition_point(|leaf| leaf.moved_right(&position, format).is_some());
            let leaf = &mut leaves[place];
            if leaf.free_space() >= entry.size() {
                let slot = leaf.first_beyond(&position, format);
                let repeats =
                    || slot > leaf.entry_slots().start && leaf.entry(slot - 1).key == entry.key;
                if index.definition.is_unique && entry.key.nulls == 0 && repeats() {
                    return Err(index.duplicate());
                }
                bytes.clear();
                entry.encode(&mut bytes);
                leaf.insert_entry(slot, &bytes);
                break;
            }
            if index.deduplicates {
                leaf.merge_entries(runs_to_merge(&leaf.entries()).into_iter());
            }
            if leaf.free_space() < entry.size() {
                let right = split(leaf, index.definition.fill_factor);
                leaves.insert(place + 1, right);
            }
        }
    }
    Ok(assemble(leaves))
}

/// Stands for the block of a right neighbour, until the pages are numbered.
const SOME_BLOCK: u32 = u32::MAX;

fn split(leaf: &mut Page, fill_factor: u8) -> Box<Page> {
    let (Split { entries, count, pivot }, mut right) =
        (Split::of(leaf, fill_factor), Page::zeroed());
    right.build_index(leaf.links(), leaf.high_key().iter().chain(&entries[count..]));
    leaf.truncate_index(count, SOME_BLOCK, &pivot);
    right
}

/// Numbers and links the leaves, and builds the levels above them.
fn assemble(mut level: Vec<Box<Page>>) -> Vec<Box<Page>> {
    let mut pages = vec![Page::zeroed()];
    while level.len() > 1 {
        let lowest =
            Entry { tids: smallvec![], ..level[0].high_key().expect("it is not the last") };
        let pivots = std::iter::once(lowest).chain(level.iter().filter_map(|page| page.high_key()));
        let pivots = Vec::from_iter(pivots);
        let longest = pivots.iter().map(Entry::size).max().unwrap_or(0);
        let mut above = Level::new(level[0].links().level + 1, usable(INNER_FILL, longest));
        let (first, last) = (pages.len() as u32, (pages.len() + level.len() - 1) as u32);
        for ((block, mut page), pivot) in (first..).zip(level).zip(pivots) {
            page.set_left(if block == first { ROOT } else { block - 1 });
            page.set_right(if block == last { ROOT } else { block + 1 });
            pages.push(page);
            above.push(Entry { child: Some(block), ..pivot });
        }
        level = above.finish();
    }
    pages[ROOT as usize] = level.remove(0);
    pages
}

/// One level of a tree, which is filled from left to right.
struct Level {
    links: Links,
    usable: usize,
    pages: Vec<Box<Page>>,
    /// Those of the last page, and the room that they take.
    entries: Vec<Entry>,
    filled: usize,
}

impl Level {
    fn new(level: u32, usable: usize) -> Self {
        let links = Links { level, ..Links::default() };
        Self { links, usable, pages: Vec::new(), entries: Vec::new(), filled: 0 }
    }

    fn push(&mut self, entry: Entry) {
        if let [.., _, last] = &self.entries[..]
            && self.filled + room(entry.size()) > self.usable
        {
            let high_key = match self.links.level {
                0 => entry.pivot_after(last),
                _ => Entry { child: Some(0), ..entry.clone() },
            };
            self.end_page(Some(high_key));
        }
        self.filled += room(entry.size());
        self.entries.push(entry);
    }

    fn end_page(&mut self, high_key: Option<Entry>) {
        let links =
            Links { right: if high_key.is_some() { SOME_BLOCK } else { ROOT }, ..self.links };
        let mut page = Page::zeroed();
        page.build_index(links, high_key.iter().chain(&self.entries));
        self.pages.push(page);
        self.entries.clear();
        self.filled = 0;
    }

    fn finish(mut self) -> Vec<Box<Page>> {
        self.end_page(None);
        self.pages
    }
}
