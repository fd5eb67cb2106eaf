//! The hooks that the scheduler and the running code call.

use flushlab_numa::{Cpu, TaskId};
use flushlab_platform::{Mark, Nanos, Threads, WaitClass, WaitEvent};

use super::locks::Locks;
use super::trace::Recorder;
use super::{Activity, Findings, Interval, Probe, Request, ThreadUse};
use crate::Sim;
use crate::scheduler::{State, Thread};
use crate::world::{World, if_alive};

/// Passes a mark to the world's probe, if it has one.
#[inline]
pub(crate) fn mark(mark: Mark) {
    if_alive(|world| {
        if world.scheduler().watcher.is_some() {
            mark_watched(world, mark);
        }
    });
}

#[cold]
fn mark_watched(world: &World, mark: Mark) {
    let mut scheduler = world.scheduler();
    let (task, now) = (scheduler.current, scheduler.me().clock);
    let Some(watcher) = &mut scheduler.watcher else { return };
    // The kernel marks its locks while it has the devices borrowed.
    if !matches!(mark, Mark::Acquired { .. } | Mark::Released(_)) {
        watcher.add_requests(world.storage.take_requests());
    }
    if watcher.mark(task.0 as usize, mark, now) {
        watcher.findings.stopped = true;
        drop(scheduler);
        Sim::halt("the traced window is over");
    }
}

pub(crate) struct Watcher {
    measured: Interval,
    findings: Findings,
    /// What each thread is in the middle of.
    open: Vec<Open>,
    locks: Locks,
    recorder: Option<Recorder>,
    stops: bool,
}

#[derive(Default)]
struct Open {
    wait: Option<(WaitEvent, Nanos)>,
    transaction: Option<Nanos>,
    holds: Vec<Hold>,
}

#[derive(Clone, Copy)]
struct Hold {
    /// `None` for a row.
    id: Option<u64>,
    lock: usize,
    event: WaitEvent,
    shared: bool,
    since: Nanos,
}

impl Watcher {
    pub(crate) fn start(probe: &Probe, world: &World) {
        let mut scheduler = world.scheduler();
        let findings = Findings {
            devices: vec![Default::default(); world.storage.take_requests().len()],
            ..Findings::default()
        };
        scheduler.watcher = Some(Box::new(Self {
            measured: Interval::UNOPENED,
            findings,
            open: Vec::new(),
            locks: Locks::default(),
            recorder: probe.window.map(Recorder::new),
            stops: probe.stops,
        }));
    }

    /// A thread leaves a processor.
    #[cold]
    pub(crate) fn ran(&mut self, task: TaskId, cpu: Cpu, from: Nanos, to: Nanos) {
        let (thread, socket, time) =
            (task.0 as usize, cpu.socket(), self.measured.overlap(from, to));
        *grown(&mut self.findings.cpus, cpu.number() as usize) += time;
        let used = self.used(thread);
        used.busy += time;
        used.sockets |= u32::from(time != Nanos::ZERO) << socket;
        self.record(thread, from, to, Activity::Running { cpu: cpu.number(), socket });
    }

    /// A thread that was ready `from` gets a processor at `to`. The last `delay` of that is the
    /// wake-up's own, and not for want of a processor.
    #[cold]
    pub(crate) fn dispatched(&mut self, task: TaskId, from: Nanos, to: Nanos, delay: Nanos) {
        let queued = self.measured.overlap(from, to.saturating_sub(delay));
        self.used(task.0 as usize).queued += queued;
        self.record(task.0 as usize, from, to, Activity::Ready);
    }

    #[cold]
    pub(crate) fn set_wait(&mut self, task: TaskId, event: Option<WaitEvent>, now: Nanos) {
        let (thread, next) = (task.0 as usize, event.map(|event| (event, now)));
        if let Some((event, since)) = std::mem::replace(&mut self.open(thread).wait, next) {
            self.record(thread, since, now, Activity::Waiting(event));
        }
    }

