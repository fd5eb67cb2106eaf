//! The tables of results, as formatted cells.

mod waits;

use flushlab_analysis::{CANNOT_TELL, Column, Errors, Table, table};
use flushlab_experiment::{Dimension, MACHINE, Points, REPEATS};
use flushlab_measure::statistics::{Estimate, percent, readable, signed_percent};
use flushlab_measure::{Status, metrics};

use crate::report::{Report, drawn};

const UNTESTED: &str = "A change in brackets rests on one run, so it may be noise.";

impl Report {
    /// A table for each metric with published figures, one for the other metrics, one for the
    /// ablations, and those of the waits.
    pub(super) fn result_tables(&self) -> Vec<Table> {
        let (normal, ablated) = (self.indexes(false), self.indexes(true));
        let is_published =
            |metric: &String| normal.iter().any(|&i| self.published(i, metric).is_some());
        let (published, plain): (Vec<_>, Vec<_>) =
            self.shown_metrics().into_iter().partition(is_published);
        let source = drawn(self.plan.study.source()).name();
        let mut tables: Vec<_> =
            published.iter().map(|metric| self.beside_published(metric, &normal)).collect();
        if !plain.is_empty() && !normal.is_empty() {
            tables.push(self.plain_table(format!("Results, {source}"), &plain, &normal));
        }
        if !ablated.is_empty() {
            let metrics = &self.plan.study.experiment.metrics;
            tables.push(self.plain_table(format!("Ablations, {source}"), metrics, &ablated));
        }
        tables.extend(self.wait_tables());
        tables.extend(self.accuracy_table());
        tables
    }

    fn beside_published(&self, metric: &str, rows: &[usize]) -> Table {
        let is_ratio = metrics::ratio_of(metric).is_some();
        let mut rows = rows.to_vec();
        rows.retain(|&index| !is_ratio || self.baselines[index] != Some(index));
        let rows = &rows[..];
        let published = |index| self.published(index, metric).map(|figure| figure.value);
        let simulated = |index| self.estimate(index, metric).map(|estimate| estimate.mean);
        let disputed = |index| self.published(index, metric)?.disputed.as_ref();
        let error = |index| change(simulated(index)?, published(index)?);
        let remark = |index: usize| match (self.outcomes[index].status, disputed(index)) {
            (Status::Ok, Some(_)) => Some("disputed".to_owned()),
            (Status::Ok, None) => self.outcomes[index].fitted.then(|| "fitted".to_owned()),
            (status, _) => Some(status.name().to_owned()),
        };
        let mut columns = identity(&self.plan.study.points, rows);
        columns.push(column("published", rows, |index| published(index).map(readable)));
        columns.extend((!is_ratio).then(|| self.published_changes(rows, published)));
        columns.push(column("simulated", rows, |index| simulated(index).map(readable)));
        columns.push(column("±95%", rows, |index| self.estimate(index, metric)?.margin()));
        columns.extend(self.changes(rows, metric));
        columns.push(column("error", rows, error));
        columns.push(self.shrink_column(rows));
        columns.push(column("", rows, remark));
        let mut table =
            table(format!("{}, published and simulated", metrics::label(metric)), columns);
        let mut disputes: Vec<_> = rows.iter().filter_map(|&index| disputed(index)).collect();
        disputes.dedup();
        let disputes = disputes.iter().map(|why| format!("Disputed: {why}"));
        table.note = Vec::from_iter(disputes.chain(self.untested_note(rows, metric))).join(" ");
        table
    }

    fn plain_table(&self, caption: String, metrics: &[String], rows: &[usize]) -> Table {
        let mut columns = identity(&self.plan.study.points, rows);
        for (nth, metric) in metrics.iter().enumerate() {
            let mean = |index| self.estimate(index, metric).map(|estimate| estimate.mean);
            columns.push(column(metric, rows, |index| mean(index).map(readable)));
            if nth == 0 || metrics::ratio_of(metric).is_some() {
                columns.push(column("±95%", rows, |index| self.estimate(index, metric)?.margin()));
            }
            if nth == 0 {
                columns.extend(self.changes(rows, metric));
            }
        }
        let status = |index: usize| Some(self.outcomes[index].status).filter(|s| *s != Status::Ok);
        columns.push(self.shrink_column(rows));
        columns.push(column("status", rows, |index| Some(status(index)?.name().to_owned())));
        let mut table = table(caption, columns);
        table.note.extend(metrics.first().and_then(|metric| self.untested_note(rows, metric)));
        table
    }

