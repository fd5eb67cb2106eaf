//! Injected faults.

use std::io::ErrorKind;

use flushlab_platform::{Directory, File, Nanos, OpenOptions, Source};
use flushlab_sim::{Fault, Outcome, Volume};

use crate::bench::*;

fn with<T: Send + 'static>(
    changes: Changes<'_>,
    fault: Fault,
    body: fn(&Folder) -> T,
) -> Outcome<T> {
    simulation(changes)
        .fault(fault, Volume::Wal, Nanos::ZERO)
        .run(move |volumes| body(&volumes.wal))
}

fn open(folder: &Folder) -> OpenFile {
    folder.open(&folder.list().unwrap()[0], OpenOptions::default()).unwrap()
}

fn contents(folder: &Folder) -> Vec<u8> {
    let file = open(folder);
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(0, &mut bytes).unwrap();
    bytes
}

fn after_restart<T>(outcome: Outcome<T>) -> Vec<u8> {
    simulation(&[]).disks(outcome.disks).run(|volumes| contents(&volumes.wal)).result.unwrap()
}

#[test]
fn a_sync_fails_once_for_each_open_file_and_then_succeeds_without_the_data() {
    for changes in [&[][..], &[XFS], &[BTRFS]] {
        let outcome = with(changes, Fault::FailedWrite, |folder| {
            let (file, earlier) = (preloaded(folder, 2), open(folder));
            write_page(&file, 0, 2);
            let first = file.sync_data().is_ok();
            let others = [&file, &open(folder), &earlier].map(|file| file.sync_data().is_ok());
            (first, others, contents(folder)[0])
        });
        assert_eq!(outcome.result, Ok((false, [true, true, false], 2)));
        let history = outcome.statistics.fault;
        assert!(history.struck.unwrap() < history.reported.unwrap());
        assert_eq!(after_restart(outcome)[0], 1);
    }
}

#[test]
fn an_error_that_nobody_has_collected_reaches_a_later_opener() {
    let outcome = with(&[], Fault::FailedWrite, |folder| {
        let file = preloaded(folder, 2);
        write_page(&file, 0, 2);
        file.start_writeback(0..PAGE).unwrap();
        open(folder).sync_data().is_ok()
    });
    assert_eq!(outcome.result, Ok(false));
}

#[test]
fn short_writes_are_carried_on() {
    let outcome = with(&[], Fault::ShortWrites, |folder| {
        let (file, bytes) =
            (create(folder, "new"), Vec::from_iter((0..1 << 16).map(|i| (i / 257) as u8)));
        for (offset, piece) in (0..).step_by(8192).zip(bytes.chunks(8192)) {
            file.write_at(offset, Source::Slice(piece)).unwrap();
        }
        contents(folder) == bytes
    });
    assert!(outcome.result.unwrap() && outcome.statistics.fault.struck.is_some());
}

#[test]
fn a_full_device_takes_overwrites_unless_they_are_copied() {
    let body = |folder: &Folder| {
        let file = preloaded(folder, 2);
        [0, 2 * PAGE]
            .map(|at| file.write_at(at, Source::Slice(&[2])).err().map(|error| error.kind()))
    };
    let full = Some(ErrorKind::StorageFull);
    assert_eq!(with(&[], Fault::Full, body).result, Ok([None, full]));
    assert_eq!(with(&[BTRFS], Fault::Full, body).result, Ok([full, full]));
}

#[test]
fn one_bit_flips_on_the_medium_and_not_in_the_cache() {
    let outcome = with(&[], Fault::FlippedBit, |folder| {
        let file = preloaded(folder, 2);
        for page in [0, 1] {
            write_page(&file, page, 2);
            file.sync_data().unwrap();
        }
        contents(folder).iter().all(|byte| *byte == 2)
    });
    assert_eq!(outcome.result, Ok(true));
    assert_eq!(after_restart(outcome).iter().map(|byte| (byte ^ 2).count_ones()).sum::<u32>(), 1);
}
