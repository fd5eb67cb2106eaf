//! The machine file's keys for processors, memory and the kernel's scheduler.
//!
//! The costs' defaults are in this crate's `costs.toml`, and describe a small two-socket server.

use flushlab_settings::condition::{above, is, is_not};
use flushlab_settings::{Bytes, Condition, CostFile, Nanos, choice, section};

fn has_links() -> Condition {
    above("hardware.cpu.sockets", "1")
}

fn is_bare_metal() -> Condition {
    is("hardware.kernel.guest", ["off"])
}

static COSTS: CostFile = CostFile::new(include_str!("../costs.toml"));

section! {
    /// The processors.
    pub struct CpuConfig in "hardware.cpu" {
        /// Sockets, each a NUMA node with its own memory.
        sockets: u32 = "2", within "1" to "32";
        /// Cores in each socket.
        cores_per_socket: u32 = "4", within "1" to "512";
        /// Hardware threads in each core. A machine has at most 4,096 in all.
        threads_per_core: u32 = "2", within "1" to "8";
        /// How the sockets are linked, which decides the hops between two of them.
        interconnect: Interconnect = "full", when above(".sockets", "2");
        /// The cores that share one last-level cache, such as a core complex of an EPYC. With `auto`,
        /// a whole socket does.
        cores_per_l3: Option<u32> = "auto", within "1" to "512";
        /// The base clock rate, in GHz.
        ghz: f64 = COSTS, within "0.1" to "20";
        /// The clock rate while all of a socket's cores are busy. With `auto` it is `ghz`.
        all_core_ghz: Option<f64> = "auto", within "0.1" to "20";
        /// The clock rate while only one or two of a socket's cores are busy. With `auto` it is
        /// `all_core_ghz`.
        turbo_ghz: Option<f64> = "auto", within "0.1" to "20";
        /// The instructions in one cycle of ordinary integer code that stays within the core's
        /// first-level caches. Skylake has 2.
        peak_ipc: f64 = COSTS, within "0.01" to "16", when is(".ipc", ["auto"]);

        /// The share of `peak_ipc` that a server's code reaches while it stays within the
        /// second-level cache and the branch predictor.
        server_efficiency: f64 = COSTS, within "0.01" to "4", when is(".ipc", ["auto"]);
        /// The instructions in one cycle of such code. With `auto` it is `peak_ipc` times
        /// `server_efficiency`.
        ipc: Option<f64> = "auto", within "0.01" to "16";
        /// The entries of a core's branch target buffer.
        btb_entries: u32 = COSTS, within "16" to "1000000000";
        /// The bytes of a backend's code and data that go with one entry.
        bytes_per_branch: f64 = COSTS, within "1" to "10000";
        /// The cycles that a core loses in a cache line of code whose branches it has forgotten.
        btb_miss_cycles: f64 = COSTS, within "0" to "10000";
        /// A core's second-level cache.
        l2_size: Bytes = COSTS, within "16KiB" to "1TiB";
        /// The share of it that holds a backend's code and data. The kernel, other processes and
        /// conflicts among sets take the rest.
        usable_l2_share: f64 = COSTS, within "0.01" to "1";
        /// The share of a miss's latency for which the core stalls, since it overlaps some misses.
        miss_exposure: f64 = COSTS, within "0" to "4";
        /// The last-level caches of one socket together.
        l3_size: Bytes = COSTS, within "64KiB" to "1024TiB";
        /// The entries of a core's second-level TLB.
        tlb_entries: u32 = COSTS, within "16" to "1000000000";
        /// What leaving the deepest idle state adds to a wake-up. With 0 the cores never enter it.
        deep_idle_exit: Nanos = COSTS, within "0" to "10ms", when is_bare_metal();
        /// A core enters that state if its idle spells usually last this long.
        deep_idle_residency: Nanos = COSTS, within "0" to "1s",
            when is_bare_metal() & above(".deep_idle_exit", "0");
        /// How many times longer work takes while one other thread of the core is busy.
        smt_slowdown: f64 = COSTS, within "1" to "4", when above(".threads_per_core", "1");
        /// The extra time that a thread's next piece of computing takes after it moved to another
        /// processor, or other threads evicted all of its working set: refilling caches, TLB and branch
        /// predictors. With `auto` it follows the working set, and where that has to come from.
        cache_refill: Option<Nanos> = "auto", within "0" to "1ms";
        /// The share of a sleeping thread's working set that each other thread evicts by running on
        /// its core. With `auto` it follows the working sets and `l2_size`, or is 1 beside a given
        /// `cache_refill`.
        eviction_share: Option<f64> = "auto", within "0.01" to "1";
        /// An atomic read-modify-write on a line that the core already owns.
        atomic: Nanos = COSTS, within "1ns" to "10us";
        /// One turn of a spin loop, with its pause instruction.
        pause: Nanos = COSTS, within "1ns" to "10us";
        /// Taking a cache line from a core that shares the last-level cache. With `auto` it is
        /// `line_same_socket`.
        line_same_l3: Option<Nanos> = "auto", within "0" to "100us";
        /// Taking a cache line from any other core of the same socket.
        line_same_socket: Nanos = COSTS, within "0" to "100us";
        /// Reading a clean line from the last-level cache. It never takes longer than `line_same_l3`.
        line_shared: Nanos = COSTS, within "0" to "100us";
        /// Taking a cache line from a neighbouring socket.
        line_other_socket: Nanos = COSTS, within "0" to "100us", when has_links();
        /// What each further hop adds to a line transfer or a memory access.
        extra_hop: Nanos = COSTS, within "0" to "100us",
            when above(".sockets", "2") & is_not(".interconnect", ["full"]);
        /// The part of the queueing on loaded links that a transfer between two caches meets. It
        /// needs only a message from the memory's socket, where an ordinary miss needs the data.
        line_load_share: f64 = COSTS, within "0" to "1", when has_links();
        /// The share of a transfer within a socket, besides one `atomic`, for which no other can start.
        line_occupancy: f64 = COSTS, within "0" to "1";
        /// Whether adjacent words share a cache line. If not, each has a line of its own.
        false_sharing: bool = "on";
        /// The misses that one core has in flight while it copies data that no cache holds.
        lines_in_flight: f64 = COSTS, within "1" to "1000000";
        /// Bytes that one core copies in a second within the caches.
        copy_bandwidth: Bytes = COSTS, within "1MiB" to "10TiB";
        /// Bytes that one core passes through CRC-32C in a second.
        checksum_bandwidth: Bytes = COSTS, within "1MiB" to "10TiB";
        /// The cycles that pglz takes for each byte that it reads.
        pglz_input_cycles: f64 = COSTS, within "0" to "10000";
        /// The cycles that pglz takes for each byte that it writes.
        pglz_output_cycles: f64 = COSTS, within "0" to "10000";
        /// The cycles that lz4 takes for each byte that it reads.
        lz4_input_cycles: f64 = COSTS, within "0" to "10000";
        /// The cycles that lz4 takes for each byte that it writes.
        lz4_output_cycles: f64 = COSTS, within "0" to "10000";
        /// The cycles that zstd takes for each byte that it reads.
        zstd_input_cycles: f64 = COSTS, within "0" to "10000";
        /// The cycles that zstd takes for each byte that it writes.
        zstd_output_cycles: f64 = COSTS, within "0" to "10000";
    }
}

