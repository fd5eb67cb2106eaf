//! The transaction logs of one run, merged over its threads as they are read.
//!
//! Memory grows with the run's intervals and its threads, and not with its transactions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use flushlab_measure::{InputError, Measurement, Sample};
use flushlab_settings::Nanos;
use hdrhistogram::Histogram;

use super::transactions::{Fate, Transaction, TransactionLog};
use super::{MOST_SAMPLES, known, sample, steadiness};

/// With five digits, every latency up to 262 ms is kept to the microsecond.
const DIGITS: u8 = 5;
const DIGITS_OF_AN_INTERVAL: u8 = 3;
const DIGITS_SAVED: u8 = 2;
const MOST_CLIENTS: usize = 1 << 20;

#[derive(Debug)]
pub struct Timeline {
    pub columns: usize,
    /// The lowest and highest number among each client's transactions.
    pub clients: BTreeMap<u32, (u64, u64)>,
    pub skipped: u64,
    pub failed: u64,
    /// The sums of the seventh and eighth column.
    pub further: [u128; 2],
    pub whole: Totals,
    latencies: Histogram<u64>,
    /// When the first transaction started and the last one ended.
    start_us: u64,
    end_us: u64,
    /// Where interval 0 starts.
    origin_us: u64,
    step_us: u64,
    intervals: BTreeMap<i64, Interval>,
    /// The latest interval, and its latencies so far.
    open: (i64, Histogram<u64>),
}

/// Of completed transactions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub count: u64,
    pub least_us: Option<u64>,
    pub longest_us: Option<u64>,
    sum_us: u128,
    seventh: u128,
}

#[derive(Clone, Copy, Debug, Default)]
struct Interval {
    totals: Totals,
    /// The median and the 99th percentile. Unknown if rows came out of order.
    percentiles_us: Option<[u64; 2]>,
}

impl Timeline {
    pub fn merge(logs: &mut [TransactionLog], step: Nanos) -> Result<Self, InputError> {
        let mut heads = BinaryHeap::new();
        for (index, log) in logs.iter_mut().enumerate() {
            heads.extend(log.next()?.map(|row| Reverse((row, index))));
        }
        let origin_us = heads.iter().map(|Reverse((row, _))| start_of(row)).min().unwrap_or(0);
        let mut timeline = Self::new(origin_us, (step.0 / 1000).max(1));
        while let Some(Reverse((row, index))) = heads.pop() {
            let log = &mut logs[index];
            timeline.add(&row).map_err(|cause| log.lines.error(cause))?;
            heads.extend(log.next()?.map(|row| Reverse((row, index))));
        }
        timeline.close_interval();
        Ok(timeline)
    }

    fn new(origin_us: u64, step_us: u64) -> Self {
        Self {
            columns: 0,
            clients: BTreeMap::new(),
            skipped: 0,
            failed: 0,
            further: [0; 2],
            whole: Totals::default(),
            latencies: histogram(DIGITS),
            start_us: origin_us,
            end_us: origin_us,
            origin_us,
            step_us,
            intervals: BTreeMap::new(),
            open: (0, histogram(DIGITS_OF_AN_INTERVAL)),
        }
    }

    fn add(&mut self, row: &Transaction) -> Result<(), String> {
        if self.columns != 0 && self.columns != row.columns() {
            return Err("this row has other columns than the run's other logs".to_owned());
        }
        self.columns = row.columns();
        (self.start_us, self.end_us) =
            (self.start_us.min(start_of(row)), self.end_us.max(row.end_us));
        if (self.end_us - self.start_us) / self.step_us > MOST_SAMPLES as u64 {
            let step = Nanos::micros(self.step_us);
            return Err(format!(
                "the log spans more than {MOST_SAMPLES} intervals of {step}; choose a longer --interval"
            ));
        }
        let numbers = self.clients.entry(row.client).or_insert((row.number, row.number));
        *numbers = (numbers.0.min(row.number), numbers.1.max(row.number));
        if self.clients.len() > MOST_CLIENTS {
            return Err(format!("the log has more than {MOST_CLIENTS} clients"));
        }
        for (sum, value) in self.further.iter_mut().zip(row.further) {
            *sum += u128::from(value.unwrap_or(0));
        }
        match row.fate {
            Fate::Skipped => self.skipped += 1,
            Fate::Failed => self.failed += 1,
            Fate::Completed { latency_us } => self.complete(row, latency_us),
        }
        Ok(())
    }

    fn complete(&mut self, row: &Transaction, latency_us: u64) {
        let index = (row.end_us as i64 - self.origin_us as i64).div_euclid(self.step_us as i64);
        if index > self.open.0 {
            self.close_interval();
            self.open.0 = index;
        }
        let interval = self.intervals.entry(index).or_default();
        interval.totals.add(latency_us, row.further[0]);
        self.whole.add(latency_us, row.further[0]);
        self.latencies += latency_us;
        if index == self.open.0 {
            self.open.1 += latency_us;
        } else {
            interval.percentiles_us = None;
        }
    }

