//! An import for people and for programs.

use std::fmt;

use flushlab_measure::{RecordedPoint, ShortPaths, Status};
use serde::{Serialize, Serializer};
use serde_json::value::to_raw_value;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::Import;
use super::points::Origin;
use super::run::{Run, places};

/// The version of `import.json`.
const FORMAT: u64 = 1;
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

impl Import {
    /// The text of `import.json`: each run with everything that its files said, and the hardware.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            head: Json,
            #[serde(serialize_with = "Import::serialize_points")]
            points: &'a Import,
            #[serde(serialize_with = "Import::serialize_runs")]
            runs: &'a Import,
        }
        let mut head = json!({
            "format": FORMAT,
            "warnings": self.record.notes,
            "devices": self.hardware.device.to_json(),
            "experiment": self.draft.as_ref().map(|draft| draft.to_json()),
            "machine": self.hardware.processors.as_ref().map(|processors| processors.to_json()),
        });
        tidy(&mut head, &self.paths);
        flushlab_measure::pretty(&Document { head, points: self, runs: self })
    }

    fn serialize_points<S: Serializer>(import: &&Self, to: S) -> Result<S::Ok, S::Error> {
        let points = import.record.points.iter().zip(&import.origins);
        import.serialize_lines(to, points.map(|(point, origins)| {
            json!({ "variant": point.variant, "case": point.case, "sources": sources(origins) })
        }))
    }

    fn serialize_runs<S: Serializer>(import: &&Self, to: S) -> Result<S::Ok, S::Error> {
        let points = import.record.points.iter().zip(&import.origins).enumerate();
        import.serialize_lines(
            to,
            points.flat_map(|(index, (point, origins))| {
                point.runs.iter().zip(origins).map(move |(run, origin)| {
                    let mut json = origin.details.as_deref().cloned().unwrap_or_else(|| json!({}));
                    let mut files =
                        Vec::from_iter(origin.sources.iter().map(|s| s.path.to_string_lossy()));
                    files.dedup();
                    let settings = import.record.settings.iter().chain(&point.settings);
                    json["point"] = json!(index);
                    json["files"] = json!(files);
                    json["sources"] = json!(places(&origin.sources));
                    json["variant"] = json!(point.variant);
                    json["settings"] = settings.map(|(key, value)| (key, setting(value))).collect();
                    json["aborted"] = json!(run.result.is_err());
                    json["metrics"] = json!(run.result.as_ref().ok().map(|run| &run.metrics));
                    json
                })
            }),
        )
    }

    /// One item at a time, and each on one line, because a table may have 100,000 of them.
    fn serialize_lines<S: Serializer>(
        &self,
        to: S,
        items: impl Iterator<Item = Json>,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(items.map(|mut item| {
            tidy(&mut item, &self.paths);
            to_raw_value(&item).expect("every map has text keys")
        }))
    }

    /// `import-HASH`, which differs whenever the results do.
    pub fn folder_name(&self) -> String {
        let hash = Sha256::new().chain_update(self.record.to_json());
        let hash = hash.chain_update(self.to_json());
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
    places(origins.iter().flat_map(|origin| &origin.sources))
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
