//! From flushlab's keys to pgbench's arguments.

use flushlab_import::MOST_SAMPLES;
use flushlab_settings::{Nanos, SettingError};

use super::keys::Point;
use super::scripts::Scripts;

/// A longer run logs a sample of its transactions, so that the log stays as large as this one's.
const FULLY_LOGGED_S: u64 = 600;
const FULLY_LOGGED_TRANSACTIONS: u64 = 50_000_000;

pub(super) struct Benchmark {
    pub scripts: Scripts,
    pub scale: u64,
    pub clients: u64,
    pub logged: bool,
    pub random_filler: bool,
    pub is_unhinted: bool,
    pub uses_tcp: bool,
    pub prewarm: bool,
    pub warmup_s: u64,
    pub length: Length,
    pub interval: Nanos,
    pub rate: f64,
    pub reconnect: bool,
    pub protocol: String,
    jobs: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Length {
    Seconds(u64),
    TransactionsEach(u64),
}

impl Benchmark {
    /// Says in `notes` where pgbench can only come close.
    pub(super) fn new(
        point: &mut Point<'_>,
        notes: &mut Vec<String>,
    ) -> Result<Self, SettingError> {
        let scale = point.count("workload.scale").unwrap_or(1);
        let scripts = Scripts::new(point, scale)?;
        if point.text("workload.transport") == "network" {
            let cause = "pgbench runs on this host: set `unix` or `tcp`";
            return Err(SettingError::new("workload.transport", cause));
        }
        if point.text("workload.table_state") == "aged" {
            let cause = "real tables age only by use: set `fresh`, and a long run.warmup";
            return Err(SettingError::new("workload.table_state", cause));
        }
        if point.count("run.shrink").is_some_and(|shrink| shrink > 1) {
            let cause = "PostgreSQL runs at full scale: set 1, and shorten run.duration instead";
            return Err(SettingError::new("run.shrink", cause));
        }
        let clients = point.count("workload.clients").unwrap_or(1);
        let length = match point.count("run.transactions") {
            None => Length::Seconds(whole_seconds(point, "run.duration", notes)),
            Some(all) => {
                point.value("run.duration");
                if !all.is_multiple_of(clients) {
                    notes
                        .push("run.transactions is rounded up to give each client as many.".into());
                }
                Length::TransactionsEach(all.div_ceil(clients))
            }
        };
        let mut benchmark = Self {
            scripts,
            scale,
            clients,
            logged: point.is_on("workload.logged"),
            random_filler: point.text("workload.filler") == "random-hex",
            is_unhinted: point.text("workload.table_state") == "unhinted",
            uses_tcp: point.text("workload.transport") == "tcp",
            prewarm: point.is_on("buffers.prewarm"),
            warmup_s: whole_seconds(point, "run.warmup", notes),
            length,
            interval: point.count("run.sample_interval").map_or(Nanos::seconds(1), Nanos),
            rate: point.value("workload.rate").as_number().unwrap_or(0.0),
            jobs: point.count("workload.jobs").map_or(clients, |jobs| jobs.min(clients)),
            protocol: point.text("workload.protocol"),
            reconnect: point.is_on("workload.reconnect"),
        };
        benchmark.fit_interval(notes);
        benchmark.note_missing_tables(notes);
        Ok(benchmark)
    }

    fn note_missing_tables(&self, notes: &mut Vec<String>) {
        let changes_tables = !self.logged || self.random_filler || self.is_unhinted;
        if changes_tables && !self.scripts.has_pgbench_tables {
            notes.push(
                "workload.logged, workload.filler and workload.table_state change only pgbench's \
                 own tables, and some points have none."
                    .to_owned(),
            );
        }
    }

    fn fit_interval(&mut self, notes: &mut Vec<String>) {
        if let Length::Seconds(seconds) = self.length {
            let shortest = Nanos::seconds(seconds + 60) / MOST_SAMPLES as u64;
            self.interval = self.interval.max(shortest);
        }
        if self.logged_share().is_some() {
            self.interval = Nanos::seconds(self.interval.as_seconds().ceil() as u64);
            notes.push(
                "Long runs log a random sample of their transactions, and take their latency \
                 percentiles from that."
                    .to_owned(),
            );
        }
    }

    /// The part of the transactions that is logged, unless all are.
    pub(super) fn logged_share(&self) -> Option<f64> {
        let share = match self.length {
            Length::Seconds(seconds) => FULLY_LOGGED_S as f64 / seconds as f64,
            Length::TransactionsEach(count) => {
                FULLY_LOGGED_TRANSACTIONS as f64 / (count * self.clients) as f64
            }
        };
        (share < 1.0).then_some(share)
    }

    /// What the warm-up and the measurement share, apart from the scripts.
    pub(super) fn arguments(&self, length: Length, seed: u64) -> Vec<String> {
        let mut arguments = vec![
            "--no-vacuum".to_owned(),
            format!("--client={}", self.clients),
            format!("--jobs={}", self.jobs),
            format!("--protocol={}", self.protocol),
            format!("--random-seed={seed}"),
            match length {
                Length::Seconds(seconds) => format!("--time={seconds}"),
                Length::TransactionsEach(count) => format!("--transactions={count}"),
            },
        ];
        arguments.extend((self.rate > 0.0).then(|| format!("--rate={}", self.rate)));
        arguments.extend(self.reconnect.then(|| "--connect".to_owned()));
        arguments
    }
}

fn whole_seconds(point: &mut Point<'_>, key: &str, notes: &mut Vec<String>) -> u64 {
    let (time, second) = (point.count(key).unwrap_or(0), Nanos::seconds(1).0);
    if !time.is_multiple_of(second) {
        notes.push(format!("pgbench counts whole seconds, so {key} is rounded up."));
    }
    time.div_ceil(second)
}
