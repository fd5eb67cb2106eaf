//! The control file, which says where recovery starts.
//!
//! | Offset | Size | Field |
//! |---|---|---|
//! | 0 | 4 | `FCTL` |
//! | 4 | 4 | the format's version, which is also that of the engine's records |
//! | 8 | 8 | the redo pointer of the last complete checkpoint |
//! | 16 | 8 | the end of that checkpoint's record, or zero in a new database |
//! | 24 | 4 | the next xid at that time |
//! | 28 | 12 | the three settings that must not change |
//! | 40 | 4 | 1 if pages have checksums, or else 0 |
//! | 44 | 4 | a checksum of the relations' names and columns, which format 1 lacks |
//! | 48 | 4 | CRC-32C of all before |

use std::io::{self, ErrorKind};
use std::sync::Arc;

use crc32c::crc32c;
use flushlab_clog::Xid;
use flushlab_platform::{Directory, File, OpenOptions, Platform, Source};
use flushlab_wal::Lsn;

use crate::config::Config;
use crate::events;
use crate::page::PAGE_SIZE;
use crate::redo::codec::{Decoder, Encode};
use crate::schema::{Schema, pgbench};

const NAME: &str = "control";
const TEMPORARY: &str = "control.tmp";
const MAGIC: &[u8] = b"FCTL";
const VERSION: u32 = 2;
const SIZE: usize = 52;

pub(crate) struct ControlFile {
    pub redo: Lsn,
    pub checkpoint_end: Lsn,
    pub next_xid: Xid,
    pub has_checksums: bool,
}

impl ControlFile {
    /// Puts a new database's in place, as part of its loading.
    pub(crate) fn preload<P: Platform>(
        &self,
        directory: &P::Directory,
        config: &Config,
    ) -> io::Result<()> {
        let mut page = self.encode(config);
        page.resize(PAGE_SIZE, 0);
        directory.preload(
            NAME,
            PAGE_SIZE as u64,
            Arc::new(move |_, bytes| bytes.copy_from_slice(&page)),
        )
    }

    /// Replaces the file, so that a crash leaves either the old one or the new one whole.
    pub(crate) fn replace<P: Platform>(
        &self,
        directory: &P::Directory,
        config: &Config,
        fsync: bool,
    ) -> io::Result<()> {
        let sync = |sync: &dyn Fn() -> io::Result<()>| match fsync {
            true => P::waiting(events::CONTROL_FILE_SYNC, sync),
            false => Ok(()),
        };
        let replace = || {
            let file = directory.open(TEMPORARY, OpenOptions::default().create(true))?;
            file.write_at(0, Source::Slice(&self.encode(config)))?;
            sync(&|| file.sync_all())?;
            directory.rename(TEMPORARY, NAME)?;
            sync(&|| directory.sync())
        };
        P::waiting(events::CONTROL_FILE_WRITE, replace).map_err(blame)
    }

    /// Also says whether it is in format 1. It refuses a damaged file, a newer format, and a database
    /// that `config` does not describe.
    pub(super) fn read<P: Platform>(
        directory: &P::Directory,
        config: &Config,
    ) -> io::Result<(Self, bool)> {
        let mut bytes = [0; SIZE];
        let read = || directory.open(NAME, OpenOptions::default())?.read_at(0, &mut bytes);
        let size = P::waiting(events::CONTROL_FILE_READ, read).map_err(blame)?;
        let decoded = Self::decode(&bytes[..size], config);
        let decoded = decoded.unwrap_or_else(|| Err("the file is damaged".to_owned()));
        decoded.map_err(|cause| blame(io::Error::new(ErrorKind::InvalidData, cause)))
    }

    fn encode(&self, config: &Config) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(SIZE);
        bytes
            .put(MAGIC)
            .u32(VERSION)
            .u64(self.redo.0)
            .u64(self.checkpoint_end.0)
            .u32(self.next_xid.0);
        for (_, value) in fixed_settings(config) {
            bytes.u32(value);
        }
        bytes.u32(self.has_checksums.into()).u32(config.schema.fingerprint());
        let checksum = crc32c(&bytes);
        bytes.u32(checksum);
        bytes
    }

    /// `None` if it is damaged.
    fn decode(bytes: &[u8], config: &Config) -> Option<Result<(Self, bool), String>> {
        let mut input = Decoder(bytes.strip_prefix(MAGIC)?);
        // Another format may keep its checksum elsewhere.
        let version = input.u32()?;
        if !(1..=VERSION).contains(&version) {
            return Some(Err(format!(
                "the database is in format {version}, and this flushlab reads only up to format {VERSION}"
            )));
        }
        let (redo, checkpoint_end) = (Lsn(input.u64()?), Lsn(input.u64()?));
        let (next_xid, mut stored) = (Xid(input.u32()?), Decoder(input.take(12)?));
        let control = Self { redo, checkpoint_end, next_xid, has_checksums: input.u32()? != 0 };
        let fingerprint = if version == 1 { pgbench_fingerprint(config) } else { input.u32()? };
        if crc32c(&bytes[..bytes.len() - input.0.len()]) != input.u32()? {
            return None;
        }
        let changed =
            fixed_settings(config).into_iter().find(|&(_, value)| stored.u32() != Some(value));
        let changed = changed.map(|(key, _)| key);
        let changed =
            changed.or((fingerprint != config.schema.fingerprint()).then_some("workload.setup"));
        Some(changed.map_or(Ok((control, version == 1)), |key| {
            Err(format!("the database was made with another {key}"))
        }))
    }
}

/// The settings under which the files mean what they do. The log checks its own.
fn fixed_settings(config: &Config) -> [(&'static str, u32); 3] {
    [
        ("workload.scale", config.tables.scale),
        (
            "workload.accounts",
            (u64::from(config.tables.account_count()) / config.shrink).max(1) as u32,
        ),
        ("workload.logged", config.tables.logged.into()),
    ]
}

/// Format 1 had only pgbench's tables.
fn pgbench_fingerprint(config: &Config) -> u32 {
    Schema::plain(pgbench::tables(&config.tables)).fingerprint()
}

fn blame(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{NAME}: {error}"))
}
