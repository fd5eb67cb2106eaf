//! Which settings make the engine use the parts of a machine that not every run uses.
//!
//! The models can't say this beside their keys, since they don't know what runs on them.

use flushlab_engine::conditions::{logs_pages, reconnects, runs_statements, writes_log};
use flushlab_settings::Condition;
use flushlab_settings::condition::{above, is, on};

/// What `key` needs in order to apply, besides the condition that it declares itself.
pub(crate) fn condition(key: &str, uses_files: &Condition) -> Condition {
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    match (section, name) {
        ("hardware.cpu", "pglz_input_cycles" | "pglz_output_cycles") => compresses(["on", "pglz"]),
        ("hardware.cpu", "lz4_input_cycles" | "lz4_output_cycles") => compresses(["lz4"]),
        ("hardware.cpu", "zstd_input_cycles" | "zstd_output_cycles") => compresses(["zstd"]),
        (
            "hardware.cpu",
            "ipc" | "peak_ipc" | "server_efficiency" | "btb_entries" | "bytes_per_branch",
        )
        | ("hardware.cpu", "btb_miss_cycles" | "l2_size" | "usable_l2_share" | "l3_size")
        | ("hardware.cpu", "miss_exposure" | "tlb_entries")
        | ("hardware.memory", "huge_pages")
        | ("hardware.network", "unix_messages" | "unix_instructions") => runs_statements(),
        ("hardware.cpu", "false_sharing") => writes_log(),
        ("hardware.network", "message_lines") => transport(["unix", "tcp"]),
        ("hardware.network", "tcp_messages" | "tcp_instructions") => transport(["tcp", "network"]),
        ("hardware.network", _) => transport(["network"]),
        ("hardware.kernel", "fork" | "process_fault") => {
            reconnects() & is("workload.cpu_per_connection", ["auto"])
        }
        ("hardware.kernel", _) => of_kernel(name),
        ("hardware.filesystem", "direct_call") => uses_files.clone() & skips_page_cache(),
        ("hardware.filesystem", _) => uses_files.clone(),
        ("hardware.nvme", "command" | "register_write") => drives_nvme(),
        ("hardware.nvme", _) => path_or_api(["userspace-nvme"]),
        ("hardware.data_device", "nvme") => passes_through(),
        ("hardware.data_device", _) => uses_files.clone() & of_device(name),
        ("hardware.wal_device", "nvme") => drives_nvme(),
        ("hardware.wal_device", "polled_queues") => of_device(name),
        ("hardware.wal_device", _) => {
            (writes_log() | counts_faults() | moves_blocks()) & of_device(name)
        }
        ("run", "server_sockets" | "client_sockets") => {
            above("hardware.cpu.sockets", "1") | on(["native", "postgres"])
        }
        _ => Condition::ALWAYS,
    }
}

fn of_kernel(name: &str) -> Condition {
    match name {
        "write_protect_fault"
        | "page_lock_share"
        | "first_store_extra"
        | "read_fault"
        | "write_protect_call"
        | "fault_around"
        | "read_around"
        | "mapping_call"
        | "tlb_shootdown" => maps_a_file(),
        "reverse_map_misses" | "serial_reclaim" => maps_a_file(),
        "page_table_entry" => maps_a_file() | skips_page_cache(),
        "pin_buffer" => is("wal.io", ["direct"]) | api(["psync", "io-uring"]),
        "ring_request" => path_or_api(["io-uring"]),
        "ring_poller_idle" => ring_option("sqpoll"),
        "dax_page_size" | "line_write_back" => path_or_api(["pmem"]),
        _ => Condition::ALWAYS,
    }
}

fn of_device(name: &str) -> Condition {
    match name {
        "polled_queues" => ring_option("iopoll"),
        "line_buffer" | "stream_bandwidth" | "write_back_latency" => path_or_api(["pmem"]),
        "atomic_write" => above("crash.power_cuts", "0") | is("wal.io", ["userspace-nvme"]),
        _ => Condition::ALWAYS,
    }
}

fn path<const N: usize>(names: [&str; N]) -> Condition {
    writes_log() & is("wal.io", names)
}

fn moves_blocks() -> Condition {
    is("workload.script", ["io"])
}

fn api<const N: usize>(names: [&str; N]) -> Condition {
    moves_blocks() & is("workload.io.api", names)
}

/// The WAL's paths and the APIs of `io` have the same names.
fn path_or_api<const N: usize>(names: [&str; N]) -> Condition {
    path(names) | api(names)
}

fn ring_option(name: &str) -> Condition {
    path(["io-uring"]) & is(&format!("wal.io_uring.{name}"), ["on"])
        | api(["io-uring"]) & is(&format!("workload.io.{name}"), ["on"])
}

fn drives_nvme() -> Condition {
    path_or_api(["userspace-nvme"]) | passes_through()
}

fn passes_through() -> Condition {
    api(["io-uring"]) & is("workload.io.passthrough", ["on"])
}

fn transport<const N: usize>(names: [&str; N]) -> Condition {
    runs_statements() & is("workload.transport", names)
}

fn compresses<const N: usize>(methods: [&str; N]) -> Condition {
    logs_pages() & is("wal.compression", methods)
}

fn counts_faults() -> Condition {
    is("workload.script", ["mmap-faults"])
}

fn maps_a_file() -> Condition {
    is("wal.io", ["mmap", "pmem"]) | counts_faults() | api(["mmap", "pmem"])
}

/// On persistent memory, every read and write does.
fn skips_page_cache() -> Condition {
    is("wal.io", ["direct", "io-uring"])
        | api(["psync", "io-uring"])
        | is("hardware.wal_device.persistent_memory", ["on"])
        | is("hardware.data_device.persistent_memory", ["on"])
}
