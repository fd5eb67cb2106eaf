//! Trees of sub-transactions, asynchronous commits and the session's own cache.

use std::io::{self, ErrorKind};

use flushlab_clog::Status::{Aborted, Committed, InProgress, SubCommitted};
use flushlab_clog::{Clog, Xid};
use flushlab_platform::{Join, Nanos, Threads};
use flushlab_sim::{Machine, Sim, Simulation};

use crate::{Folder, STRATEGIES, aged, at, no_flush, on_disk, open, simulate, spawn};

/// A parent with a child on its own page, a child on the next and a grandchild on the one after.
const TREE: [Xid; 4] = [at(0, 3), at(0, 4), at(1, 0), at(2, 0)];

fn with_tree(folder: &Folder, locking: &str) -> Clog<Sim> {
    let clog = open(folder, &[("clog.locking", locking)], Xid::FIRST);
    let mut session = clog.session(0);
    TREE.iter().for_each(|&xid| _ = session.extend(xid, &mut no_flush).unwrap());
    for (child, parent) in [(1, 0), (2, 0), (3, 2)] {
        session.set_parent(TREE[child], TREE[parent]).unwrap();
    }
    clog
}

#[test]
fn a_tree_that_spans_pages_commits_at_one_instant() {
    for (locking, seed) in STRATEGIES.into_iter().flat_map(|s| (0..100).map(move |n| (s, n))) {
        let simulation = Simulation::new(Machine::default()).seed(seed).jitter(Nanos(2000));
        let outcome = simulation.run(move |volumes| {
            let clog = with_tree(&volumes.data, locking);
            let reader = |slot| {
                let mut session = clog.session(slot);
                spawn::<Sim, _>("reader", move || {
                    let mut status =
                        || session.status(TREE[Sim::random() as usize % 4], &mut no_flush).unwrap();
                    while status() == InProgress {}
                    (0..6).for_each(|_| assert_eq!(status(), Committed));
                })
            };
            let readers = [1, 2].map(reader);
            Sim::sleep(Nanos::micros(50));
            clog.session(0).finish(TREE[0], &TREE[1..], Committed, None, &mut no_flush).unwrap();
            readers.into_iter().for_each(Join::join);
            clog.counters().updates
        });
        assert_eq!(outcome.result.unwrap(), 5, "{locking}, seed {seed}");
    }
}

#[test]
fn a_commit_that_stopped_halfway_is_in_progress_and_after_a_restart_aborted() {
    simulate(|folder| {
        let mut session = with_tree(&folder, "exclusive").session(0);
        // The last page was never made, so the commit fails before it reaches the parent.
        session.finish(TREE[0], &[TREE[2], at(3, 0)], Committed, None, &mut no_flush).unwrap_err();
        assert_eq!(session.status(TREE[2], &mut no_flush).unwrap(), InProgress);
        session.checkpoint(&mut no_flush).unwrap();
        assert_eq!(on_disk::<Sim>(&folder, TREE[2]), Aborted);

        let mut session = open::<Sim>(&folder, &[], at(2, 1)).session(0);
        assert_eq!(session.status(TREE[2], &mut no_flush).unwrap(), Aborted);
    });
}

#[test]
fn parents_survive_eviction_until_they_are_truncated() {
    simulate(|folder| {
        let clog = open::<Sim>(&folder, &[], Xid::FIRST);
        let mut session = clog.session(0);
        let children = || (1..100).map(|page| Xid(page * 2048 + page % 2));
        for xid in children() {
            session.extend(Xid(xid.0 & !1), &mut no_flush).unwrap();
            session.set_parent(xid, Xid(xid.0 - 7)).unwrap();
        }
        for xid in children() {
            assert_eq!(session.parent(xid).unwrap(), Some(Xid(xid.0 - 7)));
            assert_eq!(session.parent(Xid(xid.0 ^ 1)).unwrap(), None);
        }
        assert!(clog.counters().parent_page_reads > 60);

        let oldest = Xid(70 * 2048);
        session.truncate_parents(oldest).unwrap();
        children()
            .for_each(|xid| assert_eq!(session.parent(xid).unwrap().is_some(), xid >= oldest));
    });
}

