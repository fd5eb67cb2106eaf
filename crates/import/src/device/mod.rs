//! Measurements of a device, and the machine file that has it for its log.

mod fio;
mod test_fsync;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use flushlab_measure::InputError;
use flushlab_settings::{Bytes, Nanos};
use serde_json::Value as Json;

use super::Text;
use super::machine::quoted;

/// The machine and the device that stand for all that was not measured.
const MACHINE: &str = "skylake-2s";
const MODEL: &str = "datacenter-flash";
/// What the model adds by itself to a request's time in the device, on that machine: the block
/// layer, the interrupt and the wake-up; and to a sync, the filesystem's work on two pages.
const REQUEST_NS: f64 = 9_000.0;
const SYNC_NS: f64 = 6_000.0;
/// What it takes that device to transfer a byte.
const TRANSFER_NS: f64 = 1e9 / (1800 << 20) as f64;

#[derive(Debug, Default)]
pub(super) struct Device {
    /// What each tool printed.
    reports: Vec<Json>,
    findings: Vec<Finding>,
    unusable: Vec<Unusable>,
    files: Vec<String>,
}

#[derive(Debug)]
struct Finding {
    key: &'static str,
    value: toml::Value,
    /// The file, and what it measured.
    basis: String,
    /// Why it may be off. A finding without any doubt is preferred.
    doubt: Option<String>,
}

/// A measurement that says nothing of a device.
#[derive(Debug)]
struct Unusable {
    cause: String,
    /// What to run instead.
    remedy: String,
}

impl Unusable {
    fn new(cause: String, remedy: &str) -> Self {
        Self { cause, remedy: remedy.to_owned() }
    }
}

/// One request at a time, as its caller timed it.
struct Timing {
    mean_ns: f64,
    deviation_ns: Option<f64>,
    size: Bytes,
    /// Whether it is a sync of cached pages, and not a direct transfer.
    is_sync: bool,
    doubt: Option<String>,
}

impl Device {
    /// Says whether the file is of a tool that measures devices.
    pub(super) fn read(&mut self, file: &Text) -> Result<bool, InputError> {
        let is_read = fio::read(file, self)? || test_fsync::read(file, self)?;
        self.files.extend(is_read.then(|| file.name.clone()));
        Ok(is_read)
    }

    fn add_latency(&mut self, key: &'static str, timing: Timing, source: &str) {
        let call_ns = if timing.is_sync { REQUEST_NS + SYNC_NS } else { REQUEST_NS };
        let modelled_ns = call_ns + TRANSFER_NS * timing.size.0 as f64;
        let latency_ns = ((timing.mean_ns - modelled_ns).max(0.0) / 100.0).round() * 100.0;
        let (mean_us, modelled_us) = (timing.mean_ns / 1e3, modelled_ns / 1e3);
        let basis = format!(
            "{source}: {mean_us:.1} µs, less {modelled_us:.1} µs for the kernel and the transfer"
        );
        if latency_ns == 0.0 || latency_ns > Nanos::seconds(10).0 as f64 {
            let cause = format!("{source}: no device takes {mean_us:.1} µs; a cache in memory may");
            self.unusable.push(Unusable::new(cause, "test a file on the drive, and not on tmpfs"));
            return;
        }
        self.findings.push(Finding {
            key,
            value: Nanos(latency_ns as u64).to_string().into(),
            basis,
            doubt: timing.doubt.clone(),
        });
        if let Some(deviation_ns) = timing.deviation_ns.filter(|_| key == "write_latency") {
            // The model's exponential part has its own mean for a deviation.
            let spread = ((deviation_ns / latency_ns).min(1.0) * 100.0).round() / 100.0;
            let basis = format!("{source}: a standard deviation of {:.1} µs", deviation_ns / 1e3);
            self.findings.push(Finding {
                key: "latency_spread",
                value: spread.into(),
                basis,
                doubt: timing.doubt,
            });
        }
    }

    fn add_bandwidth(&mut self, key: &'static str, bytes_per_s: f64, source: &str) {
        let value = Bytes::mib(((bytes_per_s as u64) >> 20).clamp(1, 1 << 20)).to_string().into();
        self.findings.push(Finding { key, value, basis: source.to_owned(), doubt: None });
    }

    /// For each key, the first finding without a doubt, or else the first.
    fn chosen(&self) -> BTreeMap<&str, &Finding> {
        let mut findings = Vec::from_iter(&self.findings);
        findings.sort_by_key(|finding| finding.doubt.is_some());
        findings.into_iter().rev().map(|finding| (finding.key, finding)).collect()
    }

    /// The start of a machine file, if nothing else describes the machine.
    pub(super) fn heading(&self) -> String {
        let title =
            quoted(&format!("{MACHINE}, with its log on the device of {}", self.files.join(", ")));
        format!(
            "format = 1\ntitle = {title}\n\
             description = \"Only the keys marked as measured are of that device. The processors, the \
             kernel and the data device are {MACHINE}'s.\"\n\
             extends = \"{MACHINE}\"\n"
        )
    }

    /// A machine file's `[wal_device]`, if a device was measured.
    pub(super) fn section(&self, warnings: &mut Vec<String>) -> Result<Option<String>, InputError> {
        let chosen = self.chosen();
        if self.files.is_empty() {
            return Ok(None);
        } else if chosen.is_empty() {
            let causes = Vec::from_iter(self.unusable.iter().map(|unusable| &unusable.cause[..]));
            let cause = format!("nothing in this describes a device. {}", causes.join(". "));
            let remedies = BTreeSet::from_iter(self.unusable.iter().map(|own| &own.remedy[..]));
            let error = InputError::new(self.files.join(", "), cause.trim_end());
            return Err(error.with_help(Vec::from_iter(remedies).join("; or ")));
        }
        let unused = |Unusable { cause, remedy }: &Unusable| format!("{cause}. Instead, {remedy}.");
        warnings.extend(self.unusable.iter().map(unused));
        for finding @ Finding { key, basis, doubt, .. } in &self.findings {
            if !std::ptr::eq(chosen[key], finding) {
                warnings.push(format!("Another {key} is used, and this one is not: {basis}."));
            } else if let Some(doubt) = doubt.as_ref().filter(|_| *key != "latency_spread") {
                warnings.push(format!("{doubt}. The {key} is from {basis}."));
            }
        }
        let mut text = format!(
            "\n[wal_device]\n\
             model = {{ value = \"{MODEL}\", assumed = \"it supplies what was not measured; any flush \
             of a cache is within write_latency\" }}\n\
             stall_time = {{ value = \"0\", assumed = \"any stalls are within what was measured\" }}\n\
             write_amplification = {{ value = 1, assumed = \"it would contradict what was measured\" }}\n"
        );
        for Finding { key, value, basis, doubt } in chosen.values() {
            let basis =
                &doubt.iter().fold(basis.clone(), |basis, doubt| format!("{basis}; {doubt}"));
            writeln!(text, "{key} = {{ value = {value}, measured = {} }}", quoted(basis))
                .expect("it is a string");
        }
        Ok(Some(text))
    }

    pub(super) fn to_json(&self) -> &[Json] {
        &self.reports
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Finding { key, value, basis, .. }) in self.chosen().into_values().enumerate() {
            if index == 0 {
                writeln!(f, "The log's device, from imported measurements")?;
            }
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            writeln!(f, "  {key} = {value}  ({basis})")?;
        }
        Ok(())
    }
}
