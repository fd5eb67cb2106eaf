//! What a table's columns mean: by their headings and cells, or by `--column` and `--wide`.

use flushlab_measure::InputError;
use flushlab_settings::Kind;

use super::grid::Grid;
use super::meanings::{Meaning, Metric, by_heading, meaning_given, parse};
use crate::Context;
use crate::cells::{self, plain};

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
            None => by_contents(heading, contents, at == 0, context)?,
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
        let unknown =
            Vec::from_iter(columns.iter().filter(|c| matches!(c.meaning, Meaning::Unknown)));
        let help = match unknown[..] {
            [] => "give the column of figures a heading such as tps".to_owned(),
            [only] => format!("if it holds throughputs, add {}", flag(&only.handle, "tps")),
            _ => "if the variants or runs are columns of throughputs, add --wide tps".to_owned(),
        };
        return Err(error(cause, help));
    }
    Ok(columns)
}

/// For a heading that says nothing, the cells decide between a label and numbers.
fn by_contents<'a>(
    heading: &str,
    contents: Contents,
    is_first: bool,
    context: &Context<'a>,
) -> Result<Meaning<'a>, InputError> {
    let Contents { figures, numeric, comparisons, filled, skips } = contents;
    // `--wide tps` is not meant for `patched latency`.
    let is_latency =
        |name: &str| plain(name).split('_').any(|word| ["lat", "latency"].contains(&word));
    let names_another = |metric: &str| is_latency(heading) && !is_latency(metric);
    let is_blank = plain(heading).is_empty();
    Ok(match (by_heading(heading, context), &context.options.wide) {
        (Meaning::RunNumber, _) if numeric < filled => Meaning::Label,
        (Meaning::Unknown, _) if filled == 0 => Meaning::Ignored,
        // The index that pandas and R write.
        (Meaning::Unknown, _) if is_blank && !skips => Meaning::RunNumber,
        (Meaning::Unknown, _) if comparisons == filled => Meaning::Ignored,
        (Meaning::Unknown, _)
            if figures == 0 && (numeric < filled || is_first && !cells::is_time(heading)) =>
        {
            Meaning::Label
        }
        (Meaning::Unknown, _) if is_first && figures < filled && numeric < filled => Meaning::Label,
        (Meaning::Unknown, Some(_)) if cells::is_summary(heading) => Meaning::Ignored,
        (Meaning::Unknown, Some(metric)) if !is_blank && figures > 0 && !names_another(metric) => {
            parse(&format!("{metric}@{heading}"), context)?
        }
        (meaning, _) => meaning,
    })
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
