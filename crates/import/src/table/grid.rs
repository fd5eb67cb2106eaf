//! Where a file's tables start, and which of the lines below are their rows.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use flushlab_measure::InputError;

use super::columns;
use crate::cells::{self, DELIMITERS, Layout};
use crate::naming::{Outline, Surroundings};
use crate::{Context, Text};

/// How far into a file its first header is looked for.
const HEAD: usize = 200;
const MOST_ROWS: usize = 100_000;
const MOST_COLUMNS: usize = 1000;

pub(crate) struct Header {
    pub index: usize,
    /// Whether any heading has a meaning, and whether any is a metric.
    pub is_known: bool,
    pub has_metric: bool,
    layout: Layout,
    cells: Vec<String>,
    /// The index of the line after it.
    end: usize,
}

/// One table.
pub(super) struct Grid<'a> {
    pub file: &'a Text,
    pub header_index: usize,
    pub layout: Layout,
    pub headings: Vec<String>,
    /// The row below the header, if it has units.
    pub units: Vec<String>,
    pub rows: Vec<Row>,
    /// If the runs were columns: the line of each heading.
    heading_lines: Vec<usize>,
}

pub(super) struct Row {
    pub lines: Range<usize>,
    pub surroundings: Rc<Surroundings>,
    /// Only for a row that was a column. Others are split when needed, which halves the memory.
    cells: Option<Vec<String>>,
}

