//! One point from close by: where its time goes, its commits, its run over time, and its machine.

use std::collections::BTreeSet;

use flushlab_charts::{ChartError, Figure, Medium};
use flushlab_experiment::{Dimension, FigureKind, FigureSpec};
use flushlab_sim::probe::Findings;
use serde::Serialize;

use super::picture::Drawable;
use super::{Picture, Views};
use crate::trace::{Traced, View, first_repeat};

/// What the figure over time shows.
const OVER_TIME: [&str; 2] = ["tps", "latency_mean_ms"];
const TIMELINE: View = View { backends: 8, commits: None, medium: Medium::Screen };

#[derive(Debug, Default, Serialize)]
pub struct CloseUp {
    pub label: String,
    /// What `explain` says of the point.
    pub sentences: Vec<String>,
    pub pictures: Vec<Picture>,
    /// Why a picture is missing.
    pub notes: Vec<String>,
}

impl Views {
    /// `findings` are those of the point's first repeat.
    pub fn close_up(&self, index: usize, findings: Option<&Findings>) -> CloseUp {
        let (label, point) = (self.label(index, &self.varying()), &self.report.outcomes[index]);
        let sentences = self.sentences(index);
        let mut close_up = CloseUp { label: label.clone(), sentences, ..CloseUp::default() };
        if point.measurements().next().is_none() {
            return close_up;
        }
        let fitted =
            self.report.fits_in_force().count() + self.report.inherited_fits(&[index]).len();
        let circumstances = first_repeat(&self.record, point, fitted);
        close_up.add("time", self.breakdown(index), "This workload books no wait events.");
        let machine = findings.and_then(|findings| {
            self.machine_map(index, findings, format!("What is busy: {label}"), &circumstances)
        });
        close_up.add("machine", machine, "This workload does not tell what is busy.");
        let timeline = findings.and_then(|findings| {
            let title = format!("A few commits: {label}");
            let traced = Traced::titled(title, circumstances, point, findings.clone())?;
            Some(traced.timeline(TIMELINE))
        });
        close_up.add("timeline", timeline, "This run has no commits to draw a timeline of.");
        let too_short = "The runs are too short for a figure over time. A shorter \
            run.sample_interval gives them samples.";
        close_up.add("over-time", self.over_time(index), too_short);
        close_up
    }

    /// The point is explained against the baseline at its place.
    fn sentences(&self, index: usize) -> Vec<String> {
        let baseline = self.report.baselines[index].filter(|&baseline| baseline != index);
        let both = || baseline.into_iter().chain([index]);
        let chosen = BTreeSet::from_iter(both().flat_map(|index| self.chosen_keys(index)));
        let named = |index: usize| {
            let mut point = self.report.outcomes[index].clone();
            point.variant = self.label(index, &[Dimension::Variant, Dimension::Ablation]);
            point.settings.retain(|key, _| chosen.contains(key));
            point
        };
        let points = Vec::from_iter(both().map(named));
        let own = points[points.len() - 1].variant.clone();
        self.explanation(points).sentences(&own)
    }

    /// The waits of each variant, along the longest of the sweep's axes.
    fn breakdown(&self, index: usize) -> Option<Figure> {
        let (all, settings) = (Vec::from_iter(0..self.points().list.len()), self.swept());
        let length = |along: &&Dimension| self.points().split(&all, &[(*along).clone()]).len();
        let x = settings.iter().max_by_key(length).cloned().unwrap_or(Dimension::Variant);
        let held = Vec::from_iter(settings.into_iter().filter(|along| *along != x));
        let spec = FigureSpec { x: Some(x), ..FigureSpec::of_waits() };
        let mut figure = self.draw_at(index, &held, spec, "Where the time goes")?;
        // The throughput has a figure of its own.
        figure.panels.remove(0);
        figure.footnote += " A wait here includes the wake-up that ends it.";
        Some(figure)
    }

    fn over_time(&self, index: usize) -> Option<Figure> {
        let mut first_run = self.report.outcomes[index].measurements().take(1);
        first_run.find(|run| run.series.len() > 1)?;
        let (kind, metrics) = (Some(FigureKind::Series), OVER_TIME.map(String::from).into());
        let spec = FigureSpec { kind, metrics, is_default: false, ..FigureSpec::of_series() };
        self.draw_at(index, &self.swept(), spec, "Over time")
    }

    /// Draws the points that agree with this one along `held`.
    fn draw_at(
        &self,
        index: usize,
        held: &[Dimension],
        mut spec: FigureSpec,
        title: &str,
    ) -> Option<Figure> {
        let point = &self.points().list[index];
        let ablation = point.ablation.as_ref().map(|_| &Dimension::Ablation);
        let condition = |along: &Dimension| (along.clone(), vec![point.along(along)]);
        spec.selector.0 = held.iter().chain(ablation).map(condition).collect();
        spec.title = Some(match held {
            [] => title.to_owned(),
            _ => format!("{title}: {}", self.label(index, held)),
        });
        Some(self.draw(spec)?.1)
    }

    /// The case and the keys in which the points differ.
    fn swept(&self) -> Vec<Dimension> {
        let mut swept = self.varying();
        swept.retain(|along| matches!(along, Dimension::Case | Dimension::Key(_)));
        swept
    }
}

impl CloseUp {
    fn add(&mut self, name: &str, drawing: Option<impl Drawable>, otherwise: &str) {
        let refusal = |error: ChartError| format!("A figure was not drawn: {error}.");
        let picture = drawing.ok_or_else(|| otherwise.to_owned());
        match picture.and_then(|drawing| Picture::new(name, &drawing).map_err(refusal)) {
            Ok(picture) => self.pictures.push(picture),
            Err(note) => self.notes.push(note),
        }
    }
}
