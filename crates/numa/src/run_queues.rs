//! Which thread runs on which processor, and who waits for one.
//!
//! A woken thread prefers an idle core to an idle SMT sibling, its last processor to another, and
//! its last socket to another. If all are busy it queues, and a processor that falls idle takes the
//! longest waiter that it may run. One queue for each socket stands for Linux's per-processor queues
//! with idle balancing: both leave no processor idle beside a waiting thread.
//!
//! Omitted: priorities, preemption by a wake-up, pulling a thread towards its waker, and idle
//! states deeper than the one that `wakeup_latency` describes.

use std::collections::VecDeque;

use crate::{Cpu, Topology};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The thread.
    pub task: TaskId,
    /// The processor.
    pub cpu: Cpu,
    /// Whether it has moved, or another thread has run there since it did.
    pub cold: bool,
}

/// The processors of one machine and the threads that want them.
#[derive(Debug)]
pub struct RunQueues {
    topology: Topology,
    tasks: Vec<Task>,
    sockets: Vec<Socket>,
    /// By core: a bit for each busy sibling.
    busy: Vec<u8>,
    cpus: Vec<Processor>,
    /// A bit for each socket with a thread in its queue.
    sockets_with_waiters: u32,
    next_ticket: u64,
}

#[derive(Debug)]
struct Task {
    affinity: Affinity,
    last_cpu: Cpu,
    /// Orders waiters across queues.
    ticket: u64,
}

#[derive(Clone, Debug)]
struct Socket {
    /// Cores with no busy sibling.
    idle_cores: u128,
    /// Cores with at least one idle sibling.
    open_cores: u128,
    queue: VecDeque<TaskId>,
    /// Threads that started here.
    started: u32,
}

#[derive(Clone, Debug, Default)]
struct Processor {
    last_task: Option<TaskId>,
    pinned_queue: VecDeque<TaskId>,
}

impl RunQueues {
    /// An idle machine.
    pub fn new(topology: Topology) -> Self {
        let all = u128::MAX >> (128 - topology.cores_per_socket);
        let socket =
            Socket { idle_cores: all, open_cores: all, queue: VecDeque::new(), started: 0 };
        let cores = (topology.sockets * topology.cores_per_socket) as usize;
        Self {
            tasks: Vec::new(),
            sockets: vec![socket; topology.sockets as usize],
            busy: vec![0; cores],
            cpus: vec![Processor::default(); cores * topology.threads_per_core as usize],
            sockets_with_waiters: 0,
            next_ticket: 0,
            topology,
        }
    }

    /// Adds a sleeping thread, at home on the allowed socket where the fewest have started.
    pub fn add(&mut self, affinity: Affinity) -> (TaskId, Cpu) {
        let last_cpu = match affinity {
            Affinity::Cpu(cpu) => cpu,
            Affinity::Sockets(mask) => {
                let allowed = (0..self.topology.sockets).filter(|socket| mask >> socket & 1 == 1);
                let socket = allowed.min_by_key(|&socket| self.sockets[socket as usize].started);
                let socket = socket.expect("an affinity allows some socket");
                self.topology.nth_cpu(&[socket], self.sockets[socket as usize].started as usize)
            }
        };
        self.sockets[usize::from(last_cpu.socket)].started += 1;
        self.tasks.push(Task { affinity, last_cpu, ticket: 0 });
        (TaskId(self.tasks.len() as u32 - 1), last_cpu)
    }

    /// Gives a woken thread an idle processor, or else queues it.
    #[inline]
    pub fn wake(&mut self, task: TaskId) -> Option<Dispatch> {
        let Task { affinity, last_cpu, .. } = self.tasks[task.0 as usize];
        let idle = match affinity {
            Affinity::Cpu(cpu) => self.is_idle(cpu).then_some(cpu),
            Affinity::Sockets(mask) => {
                self.idle_near(last_cpu).or_else(|| self.idle_in(mask, last_cpu))
            }
        };
        let Some(cpu) = idle else {
            self.enqueue(task);
            return None;
        };
        self.set_busy(cpu, true);
        Some(self.dispatch(task, cpu))
    }

    /// Takes a processor from its thread, and gives it to the longest waiter, if there is one.
    #[inline]
    pub fn release(&mut self, cpu: Cpu) -> Option<Dispatch> {
        let next = self.dequeue_near(cpu).or_else(|| self.steal(cpu));
        if next.is_none() {
            self.set_busy(cpu, false);
        }
        next.map(|task| self.dispatch(task, cpu))
    }

    /// Ends a time slice: gives `cpu` to a thread that waits for it, if there is one. The caller
    /// then [wakes](Self::wake) the thread that lost it.
    pub fn preempt(&mut self, cpu: Cpu) -> Option<Dispatch> {
        let next = self.dequeue_near(cpu)?;
        Some(self.dispatch(next, cpu))
    }

    /// How many other hardware threads of this processor's core are busy.
    #[inline]
    pub fn busy_siblings(&self, cpu: Cpu) -> u32 {
        (self.busy[usize::from(cpu.core)] & !(1 << cpu.sibling)).count_ones()
    }

