//! What compressing a page image costs on this host: `cargo bench -p flushlab-engine -- GHZ`.
//!
//! The trials take turns, and each one's median CPU time counts. A compressor's two costs, for a
//! byte in and a byte out, are solved from the heap page and the index leaf. The third page checks them.

use std::hint::black_box;
use std::time::Duration;

use flushlab_engine::CompressionTrial;
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 41;
const CALLS: u32 = 20;
const PAGES: usize = 3;

struct Timing {
    input: f64,
    output: f64,
    nanos: f64,
}

fn main() {
    let ghz: f64 = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(3.0);
    let mut trials = CompressionTrial::all();
    let timings = time(&mut trials);

    println!("Measured on this host, taken to run at {ghz} GHz.");
    println!("{:<28}{:>7}{:>7}{:>9}{:>9}{:>11}", "", "in", "out", "µs", "of pglz", "solved µs");
    for (trials, own) in trials.chunks(PAGES).zip(timings.chunks(PAGES)) {
        let (per_input, per_output) = solve(&own[0], &own[1]);
        for ((trial, timing), pglz) in trials.iter().zip(own).zip(&timings) {
            let Timing { input, output, nanos } = timing;
            println!(
                "{:<28}{input:>7}{output:>7}{:>9.1}{:>9.3}{:>11.1}",
                format!("{:?}, {}", trial.compressor(), trial.page_name()),
                nanos / 1e3,
                nanos / pglz.nanos,
                (per_input * input + per_output * output) / 1e3,
            );
        }
        println!("  cycles: {:.2} a byte in, {:.1} a byte out", per_input * ghz, per_output * ghz);
    }
}

fn time(trials: &mut [CompressionTrial]) -> Vec<Timing> {
    let mut samples = vec![Vec::new(); trials.len()];
    for _ in 0..ROUNDS {
        for (trial, samples) in trials.iter_mut().zip(&mut samples) {
            let start = cpu_time();
            (0..CALLS).for_each(|_| _ = black_box(trial.run()));
            samples.push((cpu_time() - start) / CALLS);
        }
    }
    let timing = |(trial, mut samples): (&mut CompressionTrial, Vec<Duration>)| {
        samples.sort();
        let (input, output) = trial.run();
        let nanos = samples[ROUNDS / 2].as_nanos() as f64;
        Timing { input: input as f64, output: output as f64, nanos }
    };
    trials.iter_mut().zip(samples).map(timing).collect()
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("CPU time is not negative")
}

/// The nanoseconds for a byte in and for a byte out that give both timings.
fn solve(a: &Timing, b: &Timing) -> (f64, f64) {
    let determinant = a.input * b.output - a.output * b.input;
    (
        (a.nanos * b.output - a.output * b.nanos) / determinant,
        (a.input * b.nanos - a.nanos * b.input) / determinant,
    )
}
