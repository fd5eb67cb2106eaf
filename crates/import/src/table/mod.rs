//! Plain tables of results: CSV in any dialect, or columns as psql, Markdown and mails lay them out.

mod checks;
mod columns;
mod grid;
mod header;
mod meanings;
mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;

use columns::Column;
pub(super) use columns::flag as column_flag;
use flushlab_measure::{InputError, Measurement};
use grid::{Grid, Row};
use header::Header;
pub(super) use header::{first_header, why_unread};
use meanings::Meaning;
pub(super) use meanings::meaning_given;
use rows::Reading;

use super::points::{self, MOST_POINTS};
use super::run::Run;
use super::source::Source;
use super::{Context, Input, Text, cells};
use crate::pgbench::{known, sample, steadiness};

/// With the limit on points, these keep an import under 200 MB of memory.
const MOST_FIGURES: usize = 300_000;
const MOST_REPEATS: usize = 100_000;
const MOST_BYTES: usize = 8 << 20;

struct Table<'a> {
    grid: Grid<'a>,
    columns: Vec<Column<'a>>,
    decimal: char,
}

/// The runs so far. Rows that nothing tells apart share one.
struct Runs<'a> {
    input: &'a Input,
    path: Arc<std::path::Path>,
    runs: Vec<Run>,
    positions: BTreeMap<String, usize>,
    /// For each run's position and number: the repeat that its series is in, and its last time.
    series: BTreeMap<(usize, String), (usize, f64)>,
    figures: usize,
    repeats: usize,
}

pub(super) fn read(
    file: &Text,
    input: &Input,
    first: &Header,
    context: &mut Context<'_>,
) -> Result<Vec<Run>, InputError> {
    if file.lines.iter().map(String::len).sum::<usize>() > MOST_BYTES {
        let cause = format!("the limit for a table is {} MiB", MOST_BYTES >> 20);
        return Err(InputError::new(&file.name, cause).with_help("import a part at a time"));
    }
    let mut runs = Runs {
        input,
        path: input.path.as_path().into(),
        runs: Vec::new(),
        positions: BTreeMap::new(),
        series: BTreeMap::new(),
        figures: 0,
        repeats: 0,
    };
    for grid in grid::read(file, first, context)? {
        let columns = columns::read(&grid, context)?;
        let mut table = Table { grid, columns, decimal: '.' };
        table.drop_summaries(&mut context.warnings);
        table.refuse_gaps()?;
        table.decimal = match context.options.decimal {
            Some(mark) => mark,
            None => table.decimal_mark(&context.given)?,
        };
        let warnings = table.read(&mut runs, context)?;
        context.warnings.extend(warnings);
    }
    let mut runs = runs.runs;
    runs.iter_mut().flat_map(|run| &mut run.rows).for_each(sum_up_series);
    Ok(runs)
}

impl Table<'_> {
    /// Totals, means and ratios are worked out from the runs, and are none themselves.
    fn drop_summaries(&mut self, warnings: &mut Vec<String>) {
        let mut rows = std::mem::take(&mut self.grid.rows);
        let turned = rows.iter().filter(|_| self.grid.is_turned());
        let names = Vec::from_iter(turned.map(|row| self.grid.cells(row)[0].clone()));
        let is_summary = |row: &mut Row| {
            let cells = self.grid.cells(row);
            if self.grid.is_turned() && cells::is_comparison(&cells[0], &names) {
                return true;
            }
            cells.iter().zip(&self.columns).enumerate().any(|(at, (cell, column))| {
                match column.meaning {
                    Meaning::Variant | Meaning::Case => at == 0 && cells::is_total(cell),
                    Meaning::RunNumber => cells::is_summary(cell),
                    _ => at == 0 && cells::is_summary(cell),
                }
            })
        };
        let lines = crate::lines::ranges(rows.extract_if(.., is_summary).map(|row| row.lines));
        if !lines.is_empty() {
            let name = &self.grid.file.name;
            warnings.push(format!(
                "{name}:{lines}: a total, a mean or a ratio is no run, and is left out."
            ));
        }
        self.grid.rows = rows;
    }

    /// Adds the rows to the runs, and returns what is doubtful.
    fn read(&self, runs: &mut Runs<'_>, context: &Context<'_>) -> Result<Vec<String>, InputError> {
        let has_unknown = self.columns.iter().any(|c| matches!(c.meaning, Meaning::Unknown));
        let (mut firsts, mut doubt) = (BTreeMap::new(), None);
        for row in &self.grid.rows {
            for reading in self.read_row(row)? {
                if doubt.is_none() {
                    doubt = self.check_throughput(row, &reading, context)?;
                }
                let time = reading.time_s.map(f64::to_bits);
                let position = runs.add(reading, row, self.grid.file)?;
                if has_unknown {
                    self.refuse_unknown(row, firsts.entry((position, time)).or_insert(row))?;
                }
            }
        }
        Ok(doubt.into_iter().chain(self.column_warnings()).collect())
    }
}

impl Runs<'_> {
    /// Returns the position of the run that takes the reading.
    fn add(&mut self, reading: Reading, row: &Row, file: &Text) -> Result<usize, InputError> {
        let Reading { marks, settings, number, time_s, metrics, failure } = reading;
        self.figures += metrics.len();
        let identity = format!("{:?}", (&marks, &settings));
        let position = *self.positions.entry(identity).or_insert(self.runs.len());
        if position == MOST_POINTS {
            return Err(points::too_many(file.place(row.lines.start)));
        } else if position == self.runs.len() {
            let named = self.input.variant.clone();
            self.runs.push(Run { marks, settings, named, abort: failure, ..Run::default() });
        }
        let run = &mut self.runs[position];
        // With a column of times, rows are one repeat's series until the time goes back.
        let mut repeat = run.rows.len();
        if let Some(time_s) = time_s {
            let open = self.series.entry((position, number)).or_insert((repeat, f64::INFINITY));
            repeat = if time_s > open.1 { open.0 } else { repeat };
            *open = (repeat, time_s);
        }
        if repeat == run.rows.len() {
            // Most points have few repeats, and a vector's first growth makes room for four.
            if repeat < 8 {
                run.rows.reserve_exact(1);
            }
            run.rows.push(Measurement::default());
            run.sources.push(Source { path: self.path.clone(), lines: 0..0 });
            self.repeats += 1;
        }
        if self.figures > MOST_FIGURES || self.repeats > MOST_REPEATS {
            let cause = format!("the limits are {MOST_REPEATS} runs and {MOST_FIGURES} figures");
            return Err(file.error(row.lines.start, cause).with_help("import a part at a time"));
        }
        run.sources[repeat].cover(row.lines.clone());
        let measurement = &mut run.rows[repeat];
        match time_s {
            Some(time_s) => {
                let figures = metrics.iter().map(|(name, value)| (&name[..], Some(*value)));
                measurement.series.push(sample(time_s, figures));
            }
            None => measurement.metrics = metrics,
        }
        Ok(position)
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
    metrics.extend(known(means));
    metrics.extend(steadiness(series));
}
