//! The metrics that every result has a column for, and how metrics are named to people.

use crate::error::same_name;
use crate::waits;

/// Each column's name, and its label with the unit.
const STANDARD: [(&str, &str); 14] = [
    ("tps", "Throughput (transactions/s)"),
    ("tps_cv", "Variation of throughput (standard deviation/mean)"),
    ("latency_mean_ms", "Mean latency (ms)"),
    ("latency_p50_ms", "Median latency (ms)"),
    ("latency_p99_ms", "99th percentile latency (ms)"),
    ("latency_p999_ms", "99.9th percentile latency (ms)"),
    ("cpu_us_per_txn", "CPU time (µs/transaction)"),
    ("wal_bytes_per_txn", "WAL (bytes/transaction)"),
    ("fpi_per_txn", "Full-page images per transaction"),
    ("wal_syncs_per_txn", "WAL syncs per transaction"),
    ("minor_faults_per_txn", "Minor faults per transaction"),
    ("major_faults_per_txn", "Major faults per transaction"),
    ("clog_miss_ratio", "Clog misses per look-up"),
    ("catalog_cache_bytes", "Catalog caches (bytes)"),
];

/// The labels of further metrics that the engine reports.
const FURTHER: [(&str, &str); 34] = [
    ("latency_stddev_ms", "Standard deviation of latency (ms)"),
    ("latency_mean_us", "Mean latency (µs)"),
    ("fairness", "Fairness among the clients (Jain's index)"),
    ("commit_us", "Commit latency (µs)"),
    ("commit_log_us", "Log code and others' flushes (µs/commit)"),
    ("commit_system_call_us", "System calls (µs/commit)"),
    ("commit_filesystem_us", "Filesystem (µs/commit)"),
    ("commit_block_layer_us", "Block layer and driver (µs/commit)"),
    ("commit_wakeup_us", "Interrupt and wake-up (µs/commit)"),
    ("commit_device_us", "Device (µs/commit)"),
    ("io_threads_cpu_us_per_txn", "CPU time of io_uring's threads (µs/transaction)"),
    ("commits_lost_per_cut", "Acknowledged commits lost in a power cut"),
    ("corrupted_per_cut", "Share of power cuts that corrupt the database"),
    ("cuts_with_loss", "Share of power cuts that lose a commit"),
    ("oldest_lost_ms", "Age of the oldest lost commit (ms)"),
    ("bytes_per_heap_image", "Mean image of a heap page (bytes)"),
    ("bytes_per_index_image", "Mean image of an index page (bytes)"),
    ("table_bytes", "Tables (bytes)"),
    ("index_bytes", "Indexes (bytes)"),
    ("vacuums", "Autovacuums completed"),
    ("failed_per_txn", "Deadlocks and serialization failures per transaction"),
    ("ddl_per_s", "Tables altered a second"),
    ("catalog_largest_cache_bytes", "Largest catalog cache (bytes)"),
    ("catalog_bytes_per_relation", "Catalog cache for each relation and backend (bytes)"),
    ("catalog_lookups_per_txn", "Catalog look-ups per transaction"),
    ("catalog_miss_ratio", "Catalog misses per look-up"),
    ("tps_min", "Throughput in the worst interval (transactions/s)"),
    ("dirty_peak_bytes", "Peak of dirty data (bytes)"),
    ("data_device_write_cv", "Variation of writes to the data device (standard deviation/mean)"),
    ("schedule_lag_max_ms", "Longest schedule lag (ms)"),
    ("checkpoint_latency_before_ms", "Mean latency before a checkpoint (ms)"),
    ("checkpoint_latency_after_ms", "Mean latency after a checkpoint starts (ms)"),
    ("checkpoint_latency_midcycle_ms", "Mean latency in mid-cycle (ms)"),
    ("checkpoint_latency_rise_ms", "Rise of latency when a checkpoint starts (ms)"),
];

/// The quantities and the steps of the `mmap-faults` workload. Its metrics join one of each.
const IN_STEPS: [(&str, &str, &str); 3] = [
    ("faults_", "Faults", ""),
    ("major_faults_", "Major faults", ""),
    ("ns_per_page_", "Time", " (ns/page)"),
];
const STEPS: [(&str, &str); 5] = [
    ("map", "in mmap"),
    ("load", "on a load"),
    ("first_store", "on the first store"),
    ("second_store", "on the second store"),
    ("store_after_msync", "on a store after msync"),
];

