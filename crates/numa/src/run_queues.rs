//! Which thread runs on which processor, and who waits for one, after Linux's fair schedulers.
//!
//! Each processor has its own queue. A woken thread takes its last processor if that is idle, or else
//! a wholly idle core of its socket, or an idle processor among the next few. Failing those it queues
//! where it last ran, even if some other processor is idle: the search is short to keep wake-ups
//! cheap. A processor that falls idle takes a waiter from elsewhere only if its idle spells tend to be
//! long enough to repay the move. So under a load of short sleeps, some capacity goes unused.
//! Once in each time slice a thread gets a full search, which stands for the periodic balancing.
//!
//! A client and its server wake each other just before they sleep. If no processor is idle, the woken
//! one is pulled to its waker's, so on a full machine such pairs come to share a processor.
//!
//! Omitted: priorities, pulls between sockets, and idle states deeper than the one that `wakeup_latency` describes.

use flushlab_platform::Nanos;

use crate::core_set::CoreSet;
use crate::fair_queue::{FairQueue, Runtime};
use crate::residents::Residents;
use crate::wakees::Wakees;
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
    /// The share of its working set that the processor's caches lack.
    pub cold: f32,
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
    tasks: Vec<Task>,
    sockets: Vec<Socket>,
    /// By core: a bit for each busy sibling.
    busy: Vec<u8>,
    busy_count: u32,
    cpus: Vec<Processor>,
}

#[derive(Clone, Copy, Debug)]
struct Task {
    affinity: Affinity,
    last_cpu: Cpu,
    /// From when its next wake-up gets the full search.
    next_balance: Nanos,
    /// On `last_cpu`.
    runtime: Runtime,
    /// How far it was behind the others when it last stopped. Only EEVDF keeps this.
    lag: Runtime,
    wakees: Wakees,
}

#[derive(Clone, Debug)]
struct Socket {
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
struct Processor {
    last_task: Option<TaskId>,
    residents: Residents,
    queue: FairQueue,
    idle_since: Nanos,
    /// A moving average of its idle spells.
    usual_idle: Nanos,
}

impl RunQueues {
    /// An idle machine.
    pub fn new(topology: Topology, cpu: &CpuConfig, config: &SchedulerConfig) -> Self {
        let all = CoreSet::all(topology.cores_per_socket);
        let cores = (topology.sockets * topology.cores_per_socket) as usize;
        let usual_idle = config.migration_cost * 2;
        let processor = Processor {
            last_task: None,
            residents: Residents::default(),
            queue: FairQueue::default(),
            idle_since: Nanos::ZERO,
            usual_idle,
        };
        Self {
            config: config.clone(),
            eviction_share: cpu.eviction_share as f32,
            tasks: Vec::new(),
            sockets: vec![
                Socket {
                    idle_cores: all.clone(),
                    open_cores: all,
                    waiters: 0,
                    added: 0,
                    load: 0
                };
                topology.sockets as usize
            ],
            busy: vec![0; cores],
            busy_count: 0,
            cpus: vec![processor; cores * topology.threads_per_core as usize],
            topology,
        }
    }

    /// Adds a sleeping thread, at home on the allowed socket with the least load.
    pub fn add(&mut self, affinity: Affinity) -> (TaskId, Cpu) {
        let last_cpu = match affinity {
            Affinity::Cpu(cpu) => cpu,
            Affinity::Sockets(mask) => {
                let socket =
                    self.allowed(mask).min_by_key(|&socket| self.sockets[socket as usize].load);
                let socket = socket.expect("an affinity allows some socket");
                self.topology.nth_cpu(&[socket], self.sockets[socket as usize].added as usize)
            }
        };
        self.sockets[last_cpu.socket() as usize].added += 1;
        let runtime = self.cpus[last_cpu.number() as usize].queue.floor();
        self.tasks.push(Task {
            affinity,
            last_cpu,
            next_balance: Nanos::ZERO,
            runtime,
            lag: 0,
            wakees: Wakees::default(),
        });
        (TaskId(self.tasks.len() as u32 - 1), last_cpu)
    }

