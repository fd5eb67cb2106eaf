//! Memory controllers and the links between sockets, and their latency under load.
//!
//! Each socket has one controller, and one port through which it serves the other sockets. Both follow
//! the loaded-latency curve that the Mess benchmark finds: at utilisation u, queueing adds
//! `queueing` × u / (1 − u) times the idle latency. Misses are only counted as they happen. Once in a
//! while the counts give the utilisations, and those give the latencies until the next time.
//!
//! Omitted: single channels and banks, the route that a transfer takes, and sub-NUMA nodes.

use flushlab_platform::Nanos;

use crate::{CpuConfig, MemoryConfig, MemoryPlacement, Topology};

pub(crate) const LINE_BYTES: f64 = 64.0;
/// Keeps latencies finite under a load that does not slow down with them.
const LONGEST_QUEUE: f64 = 1e4;

/// The memory system of one machine.
#[derive(Debug)]
pub struct Memory {
    config: MemoryConfig,
    line_load_share: f64,
    sockets: Vec<Socket>,
    /// By pair of sockets: the idle latency of a load.
    idle: Vec<f64>,
    /// A bit for each socket whose memory holds a share of the shared data.
    homes: u32,
    link_stretch: f64,
}

#[derive(Clone, Debug, Default)]
struct Socket {
    controller: Queue,
    port: Queue,
    /// The lines that its cores have moved since the last update.
    shared_lines: f64,
    private_lines: f64,
    /// The mean latencies that its cores see.
    shared_latency: f64,
    private_latency: f64,
}

/// What queueing adds to the idle latency, as a multiple of it.
#[derive(Clone, Copy, Debug, Default)]
struct Queue(f64);

impl Queue {
    /// Finds the point of the curve that has as many requests in flight as there just were (Little's
    /// law). Going by the utilisation alone would swing between an empty queue and an endless one.
    fn update(&mut self, utilisation: f64, queueing: f64) {
        let in_flight = utilisation * (1.0 + self.0);
        let root = ((1.0 - in_flight).powi(2) + 4.0 * queueing * in_flight).sqrt();
        self.0 = ((in_flight - 1.0 + root) / 2.0).min(LONGEST_QUEUE);
    }
}

impl Memory {
    /// An idle one.
    pub fn new(topology: &Topology, cpu: &CpuConfig, config: &MemoryConfig) -> Self {
        let idle = topology.by_distance(config.local_latency, config.remote_latency, cpu.extra_hop);
        let mut memory = Self {
            config: config.clone(),
            line_load_share: cpu.line_load_share,
            sockets: vec![Socket::default(); cpu.sockets as usize],
            idle: idle.into_iter().map(f64::from).collect(),
            homes: match config.placement {
                MemoryPlacement::FirstTouch => 0,
                MemoryPlacement::Interleave => u32::MAX >> (32 - cpu.sockets),
                MemoryPlacement::FirstSocket => 1,
            },
            link_stretch: 1.0,
        };
        memory.find_latencies();
        memory
    }

    /// Notes that a thread on `socket` works on the shared data, and so touches some of it first.
    pub fn add_user(&mut self, socket: u32) {
        if self.config.placement == MemoryPlacement::FirstTouch {
            self.homes |= 1 << socket;
            self.find_latencies();
        }
    }

    /// Counts `lines` of shared data that a core of `socket` moves. Returns the latency of each in nanoseconds.
    #[inline]
    pub fn access_shared(&mut self, socket: u32, lines: f64) -> f64 {
        let socket = &mut self.sockets[socket as usize];
        socket.shared_lines += lines;
        socket.shared_latency
    }

    /// The same for a thread's own data, which is in the socket's own memory.
    #[inline]
    pub fn access_private(&mut self, socket: u32, lines: f64) -> f64 {
        let socket = &mut self.sockets[socket as usize];
        socket.private_lines += lines;
        socket.private_latency
    }

    /// How many times longer a cache-line transfer between sockets takes than on an idle machine.
    pub fn link_stretch(&self) -> f64 {
        self.link_stretch
    }

