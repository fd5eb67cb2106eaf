//! Every design under the checker.

use flushlab_cache::{Counters, Designs};
use flushlab_native::{Native, NativeRun};
use flushlab_platform::Nanos;
use flushlab_sim::{Machine, Sim, SimError, Simulation};

use crate::checker::exercise;

pub(crate) const SEEDS: u64 = 2000;

pub(crate) fn explore(
    designs: &Designs<Sim>,
    design: &'static str,
    seed: u64,
) -> Result<Counters, SimError> {
    let (jitter, designs) = (Nanos([50, 500, 5_000][seed as usize % 3]), designs.clone());
    let simulation = Simulation::new(Machine::default()).seed(seed).jitter(jitter);
    simulation.run(move |_| exercise(&designs, design, 10, Nanos::micros(10))).result
}

fn is_never_stale_in_the_simulator(design: &'static str) {
    let designs = Designs::built_in();
    let run = |seed| explore(&designs, design, seed).unwrap_or_else(|e| panic!("seed {seed}: {e}"));
    let runs: Vec<_> = (0..SEEDS).map(run).collect();
    let often = |what: fn(&Counters) -> bool| runs.iter().filter(|run| what(run)).count() > 200;
    assert!(often(|run| run.evictions > 0) && often(|run| run.misses < run.lookups * 3 / 4));
    let has_ring = design.starts_with("local");
    assert_eq!(often(|run| run.resets > 0), has_ring);
    assert_eq!(often(|run| run.catch_ups > 0), has_ring);
}

fn is_never_stale_natively(design: &'static str) {
    for seed in 0..8 {
        let mut run = NativeRun::new(env!("CARGO_TARGET_TMPDIR").as_ref()).seed(seed);
        let counters =
            run.run(move |_| exercise::<Native>(&Designs::built_in(), design, 1500, Nanos(1500)));
        let counters = counters.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(counters.alterations, 3000);
    }
}

macro_rules! suite {
    ($($module:ident: $design:literal),*) => {$(
        mod $module {
            #[test]
            fn is_never_stale_in_the_simulator() {
                super::is_never_stale_in_the_simulator($design);
            }

            #[test]
            fn is_never_stale_natively() {
                super::is_never_stale_natively($design);
            }
        }
    )*};
}

suite!(
    local: "local",
    local_locked: "local-locked",
    shared_rwlock: "shared-rwlock",
    shared_partitioned: "shared-partitioned",
    shared_lock_free: "shared-lock-free"
);
