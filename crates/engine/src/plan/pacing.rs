//! How often transactions arrive and samples are taken.

use flushlab_settings::{Nanos, SettingError};

use super::Plan;

/// Syncs and time slices are not shrunk, so shorter samples would vary with single ones.
const SHORTEST_SAMPLE: Nanos = Nanos::millis(20);
const MOST_SAMPLES: u64 = 100_000;
const LOWEST_RATE: f64 = 0.01;

impl Plan {
    /// The transactions that arrive in a second, unless the loop is closed.
    pub(crate) fn rate(&self) -> Option<f64> {
        Some(self.workload.rate).filter(|&rate| rate > 0.0)
    }

    pub(crate) fn sample_interval(&self) -> Nanos {
        match self.run.sample_interval {
            Some(interval) => (interval / self.shrink).max(Nanos::millis(1)),
            None => (Nanos::seconds(1) / self.shrink).max(SHORTEST_SAMPLE).max(self.finest_step()),
        }
    }

    fn finest_step(&self) -> Nanos {
        Nanos((self.expected_time() - self.run.warmup).0.div_ceil(MOST_SAMPLES))
    }

    /// Checks the plan as it will really run.
    pub(super) fn check_pacing(self) -> Result<Self, SettingError> {
        if let Some(rate) = self.rate().filter(|&rate| rate < LOWEST_RATE) {
            let cause = format!("{rate} is below {LOWEST_RATE}; 0 is a closed loop");
            return Err(SettingError::new("workload.rate", cause));
        }
        // Shrinking rounds the interval down.
        let is_too_fine = self.sample_interval() + Nanos(1) < self.finest_step();
        if let Some(interval) = self.run.sample_interval.filter(|_| is_too_fine) {
            let least = self.finest_step().0.saturating_mul(self.shrink).div_ceil(1_000_000);
            let cause = format!(
                "{interval} would give more than {MOST_SAMPLES} samples; use {least}ms or more, or \"auto\""
            );
            return Err(SettingError::new("run.sample_interval", cause));
        }
        Ok(self)
    }
}