    /// Works out the latencies anew from the traffic of the `elapsed` time.
    pub fn update(&mut self, elapsed: Nanos) {
        if self.config.stall_share == Some(0.0) {
            return;
        }
        let lines_in = |bandwidth: u64| bandwidth as f64 / LINE_BYTES * elapsed.as_seconds();
        let controller_lines = lines_in(self.config.bandwidth.0);
        let port_lines = lines_in(self.config.remote_bandwidth.0);
        let all_shared: f64 = self.sockets.iter().map(|socket| socket.shared_lines).sum();
        for number in 0..self.sockets.len() {
            let share = self.share_of(number);
            let socket = &mut self.sockets[number];
            let served = all_shared * share + std::mem::take(&mut socket.private_lines);
            let exported = (all_shared - std::mem::take(&mut socket.shared_lines)) * share;
            socket.controller.update(served / controller_lines, self.config.queueing);
            socket.port.update(exported / port_lines, self.config.queueing);
        }
        self.find_latencies();
    }

    /// The share of the shared data that is in a socket's memory.
    fn share_of(&self, socket: usize) -> f64 {
        let homes = self.homes.max(1);
        f64::from(homes >> socket & 1) / f64::from(homes.count_ones())
    }

    fn find_latencies(&mut self) {
        let count = self.sockets.len();
        let (local, remote) = (self.idle[0], self.config.remote_latency.0 as f64);
        for from in 0..count {
            let latency = |home: usize| {
                let Socket { controller, port, .. } = self.sockets[home];
                let crossing = if home == from { 0.0 } else { port.0 * remote };
                self.idle[from * count + home] + controller.0 * local + crossing
            };
            let shared = (0..count).map(|home| self.share_of(home) * latency(home)).sum();
            self.sockets[from].private_latency = latency(from);
            self.sockets[from].shared_latency = shared;
        }
        let queued = (0..count).map(|home| self.share_of(home) * self.sockets[home].port.0);
        self.link_stretch = 1.0 + queued.sum::<f64>() * self.line_load_share;
    }
}

#[cfg(test)]
mod tests {
    use flushlab_platform::Bytes;

    use super::*;

    fn memory(sockets: u32, config: &MemoryConfig) -> Memory {
        let cpu = CpuConfig { sockets, ..CpuConfig::default() };
        Memory::new(&Topology::new(&cpu).unwrap(), &cpu, config)
    }

    /// The latency and the GB/s at which a socket settles, if `rate` gives its lines a nanosecond at a latency.
    fn settle(memory: &mut Memory, socket: u32, rate: impl Fn(f64) -> f64) -> (f64, f64) {
        for _ in 0..500 {
            let latency = memory.access_shared(socket, 0.0);
            memory.access_shared(socket, rate(latency) * 1000.0);
            memory.update(Nanos(1000));
        }
        let latency = memory.access_shared(socket, 0.0);
        (latency, rate(latency) * LINE_BYTES)
    }

    #[test]
    fn latency_follows_the_curve_that_mess_finds_on_a_xeon_8480() {
        let config = MemoryConfig {
            local_latency: Nanos(115),
            bandwidth: Bytes(200_000_000_000),
            ..MemoryConfig::default()
        };
        for (gigabytes, published) in [(72.0, 132.0), (128.0, 163.0), (164.0, 210.0)] {
            let (latency, _) = settle(&mut memory(1, &config), 0, |_| gigabytes / LINE_BYTES);
            assert!((latency / published - 1.0).abs() < 0.06, "{latency} at {gigabytes} GB/s");
        }
    }

    #[test]
    fn remote_traffic_levels_off_at_the_links_bandwidth() {
        let config = MemoryConfig {
            placement: MemoryPlacement::FirstSocket,
            remote_bandwidth: Bytes(10_000_000_000),
            ..MemoryConfig::default()
        };
        let in_flight = |latency| 500.0 / latency;
        let (mut remote, mut local) = (memory(2, &config), memory(2, &config));
        let (_, gigabytes) = settle(&mut remote, 1, in_flight);
        assert!((9.8..10.0).contains(&gigabytes), "{gigabytes}");
        assert!(remote.link_stretch() > 1.5);
        assert!(settle(&mut local, 0, in_flight).1 > 50.0);
        assert_eq!(local.link_stretch(), 1.0);
    }

    #[test]
    fn data_lies_on_the_sockets_that_first_touch_it() {
        let mut memory = memory(2, &MemoryConfig::default());
        memory.add_user(1);
        assert_eq!(memory.access_shared(1, 0.0), 80.0);
        memory.add_user(0);
        assert_eq!(memory.access_shared(1, 0.0), 110.0);
    }
}