    /// Counts a new thread as load on its socket. The kernel's own threads, which mostly sleep, are
    /// not counted, so that a device's socket does not decide where other threads start.
    pub fn count_as_load(&mut self, task: TaskId) {
        let socket = self.tasks[task.0 as usize].last_cpu.socket();
        self.sockets[socket as usize].load += 1;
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
        let idle = match affinity {
            Affinity::Cpu(cpu) => self.is_idle(cpu).then_some(cpu),
            Affinity::Sockets(mask) if now >= next_balance => {
                self.tasks[task.0 as usize].next_balance = now + self.config.time_slice;
                self.best_idle(mask, last_cpu)
            }
            Affinity::Sockets(_) if self.is_idle(last_cpu) => Some(last_cpu),
            Affinity::Sockets(mask) => {
                self.idle_near(last_cpu).or_else(|| self.idle_elsewhere(mask, last_cpu))
            }
        };
        let last_cpu = match waker {
            Some(waker) if waker.is_synchronous && idle.is_none() => self.pull(task, waker.task),
            _ => last_cpu,
        };
        let processor = &mut self.cpus[last_cpu.number() as usize];
        let rival = processor.queue.update(now).zip(processor.last_task);
        let Task { runtime, lag, .. } = &mut self.tasks[task.0 as usize];
        *runtime = (*runtime).max(match self.config.scheduler {
            SchedulerKind::Cfs => processor.queue.floor() - self.config.sleeper_credit.0 as Runtime,
            SchedulerKind::Eevdf => processor.queue.mean() - *lag,
        });
        let bar = *runtime + self.config.wakeup_granularity.0 as Runtime;
        match (self.start_or_queue(task, idle, now), rival) {
            (Some(dispatch), _) => Woken::Started(dispatch),
            (None, Some((runtime, rival))) if runtime > bar => Woken::Outranks(rival),
            (None, _) => Woken::Queued,
        }
    }

