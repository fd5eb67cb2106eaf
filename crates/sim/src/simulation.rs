//! Setting a simulation up, running it, and what comes out.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use corosensei::CoroutineResult;
use flushlab_platform::{Bytes, Nanos, Platform, ThreadSpec, Threads, Volumes};
use flushlab_storage::{Chance, DeviceCounters, Disks, Fault, FaultHistory, Storage, Volume};

use crate::agenda::{END_OF_TIME, Turn};
use crate::files::SimDirectory;
use crate::probe::{Findings, Probe, Watcher};
use crate::scheduler::{Order, Scheduler};
use crate::stall::{self, Watchdog};
use crate::world::{Fiber, Halt, World, with_world};
use crate::{Machine, Sim};

/// One run on one simulated machine.
#[derive(Debug)]
#[must_use]
pub struct Simulation {
    machine: Machine,
    seed: u64,
    order: Order,
    power_cut: Option<Nanos>,
    torn: bool,
    discards_wal: bool,
    fault: Option<(Fault, Volume, Nanos)>,
    stall_limit: Nanos,
    reserved_memory: Bytes,
    disks: Disks,
    probe: Option<Probe>,
}

/// How a simulation ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// What the first thread returned, or why it never did.
    pub result: Result<T, SimError>,
    /// What was durable at the end. Nothing is synced for a run that returns.
    pub disks: Disks,
    /// How much was simulated.
    pub statistics: Statistics,
    /// What the [probe](Simulation::probe) saw, if there was one.
    pub findings: Option<Findings>,
}

/// Counts over a whole simulation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The simulated time at the end.
    pub elapsed: Nanos,
    /// Operations on shared state, each of which had to wait its turn.
    pub events: u64,
    /// Switches to a coroutine.
    pub switches: u64,
    /// The data device's work.
    pub data_device: DeviceCounters,
    /// The work of the log's device, which may be the same one.
    pub wal_device: DeviceCounters,
    /// What became of the [injected fault](Simulation::fault).
    pub fault: FaultHistory,
}

/// Why a simulation stopped early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// The power was cut, as asked.
    #[error("the power was cut")]
    PowerCut,
    /// Threads wait for something that does not come. The text says who waits for what.
    #[error("the simulation stalled: {0}")]
    Stalled(String),
    /// A thread halted the run, for this reason.
    #[error("{0}")]
    Halted(String),
    /// A thread panicked.
    #[error("{0}")]
    Panicked(String),
}

