//! Doubts about a measurement that only the run itself can raise. Each names a remedy.
//!
//! They hold no figure of the run, so that the same doubt about many points is said once.

use flushlab_measure::Warning;
use flushlab_workload::meters::Reading;

use crate::plan::{Pace, Plan};

const FEWEST_SEGMENTS: f64 = 2.0;

/// `whole` is all that was really measured.
pub(super) fn warnings(plan: &Plan, whole: &Reading) -> impl Iterator<Item = Warning> + use<> {
    let mut warnings = Vec::new();
    if let Some(cause) = plan.distortion_at(Pace::measured(whole)) {
        warnings.push(format!(
            "Shrinking may have changed these figures by more than 5%: {cause}. Set run.shrink \
             lower than the table shows, and compare."
        ));
    }
    // A closed loop's percentiles hardly notice a stall, which delays one transaction a client.
    let segments = whole.counters["wal_bytes"] as f64 / plan.full_segment_size.0 as f64;
    if plan.load.open_loop_rate().is_some()
        && segments < FEWEST_SEGMENTS
        && segments * plan.shrink() as f64 >= FEWEST_SEGMENTS
    {
        warnings.push(
            "The shrunk run logged too little to cross into new segments as often as a full one \
             would, so those stalls are missing from the latencies' tail. Lower run.shrink."
                .to_owned(),
        );
    }
    let failures = (whole.counters["failed_transactions"] > 0).then(Warning::of_failures);
    warnings.into_iter().map(Warning::Other).chain(failures)
}