    /// Moves a thread for which no processor is idle to its waker's, unless more threads wait there.
    /// Returns where it is to queue.
    fn pull(&mut self, task: TaskId, waker: TaskId) -> Cpu {
        let Task { last_cpu: waker, wakees, .. } = self.tasks[waker.0 as usize];
        let processors = self.topology.cores_per_socket * self.topology.threads_per_core;
        let task = &mut self.tasks[task.0 as usize];
        let [here, there] =
            [waker, task.last_cpu].map(|cpu| &self.cpus[cpu.number() as usize].queue);
        let may_move = matches!(task.affinity, Affinity::Sockets(_))
            && waker.socket() == task.last_cpu.socket()
            && !wakees.is_wide(task.wakees, processors);
        if self.config.wake_affine
            && may_move
            && waker != task.last_cpu
            && here.len() <= there.len()
        {
            task.runtime += here.floor() - there.floor();
            task.last_cpu = waker;
        }
        task.last_cpu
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
        let has_waiters = self.sockets[cpu.socket() as usize].waiters > 0;
        let next = if has_waiters { self.dequeue(cpu).or_else(|| self.steal(cpu)) } else { None };
        if next.is_none() {
            self.cpus[cpu.number() as usize].idle_since = now;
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
        (self.busy[cpu.core() as usize] & !(1 << cpu.sibling())).count_ones()
    }

    /// Whether no other hardware thread of this processor's core is busy.
    #[inline]
    pub fn is_alone(&self, cpu: Cpu) -> bool {
        self.busy[cpu.core() as usize] & !(1 << cpu.sibling()) == 0
    }

    /// How many processors are busy.
    #[inline]
    pub fn busy_count(&self) -> u32 {
        self.busy_count
    }

    #[inline(always)]
    fn start_or_queue(&mut self, task: TaskId, idle: Option<Cpu>, now: Nanos) -> Option<Dispatch> {
        let Some(cpu) = idle else {
            let Task { last_cpu: cpu, runtime, .. } = self.tasks[task.0 as usize];
            self.cpus[cpu.number() as usize].queue.push(task, runtime);
            self.sockets[cpu.socket() as usize].waiters += 1;
            return None;
        };
        let processor = &mut self.cpus[cpu.number() as usize];
        let spell = now.saturating_sub(processor.idle_since);
        processor.usual_idle =
            ((processor.usual_idle * 7 + spell) / 8).min(self.config.migration_cost * 2);
        self.set_busy(cpu, true);
        Some(self.dispatch(task, cpu, now))
    }

    #[inline]
    fn is_idle(&self, cpu: Cpu) -> bool {
        self.busy[cpu.core() as usize] >> cpu.sibling() & 1 == 0
    }

    /// What a wake-up's search finds in the socket of `last`, which is busy.
    fn idle_near(&self, last: Cpu) -> Option<Cpu> {
        let Topology { cores_per_socket, threads_per_core, .. } = self.topology;
        let socket = &self.sockets[last.socket() as usize];
        if socket.open_cores.is_empty() {
            return None;
        }
        // Only a kernel with SMT keeps track of wholly idle cores.
        if threads_per_core > 1 && !socket.idle_cores.is_empty() {
            return Some(self.first_idle(last.socket(), &socket.idle_cores, last));
        }
        // Linux numbers a socket's cores first, and then their siblings.
        let place = last.sibling() * cores_per_socket + last.core_in_socket();
        let steps = 1..=self.config.idle_search.min(cores_per_socket * threads_per_core);
        let next =
            steps.map(|step| self.topology.nth_cpu(&[last.socket()], (place + step) as usize));
        let siblings = (0..threads_per_core)
            .map(|sibling| self.topology.cpu(last.socket(), last.core_in_socket(), sibling));
        next.chain(siblings).find(|&cpu| self.is_idle(cpu))
    }

    /// What balancing finds: a core to itself in the same socket, any processor there, or else the
    /// nearest elsewhere.
    fn best_idle(&self, mask: u32, last: Cpu) -> Option<Cpu> {
        let has_core_to_itself = self.busy[last.core() as usize] == 0;
        let idle_cores = &self.sockets[last.socket() as usize].idle_cores;
        if self.is_idle(last) && (has_core_to_itself || idle_cores.is_empty()) {
            Some(last)
        } else if !idle_cores.is_empty() {
            Some(self.first_idle(last.socket(), idle_cores, last))
        } else {
            self.nearest(mask, last, |socket| &socket.open_cores)
        }
    }

    /// A wholly idle core on another socket, if the thread's own has no idle processor at all.
    fn idle_elsewhere(&self, mask: u32, last: Cpu) -> Option<Cpu> {
        let is_full = self.sockets[last.socket() as usize].open_cores.is_empty();
        if is_full && !mask.is_power_of_two() {
            self.nearest(mask, last, |socket| &socket.idle_cores)
        } else {
            None
        }
    }

    /// An idle processor among the `cores` of the nearest socket of `mask` that has any.
    fn nearest(&self, mask: u32, last: Cpu, cores: impl Fn(&Socket) -> &CoreSet) -> Option<Cpu> {
        let sockets =
            self.allowed(mask).filter(|&socket| !cores(&self.sockets[socket as usize]).is_empty());
        let socket = sockets.min_by_key(|&socket| self.topology.hops(last.socket(), socket))?;
        Some(self.first_idle(socket, cores(&self.sockets[socket as usize]), last))
    }

    /// Searching onwards from the last core spreads threads, as Linux's scan does.
    fn first_idle(&self, socket: u32, cores: &CoreSet, last: Cpu) -> Cpu {
        let core = cores.next_from(last.core_in_socket()).expect("the set has a core");
        let busy = self.busy[self.topology.cpu(socket, core, 0).core() as usize];
        self.topology.cpu(socket, core, busy.trailing_ones())
    }

    fn allowed(&self, mask: u32) -> impl Iterator<Item = u32> {
        (0..self.topology.sockets).filter(move |socket| mask >> socket & 1 == 1)
    }

    #[inline(always)]
    fn set_busy(&mut self, cpu: Cpu, busy: bool) {
        self.busy_count = if busy { self.busy_count + 1 } else { self.busy_count - 1 };
        let siblings = &mut self.busy[cpu.core() as usize];
        *siblings = *siblings & !(1 << cpu.sibling()) | u8::from(busy) << cpu.sibling();
        let (idle, open) =
            (*siblings == 0, siblings.trailing_ones() < self.topology.threads_per_core);
        let socket = &mut self.sockets[cpu.socket() as usize];
        socket.idle_cores.put(cpu.core_in_socket(), idle);
        socket.open_cores.put(cpu.core_in_socket(), open);
    }

    #[inline(always)]
    fn dispatch(&mut self, task: TaskId, cpu: Cpu, now: Nanos) -> Dispatch {
        let Task { last_cpu, runtime, .. } = &mut self.tasks[task.0 as usize];
        let last = std::mem::replace(last_cpu, cpu);
        let floor = |cpu: Cpu| self.cpus[cpu.number() as usize].queue.floor();
        // A thread that moves keeps its lead or its lag.
        let has_moved = last != cpu;
        let runtime = if has_moved { *runtime - floor(last) + floor(cpu) } else { *runtime };
        let processor = &mut self.cpus[cpu.number() as usize];
        processor.queue.start(runtime, now);
        processor.last_task = Some(task);
        let evicted = processor.residents.admit(task, self.eviction_share);
        Dispatch { task, cpu, cold: if has_moved { 1.0 } else { evicted } }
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
        self.sockets[cpu.socket() as usize].waiters -= 1;
        Some(task)
    }

    /// The head of the longest queue in the same socket, unless it is pinned.
    fn steal(&mut self, cpu: Cpu) -> Option<TaskId> {
        let is_worth_it = self.cpus[cpu.number() as usize].usual_idle >= self.config.migration_cost;
        if !is_worth_it {
            return None;
        }
        let queue = |other: &Cpu| &self.cpus[other.number() as usize].queue;
        let may_move =
            |task: TaskId| matches!(self.tasks[task.0 as usize].affinity, Affinity::Sockets(_));
        let count = (self.topology.cores_per_socket * self.topology.threads_per_core) as usize;
        let others = (0..count).map(|index| self.topology.nth_cpu(&[cpu.socket()], index));
        let victim = others
            .filter(|other| queue(other).next().is_some_and(may_move))
            .max_by_key(|other| queue(other).len())?;
        self.dequeue(victim)
    }
}
