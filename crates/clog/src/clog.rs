//! Opening the commit log, and what concerns it as a whole.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;
use flushlab_settings::Section;

use crate::config::parent_shape;
use crate::costs::Costs;
use crate::counters::{Count, Tally};
use crate::locking::{Setup, Updater};
use crate::parents::Parents;
use crate::slru::{Slru, Syncing};
use crate::{Config, Counters, Options, Session, Strategies, Xid, statuses};

/// A commit log. Clones are handles to the same one, and threads use it through a [`Session`].
pub struct Clog<P: Platform>(Arc<Shared<P>>);

pub(crate) struct Shared<P: Platform> {
    pub(crate) statuses: Slru<P>,
    pub(crate) parents: Parents<P>,
    pub(crate) updater: Box<dyn Updater<P>>,
    pub(crate) tallies: Box<[Tally]>,
}

impl<P: Platform> Clog<P> {
    /// Opens the commit log in `directory`, or starts one. Its files' names begin with `xact-` and
    /// `subtrans-`, and it leaves all others alone.
    ///
    /// Every id from [`Options::next_xid`] on starts afresh, whatever an earlier run wrote, and
    /// all parents are forgotten. Files of format version 1 are rewritten in the present one.
    pub fn open(
        strategies: &Strategies<P>,
        directory: P::Directory,
        options: Options,
    ) -> io::Result<Self> {
        let Options { settings, buffer_pool, sessions, next_xid, replay_from, fsync } = options;
        let next_xid = next_xid.max(Xid::FIRST);
        let refused = |error| io::Error::new(io::ErrorKind::InvalidInput, error);
        let locking = strategies.choose(&settings).map_err(refused)?;
        let banked = locking.is_banked();
        let config = Config::read(&settings);
        let shape = config.status_shape(buffer_pool, banked);
        let syncing = match (fsync, config.deferred_sync) {
            (false, _) => Syncing::Never,
            (true, false) => Syncing::AtEviction,
            (true, true) => Syncing::AtCheckpoint,
        };
        let costs = Costs::read(&settings);
        let setup = Setup { settings: &settings, sessions, buffers: shape.buffers() };
        Ok(Self(Arc::new(Shared {
            updater: locking.open(&setup)?,
            statuses: statuses::open(
                directory.clone(),
                shape,
                costs,
                syncing,
                replay_from,
                next_xid,
            )?,
            parents: Parents::open(directory, parent_shape(buffer_pool, banked), costs, next_xid)?,
            tallies: (0..sessions).map(|_| Tally::default()).collect(),
        })))
    }

    /// Puts an aged commit log in place, in which every id below `next_xid` has committed. Call it
    /// before [`open`](Self::open), on a folder that holds none.
    pub fn preload_committed(directory: &P::Directory, next_xid: Xid) -> io::Result<()> {
        statuses::preload_committed::<P>(directory, next_xid)
    }

    /// Leaves the caches as long use would: reads the files once, so that the kernel has them, and
    /// fills the free buffers with the newest pages. Call it before the sessions start.
    pub fn warm(&self) -> io::Result<()> {
        self.0.statuses.warm()
    }

    /// One thread's access. Two sessions must not finish transactions in one `slot` at once.
    ///
    /// # Panics
    ///
    /// If `slot` is not below [`Options::sessions`].
    pub fn session(&self, slot: usize) -> Session<P> {
        let sessions = self.0.tallies.len();
        assert!(slot < sessions, "the commit log has {sessions} slots, so none is numbered {slot}");
        Session::new(Arc::clone(&self.0), slot)
    }

    /// How many pages of statuses it keeps in memory.
    pub fn buffers(&self) -> usize {
        self.0.statuses.buffers()
    }

    /// What it has done so far.
    pub fn counters(&self) -> Counters {
        let Shared { statuses, parents, tallies, .. } = &*self.0;
        let sum = |count: fn(&Tally) -> &Count| tallies.iter().map(|t| count(t).get()).sum();
        Counters {
            reads: sum(|tally| &tally.reads),
            read_misses: sum(|tally| &tally.read_misses),
            updates: sum(|tally| &tally.updates),
            grouped_updates: sum(|tally| &tally.grouped_updates),
            page_reads: statuses.files.reads.get(),
            page_writes: statuses.files.writes.get(),
            parent_page_reads: parents.slru.files.reads.get(),
            parent_page_writes: parents.slru.files.writes.get(),
        }
    }
}

impl<P: Platform> Clone for Clog<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
