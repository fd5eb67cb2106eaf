//! Plain tables of results: CSV in any dialect, or columns as psql and mails lay them out.

mod columns;
mod rows;

use std::collections::BTreeMap;

use columns::{Column, Meaning};
pub(super) use columns::{flag as column_flag, meaning_given};
use flushlab_measure::{InputError, Measurement};
use flushlab_settings::{Key, Kind, Value};
use rows::Row;

use super::cells;
use super::run::Run;
use super::{Context, Input, Text};
use crate::pgbench::{sample, steadiness};

struct Table<'a> {
    file: &'a Text,
    columns: Vec<Column<'a>>,
    rows: Vec<Row>,
    decimal: char,
}

/// `None` if the file holds no table.
pub(super) fn read(
    file: &Text,
    input: &Input,
    context: &mut Context<'_>,
) -> Result<Option<Vec<Run>>, InputError> {
    let Some((start, layout)) = rows::find_header(file, context) else { return Ok(None) };
    let header = layout.split(&file.lines[start]);
    let columns = columns::read(&header, context)
        .map_err(|(cause, help)| file.error(start, cause).with_help(help))?;
    let rows = rows::read(file, (start, layout), &columns, &mut context.warnings)?;
    let mut table = Table { file, columns, rows, decimal: '.' };
    table.decimal = match context.options.decimal {
        Some(mark) => mark,
        None => table.decimal_mark(layout.delimiter)?,
    };
    table.refuse_gaps()?;
    context.warnings.extend(table.check_unknown(start)?);
    table.runs(input).map(Some)
}

