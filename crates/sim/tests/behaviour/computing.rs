//! What lengthens and shortens computing: the clock, the working set and the memory's load. Each test
//! also switches its mechanism off.

use flushlab_platform::{Bytes, Nanos, Threads, Work, WorkingSet};
use flushlab_sim::Sim;

use crate::bench::*;

const PIECE: Nanos = Nanos::micros(50);

/// The time of a last `piece` of work, once `threads` cores of socket 0 have done many, against [`PIECE`].
fn stretch(changes: Changes<'_>, threads: usize, set: Option<WorkingSet>, piece: fn()) -> f64 {
    let times = run(changes, move |_| {
        let specs = (0..threads).map(|core| pinned(0, core).working_set(set));
        together(specs, move |_| {
            let after_a_pause = |_| {
                Sim::yield_now();
                Sim::sleep(Nanos(1));
                timed(piece)
            };
            (0..200).map(after_a_pause).nth(150).unwrap()
        })
    });
    times[0].0 as f64 / PIECE.0 as f64
}

fn compute() {
    Sim::compute(PIECE);
}

#[test]
fn fewer_active_cores_run_faster() {
    let turbo = [("cpu.ghz", "2"), ("cpu.all_core_ghz", "2.5"), ("cpu.turbo_ghz", "4")];
    assert_eq!([1, 4].map(|threads| stretch(&turbo, threads, None, compute)), [0.5, 0.8]);
    assert_eq!([1, 4].map(|threads| stretch(&[], threads, None, compute)), [1.0; 2]);
}

#[test]
fn tables_beyond_the_cache_and_the_tlb_stall_the_core() {
    let tables = WorkingSet::private(Bytes::ZERO, Bytes::ZERO).shared(Bytes::mib(8192), 4.0, 2.0);
    let with = |changes| stretch(changes, 4, Some(tables), compute);
    let usual = with(&[]);
    let huge_pages = with(&[("memory.huge_pages", "on"), ("cpu.tlb_entries", "4096")]);
    let large_cache = with(&[("cpu.l3_size", "1TiB")]);
    assert!(
        usual > huge_pages + 0.03 && huge_pages > large_cache,
        "{usual} {huge_pages} {large_cache}"
    );
    assert!(with(&[("kernel.guest", "on")]) > usual + 0.03);
    assert_eq!(with(&[("cpu.miss_exposure", "0")]), 1.0);
}

#[test]
fn cold_copies_share_the_memorys_bandwidth() {
    let copy = || Sim::charge(Work::ColdCopy(160_000));
    let with = |bandwidth, threads| {
        let changes = [("cpu.lines_in_flight", "8"), ("memory.bandwidth", bandwidth)];
        stretch(&changes, threads, None, copy)
    };
    // 5,000 lines at 80 ns, eight at a time, take one piece: 6.4 GB/s.
    assert!((with("100TiB", 4) - 1.0).abs() < 0.01);
    let crowded = with("6400000000B", 4);
    assert!((3.8..4.6).contains(&crowded), "{crowded}");
}