impl CpuConfig {
    /// The instructions in one cycle of a server's code that misses only in the first-level caches.
    pub fn server_ipc(&self) -> f64 {
        self.ipc.unwrap_or(self.peak_ipc * self.server_efficiency)
    }

    /// The part of the second-level cache that a backend has.
    pub fn usable_l2(&self) -> Bytes {
        self.l2_size.scaled(self.usable_l2_share)
    }

    /// The working set whose branches the predictor keeps.
    pub fn predictor_reach(&self) -> Bytes {
        Bytes(self.btb_entries.into()).scaled(self.bytes_per_branch)
    }

    /// A hit in the last-level cache.
    pub fn l3_latency(&self) -> Nanos {
        self.line_shared.min(self.line_within_l3())
    }

    pub(crate) fn line_within_l3(&self) -> Nanos {
        self.line_same_l3.unwrap_or(self.line_same_socket).min(self.line_same_socket)
    }
}

choice! {
    /// How sockets are linked.
    pub enum Interconnect {
        /// Every socket is one hop from every other.
        Full = "full",
        /// Each socket is linked to two neighbours.
        Ring = "ring",
        /// A ring in which each socket is also linked to the opposite one. Eight sockets are then
        /// three at one hop and four at two.
        CrossedRing = "crossed-ring",
        /// Sockets whose numbers differ in one bit are linked.
        Hypercube = "hypercube",
    }
}

