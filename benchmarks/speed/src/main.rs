//! How fast the simulator is. Every figure is a ratio of things that took turns in one run.

mod bundled;
mod clients;
mod command;
mod mutex;
mod release;
mod tpcb;

use std::process::ExitCode;

const ROUNDS: usize = 3;
const PARTS: [(&str, fn()); 8] = [
    ("release", release::against_baseline),
    ("mutex", mutex::against_madsim),
    ("postgres", tpcb::against_postgres),
    ("length", tpcb::ten_times_as_long),
    ("jobs", tpcb::two_jobs),
    ("clients", clients::cost_of_an_event),
    ("points", bundled::sample_of_points),
    ("reproduce", bundled::reproduce),
];

fn main() -> ExitCode {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("error: `{unknown}` is not one of {}", names.join(", "));
        return ExitCode::from(2);
    }
    println!("Measured on this host: the median of {ROUNDS} rounds, and their range.");
    for (name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|each| each == name) {
            measure();
        }
    }
    ExitCode::SUCCESS
}

/// Runs `round` several times, and prints each of its figures under its label.
fn report<const N: usize>(title: &str, labels: [&str; N], mut round: impl FnMut() -> [f64; N]) {
    println!("\n{title}");
    let rounds: [_; ROUNDS] = std::array::from_fn(|_| round());
    for (index, label) in labels.iter().enumerate() {
        let mut figures = rounds.map(|round| round[index]);
        figures.sort_by(f64::total_cmp);
        let [low, median, high] = [0, ROUNDS / 2, ROUNDS - 1].map(|rank| figures[rank]);
        println!("  {label:<56}{median:>9.2}  ({low:.2} to {high:.2})");
    }
}
