//! How long the current thread's work takes: its clock rate, its SMT siblings and its cache misses.

use flushlab_numa::{Caches, Cpu, Memory, Misses, Turbo};
use flushlab_platform::{Nanos, ThreadSpec, WorkingSet};

use super::Scheduler;
use crate::Machine;

/// How often the clock rates and the memory's latencies are worked out anew.
const UPDATE_INTERVAL: Nanos = Nanos::micros(250);
const LINE_BYTES: f64 = 64.0;

/// The parts of the machine that all threads' computing loads together.
pub(super) struct Load {
    turbo: Turbo,
    memory: Memory,
    caches: Caches,
    /// The threads that have a working set. Each new one changes the others' misses.
    working_sets: u32,
    updated: Nanos,
}

impl Load {
    pub(super) fn new(machine: &Machine) -> Self {
        let Machine { topology, cpu, memory, scheduler, .. } = machine;
        Self {
            turbo: Turbo::new(cpu),
            memory: Memory::new(topology, cpu, memory),
            caches: Caches::new(topology, cpu, memory, scheduler),
            working_sets: 0,
            updated: Nanos::ZERO,
        }
    }
}

/// Where the data of one thread's computing is.
pub(crate) struct Locality {
    /// The share of its working set that its core lacks.
    pub cold: f32,
    /// Where it last computed.
    computed_on: Cpu,
    /// Where a message came from that it has not read yet.
    pub sender: Option<Cpu>,
    shares_data: bool,
    misses: Misses,
    /// The [`Load::working_sets`] that `misses` is for.
    among: u32,
    working_set: Option<WorkingSet>,
}

impl Scheduler {
    /// Counts the data of a new thread, which starts on `cpu`.
    pub(super) fn add_data(&mut self, spec: &ThreadSpec, cpu: Cpu) -> Locality {
        if spec.shares_data {
            self.load.memory.add_user(cpu.socket());
        }
        if let Some(set) = &spec.working_set {
            self.load.caches.add(set, cpu.socket());
            self.load.working_sets += 1;
            if self.machine.cpu.eviction_share.is_none() && self.machine.cpu.cache_refill.is_none()
            {
                self.run_queues.set_eviction_share(self.load.caches.eviction_share());
            }
        }
        Locality {
            cold: 0.0,
            computed_on: cpu,
            sender: None,
            shares_data: spec.shares_data,
            misses: Misses::default(),
            among: 0,
            working_set: spec.working_set,
        }
    }

    /// Brings the clock rates and the memory's latencies up to date, if that is due.
    #[inline(always)]
    pub(crate) fn update_load(&mut self, now: Nanos) {
        if now >= self.load.updated + UPDATE_INTERVAL {
            self.solve_load(now);
        }
    }

    #[cold]
    fn solve_load(&mut self, now: Nanos) {
        let last = std::mem::replace(&mut self.load.updated, now);
        let asleep_since = now.saturating_sub(self.machine.cpu.deep_idle_residency);
        for socket in 0..self.machine.sockets() {
            self.load.turbo.set_active(socket, self.run_queues.active_cores(socket, asleep_since));
        }
        self.load.memory.update(now - last);
        self.coherence.set_link_stretch(self.load.memory.link_stretch());
    }

    /// Advances the current thread by work that takes `duration` on a core of its own.
    #[inline]
    pub(crate) fn run(&mut self, duration: Nanos) {
        let cpu = self.me().cpu;
        let duration = if self.run_queues.is_alone(cpu) {
            duration
        } else {
            duration.scaled(self.smt_slowdown())
        };
        self.me().clock += duration;
    }

    /// The length of the current thread's cycle, against one of the base clock.
    #[inline]
    pub(crate) fn cycle(&mut self) -> f64 {
        let socket = self.me().cpu.socket();
        self.load.turbo.cycle(socket)
    }

    #[inline]
    fn smt_slowdown(&mut self) -> f64 {
        let cpu = self.me().cpu;
        1.0 + (self.machine.cpu.smt_slowdown - 1.0) * f64::from(self.run_queues.busy_siblings(cpu))
    }

    /// Advances the current thread by a copy from memory to memory, which takes `warm` in the caches.
    pub(crate) fn copy_cold(&mut self, bytes: usize, warm: Nanos) {
        let (socket, lines) = (self.me().cpu.socket(), 2.0 * bytes as f64 / LINE_BYTES);
        let latency = self.load.memory.access_shared(socket, lines);
        let cold = Nanos((lines * latency / self.machine.cpu.lines_in_flight) as u64);
        let warm = warm.scaled(self.smt_slowdown());
        self.me().clock += cold.max(warm);
    }

    /// How many times longer than at the base clock the current thread's computing takes now. The
    /// misses of `duration` of it are counted as traffic.
    #[inline]
    pub(crate) fn stretch(&mut self, duration: Nanos) -> f64 {
        // A sibling takes the core's cycles, not the time spent waiting for memory.
        let stalled = self.me().locality.working_set.map_or(0.0, |set| set.stalled_share);
        let in_core = self.cycle() * (stalled + (1.0 - stalled) * self.smt_slowdown());
        let (Machine { cpu, memory, .. }, load) = (&self.machine, &mut self.load);
        let me = self.threads.current();
        let (socket, duration, data) = (me.cpu.socket(), duration.0 as f64, &mut me.locality);
        if let Some(set) = data.working_set.as_ref().filter(|_| data.among != load.working_sets) {
            data.misses = load.caches.misses(set);
            data.among = load.working_sets;
        }
        if let Some(stall_share) = memory.stall_share {
            let local = memory.local_latency.0.max(1) as f64;
            let rate = stall_share / local * f64::from(data.shares_data);
            return in_core + rate * (load.memory.access_shared(socket, rate * duration) - local);
        }
        let Misses { from_l3, from_shared_memory, from_own_memory, .. } = data.misses;
        let [from_l3, shared, own] = [from_l3, from_shared_memory, from_own_memory].map(f64::from);
        let stalls = from_l3 * cpu.l3_latency().0 as f64
            + shared * load.memory.access_shared(socket, shared * duration)
            + own * load.memory.access_private(socket, own * duration);
        in_core + stalls * cpu.miss_exposure
    }

    /// The time in which the current thread fetches its last message, and what its core lacks of its
    /// working set.
    #[inline]
    pub(crate) fn warm_up(&mut self) -> Nanos {
        let smt_slowdown = self.smt_slowdown();
        let Machine { cpu, network, .. } = &self.machine;
        let me = self.threads.current();
        let (here, data) = (me.cpu, &mut me.locality);
        let cold = f64::from(std::mem::take(&mut data.cold));
        let before = std::mem::replace(&mut data.computed_on, here);
        let message = data.sender.take().filter(|_| data.working_set.is_some());
        let message = message.map_or(Nanos::ZERO, |sender| self.coherence.between(sender, here));
        let message = message.scaled(network.message_lines * cpu.miss_exposure);
        if cold == 0.0 {
            return message;
        }
        if let Some(refill) = cpu.cache_refill {
            return message + refill.scaled(cold * smt_slowdown);
        }
        let lines = cold * f64::from(data.misses.refill_lines);
        let evicted = lines * f64::from(data.misses.refill_from_memory);
        let cached = if before.l3() == here.l3() {
            cpu.l3_latency()
        } else {
            self.coherence.between(before, here)
        };
        let stalls = (lines - evicted) * cached.0 as f64
            + evicted * self.load.memory.access_private(here.socket(), evicted);
        message + Nanos((stalls * cpu.miss_exposure) as u64)
    }
}