section! {
    /// The main memory.
    pub struct MemoryConfig in "hardware.memory" {
        /// The memory of all sockets together. What the buffer pool leaves is the page cache.
        size: Bytes = COSTS, within "1MiB" to "1024TiB";
        /// Bytes that one socket's memory controllers read and write in a second.
        bandwidth: Bytes = COSTS, within "1MiB" to "100TiB";
        /// Whether the server's shared memory is mapped with pages of 2 MiB.
        huge_pages: bool = "off";
        /// Loading a line from the socket's own memory.
        local_latency: Nanos = COSTS, within "0" to "100us";
        /// Loading a line from a neighbouring socket's memory.
        remote_latency: Nanos = COSTS, within "0" to "100us", when has_links();
        /// How long an untouched line stays in a cache before other data pushes it out.
        cache_residency: Nanos = COSTS, within "0" to "1h";
        /// Which socket's memory holds shared data.
        placement: MemoryPlacement = "first-touch", when has_links();
        /// The part of the executor's computing that is spent waiting for memory, when all of that
        /// is local. Remote memory and load lengthen it. With `auto`, misses follow from the working sets
        /// instead. With 0 there are none, and the memory and the links are never loaded.
        stall_share: Option<f64> = "auto", within "0" to "1";
        /// What queueing adds to the idle latency of a controller or link at half its bandwidth, as a
        /// share of that latency.
        queueing: f64 = COSTS, within "0" to "10";
        /// Bytes that one socket can serve to the others in a second.
        remote_bandwidth: Bytes = COSTS, within "1MiB" to "100TiB", when has_links();
    }
}

choice! {
    /// Where shared memory lives.
    pub enum MemoryPlacement {
        /// On the socket that uses it first.
        FirstTouch = "first-touch",
        /// On all sockets in turn, as under `numactl --interleave=all`.
        Interleave = "interleave",
        /// All on socket 0, as when one process has loaded it.
        FirstSocket = "first-socket",
    }
}

choice! {
    /// Linux's two fair schedulers, which differ in where a woken thread joins the queue.
    pub enum SchedulerKind {
        /// Up to Linux 6.5. A thread earns credit by sleeping.
        Cfs = "cfs",
        /// From Linux 6.6. A thread is owed only what it was owed when it fell asleep.
        Eevdf = "eevdf",
    }
}

