//! Starting again after a crash.
//!
//! Recovery redoes the log from the last checkpoint, and ends with a checkpoint of its own. It undoes
//! nothing: a transaction without a commit record never reaches the commit log, so nobody sees its
//! rows. Until that checkpoint replaces the control file, a crash only makes it start over.

mod control;
mod replay;

use std::io;

pub(crate) use control::Control;
use flushlab_platform::{Platform, Volumes};
use flushlab_wal::Reader;
use replay::Replay;
use serde::{Deserialize, Serialize};

use crate::buffers::{Files, Pool};
use crate::database::{Database, Log};
use crate::{Plan, Strategies, checkpointer};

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
    /// Commits put into the commit log.
    pub commits: u64,
    /// Pages added to the commit log.
    pub clog_pages: u64,
}

pub(crate) fn recover<P: Platform>(
    plan: Plan,
    strategies: &Strategies<P>,
    volumes: Volumes<P::Directory>,
) -> io::Result<(Database<P>, Recovery)> {
    let control = Control::read::<P>(&volumes.data, &plan)?;
    check_log(&plan, strategies, &volumes, &control)?;
    let log = Log::open(&plan, strategies, &volumes)?;
    // Nothing says which of an unlogged table's pages were written, so none can be trusted.
    let files = if plan.workload.logged { Files::open } else { Files::reset };
    let pool = Pool::new(files(&volumes.data, &plan)?, &plan);

    let replay = Replay::pages(&log.wal, &pool, &control)?;
    log.transactions.skip_to(replay.next_xid);
    let clog = log.open_clog(&plan, strategies, &volumes.data, replay.unwritten_xids(&control))?;
    let recovery = replay.statuses(&clog)?;

    let database = Database::assemble(plan, strategies, volumes.data, log, clog, pool)?;
    checkpointer::at_once(&database)?;
    Ok((database, recovery))
}

/// Refuses a damaged log before anything is changed. The control file adds to what the log knows of
/// itself: the checkpoint's record was durable, and the log must reach back to the redo pointer.
fn check_log<P: Platform>(
    plan: &Plan,
    strategies: &Strategies<P>,
    volumes: &Volumes<P::Directory>,
    control: &Control,
) -> io::Result<()> {
    let Control { redo, checkpoint_end, .. } = *control;
    let directory = volumes.wal.clone();
    Reader::open_durable(&strategies.wal, directory, &plan.settings, Some(redo), checkpoint_end)
        .map(drop)
}
