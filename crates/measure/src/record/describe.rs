//! What tables and captions say about where a record's numbers come from.

use std::collections::BTreeSet;

use crate::record::{Record, RecordedPoint};
use crate::target::Source;

impl Record {
    /// One sentence on where the numbers come from.
    pub fn circumstances(&self, has_means: bool) -> String {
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
        let extrapolated = match points().filter_map(RecordedPoint::margin).reduce(f64::max) {
            Some(margin) => format!(
                ", extrapolated from steady stretches with a margin of at most {:.1}%",
                (margin * 1e3).ceil() / 10.0
            ),
            None if is_extrapolated => ", extrapolated from whole checkpoint cycles".to_owned(),
            None => String::new(),
        };
        let seed = (self.source != Source::Imported).then(|| format!(" seed {};", self.seed));
        let seed = seed.unwrap_or_default();
        format!("{place}{extrapolated}; {repeats};{seed} flushlab {}.", self.version)
    }

    /// Whether runs were measured, but none long enough for a sample over time.
    pub fn lacks_series(&self) -> bool {
        let runs = || self.points.iter().flat_map(RecordedPoint::measurements);
        runs().next().is_some() && runs().all(|run| run.series.is_empty())
    }

    /// The warnings of these points, each once.
    pub fn warnings_about(&self, points: &[usize]) -> Vec<String> {
        let all: Vec<&RecordedPoint> = self.points.iter().chain(&self.ablations).collect();
        let runs = points.iter().flat_map(|&index| all[index].measurements());
        BTreeSet::from_iter(runs.flat_map(|run| run.warnings.iter().cloned().map(String::from)))
            .into_iter()
            .collect()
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