impl Simulation {
    /// A run with seed 0 on empty devices.
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            seed: 0,
            order: Order::EXACT,
            power_cut: None,
            torn: false,
            discards_wal: false,
            fault: None,
            stall_limit: Nanos::seconds(60),
            reserved_memory: Bytes::ZERO,
            disks: Disks::default(),
            probe: None,
        }
    }

    /// Seeds every random choice.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Delays each shared operation by up to `jitter`, so that seeds explore different schedules.
    /// It is for finding bugs, and spoils timings.
    pub fn jitter(self, jitter: Nanos) -> Self {
        Self { order: Order { jitter, ..self.order }, ..self }
    }

    /// Cuts the power at `time`.
    pub fn power_cut_at(self, time: Nanos) -> Self {
        Self { power_cut: Some(time), ..self }
    }

    /// Cuts the power once this many [events](Statistics::events) have begun.
    pub fn power_cut_after(self, events: u64) -> Self {
        Self { order: Order { last_event: events, ..self.order }, ..self }
    }

    /// Lets unsynced data survive the run's end in any subset that its layer allows, chosen by the
    /// seed. By default all of it is lost.
    pub fn torn(self, torn: bool) -> Self {
        Self { torn, ..self }
    }

    /// Has `fault` meet the device under `volume`, at its first write from time `from` on.
    pub fn fault(self, fault: Fault, volume: Volume, from: Nanos) -> Self {
        Self { fault: Some((fault, volume, from)), ..self }
    }

    /// Calls it a stall when one sleep for a lock or another thread lasts this long, not counting
    /// the time in which devices or processors work or its queue moves. The default is a minute.
    pub fn stall_limit(self, limit: Nanos) -> Self {
        Self { stall_limit: limit.max(Nanos(1)), ..self }
    }

    /// Withholds memory from the page cache, as a buffer pool does.
    pub fn reserve_memory(self, reserved_memory: Bytes) -> Self {
        Self { reserved_memory, ..self }
    }

    /// Keeps none of the bytes that are written to the WAL's files, which saves the host's time and
    /// memory and changes no result. Reading one of them back panics.
    pub fn discard_wal(self, discards_wal: bool) -> Self {
        Self { discards_wal, ..self }
    }

    /// Starts from what an earlier run left durable, with nothing cached.
    pub fn disks(self, disks: Disks) -> Self {
        Self { disks, ..self }
    }

    /// Watches the run, which changes nothing in it.
    pub fn probe(self, probe: Option<Probe>) -> Self {
        Self { probe, ..self }
    }

    /// Runs `main` as the first thread. When it returns, any others are unwound where they stand.
    pub fn run<T: Send + 'static>(
        mut self,
        main: impl FnOnce(Volumes<<Sim as Platform>::Directory>) -> T + Send + 'static,
    ) -> Outcome<T> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (memory, disks) = (self.machine.memory(), std::mem::take(&mut self.disks));
        let spare = memory.saturating_sub(self.reserved_memory);
        let storage = Storage::new(&self.machine.storage, memory, spare, disks);
        if let Some((fault, volume, from)) = self.fault {
            storage.inject(fault, volume, from);
        }
        if self.discards_wal {
            storage.discard_writes(Volume::Wal);
        }
        let scheduler = Scheduler::new(self.machine.clone(), self.seed, self.order);
        let world = World::new(NEXT_ID.fetch_add(1, Relaxed), scheduler, storage);
        self.probe.iter().for_each(|probe| Watcher::start(probe, &world));

        let returned = Rc::new(Cell::new(None));
        let slot = Rc::clone(&returned);
        let body = move || {
            let result = main(Volumes::new(SimDirectory(Volume::Data), SimDirectory(Volume::Wal)));
            with_world(|world| drop(world.settle()));
            slot.set(Some(result));
        };
        world.enter(|fibers| {
            let mut statistics = Statistics::default();
            let started =
                world.start(ThreadSpec::new("main").shares_data(false), Nanos::ZERO, move || {
                    // It is the harness, whose clock must not be late.
                    Sim::use_exact_timers(true);
                    body();
                });
            let ended = started.map_err(SimError::Halted).and_then(|()| {
                catch_unwind(AssertUnwindSafe(|| self.drive(&world, fibers, &mut statistics)))
                    .unwrap_or_else(|payload| Err(halted(&world, payload.as_ref())))
            });
            world.dead.set(true);
            if ended != Err(SimError::PowerCut) {
                statistics.elapsed = statistics.elapsed.max(self.time_reached(&world));
            }
            statistics.events = world.scheduler().events;
            statistics.data_device = world.storage.device_counters(Volume::Data);
            statistics.wal_device = world.storage.device_counters(Volume::Wal);
            if let Some((_, volume, _)) = self.fault {
                statistics.fault = world.storage.fault_history(volume);
            }
            let chance = self.torn.then(|| Chance::new(self.seed ^ statistics.events << 32));
            Outcome {
                findings: Watcher::finish(&world, statistics.elapsed),
                result: ended.map(|()| returned.take().expect("the first thread has returned")),
                disks: world.storage.freeze(statistics.elapsed, chance),
                statistics,
            }
        })
    }

    /// Resumes the earliest thread, again and again, until the first one ends.
    fn drive(
        &self,
        world: &World,
        fibers: &mut Vec<Option<Fiber>>,
        statistics: &mut Statistics,
    ) -> Result<(), SimError> {
        let mut watchdog = Watchdog::new(self.stall_limit);
        loop {
            let mut scheduler = world.scheduler();
            let turn = scheduler.next_turn();
            if turn >= scheduler.alarm() {
                self.check_end(&scheduler, turn, &mut statistics.elapsed)?;
                let devices_busy = world.storage.busy_time(turn.time());
                if let Some(stuck) = watchdog.look(&scheduler, devices_busy, turn.time()) {
                    return Err(SimError::Stalled(stuck));
                }
                scheduler
                    .set_alarm(watchdog.next_look().min(self.power_cut.unwrap_or(END_OF_TIME)));
            }
            statistics.elapsed = turn.time();
            if !scheduler.take_turn(turn) {
                continue;
            }
            drop(scheduler);
            let index = turn.task().0 as usize;
            if index >= fibers.len() {
                fibers.extend(world.newborn.take().into_iter().map(Some));
            }
            statistics.switches += 1;
            let fiber = fibers[index].as_mut().expect("a thread with a turn has not ended");
            if let CoroutineResult::Return(()) = fiber.resume(()) {
                fibers[index] = None;
                if world.dead.get() {
                    let name = world.scheduler().me().name.clone();
                    let reason = format!("{name} caught a panic, which ends the run");
                    return Err(SimError::Panicked(reason));
                }
                if index == 0 {
                    return Ok(());
                }
            }
        }
    }

    /// How far the last thread got without passing another. It may have synced since its turn began.
    fn time_reached(&self, world: &World) -> Nanos {
        let mut scheduler = world.scheduler();
        let limit = scheduler.next_turn().time().min(self.power_cut.unwrap_or(END_OF_TIME));
        scheduler.me().clock.min(limit)
    }

    /// Checks whether the run ends before `turn`.
    #[cold]
    fn check_end(
        &self,
        scheduler: &Scheduler,
        turn: Turn,
        now: &mut Nanos,
    ) -> Result<(), SimError> {
        if turn == Turn::NEVER {
            return Err(SimError::Stalled(stall::describe_deadlock(scheduler)));
        }
        let power_cut = self.power_cut.unwrap_or(END_OF_TIME);
        if scheduler.is_out_of_events() {
            *now = turn.time().min(power_cut);
            return Err(SimError::PowerCut);
        }
        if turn.time() >= END_OF_TIME.min(power_cut) {
            *now = power_cut;
            let too_long =
                || SimError::Halted("simulated time has run out, after 13 days".to_owned());
            return Err(self.power_cut.map_or_else(too_long, |_| SimError::PowerCut));
        }
        Ok(())
    }
}

fn halted(world: &World, payload: &(dyn Any + Send)) -> SimError {
    if let Some(Halt(reason)) = payload.downcast_ref() {
        return SimError::Halted(reason.clone());
    }
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    SimError::Panicked(format!("{} panicked: {message}", world.scheduler().me().name))
}
