//! A validation for programs: its tables as cells, and as JSON.

use flushlab_measure::pretty;
use flushlab_measure::statistics::tidy;
use serde_json::{Map, Value, json};

use super::counts::Count;
use super::{Pair, SYNCS, TPS, Validation, ValidationRow, median};

const FORMAT: u32 = 1;
pub const PAIR_COLUMNS: &str = "case,variant_a,variant_b,ratio_measured,ratio_measured_ci95_low,\
    ratio_measured_ci95_high,ratio_sim,order,told_apart_among_all,ratio_sim_ci95_low,ratio_sim_ci95_high,\
    ratio_error";
pub const COUNT_COLUMNS: &str = "case,variant,counter,measured,simulated,error";

/// A row, with each cell's column.
pub type Cells = Vec<(String, Value)>;

impl Validation {
    /// The verdicts, the points and the pairs.
    pub fn to_json(&self) -> String {
        let objects = |rows: Vec<Cells>| Vec::from_iter(rows.into_iter().map(Map::from_iter));
        let verdicts =
            self.verdicts().into_iter().map(|it| json!({"met": it.is_met, "text": it.text}));
        pretty(&json!({
            "format": FORMAT,
            "method": self.method(),
            "host": self.measured.host,
            "median_tps_error": median(self.errors(TPS)).map(tidy),
            "median_ratio_error": self.median_effect_error().map(tidy),
            "median_tps_noise": self.noise().map(tidy),
            "verdicts": Vec::from_iter(verdicts),
            "points": objects(self.point_cells()),
            "pairs": objects(self.pair_cells()),
            "counts": objects(self.count_cells()),
        }))
    }

    pub fn point_cells(&self) -> Vec<Cells> {
        let real = self.measured.source.name();
        let cells = |row: &ValidationRow| {
            let mut cells = vec![
                (
                    "case".to_owned(),
                    json!(format!("{} {}", row.place, row.measured.variant).trim()),
                ),
                ("variant".to_owned(), json!(row.measured.variant)),
                ("status".to_owned(), json!(row.measured.status.name())),
                ("fitted".to_owned(), json!(row.simulated.fitted)),
            ];
            for metric in [TPS, SYNCS, "cpu_us_per_txn"] {
                let [measured, simulated] = row.estimates(metric);
                cells.push((format!("{metric}_sim"), json!(simulated.map(|it| it.mean))));
                cells.push((format!("{metric}_{real}"), json!(measured.map(|it| it.mean))));
                if metric == TPS {
                    let (low, high) = measured.and_then(|it| it.ci95).unzip();
                    cells.push((format!("tps_{real}_ci95_low"), json!(low)));
                    cells.push((format!("tps_{real}_ci95_high"), json!(high)));
                }
                cells.push((format!("{metric}_error"), json!(row.error(metric).map(tidy))));
            }
            cells.push(("reason".to_owned(), json!(row.reason())));
            cells
        };
        self.rows.iter().map(cells).collect()
    }

    pub fn count_cells(&self) -> Vec<Cells> {
        let cells = |count: Count<'_>| {
            let cells = [
                json!(count.row.place),
                json!(count.row.measured.variant),
                json!(count.counter),
                json!(tidy(count.measured)),
                json!(tidy(count.simulated)),
                json!(tidy(count.error())),
            ];
            COUNT_COLUMNS.split(',').map(str::to_owned).zip(cells).collect()
        };
        self.counts().into_iter().map(cells).collect()
    }

    pub fn pair_cells(&self) -> Vec<Cells> {
        let cells = |pair: &Pair| {
            let [a, b] = pair.rows.map(|row| &self.rows[row]);
            let (low, high) = pair.measured.interval.unzip();

            let cells = [
                json!(a.place),
                json!(a.measured.variant),
                json!(b.measured.variant),
                json!(pair.measured.ratio),
                json!(low),
                json!(high),
                json!(tidy(pair.simulated)),
                json!(pair.order()),
                json!(pair.is_certain),
                json!(pair.simulated_interval.map(|(low, _)| low)),
                json!(pair.simulated_interval.map(|(_, high)| high)),
                json!(pair.error().map(tidy)),
            ];
            PAIR_COLUMNS.split(',').map(str::to_owned).zip(cells).collect()
        };
        self.pairs.iter().map(cells).collect()
    }
}
