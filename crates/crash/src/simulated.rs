//! Power cuts and faults on a simulated machine.

use std::sync::mpsc;

use flushlab_engine::Strategies;
use flushlab_pgbench::Plan;
use flushlab_platform::Nanos;
use flushlab_settings::{Section, Settings, Value};
use flushlab_sim::{Disks, Fault, Machine, Sim, SimError, Simulation, Volume};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::Random;
use crate::boot::{Boot, Event, Load, Stop};
use crate::config::{Config, Faults};
use crate::damage::Subject;
use crate::life::{Aftermath, Exposure, Fate, Rig};

/// A cut may wait this many durable writes after a commit, to fall anywhere in the I/O that follows.
const LINGERING_WRITES: u64 = 4;

pub(crate) struct Simulated<'a> {
    machine: &'a Machine,
    plan: &'a Plan,
    strategies: &'a Strategies<Sim>,
    settings: &'a Settings,
    config: Config,
    damages_logs: bool,
    disks: Disks,
    /// How long the last recovery took, and the last boot that ran its course. Cuts and faults are
    /// aimed by these.
    recovery_time: Nanos,
    boot_time: Nanos,
    boot_events: u64,
}

impl<'a> Simulated<'a> {
    pub(crate) fn new(
        machine: &'a Machine,
        plan: &'a Plan,
        strategies: &'a Strategies<Sim>,
        settings: &'a Settings,
    ) -> Self {
        let (config, disks) = (Config::read(settings), Disks::default());
        let recovery_time = machine.slowest_write() * 20;
        Self {
            machine,
            plan,
            strategies,
            settings,
            config,
            damages_logs: false,
            disks,
            recovery_time,
            boot_time: recovery_time,
            boot_events: 0,
        }
    }

    /// Has each life's log damaged once, if the faults include damage and the log is ever durable.
    pub(crate) fn damaging_logs(self) -> Self {
        let has_damage = matches!(self.config.faults, Faults::Mixed | Faults::FlippedBit);
        Self { damages_logs: has_damage && flushlab_wal::Config::read(self.settings).fsync, ..self }
    }

    /// What a bit that is flipped on its way to the device under `volume` may land in.
    fn exposure(&self, volume: Volume) -> Exposure {
        let model = self.settings.get("hardware.wal_device.model");
        let is_shared = model.is_some_and(|model| model.to_string() == "shared");
        let has_checksums = self.settings.get("buffers.checksums") == Some(&Value::Bool(true));
        Exposure {
            log: volume == Volume::Wal || is_shared,
            unchecked_tables: (volume == Volume::Data || is_shared) && !has_checksums,
        }
    }

    fn load(&self, random: &mut Random) -> Load {
        if let Some(uptime) = self.config.uptime {
            return Load {
                commits: 0,
                linger_ns: random.random_range(1..=uptime.0),
                most_commits: 0,
            };
        }
        let commits = random.random_range(1..=self.config.commits);
        let longest = self.machine.slowest_write() * LINGERING_WRITES;
        Load { commits, linger_ns: random.random_range(0..=longest.0), most_commits: commits + 20 }
    }

    /// Half of the boots are cut short, at any event or during recovery. Cuts by time favour the
    /// moments when I/O is in flight, and cuts by event those when threads interleave.
    fn cut_short(&self, simulation: Simulation, random: &mut Random) -> Simulation {
        match random.random_range(0..6) {
            0 => simulation.power_cut_at(self.recovery_time.scaled(random.random())),
            1 | 2 => simulation.power_cut_after(random.random_range(0..=self.boot_events)),
            _ => simulation,
        }
    }

    fn choose_fault(&self, random: &mut Random) -> Option<Fault> {
        match self.config.faults {
            Faults::FailedWrite => Some(Fault::FailedWrite),
            Faults::ShortWrites => Some(Fault::ShortWrites),
            Faults::FullDisk => Some(Fault::Full),
            Faults::Mixed if random.random_ratio(1, 4) => {
                [Fault::FailedWrite, Fault::FailedWrite, Fault::ShortWrites, Fault::Full]
                    .choose(random)
                    .copied()
            }
            Faults::Mixed | Faults::None | Faults::FlippedBit => None,
        }
    }
}

