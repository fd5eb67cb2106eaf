//! The results as tables for spreadsheets and scripts.

use std::collections::BTreeSet;

use flushlab_charts::csv_text_cell;
use flushlab_experiment::MACHINE;
use flushlab_measure::statistics::tidy;
use flushlab_measure::{Measurement, Record, RecordedPoint, metrics};
use flushlab_settings::{Bytes, Nanos, Value};

use crate::report::Report;

/// The tables of one record.
pub(super) struct Csv<'a>(pub &'a Record);

impl Csv<'_> {
    /// `results.csv`, `runs.csv`, `waits.csv` and `series.csv`.
    pub(super) fn tables(&self) -> [String; 4] {
        [self.points_csv(false), self.runs_csv(), self.waits_csv(), self.series_csv()]
    }

    /// `results.csv`, or `ablations.csv`: a row for each point.
    pub(super) fn points_csv(&self, ablated: bool) -> String {
        let metrics = self.metric_columns();
        let mut header = self.identity_header(&["status", "repeats"]);
        for metric in &metrics {
            header.push(text(metric));
            if *metric == metrics::DEFAULT {
                header.extend(["low", "high"].map(|end| format!("{metric}_ci95_{end}")));
            }
        }
        let points = if ablated { &self.0.ablations } else { &self.0.points };
        let has_margins = points.iter().any(|point| point.margin().is_some());
        header.extend(words(&["shrink", "extrapolated"]));
        header.extend(has_margins.then(|| "margin".to_owned()));
        header.push("reason".to_owned());
        header.extend(ablated.then(|| "ablation".to_owned()));
        let rows = points.iter().map(|point| {
            let mut row =
                self.identity(point, &[point.status.name(), &point.runs.len().to_string()]);
            for metric in &metrics {
                let estimate = point.estimate(metric);
                row.push(number(estimate.map(|estimate| estimate.mean)));
                if *metric == metrics::DEFAULT {
                    let (low, high) = estimate.and_then(|estimate| estimate.ci95).unzip();
                    row.extend([number(low), number(high)]);
                }
            }
            row.extend([cell(point.shrink), cell(point.is_extrapolated())]);
            row.extend(has_margins.then(|| number(point.margin())));
            row.push(text(&point.reason));
            row.extend(point.ablation.as_deref().map(text));
            row
        });
        table(header, rows)
    }

    /// A row for each run.
    fn runs_csv(&self) -> String {
        let metrics = self.metric_columns();
        let mut header = self.identity_header(&["status", "repeat", "seed"]);
        header.extend(metrics.iter().map(|metric| text(metric)).chain(words(&["reason"])));
        let runs =
            self.0.points.iter().flat_map(|point| point.runs.iter().map(move |run| (point, run)));
        let rows = runs.map(|(point, run)| {
            let (repeat, seed) = (run.repeat.to_string(), run.seed.to_string());
            let mut row = self.identity(point, &[run.status().name(), &repeat, &seed]);
            let value = |metric: &str| run.result.as_ref().ok()?.metrics.get(metric).copied();
            row.extend(metrics.iter().map(|metric| number(value(metric))));
            row.push(
                run.result.as_ref().err().map(|error| text(&error.to_string())).unwrap_or_default(),
            );
            row
        });
        table(header, rows)
    }

    /// A row for each wait event of each point.
    fn waits_csv(&self) -> String {
        let mut header = self.identity_header(&[]);
        header.extend(words(&["wait_event_type", "wait_event", "share", "us_per_txn"]));
        header.push("run_queue_us_per_txn".to_owned());
        let rows = self.0.points.iter().flat_map(|point| {
            point.waits().into_iter().map(move |wait| {
                let mut row = self.identity(point, &[]);
                row.extend([text(&wait.wait_event_type), text(&wait.wait_event)]);
                row.extend(
                    [
                        Some(wait.share),
                        Some(wait.us_per_txn).filter(|&us| us > 0.0),
                        wait.run_queue_us_per_txn,
                    ]
                    .map(number),
                );
                row
            })
        });
        table(header, rows)
    }

    /// A row for each interval of each run.
    fn series_csv(&self) -> String {
        let mut samples = Vec::new();
        for point in &self.0.points {
            for run in &point.runs {
                if let Ok(measurement) = &run.result {
                    let series = measurement.series.iter().zip(checkpoint_cells(measurement));
                    samples
                        .extend(series.map(|(sample, cells)| (point, run.repeat, sample, cells)));
                }
            }
        }
        let columns: BTreeSet<_> =
            samples.iter().flat_map(|(_, _, s, _)| s.values.keys()).collect();
        let mut header = self.identity_header(&["repeat"]);
        header.extend(words(&["time_s"]).chain(columns.iter().map(|column| text(column))));
        header.extend(words(&["checkpoint_start_s", "checkpoint_end_s"]));
        let rows = samples.iter().map(|(point, repeat, sample, checkpoints)| {
            let mut row = self.identity(point, &[&repeat.to_string()]);
            row.push(number(Some(sample.time_s)));
            row.extend(columns.iter().map(|column| number(sample.values.get(*column).copied())));
            row.extend(checkpoints.iter().map(|times| times.join(" ")));
            row
        });
        table(header, rows)
    }

    /// The standard metrics, and then any others that a point measured.
    fn metric_columns(&self) -> Vec<&str> {
        let mut further: BTreeSet<&str> = self.0.metrics();
        further.retain(|name| metrics::standard().all(|standard| standard != *name));
        let mut columns: Vec<&str> = metrics::standard().collect();
        columns.extend(further);
        columns
    }

    fn key_columns(&self) -> impl Iterator<Item = &String> {
        self.0.axes.iter().filter(|key| *key != MACHINE)
    }

    /// The columns that tell points apart, with `middle` before the keys.
    fn identity_header(&self, middle: &[&str]) -> Vec<String> {
        let first = words(&["variant", "case", "machine", "source"]);
        first.chain(words(middle)).chain(self.key_columns().map(|key| text(key))).collect()
    }

    fn identity(&self, point: &RecordedPoint, middle: &[&str]) -> Vec<String> {
        let first = [&point.variant, &point.case, &point.machine, self.0.source.name()].map(text);
        let keys = self.key_columns().map(|key| match self.0.setting(point, key) {
            Some(Value::Size(Bytes(count)) | Value::Time(Nanos(count))) => count.to_string(),
            Some(Value::Text(words)) => text(words),
            Some(files @ Value::Files(_)) => text(&files.to_string()),
            other => cell(other),
        });
        first.into_iter().chain(words(middle)).chain(keys).collect()
    }
}