section! {
    /// The kernel's scheduler.
    pub struct SchedulerConfig in "hardware.kernel" {
        /// Which of Linux's fair schedulers the kernel has.
        scheduler: SchedulerKind = "cfs";
        /// Whether it runs in a virtual machine, where page walks are nested, the hypervisor carries
        /// interrupts between processors, and the host decides on idle states.
        guest: bool = "off";
        /// What a thread pays to wake another: the system call and the work on the run queue.
        wakeup_call: Nanos = COSTS, within "0" to "1ms";
        /// What it pays besides if another processor has to be interrupted, because that is idle or
        /// must give way. In a guest, that is a call to the hypervisor.
        wakeup_signal: Option<Nanos> = "auto", within "0" to "1ms";
        /// What `wakeup_signal = "auto"` is in a guest. On bare metal it is 0.
        hypervisor_call: Nanos = COSTS, within "0" to "1ms",
            when is(".guest", ["on"]) & is(".wakeup_signal", ["auto"]);
        /// What the hypervisor then adds to `wakeup_latency`, by resuming a halted virtual processor.
        hypervisor_wakeup: Nanos = COSTS, within "0" to "10ms",
            when is(".guest", ["on"]) & is(".wakeup_signal", ["auto"]);
        /// How late a timed sleep ends, since Linux lets timers wait for one another.
        timer_slack: Nanos = COSTS, within "0" to "1s";
        /// From a wake-up until an idle processor starts to switch to the thread.
        wakeup_latency: Nanos = COSTS, within "0" to "10ms";
        /// Switching a processor to a thread.
        context_switch: Nanos = COSTS, within "0" to "1ms";
        /// How long a thread may keep a processor that another is waiting for.
        time_slice: Nanos = COSTS, within "10us" to "10s";
        /// How far behind the others, in run time, a thread may fall by sleeping.
        sleeper_credit: Nanos = COSTS, within "0" to "10s", when is(".scheduler", ["cfs"]);
        /// A woken thread takes a busy processor at once if it is this far behind the thread there.
        /// With `auto` it is Linux's 4 ms under `cfs`, and 0 under `eevdf`.
        wakeup_granularity: Option<Nanos> = "auto", within "0" to "1h";
        /// Whether a thread that is woken through a socket moves to its waker's last-level cache, and
        /// to its waker's processor if none is idle.
        wake_affine: bool = "on";
        /// How many further processors a wake-up looks at for an idle one, before it queues the thread.
        idle_search: u32 = "4", within "0" to "1024";
        /// A processor that falls idle takes a waiter from another only if its idle spells usually
        /// last this long. With 0 it always does.
        migration_cost: Nanos = COSTS, within "0" to "1s";
        /// How long a thread waits for one other processor to flush its TLB. Each further one adds two
        /// transfers of a cache line. With 0, shootdowns cost nobody anything.
        tlb_shootdown: Nanos = COSTS, within "0" to "10ms";
        /// What a server pays to start a process.
        fork: Nanos = COSTS, within "0" to "1s";
        /// A page fault of a new process, with its share of ending that process.
        process_fault: Nanos = COSTS, within "0" to "1ms";
        /// What an interrupt takes from the processor that handles it.
        interrupt: Nanos = COSTS, within "0" to "1ms";
    }
}

impl SchedulerConfig {
    #[inline]
    pub(crate) fn granularity(&self) -> Nanos {
        self.wakeup_granularity.unwrap_or(match self.scheduler {
            SchedulerKind::Cfs => Nanos::millis(4),
            SchedulerKind::Eevdf => Nanos::ZERO,
        })
    }
    /// What a guest's idle processor takes longer to start. Where `wakeup_signal` is given, as by a
    /// calibration, `wakeup_latency` is taken to include it.
    #[inline]
    pub fn resume(&self) -> Nanos {
        self.hypervisor_wakeup * u64::from(self.guest && self.wakeup_signal.is_none())
    }

    /// What a waker pays to interrupt another processor.
    #[inline]
    pub fn signal(&self) -> Nanos {
        self.wakeup_signal.unwrap_or(self.hypervisor_call * u64::from(self.guest))
    }
}

section! {
    /// What messages cost.
    pub struct NetworkConfig in "hardware.network" {
        /// The kernel's computing for one side of a round trip over a Unix socket: a send, a poll
        /// and a receive, without the wake-up. With `auto` it follows `unix_instructions`.
        unix_messages: Option<Nanos> = "auto", within "0" to "1ms";
        /// The same over TCP. With `auto` it follows `tcp_instructions`.
        tcp_messages: Option<Nanos> = "auto", within "0" to "1ms";
        /// That computing over a Unix socket, as instructions of a server's code.
        unix_instructions: u64 = COSTS, within "0" to "10000000", when is(".unix_messages", ["auto"]);
        /// What TCP adds to those.
        tcp_instructions: u64 = COSTS, within "0" to "10000000", when is(".tcp_messages", ["auto"]);
        /// What a network card adds to TCP's: its driver, its interrupt and the packet filter.
        nic_instructions: u64 = COSTS, within "0" to "10000000";
        /// The cache lines that a message through a local socket moves from its sender's core.
        message_lines: f64 = COSTS, within "0" to "10000";
        /// How long a message and its reply take between this machine and another.
        round_trip: Nanos = COSTS, within "0" to "10s";
        /// The hardware threads of the host that runs the clients. With `auto`, each client has one.
        client_cpus: Option<u32> = "auto", within "1" to "4096";
        /// What one statement takes of one of those threads when all are busy.
        client_service_time: Nanos = COSTS, within "0" to "10ms", when is_not(".client_cpus", ["auto"]);
    }
}
