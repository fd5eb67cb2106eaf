//! From an experiment and the flags to points.

mod expand;
mod idle;
mod idle_report;
mod layers;
mod point;
mod processor;
mod real_hardware;
pub(crate) mod scripts;

pub(crate) use expand::expand;
pub(crate) use idle_report::IdleReport;
pub use point::{Counterparts, Point, Points};
pub(crate) use real_hardware::drop_ablations;
pub use real_hardware::is_model_key;
