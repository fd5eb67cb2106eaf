//! Which line is a table's header.

use flushlab_measure::InputError;

use super::grid::Grid;
use super::meanings;
use crate::cells::{self, DELIMITERS, Layout};
use crate::{Context, Text};

/// How far into a file its first header is looked for.
const HEAD: usize = 200;
pub(super) const MOST_COLUMNS: usize = 1000;

pub(crate) struct Header {
    pub index: usize,
    /// Whether any heading has a meaning, and whether any is a metric.
    pub is_known: bool,
    pub has_metric: bool,
    pub(super) layout: Layout,
    pub(super) cells: Vec<String>,
    /// The index of the line after it.
    pub(super) end: usize,
}

/// The first line that names a known column, or else the first of words above a row with a figure.
pub(crate) fn first_header(file: &Text, context: &Context<'_>) -> Option<Header> {
    let headers = (0..file.lines.len().min(HEAD)).filter_map(|at| Header::at(file, at, context));
    let mut headers = Vec::from_iter(headers);
    // `clients | 8 | 8` is a row, if it stands below a header that names its columns.
    let is_a_row = |at: usize| {
        let Header { cells, layout, .. } = &headers[at];
        let is_alike = |above: &Header| {
            above.cells.len() == cells.len() && above.layout.delimiter == layout.delimiter
        };
        cells.iter().any(|cell| cells::is_figure(cell)) && headers[..at].iter().any(is_alike)
    };
    let known = (0..headers.len()).find(|&at| headers[at].is_known && !is_a_row(at));
    let above_rows = || {
        let row = headers.iter().find(|header| header.is_known)?;
        headers.iter().rposition(|above| {
            above.index < row.index && !above.is_known && above.cells.len() == row.cells.len()
        })
    };
    let known = known.or_else(above_rows);
    (!headers.is_empty()).then(|| headers.swap_remove(known.unwrap_or(0)))
}

/// The cause, if a file without a header looks like a table all the same.
pub(crate) fn why_unread(file: &Text, context: &Context<'_>) -> Option<InputError> {
    let mut lines = file.lines.iter().enumerate().filter(|(_, line)| may_be_a_row(line));
    let rows = |line| DELIMITERS.map(|delimiter| Layout::new(delimiter, line).split(line));
    lines.by_ref().take(HEAD).find_map(|(index, line)| {
        let count =
            |row: &[String], test: &dyn Fn(&str) -> bool| row.iter().filter(|c| test(c)).count();
        let is_mostly = |test: &dyn Fn(&str) -> bool| {
            rows(line).iter().any(|row| 2 * count(row, test) >= row.len() && count(row, test) > 0)
        };
        if is_mostly(&|cell| meanings::is_known(cell, context)) {
            Some(file.error(index, "no row with a figure follows this header"))
        } else if is_mostly(&cells::is_figure) {
            let error = file.error(index, "the table has no header; add a line of headings");
            Some(error.with_help("for example `clients tps`, divided as the rows are"))
        } else {
            None
        }
    })
}

impl Header {
    pub(super) fn at(file: &Text, index: usize, context: &Context<'_>) -> Option<Self> {
        let line = Some(&file.lines[index]).filter(|line| may_be_a_row(line))?;
        let is_used = |&delimiter: &char| Layout::divides(delimiter, line);
        let layouts = DELIMITERS.into_iter().filter(is_used).map(|own| Layout::new(own, line));
        let headers = layouts.filter_map(|layout| Self::in_layout(file, index, layout, context));
        headers.min_by_key(|header| !header.is_known)
    }

    fn in_layout(file: &Text, index: usize, layout: Layout, context: &Context<'_>) -> Option<Self> {
        let (mut cells, end) = layout.row(&file.lines, index)?;
        let layout = layout.with_width(cells.len());
        let mut below = (end..file.lines.len()).filter(|&at| !cells::is_filler(&file.lines[at]));
        let split = |at| {
            layout
                .row(&file.lines, at)
                .map_or_else(|| layout.split(&file.lines[at]), |(row, _)| row)
        };
        let is_skipped = |row: &Vec<String>| is_of_units(row) || cells.len() > 1 && is_title(row);
        let row = below.by_ref().take(3).map(split).find(|row| !is_skipped(row))?;
        // Row labels may stand under no heading, and a paste may lose the tab before the first.
        let has_label = row.first().is_some_and(|cell| !cells::is_figure(cell));
        let is_indented = layout.is_spaced() && file.lines[index].starts_with([' ', '\t'])
            || layout.delimiter == '\t'
                && has_label
                && row.last().is_some_and(|cell| !cell.is_empty());
        if is_indented && row.len() == cells.len() + 1 {
            cells.insert(0, String::new());
        }
        let is_known = cells.iter().any(|heading| meanings::is_known(heading, context));
        // gnuplot's data has its header in a comment.
        if is_known && cells.len() == row.len() + 1 && cells[0] == "#" {
            cells.remove(0);
        }
        let has_metric = cells.iter().any(|heading| meanings::is_metric(heading, context));
        let has_figure = cells.iter().any(|heading| cells::is_figure(heading));
        let is_ruled =
            file.lines.get(end).is_some_and(|line| line.contains('-') && cells::is_filler(line));
        let is_header = match has_figure {
            // Numbers can be headings, as versions or counts of clients are, but not beside a metric.
            true if cells::is_figure(&cells[0]) => false,
            true => !has_metric && (is_known || is_ruled || cells[0].is_empty()),
            false => is_known || cells.len() > 1,
        };
        let is_aligned = !layout.is_spaced() || cells.len() == row.len();
        let has_row = row.iter().any(|cell| cells::is_figure(cell))
            || has_metric && !layout.is_spaced() && row.len() == cells.len() && cells.len() > 1;
        (is_header && is_aligned && has_row && cells.len() <= MOST_COLUMNS).then_some(Self {
            index,
            is_known,
            has_metric,
            layout,
            cells,
            end,
        })
    }

    /// Whether it starts a new table below another, and is no title or row of that one.
    pub(super) fn follows(&self, above: &Grid<'_>, file: &Text) -> bool {
        let is_ruled = file.lines.get(self.end).is_some_and(|line| line.contains("--"));
        self.has_metric
            || self.cells[0] == above.headings[0] && self.cells.len() > 1
            || is_ruled && self.cells.len() > 1 && !self.layout.is_spaced()
    }
}

/// JSON's `"latency": 5` is none.
fn may_be_a_row(line: &str) -> bool {
    !cells::is_filler(line) && !line.contains("\":") && !line.contains("\" :")
}

pub(super) fn is_of_units(row: &[String]) -> bool {
    row.iter().any(|cell| cells::is_unit(cell) && !cells::is_figure(cell))
        && !row
            .iter()
            .any(|cell| cells::is_figure(cell) || cells::is_missing(cell) && cell.len() > 1)
}

/// Whether a row has one cell of text and no more.
pub(super) fn is_title(row: &[String]) -> bool {
    let mut filled = row.iter().filter(|cell| !cell.is_empty());
    filled.next().is_some_and(|cell| !cells::is_figure(cell)) && filled.next().is_none()
}
