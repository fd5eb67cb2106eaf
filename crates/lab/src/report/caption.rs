//! What a figure says about its numbers: where they come from, what was fitted, and what was missed.

use std::collections::BTreeSet;

use super::sheet::{Origin, Sheet};
use crate::input::Assignment;
use crate::judge::{Judgement, Verdict};
use crate::{Record, RecordedFit, RecordedPoint, Results, Source};

/// How many settings an overlay's caption names among those in which its inputs differ.
const NAMED_DIFFERENCES: usize = 8;

impl Sheet<'_> {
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
                None => origin.record.caption(),
            };
            let circumstances = self.introduced(origin, origin.record.circumstances(has_means));
            let credits = origin.credits().filter(|_| has_published);
            let credits = credits.map(|credit| format!("Published: {credit}."));
            let warnings = warnings.into_iter().map(|warning| self.introduced(origin, warning));
            // Runs of one experiment share their credits.
            let credits: Vec<_> = credits.filter(|credit| !lines.contains(credit)).collect();
            lines.extend(warnings.chain([circumstances]).chain(credits));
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
    fn credits(self) -> impl Iterator<Item = &'a crate::Credit> {
        let mut points = self.record.points.iter();
        let has_any = points.any(|point| !point.published.is_empty());
        self.record.published.iter().filter(move |_| has_any)
    }
}

impl Results {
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

    /// The fitted constants that these points depend on, besides the `[[fit]]`s that are in force.
    pub(crate) fn inherited_fits(&self, points: &[usize]) -> Vec<&Assignment> {
        let is_own =
            |a: &Assignment| self.fits_in_force().any(|fit| std::ptr::eq(&*fit.recorded, a));
        let mut seen = BTreeSet::new();
        let mut fitted: Vec<_> =
            (points.iter().flat_map(|&index| self.plan.study.fitted_at(index)))
                .filter(|a| seen.insert((&a.key, a.value.to_string())) && !is_own(a))
                .collect();
        fitted.sort_by_key(|constant| &constant.key);
        fitted
    }

    /// The same for all the points, as results record them.
    pub(crate) fn recorded_inherited_fits(&self) -> Vec<RecordedFit> {
        let constants = self.inherited_fits(&Vec::from_iter(0..self.outcomes.len()));
        let recorded = |constant: &Assignment| RecordedFit {
            key: constant.key.clone(),
            value: constant.value.clone(),
            rows: constant.note.clone(),
        };
        constants.into_iter().map(recorded).collect()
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

impl Record {
    /// One sentence on where the numbers come from.
    pub(super) fn circumstances(&self, has_means: bool) -> String {
        let points = || self.points.iter().chain(&self.ablations);
        let machines = if self.points.is_empty() { &self.ablations } else { &self.points };
        let machines: BTreeSet<_> = machines.iter().map(|point| &point.machine[..]).collect();
        let repeats = points().map(|point| point.runs.len() as u64).filter(|&runs| runs > 0);
        let is_extrapolated = points().any(|point| point.is_extrapolated() == Some(true));
        let place = self.whereabouts(&Vec::from_iter(machines));
        let (least, most) = (repeats.clone().min().unwrap_or(1), repeats.max().unwrap_or(1));
        let count = if least == most { most.to_string() } else { format!("{least} to {most}") };
        let repeats = match most {
            1 => "one run a point".to_owned(),
            _ if has_means => format!("means of {count} repeats with 95% intervals"),
            _ => format!("{count} repeats"),
        };
        let extrapolated =
            if is_extrapolated { ", extrapolated from whole checkpoint cycles" } else { "" };
        let seed = (self.source != Source::Imported).then(|| format!(" seed {};", self.seed));
        let seed = seed.unwrap_or_default();
        format!("{place}{extrapolated}; {repeats};{seed} flushlab {}.", self.version)
    }

    /// Whether runs were measured, but none long enough for a sample over time.
    pub(crate) fn lacks_series(&self) -> bool {
        let runs = || self.points.iter().flat_map(RecordedPoint::measurements);
        runs().next().is_some() && runs().all(|run| run.series.is_empty())
    }

    fn caption(&self) -> Vec<String> {
        let fits = self.fits.iter().filter(|_| self.source == Source::Sim);
        let fits = fits.map(|fit| format!("Fitted on {}: {} = {}.", fit.rows, fit.key, fit.value));
        let inherited =
            self.inherited_fits.iter().map(|fit| format!("{} = {}", fit.key, fit.value));
        let inherited = other_fits(inherited.collect());
        fits.chain(inherited).chain(self.notes.iter().cloned()).collect()
    }

    fn warnings_about(&self, points: &[usize]) -> Vec<String> {
        let all: Vec<&RecordedPoint> = self.points.iter().chain(&self.ablations).collect();
        let runs = points.iter().flat_map(|&index| all[index].measurements());
        BTreeSet::from_iter(runs.flat_map(|run| run.warnings.iter().cloned())).into_iter().collect()
    }

    fn whereabouts(&self, machines: &[&str]) -> String {
        let facts = [("cpu", ""), ("processors", ""), ("filesystem", ""), ("kernel", "kernel ")];
        let facts = facts
            .iter()
            .filter_map(|(name, word)| Some(format!("{word}{}", self.host.get(*name)?)));
        let host = Some(Vec::from_iter(facts).join(", ")).filter(|facts| !facts.is_empty());
        let host = host.as_deref().unwrap_or("this host");
        match self.source {
            Source::Sim => format!("Simulated on {}", machines.join(", ")),
            Source::Native => format!("Measured on {host}"),
            Source::Postgres => format!("Measured with PostgreSQL on {host}"),
            Source::Imported => "Imported".to_owned(),
        }
    }
}
