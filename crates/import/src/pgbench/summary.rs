//! The report that pgbench prints at the end of a run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{figure, known};

/// Units that somebody may have put in place of pgbench's milliseconds.
const OTHER_UNITS: [&str; 5] = ["s", "sec", "us", "µs", "μs"];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub version: Option<String>,
    pub transaction_type: Option<String>,
    pub query_mode: Option<String>,
    pub scale: Option<u64>,
    partition_method: Option<String>,
    partitions: Option<u64>,
    pub clients: Option<u64>,
    pub threads: Option<u64>,
    pub max_tries: Option<u64>,
    pub duration_s: Option<u64>,
    pub transactions_per_client: Option<u64>,
    pub processed: Option<u64>,
    pub planned: Option<u64>,
    pub failed: Option<u64>,
    serialization_failures: Option<u64>,
    deadlock_failures: Option<u64>,
    retried: Option<u64>,
    retries: Option<u64>,
    pub skipped: Option<u64>,
    latency_limit_ms: Option<f64>,
    above_limit: Option<u64>,
    latency_avg_ms: Option<f64>,
    pub latency_stddev_ms: Option<f64>,
    pub lag_avg_ms: Option<f64>,
    lag_max_ms: Option<f64>,
    pub initial_connection_ms: Option<f64>,
    pub average_connection_ms: Option<f64>,
    /// The only figure that 14 and later print, which leaves out the first connections. Before 14
    /// it leaves out all connections, even those of `--connect`.
    pub tps: Option<f64>,
    pub tps_including_connections: Option<f64>,
    /// Whether pgbench ran with `--connect`, which a summary before 14 does not say.
    #[serde(skip)]
    pub reconnects: bool,
    /// Whether the throughput says that it includes reconnection, as 14 and later do either way.
    #[serde(skip)]
    pub(crate) says_reconnects: Option<bool>,
    statements: Vec<Statement>,
    scripts: Vec<Script>,
    #[serde(skip)]
    statement_columns: Option<usize>,
}

/// One row of `--report-per-command`.
#[derive(Clone, Debug, PartialEq, Serialize)]
struct Statement {
    latency_ms: f64,
    text: String,
}

/// One of several scripts.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
struct Script {
    name: String,
    weight: Option<u64>,
    transactions: Option<u64>,
    tps: Option<f64>,
    latency_avg_ms: Option<f64>,
    latency_stddev_ms: Option<f64>,
}

/// What became of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Taken,
    /// It says again what this summary has already said, so it starts the next.
    Repeated,
    Foreign,
}

impl Summary {
    /// Takes in one line. An error is what is wrong with it.
    pub fn read(&mut self, line: &str) -> Result<Line, String> {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        let lower = line.to_ascii_lowercase();
        if self.read_detail(&line, &lower) {
            return Ok(Line::Taken);
        }
        if let Some(rest) = lower.strip_prefix("pgbench (") {
            let server = rest.split_once("server ").map_or(rest, |(_, server)| server);
            let version = server.split([' ', ',', ')']).next().unwrap_or_default();
            return Ok(self.put(|s| &mut s.version, version.to_owned()));
        }
        let Some(at) = line.find([':', '=']) else { return Ok(Line::Foreign) };
        let (label, value) = (lower[..at].trim(), line[at + 1..].trim());
        let word = value.split([' ', '/', '(']).next().unwrap_or_default();
        let count = || whole(word).ok_or_else(|| format!("{label}: `{word}` is not a count"));
        let number = || figure(word).ok_or_else(|| format!("{label}: `{word}` is not a number"));
        Ok(match label {
            "transaction type" => self.put(|s| &mut s.transaction_type, value.to_owned()),
            "query mode" => self.put(|s| &mut s.query_mode, word.to_ascii_lowercase()),
            "partition method" => self.put(|s| &mut s.partition_method, word.to_owned()),
            "partitions" => self.put(|s| &mut s.partitions, count()?),
            "scaling factor" => self.put(|s| &mut s.scale, count()?),
            "number of clients" => self.put(|s| &mut s.clients, count()?),
            "number of threads" => self.put(|s| &mut s.threads, count()?),
            "maximum number of tries" => self.put(|s| &mut s.max_tries, count()?),
            // Mails use this word too, for minutes and hours.
            "duration"
                if value.split(' ').nth(1).is_some_and(|unit| unit.eq_ignore_ascii_case("s")) =>
            {
                self.put(|s| &mut s.duration_s, count()?)
            }
            "number of transactions per client" => {
                self.put(|s| &mut s.transactions_per_client, count()?)
            }
            "number of transactions actually processed" => {
                let line = self.put(|s| &mut s.processed, count()?);
                if line == Line::Taken {
                    self.planned = value
                        .split_once('/')
                        .and_then(|(_, all)| whole(all.split_whitespace().next()?));
                }
                line
            }
            "number of failed transactions" => self.put(|s| &mut s.failed, count()?),
            "number of serialization failures" => {
                self.put(|s| &mut s.serialization_failures, count()?)
            }
            "number of deadlock failures" => self.put(|s| &mut s.deadlock_failures, count()?),
            "number of transactions retried" => self.put(|s| &mut s.retried, count()?),
            "total number of retries" => self.put(|s| &mut s.retries, count()?),
            "number of transactions skipped" => self.put(|s| &mut s.skipped, count()?),
            _ if label.starts_with("number of transactions above the") => {
                self.latency_limit_ms = word_after(label, "above the ").and_then(figure);
                self.put(|s| &mut s.above_limit, count()?)
            }
            // A run in which nothing ended prints NaN here.
            "latency average" | "latency stddev" if lower.contains("nan") => Line::Taken,
            "latency average" if lower.split(' ').any(|word| OTHER_UNITS.contains(&word)) => {
                return Err(format!("{label}: `{value}` is not in ms, as pgbench prints it"));
            }
            "latency average" => self.put(|s| &mut s.latency_avg_ms, number()?),
            "latency stddev" => self.put(|s| &mut s.latency_stddev_ms, number()?),
            "rate limit schedule lag" => {
                self.lag_avg_ms = word_after(&lower, "avg ").and_then(figure);
                self.lag_max_ms = word_after(&lower, "max ").and_then(figure);
                Line::Taken
            }
            "initial connection time" => self.put(|s| &mut s.initial_connection_ms, number()?),
            "average connection time" => self.put(|s| &mut s.average_connection_ms, number()?),
            // pgbench prints six decimals, so somebody has typed this.
            "tps" if word.split_once(',').is_some_and(|(_, rest)| rest.len() == 3) => {
                return Err(format!(
                    "`{word}` may have decimals or thousands; remove the comma, or write a point"
                ));
            }
            "tps" if lower.contains("including conn") => {
                self.put(|s| &mut s.tps_including_connections, number()?)
            }
            "tps" => {
                let line = self.put(|s| &mut s.tps, number()?);
                if line == Line::Taken && (lower.contains("reconn") || lower.contains("initial")) {
                    self.says_reconnects = Some(lower.contains("reconn"));
                }
                line
            }
            _ => Line::Foreign,
        })
    }

