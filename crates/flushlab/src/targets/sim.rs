//! Running a point on the machine that its settings describe.

use std::io::ErrorKind;

use flushlab_engine::{Clock, DeviceSpeed, PeriodicCommit, Plan, Room, Strategies};
use flushlab_lab::{Measurement, Prepared, Refusal, Source, Target, disk_full};
use flushlab_settings::{Bytes, Nanos, SettingError, Settings};
use flushlab_sim::probe::{Findings, Probe};
use flushlab_sim::{Machine, Sim, Simulation, Statistics};

/// About what a copy-on-write filesystem rewrites of its trees in each commit.
const TREE_NODES: Bytes = Bytes::kib(256);

pub(crate) struct SimTarget(pub Strategies<Sim>);

impl SimTarget {
    pub(super) fn plan(&self, settings: &Settings) -> Result<(Machine, Plan), SettingError> {
        self.0.check(settings)?;
        let machine = Machine::read(settings)?;
        let plan = Plan::new(settings, room(&machine))?;
        let (pool, memory) = (plan.pool_size(), machine.memory());
        if pool >= memory / plan.shrink() {
            let cause = format!("the buffer pool does not fit in the machine's {memory} of memory");
            return Err(SettingError::new("buffers.size", cause));
        }
        flushlab_crash::check_point(settings, &plan)?;
        Ok((machine, plan))
    }

    /// Runs a point. What a `probe` saw goes into `findings`, however the run ends.
    pub(crate) fn simulate(
        &self,
        settings: &Settings,
        seed: u64,
        probe: Option<Probe>,
        findings: &mut Option<Findings>,
    ) -> Result<Measurement, String> {
        let (machine, plan) = self.plan(settings).map_err(|error| error.to_string())?;
        let (machine, strategies) = (machine.shrunk(plan.shrink()), self.0.clone());
        let point = (machine.clone(), plan.clone());
        let simulation = Simulation::new(machine).seed(seed).reserve_memory(plan.pool_size());
        let outcome = simulation
            .probe(probe)
            .run(move |volumes| flushlab_engine::run(plan, &strategies, volumes));
        *findings = outcome.findings;
        let Statistics { data_device, wal_device, .. } = outcome.statistics;
        let ran_out = data_device.refusals + wal_device.refusals > 0;
        let explain = |reason: String| {
            if ran_out || super::fills_namespace(&reason) { disk_full(&reason) } else { reason }
        };
        let report = outcome.result.map_err(|error| explain(error.to_string()))?;
        let report = report.map_err(|error| explain(error.to_string()))?;
        let mut measurement = super::measurement(report, true);
        measurement.counters.insert("simulator_events".to_owned(), outcome.statistics.events);
        // They belong under every figure, and not only among the notes.
        measurement.warnings.extend(self.probe(point.0.clone(), settings)?);
        flushlab_crash::cut_power((&point.0, &point.1), &self.0, settings, seed, &mut measurement)?;
        Ok(measurement)
    }

    /// Tries the log's path on the machine. One that is merely full is left for the run to find.
    fn probe(&self, machine: Machine, settings: &Settings) -> Result<Vec<String>, String> {
        let (wal, settings) = (self.0.wal.clone(), settings.clone());
        match Simulation::new(machine).run(move |volumes| wal.probe(volumes.wal, &settings)).result
        {
            Ok(Err(error)) if error.kind() == ErrorKind::Unsupported => Err(error.to_string()),
            result => Ok(result.ok().and_then(Result::ok).unwrap_or_default()),
        }
    }
}

/// What a plan needs to know of a simulated machine.
fn room(machine: &Machine) -> Room {
    let storage = machine.storage();
    let devices =
        [storage.wal_device.as_ref().unwrap_or(&storage.data_device), &storage.data_device];
    let [wal_device, data_device] = devices.map(|device| DeviceSpeed {
        durable_write: device.durable_write(),
        sync: storage.expected_sync(device),
        write_bandwidth: device.write_bandwidth,
        read: device.read_latency + device.seek_latency,
        seeks: device.seek_latency > Nanos::ZERO,
    });
    let mut room = Room::new(Clock::Simulated);
    room.sockets = machine.sockets();
    room.cores_per_socket = machine.cores_per_socket();
    room.threads_per_core = machine.threads_per_core();
    room.ghz = machine.ghz();
    room.loaded_slowdown = machine.loaded_slowdown();
    room.memory = Some(machine.memory());
    room.wal_device = wal_device;
    room.data_device = data_device;
    room.periodic_commit = storage.periodic_commit().map(|interval| PeriodicCommit {
        interval,
        dirty_threshold: machine.group_size(),
        overhead: TREE_NODES + storage.filesystem.record_size,
    });
    room.may_fill = machine.may_fill();
    room.strongest_shrink = Some(machine.strongest_shrink());
    room.host_memory = super::host_memory();
    room
}

impl Target for SimTarget {
    fn source(&self) -> Source {
        Source::Sim
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let (machine, plan) = self.plan(settings).map_err(Refusal::Invalid)?;
        let notes = super::probed(settings, self.probe(machine, settings))?;
        Ok(super::prepared(&plan, notes))
    }

    fn run(&self, settings: &Settings, seed: u64) -> Result<Measurement, String> {
        self.simulate(settings, seed, None, &mut None)
    }

    fn metrics(&self) -> Vec<String> {
        flushlab_engine::metrics()
            .into_iter()
            .chain(flushlab_crash::METRICS.map(String::from))
            .collect()
    }
}
