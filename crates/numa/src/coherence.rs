//! Who holds a cache line, and what it costs to get it.
//!
//! A line is modified in one core, shared by several, or only in memory. A miss costs the distance
//! to the nearest holder, or for a write the farthest, which must give the line up. A clean
//! line that the reader's socket holds comes from its last-level cache. Transfers of one line
//! take turns, which is what makes a hot word slow. A line's memory is on the socket that
//! `hardware.memory.placement` picks when it is first touched.
//!
//! Omitted: cache levels and their capacity (a line simply leaves after `cache_residency`), false
//! sharing and prefetching. Past 64 cores, those 64 apart are mistaken for one another as sharers
//! once both of their sockets hold the line.

use flushlab_platform::Nanos;

use crate::line::Holders;
use crate::{Cpu, CpuConfig, Line, MemoryConfig, MemoryPlacement, Slowdown, Topology};

/// The kinds of access that the protocol tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Needs a copy.
    Read,
    /// Needs the only copy.
    Write,
}

/// The cost of accesses on one machine.
#[derive(Debug)]
pub struct Coherence {
    sockets: usize,
    /// By pair of sockets: taking a line from a cache there.
    transfer: Vec<u32>,
    /// By pair of sockets: loading a line from the memory there.
    memory: Vec<u32>,
    /// By socket, and by set of holders among the first few: the nearest and the farthest transfer.
    extremes: Vec<[u32; 2]>,
    tabled_sockets: u32,
    /// Reading a clean line from the socket's last-level cache.
    shared: u32,
    residency: Nanos,
    placement: MemoryPlacement,
    lines_placed: usize,
    /// How many times longer transfers between sockets take at present.
    stretch: f64,
}

impl Coherence {
    /// Works out the latency between each pair of sockets.
    pub fn new(topology: &Topology, cpu: &CpuConfig, memory: &MemoryConfig) -> Self {
        let sockets = topology.sockets;
        let table = |near: Nanos, far: Nanos| {
            let latency = |pair| match topology.hops(pair / sockets, pair % sockets) {
                0 => near,
                hops => far + cpu.extra_hop * u64::from(hops - 1),
            };
            (0..sockets * sockets).map(|pair| latency(pair).0 as u32).collect()
        };
        let mut coherence = Self {
            sockets: sockets as usize,
            transfer: table(cpu.line_same_socket, cpu.line_other_socket),
            memory: table(memory.local_latency, memory.remote_latency),
            extremes: Vec::new(),
            tabled_sockets: sockets.min(8),
            shared: cpu.line_shared.min(cpu.line_same_socket).0 as u32,
            residency: memory.cache_residency,
            placement: memory.placement,
            lines_placed: 0,
            stretch: 1.0,
        };
        let sets = 0..1 << coherence.tabled_sockets;
        let cases =
            (0..sockets as u8).flat_map(|socket| sets.clone().map(move |set| (socket, set)));
        coherence.extremes = cases.map(|(socket, set)| coherence.search(socket, set)).collect();
        coherence
    }

    /// Says how loaded the links are from now on.
    #[inline]
    pub fn set_load(&mut self, load: Slowdown) {
        self.stretch = load.transfer;
    }

    /// Moving one line between caches of these sockets.
    #[inline]
    pub fn transfer(&self, from: u32, to: u32) -> Nanos {
        self.loaded(self.transfer[from as usize * self.sockets + to as usize], from != to)
    }

    /// Accesses a word that threads race for. Returns how long `cpu` stalls, its turn included.
    #[inline(always)]
    pub fn access_word(&mut self, line: &Line, cpu: Cpu, access: Access, now: Nanos) -> Nanos {
        let (start, was_modified) = (line.busy_until().max(now), line.is_modified());
        let Some(latency) = self.acquire(line, cpu, access, now) else {
            line.set_busy_until(start);
            return Nanos::ZERO;
        };
        // Further readers of a clean line are served side by side.
        let is_serial = access == Access::Write || was_modified;
        line.set_busy_until(if is_serial { start + latency } else { start });
        start + latency - now
    }

    /// Accesses `lines` lines of data that a lock keeps others away from, so nobody queues.
    #[inline(always)]
    pub fn access_data(
        &mut self,
        data: &Line,
        lines: u32,
        cpu: Cpu,
        access: Access,
        now: Nanos,
    ) -> Nanos {
        let latency = self.acquire(data, cpu, access, now);
        data.set_busy_until(now);
        latency.map_or(Nanos::ZERO, |latency| latency * lines.into())
    }

