//! Which thread runs on which processor, and who waits for one, after Linux's fair schedulers.
//!
//! Each processor has its own queue, and `placement` says which one a thread joins. A processor that
//! falls idle takes a waiter from another under its last-level cache, but only if its idle spells tend
//! to be long enough to repay the move. So under a load of short sleeps, some capacity goes unused.
//!
//! Omitted: priorities, and automatic NUMA balancing.

mod core_set;
mod fair_queue;
mod idle_states;
mod placement;
mod residents;
mod wakees;

use core_set::CoreSet;
use fair_queue::{FairQueue, Runtime};
use flushlab_platform::Nanos;
use idle_states::IdleHistory;
use residents::Residents;
use wakees::Wakees;

use crate::{Cpu, CpuConfig, SchedulerConfig, SchedulerKind, Topology};

/// A thread, numbered in the order of [`RunQueues::add`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId(pub u32);

/// Where a thread may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affinity {
    /// On the sockets whose bits are set.
    Sockets(u32),
    /// On one processor.
    Cpu(Cpu),
}

/// A thread has been given a processor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dispatch {
    /// The thread.
    pub task: TaskId,
    /// The processor.
    pub cpu: Cpu,
    /// The share of its working set that the core's caches lack.
    pub cold: f32,
    /// Whether the core must first leave its deepest idle state.
    pub from_deep_idle: bool,
}

/// The running thread that wakes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waker {
    /// The thread.
    pub task: TaskId,
    /// Whether it is about to sleep.
    pub is_synchronous: bool,
}

/// What became of a thread that was made ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Woken {
    /// It has an idle processor.
    Started(Dispatch),
    /// It waits.
    Queued,
    /// It waits, but this thread has had so much more that it should be [preempted](RunQueues::preempt).
    Outranks(TaskId),
}

/// The processors of one machine and the threads that want them.
#[derive(Debug)]
pub struct RunQueues {
    topology: Topology,
    config: SchedulerConfig,
    eviction_share: f32,
    deep_idle_residency: Nanos,
    tasks: Vec<Task>,
    domains: Vec<Domain>,
    cores: Vec<Core>,
    cpus: Vec<Processor>,
}

#[derive(Clone, Copy, Debug)]
struct Task {
    affinity: Affinity,
    /// Where it runs, waits, or last ran.
    last_cpu: Cpu,
    /// The core that it last ran on.
    last_core: u32,
    /// From when its next wake-up gets the full search.
    next_balance: Nanos,
    /// On `last_cpu`.
    runtime: Runtime,
    /// How far it was behind the others when it last stopped. Only EEVDF keeps this.
    lag: Runtime,
    wakees: Wakees,
}

/// The cores that share a last-level cache.
#[derive(Clone, Debug)]
struct Domain {
    socket: u32,
    /// Counted within the socket.
    first_core: u32,
    cores: u32,
    /// Cores with no busy sibling.
    idle_cores: CoreSet,
    /// Cores with at least one idle sibling.
    open_cores: CoreSet,
    /// Threads in its processors' queues.
    waiters: u32,
    /// Threads that were added here, and those of them that count as its load.
    added: u32,
    load: u32,
}

#[derive(Clone, Debug)]
struct Core {
    /// A bit for each busy sibling.
    busy: u8,
    idle: IdleHistory,
    residents: Residents,
}

#[derive(Clone, Debug)]
struct Processor {
    last_task: Option<TaskId>,
    queue: FairQueue,
    idle_since: Nanos,
    /// A moving average of its idle spells.
    usual_idle: Nanos,
}

impl RunQueues {
    /// An idle machine.
    pub fn new(topology: Topology, cpu: &CpuConfig, config: &SchedulerConfig) -> Self {
        let domain = |number: u32| {
            let first_core = number % topology.l3s_per_socket() * topology.cores_per_l3;
            let cores = topology.cores_per_l3.min(topology.cores_per_socket - first_core);
            Domain {
                socket: number / topology.l3s_per_socket(),
                first_core,
                cores,
                idle_cores: CoreSet::all(cores),
                open_cores: CoreSet::all(cores),
                waiters: 0,
                added: 0,
                load: 0,
            }
        };
        let cores = (topology.sockets * topology.cores_per_socket) as usize;
        let core = Core { busy: 0, idle: IdleHistory::NEW, residents: Residents::default() };
        let processor = Processor {
            last_task: None,
            queue: FairQueue::default(),
            idle_since: Nanos::ZERO,
            usual_idle: config.migration_cost * 2,
        };
        Self {
            config: config.clone(),
            eviction_share: cpu.eviction_share.unwrap_or(1.0) as f32,
            deep_idle_residency: cpu.deep_idle_residency,
            tasks: Vec::new(),
            domains: (0..topology.sockets * topology.l3s_per_socket()).map(domain).collect(),
            cores: vec![core; cores],
            cpus: vec![processor; cores * topology.threads_per_core as usize],
            topology,
        }
    }

