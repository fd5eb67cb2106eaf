//! What a seed picks: any safe configuration, at a size where a few dozen commits go through a
//! checkpoint, evict pages and reach a recycled segment.

use std::collections::BTreeMap;
use std::fmt::Display;

use flushlab_settings::{Bytes, Key, Kind, Value};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::Random;

/// The keys that choose among registered strategies.
pub(crate) const STRATEGIES: [&str; 5] =
    ["wal.io", "wal.commit_protocol", "wal.reservation", "clog.locking", "catalog.cache"];

const BOTH: &[&str] = &["on", "off"];
/// How the names of the persistent-memory devices start.
const PERSISTENT_MEMORY: &str = "optane-pmem";
const NOT_NVME: [&str; 2] = ["hdd", "raid-cache"];
const XIDS_PER_CLOG_PAGE: u32 = 32_768;

const ENGINE: &[(&str, &[&str])] = &[
    ("engine.version", &["9.6", "13", "15", "17", "18"]),
    ("run.shrink", &["1"]),
    ("run.duration", &["100ms"]),
    ("run.verify", &["off"]),
    ("run.pinning", &["none"]),
    ("run.backends", &["processes", "threads"]),
    ("crash.faults", &["mixed"]),
    ("crash.jitter", &["0", "200ns", "5us"]),
    ("workload.scale", &["1", "2", "6"]),
    ("workload.accounts", &["200", "400", "1000", "2000"]),
    ("workload.clients", &["1", "2", "3", "4", "6"]),
    ("workload.protocol", &["prepared"]),
    ("workload.cpu_per_txn", &["5us", "100us", "1ms"]),
    ("workload.table_state", &["fresh", "unhinted", "aged"]),
    ("workload.filler", &["blank", "blank", "random-hex"]),
    ("buffers.checksums", BOTH),
    ("vacuum.naptime", &["1ms", "3ms", "20ms"]),
    ("vacuum.max_workers", &["1", "2"]),
    ("vacuum.threshold", &["0", "10"]),
    ("vacuum.scale_factor", &["0"]),
    ("vacuum.insert_threshold", &["10"]),
    ("vacuum.cost_delay", &["0", "0", "200us"]),
    ("bgwriter.delay", &["10ms", "200ms"]),
    ("checkpoint.timeout", &["10ms", "50ms", "5min"]),
    ("checkpoint.completion_target", &["0", "0.5", "0.9"]),
    ("checkpoint.flush_after", &["0", "16KiB", "256KiB"]),
    ("checkpoint.min_wal_size", &["128KiB", "256KiB"]),
    ("wal.segment_size", &["64KiB"]),
    ("wal.buffers", &["32KiB", "64KiB"]),
    ("wal.insert_locks", &["1", "2", "8"]),
    ("wal.commit_delay", &["0", "0", "50us"]),
    ("wal.commit_siblings", &["1"]),
    ("wal.writer_delay", &["1ms", "10ms", "200ms"]),
    ("wal.compression", &["off", "off", "off", "pglz", "lz4", "zstd"]),
    ("wal.recycle", &["on", "on", "off"]),
    ("wal.init_zero", BOTH),
];

/// The built-in strategies' own safe keys. Those of an outside crate keep their defaults.
const OWN_KEYS: &[(&str, &str, &[&str])] = &[
    ("mmap", "wal.mmap.populate", BOTH),
    ("mmap", "wal.mmap.preallocate", BOTH),
    ("mmap", "wal.mmap.lazy_unmap", BOTH),
    ("mmap", "wal.mmap.map_ahead", BOTH),
    ("io-uring", "wal.io_uring.direct", BOTH),
    ("io-uring", "wal.io_uring.linked_sync", BOTH),
    ("io-uring", "wal.io_uring.sqpoll", &["on", "off", "off"]),
    ("io-uring", "wal.io_uring.iopoll", BOTH),
    ("io-uring", "wal.io_uring.buffer_size", &["8KiB", "64KiB"]),
    ("pmem", "wal.pmem.design", &["copy", "in-place"]),
    ("pmem", "wal.pmem.persist", &["auto", "auto", "clwb", "clflushopt", "non-temporal"]),
    ("userspace-nvme", "wal.nvme.queues", &["1", "8"]),
    ("userspace-nvme", "wal.nvme.fua", BOTH),
    ("pipelined", "wal.pipelined.depth", &["1", "2", "4"]),
    ("pipelined", "wal.pipelined.spin_below", &["0", "15us", "250us"]),
    ("pipelined", "wal.pipelined.gather", &["on", "on", "off"]),
    ("pipelined", "wal.pipelined.backoff", &["0", "100us"]),
    ("consolidated", "wal.consolidated.slots", &["1", "1", "4"]),
];

