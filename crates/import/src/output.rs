//! An import for people and for programs.

use std::fmt;

use flushlab_measure::{RecordedPoint, ShortPaths, Status};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::Import;
use super::run::Run;

/// The version of `import.json`.
const FORMAT: u64 = 1;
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
        let mut document = json!({
            "format": FORMAT,
            "warnings": self.record.notes,
            "runs": Vec::from_iter(self.runs.iter().map(details)),
            "devices": self.hardware.device.to_json(),
        "experiment": self.draft.as_ref().map(|draft| draft.to_json()),
        "machine": self.hardware.processors.as_ref().map(|processors| processors.to_json()),
        });
        tidy(&mut document, &self.paths);
        format!("{document:#}\n")
    }

    /// `import-HASH`, which differs whenever the results do.
    pub fn folder_name(&self) -> String {
        let hash = Sha256::new().chain_update(self.record.to_json()).chain_update(self.to_json());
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
        columns
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.runs.is_empty() {
            writeln!(f, "Imported: {}", self.record.title)?;
            let columns = self.columns();
            let width = |cells: &Vec<String>| cells.iter().map(|cell| cell.chars().count()).max();
            let widths =
                Vec::from_iter(columns.iter().map(|cells| width(cells).unwrap_or(0).min(200)));
            for row in 0..=self.record.points.len() {
                let cells = columns.iter().zip(&widths).enumerate().map(|(at, (cells, &width))| {
                    let cell = cells[row].replace(char::is_control, " ");
                    if at == 0 { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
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

fn details(run: &Run) -> Json {
    let settings = run.settings.iter().map(|(key, value)| {
        let text = value.to_string();
        (key.clone(), text.parse::<u64>().map_or(json!(text), |count| json!(count)))
    });
    json!({
        "files": Vec::from_iter(run.files.iter().map(|file| file.to_string_lossy())),
        "variant": run.label,
        "settings": Json::Object(settings.collect()),
        "aborted": run.abort.is_some(),
        "abort_reason": run.abort,
        "metrics": run.measurement().ok().map(|measurement| measurement.metrics),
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
