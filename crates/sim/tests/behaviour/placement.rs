//! Threads run where they are allowed to.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{Atomic, Join, Nanos, Placement, ThreadSpec, Threads};
use flushlab_sim::{Sim, SimError};

use crate::bench::*;

const WORK: Nanos = Nanos::micros(500);

/// How many of the threads ran one after another.
fn rounds(specs: Vec<ThreadSpec>) -> u64 {
    run(&[], |_| timed(|| together(specs, |_| Sim::compute(WORK)))).0 / WORK.0
}

fn placed(placement: Placement) -> ThreadSpec {
    ThreadSpec::new("worker").placed(placement)
}

#[test]
fn pinned_threads_queue_beside_idle_processors() {
    assert_eq!(rounds(vec![pinned(1, 2); 3]), 3);
    assert_eq!(rounds((0..4).map(|index| pinned(1, index)).collect()), 1);
    assert_eq!(rounds(vec![pinned(1, 1), pinned(1, 5)]), 2, "the index wraps");
}

#[test]
fn a_thread_knows_its_socket() {
    let sockets =
        run(&[], |_| [0, 1].map(|socket| Sim::spawn(pinned(socket, 0), Sim::socket).join()));
    assert_eq!(sockets, [0, 1]);
}

#[test]
fn a_socket_confines_its_threads() {
    assert_eq!(rounds(vec![placed(Placement::Anywhere); 8]), 1);
    assert_eq!(rounds(vec![placed(Placement::Sockets(vec![])); 8]), 1);
    assert_eq!(rounds(vec![placed(Placement::Sockets(vec![1])); 8]), 2);
}

#[test]
fn pinning_alternates_between_sockets() {
    let distance_from_main = |index| {
        run(&[], move |_| {
            let word = Arc::new(Word::new(0));
            word.store(1, Relaxed);
            let spec = placed(Placement::Pinned { sockets: vec![0, 1], index });
            Sim::spawn(spec, move || timed(|| word.load(Relaxed))).join()
        })
    };
    let distances = [0, 1, 2, 3].map(distance_from_main);
    assert_eq!(distances, [Nanos(1), OTHER_SOCKET, SAME_SOCKET, OTHER_SOCKET]);
}

#[test]
fn a_missing_socket_is_named() {
    let result = simulation(&[]).run(|_| on(2, 0, || ())).result;
    assert_eq!(result, Err(SimError::Halted("pinned is placed on socket 2 of 2".to_owned())));
}

#[test]
fn a_device_s_socket_does_not_decide_where_threads_start() {
    let distance_from_main = |socket| {
        let devices = [("data_device.socket", socket), ("wal_device.socket", socket)];
        run(&devices, |_| {
            let word = Arc::new(Word::new(0));
            word.store(1, Relaxed);
            Sim::spawn(placed(Placement::Anywhere), move || timed(|| word.load(Relaxed))).join()
        })
    };
    assert_eq!(["0", "1"].map(distance_from_main), [OTHER_SOCKET; 2]);
}
