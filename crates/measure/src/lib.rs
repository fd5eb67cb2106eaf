//! What the harness and the code that it runs say to each other.
//!
//! A [`Target`] runs a point, and gives a [`Measurement`] or a [`RunError`]. A [`Control`] follows and
//! cancels it. A [`Record`] holds saved results, whoever measured them. The names and units of metrics
//! and wait events are declared here too. This crate knows no experiment file, and draws nothing.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod control;
mod error;
mod measurement;
pub mod metrics;
mod problems;
mod record;
mod resource;
pub mod statistics;
mod target;
mod text;
pub mod waits;

pub use control::Control;
pub use error::{InputError, Place, same_name};
pub use measurement::{Checkpoint, Measurement, Sample, Wait};
pub use problems::{RunError, RunResult, Warning};
pub use record::{
    Credit, ELIDED, FORMAT, Only, PublishedFigure, RESULTS_BYTES, Record, RecordedFit,
    RecordedPoint, Run, ShortPaths, Status, plain, pretty, read_document, replacement, rewrite,
    seed_of,
};
pub use resource::{Lever, Resource, ResourceKind};
pub use target::{BUILD_FACT, Prepared, Refusal, Source, Target, build_fact};
pub use text::{BUNDLED, InputFile, hex, plain_lines, quote, read_text};
pub use waits::BACKEND;

/// The version of flushlab.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
