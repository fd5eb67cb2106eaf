//! Which pages stay in memory, and what finding them costs.

use flushlab_clog::{Clog, Xid, events};
use flushlab_platform::{Join, Nanos, Threads};
use flushlab_sim::Sim;

use crate::{aged, at, no_flush, simulate, spawn};

/// Looks each page up in turn, and returns those that missed.
fn misses(clog: &Clog<Sim>, pages: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let missed = |&page: &u32| {
        let before = clog.counters();
        clog.session(0).status(at(page, 5), &mut no_flush).unwrap();
        clog.counters().since(&before).read_misses == 1
    };
    pages.into_iter().filter(missed).collect()
}

#[test]
fn the_least_recently_used_page_goes_but_never_the_newest() {
    simulate(|folder| {
        let clog = aged(&folder, &[("clog.buffers", "4")], at(9, 100));
        assert_eq!(misses(&clog, [1, 2, 3, 1, 4]), [1, 2, 3, 4]);
        assert_eq!(misses(&clog, [9, 1, 3, 4, 2]), [2]);
    });
}

#[test]
fn a_page_competes_only_within_its_bank() {
    let even_pages_twice = |locking| {
        simulate(move |folder| {
            let clog =
                aged(&folder, &[("clog.locking", locking), ("clog.buffers", "32")], at(99, 9));
            misses(&clog, (0..40).map(|step| step % 20 * 2)).len()
        })
    };
    assert_eq!(["group-update", "banked"].map(even_pages_twice), [20, 40]);
}

#[test]
fn warming_fills_the_buffers_with_the_newest_pages_and_the_kernel_with_the_rest() {
    for locking in ["exclusive", "banked"] {
        let miss_time = |warm: bool| {
            simulate(move |folder| {
                let values = [("clog.locking", locking), ("clog.buffers", "32")];
                let clog = aged(&folder, &values, at(99, 9));
                if warm {
                    clog.warm().unwrap();
                    assert_eq!(misses(&clog, 68..100), []);
                }
                clog.session(0).checkpoint(&mut no_flush).unwrap();
                assert_eq!(misses(&clog, [7]), [7]);
                let before = Sim::now();
                assert_eq!(misses(&clog, [40]), [40]);
                Sim::now() - before
            })
        };
        assert!(miss_time(true) * 2 < miss_time(false), "{locking}");
    }
}

#[test]
fn a_look_up_costs_as_much_as_its_scan_is_long() {
    let hit_time = |locking| -> Nanos {
        simulate(move |folder| {
            let values = [("clog.locking", locking), ("clog.buffers", "512")];
            let clog = aged(&folder, &values, at(511, 9));
            clog.warm().unwrap();
            let before = Sim::now();
            assert_eq!(misses(&clog, [510; 100]), []);
            Sim::now() - before
        })
    };
    assert!(hit_time("exclusive") > hit_time("banked") * 4);
}

#[test]
fn readers_of_one_missing_page_share_its_read_and_hold_up_nobody_else() {
    simulate(|folder| {
        let clog = aged::<Sim>(&folder, &[], at(99, 9));
        let before = clog.counters();
        let reader = |(slot, xid): (usize, Xid)| {
            let mut session = clog.session(slot);
            spawn::<Sim, _>("reader", move || {
                Sim::sleep(Nanos::micros(5 * slot as u64));
                session.status(xid, &mut no_flush).unwrap();
                let usage = Sim::usage();
                [events::SLRU_READ, events::XACT_BUFFER, events::XACT_SLRU]
                    .map(|event| usage.waited(event) > Nanos::ZERO)
            })
        };
        let readers = [(1, at(1, 0)), (2, at(1, 1)), (3, at(99, 0))].map(reader);
        let waits = readers.map(Join::join);
        assert_eq!(waits, [[true, false, false], [false, true, false], [false; 3]]);
        assert_eq!(clog.counters().since(&before).page_reads, 1);
    });
}
