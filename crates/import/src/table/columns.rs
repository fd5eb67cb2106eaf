//! What a table's columns mean: by their headings and cells, or by `--column` and `--wide`.

use flushlab_measure::InputError;
use flushlab_settings::Kind;

use super::grid::Grid;
use super::meanings::{Meaning, Metric, by_heading, meaning_given, parse};
use crate::Context;
use crate::cells::{self, Factor, plain};
use crate::naming::without_run_number;

/// Headings of settings that are no key, or may be one of several. They are never variants.
const SETTINGS: &str = "threads workers cores cpus conns concurrency users sessions partitions rows size duration time";

pub(super) struct Column<'a> {
    pub heading: String,
    /// What `--column` calls it: its heading, or `#3` if that is blank or not its own.
    pub handle: String,
    pub meaning: Meaning<'a>,
}

/// `--column` as a shell takes it, whatever the heading holds.
pub(crate) fn flag(heading: &str, meaning: &str) -> String {
    let pair = flushlab_measure::quote(&format!("{heading}={meaning}"));
    // clap would take a word that starts with `-` for another flag.
    format!("--column{}{pair}", if heading.starts_with('-') { '=' } else { ' ' })
}

/// What a column's cells are, leaving out the blank ones and those in rows of totals.
#[derive(Clone, Copy, Default)]
struct Contents {
    figures: usize,
    /// Those that start with a digit, as `8GB` and a date do.
    numeric: usize,
    comparisons: usize,
    /// Those that are digits and nothing else.
    wholes: usize,
    /// Those that hold a word.
    worded: usize,
    filled: usize,
    /// Whether they do anything but count up from 0 or 1.
    skips: bool,
}

fn contents(grid: &Grid<'_>) -> Vec<Contents> {
    let mut columns = vec![Contents::default(); grid.headings.len()];
    let mut last: Vec<Option<u64>> = vec![None; columns.len()];
    for cells in
        grid.rows.iter().map(|row| grid.cells(row)).filter(|row| !cells::is_summary(&row[0]))
    {
        for ((cell, column), last) in cells.iter().zip(&mut columns).zip(&mut last) {
            if cells::is_missing(cell) || cells::is_summary(cell) {
                continue;
            }
            let is_comparison =
                cell.starts_with(['+', '-', '−']) || cell.ends_with(['%', 'x', '×']);
            column.filled += 1;
            column.figures += usize::from(cells::is_figure(cell));
            column.numeric += usize::from(cell.starts_with(|c: char| c.is_ascii_digit()));
            column.comparisons += usize::from(
                is_comparison
                    && cell.contains(char::is_numeric)
                    && cell.matches(char::is_alphabetic).count() <= 1,
            );
            let number = cell.parse::<u64>().ok();
            let counts = number.is_some_and(|n| last.map_or(n <= 1, |last| n - 1.min(n) == last));
            column.wholes += usize::from(number.is_some());
            column.worded += usize::from(cell.matches(char::is_alphabetic).count() > 2);
            column.skips |= !counts;
            *last = number;
        }
    }
    columns
}

