//! What one row of a table says.

use std::collections::BTreeMap;

use flushlab_measure::InputError;
use flushlab_settings::{Key, Kind, Value};

use super::columns::{self, Column};
use super::meanings::{Meaning, Metric};
use super::{Row, Table};
use crate::cells::{self, Factor};
use crate::naming::{Heading, Marks};
use crate::run::Settings;

/// What a column `status` says of a run that has no valid figures.
const FAILURES: [&str; 7] =
    ["aborted", "crashed", "disk_full", "error", "failed", "timeout", "unsupported"];

/// The figures of one run in one row. A row has several if its columns are variants or repeats.
#[derive(Clone, Default)]
pub(super) struct Reading {
    pub marks: Marks,
    pub settings: Settings,
    /// Which repeat it is, as far as the table says.
    pub number: String,
    pub time_s: Option<f64>,
    pub metrics: BTreeMap<String, f64>,
    pub failure: Option<String>,
}

impl Table<'_> {
    pub(super) fn read_row(&self, row: &Row) -> Result<Vec<Reading>, InputError> {
        let mut shared =
            Reading { settings: row.surroundings.settings.clone(), ..Reading::default() };
        let mut by_runs: Vec<(Option<&Column<'_>>, BTreeMap<String, f64>)> = Vec::new();
        let cells = self.grid.cells(row);
        for (at, (cell, column)) in cells.iter().zip(&self.columns).enumerate() {
            let is_name =
                matches!(column.meaning, Meaning::Variant | Meaning::Case | Meaning::Label);
            if cell.is_empty() || !is_name && cells::is_missing(cell) {
                continue;
            }
            let error = |cause: String| self.grid.error(row, at, cause);
            let Marks { variant, case, .. } = &mut shared.marks;
            match &column.meaning {
                Meaning::Variant => append(variant.get_or_insert_default(), cell),
                Meaning::Case => append(case, cell),
                Meaning::Time(factor) => {
                    shared.time_s = Some(self.figure(cell, "time_s", Some(*factor), row, at)?);
                }
                Meaning::Key(key) => {
                    shared
                        .settings
                        .insert(key.name().to_owned(), self.value(key, cell).map_err(error)?);
                }
                Meaning::Metric(Metric { name, factor, runs, .. }) => {
                    let runs_of = |column: Option<&Column<'_>>| column?.metric()?.runs.clone();
                    let known = by_runs.iter().position(|(own, _)| runs_of(*own) == *runs);
                    let position = known.unwrap_or(by_runs.len());
                    by_runs.extend(known.is_none().then(|| (Some(column), BTreeMap::new())));
                    let figure = self.figure(cell, name, *factor, row, at)?;
                    by_runs[position].1.insert(name.clone(), figure);
                }
                Meaning::RunNumber => append(&mut shared.number, cell),
                Meaning::Label => {
                    let is_status = cells::plain(&column.heading) == "status";
                    if is_status && FAILURES.contains(&&cells::plain(cell)[..]) {
                        shared.failure = Some(format!("its status is `{cell}`"));
                    }
                    shared.add_label(cell, at == 0 && !is_status);
                }
                Meaning::Unknown | Meaning::Ignored => {}
            }
        }
        let around = &row.surroundings.marks;
        shared.marks.labels.extend_from_slice(&around.labels);
        shared.marks.remarks.clone_from(&around.remarks);
        by_runs.extend((by_runs.is_empty() && shared.failure.is_some()).then(Default::default));
        let reading = |(column, metrics): (Option<&Column<'_>>, _)| {
            let mut reading = Reading { metrics, ..shared.clone() };
            if let Some(runs) = column.and_then(|column| column.metric()?.runs.as_ref()) {
                reading.add_column_name(runs);
            }
            reading
        };
        Ok(by_runs.into_iter().map(reading).collect())
    }

    /// A cell's own unit outranks its column's.
    fn figure(
        &self,
        cell: &str,
        metric: &str,
        factor: Option<Factor>,
        row: &Row,
        at: usize,
    ) -> Result<f64, InputError> {
        let column = &self.columns[at];
        let error = |cause: &str| {
            self.grid.error(row, at, format!("`{cell}` in {} {cause}", column.name()))
        };
        let (number, unit) = cells::quantity(cell);
        let figure = cells::figure(number, self.decimal).ok_or_else(|| error("is not a number"))?;
        let factor = match unit {
            "" => factor.ok_or_else(|| {
                let flag = columns::flag(&column.handle, &format!("{metric}:ms"));
                error("does not say its unit").with_help(format!("add {flag}, or with ns, us or s"))
            })?,
            _ => Factor::of(unit, metric)
                .ok_or_else(|| error(&format!("is in no unit of {metric}")))?,
        };
        Some(factor.apply(figure))
            .filter(|figure| figure.is_finite())
            .ok_or_else(|| error("is too large"))
    }

    /// Sizes and times without a unit are in bytes and nanoseconds only in flushlab's own tables,
    /// so they are refused.
    fn value(&self, key: &Key, cell: &str) -> Result<Value, String> {
        let (number, unit) = cells::quantity(cell);
        // As in `8 clients`.
        let bare = if !unit.is_empty()
            && key.name().contains(&format!(".{}", unit.to_lowercase()))
            && unit.len() > 2
        {
            number
        } else {
            cell
        };
        let plain = match key.kind() {
            Kind::Count => cells::count(bare).map(|count| count.to_string()),
            Kind::Number => cells::figure(bare, self.decimal).map(|number| number.to_string()),
            _ => None,
        };
        key.parse(plain.as_deref().unwrap_or(cell)).map_err(|error| error.to_string())
    }
}

impl Reading {
    /// A row's first label names it. The others do so only where rows would otherwise be repeats.
    fn add_label(&mut self, cell: &str, is_first: bool) {
        let Some(Heading { text, settings, .. }) = Heading::parse_cell(cell) else {
            return append(&mut self.number, cell);
        };
        self.settings.extend(settings);
        let marks = if is_first { &mut self.marks.labels } else { &mut self.marks.facts };
        marks.extend((!text.is_empty()).then_some(text));
    }

    /// The heading of a column that has its own runs: a variant, a run's number, or `8 clients`.
    fn add_column_name(&mut self, heading: &str) {
        append(&mut self.number, heading);
        let Some(Heading { text, settings, .. }) = Heading::parse_cell(heading) else { return };
        self.settings.extend(settings);
        match &self.marks.variant {
            _ if text.is_empty() => {}
            Some(_) => append(&mut self.marks.case, &text),
            None => self.marks.variant = Some(text),
        }
    }
}

fn append(name: &mut String, part: &str) {
    if !name.is_empty() {
        *name += ", ";
    }
    *name += part;
}
