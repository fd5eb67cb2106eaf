//! The log of `pgbench --aggregate-interval`: one file for each thread.

use std::collections::BTreeMap;

use flushlab_measure::{InputError, Measurement};

use super::transactions::EPOCHS;
use super::{MOST_SAMPLES, known, sample, steadiness};
use crate::lines::Lines;

/// The logs of one run, merged over its threads.
#[derive(Debug, Default)]
pub(crate) struct Aggregate {
    pub rows: u64,
    pub columns: usize,
    /// By their start, in seconds since 1970.
    pub intervals: BTreeMap<u64, Interval>,
    /// Whether a last line broke off.
    pub is_cut: bool,
    step_s: Option<u64>,
}

/// Counts are floats too, since the sums are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Interval {
    pub transactions: f64,
    pub skipped: f64,
    pub failed: f64,
    pub latency_us: f64,
    pub longest_us: f64,
    lag_us: f64,
}

impl Aggregate {
    /// A row's start, its figures and its number of columns.
    pub(crate) fn parse(line: &str) -> Option<(u64, Interval, usize)> {
        let mut words = line.split_ascii_whitespace();
        let start = words.next()?.parse().ok().filter(|start| EPOCHS.contains(start))?;
        let whole = |word: &str| word.parse::<u128>().ok().map(|number| number as f64);
        let cells: Vec<f64> = words.map(whole).collect::<Option<_>>()?;
        let [count, latency_us, _, _, longest_us, ref rest @ ..] = cells[..] else { return None };
        // Through version 14, lags and skips have columns only if asked for, and skips are counted in.
        let (transactions, lag_us, skipped, failed) = match *rest {
            [] => (count, 0.0, 0.0, 0.0),
            [skipped] => (count - skipped, 0.0, skipped, 0.0),
            [lag, _, _, _] => (count, lag, 0.0, 0.0),
            [lag, _, _, _, skipped] => (count - skipped, lag, skipped, 0.0),
            [lag, _, _, _, skipped, _, _, serialization, deadlock] => {
                (count, lag, skipped, serialization + deadlock)
            }
            _ => return None,
        };
        let interval = Interval { transactions, skipped, failed, latency_us, longest_us, lag_us };
        (transactions >= 0.0).then_some((start, interval, cells.len() + 1))
    }

    pub(crate) fn add(&mut self, lines: &mut Lines) -> Result<(), InputError> {
        let mut previous = None;
        while let Some(line) = lines.next()? {
            let row = Self::parse(&line).filter(|row| self.columns == 0 || self.columns == row.2);
            let Some((start, interval, columns)) = row else {
                if !line.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
                    continue;
                } else if !lines.is_whole && lines.next()?.is_none() {
                    self.is_cut = true;
                    break;
                }
                return Err(lines.error("this is not a row of an aggregate log, as the others are"));
            };
            let step =
                previous.replace(start).filter(|&last| last < start).map(|last| start - last);
            self.step_s = step.into_iter().chain(self.step_s).min();
            self.rows += 1;
            self.columns = columns;
            self.intervals.entry(start).or_default().add(&interval);
            if self.intervals.len() > MOST_SAMPLES {
                return Err(lines.error(format!("the limit is {MOST_SAMPLES} intervals")));
            }
        }
        Ok(())
    }

    pub(crate) fn total(&self) -> Interval {
        let mut total = Interval::default();
        self.intervals.values().for_each(|interval| total.add(interval));
        total
    }

    /// The first interval starts on a whole second before the run does, so it gives no rate.
    pub(crate) fn measurement(&self) -> Measurement {
        let origin = self.intervals.keys().next().copied().unwrap_or(0);
        let (step, total) = (self.step_s.unwrap_or(1), self.total());
        // Threads may start in different seconds.
        let mut merged = BTreeMap::<u64, Interval>::new();
        for (start, interval) in &self.intervals {
            merged.entry((start - origin + (step - 1) / 2) / step).or_default().add(interval);
        }
        let mut measurement = Measurement::default();
        for (&index, interval) in &merged {
            let rate = (index > 0).then(|| interval.transactions / step as f64);
            let own = [("tps", rate), ("transactions", Some(interval.transactions))];
            let figures = own.into_iter().chain(interval.latencies());
            measurement.series.push(sample(((index + 1) * step) as f64, figures));
        }
        let rated: f64 = merged.values().skip(1).map(|interval| interval.transactions).sum();
        let tps = rated / (merged.len().saturating_sub(1) as u64 * step) as f64;
        measurement.metrics = known([("tps", Some(tps))].into_iter().chain(total.latencies()));
        measurement.metrics.extend(steadiness(&measurement.series));
        measurement.counters.insert("transactions".to_owned(), total.transactions as u64);
        measurement
    }
}

impl Interval {
    fn add(&mut self, other: &Self) {
        self.transactions += other.transactions;
        self.skipped += other.skipped;
        self.failed += other.failed;
        self.latency_us += other.latency_us;
        self.lag_us += other.lag_us;
        self.longest_us = self.longest_us.max(other.longest_us);
    }

    fn latencies(&self) -> [(&'static str, Option<f64>); 3] {
        let mean_ms = |sum_us: f64| sum_us / self.transactions / 1e3;
        [
            ("latency_mean_ms", Some(mean_ms(self.latency_us))),
            ("latency_max_ms", (self.transactions > 0.0).then_some(self.longest_us / 1e3)),
            ("schedule_lag_mean_ms", (self.lag_us > 0.0).then(|| mean_ms(self.lag_us))),
        ]
    }
}
