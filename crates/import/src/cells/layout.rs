//! How a table's lines are divided, whether psql, a spreadsheet or a mail's author laid them out.

use std::borrow::Cow;

use super::{is_figure, is_unit};

/// Stands for two or more spaces, between cells that have single ones inside.
const GAP: char = '\0';
/// In the order in which they are tried. A space stands for any run of white space.
pub(crate) const DELIMITERS: [char; 6] = ['|', '\t', ';', ',', ' ', GAP];
/// A quote that is not closed within this many lines never is.
const MOST_LINES: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub delimiter: char,
    /// Whether bars also stand at both ends, as in Markdown.
    is_framed: bool,
    /// The count of headings, once it is known.
    width: usize,
}

impl Layout {
    pub(crate) fn new(delimiter: char, header: &str) -> Self {
        let starts_with_bar = header.trim_start().starts_with(['|', '│']);
        // psql indents a first heading that is blank, and closes no line with a bar.
        let is_blank_heading = header.starts_with("  ") && !header.trim_end().ends_with(['|', '│']);
        let is_framed = delimiter == '|' && starts_with_bar && !is_blank_heading;
        Self { delimiter, is_framed, width: 0 }
    }

    pub(crate) fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// Whether a line has the delimiter at all.
    pub(crate) fn divides(delimiter: char, line: &str) -> bool {
        match delimiter {
            '|' => line.contains(['|', '│']),
            ' ' | GAP if Self::divides('|', line) => false,
            ' ' => true,
            GAP => line.trim().contains("  "),
            _ => line.contains(delimiter),
        }
    }

    /// Whether cells cannot be blank, so that a row must have all of them.
    pub(crate) fn is_spaced(self) -> bool {
        matches!(self.delimiter, ' ' | GAP)
    }

    /// The row that starts at a line and the index after it, or `None` if a quote is never closed.
    pub(crate) fn row(self, lines: &[String], start: usize) -> Option<(Vec<String>, usize)> {
        let mut text = Cow::from(&lines[start]);
        let mut end = start + 1;
        let mut is_open = self.ends_in_quotes(&text, false);
        while is_open {
            let next = lines.get(end).filter(|_| end - start < MOST_LINES)?;
            *text.to_mut() += &format!(" {next}");
            is_open = self.ends_in_quotes(next, true);
            end += 1;
        }
        Some((self.split(&text), end))
    }

    /// In CSV, a cell that starts with a quote may hold line ends.
    fn ends_in_quotes(self, line: &str, mut is_open: bool) -> bool {
        if self.is_spaced() || self.delimiter == '|' {
            return false;
        }
        // Within a cell, a quote only opens again at once, as the second of `""`.
        let mut may_open = !is_open;
        for next in line.chars() {
            match next {
                '"' if is_open || may_open => {
                    may_open = is_open;
                    is_open = !is_open;
                }
                ' ' => {}
                _ => may_open = !is_open && next == self.delimiter,
            }
        }
        is_open
    }

    /// A label may have spaces inside if wider gaps, or a full row of figures, show where it ends.
    fn words(self, line: &str) -> Vec<String> {
        let mut cells = with_their_units(line.split_whitespace().map(without_emphasis));
        if self.width < 2 || cells.len() <= self.width {
            return cells;
        }
        let between_gaps = Self { delimiter: GAP, ..self }.split(line);
        if between_gaps.len() == self.width {
            return between_gaps;
        }
        let (label, figures) = cells.split_at(cells.len() + 1 - self.width);
        let is_label = figures.len() > 1 && !label.iter().any(|word| is_figure(word));
        if is_label && figures.iter().all(|cell| is_figure(cell)) {
            let (count, label) = (label.len(), label.join(" "));
            cells.splice(..count, [label]);
        }
        cells
    }

    pub(crate) fn split(self, line: &str) -> Vec<String> {
        match self.delimiter {
            ' ' => self.words(line),
            GAP => {
                let cells = line.split("  ").filter(|cell| !cell.trim().is_empty());
                cells.map(without_emphasis).collect()
            }
            '|' => {
                let line = line.replace("\\|", "/");
                let line = line.trim_end();
                let line = line.strip_suffix(['|', '│']).filter(|_| self.is_framed).unwrap_or(line);
                let has_frame = self.is_framed && line.trim_start().starts_with(['|', '│']);
                let cells = line.split(['|', '│']).skip(has_frame.into());
                cells.map(|cell| without_emphasis(cell.trim().trim_matches('"'))).collect()
            }
            delimiter if !line.contains('"') => {
                line.split(delimiter).map(without_emphasis).collect()
            }
            delimiter => {
                // The reader takes a quote after a space for text.
                let line = line
                    .trim_matches(' ')
                    .replace(&format!("{delimiter} \""), &format!("{delimiter}\""));
                let mut reader = csv::ReaderBuilder::new();
                reader
                    .has_headers(false)
                    .delimiter(delimiter as u8)
                    .buffer_capacity(line.len() + 1);
                let record = reader.from_reader(line.as_bytes()).into_records().flatten().next();
                record.iter().flatten().map(without_emphasis).collect()
            }
        }
    }
}

/// A cell without Markdown's or HTML's bold, italics and code.
fn without_emphasis(cell: &str) -> String {
    let cell = cell.trim();
    if !cell.contains(['*', '_', '`', '<']) {
        return cell.to_owned();
    }
    let marks = ["**", "`", "<b>", "</b>", "<strong>", "</strong>", "<i>", "</i>", "<em>", "</em>"];
    let cell = marks.iter().fold(cell.replace("<br>", " "), |cell, mark| cell.replace(mark, ""));
    let mut cell = cell.trim();
    let inside = |cell, mark| str::strip_prefix(cell, mark)?.strip_suffix(mark);
    while let Some(inner) = inside(cell, '*').or_else(|| inside(cell, '_')) {
        cell = inner;
    }
    cell.to_owned()
}

/// Where spaces divide cells, `2.5 ms`, `950 ± 12` and `latency (ms)` are still one each.
fn with_their_units(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for word in words {
        let belongs = |last: &String| {
            let is_bracketed = word.starts_with(['(', '[']) && !last.starts_with(['(', '[']);
            let is_spread = [&word, last].iter().any(|text| text.ends_with('±'));
            is_bracketed || is_spread || is_unit(&word) && is_figure(last)
        };
        match cells.last_mut() {
            Some(last) if belongs(last) => *last += &format!(" {word}"),
            _ => cells.push(word),
        }
    }
    cells
}
