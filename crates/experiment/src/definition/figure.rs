//! `[[figures]]`: what to draw.

use flushlab_measure::{InputError, Place, metrics, same_name};

use super::{Dimension, Names, Selector};
use crate::input::{Fields, Node};

pub(crate) const FIELDS: &[&str] = &[
    "name",
    "title",
    "kind",
    "metric",
    "metrics",
    "x",
    "y",
    "x_metric",
    "panels",
    "where",
    "relative_to",
    "change",
    "x_label",
    "y_label",
    "log_x",
    "log_y",
    "zoom_y",
    "size",
];

/// Figures cannot take the names of the other result files.
const TAKEN: [&str; 6] = ["results", "runs", "waits", "series", "claims", "ablations"];

/// The default name of a figure of waits.
const WAITS: &str = "wait-events";
/// And of one of several metrics over time.
const SERIES: &str = "over-time";

/// What a series figure shows unless it says otherwise.
const OVER_TIME: [&str; 7] = [
    "tps",
    "latency_mean_ms",
    "latency_p99_ms",
    "wal_bytes_per_s",
    "dirty_bytes",
    "data_device_busy",
    "wal_device_busy",
];

/// Whatever is absent is chosen from the points that were run.
#[derive(Clone, Debug)]
pub struct FigureSpec {
    pub place: Place,
    /// The files' name, without extension.
    pub name: String,
    pub title: Option<String>,
    pub kind: Option<FigureKind>,
    pub metrics: Vec<String>,
    pub x: Option<Dimension>,
    /// A heat map's rows.
    pub y: Option<Dimension>,
    /// Places each point by a result instead. `x` then says which points a line joins.
    pub x_metric: Option<String>,
    pub panels: Option<Vec<Dimension>>,
    pub selector: Selector,
    pub relative_to: Option<Selector>,
    /// Whether a ratio is drawn as its change in percent.
    pub is_change: bool,
    pub x_label: Option<String>,
    pub y_label: Option<String>,
    pub log_x: bool,
    pub log_y: bool,
    pub zoom_y: bool,
    pub size: Size,
    /// Whether the experiment did not ask for it.
    pub is_default: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FigureKind {
    Lines,
    Bars,
    /// Stacked wait shares beside the metric.
    Waits,
    /// Metrics against time.
    Series,
    /// Lines or bars of each point divided by another, without those that it is divided by.
    Ratio,
    /// The distribution of latency.
    Latency,
    HeatMap,
    /// Metrics on top of each other.
    Stacked,
    /// Simulated against published or measured.
    Parity,
}

pub(crate) const KINDS: [(&str, FigureKind); 9] = [
    ("lines", FigureKind::Lines),
    ("bars", FigureKind::Bars),
    ("stacked", FigureKind::Stacked),
    ("ratio", FigureKind::Ratio),
    ("waits", FigureKind::Waits),
    ("series", FigureKind::Series),
    ("latency", FigureKind::Latency),
    ("heatmap", FigureKind::HeatMap),
    ("parity", FigureKind::Parity),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Screen,
    Paper,
    Column,
    Slide,
    Pixels(u32, u32),
}

impl FigureSpec {
    /// The figure of an experiment that asks for none.
    pub fn of_metric(metric: &str) -> Self {
        Self {
            place: Place::Nowhere,
            name: metric.replace(|c| !is_name_character(c), "-"),
            title: None,
            kind: None,
            metrics: vec![metric.to_owned()],
            x: None,
            y: None,
            x_metric: None,
            panels: None,
            selector: Selector::default(),
            relative_to: None,
            is_change: false,
            x_label: None,
            y_label: None,
            log_x: false,
            log_y: false,
            zoom_y: false,
            size: Size::Screen,
            is_default: true,
        }
    }

    /// The figure of waits of an experiment that asks for none.
    pub fn of_waits() -> Self {
        let kind = Some(FigureKind::Waits);
        Self { name: WAITS.to_owned(), kind, ..Self::of_metric(metrics::DEFAULT) }
    }

