//! io_uring and persistent memory: handles into the storage model.

use std::io::{Error, ErrorKind, Result};
use std::ops::Range;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    File, IoRing, MapOptions, Mapping, PersistentMemory, PersistentOptions, RingOptions, Source,
    Threads, Work,
};
use flushlab_storage::{Chain, DaxMapping, Storage};

use crate::Sim;
use crate::files::{SimFile, SimMapping, check_words, storage};
use crate::host::SimHost;

/// A simulated io_uring.
#[derive(Debug)]
pub struct SimRing {
    options: RingOptions,
    buffer: Vec<u8>,
}

impl SimRing {
    pub(crate) fn new(options: RingOptions) -> Self {
        Self { options, buffer: vec![0; options.buffer_size] }
    }

    fn run(&self, file: &SimFile, write: Option<(u64, Vec<u8>)>, sync: bool) -> Result<()> {
        let options = file.options;
        if self.options.poll_completions && (sync || !options.direct) {
            let cause = "a polled ring takes only direct writes, and no sync";
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        file.call(|storage, inode| {
            storage.run_chain(Chain::new(inode, options, write, sync), self.options)?;
            let has_waited = sync || options.direct || options.data_sync;
            if has_waited { file.errors.collect(storage, inode) } else { Ok(()) }
        })?
    }
}

impl Sealed for SimRing {}

impl IoRing for SimRing {
    type File = SimFile;

    fn stage(&mut self, offset: usize, source: Source<'_>) {
        source.copy_to(0, &mut self.buffer[offset..offset + source.size()]);
        Sim::charge(Work::Copy(source.size()));
    }

    fn write(
        &mut self,
        file: &SimFile,
        offset: u64,
        part: Range<usize>,
        then_sync: bool,
    ) -> Result<usize> {
        let unit = file.check_write(offset, part.len())?;
        let taken = file.call(|storage, inode| storage.taken_of_write(inode, part.len(), unit))?;
        let bytes = self.buffer[part.clone()][..taken].to_vec();
        self.run(file, Some((offset, bytes)), then_sync && taken == part.len()).map(|()| taken)
    }

    fn sync_data(&mut self, file: &SimFile) -> Result<()> {
        self.run(file, None, true)
    }
}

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
        let backing = match file.call(|storage, inode| storage.map_dax(inode, size))? {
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