    /// Says what share of a sleeping thread's working set each other thread evicts from now on.
    pub fn set_eviction_share(&mut self, share: f64) {
        self.eviction_share = share as f32;
    }

    /// Adds a sleeping thread, at home where the allowed processors have the least load.
    pub fn add(&mut self, affinity: Affinity) -> (TaskId, Cpu) {
        let last_cpu = match affinity {
            Affinity::Cpu(cpu) => cpu,
            Affinity::Sockets(mask) => self.first_cpu(mask),
        };
        self.domains[last_cpu.l3() as usize].added += 1;
        let runtime = self.cpus[last_cpu.number() as usize].queue.floor();
        self.tasks.push(Task {
            affinity,
            last_cpu,
            last_core: last_cpu.core(),
            next_balance: Nanos::ZERO,
            runtime,
            lag: 0,
            wakees: Wakees::default(),
        });
        (TaskId(self.tasks.len() as u32 - 1), last_cpu)
    }

    /// Counts a new thread as load where it is. The kernel's own threads, which mostly sleep, are
    /// not counted, so that a device's socket does not decide where other threads start.
    pub fn count_as_load(&mut self, task: TaskId) {
        let l3 = self.tasks[task.0 as usize].last_cpu.l3();
        self.domains[l3 as usize].load += 1;
    }

    /// Gives a woken thread an idle processor, or else queues it.
    #[inline(always)]
    pub fn wake(&mut self, task: TaskId, waker: Option<Waker>, now: Nanos) -> Woken {
        let Task { affinity, last_cpu, next_balance, .. } = self.tasks[task.0 as usize];
        // Linux credits an interrupt's wake-up to the thread that was interrupted.
        let interrupted =
            || self.cpus[last_cpu.number() as usize].last_task.filter(|_| !self.is_idle(last_cpu));
        if let Some(current) = waker.map(|waker| waker.task).or_else(interrupted) {
            self.tasks[current.0 as usize].wakees.record(task, now);
        }
        let sleepy_waker = waker.filter(|waker| waker.is_synchronous);
        let partner = sleepy_waker.and_then(|waker| self.partner(task, waker.task));
        let idle = match affinity {
            Affinity::Cpu(cpu) => self.is_idle(cpu).then_some(cpu),
            Affinity::Sockets(mask) if now >= next_balance => {
                self.tasks[task.0 as usize].next_balance = now + self.config.time_slice;
                self.best_idle(mask, last_cpu)
            }
            Affinity::Sockets(mask) => self.idle_for_wakee(mask, last_cpu, partner),
        };
        if let (None, Some(partner)) = (idle, partner) {
            self.stack_on(task, partner);
        }
        let last_cpu = self.tasks[task.0 as usize].last_cpu;
        let processor = &mut self.cpus[last_cpu.number() as usize];
        let rival = processor.queue.update(now).zip(processor.last_task);
        let Task { runtime, lag, .. } = &mut self.tasks[task.0 as usize];
        *runtime = (*runtime).max(match self.config.scheduler {
            SchedulerKind::Cfs => processor.queue.floor() - self.config.sleeper_credit.0 as Runtime,
            SchedulerKind::Eevdf => processor.queue.mean() - *lag,
        });
        let bar = *runtime + self.config.granularity().0 as Runtime;
        match (self.start_or_queue(task, idle, now), rival) {
            (Some(dispatch), _) => Woken::Started(dispatch),
            (None, Some((runtime, rival))) if runtime > bar => Woken::Outranks(rival),
            (None, _) => Woken::Queued,
        }
    }

    /// Finds a thread that was [preempted](Self::preempt) an idle processor, if `balance` lets it
    /// look for one, or else queues it.
    pub fn requeue(&mut self, task: TaskId, balance: bool, now: Nanos) -> Option<Dispatch> {
        let Task { affinity, last_cpu, .. } = self.tasks[task.0 as usize];
        let idle = match affinity {
            Affinity::Sockets(mask) if balance => self.best_idle(mask, last_cpu),
            _ => None,
        };
        self.start_or_queue(task, idle, now)
    }

    /// Takes a processor from its thread, and gives it to the next one, if there is one.
    #[inline(always)]
    pub fn release(&mut self, cpu: Cpu, now: Nanos) -> Option<Dispatch> {
        self.stop(cpu, now);
        let has_waiters = self.domain(cpu).waiters > 0;
        let next = if has_waiters { self.dequeue(cpu).or_else(|| self.steal(cpu)) } else { None };
        if next.is_none() {
            self.cpus[cpu.number() as usize].idle_since = now;
            self.cores[cpu.core() as usize].idle.enter(now);
            self.set_busy(cpu, false);
        }
        next.map(|task| self.dispatch(task, cpu, now))
    }

    /// Gives `cpu` to the next thread that waits for it, if there is one. The caller then
    /// [requeues](Self::requeue) the thread that lost it.
    pub fn preempt(&mut self, cpu: Cpu, now: Nanos) -> Option<Dispatch> {
        self.cpus[cpu.number() as usize].queue.next()?;
        self.stop(cpu, now);
        self.dequeue(cpu).map(|next| self.dispatch(next, cpu, now))
    }

