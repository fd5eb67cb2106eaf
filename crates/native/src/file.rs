//! Real files.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    File, IoQueue, MapOptions, OpenOptions, PersistentOptions, QueueOptions, Source,
};

use crate::direct::{self, Alignment, DirectTrial};
use crate::mapping::WORD;
use crate::{NativeMapping, NativePersistent, context, os, ring};

/// An open file of [`Native`](crate::Native).
#[derive(Debug)]
pub struct NativeFile {
    file: fs::File,
    /// Where it was opened, for errors.
    path: PathBuf,
    /// If it is direct.
    alignment: Option<Alignment>,
}

impl NativeFile {
    pub(crate) fn open(
        path: PathBuf,
        options: OpenOptions,
        trial: &DirectTrial,
    ) -> io::Result<Self> {
        let (file, alignment) = attempt("open", &path, || {
            let mut flags = 0;
            if options.data_sync {
                // macOS has the flag, but leaves the data in the drive's cache.
                os::require_linux("a durable O_DSYNC")?;
                flags |= libc::O_DSYNC;
            }
            if options.direct {
                flags |= os::O_DIRECT.ok_or_else(|| os::unsupported("O_DIRECT needs Linux"))?;
            }
            let mut how = fs::File::options();
            how.read(true).write(true).create(options.create).custom_flags(flags);
            let file = how.open(&path).map_err(|error| match error.raw_os_error() {
                Some(libc::EINVAL) if options.direct => os::unsupported(direct::REFUSED),
                _ => error,
            })?;
            let alignment = options.direct.then(|| Alignment::of(&file, trial)).transpose()?;
            Ok((file, alignment))
        })?;
        Ok(Self { file, path, alignment })
    }

    pub(crate) fn create_new(path: PathBuf) -> io::Result<Self> {
        let file = attempt("create", &path, || fs::File::create_new(&path))?;
        Ok(Self { file, path, alignment: None })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn descriptor(&self) -> std::os::fd::RawFd {
        std::os::fd::AsRawFd::as_raw_fd(&self.file)
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_direct(&self) -> bool {
        self.alignment.is_some()
    }

    pub(crate) fn attempt<T>(
        &self,
        action: &str,
        call: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        attempt(action, &self.path, call)
    }

    pub(crate) fn check_alignment(&self, offset: u64, size: usize) -> io::Result<()> {
        self.alignment.map_or(Ok(()), |alignment| alignment.check(offset, size))
    }

    fn mappable_size(&self) -> io::Result<usize> {
        let size = self.file.metadata()?.len();
        if size == 0 || !size.is_multiple_of(WORD as u64) {
            let cause = format!("its size, {size}, is not a positive multiple of {WORD}");
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        size.try_into().map_err(|_| ErrorKind::FileTooLarge.into())
    }

    fn write_all<T>(&self, memory: &[T], mut bytes: Range<usize>, mut at: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            match os::write_at(&self.file, memory, bytes.clone(), at) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    bytes.start += count;
                    at += count as u64;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Sealed for NativeFile {}

impl File for NativeFile {
    type Mapping = NativeMapping;
    type Persistent = NativePersistent;

    fn size(&self) -> io::Result<u64> {
        attempt("measure", &self.path, || Ok(self.file.metadata()?.len()))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        attempt("read", &self.path, || {
            if let Some(alignment) = self.alignment {
                return alignment.read(&self.file, offset, buffer);
            }
            let mut filled = 0;
            while filled < buffer.len() {
                match self.file.read_at(&mut buffer[filled..], offset + filled as u64) {
                    Ok(0) => break,
                    Ok(count) => filled += count,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(filled)
        })
    }

    fn write_at(&self, offset: u64, source: Source<'_>) -> io::Result<()> {
        self.attempt("write", || {
            self.check_alignment(offset, source.size())?;
            match (self.alignment, &source) {
                (Some(alignment), _) => alignment.with_stable_bytes(&source, |bytes| {
                    self.write_all(bytes, 0..bytes.len(), offset)
                }),
                (None, Source::Slice(bytes)) => self.write_all(bytes, 0..bytes.len(), offset),
                (None, Source::Shared(shared, range)) => {
                    self.write_all(shared.words(0..shared.size()), range.clone(), offset)
                }
                _ => unreachable!("unknown kind of source"),
            }
        })
    }

    fn sync_data(&self) -> io::Result<()> {
        attempt("sync", &self.path, || self.file.sync_data())
    }

    fn sync_all(&self) -> io::Result<()> {
        attempt("sync", &self.path, || self.file.sync_all())
    }

    fn start_writeback(&self, range: Range<u64>) -> io::Result<()> {
        // To the kernel, a length of zero means the rest of the file.
        if range.is_empty() {
            return Ok(());
        }
        attempt("start writing back", &self.path, || {
            os::start_writeback(&self.file, range.start, range.end - range.start)
        })
    }

    fn drop_cache(&self) -> io::Result<()> {
        attempt("drop the cache of", &self.path, || os::drop_cache(&self.file))
    }

    fn map(&self, options: MapOptions) -> io::Result<NativeMapping> {
        self.attempt("map", || {
            NativeMapping::new(&self.file, &self.path, self.mappable_size()?, options)
        })
    }

    fn map_persistent(&self, options: PersistentOptions) -> io::Result<NativePersistent> {
        self.attempt("map", || {
            NativePersistent::new(&self.file, &self.path, self.mappable_size()?, options)
        })
    }

    fn open_queue(&self, options: QueueOptions) -> io::Result<Box<dyn IoQueue>> {
        self.attempt("set up a ring for", || {
            let (file, path) = (self.file.try_clone()?, self.path.clone());
            ring::open_queue(Self { file, path, alignment: self.alignment }, options)
        })
    }
}

/// Calls the filesystem, unless the run is over. An error keeps its kind, and gains the path.
pub(crate) fn attempt<T>(
    action: &str,
    path: &Path,
    call: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    context::unwind_if_halted();
    call().map_err(|cause| {
        if is_full(&cause) {
            context::note_full_disk();
        }
        io::Error::new(cause.kind(), format!("cannot {action} {}: {cause}", path.display()))
    })
}

/// Whether the filesystem, or the user's quota on it, has no space left.
pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
