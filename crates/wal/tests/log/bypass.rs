//! What is particular to `direct`, `io-uring` and `pmem`.

use std::io::ErrorKind;

use flushlab_native::Native;
use flushlab_platform::{Directory, Nanos, Platform};
use flushlab_sim::{Fault, Machine, Sim, Simulation, Volume};
use flushlab_wal::{Options, Strategies, Wal};

use crate::power_cuts::three_lives;
use crate::support::*;

const RINGS: [&str; 6] = [
    "io=io-uring io_uring.buffer_size=8KiB",
    "io=io-uring io_uring.direct=off",
    "io=io-uring io_uring.linked_sync=off",
    "io=io-uring io_uring.sqpoll=on",
    "io=io-uring io_uring.iopoll=on",
    "io=io-uring io_uring.sqpoll=on io_uring.iopoll=on",
];
const PMEM: [&str; 4] = [
    "io=pmem",
    "io=pmem pmem.persist=clwb",
    "io=pmem pmem.design=in-place",
    "io=pmem pmem.design=in-place pmem.persist=non-temporal",
];
const CACHING: &str = "wal_device.volatile_cache=on wal_device.flush_latency=30us";
const PERSISTENT: &str = "wal_device.persistent_memory=on wal_device.atomic_write=8B";

fn write_and_read<P: Platform>(folder: &P::Directory, changes: &str) -> Vec<Entry> {
    let wal = open::<P>(folder, changes);
    let written = backends(&wal, (3, true), |backend, session| {
        Vec::from_iter((0..20).map(|_| {
            let entry = append(session, backend, any_size::<P>());
            session.commit(entry.span.end).unwrap();
            entry
        }))
    });
    let written = in_order(written.concat());
    assert_eq!(read::<P>(folder, None).unwrap(), written, "{changes}");
    written
}

fn survives(hardware: &str, path: &str) {
    let mut checked = 0;
    for seed in 0..4 {
        let (protocol, zeroes) = (PROTOCOLS[seed as usize % 3], seed % 2 == 0);
        let changes = format!("{path} commit_protocol={protocol} init_zero={zeroes}");
        let (needed, lost) = three_lives(&machine(hardware), seed, &changes);
        assert_eq!(lost, 0, "seed {seed}, {hardware}, {changes}");
        checked += needed;
    }
    assert!(checked > 10, "{hardware}, {path}: only {checked} commits were checked");
}

#[test]
fn every_kind_of_ring_keeps_its_commits_behind_a_volatile_cache() {
    RINGS.iter().chain(&["io=direct"]).for_each(|path| survives(CACHING, path));
    for kind in ["xfs", "btrfs"] {
        let hardware = format!("{CACHING} filesystem.kind={kind}");
        ["io=direct", RINGS[0], RINGS[1]].iter().for_each(|path| survives(&hardware, path));
    }
}

#[test]
fn every_path_keeps_its_commits_on_persistent_memory() {
    let kernel = ["io=fdatasync", "io=direct", "io=mmap", RINGS[3]];
    PMEM.iter().chain(&kernel).for_each(|path| survives(PERSISTENT, path));
}

#[test]
fn emulated_persistent_memory_warns_and_loses_commits() {
    for path in PMEM {
        let changes = format!("{path} pmem.emulate=on");
        assert!((0..3).any(|seed| three_lives(&Machine::default(), seed, &changes).1 > 0));
        let warnings = probe("", &changes).unwrap();
        assert!(warnings[0].contains("NOT DURABLE"), "{warnings:?}");
        assert_eq!(probe(PERSISTENT, &changes).unwrap(), [""; 0]);
    }
}

#[test]
fn a_short_write_is_sent_again_with_its_sync() {
    for path in ["io=direct", RINGS[0], RINGS[1], RINGS[3]] {
        let faulty = Simulation::new(machine(CACHING));
        let faulty = faulty.fault(Fault::ShortWrites, Volume::Wal, Nanos::ZERO);
        let outcome = faulty.run(move |volumes| write_and_read::<Sim>(&volumes.wal, path));
        let after = simulation(0).disks(outcome.disks).run(|at| read::<Sim>(&at.wal, None));
        assert_eq!(after.result.unwrap().unwrap(), outcome.result.unwrap(), "{path}");
    }
}

fn probe(hardware: &str, changes: &str) -> std::io::Result<Vec<String>> {
    let settings = settings(changes);
    let outcome = Simulation::new(machine(hardware)).run(move |volumes| {
        let tried = Strategies::<Sim>::built_in().probe(volumes.wal.clone(), &settings);
        assert_eq!(volumes.wal.list().unwrap(), [""; 0]);
        tried
    });
    outcome.result.unwrap()
}

#[test]
fn what_a_machine_lacks_is_refused_with_a_remedy() {
    for (hardware, path, remedy) in [
        ("", "io=pmem", "wal.pmem.emulate"),
        (&format!("{PERSISTENT} filesystem.kind=btrfs"), "io=pmem", "ext4 or xfs"),
        ("filesystem.kind=zfs", "io=direct", "filesystem.kind"),
        ("wal_device.polled_queues=off", RINGS[4], "NVMe"),
    ] {
        let error = probe(hardware, path).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(remedy));
    }
    for clash in ["direct=off", "linked_sync=on", "buffer_size=12KiB"] {
        let error = probe("", &format!("{} io_uring.{clash}", RINGS[4])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{clash}");
    }
}

#[test]
fn this_host_runs_each_path_or_refuses_it_as_the_probe_says() {
    let emulated = PMEM.map(|path| format!("{path} pmem.emulate=on"));
    let paths = RINGS.into_iter().chain(["io=direct", PMEM[0]]).map(String::from).chain(emulated);
    for path in paths {
        natively(move |folder| {
            let strategies = Strategies::<Native>::built_in();
            let Err(refusal) = strategies.probe(folder.clone(), &settings(&path)) else {
                return drop(write_and_read::<Native>(&folder, &path));
            };
            assert_eq!(refusal.kind(), ErrorKind::Unsupported, "{path}: {refusal}");
            let wal = Wal::open(&strategies, folder, Options::new(settings(&path))).unwrap();
            let committed = wal.session().and_then(|mut session| {
                let end = try_append(&mut session, 1, 100)?.span.end;
                session.commit(end)
            });
            assert_eq!(committed.unwrap_err().kind(), ErrorKind::Unsupported, "{path}");
        });
    }
}
