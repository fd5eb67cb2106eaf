//! Figures of results.

mod caption;
mod dataset;
mod drawing;
mod fitted;
mod heat_map;
mod latency;
mod layout;
mod over_time;
mod parity;
mod parts;
mod samples;
pub(crate) mod shades;
mod stacked;
mod stacks;
mod sweep;

pub(crate) use dataset::{Dataset, INPUT, Origin};
pub(crate) use layout::Layout;
pub(crate) use parts::{Planner, layouts, with_defaults};
pub(crate) use samples::Samples;
