//! What all the server's threads share.

use std::io;
use std::sync::Arc;

use flushlab_cache::Cache;
use flushlab_clog::Clog;
use flushlab_platform::{Platform, Volumes};
use flushlab_settings::Section;
use flushlab_wal::Wal;

use crate::Strategies;
use crate::buffers::{Cleaner, CleanerConfig, Files, Pool};
use crate::checkpointer::Schedule;
use crate::config::{Backends, TableState, Verify};
use crate::page::PAGE_SIZE;
use crate::plan::Plan;
use crate::transaction::{LockManager, ProcessArray};

pub(crate) struct Database<P: Platform> {
    pub plan: Plan,
    pub wal: Wal<P>,
    pub clog: Clog<P>,
    pub cache: Cache<P>,
    pub pool: Pool<P>,
    pub cleaner: Cleaner,
    pub transactions: Arc<ProcessArray<P>>,
    pub locks: LockManager<P>,
    pub checkpoints: Arc<Schedule<P>>,
}

impl<P: Platform> Database<P> {
    /// Makes the state that a run starts from: tables that have been loaded and checkpointed.
    pub(crate) fn create(
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<Self> {
        let (clients, next_xid) = (plan.workload.clients, plan.schema.next_xid());
        let transactions = Arc::new(ProcessArray::new(clients, next_xid, plan.group_clear));
        let checkpoints = Arc::new(Schedule::new(&plan));

        let (running, schedule) = (Arc::clone(&transactions), Arc::clone(&checkpoints));
        let options = flushlab_wal::Options::new(plan.settings.clone())
            .buffer_pool(plan.full_pool_size)
            .backends_are_threads(plan.run.backends == Backends::Threads)
            .keep_segments(plan.verify == Verify::Replay)
            .active_siblings(move || running.running_count().saturating_sub(1))
            .on_segment_finished(move |end| schedule.segment_finished(end));
        let wal = Wal::open(&strategies.wal, volumes.wal, options)?;
        let clog = open_clog(&plan, strategies, volumes.data.clone(), wal.config().fsync)?;

        let files = Files::create(&volumes.data, plan.schema)?;
        let pool = Pool::new(files, plan.buffers.size.0 as usize / PAGE_SIZE);
        let mut session = wal.session()?;
        if plan.buffers.prewarm {
            pool.prewarm(&mut session)?;
        }
        let redo = session.begin_checkpoint();
        checkpoints.begin(redo);
        checkpoints.finish(redo, &mut session)?;
        let cleaner = Cleaner::new(CleanerConfig::read(&plan.settings), plan.shrink());
        Ok(Self {
            cache: crate::catalog::open(&plan, &strategies.cache)?,
            plan,
            wal,
            clog,
            pool,
            cleaner,
            transactions,
            locks: LockManager::new(),
            checkpoints,
        })
    }
}

fn open_clog<P: Platform>(
    plan: &Plan,
    strategies: &Strategies<P>,
    directory: P::Directory,
    fsync: bool,
) -> io::Result<Clog<P>> {
    let mut options = flushlab_clog::Options::new(plan.settings.clone());
    options.buffer_pool = plan.full_pool_size;
    // The last session is the checkpointer's.
    options.sessions = plan.workload.clients + 1;
    options.next_xid = plan.schema.next_xid();
    options.fsync = fsync;
    let is_aged = plan.workload.table_state == TableState::Aged;
    if is_aged {
        Clog::<P>::preload_committed(&directory, options.next_xid)?;
    }
    let clog = Clog::open(&strategies.clog, directory, options)?;
    if is_aged {
        clog.warm()?;
    }
    Ok(clog)
}
