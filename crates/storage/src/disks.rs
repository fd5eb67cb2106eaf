//! What the devices hold once the power is gone.
//!
//! A page survives if its write had reached the medium, and on btrfs and ZFS a commit pointed to it.
//! A name or a size survives if it had been synced, or a periodic commit had taken it. The rest is
//! lost whole, or left to [`tearing`](crate::tearing).

use std::fmt;

use flushlab_platform::Nanos;

use crate::inode::{Block, Preloaded};
use crate::pages::PAGE;
use crate::{Chance, Host, State, Storage, Volume, nvme};

/// The durable contents of a machine's devices, from which another run can start. The default is
/// empty. Clones share their bytes.
#[derive(Clone, Default)]
pub struct Disks {
    files: Vec<DurableFile>,
    /// The written pages of the NVMe namespace.
    namespace: Vec<(u64, Block)>,
}

#[derive(Clone)]
struct DurableFile {
    volume: Volume,
    name: String,
    size: u64,
    preloaded: Option<Preloaded>,
    /// The pages that have a block, with `None` for their initial contents.
    pages: Vec<(u64, Option<Block>)>,
}

impl fmt::Debug for Disks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.files.iter().map(|file| ((file.volume, &file.name), file.size)))
            .finish()
    }
}

impl<H: Host> Storage<H> {
    /// What a power cut at `now` leaves. Without a `chance`, nothing unsynced survives.
    pub fn freeze(&self, now: Nanos, chance: Option<Chance>) -> Disks {
        let state = &mut *self.state();
        state.devices.iter_mut().for_each(|device| device.land(now, &mut state.inodes));
        if let Some(mut chance) = chance {
            state.tear(self.policy, &mut chance);
        }
        let State { folders, inodes, nvme, .. } = state;
        let mut files = Vec::new();
        for volume in [Volume::Data, Volume::Wal] {
            for (name, &id) in &folders[volume as usize].durable_names {
                let inode = &mut inodes[id];
                let (size, preloaded) = (inode.durable_size, inode.preloaded.clone());
                let pages = (inode.touched_pages())
                    .filter(|(_, page)| page.allocated || page.durable.is_some())
                    .filter_map(|(index, page)| {
                        Some((index, within(size, index, page.durable.clone())?))
                    })
                    .collect();
                files.push(DurableFile { volume, name: name.clone(), size, preloaded, pages });
            }
        }
        let mut namespace = Vec::new();
        if let Some(id) = nvme.contents {
            let pages = inodes[id].touched_pages();
            namespace
                .extend(pages.filter_map(|(index, page)| Some((index, page.durable.clone()?))));
        }
        Disks { files, namespace }
    }
}

/// Cuts a page off at the file's size, so that growing the file later uncovers only zeros.
fn within(size: u64, index: u64, mut block: Option<Block>) -> Option<Option<Block>> {
    let kept = size.checked_sub(index * PAGE as u64).filter(|&kept| kept > 0)?;
    if let Some(block) = block.as_mut().filter(|_| kept < PAGE as u64) {
        Block::make_mut(block)[kept as usize..].fill(0);
    }
    Some(block)
}

impl State {
    pub(crate) fn mount(&mut self, disks: Disks) {
        // On a machine without a device for it, the namespace is only carried along.
        let device = nvme::DEVICE.min(self.devices.len() - 1);
        for (index, block) in disks.namespace {
            let id = *self.nvme.contents.get_or_insert_with(|| self.inodes.create(device));
            let page = self.inodes[id].page(index);
            page.current = Some(block.clone());
            page.durable = Some(block);
        }
        for file in disks.files {
            let id = self.add_durable_file(file.volume, &file.name, file.size, file.preloaded);
            for (index, block) in file.pages {
                if !self.inodes[id].has_block(index) {
                    self.take_blocks(id, 1);
                }
                let page = self.inodes[id].page(index);
                page.current = block.clone();
                page.durable = block;
                page.allocated = true;
            }
        }
    }
}
