//! Workloads as a target runs them: settings in, a measurement out, on both platforms.

mod clients;
mod io;
mod lock;

use std::sync::Arc;

use flushlab_engine::Strategies;
use flushlab_measure::{Control, Measurement, RunResult};
use flushlab_native::{Native, NativeRun};
use flushlab_platform::Platform;
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_workload::{Clock, Hardware, Job, Workload, Workloads};

const FOUR_SOCKETS: &str =
    "hardware.cpu.sockets=4 hardware.cpu.cores_per_socket=8 hardware.cpu.threads_per_core=1";

/// `text` has `key=value` pairs, set apart by white space.
fn job<P: Platform>(
    workload: impl Workload,
    text: &str,
    clock: Clock,
    control: &Control,
) -> (Arc<Job<P>>, Machine) {
    let mut workloads = Workloads::<P>::default();
    workloads.register(Arc::new(workload), &[]).unwrap();
    let (keys, mut settings) = ([workloads.keys(), Machine::keys()].concat(), Settings::default());
    for pair in FOUR_SOCKETS.split(' ').chain(text.split_whitespace()) {
        let (name, value) = pair.split_once('=').unwrap();
        settings.set(&keys, name, value).unwrap();
    }
    let mut hardware = Hardware::new(clock);
    if clock == Clock::Simulated {
        hardware.sockets = 4;
        hardware.cores_per_socket = 8;
    }
    let job = workloads.chosen(&settings).unwrap().job(
        &settings,
        hardware,
        &Strategies::built_in(),
        control,
    );
    (job, Machine::read(&settings).unwrap())
}

fn try_simulate(workload: impl Workload, text: &str, control: &Control) -> RunResult {
    let (job, machine) = job::<Sim>(workload, text, Clock::Simulated, control);
    let running = Arc::clone(&job);
    let result = Simulation::new(machine).run(|volumes| running.run(volumes)).result;
    let result = result.map_err(|error| job.error(error.to_string(), false))?;
    result.map_err(|error| job.error(error.to_string(), false))
}

fn simulate(workload: impl Workload, text: &str) -> Measurement {
    try_simulate(workload, text, &Control::default()).unwrap()
}

fn run_natively(workload: impl Workload, text: &str) -> Measurement {
    let (job, _) = job::<Native>(workload, text, Clock::Real, &Control::default());
    let mut run = NativeRun::new(env!("CARGO_TARGET_TMPDIR").as_ref());
    run.run(|volumes| job.run(volumes)).unwrap().unwrap()
}
