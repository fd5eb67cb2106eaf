//! The log on a raw NVMe namespace.

use std::io::{self, ErrorKind};
use std::sync::mpsc;

use flushlab_nvme::{Durability, Namespace};
use flushlab_platform::{Bytes, Directory, Nanos, Threads};
use flushlab_settings::Settings;
use flushlab_sim::{Disks, Fault, Machine, Sim, SimError, Simulation, Volume};
use flushlab_wal::{Lsn, Options, Reader, Session, Strategies, Wal};

use crate::support::*;

const NVME: &str = "io=userspace-nvme nvme.queues=2";
const VOLATILE: &str = "wal_device.volatile_cache=on wal_device.flush_latency=100us";
/// The label takes as much as a segment.
const FOUR_SLOTS: &str = "wal_device.capacity=320KiB";

fn machine(seed: u64, changes: &str, disks: Disks) -> Simulation {
    let mut settings = Settings::default();
    for (name, value) in changes.split_whitespace().flat_map(|change| change.split_once('=')) {
        settings.set(&Machine::keys(), &format!("hardware.{name}"), value).unwrap();
    }
    Simulation::new(Machine::read(&settings).unwrap()).seed(seed).jitter(Nanos(500)).disks(disks)
}

fn read_back(directory: &SimDirectory) -> io::Result<Vec<Entry>> {
    drain(Reader::<Sim>::open(&Strategies::built_in(), directory.clone(), &settings(NVME), None)?)
}

/// Fills the log's page `number`, so that its flush leaves the next page as it was.
fn fill_page(session: &mut Session<Sim>, number: u32) -> Entry {
    let entry = append(session, number, if number.is_multiple_of(8) { 8128 } else { 8144 });
    assert_eq!(entry.span.end.0, SEGMENT + 8192 * u64::from(number + 1));
    entry
}

/// Opens the log with one seed, and so with one identity, and commits `count` pages.
fn commit(disks: Disks, count: u32) -> (Vec<Entry>, Disks) {
    let outcome = machine(1, "", disks).run(move |volumes| {
        let mut session = open::<Sim>(&volumes.wal, NVME).session().unwrap();
        let entries: Vec<_> = (0..count).map(|xid| fill_page(&mut session, xid)).collect();
        session.flush_all().unwrap();
        entries
    });
    (outcome.result.unwrap(), outcome.disks)
}

fn found(hardware: &str, disks: &Disks) -> Vec<Entry> {
    machine(0, hardware, disks.clone())
        .run(|volumes| read_back(&volumes.wal))
        .result
        .unwrap()
        .unwrap()
}

/// Zeroes some bytes before the last flush, which is refused, and then salvages the log.
fn zero(disks: Disks, offset: u64, size: usize) -> Disks {
    let outcome = machine(0, "", disks).run(move |volumes| {
        let namespace = Namespace::<Sim>::open(volumes.wal.controller(None)?, &Default::default())?;
        namespace.write(offset, size, Durability::Forced, |_, piece| piece.fill(0))?;
        drop(namespace);
        let (name, record) = damage(&volumes.wal, NVME).location.unwrap();
        assert_eq!((&name[..], record / 8192), ("the NVMe namespace", offset / 8192));
        assert!(salvage(&volumes.wal, NVME).unwrap().records > 0);
        io::Result::Ok(())
    });
    outcome.result.unwrap().unwrap();
    outcome.disks
}

#[test]
fn what_was_cut_off_beyond_the_end_never_comes_back() {
    let (first, disks) = commit(Disks::default(), 12);
    // The log starts one segment in, and so does the first slot.
    let disks = zero(disks, first[0].span.start.0.next_multiple_of(4096), 512);
    assert_eq!(found("", &disks), []);
    let (again, disks) = commit(disks, 3);
    assert_eq!(again, first[..3]);
    assert_eq!(found("", &disks), again);
}

#[test]
fn nor_does_it_in_the_middle_of_a_log() {
    let (first, disks) = commit(Disks::default(), 12);
    let disks = zero(disks, first[5].span.start.0.next_multiple_of(4096), 512);
    let outcome = machine(2, "", disks).run(|volumes| {
        let mut session = open::<Sim>(&volumes.wal, NVME).session().unwrap();
        let entry = fill_page(&mut session, 5);
        session.commit(entry.span.end).unwrap();
    });
    assert_eq!(found("", &outcome.disks), first[..6]);
}

#[test]
fn a_full_namespace_is_an_error_and_a_checkpoint_makes_room() {
    let outcome = machine(1, FOUR_SLOTS, Disks::default()).run(|volumes| {
        let mut session = open::<Sim>(&volumes.wal, NVME).session().unwrap();
        let mut acknowledged = Vec::new();
        let error = (0..).find_map(|xid| {
            if xid < 200 && xid % 20 == 0 {
                checkpoint(&mut session, 1, 2);
            }
            let entry = append(&mut session, xid, 5000);
            session.commit(entry.span.end).map(|()| acknowledged.push(entry)).err()
        });
        (acknowledged, error.unwrap())
    });
    let (acknowledged, error) = outcome.result.unwrap();
    assert_eq!(error.kind(), ErrorKind::StorageFull);
    assert!(error.to_string().contains("all its 4 segments of 64KiB are still needed"), "{error}");
    let found = found(FOUR_SLOTS, &outcome.disks);
    assert!(acknowledged.len() > 200 && found.len() > 45 && acknowledged.ends_with(&found));
}

