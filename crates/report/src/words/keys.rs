//! The names of keys in words.
//!
//! A key that has no entry is spelled out from its parts, so another crate's keys get a name too.

/// The keys whose parts would not read well.
const NAMES: &[(&str, &str)] = &[
    ("bgwriter.lru_maxpages", "background writer's pages a round"),
    ("bgwriter.lru_multiplier", "background writer's multiplier"),
    ("buffers.checksums", "data checksums"),
    ("buffers.extension", "relation extension"),
    ("buffers.prewarm", "prewarmed buffers"),
    ("buffers.size", "buffer pool"),
    ("catalog.prewarm", "prewarmed catalog caches"),
    ("catalog.size_limit", "catalog cache limit"),
    ("checkpoint.max_wal_size", "maximum WAL size"),
    ("checkpoint.min_wal_size", "minimum WAL size"),
    ("cost.build.slowdown", "slowdown of the build"),
    ("crash.power_cuts", "power cuts"),
    ("crash.torn", "torn writes"),
    ("engine.version", "PostgreSQL version"),
    ("hardware.cpu.all_core_ghz", "all-core clock rate (GHz)"),
    ("hardware.cpu.atomic", "cost of an atomic instruction"),
    ("hardware.cpu.cache_refill", "cache refill time"),
    ("hardware.cpu.cores_per_l3", "cores per L3 cache"),
    ("hardware.cpu.cores_per_socket", "cores per socket"),
    ("hardware.cpu.ghz", "base clock rate (GHz)"),
    ("hardware.cpu.l2_size", "L2 cache size"),
    ("hardware.cpu.l3_size", "L3 cache size"),
    ("hardware.cpu.line_load_share", "cache-line delay under memory load"),
    ("hardware.cpu.line_occupancy", "cache-line occupancy"),
    ("hardware.cpu.line_other_socket", "cache-line transfer between sockets"),
    ("hardware.cpu.line_same_l3", "cache-line transfer within an L3 cache"),
    ("hardware.cpu.line_same_socket", "cache-line transfer within a socket"),
    ("hardware.cpu.line_shared", "cost of reading a shared cache line"),
    ("hardware.cpu.model", "processor"),
    ("hardware.cpu.sockets", "sockets"),
    ("hardware.cpu.threads_per_core", "threads per core"),
    ("hardware.cpu.turbo_ghz", "turbo clock rate (GHz)"),
    ("hardware.data_device.model", "data device"),
    ("hardware.filesystem.delayed_allocation", "delayed allocation"),
    ("hardware.filesystem.kind", "filesystem"),
    ("hardware.filesystem.log_tree_sync", "extra cost of a btrfs sync"),
    ("hardware.kernel.context_switch", "cost of a context switch"),
    ("hardware.kernel.dirty_background_bytes", "background writeback threshold"),
    ("hardware.kernel.dirty_bytes", "dirty data limit"),
    ("hardware.kernel.interrupt", "cost of an interrupt"),
    ("hardware.kernel.read_fault", "cost of a read fault"),
    ("hardware.kernel.system_call", "cost of a system call"),
    ("hardware.kernel.wakeup_latency", "wake-up latency"),
    ("hardware.kernel.write_protect_fault", "cost of a write-protect fault"),
    ("hardware.memory.huge_pages", "huge pages"),
    ("hardware.memory.local_latency", "local memory latency"),
    ("hardware.memory.remote_bandwidth", "remote memory bandwidth"),
    ("hardware.memory.remote_latency", "remote memory latency"),
    ("hardware.wal_device.model", "WAL device"),
    ("locks.deadlock_timeout", "deadlock timeout"),
    ("locks.fast_path_slots", "fast-path lock slots"),
    ("locks.partitions", "lock table partitions"),
    ("postgres.bin", "PostgreSQL's directory of programs"),
    ("proc_array.cached_subxids", "cached sub-transaction ids"),
    ("vacuum.auto", "autovacuum"),
    ("wal.commit_delay", "commit delay"),
    ("wal.commit_protocol", "commit protocol"),
    ("wal.commit_siblings", "commit siblings"),
    ("wal.full_page_writes", "full-page writes"),
    ("wal.init_zero", "zero-filling of WAL segments"),
    ("wal.io", "WAL path"),
    ("wal.mmap.populate", "populated WAL mapping"),
    ("wal.recycle", "WAL recycling"),
    ("wal.synchronous_commit", "synchronous commit"),
    ("workload.background", "background scripts"),
    ("workload.client_cpu_per_statement", "client's CPU time per statement"),
    ("workload.cpu_per_connection", "CPU time per connection"),
    ("workload.cpu_per_ddl", "CPU time per DDL statement"),
    ("workload.cpu_per_row_wait", "CPU time per row wait"),
    ("workload.cpu_per_txn", "CPU time per transaction"),
    ("workload.files", "script files"),
    ("workload.hold", "lock hold time"),
    ("workload.io.depth", "queue depth"),
    ("workload.io.direct", "direct I/O"),
    ("workload.io.think", "think time between requests"),
    ("workload.jobs", "pgbench threads"),
    ("workload.logged", "logged tables"),
    ("workload.rate", "arrival rate"),
    ("workload.setup", "set-up script"),
    ("workload.think", "think time"),
    ("run.backends", "backends"),
    ("run.client_sockets", "clients' sockets"),
    ("run.duration", "duration"),
    ("run.repeats", "repeats"),
    ("run.server_sockets", "server's sockets"),
    ("run.shrink", "shrink factor"),
    ("run.transactions", "transactions"),
    ("run.warmup", "warm-up"),
];