    /// The figure over time of an experiment that asks for none.
    pub fn of_series() -> Self {
        let (kind, metrics) = (Some(FigureKind::Series), OVER_TIME.map(String::from).into());
        Self { name: SERIES.to_owned(), kind, metrics, ..Self::of_metric(metrics::DEFAULT) }
    }

    /// Simulated against measured, for an overlay that has both.
    pub fn of_parity(metric: &str) -> Self {
        let (kind, plain) = (Some(FigureKind::Parity), Self::of_metric(metric));
        Self { name: default_name(kind, &plain.metrics), kind, ..plain }
    }

    /// Adds a word to the name, which [`FileNames`](crate::file_names::FileNames) later makes fit for a file.
    pub fn extend_name(&mut self, word: &str) {
        self.name = format!("{}-{word}", self.name);
    }

    pub fn read(node: &Node, names: &Names<'_>) -> Result<Self, InputError> {
        let fields = node.fields("a figure", FIELDS)?;
        let metrics = fields.items("metric").iter().chain(fields.items("metrics"));
        let mut metrics: Vec<_> =
            metrics.map(|node| names.vocabulary.metric(node)).collect::<Result<_, _>>()?;
        if metrics.is_empty() {
            metrics.push(metrics::DEFAULT.to_owned());
        }
        let dimension = |node: &Node| Dimension::read(node.text()?, &node.place, names);
        let kind = fields.read("kind", |node| node.choice(&KINDS))?;
        refuse_idle_fields(kind, metrics.len(), fields)?;
        if kind == Some(FigureKind::Series) {
            refuse_timeless(&metrics, fields)?;
        }
        let reference = |node: &Node| match node.is_table() {
            true => Selector::read(node, names),
            false => node.choice(&[("baseline", ())]).map(|()| Selector::variant(&names.baseline)),
        };
        let (is_ratio, is_latency) =
            (kind == Some(FigureKind::Ratio), kind == Some(FigureKind::Latency));
        let baseline = is_ratio.then(|| Selector::variant(&names.baseline));
        let (x, y) = (fields.read("x", dimension)?, fields.read("y", dimension)?);
        if y.is_some() && x == y {
            return Err(fields.require("y")?.place.error("`x` and `y` must differ"));
        }
        let relative_to = fields.read("relative_to", reference)?.or(baseline);
        let is_change = fields.read("change", Node::boolean)?.unwrap_or(false);
        let log_y = fields.read("log_y", Node::boolean)?.unwrap_or(is_latency);
        if is_change && (relative_to.is_none() || log_y || kind == Some(FigureKind::HeatMap)) {
            let cause = "`change` needs lines or bars with a `relative_to`, and without `log_y`";
            return Err(fields.require("change")?.place.error(cause));
        }
        Ok(Self {
            place: node.place.clone(),
            name: fields.read("name", name)?.unwrap_or_else(|| default_name(kind, &metrics)),
            title: fields.prose("title")?,
            kind,
            metrics,
            x,
            y,
            x_metric: fields.read("x_metric", |node| names.vocabulary.metric(node))?,
            panels: fields.read("panels", |node| node.items().iter().map(dimension).collect())?,
            selector: fields.read("where", |n| Selector::read(n, names))?.unwrap_or_default(),
            relative_to,
            is_change,
            x_label: fields.prose("x_label")?,
            y_label: fields.prose("y_label")?,
            log_x: fields.read("log_x", Node::boolean)?.unwrap_or(is_latency),
            log_y,
            zoom_y: fields.read("zoom_y", Node::boolean)?.unwrap_or(is_ratio),
            size: fields.read("size", Size::read)?.unwrap_or(Size::Screen),
            is_default: false,
        })
    }
}

/// The name of the one of `figures` that `node` means.
pub(super) fn named(node: &Node, figures: &[FigureSpec]) -> Result<String, InputError> {
    let (text, names) = (node.text()?, figures.iter().map(|figure| &figure.name));
    let unknown = || node.place.error(format!("there is no figure `{text}`"));
    let known = names.clone().find(|name| same_name(name, text));
    known.cloned().ok_or_else(|| unknown().suggesting(text, names))
}

fn default_name(kind: Option<FigureKind>, metrics: &[String]) -> String {
    let name = FigureSpec::of_metric(&metrics[0]).name;
    match kind {
        Some(FigureKind::Waits) => WAITS.to_owned(),
        Some(FigureKind::Series) if metrics.len() > 1 => SERIES.to_owned(),
        Some(FigureKind::Series) => format!("{name}-{SERIES}"),
        Some(FigureKind::Ratio) => format!("{name}-ratio"),
        Some(FigureKind::Latency) => "latency-distribution".to_owned(),
        Some(FigureKind::Stacked) => format!("{name}-stacked"),
        Some(FigureKind::HeatMap) => format!("{name}-heatmap"),
        Some(FigureKind::Parity) => format!("{name}-parity"),
        _ => name,
    }
}

fn refuse_timeless(metrics: &[String], fields: Fields<'_>) -> Result<(), InputError> {
    let nodes = fields.items("metric").iter().chain(fields.items("metrics"));
    let Some((metric, node)) =
        metrics.iter().zip(nodes).find(|(m, _)| metrics::over_time(m).is_none())
    else {
        return Ok(());
    };
    let all = metrics::OVER_TIME.map(|(name, ..)| name).join(", ");
    let error = node.place.error(format!("{metric} is not measured over time"));
    Err(error.with_help(format!("a series can show {all}")))
}

fn refuse_idle_fields(
    kind: Option<FigureKind>,
    metrics: usize,
    fields: Fields<'_>,
) -> Result<(), InputError> {
    let idle: &[&str] = match kind {
        Some(FigureKind::Waits) => &["metrics", "x_metric", "zoom_y"],
        Some(FigureKind::Bars) => &["x_metric", "log_y", "zoom_y"],
        Some(FigureKind::Series) if metrics > 1 => {
            &["x", "x_metric", "relative_to", "log_x", "y_label"]
        }
        Some(FigureKind::Series) => &["x", "x_metric", "relative_to", "log_x"],
        Some(FigureKind::Latency) => {
            &["metric", "metrics", "x", "x_metric", "relative_to", "zoom_y"]
        }
        Some(FigureKind::Stacked) => &["x_metric", "relative_to", "log_x", "log_y", "zoom_y"],
        Some(FigureKind::HeatMap) => &["x_metric", "log_x", "zoom_y"],
        Some(FigureKind::Parity) => &["x", "x_metric", "relative_to", "zoom_y"],
        _ => &[],
    };
    if let Some(node) = fields.get("y").filter(|_| kind != Some(FigureKind::HeatMap)) {
        let error = node.place.error("only a heatmap has a `y`, which is the key of its rows");
        return Err(error.with_help("`metric` says what is drawn along the y axis"));
    }
    match idle.iter().find_map(|name| Some((name, fields.get(name)?))) {
        Some((name, node)) => Err(node.place.error(format!("this kind of figure has no `{name}`"))),
        None => Ok(()),
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

fn name(node: &Node) -> Result<String, InputError> {
    let name = node.text()?.trim();
    if !(1..=80).contains(&name.len()) || !name.chars().all(is_name_character) {
        let error = node.place.error("a figure's name is 1 to 80 letters, digits, `-` and `_`");
        return Err(error.with_help("it names the files; the heading is `title`"));
    }
    if TAKEN.iter().any(|taken| taken.eq_ignore_ascii_case(name)) {
        return Err(node.place.error(format!("{name}.csv is a result file; choose another name")));
    }
    Ok(name.to_owned())
}

impl Size {
    pub fn read(node: &Node) -> Result<Self, InputError> {
        let media = [
            ("screen", Self::Screen),
            ("paper", Self::Paper),
            ("column", Self::Column),
            ("slide", Self::Slide),
        ];
        let side =
            |node: &Node| node.text().ok()?.parse().ok().filter(|n| (200..=4000).contains(n));
        let size = match node.items() {
            [name] => name.choice(&media).ok(),
            [width, height] => side(width).zip(side(height)).map(|(w, h)| Self::Pixels(w, h)),
            _ => None,
        };
        size.ok_or_else(|| {
            node.place.error(
                "`size` is paper, column, slide, screen, or [width, height], each from 200 to 4000 pixels",
            )
        })
    }
}
