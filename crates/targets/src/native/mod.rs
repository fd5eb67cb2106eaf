//! Running a point on this host, and saying how the host differs from the point's machine.

#[cfg(target_os = "linux")]
mod locked_memory;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::{Once, OnceLock};

use flushlab_measure::{Control, Prepared, Refusal, RunResult, Source, Target, Warning};
use flushlab_native::{Host, Native, NativeRun};
use flushlab_platform::PciAddress;
use flushlab_settings::{Bytes, Settings, Value};
use flushlab_sim::Machine;
use flushlab_workload::{Clock, Hardware, Storage};

use crate::on_platform::OnPlatform;

const NOT_PLACED: &str = "The kernel refused to place some threads, which then ran wherever they could. \
    Allow sched_setaffinity, or set run.pinning = \"none\".";

pub(crate) struct NativeTarget {
    registered: OnPlatform<Native>,
    scratch: PathBuf,
    /// The NVMe controller whose contents the user has agreed to lose.
    doomed: Option<PciAddress>,
    /// Looked at once, so that a point is run as it was prepared.
    host: OnceLock<Result<Host, String>>,
    warm_up: Once,
}

impl NativeTarget {
    pub(crate) fn new(
        registered: OnPlatform<Native>,
        scratch: &Path,
        doomed: Option<PciAddress>,
    ) -> Self {
        Self {
            registered,
            scratch: scratch.to_owned(),
            doomed,
            host: OnceLock::new(),
            warm_up: Once::new(),
        }
    }

    fn inspect(&self) -> Result<&Host, String> {
        let inspect = || Host::inspect(&self.scratch).map_err(|error| error.to_string());
        self.host.get_or_init(inspect).as_ref().map_err(Clone::clone)
    }

    /// Tries the workload's storage in a folder of its own, and returns its warnings or why it can't run.
    pub(crate) fn probe(&self, settings: &Settings) -> Result<Vec<String>, String> {
        if !self.registered.uses_storage(settings) {
            return Ok(Vec::new());
        }
        let (registered, settings) = (self.registered.clone(), settings.clone());
        let hardware = hardware(self.inspect()?);
        let tried =
            NativeRun::new(&self.scratch).destroying_nvme(self.doomed).run(move |volumes| {
                // The folder's name is random, and would keep equal reasons from being shown once.
                let folder = volumes.wal.path().display().to_string();
                registered.probe(volumes, &settings, &hardware).map_err(|error| {
                    let text = error
                        .to_string()
                        .replace(&format!("{folder}/trial.tmp"), "a file in the scratch directory")
                        .replace(&format!("{folder}/blocks"), "a file in the scratch directory");
                    text.replace(&folder, "the scratch directory")
                })
            });
        tried.map_err(|error| error.to_string())?
    }

    /// Logs for a moment, unmeasured, so that the first point does not meet slow clocks and a sleeping
    /// device that the others are spared. What makes this fail will show in a real run.
    fn warm_up(&self) {
        let (keys, mut settings) = (self.registered.keys(), Settings::default());
        for (key, value) in [
            ("workload.script", "wal-append"),
            ("workload.clients", "4"),
            ("wal.segment_size", "1MiB"),
            ("run.duration", "100ms"),
            ("run.shrink", "1"),
        ] {
            settings.set(&keys, key, value).expect("the warm-up's settings are valid");
        }
        self.measure(&settings, 0, &Control::default()).ok();
    }

    fn measure(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        let host = self.inspect()?;
        let workload = self.registered.workloads.chosen(settings).map_err(Refusal::Invalid)?;
        let job = workload.job(settings, hardware(host), &self.registered.strategies, control);
        let mut run = NativeRun::new(&self.scratch).seed(seed).destroying_nvme(self.doomed);
        let running = Arc::clone(&job);
        let result = run.run(move |volumes| running.run(volumes));
        let result = result.map_err(|error| job.error(error.to_string(), run.found_disk_full()))?;
        let mut measurement =
            result.map_err(|error| job.error(error.to_string(), run.found_disk_full()))?;
        measurement.metrics.retain(|name, _| host.counts_faults || !name.contains("faults"));
        let pinning = run.pinning();
        measurement.counters.insert("threads_placed".to_owned(), pinning.placed as u64);
        measurement.counters.insert("threads_not_placed".to_owned(), pinning.failed as u64);
        measurement
            .warnings
            .extend((pinning.failed > 0).then(|| Warning::Other(NOT_PLACED.to_owned())));
        Ok(measurement)
    }
}

fn hardware(host: &Host) -> Hardware {
    let mut hardware = Hardware::new(Clock::Real);
    hardware.sockets = host.sockets.max(1);
    hardware.cores_per_socket = (host.cores as u32 / hardware.sockets).max(1);
    hardware.threads_per_core = (host.allowed_cpus.len() / host.cores.max(1)).max(1) as u32;
    hardware.host_memory = host.memory;
    hardware.disk_space = Some(host.free_space / 2);
    hardware.counts_faults = host.counts_faults;
    hardware
}

