//! A figure as plain data: panels of series of points.

use crate::ChartError;

/// A title, a grid of panels that share one legend, and a caption.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// Drawn on top.
    pub title: String,
    /// Drawn as a footnote: machine, seed, version, what was fitted, misses. `\n` starts a line.
    pub caption: String,
    /// In reading order. Panels whose y axes have the same label share a range, except for one
    /// whose data would then fill less than a tenth of its height.
    pub panels: Vec<Panel>,
    /// Panels in a row; `None` picks up to three.
    pub columns: Option<usize>,
    /// Whether each column is a stack of low panels on one x axis, which only the last row labels.
    /// Give them all the same [`Axis::reach`].
    pub shares_x: bool,
    /// Width and height in SVG pixels; `None` fits the content. A size too small to be legible
    /// grows, and neither side asked for counts for more than 4,000.
    pub size: Option<(u32, u32)>,
}

impl Figure {
    /// The most panels that are drawn.
    pub const MAX_PANELS: usize = 36;
    /// The most series, with distinct labels or sources, that are drawn.
    pub const MAX_SERIES: usize = 96;
    /// The most bars, or named positions, that are drawn in one panel.
    pub const MAX_BARS: usize = 200;

    /// A figure without a caption, sized to its content.
    pub fn new(title: impl Into<String>, panels: Vec<Panel>) -> Self {
        Self {
            title: title.into(),
            caption: String::new(),
            panels,
            columns: None,
            shares_x: false,
            size: None,
        }
    }

    /// Sets the caption.
    #[must_use]
    pub fn caption(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// The figure as an SVG document.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn svg(&self) -> Result<String, ChartError> {
        crate::draw::draw(self)?.svg(&self.title)
    }

    /// The figure as a PNG file, at twice the SVG's resolution.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn png(&self) -> Result<Vec<u8>, ChartError> {
        crate::draw::draw(self)?.png()
    }

    /// The figure's data, a row for each point, under the header
    /// `panel,series,source,x_axis,x,y_axis,y,y_low,y_high,disputed`. A missing value is empty.
    /// Each end of a labelled span is a row without a `y`, whose `y_axis` is `start` or `end`.
    ///
    /// # Errors
    /// Only if the CSV writer fails; no input causes that.
    pub fn csv(&self) -> Result<String, ChartError> {
        crate::data::csv(self)
    }
}

/// One pair of axes and what is drawn on them.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Panel {
    /// Tells this panel from the others; may be empty.
    pub title: String,
    /// How the series are drawn.
    pub kind: Kind,
    /// The horizontal axis. Bars, and lines with any named position, are evenly spaced.
    pub x: Axis,
    /// The vertical axis. Bars always stand on zero, on a linear scale.
    pub y: Axis,
    /// What is drawn.
    pub series: Vec<Series>,
    /// The height of a horizontal rule, such as 1 for ratios.
    pub reference: Option<f64>,
    /// What the series' [spans](Series::spans) are. Unless it is empty, they get lanes above the plot.
    pub span_label: String,
}

impl Panel {
    /// A panel without a title or a reference line.
    pub fn new(kind: Kind, x: Axis, y: Axis, series: Vec<Series>) -> Self {
        Self {
            title: String::new(),
            kind,
            x,
            y,
            series,
            reference: None,
            span_label: String::new(),
        }
    }

    /// Sets the title.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Sets the reference line.
    #[must_use]
    pub fn reference(self, y: f64) -> Self {
        Self { reference: Some(y), ..self }
    }
}

/// How a panel draws its series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Simulated: a line with an interval band. Measured: a dotted line with error bars.
    /// Published: hollow, unconnected markers.
    Lines,
    /// As [`Kind::Lines`], but thinner and without markers on the lines.
    TimeSeries,
    /// At each position, a bar for each series, with its value and error bar. A published series
    /// is a hollow marker over the bar of its group.
    Bars,
    /// Each series is a layer, such as a wait event. At each position there is a bar for each source.
    StackedBars,
}

impl Kind {
    pub(crate) fn has_bars(self) -> bool {
        matches!(self, Self::Bars | Self::StackedBars)
    }
}

/// An axis's label and scale.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// The quantity with its unit, such as `Latency (ms)`.
    pub label: String,
    /// How values are spaced.
    pub scale: Scale,
    /// A value that a numeric x axis extends to, even if no point does.
    pub reach: Option<f64>,
}

impl Axis {
    /// A linear axis that includes zero.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), scale: Scale::Linear, reach: None }
    }

    /// Sets the reach.
    #[must_use]
    pub fn reach(self, value: f64) -> Self {
        Self { reach: Some(value), ..self }
    }

    /// Sets the scale.
    #[must_use]
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }
}