/// How the names of metrics give their units, the longest first.
const ENDINGS: [(&str, &str); 9] = [
    ("_bytes_per_txn", " (bytes/transaction)"),
    ("_us_per_txn", " (µs/transaction)"),
    ("_bytes_per_s", " (bytes/s)"),
    ("_per_txn", " per transaction"),
    ("_per_s", " a second"),
    ("_bytes", " (bytes)"),
    ("_ms", " (ms)"),
    ("_us", " (µs)"),
    ("_s", " (s)"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Plain(&'static str),
    Milliseconds,
    /// From 0 to 1.
    Share,
    Bytes,
    BytesPerSecond,
}

/// The metrics that are also measured in each interval, with a short label.
pub const OVER_TIME: [(&str, &str, Unit); 17] = [
    ("tps", "Throughput", Unit::Plain("tps")),
    ("latency_mean_ms", "Mean latency", Unit::Milliseconds),
    ("latency_p50_ms", "Median latency", Unit::Milliseconds),
    ("latency_p99_ms", "p99 latency", Unit::Milliseconds),
    ("latency_max_ms", "Longest latency", Unit::Milliseconds),
    ("schedule_lag_mean_ms", "Mean schedule lag", Unit::Milliseconds),
    ("wal_bytes_per_s", "WAL", Unit::BytesPerSecond),
    ("fpi_per_s", "Page images a second", Unit::Plain("")),
    ("fpi_per_txn", "Page images per transaction", Unit::Plain("")),
    ("dirty_bytes", "Dirty data", Unit::Bytes),
    ("data_device_busy", "Data device busy", Unit::Share),
    ("data_device_read_bytes_per_s", "Data device reads", Unit::BytesPerSecond),
    ("data_device_write_bytes_per_s", "Data device writes", Unit::BytesPerSecond),
    ("wal_device_busy", "WAL device busy", Unit::Share),
    ("wal_device_read_bytes_per_s", "WAL device reads", Unit::BytesPerSecond),
    ("wal_device_write_bytes_per_s", "WAL device writes", Unit::BytesPerSecond),
    ("tlb_shootdowns_per_s", "TLB shootdown interrupts a second", Unit::Plain("")),
];

pub fn over_time(metric: &str) -> Option<(&'static str, Unit)> {
    OVER_TIME.iter().find(|(name, ..)| *name == metric).map(|&(_, label, unit)| (label, unit))
}

/// The metric that is meant where none is named.
pub const DEFAULT: &str = "tps";

/// Throughput's spread over time.
pub const SPREAD: &str = "tps_cv";

pub fn standard() -> impl Iterator<Item = &'static str> {
    STANDARD.iter().map(|(name, _)| *name)
}

/// What stands between the parts of a metric that is a sum.
pub const PLUS: &str = " + ";

/// What turns a metric into its ratio to the same metric at the baseline variant's point.
pub const VS_BASELINE: &str = "_vs_baseline";

/// `tps` for `tps_vs_baseline`, in any letter case.
pub fn ratio_of(metric: &str) -> Option<&str> {
    let metric = metric.trim();
    let (stem, suffix) = metric.split_at_checked(metric.len().checked_sub(VS_BASELINE.len())?)?;
    same_name(suffix, VS_BASELINE).then_some(stem)
}

/// Whether it is a part of the backends' time, from 0 to 1.
pub fn is_share(metric: &str) -> bool {
    ratio_of(metric).is_none() && metric.split(PLUS).all(|part| part.starts_with(waits::PREFIX))
}

/// The metrics that are differences, and so may be negative.
const SIGNED: [&str; 1] = ["checkpoint_latency_rise_ms"];

/// The least and the most that a metric can be. Another crate's metric may be negative too, which
/// only its `values` can show.
pub(crate) fn limits(metric: &str, values: &[f64]) -> (f64, f64) {
    let is_signed = metric.split(PLUS).any(|part| SIGNED.contains(&part))
        || values.iter().any(|&value| value < 0.0);
    let is_fraction = is_share(metric) || matches!(over_time(metric), Some((_, Unit::Share)));
    let least = if is_signed { f64::NEG_INFINITY } else { 0.0 };
    let most = if is_fraction { values.iter().copied().fold(1.0, f64::max) } else { f64::INFINITY };
    (least, most)
}

pub fn label(metric: &str) -> String {
    if let Some(stem) = ratio_of(metric) {
        return format!("{} relative to the baseline", quantity(stem));
    }
    if is_share(metric) {
        let events: Vec<_> = metric.split(PLUS).map(waits::label).collect();
        return format!("Share of time in {}", events.join(PLUS));
    }
    if let Some((_, label)) = STANDARD.iter().chain(&FURTHER).find(|(name, _)| *name == metric) {
        return (*label).to_owned();
    }
    match over_time(metric) {
        None => of_step(metric).unwrap_or_else(|| spelled_out(metric)),
        Some((quantity, Unit::Plain(_))) => quantity.to_owned(),
        Some((quantity, Unit::Milliseconds)) => format!("{quantity} (ms)"),
        Some((quantity, Unit::Share)) => format!("{quantity} (share of time)"),
        Some((quantity, Unit::Bytes)) => format!("{quantity} (bytes)"),
        Some((quantity, Unit::BytesPerSecond)) => format!("{quantity} (bytes/s)"),
    }
}

/// A label without its unit.
pub fn quantity(metric: &str) -> String {
    let label = label(metric);
    label.split(" (").next().unwrap_or(&label).to_owned()
}

/// The label of what is counted in each step of using a mapping.
fn of_step(metric: &str) -> Option<String> {
    let (quantity, unit, step) = IN_STEPS
        .iter()
        .find_map(|(stem, quantity, unit)| Some((quantity, unit, metric.strip_prefix(stem)?)))?;
    let (_, step) = STEPS.iter().find(|(name, _)| *name == step)?;
    Some(format!("{quantity} {step}{unit}"))
}

/// For a metric that has no label: `queue_wait_ms` becomes `Queue wait (ms)`.
fn spelled_out(metric: &str) -> String {
    let (name, ending) = (ENDINGS.iter())
        .find_map(|(suffix, ending)| Some((metric.strip_suffix(suffix)?, *ending)))
        .unwrap_or((metric, ""));
    let word = |word| {
        if ["wal", "cpu", "io", "nvme"].contains(&word) {
            word.to_uppercase()
        } else {
            word.to_owned()
        }
    };
    let mut words = name.split('_').map(word).collect::<Vec<_>>().join(" ").replace("NVME", "NVMe");
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    words + ending
}

/// The type and the event of a metric such as `wait_share.LWLock.WALWrite`.
pub fn wait_event(metric: &str) -> Option<(&str, &str)> {
    metric.strip_prefix(waits::PREFIX)?.split_once('.')
}
