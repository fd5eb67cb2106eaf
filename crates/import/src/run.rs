//! One benchmark run, from whichever of its outputs are at hand.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use flushlab_measure::Measurement;
use flushlab_settings::{Nanos, Value};

use super::logs::Log;
use super::naming::Marks;
use super::source::{Source, places};
use super::text::{WaitTable, WalStats};
use super::{Context, Input};
use crate::pgbench::{Progress, Summary, known, steadiness};

pub(super) type Settings = BTreeMap<String, Value>;

/// A run that ends sooner than this part of its duration has lost all its clients.
const SHORTEST_PART: f64 = 0.9;
/// A throughput that has lost a digit makes a run seem at least ten times as long.
const LONGEST_PART: f64 = 9.0;
/// At a fixed rate, the last transaction comes this many mean gaps early once in 22,000 runs.
const MOST_GAPS: f64 = 10.0;
/// Before version 14, throughputs with and without connecting differ this much only with `--connect`.
const RECONNECTION_GAIN: f64 = 1.2;
/// Progress lines whose mean is further from a summary's throughput are another run's.
const PROGRESS_TOLERANCE: f64 = 0.2;
const RECONNECT: &str = "workload.reconnect";
pub(super) const RATE: &str = "workload.rate";
/// Parts of the name of each built-in script, in any version.
const SCRIPTS: [(&str, &str); 4] = [
    ("tpc-b (sort of)", "tpcb-like"),
    ("builtin: simple update", "simple-update"),
    ("update only pgbench_accounts", "simple-update"),
    ("select only", "select-only"),
];

#[derive(Debug, Default)]
pub(super) struct Run {
    /// One for each of its parts, or for each of its `rows`.
    pub sources: Vec<Source>,
    /// What the command line calls it.
    pub named: Option<String>,
    pub marks: Marks,
    pub settings: Settings,
    pub summary: Summary,
    pub progress: Vec<Progress>,
    /// Whether prose stands between its progress lines.
    pub is_excerpt: bool,
    pub log: Option<Log>,
    pub waits: Option<WaitTable>,
    pub wal: Option<WalStats>,
    /// A table's rows that differ only in their figures. Each is a repeat.
    pub rows: Vec<Measurement>,
    /// What shows that it was aborted.
    pub abort: Option<String>,
}

impl Run {
    pub(super) fn new(input: &Input) -> Self {
        let sources = vec![Source::new(&input.path)];
        Self { sources, named: input.variant.clone(), ..Self::default() }
    }

    /// Its first file.
    pub(super) fn path(&self) -> &Path {
        &self.sources[0].path
    }

    /// Its files and lines, for a message.
    pub(super) fn place(&self) -> String {
        places(&self.sources).join(", ")
    }

    /// Notes that these lines of its first file are a part of it.
    pub(super) fn cover(&mut self, lines: Range<usize>) {
        self.sources[0].cover(lines);
    }

    pub(super) fn has_summary(&self) -> bool {
        let Summary { transaction_type, processed, .. } = &self.summary;
        transaction_type.is_some() || processed.is_some() || !self.summary.metrics().is_empty()
    }

    /// Which of the parts it has. Two runs with none in common may be one.
    pub(super) fn parts(&self) -> [bool; 5] {
        let is_row = !self.rows.is_empty();
        let (log, waits, wal) = (self.log.is_some(), self.waits.is_some(), self.wal.is_some());
        [self.has_summary(), !self.progress.is_empty(), log, waits, wal].map(|has| has || is_row)
    }

    pub(super) fn has_figures(&self) -> bool {
        self.parts().contains(&true)
    }

    pub(super) fn can_take(&self, other: &Self) -> bool {
        let agrees = |(key, value)| self.settings.get(key).is_none_or(|own| own == value);
        let fits = |log: &Option<Log>, summary| log.as_ref().is_none_or(|log| log.fits(summary));
        self.parts().into_iter().zip(other.parts()).all(|(own, theirs)| !(own && theirs))
            && other.settings.iter().all(agrees)
            && fits(&self.log, &other.summary)
            && fits(&other.log, &self.summary)
    }

    /// Whether another run's progress lines, if it has any, agree with this run's throughput.
    pub(super) fn matches_progress(&self, other: &Self) -> bool {
        let theirs = other.of_progress().metrics.get("tps").copied();
        let both = self.summary.throughput().zip(theirs);
        both.is_none_or(|(own, theirs)| (theirs / own - 1.0).abs() <= PROGRESS_TOLERANCE)
    }

