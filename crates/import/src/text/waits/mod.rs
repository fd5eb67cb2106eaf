//! Samples of `pg_stat_activity`, and the shares of time that they stand for.

mod groups;
mod layouts;

use flushlab_measure::{Measurement, Wait};
use flushlab_settings::Value;
use groups::Group;
pub(super) use layouts::read;
use serde_json::{Value as Json, json};

use crate::cells;
use crate::naming::CLIENTS;
use crate::run::Settings;

/// What version 9.6 has no events for, beside the CPU. Patched builds had some of them.
const UNSEEN_IN_9_6: [&str; 7] = ["CPU", "Kernel", "IO", "Client", "IPC", "Timeout", "Activity"];
/// Percentages that were rounded for print may add up to this little.
const WHOLE_PERCENT: f64 = 99.5;
const MOST_EVENTS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct WaitTable {
    pub group: Group,
    /// From its first row to its last.
    pub lines: std::ops::Range<usize>,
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

    pub(super) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.snapshots += other.snapshots;
        self.stray += other.stray;
        other.events.into_iter().for_each(|event| self.merge(event));
    }

    /// Equal for two printouts of the same samples.
    pub(crate) fn identity(&self) -> Vec<(&str, &str, Option<f64>)> {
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
    pub(crate) fn blank(&self) -> Option<Vec<String>> {
        let has =
            |kind: &str| self.events.iter().any(|event| event.kind.eq_ignore_ascii_case(kind));
        let unseen = UNSEEN_IN_9_6.into_iter().filter(|kind| !has(kind)).map(str::to_owned);
        (has("LWLockNamed") || has("LWLockTranche")).then(|| unseen.collect())
    }

    pub(crate) fn doubts(&self) -> Vec<String> {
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

    pub(crate) fn add_to(&self, measurement: &mut Measurement, settings: &Settings) {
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
    pub(crate) fn to_json(&self) -> Json {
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
