//! Results with their verdicts: what every table, figure and file is made from.

use std::ops::Deref;

use flushlab_analysis::{Accuracy, Judgement, Verdict};
use flushlab_lab::{Plan, Results};
use flushlab_measure::Source;

/// An experiment's results, judged. It prints as tables and verdicts for a terminal.
#[derive(Debug)]
pub struct Report {
    results: Results,
    /// One for each claim.
    pub(crate) judgements: Vec<Judgement>,
    pub(crate) accuracy: Vec<Accuracy>,
}

impl Report {
    /// Holds the results to the experiment's claims, and to its published figures.
    pub fn new(results: Results) -> Self {
        let study = &results.plan.study;
        let claims = study.experiment.claims.iter().zip(&study.checks);
        let judgements =
            claims.map(|(claim, check)| Judgement::new(claim, check, &results)).collect();
        let metrics = results.shown_metrics();
        let accuracy =
            metrics.iter().filter_map(|metric| Accuracy::new(metric, &results)).collect();
        Self { results, judgements, accuracy }
    }

    pub(crate) fn into_plan(self) -> Plan {
        self.results.plan
    }

    /// The ids of the claims that failed without being declared known misses.
    pub fn failed_claims(&self) -> Vec<String> {
        let failed = self.judgements.iter().filter(|claim| claim.verdict == Verdict::Fail);
        failed.map(|claim| claim.id.clone()).collect()
    }
}

impl Deref for Report {
    type Target = Results;

    fn deref(&self) -> &Results {
        &self.results
    }
}

/// How figures and tables speak of a source.
pub(crate) fn drawn(source: Source) -> flushlab_charts::Source {
    match source {
        Source::Sim => flushlab_charts::Source::Simulated,
        Source::Native | Source::Postgres | Source::Imported => flushlab_charts::Source::Measured,
    }
}