impl Rig for Simulated<'_> {
    fn boot(&mut self, mut boot: Boot, fate: Fate, random: &mut Random) -> Aftermath {
        let mut simulation = Simulation::new(self.machine.clone())
            .seed(random.random())
            .jitter(self.config.jitter)
            .torn(self.config.torn)
            .reserve_memory(self.plan.pool_size())
            .disks(std::mem::take(&mut self.disks));
        boot.load = (fate != Fate::Survive).then(|| self.load(random));
        boot.holds_snapshot &= self.config.uptime.is_none();
        // Half a database is none, so the boot that loads it is spared until its clients run.
        let is_fair_game = fate == Fate::Crash && boot.number > 0;
        if is_fair_game && self.config.uptime.is_none() {
            simulation = self.cut_short(simulation, random);
        }
        let fault = match fate {
            Fate::CrashAfterFlip => Some(Fault::FlippedBit),
            _ => self.choose_fault(random).filter(|_| is_fair_game),
        };
        let mut exposure = Exposure::default();
        if let Some(fault) = fault {
            let volume = if random.random() { Volume::Wal } else { Volume::Data };
            exposure = self.exposure(volume);
            simulation = simulation.fault(fault, volume, self.boot_time.scaled(random.random()));
        }

        let (plan, strategies) = (Box::new(self.plan.clone()), self.strategies.clone());
        let (sender, receiver) = mpsc::channel();
        let tell = move |event| _ = sender.send(event);
        let outcome = simulation.run(move |volumes| boot.run(*plan, &strategies, volumes, tell));
        let (mut events, statistics) = (Vec::from_iter(receiver.try_iter()), outcome.statistics);
        self.disks = outcome.disks;
        match outcome.result {
            Ok(()) => (self.boot_time, self.boot_events) = (statistics.elapsed, statistics.events),
            Err(SimError::PowerCut) => {}
            Err(SimError::Halted(reason)) => events.push(Event::Stopped(Stop::Refused(reason))),
            Err(stalled) => events.push(Event::Stopped(Stop::Broken(stalled.to_string()))),
        }
        if let Some(&Event::Recovered { took_ns, .. }) = events.get(1) {
            self.recovery_time = Nanos(took_ns);
        }
        let struck = fault.filter(|_| statistics.fault.struck.is_some());
        Aftermath {
            events,
            ended_at: Some(statistics.elapsed),
            fault: struck.map(counter),
            may_stop: matches!(struck, Some(Fault::FailedWrite | Fault::Full)),
            sync_failed_at: statistics.fault.reported,
            exposure,
        }
    }

    fn damage_log(
        &self,
        aftermath: &Aftermath,
        random: &mut Random,
    ) -> Result<Option<&'static str>, String> {
        let seen = aftermath.events.iter().filter_map(|event| match *event {
            Event::Progress(activity) => Some(activity),
            _ => None,
        });
        let seen: Vec<_> = seen.collect();
        if !self.damages_logs || seen.is_empty() {
            return Ok(None);
        }
        let subject = Subject {
            plan: Box::new(self.plan.clone()),
            strategies: self.strategies.clone(),
            settings: self.settings.clone(),
        };
        subject.check(self.machine, self.disks.clone(), seen, random)
    }

    fn flips_a_bit(&self, random: &mut Random) -> bool {
        let faults = self.config.faults;
        faults == Faults::FlippedBit || faults == Faults::Mixed && random.random_ratio(1, 5)
    }
}

/// Returns the log's path's warnings, or why the machine does not suit it.
pub(crate) fn probe(
    machine: &Machine,
    strategies: &Strategies<Sim>,
    settings: &Settings,
) -> Result<Vec<String>, String> {
    let (wal, settings) = (strategies.wal.clone(), settings.clone());
    let tried =
        Simulation::new(machine.clone()).run(move |volumes| wal.probe(volumes.wal, &settings));
    tried.result.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

fn counter(fault: Fault) -> &'static str {
    match fault {
        Fault::FailedWrite => "failed writes",
        Fault::ShortWrites => "boots with short writes",
        Fault::Full => "full disks",
        _ => "flipped bits",
    }
}
