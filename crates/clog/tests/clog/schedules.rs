//! Every strategy against the reference, while threads commit, read, evict, write and truncate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use flushlab_clog::{Clog, Counters, Session, Status, Xid};
use flushlab_native::{Native, NativeRun};
use flushlab_platform::{Directory, Join, Nanos, Platform, WaitClass, WaitEvent};
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_sync::LwLock;

use crate::reference::Reference;
use crate::{XIDS_PER_PAGE, aged, at, no_flush, open, spawn};

const SEEDS: u64 = 2000;
const WORKERS: usize = 4;
/// Near the end of the third file, so that a run crosses into the fourth.
const START: Xid = at(95, XIDS_PER_PAGE - 9);
/// The first file is truncated away while the workers read from here on.
const OLDEST_READ: Xid = at(32, 0);
const PARENTS_PER_PAGE: u32 = 2048;

struct World<P: Platform> {
    folder: P::Directory,
    reference: Reference,
    next_xid: LwLock<P, Xid>,
    last_lsn: AtomicU64,
}

fn one_in<P: Platform>(count: u64) -> bool {
    P::random().is_multiple_of(count)
}

impl<P: Platform> World<P> {
    /// Now and then leaps ahead, so that a few transactions cover many pages.
    fn assign(&self, session: &mut Session<P>) -> Xid {
        let mut next = self.next_xid.exclusive();
        if one_in::<P>(8) {
            *next = Xid(next.0.next_multiple_of(XIDS_PER_PAGE));
        } else if one_in::<P>(16) {
            *next = Xid(next.0.next_multiple_of(PARENTS_PER_PAGE));
        }
        let xid = *next;
        let is_new = session.extend(xid, &mut |lsn| self.reference.flush::<P>(lsn)).unwrap();
        assert_eq!(is_new, xid.0.is_multiple_of(XIDS_PER_PAGE));
        next.0 += 1;
        xid
    }

    fn transact(&self, session: &mut Session<P>) {
        let flush = &mut |lsn| self.reference.flush::<P>(lsn);
        let mut xids = vec![self.assign(session)];
        for _ in 0..[0, 0, 0, 1, 2, 7][P::random() as usize % 6] {
            let (xid, parent) = (self.assign(session), xids[P::random() as usize % xids.len()]);
            session.set_parent(xid, parent).unwrap();
            assert_eq!(session.parent(xid).unwrap(), Some(parent));
            if one_in::<P>(8) {
                self.reference.add(vec![xid], Status::Aborted).finish(session, None, flush);
            } else {
                xids.push(xid);
            }
        }
        let outcome = if one_in::<P>(4) { Status::Aborted } else { Status::Committed };
        let tree = self.reference.add(xids, outcome);
        // Ending on a common beat makes the workers meet at the lock.
        P::sleep(Nanos(100_000 - P::now().0 % 100_000));
        let lsn = one_in::<P>(2).then(|| self.last_lsn.fetch_add(1, SeqCst) + 1);
        tree.finish(session, lsn, flush);
    }

    fn read(&self, session: &mut Session<P>) {
        let back = P::random() as usize % (2 * WORKERS);
        if let Some(tree) = self.reference.trees().nth_back(back) {
            self.reference.check(tree, session);
        }
        if one_in::<P>(2) {
            let old = Xid(OLDEST_READ.0 + P::random() as u32 % (START.0 - OLDEST_READ.0));
            let status = session.status(old, &mut |lsn| self.reference.flush::<P>(lsn));
            assert_eq!(status.unwrap(), Status::Committed);
        }
    }

    fn run(self: &Arc<Self>, clog: &Clog<P>, transactions: usize) {
        let worker = |slot| {
            let (world, mut session) = (Arc::clone(self), clog.session(slot));
            spawn::<P, _>(format!("worker {slot}"), move || {
                for _ in 0..transactions {
                    world.transact(&mut session);
                    world.read(&mut session);
                }
            })
        };
        let workers: Vec<_> = (0..WORKERS).map(worker).collect();
        let (mut session, flush) = (clog.session(WORKERS), &mut |l| self.reference.flush::<P>(l));
        for _ in 0..transactions.div_ceil(2) {
            P::sleep(Nanos(P::random() % 200_000));
            session.checkpoint(flush).unwrap();
            self.reference.audit_files::<P>(&self.folder);
            session.truncate(OLDEST_READ, flush).unwrap();
        }
        workers.into_iter().for_each(Join::join);
        self.reference.audit_files::<P>(&self.folder);
    }

    fn check_from(&self, oldest: Xid, session: &mut Session<P>) {
        let kept = self.reference.trees().filter(|tree| tree.xids[0] >= oldest);
        kept.for_each(|tree| self.reference.check(tree, session));
    }
}