pub(super) fn read<'a>(
    grid: &Grid<'_>,
    context: &Context<'a>,
) -> Result<Vec<Column<'a>>, InputError> {
    let error =
        |cause: String, help: String| grid.file.error(grid.header_index, cause).with_help(help);
    if let Some(flag) = context.options.columns.iter().find(|flag| !flag.contains('=')) {
        let error = InputError::new(format!("--column {flag}"), "it gives no meaning");
        return Err(error.with_help("write HEADING=NAME"));
    }
    let groups = grid.groups();
    let mut columns: Vec<Column<'a>> = Vec::new();
    for (at, (heading, contents)) in grid.headings.iter().zip(contents(grid)).enumerate() {
        let place = format!("#{}", at + 1);
        let given = meaning_given(&place, context).or(meaning_given(heading, context));
        let mut meaning = match given {
            Some(given) => parse(given, context)?,
            None => by_contents(grid, at, contents, context)?,
        };
        let unit = grid.units.get(at).filter(|unit| !cells::is_missing(unit));
        if let Some(unit) = unit.filter(|_| !given.is_some_and(|given| given.contains(':'))) {
            meaning.set_unit(unit).ok_or_else(|| {
                let help = format!("convert it, or add {}", flag(&place, "ignore"));
                error(format!("`{unit}` is no unit of the column `{heading}`"), help)
            })?;
        }
        let namesakes = grid.headings.iter().filter(|other| plain(other) == plain(heading)).count();
        if let Meaning::Metric(Metric { runs: runs @ None, .. }) = &mut meaning {
            *runs = groups.as_ref().filter(|_| namesakes > 1).map(|groups| groups[at].clone());
        }
        let is_own = namesakes == 1 && !plain(heading).is_empty();
        let handle = if is_own { heading.clone() } else { place };
        let column = Column { heading: heading.clone(), handle, meaning };
        let is_twin = |other: &&Column<'_>| other.role().is_some() && other.role() == column.role();
        if let Some(twin) = columns.iter().find(is_twin) {
            let cause = format!("the columns `{}` and `{heading}` mean the same", twin.heading);
            let help = match &column.meaning {
                Meaning::Metric(Metric { name, .. }) => {
                    let [one, other] = [(twin, "A"), (&column, "B")]
                        .map(|(own, variant)| flag(&own.handle, &format!("{name}@{variant}")));
                    format!("name their variants, as with {one} {other}")
                }
                _ => format!("add {}", flag(&column.handle, "ignore")),
            };
            return Err(error(cause, help));
        }
        columns.push(column);
    }
    if !columns.iter().any(|column| matches!(column.meaning, Meaning::Metric(_))) {
        let cause =
            format!("no column is known to hold a metric, among: {}", grid.headings.join(", "));
        return Err(error(cause, help_without_metric(grid, &columns)));
    }
    Ok(columns)
}

fn help_without_metric(grid: &Grid<'_>, columns: &[Column<'_>]) -> String {
    if grid.headings.iter().any(|heading| plain(heading).contains("wait_event")) {
        return "wait events may be blank, so put bars, commas or tabs between the cells"
            .to_owned();
    }
    let is_unknown = |column: &&Column<'_>| matches!(column.meaning, Meaning::Unknown);
    let unknown = Vec::from_iter(columns.iter().filter(is_unknown));
    let is_time =
        |unit: &str| Factor::of(unit, "_ms").is_some() && Factor::of(unit, "tps").is_none();
    let has_times = |column: &Column<'_>| {
        let at = grid.headings.iter().position(|own| *own == column.heading).unwrap_or(0);
        is_time(cells::without_unit(&column.heading).1)
            || grid.rows.first().is_some_and(|row| is_time(cells::quantity(&grid.cells(row)[at]).1))
    };
    let (what, metric, thousands) = match unknown.iter().all(|column| has_times(column)) {
        true => ("latencies", "latency_mean_ms", ""),
        false => ("throughputs", "tps", ", or with tps:k for thousands"),
    };
    let help = match unknown[..] {
        [] => "give the column of figures a heading such as tps".to_owned(),
        [only] if !thousands.is_empty() || cells::without_unit(&only.heading).1.is_empty() => {
            format!("if it holds {what}, add {}{thousands}", flag(&only.handle, metric))
        }
        _ => format!("if the variants or runs are columns of {what}, add --wide {metric}"),
    };
    // Any line of as many words as the rows have figures looks like their header.
    match grid.layout.is_spaced() && unknown.len() == columns.len() {
        true => format!(
            "if this line is a title, the table has no header; add a line of headings. Otherwise, {help}"
        ),
        false => help,
    }
}

