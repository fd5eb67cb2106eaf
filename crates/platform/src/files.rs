//! Folders, files and shared mappings, with POSIX's rules on what is durable.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::sealed::Sealed;
use crate::{
    Bytes, IoQueue, Nanos, PciAddress, PciController, PersistentOptions, QueueOptions, RingOptions,
    Source,
};

/// The two empty or recovered folders that a run is given, each on its own device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Volumes<D> {
    /// For tables.
    pub data: D,
    /// For the log.
    pub wal: D,
}

impl<D> Volumes<D> {
    /// Pairs two folders.
    pub fn new(data: D, wal: D) -> Self {
        Self { data, wal }
    }
}

/// Produces a file's initial contents: given a multiple of 8 KiB as the offset, it fills 8 KiB.
pub type Fill = Arc<dyn Fn(u64, &mut [u8]) + Send + Sync>;

/// A flat folder. Names hold no path separator; one that does, or is empty, `.` or `..`, is
/// [`InvalidInput`](io::ErrorKind::InvalidInput).
///
/// Creating, renaming and removing are durable only after [`sync`](Self::sync).
pub trait Directory: Sealed + Clone + Send + Sync + 'static {
    /// What [`open`](Self::open) returns.
    type File;
    /// What [`open_ring`](Self::open_ring) returns.
    type Ring;

    /// Opens a file for reading and writing.
    fn open(&self, name: &str, options: OpenOptions) -> io::Result<Self::File>;
    /// Renames a file, replacing any file called `to`. Open handles stay valid.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a name. Open handles stay valid.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// The names of all files, sorted.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Makes the names durable.
    fn sync(&self) -> io::Result<()>;
    /// Claims the folder until the result is dropped. Meanwhile another claim, by any process, is
    /// [`ResourceBusy`](io::ErrorKind::ResourceBusy). The simulator, and a filesystem that has no
    /// locks, grant every claim.
    fn claim(&self) -> io::Result<Box<dyn Send + Sync>>;

    /// The multiple that the offsets and sizes of [direct](OpenOptions::direct) writes keep to here:
    /// a power of two. It is [`Unsupported`](io::ErrorKind::Unsupported) where there are none.
    fn direct_alignment(&self) -> io::Result<usize>;
    /// Sets up an io_uring for the calling thread, to write this folder's files.
    fn open_ring(&self, options: RingOptions) -> io::Result<Self::Ring>;

    /// Puts a new file in place as if it had been loaded before the run: durable, and not cached.
    /// `len` is a multiple of 8 KiB. A real machine writes it all; the simulator calls `fill` only
    /// for the parts that are read, and charges no time.
    fn preload(&self, name: &str, len: u64, fill: Fill) -> io::Result<()>;

    /// Reads the gauges of the cache and of the folder's device. It costs no simulated time.
    fn load(&self) -> Load;

    /// Takes an NVMe controller to keep the log on, in place of files. The simulator gives the
    /// log's device. A real machine gives the one at `address`, if its user has agreed to lose its
    /// contents. Otherwise it is [`Unsupported`](io::ErrorKind::Unsupported), with the remedy.
    /// While it is taken it is [`ResourceBusy`](io::ErrorKind::ResourceBusy).
    fn controller(&self, address: Option<PciAddress>) -> io::Result<Box<dyn PciController>>;
    /// Whether [`controller`](Self::controller) would be refused. It touches no device.
    fn check_controller(&self, address: Option<PciAddress>) -> io::Result<()>;
}

/// How much a machine's storage has to do. What the machine does not tell is `None`.
///
/// All but `dirty` are running totals for one device, whoever used it: take differences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// The dirty bytes in the whole machine's cache now.
    pub dirty: Option<Bytes>,
    /// Bytes read from the device.
    pub bytes_read: Option<Bytes>,
    /// Bytes written to it.
    pub bytes_written: Option<Bytes>,
    /// Flushes of its volatile cache.
    pub flushes: Option<u64>,
    /// The time during which it had a request in flight.
    pub busy: Option<Nanos>,
    /// The processor time of the kernel threads that poll and work for io_uring, on any device.
    pub ring_cpu: Option<Nanos>,
    /// The interrupts that the whole machine's processors have taken to flush their TLBs.
    pub tlb_shootdowns: Option<u64>,
}

/// How to open a file. The default opens an existing one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenOptions {
    /// Create the file if it is missing.
    pub create: bool,
    /// Make every write durable before it returns (`O_DSYNC`).
    pub data_sync: bool,
    /// Read and write past the page cache (`O_DIRECT`), which alone makes nothing durable. A write that is
    /// not [aligned](Directory::direct_alignment) is [`InvalidInput`](io::ErrorKind::InvalidInput).
    /// [Shared](Source::Shared) bytes are copied first, so that they can't change under the device.
    pub direct: bool,
}

