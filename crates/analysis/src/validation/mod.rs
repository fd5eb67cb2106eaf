//! Simulated results held to measured ones: how far apart they are, and whether they rank alike.

mod cells;
mod print;

pub use cells::{Cells, PAIR_COLUMNS};
use flushlab_measure::statistics::{Contrast, Estimate};
use flushlab_measure::{Record, RecordedPoint, Source};
use flushlab_settings::Value;

/// The median error that flushlab's own code is held to.
pub const MEDIAN_LIMIT: f64 = 0.15;
/// Each error against PostgreSQL, whose executor is only a fitted amount of computing.
pub const POSTGRES_LIMIT: f64 = 0.20;
const CONFIDENCE: f64 = 0.95;
pub const TPS: &str = "tps";
pub const SYNCS: &str = "wal_syncs_per_txn";

/// One experiment, measured and simulated. It prints as tables and verdicts for a terminal.
#[derive(Debug)]
pub struct Validation {
    pub measured: Record,
    machine: String,
    pub rows: Vec<ValidationRow>,
    pairs: Vec<Pair>,
    /// What was fitted, in words.
    fit: Option<String>,
    is_judged: bool,
}

/// One point on both sides.
#[derive(Debug)]
pub struct ValidationRow {
    /// The case and the swept values, which the variants that are compared share.
    pub place: String,
    pub measured: RecordedPoint,
    pub simulated: RecordedPoint,
    clients: Option<Value>,
}

/// Two variants in one place.
#[derive(Debug)]
struct Pair {
    /// Indexes of rows. The ratios are the second's throughput to the first's.
    rows: [usize; 2],
    measured: Contrast,
    simulated: f64,
    /// Whether they are still told apart when the confidence is for all pairs together.
    is_certain: bool,
}

/// One thing that the simulator is held to.
struct Verdict {
    is_met: bool,
    text: String,
}

impl Validation {
    /// Pairs the points of two records of one experiment. `machine` names the simulated one. Without
    /// `is_judged`, as after a quick run, there are no verdicts.
    pub fn new(measured: Record, simulated: &Record, machine: &str, is_judged: bool) -> Self {
        let place = |record: &Record, point: &RecordedPoint| {
            let swept = measured.axes.iter().filter(|key| is_swept(&measured, key));
            let values =
                swept.filter_map(|key| Some(format!("{key}={}", record.setting(point, key)?)));
            let case = (!point.case.is_empty()).then(|| point.case.clone());
            Vec::from_iter(case.into_iter().chain(values)).join(" ")
        };
        let row = |point: &RecordedPoint| {
            let own = place(&measured, point);
            let mut twins = simulated.points.iter().filter(|twin| twin.variant == point.variant);
            let simulated = twins.find(|twin| place(simulated, twin) == own)?.clone();
            let clients = measured.setting(point, "workload.clients").cloned();
            Some(ValidationRow { place: own, measured: point.clone(), simulated, clients })
        };
        let rows: Vec<_> = measured.points.iter().filter_map(row).collect();
        let pairs = pairs(&rows);
        Self { measured, machine: machine.to_owned(), rows, pairs, fit: None, is_judged }
    }

    /// Declares that `key` was fitted to `value` on the baseline's points with one client.
    #[must_use]
    pub fn fitted_at_one_client(mut self, key: &str, value: &Value) -> Self {
        for row in &mut self.rows {
            row.simulated.fitted = row.clients == Some(Value::Count(1))
                && row.measured.variant == self.measured.baseline;
        }
        Self { fit: Some(format!("{key} = {value}, fitted at one client")), ..self }
    }

    /// Each thing that the simulator is held to, and misses.
    pub fn misses(&self) -> Vec<String> {
        self.verdicts().into_iter().filter(|verdict| !verdict.is_met).map(|v| v.text).collect()
    }

