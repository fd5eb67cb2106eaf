//! What a workload knows of the machine that it will run on.

use flushlab_platform::{Bytes, Nanos};

/// The machine that a run has, simulated or real, before any shrinking.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hardware {
    /// Whose time passes.
    pub clock: Clock,
    /// The sockets that the server and the clients may be placed on.
    pub sockets: u32,
    /// The cores in each.
    pub cores_per_socket: u32,
    /// The hardware threads in each core.
    pub threads_per_core: u32,
    /// The clock rate by which the executor's cycles become time.
    pub ghz: f64,
    /// The instructions of a server's code in one cycle.
    pub ipc: f64,
    /// How many times longer PostgreSQL's code takes than in an optimised build.
    pub build_slowdown: f64,
    /// The working set whose branches a core's predictor keeps.
    pub predictor_reach: Bytes,
    /// The cycles that a core loses in a line of code beyond that.
    pub btb_miss_cycles: f64,
    /// The part of a core's second-level cache that a backend has.
    pub usable_l2: Bytes,
    /// How long a core stalls for one miss in that cache.
    pub l2_miss_nanos: f64,
    /// The kernel's computing for one side of a round trip over a Unix socket.
    pub unix_messages: Nanos,
    /// The same over TCP.
    pub tcp_messages: Nanos,
    /// What a network card adds to that.
    pub nic_messages: Nanos,
    /// A round trip to another host.
    pub round_trip: Nanos,
    /// That host's hardware threads, unless it has one for each client.
    pub client_cpus: Option<u32>,
    /// What one statement takes of one of them when all are busy.
    pub client_service_time: Nanos,
    /// A parent's computing to start a process.
    pub fork: Nanos,
    /// A page fault of a new process.
    pub process_fault: Nanos,
    /// The machine's memory, if that is shrunk with the run.
    pub memory: Option<Bytes>,
    /// The most dirty data that its kernel allows, likewise.
    pub dirty_limit: Option<Bytes>,
    /// The device under the WAL.
    pub wal_device: DeviceSpeed,
    /// The device under the tables.
    pub data_device: DeviceSpeed,
    /// The commits of a copy-on-write filesystem, if they are shrunk with the run.
    pub periodic_commit: Option<PeriodicCommit>,
    /// Whether a device can fill up. Only a run that goes on to its end can tell if it does.
    pub may_fill: bool,
    /// The most that the machine itself can be shrunk, and what more would do to it.
    pub strongest_shrink: Option<(u64, String)>,
    /// Whether the system counts each thread's page faults.
    pub counts_faults: bool,
    /// The memory of the host that carries the run out, if that is known.
    pub host_memory: Option<Bytes>,
    /// The most that the tables and the log may take on disk, if they are really written.
    pub disk_space: Option<Bytes>,
}

impl Hardware {
    /// One core at 3 GHz with a data-centre SSD, and any amount of memory and disk space.
    pub fn new(clock: Clock) -> Self {
        let device = DeviceSpeed {
            durable_write: Nanos::micros(50),
            sync: Nanos::micros(100),
            write_bandwidth: Bytes::mib(1024),
            read: Nanos::micros(80),
            seeks: false,
        };
        Self {
            clock,
            sockets: 1,
            cores_per_socket: 1,
            threads_per_core: 1,
            ghz: 3.0,
            ipc: 2.0,
            build_slowdown: 1.0,
            predictor_reach: Bytes::mib(1),
            btb_miss_cycles: 0.0,
            usable_l2: Bytes::mib(1),
            l2_miss_nanos: 0.0,
            unix_messages: Nanos::micros(3),
            tcp_messages: Nanos::micros(6),
            nic_messages: Nanos::ZERO,
            round_trip: Nanos::micros(100),
            client_cpus: None,
            client_service_time: Nanos::ZERO,
            fork: Nanos::micros(200),
            process_fault: Nanos::micros(2),

            memory: None,
            dirty_limit: None,
            wal_device: device,
            data_device: device,
            periodic_commit: None,
            may_fill: false,
            strongest_shrink: None,
            counts_faults: true,
            host_memory: None,
            disk_space: None,
        }
    }
}

/// Roughly how fast a device is. It sizes a run, and enters no result.
#[derive(Clone, Copy, Debug)]
pub struct DeviceSpeed {
    /// A small, durable write in the device alone.
    pub durable_write: Nanos,
    /// The same through the filesystem, as a write and a sync.
    pub sync: Nanos,
    /// Bytes written in a second.
    pub write_bandwidth: Bytes,
    /// A random read of a page.
    pub read: Nanos,
    /// Whether it has a head to move.
    pub seeks: bool,
}

/// How a copy-on-write filesystem writes its data, at full scale.
#[derive(Clone, Copy, Debug)]
pub struct PeriodicCommit {
    /// The longest time between two commits.
    pub interval: Nanos,
    /// The dirty data that starts one early, if any does.
    pub dirty_threshold: Option<Bytes>,
    /// What each writes besides the data.
    pub overhead: Bytes,
}

/// What a run's length costs its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// It takes as long as its transactions take to simulate.
    Simulated,
    /// It takes as long as it lasts.
    Real,
}
