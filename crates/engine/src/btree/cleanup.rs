//! What a full leaf tries before it splits: dropping dead entries, and merging equal ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use flushlab_platform::{Platform, Work};

use super::Writing;
use crate::backend::Backend;
use crate::page::entry::Entry;
use crate::page::heap::Author;
use crate::page::index::room;
use crate::page::index_edits::runs_to_merge;
use crate::page::{PAGE_SIZE, Page, Slot};
use crate::redo::{Change, Numbers};
use crate::schema::{IndexDescriptor, TableDescriptor};

/// A bottom-up pass visits at most so many of the table's pages, and stops once it has freed its goal.
const MOST_VISITS: usize = 6;
const GOAL: usize = PAGE_SIZE / 16;
/// With less room than this after the pass, the leaf is deduplicated too.
const ENOUGH: usize = PAGE_SIZE / 24;

/// The addresses on a leaf that lead to one of the table's pages.
#[derive(Default)]
struct Group {
    /// Each address's number on the leaf, its slot, and whether it is hinted as dead.
    members: Vec<(u16, Slot, bool)>,
    /// How many of them share their key with a neighbour, as the entries of old versions do.
    duplicates: usize,
}

fn groups_of(entries: &[Entry]) -> BTreeMap<u32, Group> {
    let (mut groups, mut number) = (BTreeMap::<u32, Group>::new(), 0);
    for run in entries.chunk_by(|one, other| one.key == other.key) {
        for entry in run {
            for (place, tid) in entry.tids.iter().enumerate() {
                let group = groups.entry(tid.block).or_default();
                group.members.push((number, tid.slot, entry.is_dead));
                group.duplicates +=
                    usize::from(place == 0 && (run.len() > 1 || entry.tids.len() > 1));
                number += 1;
            }
        }
    }
    groups
}

impl<'a, P: Platform> Backend<'a, P> {
    /// Tries to make room for `entry`. `churns` says that it is for a new version of an unchanged key.
    #[inline(never)]
    pub(super) fn make_room(
        &mut self,
        (table, index): (&TableDescriptor, &IndexDescriptor),
        leaf: &mut Writing<'a, P>,
        entry: &Entry,
        may_have_duplicates: bool,
        churns: bool,
        author: Author,
    ) -> io::Result<()> {
        if leaf.page.entry_slots().any(|slot| leaf.page.is_entry_dead(slot)) {
            let dead = self.hinted_dead(table, &leaf.page, entry)?;
            self.delete_tids(leaf, dead, author)?;
        }
        if leaf.page.free_space() >= entry.size() || !may_have_duplicates {
            return Ok(());
        }
        if churns && self.database.config.btree.bottom_up_deletion {
            let dead = self.find_dead(table, &leaf.page, entry)?;
            self.delete_tids(leaf, dead, author)?;
            if leaf.page.free_space() >= ENOUGH.max(entry.size()) {
                return Ok(());
            }
        }
        let runs =
            if index.deduplicates { runs_to_merge(&leaf.page.entries()) } else { Vec::new() };
        if runs.is_empty() {
            return Ok(());
        }
        self.charge_rewrite(&leaf.page);
        let runs = Numbers::encode(runs.iter().flat_map(|run| [run.start as u16, run.end as u16]));
        self.log.change_one(
            author,
            &leaf.pin,
            &mut leaf.page,
            Change::IndexMerge { runs: Numbers(&runs) },
        )
    }

    /// The addresses that are hinted as dead. With bottom-up deletion, the table's pages that those
    /// lead to are also searched for others, as is the new entry's.
    fn hinted_dead(
        &mut self,
        table: &TableDescriptor,
        leaf: &Page,
        new: &Entry,
    ) -> io::Result<Vec<u16>> {
        let (looks_further, mut dead) = (self.database.config.btree.bottom_up_deletion, Vec::new());
        for (block, group) in groups_of(&leaf.entries()) {
            let hinted = group.members.iter().filter(|member| member.2).map(|member| member.0);
            if looks_further && (block == new.tids[0].block || hinted.clone().next().is_some()) {
                self.add_dead(table, block, &group, leaf, &mut dead)?;
            } else {
                dead.extend(hinted);
            }
        }
        Ok(dead)
    }

    /// Visits the table's pages with the most duplicates first, for as long as each has dead versions.
    fn find_dead(
        &mut self,
        table: &TableDescriptor,
        leaf: &Page,
        new: &Entry,
    ) -> io::Result<Vec<u16>> {
        let (mut groups, mut dead) = (Vec::from_iter(groups_of(&leaf.entries())), Vec::new());
        // Counts that are close say little, so pages are then taken in their order.
        groups.sort_by_key(|(_, Group { members, duplicates })| {
            Reverse(((*duplicates).max(4).next_power_of_two(), members.len().next_power_of_two()))
        });
        for (block, group) in groups.into_iter().take(MOST_VISITS) {
            let before = dead.len();
            self.add_dead(table, block, &group, leaf, &mut dead)?;
            if dead.len() == before || dead.len() * room(new.size()) >= GOAL {
                break;
            }
        }
        Ok(dead)
    }

    fn add_dead(
        &mut self,
        table: &TableDescriptor,
        block: u32,
        group: &Group,
        leaf: &Page,
        dead: &mut Vec<u16>,
    ) -> io::Result<()> {
        let pin = self.pin(table.relation.page(block))?;
        let page = pin.shared();
        pin.visited(group.members.len() as u32 / 2);
        P::charge(Work::Cycles(group.members.len() as u32 * self.costs().version_cycles));
        for &(number, slot, is_hinted) in &group.members {
            if is_hinted || self.is_chain_dead(&pin, &page, slot)? {
                dead.push(number);
            }
        }
        leaf.hold_until(self.relied_on(&page));
        Ok(())
    }

    /// Removes the addresses that have these numbers on the leaf.
    pub(super) fn delete_tids(
        &mut self,
        leaf: &mut Writing<'a, P>,
        mut numbers: Vec<u16>,
        author: Author,
    ) -> io::Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        numbers.sort_unstable();
        self.charge_rewrite(&leaf.page);
        let tids = Numbers::encode(numbers);
        self.log.change_one(
            author,
            &leaf.pin,
            &mut leaf.page,
            Change::IndexDelete { tids: Numbers(&tids) },
        )
    }

    pub(super) fn charge_rewrite(&self, page: &Page) {
        P::charge(Work::Cycles(self.costs().prune_cycles * u32::from(page.slot_count())));
        P::charge(Work::Copy(PAGE_SIZE));
    }
}
