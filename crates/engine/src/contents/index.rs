//! Reading a whole B-tree, and checking that searches can rely on it.

use std::hash::BuildHasher;
use std::io;

use flushlab_platform::Platform;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Reading, invalid};
use crate::page::entry::{Entry, Position};
use crate::page::index::ROOT;
use crate::page::{Page, Tid};
use crate::row::Row;
use crate::schema::{IndexDescriptor, TableDescriptor};

/// For each address in an index: a hash of its key, unless its entry is hinted as dead.
pub(super) struct Entries(FxHashMap<Tid, Option<u64>>);

fn hash(key: &Row) -> u64 {
    FxBuildHasher.hash_one((key.padded(), key.nulls))
}

impl Entries {
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn has(&self, tid: Tid) -> bool {
        self.0.contains_key(&tid)
    }

    /// Whether they lead from the key of `row` to `root`.
    pub(super) fn lead(
        &self,
        table: &TableDescriptor,
        index: &IndexDescriptor,
        row: &Row,
        root: Tid,
    ) -> bool {
        self.0.get(&root) == Some(&Some(hash(&index.format.form(&index.key_of(table, row)))))
    }
}

impl<P: Platform> Reading<'_, P> {
    /// Follows the leaves from the first. A search for each leaf's first entry must arrive at that leaf.
    pub(super) fn index(&mut self, index: &IndexDescriptor) -> io::Result<Entries> {
        let mut entries = Entries(FxHashMap::default());
        let (mut block, mut left) = (self.search(index, &Position::FIRST)?, ROOT);
        for _ in 0..self.database.pool.files.blocks(index.relation) {
            let (first, links) = self.visit(index.relation.page(block), |leaf, _| {
                if leaf.links().left != left || leaf.links().is_deleted {
                    return Err(invalid("it is not linked to its neighbours".to_owned()));
                }
                Ok((add_leaf(index, leaf, &mut entries)?, leaf.links()))
            })?;
            if let Some(first) = first
                && self.search(index, &first.position(&first.values(&index.format)))? != block
            {
                let name = &index.definition.name;
                return Err(invalid(format!("{name}: a search does not arrive at block {block}")));
            }
            if links.right == ROOT {
                return Ok(entries);
            }
            left = std::mem::replace(&mut block, links.right);
        }
        Err(invalid(format!("{}: its leaves go in a circle", index.definition.name)))
    }

    /// The leaf that covers a position.
    fn search(&mut self, index: &IndexDescriptor, position: &Position<'_>) -> io::Result<u32> {
        let mut block = ROOT;
        for _ in 0..self.database.pool.files.blocks(index.relation) {
            let next = self.visit(index.relation.page(block), |page, _| {
                let is_inner = page.links().level > 0;
                if page.is_new()
                    || page.slot_count()
                        < u16::from(is_inner) + u16::from(page.links().right != ROOT)
                {
                    return Err(invalid("it is empty".to_owned()));
                }
                let down = || is_inner.then(|| page.child(page.downlink(position, &index.format)));
                Ok(page.moved_right(position, &index.format).or_else(down))
            })?;
            match next {
                Some(next) => block = next,
                None => return Ok(block),
            }
        }
        Err(invalid(format!("{}: a search goes in a circle", index.definition.name)))
    }
}

/// Returns the leaf's first entry.
fn add_leaf(index: &IndexDescriptor, leaf: &Page, all: &mut Entries) -> io::Result<Option<Entry>> {
    let (entries, high_key) = (leaf.entries(), leaf.high_key());
    let is_before = |one: &Entry, other: &Entry| {
        let by_key = index.format.datums(&one.key).cmp(index.format.datums(&other.key));
        by_key.then(one.tids.last().cmp(&other.tids.first())).is_lt()
    };
    let pairs = entries.iter().zip(entries.iter().skip(1).chain(&high_key));
    if !pairs.clone().all(|(one, other)| is_before(one, other) && one.tids.is_sorted()) {
        return Err(invalid("its entries are out of order".to_owned()));
    }
    for entry in &entries {
        let key = (!entry.is_dead).then(|| hash(&entry.key));
        if entry.tids.iter().any(|&tid| all.0.insert(tid, key).is_some()) {
            return Err(invalid("two entries lead to one version".to_owned()));
        }
    }
    Ok(entries.into_iter().next())
}
