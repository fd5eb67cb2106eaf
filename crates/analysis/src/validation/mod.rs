//! Simulated results held to measured ones: how far apart they are, and whether they rank alike.

mod cells;
mod counts;
mod print;
mod verdicts;

pub use cells::{COUNT_COLUMNS, Cells, PAIR_COLUMNS};
use flushlab_measure::statistics::median;
use flushlab_measure::statistics::{Contrast, Estimate};
use flushlab_measure::{Record, RecordedPoint, Source};
use flushlab_settings::Value;
pub use verdicts::{EFFECT_LIMIT, MEDIAN_LIMIT, POSTGRES_LIMIT};

const CONFIDENCE: f64 = 0.95;
pub const TPS: &str = "tps";
const SYNCS: &str = "wal_syncs_per_txn";

/// One experiment, measured and simulated. It prints as tables and verdicts for a terminal.
#[derive(Debug)]
pub struct Validation {
    pub measured: Record,
    machine: String,
    pub rows: Vec<ValidationRow>,
    /// Against PostgreSQL these are the effects: each variant beside the baseline.
    pub pairs: Vec<Pair>,
    is_judged: bool,
}

/// One point on both sides.
#[derive(Debug)]
pub struct ValidationRow {
    /// The case and the swept values, which the variants that are compared share.
    pub place: String,
    pub measured: RecordedPoint,
    pub simulated: RecordedPoint,
    /// Against PostgreSQL, a run of a fixed number of transactions is judged by its counts alone.
    pub is_counted: bool,
    /// Whether it has scripts or a set-up from files, and runs against PostgreSQL.
    has_own_files: bool,
}

/// Two variants in one place.
#[derive(Debug)]
pub struct Pair {
    /// Indexes of rows. The ratios are the second's throughput to the first's.
    pub rows: [usize; 2],
    pub measured: Contrast,
    pub simulated: f64,
    pub simulated_interval: Option<(f64, f64)>,
    /// Whether they are still told apart when the confidence is for all pairs together.
    is_certain: bool,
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
            let has_count =
                matches!(measured.setting(point, "run.transactions"), Some(Value::Count(_)));
            let is_counted = has_count && measured.source == Source::Postgres;
            let mut settings = point.settings.values().chain(measured.settings.values());
            let has_own_files = measured.source == Source::Postgres
                && settings.any(|value| !value.as_files().is_empty());
            Some(ValidationRow {
                place: own,
                measured: point.clone(),
                simulated,
                is_counted,
                has_own_files,
            })
        };
        let rows: Vec<_> = measured.points.iter().filter_map(row).collect();
        let baseline = (measured.source == Source::Postgres).then_some(&measured.baseline[..]);
        let pairs = pairs(&rows, baseline);
        Self { measured, machine: machine.to_owned(), rows, pairs, is_judged }
    }

    pub fn is_of_postgres(&self) -> bool {
        self.measured.source == Source::Postgres
    }

    /// The sizes of a metric's errors.
    fn errors(&self, metric: &str) -> Vec<f64> {
        let timed = self.rows.iter().filter(|row| !row.is_counted);
        timed.filter_map(|row| row.error(metric)).map(f64::abs).collect()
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
    /// As a share of the measured ratio.
    fn error(&self) -> Option<f64> {
        Some(self.simulated / self.measured.ratio? - 1.0)
    }

    fn order(&self) -> &'static str {
        match self.is_in_order() {
            Some(true) => "right",
            Some(false) => "wrong",
            None => "cannot tell",
        }
    }

    /// `None` unless the measured runs tell them apart. A simulated tie is no order.
    fn is_in_order(&self) -> Option<bool> {
        let is_higher = self.measured.is_higher()?;
        Some(if is_higher { self.simulated > 1.0 } else { self.simulated < 1.0 })
    }
}

/// Each two variants in one place, or with a `baseline`, only that and each other variant.
fn pairs(rows: &[ValidationRow], baseline: Option<&str>) -> Vec<Pair> {
    let is_timed = |&row: &usize| rows[row].error(TPS).is_some() && !rows[row].is_counted;
    let complete = Vec::from_iter((0..rows.len()).filter(is_timed));
    let is_wanted = |&[a, b]: &[usize; 2]| {
        let is_first = baseline.map_or(a < b, |name| a != b && rows[a].measured.variant == name);
        is_first && rows[a].place == rows[b].place
    };
    let all = complete.iter().flat_map(|&a| complete.iter().map(move |&b| [a, b]));
    let all = Vec::from_iter(all.filter(is_wanted));
    let pair = |&both: &[usize; 2]| {
        let [a, b] = both.map(|row| rows[row].measured.values(TPS));
        // The runs of one repeat were made in turn, so they share the host's state.
        let contrast = |confidence| Contrast::new(&a, &b, true, confidence);
        let together = contrast(1.0 - (1.0 - CONFIDENCE) / all.len() as f64)?;
        let [first, second] = both.map(|row| rows[row].simulated.estimate(TPS));
        let [a, b] = both.map(|row| rows[row].simulated.values(TPS));
        let simulated_interval = Contrast::new(&a, &b, true, CONFIDENCE).and_then(|it| it.interval);
        Some(Pair {
            simulated_interval,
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
