//! How much log to keep after a checkpoint: enough segments to reach the end of the next one.

use std::io;
use std::ops::RangeInclusive;

use flushlab_platform::{Bytes, Platform};

use crate::Lsn;
use crate::log::Log;
use crate::lsn::Geometry;
use crate::path::Retention;

/// Kept on top of the estimate, as in PostgreSQL.
const MARGIN: f64 = 1.1;

/// The log is flushed up to `redo`.
pub(crate) fn apply<P: Platform>(
    log: &Log<P>,
    redo: Lsn,
    wal_size: RangeInclusive<Bytes>,
    completion_target: f64,
) -> io::Result<()> {
    let geometry = log.format.geometry;
    let distance = log.distance.lock().observe(redo);
    let expected = distance.scaled((1.0 + completion_target) * MARGIN);
    // The byte before the redo pointer is kept too. So the oldest segment always starts with a
    // durable header, from which a restart learns where it is.
    let last_obsolete = Lsn(geometry.before_header(redo).0.saturating_sub(1));
    let needed_from = if log.options.keep_segments { Lsn::ZERO } else { last_obsolete };
    let retention = Retention {
        needed_from: geometry.segment_start(geometry.segment_of(needed_from)),
        inserted: log.inserts.reserved(),
        wanted_until: wanted_until(geometry, redo, expected, wal_size),
    };
    log.segments.retain(&retention).inspect_err(|error| log.poison(error))
}

fn wanted_until(
    geometry: Geometry,
    redo: Lsn,
    expected: Bytes,
    wal_size: RangeInclusive<Bytes>,
) -> Lsn {
    let segment_size = geometry.segment_size().0;
    let by_limit = |size: &Bytes| geometry.segment_of(redo) + size.0 / segment_size;
    let by_estimate = redo.0.saturating_add(expected.0).div_ceil(segment_size) + 1;
    let segment = by_estimate.max(by_limit(wal_size.start())).min(by_limit(wal_size.end()));
    geometry.segment_start(segment.min(geometry.segment_of(Lsn::LIMIT)))
}

/// An estimate of the log written from one checkpoint to the next.
pub(crate) struct Distance {
    last_redo: Lsn,
    estimate: Bytes,
}

impl Distance {
    pub(crate) fn starting_at(redo: Lsn) -> Self {
        Self { last_redo: redo, estimate: Bytes::ZERO }
    }

    /// It rises at once and falls slowly, so a bursty load finds its segments ready.
    fn observe(&mut self, redo: Lsn) -> Bytes {
        let sample = redo - self.last_redo;
        self.last_redo = redo;
        self.estimate = sample.max(self.estimate.scaled(0.9) + sample.scaled(0.1));
        self.estimate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_rises_at_once_and_falls_by_a_tenth_of_the_gap() {
        let mut distance = Distance::starting_at(Lsn(0));
        let estimates = [1000, 1500, 4500].map(|redo| distance.observe(Lsn(redo)).0);
        assert_eq!(estimates, [1000, 950, 3000]);
    }

    #[test]
    fn the_estimate_counts_only_between_the_limits() {
        let geometry = Geometry::new(Bytes::mib(16));
        let redo = geometry.segment_start(10).after(40);
        let segments = |expected| {
            let limits = Bytes::mib(80)..=Bytes::mib(1024);
            geometry.segment_of(wanted_until(geometry, redo, Bytes::mib(expected), limits)) - 10
        };
        assert_eq!([segments(0), segments(152), segments(5000)], [5, 11, 64]);
    }
}
