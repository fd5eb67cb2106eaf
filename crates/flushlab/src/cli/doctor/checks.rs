//! The things that `doctor` looks at. None of them opens a raw device or starts a server.

use std::env;
use std::path::Path;

use flushlab_measure::Refusal;
use flushlab_native::{Host, PciBus};
use flushlab_settings::{Key, Kind, Settings};
use flushlab_targets::throttling;

use super::{Finding, Status};
use crate::Registry;

/// The settings that ask more of a host than their path does alone.
const VARIATIONS: [(&str, &str, &str); 6] = [
    ("io-uring", "wal.io_uring.direct", "off"),
    ("io-uring", "wal.io_uring.sqpoll", "on"),
    ("io-uring", "wal.io_uring.iopoll", "on"),
    ("pmem", "wal.pmem.emulate", "on"),
    ("pmem", "wal.pmem.persist", "clwb"),
    ("pmem", "wal.pmem.persist", "clflushopt"),
];
const SLURM: [&str; 3] = ["sbatch", "squeue", "scancel"];

fn finding(name: impl Into<String>, status: Status, detail: impl Into<String>) -> Finding {
    Finding { name: name.into(), status, detail: detail.into() }
}

fn unless(name: &str, doubt: Option<&str>) -> Finding {
    finding(name, doubt.map_or(Status::Yes, |_| Status::Warning), doubt.unwrap_or_default())
}

pub(super) fn measuring(host: &Host) -> Vec<Finding> {
    let device = match host.filesystem.as_deref() {
        Some("tmpfs" | "ramfs") => Some(
            "it is on tmpfs or ramfs, where a sync does nothing; name a folder on a real device with --scratch",
        ),
        Some("overlay") => Some(
            "it is on an overlay, which hides the filesystem beneath; name a mounted volume with --scratch",
        ),
        None => Some("its filesystem is unknown, so a sync may not reach a device"),
        Some(_) => None,
    };
    let faults = "this system does not count them for each thread; use Linux for mmap-faults";
    vec![
        unless("the scratch directory is on a device", device),
        unless("page faults are counted", (!host.counts_faults).then_some(faults)),
        unless("no CPU quota can throttle a run", throttling(host.cpu_quota).as_deref()),
    ]
}

/// Every registered path, with its variations.
pub(super) fn paths(registry: &Registry, scratch: &Path) -> Vec<Finding> {
    let keys = registry.keys();
    let Some(Kind::Choice(names)) = keys.iter().find(|key| key.name() == "wal.io").map(Key::kind)
    else {
        return Vec::new();
    };
    let attempt = |name: String, changes: &[(&str, &str)]| {
        let mut settings = Settings::default();
        for (key, value) in changes {
            settings.set(&keys, key, value).expect("the keys are built in");
        }
        match registry.probe_natively(scratch, &settings) {
            Ok(warnings) if warnings.is_empty() => finding(name, Status::Yes, ""),
            Ok(warnings) => finding(name, Status::Warning, warnings.join(" ")),
            Err(reason) => finding(name, Status::No, reason),
        }
    };
    let mut findings = Vec::new();
    for path in names {
        let plain = attempt(format!("wal.io = {path}"), &[("wal.io", path)]);
        let (is_refused, said) = (matches!(plain.status, Status::No), plain.detail.clone());
        findings.push(plain);
        for (_, key, value) in VARIATIONS.into_iter().filter(|(of, ..)| of == path) {
            let name = format!("wal.io = {path}, {key} = {value}");
            let varied = attempt(name, &[("wal.io", path), (key, value)]);
            findings.extend((!is_refused || varied.detail != said).then_some(varied));
        }
    }
    findings
}

pub(super) fn controllers() -> Vec<Finding> {
    let bus = PciBus::of_host();
    let addresses = bus.nvme_controllers();
    if addresses.is_empty() {
        let remedy = "none is on the PCI bus; userspace-nvme needs a spare drive, and an IOMMU";
        return vec![finding("a controller for VFIO", Status::No, remedy)];
    }
    let check = |address| match bus.check_free(address) {
        Ok(()) => {
            let how = format!(
                "to DESTROY its contents, run with --set wal.nvme.address={address} --destroy-nvme {address}"
            );
            finding(format!("{address} through VFIO"), Status::Yes, how)
        }
        Err(reason) => finding(format!("{address} through VFIO"), Status::No, reason.to_string()),
    };
    addresses.into_iter().map(check).collect()
}

pub(super) fn postgres(registry: &Registry, scratch: &Path) -> Finding {
    const NAME: &str = "PostgreSQL, for --on postgres";
    let target = registry.postgres_target(scratch);
    match target.prepare(&Settings::default()) {
        Ok(_) => {
            let builds = target
                .host()
                .into_iter()
                .filter(|(fact, _)| fact.starts_with("PostgreSQL"))
                .map(|(place, version)| format!("{place}: {version}"));
            finding(NAME, Status::Yes, Vec::from_iter(builds).join(", "))
        }
        Err(Refusal::Invalid(error)) => finding(NAME, Status::No, error.cause),
        Err(Refusal::Unsupported(reason)) => finding(NAME, Status::No, reason),
    }
}

/// The controller is not asked, since one that is down takes long to say so.
pub(super) fn slurm() -> Finding {
    const NAME: &str = "Slurm, for --executor slurm";
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing =
        |program: &&str| !env::split_paths(&path).any(|folder| folder.join(program).is_file());
    match SLURM.into_iter().find(is_missing) {
        None => finding(NAME, Status::Yes, "its commands are on the PATH"),
        Some(program) => finding(
            NAME,
            Status::No,
            format!("{program} is not on the PATH; run on a cluster's login node, or use --shard"),
        ),
    }
}
