//! Occupying the processor with a calibrated amount of work.
//!
//! Spinning until the clock says so would count time in the run queue as work done, and an
//! overloaded host would look faster than it is. The work is a chain of dependent instructions that
//! touches no memory, so unlike a real executor it evicts nothing and barely slows an SMT sibling.

use std::hint::black_box;
use std::sync::OnceLock;

use flushlab_platform::Nanos;

use crate::context;

/// Some tens of microseconds: long beside a reading of the clock, short beside a time slice.
const STEPS_PER_BATCH: u64 = 20_000;

/// Long enough for an idle core to raise its frequency.
const CALIBRATION_BATCHES: u32 = 1_000;

pub(crate) fn burn(duration: Nanos) {
    let mut steps_left = (duration.0 as f64 * steps_per_nanosecond()) as u64;
    while !context::unwind_if_halted() && steps_left > 0 {
        let steps = steps_left.min(STEPS_PER_BATCH);
        work(steps);
        steps_left -= steps;
    }
}

/// Measured on first use. The fastest batch is the one that had a core to itself.
pub(crate) fn steps_per_nanosecond() -> f64 {
    static RATE: OnceLock<f64> = OnceLock::new();
    *RATE.get_or_init(|| {
        let time_batch = |_| {
            let start = context::clock();
            work(STEPS_PER_BATCH);
            (context::clock() - start).0
        };
        let fastest = (0..CALIBRATION_BATCHES).map(time_batch).filter(|time| *time > 0).min();
        STEPS_PER_BATCH as f64 / fastest.expect("the clock advances") as f64
    })
}

/// Never inlined, so that the code which is timed is the code which runs.
#[inline(never)]
fn work(steps: u64) {
    let mut value = black_box(1_u64);
    for _ in 0..black_box(steps) {
        value = (value ^ (value >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(value);
}
