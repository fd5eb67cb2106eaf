//! A figure as plain data: panels of series of points.

use crate::{ChartError, MissingFont, Series};

/// A title, a grid of panels that share one legend, and a caption.
#[derive(Debug, Clone, PartialEq)]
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
    /// What it is laid out for. Only [`Medium::Screen`] heeds `size`.
    pub medium: Medium,
    /// The gist of the caption, which stands in for it on a slide.
    pub footnote: String,
}

/// Where a figure will be seen, which sets its size and the size of its type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Medium {
    /// As large as its content needs, with title and caption.
    #[default]
    Screen,
    /// 7 inches wide, without title or caption, which the paper sets in its own type. It grows
    /// only where its ticks would otherwise be smaller than 6 points.
    Paper,
    /// As [`Medium::Paper`], but for one of two columns: 3⅓ inches.
    Column,
    /// A whole 16:9 slide of 13⅓ by 7½ inches, with the title and the footnote.
    Slide,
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
            medium: Medium::Screen,
            footnote: String::new(),
        }
    }

    /// Sets the caption.
    #[must_use]
    pub fn caption(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// Sets the medium.
    #[must_use]
    pub fn medium(self, medium: Medium) -> Self {
        Self { medium, ..self }
    }

    /// The figure as an SVG document.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn svg(&self) -> Result<String, ChartError> {
        crate::draw::draw(self)?.svg(&self.title)
    }

    /// As [`Figure::svg`], with each value in a `data-tooltip` attribute, for a page to show.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn svg_with_tooltips(&self) -> Result<String, ChartError> {
        crate::draw::draw(self)?.svg_with_tooltips(&self.title)
    }

    /// The figure as a PNG file, at twice the SVG's resolution, or at 300 dots an inch for a paper.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn png(&self) -> Result<Vec<u8>, ChartError> {
        crate::draw::draw(self)?.png()
    }

    /// The figure as a PDF of one page: shapes and text, with its fonts embedded.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn pdf(&self) -> Result<Vec<u8>, ChartError> {
        crate::draw::draw(self)?.pdf(&self.title)
    }

    /// The characters that [`Figure::png`] and [`Figure::pdf`] draw as boxes on this host.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past one of the limits above.
    pub fn missing_font(&self) -> Result<Option<MissingFont>, ChartError> {
        Ok(crate::draw::draw(self)?.missing_font())
    }

    /// The figure's data, a row for each point, under the header
    /// `panel,series,source,x_axis,x,y_axis,y,y_low,y_high,disputed`. A missing value is empty.
    /// Each end of a labelled span is a row without a `y`, whose `y_axis` is `start` or `end`.
    /// With a [`Kind::Parity`] panel, the columns `x_low,x_high,label` follow.
    pub fn csv(&self) -> Result<String, ChartError> {
        crate::data::csv(self)
    }
}

/// One pair of axes and what is drawn on them.
#[derive(Debug, Clone, PartialEq)]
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
    /// What the rows of a [`Kind::HeatMap`] differ in.
    pub row_label: String,
    /// Shades what is within this share of the diagonal of a [`Kind::Parity`] panel.
    pub tolerance: Option<f64>,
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
            row_label: String::new(),
            tolerance: None,
        }
    }

    /// Sets the title.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Whether the series of `other` can be drawn among its own. Stacks and cells would pile up.
    pub fn can_hold(&self, other: &Self) -> bool {
        self.kind == other.kind && !matches!(self.kind, Kind::StackedBars | Kind::HeatMap)
    }

    /// Sets the reference line.
    #[must_use]
    pub fn reference(self, y: f64) -> Self {
        Self { reference: Some(y), ..self }
    }

    /// Sets the tolerance, such as 0.1 for ±10%.
    #[must_use]
    pub fn tolerance(self, share: f64) -> Self {
        Self { tolerance: Some(share), ..self }
    }
}

/// How a panel draws its series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    /// As [`Kind::Lines`], for curves of many points: only a few of those get a marker.
    Distribution,
    /// Each series is a row of cells, the first at the bottom, and `y` is what their colour shows.
    /// With a reference, the colours diverge from it.
    HeatMap,
    /// Predicted (`y`) against measured (`x`): markers around the diagonal, with both axes on the
    /// scale of `y`. The axes' labels must name the sources. A dashed series is hollow, as for
    /// points that the prediction was fitted on.
    Parity,
}

impl Kind {
    pub(crate) fn has_bars(self) -> bool {
        matches!(self, Self::Bars | Self::StackedBars)
    }
}

/// An axis's label and scale.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    /// The quantity with its unit, such as `Latency (ms)`.
    pub label: String,
    /// How values are spaced.
    pub scale: Scale,
    /// A value that a numeric x axis extends to, even if no point does.
    pub reach: Option<f64>,
    /// The order of named positions. Those that it lacks follow in the order of the points.
    pub order: Vec<String>,
}

impl Axis {
    /// A linear axis that includes zero.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), scale: Scale::Linear, reach: None, order: Vec::new() }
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