impl OpenOptions {
    /// Sets [`create`](Self::create).
    #[must_use]
    pub fn create(self, create: bool) -> Self {
        Self { create, ..self }
    }

    /// Sets [`data_sync`](Self::data_sync).
    #[must_use]
    pub fn data_sync(self, data_sync: bool) -> Self {
        Self { data_sync, ..self }
    }

    /// Sets [`direct`](Self::direct).
    #[must_use]
    pub fn direct(self, direct: bool) -> Self {
        Self { direct, ..self }
    }
}

/// An open file.
pub trait File: Sealed + Send + Sync + 'static {
    /// What [`map`](Self::map) returns.
    type Mapping;
    /// What [`map_persistent`](Self::map_persistent) returns.
    type Persistent;

    /// The size in bytes.
    fn size(&self) -> io::Result<u64>;
    /// Reads until `buffer` is full or the file ends, and returns the count. Holes read as zeros.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
    /// Writes all of `source`, growing the file if need be.
    fn write_at(&self, offset: u64, source: Source<'_>) -> io::Result<()>;
    /// Makes the contents and the size durable (`fdatasync`).
    fn sync_data(&self) -> io::Result<()>;
    /// Makes the timestamps durable too (`fsync`).
    fn sync_all(&self) -> io::Result<()>;
    /// Starts writing the range's dirty pages and does not wait (`sync_file_range`). It is a hint,
    /// and promises no durability.
    fn start_writeback(&self, range: Range<u64>) -> io::Result<()>;
    /// Brings the whole file into the cache, as far as it fits, and waits for it.
    fn warm_cache(&self) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 20];
        let mut offsets = (0..self.size()?).step_by(buffer.len());
        offsets.try_for_each(|offset| self.read_at(offset, &mut buffer).map(drop))
    }
    /// Drops the clean, unmapped pages from the cache (`POSIX_FADV_DONTNEED`). It is a hint.
    fn drop_cache(&self) -> io::Result<()>;
    /// Maps the whole file, shared and writable, into the caller's process. The size must be a
    /// positive multiple of 8, or it is [`InvalidInput`](io::ErrorKind::InvalidInput).
    fn map(&self, options: MapOptions) -> io::Result<Self::Mapping>;
    /// As [`map`](Self::map), for a file on persistent memory. Any other is
    /// [`Unsupported`](io::ErrorKind::Unsupported), unless that is to be emulated.
    fn map_persistent(&self, options: PersistentOptions) -> io::Result<Self::Persistent>;
    /// Sets up an io_uring for the calling thread, to read and write this file. What the machine
    /// can't do is [`Unsupported`](io::ErrorKind::Unsupported), with the remedy.
    fn open_queue(&self, options: QueueOptions) -> io::Result<Box<dyn IoQueue>>;
}

/// How to map a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MapOptions {
    /// Take the read faults up front (`MAP_POPULATE`).
    pub populate: bool,
    /// What a fault on an uncached page reads (`madvise`).
    pub advice: Advice,
}

/// How a mapping will be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// A fault reads a window around its page.
    #[default]
    Normal,
    /// It reads only its page.
    Random,
    /// It reads a window from its page on.
    Sequential,
}

impl MapOptions {
    /// Sets [`populate`](Self::populate).
    #[must_use]
    pub fn populate(self, populate: bool) -> Self {
        Self { populate, ..self }
    }

    /// Sets [`advice`](Self::advice).
    #[must_use]
    pub fn advice(self, advice: Advice) -> Self {
        Self { advice, ..self }
    }
}

/// A shared mapping, coherent with the file's reads and writes. Dropping it unmaps it.
///
/// Bytes are copied in and out, since other threads change them meanwhile. Offsets and lengths of
/// loads and stores are multiples of 8 and lie within the mapping; anything else panics.
pub trait Mapping: Sealed + Send + Sync + 'static {
    /// The size in bytes.
    fn size(&self) -> usize;
    /// Copies bytes out, taking any page faults.
    fn load(&self, offset: usize, buffer: &mut [u8]);
    /// Copies bytes in, taking any page faults. The simulator charges for the copy.
    fn store(&self, offset: usize, bytes: &[u8]);
    /// Fails from the first page fault that the kernel refuses (`SIGBUS`), as it does on a full
    /// disk. That access and all later ones miss the file, so ask before relying on a load or a store.
    /// The simulator halts the run at the fault instead.
    fn check(&self) -> io::Result<()>;
    /// Makes the pages that the range touches durable (`msync`), whoever dirtied them. It fails
    /// whenever [`check`](Self::check) does.
    fn sync(&self, range: Range<usize>) -> io::Result<()>;
}
