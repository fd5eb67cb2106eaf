//! Tables of formatted cells, and how a terminal shows them.

use std::fmt;

use comfy_table::{CellAlignment, presets};

pub const CANNOT_TELL: &str = "cannot tell";

/// A heading, and a cell for each row.
pub type Column = (String, Vec<String>);

/// It prints as a blank line, the caption, and aligned columns with numbers to the right.
#[derive(Clone, Debug)]
pub struct Table {
    /// Says what it holds, and whether that is published, simulated or measured.
    pub caption: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// A footnote, or nothing.
    pub note: String,
}

impl Table {
    pub fn new(caption: impl Into<String>, header: Vec<String>, rows: Vec<Vec<String>>) -> Self {
        Self { caption: caption.into(), header, rows, note: String::new() }
    }
}

/// Leaves out the columns that are empty.
pub fn table(caption: String, mut columns: Vec<Column>) -> Table {
    columns.retain(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
    let height = columns.first().map_or(0, |(_, cells)| cells.len());
    let rows = (0..height).map(|row| columns.iter().map(|(_, cells)| cells[row].clone()).collect());
    let rows = rows.collect();
    Table::new(caption, columns.into_iter().map(|(heading, _)| heading).collect(), rows)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_number = |cell: &str| {
            cell.trim_start_matches(['(', '+', '-']).starts_with(|c: char| c.is_ascii_digit())
        };
        let mut grid = comfy_table::Table::new();
        grid.load_preset(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (index, column) in grid.column_iter_mut().enumerate() {
            let cells = || self.rows.iter().map(|row| &row[index][..]);
            column.set_padding((2, 0));
            if cells().any(is_number)
                && cells().all(|c| c.is_empty() || is_number(c) || c == CANNOT_TELL)
            {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(f, "\n{}\n{}", self.caption, grid.trim_fmt())?;
        if self.note.is_empty() { Ok(()) } else { writeln!(f, "  {}", self.note) }
    }
}
