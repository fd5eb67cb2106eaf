//! The points that figures are drawn from: those of one run, or of several laid over each other.

use std::collections::BTreeSet;

use flushlab_analysis::may_pair;
use flushlab_charts::{Shade, Source};
use flushlab_experiment::{Dimension, Points, Profile};
use flushlab_lab::Shares;
use flushlab_measure::statistics::Estimate;
use flushlab_measure::{PublishedFigure, Record, RecordedPoint, metrics};

use crate::report::{Report, drawn};
use crate::words::value_in_words;

/// The key that tells the results of an overlay apart.
pub(crate) const INPUT: &str = "input";

/// One set of results.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    /// Its value of [`INPUT`].
    pub name: &'a str,
    pub record: &'a Record,
    /// Labels, wait profiles and verdicts need the experiment, which not every record has.
    pub results: Option<&'a Report>,
}

pub(crate) struct Dataset<'a> {
    /// Each origin's points in turn, with its ablations last.
    pub points: &'a Points,
    pub origins: Vec<Origin<'a>>,
    /// Whether a legend names the origins. It need not where their sources tell them apart.
    pub names_origins: bool,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    origin: usize,
    /// Its place among its origin's points.
    own: usize,
    point: &'a RecordedPoint,
    baseline: Option<usize>,
}

impl<'a> Dataset<'a> {
    pub(crate) fn new(points: &'a Points, origins: Vec<Origin<'a>>) -> Self {
        let mut rows = Vec::new();
        for (origin, Origin { record, .. }) in origins.iter().enumerate() {
            let baselines = points.baselines(&record.baseline).into_iter().skip(rows.len());
            let all = record.points.iter().chain(&record.ablations).zip(baselines).enumerate();
            rows.extend(all.map(|(own, (point, baseline))| Row { origin, own, point, baseline }));
        }
        let sources: BTreeSet<_> = origins.iter().map(|o| drawn(o.record.source)).collect();
        Self {
            points,
            names_origins: sources.len() < origins.len() || origins.len() == 1,
            origins,
            rows,
        }
    }

    pub(super) fn point(&self, index: usize) -> &'a RecordedPoint {
        self.rows[index].point
    }

    pub(super) fn origin_of(&self, index: usize) -> usize {
        self.rows[index].origin
    }

    pub(super) fn source(&self, index: usize) -> Source {
        drawn(self.origins[self.origin_of(index)].record.source)
    }

    /// Those of `members` that come from one origin, by their places among its points.
    pub(super) fn own(&self, origin: usize, members: &[usize]) -> Vec<usize> {
        let rows = members.iter().map(|&index| &self.rows[index]);
        rows.filter(|row| row.origin == origin).map(|row| row.own).collect()
    }

    pub(super) fn estimate(&self, index: usize, metric: &str) -> Option<Estimate> {
        match metrics::ratio_of(metric) {
            Some(stem) => self.ratio(index, self.rows[index].baseline?, stem),
            None => self.point(index).estimate(metric),
        }
    }

    /// The ratio of two points' means. Their repeats are paired where `compare` pairs them.
    pub(super) fn ratio(&self, index: usize, other: usize, metric: &str) -> Option<Estimate> {
        let [own, theirs] = [index, other].map(|index| self.origin_of(index));
        let sources = [own, theirs].map(|origin| self.origins[origin].record.source);
        let points = [index, other].map(|index| self.point(index));
        let paired = may_pair(sources, own == theirs) && points[0].has_seeds_of(points[1]);
        let [samples, reference] = [index, other].map(|index| self.values(index, metric));
        let ratio = Estimate::ratio(metric, &samples, &reference, paired)?;
        Some(Estimate { ci95: ratio.ci95.filter(|_| index != other), ..ratio })
    }

    /// A metric in each repeat. A ratio to the baseline is one of means, and so has a single value.
    fn values(&self, index: usize, metric: &str) -> Vec<f64> {
        match metrics::ratio_of(metric) {
            Some(_) => Vec::from_iter(self.estimate(index, metric).map(|ratio| ratio.mean)),
            None => self.point(index).values(metric),
        }
    }

    pub(super) fn published(&self, index: usize, metric: &str) -> Option<&'a PublishedFigure> {
        self.point(index).published.get(metric)
    }

    pub(crate) fn profile(&self, index: usize) -> Option<&'a Profile> {
        let row = &self.rows[index];
        self.origins[row.origin].results?.plan.study.profile(row.own)
    }

    /// Whether a point's published profile is in doubt.
    pub(super) fn is_disputed(&self, index: usize) -> bool {
        let row = &self.rows[index];
        self.origins[row.origin].results.is_some_and(|results| results.is_disputed(row.own))
    }

    pub(super) fn shares(&self, index: usize) -> Option<Shares> {
        Shares::of(&self.point(index).waits())
    }

    pub(super) fn published_shares(&self, index: usize) -> Option<Shares> {
        Some(Shares(self.profile(index)?.shares.iter().cloned().collect()))
    }

    /// What people read for a point's value. A name has one label, whichever origin it is from.
    pub(super) fn label(&self, index: usize, dimension: &Dimension) -> String {
        let name = value_in_words(&self.points.list[index].along(dimension));
        let experiments = self.origins.iter().filter_map(|origin| origin.results);
        let mut labels = experiments.map(|own| own.plan.study.experiment.label(dimension, &name));
        labels.find(|label| *label != name).unwrap_or(&name).to_owned()
    }

    /// A variant's colour, which it keeps in figures that leave other variants out.
    pub(super) fn shade(&self, index: usize) -> Shade {
        let variants = self.origins.iter().flat_map(|origin| match origin.results {
            Some(own) => own.plan.study.experiment.variants.iter().map(|v| &v.name[..]).collect(),
            None => origin.record.variants(),
        });
        let earlier = variants.take_while(|variant| *variant != self.point(index).variant);
        Shade::Color(earlier.collect::<BTreeSet<_>>().len())
    }
}