#[test]
fn a_namespace_that_does_not_suit_the_settings_is_refused() {
    let refusal = |hardware, disks, changes: &'static str| {
        let options = Options::new(settings(&format!("{NVME} {changes}")));
        let open = |folder| Wal::<Sim>::open(&Strategies::built_in(), folder, options).map(drop);
        let outcome = machine(1, hardware, disks).run(move |volumes| open(volumes.wal));
        outcome.result.unwrap().unwrap_err().to_string()
    };
    let (_, disks) = commit(Disks::default(), 1);
    assert!(refusal("", disks, "segment_size=128KiB").contains("has segments of 64KiB"));
    assert!(refusal("wal_device.capacity=4KiB", Disks::default(), "").contains("2 segments"));
    assert!(refusal("", Disks::default(), "nvme.address=nvme0").contains("not a PCI address"));
}

/// Loads the log, with checkpoints, until a power cut or an error. Returns what was acknowledged
/// since the last checkpoint began, and where that was.
fn life(simulation: Simulation, changes: String) -> (Vec<Entry>, Lsn, Disks) {
    let ((acknowledge, acknowledged), (give_up, given_up)) = (mpsc::channel(), mpsc::channel());
    let outcome = simulation.torn(true).run(move |volumes| {
        let options = Options::new(settings(&changes));
        let Ok(wal) = Wal::<Sim>::open(&Strategies::built_in(), volumes.wal, options) else {
            return;
        };
        backends(&wal, (5, true), move |backend, session| -> io::Result<()> {
            loop {
                let entry =
                    try_append(session, Sim::random() as u32, Sim::random() as usize % 6000)?;
                session.commit(entry.span.end)?;
                acknowledge.send(entry).unwrap();
                if backend == 0 && Sim::random().is_multiple_of(4) {
                    let redo = session.begin_checkpoint();
                    give_up.send(redo).unwrap();
                    session.end_checkpoint(redo, Bytes::ZERO..=Bytes::ZERO, 0.9)?;
                }
            }
        });
    });
    assert!(matches!(outcome.result, Ok(()) | Err(SimError::PowerCut)), "{:?}", outcome.result);
    (
        acknowledged.try_iter().collect(),
        given_up.try_iter().last().unwrap_or(Lsn::ZERO),
        outcome.disks,
    )
}

/// Returns how many acknowledged commits had to survive, and how many of them did not.
fn three_lives(seed: u64, hardware: &str, changes: &str) -> (usize, usize) {
    let (mut disks, mut kept, mut needed, mut lost) = (Disks::default(), Vec::new(), 0, 0);
    for seed in seed * 3..seed * 3 + 3 {
        let when = Nanos(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) % Nanos::millis(5).0);
        let simulation = machine(seed, hardware, disks);
        let simulation = match seed % 4 {
            0 => simulation.fault(Fault::FailedWrite, Volume::Wal, when),
            _ => simulation.power_cut_at(when),
        };
        let (acknowledged, redo, left) = life(simulation, format!("{NVME} {changes}"));
        let outcome = machine(0, hardware, left).run(|volumes| read_back(&volumes.wal));
        let Ok(found) = outcome.result.unwrap() else { return (needed, 1) };
        kept.extend(acknowledged);
        kept.retain(|entry| entry.span.start >= redo);
        (disks, needed) = (outcome.disks, needed + kept.len());
        lost += kept.iter().filter(|entry| !found.contains(entry)).count();
    }
    (needed, lost)
}

#[test]
fn acknowledged_commits_survive_power_cuts_and_failed_writes() {
    let large_blocks = format!("{VOLATILE} nvme.block_size=4KiB wal_device.capacity=512KiB");
    for (hardware, fua) in
        [("", "off"), (VOLATILE, "off"), (VOLATILE, "on"), (&large_blocks, "off")]
    {
        for protocol in PROTOCOLS {
            let (changes, mut checked) = (format!("commit_protocol={protocol} nvme.fua={fua}"), 0);
            for seed in 0..8 {
                let (needed, lost) = three_lives(seed, hardware, &changes);
                assert_eq!(lost, 0, "seed {seed}, {hardware}, {changes}");
                checked += needed;
            }
            assert!(checked > 50, "{hardware}, {changes}: only {checked} commits were checked");
        }
    }
}

/// Shows that the test above can fail.
#[test]
fn without_fsync_a_volatile_cache_loses_them() {
    assert!((0..8).any(|seed| three_lives(seed, VOLATILE, "fsync=off").1 > 0));
}
