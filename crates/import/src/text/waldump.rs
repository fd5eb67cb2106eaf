//! The table of `pg_waldump --stats`, by resource manager or by type of record.

use flushlab_measure::{InputError, Measurement};
use serde::Serialize;

use crate::pgbench::known;
use crate::{Text, cells};

const COMMITS: [&str; 3] = ["transaction", "transaction_commit", "transaction_commit_prepared"];

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct WalStats {
    /// The commits. A table by resource manager counts the aborts with them.
    transactions: u64,
    record_types: usize,
    #[serde(flatten)]
    total: Amounts,
    types: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    amounts: Amounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct Amounts {
    records: u64,
    record_bytes: u64,
    fpi_bytes: u64,
    total_bytes: u64,
}

impl WalStats {
    /// The table whose header is at `start`, and the line after it.
    pub(super) fn read(file: &Text, start: usize) -> Result<Option<(Self, usize)>, InputError> {
        // A log's prefix is as wide before each row.
        let before = file.lines[start].split_once("Type ").map_or("", |(before, _)| before);
        let margin = if before.contains(char::is_alphanumeric) { before.len() } else { 0 };
        let header = cells::plain(&file.lines[start][margin..]);
        if !(header.starts_with("type_n_") && header.contains("record_size")) {
            return Ok(None);
        }
        let mut types: Vec<Row> = Vec::new();
        for (index, line) in file.lines.iter().enumerate().skip(start + 1) {
            let line = line.get(margin..).unwrap_or_default();
            if cells::is_filler(line) {
                continue;
            }
            let row = Row::parse(line).ok_or_else(|| {
                let error = file.error(index, "this is no row of pg_waldump's statistics");
                error.with_help("if a mail program has wrapped the lines, join them again")
            })?;
            if !cells::is_total(&row.name) {
                types.extend((row.amounts.records > 0).then_some(row));
                continue;
            }
            // A commit's flags give it rows of their own, under the same name.
            let commits =
                types.iter().filter(|row| COMMITS.contains(&&cells::plain(&row.name)[..]));
            let transactions = commits.map(|row| row.amounts.records).fold(0, u64::saturating_add);
            let stats = Self { transactions, record_types: types.len(), total: row.amounts, types };
            return Ok(Some((stats, index + 1)));
        }
        Err(file.error(start, "pg_waldump's statistics end before their total"))
    }

    pub(crate) fn doubt(&self) -> Option<String> {
        let listed = self.types.iter().map(|row| row.amounts.records).fold(0, u64::saturating_add);
        let doubt = match self.transactions {
            0 => "pg_waldump counted no commit, so there are no figures per transaction",
            _ if listed < self.total.records => {
                "some of pg_waldump's rows are missing. If any of those are commits, the figures \
                 per transaction are too high"
            }
            _ => return None,
        };
        Some(doubt.to_owned())
    }

    pub(crate) fn add_to(&self, measurement: &mut Measurement) {
        let Amounts { records, fpi_bytes, total_bytes, .. } = self.total;
        let counters =
            [("wal_records", records), ("fpi_bytes", fpi_bytes), ("wal_bytes", total_bytes)];
        for (name, count) in counters {
            measurement.counters.insert(name.to_owned(), count);
            let each = count as f64 / self.transactions as f64;
            measurement.metrics.extend(known([(&format!("{name}_per_txn")[..], Some(each))]));
        }
    }
}

impl Row {
    fn parse(line: &str) -> Option<Self> {
        // Percentages stand in brackets, and so does the number of an unknown type.
        let mut depth = 0;
        let outside = line.chars().filter(|&c| {
            depth += i32::from(c == '(' || c == '[');
            let is_outside = depth == 0;
            depth -= i32::from(c == ')' || c == ']');
            is_outside
        });
        let outside: String = outside.collect();
        let words: Vec<_> = outside.split_whitespace().collect();
        let (name, figures) = words.split_last_chunk::<4>().filter(|(name, _)| !name.is_empty())?;
        let [records, record_bytes, fpi_bytes, total_bytes] =
            figures.map(|word| word.parse::<u64>().ok());
        let amounts = Amounts {
            records: records?,
            record_bytes: record_bytes?,
            fpi_bytes: fpi_bytes?,
            total_bytes: total_bytes?,
        };
        Some(Self { name: name.join(" "), amounts })
    }
}
