//! The limits that control groups put on this process, in either version of the hierarchy.
//!
//! In a container or a batch job, `/proc/meminfo` and the affinity mask still show the whole machine.
//! A group is bound by its ancestors' limits too. Those above a container's own mount can't be seen.

use std::fmt;
use std::path::{Path, PathBuf};

use flushlab_platform::{Bytes, Nanos};

use crate::host::{read, unescape};
use crate::topology::Topology;

/// The CPU time that a control group may use in each period. Once that is spent, the kernel stops
/// all of the group's threads until the next period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuQuota {
    runtime: Nanos,
    period: Nanos,
}

impl CpuQuota {
    /// The lowest quota on this process's control group or any above it.
    pub fn of_process() -> Option<Self> {
        Groups::of_process().cpu_quota()
    }

    /// How many CPUs it could keep busy.
    pub fn cpus(self) -> f64 {
        self.runtime.0 as f64 / self.period.0 as f64
    }

    /// Whether this process has enough CPUs to exceed it.
    pub fn can_throttle(self) -> bool {
        self.cpus() < Topology::get().processors(&[]).len() as f64
    }

    /// From microseconds. No limit is `max` in version 2 and `-1` in version 1, and neither parses.
    fn parse(runtime: &str, period: &str) -> Option<Self> {
        let micros = |text: &str| text.trim().parse().ok().filter(|&it| it > 0).map(Nanos::micros);
        Some(Self { runtime: micros(runtime)?, period: micros(period)? })
    }
}

impl fmt::Display for CpuQuota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} CPUs ({} in every {})", self.cpus(), self.runtime, self.period)
    }
}

/// A process's control groups, as `/proc` lists them and their mounts.
pub(crate) struct Groups {
    cgroup: String,
    mountinfo: String,
}

impl Groups {
    pub(crate) fn of_process() -> Self {
        Self { cgroup: read("/proc/self/cgroup"), mountinfo: read("/proc/self/mountinfo") }
    }

    pub(crate) fn memory_limit(&self) -> Option<Bytes> {
        let folders = self.folders("memory");
        let files = folders
            .iter()
            .flat_map(|folder| ["memory.max", "memory.limit_in_bytes"].map(|it| folder.join(it)));
        files.filter_map(|file| read(file).trim().parse().ok()).min().map(Bytes)
    }

    fn cpu_quota(&self) -> Option<CpuQuota> {
        let quota = |folder: &PathBuf| match read(folder.join("cpu.max")).split_once(' ') {
            Some((runtime, period)) => CpuQuota::parse(runtime, period),
            None => CpuQuota::parse(
                &read(folder.join("cpu.cfs_quota_us")),
                &read(folder.join("cpu.cfs_period_us")),
            ),
        };
        self.folders("cpu").iter().filter_map(quota).min_by(|a, b| a.cpus().total_cmp(&b.cpus()))
    }

    /// The folders of the process's group and its ancestors, in each hierarchy that may have `controller`.
    fn folders(&self, controller: &str) -> Vec<PathBuf> {
        let names_controller = |list: &str| list.split(',').any(|name| name == controller);
        let mut folders = Vec::new();
        for mount in self.mountinfo.lines().filter_map(Mount::parse) {
            let group = match mount.kind {
                "cgroup2" => self.group(str::is_empty),
                "cgroup" if names_controller(mount.options) => self.group(names_controller),
                _ => None,
            };
            if let Some(below) = group.and_then(|group| group.strip_prefix(&mount.root).ok()) {
                folders.extend(below.ancestors().map(|group| mount.point.join(group)));
            }
        }
        folders
    }

    /// The group in the hierarchy whose list of controllers is accepted. Version 2's list is empty.
    fn group(&self, accepts: impl Fn(&str) -> bool) -> Option<&Path> {
        self.cgroup.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            accepts(controllers).then(|| Path::new(group))
        })
    }
}

/// A line of `mountinfo`.
struct Mount<'a> {
    /// The group that appears at the mount point. In a container it is the container's own.
    root: PathBuf,
    point: PathBuf,
    kind: &'a str,
    options: &'a str,
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (place, filesystem) = line.split_once(" - ")?;
        let mut paths = place.split(' ').skip(3).map(|path| PathBuf::from(unescape(path)));
        Some(Self {
            root: paths.next()?,
            point: paths.next()?,
            kind: filesystem.split(' ').next()?,
            options: filesystem.split(' ').nth(2)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    fn hierarchy(files: &[(&str, &str)]) -> TempDir {
        let point = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = point.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        point
    }

    fn groups(cgroup: &str, root: &str, point: &TempDir, filesystem: &str) -> Groups {
        let point = point.path().display().to_string().replace(' ', "\\040");
        let mountinfo = format!("30 24 0:26 {root} {point} rw shared:4 - {filesystem}\n");
        Groups { cgroup: cgroup.to_owned(), mountinfo }
    }

    #[test]
    fn the_lowest_limit_of_nested_groups_holds() {
        let point = hierarchy(&[
            ("box/cpu.max", "150000 100000"),
            ("box/memory.max", "1048576"),
            ("box/job/cpu.max", "20000 10000"),
            ("box/job/step/cpu.max", "max 100000"),
            ("box/job/step/memory.max", "max"),
            ("free/cpu.max", "max 100000"),
        ]);
        let of = |cgroup| groups(cgroup, "/", &point, "cgroup2 cgroup2 rw");
        let (nested, free) = (of("0::/box/job/step\n"), of("0::/free\n"));
        assert_eq!(nested.cpu_quota().unwrap().to_string(), "1.50 CPUs (150ms in every 100ms)");
        assert_eq!(nested.memory_limit(), Some(Bytes::mib(1)));
        assert_eq!((free.cpu_quota(), free.memory_limit()), (None, None));
    }

    #[test]
    fn version_1_is_found_on_a_host_and_from_inside_a_container() {
        let point = hierarchy(&[
            ("job/cpu.cfs_quota_us", "50000"),
            ("job/cpu.cfs_period_us", "100000"),
            ("job/step/cpu.cfs_quota_us", "-1"),
            ("job/step/cpu.cfs_period_us", "100000"),
        ]);
        let cpus = |cgroup, root| {
            let groups = groups(cgroup, root, &point, "cgroup cgroup rw,cpu,cpuacct");
            groups.cpu_quota().map(CpuQuota::cpus)
        };
        assert_eq!(cpus("5:cpuset:/\n4:cpu,cpuacct:/job/step\n0::/\n", "/"), Some(0.5));
        assert_eq!(cpus("4:cpu,cpuacct:/docker/c0ffee/job/step\n", "/docker/c0ffee"), Some(0.5));
        assert_eq!(cpus("5:cpuset:/job\n4:cpu,cpuacct:/\n", "/"), None);
    }
}
