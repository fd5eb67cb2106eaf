//! The threads of one world: their clocks, their states, and moving them on and off processors.
//!
//! Nothing here switches coroutines. [`World`](crate::world::World) does that, after a method here
//! has arranged who runs next.

use flushlab_numa::{Affinity, Coherence, Cpu, Dispatch, RunQueues, TaskId, Traffic, Woken};
use flushlab_platform::{Ledger, Nanos, Placement, ThreadSpec, Usage};
use flushlab_storage::ProcessId;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::Machine;
use crate::agenda::{Agenda, MOST_THREADS, Turn};
use crate::layers::LayerLedger;
use crate::prefetch::prefetch;
use crate::probe::Watcher;
use crate::semaphore::{Semaphores, SimSemaphore};
use crate::work::WorkCosts;

pub(crate) struct Scheduler {
    pub machine: Machine,
    pub coherence: Coherence,
    pub semaphores: Semaphores,
    pub threads: Vec<Thread>,
    /// The thread whose code is executing. It is not on the agenda.
    pub current: TaskId,
    /// Threads that spin, with the address of the word that each watches.
    pub spinners: Vec<(usize, TaskId)>,
    /// Shared operations so far.
    pub events: u64,
    pub work_costs: WorkCosts,
    pub watcher: Option<Box<Watcher>>,
    agenda: Agenda,
    pub run_queues: RunQueues,
    traffic: Traffic,
    /// A bit for each socket on which a thread that shares the executor's data has started.
    sharing_sockets: u32,
    /// The threads of each process.
    processes: Vec<Vec<TaskId>>,
    /// No thread does anything shared past this without the world getting a look.
    alarm: Turn,
    /// Before this time the current thread is sure to be the earliest, and to keep its processor.
    horizon: Nanos,
    /// Before this time it may use a quiet line.
    quiet_horizon: Nanos,
    order: Order,
    /// Seeds the threads, and draws the models' noise.
    random: Xoshiro256PlusPlus,
}

/// In which order shared operations are simulated, and which is the last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Order {
    /// How far past the earliest thread another may use a quiet line.
    pub lead: Nanos,
    pub jitter: Nanos,
    /// The power is cut in place of the shared operation after this many.
    pub last_event: u64,
}

impl Order {
    pub(crate) const EXACT: Self =
        Self { lead: Nanos::ZERO, jitter: Nanos::ZERO, last_event: u64::MAX };
}

/// The fields that every operation needs come first.
#[repr(C, align(64))]
pub(crate) struct Thread {
    pub clock: Nanos,
    /// When it must next offer its processor to others.
    pub slice_end: Nanos,
    /// Where it runs, or last ran.
    pub cpu: Cpu,
    pub state: State,
    /// Whether its next computing must refill the caches first.
    pub cold: bool,
    /// The word on which its last atomic operation, a compare-and-swap, failed, and the stall that
    /// it still owes for that.
    pub failed_swap: Option<(usize, Nanos)>,
    /// Where its stack was when it last stopped.
    pub stack_top: usize,
    pub process: ProcessId,
    /// When its present state began.
    pub since: Nanos,
    /// Work that it was in the middle of when it lost its processor.
    unfinished: Nanos,
    /// Time on a processor before `since`.
    cpu_time: Nanos,
    pub ledger: Ledger,
    pub layers: LayerLedger,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub random: Xoshiro256PlusPlus,
    pub own_semaphore: SimSemaphore,
    pub name: String,
    /// Whether it waits for another thread to end, which may rightly take long.
    pub joining: bool,
}

impl Thread {
    /// Its time on a processor. It is running.
    pub(crate) fn cpu_so_far(&self) -> Nanos {
        self.cpu_time + (self.clock - self.since)
    }

