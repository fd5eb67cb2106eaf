//! The size of a shrunk run's WAL segments.
//!
//! Segments that are divided by the whole shrink keep their number in every cycle, and so their
//! life cycle, but the syncs that go with each one come too often. Segments that keep their size
//! have the right costs, but a run may hold so few that one more or less shows.

use flushlab_platform::Bytes;

use super::distortion::{self, Distortion};
use crate::plan::Plan;

const SMALLEST: Bytes = Bytes::kib(64);
const FEWEST: u64 = 4;

/// The largest size that distorts nothing, since that keeps the tail of latency best. Failing that,
/// the size that distorts least.
pub(super) fn size(plan: &Plan) -> Bytes {
    let full = plan.full_segment_size;
    let keeps_size = plan.shrinking.segments_per_cycle.is_some_and(|count| count > 0);
    let smallest = (full / plan.shrink.next_power_of_two()).max(SMALLEST);
    let halved = |&size: &Bytes| Some(size / 2).filter(|&half| half >= smallest);
    let mut sizes = std::iter::successors(Some(full), halved).filter(|&size| fit(plan, size));
    if keeps_size {
        return sizes.next().unwrap_or(smallest);
    }
    let error = |size: Bytes| {
        let distortions = distortion::of_segments(plan, plan.pace, size);
        distortions.iter().map(Distortion::beyond_tolerance).sum::<f64>()
    };
    sizes.min_by(|&one, &other| error(one).total_cmp(&error(other))).unwrap_or(smallest)
}

/// Whether `checkpoint.max_wal_size` holds enough segments of this size for a life cycle.
pub(super) fn fit(plan: &Plan, size: Bytes) -> bool {
    size * plan.shrink <= plan.full_segment_size || size * FEWEST <= plan.checkpoint.max_wal_size
}
