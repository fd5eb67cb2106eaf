//! flushlab's figures and HTML report.
//!
//! Plain data goes in; SVG, PNG, PDF, CSV and HTML come out. Equal input gives equal bytes on any host,
//! as long as the bundled font has all its characters: only for others are the host's fonts read.
//! What to plot, how to word a caption and where to save the result are left to the caller.
//!
//! ```
//! use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Series, Source};
//!
//! let points = vec![Point::new(8.0, 21_000.0).interval(20_500.0, 21_500.0), Point::new(36.0, 60_000.0)];
//! let series = vec![Series::new("mmap", Source::Simulated, points)];
//! let panel = Panel::new(Kind::Lines, Axis::new("Clients"), Axis::new("Throughput (tps)"), series);
//! let figure = Figure::new("Throughput by clients", vec![panel]).caption("Seed 7.");
//! assert!(figure.svg()?.starts_with("<svg"));
//! # Ok::<(), flushlab_charts::ChartError>(())
//! ```

#![forbid(unsafe_code)]

mod canvas;
mod data;
mod draw;
mod figure;
mod html;
mod machine;
mod missing_font;
mod report;
mod series;
mod timeline;

pub use data::csv_text_cell;
pub use figure::{Axis, Figure, Kind, Medium, Panel, Scale};
pub use machine::{Gauge, GaugeGroup, MachineMap};
pub use missing_font::MissingFont;
pub use report::{Claim, Link, Report, ReportFigure, Section, Table, Verdict};
pub use series::{Point, Position, Series, Shade, Source, Span};
pub use timeline::{Lane, LaneSpan, Timeline, Tone};

/// Why a figure or a report could not be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChartError {
    /// The figure has more of something than can be drawn legibly.
    #[error("the figure {title:?} has {count} {what}; the limit is {limit}")]
    TooMany {
        /// The figure's title.
        title: String,
        /// What there are too many of.
        what: &'static str,
        /// How many there are.
        count: usize,
        /// How many there may be.
        limit: usize,
    },
    /// A library failed to draw or encode.
    #[error("could not render: {0}")]
    Render(String),
}

impl ChartError {
    fn render(cause: impl std::fmt::Display) -> Self {
        Self::Render(cause.to_string())
    }
}