    /// Its time on a processor up to `now`, in any state.
    pub(crate) fn cpu_until(&self, now: Nanos) -> Nanos {
        match self.state {
            State::Running | State::Spinning => self.cpu_time + now.saturating_sub(self.since),
            _ => self.cpu_time,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// On a processor, and busy until its clock.
    Running,
    /// On a processor, watching a word until its turn on the agenda.
    Spinning,
    /// Waiting for a processor.
    Queued,
    /// Asleep until woken.
    Blocked,
    /// Asleep until woken, or until its turn on the agenda.
    Sleeping,
    Done,
}

impl Scheduler {
    pub(crate) fn new(machine: Machine, seed: u64, order: Order) -> Self {
        Self {
            coherence: Coherence::new(&machine.topology, &machine.cpu, &machine.memory),
            run_queues: RunQueues::new(machine.topology.clone(), &machine.scheduler),
            traffic: Traffic::new(&machine.cpu, &machine.memory, 1),
            sharing_sockets: 0,
            work_costs: WorkCosts::new(&machine.cpu),
            machine,
            semaphores: Semaphores::default(),
            threads: Vec::new(),
            current: TaskId(0),
            spinners: Vec::new(),
            events: 0,
            watcher: None,
            agenda: Agenda::new(),
            processes: Vec::new(),
            alarm: Turn::FIRST,
            horizon: Nanos::ZERO,
            quiet_horizon: Nanos::ZERO,
            order,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        }
    }

    /// The current thread.
    #[inline(always)]
    pub(crate) fn me(&mut self) -> &mut Thread {
        &mut self.threads[self.current.0 as usize]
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
        if spec.shares_data && self.sharing_sockets & 1 << cpu.socket() == 0 {
            self.sharing_sockets |= 1 << cpu.socket();
            let sockets = self.sharing_sockets.count_ones();
            self.traffic = Traffic::new(&self.machine.cpu, &self.machine.memory, sockets);
        }
        self.processes[process.0 as usize].push(task);
        self.agenda.add();
        self.threads.push(Thread {
            clock: now,
            slice_end: now,
            cpu,
            state: State::Blocked,
            cold: false,
            failed_swap: None,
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
            name: spec.name,
            joining: false,
        });
        Ok(task)
    }

    /// Makes a new thread ready at `now`.
    pub(crate) fn start(&mut self, task: TaskId, now: Nanos) {
        self.wake(task, now, Some(self.current));
    }

    /// Has a thread wake at `time`, unless it is awake already.
    pub(crate) fn set_timer(&mut self, task: TaskId, time: Nanos) {
        if matches!(self.thread(task).state, State::Blocked | State::Sleeping) {
            self.thread(task).state = State::Sleeping;
            self.schedule(task, time);
        }
    }

    /// Gives a thread its next turn, which the current thread must not pass unawares.
    #[inline(always)]
    fn schedule(&mut self, task: TaskId, time: Nanos) {
        self.agenda.set(task, time);
        self.horizon = self.horizon.min(time);
        self.quiet_horizon = self.quiet_horizon.min(time + self.order.lead);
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

    /// Advances the current thread by work that takes `duration` on a core of its own.
    #[inline]
    pub(crate) fn run(&mut self, duration: Nanos) {
        let cpu = self.me().cpu;
        let duration =
            if self.run_queues.is_alone(cpu) { duration } else { duration.scaled(self.slowdown()) };
        self.me().clock += duration;
    }

    /// How many times longer the current thread's work takes because of its SMT siblings.
    #[inline]
    pub(crate) fn slowdown(&mut self) -> f64 {
        let cpu = self.me().cpu;
        if self.run_queues.is_alone(cpu) {
            return 1.0;
        }
        1.0 + (self.machine.cpu.smt_slowdown - 1.0) * f64::from(self.run_queues.busy_siblings(cpu))
    }

    /// As [`slowdown`](Self::slowdown), for computing that also misses in the caches.
    #[inline]
    pub(crate) fn slowdown_with_misses(&mut self) -> f64 {
        // A sibling takes the core's cycles, not the time spent waiting for other sockets.
        self.slowdown() + self.traffic.at(self.run_queues.busy_count()).computing - 1.0
    }

    /// Counts a shared operation, if the current thread may make it without a look at the agenda.
    #[inline(always)]
    pub(crate) fn may_go_on(&mut self, line_is_quiet: bool) -> bool {
        let horizon = if line_is_quiet { self.quiet_horizon } else { self.horizon };
        let may = self.me().clock < horizon;
        self.events += u64::from(may);
        may
    }

    #[inline(always)]
    pub(crate) fn is_within_horizon(&self) -> bool {
        self.threads[self.current.0 as usize].clock < self.horizon
    }

    #[inline(always)]
    pub(crate) fn is_relaxed(&self) -> bool {
        self.order.lead != Nanos::ZERO
    }

    /// Works out the current thread's horizons. It has none if its next operation needs more than a count.
    #[inline(always)]
    pub(crate) fn look_ahead(&mut self) {
        let Order { lead, jitter, last_event } = self.order;
        let is_usual =
            (jitter == Nanos::ZERO) & (last_event == u64::MAX) & self.me().failed_swap.is_none();
        let limit = if is_usual { self.me().slice_end.min(self.alarm.time()) } else { Nanos::ZERO };
        let next = self.agenda.earliest().time();
        self.horizon = limit.min(next);
        self.quiet_horizon = limit.min(next + lead);
    }

    /// Has the current thread's next shared operation look at the agenda.
    #[inline]
    fn close_horizons(&mut self) {
        self.horizon = Nanos::ZERO;
        self.quiet_horizon = Nanos::ZERO;
    }

    /// Puts off the stall of the current thread's failed compare-and-swap.
    #[inline]
    pub(crate) fn owe(&mut self, address: usize, stall: Nanos) {
        self.me().failed_swap = Some((address, stall));
        self.close_horizons();
    }

    /// Has a thread offer its processor to others from `time` on.
    pub(crate) fn cut_slice(&mut self, task: TaskId, time: Nanos) {
        self.thread(task).slice_end = time;
        self.close_horizons();
    }

    /// Counts a shared operation, and delays it at random if schedules are being explored.
    #[inline]
    pub(crate) fn begin_event(&mut self) {
        self.events += 1;
        if self.is_out_of_events() {
            self.alarm = Turn::FIRST;
        }
        if self.order.jitter != Nanos::ZERO {
            let delay = Nanos(self.random.next_u64() % (self.order.jitter.0 + 1));
            self.me().clock += delay;
        }
    }

    #[inline]
    pub(crate) fn is_out_of_events(&self) -> bool {
        self.events > self.order.last_event
    }

    /// Whether the current thread must stop before a shared operation, because another is earlier
    /// or takes over its processor. If so, its next turn has been arranged.
    #[inline(always)]
    pub(crate) fn must_yield(&mut self) -> bool {
        let (task, clock) = (self.current, self.me().clock);
        if Turn::new(clock, task) > self.agenda.earliest().min(self.alarm) {
            self.agenda.set(task, clock);
            return true;
        }
        clock >= self.me().slice_end && self.end_slice()
    }

    #[cold]
    fn end_slice(&mut self) -> bool {
        let (task, now, cpu) = (self.current, self.me().clock, self.me().cpu);
        let Some(next) = self.run_queues.preempt(cpu, now) else {
            self.me().slice_end = now + self.machine.scheduler.time_slice;
            return false;
        };
        self.leave_cpu(State::Queued);
        self.put_on_cpu(next, now);
        if let Some(elsewhere) = self.run_queues.requeue(task, true, now) {
            self.put_on_cpu(elsewhere, now + self.machine.scheduler.wakeup_latency);
        }
        true
    }

    /// Takes the current thread, which is the earliest, off its processor until it is woken or
    /// `deadline` comes.
    #[inline]
    pub(crate) fn block(&mut self, deadline: Option<Nanos>) {
        self.give_up_cpu(if deadline.is_some() { State::Sleeping } else { State::Blocked });
        if let Some(deadline) = deadline {
            self.agenda.set(self.current, deadline);
        }
    }

    /// Ends the current thread, which is the earliest.
    pub(crate) fn exit(&mut self) {
        self.give_up_cpu(State::Done);
    }

    fn give_up_cpu(&mut self, state: State) {
        let (now, cpu) = (self.me().clock, self.me().cpu);
        self.leave_cpu(state);
        if let Some(next) = self.run_queues.release(cpu, now) {
            self.put_on_cpu(next, now);
        }
        self.update_load();
    }

    fn update_load(&mut self) {
        self.coherence.set_load(self.traffic.at(self.run_queues.busy_count()));
    }

    fn leave_cpu(&mut self, state: State) {
        let me = &mut self.threads[self.current.0 as usize];
        if let Some(watcher) = &mut self.watcher {
            watcher.ran(self.current, me.cpu, me.since, me.clock);
        }
        me.cpu_time += me.clock - me.since;
        me.state = state;
        me.since = me.clock;
    }

    /// The current thread wakes another, and pays for the call.
    #[inline]
    pub(crate) fn wake_other(&mut self, task: TaskId) {
        let now = self.me().clock;
        let signals = u64::from(self.wake(task, now, Some(self.current)));
        let costs = &self.machine.scheduler;
        self.run(costs.wakeup_call + costs.wakeup_signal * signals);
    }

    /// Makes a sleeping thread ready at `now`, on a signal from the current thread or from its own timer.
    /// Returns whether another processor than the waker's had to be interrupted.
    fn wake(&mut self, task: TaskId, now: Nanos, waker: Option<TaskId>) -> bool {
        let socket = self.thread(waker.unwrap_or(task)).cpu.socket();
        let thread = self.thread(task);
        let state = thread.state;
        if !matches!(state, State::Blocked | State::Sleeping) {
            return false;
        }
        thread.state = State::Queued;
        thread.since = now.max(thread.clock);
        let ready = thread.since;
        if state == State::Sleeping {
            self.agenda.clear(task);
        }
        let woken = self.run_queues.wake(task, ready);
        match woken {
            Woken::Started(dispatch) => {
                let signal = self.coherence.transfer(socket, dispatch.cpu.socket());
                self.put_on_cpu(dispatch, ready + signal + self.machine.scheduler.wakeup_latency);
            }
            Woken::Outranks(rival)
                if Some(rival) == waker || self.thread(rival).state == State::Spinning =>
            {
                self.cut_slice(rival, ready);
            }
            Woken::Outranks(rival) => self.displace(rival, ready),
            Woken::Queued => {}
        }
        woken != Woken::Queued && waker.is_none_or(|waker| woken != Woken::Outranks(waker))
    }

    /// Takes the processor from a thread that has run ahead of `now`. It does that stretch later.
    fn displace(&mut self, task: TaskId, now: Nanos) {
        let thread = &mut self.threads[task.0 as usize];
        let (cpu, now) = (thread.cpu, now.max(thread.since));
        if let Some(watcher) = &mut self.watcher {
            watcher.ran(task, cpu, thread.since, now);
        }
        thread.unfinished = thread.clock.saturating_sub(now);
        thread.cpu_time += now - thread.since;
        thread.state = State::Queued;
        thread.since = now;
        self.agenda.clear(task);
        let next = self.run_queues.preempt(cpu, now).expect("a thread has just been queued");
        self.run_queues.requeue(task, false, now);
        self.put_on_cpu(next, now + self.machine.scheduler.interrupt);
    }

    #[inline(always)]
    fn put_on_cpu(&mut self, Dispatch { task, cpu, cold }: Dispatch, now: Nanos) {
        let thread = &mut self.threads[task.0 as usize];
        let start = now.max(thread.since);
        let switched = start + self.machine.scheduler.context_switch;
        if let Some(watcher) = &mut self.watcher {
            let delay = self.machine.scheduler.wakeup_latency + (switched - start);
            watcher.dispatched(task, thread.since, switched, delay);
        }
        thread.ledger.add_run_queue(switched - thread.since);
        thread.clock = switched + std::mem::take(&mut thread.unfinished);
        thread.slice_end = switched + self.machine.scheduler.time_slice;
        thread.state = State::Running;
        thread.since = start;
        thread.cpu = cpu;
        thread.cold |= cold;
        let time = thread.clock;
        self.schedule(task, time);
        self.update_load();
    }

    /// Lets the current thread watch the word at `address` until it changes or `deadline` comes.
    pub(crate) fn start_spinning(&mut self, address: usize, deadline: Nanos) {
        self.me().state = State::Spinning;
        self.spinners.push((address, self.current));
        self.agenda.set(self.current, deadline);
    }

    /// Tells those who watch the word at `address` that the current thread has written it.
    pub(crate) fn alert_spinners(&mut self, address: usize) {
        let (now, pause) = (self.me().clock, self.machine.cpu.pause);
        let mut spinners = std::mem::take(&mut self.spinners);
        for (_, task) in spinners.extract_if(.., |(watched, _)| *watched == address) {
            let thread = &mut self.threads[task.0 as usize];
            // It notices at the end of the pause that it is in.
            thread.clock += pause * now.saturating_sub(thread.clock).0.div_ceil(pause.0).max(1);
            thread.state = State::Running;
            let time = thread.clock;
            self.schedule(task, time);
        }
        self.spinners = spinners;
    }

    /// Interrupts every other processor that runs a thread of `process`. Returns whether there was one.
    pub(crate) fn interrupt(&mut self, process: ProcessId) -> bool {
        let mut any = false;
        for &task in &self.processes[process.0 as usize] {
            let thread = &mut self.threads[task.0 as usize];
            if task != self.current && thread.state == State::Running {
                thread.clock += self.machine.scheduler.interrupt;
                self.agenda.set(task, thread.clock);
                any = true;
            }
            any |= thread.state == State::Spinning;
        }
        any
    }

    /// The earliest turn on the agenda.
    pub(crate) fn next_turn(&self) -> Turn {
        self.agenda.earliest()
    }

    /// Takes the earliest turn. Returns whether its thread's code runs now, as the current thread.
    #[inline(always)]
    pub(crate) fn take_turn(&mut self, turn: Turn) -> bool {
        let task = turn.task();
        let thread = self.thread(task);
        if thread.state == State::Sleeping {
            self.wake(task, turn.time(), None);
            return false;
        }
        if thread.state == State::Spinning {
            thread.state = State::Running;
            thread.clock = turn.time();
            self.spinners.retain(|&(_, spinner)| spinner != task);
        }
        self.agenda.clear(task);
        self.current = task;
        self.look_ahead();
        self.warm_next();
        true
    }

    #[inline]
    fn warm_next(&self) {
        let next = self.agenda.earliest().task().0 as usize;
        if let Some(thread) = self.threads.get(next) {
            (0..6).for_each(|line| prefetch((thread.stack_top + line * 64).wrapping_sub(64)));
        }
    }

    pub(crate) fn alarm(&self) -> Turn {
        self.alarm
    }

    pub(crate) fn set_alarm(&mut self, time: Nanos) {
        self.alarm = Turn::new(time, TaskId(0));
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
