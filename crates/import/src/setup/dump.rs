//! `pg_settings` and `SHOW`, as psql prints them: aligned, unaligned, expanded or as CSV.

use super::{Parameter, classes, values};
use crate::Text;
use crate::cells::{self, Layout};

const DELIMITERS: [char; 4] = ['|', '\t', ';', ','];
const NAMES: [&str; 2] = ["name", "parameter"];
const VALUES: [&str; 3] = ["setting", "current_setting", "value"];

/// The parameters of a dump that starts at a line, and the index of the line after it.
pub(super) fn read(file: &Text, start: usize) -> Option<(Vec<Parameter>, usize)> {
    let line = &file.lines[start];
    let delimiters = DELIMITERS.into_iter().filter(|&delimiter| Layout::divides(delimiter, line));
    let found = delimiters.map(|delimiter| Layout::new(delimiter, line)).find_map(|layout| {
        with_header(file, start, layout)
            .or_else(|| expanded(file, start, layout))
            .or_else(|| bare_row(file, start, layout))
    });
    found.or_else(|| shown(file, start))
}

fn is_among(names: &[&str], cell: &str) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(cell))
}

fn is_name(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_alphabetic())
        && cell.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
}

fn with_header(file: &Text, start: usize, layout: Layout) -> Option<(Vec<Parameter>, usize)> {
    let header = layout.split(&file.lines[start]);
    let column = |names: &[&str]| header.iter().position(|cell| is_among(names, cell));
    let (name, value, unit) = (column(&NAMES)?, column(&VALUES)?, column(&["unit"]));
    let mut parameters = Vec::new();
    let mut end = start + 1;
    for (index, line) in file.lines.iter().enumerate().skip(end) {
        let row = layout.split(line);
        let cell = |at: usize| row.get(at).map_or("", String::as_str);
        // psql leaves the name blank where a long value goes on.
        let is_continuation = row.len() > 1 && cell(name).is_empty();
        let is_row = row.len() == header.len() || row.len() > 1 && is_name(cell(name));
        if is_row && !is_continuation && !cells::is_filler(line) && row != header {
            let mut parameter = Parameter::new(file, index, cell(name), cell(value));
            parameter.unit = unit.map(cell).filter(|unit| is_unit(unit)).map(str::to_owned);
            parameters.push(parameter);
        } else if !(cells::is_filler(line) || is_continuation) {
            break;
        }
        end = index + 1;
    }
    let is_of_postgres = parameters.iter().any(|row| classes::of(&row.name).is_some());
    is_of_postgres.then_some((parameters, end))
}

/// Whatever else stands in that column is psql's way of printing a null.
fn is_unit(cell: &str) -> bool {
    values::unit_size(cell).is_some()
}

/// One record of `\x`, from its `name` to the next record's.
fn expanded(file: &Text, start: usize, layout: Layout) -> Option<(Vec<Parameter>, usize)> {
    let field = |index: usize| {
        let mut row = layout.split(file.lines.get(index)?).into_iter();
        Some((row.next()?.to_ascii_lowercase(), row.next()?))
    };
    let (_, name) = field(start).filter(|(field, name)| field == "name" && is_name(name))?;
    let is_of_the_record = |(field, _): &(String, String)| field != "name" && !is_rule(field);
    let fields = Vec::from_iter((start + 1..).map_while(field).take_while(is_of_the_record));
    let at = fields.iter().position(|(field, _)| is_among(&VALUES, field))?;
    let mut parameter = Parameter::new(file, start + 1 + at, &name, &fields[at].1);
    let unit = fields.iter().find(|(field, unit)| field == "unit" && is_unit(unit));
    parameter.unit = unit.map(|(_, unit)| unit.clone());
    Some((vec![parameter], start + 1 + fields.len()))
}

/// The line between two records of `\x`.
pub(super) fn is_rule(line: &str) -> bool {
    line.to_ascii_lowercase().contains("[ record ")
}

/// A row of `psql --tuples-only`. Both `pg_settings` and `SHOW ALL` start with name and value.
fn bare_row(file: &Text, start: usize, layout: Layout) -> Option<(Vec<Parameter>, usize)> {
    let row = layout.split(&file.lines[start]);
    let [name, value, rest @ ..] = &row[..] else { return None };
    classes::of(name)?;
    // In postgresql.conf, tabs may stand before the `=` and before a comment.
    if layout.delimiter == '\t' && super::conf::setting(&file.lines[start]).is_some() {
        rest.first().filter(|unit| is_unit(unit))?;
    }
    let mut parameter = Parameter::new(file, start, name, value);
    parameter.unit = rest.first().filter(|unit| is_unit(unit)).cloned();
    Some((vec![parameter], start + 1))
}

/// What `SHOW name` prints: the name, a rule and the value.
fn shown(file: &Text, start: usize) -> Option<(Vec<Parameter>, usize)> {
    let [name, rule, value] = file.lines[start..].first_chunk()?;
    classes::of(name.trim()).filter(|_| rule.starts_with("---"))?;
    Some((vec![Parameter::new(file, start + 2, name.trim(), value.trim())], start + 3))
}
