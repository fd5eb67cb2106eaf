//! The simulator's main costs, and the keys that halve each of them.

use flushlab_measure::Lever;
use flushlab_settings::{Bytes, Key, Nanos, Settings, Value};
use flushlab_sim::Machine;

use crate::sim::SimTarget;

/// Each cost with its keys, of which `*` stands for any middle part.
const COSTS: [(&str, &str); 12] = [
    ("The executor's computing", "workload.cpu_per_txn workload.cpu_per_row_wait"),
    ("pgbench's computing", "workload.client_cpu_per_statement"),
    ("The network", "hardware.network.round_trip"),
    ("The log device", "hardware.wal_device.*_latency hardware.wal_device.*_bandwidth"),
    ("The data device", "hardware.data_device.*_latency hardware.data_device.*_bandwidth"),
    (
        "Cache-line transfers and atomics",
        "hardware.cpu.line_*_socket *.line_same_l3 *.line_shared *.extra_hop *.line_write_back hardware.cpu.atomic",
    ),
    ("Memory accesses", "hardware.memory.*_latency hardware.memory.*bandwidth"),
    (
        "Wake-ups and context switches",
        "*.wakeup_call *.wakeup_signal *.wakeup_latency *.context_switch *.cache_refill \
         *.hypervisor_call *.hypervisor_wakeup *.deep_idle_exit hardware.kernel.interrupt",
    ),
    (
        "System calls, page cache and filesystem",
        "*.system_call *.cache_page *.writeback_page *.block_request hardware.filesystem.*_call \
         *.ring_request *.pin_buffer *.journal_commit *.log_tree_sync *.tree_node *.reclaim_page *.index_lock *.extent_update *.block_allocation",
    ),
    (
        "Page faults and mappings",
        "hardware.kernel.*_fault *.page_table_entry *.tlb_shootdown *.mapping_call",
    ),
    ("Copying and checksums", "hardware.cpu.*_bandwidth"),
    ("Compression", "hardware.cpu.*put_cycles"),
];

impl SimTarget {
    /// The costs that a point with these settings can have.
    pub fn levers(&self, keys: &[Key], settings: &Settings) -> Vec<Lever> {
        let mut settings = settings.clone();
        let hardware = Machine::read(&settings).map(|machine| crate::sim::hardware(&machine));
        if let Ok(plan) =
            hardware.and_then(|hardware| flushlab_pgbench::Plan::new(&settings, hardware))
        {
            for (key, time) in plan.computing() {
                settings.insert(key, Value::Time(time));
            }
        }
        let applies = |name: &str| {
            let key = keys.iter().find(|key| key.name() == name);
            key.is_none_or(|key| key.condition().holds("sim", &|name| settings.get(name)))
        };
        let is = |key: &str, value: &str| settings.get(key).is_some_and(|v| v.to_string() == value);
        let is_shared = is("hardware.wal_device.model", "shared");
        let lever = |(name, patterns): (&str, &str)| {
            let name = match name {
                "The log device" if is_shared => return None,
                "The data device" if is_shared => "The shared device",
                name => name,
            };
            let is_meant =
                |key: &str| patterns.split_whitespace().any(|pattern| fits(key, pattern));
            let keys = settings.iter().filter(|(key, _)| is_meant(key) && applies(key));
            let lever =
                Lever::new(name, keys.filter_map(|(k, v)| Some((k.to_owned(), halved(v)?))));
            (!lever.changes.is_empty()).then_some(lever)
        };
        COSTS.into_iter().filter_map(lever).collect()
    }
}

fn fits(key: &str, pattern: &str) -> bool {
    let fits_ends = |(start, end)| key.starts_with(start) && key.ends_with(end);
    pattern.split_once('*').map_or(key == pattern, fits_ends)
}

/// The value that halves a cost, unless there is none to halve. A size is a bandwidth.
fn halved(value: &Value) -> Option<Value> {
    match *value {
        Value::Time(Nanos(time @ 2..)) => Some(Value::Time(Nanos(time / 2))),
        Value::Size(Bytes(rate @ 1..)) => Some(Value::Size(Bytes(rate.saturating_mul(2)))),
        Value::Number(cycles) if cycles > 0.0 => Some(Value::Number(cycles / 2.0)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_fits_a_key_and_no_key_is_in_two_costs() {
        let keys = crate::registry::Registry::standard().keys();
        let patterns = || COSTS.iter().flat_map(|(_, patterns)| patterns.split_whitespace());
        for pattern in patterns() {
            assert!(keys.iter().any(|key| fits(key.name(), pattern)), "{pattern}");
        }
        for key in &keys {
            assert!(patterns().filter(|p| fits(key.name(), p)).count() <= 1, "{}", key.name());
        }
    }
}
