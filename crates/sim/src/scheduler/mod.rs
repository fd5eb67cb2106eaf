//! The threads of one world: starting them, and advancing their clocks.
//!
//! Nothing here switches coroutines. [`World`](crate::world::World) does that, after a method here
//! has arranged who runs next.

mod computing;
mod processors;
mod table;
mod thread;
mod turns;

use computing::Load;
use flushlab_numa::{Affinity, Coherence, RunQueues, TaskId};
use flushlab_platform::{Ledger, Nanos, Placement, ThreadSpec, Usage};
use flushlab_storage::ProcessId;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use table::ThreadTable;
pub(crate) use thread::{Pause, State, Thread};
pub(crate) use turns::Order;

use crate::Machine;
use crate::agenda::{Agenda, MOST_THREADS, Turn};
use crate::layers::LayerLedger;
use crate::probe::Watcher;
use crate::semaphore::Semaphores;
use crate::work::WorkCosts;

pub(crate) struct Scheduler {
    pub machine: Machine,
    pub coherence: Coherence,
    pub semaphores: Semaphores,
    pub threads: ThreadTable,
    /// The thread whose code is executing. It is not on the agenda.
    pub current: TaskId,
    /// Threads that spin, with the address of the line that each watches.
    pub spinners: Vec<(usize, TaskId)>,
    /// Shared operations so far.
    pub events: u64,
    pub work_costs: WorkCosts,
    pub watcher: Option<Box<Watcher>>,
    agenda: Agenda,
    pub run_queues: RunQueues,
    load: Load,
    /// The threads of each process.
    processes: Vec<Vec<TaskId>>,
    /// No thread does anything shared past this without the world getting a look.
    alarm: Turn,
    /// Before this time the current thread is sure to be the earliest, and to keep its processor.
    horizon: Nanos,
    order: Order,
    /// No horizon is later: the alarm, or zero if the order needs a look at every operation.
    furthest_horizon: Nanos,
    /// Seeds the threads, and draws the models' noise.
    random: Xoshiro256PlusPlus,
}

impl Scheduler {
    pub(crate) fn new(machine: Machine, seed: u64, order: Order) -> Self {
        Self {
            coherence: Coherence::new(&machine.topology, &machine.cpu, &machine.memory),
            run_queues: RunQueues::new(machine.topology.clone(), &machine.cpu, &machine.scheduler),
            load: Load::new(&machine),
            work_costs: WorkCosts::new(&machine.cpu, machine.build_slowdown()),
            machine,
            semaphores: Semaphores::default(),
            threads: ThreadTable::default(),
            current: TaskId(0),
            spinners: Vec::new(),
            events: 0,
            watcher: None,
            agenda: Agenda::new(),
            processes: Vec::new(),
            alarm: Turn::FIRST,
            horizon: Nanos::ZERO,
            order,
            furthest_horizon: Nanos::ZERO,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        }
    }

    /// The current thread.
    #[inline(always)]
    pub(crate) fn me(&mut self) -> &mut Thread {
        self.threads.current()
    }

    #[inline]
    pub(crate) fn thread(&mut self, task: TaskId) -> &mut Thread {
        &mut self.threads[task.0 as usize]
    }

    /// Adds a thread that is blocked from `now`.
    pub(crate) fn add(&mut self, spec: ThreadSpec, now: Nanos) -> Result<TaskId, String> {
        if self.threads.len() == MOST_THREADS {
            return Err(format!("a simulation starts at most {MOST_THREADS} threads"));
        }
        let affinity = self.affinity(&spec)?;
        let process = if spec.own_process || self.threads.is_empty() {
            self.processes.push(Vec::new());
            ProcessId(self.processes.len() as u32 - 1)
        } else {
            self.me().process
        };
        let (task, cpu) = self.run_queues.add(affinity);
        let locality = self.add_data(&spec, cpu);
        self.processes[process.0 as usize].push(task);
        self.agenda.add();
        self.threads.push(Thread {
            clock: now,
            slice_end: now,
            cpu,
            state: State::Blocked,

            locality,
            timer_slack: self.machine.scheduler.timer_slack,
            failed_swap: None,
            pause: None,
            stack_top: 0,
            process,
            since: now,
            unfinished: Nanos::ZERO,
            cpu_time: Nanos::ZERO,
            ledger: Ledger::new(now),
            layers: LayerLedger::default(),
            minor_faults: 0,
            major_faults: 0,
            random: Xoshiro256PlusPlus::seed_from_u64(self.random.next_u64()),
            own_semaphore: self.semaphores.create(),
            own_word: 0,
            name: spec.name,
            joining: false,
        });
        Ok(task)
    }

