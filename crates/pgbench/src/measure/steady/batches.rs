//! The steady state of a run that only reads, by the method of batch means.
//!
//! Such a run has no cycle. Once its caches are full, its time is cut into batches, whose spread
//! gives the interval. Whenever their number has doubled, neighbours are joined. So the batches grow
//! with the run, and a slow drift keeps the interval wide instead of averaging out.

use flushlab_platform::Nanos;
use flushlab_workload::meters::{Reading, SteadyStretch};

use super::margin;
use crate::plan::{Plan, Settling};

/// How often the observer looks whether a batch is complete.
const STEP: Nanos = Nanos::millis(1);

pub(crate) struct Batches {
    precision: f64,
    /// What has to pass before the first batch. Its time counts from the clock's start.
    settling: Settling,
    /// The fewest transactions of a batch.
    size: u64,
    /// Where each batch began.
    starts: Vec<Reading>,
    last_look: Nanos,
}

impl Batches {
    pub(super) fn new(plan: &Plan, precision: f64, first: &Reading) -> Self {
        let Settling { time, transactions } = plan.settling();
        Self {
            precision,
            settling: Settling { time: first.time + time, transactions },
            size: plan.batch_size(),
            starts: Vec::new(),
            last_look: first.time,
        }
    }

    pub(super) fn next_reading(&self) -> Nanos {
        self.last_look + STEP
    }

    /// Calls `begin` when the steady stretch begins.
    pub(super) fn enough(&mut self, now: &Reading, begin: impl FnOnce()) -> Option<SteadyStretch> {
        self.last_look = now.time;
        let done = |reading: &Reading| reading.counters["transactions"];
        let Some(start) = self.starts.last() else {
            if now.time >= self.settling.time && done(now) >= self.settling.transactions {
                self.starts.push(now.clone());
                begin();
            }
            return None;
        };
        if done(now) - done(start) < self.size {
            return None;
        }
        self.starts.push(now.clone());
        let batches = Vec::from_iter(self.starts.windows(2).map(|pair| pair[1].since(&pair[0])));
        if batches.len() < Plan::FEWEST_BATCHES {
            return None;
        }
        if batches.len() == 2 * Plan::FEWEST_BATCHES {
            self.starts = self.starts.drain(..).step_by(2).collect();
            self.size = (done(now) - done(&self.starts[0])) / Plan::FEWEST_BATCHES as u64;
        }
        let margin = margin(&batches);
        (margin <= self.precision).then(|| SteadyStretch { from: self.starts[0].clone(), margin })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many milliseconds a run ends whose throughput is `rate` of its time, if within 2 s.
    fn end_of(rate: impl Fn(u64) -> u64) -> Option<u64> {
        let settling = Settling { time: Nanos::millis(5), transactions: 0 };
        let last_look = Nanos::ZERO;
        let mut batches =
            Batches { precision: 0.005, settling, size: 900, starts: Vec::new(), last_look };
        let mut done = 0;
        (1..2000).find(|&millis| {
            done += rate(millis);
            let counters = [("transactions", done), ("latency_ns", millis * 1_000_000)].into();
            let now =
                Reading { time: Nanos::millis(millis), counters, dirty: None, lag: Nanos::ZERO };
            batches.enough(&now, || ()).is_some()
        })
    }

    #[test]
    fn ends_as_soon_as_the_noise_allows_and_never_in_a_drift() {
        assert_eq!(end_of(|_| 1000), Some(15));
        let noisy = end_of(|millis| 1000 + millis * 7919 % 101);
        assert!(noisy.is_some_and(|end| end > 15), "{noisy:?}");
        assert_eq!(end_of(|millis| 1000 + 10 * millis), None);
    }
}
