//! The engine under pgbench: settings in, a measurement out, on both platforms.

mod buffers;
mod catalog;
mod checkpoints;
mod commit_delay;
mod contention;
mod faults;
mod images;
mod locks;
mod measuring;
mod open_loop;
mod planning;
mod precision;
mod recovery;
mod reference;
mod replay;
mod scripts;
mod segments;
mod series;
mod stopping;
mod transport;
mod vacuum;
mod version_1;
mod versions;

use std::path::Path;
use std::sync::Arc;

use flushlab_engine::Strategies;
use flushlab_measure::{Control, Measurement, Wait};
use flushlab_native::{Native, NativeRun};
use flushlab_pgbench::Plan;
use flushlab_platform::Platform;
use flushlab_settings::{SettingError, Settings, TextFile, Value};
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_workload::{Clock, Hardware, Job, MmapFaults, Workloads};

/// Reads `key=value` pairs, set apart by white space. Later ones win.
fn settings(text: &str) -> Settings {
    let keys =
        [flushlab_pgbench::keys(&workloads::<Sim>(), &Strategies::built_in()), Machine::keys()]
            .concat();
    let mut settings = Settings::default();
    for (name, value) in text.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        settings.set(&keys, name, value).unwrap();
    }
    settings
}

fn workloads<P: Platform>() -> Workloads<P> {
    let mut workloads = flushlab_pgbench::workloads();
    workloads.register(Arc::new(MmapFaults), &[]).unwrap();
    workloads
}

fn hardware(settings: &Settings) -> Hardware {
    let machine = Machine::read(settings).unwrap();
    let mut hardware = Hardware::new(Clock::Simulated);
    hardware.sockets = machine.sockets();
    hardware.cores_per_socket = machine.cores_per_socket();
    hardware.threads_per_core = machine.threads_per_core();
    hardware
}

fn plan(text: &str) -> Result<Plan, SettingError> {
    let settings = settings(text);
    Plan::new(&settings, hardware(&settings))
}

fn job<P: Platform>(text: &str, hardware: Hardware) -> Arc<Job<P>> {
    let (settings, workloads) = (settings(text), workloads());
    let workload = workloads.chosen(&settings).unwrap();
    workload.job(&settings, hardware, &Strategies::built_in(), &Control::default())
}

fn simulation(text: &str) -> Simulation {
    Simulation::new(Machine::read(&settings(text)).unwrap())
}

fn simulate_on(simulation: Simulation, text: &str) -> Measurement {
    let job = job::<Sim>(text, hardware(&settings(text)));
    let outcome = simulation.run(|volumes| job.run(volumes));
    outcome
        .result
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn simulate(text: &str) -> Measurement {
    simulate_on(simulation(text), text)
}

/// The settings of `text` with these files, which are named by their places.
fn with_files(text: &str, setup: &str, scripts: &[&str], background: &[&str]) -> Settings {
    let mut settings = settings(&format!("workload.script=custom {text}"));
    for (key, texts) in [("setup", &[setup][..]), ("files", scripts), ("background", background)] {
        let file = |(place, &text): (usize, &&str)| TextFile {
            name: format!("{place}.sql"),
            weight: 1,
            text: text.into(),
        };
        settings.insert(
            format!("workload.{key}"),
            Value::Files(texts.iter().enumerate().map(file).collect()),
        );
    }
    settings
}

fn try_files(settings: &Settings) -> Result<Measurement, String> {
    let workloads = workloads::<Sim>();
    let workload = workloads.chosen(settings).unwrap();
    let job =
        workload.job(settings, hardware(settings), &Strategies::built_in(), &Control::default());
    let outcome = Simulation::new(Machine::read(settings).unwrap()).run(|volumes| job.run(volumes));
    outcome.result.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

fn simulate_files(text: &str, setup: &str, scripts: &[&str], background: &[&str]) -> Measurement {
    try_files(&with_files(text, setup, scripts, background))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

fn run_natively(text: &str) -> Measurement {
    let job = job::<Native>(text, Hardware::new(Clock::Real));
    let run = NativeRun::new(scratch()).run(|volumes| job.run(volumes));
    run.unwrap_or_else(|error| panic!("{text}: {error}"))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The backends' share of time under the event with this class and name, such as `Lock:tuple`.
fn wait_share(report: &Measurement, event: &str) -> f64 {
    let is_meant = |wait: &&Wait| format!("{}:{}", wait.wait_event_type, wait.wait_event) == event;
    report.waits.iter().filter(is_meant).map(|wait| wait.share).sum()
}

/// The backends' time for each transaction, in microseconds.
fn booked_us(report: &Measurement) -> f64 {
    report.waits.iter().map(|wait| wait.us_per_txn).sum()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