/// The sections that are not named as they are spelled. The first that fits counts.
const SECTIONS: [(&str, &str, &str); 11] = [
    ("bgwriter.", "background writer ", ""),
    ("buffers.", "buffer ", ""),
    ("cost.catalog.", "catalog ", ""),
    ("cost.operation.", "", " cost"),
    ("cost.statement.", "", " statement cost"),
    ("cost.connection.", "connection cost: ", ""),
    ("cost.", "", ""),
    ("hardware.", "", ""),
    ("proc_array.", "process array ", ""),
    ("workload.variables.", "", ""),
    ("workload.", "", ""),
];

/// Abbreviations, as they are written in prose.
const SPELLINGS: [(&str, &str); 29] = [
    ("api", "API"),
    ("arc", "ARC"),
    ("btb", "BTB"),
    ("btree", "B-tree"),
    ("cpu", "CPU"),
    ("cpus", "CPUs"),
    ("dax", "DAX"),
    ("ddl", "DDL"),
    ("fua", "FUA"),
    ("io", "I/O"),
    ("iopoll", "IOPOLL"),
    ("iops", "IOPS"),
    ("ipc", "IPC"),
    ("l2", "L2"),
    ("l3", "L3"),
    ("lwlock", "LWLock"),
    ("nic", "NIC"),
    ("nvme", "NVMe"),
    ("pmem", "persistent memory"),
    ("postgres", "PostgreSQL"),
    ("smt", "SMT"),
    ("sqpoll", "SQPOLL"),
    ("tcp", "TCP"),
    ("tlb", "TLB"),
    ("txn", "transaction"),
    ("unix", "Unix"),
    ("wakeup", "wake-up"),
    ("wal", "WAL"),
    ("xid", "transaction id"),
];

/// The keys that count things, whose value goes before their name.
const COUNTS: [&str; 12] = [
    "clog.buffers",
    "hardware.cpu.sockets",
    "locks.fast_path_slots",
    "run.repeats",
    "run.transactions",
    "wal.insert_locks",
    "workload.clients",
    "workload.columns",
    "workload.jobs",
    "workload.partitions",
    "workload.relations",
    "workload.savepoints",
];

/// A key's name as a label, such as `WAL device` for `hardware.wal_device.model`.
pub fn key_in_words(key: &str) -> String {
    let mut name = noun(key);
    if let Some(first) = name.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    name
}

/// A key's name within a sentence.
pub(crate) fn noun(key: &str) -> String {
    if let Some((_, name)) = NAMES.iter().find(|(known, _)| *known == key) {
        return (*name).to_owned();
    }
    let in_section = |&(section, before, after)| Some((before, key.strip_prefix(section)?, after));
    let (before, rest, after) = SECTIONS.iter().find_map(in_section).unwrap_or(("", key, ""));
    let spelled = |word| SPELLINGS.iter().find(|(short, _)| *short == word).map_or(word, |it| it.1);
    // A family of keys ends in a star.
    let rest = rest.replace('*', "variables");
    let words = Vec::from_iter(rest.split(['.', '_']).map(spelled)).join(" ");
    format!("{before}{}{after}", words.replace("I/O uring", "io_uring"))
}

/// A key with a value that is in words already: `scale 50`, or `54 clients`.
pub(crate) fn setting(key: &str, value: &str) -> String {
    let name = noun(key);
    match COUNTS.contains(&key) && value.starts_with(|c: char| c.is_ascii_digit()) {
        true if value == "1" => format!("1 {}", name.trim_end_matches('s')),
        true => format!("{value} {name}"),
        false => format!("{name} {value}"),
    }
}