    fn verdicts(&self) -> Vec<Verdict> {
        let percent = flushlab_measure::statistics::percent;
        let mut verdicts = Vec::new();
        if !self.is_judged {
            return verdicts;
        }
        if self.measured.source == Source::Postgres {
            for (metric, name) in [(TPS, "throughput"), (SYNCS, "syncs per transaction")] {
                let worst = self.errors(metric).into_iter().reduce(f64::max);
                let found = worst.map_or("not measured".to_owned(), percent);
                verdicts.push(Verdict {
                    is_met: worst.is_some_and(|worst| worst <= POSTGRES_LIMIT),
                    text: format!("The largest error in {name} is {found}; the limit is 20%"),
                });
            }
        } else {
            let error = median(self.errors(TPS));
            let found = error.map_or("not measured".to_owned(), percent);
            verdicts.push(Verdict {
                is_met: error.is_some_and(|error| error <= MEDIAN_LIMIT),
                text: format!("The median error in throughput is {found}; the limit is 15%"),
            });
        }
        let told: Vec<_> = self.pairs.iter().filter_map(Pair::is_in_order).collect();
        if !told.is_empty() {
            let right = told.iter().filter(|is_right| **is_right).count();
            verdicts.push(Verdict {
                is_met: right == told.len(),
                text: format!(
                    "The simulator orders {right} of the {} pairs of variants that the measured runs \
                     tell apart as they do",
                    told.len()
                ),
            });
        }
        verdicts
    }

    /// The sizes of a metric's errors, at the points that nothing was fitted on.
    fn errors(&self, metric: &str) -> Vec<f64> {
        let unfitted = self.rows.iter().filter(|row| !row.simulated.fitted);
        unfitted.filter_map(|row| row.error(metric)).map(f64::abs).collect()
    }

    /// How far one measured run usually is from the mean of its point's other runs.
    fn noise(&self) -> Option<f64> {
        let of_row = |row: &ValidationRow| {
            let values = row.measured.values(TPS);
            let (sum, others) = (values.iter().sum::<f64>(), values.len() as f64 - 1.0);
            values.into_iter().map(move |value| (value * others / (sum - value) - 1.0).abs())
        };
        median(self.rows.iter().flat_map(of_row).filter(|error| error.is_finite()).collect())
    }
}

impl ValidationRow {
    pub fn estimates(&self, metric: &str) -> [Option<Estimate>; 2] {
        [&self.measured, &self.simulated].map(|point| point.estimate(metric))
    }

    /// As a share of the measured mean.
    fn error(&self, metric: &str) -> Option<f64> {
        let [measured, simulated] = self.estimates(metric);
        Some(simulated?.mean / measured?.mean - 1.0).filter(|error| error.is_finite())
    }

    /// Why one side has no figures.
    fn reason(&self) -> &str {
        if self.measured.reason.is_empty() { &self.simulated.reason } else { &self.measured.reason }
    }
}

impl Pair {
    /// `None` unless the measured runs tell them apart. A simulated tie is no order.
    fn is_in_order(&self) -> Option<bool> {
        let is_higher = self.measured.is_higher()?;
        Some(if is_higher { self.simulated > 1.0 } else { self.simulated < 1.0 })
    }
}

fn pairs(rows: &[ValidationRow]) -> Vec<Pair> {
    let complete = Vec::from_iter((0..rows.len()).filter(|&row| rows[row].error(TPS).is_some()));
    let all = complete.iter().flat_map(|&a| complete.iter().map(move |&b| [a, b]));
    let all = Vec::from_iter(all.filter(|&[a, b]| a < b && rows[a].place == rows[b].place));
    let pair = |&both: &[usize; 2]| {
        let [a, b] = both.map(|row| rows[row].measured.values(TPS));
        // The runs of one repeat were made in turn, so they share the host's state.
        let contrast = |confidence| Contrast::new(&a, &b, true, confidence);
        let together = contrast(1.0 - (1.0 - CONFIDENCE) / all.len() as f64)?;
        let [first, second] = both.map(|row| rows[row].simulated.estimate(TPS));
        Some(Pair {
            rows: both,
            measured: contrast(CONFIDENCE)?,
            simulated: second?.mean / first?.mean,
            is_certain: together.is_higher().is_some(),
        })
    };
    all.iter().filter_map(pair).collect()
}

/// `--set` with one value makes an axis too, which tells no points apart.
fn is_swept(record: &Record, key: &str) -> bool {
    let mut values = record.points.iter().map(|point| record.setting(point, key));
    values.next().is_some_and(|first| values.any(|value| value != first))
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
