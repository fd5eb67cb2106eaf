//! Real folders.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    Directory, File, Fill, Load, OpenOptions, PciAddress, PciController, RingOptions, Source,
};

use crate::direct::{Alignment, DirectTrial};
use crate::file::attempt;
use crate::pci::{self, Consent, PciBus};
use crate::{NativeFile, NativeRing};

/// PostgreSQL writes tables a page at a time, and the kernel sizes a file's folios by its writes.
const PRELOAD_PIECE: usize = 8192;

/// A folder of [`Native`](crate::Native).
#[derive(Clone, Debug)]
pub struct NativeDirectory {
    path: Arc<Path>,
    direct_trial: Arc<DirectTrial>,
    pub(crate) consent: Option<Consent>,
}

impl NativeDirectory {
    /// Opens a folder that exists, for use outside a [`NativeRun`](crate::NativeRun).
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        attempt("open the folder", path, || {
            let path = path.canonicalize()?;
            if !path.is_dir() {
                return Err(ErrorKind::NotADirectory.into());
            }
            let direct_trial = Arc::new(DirectTrial::new(&path));
            Ok(Self { path: path.into(), direct_trial, consent: None })
        })
    }

    /// Agrees that a log in this folder may take the NVMe controller at `address`, and **destroy
    /// its contents**. A log that was left there in this way is continued.
    #[must_use]
    pub fn destroying_nvme(self, address: PciAddress) -> Self {
        Self { consent: Some(Consent { address, owner: 0 }), ..self }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn path_of(&self, name: &str) -> io::Result<PathBuf> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '\\', '\0']) {
            let cause = format!("{name:?} cannot name a file in {}", self.path.display());
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        Ok(self.path.join(name))
    }
}

impl Sealed for NativeDirectory {}

impl Directory for NativeDirectory {
    type File = NativeFile;
    type Ring = NativeRing;

    fn open(&self, name: &str, options: OpenOptions) -> io::Result<NativeFile> {
        NativeFile::open(self.path_of(name)?, options, &self.direct_trial)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (from, to) = (self.path_of(from)?, self.path_of(to)?);
        attempt("rename", &from, || fs::rename(&from, to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path_of(name)?;
        attempt("remove", &path, || fs::remove_file(&path))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        attempt("list", &self.path, || {
            let mut names = Vec::new();
            for entry in fs::read_dir(&self.path)? {
                let entry = entry?;
                // The root of a filesystem holds `lost+found`, which is no file.
                if !entry.file_type()?.is_dir() {
                    names.push(entry.file_name().to_string_lossy().into_owned());
                }
            }
            names.sort();
            Ok(names)
        })
    }

    fn sync(&self) -> io::Result<()> {
        attempt("sync", &self.path, || fs::File::open(&self.path)?.sync_all())
    }

    fn claim(&self) -> io::Result<Box<dyn Send + Sync>> {
        attempt("claim", &self.path, || {
            let folder = fs::File::open(&self.path)?;
            if let Err(fs::TryLockError::WouldBlock) = folder.try_lock() {
                return Err(io::Error::new(ErrorKind::ResourceBusy, "it is in use"));
            }
            Ok(Box::new(folder) as _)
        })
    }

    fn direct_alignment(&self) -> io::Result<usize> {
        // Only a regular file has one. This one has no name.
        attempt("write directly in", &self.path, || {
            Ok(Alignment::of(&tempfile::tempfile_in(&self.path)?, &self.direct_trial)?.block)
        })
    }

    fn open_ring(&self, options: RingOptions) -> io::Result<NativeRing> {
        attempt("set up a ring for", &self.path, || NativeRing::new(&self.path, options))
    }

    fn preload(&self, name: &str, len: u64, fill: Fill) -> io::Result<()> {
        let path = self.path_of(name)?;
        if !len.is_multiple_of(PRELOAD_PIECE as u64) {
            let cause = format!("cannot preload {name}: {len} bytes are not a multiple of 8 KiB");
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        let file = NativeFile::create_new(path)?;
        for offset in (0..len).step_by(PRELOAD_PIECE) {
            let mut piece = [0; PRELOAD_PIECE];
            fill(offset, &mut piece);
            file.write_at(offset, Source::Slice(&piece))?;
        }
        file.sync_all()?;
        file.drop_cache()?;
        self.sync()
    }

    fn load(&self) -> Load {
        crate::load::of(&self.path)
    }

    fn controller(&self, address: Option<PciAddress>) -> io::Result<Box<dyn PciController>> {
        pci::open(address, self.consent)
    }

    fn check_controller(&self, address: Option<PciAddress>) -> io::Result<()> {
        PciBus::of_host().admit(address, self.consent.map(|consent| consent.address)).map(drop)
    }
}