    fn put<T>(&mut self, field: fn(&mut Self) -> &mut Option<T>, value: T) -> Line {
        // Only the details of scripts and statements come after the throughput.
        if self.tps.is_some() || field(self).is_some() {
            return Line::Repeated;
        }
        *field(self) = Some(value);
        Line::Taken
    }

    /// Reads the parts about single scripts and statements, and says whether the line is of those.
    fn read_detail(&mut self, line: &str, lower: &str) -> bool {
        if lower.contains("statement latencies in milliseconds") {
            let further = ["failures", "retries"].iter().filter(|name| lower.contains(**name));
            self.statement_columns = Some(1 + further.count());
            return true;
        }
        if self.read_statement(line) {
            return true;
        }
        if let Some((_, name)) = line.split_once(": ").filter(|_| lower.starts_with("sql script")) {
            self.scripts.push(Script { name: name.to_owned(), ..Script::default() });
            return true;
        }
        let (Some(script), Some(rest)) = (self.scripts.last_mut(), lower.strip_prefix("- ")) else {
            return false;
        };
        let after = |label| word_after(rest, label);
        let first = rest.split(' ').next().and_then(whole);
        script.transactions = script.transactions.or(first);
        script.weight = script.weight.or(after("weight: ").or(after("weight = ")).and_then(whole));
        script.tps = script.tps.or(after("tps = ").and_then(figure));
        script.latency_avg_ms = script.latency_avg_ms.or(after("average = ").and_then(figure));
        script.latency_stddev_ms = script.latency_stddev_ms.or(after("stddev = ").and_then(figure));
        true
    }

    /// Reads a row of `--report-per-command`, and says whether the line is one.
    pub(crate) fn read_statement(&mut self, line: &str) -> bool {
        let Some(columns) = self.statement_columns else { return false };
        let mut words = line.split_whitespace();
        let latency = words.next().filter(|word| word.contains('.') && !word.ends_with('.'));
        let text = Vec::from_iter(words.skip(columns - 1)).join(" ");
        let Some(latency_ms) = latency.and_then(figure).filter(|_| !text.is_empty()) else {
            return false;
        };
        self.statements.push(Statement { latency_ms, text });
        true
    }

    pub(crate) fn has_scripts(&self) -> bool {
        !self.scripts.is_empty()
    }

    /// What it says about the load that is no key's value.
    pub(crate) fn facts(&self) -> Vec<String> {
        let script =
            |Script { name, weight, .. }: &Script| format!("{name}@{}", weight.unwrap_or(1));
        let method = self.partition_method.as_deref().unwrap_or_default();
        let facts = [
            self.partitions.map(|count| format!("{count} {method} partitions")),
            self.max_tries.filter(|&tries| tries != 1).map(|tries| format!("{tries} tries")),
            self.latency_limit_ms.map(|limit| format!("latency limit {limit} ms")),
        ];
        facts.into_iter().flatten().chain(self.scripts.iter().map(script)).collect()
    }

    /// Before 14, the two throughputs show how long a transaction spent connecting.
    pub(crate) fn rules_out_reconnection(&self) -> bool {
        const LEAST_CONNECTION_S: f64 = 20e-6;
        let figures = self.tps.zip(self.tps_including_connections).zip(self.clients);
        let connecting =
            figures.map(|((own, all), clients)| clients as f64 * (1.0 / all - 1.0 / own));
        self.says_reconnects == Some(false)
            || connecting.is_some_and(|time| time < LEAST_CONNECTION_S)
    }

    /// As 14 and later define it: with the time to reconnect, but without the first connections.
    pub(crate) fn throughput(&self) -> Option<f64> {
        match self.reconnects {
            true => self.tps_including_connections.or(self.tps),
            false => self.tps.or(self.tps_including_connections),
        }
    }

    pub fn metrics(&self) -> BTreeMap<String, f64> {
        // Version 9.4 prints a mean latency of 0 for a run with a fixed count.
        known([
            ("tps", self.throughput()),
            ("latency_mean_ms", self.latency_avg_ms.filter(|&latency| latency > 0.0)),
            ("schedule_lag_mean_ms", self.lag_avg_ms),
            ("schedule_lag_max_ms", self.lag_max_ms),
        ])
    }
}

fn whole(word: &str) -> Option<u64> {
    word.parse().ok()
}

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.split_once(label)?.1.split([' ', ')']).next()
}
