//! `[[claims]]`: a statement about the results that a run can refute.

use flushlab_measure::waits::EventSet;
use flushlab_measure::{InputError, Place, Source, metrics, same_name};

use super::{Names, Selector};
use crate::input::{Fields, Node};

pub(crate) const FIELDS: &[&str] = &[
    "id",
    "text",
    "metric",
    "where",
    "rows",
    "relative_to",
    "measure",
    "as_share_of",
    "summary",
    "min",
    "max",
    "or_within",
    "ignoring",
    "report_only",
    "known_miss",
    "on",
];
pub(crate) const ROWS: &[(&str, Rows)] =
    &[("all", Rows::All), ("fitted", Rows::Fitted), ("unfitted", Rows::Unfitted)];
pub(crate) const REFERENCES: [&str; 3] = ["baseline", "published", "other-waits"];
pub(crate) const MEASURES: &[(&str, Measure)] = &[
    ("ratio", Measure::Ratio),
    ("gain", Measure::Gain),
    ("loss", Measure::Loss),
    ("error", Measure::Error),
    ("difference", Measure::Difference),
];
pub(crate) const SUMMARIES: &[(&str, Summary)] = &[
    ("each", Summary::Each),
    ("mean", Summary::Mean),
    ("median", Summary::Median),
    ("any", Summary::Any),
];
pub(crate) const SOURCES: &[(&str, Source)] =
    &[("sim", Source::Sim), ("native", Source::Native), ("postgres", Source::Postgres)];

/// Selects points, turns each into a number, and holds the numbers to a range.
#[derive(Debug)]
pub struct Claim {
    pub place: Place,
    pub id: String,
    pub text: String,
    pub metric: String,
    pub selector: Selector,
    pub rows: Rows,
    pub reference: Option<Reference>,
    pub measure: Measure,
    /// Divides each number by the same number at another point.
    pub share_of: Option<Selector>,
    pub summary: Summary,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// A metric that is this close to its reference passes, whatever their ratio.
    pub or_within: Option<f64>,
    /// Whether it is a question, to which either answer will do.
    pub report_only: bool,
    pub known_miss: Option<String>,
    pub on: Vec<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    All,
    Fitted,
    Unfitted,
}

/// What a point's metric is divided by.
#[derive(Debug)]
pub enum Reference {
    Published,
    /// The largest wait at the same point, outside the metric and these events.
    OtherWaits(EventSet),
    /// A metric at the point that differs as the selector says.
    Point {
        selector: Selector,
        metric: String,
    },
}

/// What is made of a metric and its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Ratio,
    Gain,
    Loss,
    Error,
    /// In the metric's own unit.
    Difference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summary {
    Each,
    Mean,
    Median,
    Any,
}

impl Measure {
    pub fn of(self, value: f64, reference: f64) -> f64 {
        let ratio = value / reference;
        match self {
            Self::Ratio => ratio,
            Self::Gain => ratio - 1.0,
            Self::Loss => 1.0 - ratio,
            Self::Error => (ratio - 1.0).abs(),
            Self::Difference => value - reference,
        }
    }
}

impl Claim {
    pub(super) fn read(node: &Node, names: &Names<'_>) -> Result<Self, InputError> {
        let fields = node.fields("a claim", FIELDS)?;
        let id = fields.require("id")?.text()?.trim().to_owned();
        let metric = fields.read("metric", |node| names.vocabulary.metric(node))?;
        let metric = metric.unwrap_or_else(|| metrics::DEFAULT.to_owned());
        let on = fields.read("on", |on| on.items().iter().map(|n| n.choice(SOURCES)).collect())?;
        let mut claim = Self {
            place: node.place.clone(),
            text: fields.prose("text")?.unwrap_or_else(|| id.clone()),
            id,
            selector: fields.read("where", |n| Selector::read(n, names))?.unwrap_or_default(),
            rows: fields.read("rows", |node| node.choice(ROWS))?.unwrap_or(Rows::All),
            reference: fields.read("relative_to", |node| Reference::read(node, &metric, names))?,
            metric,
            measure: fields.read("measure", |n| n.choice(MEASURES))?.unwrap_or(Measure::Ratio),
            share_of: fields.read("as_share_of", |node| Selector::read(node, names))?,
            summary: fields.read("summary", |n| n.choice(SUMMARIES))?.unwrap_or(Summary::Each),
            min: fields.read("min", Node::number)?,
            max: fields.read("max", Node::number)?,
            or_within: fields.read("or_within", Node::number)?,
            report_only: fields.read("report_only", Node::boolean)?.unwrap_or(false),
            known_miss: fields.prose("known_miss")?,
            on: on.unwrap_or(vec![Source::Sim]),
        };
        if let Some(Reference::OtherWaits(ignored)) = &mut claim.reference {
            *ignored = names.vocabulary.events(fields.items("ignoring"), ignored.clone())?;
        }
        claim.refuse_idle_fields(fields)?;
        match (claim.min, claim.max) {
            (None, None) => Err(node.place.error("a claim needs `min`, `max` or both")),
            (Some(min), Some(max)) if min > max => Err(node.place.error("`min` is above `max`")),
            _ if claim.on.is_empty() => Err(node.place.error("`on` names no platform")),
            _ => Ok(claim),
        }
    }

    /// Refuses a field that the others would leave without meaning.
    fn refuse_idle_fields(&self, fields: Fields<'_>) -> Result<(), InputError> {
        let is_ranking = matches!(self.reference, Some(Reference::OtherWaits(_)));
        let is_wait = metrics::ratio_of(&self.metric).is_none()
            && self.metric.split(metrics::PLUS).all(|m| metrics::wait_event(m).is_some());
        let is_plain =
            self.share_of.is_none() && !matches!(self.summary, Summary::Mean | Summary::Median);
        let rules = [
            ("measure", self.reference.is_some(), "needs `relative_to`"),
            ("or_within", self.reference.is_some(), "needs `relative_to`"),
            ("or_within", is_plain, "cannot go with `as_share_of`, a mean or a median"),
            ("or_within", self.or_within >= Some(0.0), "cannot be negative"),
            ("ignoring", is_ranking, "needs `relative_to = \"other-waits\"`"),
            ("relative_to", is_wait || !is_ranking, "other waits needs a `wait_share` metric"),
            ("known_miss", !self.report_only, "cannot go with `report_only`"),
        ];
        for (name, holds, cause) in rules {
            if let Some(node) = fields.get(name).filter(|_| !holds) {
                return Err(node.place.error(format!("`{name}` {cause}")));
            }
        }
        Ok(())
    }
}

impl Reference {
    fn read(node: &Node, metric: &str, names: &Names<'_>) -> Result<Self, InputError> {
        let mut metric = metric.to_owned();
        if !node.is_table() {
            let words = REFERENCES.map(|word| (word, word));
            return Ok(match node.choice(&words)? {
                "baseline" => Self::Point { selector: Selector::variant(&names.baseline), metric },
                "published" => Self::Published,
                _ => Self::OtherWaits(EventSet::not_waiting()),
            });
        }
        let mut entries = node.flatten(&|_| false)?;
        if let Some(index) = entries.iter().position(|entry| same_name(&entry.name, "metric")) {
            metric = names.vocabulary.metric(&entries.remove(index).node)?;
        }
        Ok(Self::Point { selector: Selector::from_entries(&entries, names)?, metric })
    }
}
