//! Figures of results.

mod caption;
mod dataset;
mod drawing;
mod heat_map;
mod latency;
mod layout;
mod over_time;
mod parity;
mod parts;
mod shades;
mod stacked;
mod stacks;
mod sweep;

pub(crate) use dataset::{Dataset, INPUT, Origin};
pub(crate) use parts::{Planner, layouts, with_defaults};
