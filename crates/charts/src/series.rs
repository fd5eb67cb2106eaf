//! What a panel shows: series of points.

/// Points that belong together.
#[derive(Debug, Clone, PartialEq)]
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
    /// Its colour, where that must be the same in several figures.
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

    /// Sets the colour.
    #[must_use]
    pub fn shade(self, shade: Shade) -> Self {
        Self { shade: Some(shade), ..self }
    }
}

/// A stretch of the x axis.
#[derive(Debug, Clone, Copy, PartialEq)]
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

/// The colour of a series. Stacked layers have a palette of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shade {
    /// One of [`Shade::COLORS`] colours, counted from 0. Further layers repeat them under a
    /// pattern, which keeps [`Shade::LAYERS`] apart.
    Color(usize),
    /// Light grey, for what is of least interest.
    Pale,
    /// Dark grey, for a remainder.
    Dark,
}

impl Shade {
    /// How many colours can be told apart.
    pub const COLORS: usize = 14;
    /// How many stacked layers can be told apart, by colour and pattern.
    pub const LAYERS: usize = 5 * Self::COLORS;
}

/// Where a number comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
pub struct Point {
    /// Where it is along the x axis.
    pub x: Position,
    /// `None`, NaN or an infinity is a missing value: a gap in a line, `n/a` for a bar.
    pub y: Option<f64>,
    /// The low and high ends of the 95% confidence interval.
    pub interval: Option<(f64, f64)>,
    /// A published value that is in doubt; it is drawn with a question mark.
    pub disputed: bool,
    /// The 95% confidence interval of `x`, in a parity panel.
    pub x_interval: Option<(f64, f64)>,
    /// Its name in a parity panel, written beside it where there is room.
    pub label: String,
}

impl Point {
    /// An undisputed point without an interval. `x` is a number or a name.
    pub fn new(x: impl Into<Position>, y: impl Into<Option<f64>>) -> Self {
        let (x, y, label) = (x.into(), y.into(), String::new());
        Self { x, y, interval: None, disputed: false, x_interval: None, label }
    }

    /// Sets the 95% confidence interval.
    #[must_use]
    pub fn interval(self, low: f64, high: f64) -> Self {
        Self { interval: Some((low, high)), ..self }
    }

    /// Sets the 95% confidence interval of `x`.
    #[must_use]
    pub fn x_interval(self, low: f64, high: f64) -> Self {
        Self { x_interval: Some((low, high)), ..self }
    }

    /// Sets the label.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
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

    /// As [`Self::bounds`], along the x axis.
    pub(crate) fn x_bounds(&self) -> Option<(f64, f64)> {
        let (low, high) = self.value().and(self.x_interval)?;
        drawable(low).zip(drawable(high))
    }

    /// Its place on a numeric x axis.
    pub(crate) fn x_value(&self) -> Option<f64> {
        match self.x {
            Position::Number(x) => drawable(x),
            Position::Name(_) => None,
        }
    }
}

/// Leaves out NaN, the infinities, and what is so near them that an axis's length would overflow.
pub(crate) fn drawable(value: f64) -> Option<f64> {
    (value.abs() < 1e300).then_some(value)
}

/// A place along the x axis.
#[derive(Debug, Clone, PartialEq)]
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