    /// Each point's change from the baseline, if the repeats tell it from noise, and its interval.
    fn changes(&self, rows: &[usize], metric: &str) -> [Column; 2] {
        let verdict = |index| {
            let ratio = self.variants_ratio(index, metric)?;
            let change = signed_percent(ratio.mean - 1.0);
            Some(match ratio.ci95 {
                None => format!("({change})"),
                Some(_) if ratio.is_within_noise() => CANNOT_TELL.to_owned(),
                Some(_) => change,
            })
        };
        let interval = |index| {
            let (low, high) = self.variants_ratio(index, metric)?.ci95?;
            Some(format!("{} to {}", signed_percent(low - 1.0), signed_percent(high - 1.0)))
        };
        let heading = format!("vs {}", self.plan.study.experiment.baseline);
        [column(&heading, rows, verdict), column("95% interval", rows, interval)]
    }

    fn untested_note(&self, rows: &[usize], metric: &str) -> Option<String> {
        let mut ratios = rows.iter().filter_map(|&index| self.variants_ratio(index, metric));
        ratios.any(|ratio| ratio.ci95.is_none()).then(|| UNTESTED.to_owned())
    }

    /// The ratio to the baseline, of a point that is not the baseline's own.
    fn variants_ratio(&self, index: usize, metric: &str) -> Option<Estimate> {
        self.baselines[index].filter(|&baseline| baseline != index)?;
        self.relative_to_baseline(index, metrics::ratio_of(metric).unwrap_or(metric))
    }

    fn published_changes(&self, rows: &[usize], value: impl Fn(usize) -> Option<f64>) -> Column {
        column(&format!("vs {}", self.plan.study.experiment.baseline), rows, |index| {
            let baseline = self.baselines[index].filter(|&baseline| baseline != index)?;
            change(value(index)?, value(baseline)?)
        })
    }

    /// Empty, and so left out, if every point ran whole.
    fn shrink_column(&self, rows: &[usize]) -> Column {
        let is_any_shrunk = self.outcomes.iter().any(|outcome| outcome.shrink > Some(1));
        let shrink = |index: usize| self.outcomes[index].shrink.filter(|_| is_any_shrunk);
        column("shrink", rows, |index| Some(shrink(index)?.to_string()))
    }

    fn accuracy_table(&self) -> Option<Table> {
        let mut rows = Vec::new();
        for accuracy in &self.accuracy {
            let kinds = [
                ("simulated, on the fitted rows", accuracy.fitted),
                ("simulated, on the other rows", accuracy.unfitted),
                ("predicting no change from the baseline", accuracy.no_change),
            ];
            for (kind, errors) in kinds {
                let Some(Errors { rows: count, mean, worst }) = errors else { continue };
                let (metric, count) = (accuracy.metric.clone(), count.to_string());
                rows.push(vec![metric, kind.to_owned(), count, percent(mean), percent(worst)]);
            }
        }
        let header = ["metric", "prediction", "rows", "mean", "worst"].map(str::to_owned).into();
        (!rows.is_empty()).then(|| Table::new("Error against the published figures", header, rows))
    }
}

/// The columns that tell these points apart.
pub(crate) fn identity(points: &Points, rows: &[usize]) -> Vec<Column> {
    let mut dimensions = points.dimensions();
    dimensions.retain(|dimension| {
        *dimension != Dimension::Ablation || rows.iter().any(|&i| points.list[i].ablation.is_some())
    });
    // One machine is named above the table, and so is one number of repeats.
    dimensions.retain(|d| ![MACHINE, REPEATS].contains(&d.name()) || points.vary(rows, d));
    let column = |dimension: &Dimension| {
        let cell = |index: usize| Some(points.list[index].along(dimension).to_string());
        column(short_name(points, dimension), rows, cell)
    };
    dimensions.iter().map(column).collect()
}

/// A key's last part, where that tells it from the other swept keys.
fn short_name<'a>(points: &Points, dimension: &'a Dimension) -> &'a str {
    let name = dimension.name();
    let last = name.rsplit('.').next().unwrap_or(name);
    let is_shared = points.axes.iter().any(|key| key != name && key.ends_with(&format!(".{last}")));
    if is_shared || !name.starts_with("workload.") { name } else { last }
}

pub(crate) fn column(
    heading: &str,
    rows: &[usize],
    cell: impl Fn(usize) -> Option<String>,
) -> Column {
    (heading.to_owned(), rows.iter().map(|&index| cell(index).unwrap_or_default()).collect())
}

fn change(value: f64, reference: f64) -> Option<String> {
    (reference != 0.0).then(|| signed_percent(value / reference - 1.0))
}
