//! What all the server's threads share.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use flushlab_cache::Cache;
use flushlab_clog::{Clog, Xid};
use flushlab_platform::{Platform, Volumes};
use flushlab_settings::Section;
use flushlab_sync::LwLock;
use flushlab_wal::{Lsn, Wal};

use crate::buffers::{Cleaner, CleanerConfig, Files, Pool};
use crate::checkpointer::Schedule;
use crate::config::{Config, LightweightLocks, Logging, TableState, Verify, WalLevel};
use crate::events;
use crate::maps::Maps;
use crate::recovery::ControlFile;
use crate::strategies::Strategies;
use crate::transaction::{LockManager, ProcessArray, RelationLocks};
use crate::vacuum::Autovacuum;

/// An open database.
pub struct Database<P: Platform> {
    pub(crate) config: Config,
    /// Holds the tables, the commit log and the control file.
    pub(crate) directory: P::Directory,
    pub(crate) wal: Wal<P>,
    pub(crate) clog: Clog<P>,
    pub(crate) cache: Cache<P>,
    pub(crate) pool: Pool<P>,
    pub(crate) maps: Maps<P>,
    pub(crate) cleaner: Cleaner,
    pub(crate) vacuum: Autovacuum<P>,
    /// The page images that were logged by sessions without a client.
    pub(crate) unmetered_images: AtomicU64,
    pub(crate) transactions: Arc<ProcessArray<P>>,
    pub(crate) locks: Arc<LockManager<P>>,
    pub(crate) relation_locks: RelationLocks<P>,
    pub(crate) checkpoints: Schedule<P>,
    /// Held while the postmaster starts a backend.
    pub(crate) postmaster: LwLock<P, ()>,
    pub(crate) searches_wait_lists: bool,
    pub(crate) logs_for_standbys: bool,
}

impl<P: Platform> Database<P> {
    /// Makes the state that a run starts from: tables that have been loaded and checkpointed.
    pub fn create(
        config: Config,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
    ) -> io::Result<Self> {
        config.schema.load().map_err(io::Error::other)?;
        let (log, next_xid) = (Log::open(&config, strategies, &volumes)?, config.schema.next_xid());
        let is_aged = config.tables.table_state == TableState::Aged;
        if next_xid > Xid::FIRST {
            Clog::<P>::preload_committed(&volumes.data, next_xid)?;
        }
        let clog = log.open_clog(&config, strategies, &volumes.data, next_xid..next_xid)?;
        if is_aged {
            clog.warm()?;
        }

        let pool = Pool::new(Files::create(&volumes.data, &config)?, &config);
        let mut session = log.wal.session()?;
        if config.buffers.prewarm {
            pool.prewarm(&mut session)?;
        }
        let redo = session.begin_checkpoint();
        ControlFile {
            redo,
            checkpoint_end: Lsn::ZERO,
            next_xid,
            has_checksums: config.buffers.checksums,
        }
        .preload::<P>(&volumes.data, &config)?;
        let database = Self::assemble(config, strategies, volumes.data, (log, clog, pool), true)?;
        database.checkpoints.begin(&database.config, redo);
        database.checkpoints.finish(&database.config, redo, &mut session)?;
        Ok(database)
    }

    pub(crate) fn assemble(
        config: Config,
        strategies: &Strategies<P>,
        directory: P::Directory,
        (Log { wal, transactions, locks }, clog, pool): (Log<P>, Clog<P>, Pool<P>),
        is_as_loaded: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            maps: Maps::new(&config.schema, is_as_loaded),
            vacuum: Autovacuum::new(&config),
            unmetered_images: AtomicU64::new(0),
            cleaner: Cleaner::new(CleanerConfig::read(&config.settings), config.shrink),
            cache: crate::catalog::open(&config, &strategies.cache)?,
            checkpoints: Schedule::new(&config, pool.files.requests.alarm()),
            relation_locks: RelationLocks::new(&config, Arc::clone(&locks)),
            postmaster: LwLock::new(events::IDLE, ()),
            searches_wait_lists: LightweightLocks::read(&config.settings).search_wait_list,
            logs_for_standbys: Logging::read(&config.settings).level == WalLevel::Replica,
            config,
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
        config: &Config,
        strategies: &Strategies<P>,
        volumes: &Volumes<P::Directory>,
    ) -> io::Result<Self> {
        let transactions = Arc::new(ProcessArray::new(config));
        let locks = Arc::new(LockManager::new(config));
        let (writers, blocked) = (Arc::clone(&transactions), Arc::clone(&locks));
        // As in PostgreSQL, those who wait for a lock don't count: they can't commit before it is free.
        let siblings =
            move || writers.writing_count().saturating_sub(blocked.blocked_writers() + 1);
        let options = flushlab_wal::Options::new(config.settings.clone())
            .buffer_pool(config.full_pool_size)
            .backends_are_threads(config.backends_are_threads)
            .keep_segments(config.verify == Verify::Replay)
            .active_siblings(siblings);
        let wal = Wal::open(&strategies.wal, volumes.wal.clone(), options)?;
        Ok(Self { wal, transactions, locks })
    }

    /// `replayed` runs from the first xid that may not be in the files yet to the next one to assign.
    pub(crate) fn open_clog(
        &self,
        config: &Config,
        strategies: &Strategies<P>,
        directory: &P::Directory,
        replayed: Range<Xid>,
    ) -> io::Result<Clog<P>> {
        let mut options = flushlab_clog::Options::new(config.settings.clone());
        options.buffer_pool = config.full_pool_size;
        // The last session is the checkpointer's.
        options.sessions = config.slots() + 1;
        options.replay_from = Some(replayed.start);
        options.next_xid = replayed.end;
        options.fsync = self.wal.config().fsync;
        Clog::open(&strategies.clog, directory.clone(), options)
    }
}