    /// How many other hardware threads of this processor's core are busy.
    #[inline]
    pub fn busy_siblings(&self, cpu: Cpu) -> u32 {
        (self.cores[cpu.core() as usize].busy & !(1 << cpu.sibling())).count_ones()
    }

    /// Whether no other hardware thread of this processor's core is busy.
    #[inline]
    pub fn is_alone(&self, cpu: Cpu) -> bool {
        self.cores[cpu.core() as usize].busy & !(1 << cpu.sibling()) == 0
    }

    /// How many cores of `socket` are busy, or have been after `since`.
    pub fn active_cores(&self, socket: u32, since: Nanos) -> u32 {
        let count = self.topology.cores_per_socket as usize;
        let cores = self.cores[socket as usize * count..][..count].iter();
        cores.filter(|core| core.busy != 0 || core.idle.since() > since).count() as u32
    }

    #[inline(always)]
    fn start_or_queue(&mut self, task: TaskId, idle: Option<Cpu>, now: Nanos) -> Option<Dispatch> {
        let Some(cpu) = idle else {
            let Task { last_cpu: cpu, runtime, .. } = self.tasks[task.0 as usize];
            self.cpus[cpu.number() as usize].queue.push(task, runtime);
            self.domains[cpu.l3() as usize].waiters += 1;
            return None;
        };
        let processor = &mut self.cpus[cpu.number() as usize];
        let spell = now.saturating_sub(processor.idle_since);
        processor.usual_idle =
            ((processor.usual_idle * 7 + spell) / 8).min(self.config.migration_cost * 2);
        let core = &mut self.cores[cpu.core() as usize];
        let from_deep_idle = core.busy == 0 && core.idle.leave(now, self.deep_idle_residency);
        self.set_busy(cpu, true);
        Some(Dispatch { from_deep_idle, ..self.dispatch(task, cpu, now) })
    }

    #[inline]
    fn is_idle(&self, cpu: Cpu) -> bool {
        self.cores[cpu.core() as usize].busy >> cpu.sibling() & 1 == 0
    }

    #[inline]
    fn domain(&self, cpu: Cpu) -> &Domain {
        &self.domains[cpu.l3() as usize]
    }

    #[inline(always)]
    fn set_busy(&mut self, cpu: Cpu, busy: bool) {
        let siblings = &mut self.cores[cpu.core() as usize].busy;
        *siblings = *siblings & !(1 << cpu.sibling()) | u8::from(busy) << cpu.sibling();
        let is_open = siblings.trailing_ones() < self.topology.threads_per_core;
        let domain = &mut self.domains[cpu.l3() as usize];
        domain.idle_cores.put(cpu.core_in_l3(), *siblings == 0);
        domain.open_cores.put(cpu.core_in_l3(), is_open);
    }

    #[inline(always)]
    fn dispatch(&mut self, task: TaskId, cpu: Cpu, now: Nanos) -> Dispatch {
        let Task { last_cpu, last_core, runtime, .. } = &mut self.tasks[task.0 as usize];
        let last = std::mem::replace(last_cpu, cpu);
        let has_changed_core = std::mem::replace(last_core, cpu.core()) != cpu.core();
        let floor = |cpu: Cpu| self.cpus[cpu.number() as usize].queue.floor();
        // A thread that moves keeps its lead or its lag.
        let runtime = if last == cpu { *runtime } else { *runtime - floor(last) + floor(cpu) };
        let processor = &mut self.cpus[cpu.number() as usize];
        processor.queue.start(runtime, now);
        processor.last_task = Some(task);
        let evicted = self.cores[cpu.core() as usize].residents.admit(task, self.eviction_share);
        let cold = if has_changed_core { 1.0 } else { evicted };
        Dispatch { task, cpu, cold, from_deep_idle: false }
    }

    #[inline(always)]
    fn stop(&mut self, cpu: Cpu, now: Nanos) {
        let processor = &mut self.cpus[cpu.number() as usize];
        let task = processor.last_task.expect("a thread is running");
        let task = &mut self.tasks[task.0 as usize];
        task.runtime = processor.queue.stop(now);
        if self.config.scheduler == SchedulerKind::Eevdf {
            // A thread that is ahead pays that off while it sleeps.
            task.lag = (processor.queue.mean() - task.runtime).max(0);
        }
    }

    #[inline]
    fn dequeue(&mut self, cpu: Cpu) -> Option<TaskId> {
        let task = self.cpus[cpu.number() as usize].queue.pop()?;
        self.domains[cpu.l3() as usize].waiters -= 1;
        Some(task)
    }

    fn steal(&mut self, cpu: Cpu) -> Option<TaskId> {
        let is_worth_it = self.cpus[cpu.number() as usize].usual_idle >= self.config.migration_cost;
        let victim = is_worth_it.then(|| self.busiest_near(cpu))??;
        self.dequeue(victim)
    }
}