    /// Returns whether the run is to stop.
    fn mark(&mut self, thread: usize, mark: Mark, now: Nanos) -> bool {
        match mark {
            Mark::Acquired { lock, event, shared } => {
                let (id, lock) = (Some(lock), self.locks.number(lock, event));
                self.acquire(thread, Hold { id, lock, event, shared, since: now });
            }
            Mark::RowLocked(table, key) => {
                let event = WaitEvent::new(WaitClass::Lock, table);
                let lock = self.locks.number(key.into(), event);
                if self.open(thread).holds.iter().all(|hold| hold.lock != lock) {
                    self.acquire(thread, Hold { id: None, lock, event, shared: false, since: now });
                }
            }
            Mark::Released(id) => _ = self.release(thread, now, |hold| hold.id == Some(id)),
            Mark::RowsReleased => while self.release(thread, now, |hold| hold.id.is_none()) {},
            Mark::TransactionBegins => self.open(thread).transaction = Some(now),
            Mark::TransactionEnds => {
                self.end_transaction(thread, now);
                let recorder = self.recorder.as_mut().filter(|_| now >= self.measured.start);
                return recorder.is_some_and(|recorder| recorder.end_transaction(now))
                    && self.stops;
            }
            Mark::MeasurementBegins => {
                self.measured.start = now;
                self.recorder.iter_mut().for_each(|recorder| recorder.begin_measurement(now));
            }
            Mark::MeasurementEnds => self.end_measurement(now),
            _ => {}
        }
        false
    }

    fn acquire(&mut self, thread: usize, hold: Hold) {
        self.locks.hold(hold.lock, hold.shared, 1, hold.since, self.measured);
        self.open(thread).holds.push(hold);
    }

    /// Ends the latest hold that `is_meant`, and returns whether there was one.
    fn release(&mut self, thread: usize, now: Nanos, is_meant: impl Fn(&Hold) -> bool) -> bool {
        let holds = &mut self.open(thread).holds;
        let Some(position) = holds.iter().rposition(is_meant) else { return false };
        let Hold { lock, event, shared, since, .. } = holds.remove(position);
        self.locks.hold(lock, shared, -1, now, self.measured);
        self.record(thread, since, now, Activity::Holding { event, lock, shared });
        true
    }

    fn end_transaction(&mut self, thread: usize, now: Nanos) {
        if let Some(since) = self.open(thread).transaction.take() {
            self.record(thread, since, now, Activity::Transaction);
        }
    }

    fn end_measurement(&mut self, now: Nanos) {
        self.measured.end = self.measured.end.min(now);
        self.recorder.iter_mut().for_each(|recorder| recorder.close_at(now));
    }

    fn add_requests(&mut self, by_device: Vec<Vec<Request>>) {
        for (device, requests) in by_device.into_iter().enumerate() {
            for request in requests {
                if (self.measured.start..self.measured.end).contains(&request.sent) {
                    let demands = self.findings.devices[device].iter_mut().zip(request.demand);
                    demands.for_each(|(sum, demand)| *sum += demand);
                }
                self.record(device, request.sent, request.done, Activity::Io(request));
            }
        }
    }

    /// Ends whatever is still open when the run ends at `now`.
    pub(crate) fn finish(world: &World, now: Nanos) -> Option<Findings> {
        let mut scheduler = world.scheduler();
        let mut watcher = scheduler.watcher.take()?;
        watcher.add_requests(world.storage.take_requests());
        watcher.end_measurement(now);
        for (index, thread) in scheduler.threads.iter().enumerate() {
            watcher.close_thread(index, thread, now);
        }
        let Self { measured, findings, locks, recorder, .. } = *watcher;
        Some(Findings {
            elapsed: measured.end.saturating_sub(measured.start),
            locks: locks.busiest(),
            trace: recorder.and_then(|recorder| recorder.finish(measured)),
            ..findings
        })
    }

    fn close_thread(&mut self, index: usize, thread: &Thread, now: Nanos) {
        let task = TaskId(index as u32);
        self.used(index).name.clone_from(&thread.name);
        match thread.state {
            State::Running | State::Spinning => self.ran(task, thread.cpu, thread.since, now),
            State::Queued => self.dispatched(task, thread.since, now, Nanos::ZERO),
            State::Blocked | State::Sleeping | State::Done => {}
        }
        self.set_wait(task, None, now);
        self.end_transaction(index, now);
        while self.release(index, now, |_| true) {}
    }

    fn record(&mut self, actor: usize, from: Nanos, to: Nanos, activity: Activity) {
        self.recorder.iter_mut().for_each(|recorder| recorder.add(actor, from, to, activity));
    }

    fn open(&mut self, thread: usize) -> &mut Open {
        grown(&mut self.open, thread)
    }

    fn used(&mut self, thread: usize) -> &mut ThreadUse {
        grown(&mut self.findings.threads, thread)
    }
}

fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    items.resize_with(items.len().max(index + 1), T::default);
    &mut items[index]
}
