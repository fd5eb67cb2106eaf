//! Turning what was measured into figures at full scale.
//!
//! An extrapolated run stands for its whole duration, as one that runs to its end does: its settling
//! counts once, and its steady stretch as many times as it would fit into the rest.

use std::io;

use flushlab_measure::{Measurement, Wait, Warning};
use flushlab_platform::Usage;

use super::meter::scaled;
use super::observer::{Observation, Reading, SteadyStretch};
use super::{ByStage, series};
use crate::hardware::Clock;
use crate::meters::{Latencies, Work};

const PERCENTILES: [(f64, &str); 3] =
    [(0.5, "latency_p50_ms"), (0.99, "latency_p99_ms"), (0.999, "latency_p999_ms")];
const OTHERS: [&str; 7] = [
    "latency_stddev_ms",
    "latency_max_ms",
    "schedule_lag_max_ms",
    "cpu_us_per_txn",
    "io_threads_cpu_us_per_txn",
    "minor_faults_per_txn",
    "major_faults_per_txn",
];
/// Clients have fallen behind if they end with this part of their schedule still to run, and with
/// more transactions each than chance would leave waiting.
const BACKLOG_SHARE: f64 = 0.02;
const BACKLOG_PER_THREAD: f64 = 10.0;

/// The name of every metric that [`Observation::measurement`] may give.
pub(crate) fn metrics() -> impl Iterator<Item = &'static str> {
    OTHERS.into_iter().chain(series::metrics()).chain(PERCENTILES.map(|(_, name)| name))
}

impl Observation {
    /// All that was really measured.
    pub fn whole(&self) -> Reading {
        self.last.since(&self.first)
    }

    /// The reading at the end of the settling, which is the last one unless the run is extrapolated.
    pub fn settled(&self) -> &Reading {
        self.steady.as_ref().map_or(&self.last, |steady| &steady.from)
    }

    /// How many times the steady stage counts.
    pub fn steady_weight(&self) -> f64 {
        let Some(SteadyStretch { from, .. }) = &self.steady else { return 1.0 };
        let rest = self.schedule.duration - (from.time - self.first.time);
        rest.0 as f64 / (self.last.time - from.time).0 as f64
    }

    /// A counter's growth over the time that the run stands for.
    pub fn total(&self, counter: &str) -> Option<f64> {
        let growth = |from: &Reading, to: &Reading| {
            Some(to.counters.get(counter)?.saturating_sub(*from.counters.get(counter)?) as f64)
        };
        Some(
            growth(&self.first, self.settled())?
                + self.steady_weight() * growth(self.settled(), &self.last)?,
        )
    }

    /// The time that the run stands for, before any shrink is undone.
    pub fn seconds(&self) -> f64 {
        let settling = self.settled().time - self.first.time;
        let steady = self.last.time - self.settled().time;
        settling.as_seconds() + self.steady_weight() * steady.as_seconds()
    }

    /// Each thread's stages, with the number of times that they count.
    pub fn weighted<T>(&self, threads: Vec<ByStage<T>>) -> Vec<(T, f64)> {
        threads.into_iter().flat_map(|stages| stages.weighted(self.steady_weight())).collect()
    }

    /// The figures that every workload with clients has.
    pub fn measurement<T>(
        &self,
        clock: Clock,
        latencies: Vec<ByStage<Latencies>>,
        work: &[(Work<T>, f64)],
    ) -> io::Result<Measurement> {
        let whole = self.whole();
        if whole.counters["transactions"] == 0 {
            return Err(io::Error::other(
                "no transaction ended during the measurement; lengthen run.duration, or lower run.shrink",
            ));
        }
        let mut measurement = Measurement::default();
        measurement.series = series::intervals(self);
        measurement.extrapolated = self.steady.is_some();
        measurement.margin =
            self.steady.as_ref().map(|steady| steady.margin).filter(|margin| margin.is_finite());
        measurement.warnings.extend(self.backlog(&whole));
        measurement
            .counters
            .extend(whole.counters.iter().map(|(&name, &count)| (name.to_owned(), count)));
        measurement.counters.insert("elapsed_ns".to_owned(), whole.time.0);
        measurement.metrics = series::rates(self.seconds(), |counter| self.total(counter));
        if let Some((time, transactions)) =
            self.total("io_threads_cpu_ns").zip(self.total("transactions"))
        {
            measurement.set_ratio("io_threads_cpu_us_per_txn", time / 1e3, transactions);
        }
        add_latencies(
            &mut measurement,
            self.schedule.rate.is_some(),
            self.weighted(latencies).into_iter(),
        );
        add_usage(&mut measurement, clock, work);

        let steady_start =
            ((self.settled().time - self.first.time) * self.schedule.shrink).as_seconds();
        let weight = |time_s| if time_s > steady_start { self.steady_weight() } else { 1.0 };
        measurement.metrics.extend(series::summaries(&measurement.series, weight));
        Ok(measurement)
    }