    /// Gives `cpu` the line, and returns the latency if it was a miss.
    #[inline(always)]
    fn acquire(&mut self, line: &Line, cpu: Cpu, access: Access, now: Nanos) -> Option<Nanos> {
        let own = Holders { cores: 1 << (cpu.core() % 64), sockets: 1 << (cpu.socket() % 32) };
        let held = line.holders();
        if held.sockets == 0 || now > line.busy_until() + self.residency {
            return Some(self.load_from_memory(line, cpu, access, own));
        }
        let (latency, is_remote) = if access == Access::Write {
            line.set_modified(true);
            if held == own {
                return None;
            }
            line.set_holders(own);
            (self.extremes(cpu.socket() as u8, held.sockets)[1], held.sockets != own.sockets)
        } else {
            if (held.cores & own.cores != 0) & (held.sockets & own.sockets != 0) {
                return None;
            }
            let is_clean = !line.is_modified();
            line.set_modified(false);
            let (cores, sockets) = (held.cores | own.cores, held.sockets | own.sockets);
            line.set_holders(Holders { cores, sockets });
            if is_clean & (held.sockets & own.sockets != 0) {
                return Some(Nanos(self.shared.into()));
            }
            (self.extremes(cpu.socket() as u8, held.sockets)[0], held.sockets & own.sockets == 0)
        };
        Some(self.loaded(latency, is_remote))
    }

    #[inline(always)]
    fn load_from_memory(&mut self, line: &Line, cpu: Cpu, access: Access, own: Holders) -> Nanos {
        if line.holders().sockets == 0 {
            line.set_home(self.place(cpu));
        }
        line.set_holders(own);
        line.set_modified(access == Access::Write);
        let latency = self.memory[cpu.socket() as usize * self.sockets + usize::from(line.home())];
        self.loaded(latency, line.home() != cpu.socket() as u8)
    }

    /// The transfers to `socket` from the nearest and from the farthest of `holders`.
    #[inline(always)]
    fn extremes(&self, socket: u8, holders: u32) -> [u32; 2] {
        if holders > 0xff {
            return self.search(socket, holders);
        }
        self.extremes[usize::from(socket) << self.tabled_sockets | holders as usize]
    }

    fn search(&self, socket: u8, holders: u32) -> [u32; 2] {
        let row = &self.transfer[usize::from(socket) * self.sockets..];
        sockets_in(holders).fold([u32::MAX, 0], |[nearest, farthest], holder| {
            [nearest.min(row[holder]), farthest.max(row[holder])]
        })
    }

    #[inline(always)]
    fn loaded(&self, latency: u32, is_remote: bool) -> Nanos {
        if self.stretch == 1.0 {
            return Nanos(latency.into());
        }
        let stretch = if is_remote { self.stretch } else { 1.0 };
        Nanos(((f64::from(latency) * stretch + 0.5) as u32).into())
    }

    #[cold]
    fn place(&mut self, toucher: Cpu) -> u8 {
        self.lines_placed += 1;
        match self.placement {
            MemoryPlacement::FirstTouch => toucher.socket() as u8,
            MemoryPlacement::Interleave => (self.lines_placed % self.sockets) as u8,
            MemoryPlacement::FirstSocket => 0,
        }
    }
}

fn sockets_in(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let socket = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        socket
    })
}

#[cfg(test)]
mod tests {
    use super::Access::{Read, Write};
    use super::*;

    /// Makes each access on the default machine at its time, and returns the stalls.
    fn stalls(accesses: &[(u64, (u32, u32, u32), Access)]) -> Vec<u64> {
        let topology = Topology::new(&CpuConfig::default()).unwrap();
        let mut coherence =
            Coherence::new(&topology, &CpuConfig::default(), &MemoryConfig::default());
        let line = Line::default();
        let stall = |&(now, (socket, core, sibling), access)| {
            coherence.access_word(&line, topology.cpu(socket, core, sibling), access, Nanos(now)).0
        };
        accesses.iter().map(stall).collect()
    }

    #[test]
    fn a_miss_costs_the_distance_to_the_holder() {
        let owners = [(0, 0, 0), (0, 0, 1), (0, 1, 0), (1, 0, 0)];
        let accesses: Vec<_> = (0..).zip(owners).map(|(i, cpu)| (i * 1000, cpu, Write)).collect();
        assert_eq!(stalls(&accesses), [80, 0, 50, 130]);
    }

    #[test]
    fn readers_share_and_a_writer_waits_for_the_farthest() {
        let stalls = stalls(&[
            (0, (0, 0, 0), Write),
            (1000, (1, 0, 0), Read),
            (2000, (1, 1, 0), Read),
            (3000, (1, 0, 0), Read),
            (4000, (0, 0, 0), Write),
        ]);
        assert_eq!(stalls, [80, 130, 22, 0, 130]);
    }

    #[test]
    fn writers_take_turns() {
        let accesses: Vec<_> = (0..4).map(|core| (0, (0, core, 0), Write)).collect();
        assert_eq!(stalls(&accesses), [80, 130, 180, 230]);
    }

    #[test]
    fn an_idle_line_returns_to_the_memory_that_first_touched_it() {
        let accesses =
            [(0, (1, 0, 0), Write), (1 << 30, (0, 0, 0), Read), (1 << 31, (1, 0, 0), Read)];
        assert_eq!(stalls(&accesses), [80, 140, 80]);
    }
}
