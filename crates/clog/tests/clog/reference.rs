//! What the commit log may answer: a plain list of transactions, with no pages and no locks.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

use flushlab_clog::{FlushLog, Session, Status, Xid};
use flushlab_platform::{Nanos, Platform};

use crate::on_disk;

pub(crate) struct Reference {
    trees: Box<[OnceLock<Tree>]>,
    count: AtomicUsize,
    /// How far the imaginary write-ahead log is durable.
    durable: AtomicU64,
}

/// A transaction and the sub-transactions that end with it.
pub(crate) struct Tree {
    pub(crate) xids: Vec<Xid>,
    outcome: Status,
    /// Zero unless it commits asynchronously.
    lsn: AtomicU64,
    started: AtomicBool,
    finished: AtomicBool,
}

impl Reference {
    pub(crate) fn new(capacity: usize) -> Self {
        let trees = (0..capacity).map(|_| OnceLock::new()).collect();
        Self { trees, count: AtomicUsize::new(0), durable: AtomicU64::new(0) }
    }

    pub(crate) fn add(&self, xids: Vec<Xid>, outcome: Status) -> &Tree {
        let (lsn, started, finished) = Default::default();
        let tree = Tree { xids, outcome, lsn, started, finished };
        self.trees[self.count.fetch_add(1, SeqCst)].get_or_init(|| tree)
    }

    pub(crate) fn trees(&self) -> impl DoubleEndedIterator<Item = &Tree> {
        self.trees[..self.count.load(SeqCst)].iter().filter_map(OnceLock::get)
    }

    /// A slow flush, which leaves time for commits to arrive while their page is being written.
    pub(crate) fn flush<P: Platform>(&self, lsn: u64) -> io::Result<()> {
        P::sleep(Nanos::micros(20));
        self.durable.fetch_max(lsn, SeqCst);
        Ok(())
    }

    /// Reads a tree's statuses, starting anywhere in it, while it may be finishing.
    pub(crate) fn check<P: Platform>(&self, tree: &Tree, session: &mut Session<P>) {
        let flush = &mut |lsn| self.flush::<P>(lsn);
        let mut decided = tree.finished.load(SeqCst);
        let start = P::random() as usize % tree.xids.len();
        for &xid in tree.xids.iter().cycle().skip(start).take(tree.xids.len()) {
            let status = session.status(xid, flush).unwrap();
            if status == Status::InProgress {
                assert!(!decided, "{xid} of {:?} is still in progress", tree.xids);
                continue;
            }
            assert!(tree.started.load(SeqCst), "{xid} is {status:?} too early");
            assert_eq!(status, tree.outcome, "{xid} of {:?}", tree.xids);
            if status == Status::Committed {
                decided = true;
                let promised = session.commit_lsn(xid, flush).unwrap().unwrap_or(0);
                let covered = promised.max(self.durable.load(SeqCst));
                assert!(covered >= tree.lsn.load(SeqCst), "{xid} could be hinted too early");
            }
        }
    }

    /// No commit may be in the files before its record is durable.
    pub(crate) fn audit_files<P: Platform>(&self, folder: &P::Directory) {
        let is_ahead = |tree: &&Tree| tree.lsn.load(SeqCst) > self.durable.load(SeqCst);
        for tree in self.trees().filter(is_ahead) {
            let is_written = on_disk::<P>(folder, tree.xids[0]) == Status::Committed;
            assert!(!(is_written && is_ahead(&tree)), "{} outran its record", tree.xids[0]);
        }
    }
}

impl Tree {
    pub(crate) fn finish<P: Platform>(
        &self,
        session: &mut Session<P>,
        lsn: Option<u64>,
        flush: FlushLog<'_>,
    ) {
        let lsn = lsn.filter(|_| self.outcome == Status::Committed);
        self.lsn.store(lsn.unwrap_or(0), SeqCst);
        self.started.store(true, SeqCst);
        session.finish(self.xids[0], &self.xids[1..], self.outcome, lsn, flush).unwrap();
        self.finished.store(true, SeqCst);
    }
}
