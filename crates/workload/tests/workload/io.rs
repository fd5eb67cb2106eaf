//! Every way to read and write blocks runs on both platforms, and each read checks its bytes.

use flushlab_workload::Io;

use crate::{run_natively, simulate};

const PMEM: &str = "hardware.wal_device.persistent_memory=on";

/// `keys` are under `workload.io`, unless they have a dot.
fn job(keys: &str) -> String {
    let whole =
        |key: &str| format!("{}{key} ", if key.contains('.') { "" } else { "workload.io." });
    let keys = format!("size=1MiB verify=on workload.clients=2 run.transactions=200 {keys}");
    keys.split(' ').map(whole).collect()
}

#[test]
fn each_api_moves_exactly_the_blocks_that_it_counts() {
    for api in [
        "psync",
        "io-uring",
        "io-uring sqpoll=on",
        "userspace-nvme",
        &format!("pmem {PMEM}"),
        &format!("psync direct=off {PMEM}"),
    ] {
        for (operation, counter) in [("read", "read"), ("write", "write")] {
            let text = job(&format!("operation={operation} block_size=16KiB size=64MiB api={api}"));
            let found = simulate(Io, &text);
            let blocks = found.counters[&format!("wal_device_{counter}_bytes")] / (16 << 10);
            // A block that is under way when the measurement begins or ends may count on one side only.
            assert!(blocks.abs_diff(200) <= 4, "{api} {operation}: {blocks}");
            assert_eq!(found.metrics["bandwidth_bytes_per_s"], found.metrics["tps"] * 16384.0);
        }
    }
}

#[test]
fn throughput_times_latency_is_the_depth() {
    for api in ["io-uring", "userspace-nvme"] {
        let text = job(&format!("api={api} depth=64 batch=4 run.transactions=1000"));
        let found = simulate(Io, &text).metrics;
        let in_flight = found["tps"] * found["latency_mean_ms"] / 1e3;
        assert!((120.0..=130.0).contains(&in_flight), "{api}: {in_flight}");
    }
}

#[test]
fn a_durable_write_waits_for_the_flush_or_the_forced_write() {
    let slow = "hardware.wal_device.volatile_cache=on hardware.wal_device.flush_latency=1ms \
        hardware.wal_device.fua=on hardware.wal_device.fua_cost=3 workload.clients=1";
    let ways = [
        ("psync", &[("none", 0), ("sync", 1), ("write-through", 3)][..]),
        ("io-uring", &[("none", 0), ("sync", 1), ("linked-sync", 1), ("write-through", 3)]),
        ("io-uring iopoll=on", &[("none", 0), ("sync", 1)]),
        ("userspace-nvme", &[("none", 0), ("sync", 1), ("write-through", 3)]),
        ("mmap", &[("none", 0), ("sync", 1)]),
    ];
    for (api, durabilities) in ways {
        for (durability, milliseconds) in durabilities {
            let text = job(&format!("operation=write durability={durability} {slow} api={api}"));
            let latency = simulate(Io, &text).metrics["latency_mean_ms"];
            assert_eq!(latency.round() as i32, *milliseconds, "{api} {durability}");
        }
    }
}

#[test]
fn concurrent_syncs_share_commits_and_none_starves() {
    let slow = "hardware.wal_device.volatile_cache=on hardware.wal_device.flush_latency=1ms \
        hardware.kernel.timer_tick=1us operation=write durability=fsync direct=off \
        run.transactions=auto run.duration=300ms";
    for kind in ["ext4", "xfs", "btrfs", "zfs"] {
        let [one, eight] = [1, 8].map(|clients| {
            let text = format!("{slow} hardware.filesystem.kind={kind} workload.clients={clients}");
            simulate(Io, &job(&text)).metrics
        });
        assert!(eight["tps"] > 1.5 * one["tps"] && eight["fairness"] > 0.9, "{kind}: {eight:?}");
    }
}

#[test]
fn faults_that_wait_for_free_pages_are_served_in_turn() {
    let full = "hardware.memory.size=4MiB hardware.kernel.reclaim_page=20us size=256MiB workload.clients=16";
    let text = job(&format!(
        "api=mmap advice=random cached=off {full} run.transactions=auto run.warmup=20ms run.duration=50ms"
    ));
    let found = simulate(Io, &text);
    assert!(found.waits.iter().any(|wait| wait.wait_event == "Reclaim" && wait.share > 0.5));
    assert!(found.metrics["fairness"] > 0.95, "{:?}", found.metrics);
}

#[test]
fn the_ways_that_every_host_has_run_natively() {
    for api in ["psync direct=off", "mmap advice=random"] {
        for operation in ["read", "write"] {
            let text = job(&format!(
                "operation={operation} pattern=sequential run.transactions=20 api={api}"
            ));
            assert_eq!(run_natively(Io, &text).counters["transactions"], 20, "{api} {operation}");
        }
    }
}
