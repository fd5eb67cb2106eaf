//! pgbench's logs: which files belong to one run, and what they leave open.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flushlab_measure::{InputError, Measurement};
use flushlab_settings::Nanos;
use serde_json::{Value as Json, json};

use super::run::Run;
use super::source::Source;
use super::{Context, Input};
use crate::lines::Lines;
use crate::pgbench::{Aggregate, Progress, Summary, Timeline, Transaction, TransactionLog};

/// How far into a file a log's first row is looked for.
const HEAD: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Transactions,
    Aggregate,
}

pub(super) struct File {
    pub input: Input,
    pub kind: Kind,
    pub lines: Lines,
}

#[derive(Debug)]
pub(super) struct Log {
    content: Content,
    is_cut: bool,
    /// Whether the seventh column is the lag, and not the retries.
    has_lag: Option<bool>,
}

#[derive(Debug)]
enum Content {
    Transactions(Box<Timeline>),
    Aggregate(Aggregate),
}

impl Kind {
    /// Looks ahead, without taking any line.
    pub(super) fn of(lines: &mut Lines) -> Result<Option<Self>, InputError> {
        for index in 0..HEAD {
            let Some(line) = lines.peek(index)? else { break };
            if Transaction::parse(line).is_some() {
                return Ok(Some(Self::Transactions));
            } else if Aggregate::parse(line).is_some() {
                return Ok(Some(Self::Aggregate));
            } else if line.contains("tps = ") || Progress::parse(line).is_some() {
                break;
            }
        }
        Ok(None)
    }
}

/// One run for each `PREFIX.PID`, with its threads' `PREFIX.PID.THREAD`.
pub(super) fn read(files: Vec<File>, context: &Context<'_>) -> Result<Vec<Run>, InputError> {
    let paths: BTreeSet<_> = files.iter().map(|file| file.input.path.clone()).collect();
    let mut groups: Vec<((PathBuf, Kind), Vec<File>)> = Vec::new();
    for file in files {
        let key = (first_thread(&file.input.path, &paths), file.kind);
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, group)) => group.push(file),
            None => groups.push((key, vec![file])),
        }
    }
    let step = context.options.interval.unwrap_or(Nanos::seconds(1));
    let merge = |((_, kind), files): (_, Vec<File>)| {
        let mut run = Run::new(&files[0].input);
        run.sources = files.iter().map(|file| Source::new(&file.input.path)).collect();
        run.log = Some(Log::merge(kind, files.into_iter().map(|file| file.lines), step)?);
        Ok(run)
    };
    groups.into_iter().map(merge).collect()
}

fn first_thread(path: &Path, paths: &BTreeSet<PathBuf>) -> PathBuf {
    let number = |path: &Path| path.extension()?.to_str()?.parse::<u64>().ok();
    let shorter = path.with_extension("");
    match (number(&shorter), number(path)) {
        (Some(process), Some(thread)) if thread < process || paths.contains(&shorter) => shorter,
        _ => path.to_owned(),
    }
}

impl Log {
    fn merge(
        kind: Kind,
        files: impl Iterator<Item = Lines>,
        step: Nanos,
    ) -> Result<Self, InputError> {
        if kind == Kind::Transactions {
            let mut logs: Vec<_> = files.map(TransactionLog::new).collect();
            let content = Content::Transactions(Box::new(Timeline::merge(&mut logs, step)?));
            return Ok(Self { content, is_cut: logs.iter().any(|log| log.is_cut), has_lag: None });
        }
        let mut aggregate = Aggregate::default();
        for mut lines in files {
            aggregate.add(&mut lines)?;
        }
        Ok(Self { is_cut: aggregate.is_cut, content: Content::Aggregate(aggregate), has_lag: None })
    }

    fn timeline(&self) -> Option<&Timeline> {
        if let Content::Transactions(timeline) = &self.content { Some(timeline) } else { None }
    }

    pub(super) fn clients(&self) -> Option<u64> {
        self.timeline().map(|timeline| timeline.clients.len() as u64)
    }

    fn completed(&self) -> u64 {
        match &self.content {
            Content::Transactions(timeline) => timeline.whole.count,
            Content::Aggregate(aggregate) => aggregate.total().transactions as u64,
        }
    }

