//! No key changes a result where it is declared not to apply, since that would refuse a valid experiment.
//!
//! In each set-up, all the keys that do not apply are changed at once.

use flushlab_measure::Measurement;
use flushlab_settings::{Key, Kind, Value};

use crate::setup::Setup;
use crate::trials::{self, Evidence, Trial};
use crate::{KEYS, key};

const SCRIPT: &str = "workload.script";
/// What another seed may change in a [steadied] run.
const SEED_NOISE: f64 = 0.03;
/// The keys whose every value is tried, since most conditions rest on them.
const CHOOSERS: [&str; 7] = [
    SCRIPT,
    "wal.io",
    "wal.commit_protocol",
    "wal.reservation",
    "clog.locking",
    "catalog.cache",
    "hardware.filesystem.kind",
];

#[test]
fn no_key_changes_a_result_where_it_does_not_apply() {
    let trials: Vec<_> =
        KEYS.iter().filter(|key| !key.is_family()).map(|key| (key, Trial::of(key))).collect();
    let mut search = Search::default();
    let setups = setups(&trials);
    let mut tried = 0;
    for setup in &setups {
        // Failing one part of a condition may leave settings that can't run together.
        let Ok(expected) = setup.simulate() else { continue };
        let changes = trials.iter().map(|(key, trial)| (*key, &trial.other));
        let idle = changes.filter(|(key, _)| search.is_suspect(key, setup));
        let with_every_part = setup.with(key(SCRIPT), key(SCRIPT).default());
        let (of_unused_parts, others): (Vec<_>, Vec<_>) =
            idle.partition(|(key, _)| with_every_part.meets(key.condition()));
        search.bisect(setup, &others, &|found| *found == expected);
        if !of_unused_parts.is_empty() {
            let steady = steadied(setup);
            let expected = steady.simulate().unwrap();
            search.bisect(&steady, &of_unused_parts, &|found| is_near(found, &expected));
        }
        tried += 1;
    }
    assert!(search.failures.is_empty(), "Widen these conditions:\n{}", search.failures.join("\n"));
    assert!(tried * 10 >= setups.len() * 8, "only {tried} of {} set-ups ran", setups.len());
}

/// The server opens its log and its tables even for a script that leaves them alone. Their keys then
/// change how it starts, which affects the clients as another seed would.
fn is_near(found: &Measurement, expected: &Measurement) -> bool {
    let is_close = |metric| match (found.metrics.get(metric), expected.metrics.get(metric)) {
        (Some(found), Some(expected)) => (found / expected - 1.0).abs() < SEED_NOISE,
        _ => found == expected,
    };
    ["tps", "latency_mean_ms"].into_iter().all(is_close)
}

/// With one pinned client in a closed loop, the seed decides neither who shares a core nor the load.
fn steadied(setup: &Setup) -> Setup {
    let mut steady = setup.clone();
    steady.set("workload.clients", "1");
    steady.set("run.pinning", "spread");
    steady.set("workload.rate", "0");
    steady.set("run.transactions", "1000");
    steady
}

/// Each key's own trial with one part of its condition failed, and the standard run with each choice.
fn setups(trials: &[(&Key, Trial)]) -> Vec<Setup> {
    let mut setups = Vec::new();
    for (key, trial) in trials.iter().filter(|(_, trial)| trial.evidence == Evidence::Measurement) {
        setups.extend(key.condition().parts().iter().filter_map(|part| trial.setup.failing(part)));
    }
    for chooser in CHOOSERS.map(key) {
        let Kind::Choice(choices) = chooser.kind() else { panic!("{chooser:?}") };
        let values = choices.iter().map(|choice| Value::Text(choice.clone()));
        setups.extend(values.map(|value| trials::standard().with(chooser, &value)));
    }
    let is_first = |(at, setup): &(usize, &Setup)| !setups[..*at].contains(setup);
    setups.iter().enumerate().filter(is_first).map(|(_, setup)| setup.clone()).collect()
}

#[derive(Default)]
struct Search {
    /// Keys that have failed, or that are refused where they do not apply, which is not silent.
    settled: Vec<String>,
    failures: Vec<String>,
}

impl Search {
    fn is_suspect(&self, key: &Key, setup: &Setup) -> bool {
        !setup.meets(key.condition()) && !self.settled.iter().any(|name| name == key.name())
    }

    fn bisect(
        &mut self,
        setup: &Setup,
        changes: &[(&Key, &Value)],
        is_same: &dyn Fn(&Measurement) -> bool,
    ) {
        if changes.is_empty() {
            return;
        }
        let mut changed = setup.clone();
        for (key, value) in changes {
            // An earlier change may have made this key apply.
            if !changed.meets(key.condition()) {
                changed = changed.with(key, value);
            }
        }
        let outcome = changed.simulate();
        match changes {
            _ if outcome.as_ref().is_ok_and(is_same) => {}
            [(key, value)] => {
                self.settled.push(key.name().to_owned());
                if outcome.is_ok() {
                    self.failures.push(format!("{} = {value} changes {setup}", key.name()));
                }
            }
            _ => {
                let (first, second) = changes.split_at(changes.len() / 2);
                self.bisect(setup, first, is_same);
                self.bisect(setup, second, is_same);
            }
        }
    }
}