/// Runs, reopens, runs again and truncates. Returns the counters of the first run.
fn exercise<P: Platform>(folder: P::Directory, locking: &str, transactions: usize) -> Counters {
    let buffers = ["4", "4", "5", "32"][P::random() as usize % 4];
    let try_first = if one_in::<P>(2) { "on" } else { "off" };
    let values =
        [("clog.locking", locking), ("clog.buffers", buffers), ("clog.group.try_first", try_first)];
    let world = Arc::new(World::<P> {
        folder: folder.clone(),
        reference: Reference::new(2 * WORKERS * transactions * 8),
        next_xid: LwLock::new(WaitEvent::new(WaitClass::LwLock, "XidGen"), START),
        last_lsn: AtomicU64::new(0),
    });
    let flush = &mut |lsn| world.reference.flush::<P>(lsn);

    let clog = aged::<P>(&folder, &values, START);
    if one_in::<P>(16) {
        clog.warm().unwrap();
    }
    world.run(&clog, transactions);
    let counters = clog.counters();
    world.check_from(START, &mut clog.session(0));
    clog.session(0).checkpoint(flush).unwrap();

    let clog = open::<P>(&folder, &values, *world.next_xid.shared());
    world.run(&clog, transactions.div_ceil(2));
    let mut session = clog.session(0);
    world.check_from(START, &mut session);

    let oldest = Xid(world.next_xid.shared().0 - 1).min(at(96, 0));
    session.truncate(oldest, flush).unwrap();
    session.truncate_parents(oldest).unwrap();
    session.checkpoint(flush).unwrap();
    world.check_from(oldest, &mut session);
    assert!(session.status(OLDEST_READ, &mut no_flush).is_err());
    let names = folder.list().unwrap();
    let first = names.iter().find(|name| name.starts_with("xact")).unwrap();
    assert_eq!(*first, format!("xact-v2-{:04X}", oldest.0 / XIDS_PER_PAGE / 32));
    counters
}

fn agrees_in_the_simulator(locking: &'static str) {
    let (mut misses, mut writes, mut grouped) = (0, 0, 0);
    for seed in 0..SEEDS {
        let jitter = Nanos([100, 1_000, 10_000][seed as usize % 3]);
        let simulation = Simulation::new(Machine::default()).seed(seed).jitter(jitter);
        let outcome = simulation.run(move |volumes| exercise::<Sim>(volumes.data, locking, 4));
        let counters = outcome.result.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        misses += counters.read_misses;
        writes += counters.page_writes;
        grouped += counters.grouped_updates;
    }
    assert!(misses > SEEDS && writes > SEEDS, "{misses} misses and {writes} writes test little");
    assert_eq!(grouped > SEEDS / 10, matches!(locking, "group-update" | "banked"), "{grouped}");
}

fn agrees_natively(locking: &'static str) {
    for seed in 0..3 {
        let mut run = NativeRun::new(env!("CARGO_TARGET_TMPDIR").as_ref()).seed(seed);
        let counters = run.run(move |volumes| exercise::<Native>(volumes.data, locking, 30));
        let counters = counters.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(counters.read_misses > 0);
    }
}

/// The simulator never interrupts a change to a word, so only real threads can lose one.
fn neighbours_lose_nothing_natively(locking: &'static str) {
    let end = at(4, 0);
    let mut run = NativeRun::new(env!("CARGO_TARGET_TMPDIR").as_ref());
    let lost = run.run(move |volumes| {
        let clog = open::<Native>(&volumes.data, &[("clog.locking", locking)], Xid::FIRST);
        let mut session = clog.session(0);
        (1..4).for_each(|page| _ = session.extend(at(page, 0), &mut no_flush).unwrap());
        let next = Arc::new(AtomicU32::new(Xid::FIRST.0));
        let committer = |slot| {
            let (mut session, next) = (clog.session(slot), Arc::clone(&next));
            spawn::<Native, _>("committer", move || {
                let xids = std::iter::repeat_with(|| Xid(next.fetch_add(1, SeqCst)));
                for xid in xids.take_while(|&xid| xid < end) {
                    session.finish(xid, &[], Status::Committed, None, &mut no_flush).unwrap();
                }
            })
        };
        [1, 2, 3].map(committer).into_iter().for_each(Join::join);
        let is_lost = |&xid: &Xid| session.status(xid, &mut no_flush).unwrap() != Status::Committed;
        (Xid::FIRST.0..end.0).map(Xid).find(is_lost)
    });
    assert_eq!(lost.unwrap(), None);
}

macro_rules! suite {
    ($($module:ident: $locking:literal),*) => {$(
        mod $module {
            #[test]
            fn agrees_with_the_reference_in_the_simulator() {
                super::agrees_in_the_simulator($locking);
            }

            #[test]
            fn agrees_with_the_reference_natively() {
                super::agrees_natively($locking);
            }

            #[test]
            fn neighbours_lose_nothing_natively() {
                super::neighbours_lose_nothing_natively($locking);
            }
        }
    )*};
}

suite!(
    exclusive: "exclusive",
    group_update: "group-update",
    granular: "granular",
    atomic: "atomic",
    banked: "banked"
);