    /// Makes a new thread ready at `now`.
    pub(crate) fn start(&mut self, task: TaskId, now: Nanos) {
        self.wake(task, now, Some(self.current), false);
    }

    /// Has a thread wake at `time`, unless it is awake already.
    pub(crate) fn set_timer(&mut self, task: TaskId, time: Nanos) {
        if matches!(self.thread(task).state, State::Blocked | State::Sleeping) {
            self.thread(task).state = State::Sleeping;
            self.agenda.clear(task);
            self.schedule(task, time);
        }
    }

    fn affinity(&self, spec: &ThreadSpec) -> Result<Affinity, String> {
        let count = self.machine.sockets();
        let checked = |sockets: &[u32]| match sockets.iter().find(|&&socket| socket >= count) {
            Some(socket) => Err(format!("{} is placed on socket {socket} of {count}", spec.name)),
            None if sockets.is_empty() => Ok((0..count).collect()),
            None => Ok(sockets.to_vec()),
        };
        let any_of =
            |sockets: Vec<u32>| Affinity::Sockets(sockets.iter().fold(0, |mask, s| mask | 1 << s));
        Ok(match &spec.placement {
            Placement::Sockets(sockets) => any_of(checked(sockets)?),
            Placement::Pinned { sockets, index } => {
                Affinity::Cpu(self.machine.topology.nth_cpu(&checked(sockets)?, *index))
            }
            _ => any_of(checked(&[])?),
        })
    }

    /// Lets the current thread watch the line at `address` until it changes or `deadline` comes.
    pub(crate) fn start_spinning(&mut self, address: usize, deadline: Nanos) {
        self.me().state = State::Spinning;
        self.spinners.push((address, self.current));
        self.agenda.insert(Turn::new(deadline, self.current));
    }

    /// Tells those who watch the line at `address` that the current thread has written it.
    pub(crate) fn alert_spinners(&mut self, address: usize) {
        let (now, pause) = (self.me().clock, self.machine.cpu.pause);
        let mut spinners = std::mem::take(&mut self.spinners);
        for (_, task) in spinners.extract_if(.., |(watched, _)| *watched == address) {
            let thread = &mut self.threads[task.0 as usize];
            // It notices at the end of the pause that it is in.
            thread.clock += pause * now.saturating_sub(thread.clock).0.div_ceil(pause.0).max(1);
            thread.state = State::Running;
            let time = thread.clock;
            self.agenda.clear(task);
            self.schedule(task, time);
        }
        self.spinners = spinners;
    }

    /// Interrupts every other processor that runs a thread of `process`, and waits until all have
    /// flushed their TLBs. Returns how many there were.
    pub(crate) fn shoot_down(&mut self, process: ProcessId) -> u64 {
        let (kernel, here) = (&self.machine.scheduler, self.threads.current().cpu);
        let (mut targets, mut wait) = (0, Nanos::ZERO);
        for &task in &self.processes[process.0 as usize] {
            let thread = &mut self.threads[task.0 as usize];
            if task == self.current || !matches!(thread.state, State::Running | State::Spinning) {
                continue;
            }
            targets += 1;
            if kernel.tlb_shootdown == Nanos::ZERO {
                continue;
            }
            if thread.state == State::Running {
                thread.clock += kernel.interrupt;
                self.agenda.set(task, thread.clock);
            }
            // The interrupts overlap, but the caller posts each request and reads each answer in turn.
            wait += match targets {
                1 => kernel.tlb_shootdown,
                _ => self.coherence.between(here, thread.cpu) * 2,
            };
        }
        self.me().clock += wait;
        targets
    }

    /// What the current thread has used.
    pub(crate) fn usage(&mut self) -> Usage {
        let me = self.me();
        let mut usage = me.ledger.usage(me.clock);
        usage.cpu = me.cpu_so_far();
        usage.minor_faults = me.minor_faults;
        usage.major_faults = me.major_faults;
        usage
    }

    /// A number above 0 and at most 1, for the models' noise.
    pub(crate) fn uniform(&mut self) -> f64 {
        ((self.random.next_u64() >> 11) + 1) as f64 / (1u64 << 53) as f64
    }
}
