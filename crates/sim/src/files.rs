//! Folders, files and mappings: handles into the storage model.

use std::io::{Error, ErrorKind, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    Directory, File, Fill, IoQueue, Layer, Load, MapOptions, Mapping, OpenOptions, PciAddress,
    PciController, PersistentOptions, Platform, QueueOptions, RingOptions, Source, Threads, Work,
};
use flushlab_storage::{ErrorSequence, Host, InodeId, MappingId, Storage, Volume};

use crate::Sim;
use crate::host::SimHost;
use crate::pci::SimController;
use crate::persistent::SimPersistent;
use crate::ring::{SimQueue, SimRing};
use crate::world::{if_alive, with_world};

const WHOLE_FILE: Range<u64> = 0..u64::MAX;
/// ext4's limit with blocks of 4 KiB.
const LARGEST_FILE: u64 = 1 << 44;
/// A write that is cut short stops at a multiple of this.
const SHORT_WRITE_UNIT: usize = 512;

impl Platform for Sim {
    type Directory = SimDirectory;
    type File = SimFile;
    type Mapping = SimMapping;
    type Ring = SimRing;
    type Persistent = SimPersistent;

    fn page_size() -> usize {
        flushlab_storage::PAGE
    }
}

/// Calls the storage model, unless the world is dead or is not the handle's `owner`.
pub(crate) fn storage<T>(
    owner: Option<u64>,
    call: impl FnOnce(&Storage<SimHost>) -> T,
) -> Result<T> {
    let usable = if_alive(|world| {
        (!world.is_dying() && owner.is_none_or(|id| id == world.id)).then(|| {
            let outer = SimHost::book(Some(Layer::Filesystem));
            let result = call(&world.storage);
            SimHost::book(outer);
            result
        })
    });
    usable.flatten().ok_or_else(|| Error::other("the simulation has ended"))
}

/// A simulated folder.
#[derive(Clone, Debug)]
pub struct SimDirectory(pub(crate) Volume);

impl Sealed for SimDirectory {}

impl Directory for SimDirectory {
    type File = SimFile;
    type Ring = SimRing;

    fn open(&self, name: &str, options: OpenOptions) -> Result<SimFile> {
        if options.direct {
            self.direct_alignment()?;
        }
        let inode = storage(None, |storage| storage.open(self.0, name, options.create))??;
        let errors = ErrorCursor::at(storage(None, |storage| storage.errors_reported(inode))?);
        let world = with_world(|world| world.id);
        Ok(SimFile { world, volume: self.0, inode, options, errors })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        storage(None, |storage| storage.rename(self.0, from, to))?
    }

    fn remove(&self, name: &str) -> Result<()> {
        storage(None, |storage| storage.remove(self.0, name))?
    }

    fn claim(&self) -> Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    fn list(&self) -> Result<Vec<String>> {
        storage(None, |storage| storage.list(self.0))
    }

    fn sync(&self) -> Result<()> {
        storage(None, |storage| storage.sync_folder(self.0))
    }

    fn direct_alignment(&self) -> Result<usize> {
        storage(None, Storage::direct_alignment)?
    }

    fn open_ring(&self, options: RingOptions) -> Result<SimRing> {
        SimRing::new(self.0, options)
    }

    fn preload(&self, name: &str, len: u64, fill: Fill) -> Result<()> {
        storage(None, |storage| storage.preload(self.0, name, len, fill))?
    }

    fn load(&self) -> Load {
        storage(None, |storage| storage.gauges(self.0)).unwrap_or_default()
    }

    fn controller(&self, _: Option<PciAddress>) -> Result<Box<dyn PciController>> {
        SimController::claim()
    }

    fn check_controller(&self, _: Option<PciAddress>) -> Result<()> {
        storage(None, Storage::check_controller)?
    }
}

/// Which of its file's failed writes a handle has reported.
#[derive(Debug)]
pub(crate) struct ErrorCursor(AtomicU32);

impl ErrorCursor {
    fn at(sequence: ErrorSequence) -> Self {
        Self(AtomicU32::new(sequence.0))
    }

    fn sequence(&self) -> ErrorSequence {
        ErrorSequence(self.0.load(Relaxed))
    }

    pub(crate) fn collect(&self, storage: &Storage<SimHost>, inode: InodeId) -> Result<()> {
        let mut sequence = self.sequence();
        let result = storage.collect_error(inode, &mut sequence);
        self.0.store(sequence.0, Relaxed);
        result
    }
}

/// A simulated open file.
#[derive(Debug)]
pub struct SimFile {
    pub(crate) world: u64,
    pub(crate) volume: Volume,
    inode: InodeId,
    pub(crate) options: OpenOptions,
    pub(crate) errors: ErrorCursor,
}

impl SimFile {
    pub(crate) fn call<T>(&self, call: impl FnOnce(&Storage<SimHost>, InodeId) -> T) -> Result<T> {
        storage(Some(self.world), |storage| call(storage, self.inode))
    }

    /// Another handle, which keeps the file open by itself.
    fn duplicate(&self) -> Result<Self> {
        self.call(Storage::retain)?;
        Ok(Self { errors: ErrorCursor::at(self.errors.sequence()), ..*self })
    }

