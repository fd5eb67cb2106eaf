//! The output of `fio --output-format=json`, from version 3.

use std::collections::BTreeMap;

use flushlab_measure::InputError;
use flushlab_settings::Bytes;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Device, Timing};
use crate::Text;

/// Requests from this size measure bandwidth, and smaller ones latency.
const LARGE: Bytes = Bytes::kib(128);

type Options = BTreeMap<String, Json>;

#[derive(Deserialize)]
struct Report {
    #[serde(default, rename = "global options")]
    options: Options,
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    jobname: String,
    #[serde(default)]
    error: f64,
    #[serde(default, rename = "job options")]
    options: Options,
    read: Transfers,
    write: Transfers,
    sync: Option<Syncs>,
}

#[derive(Deserialize)]
struct Transfers {
    io_bytes: f64,
    total_ios: f64,
    iops: f64,
    lat_ns: Latency,
}

#[derive(Deserialize)]
struct Syncs {
    /// Some versions leave this at 0, and count only the latencies.
    #[serde(default)]
    total_ios: f64,
    lat_ns: Latency,
}

#[derive(Deserialize)]
struct Latency {
    mean: f64,
    stddev: f64,
    #[serde(default, rename = "N")]
    samples: f64,
    #[serde(default)]
    percentile: BTreeMap<String, f64>,
}

pub(super) fn read(file: &Text, device: &mut Device) -> Result<bool, InputError> {
    let start = file.lines.iter().position(|line| line.trim_start().starts_with('{'));
    let Some(start) =
        start.filter(|_| file.lines.iter().any(|line| line.contains("\"fio version\"")))
    else {
        return Ok(false);
    };
    // fio prints its warnings before the JSON, and with --status-interval a report every so often.
    let text = file.lines[start..].join("\n");
    let mut last = None;
    for report in serde_json::Deserializer::from_str(&text).into_iter::<Report>() {
        match report {
            Ok(report) => last = Some(report),
            Err(error) if error.is_syntax() && last.is_some() => break,
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                let line = start + error.line().saturating_sub(1);
                return Err(file.error(line, format!("this is not the JSON of fio 3: {cause}")));
            }
        }
    }
    let Some(Report { options, jobs }) = last else { return Ok(false) };
    for mut job in jobs {
        job.options = options.clone().into_iter().chain(job.options).collect();
        device.reports.push(job.to_json(&file.name));
        let source = format!("fio in {}, job {}", file.name, job.jobname);
        if let Err(reason) = job.describe(device, &source) {
            device.unusable.push(format!("{source} is not used: {reason}"));
        }
    }
    Ok(true)
}

impl Job {
    fn option(&self, name: &str) -> Option<String> {
        self.options
            .get(name)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    fn is_on(&self, name: &str) -> bool {
        self.option(name).is_some_and(|value| !["0", "none"].contains(&&value[..]))
    }

    fn is_one(&self, name: &str) -> bool {
        self.option(name).is_none_or(|value| value == "1")
    }

    fn describe(&self, device: &mut Device, source: &str) -> Result<(), String> {
        let is_write = self.write.total_ios > 0.0;
        let transfers = if is_write { &self.write } else { &self.read };
        let syncs =
            self.sync.as_ref().map(|sync| &sync.lat_ns).filter(|latency| latency.mean > 0.0);
        let reaches_device = self.is_on("direct") || is_write && self.is_on("sync");
        let size = Bytes((transfers.io_bytes / transfers.total_ios) as u64);
        if self.error != 0.0 {
            return Err(format!("it ended with error {}", self.error));
        } else if is_write == (self.read.total_ios > 0.0) {
            return Err("it must either read or write".to_owned());
        } else if !reaches_device && syncs.is_none() {
            return Err("without direct=1 or fdatasync=1 it times the page cache".to_owned());
        } else if !self.is_one("numjobs") {
            return Err("its copies shared the device; run it with numjobs=1".to_owned());
        } else if size >= LARGE {
            let key = if is_write { "write_bandwidth" } else { "read_bandwidth" };
            device.add_bandwidth(
                key,
                transfers.iops * size.0 as f64,
                &format!("{source}, in requests of {size}"),
            );
            return Ok(());
        } else if !self.is_one("iodepth")
            || syncs.is_some() && self.is_on("fsync") && !self.is_one("fsync")
            || self.is_on("fdatasync") && !self.is_one("fdatasync")
        {
            return Err("a latency needs iodepth=1, and any sync after every write".to_owned());
        }
        // A buffered write only copies, so the sync has all of the device's time.
        let parts = || reaches_device.then_some(&transfers.lat_ns).into_iter().chain(syncs);
        let timing = Timing {
            mean_ns: parts().map(|part| part.mean).sum(),
            deviation_ns: Some(parts().map(|part| part.stddev * part.stddev).sum::<f64>().sqrt()),
            size,
            is_sync: syncs.is_some() || self.is_on("sync"),
        };
        let (key, verb) =
            if is_write { ("write_latency", "writing") } else { ("read_latency", "reading") };
        device.add_latency(key, &timing, &format!("{source}, {verb} {size}"));
        Ok(())
    }

    fn to_json(&self, file: &str) -> Json {
        let syncs = self.sync.as_ref().map(|sync| &sync.lat_ns);
        let percentile = |wanted: f64| {
            let mut all = syncs?.percentile.iter();
            all.find(|(name, _)| name.parse() == Ok(wanted)).map(|(_, nanos)| *nanos)
        };
        json!({
            "file": file,
            "tool": "fio",
            "options": self.options,
            "read_iops": self.read.iops,
            "read_lat_mean_ns": self.read.lat_ns.mean,
            "writes": self.write.total_ios,
            "write_iops": self.write.iops,
            "write_lat_mean_ns": self.write.lat_ns.mean,
            "sync_lat_mean_ns": syncs.map(|latency| latency.mean),
            "sync_p50_ns": percentile(50.0),
            "sync_p99_ns": percentile(99.0),
            "sync_samples": syncs.map(|latency| latency.samples),
            "sync_total_ios": self.sync.as_ref().map(|sync| sync.total_ios),
        })
    }
}
