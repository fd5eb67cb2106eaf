//! Which of the lines below a header are its rows, and which are titles, units or another table.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use flushlab_measure::InputError;
use flushlab_settings::Kind;

use super::header::{Header, MOST_COLUMNS, is_of_units, is_title};
use super::meanings;
use crate::cells::{self, Layout};
use crate::naming::{Heading, Outline, Surroundings};
use crate::{Context, Text};

const MOST_ROWS: usize = 100_000;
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
        } else if grid.is_its_units(&row, has_figure) {
            grid.units = grid.fitted(row, start)?;
        } else if let Some(header) = (!has_figure).then(next).flatten() {
            index = header.end;
            grids.push(std::mem::replace(&mut grid, Grid::new(file, &header)));
        } else if grid.is_text(&row, has_figure) {
            context.warnings.extend(doubt_about_title(&row, file, start));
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

/// A row whose label has spaces inside looks like a title.
fn doubt_about_title(row: &[String], file: &Text, index: usize) -> Option<String> {
    row.last().filter(|cell| cells::is_figure(cell))?;
    Heading::parse(&file.lines[index]).filter(|heading| heading.settings.is_empty())?;
    let place = file.place(index);
    Some(format!(
        "{place}: this line is read as a title. If it is a row, put two spaces between its cells."
    ))
}

impl<'a> Grid<'a> {
    fn new(file: &'a Text, header: &Header) -> Self {
        Self {
            file,
            header_index: header.index,
            layout: header.layout.with_width(header.cells.len()),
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
                true => {
                    "fill in every cell, with `-` for a missing figure, and put no space inside one"
                }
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

    /// Whether its runs were columns.
    pub(super) fn is_turned(&self) -> bool {
        !self.heading_lines.is_empty()
    }

    /// The table with its runs as rows. They are columns if the rows' labels name the metrics, or
    /// if the header is a key and its values, as in `clients 1 8 32`.
    fn upright(self, context: &Context<'_>) -> Self {
        let is_metric = |cell: &String| meanings::is_metric(cell, context);
        let labels = || self.rows.iter().map(|row| self.cells(row)[0].clone());
        let lists_values = || {
            matches!(meanings::by_heading(&self.headings[0], context), meanings::Meaning::Key(key) if *key.kind() == Kind::Count)
                && self.headings[1..].iter().all(|heading| cells::is_figure(heading))
                && !labels().any(|label| cells::is_figure(&label))
        };
        let is_turned = !self.headings.iter().any(is_metric)
            && (1..=MOST_COLUMNS).contains(&self.rows.len())
            && (labels().any(|label| is_metric(&label)) || lists_values());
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
