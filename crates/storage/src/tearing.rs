//! What else a power cut may leave, besides all that was durable: any part of the rest.
//!
//! | Unsynced | Survives |
//! |---|---|
//! | A write in flight or in a volatile cache | Each `atomic_write` of it, whatever became of earlier ones |
//! | A dirty page, mapped or not | The same, since the kernel may write it at any time |
//! | Either, on btrfs | Each page whole, as if a commit had pointed to it |
//! | Either, on ZFS | Each file whole, as if a transaction group had taken it |
//! | A file's growth | Up to any page |
//! | Creating, renaming or removing a file | Each whole, unless it builds on one that is lost |
//!
//! Omitted: sectors that are left unreadable, and damage to data that nobody was writing.

use std::rc::Rc;

use crate::State;
use crate::filesystems::{Allocation, Policy};
use crate::inode::{Block, Inode, PageWrite};
use crate::pages::PAGE;

/// Seeded choices of what survives.
#[derive(Clone, Debug)]
pub struct Chance {
    state: u64,
    /// Out of 16. With even odds alone, long runs of kept or of lost sectors would never occur.
    odds: u64,
}

impl Chance {
    /// The choices for one power cut.
    pub fn new(seed: u64) -> Self {
        let mut chance = Self { state: seed, odds: 0 };
        chance.vary();
        chance
    }

    /// Whether the next piece survives.
    pub(crate) fn keeps(&mut self) -> bool {
        self.below(16) < self.odds
    }

    /// Draws new odds, for another layer.
    pub(crate) fn vary(&mut self) {
        self.odds = [0, 1, 8, 8, 15, 16][self.below(6) as usize];
    }

    /// SplitMix64.
    pub(crate) fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits ^ (bits >> 31)) % limit
    }
}

impl State {
    /// Makes some of what is not durable so. All that has reached the medium has been landed.
    pub(crate) fn tear(&mut self, policy: Policy, chance: &mut Chance) {
        for device in &mut self.devices {
            chance.vary();
            let sector = device.config.atomic_write.0 as usize;
            for PageWrite { inode, page, block, .. } in device.take_unlanded() {
                if !self.inodes[inode].is_deleted() {
                    tear_page(&mut self.inodes[inode], page, block, sector, chance);
                }
            }
        }
        for inode in self.inodes.live() {
            chance.vary();
            let sector = match policy.allocation {
                Allocation::CopyOnWrite => PAGE,
                _ => self.devices[inode.device].config.atomic_write.0 as usize,
            };
            if policy.intent_log {
                chance.odds = if chance.keeps() { 16 } else { 0 };
            }
            tear_cached(inode, sector, chance);
        }
        for folder in &mut self.folders {
            chance.vary();
            folder.keep_some_changes(&mut self.inodes, chance);
        }
    }
}

fn tear_cached(inode: &mut Inode, sector: usize, chance: &mut Chance) {
    let address = |block: &Option<Block>| block.as_ref().map(Rc::as_ptr);
    let changed: Vec<_> = (inode.touched_pages())
        .filter(|(_, page)| address(&page.current) != address(&page.durable))
        .map(|(index, page)| (index, page.current.clone()))
        .collect();
    for (index, block) in changed {
        tear_page(inode, index, block, sector, chance);
    }
    while inode.durable_size < inode.size && chance.keeps() {
        inode.durable_size = (inode.durable_size + 1).next_multiple_of(PAGE as u64).min(inode.size);
    }
}

/// Copies some sectors of `new` over what the medium holds.
fn tear_page(
    inode: &mut Inode,
    index: u64,
    new: Option<Block>,
    sector: usize,
    chance: &mut Chance,
) {
    if chance.odds == 0 {
        return;
    }
    let old = inode.page(index).durable.take();
    let (mut torn, new) = (inode.bytes_of(index, old), inode.bytes_of(index, new));
    for (old, new) in Rc::make_mut(&mut torn).chunks_mut(sector).zip(new.chunks(sector)) {
        if chance.keeps() {
            old.copy_from_slice(new);
        }
    }
    inode.page(index).durable = Some(torn);
}