impl Table<'_> {
    /// One mark holds for the whole table, so any figure that proves it settles the others.
    fn decimal_mark(&self, delimiter: char) -> Result<char, InputError> {
        let figures = || {
            self.rows.iter().flat_map(|row| {
                let cells = row
                    .cells
                    .iter()
                    .zip(&self.columns)
                    .filter(|(_, column)| column.holds_figures());
                cells.map(move |(cell, column)| (row.index, cell, column))
            })
        };
        if let Some(mark) = figures().find_map(|(_, cell, _)| cells::decimal_mark(cell)) {
            return Ok(mark);
        }
        // Semicolons come from where a point may stand between thousands, and so may what is pasted
        // from a spreadsheet. There, three decimals are only usual in a latency.
        let may_group =
            |column: &Column<'_>| delimiter == ';' || delimiter == '\t' && column.is_throughput();
        let is_open =
            |cell: &str, column| cell.contains(',') || cell.contains('.') && may_group(column);
        match figures().find(|&(_, cell, column)| is_open(cell, column)) {
            None => Ok('.'),
            Some((index, cell, _)) => Err((self.file)
                .error(index, format!("`{cell}` may have decimals or thousands"))
                .with_help("add --decimal point or --decimal comma")),
        }
    }

    /// A spreadsheet's merged cells are saved as blanks, and their rows would mix with others.
    fn refuse_gaps(&self) -> Result<(), InputError> {
        for (at, column) in self.columns.iter().enumerate().filter(|(_, c)| c.identifies()) {
            let is_blank = |row: &&Row| row.cells[at].is_empty();
            let is_used = !self.rows.iter().all(|row| is_blank(&row));
            if let Some(row) = self.rows.iter().find(is_blank).filter(|_| is_used) {
                let cause = format!("the column `{}` is blank in this row", column.heading);
                return Err(self.file.error(row.index, cause).with_help("fill it in every row"));
            }
        }
        Ok(())
    }

    /// A column may be left out, unless it is all that tells two rows apart.
    fn check_unknown(&self, start: usize) -> Result<Vec<String>, InputError> {
        let identity = |row: &Row| {
            let cells =
                row.cells.iter().zip(&self.columns).filter(|(_, column)| column.identifies());
            (row.title.clone(), Vec::from_iter(cells.map(|(cell, _)| cell.clone())))
        };
        let mut warnings = Vec::new();
        let unknown = self
            .columns
            .iter()
            .enumerate()
            .filter(|(_, c)| matches!(c.meaning, Meaning::Unknown | Meaning::Remark));
        for (at, Column { heading, meaning }) in unknown {
            let mut firsts = BTreeMap::new();
            let advice = columns::advice(heading);
            if self
                .rows
                .iter()
                .any(|row| *firsts.entry(identity(row)).or_insert(&row.cells[at]) != &row.cells[at])
            {
                let cause =
                    format!("rows differ in the column `{heading}`, whose meaning is unknown");
                return Err(self.file.error(start, cause).with_help(advice));
            }
            if matches!(meaning, Meaning::Unknown) {
                warnings.push(format!(
                    "{}: the column `{heading}` is left out; {advice}.",
                    self.file.name
                ));
            }
        }
        Ok(warnings)
    }

    /// A run for each row and variant. With a column of times, a point's rows are one run's series.
    fn runs(&self, input: &Input) -> Result<Vec<Run>, InputError> {
        let (mut runs, mut open) = (Vec::<Run>::new(), BTreeMap::new());
        for row in &self.rows {
            let read =
                self.read_row(row, input).map_err(|cause| self.file.error(row.index, cause))?;
            for (mut run, time_s) in read {
                let Some(time_s) = time_s else {
                    runs.push(run);
                    continue;
                };
                let figures = std::mem::take(&mut run.row.get_or_insert_default().metrics);
                let interval =
                    sample(time_s, figures.iter().map(|(name, value)| (&name[..], Some(*value))));
                let identity = format!("{:?}", (&run.label, &run.case, &run.settings));
                let (at, last_s) = open.entry(identity).or_insert((0, f64::INFINITY));
                if time_s <= std::mem::replace(last_s, time_s) {
                    *at = runs.len();
                    runs.push(run);
                }
                runs[*at].row.get_or_insert_default().series.push(interval);
            }
        }
        runs.iter_mut().filter_map(|run| run.row.as_mut()).for_each(sum_up_series);
        Ok(runs)
    }

    fn read_row(&self, row: &Row, input: &Input) -> Result<Vec<(Run, Option<f64>)>, String> {
        let (mut common, mut time_s) = (Run::new(input), None);
        if self.columns.iter().any(Column::names_variant) {
            common.case = row.title.clone().unwrap_or_default();
        } else {
            common.label.clone_from(&row.title);
        }
        let mut variants: Vec<(Option<&String>, Measurement)> = Vec::new();
        let is_given =
            |cell: &str| !["", "na", "n_a", "nan", "null"].contains(&&cells::plain(cell)[..]);
        for (cell, column) in row.cells.iter().zip(&self.columns).filter(|(cell, _)| is_given(cell))
        {
            let figure = || {
                let figure = cells::figure(cell, self.decimal);
                figure.ok_or_else(|| {
                    format!("`{cell}` in the column `{}` is not a number", column.heading)
                })
            };
            match &column.meaning {
                Meaning::Variant => common.label = Some(cell.clone()),
                Meaning::Case => common.case.clone_from(cell),
                Meaning::Time => time_s = Some(figure()?),
                Meaning::Key(key) => {
                    drop(common.settings.insert(key.name().to_owned(), self.value(key, cell)?))
                }
                Meaning::Metric { name, factor, variant } => {
                    let variant = variant.as_ref();
                    let at = variants
                        .iter()
                        .position(|(other, _)| *other == variant)
                        .unwrap_or(variants.len());
                    variants
                        .extend((at == variants.len()).then(|| (variant, Measurement::default())));
                    variants[at].1.metrics.insert(name.clone(), factor.apply(figure()?));
                }
                Meaning::Ignored | Meaning::Remark | Meaning::Unknown => {}
            }
        }
        let run = |(variant, measurement): (Option<&String>, _)| {
            let (label, case) = (variant.or(common.label.as_ref()).cloned(), common.case.clone());
            let (settings, row) = (common.settings.clone(), Some(measurement));
            // A table's own variants outrank a name for the whole file.
            let named = common.named.clone().filter(|_| label.is_none());
            (Run { label, named, case, settings, row, ..Run::new(input) }, time_s)
        };
        Ok(variants.into_iter().map(run).collect())
    }

    /// Sizes and times without a unit are in bytes and nanoseconds only in flushlab's own tables,
    /// so they are refused.
    fn value(&self, key: &Key, cell: &str) -> Result<Value, String> {
        let plain = match key.kind() {
            Kind::Count => cells::count(cell).map(|count| count.to_string()),
            Kind::Number => cells::figure(cell, self.decimal).map(|number| number.to_string()),
            _ => None,
        };
        key.parse(plain.as_deref().unwrap_or(cell)).map_err(|error| error.to_string())
    }
}

/// Only the throughput of intervals adds up to a run's, and the mean latency that it weights.
fn sum_up_series(measurement: &mut Measurement) {
    let Measurement { series, metrics, .. } = measurement;
    let rates = || series.iter().filter_map(|sample| Some((sample.values.get("tps")?, sample)));
    let (count, sum) = (rates().count() as f64, rates().map(|(tps, _)| tps).sum::<f64>());
    let busy: Option<f64> =
        rates().map(|(tps, at)| Some(tps * at.values.get("latency_mean_ms")?)).sum();
    let means = [("tps", Some(sum / count)), ("latency_mean_ms", busy.map(|busy| busy / sum))];
    metrics.extend(crate::pgbench::known(means));
    metrics.extend(steadiness(series));
}