/// How values are spaced along an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// Linear, including zero.
    Linear,
    /// Linear, over the data's own range.
    Zoomed,
    /// Logarithmic. If a value is not positive the axis is linear instead, so no point is lost.
    Log,
    /// Each distinct x is a labelled tick, evenly spaced. On a y axis this is [`Scale::Linear`].
    Even,
}

/// Points that belong together.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Series {
    /// The name in the legend. Leave the source out: the legend adds it.
    pub label: String,
    /// Series of one group share a colour throughout the figure; colours go to groups in order of
    /// first appearance. Published points take the marker of their group's line of the same label.
    pub group: String,
    /// Where the numbers come from.
    pub source: Source,
    /// Drawn dashed (a bar, paler), as for an ablation of its group.
    pub dashed: bool,
    /// A stacked layer's colour, where it must be the same in several figures.
    pub shade: Option<Shade>,
    /// In any order; named positions appear on the axis in the order given.
    pub points: Vec<Point>,
    /// Stretches of the x axis, such as checkpoints. Their starts are ruled, unless there are too many.
    pub spans: Vec<Span>,
}

impl Series {
    /// A solid series whose group is its label.
    pub fn new(label: impl Into<String>, source: Source, points: Vec<Point>) -> Self {
        let label = label.into();
        Self {
            group: label.clone(),
            label,
            source,
            dashed: false,
            shade: None,
            points,
            spans: Vec::new(),
        }
    }

    /// Sets the group.
    #[must_use]
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: group.into(), ..self }
    }

    /// Sets whether it is dashed.
    #[must_use]
    pub fn dashed(self, dashed: bool) -> Self {
        Self { dashed, ..self }
    }

    /// Sets a stacked layer's colour.
    #[must_use]
    pub fn shade(self, shade: Shade) -> Self {
        Self { shade: Some(shade), ..self }
    }
}

/// A stretch of the x axis.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Span {
    /// `None` if it was before zero.
    pub start: Option<f64>,
    /// `None` if it was after the series' last point.
    pub end: Option<f64>,
}

impl Span {
    /// From `start` to `end`.
    pub fn new(start: Option<f64>, end: Option<f64>) -> Self {
        Self { start, end }
    }
}

/// The colour of a stacked layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shade {
    /// One of [`Shade::COLORS`] colours, counted from 0. Further ones repeat them.
    Color(usize),
    /// Light grey, for what is of least interest.
    Pale,
    /// Dark grey, for a remainder.
    Dark,
}

impl Shade {
    /// How many colours can be told apart.
    pub const COLORS: usize = 14;
}

/// Where a number comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Source {
    /// Reported by somebody else.
    Published,
    /// From the simulator.
    Simulated,
    /// From a run on real hardware.
    Measured,
}

impl Source {
    /// `published`, `simulated` or `measured`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Published => "published",
            Self::Simulated => "simulated",
            Self::Measured => "measured",
        }
    }
}

/// One value at one position.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Point {
    /// Where it is along the x axis.
    pub x: Position,
    /// `None`, NaN or an infinity is a missing value: a gap in a line, `n/a` for a bar.
    pub y: Option<f64>,
    /// The low and high ends of the 95% confidence interval.
    pub interval: Option<(f64, f64)>,
    /// A published value that is in doubt; it is drawn with a question mark.
    pub disputed: bool,
}

impl Point {
    /// An undisputed point without an interval. `x` is a number or a name.
    pub fn new(x: impl Into<Position>, y: impl Into<Option<f64>>) -> Self {
        Self { x: x.into(), y: y.into(), interval: None, disputed: false }
    }

    /// Sets the 95% confidence interval.
    #[must_use]
    pub fn interval(self, low: f64, high: f64) -> Self {
        Self { interval: Some((low, high)), ..self }
    }

    /// Sets whether it is disputed.
    #[must_use]
    pub fn disputed(self, disputed: bool) -> Self {
        Self { disputed, ..self }
    }

    pub(crate) fn value(&self) -> Option<f64> {
        self.y.and_then(drawable)
    }

    /// The interval, if it and the value can be drawn.
    pub(crate) fn bounds(&self) -> Option<(f64, f64)> {
        let (low, high) = self.value().and(self.interval)?;
        drawable(low).zip(drawable(high))
    }
}

/// Leaves out NaN, the infinities, and what is so near them that an axis's length would overflow.
pub(crate) fn drawable(value: f64) -> Option<f64> {
    (value.abs() < 1e300).then_some(value)
}

/// A place along the x axis.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Position {
    /// A number. A point at NaN or an infinity is not drawn.
    Number(f64),
    /// A category, or a value with its own spelling such as `16MiB`. `\n` starts a line.
    Name(String),
}

impl From<f64> for Position {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Position {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<String> for Position {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}
