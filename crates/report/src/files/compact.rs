//! `record.json.zst`: a bundled experiment's results, small enough to commit and to build in.
//!
//! Every run keeps its metrics and its waits to the last digit, so tables and verdicts are those of
//! `results.json`. The raw counters go, and so do the samples that no figure of the experiment reads.
//! The file lists the samples that it keeps, so that a figure which needs others is refused.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flushlab_experiment::{Request, Study};
use flushlab_measure::{InputError, RESULTS_BYTES, Record};
use serde::Deserialize;
use serde_json::json;

use crate::figures::{Layout, Samples};

pub(crate) const COMPACT: &str = "record.json.zst";
const FORMAT: u64 = 1;
/// The highest that needs no more than the usual memory to read.
const LEVEL: i32 = 19;

/// The contents of the file.
#[derive(Deserialize)]
pub(crate) struct Compact {
    format: u64,
    pub samples: Samples,
    pub request: Request,
    pub inputs: BTreeMap<String, String>,
    pub record: Record,
}

impl Compact {
    /// The file for a `record` of `study`, with these of its samples.
    pub(crate) fn encode(study: &Study, record: &Record, samples: &Samples) -> io::Result<Vec<u8>> {
        let mut record = serde_json::to_value(slimmed(record.clone(), samples))?;
        // The means are for other readers of `results.json`. Ours takes them anew.
        for list in ["points", "ablations"] {
            let points = record[list].as_array_mut().into_iter().flatten();
            points
                .filter_map(|point| point.as_object_mut())
                .for_each(|p| drop(p.remove("metrics")));
        }
        let Study { request, inputs, .. } = study;
        let mut document =
            json!({ "format": FORMAT, "samples": samples, "request": request, "inputs": inputs });
        document["record"] = record;
        let text = serde_json::to_vec(&document)?;
        let mut encoder = zstd::Encoder::new(Vec::new(), LEVEL)?;
        encoder.include_checksum(true)?;
        encoder.set_pledged_src_size(Some(text.len() as u64))?;
        encoder.write_all(&text)?;
        encoder.finish()
    }

    /// Reads the `bytes` of the file `name`.
    pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let damaged = |cause: &dyn std::fmt::Display| {
            InputError::new(name, format!("it is damaged, or no record of flushlab's: {cause}"))
        };
        let mut text = String::new();
        zstd::Decoder::new(bytes)
            .and_then(|decoder| decoder.take(RESULTS_BYTES).read_to_string(&mut text))
            .map_err(|error| damaged(&error))?;
        let format = match serde_json::from_str::<Self>(&text) {
            Ok(compact) if compact.format == FORMAT => return Ok(compact),
            Ok(compact) => compact.format,
            Err(error) => match serde_json::from_str(&text) {
                Ok(Header { format }) if format != FORMAT => format,
                _ => return Err(damaged(&error)),
            },
        };
        let cause = format!("this is format {format}, and flushlab reads {FORMAT}");
        Err(InputError::new(name, cause).with_help("a newer flushlab may read it"))
    }
}

/// Of `layouts`, those that a compact record with `samples` can fill. Its points are `among` theirs.
/// One that nobody asked for is left out. For any other, the error is the cause.
pub(crate) fn drawable(
    mut layouts: Vec<Layout>,
    samples: &Samples,
    among: std::ops::Range<usize>,
) -> Result<Vec<Layout>, String> {
    let lacking = layouts.extract_if(.., |layout| !samples.suffice_for(layout, among.clone()));
    match Vec::from_iter(lacking).iter().find(|layout| !layout.spec.is_default) {
        Some(Layout { spec, .. }) => {
            Err(format!("the figure `{}` needs samples that {COMPACT} leaves out", spec.name))
        }
        None => Ok(layouts),
    }
}

fn slimmed(mut record: Record, samples: &Samples) -> Record {
    for (index, point) in record.points.iter_mut().chain(&mut record.ablations).enumerate() {
        for (nth, run) in point.runs.iter_mut().flat_map(|run| &mut run.result).enumerate() {
            run.counters.clear();
            if !samples.latencies.contains(&index) {
                run.latency_histogram.clear();
            }
            if nth > 0 || !samples.series.contains(&index) {
                run.series.clear();
            }
            for sample in &mut run.series {
                sample.values.retain(|column, _| samples.columns.contains(column));
            }
        }
    }
    record
}