/// For a heading that says nothing, the cells decide between a label and numbers.
fn by_contents<'a>(
    grid: &Grid<'_>,
    at: usize,
    contents: Contents,
    context: &Context<'a>,
) -> Result<Meaning<'a>, InputError> {
    let Contents { figures, numeric, comparisons, wholes, worded, filled, skips } = contents;
    let (heading, is_first) = (&grid.headings[at], at == 0);
    let is_blank = plain(heading).is_empty();
    // pandas counts rows from 0, and R's CSV from 1. Other such numbers may name the rows.
    let is_index = || grid.layout.delimiter == ',' || grid.cells(&grid.rows[0])[at] == "0";
    Ok(match (by_heading(heading, context), &context.options.wide) {
        (Meaning::RunNumber, _) if numeric < filled || worded > 0 => Meaning::Label,
        (Meaning::Unknown, _) if filled == 0 => Meaning::Ignored,
        (Meaning::Unknown, None) if is_blank && !skips && is_index() => Meaning::RunNumber,
        (Meaning::Unknown, _) if comparisons == filled => Meaning::Ignored,
        (Meaning::Unknown, _)
            if figures == 0 && (numeric < filled || is_first && !cells::is_time(heading)) =>
        {
            Meaning::Label
        }
        (Meaning::Unknown, _) if is_first && figures < filled && numeric < filled => Meaning::Label,
        (Meaning::Unknown, Some(metric)) if !is_blank && figures > 0 => {
            let meaning = as_variant(heading, metric, grid, context)?;
            let may_name_rows = is_first && wholes == filled && filled > 1;
            if may_name_rows && matches!(meaning, Meaning::Metric(_)) && !is_a_run(heading) {
                let cause = format!("the column `{heading}` may name the rows, or be a variant");
                let [case, variant] =
                    ["case", &format!("{metric}@{heading}")].map(|meaning| flag(heading, meaning));
                let help = format!("add {case}, or with a key; for a variant, add {variant}");
                return Err(grid.file.error(grid.header_index, cause).with_help(help));
            }
            meaning
        }
        (meaning, _) => meaning,
    })
}

fn is_a_run(heading: &str) -> bool {
    without_run_number(heading) != heading
}

/// What `--wide` makes of a column of numbers, unless its heading says that it holds something else.
fn as_variant<'a>(
    heading: &str,
    metric: &str,
    grid: &Grid<'_>,
    context: &Context<'a>,
) -> Result<Meaning<'a>, InputError> {
    let (name, unit) = cells::without_unit(heading);
    if cells::is_summary(name) {
        return Ok(Meaning::Ignored);
    }
    let is_latency =
        |name: &str| plain(name).split('_').any(|word| ["lat", "latency"].contains(&word));
    let mut meaning = parse(&format!("{metric}@{name}"), context)?;
    // `--wide tps:k` outranks a heading's `tps`.
    let is_given = metric.contains(':') && plain(unit) == "tps" && metric.starts_with("tps");
    let is_other = is_latency(name) && !is_latency(metric)
        || SETTINGS.split(' ').any(|setting| setting == plain(name))
        || cells::is_comparison(name, &grid.headings)
        || !unit.is_empty() && !is_given && meaning.set_unit(unit).is_none();
    Ok(if is_other { Meaning::Unknown } else { meaning })
}

impl Column<'_> {
    pub(super) fn holds_figures(&self) -> bool {
        match self.meaning {
            Meaning::Key(key) => *key.kind() == Kind::Number,
            Meaning::Metric(_) | Meaning::Time(_) => true,
            _ => false,
        }
    }

    pub(super) fn metric(&self) -> Option<&Metric> {
        if let Meaning::Metric(metric) = &self.meaning { Some(metric) } else { None }
    }

    /// For a message.
    pub(super) fn name(&self) -> String {
        match (plain(&self.heading).is_empty(), &self.handle[..]) {
            (true, "#1") => "the first column".to_owned(),
            (true, handle) => format!("the column {handle}"),
            (false, _) => format!("the column `{}`", self.heading),
        }
    }

    /// No two columns may have the same.
    fn role(&self) -> Option<(&str, Option<&str>)> {
        match &self.meaning {
            Meaning::Time(_) => Some(("time_s", None)),
            Meaning::Key(key) => Some((key.name(), None)),
            Meaning::Metric(Metric { name, runs, .. }) => Some((name, runs.as_deref())),
            _ => None,
        }
    }
}
