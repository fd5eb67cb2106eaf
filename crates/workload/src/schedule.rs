//! When transactions arrive, when samples are taken, and when the measurement ends.

use flushlab_settings::{Nanos, SettingError};

use crate::config::{Clients, Run};

/// Syncs and time slices are not shrunk, so shorter samples would vary with single ones.
const SHORTEST_SAMPLE: Nanos = Nanos::millis(20);
pub(crate) const MOST_SAMPLES: u64 = 100_000;
const LOWEST_RATE: f64 = 0.01;

/// A run's timing, at the size at which it really runs.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub(crate) clients: usize,
    /// The transactions that arrive in a second, unless the loop is closed.
    pub(crate) rate: Option<f64>,
    pub(crate) warmup: Nanos,
    /// Whether the warm-up starts only once every thread has woken from the start.
    pub(crate) awaits_wakeups: bool,
    /// Whether a backend's time is cut where the measurement begins and ends, and not at the nearest
    /// end of a transaction. That matters where one transaction may last for the whole run.
    pub(crate) clips_usage: bool,
    /// It does not count if there is a number of `transactions`.
    pub(crate) duration: Nanos,
    pub(crate) transactions: Option<u64>,
    /// The measurement ends early after this many transactions.
    pub(crate) budget: Option<u64>,
    pub(crate) sample_interval: Nanos,
    /// Reported times are multiplied by this.
    pub(crate) shrink: u64,
}

impl Schedule {
    /// `run` has been divided by `shrink` already, and its measurement should take the `expected` time.
    pub fn new(
        clients: &Clients,
        run: &Run,
        shrink: u64,
        expected: Nanos,
    ) -> Result<Self, SettingError> {
        let rate = clients.open_loop_rate();
        if let Some(rate) = rate.filter(|&rate| rate < LOWEST_RATE) {
            let cause = format!("{rate} is below {LOWEST_RATE}; 0 is a closed loop");
            return Err(SettingError::new("workload.rate", cause));
        }
        let finest = Nanos(expected.0.div_ceil(MOST_SAMPLES));
        let sample_interval = match run.sample_interval {
            Some(interval) => (interval / shrink).max(Nanos::millis(1)),
            None => (Nanos::seconds(1) / shrink).max(SHORTEST_SAMPLE).max(finest),
        };
        // Shrinking rounds the interval down.
        if let Some(interval) = run.sample_interval.filter(|_| sample_interval + Nanos(1) < finest)
        {
            let least = finest.0.saturating_mul(shrink).div_ceil(1_000_000);
            let cause = format!(
                "{interval} would give more than {MOST_SAMPLES} samples; use {least}ms or more, or \"auto\""
            );
            return Err(SettingError::new("run.sample_interval", cause));
        }
        Ok(Self {
            clients: clients.clients,
            rate,
            warmup: run.warmup,
            awaits_wakeups: false,
            clips_usage: false,
            duration: run.duration,
            transactions: run.transactions,
            budget: None,
            sample_interval,
            shrink,
        })
    }

    /// The time between two samples.
    pub fn sample_interval(&self) -> Nanos {
        self.sample_interval
    }

    /// How many transactions client `number` has measured before it stops.
    pub fn quota(&self, number: usize) -> u64 {
        let clients = self.clients as u64;
        self.transactions
            .map_or(u64::MAX, |all| all / clients + u64::from((number as u64) < all % clients))
    }
}

impl Clients {
    /// The transactions that arrive in a second, unless the loop is closed.
    pub fn open_loop_rate(&self) -> Option<f64> {
        Some(self.rate).filter(|&rate| rate > 0.0)
    }
}
