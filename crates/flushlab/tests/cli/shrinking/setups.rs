//! Seeded random set-ups that are small enough to run whole, each with two variants.

use std::fmt::Write;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SCRIPTS: &str = "tpcb-like tpcb-like tpcb-like tpcb-like simple-update simple-update \
    simple-update select-only savepoints wal-append";
const DEVICES: &str = "optane-ssd optane-ssd optane-ssd datacenter-flash datacenter-flash \
    raid-cache raid-cache consumer-flash hdd";
const POOLS: &str = "16MiB 64MiB 128MiB 128MiB 512MiB";

/// The experiment file of set-up number `seed`, without its length.
pub(super) fn experiment(seed: u64) -> String {
    let mut file = File { random: Xoshiro256PlusPlus::seed_from_u64(seed), text: String::new() };
    file.set("machine", "skylake-2s skylake-2s laptop-4c broadwell-2s");
    file.text += "[base]\nrun.repeats = 1\n";
    let script = file.set("workload.script", SCRIPTS);
    file.set("workload.clients", "1 2 4 8 8 16 32");
    file.set("run.budget", "2000 10000 20000 40000");
    file.set("hardware.filesystem.kind", "ext4 ext4 xfs btrfs zfs");
    let device = file.set("hardware.data_device.model", DEVICES);
    if file.random.random_bool(0.5) {
        file.set("hardware.wal_device.model", "shared");
    } else {
        file.set("hardware.wal_device.model", device);
        if script != "select-only" && file.random.random_bool(0.3) {
            file.set("hardware.wal_device.write_bandwidth", "125MiB 400MiB");
        }
    }
    if script == "wal-append" {
        file.set("workload.record_size", "256B 2KiB");
    } else {
        file.set("workload.scale", "5 10 20 50 100");
        file.set("workload.protocol", "simple prepared");
        file.set("workload.table_state", "fresh fresh fresh aged");
        file.set("hardware.memory.size", "64GiB 64GiB 64GiB 2GiB");
        file.set("buffers.size", POOLS);
    }
    if script != "select-only" {
        file.set("checkpoint.max_wal_size", "128MiB 256MiB 512MiB 1GiB 1GiB 4GiB");
        file.set("checkpoint.timeout", "3s 10s 30s 5min 5min");
    }
    file.text += "[variants.plain]\n[variants.changed]\n";
    let changes = [
        ("buffers.size", "1GiB"),
        ("wal.compression", "lz4 zstd"),
        ("wal.full_page_writes", "off"),
        ("wal.synchronous_commit", "off"),
        ("wal.recycle", "off"),
        ("wal.io", "mmap open-datasync"),
        ("checkpoint.max_wal_size", "8GiB"),
    ];
    let applicable = match script {
        "select-only" => &changes[..1],
        "wal-append" => &changes[3..],
        _ => &changes,
    };
    let (key, values) = applicable.choose(&mut file.random).unwrap();
    file.set(key, values);
    file.text
}

struct File {
    random: Xoshiro256PlusPlus,
    text: String,
}

impl File {
    /// Sets `key` to one of the words in `values`.
    fn set<'a>(&mut self, key: &str, values: &'a str) -> &'a str {
        let values = Vec::from_iter(values.split_whitespace());
        let value = values.choose(&mut self.random).unwrap();
        writeln!(self.text, "{key} = '{value}'").unwrap();
        value
    }
}
