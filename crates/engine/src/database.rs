//! What all the server's threads share.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use flushlab_cache::Cache;
use flushlab_clog::{Clog, Xid};
use flushlab_platform::{Platform, Volumes};
use flushlab_settings::Section;
use flushlab_wal::{Lsn, Wal};

use crate::Strategies;
use crate::buffers::{Cleaner, CleanerConfig, Files, Pool};
use crate::checkpointer::Schedule;
use crate::config::{Backends, TableState, Verify};
use crate::plan::Plan;
use crate::recovery::Control;
use crate::transaction::{LockManager, ProcessArray};

pub(crate) struct Database<P: Platform> {
    pub plan: Plan,
    /// Holds the tables, the commit log and the control file.
    pub directory: P::Directory,
    pub wal: Wal<P>,
    pub clog: Clog<P>,
    pub cache: Cache<P>,
    pub pool: Pool<P>,
    pub cleaner: Cleaner,
    pub transactions: Arc<ProcessArray<P>>,
    pub locks: Arc<LockManager<P>>,
    pub checkpoints: Schedule<P>,
}

impl<P: Platform> Database<P> {
    /// Makes the state that a run starts from: tables that have been loaded and checkpointed.
    pub(crate) fn create(
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<Self> {
        let (log, next_xid) = (Log::open(&plan, strategies, &volumes)?, plan.schema.next_xid());
        let is_aged = plan.workload.table_state == TableState::Aged;
        if next_xid > Xid::FIRST {
            Clog::<P>::preload_committed(&volumes.data, next_xid)?;
        }
        let clog = log.open_clog(&plan, strategies, &volumes.data, next_xid..next_xid)?;
        if is_aged {
            clog.warm()?;
        }

        let pool = Pool::new(Files::create(&volumes.data, &plan)?, &plan);
        let mut session = log.wal.session()?;
        if plan.buffers.prewarm {
            pool.prewarm(&mut session)?;
        }
        let redo = session.begin_checkpoint();
        Control { redo, checkpoint_end: Lsn::ZERO, next_xid }.preload::<P>(&volumes.data, &plan)?;
        let database = Self::assemble(plan, strategies, volumes.data, log, clog, pool)?;
        database.checkpoints.begin(&database.plan, redo);
        database.checkpoints.finish(&database.plan, redo, &mut session)?;
        Ok(database)
    }

    pub(crate) fn assemble(
        plan: Plan,
        strategies: &Strategies<P>,
        directory: P::Directory,
        Log { wal, transactions, locks }: Log<P>,
        clog: Clog<P>,
        pool: Pool<P>,
    ) -> io::Result<Self> {
        Ok(Self {
            cleaner: Cleaner::new(CleanerConfig::read(&plan.settings), plan.shrink()),
            cache: crate::catalog::open(&plan, &strategies.cache)?,
            checkpoints: Schedule::new(&plan),
            plan,
            directory,
            wal,
            clog,
            pool,
            transactions,
            locks,
        })
    }
}

/// The log, with the two parts that tell it who else may commit soon.
pub(crate) struct Log<P: Platform> {
    pub wal: Wal<P>,
    pub transactions: Arc<ProcessArray<P>>,
    locks: Arc<LockManager<P>>,
}

impl<P: Platform> Log<P> {
    pub(crate) fn open(
        plan: &Plan,
        strategies: &Strategies<P>,
        volumes: &Volumes<P::Directory>,
    ) -> io::Result<Self> {
        let transactions = Arc::new(ProcessArray::new(plan));
        let locks = Arc::new(LockManager::new(&plan.costs.engine));
        let (writers, blocked) = (Arc::clone(&transactions), Arc::clone(&locks));
        // As in PostgreSQL, those who wait for a lock don't count: they can't commit before it is free.
        let siblings = move || writers.writing_count().saturating_sub(blocked.sleeper_count() + 1);
        let options = flushlab_wal::Options::new(plan.settings.clone())
            .buffer_pool(plan.full_pool_size)
            .backends_are_threads(plan.run.backends == Backends::Threads)
            .keep_segments(plan.verify == Verify::Replay)
            .active_siblings(siblings);
        let wal = Wal::open(&strategies.wal, volumes.wal.clone(), options)?;
        Ok(Self { wal, transactions, locks })
    }

    /// `replayed` runs from the first xid that may not be in the files yet to the next one to assign.
    pub(crate) fn open_clog(
        &self,
        plan: &Plan,
        strategies: &Strategies<P>,
        directory: &P::Directory,
        replayed: Range<Xid>,
    ) -> io::Result<Clog<P>> {
        let mut options = flushlab_clog::Options::new(plan.settings.clone());
        options.buffer_pool = plan.full_pool_size;
        // The last session is the checkpointer's.
        options.sessions = plan.workload.clients + 1;
        options.replay_from = Some(replayed.start);
        options.next_xid = replayed.end;
        options.fsync = self.wal.config().fsync;
        Clog::open(&strategies.clog, directory.clone(), options)
    }
}
