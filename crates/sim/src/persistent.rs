//! Persistent memory: a handle into the storage model.

use std::io::Result;
use std::ops::Range;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    File, MapOptions, Mapping, PersistentMemory, PersistentOptions, Source, Threads,
};
use flushlab_storage::{DaxMapping, Storage};

use crate::Sim;
use crate::files::{SimFile, SimMapping, check_words, storage};
use crate::host::SimHost;

/// Simulated persistent memory. Once its world has ended, it does nothing.
#[derive(Debug)]
pub struct SimPersistent {
    world: u64,
    size: usize,
    backing: Backing,
}

#[derive(Debug)]
enum Backing {
    Dax(DaxMapping),
    Emulated(SimMapping),
}

impl SimPersistent {
    pub(crate) fn new(file: &SimFile, size: usize, options: PersistentOptions) -> Result<Self> {
        let backing =
            match file.call(|storage, inode| storage.map_dax(inode, size, options.instruction))? {
                Err(_) if options.emulate => Backing::Emulated(file.map(MapOptions::default())?),
                mapped => Backing::Dax(mapped?),
            };
        Ok(Self { world: file.world, size, backing })
    }

    /// A fault that finds the device full halts the run, as `SIGBUS` would.
    fn access(&self, call: impl FnOnce(&Storage<SimHost>) -> Result<()>) {
        if let Ok(Err(error)) = storage(Some(self.world), call) {
            Sim::halt(&format!("bus error in persistent memory: {error}"));
        }
    }

    fn copy_in(&self, offset: usize, source: &Source<'_>, streamed: bool) {
        check_words(offset, source.size(), self.size);
        match &self.backing {
            Backing::Dax(dax) => {
                self.access(|storage| storage.store_dax(dax, offset as u64, source, streamed));
            }
            Backing::Emulated(mapping) => {
                let mut bytes = vec![0; source.size()];
                source.copy_to(0, &mut bytes);
                mapping.store(offset, &bytes);
            }
        }
    }
}

impl Sealed for SimPersistent {}

impl PersistentMemory for SimPersistent {
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, offset: usize, buffer: &mut [u8]) {
        check_words(offset, buffer.len(), self.size);
        match &self.backing {
            Backing::Dax(dax) => {
                self.access(|storage| storage.load_dax(dax, offset as u64, buffer))
            }
            Backing::Emulated(mapping) => mapping.load(offset, buffer),
        }
    }

    fn store(&self, offset: usize, source: Source<'_>) {
        self.copy_in(offset, &source, false);
    }

    fn stream(&self, offset: usize, source: Source<'_>) {
        self.copy_in(offset, &source, true);
    }

    fn write_back(&self, range: Range<usize>) {
        check_words(range.start, range.len(), self.size);
        let bytes = range.start as u64..(range.start + range.len()) as u64;
        self.access(|storage| match &self.backing {
            Backing::Dax(dax) => storage.write_back_dax(dax, bytes),
            Backing::Emulated(_) => {
                storage.issue_write_backs(bytes);
                Ok(())
            }
        });
    }

    fn fence(&self) {
        drop(storage(Some(self.world), Storage::fence));
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn is_durable(&self) -> bool {
        matches!(self.backing, Backing::Dax(_))
    }
}

impl Drop for SimPersistent {
    fn drop(&mut self) {
        if let Backing::Dax(dax) = &self.backing {
            drop(storage(Some(self.world), |storage| storage.unmap_dax(dax)));
        }
    }
}
