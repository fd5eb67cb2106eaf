//! What a run found, for readers: its claims' numbers, and the experiment's answer if they bear it out.

use flushlab_analysis::{Judgement, Verdict};

use crate::report::Report;
use crate::words::Finding;

impl Report {
    /// Each claim's verdict and numbers.
    pub(crate) fn findings(&self) -> impl Iterator<Item = (&Judgement, Finding<'_>)> {
        let claims = self.plan.study.experiment.claims.iter().zip(&self.judgements);
        claims.map(|(claim, judgement)| (judgement, Finding::new(claim, judgement)))
    }

    /// Those of the claims that do not hold.
    pub(crate) fn misses(&self) -> impl Iterator<Item = (&Judgement, Finding<'_>)> {
        self.findings().filter(|(claim, _)| matches!(claim.verdict, Verdict::Fail | Verdict::Miss))
    }

    /// The experiment's answer with this run's numbers, or why this run does not support it.
    ///
    /// The sentence may lean on any claim, so none may fail or go unjudged. A known miss is no
    /// obstacle: the sentence was written with it in view.
    pub(crate) fn answer(&self) -> Option<Result<String, &'static str>> {
        let (experiment, request) = (&self.plan.study.experiment, &self.plan.study.request);
        let answer = experiment.answer.as_ref()?;
        let is_changed = !request.set.is_empty()
            || !experiment.flags.set.is_empty()
            || request.machine.is_some()
            || request.unfitted;
        let mut claims = experiment.claims.iter().zip(&self.judgements);
        let is_unjudged = answer.claims().any(|claim| self.judgements[claim].low.is_none())
            || claims.any(|(claim, judgement)| {
                claim.on.contains(&request.on) && judgement.verdict == Verdict::Skipped
            });
        let obstacles = [
            (request.quick, "A quick run gives no answer, since it judges no claim."),
            (is_changed, "This run gives no answer, since it changes the experiment's set-up."),
            (!self.failed_claims().is_empty(), "This run gives no answer, since a claim failed."),
            (is_unjudged, "This run gives no answer, since it does not judge every claim."),
        ];
        Some(match obstacles.into_iter().find(|(applies, _)| *applies) {
            Some((_, why)) => Err(why),
            None => {
                let findings = Vec::from_iter(self.findings());
                Ok(answer.filled(|claim, part| findings[claim].1.quote(part)))
            }
        })
    }
}
