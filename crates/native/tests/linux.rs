//! What the kernel says was really done.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use flushlab_native::{Host, Native, NativeRun, Pinning};
use flushlab_platform::{Bytes, Directory, Join, OpenOptions, Placement, ThreadSpec, Threads};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity};

fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

fn affinity() -> BTreeSet<usize> {
    let mask = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|processor| mask.is_set(*processor)).collect()
}

/// The processors of a thread that has `placement`. Its parent is pinned, which must not matter.
fn affinity_under(placement: Placement) -> (BTreeSet<usize>, Pinning) {
    let parent = ThreadSpec::new("parent").placed(Placement::Pinned { sockets: vec![], index: 0 });
    let child = || Native::spawn(ThreadSpec::new("child").placed(placement), affinity).join();
    let mut run = NativeRun::new(scratch());
    let processors = run.run(|_| Native::spawn(parent, child).join()).unwrap();
    (processors, run.pinning().clone())
}

#[test]
fn pinning_restricts_a_thread_to_one_processor_and_wraps() {
    let allowed = Host::inspect(scratch()).unwrap().allowed_cpus;
    for index in [0, 1, allowed.len() - 1, allowed.len()] {
        let (processors, pinning) = affinity_under(Placement::Pinned { sockets: vec![], index });
        assert_eq!(processors, BTreeSet::from([allowed[index % allowed.len()]]));
        assert_eq!((pinning.placed, pinning.failed, pinning.missing_sockets.len()), (2, 0, 0));
    }
}

#[test]
fn a_thread_does_not_inherit_its_parents_pin() {
    assert_eq!(affinity_under(Placement::Anywhere).0, affinity());
}

#[test]
fn the_sockets_divide_the_allowed_processors() {
    let sockets = 0..Host::inspect(scratch()).unwrap().sockets;
    let of_socket = |socket| affinity_under(Placement::Sockets(vec![socket])).0;
    let mut processors: Vec<_> = sockets.flat_map(of_socket).collect();
    processors.sort_unstable();
    assert_eq!(processors, Vec::from_iter(affinity()));
}

#[test]
fn a_missing_socket_gives_all_processors_and_is_recorded() {
    let missing = Host::inspect(scratch()).unwrap().sockets;
    let (processors, pinning) = affinity_under(Placement::Sockets(vec![missing]));
    assert_eq!((processors, pinning.missing_sockets), (affinity(), BTreeSet::from([missing])));
}

#[test]
fn data_sync_opens_with_o_dsync() {
    let has_flag = |data_sync| {
        NativeRun::new(scratch()).run(move |volumes| {
            let options = OpenOptions::default().create(true).data_sync(data_sync);
            let _open = volumes.wal.open("log", options).unwrap();
            let path = volumes.wal.path().join("log");
            let mut descriptors = fs::read_dir("/proc/self/fd").unwrap().map(Result::unwrap);
            let own = descriptors.find(|fd| fs::read_link(fd.path()).is_ok_and(|to| to == path));
            let info = fs::read_to_string(Path::new("/proc/self/fdinfo").join(own?.file_name()));
            let flags = info
                .unwrap()
                .lines()
                .find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
            Some(flags? & libc::O_DSYNC != 0)
        })
    };
    assert_eq!([has_flag(true).unwrap(), has_flag(false).unwrap()], [Some(true), Some(false)]);
}

#[test]
fn a_run_raises_the_limit_on_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: Some(256), maximum }).unwrap();
    let limit = NativeRun::new(scratch()).run(|_| getrlimit(Resource::Nofile).current);
    assert_eq!(limit.unwrap(), maximum);
}

#[test]
fn the_host_agrees_with_the_kernel() {
    let host = Host::inspect(scratch()).unwrap();
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert_eq!(host.kernel_release, release.trim());
    assert_eq!(BTreeSet::from_iter(host.allowed_cpus.clone()), affinity());
    assert!((host.sockets as usize..=host.allowed_cpus.len()).contains(&host.cores), "{host:?}");
    assert!((Bytes(1)..=host.memory.unwrap()).contains(&host.available_memory.unwrap()));
    assert!(host.mount_options.unwrap().split(',').any(|option| option == "rw"));
    assert!(host.free_space > Bytes::ZERO);
}
