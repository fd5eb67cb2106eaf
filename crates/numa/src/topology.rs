//! The tree of sockets, last-level caches, cores and hardware threads, and the hops between sockets.
//!
//! All sockets are alike and each is one NUMA node.

use std::ops::Range;

use flushlab_platform::Nanos;
use flushlab_settings::SettingError;

use crate::{CpuConfig, Interconnect};

const MOST_CPUS: u32 = 4096;

/// A hardware thread, with the core, cache and socket that it belongs to.
///
/// They are packed into one word, which stays in a register. Separate fields are stored one by one
/// and then loaded together, which stalls the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu(u64);

impl Cpu {
    /// Its number in the whole machine. A core's hardware threads are side by side.
    #[inline]
    pub fn number(self) -> u32 {
        self.field(NUMBER)
    }

    /// Its socket.
    #[inline]
    pub fn socket(self) -> u32 {
        self.field(SOCKET)
    }

    /// Its last-level cache, counted over the whole machine.
    #[inline]
    pub fn l3(self) -> u32 {
        self.field(L3)
    }

    /// Its core, counted over the whole machine.
    #[inline]
    pub fn core(self) -> u32 {
        self.field(CORE)
    }

    #[inline]
    pub(crate) fn core_in_l3(self) -> u32 {
        self.field(CORE_IN_L3)
    }

    /// Which of its core's hardware threads it is.
    #[inline]
    pub(crate) fn sibling(self) -> u32 {
        self.field(SIBLING)
    }

    /// Another hardware thread of its core.
    #[inline]
    pub(crate) fn with_sibling(self, sibling: u32) -> Self {
        let place = |sibling: u32| u64::from(sibling) * (1 << NUMBER.start | 1 << SIBLING.start);
        Self(self.0 - place(self.sibling()) + place(sibling))
    }

    #[inline]
    fn field(self, bits: Range<u32>) -> u32 {
        (self.0 >> bits.start) as u32 & ((1 << bits.len()) - 1)
    }
}

// The bits of a `Cpu`.
const NUMBER: Range<u32> = 0..16;
const CORE: Range<u32> = 16..28;
const L3: Range<u32> = 28..40;
const CORE_IN_L3: Range<u32> = 40..52;
const SIBLING: Range<u32> = 52..56;
const SOCKET: Range<u32> = 56..64;

/// The shape of a machine.
#[derive(Clone, Debug)]
pub struct Topology {
    pub(crate) sockets: u32,
    pub(crate) cores_per_socket: u32,
    /// A socket's last cache has fewer if they don't divide evenly.
    pub(crate) cores_per_l3: u32,
    pub(crate) threads_per_core: u32,
    interconnect: Interconnect,
}

impl Topology {
    /// Checks the shape against the model's limit.
    pub fn new(config: &CpuConfig) -> Result<Self, SettingError> {
        let &CpuConfig { sockets, cores_per_socket, threads_per_core, interconnect, .. } = config;
        let cpus = sockets * cores_per_socket * threads_per_core;
        if cpus > MOST_CPUS {
            let cause = format!(
                "{sockets} sockets of {cores_per_socket} cores with {threads_per_core} threads are \
                 {cpus} hardware threads; the limit is {MOST_CPUS}"
            );
            return Err(SettingError::new("hardware.cpu.cores_per_socket", cause));
        }
        let cores_per_l3 = config.cores_per_l3.unwrap_or(cores_per_socket).min(cores_per_socket);
        Ok(Self { sockets, cores_per_socket, cores_per_l3, threads_per_core, interconnect })
    }

    /// The number of sockets.
    pub fn sockets(&self) -> u32 {
        self.sockets
    }

    pub(crate) fn l3s_per_socket(&self) -> u32 {
        self.cores_per_socket.div_ceil(self.cores_per_l3)
    }

    /// By pair of sockets: the nanoseconds of something that takes `near` within a socket, and `far`
    /// at one hop.
    pub(crate) fn by_distance(&self, near: Nanos, far: Nanos, extra_hop: Nanos) -> Vec<u32> {
        let latency = |pair| match self.hops(pair / self.sockets, pair % self.sockets) {
            0 => near,
            hops => far + extra_hop * u64::from(hops - 1),
        };
        (0..self.sockets * self.sockets).map(|pair| latency(pair).0 as u32).collect()
    }

    /// The links that a message crosses between two sockets.
    pub fn hops(&self, from: u32, to: u32) -> u32 {
        let around = from.abs_diff(to).min(self.sockets - from.abs_diff(to));
        match self.interconnect {
            Interconnect::Full => around.min(1),
            Interconnect::Ring => around,
            Interconnect::CrossedRing => around.min(1 + self.sockets / 2 - around),
            Interconnect::Hypercube => (from ^ to).count_ones(),
        }
    }

    /// The `index`th processor of `sockets`: across the sockets first, then their cores, then the
    /// SMT siblings, and round again.
    pub fn nth_cpu(&self, sockets: &[u32], index: usize) -> Cpu {
        let (socket, rest) = (sockets[index % sockets.len()], (index / sockets.len()) as u32);
        let sibling = rest / self.cores_per_socket % self.threads_per_core;
        self.cpu(socket, rest % self.cores_per_socket, sibling)
    }

    pub(crate) fn cpu(&self, socket: u32, core_in_socket: u32, sibling: u32) -> Cpu {
        let core = socket * self.cores_per_socket + core_in_socket;
        let fields = [
            (NUMBER, core * self.threads_per_core + sibling),
            (CORE, core),
            (L3, socket * self.l3s_per_socket() + core_in_socket / self.cores_per_l3),
            (CORE_IN_L3, core_in_socket % self.cores_per_l3),
            (SIBLING, sibling),
            (SOCKET, socket),
        ];
        Cpu(fields.into_iter().map(|(bits, value)| u64::from(value) << bits.start).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hops_from_zero(interconnect: Interconnect) -> Vec<u32> {
        let config = CpuConfig { sockets: 8, interconnect, ..CpuConfig::default() };
        let topology = Topology::new(&config).unwrap();
        (0..8).map(|socket| topology.hops(0, socket)).collect()
    }

    #[test]
    fn counts_hops() {
        assert_eq!(hops_from_zero(Interconnect::Full), [0, 1, 1, 1, 1, 1, 1, 1]);
        assert_eq!(hops_from_zero(Interconnect::Ring), [0, 1, 2, 3, 4, 3, 2, 1]);
        assert_eq!(hops_from_zero(Interconnect::CrossedRing), [0, 1, 2, 2, 1, 2, 2, 1]);
        assert_eq!(hops_from_zero(Interconnect::Hypercube), [0, 1, 1, 2, 1, 2, 2, 3]);
    }

    #[test]
    fn pins_to_whole_cores_before_siblings() {
        let topology = Topology::new(&CpuConfig::default()).unwrap();
        let cpus: Vec<_> = (0..9).map(|index| topology.nth_cpu(&[1], index).number()).collect();
        assert_eq!(cpus, [8, 10, 12, 14, 9, 11, 13, 15, 8]);
    }
}
