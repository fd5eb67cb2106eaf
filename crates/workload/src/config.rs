//! The keys that all workloads share: their clients, the length of the run, and where threads go.

use flushlab_settings::condition::{is, is_not, on};
use flushlab_settings::{Condition, Nanos, choice, section};

/// The workload has clients whose transactions are timed.
fn has_clients() -> Condition {
    is_not("workload.script", ["mmap-faults"])
}

section! {
    /// How many clients there are, and how fast their transactions arrive.
    pub struct Clients in "workload" {
        /// Concurrent clients, each with its own backend.
        clients: usize = "1", within "1" to "4096", when has_clients();
        /// Transactions a second over all clients, arriving at random as with `pgbench --rate`.
        /// Latency then counts from the scheduled start. With 0, a client starts its next
        /// transaction as soon as the last one ends.
        rate: f64 = "0", within "0" to "100000000", when has_clients();
    }
}

section! {
    /// A run's length, and where its threads go.
    pub struct Run in "run" {
        /// How long the measurement lasts, unless `run.transactions` is set.
        duration: Nanos = "1min", within "1ms" to "7d",
            when has_clients() & is(".transactions", ["auto"]);
        /// How many transactions are measured, over all clients. `auto` follows `run.duration`.
        transactions: Option<u64> = "auto", within "1" to "1000000000000", when has_clients();
        /// How long the clients run before the measurement starts.
        warmup: Nanos = "0", within "0" to "1d", when has_clients();
        /// About how many transactions a simulated run may take. `run.shrink = "auto"` aims at it, but
        /// takes more where a stronger shrink would distort the run. A workload that is not shrunk,
        /// such as `lock`, stops after this many if `run.duration` has not passed yet.
        budget: u64 = "150000", within "1000" to "1000000000", when has_clients() & on(["sim"]);
        /// The same for a real run, as a time.
        real_time: Nanos = "2s", within "100ms" to "7d", when has_clients() & on(["native"]);
        /// The step of the time series, over which `tps_cv` is taken. `auto` is one second, or for a
        /// shrunk run whatever 20 ms of it stand for, if that is longer. The series ends after 100,000 samples.
        sample_interval: Option<Nanos> = "auto", within "1ms" to "1d", when has_clients();
        /// The sockets that the server may use, counted from 0. Empty means all.
        server_sockets: Vec<u64> = "[]";
        /// With `none`, threads move freely within their sockets. `spread` pins each to one
        /// processor, taking the sockets in turn; `compact` fills one socket before the next. `auto`
        /// is `none` in the simulator and `spread` on real hardware.
        pinning: Option<Pinning> = "auto";
    }
}

choice! {
    #[allow(missing_docs, reason = "`run.pinning` describes them")]
    pub enum Pinning {
        None = "none",
        Spread = "spread",
        Compact = "compact",
    }
}
