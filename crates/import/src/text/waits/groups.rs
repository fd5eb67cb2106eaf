//! What the columns of a table of wait events mean, and which of its rows are of one run.

use crate::naming::{Heading, Marks};
use crate::{Context, cells, table};

/// The columns of `pg_stat_activity` and its samplers that describe one sample of a run.
const OF_A_SAMPLE: &str = "ignore pid leader_pid datid usesysid client_addr client_hostname \
    client_port backend_start xact_start query_start state_change state backend_xid backend_xmin \
    query_id queryid ts now clock_timestamp sample_time description id oid dbid userid backend_id \
    session_id sample_id relid transactionid virtualxid rank row_number";
/// Those that describe a sample too, but divide the runs if somebody has counted by them.
const OF_A_SESSION: &str = "datname usename application_name backend_type";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Type,
    Event,
    Count,
    Percent,
    Share,
    Clients,
    Variant,
    Case,
    RunNumber,
    /// Free text, which may hold the delimiter.
    Query,
    Session,
    Ignored,
    Unknown,
}

impl Column {
    pub(super) fn new(at: usize, heading: &str, context: &Context<'_>) -> Self {
        let given = table::meaning_given(&format!("#{}", at + 1), context);
        let name =
            cells::plain(given.or(table::meaning_given(heading, context)).unwrap_or(heading));
        match &name[..] {
            "wait_event_type" | "event_type" | "wait_type" | "type" | "waiteventtype" => Self::Type,
            "wait_event" | "event" | "waitevent" => Self::Event,
            "count" | "wait_count" | "samples" | "cnt" | "n" | "waitcount" => Self::Count,
            "pct" | "wait_pct" | "percent" | "percentage" | "waitpct" => Self::Percent,
            "share" | "fraction" => Self::Share,
            "clients" | "connections" | "workload_clients" => Self::Clients,
            "variant" => Self::Variant,
            "case" => Self::Case,
            "run" | "repeat" | "iteration" => Self::RunNumber,
            "query" | "current_query" | "query_text" | "sql" | "statement" => Self::Query,
            "left" | "substr" | "substring" => Self::Query,
            _ if OF_A_SESSION.split(' ').any(|known| known == name) => Self::Session,
            _ if OF_A_SAMPLE.split(' ').any(|known| known == name) => Self::Ignored,
            _ if cells::is_time(heading) => Self::Ignored,
            _ => Self::Unknown,
        }
    }

    pub(super) fn is_weight(self) -> bool {
        matches!(self, Self::Count | Self::Percent | Self::Share)
    }
}

/// What the rows of one run have in common.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Group {
    pub clients: Option<u64>,
    variant: Option<String>,
    case: String,
    number: String,
    /// The text in columns without a known meaning, after each column's index.
    pub(super) labels: Vec<(usize, String)>,
}

impl Group {
    pub(super) fn new(columns: &[Column], row: &[String]) -> Result<Self, String> {
        let mut group = Self::default();
        let is_counted = columns.iter().any(|column| column.is_weight());
        for (at, (column, cell)) in columns.iter().zip(row).enumerate() {
            match column {
                Column::Session if is_counted && !cell.is_empty() => {
                    group.labels.push((at, cell.clone()));
                }
                Column::Clients => {
                    let count =
                        cells::count(cell).ok_or_else(|| format!("`{cell}` is not a count"))?;
                    group.clients = Some(count);
                }
                Column::Variant => group.variant = Some(cell.clone()),
                Column::Case => group.case = format!("{} {cell}", group.case).trim().to_owned(),
                Column::RunNumber if cells::is_figure(cell) => group.number.clone_from(cell),
                Column::RunNumber | Column::Unknown if !cell.is_empty() && !is_numeric(cell) => {
                    group.labels.push((at, cell.clone()));
                }
                _ => {}
            }
        }
        Ok(group)
    }

    pub(crate) fn mark(&self, marks: &mut Marks) {
        marks.variant.clone_from(&self.variant);
        marks.case.clone_from(&self.case);
        let is_name = |cell: &String| Heading::parse_cell(cell).is_some();
        marks.labels.splice(..0, self.labels.iter().map(|(_, cell)| cell.clone()).filter(is_name));
    }
}

/// Whether a cell is a number, a percentage or a time, and so no name.
pub(super) fn is_numeric(cell: &str) -> bool {
    let is_part = |c: char| c.is_ascii_digit() || " .,:%+-TZ".contains(c);
    cells::is_figure(cell) || cell.contains(char::is_numeric) && cell.chars().all(is_part)
}
