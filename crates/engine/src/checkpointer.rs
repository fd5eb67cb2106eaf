//! The checkpointer: started by time or by the log's volume, it spreads its writes over the cycle.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_clog::Xid;
use flushlab_platform::{Nanos, Platform, Semaphore};
use flushlab_wal::{Lsn, Session};

use crate::buffers::Writeback;
use crate::config::{Checkpoint, Config};
use crate::database::Database;
use crate::events;
use crate::recovery::ControlFile;
use crate::redo::{Logger, Receipts};
use crate::relation::PageId;

/// How long it sleeps when it is ahead of its schedule, at full scale.
const NAP: Nanos = Nanos::millis(100);
/// How often it looks whether the commits that it waits for have finished, at full scale.
const COMMIT_POLL: Nanos = Nanos::millis(10);
/// A shorter sleep would cost more than it lasts.
const SHORTEST_SLEEP: Nanos = Nanos::micros(50);

/// It absorbs the sync requests after this many writes without a nap.
const WRITES_PER_ABSORB: u32 = 1000;
/// The bodies of PostgreSQL's records for the redo pointer, and for the running transactions
/// without their xids.
const REDO_BODY: usize = 6;
const RUNNING_BODY: usize = 26;

/// When checkpoints are due, and how many there have been.
pub(crate) struct Schedule<P: Platform> {
    timeout: Nanos,
    /// Where the WAL has grown enough for the next checkpoint.
    due: AtomicU64,
    /// The redo pointer of the last checkpoint that finished.
    durable_redo: AtomicU64,
    requested: AtomicBool,
    stopping: AtomicBool,
    wake_up: P::Semaphore,
    pub started: AtomicU64,
    pub finished: AtomicU64,
}

impl<P: Platform> Schedule<P> {
    pub(crate) fn new(config: &Config, wake_up: P::Semaphore) -> Self {
        Self {
            timeout: config.checkpoint.timeout,
            due: AtomicU64::new(u64::MAX),
            durable_redo: AtomicU64::new(0),
            requested: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
            wake_up,
            started: AtomicU64::new(0),
            finished: AtomicU64::new(0),
        }
    }

    /// Asks for a checkpoint if the log, which now reaches `end`, has grown enough.
    pub(crate) fn logged_up_to(&self, end: Lsn) {
        if self.is_far(end) && !self.requested.load(SeqCst) && !self.requested.swap(true, SeqCst) {
            self.wake_up.post();
        }
    }

    fn is_far(&self, end: Lsn) -> bool {
        end.0 >= self.due.load(SeqCst)
    }

    /// Ends the checkpointer. A checkpoint that is under way is abandoned.
    pub(crate) fn stop(&self) {
        self.stopping.store(true, SeqCst);
        self.wake_up.post();
    }

    pub(crate) fn begin(&self, config: &Config, redo: Lsn) {
        let start = redo.0 - redo.0 % config.redo_rounding.0;
        self.due.store(start + config.checkpoint_distance.0, SeqCst);
        self.requested.store(false, SeqCst);
    }

    /// Lets the log before `redo` go, or with two cycles kept, that before the last redo pointer.
    pub(crate) fn finish(
        &self,
        config: &Config,
        redo: Lsn,
        wal: &mut Session<P>,
    ) -> io::Result<()> {
        let earlier = Lsn(self.durable_redo.swap(redo.0, SeqCst));
        let Checkpoint { cycles_kept, completion_target, .. } = config.checkpoint;
        let kept_from = if cycles_kept > 1 && earlier > Lsn::ZERO { earlier } else { redo };
        let cycles_ahead = completion_target + f64::from(cycles_kept - 1);
        wal.end_checkpoint(kept_from, config.wal_size.clone(), cycles_ahead)
    }

    /// Where recovery would start.
    pub(crate) fn durable_redo(&self) -> Lsn {
        Lsn(self.durable_redo.load(SeqCst))
    }

    /// Sleeps until a checkpoint is due. Returns `false` if the checkpointer is to stop instead.
    fn await_next(&self, last_start: Nanos, database: &Database<P>) -> bool {
        while !self.stopping.load(SeqCst) {
            let left = (last_start + self.timeout).saturating_sub(P::now());
            // A request may have been judged by the redo pointer before the present one.
            let is_requested =
                self.requested.swap(false, SeqCst) && self.is_far(database.wal.inserted());
            if left == Nanos::ZERO || is_requested {
                return true;
            }
            P::waiting(events::CHECKPOINTER_MAIN, || self.wake_up.wait_timeout(left));
            database.pool.files.requests.absorb();
        }
        false
    }
}

/// What the checkpointer has just done.
#[derive(Clone, Copy, Debug)]
pub enum CheckpointEvent {
    Started,
    Ended,
}

/// The checkpointer's thread.
pub(crate) fn run<P: Platform>(
    database: &Database<P>,
    on_event: &mut dyn FnMut(CheckpointEvent),
) -> io::Result<Receipts> {
    let (mut checkpointer, schedule) = (Checkpointer::new(database, true)?, &database.checkpoints);
    while schedule.await_next(checkpointer.start, database) {
        checkpointer.begin();
        schedule.started.fetch_add(1, SeqCst);
        on_event(CheckpointEvent::Started);
        checkpointer.checkpoint()?;
        schedule.finished.fetch_add(1, SeqCst);
        on_event(CheckpointEvent::Ended);
    }
    Ok(checkpointer.log.receipts)
}

