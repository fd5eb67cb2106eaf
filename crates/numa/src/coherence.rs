//! Who holds a cache line, and what it costs to get it.
//!
//! A line is modified in one core, shared by several, or only in memory. A miss costs the distance
//! to the nearest holder, or for a write the farthest, which must give the line up. A clean
//! line comes from the reader's last-level cache if that has it. Transfers of one line
//! take turns, which is what makes a hot word slow; within a socket, the next request travels meanwhile.
//! A line's memory is on the socket that
//! `hardware.memory.placement` picks when it is first touched.
//!
//! Omitted: prefetching, and competition among single lines for room: a line leaves the caches
//! after `cache_residency`.

use flushlab_platform::Nanos;

use crate::{Cpu, CpuConfig, Line, MemoryConfig, MemoryPlacement, Topology};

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
    /// Taking a line from a core under the same last-level cache.
    same_l3: u32,
    /// Reading a clean line from that cache.
    shared: u32,
    occupancy: f64,
    atomic: Nanos,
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
        let table = |near, far| topology.by_distance(near, far, cpu.extra_hop);
        let mut coherence = Self {
            sockets: sockets as usize,
            transfer: table(cpu.line_same_socket, cpu.line_other_socket),
            memory: table(memory.local_latency, memory.remote_latency),
            extremes: Vec::new(),
            tabled_sockets: sockets.min(8),
            same_l3: cpu.line_within_l3().0 as u32,
            shared: cpu.l3_latency().0 as u32,
            occupancy: cpu.line_occupancy,
            atomic: cpu.atomic,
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

    /// Says how many times longer transfers between sockets take from now on.
    pub fn set_link_stretch(&mut self, stretch: f64) {
        self.stretch = stretch;
    }

    /// Moving one line from one processor's cache to another's.
    #[inline]
    pub fn between(&self, from: Cpu, to: Cpu) -> Nanos {
        if from.l3() != to.l3() {
            self.transfer(from.socket(), to.socket())
        } else {
            Nanos(u64::from(self.same_l3) * u64::from(from.core() != to.core()))
        }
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
        let crosses_link = line.sockets() != 1 << cpu.socket();
        let Some(latency) = self.acquire(line, cpu, access, now) else {
            line.set_busy_until(start);
            return Nanos::ZERO;
        };
        // Further readers of a clean line are served side by side.
        let is_serial = access == Access::Write || was_modified;
        let occupied = if crosses_link {
            latency
        } else {
            (latency.scaled(self.occupancy) + self.atomic).min(latency)
        };
        line.set_busy_until(if is_serial { start + occupied } else { start });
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
        let sockets = line.sockets();
        if sockets == 0 || now > line.busy_until() + self.residency {
            return Some(self.load_from_memory(line, cpu, access));
        }
        let own_socket = 1 << cpu.socket();
        if access == Access::Write {
            line.set_modified(true);
            if line.is_exclusive() & line.is_in_core_of(cpu) {
                return None;
            }
            let farthest = if line.is_only_in_l3_of(cpu) {
                self.same_l3
            } else {
                self.extremes(cpu.socket() as u8, sockets)[1]
            };
            line.set_owner(cpu);
            return Some(self.loaded(farthest, sockets != own_socket));
        }
        if line.is_in_core_of(cpu) {
            return None;
        }
        let nearest = match (line.is_in_l3_of(cpu), line.is_modified()) {
            (true, false) => self.shared,
            (true, true) => self.same_l3,
            (false, _) => self.extremes(cpu.socket() as u8, sockets)[0],
        };
        line.add_sharer(cpu);
        Some(self.loaded(nearest, sockets & own_socket == 0))
    }

    #[inline(always)]
    fn load_from_memory(&mut self, line: &Line, cpu: Cpu, access: Access) -> Nanos {
        if line.sockets() == 0 {
            line.set_home(self.place(cpu));
        }
        line.set_owner(cpu);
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

    type Accesses<'a> = &'a [(u64, (u32, u32, u32), Access)];

    fn stalls(accesses: Accesses<'_>) -> Vec<u64> {
        stalls_on(&CpuConfig::default(), accesses)
    }

    /// Makes each access at its time, and returns the stalls.
    fn stalls_on(config: &CpuConfig, accesses: Accesses<'_>) -> Vec<u64> {
        let topology = Topology::new(config).unwrap();
        let mut coherence = Coherence::new(&topology, config, &MemoryConfig::default());
        let line = Line::default();
        let stall = |&(now, (socket, core, sibling), access)| {
            let cpu = topology.cpu(socket, core, sibling);
            coherence.access_word(&line, cpu, access, Nanos(now)).0
        };
        accesses.iter().map(stall).collect()
    }

    #[test]
    fn a_core_complex_is_nearer_than_its_socket_and_every_sharer_is_known() {
        let chiplets = CpuConfig {
            cores_per_socket: 96,
            cores_per_l3: Some(8),
            line_same_l3: Some(Nanos(27)),
            line_same_socket: Nanos(99),
            ..CpuConfig::default()
        };
        let accesses = [(0, Write), (7, Write), (8, Write), (73, Read), (72, Read), (72, Read)];
        let accesses: Vec<_> =
            (0..).zip(accesses).map(|(i, (core, kind))| (i * 1000, (0, core, 0), kind)).collect();
        assert_eq!(stalls_on(&chiplets, &accesses), [80, 27, 99, 99, 22, 0]);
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
        let with = |line_occupancy| CpuConfig { line_occupancy, ..CpuConfig::default() };
        assert_eq!(stalls_on(&with(1.0), &accesses), [80, 130, 180, 230]);
        assert_eq!(stalls_on(&with(0.5), &accesses), [80, 130, 161, 192]);
    }

    #[test]
    fn an_idle_line_returns_to_the_memory_that_first_touched_it() {
        let accesses =
            [(0, (1, 0, 0), Write), (1 << 30, (0, 0, 0), Read), (1 << 31, (1, 0, 0), Read)];
        assert_eq!(stalls(&accesses), [80, 140, 80]);
    }
}
