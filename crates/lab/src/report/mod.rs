//! Results for people: the same tables in a terminal and in the HTML report, and the figures.

mod figures;
mod layout;
mod over_time;
mod section;
mod stacks;
mod tables;
mod terminal;
mod wait_tables;

pub(crate) use terminal::write_table;

use crate::Source;

impl Source {
    /// As `--on` and the `source` column spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sim => "sim",
            Self::Native => "native",
        }
    }

    /// How figures and tables speak of it.
    fn drawn(self) -> flushlab_charts::Source {
        match self {
            Self::Sim => flushlab_charts::Source::Simulated,
            Self::Native => flushlab_charts::Source::Measured,
        }
    }
}