/// The first line that names a known column, or else the first of words above a row with a figure.
pub(crate) fn first_header(file: &Text, context: &Context<'_>) -> Option<Header> {
    let headers = (0..file.lines.len().min(HEAD)).filter_map(|at| Header::at(file, at, context));
    let mut headers = Vec::from_iter(headers);
    let known = headers.iter().position(|header| header.is_known);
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
        if is_mostly(&|cell| columns::is_known(cell, context)) {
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
    fn at(file: &Text, index: usize, context: &Context<'_>) -> Option<Self> {
        let line = Some(&file.lines[index]).filter(|line| may_be_a_row(line))?;
        let is_used = |&delimiter: &char| Layout::divides(delimiter, line) || delimiter == ' ';
        let layouts = DELIMITERS.into_iter().filter(is_used).map(|own| Layout::new(own, line));
        let headers = layouts.filter_map(|layout| Self::in_layout(file, index, layout, context));
        headers.min_by_key(|header| !header.is_known)
    }

    fn in_layout(file: &Text, index: usize, layout: Layout, context: &Context<'_>) -> Option<Self> {
        let (mut cells, end) = layout.row(&file.lines, index)?;
        let mut below = (end..file.lines.len()).filter(|&at| !cells::is_filler(&file.lines[at]));
        let split = |at| {
            layout
                .row(&file.lines, at)
                .map_or_else(|| layout.split(&file.lines[at]), |(row, _)| row)
        };
        let is_skipped = |row: &Vec<String>| is_of_units(row) || cells.len() > 1 && is_title(row);
        let row = below.by_ref().take(3).map(split).find(|row| !is_skipped(row))?;
        // Row labels may stand under no heading.
        let is_indented = file.lines[index].starts_with([' ', '\t']);
        if layout.is_spaced() && is_indented && row.len() == cells.len() + 1 {
            cells.insert(0, String::new());
        }
        let is_known = cells.iter().any(|heading| columns::is_known(heading, context));
        let has_metric = cells.iter().any(|heading| columns::is_metric(heading, context));
        let has_figure = cells.iter().any(|heading| cells::is_figure(heading));
        let is_ruled =
            file.lines.get(end).is_some_and(|line| line.contains("--") && cells::is_filler(line));
        let is_header = match has_figure {
            // Numbers can be headings, as versions or counts of clients are, but not beside a metric.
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
    fn follows(&self, above: &Grid<'_>, file: &Text) -> bool {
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

fn is_of_units(row: &[String]) -> bool {
    row.iter().any(|cell| cells::is_unit(cell) && !cells::is_figure(cell))
        && !row
            .iter()
            .any(|cell| cells::is_figure(cell) || cells::is_missing(cell) && cell.len() > 1)
}

/// Whether a row has one cell of text and no more.
fn is_title(row: &[String]) -> bool {
    let mut filled = row.iter().filter(|cell| !cell.is_empty());
    filled.next().is_some_and(|cell| !cells::is_figure(cell)) && filled.next().is_none()
}

/// The tables from the first header on. The text between their rows says what those are called.
pub(super) fn read<'a>(
    file: &'a Text,
    first: &Header,
    context: &mut Context<'_>,
) -> Result<Vec<Grid<'a>>, InputError> {
    let mut outline = Outline::default();
    let mut index = 0;
    while index < first.index {
        index = match cells::is_filler(&file.lines[index]) {
            true => index + 1,
            false => outline.read(&file.lines[..first.index], index),
        };
    }
    let (mut grids, mut grid) = (Vec::new(), Grid::new(file, first));
    let mut surroundings = Rc::new(Surroundings::default());
    let (mut index, mut count) = (first.end, 0);
    while index < file.lines.len() {
        let start = index;
        if cells::is_filler(&file.lines[start]) {
            index += 1;
            continue;
        }
        let unclosed = || file.error(start, "a quote opens in this line, and is never closed");
        let (row, end) = grid.layout.row(&file.lines, start).ok_or_else(unclosed)?;
        index = end;
        let has_figure = row.iter().any(|cell| cells::is_figure(cell));
        let next = || Header::at(file, start, context).filter(|next| next.follows(&grid, file));
        if row == grid.headings || grid.headings[0].is_empty() && row == grid.headings[1..] {
            continue;
        } else if let Some(header) = (!has_figure).then(next).flatten() {
            index = header.end;
            grids.push(std::mem::replace(&mut grid, Grid::new(file, &header)));
        } else if grid.is_its_units(&row, has_figure) {
            grid.units = grid.fitted(row, start)?;
        } else if grid.is_text(&row, has_figure) {
            match row
                .iter()
                .find(|cell| !cell.is_empty())
                .filter(|_| is_title(&row) && row.len() > 1)
            {
                Some(title) => outline.read_text(title),
                None => index = outline.read(&file.lines, start),
            }
        } else {
            grid.fitted(row, start)?;
            count += 1;
            if count > MOST_ROWS {
                return Err(file.error(start, format!("the limit is {MOST_ROWS} rows")));
            }
            if outline.advance() {
                surroundings = Rc::new(outline.surroundings(None));
            }
            grid.rows.push(Row {
                lines: start..end,
                surroundings: surroundings.clone(),
                cells: None,
            });
        }
    }
    grids.push(grid);
    Ok(grids.into_iter().map(|grid| grid.upright(context)).collect())
}

impl<'a> Grid<'a> {
    fn new(file: &'a Text, header: &Header) -> Self {
        Self {
            file,
            header_index: header.index,
            layout: header.layout,
            headings: header.cells.clone(),
            units: Vec::new(),
            rows: Vec::new(),
            heading_lines: Vec::new(),
        }
    }

    /// A title would start in the first column, so text under other headings is a unit too.
    fn is_its_units(&self, row: &[String], has_figure: bool) -> bool {
        let is_indented = !has_figure && row.len() == self.headings.len() && row[0].is_empty();
        self.rows.is_empty() && (is_of_units(row) || is_indented) || row == self.units
    }

    /// Whether a line among the rows is a title or a sentence.
    fn is_text(&self, row: &[String], has_figure: bool) -> bool {
        let figures = row.iter().filter(|cell| cells::is_figure(cell)).count();
        let is_full = row.len() == self.headings.len();
        match self.layout.is_spaced() {
            // In `8 clients:` and `Scale 100`, the figure is part of a title.
            true if row.last().is_some_and(|cell| cell.ends_with(':')) => true,
            true if is_full => !has_figure && !row.iter().any(|cell| cells::is_missing(cell)),
            true => {
                2 * figures <= row.len() && !row.first().is_some_and(|cell| cells::is_figure(cell))
            }
            false => !has_figure && (!is_full || is_title(row)),
        }
    }

    /// The row with one cell for each heading.
    fn fitted(&self, mut row: Vec<String>, index: usize) -> Result<Vec<String>, InputError> {
        let width = self.headings.len();
        let is_short = self.layout.is_spaced() && row.len() < width;
        if is_short || row.iter().skip(width).any(|cell| !cell.is_empty()) {
            let cause = format!("this row has {} cells, and the header {width}", row.len());
            let help = match self.layout.is_spaced() {
                true => "write `-` in each blank cell, and no space inside a cell",
                false => "put quotes round a cell that holds the delimiter",
            };
            return Err(self.file.error(index, cause).with_help(help));
        }
        row.resize(width, String::new());
        Ok(row)
    }

    pub(super) fn cells<'r>(&self, row: &'r Row) -> Cow<'r, [String]> {
        row.cells.as_deref().map(Cow::from).unwrap_or_else(|| {
            let split = self.layout.row(&self.file.lines, row.lines.start);
            let mut cells = split.map(|(cells, _)| cells).unwrap_or_default();
            cells.resize(self.headings.len(), String::new());
            cells.into()
        })
    }

    /// The line above the header, if it groups the columns. A merged cell is saved as blanks.
    pub(super) fn groups(&self) -> Option<Vec<String>> {
        let above =
            self.file.lines[..self.header_index].iter().rfind(|line| !cells::is_filler(line))?;
        let mut groups = self.layout.split(above);
        groups
            .iter()
            .filter(|cell| !cell.is_empty())
            .nth(1)
            .filter(|_| !self.layout.is_spaced())?;
        groups.resize(self.headings.len(), String::new());
        for at in 1..groups.len() {
            if groups[at].is_empty() {
                groups[at] = groups[at - 1].clone();
            }
        }
        Some(groups)
    }

    /// An error about a cell, at the line that has it.
    pub(super) fn error(&self, row: &Row, column: usize, cause: impl Into<String>) -> InputError {
        self.file.error(self.heading_lines.get(column).copied().unwrap_or(row.lines.start), cause)
    }

    /// The table with its runs as rows. They are columns if the rows' labels name the metrics.
    fn upright(self, context: &Context<'_>) -> Self {
        let is_metric = |cell: &String| columns::is_metric(cell, context);
        let is_turned = !self.headings.iter().any(is_metric)
            && self.rows.len() <= MOST_COLUMNS
            && self.rows.iter().any(|row| is_metric(&self.cells(row)[0]));
        if !is_turned {
            return self;
        }
        let lines = Vec::from_iter(self.rows.iter().map(|row| self.cells(row)));
        let column = |at: usize| {
            let cells = lines.iter().map(|line| line[at].clone());
            Vec::from_iter([self.headings[at].clone()].into_iter().chain(cells))
        };
        let units = self.headings.iter().position(|heading| cells::plain(heading) == "unit");
        let row = |at: usize| Row {
            lines: self.header_index..self.rows[self.rows.len() - 1].lines.end,
            surroundings: self.rows[0].surroundings.clone(),
            cells: Some(column(at)),
        };
        let starts = self.rows.iter().map(|row| row.lines.start);
        Self {
            headings: column(0),
            units: units.map(column).unwrap_or_default(),
            rows: (1..self.headings.len()).filter(|&at| Some(at) != units).map(row).collect(),
            heading_lines: [self.header_index].into_iter().chain(starts).collect(),
            ..self
        }
    }
}