const HARDWARE: &[(&str, &[&str])] = &[
    ("hardware.cpu.cores_per_socket", &["1", "2", "4"]),
    ("hardware.cpu.threads_per_core", &["1", "2"]),
    ("hardware.filesystem.kind", &["ext4", "ext4", "xfs", "btrfs", "zfs"]),
    ("hardware.filesystem.commit_interval", &["auto", "5ms"]),
    ("hardware.filesystem.delayed_allocation", &["on", "on", "off"]),
    ("hardware.filesystem.record_size", &["8KiB", "32KiB"]),
    ("hardware.kernel.dirty_expiry", &["1ms", "30s"]),
    ("hardware.kernel.flusher_interval", &["2ms"]),
];

/// Keys and their values as a user writes them. The first value that a key gets stands.
#[derive(Clone)]
pub(crate) struct Picks<'a> {
    pub values: BTreeMap<String, String>,
    keys: &'a [Key],
}

impl<'a> Picks<'a> {
    /// One value for each pinned key, and one of each kind of strategy.
    pub(crate) fn strategies(
        keys: &'a [Key],
        pins: &[(String, Vec<Value>)],
        random: &mut Random,
    ) -> Self {
        let mut picks = Self { values: BTreeMap::new(), keys };
        pins.iter().for_each(|(key, values)| picks.among(key, values, random));
        for name in STRATEGIES {
            picks.among(name, choices(keys, name), random);
        }
        picks
    }

    /// Picks the rest. `devices` are the bundled ones, or none on real hardware.
    pub(crate) fn complete(mut self, devices: &[String], random: &mut Random) -> Self {
        ENGINE.iter().for_each(|(key, values)| self.among(key, values, random));
        // Nothing else suits a polled ring, and chance would seldom draw both.
        if self.value("wal.io_uring.iopoll") == Some(Value::Bool(true)) {
            self.among("wal.io_uring.direct", &["on"], random);
            self.among("wal.io_uring.linked_sync", &["off"], random);
        }
        for (strategy, key, values) in OWN_KEYS {
            if STRATEGIES.iter().any(|&name| self.values[name] == *strategy) {
                self.among(key, values, random);
            }
        }
        // A backend may pin four pages. The commit log gets its second page within the first boots.
        let pool = (4 * self.number("workload.clients") + 8).max(16);
        self.among("buffers.size", &[0, 8, 40].map(|spare| Bytes::kib(8) * (pool + spare)), random);
        let segment = Bytes(self.number("wal.segment_size"));
        self.among("checkpoint.max_wal_size", &[3, 4, 6].map(|count| segment * count), random);
        let late = XIDS_PER_CLOG_PAGE - random.random_range(0..400);
        self.among("workload.first_xid", &[3, late], random);
        if !devices.is_empty() && !self.values.contains_key("machine") {
            self.hardware(devices, random);
        }
        self
    }

    fn hardware(&mut self, devices: &[String], random: &mut Random) {
        HARDWARE.iter().for_each(|(key, values)| self.among(key, values, random));
        let (modules, drives): (Vec<_>, Vec<_>) = devices
            .iter()
            .map(String::as_str)
            .partition(|name| name.starts_with(PERSISTENT_MEMORY));
        self.among("hardware.data_device.model", &drives, random);
        let for_log = match &self.values["wal.io"][..] {
            "pmem" => modules,
            "userspace-nvme" => {
                drives.into_iter().filter(|name| !NOT_NVME.contains(name)).collect()
            }
            _ => devices.iter().map(String::as_str).chain(["shared"; 2]).collect(),
        };
        self.among("hardware.wal_device.model", &for_log, random);
    }

    fn among(&mut self, key: &str, values: &[impl Display], random: &mut Random) {
        // Drawn even for a pinned key, so that pinning one disturbs the others less.
        let value = values.choose(random).expect("there is a value to pick");
        self.values.entry(key.to_owned()).or_insert_with(|| value.to_string());
    }

    fn value(&self, name: &str) -> Option<Value> {
        self.keys.iter().find(|key| key.name() == name)?.parse(self.values.get(name)?).ok()
    }

    fn number(&self, name: &str) -> u64 {
        let value = self.value(name).and_then(|value| value.as_number());
        value.expect("it was picked or checked") as u64
    }
}

/// The names that a key chooses among.
pub(crate) fn choices<'k>(keys: &'k [Key], name: &str) -> &'k [String] {
    match keys.iter().find(|key| key.name() == name).map(Key::kind) {
        Some(Kind::Choice(names)) => names,
        _ => unreachable!("{name} is a choice"),
    }
}