    fn backlog(&self, whole: &Reading) -> Option<Warning> {
        let backlog = whole.lag.as_seconds() * self.schedule.rate?;
        let is_behind = whole.lag > whole.time.scaled(BACKLOG_SHARE)
            && backlog > BACKLOG_PER_THREAD * self.stopwatches as f64;
        is_behind.then(|| Warning::Other(
            "The server did not sustain workload.rate: the clients ended far behind their schedule, \
             so the latencies are a backlog's, and depend on the run's length and shrink. Lower \
             workload.rate, or add clients."
                .to_owned(),
        ))
    }
}

fn add_latencies(
    measurement: &mut Measurement,
    is_open_loop: bool,
    parts: impl Iterator<Item = (Latencies, f64)>,
) {
    let Latencies { mut histogram, mut longest, mut longest_lag } = Latencies::default();
    // What rounding takes from one bucket goes to the next, so that thin tails keep their weight.
    let mut owed = 0.0;
    for (part, weight) in parts {
        for bucket in part.histogram.iter_recorded() {
            owed += weight * bucket.count_at_value() as f64;
            let count = owed.round() as u64;
            owed -= count as f64;
            histogram
                .record_n(bucket.value_iterated_to(), count)
                .expect("the histogram grows as needed");
        }
        longest = longest.max(part.longest);
        longest_lag = longest_lag.max(part.longest_lag);
    }
    if histogram.is_empty() {
        return;
    }
    for (quantile, name) in PERCENTILES {
        let middle = histogram.median_equivalent(histogram.value_at_quantile(quantile));
        measurement.set_ratio(name, middle.min(longest.0) as f64, 1e6);
    }
    measurement.set_ratio("latency_stddev_ms", histogram.stdev(), 1e6);
    measurement.set_ratio("latency_max_ms", longest.0 as f64, 1e6);
    if is_open_loop {
        measurement.set_ratio("schedule_lag_max_ms", longest_lag.0 as f64, 1e6);
    }
    measurement.latency_histogram = (histogram.iter_recorded())
        .map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
        .collect();
}

/// Adds the backends' CPU time, faults and waits.
fn add_usage<T>(measurement: &mut Measurement, clock: Clock, parts: &[(Work<T>, f64)]) {
    let sum = |of: fn(&Work<T>) -> u64| -> f64 {
        parts.iter().map(|(work, weight)| weight * of(work) as f64).sum()
    };
    let transactions = sum(|work| work.transactions);
    measurement.set_ratio("cpu_us_per_txn", sum(|work| work.usage.cpu.0) / 1e3, transactions);
    measurement.set_ratio(
        "minor_faults_per_txn",
        sum(|work| work.usage.minor_faults),
        transactions,
    );
    measurement.set_ratio(
        "major_faults_per_txn",
        sum(|work| work.usage.major_faults),
        transactions,
    );

    let really_run: u64 = parts.iter().map(|(work, _)| work.transactions).sum();
    measurement.counters.insert("backend_transactions".to_owned(), really_run);
    let share_run = really_run as f64 / transactions.max(1.0);
    let mut usage = Usage::default();
    parts.iter().for_each(|(work, weight)| usage.add(&scaled(&work.usage, weight * share_run)));
    let all: u64 = usage.waits.iter().map(|wait| wait.total.0).sum();
    let us_per_txn = |nanos: u64| nanos as f64 / 1e3 / really_run as f64;
    let waits = usage.waits.iter().filter(|time| time.total.0 > 0 && really_run > 0);
    measurement.waits.extend(waits.map(|time| Wait {
        wait_event_type: time.event.class().name().to_owned(),
        wait_event: time.event.name().to_owned(),
        share: time.total.0 as f64 / all as f64,
        us_per_txn: us_per_txn(time.total.0),
        run_queue_us_per_txn: (clock == Clock::Simulated).then(|| us_per_txn(time.run_queue.0)),
    }));
}
