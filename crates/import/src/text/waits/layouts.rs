//! The layouts of wait events: counted by SQL under a header, or by `uniq -c` without one.

use flushlab_measure::InputError;

use super::{Event, MOST_EVENTS, WaitTable};
use crate::cells::{self, DELIMITERS, Layout};
use crate::{Context, Text, table};

const TYPES: &str = "activity bufferpin buffer client extension injectionpoint io ipc lock lwlock \
                     lwlocknamed lwlocktranche timeout";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Type,
    Event,
    Count,
    Percent,
    Share,
    Clients,
    Variant,
    Ignored,
    Unknown,
}

/// The tables that start at a line, one for each number of clients, and the line after them.
type Found = Option<(Vec<WaitTable>, usize)>;

pub(crate) fn read(file: &Text, start: usize, context: &Context<'_>) -> Result<Found, InputError> {
    let line = &file.lines[start];
    let lower = line.to_ascii_lowercase();
    if lower.contains("event") || !context.options.columns.is_empty() {
        for layout in DELIMITERS[..4].iter().map(|&delimiter| Layout::new(delimiter, line)) {
            let header = layout.split(line);
            let columns: Vec<_> = header.iter().map(|heading| column(heading, context)).collect();
            // A query names these columns too, after SELECT or BY.
            let is_query = ["select ", " by "].iter().any(|word| lower.contains(word));
            if columns.len() > 1 && columns.contains(&Column::Event) && !is_query {
                return with_header(file, start, layout, &columns);
            }
        }
    }
    counted_lines(file, start)
}

fn column(heading: &str, context: &Context<'_>) -> Column {
    let meaning = table::meaning_given(heading, context).unwrap_or(heading);
    match &cells::plain(meaning)[..] {
        "wait_event_type" | "event_type" | "wait_type" | "type" | "waiteventtype" => Column::Type,
        "wait_event" | "event" | "waitevent" => Column::Event,
        "count" | "wait_count" | "samples" | "cnt" | "n" | "waitcount" => Column::Count,
        "pct" | "wait_pct" | "percent" | "percentage" | "waitpct" => Column::Percent,
        "share" | "fraction" => Column::Share,
        "clients" | "workload_clients" => Column::Clients,
        "variant" => Column::Variant,
        "ignore" | "pid" | "" => Column::Ignored,
        _ => Column::Unknown,
    }
}

fn with_header(
    file: &Text,
    start: usize,
    layout: Layout,
    columns: &[Column],
) -> Result<Found, InputError> {
    let header = layout.split(&file.lines[start]);
    let is_counted =
        [Column::Count, Column::Percent, Column::Share].iter().any(|c| columns.contains(c));
    let (mut tables, mut end) = (Vec::<WaitTable>::new(), start + 1);
    for (index, line) in file.lines.iter().enumerate().skip(end) {
        let mut row = layout.split(line);
        // Among single samples, a row of blanks is a backend on the CPU.
        let is_blank_sample = !is_counted && row.len() > 1 && row.iter().all(String::is_empty);
        if cells::is_filler(line) && !is_blank_sample {
            continue;
        } else if row.len() == 1 || row == header {
            break;
        }
        let has_digits = line.contains(|c: char| c.is_ascii_digit());
        let is_padded = row.iter().skip(columns.len()).all(String::is_empty);
        if is_counted && !has_digits || layout.delimiter != '|' && row[0].split(' ').count() > 2 {
            break;
        } else if !is_padded {
            return Err(file.error(index, "this row has more cells than the header"));
        }
        end = index + 1;
        row.resize(columns.len(), String::new());
        // Read as single samples, rows that have weights would all count alike.
        let is_weight = |cell: &str| {
            let is_fraction = || cells::figure(&cell.replace(',', "."), '.').is_some();
            cells::count(cell).is_some() || !is_counted && is_fraction()
        };
        let is_figure = |at: &usize| columns[*at] == Column::Unknown && is_weight(&row[*at]);
        if let Some(at) =
            (0..row.len()).find(is_figure).filter(|_| !columns.contains(&Column::Count))
        {
            let name = &header[at];
            return Err(file
                .error(index, format!("the column `{name}` may be the count of samples"))
                .with_help(format!(
                    "add {}, or with percent, share or ignore",
                    table::column_flag(name, "count")
                )));
        }
        if !cells::is_total(&row[0]) {
            add_row(&mut tables, columns, &row).map_err(|cause| file.error(index, cause))?;
        }
    }
    Ok((!tables.is_empty()).then_some((tables, end)))
}

fn add_row(tables: &mut Vec<WaitTable>, columns: &[Column], row: &[String]) -> Result<(), String> {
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
    let key = WaitTable {
        clients: cell(Column::Clients).map(count).transpose()?,
        variant: cell(Column::Variant).map(str::to_owned),
        snapshots: 1,
        ..WaitTable::default()
    };
    let at = tables.iter().position(|table| table.is_like(&key)).unwrap_or(tables.len());
    tables.extend((at == tables.len()).then_some(key));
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
        let is_type = |word: &str| TYPES.split(' ').any(|kind| kind.eq_ignore_ascii_case(word));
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
    Ok((table.rows > 0).then(|| (vec![table], end)))
}
