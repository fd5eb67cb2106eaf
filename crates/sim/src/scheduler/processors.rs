//! Moving threads on and off processors.

use flushlab_numa::{Dispatch, TaskId, Waker, Woken};
use flushlab_platform::Nanos;

use super::{Scheduler, State};
use crate::agenda::Turn;

impl Scheduler {
    #[cold]
    pub(super) fn end_slice(&mut self) -> bool {
        let (task, now, cpu) = (self.current, self.me().clock, self.me().cpu);
        self.update_load(now);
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
    #[inline(always)]
    pub(crate) fn block(&mut self, deadline: Option<Nanos>) {
        self.give_up_cpu(if deadline.is_some() { State::Sleeping } else { State::Blocked });
        if let Some(deadline) = deadline {
            self.agenda.insert(Turn::new(deadline, self.current));
        }
    }

    /// Ends the current thread, which is the earliest.
    pub(crate) fn exit(&mut self) {
        self.give_up_cpu(State::Done);
    }

    #[inline(always)]
    fn give_up_cpu(&mut self, state: State) {
        let (now, cpu) = (self.me().clock, self.me().cpu);
        self.update_load(now);
        self.leave_cpu(state);
        if let Some(next) = self.run_queues.release(cpu, now) {
            self.put_on_cpu(next, now);
        }
    }

    #[inline(always)]
    fn leave_cpu(&mut self, state: State) {
        let me = self.threads.current();
        if let Some(watcher) = &mut self.watcher {
            watcher.ran(self.current, me.cpu, me.since, me.clock);
        }
        me.cpu_time += me.clock - me.since;
        me.state = state;
        me.since = me.clock;
    }

    /// The current thread wakes another, and pays for the call.
    #[inline]
    pub(crate) fn wake_other(&mut self, task: TaskId, is_synchronous: bool) {
        let now = self.me().clock;
        let signals = u64::from(self.wake(task, now, Some(self.current), is_synchronous));
        let costs = &self.machine.scheduler;
        self.run(costs.wakeup_call + costs.signal() * signals);
    }

    /// Makes a sleeping thread ready at `now`, on a signal from the current thread or from its own timer.
    /// Returns whether another processor than the waker's had to be interrupted.
    #[inline(always)]
    pub(super) fn wake(
        &mut self,
        task: TaskId,
        now: Nanos,
        waker: Option<TaskId>,
        is_synchronous: bool,
    ) -> bool {
        let origin = self.thread(waker.unwrap_or(task)).cpu;
        let thread = self.thread(task);
        let state = thread.state;
        if !matches!(state, State::Blocked | State::Sleeping) {
            return false;
        }
        thread.state = State::Queued;
        thread.since = now.max(thread.clock);
        thread.locality.sender = is_synchronous.then_some(origin);
        let ready = thread.since;
        if state == State::Sleeping {
            self.agenda.clear(task);
        }
        let woken =
            self.run_queues.wake(task, waker.map(|task| Waker { task, is_synchronous }), ready);
        match woken {
            Woken::Started(dispatch) => {
                let signal = self.coherence.transfer(origin.socket(), dispatch.cpu.socket());
                let kernel = &self.machine.scheduler;
                self.put_on_cpu(dispatch, ready + signal + kernel.wakeup_latency + kernel.resume());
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
    #[inline(never)]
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
    fn put_on_cpu(&mut self, dispatch: Dispatch, now: Nanos) {
        let Dispatch { task, cpu, cold, from_deep_idle } = dispatch;
        let exit = self.machine.cpu.deep_idle_exit
            * u64::from(from_deep_idle && !self.machine.scheduler.guest);
        let thread = &mut self.threads[task.0 as usize];
        let start = now.max(thread.since) + exit;
        let switched = start + self.machine.scheduler.context_switch;
        if let Some(watcher) = &mut self.watcher {
            let delay = self.machine.scheduler.wakeup_latency + exit + (switched - start);
            watcher.dispatched(task, thread.since, switched, delay);
        }
        thread.ledger.add_run_queue(switched - thread.since);
        thread.clock = switched + std::mem::take(&mut thread.unfinished);
        thread.slice_end = switched + self.machine.scheduler.time_slice;
        thread.state = State::Running;
        thread.since = start;
        thread.cpu = cpu;
        thread.locality.cold += cold * (1.0 - thread.locality.cold);

        let time = thread.clock;
        self.schedule(task, time);
    }
}