/// One checkpoint at full speed, while the checkpointer's thread is not running.
pub(crate) fn at_once<P: Platform>(database: &Database<P>) -> io::Result<()> {
    let mut checkpointer = Checkpointer::new(database, false)?;
    checkpointer.begin();
    checkpointer.checkpoint()
}

struct Checkpointer<'a, P: Platform> {
    database: &'a Database<P>,
    log: Logger<'a, P>,
    clog: flushlab_clog::Session<P>,
    is_spread: bool,
    start: Nanos,
    redo: Lsn,
}

impl<'a, P: Platform> Checkpointer<'a, P> {
    fn new(database: &'a Database<P>, is_spread: bool) -> io::Result<Self> {
        let clog = database.clog.session(database.config.slots());
        let log = Logger::new(database)?;
        Ok(Self { database, log, clog, is_spread, start: P::now(), redo: Lsn::ZERO })
    }

    fn begin(&mut self) {
        self.start = P::now();
        self.redo = self.log.wal.begin_checkpoint();
        self.database.checkpoints.begin(&self.database.config, self.redo);
    }

    fn checkpoint(&mut self) -> io::Result<()> {
        let database = self.database;
        if database.config.checkpoint.redo_record {
            self.log.opaque(&[0; REDO_BODY])?;
        }
        self.await_delays();
        let wal = &mut self.log.wal;
        self.clog.checkpoint(&mut |lsn| wal.flush(Lsn(lsn)))?;
        if !self.write_pages(&database.pool.dirty_pages())? {
            return Ok(());
        }
        if database.wal.config().fsync {
            database.pool.files.sync()?;
        }
        if database.logs_for_standbys {
            let running = database.transactions.writing_count() as usize;
            self.log.opaque(&vec![0; RUNNING_BODY + running * size_of::<Xid>()])?;
        }
        let next_xid = database.transactions.next_xid();
        let end = self.log.checkpoint(self.redo, next_xid)?;
        self.log.wal.flush(end)?;
        // The old log may go only once recovery would no longer start in it.
        let has_checksums = database.config.buffers.checksums;
        let control = ControlFile { redo: self.redo, checkpoint_end: end, next_xid, has_checksums };
        control.replace::<P>(&database.directory, &database.config, database.wal.config().fsync)?;
        database.checkpoints.finish(&database.config, self.redo, &mut self.log.wal)?;
        self.clog.truncate_parents(database.transactions.horizon())
    }

    /// Waits for commits and hints whose record may lie before the redo pointer to reach their pages.
    fn await_delays(&self) {
        let is_delayed = self.database.transactions.present_delays();
        while is_delayed() {
            P::waiting(events::CHECKPOINT_DELAY_START, || P::sleep(self.shrunk(COMMIT_POLL)));
        }
    }

    /// Returns `false` if it was told to stop first.
    fn write_pages(&mut self, pages: &[PageId]) -> io::Result<bool> {
        let database = self.database;
        let mut writeback =
            Writeback::new(database.config.checkpoint.flush_after, database.wal.config().fsync);
        for (done, &id) in (1..).zip(pages) {
            if database.checkpoints.stopping.load(SeqCst) {
                return Ok(false);
            }
            if database.pool.write_if_dirty(id, &mut self.log.wal)? {
                writeback.note(id, &database.pool.files)?;
            }
            let lead = self.lead(f64::from(done) / pages.len() as f64);
            if lead.is_some() || done % WRITES_PER_ABSORB == 0 {
                database.pool.files.requests.absorb();
            }
            if let Some(lead) = lead {
                // A nap may follow each page, and a shrunk run's page stands for many.
                let naps = lead.max(self.shrunk(NAP)).min(NAP);
                P::waiting(events::CHECKPOINT_WRITE_DELAY, || P::sleep(naps));
            }
        }
        Ok(true)
    }

    /// How far it is ahead of its schedule, judged both by time and by the log written meanwhile.
    fn lead(&self, progress: f64) -> Option<Nanos> {
        let checkpoint = &self.database.config.checkpoint;
        let distance = self.database.config.checkpoint_distance;
        let (share, elapsed) = (progress * checkpoint.completion_target, P::now() - self.start);
        let by_time = checkpoint.timeout.scaled(share).saturating_sub(elapsed);
        if by_time == Nanos::ZERO || !self.is_spread {
            return None;
        }
        let logged = (self.database.wal.inserted() - self.redo).0 as f64 / distance.0 as f64;
        // The log is taken to keep its pace.
        let by_volume = || elapsed.scaled((share / logged - 1.0).min(1e6));
        (share > logged).then(|| by_time.min(by_volume()))
    }

    fn shrunk(&self, full_scale: Nanos) -> Nanos {
        (full_scale / self.database.config.shrink).max(SHORTEST_SLEEP)
    }
}
