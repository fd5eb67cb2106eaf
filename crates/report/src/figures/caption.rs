//! What a figure says about its numbers: where they come from, what was fitted, and what was missed.

use std::collections::BTreeSet;

use flushlab_analysis::{Expectation, Judgement, Score, Verdict};
use flushlab_experiment::Assignment;
use flushlab_measure::{Record, Source};

use super::dataset::{Dataset, Origin};
use crate::report::Report;

/// How many settings an overlay's caption names among those in which its inputs differ.
const NAMED_DIFFERENCES: usize = 8;

impl Dataset<'_> {
    /// The lines of the caption of a figure of these points.
    pub(super) fn caption(
        &self,
        selected: &[usize],
        has_published: bool,
        has_means: bool,
    ) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for (origin, own) in self.involved(selected) {
            let warnings = origin.results.map_or_else(
                || origin.record.warnings_about(&own),
                |results| results.warnings_about(&own),
            );
            let notes = match origin.results {
                Some(results) => results.caption(&own),
                None => record_caption(origin.record),
            };
            let circumstances = self.introduced(origin, origin.record.circumstances(has_means));
            let credits = origin.credits().filter(|_| has_published);
            let credits = credits.map(|credit| format!("Published: {credit}."));
            let warnings = warnings.into_iter().map(|warning| self.introduced(origin, warning));
            // Runs of one experiment share their credits.
            let credits: Vec<_> = credits.filter(|credit| !lines.contains(credit)).collect();
            let expected = origin.expectation(&own).map(|it| it.sentences().join(" "));
            let expected = expected.map(|sentences| self.introduced(origin, sentences));
            lines.extend(warnings.chain([circumstances]).chain(expected).chain(credits));
            lines.extend(notes.into_iter().map(|note| self.introduced(origin, note)));
        }
        lines.extend(self.differences());
        lines
    }

    /// The caption in a line or two, for a slide.
    pub(super) fn footnote(
        &self,
        selected: &[usize],
        has_published: bool,
        has_means: bool,
    ) -> String {
        let line = |(origin, own): (Origin, Vec<usize>)| {
            let mut parts = vec![self.introduced(origin, origin.record.circumstances(has_means))];
            parts.extend(origin.expectation(&own).map(|expectation| expectation.brief()));
            let credits = origin.credits().filter(|_| has_published);
            parts.extend(credits.map(|credit| format!("Published: {}.", credit.author)));
            if let Some(results) = origin.results {
                let fitted = results.fits_in_force().count() + results.inherited_fits(&own).len();
                let missed = results.misses().count();
                parts.extend((fitted > 0).then(|| format!("Fitted constants: {fitted}.")));
                parts.extend((missed > 0).then(|| format!("Missed claims: {missed}.")));
                let is_quick = results.plan.study.request.quick;
                parts.extend(is_quick.then(|| "A quick, rough run.".to_owned()));
            }
            let is_doubted = !origin.record.warnings_about(&own).is_empty();
            parts.extend(is_doubted.then(|| "The caption has warnings.".to_owned()));
            parts.dedup();
            parts.join(" ")
        };
        self.involved(selected).map(line).collect::<Vec<_>>().join("\n")
    }

    /// The origins that have some of these points, each with its own.
    fn involved(&self, selected: &[usize]) -> impl Iterator<Item = (Origin<'_>, Vec<usize>)> {
        let all = self.origins.iter().enumerate();
        all.map(move |(nth, origin)| (*origin, self.own(nth, selected)))
            .filter(|(_, own)| !own.is_empty())
    }

    fn introduced(&self, origin: Origin, line: String) -> String {
        if self.origins.len() > 1 { format!("{}: {line}", origin.name) } else { line }
    }

    /// Settings that each input holds constant, but not at one value. No axis shows those.
    fn differences(&self) -> Option<String> {
        let records = || self.origins.iter().map(|origin| origin.record);
        let keys: BTreeSet<_> = records().flat_map(|record| record.settings.keys()).collect();
        let mut differing = Vec::new();
        for key in keys.into_iter().filter(|key| !self.points.axes.contains(key)) {
            // A real host has no use for the model's keys.
            let heeding =
                records().filter(|r| r.source == Source::Sim || !key.starts_with("hardware."));
            let values: Vec<_> = heeding.filter_map(|record| record.settings.get(key)).collect();
            if values.iter().any(|value| *value != values[0]) {
                let values: Vec<_> = values.iter().map(ToString::to_string).collect();
                differing.push((
                    key.starts_with("hardware."),
                    format!("{key} ({})", values.join(" against ")),
                ));
            }
        }
        differing.sort_by_key(|(is_hardware, _)| *is_hardware);
        let more = differing.len().saturating_sub(NAMED_DIFFERENCES);
        let mut named: Vec<_> =
            differing.into_iter().take(NAMED_DIFFERENCES).map(|(_, text)| text).collect();
        named.extend((more > 0).then(|| format!("and {more} more keys")));
        (!named.is_empty()).then(|| format!("The inputs differ in {}.", named.join(", ")))
    }
}

impl<'a> Origin<'a> {
    fn expectation(self, points: &[usize]) -> Option<Expectation<'static>> {
        let all = Vec::from_iter(self.record.points.iter().chain(&self.record.ablations));
        Score::bundled().expectation(self.record, points.iter().map(|&index| all[index]))
    }

    fn credits(self) -> impl Iterator<Item = &'a flushlab_measure::Credit> {
        let mut points = self.record.points.iter();
        let has_any = points.any(|point| !point.published.is_empty());
        self.record.published.iter().filter(move |_| has_any)
    }
}

impl Report {
    fn caption(&self, points: &[usize]) -> Vec<String> {
        let assigned = |a: &Assignment| format!("{} = {}", a.key, a.value);
        let mut lines = Vec::new();
        let fits: Vec<_> = self.fits_in_force().map(|fit| assigned(&fit.recorded)).collect();
        if !fits.is_empty() {
            let mut rows: Vec<_> = self.fits_in_force().map(|fit| fit.rows()).collect();
            rows.dedup();
            lines.push(format!("Fitted on {}: {}.", rows.join(" and "), fits.join(", ")));
        }
        lines.extend(other_fits(self.inherited_fits(points).into_iter().map(assigned).collect()));
        let missed =
            |claim: &Judgement| format!("Missed: {} (found {}).", claim.text, claim.found());
        lines.extend(self.misses().map(missed));
        lines.extend(self.plan.study.caveats());
        lines
    }

    fn misses(&self) -> impl Iterator<Item = &Judgement> {
        self.judgements
            .iter()
            .filter(|claim| matches!(claim.verdict, Verdict::Fail | Verdict::Miss))
    }
}

fn other_fits(assigned: Vec<String>) -> Option<String> {
    (!assigned.is_empty()).then(|| format!("Other fitted constants: {}.", assigned.join(", ")))
}

/// The caption of results that have no experiment.
fn record_caption(record: &Record) -> Vec<String> {
    let fits = record.fits.iter().filter(|_| record.source == Source::Sim);
    let fits = fits.map(|fit| format!("Fitted on {}: {} = {}.", fit.rows, fit.key, fit.value));
    let inherited = record.inherited_fits.iter().map(|fit| format!("{} = {}", fit.key, fit.value));
    let inherited = other_fits(inherited.collect());
    fits.chain(inherited).chain(record.notes.iter().cloned()).collect()
}