    fn close_interval(&mut self) {
        let (index, latencies) = &mut self.open;
        if let Some(interval) = self.intervals.get_mut(index) {
            let longest = interval.totals.longest_us.unwrap_or(0);
            let percentile = |quantile| latencies.value_at_quantile(quantile).min(longest);
            interval.percentiles_us = Some([0.5, 0.99].map(percentile));
        }
        latencies.reset();
    }

    pub(crate) fn rows(&self) -> u64 {
        self.whole.count + self.skipped + self.failed
    }

    /// Whether the clients' numbers have gaps, as `--sampling-rate` leaves them.
    pub(crate) fn is_sampled(&self) -> bool {
        let numbered: f64 = self.clients.values().map(|(first, last)| (last - first) as f64).sum();
        numbered > 1.01 * self.rows() as f64
    }

    /// By nearest rank, over the completed transactions.
    pub(crate) fn percentile_us(&self, quantile: f64) -> Option<u64> {
        self.whole.longest_us.map(|longest| self.latencies.value_at_quantile(quantile).min(longest))
    }

    /// `has_lag` says that the seventh column is the schedule lag.
    pub fn measurement(&self, has_lag: bool) -> Measurement {
        let mut measurement = Measurement::default();
        measurement.series = self.series(has_lag);
        let percentile = |quantile| self.percentile_us(quantile).map(in_ms);
        measurement.metrics = known(self.whole.figures(self.end_us - self.start_us, has_lag));
        measurement.metrics.extend(known([
            ("latency_p50_ms", percentile(0.5)),
            ("latency_p99_ms", percentile(0.99)),
            ("latency_p999_ms", percentile(0.999)),
        ]));
        measurement.metrics.extend(steadiness(&measurement.series));
        measurement.counters.insert("transactions".to_owned(), self.whole.count);
        let mut saved = histogram(DIGITS_SAVED);
        saved += &self.latencies;
        let buckets = saved.iter_recorded();
        measurement.latency_histogram =
            buckets.map(|b| (b.value_iterated_to() * 1000, b.count_at_value())).collect();
        measurement
    }

    /// An interval at either end counts if the run covers half of it.
    fn series(&self, has_lag: bool) -> Vec<Sample> {
        let (origin, step) = (self.origin_us as i64, self.step_us as i64);
        let (start, end) = (self.start_us as i64 - origin, self.end_us as i64 - origin);
        let first = start.div_euclid(step);
        let interval = |index: i64| {
            let covered = end.min((index + 1) * step) - start.max(index * step);
            let interval = self.intervals.get(&index).copied().unwrap_or_default();
            let percentile = |which: usize| interval.percentiles_us.map(|us| in_ms(us[which]));
            let percentiles =
                [("latency_p50_ms", percentile(0)), ("latency_p99_ms", percentile(1))];
            let figures = interval.totals.figures(covered as u64, has_lag);
            let time_s = ((index + 1) * step - start) as f64 / 1e6;
            (2 * covered >= step).then(|| sample(time_s, figures.into_iter().chain(percentiles)))
        };
        (first..=end.div_euclid(step)).filter_map(interval).collect()
    }
}

impl Totals {
    fn add(&mut self, latency_us: u64, seventh: Option<u64>) {
        self.count += 1;
        self.sum_us += u128::from(latency_us);
        self.seventh += u128::from(seventh.unwrap_or(0));
        self.least_us = Some(self.least_us.map_or(latency_us, |least| least.min(latency_us)));
        self.longest_us = self.longest_us.max(Some(latency_us));
    }

    pub(crate) fn mean_us(&self) -> f64 {
        self.sum_us as f64 / self.count as f64
    }

    fn figures(&self, span_us: u64, has_lag: bool) -> [(&'static str, Option<f64>); 4] {
        let count = self.count as f64;
        [
            ("tps", Some(count * 1e6 / span_us as f64)),
            ("latency_mean_ms", Some(self.mean_us() / 1e3)),
            ("latency_max_ms", self.longest_us.map(in_ms)),
            ("schedule_lag_mean_ms", has_lag.then(|| self.seventh as f64 / count / 1e3)),
        ]
    }
}

fn start_of(row: &Transaction) -> u64 {
    match row.fate {
        Fate::Completed { latency_us } => row.end_us - latency_us,
        _ => row.end_us,
    }
}

fn histogram(digits: u8) -> Histogram<u64> {
    Histogram::new(digits).expect("up to five digits are allowed")
}

fn in_ms(micros: u64) -> f64 {
    micros as f64 / 1e3
}