    /// Whether it can be of the run that has this summary.
    pub(super) fn fits(&self, summary: &Summary) -> bool {
        summary.processed.is_none_or(|processed| self.completed() <= processed)
            && summary.clients.is_none_or(|clients| self.clients().unwrap_or(0) <= clients)
    }

    pub(super) fn is_complete(&self, summary: &Summary) -> bool {
        summary.processed == Some(self.completed())
    }

    /// Whether it has fewer transactions than were run, so that it gives no rates.
    fn is_partial(&self) -> bool {
        self.timeline().is_some_and(Timeline::is_sampled)
    }

    /// Settles the seventh column, and returns what is doubtful.
    pub(super) fn conclude(&mut self, summary: &Summary, logs_lag: Option<bool>) -> Vec<String> {
        let mut doubts = Vec::new();
        if self.is_cut {
            doubts.push("a log breaks off within its last line, which is left out".to_owned());
        }
        let Some(timeline) = self.timeline() else { return doubts };
        // Only --rate skips transactions, and only --rate prints a lag.
        let by_rows = (timeline.skipped > 0 || timeline.columns == 8).then_some(true);
        let by_summary = summary.processed.map(|_| summary.lag_avg_ms.is_some());
        let has_lag = by_rows.or(by_summary).or(logs_lag).filter(|_| timeline.columns > 6);
        if timeline.columns == 7 && has_lag.is_none() {
            doubts.push(
                "the seventh column is left out, since it may be the schedule lag or the retries. \
                 Say which with --seventh-column lag or --seventh-column retries"
                    .to_owned(),
            );
        }
        let logged = timeline.clients.len() as u64;
        let highest = timeline.clients.keys().next_back().map(|&last| u64::from(last) + 1);
        if self.is_partial() {
            doubts
                .push("the log is a sample of the transactions, so it gives no throughput".into());
        } else if let Some(all) = summary.clients.or(highest).filter(|&all| logged < all) {
            doubts.push(format!(
                "the log has only {logged} of at least {all} clients. Name each thread's file"
            ));
        }
        self.has_lag = has_lag;
        doubts
    }

    pub(super) fn measurement(&self) -> Measurement {
        let mut measurement = match &self.content {
            Content::Transactions(timeline) => timeline.measurement(self.has_lag == Some(true)),
            Content::Aggregate(aggregate) => aggregate.measurement(),
        };
        if self.is_partial() {
            let series = measurement.series.iter_mut().map(|sample| &mut sample.values);
            for figures in series.chain([&mut measurement.metrics]) {
                figures.retain(|name, _| !name.starts_with("tps"));
            }
        }
        measurement
    }

    pub(super) fn to_json(&self) -> Json {
        match &self.content {
            Content::Transactions(log) => json!({
                "rows": log.rows(),
                "columns": log.columns,
                "clients": log.clients.len(),
                "completed": log.whole.count,
                "skipped": log.skipped,
                "failed": log.failed,
                "latency_mean_us": log.whole.mean_us(),
                "latency_min_us": log.whole.least_us,
                "latency_max_us": log.whole.longest_us,
                "latency_p50_us": log.percentile_us(0.5),
                "latency_p95_us": log.percentile_us(0.95),
                "latency_p99_us": log.percentile_us(0.99),
                "column_7": self.has_lag.map(|lag| if lag { "schedule_lag_us" } else { "retries" }),
                "column_7_sum": (log.columns > 6).then_some(log.further[0] as f64),
                "column_8_sum": (log.columns > 7).then_some(log.further[1] as f64),
            }),
            Content::Aggregate(log) => {
                let total = log.total();
                let counts = log.intervals.iter().map(|(start, interval)| {
                    (start.to_string(), json!(interval.transactions as u64))
                });
                json!({
                    "rows": log.rows,
                    "columns": log.columns,
                    "transactions": total.transactions as u64,
                    "skipped": total.skipped as u64,
                    "failed": total.failed as u64,
                    "latency_mean_us": total.latency_us / total.transactions,
                    "latency_max_us": total.longest_us as u64,
                    "transactions_by_interval": Json::Object(counts.collect()),
                })
            }
        }
    }
}
