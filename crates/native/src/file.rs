//! Real files.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{File, MapOptions, OpenOptions, Source};

use crate::mapping::WORD;
use crate::{NativeMapping, context, os};

/// An open file of [`Native`](crate::Native).
#[derive(Debug)]
pub struct NativeFile {
    file: fs::File,
    /// Where it was opened, for errors.
    path: PathBuf,
}

impl NativeFile {
    pub(crate) fn open(path: PathBuf, options: OpenOptions) -> io::Result<Self> {
        let file = attempt("open", &path, || {
            let mut how = fs::File::options();
            how.read(true).write(true).create(options.create);
            if options.data_sync {
                // macOS has the flag, but leaves the data in the drive's cache.
                os::require_linux("a durable O_DSYNC")?;
                how.custom_flags(libc::O_DSYNC);
            }
            how.open(&path)
        })?;
        Ok(Self { file, path })
    }

    pub(crate) fn create_new(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: attempt("create", &path, || fs::File::create_new(&path))?, path })
    }

    fn write_all<T>(&self, memory: &[T], mut bytes: Range<usize>, mut at: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            match os::write_at(&self.file, memory, bytes.clone(), at) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => (bytes.start, at) = (bytes.start + count, at + count as u64),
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

    fn size(&self) -> io::Result<u64> {
        attempt("measure", &self.path, || Ok(self.file.metadata()?.len()))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        attempt("read", &self.path, || {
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
        attempt("write", &self.path, || match source {
            Source::Slice(bytes) => self.write_all(bytes, 0..bytes.len(), offset),
            Source::Shared(shared, range) => {
                self.write_all(shared.words(0..shared.size()), range, offset)
            }
            _ => Err(io::Error::new(ErrorKind::Unsupported, "unknown kind of source")),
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
        let size = self.size()?;
        attempt("map", &self.path, || {
            if size == 0 || !size.is_multiple_of(WORD as u64) {
                let cause = format!("its size, {size}, is not a positive multiple of {WORD}");
                return Err(io::Error::new(ErrorKind::InvalidInput, cause));
            }
            let size = size.try_into().map_err(|_| ErrorKind::FileTooLarge)?;
            NativeMapping::new(&self.file, &self.path, size, options)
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
        io::Error::new(cause.kind(), format!("cannot {action} {}: {cause}", path.display()))
    })
}
