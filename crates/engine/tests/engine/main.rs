//! The engine as its callers see it: settings in, a report out, on both platforms.

mod buffers;
mod catalog;
mod checkpoints;
mod commit_delay;
mod contention;
mod faults;
mod images;
mod measuring;
mod open_loop;
mod planning;
mod recovery;
mod replay;
mod segments;
mod series;
mod stopping;

use std::path::Path;

use flushlab_engine::{Clock, Plan, Report, Room, Strategies};
use flushlab_native::{Native, NativeRun};
use flushlab_settings::{SettingError, Settings};
use flushlab_sim::{Machine, Sim, Simulation};

/// Reads `key=value` pairs, set apart by white space. Later ones win.
fn settings(text: &str) -> Settings {
    let keys = [Strategies::<Sim>::built_in().keys(), Machine::keys()].concat();
    let mut settings = Settings::default();
    for (name, value) in text.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        settings.set(&keys, name, value).unwrap();
    }
    settings
}

fn plan(text: &str) -> Result<Plan, SettingError> {
    let settings = settings(text);
    let (machine, mut room) = (Machine::read(&settings)?, Room::new(Clock::Simulated));
    room.sockets = machine.sockets();
    room.cores_per_socket = machine.cores_per_socket();
    room.threads_per_core = machine.threads_per_core();
    Plan::new(&settings, room)
}

fn simulation(text: &str) -> Simulation {
    Simulation::new(Machine::read(&settings(text)).unwrap())
}

fn simulate_on(simulation: Simulation, text: &str) -> Report {
    let plan = plan(text).unwrap();
    let outcome = simulation
        .run(|volumes| flushlab_engine::run::<Sim>(plan, &Strategies::built_in(), volumes));
    outcome
        .result
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn simulate(text: &str) -> Report {
    simulate_on(simulation(text), text)
}

fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

fn run_natively(text: &str) -> Report {
    let plan = Plan::new(&settings(text), Room::new(Clock::Real)).unwrap();
    let run = NativeRun::new(scratch())
        .run(|volumes| flushlab_engine::run::<Native>(plan, &Strategies::built_in(), volumes));
    run.unwrap_or_else(|error| panic!("{text}: {error}"))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The backends' share of time under the event with this class and name, such as `Lock:tuple`.
fn wait_share(report: &Report, event: &str) -> f64 {
    let waits = || report.usage.waits.iter();
    let waited: u64 =
        waits().filter(|wait| wait.event.to_string() == event).map(|wait| wait.total.0).sum();
    waited as f64 / waits().map(|wait| wait.total.0).sum::<u64>() as f64
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
