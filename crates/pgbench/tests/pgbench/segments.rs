//! What creating segments costs, and that shrinking keeps it.

use flushlab_measure::Measurement;
use flushlab_platform::Bytes;
use flushlab_sim::{Machine, Simulation};

use crate::{assert_near, plan, settings, simulate_on};

/// A table twice the size of memory, on the log's device. Nearly every transaction logs an image.
const LARGE: &str = "workload.scale=1024 workload.clients=8 buffers.size=2GiB \
    hardware.memory.size=8GiB hardware.wal_device.model=shared wal.segment_size=1MiB \
    checkpoint.max_wal_size=16GiB run.warmup=110s run.duration=250s run.cycles=1000";

fn shrunk(text: &str) -> Measurement {
    let (text, plan) = (format!("{LARGE} {text}"), plan(&format!("{LARGE} {text}")).unwrap());
    let machine = Machine::read(&settings(&text)).unwrap().shrunk(plan.shrink());
    simulate_on(Simulation::new(machine).reserve_memory(plan.pool_size()), &text)
}

#[test]
fn a_shrink_and_a_quarter_of_it_agree_on_what_recycling_saves() {
    let figures = |shrink: u64| {
        let [on, off] = ["on", "off"]
            .map(|recycle| shrunk(&format!("run.shrink={shrink} wal.recycle={recycle}")).metrics);
        let created = off["wal_segments_created_per_txn"];
        assert!(on["wal_segments_created_per_txn"] < created / 4.0);
        assert_near(created, off["wal_bytes_per_txn"] / Bytes::mib(1).0 as f64, 0.05);
        assert!(on["tps"] > 1.05 * off["tps"], "{} against {}", on["tps"], off["tps"]);
        [on["tps"], on["tps"] / off["tps"], created]
    };
    for (strong, mild) in figures(256).into_iter().zip(figures(64)) {
        assert_near(strong, mild, 0.05);
    }
}
