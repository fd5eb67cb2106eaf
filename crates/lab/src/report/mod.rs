//! Results for people: the same tables in a terminal and in the HTML report, and the figures.

mod caption;
mod figures;
mod heat_map;
mod latency;
mod layout;
mod over_time;
mod parity;
mod parts;
mod section;
mod shades;
mod sheet;
mod stacked;
mod stacks;
mod sweep;
mod tables;
mod terminal;
mod wait_tables;

pub(crate) use parts::{Planner, with_defaults};
pub(crate) use sheet::{INPUT, Origin, Sheet};
pub(crate) use tables::table;
pub(crate) use terminal::write_table;

use crate::Source;

impl Source {
    /// As `--on` and the `source` column spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sim => "sim",
            Self::Native => "native",
            Self::Postgres => "postgres",
            Self::Imported => "imported",
        }
    }

    /// What its numbers are called: simulated, measured or imported.
    pub fn label(self) -> &'static str {
        match self {
            Self::Sim => "simulated",
            Self::Native | Self::Postgres => "measured",
            Self::Imported => "imported",
        }
    }

    /// How figures and tables speak of it.
    pub(crate) fn drawn(self) -> flushlab_charts::Source {
        match self {
            Self::Sim => flushlab_charts::Source::Simulated,
            Self::Native | Self::Postgres | Self::Imported => flushlab_charts::Source::Measured,
        }
    }
}
