//! Whose turn it is, and how far the current thread may go before it has to ask again.

use flushlab_numa::TaskId;
use flushlab_platform::Nanos;
use rand::Rng;

use super::{Pause, Scheduler, State};
use crate::agenda::{END_OF_TIME, Turn};
use crate::prefetch::prefetch;

/// In which order shared operations are simulated, and which is the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Order {
    /// The longest random delay of an operation.
    pub jitter: Nanos,
    /// The power is cut in place of the shared operation after this many.
    pub last_event: u64,
}

impl Order {
    pub(crate) const EXACT: Self = Self { jitter: Nanos::ZERO, last_event: u64::MAX };
}

impl Scheduler {
    /// Gives a turn to a thread that has none, which the current thread must not pass unawares.
    #[inline(always)]
    pub(super) fn schedule(&mut self, task: TaskId, time: Nanos) {
        self.agenda.insert(Turn::new(time, task));
        self.horizon = self.horizon.min(time);
    }

    /// Counts a shared operation, if the current thread may make it without a look at the agenda.
    #[inline(always)]
    pub(crate) fn may_go_on(&mut self) -> bool {
        let may = self.is_within_horizon();
        self.events += u64::from(may);
        may
    }

    #[inline(always)]
    pub(crate) fn is_within_horizon(&mut self) -> bool {
        self.threads.current().clock < self.horizon
    }

    /// Works out the current thread's horizon. It has none if its next operation needs more than a count.
    #[inline(always)]
    pub(crate) fn look_ahead(&mut self) {
        let me = self.threads.current();
        let limit = if me.failed_swap.is_none() {
            me.slice_end.min(self.furthest_horizon)
        } else {
            Nanos::ZERO
        };
        self.horizon = limit.min(self.agenda.earliest().time());
    }

    /// Puts off the stall of the current thread's failed compare-and-swap.
    #[inline]
    pub(crate) fn owe(&mut self, address: usize, stall: Nanos) {
        self.me().failed_swap = Some((address, stall));
        self.horizon = Nanos::ZERO;
    }

    /// Has a thread offer its processor to others from `time` on.
    pub(crate) fn cut_slice(&mut self, task: TaskId, time: Nanos) {
        self.thread(task).slice_end = time;
        self.horizon = Nanos::ZERO;
    }

    /// Counts a shared operation, and delays it at random if schedules are being explored.
    #[inline]
    pub(crate) fn begin_event(&mut self) {
        self.events += 1;
        if self.furthest_horizon == Nanos::ZERO {
            self.disturb();
        }
    }

    #[cold]
    fn disturb(&mut self) {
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
        let clock = self.me().clock;
        let turn = Turn::new(clock, self.current);
        if turn > self.agenda.earliest().earlier(self.alarm) {
            self.agenda.insert(turn);
            return true;
        }
        clock >= self.me().slice_end && self.end_slice()
    }

    /// The earliest turn on the agenda.
    pub(crate) fn next_turn(&self) -> Turn {
        self.agenda.earliest()
    }

    /// Takes the earliest turn. Returns whether its thread's code runs now, as the current thread.
    #[inline(always)]
    pub(crate) fn take_turn(&mut self, turn: Turn) -> bool {
        let task = turn.task();
        self.threads.make_current(task);
        self.current = task;
        if self.me().state != State::Running {
            if self.me().state == State::Sleeping {
                self.wake_on_timer(turn);
                return false;
            }
            self.stop_spinning(turn);
        }
        self.agenda.clear(task);
        self.look_ahead();
        self.warm_next();
        match self.me().pause {
            None => true,
            Some(pause) => {
                let is_earliest = self.is_within_horizon();
                self.pause_in_turn(pause, is_earliest)
            }
        }
    }

    #[inline(never)]
    fn wake_on_timer(&mut self, turn: Turn) {
        self.wake(turn.task(), turn.time(), None, false);
    }

    #[cold]
    fn stop_spinning(&mut self, turn: Turn) {
        self.me().state = State::Running;
        self.me().clock = turn.time();
        self.spinners.retain(|&(_, spinner)| spinner != turn.task());
    }

    /// Has the current thread pause. Returns whether its code goes on at once all the same.
    #[inline(never)]
    pub(crate) fn pause(&mut self, pause: Pause) -> bool {
        let is_earliest = self.may_go_on();
        if !is_earliest {
            self.begin_event();
        }
        self.pause_in_turn(pause, is_earliest)
    }

    #[inline(always)]
    fn pause_in_turn(&mut self, pause: Pause, is_earliest: bool) -> bool {
        if !is_earliest {
            if self.must_yield() {
                self.me().pause = Some(pause);
                return false;
            }
            self.look_ahead();
        }
        self.me().pause = None;
        let (task, now) = (self.current, self.me().clock);
        let timeout = match pause {
            Pause::Sleep(duration) => Some(duration),
            Pause::Wait { semaphore, .. } if self.semaphores.take_or_queue(semaphore, task) => {
                self.me().clock = now + self.machine.cpu.atomic;
                return true;
            }
            Pause::Wait { timeout, .. } => timeout,
        };
        let slack = self.me().timer_slack * u64::from(timeout != Some(Nanos::ZERO));
        self.block(timeout.map(|timeout| now + timeout.min(END_OF_TIME) + slack));
        false
    }

    #[inline]
    fn warm_next(&self) {
        let next = self.agenda.earliest().task().0 as usize;
        if let Some(thread) = self.threads.get(next) {
            (0..4).for_each(|line| prefetch(thread.stack_top + line * 64));
        }
    }

    pub(crate) fn alarm(&self) -> Turn {
        self.alarm
    }

    pub(crate) fn set_alarm(&mut self, time: Nanos) {
        self.alarm = Turn::new(time, TaskId(0));
        self.furthest_horizon =
            if self.order == Order::EXACT { self.alarm.time() } else { Nanos::ZERO };
    }
}
