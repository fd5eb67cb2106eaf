//! flushlab's experiment files, sweeps, statistics, claims and results.

#![forbid(unsafe_code)]

mod target;

pub use target::{Measurement, Prepared, Refusal, Sample, Source, Target, Wait};
