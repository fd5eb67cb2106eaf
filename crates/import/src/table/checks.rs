//! What a table leaves open, and where it contradicts itself.

use flushlab_measure::InputError;
use flushlab_settings::Value;

use super::columns::{Column, flag};
use super::meanings::Meaning;
use super::rows::Reading;
use super::{Row, Table};
use crate::naming::CLIENTS;
use crate::run::{RATE, Settings};
use crate::{Context, cells};

const LATENCY: &str = "latency_mean_ms";
/// How far throughput times latency may be from the clients, given rounding and think times.
const TOLERANCE: f64 = 2.0;

impl Table<'_> {
    /// One mark holds for the whole table, so any figure that proves it settles the others.
    pub(super) fn decimal_mark(&self, given: &Settings) -> Result<char, InputError> {
        // Semicolons come from where a point may stand between thousands, and so may anything that
        // people typed or pasted. There, three decimals are only usual in a latency.
        let may_group = |column: &Column<'_>| match self.grid.layout.delimiter {
            ';' => true,
            ',' => false,
            _ => column.metric().is_some_and(|metric| metric.name == "tps" && !metric.is_scaled()),
        };
        let mut open = None;
        for row in &self.grid.rows {
            let cells = self.grid.cells(row);
            let figures = cells.iter().zip(&self.columns).enumerate();
            for (at, (cell, column)) in figures.filter(|(_, (_, column))| column.holds_figures()) {
                let (number, unit) = cells::quantity(cell);
                if let Some(mark) = cells::decimal_mark(number) {
                    return Ok(mark);
                }
                let has_open_point =
                    number.contains('.') && may_group(column) && !unit.starts_with(['k', 'K']);
                if open.is_none() && (number.contains(',') || has_open_point) {
                    let cause = format!("`{cell}` may have decimals or thousands");
                    open = Some(self.grid.error(row, at, cause));
                }
            }
        }
        match open {
            // The latencies may prove that the points are decimal ones.
            Some(_) if self.is_consistent(given) => Ok('.'),
            Some(error) => Err(error.with_help("add --decimal point or --decimal comma")),
            None => Ok('.'),
        }
    }

    /// Whether each row has clients, a throughput and a latency, and they agree.
    fn is_consistent(&self, given: &Settings) -> bool {
        let agrees = |reading: &Reading| occupancy(reading, given).is_some_and(is_near_one);
        self.grid.rows.iter().all(|row| self.read_row(row).is_ok_and(|all| all.iter().all(agrees)))
    }

    /// A spreadsheet's merged cells are saved as blanks, and their rows would mix with others.
    pub(super) fn refuse_gaps(&self) -> Result<(), InputError> {
        let mut firsts: Vec<(Option<&Row>, bool)> = vec![(None, false); self.columns.len()];
        for row in &self.grid.rows {
            for (cell, (blank, is_used)) in self.grid.cells(row).iter().zip(&mut firsts) {
                // A dash or a ditto mark may stand for the cell above.
                let is_blank = cell.chars().all(|c| "-–\"'″〃".contains(c));
                *blank = blank.or(is_blank.then_some(row));
                *is_used |= !is_blank;
            }
        }
        for (at, (column, (blank, is_used))) in self.columns.iter().zip(firsts).enumerate() {
            let identifies = match column.meaning {
                Meaning::Variant | Meaning::Case | Meaning::Time(_) | Meaning::Key(_) => true,
                Meaning::Label => at == 0,
                _ => false,
            };
            if let Some(row) = blank.filter(|_| identifies && is_used) {
                let cause = format!("{} is blank in this row", column.name());
                return Err(self.grid.error(row, at, cause).with_help("fill it in every row"));
            }
        }
        Ok(())
    }

    /// Unknown numbers may be a setting, so two rows that differ in them may not be repeats.
    pub(super) fn refuse_unknown(&self, row: &Row, first: &Row) -> Result<(), InputError> {
        if std::ptr::eq(row, first) {
            return Ok(());
        }
        let (own, theirs) = (self.grid.cells(row), self.grid.cells(first));
        let differs = |(at, column): &(usize, &Column<'_>)| {
            matches!(column.meaning, Meaning::Unknown) && own[*at] != theirs[*at]
        };
        let Some((at, column)) = self.columns.iter().enumerate().find(differs) else {
            return Ok(());
        };
        let cause = format!("rows differ in {}, whose meaning is unknown", column.name());
        let [case, ignore] = ["case", "ignore"].map(|meaning| flag(&column.handle, meaning));
        let help = format!(
            "if it tells the rows apart, add {case}, or with variant or a key; if the rows are \
             repeats, add {ignore}, or with a metric"
        );
        Err(self.grid.error(row, at, cause).with_help(help))
    }

    /// By Little's law, busy clients number the throughput times the mean latency.
    pub(super) fn check_throughput(
        &self,
        row: &Row,
        reading: &Reading,
        context: &Context<'_>,
    ) -> Result<Option<String>, InputError> {
        let Some(ratio) = occupancy(reading, &context.given).filter(|&ratio| !is_near_one(ratio))
        else {
            return Ok(None);
        };
        let column = |name| {
            let mut columns = self.columns.iter().enumerate();
            columns.find(|(_, column)| column.metric().is_some_and(|metric| metric.name == name))
        };
        let Some(((at, tps), (_, latency))) = column("tps").zip(column(LATENCY)) else {
            return Ok(None);
        };
        let (rate, time) = (reading.metrics["tps"], reading.metrics[LATENCY]);
        let busy = rate * time / 1e3;
        let cause = format!(
            "{rate} tps at a latency of {time} ms keep {busy:.3} clients busy, and the row has {:.0}",
            busy / ratio
        );
        let unit = |unit| flag(&latency.handle, &format!("{LATENCY}:{unit}"));
        let help = if is_near_one(ratio * 1e3) {
            let thousands = flag(&tps.handle, "tps:k");
            format!(
                "if the throughput is in thousands, add {thousands}; if the latency is in seconds, add {}",
                unit("s")
            )
        } else {
            format!("if the latency is in microseconds, add {}", unit("us"))
        };
        let is_settled =
            [tps, latency].iter().any(|column| column.metric().is_some_and(|m| m.is_given));
        if (is_near_one(ratio * 1e3) || is_near_one(ratio / 1e3)) && !is_settled {
            let help =
                format!("{help}; if the figures are right, add {}", flag(&tps.handle, "tps"));
            return Err(self.grid.error(row, at, cause).with_help(help));
        }
        let place = self.grid.file.place(row.lines.start);
        Ok(Some(format!(
            "{place}: {cause}. Unless the run was throttled or slept, a figure or a unit is wrong."
        )))
    }

    pub(super) fn column_warnings(&self) -> Vec<String> {
        let name = &self.grid.file.name;
        let warning = |(at, column): (usize, &Column<'_>)| match column.meaning {
            Meaning::Unknown => Some(format!(
                "{name}: {} is left out; say what it holds with {}: a metric, a key, variant, case or ignore.",
                column.name(),
                flag(&column.handle, "NAME")
            )),
            Meaning::Label if at > 0 && self.varies(at) => Some(format!(
                "{name}: rows differ in {}, which names those that nothing else tells apart. \
                 If they are repeats, add {}",
                column.name(),
                flag(&column.handle, "ignore")
            )),
            _ => None,
        };
        self.columns.iter().enumerate().filter_map(warning).collect()
    }

    fn varies(&self, at: usize) -> bool {
        let mut cells = self.grid.rows.iter().map(|row| self.grid.cells(row)[at].clone());
        cells.next().is_some_and(|first| cells.any(|cell| cell != first))
    }
}

/// The clients that the figures keep busy, as a part of all. A throttled run's may be idle.
fn occupancy(reading: &Reading, given: &Settings) -> Option<f64> {
    let setting = |key| reading.settings.get(key).or(given.get(key)).and_then(Value::as_number);
    let busy = reading.metrics.get("tps")? * reading.metrics.get(LATENCY)? / 1e3;
    let is_throttled = setting(RATE).is_some_and(|rate| rate > 0.0);
    Some(busy / setting(CLIENTS)?).filter(|ratio| ratio.is_normal() && !is_throttled)
}

fn is_near_one(ratio: f64) -> bool {
    (1.0 / TOLERANCE..=TOLERANCE).contains(&ratio)
}