impl Report {
    /// A row for each metric that has published figures on which nothing was fitted.
    pub(super) fn errors_csv(&self) -> String {
        let rows = self.accuracy.iter().filter_map(|accuracy| {
            let errors = accuracy.unfitted?;
            let [mean, worst] = [errors.mean, errors.worst].map(|error| number(Some(error)));
            Some(vec![text(&accuracy.metric), errors.rows.to_string(), mean, worst])
        });
        table(Vec::from_iter(words(&["metric", "rows", "mean", "worst"])), rows)
    }

    pub(super) fn claims_csv(&self) -> String {
        let header = [
            "id",
            "verdict",
            "text",
            "source",
            "metric",
            "rows",
            "low",
            "high",
            "min",
            "max",
            "note",
            "or_within",
        ];
        let rows = self.judgements.iter().map(|claim| {
            let source = self.plan.study.source().name();
            let mut row = Vec::from(
                [&claim.id, claim.verdict.name(), &claim.text, source, &claim.metric].map(text),
            );
            row.push(claim.rows.to_string());
            row.extend([claim.low, claim.high, claim.min, claim.max].map(number));
            row.extend([text(&claim.note), number(claim.or_within)]);
            row
        });
        table(words(&header).collect(), rows)
    }
}

/// For each interval, the times at which checkpoints started and ended in it. The last interval
/// also takes those that came after it.
fn checkpoint_cells(run: &Measurement) -> Vec<[Vec<String>; 2]> {
    let mut cells = vec![<[Vec<String>; 2]>::default(); run.series.len()];
    for checkpoint in run.checkpoints.iter().filter(|_| !run.series.is_empty()) {
        for (column, time) in [checkpoint.start_s, checkpoint.end_s].into_iter().enumerate() {
            let Some(time) = time else { continue };
            let row = run.series.partition_point(|sample| sample.time_s < time);
            cells[row.min(run.series.len() - 1)][column].push(number(Some(time)));
        }
    }
    cells
}

fn words<'a>(words: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    words.iter().map(|word| (*word).to_owned())
}

fn text(text: &str) -> String {
    csv_text_cell(text).to_string()
}

fn number(number: Option<f64>) -> String {
    cell(number.filter(|number| number.is_finite()).map(tidy))
}

/// What is unmeasured is empty, never 0.
fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn table(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [header].into_iter().chain(rows) {
        writer.write_record(row).expect("rows are as wide as the header");
    }
    let bytes = writer.into_inner().expect("memory takes every write");
    String::from_utf8(bytes).expect("it was given only text")
}