    /// Refuses a write that the file can't take, and returns the multiple at which it could stop short.
    pub(crate) fn check_write(&self, offset: u64, size: usize) -> Result<usize> {
        if offset.saturating_add(size as u64) > LARGEST_FILE {
            return Err(Error::new(ErrorKind::FileTooLarge, "a file holds at most 16 TiB"));
        }
        if !self.options.direct {
            return Ok(SHORT_WRITE_UNIT);
        }
        let block = self.call(|storage, _| storage.direct_alignment())??;
        if !(offset | size as u64).is_multiple_of(block as u64) {
            let cause = format!("{size} bytes at {offset} are not whole blocks of {block}");
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        Ok(block)
    }

    fn mappable_size(&self) -> Result<usize> {
        let size = self.size()? as usize;
        if size == 0 || !size.is_multiple_of(8) {
            let cause = format!("a file of {size} bytes can't be mapped in whole words");
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        Ok(size)
    }

    fn sync(&self, with_timestamps: bool) -> Result<()> {
        self.call(|storage, inode| {
            storage.sync(inode, WHOLE_FILE, with_timestamps);
            self.errors.collect(storage, inode)
        })?
    }
}

impl Sealed for SimFile {}

impl File for SimFile {
    type Mapping = SimMapping;
    type Persistent = SimPersistent;

    fn size(&self) -> Result<u64> {
        self.call(Storage::size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let read = if self.options.direct { Storage::read_direct } else { Storage::read };
        self.call(|storage, inode| read(storage, inode, offset, buffer))
    }

    fn write_at(&self, offset: u64, source: Source<'_>) -> Result<()> {
        let unit = self.check_write(offset, source.size())?;
        let OpenOptions { direct, data_sync, .. } = self.options;
        if direct && matches!(source, Source::Shared(..)) {
            Sim::charge(Work::Copy(source.size()));
        }
        let write = if direct { Storage::write_direct } else { Storage::write };
        self.call(|storage, inode| {
            let mut done = 0;
            loop {
                let end = done + storage.taken_of_write(inode, source.size() - done, unit);
                write(storage, inode, offset + done as u64, &source.part(done..end), data_sync)?;
                if direct || data_sync {
                    self.errors.collect(storage, inode)?;
                }
                if end == source.size() {
                    return Ok(());
                }
                done = end;
            }
        })?
    }

    fn sync_data(&self) -> Result<()> {
        self.sync(false)
    }

    fn sync_all(&self) -> Result<()> {
        self.sync(true)
    }

    fn start_writeback(&self, range: Range<u64>) -> Result<()> {
        self.call(|storage, inode| storage.start_writeback(inode, range))
    }

    fn warm_cache(&self) -> Result<()> {
        self.call(Storage::warm_cache)
    }

    fn drop_cache(&self) -> Result<()> {
        self.call(Storage::drop_cache)
    }

    fn map(&self, options: MapOptions) -> Result<SimMapping> {
        let size = self.mappable_size()?;
        let id = self.call(|storage, inode| storage.map(inode, size, options))?;
        let errors = ErrorCursor::at(self.errors.sequence());
        Ok(SimMapping { world: self.world, inode: self.inode, id, size, errors })
    }

    fn map_persistent(&self, options: PersistentOptions) -> Result<SimPersistent> {
        SimPersistent::new(self, self.mappable_size()?, options)
    }

    fn open_queue(&self, options: QueueOptions) -> Result<Box<dyn IoQueue>> {
        Ok(Box::new(SimQueue::new(self.duplicate()?, options)?))
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        // It fails only once the world has ended, and then there is nothing to close.
        drop(self.call(Storage::close));
    }
}

/// A simulated shared mapping. Once its world has ended, loads and stores do nothing.
///
/// A store that finds the device full halts the run, as `SIGBUS` would.
#[derive(Debug)]
pub struct SimMapping {
    world: u64,
    inode: InodeId,
    id: MappingId,
    size: usize,
    errors: ErrorCursor,
}

pub(crate) fn check_words(offset: usize, len: usize, size: usize) {
    assert!((offset | len).is_multiple_of(8), "a mapping is accessed in whole words");
    assert!(offset.checked_add(len).is_some_and(|end| end <= size), "past the mapping's end");
}

impl Sealed for SimMapping {}

impl Mapping for SimMapping {
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, offset: usize, buffer: &mut [u8]) {
        check_words(offset, buffer.len(), self.size);
        drop(storage(Some(self.world), |storage| storage.load(self.id, offset, buffer)));
    }

    fn store(&self, offset: usize, bytes: &[u8]) {
        check_words(offset, bytes.len(), self.size);
        let stored = storage(Some(self.world), |storage| storage.store(self.id, offset, bytes));
        if let Ok(Err(error)) = stored {
            Sim::halt(&format!("bus error in a store to a mapped file: {error}"));
        }
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn sync(&self, range: Range<usize>) -> Result<()> {
        let range = range.start as u64..range.end as u64;
        storage(Some(self.world), |storage| {
            storage.sync(self.inode, range, false);
            self.errors.collect(storage, self.inode)
        })?
    }
}

impl Drop for SimMapping {
    fn drop(&mut self) {
        drop(storage(Some(self.world), |storage| storage.unmap(self.id)));
    }
}
