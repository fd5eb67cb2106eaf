//! Memory lives on the socket that touched it first.

use flushlab_platform::{Footprint, Nanos, Threads};
use flushlab_sim::Sim;

use crate::bench::*;

const LINES: u32 = 10;

/// What a line costs on the first core of `reader`, `idle` after that of `home` touched it.
fn cost(home: u32, reader: u32, idle: Nanos) -> Nanos {
    let changes =
        [("cpu.sockets", "4"), ("cpu.interconnect", "ring"), ("memory.cache_residency", "1ms")];
    run(&changes, move |_| {
        let data = on(home, 0, || {
            let data = <Sim as Threads>::Footprint::new();
            assert_eq!(timed(|| data.write(LINES)), LOCAL_MEMORY * LINES.into());
            data
        });
        Sim::sleep(idle);
        on(reader, 0, move || timed(|| data.read(LINES))) / LINES.into()
    })
}

#[test]
fn evicted_data_comes_from_its_home() {
    let costs = [0, 1, 2, 3].map(|reader| cost(1, reader, Nanos::millis(2)));
    assert_eq!(costs, [REMOTE_MEMORY, LOCAL_MEMORY, REMOTE_MEMORY, REMOTE_MEMORY + EXTRA_HOP]);
}

#[test]
fn recent_data_comes_from_a_cache() {
    let costs = [1, 2].map(|reader| cost(1, reader, Nanos::micros(500)));
    assert_eq!(costs, [Nanos::ZERO, OTHER_SOCKET]);
}
