//! Starting again after a crash.
//!
//! Recovery redoes the log from the last checkpoint, and ends with a checkpoint of its own. It undoes
//! nothing: a transaction without a commit record never reaches the commit log, so nobody sees its
//! rows. Until that checkpoint replaces the control file, a crash only makes it start over.

mod control;
mod replay;
mod upgrade;

use std::io;

pub(crate) use control::ControlFile;
use flushlab_platform::{Platform, Volumes};
use flushlab_wal::Reader;
use replay::Replay;
use serde::{Deserialize, Serialize};

use crate::buffers::{Files, Pool};
use crate::checkpointer;
use crate::config::Config;
use crate::database::{Database, Log};
use crate::redo::{Dialect, VERSION_1};
use crate::relation::Kind;
use crate::strategies::Strategies;

/// What one recovery did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recovery {
    /// Records read from the redo pointer on.
    pub records: u64,
    /// Pages restored from their images.
    pub images: u64,
    /// Pages that failed their checksum, and were rebuilt from the log.
    pub repaired_pages: u64,
    /// Splits of index pages redone.
    pub index_splits: u64,
    /// Leaves that vacuum took out of an index, likewise.
    pub removed_leaves: u64,
    /// Deletions of rows redone.
    pub deletes: u64,
    /// Pages on which vacuum freed line pointers, likewise.
    pub vacuumed_pages: u64,
    /// Records of aborts read.
    pub aborts: u64,
    /// Commits put into the commit log.
    pub commits: u64,
    /// Pages added to the commit log.
    pub clog_pages: u64,
}

/// Opens what a crash left in two directories. Unlogged tables go back to how they were loaded.
///
/// A damaged control file, a [damaged log](flushlab_wal::Damage), a newer format and other
/// tables are refused before anything is changed.
pub fn recover<P: Platform>(
    mut config: Config,
    strategies: &Strategies<P>,
    volumes: Volumes<P::Directory>,
) -> io::Result<(Database<P>, Recovery)> {
    config.schema.load().map_err(io::Error::other)?;
    let (control, is_format_1) = ControlFile::read::<P>(&volumes.data, &config)?;
    // As in PostgreSQL, a database keeps the choice that it was made with.
    config.buffers.checksums = control.has_checksums;
    check_log(&config, strategies, &volumes, &control)?;
    let log = Log::open(&config, strategies, &volumes)?;
    let is_obsolete = |relation| is_format_1 && config.schema.file(relation).kind == Kind::Index;
    let pool = Pool::new(Files::open(&volumes.data, &config, is_obsolete)?, &config);

    let dialect = if is_format_1 { VERSION_1 } else { Dialect::CURRENT };
    let replay = Replay::pages(&log.wal, &pool, &control, dialect, is_obsolete)?;
    log.transactions.skip_to(replay.next_xid);
    let clog =
        log.open_clog(&config, strategies, &volumes.data, replay.unwritten_xids(&control))?;
    let recovery = replay.statuses(&clog)?;

    let database = Database::assemble(config, strategies, volumes.data, (log, clog, pool), false)?;
    if is_format_1 {
        upgrade::rebuild_indexes(&database)?;
    }
    checkpointer::at_once(&database)?;
    Ok((database, recovery))
}

/// Refuses a damaged log before anything is changed. The control file adds to what the log knows of
/// itself: the checkpoint's record was durable, and the log must reach back to the redo pointer.
fn check_log<P: Platform>(
    config: &Config,
    strategies: &Strategies<P>,
    volumes: &Volumes<P::Directory>,
    control: &ControlFile,
) -> io::Result<()> {
    let ControlFile { redo, checkpoint_end, .. } = *control;
    let directory = volumes.wal.clone();
    Reader::open_durable(&strategies.wal, directory, &config.settings, Some(redo), checkpoint_end)
        .map(drop)
}
