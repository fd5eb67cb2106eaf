//! From an experiment and the flags to points that are ready to run.

mod expand;
mod idle;
mod idle_report;
mod layers;
mod native;
mod options;
mod point;
mod prepare;
mod shrink;
mod study;

pub use options::{Options, quote};
pub(crate) use options::{Overrides, Request, flag_entry};
pub(crate) use point::{Counterparts, Point, Points};
pub use prepare::Plan;
pub(crate) use shrink::{SharedShrinks, pinned};
pub use study::Study;
