//! Threads of one core slow each other down.

use flushlab_platform::{Nanos, Placement, ThreadSpec, Threads, Work};
use flushlab_sim::Sim;

use crate::bench::*;

const WORK: Nanos = Nanos::micros(200);

fn times(threads_per_core: &str, specs: Vec<ThreadSpec>, work: fn()) -> Vec<Nanos> {
    let changes =
        [("cpu.threads_per_core", threads_per_core), ("cpu.smt_slowdown", "1.5"), ("cpu.ghz", "2")];
    run(&changes, move |_| together(specs, move |_| timed(work)))
}

fn compute() {
    Sim::compute(WORK);
}

#[test]
fn only_siblings_slow_each_other() {
    let specs = vec![pinned(1, 0), pinned(1, 4), pinned(1, 1)];
    assert_eq!(times("2", specs, compute), [WORK * 3 / 2, WORK * 3 / 2, WORK]);
}

#[test]
fn each_further_sibling_adds_as_much() {
    let specs = [0, 4, 8, 12].map(|index| pinned(1, index)).to_vec();
    assert_eq!(times("4", specs, compute), [WORK * 5 / 2; 4]);
}

#[test]
fn declared_work_is_slowed_too() {
    let scan = || Sim::charge(Work::Cycles(2_000));
    let specs = vec![pinned(1, 0), pinned(1, 4), pinned(1, 1)];
    assert_eq!(times("2", specs, scan), [Nanos(1_500), Nanos(1_500), Nanos(1_000)]);
}

#[test]
fn free_threads_take_whole_cores_first() {
    let free = ThreadSpec::new("free").placed(Placement::Sockets(vec![1]));
    assert_eq!(times("2", vec![free.clone(); 4], compute), [WORK; 4]);
    assert_eq!(times("2", vec![free; 8], compute), [WORK * 3 / 2; 8]);
}
