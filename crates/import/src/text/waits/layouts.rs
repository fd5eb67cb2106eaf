//! The layouts of wait events: counted by SQL under a header, or by `uniq -c` without one.

use std::collections::BTreeMap;
use std::ops::Range;

use flushlab_measure::InputError;

use super::groups::{Column, Group, is_numeric};
use super::{Event, MOST_EVENTS, WaitTable};
use crate::cells::{self, DELIMITERS, Layout};
use crate::{Context, Text, table};

const MOST_GROUPS: usize = 1000;
const TYPES: &str = "activity bufferpin buffer client extension injectionpoint io ipc lock lwlock \
                     lwlocknamed lwlocktranche timeout";

/// The tables that start at a line, one for each run, and the line after them.
type Found = Option<(Vec<WaitTable>, usize)>;

struct Header<'a> {
    file: &'a Text,
    layout: Layout,
    headings: Vec<String>,
    columns: Vec<Column>,
}

pub(crate) fn read(
    file: &Text,
    start: usize,
    context: &mut Context<'_>,
) -> Result<Found, InputError> {
    let line = &file.lines[start];
    let lower = line.to_ascii_lowercase();
    let is_event = |flag: &String| flag.to_ascii_lowercase().ends_with("event");
    // A query names these columns too, after SELECT or BY.
    let is_query = ["select ", " by "].iter().any(|word| lower.contains(word));
    if !is_query && (lower.contains("event") || context.options.columns.iter().any(is_event)) {
        for layout in DELIMITERS[..4].iter().map(|&delimiter| Layout::new(delimiter, line)) {
            let headings = layout.split(line);
            let column = |(at, heading): (usize, &String)| Column::new(at, heading, context);
            let columns = Vec::from_iter(headings.iter().enumerate().map(column));
            if columns.len() > 1 && columns.contains(&Column::Event) {
                let header = Header { file, layout, headings, columns };
                return header.read_rows(start, &mut context.warnings);
            }
        }
    }
    counted_lines(file, start)
}

