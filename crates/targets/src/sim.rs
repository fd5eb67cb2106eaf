//! Running a point on the machine that its settings describe.

use std::io::ErrorKind;
use std::sync::Arc;

use flushlab_measure::{Control, Prepared, Refusal, RunResult, Source, Target, Warning};
use flushlab_settings::{Bytes, Nanos, Section, Settings};
use flushlab_sim::probe::{Findings, Probe};
use flushlab_sim::{Machine, Sim, Simulation, Statistics};
use flushlab_workload::{Clock, DeviceSpeed, Hardware, PeriodicCommit, Run};

use crate::on_platform::OnPlatform;

/// About what a copy-on-write filesystem rewrites of its trees in each commit.
const TREE_NODES: Bytes = Bytes::kib(256);

/// The simulator.
pub struct SimTarget(pub(crate) OnPlatform<Sim>);

impl SimTarget {
    /// Runs a point. What a `probe` saw goes into `findings`, however the run ends.
    pub fn simulate(
        &self,
        (settings, seed, control): (&Settings, u64, &Control),
        probe: Option<Probe>,
        findings: &mut Option<Findings>,
    ) -> RunResult {
        let (machine, prepared) = self.check(settings)?;
        let OnPlatform { workloads, strategies } = &self.0;
        let workload = workloads.chosen(settings).map_err(Refusal::Invalid)?;
        let hardware = hardware(&machine);
        let job = workload.job(settings, hardware.clone(), strategies, control);
        let machine = machine.shrunk(prepared.shrink);
        let simulation = Simulation::new(machine.clone())
            .seed(seed)
            .probe(probe)
            .discard_wal(prepared.only_writes_wal && self.0.has_built_in_wal(settings));
        let running = Arc::clone(&job);
        let outcome = simulation
            .reserve_memory(Bytes(prepared.reserved_memory))
            .run(move |volumes| running.run(volumes));
        *findings = outcome.findings;
        let Statistics { data_device, wal_device, events, .. } = outcome.statistics;
        let ran_out = data_device.refusals + wal_device.refusals > 0;
        let result = outcome.result.map_err(|error| job.error(error.to_string(), ran_out))?;
        let mut measurement = result.map_err(|error| job.error(error.to_string(), ran_out))?;
        measurement.counters.insert("simulator_events".to_owned(), events);
        // They belong under every figure, and not only among the notes.
        measurement
            .warnings
            .extend(self.probe(machine.clone(), settings)?.into_iter().map(Warning::Other));
        flushlab_crash::cut_power(
            (&machine, hardware),
            strategies,
            settings,
            (seed, control),
            &mut measurement,
        )?;
        Ok(measurement)
    }

    fn check(&self, settings: &Settings) -> Result<(Machine, Prepared), Refusal> {
        self.0.strategies.check(settings)?;
        let machine = Machine::read(settings)?;
        let prepared = (self.0.workloads.chosen(settings)?.prepare)(settings, &hardware(&machine))?;
        flushlab_crash::check_point(settings, prepared.shrink)?;
        Ok((machine, prepared))
    }

    /// Tries the workload's way to its storage. One that is merely full is left for the run to find.
    fn probe(&self, machine: Machine, settings: &Settings) -> Result<Vec<String>, String> {
        if !self.0.uses_storage(settings) {
            return Ok(Vec::new());
        }
        let (registered, settings, hardware) =
            (self.0.clone(), settings.clone(), hardware(&machine));
        match Simulation::new(machine)
            .run(move |volumes| registered.probe(volumes, &settings, &hardware))
            .result
        {
            Ok(Err(error)) if error.kind() == ErrorKind::Unsupported => Err(error.to_string()),
            result => Ok(result.ok().and_then(Result::ok).unwrap_or_default()),
        }
    }
}

/// What a workload needs to know of a simulated machine.
pub(crate) fn hardware(machine: &Machine) -> Hardware {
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
    let mut hardware = Hardware::new(Clock::Simulated);
    hardware.sockets = machine.sockets();
    hardware.cores_per_socket = machine.cores_per_socket();
    hardware.threads_per_core = machine.threads_per_core();
    hardware.ghz = machine.ghz();
    let (cpu, network) = (machine.cpu(), machine.network());
    let kernel_time = |instructions| Nanos(instructions).scaled(1.0 / (cpu.server_ipc() * cpu.ghz));
    hardware.ipc = cpu.server_ipc();
    hardware.build_slowdown = machine.build_slowdown();
    hardware.predictor_reach = cpu.predictor_reach();
    hardware.btb_miss_cycles = cpu.btb_miss_cycles;
    hardware.usable_l2 = cpu.usable_l2();
    hardware.l2_miss_nanos = cpu.l3_latency().0 as f64 * cpu.miss_exposure;
    hardware.unix_messages =
        network.unix_messages.unwrap_or(kernel_time(network.unix_instructions));
    hardware.tcp_messages = (network.tcp_messages)
        .unwrap_or(hardware.unix_messages + kernel_time(network.tcp_instructions));
    hardware.nic_messages = kernel_time(network.nic_instructions);
    hardware.round_trip = network.round_trip;
    hardware.client_cpus = network.client_cpus;
    hardware.client_service_time = network.client_service_time;
    hardware.fork = machine.scheduler().fork;
    hardware.process_fault = machine.scheduler().process_fault;

    hardware.memory = Some(machine.memory());
    hardware.dirty_limit = Some(machine.dirty_limit());
    hardware.wal_device = wal_device;
    hardware.data_device = data_device;
    hardware.periodic_commit = storage.periodic_commit().map(|interval| PeriodicCommit {
        interval,
        dirty_threshold: machine.group_size(),
        overhead: TREE_NODES + storage.filesystem.record_size,
    });
    hardware.may_fill = machine.may_fill();
    hardware.strongest_shrink = Some(machine.strongest_shrink());
    hardware.host_memory = super::host_memory();
    hardware
}

impl Target for SimTarget {
    fn source(&self) -> Source {
        Source::Sim
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let (machine, mut prepared) = self.check(settings)?;
        let run = Run::read(settings);
        let measured = (run.warmup + run.duration).as_seconds();
        prepared.seconds *= 1.0 + flushlab_crash::time_in_cuts(settings).as_seconds() / measured;
        prepared.notes.splice(..0, super::probed(settings, self.probe(machine, settings))?);
        Ok(prepared)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        self.simulate((settings, seed, control), None, &mut None)
    }
}
