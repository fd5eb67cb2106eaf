//! Doubts about a measurement that only the run itself can raise. Each names a remedy.
//!
//! They hold no figure of the run, so that the same doubt about many points is said once.

use super::observer::Reading;
use crate::plan::Plan;

const FEWEST_SEGMENTS: f64 = 2.0;
/// Clients have fallen behind if they end with this part of their schedule still to run, and with
/// more transactions each than chance would leave waiting.
const BACKLOG_SHARE: f64 = 0.02;
const BACKLOG_PER_THREAD: f64 = 10.0;

/// `whole` is all that was really measured.
pub(super) fn warnings(plan: &Plan, whole: &Reading) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(cause) = plan.distortion_at(whole.pace()) {
        warnings.push(format!(
            "Shrinking may have changed these figures by more than 5%: {cause}. Set run.shrink \
             lower than the table shows, and compare."
        ));
    }
    // A closed loop's percentiles hardly notice a stall, which delays one transaction a client.
    let segments = whole.counters["wal_bytes"] as f64 / plan.full_segment_size.0 as f64;
    if plan.rate().is_some()
        && segments < FEWEST_SEGMENTS
        && segments * plan.shrink() as f64 >= FEWEST_SEGMENTS
    {
        warnings.push(
            "The shrunk run logged too little to cross into new segments as often as a full one \
             would, so those stalls are missing from the latencies' tail. Lower run.shrink."
                .to_owned(),
        );
    }
    let backlog = whole.lag.as_seconds() * plan.workload.rate;
    if whole.lag > whole.time.scaled(BACKLOG_SHARE)
        && backlog > BACKLOG_PER_THREAD * plan.stopwatches() as f64
    {
        warnings.push(
            "The server did not sustain workload.rate: the clients ended far behind their schedule, \
             so the latencies are a backlog's, and depend on the run's length and shrink. Lower \
             workload.rate, or add clients."
                .to_owned(),
        );
    }
    warnings
}
