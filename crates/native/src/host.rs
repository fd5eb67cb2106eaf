//! The facts about this machine that a measurement depends on.

use std::path::{Path, PathBuf};
use std::{fs, io};

use flushlab_platform::Bytes;
use rustix::fs::Access;

use crate::cgroup::Groups;
use crate::topology::Topology;
use crate::{CpuQuota, NativeError, os};

/// This machine, as far as this process may use it. What the host does not tell is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Host {
    /// The processor's name.
    pub cpu_model: Option<String>,
    /// How many sockets have an allowed processor. Placements number them from zero.
    pub sockets: u32,
    /// How many cores have an allowed processor.
    pub cores: usize,
    /// The kernel's numbers of the processors that this process may use, in pinning order.
    pub allowed_cpus: Vec<usize>,
    /// The lowest limit that a control group puts on this process's CPU time.
    pub cpu_quota: Option<CpuQuota>,
    /// What sets the first one's clock rate, such as `performance`.
    pub governor: Option<String>,
    /// All memory, or the limit of this process's control group if that is lower.
    pub memory: Option<Bytes>,
    /// The memory that a run could take without swapping, within the same limit.
    pub available_memory: Option<Bytes>,
    /// As `uname -r` prints it.
    pub kernel_release: String,
    /// The type of the scratch directory's filesystem, such as `ext4`.
    pub filesystem: Option<String>,
    /// That filesystem's options, as `mount` lists them.
    pub mount_options: Option<String>,
    /// The space that an ordinary user has left on it.
    pub free_space: Bytes,
    /// How many files a run may have open. `None` is no limit.
    pub open_file_limit: Option<u64>,
    /// Whether a thread's usage counts its page faults. Otherwise the counts stay zero.
    pub counts_faults: bool,
}

impl Host {
    /// Looks at the machine and at `scratch`, which must be a writable directory, and writes
    /// nothing. It raises the limit on open files as a run would, to report what a run gets.
    pub fn inspect(scratch: &Path) -> Result<Self, NativeError> {
        let (resolved, free_space) = check_scratch(scratch)
            .map_err(|cause| NativeError::Scratch { path: scratch.to_owned(), cause })?;
        let (filesystem, mount_options) = mount_of(&read("/proc/self/mounts"), &resolved).unzip();
        let (topology, meminfo) = (Topology::get(), read("/proc/meminfo"));
        let limit = Groups::of_process().memory_limit();
        let memory = |name| {
            let size: Bytes = field(&meminfo, name)?.parse().ok()?;
            Some(limit.map_or(size, |limit| limit.min(size)))
        };
        Ok(Self {
            cpu_model: field(&read("/proc/cpuinfo"), "model name").map(str::to_owned),
            sockets: topology.sockets(),
            cores: topology.cores(),
            allowed_cpus: topology.processors(&[]),
            cpu_quota: CpuQuota::of_process(),
            governor: topology.processors(&[]).first().and_then(|&first| governor(first)),
            memory: memory("MemTotal"),
            available_memory: memory("MemAvailable"),
            kernel_release: rustix::system::uname().release().to_string_lossy().into_owned(),
            filesystem,
            mount_options,
            free_space,
            open_file_limit: os::raise_open_file_limit(),
            counts_faults: os::IS_LINUX,
        })
    }
}

fn governor(processor: usize) -> Option<String> {
    let name = read(format!("/sys/devices/system/cpu/cpu{processor}/cpufreq/scaling_governor"));
    name.lines().next().map(str::to_owned)
}

/// The directory's real path and its free space.
fn check_scratch(scratch: &Path) -> io::Result<(PathBuf, Bytes)> {
    let path = scratch.canonicalize()?;
    if !path.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    rustix::fs::access(&path, Access::WRITE_OK | Access::EXEC_OK)?;
    let space = rustix::fs::statvfs(&path)?;
    Ok((path, Bytes(space.f_bavail.saturating_mul(space.f_frsize))))
}

/// A file that the host lacks reads as empty.
pub(crate) fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The value on the first line of the form `name: value`.
pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

/// The type and options of the deepest mount above `path`. Of equals, the last hides the others.
fn mount_of(mounts: &str, path: &Path) -> Option<(String, String)> {
    let above = mounts.lines().filter_map(|line| {
        let [_, point, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let point = unescape(point);
        path.starts_with(&point).then_some((point.len(), kind, options))
    });
    let (_, kind, options) = above.max_by_key(|(depth, ..)| *depth)?;
    Some((kind.to_owned(), options.to_owned()))
}

/// A path as the kernel's lists of mounts write it.
pub(crate) fn unescape(path: &str) -> String {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    escapes.iter().fold(path.to_owned(), |text, (from, to)| text.replace(from, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_mount_that_holds_a_path() {
        let mounts = "/dev/vda / ext4 rw,relatime 0 0\n\
                      /dev/vdb /mnt/fast\\040disk ext4 rw 0 0\n\
                      /dev/vdc /mnt/fast\\040disk xfs rw,noatime 0 0\n";
        let find = |path| mount_of(mounts, Path::new(path)).unwrap();
        assert_eq!(find("/mnt/fast disk/scratch"), ("xfs".into(), "rw,noatime".into()));
        assert_eq!(find("/mnt/fast disks"), ("ext4".into(), "rw,relatime".into()));
    }

    #[test]
    fn reads_sizes_as_the_kernel_prints_them() {
        let size = field("MemTotal:    2048 kB\nMemFree:   1024 kB\n", "MemFree");
        assert_eq!(size.unwrap().parse(), Ok(Bytes::mib(1)));
    }
}