impl Target for NativeTarget {
    fn source(&self) -> Source {
        Source::Native
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let host = self.inspect().map_err(Refusal::Unsupported)?;
        self.registered.strategies.check(settings)?;
        let machine = Machine::read(settings)?;
        let workload = self.registered.workloads.chosen(settings)?;
        let mut prepared = (workload.prepare)(settings, &hardware(host))?;
        let mut notes = super::probed(settings, self.probe(settings))?;
        #[cfg(target_os = "linux")]
        locked_memory::check(settings).map_err(Refusal::Unsupported)?;
        notes.extend(differences(host, &machine, settings, workload.storage));
        prepared.notes.splice(..0, notes);
        Ok(prepared)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        self.warm_up.call_once(|| self.warm_up());
        // They belong under every figure, and not only among the notes.
        let warnings = self.probe(settings)?;
        let mut measurement =
            super::disturbance::watched(|| self.measure(settings, seed, control))?;
        measurement.warnings.extend(warnings.into_iter().map(Warning::Other));
        Ok(measurement)
    }

    fn host(&self) -> BTreeMap<String, String> {
        let Ok(host) = self.inspect() else { return BTreeMap::new() };
        let facts = [
            ("cpu", host.cpu_model.clone()),
            ("processors", Some(host_processors(host))),
            ("allowed processors", Some(format!("{:?}, in pinning order", host.allowed_cpus))),
            ("CPU quota", host.cpu_quota.map(|quota| quota.to_string())),
            ("frequency governor", host.governor.clone()),
            ("memory", host.memory.map(in_gib)),
            ("kernel", Some(host.kernel_release.clone())),
            ("filesystem", host.filesystem.clone()),
            ("mount options", host.mount_options.clone()),
        ];
        facts.into_iter().filter_map(|(name, fact)| Some((name.to_owned(), fact?))).collect()
    }
}

/// What a reader must keep in mind before comparing with the experiment's own machine.
fn differences(
    host: &Host,
    machine: &Machine,
    settings: &Settings,
    storage: Storage,
) -> Vec<String> {
    let cores = machine.sockets() * machine.cores_per_socket();
    let wanted = processors(
        machine.sockets(),
        cores as usize,
        (cores * machine.threads_per_core()) as usize,
    );
    let filesystem = host.filesystem.as_deref().unwrap_or("an unknown filesystem");
    let log_device = match text(settings, "hardware.wal_device.model").as_str() {
        "shared" => "the log on the same".to_owned(),
        model => format!("the log on a separate {model}"),
    };
    let is_raw = text(settings, "wal.io") == "userspace-nvme";
    let is_io = text(settings, "workload.script") == "io";
    let is_raw_io = is_io && text(settings, "workload.io.api") == "userspace-nvme";
    let here = match (is_io, is_raw) {
        (true, _) => "the job's file is".to_owned(),
        (_, true) => format!(
            "the log is on the NVMe controller at {}, and the tables are",
            text(settings, "wal.nvme.address")
        ),
        _ => "both are".to_owned(),
    };
    let mut notes = vec![
        format!(
            "The experiment's machine has {wanted} and {} of memory. This host has {} and {}. No \
             hardware.* key has any effect on it.",
            in_gib(machine.memory()),
            host_processors(host),
            host.memory.map_or("an unknown amount".to_owned(), in_gib),
        ),
        format!(
            "The experiment's machine has the tables on {} and {log_device}, under {}. Here {here} \
             in the scratch directory, on {filesystem} under kernel {}.",
            text(settings, "hardware.data_device.model"),
            text(settings, "hardware.filesystem.kind"),
            host.kernel_release,
        ),
    ];
    if storage == Storage::None || is_raw_io {
        notes.truncate(1);
    }
    if storage == Storage::Wal {
        notes.push(
            "Backends are threads of one process here. Unless run.backends is \"threads\", each maps \
             the log itself, which gives a process's faults, though their TLB flushes reach all of them."
                .to_owned(),
        );
    }
    for key in ["run.server_sockets", "run.client_sockets"] {
        if let Some(Value::List(sockets)) = settings.get(key)
            && sockets.iter().any(|&socket| socket >= host.sockets.into())
        {
            notes.push(format!(
                "{key} is {sockets:?}, which this host can't honour. Those threads run on the named \
                 sockets that it has, or else on all, so the server and pgbench may share processors."
            ));
        }
    }
    if settings.get("crash.power_cuts").is_some_and(|cuts| *cuts != Value::Count(0)) {
        notes.push(
            "This host's power is not cut, so what that would lose is not measured.".to_owned(),
        );
    }
    let has_no_files = is_raw_io || is_raw && text(settings, "workload.script") == "wal-append";
    if storage != Storage::None && !has_no_files && matches!(filesystem, "tmpfs" | "ramfs") {
        notes.push(format!(
            "On {filesystem} a sync does nothing, and a mapped page is never write-protected again. \
             Name a folder on a real device with --scratch."
        ));
    }
    notes
}

fn text(settings: &Settings, key: &str) -> String {
    settings.get(key).map(Value::to_string).unwrap_or_default()
}

fn host_processors(host: &Host) -> String {
    processors(host.sockets, host.cores, host.allowed_cpus.len())
}

fn processors(sockets: u32, cores: usize, threads: usize) -> String {
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    format!(
        "{cores} core{} ({threads} thread{}) on {sockets} socket{}",
        plural(cores),
        plural(threads),
        plural(sockets as usize)
    )
}

fn in_gib(size: Bytes) -> String {
    format!("{:.1} GiB", size.0 as f64 / f64::from(1 << 30))
}
