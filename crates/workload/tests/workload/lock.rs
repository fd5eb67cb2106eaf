//! The locks exclude, which each run checks on its counter, and differ in scaling and fairness.

use flushlab_workload::Lock;

use crate::{run_natively, simulate};

const LOCKS: [&str; 7] = ["tas", "ttas", "ticket", "mcs", "spinlock", "lwlock", "fetch-add"];

fn figure(metric: &str, lock: &str, more: &str) -> f64 {
    simulate(Lock, &format!("workload.lock={lock} run.budget=3000 run.pinning=spread {more}"))
        .metrics[metric]
}

#[test]
fn every_lock_excludes_on_real_hardware() {
    for lock in LOCKS {
        let text =
            format!("workload.lock={lock} workload.clients=2 workload.think=0 run.duration=50ms");
        assert!(run_natively(Lock, &text).counters["transactions"] > 0, "{lock}");
    }
}

#[test]
fn only_one_client_holds_the_lock_at_a_time() {
    for lock in &LOCKS[..6] {
        let tps = figure("tps", lock, "workload.clients=8 workload.hold=100us workload.think=0");
        assert!((4_000.0..=10_010.0).contains(&tps), "{lock}: {tps}");
    }
}

#[test]
fn a_queue_lock_keeps_its_throughput_where_test_and_set_collapses() {
    let kept = |lock| {
        figure("tps", lock, "workload.clients=28") / figure("tps", lock, "workload.clients=4")
    };
    let [tas, mcs] = ["tas", "mcs"].map(kept);
    assert!(mcs > 0.8 && tas < 0.5, "{tas} {mcs}");
}

#[test]
fn queues_are_fair_and_postgresqls_spinlock_is_not() {
    let [ticket, mcs, spinlock] =
        ["ticket", "mcs", "spinlock"].map(|lock| figure("fairness", lock, "workload.clients=28"));
    assert!(ticket > 0.99 && mcs > 0.99 && spinlock < 0.9, "{ticket} {mcs} {spinlock}");
}

#[test]
fn the_waits_of_starved_clients_are_booked() {
    // The holder takes the lock again long before a waiter has woken.
    let text = "workload.lock=lwlock workload.clients=4 workload.hold=200us workload.think=0 run.budget=1000";
    let found = simulate(Lock, text);
    let waiting = found.waits.iter().find(|wait| wait.wait_event == "Counter").unwrap();
    assert!((0.73..0.76).contains(&waiting.share), "{:?}", found.waits);
    assert!(found.warnings[0].text().contains("finished no transaction"));
}
