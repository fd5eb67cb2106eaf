//! What `run_clients` makes of a loop whose figures are known beforehand.

use std::io;
use std::sync::atomic::Ordering::Acquire;

use flushlab_measure::{Control, Measurement, RunError};
use flushlab_platform::{Atomic, Nanos, Platform};
use flushlab_workload::{Context, Workload};

use crate::{run_natively, simulate, try_simulate};

/// A transaction takes 10 µs and counts three steps. Then the client thinks for 30 µs.
#[derive(Default)]
struct Steps {
    /// Whether there is neither work nor thinking.
    is_empty: bool,
    /// It cancels this after 2,500 transactions.
    cancels: Option<Control>,
    fails_with: Option<io::ErrorKind>,
}

impl Workload for Steps {
    fn name(&self) -> &str {
        "steps"
    }

    fn metrics(&self) -> Vec<String> {
        vec!["steps_per_txn".to_owned(), "slips_per_txn".to_owned()]
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let (is_empty, cancels, fails_with) =
            (self.is_empty, self.cancels.clone(), self.fails_with);
        context.run_clients(move |client| {
            let mut done = 0;
            while client.next_transaction() {
                client.count("steps", 3);
                done += 1;
                cancels.iter().filter(|_| done == 2500).for_each(Control::cancel);
                fails_with.map_or(Ok(()), Err)?;
                if !is_empty {
                    P::compute(Nanos::micros(10));
                    client.think(Nanos::micros(30));
                }
            }
            Ok(())
        })
    }
}

#[track_caller]
fn assert_near(measurement: &Measurement, metric: &str, expected: f64) {
    let found = measurement.metrics[metric];
    assert!((found / expected - 1.0).abs() < 0.05, "{metric} is {found}, not {expected}");
}

#[test]
fn thinking_lowers_throughput_and_is_no_part_of_the_latency() {
    let found = simulate(Steps::default(), "workload.clients=4 run.duration=20ms");
    assert_near(&found, "tps", 4.0 / 40e-6);
    assert_near(&found, "latency_mean_ms", 0.010);
    assert_near(&found, "cpu_us_per_txn", 40.0);
    assert_near(&found, "fairness", 1.0);
    assert_eq!((found.metrics["steps_per_txn"], found.metrics["slips_per_txn"]), (3.0, 0.0));
}

#[test]
fn an_open_loop_keeps_its_rate() {
    let found =
        simulate(Steps::default(), "workload.clients=4 workload.rate=10000 run.duration=1s");
    assert_near(&found, "tps", 10_000.0);
}

#[test]
fn the_budget_cuts_a_duration_short_but_never_a_count() {
    let transactions = |text| simulate(Steps::default(), text).counters["transactions"];
    assert!((1000..1100).contains(&transactions("workload.clients=4 run.budget=1000")));
    assert_eq!(transactions("workload.clients=7 run.budget=1000 run.transactions=3000"), 3000);
    let few = simulate(Steps::default(), "workload.clients=7 run.transactions=3");
    assert_eq!((few.counters["transactions"], few.counters["backend_transactions"]), (3, 3));
    assert_eq!((few.metrics["steps_per_txn"], few.metrics.get("fairness")), (3.0, None));
}

#[test]
fn real_transactions_that_are_too_short_to_time_are_all_counted() {
    let empty = Steps { is_empty: true, ..Steps::default() };
    let found = run_natively(empty, "workload.clients=2 run.transactions=1000001");
    assert_eq!(found.counters["transactions"], 1_000_001);
    assert_eq!(found.latency_histogram.iter().map(|(_, count)| count).sum::<u64>(), 1_000_001);
    assert_near(&found, "steps_per_txn", 3.0);
}

#[test]
fn a_run_reports_its_progress_and_can_be_cancelled() {
    let control = Control::default();
    let steps = Steps { cancels: Some(control.clone()), ..Steps::default() };
    let text = "run.transactions=10000 run.sample_interval=1ms";
    assert_eq!(try_simulate(steps, text, &control), Err(RunError::Cancelled));
    assert!((0.24..=0.25).contains(&control.runs_done()), "{}", control.runs_done());
}

#[test]
fn a_full_disk_is_told_from_other_errors_by_its_kind() {
    let error = |kind| {
        let steps = Steps { fails_with: Some(kind), ..Steps::default() };
        try_simulate(steps, "", &Control::default()).unwrap_err()
    };
    assert!(matches!(error(io::ErrorKind::StorageFull), RunError::DiskFull(_)));
    assert!(
        matches!(error(io::ErrorKind::NotFound), RunError::Failed(why) if why.contains("backend 0"))
    );
}

/// Takes a lock, and never releases it.
struct Forgetful;

impl Workload for Forgetful {
    fn name(&self) -> &str {
        "forgetful"
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let lock = P::Atomic::new(0);
        context.run_clients(move |client| {
            while client.next_transaction() {
                while lock.swap(1, Acquire) == 1 {
                    lock.spin_while_equal(1, u32::MAX);
                }
            }
            Ok(())
        })
    }
}

#[test]
fn clients_that_spin_for_ever_fail_the_run() {
    for text in ["workload.clients=2 run.duration=10ms", "workload.clients=2 run.transactions=10"] {
        let error = try_simulate(Forgetful, text, &Control::default()).unwrap_err();
        assert!(error.to_string().contains("no client has ended a transaction for 10s"), "{error}");
    }
}
