//! What the kernel says about the host, which needs no timing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flushlab_native::Host;
use flushlab_platform::Bytes;
use rustix::fs::{major, minor};

use crate::constants::Constants;

/// Returns the constants, and the warnings about them.
pub(crate) fn read(host: &Host, scratch: &Path) -> (Constants, Vec<String>) {
    let (mut constants, mut warnings) = (Constants::new(), Vec::new());
    let device = block_device(scratch);
    processors(host, &mut constants, &mut warnings);
    caches(host, &mut constants);
    idle_states(host, &mut constants);
    kernel(&mut constants);
    scheduler(&host.kernel_release, &mut constants);
    filesystem(host, device.as_deref(), &mut constants, &mut warnings);
    queue(device.as_deref(), &mut constants);
    (constants, warnings)
}

/// The file's title and description.
pub(crate) fn describe(host: &Host, rounds: usize) -> (String, String) {
    let known = |fact: &Option<String>| fact.clone().unwrap_or_else(|| "unknown".to_owned());
    let description = format!(
        "Written by flushlab calibrate {} from {rounds} round{} of microbenchmarks. Kernel {}; \
         filesystem {}, mounted {}; processors {:?}.",
        env!("CARGO_PKG_VERSION"),
        if rounds == 1 { "" } else { "s" },
        host.kernel_release,
        known(&host.filesystem),
        known(&host.mount_options),
        host.allowed_cpus,
    );
    (format!("Calibrated: {}", known(&host.cpu_model)), description)
}

fn processors(host: &Host, constants: &mut Constants, warnings: &mut Vec<String>) {
    const HOW: &str = "the processors that the calibration was allowed";
    let sockets = host.sockets.max(1) as usize;
    let cores = (host.cores / sockets).max(1);
    let threads = (host.allowed_cpus.len() / host.cores.max(1)).max(1);
    constants.found("cpu.sockets", sockets, HOW);
    constants.found("cpu.cores_per_socket", cores, HOW);
    constants.found("cpu.threads_per_core", threads, HOW);
    if sockets * cores * threads != host.allowed_cpus.len() {
        warnings.push(format!(
            "The {} processors are not alike in each socket and core, and the machine has {}. Choose \
             an even set with taskset.",
            host.allowed_cpus.len(),
            sockets * cores * threads
        ));
    }
    if let Some(memory) = host.memory {
        constants.found("memory.size", Bytes::mib(memory.0 >> 20), "what this process may use");
    }
}

/// The folder under `/sys` of the first processor that the calibration was allowed.
fn first_cpu(host: &Host) -> PathBuf {
    format!("/sys/devices/system/cpu/cpu{}", host.allowed_cpus.first().unwrap_or(&0)).into()
}

fn caches(host: &Host, constants: &mut Constants) {
    const HOW: &str = "the kernel's list of caches";
    let cache = |level: &str| {
        let mut folders = (0..8).map(|index| first_cpu(host).join(format!("cache/index{index}")));
        let folder =
            folders.find(|folder| line(folder.join("level")).is_some_and(|it| it == level))?;
        let kib: u64 = line(folder.join("size"))?.strip_suffix('K')?.parse().ok()?;
        let map = line(folder.join("shared_cpu_map"))?;
        let threads: u32 =
            map.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
        Some((Bytes::kib(kib), u64::from(threads)))
    };
    let Some((l2, threads_per_l2)) = cache("2") else { return };
    constants.found("cpu.l2_size", l2, HOW);
    let Some((l3, threads_per_l3)) = cache("3") else { return };
    let cores_per_l3 = (threads_per_l3 / threads_per_l2.max(1)).max(1);
    let l3s = (constants.number("cpu.cores_per_socket") as u64).div_ceil(cores_per_l3);
    constants.found("cpu.l3_size", l3 * l3s, HOW);
    if l3s > 1 {
        constants.found("cpu.cores_per_l3", cores_per_l3, HOW);
    }
}

/// The deepest state that is enabled, and whether a hypervisor chooses instead.
fn idle_states(host: &Host, constants: &mut Constants) {
    if let Ok(cpus) = fs::read_to_string("/proc/cpuinfo") {
        let is_guest = cpus.split_whitespace().any(|flag| flag == "hypervisor");
        constants.found("kernel.guest", is_guest, "the processor's flags");
    }
    let mut states =
        (0..10).rev().map(|depth| first_cpu(host).join(format!("cpuidle/state{depth}")));
    let Some(state) = states.find(|state| line(state.join("disable")).is_some_and(|it| it == "0"))
    else {
        return;
    };
    for (key, file) in [("cpu.deep_idle_exit", "latency"), ("cpu.deep_idle_residency", "residency")]
    {
        if let Some(micros) = line(state.join(file)) {
            constants.found(key, micros + "us", "the idle driver's table");
        }
    }
}

