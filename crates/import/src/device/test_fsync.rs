//! The output of `pg_test_fsync`. Its rows' names repeat from section to section.

use flushlab_measure::InputError;
use flushlab_settings::Bytes;
use serde_json::{Map, Value as Json, json};

use super::{Device, Timing};
use crate::Text;
use crate::cells::{figure, plain};

/// How each section's heading starts.
const SECTIONS: [&str; 4] =
    ["compare_file_sync_methods", "compare_open_sync", "test_if_fsync_on", "non_sync_ed"];

pub(super) fn read(file: &Text, device: &mut Device) -> Result<bool, InputError> {
    let mut sections: Vec<(String, Map<String, Json>)> = Vec::new();
    for (index, line) in file.lines.iter().enumerate() {
        let (line, lower) = (line.trim(), line.trim().to_ascii_lowercase());
        if SECTIONS.iter().any(|start| plain(line).starts_with(start)) {
            sections.push((line.trim_end_matches(':').to_owned(), Map::new()));
        }
        let (Some((heading, rows)), Some(at)) = (sections.last_mut(), lower.find("ops/sec")) else {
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
        if plain(name) == "fdatasync" && plain(heading).contains("using_one") {
            let (mean_ns, size) = (1e9 / ops_per_s, Bytes::kib(8));
            let source = format!("pg_test_fsync in {}, fdatasync after one 8 kB write", file.name);
            let timing = Timing { mean_ns, deviation_ns: None, size, is_sync: true };
            device.add_latency("write_latency", &timing, &source);
        }
    }
    if sections.is_empty() {
        return Ok(false);
    }
    if !sections.iter().any(|(heading, _)| plain(heading).contains("using_one")) {
        device.unusable.push(format!("{} lacks the section on one 8kB write", file.name));
    }
    let sections: Map<_, _> =
        sections.into_iter().map(|(heading, rows)| (heading, rows.into())).collect();
    device
        .reports
        .push(json!({ "file": file.name, "tool": "pg_test_fsync", "sections": sections }));
    Ok(true)
}
