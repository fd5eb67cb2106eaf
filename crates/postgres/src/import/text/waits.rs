//! Samples of `pg_stat_activity`: counted by SQL under a header, or by `uniq -c` without one.

use flushlab_lab::{InputError, Measurement, Wait};
use flushlab_settings::Value;
use serde_json::{Value as Json, json};

use super::headings::CLIENTS;
use crate::import::cells::{self, DELIMITERS, Layout};
use crate::import::run::Settings;
use crate::import::{Context, Text, table};

const TYPES: &str = "activity bufferpin buffer client extension injectionpoint io ipc lock lwlock \
                     lwlocknamed lwlocktranche timeout";
/// What version 9.6 has no events for, beside the CPU. Patched builds had some of them.
const UNSEEN_IN_9_6: [&str; 7] = ["CPU", "Kernel", "IO", "Client", "IPC", "Timeout", "Activity"];
/// Percentages that were rounded for print may add up to this little.
const WHOLE_PERCENT: f64 = 99.5;
const MOST_EVENTS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(in crate::import) struct WaitTable {
    pub clients: Option<u64>,
    pub variant: Option<String>,
    events: Vec<Event>,
    rows: u64,
    snapshots: u64,
    /// Lines that `uniq -c` counted, and that are no samples.
    stray: u64,
}

#[derive(Clone, Debug)]
struct Event {
    kind: String,
    name: String,
    count: Option<u64>,
    percent: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Type,
    Event,
    Count,
    Percent,
    Clients,
    Variant,
    Ignored,
    Unknown,
}

/// The tables that start at a line, one for each number of clients, and the line after them.
type Found = Option<(Vec<WaitTable>, usize)>;

pub(super) fn read(file: &Text, start: usize, context: &Context<'_>) -> Result<Found, InputError> {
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
    let is_counted = columns.contains(&Column::Count) || columns.contains(&Column::Percent);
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
        let is_figure =
            |at: &usize| columns[*at] == Column::Unknown && cells::count(&row[*at]).is_some();
        if let Some(at) =
            (0..row.len()).find(is_figure).filter(|_| !columns.contains(&Column::Count))
        {
            let name = &header[at];
            return Err(file
                .error(index, format!("the column `{name}` may be the count of samples"))
                .with_help(format!("add --column '{name}=count' or --column '{name}=ignore'")));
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
    let percent = percent.transpose()?;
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

impl Event {
    fn new((kind, name): (&str, &str), count: Option<u64>, percent: Option<f64>) -> Self {
        let (kind, name) = name.split_once(':').filter(|_| kind.is_empty()).unwrap_or((kind, name));
        let is_null = |text: &str| {
            ["", "null", "cpu", "none", "n", "na", "n_a", "nan"].contains(&&cells::plain(text)[..])
        };
        let [kind, name] =
            [kind, name].map(|text| if is_null(text) { "" } else { text }.to_owned());
        Self { kind, name, count, percent }
    }
}

impl WaitTable {
    fn push(&mut self, event: Event) -> Result<(), String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_- ".contains(c);
        if let Some(name) = [&event.kind, &event.name].iter().find(|n| !n.chars().all(is_plain)) {
            return Err(format!("`{name}` is no name of a wait event"));
        } else if event.name.is_empty() && !event.kind.is_empty() {
            return Err(format!("this wait of the type {} has no event", event.kind));
        }
        self.rows += 1;
        self.merge(event);
        if self.events.len() > MOST_EVENTS {
            return Err(format!("the table has more than {MOST_EVENTS} wait events"));
        }
        Ok(())
    }

    fn merge(&mut self, event: Event) {
        match self
            .events
            .iter_mut()
            .find(|own| (&own.kind, &own.name) == (&event.kind, &event.name))
        {
            Some(own) => {
                own.count = own.count.zip(event.count).map(|(own, more)| own + more);
                own.percent = own.percent.zip(event.percent).map(|(own, more)| own + more);
            }
            None => self.events.push(event),
        }
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.clients, &self.variant) == (other.clients, &other.variant)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.snapshots += other.snapshots;
        self.stray += other.stray;
        other.events.into_iter().for_each(|event| self.merge(event));
    }

    /// Equal for two printouts of the same samples.
    pub(in crate::import) fn identity(&self) -> Vec<(&str, &str, Option<f64>)> {
        let amount = |event: &Event| event.count.map(|count| count as f64).or(event.percent);
        self.events.iter().map(|event| (&event.kind[..], &event.name[..], amount(event))).collect()
    }

    fn samples(&self) -> Option<u64> {
        self.events.iter().map(|event| event.count).sum()
    }

    /// The part of all samples that the rows cover: less than 1 if only the top ones are listed.
    fn coverage(&self) -> f64 {
        let sum: Option<f64> = self.events.iter().map(|event| event.percent).sum();
        // A sum of about 1 is of fractions.
        let percent = sum.map(|sum| sum / self.snapshots as f64).filter(|&sum| sum > 1.01);
        percent.filter(|&sum| sum < WHOLE_PERCENT).map_or(1.0, |sum| sum / 100.0)
    }

    /// What a blank event stands for, if that is more than the CPU.
    pub(in crate::import) fn blank(&self) -> Option<Vec<String>> {
        let has =
            |kind: &str| self.events.iter().any(|event| event.kind.eq_ignore_ascii_case(kind));
        let unseen = UNSEEN_IN_9_6.into_iter().filter(|kind| !has(kind)).map(str::to_owned);
        (has("LWLockNamed") || has("LWLockTranche")).then(|| unseen.collect())
    }

    pub(in crate::import) fn doubts(&self) -> Vec<String> {
        let doubts = [
            (
                self.coverage() < 1.0,
                "a wait table lists only its top events, so its shares add up to less than 1",
            ),
            (
                self.blank().is_some(),
                "PostgreSQL 9.6 has no events for I/O or sleeps, so they count as CPU",
            ),
            (
                self.stray > 1,
                "lines that `uniq -c` counted, but that have no wait columns, are left out",
            ),
        ];
        doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt.to_owned()).collect()
    }

    pub(in crate::import) fn add_to(&self, measurement: &mut Measurement, settings: &Settings) {
        let has_counts = self.samples().is_some();
        let weight = |event: &Event| match has_counts {
            true => event.count.unwrap_or(0) as f64,
            false => event.percent.unwrap_or(0.0),
        };
        let whole = self.events.iter().map(weight).sum::<f64>() / self.coverage();
        let clients = settings.get(CLIENTS).and_then(Value::as_number);
        let tps = measurement.metrics.get("tps").filter(|&&tps| tps > 0.0);
        let us_per_txn = clients.zip(tps).map_or(0.0, |(clients, tps)| clients * 1e6 / tps);
        for event in self.events.iter().filter(|event| weight(event) > 0.0) {
            let mut wait = Wait::sampled(&event.kind, &event.name);
            wait.share = weight(event) / whole;
            wait.us_per_txn = wait.share * us_per_txn;
            measurement.waits.push(wait);
        }
        measurement.counters.extend(self.samples().map(|count| ("wait_samples".to_owned(), count)));
    }

    /// With the names as they were written.
    pub(in crate::import) fn to_json(&self) -> Json {
        let events = self.events.iter().map(|Event { kind, name, count, percent }| {
            json!({ "wait_event_type": kind, "wait_event": name, "wait_count": count, "wait_pct": percent })
        });
        json!({
            "snapshots": self.snapshots,
            "rows": self.rows,
            "total_samples": self.samples(),
            "events": Vec::from_iter(events),
        })
    }
}
