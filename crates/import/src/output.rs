//! An import for people and for programs.

use std::fmt;

use flushlab_measure::{RecordedPoint, ShortPaths, Status};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::Import;
use super::points::Origin;
use super::run::Run;
use super::source::places;

/// The version of `import.json`.
const FORMAT: u64 = 1;
/// With more runs, `import.json` leaves tables' rows to `runs.csv`, which has the same figures.
const MOST_LISTED_ROWS: usize = 10_000;
/// A longer list of a point's lines would hide the table.
const LONGEST_CELL: usize = 200;
/// The metrics that the terminal shows if they are known, with their decimals.
const SHOWN: [(&str, usize); 5] = [
    ("tps", 1),
    ("latency_mean_ms", 3),
    ("latency_p50_ms", 3),
    ("latency_p99_ms", 3),
    ("wal_bytes_per_txn", 0),
];

#[derive(Serialize)]
struct Document {
    #[serde(flatten)]
    head: Json,
    points: Vec<Box<RawValue>>,
    runs: Vec<Box<RawValue>>,
}

impl Import {
    /// The text of `import.json`: each run with everything that its files said, and the hardware.
    pub fn to_json(&self) -> String {
        let points = || self.record.points.iter().zip(&self.origins);
        let listed = points().map(|(point, origins)| {
            let sources = sources(origins);
            self.compact(
                json!({ "variant": point.variant, "case": point.case, "sources": sources }),
            )
        });
        let lists_rows = self.origins.iter().map(Vec::len).sum::<usize>() <= MOST_LISTED_ROWS;
        let mut runs = Vec::new();
        for (index, (point, origins)) in points().enumerate() {
            let repeats = point.runs.iter().zip(origins);
            let repeats = repeats.filter(|(_, origin)| lists_rows || origin.details().is_some());
            runs.extend(
                repeats.map(|(run, origin)| self.compact(self.run_json(index, run, origin))),
            );
        }
        let mut head = json!({
            "format": FORMAT,
            "warnings": self.record.notes,
            "devices": self.hardware.device.to_json(),
            "experiment": self.draft.as_ref().map(|draft| draft.to_json()),
            "machine": self.hardware.processors.as_ref().map(|processors| processors.to_json()),
        });
        tidy(&mut head, &self.paths);
        flushlab_measure::pretty(&Document { head, points: listed.collect(), runs })
    }

    fn run_json(&self, point_index: usize, run: &flushlab_measure::Run, origin: &Origin) -> Json {
        let point = &self.record.points[point_index];
        let mut files =
            Vec::from_iter(origin.sources().iter().map(|own| own.path.to_string_lossy()));
        files.dedup();
        let settings = self.record.settings.iter().chain(&point.settings);
        let mut json = origin.details().cloned().unwrap_or_else(|| json!({}));
        json["point"] = json!(point_index);
        json["files"] = json!(files);
        json["sources"] = json!(places(origin.sources()));
        json["variant"] = json!(point.variant);
        json["settings"] = settings.map(|(key, value)| (key, setting(value))).collect();
        json["aborted"] = json!(run.result.is_err());
        json["metrics"] = json!(run.result.as_ref().ok().map(|run| &run.metrics));
        json
    }

    /// As one line of text, which takes a tenth of the memory of its tree.
    fn compact(&self, mut json: Json) -> Box<RawValue> {
        tidy(&mut json, &self.paths);
        to_raw_value(&json).expect("every map has text keys")
    }

    /// `import-HASH`, which differs whenever the results do.
    pub fn folder_name(&self) -> String {
        let mut hash = Sha256::new().chain_update(&self.record.title).chain_update(self.to_json());
        // One point at a time, since the text of all may be large.
        for point in &self.record.points {
            hash.update(serde_json::to_vec(point).expect("every map has text keys"));
        }
        hash.update(format!("{:?}", self.record.settings));
        let digits: String =
            hash.finalize()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("import-{digits}")
    }

