//! Where a table starts, and which of the lines below are its rows.

use flushlab_measure::InputError;

use super::columns::{self, Column, Meaning};
use crate::cells::{self, DELIMITERS, Layout};
use crate::{Context, Text};

/// How far into a file its header is looked for.
const HEAD: usize = 200;
const MOST_ROWS: usize = 100_000;

pub(super) struct Row {
    /// The index of its line.
    pub index: usize,
    pub cells: Vec<String>,
    /// The line above its header, in a file whose header is repeated under different ones.
    pub title: Option<String>,
}

/// The first line that names a known column, or else the first of words above a row with a figure.
pub(super) fn find_header(file: &Text, context: &Context<'_>) -> Option<(usize, Layout)> {
    let is_figure =
        |cell: &String| ['.', ','].iter().any(|&mark| cells::figure(cell, mark).is_some());
    let mut candidates = Vec::new();
    for (index, line) in
        file.lines.iter().enumerate().take(HEAD).filter(|(_, line)| !cells::is_filler(line))
    {
        let Some(next) = file.lines[index + 1..].iter().find(|line| !cells::is_filler(line)) else {
            break;
        };
        let has = |delimiter: &char| line.trim().contains(*delimiter) || *delimiter == ' ';
        for layout in
            DELIMITERS.into_iter().filter(has).map(|delimiter| Layout::new(delimiter, line))
        {
            let (header, row) = (layout.split(line), layout.split(next));
            let known = header.iter().filter(|heading| columns::is_known(heading, context)).count();
            let is_aligned = layout.delimiter != ' ' || header.len() == row.len();
            if is_aligned
                && row.iter().any(is_figure)
                && (known > 0 || header.len() > 1 && !header.iter().any(is_figure))
            {
                candidates.push((known == 0, index, layout));
            }
        }
    }
    candidates
        .into_iter()
        .min_by_key(|&(is_unknown, ..)| is_unknown)
        .map(|(_, index, layout)| (index, layout))
}

pub(super) fn read(
    file: &Text,
    (start, layout): (usize, Layout),
    columns: &[Column<'_>],
    warnings: &mut Vec<String>,
) -> Result<Vec<Row>, InputError> {
    let header = layout.split(&file.lines[start]);
    let lines = || file.lines.iter().enumerate().filter(|(_, line)| !cells::is_filler(line));
    let as_title = |line: &str| {
        let text = line.trim().trim_matches(['#', '=', '*', '-', ':', ' ', ',', ';']);
        (!cells::is_repeat(text)).then(|| text.to_owned())
    };
    let mut title =
        lines().take_while(|(index, _)| *index < start).last().and_then(|(_, line)| as_title(line));
    let (mut rows, mut below) =
        (Vec::new(), lines().skip_while(|(index, _)| *index <= start).peekable());
    while let Some((index, line)) = below.next() {
        let mut row = layout.split(line);
        if row == header {
            continue;
        }
        let filled = row.iter().filter(|cell| !cell.is_empty()).count();
        let has_figure = row.iter().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit()));
        let is_text = !has_figure && (filled == 1 || row.len() != header.len());
        let precedes_header = below.peek().is_some_and(|(_, next)| layout.split(next) == header);
        if precedes_header && (is_text || line.trim_end().ends_with(':')) {
            title = as_title(line).or(title);
            continue;
        }
        let mut ignored =
            row.iter().zip(columns).filter(|(_, c)| matches!(c.meaning, Meaning::Ignored));
        if is_text || cells::is_total(&row[0]) || ignored.any(|(cell, _)| cells::is_statistic(cell))
        {
            let (name, number) = (&file.name, index + 1);
            warnings.push(format!("{name}:{number}: this line is no run, and is left out."));
            continue;
        }
        let is_short = layout.delimiter == ' ' && row.len() < header.len();
        if is_short || row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            let cause =
                format!("this row has {} cells, and the header {}", row.len(), header.len());
            return Err(file.error(index, cause));
        } else if rows.len() == MOST_ROWS {
            return Err(file.error(index, format!("the limit is {MOST_ROWS} rows")));
        }
        row.resize(header.len(), String::new());
        rows.push(Row { index, cells: row, title: title.clone() });
    }
    if rows.iter().all(|row| row.title == rows[0].title) {
        rows.iter_mut().for_each(|row| row.title = None);
    }
    Ok(rows)
}
