//! What a figure says about its numbers: where they come from, what was fitted, and what was missed.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_analysis::{Expectation, Judgement, Score};
use flushlab_measure::{RecordedPoint, Source};

use super::dataset::{Dataset, Origin};
use super::fitted::Fitted;
use crate::words::{Finding, counted, doubt, listed, noun, prose, value_in_words};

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
            let introduced = |line| self.introduced(origin, line);
            let credits = origin.credits().filter(|_| has_published);
            let credits = credits.map(|credit| format!("Published: {credit}."));
            // Runs of one experiment share their credits.
            let credits: Vec<_> = credits.filter(|credit| !lines.contains(credit)).collect();
            lines.push(introduced(origin.record.circumstances(has_means)));
            lines.extend(credits);
            let fitted = Fitted::of(origin, &own).sentence();
            let expected = origin.expectation(&own).map(|expectation| expectation.summary());
            let remarks = [origin.misses(), origin.doubts(&own), origin.notes()].concat();
            lines.extend(fitted.into_iter().chain(expected).chain(remarks).map(introduced));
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
                let fitted = Fitted::of(origin, &own).count();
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
                let values: Vec<_> = values.into_iter().map(value_in_words).collect();
                differing.push((
                    key.starts_with("hardware."),
                    format!("{} ({})", noun(key), values.join(" against ")),
                ));
            }
        }
        differing.sort_by_key(|(is_hardware, _)| *is_hardware);
        let more = differing.len().saturating_sub(NAMED_DIFFERENCES);
        let mut named: Vec<_> =
            differing.into_iter().take(NAMED_DIFFERENCES).map(|(_, text)| text).collect();
        named.extend((more > 0).then(|| counted(more, "more setting")));
        (!named.is_empty()).then(|| format!("The inputs differ in {}.", listed(&named)))
    }
}

impl<'a> Origin<'a> {
    fn expectation(self, points: &[usize]) -> Option<Expectation<'static>> {
        Score::bundled().expectation(self.record, self.points(points))
    }

    fn points(self, indexes: &[usize]) -> Vec<&'a RecordedPoint> {
        let all = Vec::from_iter(self.record.points.iter().chain(&self.record.ablations));
        indexes.iter().map(|&index| all[index]).collect()
    }

    fn misses(self) -> Vec<String> {
        let misses = self.results.into_iter().flat_map(|results| results.misses());
        let line = |(claim, finding): (&Judgement, Finding)| {
            let found = Some(finding.found()).filter(|found| !found.is_empty());
            format!("Missed: {} (found {}).", claim.text, found.as_deref().unwrap_or("no figure"))
        };
        misses.map(line).collect()
    }

    /// The runs' warnings, each once. The report has their remedies, and names the points.
    fn doubts(self, points: &[usize]) -> Vec<String> {
        let mut doubted: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for (nth, point) in self.points(points).into_iter().enumerate() {
            for warning in point.measurements().flat_map(|run| &run.warnings) {
                doubted.entry(warning.text()).or_default().insert(nth);
            }
        }
        // Doubts that differ only in their cause, which follows a colon, share a line.
        let mut lines: BTreeMap<String, (Vec<String>, BTreeSet<usize>)> = BTreeMap::new();
        for (warning, own) in doubted {
            let doubt = doubt(warning, self.record);
            let doubt = doubt.trim_end_matches('.');
            let (what, why) = doubt.split_once(": ").unzip();
            let (causes, all) = lines.entry(what.unwrap_or(doubt).to_owned()).or_default();
            causes.extend(why.map(str::to_owned));
            all.extend(own);
        }
        let line = |(what, (causes, own)): (String, (Vec<String>, BTreeSet<usize>))| {
            let colon = if causes.is_empty() { "" } else { ": " };
            let all = counted(points.len(), "point");
            format!("{what} ({} of {all}){colon}{}.", own.len(), causes.join("; "))
        };
        lines.into_iter().map(line).collect()
    }

    fn notes(self) -> Vec<String> {
        let caveats = self.results.map(|results| results.plan.study.caveats());
        let notes = caveats.as_ref().unwrap_or(&self.record.notes);
        notes.iter().map(|note| prose(note, self.record)).collect()
    }

    fn credits(self) -> impl Iterator<Item = &'a flushlab_measure::Credit> {
        let mut points = self.record.points.iter();
        let has_any = points.any(|point| !point.published.is_empty());
        self.record.published.iter().filter(move |_| has_any)
    }
}