    fn columns(&self) -> Vec<Vec<String>> {
        let record = &self.record;
        let column = |heading: &str, cell: &dyn Fn(&RecordedPoint) -> Option<String>| {
            let cells = record.points.iter().map(|point| cell(point).unwrap_or_default());
            Vec::from_iter([heading.to_owned()].into_iter().chain(cells))
        };
        let mut columns = vec![
            column("variant", &|point| Some(point.variant.clone())),
            column("case", &|point| Some(point.case.clone())),
        ];
        for key in &record.axes {
            columns.push(column(key, &|point| Some(record.setting(point, key)?.to_string())));
        }
        columns.push(column("repeats", &|point| Some(point.runs.len().to_string())));
        for (metric, decimals) in SHOWN {
            let mean = |point: &RecordedPoint| Some(point.estimate(metric)?.mean);
            columns.push(column(metric, &|point| Some(format!("{:.decimals$}", mean(point)?))));
        }
        columns.push(column("top wait", &top_wait));
        let is_failed = |point: &RecordedPoint| point.status != Status::Ok;
        columns.push(column("status", &|point| is_failed(point).then(|| "aborted".to_owned())));
        columns.retain(|cells| cells[1..].iter().any(|cell| !cell.is_empty()));
        let from = self.origins.iter().map(|origins| {
            let all = sources(origins).join(", ");
            let shown: String = all.chars().take(LONGEST_CELL).collect();
            if shown == all { all } else { format!("{shown}… (all are in import.json)") }
        });
        columns.push(Vec::from_iter(["from".to_owned()].into_iter().chain(from)));
        columns
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.record.points.is_empty() {
            writeln!(f, "Imported: {}", self.record.title)?;
            let columns = self.columns();
            let width = |cells: &Vec<String>| cells.iter().map(|cell| cell.chars().count()).max();
            let widths = Vec::from_iter(
                columns.iter().map(|cells| width(cells).unwrap_or(0).min(LONGEST_CELL)),
            );
            for row in 0..=self.record.points.len() {
                let cells = columns.iter().zip(&widths).enumerate().map(|(at, (cells, &width))| {
                    let cell = cells[row].replace(char::is_control, " ");
                    if at == 0 || at + 1 == columns.len() {
                        format!("  {cell:<width$}")
                    } else {
                        format!("  {cell:>width$}")
                    }
                });
                writeln!(f, "{}", cells.collect::<String>().trim_end())?;
            }
        }
        if let Some(processors) = &self.hardware.processors {
            processors.fmt(f)?;
        }
        self.hardware.device.fmt(f)?;
        self.draft.iter().try_for_each(|draft| draft.fmt(f))
    }
}

fn top_wait(point: &RecordedPoint) -> Option<String> {
    let mut waits = point.waits();
    waits.retain(|wait| !["CPU", "Client"].contains(&&wait.wait_event_type[..]));
    let top = waits.into_iter().max_by(|one, other| one.share.total_cmp(&other.share))?;
    Some(format!("{}:{} {:.1}%", top.wait_event_type, top.wait_event, 100.0 * top.share))
}

fn sources(origins: &[Origin]) -> Vec<String> {
    places(origins.iter().flat_map(Origin::sources))
}

fn setting(value: &flushlab_settings::Value) -> Json {
    let text = value.to_string();
    text.parse::<u64>().map_or(json!(text), |count| json!(count))
}

/// What the tools printed about a run.
pub(super) fn details(run: &Run) -> Json {
    json!({
        "abort_reason": run.abort,
        "summary": run.has_summary().then_some(&run.summary),
        "progress": run.progress,
        "log": run.log.as_ref().map(|log| log.to_json()),
        "waits": run.waits.as_ref().map(|waits| waits.to_json()),
        "wal": run.wal,
    })
}

/// Drops what is unknown, and shortens absolute paths.
fn tidy(json: &mut Json, paths: &ShortPaths) {
    match json {
        Json::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(|value| tidy(value, paths));
        }
        Json::Array(items) => items.iter_mut().for_each(|item| tidy(item, paths)),
        Json::String(text) => *text = paths.shorten(text),
        _ => {}
    }
}
