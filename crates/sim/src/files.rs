//! Folders, files and mappings: handles into the storage model.

use std::io::{Error, ErrorKind, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    Directory, File, Fill, Layer, Load, MapOptions, Mapping, OpenOptions, PciAddress,
    PciController, Platform, Source, Threads,
};
use flushlab_storage::{Heard, Host, InodeId, MappingId, Storage, Volume};

use crate::Sim;
use crate::host::SimHost;
use crate::pci::SimController;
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

    fn open(&self, name: &str, options: OpenOptions) -> Result<SimFile> {
        let inode = storage(None, |storage| storage.open(self.0, name, options.create))??;
        let errors = ErrorCursor::at(storage(None, |storage| storage.heard(inode))?);
        let world = with_world(|world| world.id);
        Ok(SimFile { world, inode, data_sync: options.data_sync, errors })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        storage(None, |storage| storage.rename(self.0, from, to))?
    }

    fn remove(&self, name: &str) -> Result<()> {
        storage(None, |storage| storage.remove(self.0, name))?
    }

    fn list(&self) -> Result<Vec<String>> {
        storage(None, |storage| storage.list(self.0))
    }

    fn sync(&self) -> Result<()> {
        storage(None, |storage| storage.sync_folder(self.0))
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
struct ErrorCursor(AtomicU32);

impl ErrorCursor {
    fn at(heard: Heard) -> Self {
        Self(AtomicU32::new(heard.0))
    }

    fn heard(&self) -> Heard {
        Heard(self.0.load(Relaxed))
    }

    fn collect(&self, storage: &Storage<SimHost>, inode: InodeId) -> Result<()> {
        let mut heard = self.heard();
        let result = storage.collect_error(inode, &mut heard);
        self.0.store(heard.0, Relaxed);
        result
    }
}

/// A simulated open file.
#[derive(Debug)]
pub struct SimFile {
    world: u64,
    inode: InodeId,
    data_sync: bool,
    errors: ErrorCursor,
}

impl SimFile {
    fn call<T>(&self, call: impl FnOnce(&Storage<SimHost>, InodeId) -> T) -> Result<T> {
        storage(Some(self.world), |storage| call(storage, self.inode))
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

    fn size(&self) -> Result<u64> {
        self.call(Storage::size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.call(|storage, inode| storage.read(inode, offset, buffer))
    }

    fn write_at(&self, offset: u64, source: Source<'_>) -> Result<()> {
        if offset.saturating_add(source.size() as u64) > LARGEST_FILE {
            return Err(Error::new(ErrorKind::FileTooLarge, "a file holds at most 16 TiB"));
        }
        self.call(|storage, inode| {
            let mut done = 0;
            loop {
                let end =
                    done + storage.taken_of_write(inode, source.size() - done, SHORT_WRITE_UNIT);
                storage.write(
                    inode,
                    offset + done as u64,
                    &source.part(done..end),
                    self.data_sync,
                )?;
                if self.data_sync {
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
        let size = self.size()? as usize;
        if size == 0 || !size.is_multiple_of(8) {
            let cause = format!("a file of {size} bytes can't be mapped in whole words");
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        let id = self.call(|storage, inode| storage.map(inode, size, options.populate))?;
        let errors = ErrorCursor::at(self.errors.heard());
        Ok(SimMapping { world: self.world, inode: self.inode, id, size, errors })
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

impl SimMapping {
    fn check(&self, offset: usize, len: usize) {
        assert!((offset | len).is_multiple_of(8), "a mapping is accessed in whole words");
        assert!(
            offset.checked_add(len).is_some_and(|end| end <= self.size),
            "past the mapping's end"
        );
    }
}

impl Sealed for SimMapping {}

impl Mapping for SimMapping {
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, offset: usize, buffer: &mut [u8]) {
        self.check(offset, buffer.len());
        drop(storage(Some(self.world), |storage| storage.load(self.id, offset, buffer)));
    }

    fn store(&self, offset: usize, bytes: &[u8]) {
        self.check(offset, bytes.len());
        let stored = storage(Some(self.world), |storage| storage.store(self.id, offset, bytes));
        if let Ok(Err(error)) = stored {
            Sim::halt(&format!("bus error in a store to a mapped file: {error}"));
        }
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