    pub(super) fn take(&mut self, other: Self) {
        if other.has_summary() {
            self.summary = other.summary;
        }
        self.sources.extend(other.sources);
        self.settings.extend(other.settings);
        self.progress.extend(other.progress);
        self.is_excerpt |= other.is_excerpt;
        self.named = self.named.take().or(other.named);
        self.marks.extend(other.marks);
        self.log = self.log.take().or(other.log);
        self.waits = self.waits.take().or(other.waits);
        self.wal = self.wal.take().or(other.wal);
        self.abort = self.abort.take().or(other.abort);
    }

    /// Once its parts are together: settles its settings, and says what is doubtful about it.
    pub(super) fn conclude(&mut self, given: &Settings, context: &mut Context<'_>) {
        // A command further up may have been another run's.
        if self.summary.rules_out_reconnection() {
            self.settings.remove(RECONNECT);
        }
        if self.summary.transaction_type.is_some() && self.summary.lag_avg_ms.is_none() {
            self.settings.remove(RATE);
        }
        for (key, value) in settings_in(&self.summary) {
            // A heading's `100 clients` that pgbench contradicts is about something else.
            let other =
                self.settings.insert(key.clone(), value.clone()).filter(|own| *own != value);
            let name = key.rsplit('.').next().unwrap_or(&key);
            self.marks.remarks.extend(other.map(|other| format!("{name} {other}")));
        }
        self.marks.facts.extend(self.summary.facts());
        self.abort = self.abort.take().or_else(|| self.shortfall());
        let mut doubts = Vec::new();
        if let Some(log) = &mut self.log {
            doubts.extend(log.conclude(&self.summary, context.options.logs_lag));
            if let Some(clients) = log.clients() {
                self.settings.entry("workload.clients".into()).or_insert(Value::Count(clients));
            }
        }
        for (key, value) in given {
            let own = self.settings.entry(key.clone()).or_insert_with(|| value.clone());
            if own != value {
                doubts.push(format!("it says that {key} is {own}, so --set does not apply to it"));
            }
        }
        self.summary.reconnects = self.settings.get(RECONNECT) == Some(&Value::Bool(true));
        doubts.extend(self.doubts());
        if !doubts.is_empty() {
            let place = self.place();
            context.warnings.extend(doubts.iter().map(|doubt| format!("{place}: {doubt}.")));
        }
    }

    fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        doubts.extend(self.abort.iter().map(|sign| {
            format!("the run was aborted, so it is recorded as failed and has no figures: {sign}")
        }));
        if let Some(failed @ 1..) = self.summary.failed {
            doubts.push(format!("{failed} transactions failed, and are not in its throughput"));
        }
        if let Some(skipped @ 1..) = self.summary.skipped {
            doubts
                .push(format!("{skipped} transactions were skipped, and are not in its latencies"));
        }
        if self.summary.tps.is_none() && self.summary.tps_including_connections.is_some() {
            doubts.push("its only throughput includes the time to connect".to_owned());
        }
        if self.has_partial_progress() {
            doubts.push("its progress lines cover only a part of the run".to_owned());
        }
        doubts.extend(self.waits.iter().flat_map(WaitTable::doubts));
        doubts.extend(self.wal.iter().flat_map(WalStats::doubt));
        let both = self.summary.tps.zip(self.summary.tps_including_connections);
        let gains = both.is_some_and(|(without, with)| without > RECONNECTION_GAIN * with);
        if gains && !self.settings.contains_key(RECONNECT) {
            let doubt = "connecting took much of its time, which its throughput leaves out. If \
                         pgbench ran with --connect, add --set workload.reconnect=on";
            doubts.push(doubt.to_owned());
        }
        doubts
    }

    /// pgbench's summary of an aborted run looks like any other, but for its counts.
    fn shortfall(&self) -> Option<String> {
        let summary = &self.summary;
        let Some(tps) = summary.tps_including_connections.or(summary.tps) else {
            return summary.transaction_type.is_some().then(|| "its summary has no tps".to_owned());
        };
        let counts =
            [summary.processed?, summary.failed.unwrap_or(0), summary.skipped.unwrap_or(0)];
        let ended = counts.into_iter().fold(0, u64::saturating_add);
        if let Some(planned) = summary.planned.filter(|&planned| ended < planned) {
            return Some(format!("only {ended} of {planned} transactions ended"));
        }
        let lasted = counts[0] as f64 / tps + summary.initial_connection_ms.unwrap_or(0.0) / 1e3;
        let duration = summary.duration_s?;
        if lasted.is_finite() && lasted > LONGEST_PART * duration as f64 {
            return Some(format!("{tps} tps is too little for its transactions, as if cut off"));
        }
        let idle_s = if summary.lag_avg_ms.is_some() { MOST_GAPS / tps } else { 0.0 };
        (lasted + idle_s < SHORTEST_PART * duration as f64)
            .then(|| format!("it lasted {lasted:.1} of its {duration} seconds"))
    }

    fn has_partial_progress(&self) -> bool {
        let starts_late = match &Progress::series(&self.progress)[..] {
            [first, second, ..] => first.time_s > 10.0 * (second.time_s - first.time_s),
            _ => false,
        };
        self.is_excerpt || starts_late
    }

    /// The summary's figures come first, then the log's, then those of the progress lines.
    pub(super) fn measurement(&self) -> Result<Measurement, String> {
        if let Some(sign) = &self.abort {
            return Err(format!("aborted: {sign}"));
        }
        let mut measurement = self.of_progress();
        let mut figures = self.summary.metrics();
        if let Some(log) = &self.log {
            let logged = log.measurement();
            if logged.metrics.contains_key("tps") || measurement.series.is_empty() {
                measurement.series = logged.series;
            }
            // Without a deviation, the summary's latency is only the clients over the throughput.
            if self.summary.latency_stddev_ms.is_none() && log.is_complete(&self.summary) {
                figures.remove("latency_mean_ms");
            }
            measurement.metrics.extend(logged.metrics);
            measurement.counters = logged.counters;
            measurement.latency_histogram = logged.latency_histogram;
        }
        measurement.metrics.extend(figures);
        let Summary { processed, failed, skipped, .. } = self.summary;
        let counts = [
            ("transactions", processed),
            ("failed_transactions", failed),
            ("skipped_transactions", skipped),
        ];
        let counts = counts.into_iter().filter_map(|(name, count)| Some((name.to_owned(), count?)));
        measurement.counters.extend(counts);
        self.wal.iter().for_each(|wal| wal.add_to(&mut measurement));
        self.waits.iter().for_each(|waits| waits.add_to(&mut measurement, &self.settings));
        Ok(measurement)
    }

    fn of_progress(&self) -> Measurement {
        let mut measurement = Measurement::default();
        measurement.series = Progress::series(&self.progress);
        let is_partial = self.has_partial_progress();
        let (mut last_s, mut seconds, mut transactions, mut busy_ms) = (0.0, 0.0, 0.0, 0.0);
        for sample in &measurement.series {
            // A stall delays a line, which then stands for a longer time.
            let length = if is_partial { 1.0 } else { sample.time_s - last_s };
            let ended = sample.values["tps"] * length;
            let latency = sample.values.get("latency_mean_ms").copied();
            busy_ms += if ended > 0.0 { ended * latency.unwrap_or(f64::NAN) } else { 0.0 };
            last_s = sample.time_s;
            seconds += length;
            transactions += ended;
        }
        measurement.metrics = known([
            ("tps", Some(transactions / seconds)),
            ("latency_mean_ms", Some(busy_ms / transactions)),
        ]);
        if !is_partial {
            measurement.metrics.extend(steadiness(&measurement.series));
        }
        measurement
    }
}

fn settings_in(summary: &Summary) -> Settings {
    let kind = summary.transaction_type.as_deref().map(str::to_ascii_lowercase);
    let builtin = SCRIPTS.iter().find(|(sign, _)| kind.as_ref().is_some_and(|k| k.contains(sign)));
    let script = builtin.map(|(_, name)| (*name).to_owned()).or(summary.transaction_type.clone());
    // For any other script, pgbench prints 1 unless it was told the scale.
    let is_known = builtin.is_some() || kind.is_none();
    let scale = summary.scale.filter(|&scale| is_known || scale > 1);
    let duration = summary.duration_s.map(|seconds| Nanos(seconds.saturating_mul(1_000_000_000)));
    let reconnects =
        summary.average_connection_ms.is_some() || summary.says_reconnects == Some(true);
    let settings = [
        ("workload.script", script.map(Value::Text)),
        ("workload.scale", scale.map(Value::Count)),
        ("workload.clients", summary.clients.map(Value::Count)),
        ("workload.jobs", summary.threads.map(Value::Count)),
        ("workload.protocol", summary.query_mode.clone().map(Value::Text)),
        (RECONNECT, reconnects.then_some(Value::Bool(true))),
        ("run.duration", duration.map(Value::Time)),
        ("run.transactions", summary.planned.map(Value::Count)),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
