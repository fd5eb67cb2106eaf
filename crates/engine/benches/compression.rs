//! What compressing a page image costs: `cargo bench -p flushlab-engine`.
//!
//! The trials take turns, and each one's median CPU time counts. A host's speed drifts, so times
//! count only against pglz's on the same page. A compressor's cycles for a byte in and a byte out are
//! solved from the heap page and the index leaf, and the third page shows how far they carry.

use std::hint::black_box;
use std::time::Duration;

use flushlab_engine::CompressionTrial;
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 41;
const CALLS: u32 = 20;
const PAGES: usize = 3;
/// What pglz took for the heap page and the index leaf in an AMD EPYC guest, and the clock rate
/// by which the bundled machines turn that into cycles.
const PGLZ_NANOS: [f64; 2] = [51e3, 188e3];
const GHZ: f64 = 2.445;

struct Timing {
    input: f64,
    output: f64,
    nanos: f64,
}

fn main() {
    let mut trials = CompressionTrial::all();
    let timings = time(&mut trials);
    println!(
        "{:<28}{:>6}{:>6}{:>13}{:>9}{:>12}",
        "", "in", "out", "measured µs", "of pglz", "charged µs"
    );
    for (trials, own) in trials.chunks(PAGES).zip(timings.chunks(PAGES)) {
        let share = |page: usize| own[page].nanos / timings[page].nanos;
        let [heap, leaf] =
            [0, 1].map(|page| Timing { nanos: share(page) * PGLZ_NANOS[page], ..own[page] });
        let (per_input, per_output) = solve(&heap, &leaf);
        for (page, (trial, Timing { input, output, nanos })) in trials.iter().zip(own).enumerate() {
            println!(
                "{:<28}{input:>6}{output:>6}{:>13.1}{:>9.3}{:>12.1}",
                format!("{:?}, {}", trial.compressor(), trial.page_name()),
                nanos / 1e3,
                share(page),
                (per_input * input + per_output * output) / 1e3,
            );
        }
        println!("  cycles: {:.2} a byte in, {:.1} a byte out", per_input * GHZ, per_output * GHZ);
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
