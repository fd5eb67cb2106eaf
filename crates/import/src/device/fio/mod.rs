//! The output of `fio --output-format=json`, from version 3.

mod job;

use std::collections::BTreeMap;

use flushlab_measure::InputError;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Device, Unusable};
use crate::Text;

const AS_JSON: &str = "run the job again with fio 3 and --output-format=json";

type Options = BTreeMap<String, Json>;

#[derive(Deserialize)]
struct Report {
    #[serde(default, rename = "global options")]
    options: Options,
    /// `fio --client` has the other name.
    #[serde(alias = "client_stats")]
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    jobname: String,
    #[serde(default)]
    hostname: String,
    #[serde(default)]
    groupid: f64,
    /// In milliseconds, as the runtime is. Older versions lack it.
    job_start: Option<f64>,
    #[serde(default)]
    job_runtime: f64,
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
        let Some(format) = other_format(file) else { return Ok(false) };
        let cause = format!("{} is fio's {format} output; add --output-format=json", file.name);
        device.unusable.push(Unusable::new(cause, AS_JSON));
        return Ok(true);
    };
    if let Some(version) = old_version(file) {
        let cause = format!("{}: this is fio {version}; version 3 is needed", file.name);
        device.unusable.push(Unusable::new(cause, AS_JSON));
        return Ok(true);
    }
    // fio prints its warnings before the JSON, and with --status-interval a report every so often.
    let text = file.lines[start..].join("\n");
    let mut reports: Vec<Report> = Vec::new();
    for report in serde_json::Deserializer::from_str(&text).into_iter::<Report>() {
        match report {
            Ok(report) => {
                reports.pop_if(|last| last.names().eq(report.names()));
                reports.push(report);
            }
            Err(error) if error.is_syntax() && !reports.is_empty() => break,
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                let line = start + error.line().saturating_sub(1);
                return Err(file.error(line, format!("this is not the JSON of fio 3: {cause}")));
            }
        }
    }
    reports.into_iter().for_each(|report| report.describe(&file.name, device));
    Ok(true)
}

impl Report {
    /// Equal in the reports of one run.
    fn names(&self) -> impl Iterator<Item = (&String, &Options)> {
        self.jobs.iter().map(|job| (&job.jobname, &job.options))
    }

    fn describe(self, file: &str, device: &mut Device) {
        let Self { options, mut jobs } = self;
        jobs.retain(|job| job.jobname != "All clients");
        if jobs.is_empty() {
            device.unusable.push(Unusable::new(format!("{file} has no job"), AS_JSON));
        }
        for job in &mut jobs {
            let own = with_direct(std::mem::take(&mut job.options));
            job.options = with_direct(options.clone()).into_iter().chain(own).collect();
        }
        for (at, job) in jobs.iter().enumerate() {
            let is_shared = jobs[..at].last().is_some_and(|last| job.starts_with(last))
                || jobs.get(at + 1).is_some_and(|next| next.starts_with(job));
            device.reports.push(job.to_json(file));
            job.describe(device, &format!("fio in {file}, job {}", job.jobname), is_shared);
        }
    }
}

/// These formats lack the job's options, which say what its figures mean.
fn other_format(file: &Text) -> Option<&'static str> {
    file.lines.iter().find_map(|line| {
        let signs = ["(groupid=", ": IOPS=", ", runt=", "Run status group"];
        let is_text = signs.iter().any(|sign| line.contains(sign));
        let is_terse = line.split(';').nth(1).is_some_and(|field| field.starts_with("fio-"))
            && line.matches(';').count() > 100;
        is_text.then_some("text").or(is_terse.then_some("terse"))
    })
}

/// Before version 3, sizes and latencies have other units, and syncs are not timed.
fn old_version(file: &Text) -> Option<&str> {
    let (_, rest) = file.lines.iter().find_map(|line| line.split_once("\"fio version\""))?;
    let version = rest.split('"').nth(1)?.trim_start_matches("fio-");
    version.starts_with("2.").then_some(version)
}

/// `buffered` is the opposite of `direct`, and a job's own of either overrides a global one.
fn with_direct(mut options: Options) -> Options {
    if let Some(buffered) = options.remove("buffered") {
        let is_direct = buffered == "0" || buffered == 0;
        options.insert("direct".to_owned(), if is_direct { "1" } else { "0" }.into());
    }
    options
}

impl Job {
    /// Whether it ran beside the job before it. The report lists neither `stonewall` nor
    /// `new_group`, so only the jobs' starts can show that two groups overlapped.
    fn starts_with(&self, earlier: &Self) -> bool {
        let is_in_its_group = self.groupid == earlier.groupid && !self.is_on("wait_for");
        let halfway = earlier.job_start.map(|start| start + earlier.job_runtime / 2.0);
        let overlaps = self.job_start.zip(halfway).is_some_and(|(start, halfway)| start < halfway);
        self.hostname == earlier.hostname && (is_in_its_group || overlaps)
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
