//! The output of `pg_test_fsync`. Its rows' names repeat from section to section.

use flushlab_measure::InputError;
use flushlab_settings::Bytes;
use serde_json::{Map, Value as Json, json};

use super::{Device, Timing, Unusable};
use crate::Text;
use crate::cells::{figure, plain};

const ONE_WRITE: &str = "compare_file_sync_methods_using_one";
const NO_SYNC: &str = "non_sync_ed";
/// A part of each section's heading.
const SECTIONS: [&str; 4] =
    ["compare_file_sync_methods", "compare_open_sync", "test_if_fsync_on", NO_SYNC];
/// Translations keep these rows' names.
const METHODS: [&str; 5] =
    ["open_datasync", "fdatasync", "fsync", "fsync_writethrough", "open_sync"];
const RUN_IT: &str =
    "run `LC_ALL=C pg_test_fsync -f FILE` with FILE on the drive, and import all of its output";
/// `fsync_writethrough` takes this many times longer only if it flushes a cache that others leave.
const WRITETHROUGH_RATIO: f64 = 2.0;
/// A journal's commit makes `fsync` a few times slower than `fdatasync`, but not this many.
const JOURNAL_RATIO: f64 = 20.0;
/// A sync that reaches a drive takes more than this many writes to the page cache.
const UNSYNCED_RATIO: f64 = 3.0;

/// A heading, and the figures of each row below it.
type Section = (String, Map<String, Json>);

pub(super) fn read(file: &Text, device: &mut Device) -> Result<bool, InputError> {
    let sections = sections(file)?;
    if sections.is_empty() {
        let Some(cause) = why_unread(file) else { return Ok(false) };
        device.unusable.push(Unusable::new(format!("{} {cause}", file.name), RUN_IT));
        return Ok(true);
    }
    let named = |part| sections.iter().filter(move |(heading, _)| plain(heading).contains(part));
    let unsynced_ns = named(NO_SYNC).find_map(|(_, rows)| time_ns(rows, "write"));
    named(ONE_WRITE).for_each(|(_, rows)| describe(rows, unsynced_ns, &file.name, device));
    if named(ONE_WRITE).count() == 0 {
        let cause = format!("{} lacks the section on one 8kB write", file.name);
        device.unusable.push(Unusable::new(cause, RUN_IT));
    }
    let sections: Map<_, _> =
        sections.into_iter().map(|(heading, rows)| (heading, rows.into())).collect();
    device
        .reports
        .push(json!({ "file": file.name, "tool": "pg_test_fsync", "sections": sections }));
    Ok(true)
}

fn sections(file: &Text) -> Result<Vec<Section>, InputError> {
    let mut sections: Vec<Section> = Vec::new();
    for (index, line) in file.lines.iter().enumerate() {
        let (line, lower) = (line.trim(), line.trim().to_ascii_lowercase());
        if lower.contains("sync") && SECTIONS.iter().any(|part| plain(line).contains(part)) {
            sections.push((line.trim_end_matches(':').to_owned(), Map::new()));
        }
        let (Some((_, rows)), Some(at)) = (sections.last_mut(), lower.find("ops/sec")) else {
            continue;
        };
        let (name, rate) = line[..at].trim_end().rsplit_once([' ', '\t']).unwrap_or_default();
        let Some(ops_per_s) = figure(&rate.replace(',', "."), '.').filter(|&rate| rate > 0.0)
        else {
            return Err(
                file.error(index, format!("`{rate}` is not a number of operations a second"))
            );
        };
        let usecs = lower[at..].split_whitespace().nth(1).and_then(|word| word.parse::<u64>().ok());
        rows.insert(name.trim().to_owned(), json!({ "ops_per_s": ops_per_s, "usecs": usecs }));
    }
    Ok(sections)
}

/// For rows of sync methods that stand under no heading that is known.
fn why_unread(file: &Text) -> Option<&'static str> {
    let row = |method: &str| {
        let mut rows = file.lines.iter().filter(|line| line.contains("/") && line.contains(method));
        rows.find(|line| {
            let mut words = line.split_whitespace().skip_while(|word| *word != method).skip(1);
            words.next().is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()))
                && words.next().is_some_and(|unit| unit.contains('/'))
        })
    };
    let first = METHODS.into_iter().find_map(row)?;
    // Some translations keep the rows' units too.
    let has_heading =
        file.lines.iter().any(|line| line.contains('8') && line.trim_end().ends_with(':'));
    Some(match first.contains("ops/sec") && !has_heading {
        true => "has rows of pg_test_fsync without their section's heading",
        false => "is a translated pg_test_fsync; run it with LC_ALL=C",
    })
}

/// The time of the row whose name ends in this word. A log's prefix may stand before it.
fn time_ns(rows: &Map<String, Json>, method: &str) -> Option<f64> {
    let is_named = |name: &str| {
        name.rsplit([' ', '\t']).next().is_some_and(|own| own.eq_ignore_ascii_case(method))
    };
    let (_, row) = rows.iter().find(|(name, _)| is_named(name))?;
    Some(1e9 / row["ops_per_s"].as_f64()?)
}

/// Takes the latency from the fastest method that makes a write durable.
fn describe(rows: &Map<String, Json>, unsynced_ns: Option<f64>, file: &str, device: &mut Device) {
    let source = format!("pg_test_fsync in {file}");
    let [data, full, through] =
        ["fdatasync", "fsync", "fsync_writethrough"].map(|name| time_ns(rows, name));
    let micros = |nanos: f64| format!("{:.0} µs", nanos / 1e3);
    let plain_sync = data.map(|time| ("fdatasync", time)).or(full.map(|time| ("fsync", time)));
    let (method, mean_ns, doubt) = match (plain_sync, through) {
        (Some((name, time)), Some(through)) if through > WRITETHROUGH_RATIO * time => {
            let (slow, fast) = (micros(through), micros(time));
            let doubt = format!(
                "fsync_writethrough takes {slow}, so {name} ({fast}) did not flush the drive"
            );
            ("fsync_writethrough", through, Some(doubt))
        }
        (Some(("fsync", time)), _) => {
            let doubt = "fdatasync is n/a here, and fsync may also commit the filesystem's journal";
            ("fsync", time, Some(doubt.to_owned()))
        }
        (Some((name, time)), _) => (name, time, None),
        (None, _) => {
            let cause = format!("{source} has no figure for fdatasync or fsync");
            return device.unusable.push(Unusable::new(cause, RUN_IT));
        }
    };
    let slower = full.filter(|&full| full > JOURNAL_RATIO * mean_ns).map(|full| ("fsync", full));
    let as_fast = unsynced_ns.filter(|&write| mean_ns < UNSYNCED_RATIO * write);
    if let Some((other, time)) = slower.or(as_fast.map(|write| ("a write without a sync", write))) {
        let (theirs, own) = (micros(time), micros(mean_ns));
        let cause = format!(
            "{source}: {other} takes {theirs}, so {method} ({own}) did not flush the drive"
        );
        let remedy = format!("on a filesystem that honours syncs, {RUN_IT}");
        return device.unusable.push(Unusable::new(cause, &remedy));
    }
    let timing = Timing { mean_ns, deviation_ns: None, size: Bytes::kib(8), is_sync: true, doubt };
    device.add_latency(
        "write_latency",
        timing,
        &format!("{source}, {method} after one 8 kB write"),
    );
}
