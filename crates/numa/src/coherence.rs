//! Who holds a cache line, and what it costs to get it.
//!
//! A line is modified in one core, shared by several, or only in memory. A miss costs the distance
//! to the nearest holder, or for a write the farthest, which must give the line up. Transfers of
//! one line take turns, which is what makes a hot word slow. A line's memory is on the socket that
//! `hardware.memory.placement` picks when it is first touched.
//!
//! Omitted: cache levels and their capacity (a line simply leaves after `cache_residency`), false
//! sharing and prefetching. Past 64 cores, those 64 apart are mistaken for one another as sharers
//! once both of their sockets hold the line.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_platform::Nanos;

use crate::{Cpu, CpuConfig, MemoryConfig, MemoryPlacement, Slowdown, Topology};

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
    transfer: Vec<Nanos>,
    /// By pair of sockets: loading a line from the memory there.
    memory: Vec<Nanos>,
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
            (0..sockets * sockets).map(latency).collect()
        };
        Self {
            sockets: sockets as usize,
            transfer: table(cpu.line_same_socket, cpu.line_other_socket),
            memory: table(memory.local_latency, memory.remote_latency),
            residency: memory.cache_residency,
            placement: memory.placement,
            lines_placed: 0,
            stretch: 1.0,
        }
    }

    /// Says how loaded the links are from now on.
    #[inline]
    pub fn set_load(&mut self, load: Slowdown) {
        self.stretch = load.transfer;
    }

    /// Moving one line between caches of these sockets.
    pub fn transfer(&self, from: u32, to: u32) -> Nanos {
        self.loaded(self.transfer[from as usize * self.sockets + to as usize], from != to)
    }

    /// Accesses a word that threads race for. Returns how long `cpu` stalls, its turn included.
    #[inline]
    pub fn access_word(&mut self, line: &Line, cpu: Cpu, access: Access, now: Nanos) -> Nanos {
        let mut state = line.get();
        let was_modified = state.modified;
        let Some(latency) = self.acquire(&mut state, cpu, access, now) else {
            state.busy_until = state.busy_until.max(now);
            line.set(state);
            return Nanos::ZERO;
        };
        let done = state.busy_until.max(now) + latency;
        // Further readers of a clean line are served side by side.
        state.busy_until =
            if access == Access::Write || was_modified { done } else { done - latency };
        line.set(state);
        done - now
    }

    /// Accesses `lines` lines of data that a lock keeps others away from, so nobody queues.
    #[inline]
    pub fn access_data(
        &mut self,
        data: &Line,
        lines: u32,
        cpu: Cpu,
        access: Access,
        now: Nanos,
    ) -> Nanos {
        let mut state = data.get();
        let latency = self.acquire(&mut state, cpu, access, now);
        state.busy_until = now;
        data.set(state);
        latency.map_or(Nanos::ZERO, |latency| latency * lines.into())
    }

    /// Gives `cpu` the line, and returns the latency if it was a miss.
    #[inline(always)]
    fn acquire(
        &mut self,
        state: &mut State,
        cpu: Cpu,
        access: Access,
        now: Nanos,
    ) -> Option<Nanos> {
        let (core, socket) = (1 << (cpu.core % 64), 1 << cpu.socket);
        if state.sockets == 0 {
            state.home = self.place(cpu);
        }
        let row = usize::from(cpu.socket) * self.sockets;
        let from_holders = sockets_in(state.sockets).map(|holder| self.transfer[row + holder]);
        let (latency, is_remote) = if state.sockets == 0 || now > state.busy_until + self.residency
        {
            state.cores = 0;
            state.sockets = 0;
            (Some(self.memory[row + usize::from(state.home)]), state.home != cpu.socket)
        } else if access == Access::Write {
            let is_owner = (state.cores, state.sockets) == (core, socket);
            (if is_owner { None } else { from_holders.max() }, state.sockets != socket)
        } else if state.cores & core != 0 && state.sockets & socket != 0 {
            return None;
        } else {
            (from_holders.min(), state.sockets & socket == 0)
        };
        state.modified = access == Access::Write;
        if state.modified {
            state.cores = 0;
            state.sockets = 0;
        }
        state.cores |= core;
        state.sockets |= socket;
        latency.map(|latency| self.loaded(latency, is_remote))
    }

    #[inline]
    fn loaded(&self, latency: Nanos, is_remote: bool) -> Nanos {
        if is_remote && self.stretch != 1.0 { latency.scaled(self.stretch) } else { latency }
    }

    fn place(&mut self, toucher: Cpu) -> u8 {
        self.lines_placed += 1;
        match self.placement {
            MemoryPlacement::FirstTouch => toucher.socket,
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

/// One cache line's place in the protocol. It starts in no cache.
///
/// The fields are atomic only so that real code may hold a line in a `Sync` type. One host thread
/// uses them.
#[derive(Debug, Default)]
pub struct Line {
    cores: AtomicU64,
    sockets_home_modified: AtomicU64,
    busy_until: AtomicU64,
}

#[derive(Clone, Copy)]
struct State {
    /// The holders' core numbers, modulo 64.
    cores: u64,
    /// The holders' sockets. Empty until the first touch.
    sockets: u32,
    home: u8,
    modified: bool,
    /// The end of the last transfer, or the last hit if that is later.
    busy_until: Nanos,
}

impl Line {
    #[inline]
    fn get(&self) -> State {
        let packed = self.sockets_home_modified.load(Relaxed);
        State {
            cores: self.cores.load(Relaxed),
            sockets: packed as u32,
            home: (packed >> 32) as u8,
            modified: packed >> 40 != 0,
            busy_until: Nanos(self.busy_until.load(Relaxed)),
        }
    }

    #[inline]
    fn set(&self, state: State) {
        let packed = u64::from(state.sockets)
            | u64::from(state.home) << 32
            | u64::from(state.modified) << 40;
        self.cores.store(state.cores, Relaxed);
        self.sockets_home_modified.store(packed, Relaxed);
        self.busy_until.store(state.busy_until.0, Relaxed);
    }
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
        assert_eq!(stalls, [80, 130, 50, 0, 130]);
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