fn kernel(constants: &mut Constants) {
    if let Some(nanos) = line("/proc/self/timerslack_ns".into()) {
        constants.found("kernel.timer_slack", nanos + "ns", "this process's timer slack");
    }
    for (key, file, unit) in [
        ("dirty_ratio", "dirty_ratio", ""),
        ("dirty_bytes", "dirty_bytes", "B"),
        ("dirty_background_ratio", "dirty_background_ratio", ""),
        ("dirty_background_bytes", "dirty_background_bytes", "B"),
        ("dirty_expiry", "dirty_expire_centisecs", "0ms"),
        ("flusher_interval", "dirty_writeback_centisecs", "0ms"),
    ] {
        if let Some(value) = line(Path::new("/proc/sys/vm").join(file)) {
            constants.found(&format!("kernel.{key}"), value + unit, &format!("vm.{file}"));
        }
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::time::{ClockId, clock_getres};
        let tick = clock_getres(ClockId::RealtimeCoarse).tv_nsec;
        constants.measured("kernel.timer_tick", tick as f64, "the coarse clock's resolution");
    }
}

/// The defaults are those of the scheduler that Linux 6.6 replaced.
fn scheduler(release: &str, constants: &mut Constants) {
    let mut numbers = release.split(['.', '-']).map(|number| number.parse::<u32>().unwrap_or(0));
    if (numbers.next(), numbers.next()) >= (Some(6), Some(6)) {
        constants.found("kernel.scheduler", "eevdf", "the kernel's version");
    }
}

fn filesystem(
    host: &Host,
    device: Option<&Path>,
    constants: &mut Constants,
    warnings: &mut Vec<String>,
) {
    let kind = host.filesystem.as_deref().unwrap_or("an unknown filesystem");
    constants.found("filesystem.kind", kind, "the scratch directory's mount");
    if constants.value("filesystem.kind").to_string() != kind {
        warnings.push(format!(
            "The scratch directory is on {kind}, which is not modelled, so ext4 stands for it. Name \
             a folder on ext4, XFS, btrfs or ZFS with --scratch."
        ));
    }
    let Some(name) = device.and_then(Path::file_name).filter(|_| kind == "ext4") else { return };
    if let Ok(options) = fs::read_to_string(Path::new("/proc/fs/ext4").join(name).join("options")) {
        for (key, option) in
            [("delayed_allocation", "delalloc"), ("dioread_nolock", "dioread_nolock")]
        {
            let is_on = options.lines().any(|line| line == option);
            constants.found(&format!("filesystem.{key}"), is_on, "ext4's options");
        }
        // Only a filesystem with a journal says how data goes through it.
        let has_journal = options.lines().any(|line| line.starts_with("data="));
        constants.found("filesystem.journal", has_journal, "ext4's options");
    }
}

fn queue(device: Option<&Path>, constants: &mut Constants) {
    // A partition's queue is its disk's.
    let folders = device.into_iter().flat_map(|device| device.ancestors().take(2));
    let queue = folders.map(|folder| folder.join("queue")).find(|queue| queue.is_dir());
    let setting = |name: &str| line(queue.as_ref()?.join(name));
    match setting("write_cache") {
        Some(cache) => {
            constants.found(
                "data_device.volatile_cache",
                cache == "write back",
                "its queue's write_cache",
            );
        }
        None => constants.assume("data_device.volatile_cache", "off", "the kernel does not say"),
    }
    if let Some(polls) = setting("io_poll") {
        constants.found("data_device.polled_queues", polls == "1", "its queue's io_poll");
    }
    for (key, file, unit) in [
        ("data_device.largest_request", "max_sectors_kb", "KiB"),
        ("data_device.queue_depth", "nr_requests", ""),
        ("kernel.read_ahead", "read_ahead_kb", "KiB"),
        ("kernel.read_around", "read_ahead_kb", "KiB"),
    ] {
        if let Some(value) = setting(file) {
            constants.found(key, value + unit, &format!("the device queue's {file}"));
        }
    }
}

/// Its folder under `/sys`. Filesystems that are not on one device have none.
fn block_device(scratch: &Path) -> Option<PathBuf> {
    let device = fs::metadata(scratch).ok()?.dev() as _;
    fs::canonicalize(format!("/sys/dev/block/{}:{}", major(device), minor(device))).ok()
}

fn line(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}
