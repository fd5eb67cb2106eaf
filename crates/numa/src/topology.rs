//! Sockets, cores and hardware threads, and the hops between sockets.
//!
//! All sockets are alike and each is one NUMA node. Clusters of cores within a socket are not modelled.

use flushlab_settings::SettingError;

use crate::{CpuConfig, Interconnect};

const MOST_CPUS: u32 = 4096;

/// A hardware thread, with the core and socket that it belongs to.
///
/// They are packed into one word, which stays in a register. Separate fields are stored one by one
/// and then loaded together, which stalls the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu(u64);

impl Cpu {
    #[inline]
    fn new(number: u32, core: u32, core_in_socket: u32, socket: u32, sibling: u32) -> Self {
        let high = core_in_socket | socket << 16 | sibling << 24;
        Self(u64::from(high) << 32 | u64::from(number << 16 | core))
    }

    /// Its number in the whole machine. A core's hardware threads are side by side.
    #[inline]
    pub fn number(self) -> u32 {
        self.0 as u32 >> 16
    }

    /// Its socket.
    #[inline]
    pub fn socket(self) -> u32 {
        ((self.0 >> 48) as u8).into()
    }

    /// Counted over the whole machine.
    #[inline]
    pub(crate) fn core(self) -> u32 {
        (self.0 as u16).into()
    }

    #[inline]
    pub(crate) fn core_in_socket(self) -> u32 {
        ((self.0 >> 32) as u16).into()
    }

    /// Which of its core's hardware threads it is.
    #[inline]
    pub(crate) fn sibling(self) -> u32 {
        (self.0 >> 56) as u32
    }
}

/// The shape of a machine.
#[derive(Clone, Debug)]
pub struct Topology {
    pub(crate) sockets: u32,
    pub(crate) cores_per_socket: u32,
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
        Ok(Self { sockets, cores_per_socket, threads_per_core, interconnect })
    }

    /// The number of sockets.
    pub fn sockets(&self) -> u32 {
        self.sockets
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
        Cpu::new(core * self.threads_per_core + sibling, core, core_in_socket, socket, sibling)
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