    fn is_idle(&self, cpu: Cpu) -> bool {
        self.busy[usize::from(cpu.core)] >> cpu.sibling & 1 == 0
    }

    /// The best idle processor in the socket of `last`.
    fn idle_near(&self, last: Cpu) -> Option<Cpu> {
        let socket = &self.sockets[usize::from(last.socket)];
        let core_is_idle = self.busy[usize::from(last.core)] == 0;
        if core_is_idle || socket.idle_cores == 0 && self.is_idle(last) {
            return Some(last);
        }
        let cores = if socket.idle_cores != 0 { socket.idle_cores } else { socket.open_cores };
        (cores != 0).then(|| {
            // Searching onwards from the last core spreads threads, as Linux's scan does.
            let start = u32::from(last.core_in_socket);
            let core = (cores.rotate_right(start).trailing_zeros() + start) % 128;
            let first = self.topology.cpu(last.socket(), core, 0);
            self.topology.cpu(
                last.socket(),
                core,
                self.busy[usize::from(first.core)].trailing_ones(),
            )
        })
    }

    /// An idle processor in the nearest other socket of `mask` that has one.
    fn idle_in(&self, mask: u32, last: Cpu) -> Option<Cpu> {
        let open = |&socket: &u32| {
            mask >> socket & 1 == 1 && self.sockets[socket as usize].open_cores != 0
        };
        let sockets = (0..self.topology.sockets).filter(open);
        let socket = sockets.min_by_key(|&socket| self.topology.hops(last.socket(), socket))?;
        self.idle_near(self.topology.cpu(socket, last.core_in_socket.into(), 0))
    }

    fn set_busy(&mut self, cpu: Cpu, busy: bool) {
        let siblings = &mut self.busy[usize::from(cpu.core)];
        *siblings = *siblings & !(1 << cpu.sibling) | u8::from(busy) << cpu.sibling;
        let (idle, open) = (*siblings == 0, siblings.count_ones() < self.topology.threads_per_core);
        let socket = &mut self.sockets[usize::from(cpu.socket)];
        let bit = 1 << cpu.core_in_socket;
        socket.idle_cores = if idle { socket.idle_cores | bit } else { socket.idle_cores & !bit };
        socket.open_cores = if open { socket.open_cores | bit } else { socket.open_cores & !bit };
    }

    fn dispatch(&mut self, task: TaskId, cpu: Cpu) -> Dispatch {
        let last_cpu = std::mem::replace(&mut self.tasks[task.0 as usize].last_cpu, cpu);
        let last_task = self.cpus[usize::from(cpu.index)].last_task.replace(task);
        Dispatch { task, cpu, cold: last_cpu != cpu || last_task != Some(task) }
    }

    fn enqueue(&mut self, id: TaskId) {
        let task = &mut self.tasks[id.0 as usize];
        task.ticket = self.next_ticket;
        self.next_ticket += 1;
        match task.affinity {
            Affinity::Cpu(cpu) => self.cpus[usize::from(cpu.index)].pinned_queue.push_back(id),
            Affinity::Sockets(_) => {
                self.sockets[usize::from(task.last_cpu.socket)].queue.push_back(id);
                self.sockets_with_waiters |= 1 << task.last_cpu.socket;
            }
        }
    }

    /// The longest waiter among those pinned to `cpu` and those queued on its socket.
    fn dequeue_near(&mut self, cpu: Cpu) -> Option<TaskId> {
        let ticket = |queue: &VecDeque<TaskId>| {
            queue.front().map_or(u64::MAX, |task| self.tasks[task.0 as usize].ticket)
        };
        let pinned = &mut self.cpus[usize::from(cpu.index)].pinned_queue;
        if ticket(pinned) < ticket(&self.sockets[usize::from(cpu.socket)].queue) {
            return pinned.pop_front();
        }
        self.dequeue(cpu.socket())
    }

    /// A waiter from the longest queue elsewhere that holds one allowed on this socket.
    fn steal(&mut self, cpu: Cpu) -> Option<TaskId> {
        if self.sockets_with_waiters == 0 {
            return None;
        }
        let may_move = |task: &TaskId| matches!(self.tasks[task.0 as usize].affinity, Affinity::Sockets(mask) if mask >> cpu.socket & 1 == 1);
        // Only heads are looked at, so that stealing costs the same however long the queues are.
        let (socket, _) = (self.sockets.iter().enumerate())
            .filter(|(_, socket)| socket.queue.front().is_some_and(may_move))
            .max_by_key(|(_, socket)| socket.queue.len())?;
        self.dequeue(socket as u32)
    }

    fn dequeue(&mut self, socket: u32) -> Option<TaskId> {
        let queue = &mut self.sockets[socket as usize].queue;
        let task = queue.pop_front()?;
        if queue.is_empty() {
            self.sockets_with_waiters &= !(1 << socket);
        }
        Some(task)
    }
}
