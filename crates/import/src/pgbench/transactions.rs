//! The per-transaction log of `pgbench --log`: one file for each thread.

use flushlab_measure::InputError;

use crate::lines::Lines;

/// The years 2001 to 2286, in seconds.
pub(super) const EPOCHS: std::ops::Range<u64> = 1_000_000_000..10_000_000_000;
/// A year. Sums of such latencies can't overflow.
const LONGEST_US: u64 = 1 << 45;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Transaction {
    /// When it ended, since 1970.
    pub end_us: u64,
    pub client: u32,
    /// It counts up for each client.
    pub number: u64,
    pub fate: Fate,
    /// The schedule lag, the retries, or both in that order. The log does not say which.
    pub further: [Option<u64>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    Completed { latency_us: u64 },
    Skipped,
    Failed,
}

impl Transaction {
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let client = words.next()?.parse().ok()?;
        let number = words.next()?.parse().ok()?;
        let outcome = words.next()?;
        let is = |word: &str| outcome.eq_ignore_ascii_case(word);
        let fate = match outcome.parse() {
            Ok(latency_us) if latency_us < LONGEST_US => Fate::Completed { latency_us },
            _ if is("skipped") => Fate::Skipped,
            _ if is("failed") || is("serialization") || is("deadlock") => Fate::Failed,
            _ => return None,
        };
        let mut numbers = words.map(|word| word.parse().ok().filter(|&n: &u64| n < LONGEST_US));
        let (_script, seconds, micros) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let mut further = [None; 2];
        for (index, number) in numbers.enumerate() {
            *further.get_mut(index)? = Some(number?);
        }
        (EPOCHS.contains(&seconds) && micros < 1_000_000).then(|| Self {
            end_us: seconds * 1_000_000 + micros,
            client,
            number,
            fate,
            further,
        })
    }

    pub(crate) fn columns(&self) -> usize {
        6 + self.further.iter().flatten().count()
    }
}

/// One thread's file.
pub struct TransactionLog {
    pub lines: Lines,
    /// Whether its last line broke off, as when pgbench is killed.
    pub is_cut: bool,
    columns: Option<usize>,
}

impl TransactionLog {
    pub fn new(lines: Lines) -> Self {
        Self { lines, is_cut: false, columns: None }
    }

    pub(super) fn next(&mut self) -> Result<Option<Transaction>, InputError> {
        while let Some(line) = self.lines.next()? {
            let row = Transaction::parse(&line);
            match row.filter(|row| *self.columns.get_or_insert(row.columns()) == row.columns()) {
                Some(row) => return Ok(Some(row)),
                // Headings and a mail's prose.
                None if !line.trim_start().starts_with(|c: char| c.is_ascii_digit()) => {}
                None if !self.lines.is_whole && self.lines.next()?.is_none() => self.is_cut = true,
                None => {
                    let cause = "this is not a row of a transaction log, as the others are";
                    return Err(self.lines.error(cause));
                }
            }
        }
        Ok(None)
    }
}
