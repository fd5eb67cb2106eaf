//! Load on the links between sockets, and what it does to everybody's latency.
//!
//! The computing that stands for the executor has no real memory accesses, so it is given a rate of
//! cache misses. Those that go to another socket share the links. A loaded link delays a transfer as
//! one queue would, by 1 / (1 − utilisation); that slows the processors, and so their misses. This
//! finds the balance for each number of busy processors.
//!
//! Omitted: which link a transfer takes, the local memory's own bandwidth, and the traffic of locks,
//! which is small beside the executor's.

use crate::{CpuConfig, MemoryConfig, MemoryPlacement};

const LINE_BYTES: f64 = 64.0;

/// How many times longer things take at one load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slowdown {
    /// A transfer between sockets, against an idle machine.
    pub transfer: f64,
    /// Computing, against an idle machine with all memory local.
    pub computing: f64,
}

/// The stretch for each number of busy processors.
#[derive(Debug)]
pub struct Traffic(Vec<Slowdown>);

impl Traffic {
    /// For threads that live on `sockets_in_use` of the machine's sockets.
    pub fn new(cpu: &CpuConfig, memory: &MemoryConfig, sockets_in_use: u32) -> Self {
        let homes = f64::from(match memory.placement {
            MemoryPlacement::FirstTouch => sockets_in_use,
            MemoryPlacement::Interleave => cpu.sockets,
            MemoryPlacement::FirstSocket => 1,
        });
        let remote_part = 1.0 - 1.0 / homes.max(sockets_in_use.into());
        let (local, remote) =
            (memory.local_latency.0.max(1) as f64, memory.remote_latency.0 as f64);
        // Remote misses for each nanosecond of unstretched computing, and lines a nanosecond.
        let misses = memory.stall_share / local * remote_part;
        let capacity = memory.remote_bandwidth.0 as f64 / LINE_BYTES / 1e9 * homes;
        let at = |utilisation: f64| {
            let delay = 1.0 / (1.0 - utilisation);
            Slowdown {
                transfer: 1.0 + (delay - 1.0) * cpu.line_load_share,
                computing: 1.0 + misses * (remote * delay - local),
            }
        };
        let balance = |busy: u32| {
            let (mut low, mut high) = (0.0, 1.0);
            for _ in 0..40 {
                let middle = (low + high) / 2.0;
                let demand = f64::from(busy) * misses / at(middle).computing;
                if demand > middle * capacity { low = middle } else { high = middle }
            }
            at(low)
        };
        Self((0..=cpu.sockets * cpu.cores_per_socket * cpu.threads_per_core).map(balance).collect())
    }

    /// The stretch while `busy` processors are.
    #[inline]
    pub fn at(&self, busy: u32) -> Slowdown {
        self.0[busy as usize]
    }
}

#[cfg(test)]
mod tests {
    use flushlab_platform::Bytes;

    use super::*;

    fn traffic(placement: MemoryPlacement, stall_share: f64, sockets_in_use: u32) -> Traffic {
        let cpu = CpuConfig { sockets: 8, cores_per_socket: 16, ..CpuConfig::default() };
        let memory = MemoryConfig {
            placement,
            stall_share,
            remote_bandwidth: Bytes(640_000_000),
            ..MemoryConfig::default()
        };
        Traffic::new(&cpu, &memory, sockets_in_use)
    }

    #[test]
    fn without_remote_misses_nothing_stretches() {
        for (stall_share, sockets) in [(0.0, 8), (0.5, 1)] {
            let stretch = traffic(MemoryPlacement::FirstTouch, stall_share, sockets).at(256);
            assert_eq!(stretch, Slowdown { transfer: 1.0, computing: 1.0 });
        }
    }

    #[test]
    fn total_progress_levels_off_at_the_links_capacity() {
        let traffic = traffic(MemoryPlacement::FirstTouch, 0.4, 8);
        let progress = |busy| f64::from(busy) / traffic.at(busy).computing;
        // 80 lines a microsecond, at 0.4 / 80 ns × 7/8 of them for each processor.
        let ceiling = 80.0 / 4.375;
        assert!(progress(2) > 1.5 && progress(128) < progress(256));
        assert!((0.95 * ceiling..ceiling).contains(&progress(256)), "{}", progress(256));
    }

    #[test]
    fn memory_on_one_socket_saturates_sooner() {
        let stretch = |placement| traffic(placement, 0.4, 8).at(16).computing;
        assert!(stretch(MemoryPlacement::FirstSocket) > 3.0 * stretch(MemoryPlacement::Interleave));
    }
}
