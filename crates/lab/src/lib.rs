//! flushlab's harness: experiment files, sweeps, statistics, claims, fits and results.
//!
//! Data flows one way. A [`Lab`] reads an experiment into a [`Study`]; a [`Target`] accepts its
//! points, which makes a [`Plan`]; running that gives [`Results`], which a [`Folder`] saves. All
//! bad input is found before the plan exists.
//!
//! This crate knows no workload, model or platform: a [`Target`] runs the points, and
//! `flushlab-charts` draws them. It prints nothing, and reads no clock.

#![forbid(unsafe_code)]

mod compare;
mod error;
mod experiment;
mod explain;
mod file_names;
mod fitting;
mod flags;
mod input;
mod judge;
mod lab;
mod limits;
mod metrics;
mod order;
mod plan;
mod plot;
mod record;
mod report;
mod results;
mod runner;
mod schema;
mod sharing;
mod statistics;
mod sweep;
mod target;
mod validation;
mod waits;

pub use compare::{CompareOptions, Comparison};
pub use error::InputError;
pub use experiment::Credit;
pub use explain::{Explanation, Focus, Lever, Resource, ResourceKind};
pub use file_names::FileNames;
pub use fitting::{Derived, FitError};
pub use judge::PublishedFigure;
pub use lab::{Bundled, Lab};
pub use plan::{Options, Plan, Study, quote};
pub use plot::{Plot, PlotError, PlotOptions, Plotted};
pub use record::{Record, RecordedFit, RecordedPoint};
pub use results::{Folder, Results, Run, Saved, Status};
pub use schema::FileKind;
pub use sharing::ShortPaths;
pub use statistics::Estimate;
pub use sweep::{Capacity, Forecast, Shard, Sitting, Store, Sweep, build_fact};
pub use target::{
    Checkpoint, Measurement, Prepared, Refusal, Sample, Source, Target, Wait, disk_full,
};
pub use validation::Validation;

const VERSION: &str = env!("CARGO_PKG_VERSION");
