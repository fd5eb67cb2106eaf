//! Importing, from files as tools write them and as people pass them on.

mod devices;
mod keys;
mod kinds;
mod logs;
mod lscpu;
mod mails;
mod merging;
mod samples;
mod setups;
mod summaries;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use flushlab_import::{Import, ImportOptions};
use flushlab_measure::{InputError, RecordedPoint};
use serde_json::Value as Json;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn sample(name: &str) -> String {
    fs::read_to_string(fixture(&format!("samples/{name}"))).unwrap()
}

fn read(
    files: Vec<PathBuf>,
    adjust: impl FnOnce(&mut ImportOptions),
) -> Result<Import, InputError> {
    let mut options = ImportOptions::default();
    options.files = files;
    adjust(&mut options);
    Import::read(
        &options,
        &keys::all(),
        &["tps", "latency_mean_ms", "latency_p99_ms"].map(String::from),
    )
}

/// Imports files with these names and contents.
fn try_import(
    files: &[(&str, impl AsRef<[u8]>)],
    adjust: impl FnOnce(&mut ImportOptions),
) -> Result<Import, InputError> {
    let folder = tempfile::tempdir().unwrap();
    let write = |(name, content): &(&str, _)| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    };
    read(files.iter().map(write).collect(), adjust)
}

#[track_caller]
fn import(text: impl AsRef<[u8]>) -> Import {
    try_import(&[("run.txt", text)], |_| ()).unwrap()
}

/// The message and its help.
#[track_caller]
fn refusal(text: impl AsRef<[u8]>) -> String {
    let error = try_import(&[("run.txt", text)], |_| ()).unwrap_err();
    format!("{error} {}", error.help().unwrap_or_default())
}

fn details(import: &Import) -> Json {
    serde_json::from_str(&import.to_json()).unwrap()
}

fn warnings(import: &Import) -> String {
    import.record().notes.join("\n")
}

/// Each point's variant, its clients, and a metric in each repeat.
fn points(import: &Import, metric: &str) -> Vec<(String, u64, Vec<f64>)> {
    let record = import.record();
    let row = |point: &RecordedPoint| {
        let clients = record.setting(point, "workload.clients").and_then(|value| value.as_number());
        (point.variant.clone(), clients.unwrap_or(0.0) as u64, point.values(metric))
    };
    record.points.iter().map(row).collect()
}

fn point(variant: &str, clients: u64, values: &[f64]) -> (String, u64, Vec<f64>) {
    (variant.to_owned(), clients, values.to_vec())
}

/// The points as `VARIANT CASE cCLIENTS: TPS TPS at LATENCY`, with semicolons between.
fn outcome(import: &Import) -> String {
    let describe = |point: &RecordedPoint| {
        let clients = import.record().setting(point, "workload.clients");
        let name = [point.variant.clone(), point.case.clone()].into_iter();
        let name = name.chain(clients.map(|clients| format!("c{clients}")));
        let mut figures = Vec::from_iter(point.values("tps").iter().map(f64::to_string));
        figures.extend(
            point.estimate("latency_mean_ms").map(|latency| format!("at {}", latency.mean)),
        );
        figures
            .extend(point.estimate("wal_bytes_per_txn").map(|bytes| format!("{} B", bytes.mean)));
        figures
            .extend(point.waits().iter().map(|wait| format!("{}={}", wait.wait_event, wait.share)));
        figures.extend((!point.reason.is_empty()).then(|| "failed".to_owned()));
        let name = Vec::from_iter(name.filter(|part| !part.is_empty()));
        format!("{}: {}", name.join(" "), figures.join(" "))
    };
    Vec::from_iter(import.record().points.iter().map(describe)).join("; ")
}

/// A summary of version 14 or later, for 8 clients.
fn summary(tps: u32) -> String {
    format!(
        "transaction type: <builtin: select only>\nscaling factor: 20\nquery mode: simple\n\
         number of clients: 8\nnumber of threads: 2\nduration: 60 s\n\
         number of transactions actually processed: {}\ninitial connection time = 9.125 ms\n\
         tps = {tps}.000000 (without initial connection time)\n",
        60 * tps
    )
}
