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
//! | 44 | 4 | CRC-32C of all before |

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
use crate::relation::Table;

const NAME: &str = "control";
const TEMPORARY: &str = "control.tmp";
const MAGIC: &[u8] = b"FCTL";
const VERSION: u32 = 1;
const SIZE: usize = 48;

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

    /// Refuses a damaged file, another format, and a database that `config` does not describe.
    pub(super) fn read<P: Platform>(directory: &P::Directory, config: &Config) -> io::Result<Self> {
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
        bytes.u32(self.has_checksums.into());
        let checksum = crc32c(&bytes);
        bytes.u32(checksum);
        bytes
    }

    /// `None` if it is damaged.
    fn decode(bytes: &[u8], config: &Config) -> Option<Result<Self, String>> {
        let mut input = Decoder(bytes.strip_prefix(MAGIC)?);
        // Another format may keep its checksum elsewhere.
        let version = input.u32()?;
        if version != VERSION {
            return Some(Err(format!(
                "the database is in format {version}, and this flushlab reads only format {VERSION}"
            )));
        }
        let (redo, checkpoint_end) = (Lsn(input.u64()?), Lsn(input.u64()?));
        let (next_xid, mut stored) = (Xid(input.u32()?), Decoder(input.take(12)?));
        let control = Self { redo, checkpoint_end, next_xid, has_checksums: input.u32()? != 0 };
        if input.u32()? != crc32c(&bytes[..SIZE - 4]) {
            return None;
        }
        let changed =
            fixed_settings(config).into_iter().find(|&(_, value)| stored.u32() != Some(value));
        Some(changed.map_or(Ok(control), |(key, _)| {
            Err(format!("the database was made with another {key}"))
        }))
    }
}

/// The settings under which the files mean what they do. The log checks its own.
fn fixed_settings(config: &Config) -> [(&'static str, u32); 3] {
    [
        ("workload.scale", config.schema.rows(Table::Branches)),
        ("workload.accounts", config.schema.rows(Table::Accounts)),
        ("workload.logged", config.tables.logged.into()),
    ]
}

fn blame(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{NAME}: {error}"))
}