impl Header<'_> {
    fn is_counted(&self) -> bool {
        self.columns.iter().any(|column| column.is_weight())
    }

    fn read_rows(&self, start: usize, warnings: &mut Vec<String>) -> Result<Found, InputError> {
        let Self { file, layout, columns, .. } = self;
        let (mut tables, mut firsts) = (Vec::<WaitTable>::new(), BTreeMap::new());
        let (mut next, mut end) = (start + 1, start + 1);
        while let Some(line) = file.lines.get(next) {
            let index = next;
            let unclosed = || file.error(index, "a quote opens in this line, and is never closed");
            let (row, after) = layout.row(&file.lines, index).ok_or_else(unclosed)?;
            next = after;
            // Among single samples, a row of blanks is a backend on the CPU.
            let is_blank_sample =
                !self.is_counted() && row.len() > 1 && row.iter().all(String::is_empty);
            if index > start + 1 && self.is_continued(&file.lines[index - 1]) {
                end = after;
                continue;
            } else if cells::is_filler(line) && !is_blank_sample {
                continue;
            } else if self.ends_before(&row, tables.is_empty()) {
                break;
            }
            end = after;
            let row = self
                .fitted(row)
                .ok_or_else(|| file.error(index, "this row has more cells than the header"))?;
            if !cells::is_total(&row[0]) {
                self.refuse_unknown(&row, index, &mut firsts)?;
                add_row(&mut tables, columns, &row, index..after)
                    .map_err(|cause| file.error(index, cause))?;
            }
        }
        if !tables.is_empty() {
            self.refuse_twins(start)?;
            self.refuse_gaps(&tables)?;
        }
        let differing = tables.iter().flat_map(|table| &table.group.labels);
        if let Some((at, _)) =
            differing.clone().find(|label| !tables[0].group.labels.contains(label))
        {
            warnings.push(format!(
                "{}: rows differ in the column `{}`, which names their runs. If they are of one run, add {}",
                file.name,
                self.headings[*at],
                self.flag(*at, "ignore")
            ));
        }
        Ok((!tables.is_empty()).then_some((tables, end)))
    }

    fn refuse_twins(&self, start: usize) -> Result<(), InputError> {
        for (at, column) in self.columns.iter().enumerate() {
            let is_single = column.is_weight() || matches!(column, Column::Type | Column::Event);
            let twin = self.columns[..at].iter().position(|own| is_single && own == column);
            let Some(twin) = twin else { continue };
            let [one, other] = [twin, at].map(|at| &self.headings[at]);
            let [first, second] =
                [twin, at].map(|at| table::column_flag(&format!("#{}", at + 1), "ignore"));
            let error =
                self.file.error(start, format!("the columns `{one}` and `{other}` mean the same"));
            let help = format!("add {first} or {second}, or with case for one that names the runs");
            return Err(error.with_help(help));
        }
        Ok(())
    }

    /// A blank among names may stand for the name above it.
    fn refuse_gaps(&self, tables: &[WaitTable]) -> Result<(), InputError> {
        for at in (0..self.columns.len()).filter(|&at| self.columns[at] != Column::Session) {
            let has = |table: &WaitTable| table.group.labels.iter().any(|(own, _)| *own == at);
            if let Some(table) =
                tables.iter().find(|own| !has(own)).filter(|_| tables.iter().any(has))
            {
                let cause = format!("the column `{}` has no name in this row", self.headings[at]);
                let (case, ignore) = (self.flag(at, "case"), self.flag(at, "ignore"));
                let help = format!(
                    "fill it in every row and add {case}; if all rows are of one run, add {ignore}"
                );
                return Err(self.file.error(table.lines.start, cause).with_help(help));
            }
        }
        Ok(())
    }

    /// psql ends a cell with `+` where its text goes on in the next line.
    fn is_continued(&self, line: &str) -> bool {
        self.layout.delimiter == '|'
            && self.columns.contains(&Column::Query)
            && !cells::is_filler(line)
            && (line.trim_end().ends_with('+') || line.contains("+|"))
    }

    /// Whether a line is the next header, or text that happens to have the delimiter.
    fn ends_before(&self, row: &[String], is_first: bool) -> bool {
        // A damaged row must be refused, and not end the table unnoticed.
        let names_a_type = row.iter().any(|cell| is_type(cell.split(':').next().unwrap_or(cell)));
        if row.len() == self.columns.len() && row != self.headings && (is_first || names_a_type) {
            return false;
        }
        let has_digits = row.iter().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        let starts_with_name =
            matches!(self.columns[0], Column::Type | Column::Event | Column::Count);
        let is_sentence =
            (starts_with_name || row.len() != self.columns.len()) && row[0].split(' ').count() > 2;
        row.len() == 1
            || row == self.headings
            || self.is_counted() && !has_digits
            || self.layout.delimiter != '|' && is_sentence
    }

    /// The row with one cell for each heading. psql does not quote the bars in a query.
    fn fitted(&self, mut row: Vec<String>) -> Option<Vec<String>> {
        let width = self.columns.len();
        let query = self.columns.iter().position(|&column| column == Column::Query);
        match query.filter(|_| row.len() > width) {
            Some(at) => drop(row.drain(at..at + row.len() - width)),
            None if row.iter().skip(width).any(|cell| !cell.is_empty()) => return None,
            None => row.resize(width, String::new()),
        }
        Some(row)
    }

    /// Unknown numbers may weigh the rows, or be a setting that tells two runs apart.
    /// `firsts` has the table's first row, for whole numbers, and each event's, for the others.
    fn refuse_unknown(
        &self,
        row: &[String],
        index: usize,
        firsts: &mut BTreeMap<Vec<String>, Vec<String>>,
    ) -> Result<(), InputError> {
        // Numbers under a blank heading are the index that pandas and R write.
        let is_unknown = |at: &usize| {
            self.columns[*at] == Column::Unknown
                && is_numeric(&row[*at])
                && !self.headings[*at].is_empty()
        };
        let unknown = Vec::from_iter((0..row.len()).filter(is_unknown));
        let may_weigh = |at: &&usize| match self.is_counted() {
            true => !self.columns.contains(&Column::Count) && cells::count(&row[**at]).is_some(),
            false => cells::is_figure(&row[**at]),
        };
        let mut weights = unknown.iter().filter(may_weigh);
        if let Some(&at) = weights.next() {
            let cause = format!("the column `{}` may be the count of samples", self.headings[at]);
            let others =
                String::from_iter(weights.map(|&at| format!(" {}", self.flag(at, "ignore"))));
            let count = self.flag(at, "count");
            let help = match others.is_empty() {
                true => format!("add {count}, or with percent, share, case or ignore"),
                false => format!("one column of counts is read at a time; add {count}{others}"),
            };
            return Err(self.file.error(index, cause).with_help(help));
        } else if unknown.is_empty() || !self.is_counted() {
            return Ok(());
        }
        let names = (0..row.len()).filter(|at| !is_unknown(at) && !self.columns[*at].is_weight());
        let event = Vec::from_iter(names.map(|at| row[at].clone()));
        let differs = |&&at: &&usize| {
            let is_whole = |row: &[String]| row[at].bytes().all(|byte| byte.is_ascii_digit());
            [Vec::new(), event.clone()].into_iter().any(|key| {
                let is_of_the_event = !key.is_empty();
                let first = firsts.entry(key).or_insert_with(|| row.to_vec());
                first[at] != row[at] && (is_of_the_event || is_whole(first) && is_whole(row))
            })
        };
        let Some(&at) = unknown.iter().find(differs) else { return Ok(()) };
        let cause =
            format!("rows differ in the column `{}`, whose meaning is unknown", self.headings[at]);
        let [case, ignore] = ["case", "ignore"].map(|meaning| self.flag(at, meaning));
        let help = format!("if it tells runs apart, add {case}; otherwise add {ignore}");
        Err(self.file.error(index, cause).with_help(help))
    }

    fn flag(&self, at: usize, meaning: &str) -> String {
        match cells::plain(&self.headings[at]).is_empty() {
            true => table::column_flag(&format!("#{}", at + 1), meaning),
            false => table::column_flag(&self.headings[at], meaning),
        }
    }
}

