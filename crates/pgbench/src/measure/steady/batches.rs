//! The steady state of a run that only reads, by the method of batch means.
//!
//! Such a run has no cycle, so its time is cut into batches, whose spread gives an interval. It has
//! settled when its caches are full and its last few batches agree. Batches grow with the run, so
//! that noise averages out of them and a slow drift does not.

use flushlab_platform::Nanos;
use flushlab_workload::meters::{Reading, SteadyStretch};

use super::margin;
use crate::plan::{Plan, Settling};

/// So many batches must agree within so many times the precision.
const AGREEING: usize = 4;
const SLACK: f64 = 3.0;

pub(crate) struct Batches {
    precision: f64,
    /// The least that has to pass, if it has not settled yet. The time is the clock's.
    settling: Option<Settling>,
    /// The fewest transactions of a batch.
    size: u64,
    /// Where each batch began: those of the steady stretch, or before it the last few.
    starts: Vec<Reading>,
    last_look: Nanos,
    /// How often to look whether a batch is complete, if the samples are too rare for that.
    step: Option<Nanos>,
}

impl Batches {
    pub(super) fn new(plan: &Plan, precision: f64, first: &Reading) -> Self {
        let Settling { time, transactions } = plan.settling();
        Self {
            precision,
            settling: Some(Settling { time: first.time + time, transactions }),
            size: plan.batch_size(),
            starts: vec![first.clone()],
            last_look: first.time,
            step: plan.batch_step(),
        }
    }

    pub(super) fn next_reading(&self) -> Option<Nanos> {
        Some(self.last_look + self.step?)
    }

    /// Calls `begin` when the steady stretch begins.
    pub(super) fn enough(&mut self, now: &Reading, begin: impl FnOnce()) -> Option<SteadyStretch> {
        self.last_look = now.time;
        if done(now) - done(self.starts.last()?) < self.size {
            return None;
        }
        self.starts.push(now.clone());
        let batches = Vec::from_iter(self.starts.windows(2).map(|pair| pair[1].since(&pair[0])));
        let margin = margin(&batches);
        if let Some(least) = &self.settling {
            let agree = batches.len() == AGREEING && margin <= SLACK * self.precision;
            self.size = self.size.max(done(now) / Plan::FEWEST_BATCHES as u64);
            if agree && now.time >= least.time && done(now) >= least.transactions {
                (self.settling, self.starts) = (None, vec![now.clone()]);
                begin();
            } else if batches.len() == AGREEING {
                self.starts.remove(0);
            }
            return None;
        }
        if batches.len() == 2 * Plan::FEWEST_BATCHES {
            self.starts = self.starts.drain(..).step_by(2).collect();
            self.size = (done(now) - done(&self.starts[0])) / Plan::FEWEST_BATCHES as u64;
        }
        let is_sure = batches.len() >= Plan::FEWEST_BATCHES && margin <= self.precision;
        is_sure.then(|| SteadyStretch { from: self.starts[0].clone(), margin })
    }
}

fn done(reading: &Reading) -> u64 {
    reading.counters["transactions"]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(millis: u64, done: u64) -> Reading {
        let counters = [("transactions", done), ("latency_ns", millis * 1_000_000)].into();
        Reading { time: Nanos::millis(millis), counters, dirty: None, lag: Nanos::ZERO }
    }

    /// The steady stretch in milliseconds, within 2 s of a run that has this `rate` in each.
    fn stretch(rate: impl Fn(u64) -> u64) -> Option<(u64, u64)> {
        let mut batches = Batches {
            precision: 0.005,
            settling: Some(Settling { time: Nanos::millis(5), transactions: 0 }),
            size: 900,
            starts: vec![reading(0, 0)],
            last_look: Nanos::ZERO,
            step: None,
        };
        let mut done = 0;
        (1..2000).find_map(|millis| {
            done += rate(millis);
            let steady = batches.enough(&reading(millis, done), || ())?;
            Some((steady.from.time.0 / 1_000_000, millis))
        })
    }

    #[test]
    fn ends_as_soon_as_the_noise_allows() {
        assert_eq!(stretch(|_| 1000), Some((5, 15)));
        let noisy = stretch(|millis| 1000 + millis * 7919 % 101);
        assert!(noisy.is_some_and(|(_, end)| end > 15), "{noisy:?}");
    }

    #[test]
    fn waits_out_a_transient_and_never_ends_in_a_drift() {
        let fading = stretch(|millis| 1000 + 50 * 30u64.saturating_sub(millis));
        assert!(fading.is_some_and(|(from, _)| from > 30), "{fading:?}");
        assert_eq!(stretch(|millis| 1000 + 10 * millis), None);
    }
}