#[test]
fn only_a_final_status_is_remembered() {
    simulate(|folder| {
        let clog = aged::<Sim>(&folder, &[], Xid(100));
        let mut session = clog.session(0);
        let mut reads_for = |xid| {
            let before = clog.counters();
            (0..3).for_each(|_| _ = session.status(xid, &mut no_flush).unwrap());
            session.commit_lsn(xid, &mut no_flush).unwrap();
            clog.counters().since(&before).reads
        };
        assert_eq!([Xid(99), Xid(100), Xid::FROZEN, Xid(99)].map(&mut reads_for), [1, 4, 0, 0]);
        assert_eq!(session.status(Xid::FROZEN, &mut no_flush).unwrap(), Committed);
        assert_eq!(session.status(Xid::INVALID, &mut no_flush).unwrap(), Aborted);
    });
}

#[test]
fn thirty_two_ids_share_their_latest_lsn() {
    for locking in STRATEGIES {
        let lsns = simulate(move |folder| {
            let mut session =
                open::<Sim>(&folder, &[("clog.locking", locking)], Xid(30)).session(0);
            let commits = [(30, Some(9)), (31, Some(7)), (32, Some(5)), (64, None)];
            for (xid, lsn) in commits {
                session.finish(Xid(xid), &[], Committed, lsn, &mut no_flush).unwrap();
            }
            commits.map(|(xid, _)| session.commit_lsn(Xid(xid), &mut no_flush).unwrap())
        });
        assert_eq!(lsns, [Some(9), Some(9), Some(5), None], "{locking}");
    }
}

#[test]
fn an_evicted_page_waits_for_the_log_and_stays_dirty_if_that_fails() {
    simulate(|folder| {
        let mut session = open::<Sim>(&folder, &[("clog.buffers", "4")], Xid::FIRST).session(0);
        session.finish(Xid(3), &[], Committed, Some(70), &mut no_flush).unwrap();
        session.finish(Xid(900), &[], Committed, Some(50), &mut no_flush).unwrap();
        (1..4).for_each(|page| _ = session.extend(at(page, 0), &mut no_flush).unwrap());

        let error = session.extend(at(4, 0), &mut |_| Err(io::Error::other("no log"))).unwrap_err();
        assert_eq!(error.to_string(), "no log");
        let mut flushes = Vec::new();
        let flush = &mut |lsn| {
            flushes.push((lsn, on_disk::<Sim>(&folder, Xid(3))));
            Ok(())
        };
        session.extend(at(4, 0), flush).unwrap();
        assert_eq!(flushes, [(70, InProgress)]);
        assert_eq!(on_disk::<Sim>(&folder, Xid(3)), Committed);
    });
}

#[test]
fn only_an_asynchronous_commit_waits_for_its_pages_write() {
    for locking in STRATEGIES {
        simulate(move |folder| {
            let clog = open::<Sim>(&folder, &[("clog.locking", locking)], Xid::FIRST);
            let mut session = clog.session(0);
            session.finish(Xid(3), &[], Committed, Some(1), &mut no_flush).unwrap();
            let mut checkpointer = clog.session(1);
            let slow_flush = |_| {
                Sim::sleep(Nanos::millis(10));
                Ok(())
            };
            spawn::<Sim, _>("checkpointer", move || checkpointer.checkpoint(&mut { slow_flush }));
            Sim::sleep(Nanos::millis(1));

            session.finish(Xid(4), &[], Committed, None, &mut no_flush).unwrap();
            assert_eq!(clog.counters().page_writes, 0, "{locking}");
            session.finish(Xid(5), &[], Committed, Some(2), &mut no_flush).unwrap();
            assert_eq!(clog.counters().page_writes, 1, "{locking}");
            assert_eq!(on_disk::<Sim>(&folder, Xid(5)), InProgress, "{locking}");
        });
    }
}

#[test]
fn nonsense_is_refused() {
    simulate(|folder| {
        let mut session = open::<Sim>(&folder, &[], Xid(10)).session(0);
        let results = [
            session.finish(Xid(10), &[], InProgress, None, &mut no_flush),
            session.finish(Xid(10), &[], SubCommitted, None, &mut no_flush),
            session.finish(Xid::FROZEN, &[], Aborted, None, &mut no_flush),
            session.set_parent(Xid(10), Xid(10)),
            session.set_parent(Xid(10), Xid::INVALID),
        ];
        assert_eq!(results.map(|result| result.unwrap_err().kind()), [ErrorKind::InvalidInput; 5]);
    });
}