fn add_row(
    tables: &mut Vec<WaitTable>,
    columns: &[Column],
    row: &[String],
    lines: Range<usize>,
) -> Result<(), String> {
    let cell = |wanted| columns.iter().position(|&column| column == wanted).map(|at| &row[at][..]);
    let count = |text| cells::count(text).ok_or_else(|| format!("`{text}` is not a count"));
    let percent = cell(Column::Percent).map(|text| {
        let number = text.trim_end_matches(['%', ' ']).replace(',', ".");
        cells::figure(&number, '.').ok_or_else(|| format!("`{text}` is not a percentage"))
    });
    let share = cell(Column::Share).map(|text| {
        let share = cells::figure(&text.replace(',', "."), '.').filter(|&share| share <= 1.0);
        let advice = "for percentages, add --column 'share=percent'";
        share
            .map(|share| share * 100.0)
            .ok_or_else(|| format!("`{text}` is no share from 0 to 1; {advice}"))
    });
    let percent = percent.or(share).transpose()?;
    let event = Event::new(
        (cell(Column::Type).unwrap_or_default(), cell(Column::Event).unwrap_or_default()),
        cell(Column::Count).map(count).transpose()?.or(percent.is_none().then_some(1)),
        percent,
    );
    let group = Group::new(columns, row)?;
    let at = tables.iter().rposition(|table| table.group == group).unwrap_or(tables.len());
    if at == MOST_GROUPS {
        return Err(format!("the table has the wait events of more than {MOST_GROUPS} runs"));
    } else if at == tables.len() {
        tables.push(WaitTable {
            group,
            lines: lines.clone(),
            snapshots: 1,
            ..WaitTable::default()
        });
    }
    tables[at].lines.end = lines.end;
    tables[at].push(event)
}

/// `COUNT TYPE | EVENT`, among whatever else psql printed and `uniq` counted.
fn counted_lines(file: &Text, start: usize) -> Result<Found, InputError> {
    let (mut table, mut end) = (WaitTable { snapshots: 1, ..WaitTable::default() }, start);
    for (index, line) in file.lines.iter().enumerate().skip(start) {
        let line = line.trim();
        let (first, rest) = line.split_at(line.find([' ', '\t', '|']).unwrap_or(line.len()));
        let words: Vec<_> =
            rest.split([' ', '\t', '|', ':', ',']).filter(|w| !w.is_empty()).collect();
        let names = match words[..] {
            [] if rest.contains('|') => Some(("", "")),
            [kind, name] if is_type(kind) => Some((kind, name)),
            _ => None,
        };
        let is_stray = !rest.contains('|') && words.is_empty()
            || cells::is_filler(rest)
            || rest.contains("Tuples only")
            || rest.contains("wait_event");
        match (cells::count(first), names) {
            (count @ Some(_), Some(names)) => {
                table
                    .push(Event::new(names, count, None))
                    .map_err(|cause| file.error(index, cause))?;
            }
            (Some(count), None) if is_stray && index - start < MOST_EVENTS => table.stray += count,
            (Some(_), None) if table.rows > 0 && rest.contains('|') => {
                return Err(file.error(index, "this is no count with a type and a wait event"));
            }
            (None, _) if line.is_empty() && table.rows > 0 => continue,
            _ => break,
        }
        end = index + 1;
    }
    table.lines = start..end;
    Ok((table.rows > 0).then(|| (vec![table], end)))
}

fn is_type(word: &str) -> bool {
    TYPES.split(' ').any(|kind| kind.eq_ignore_ascii_case(word))
}
