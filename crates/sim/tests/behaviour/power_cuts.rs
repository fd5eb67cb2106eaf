//! What a power cut keeps and loses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flushlab_platform::{
    Directory, File, MapOptions, Mapping, Nanos, OpenOptions, Semaphore, Source, Threads,
};
use flushlab_sim::{Disks, Sim, SimError};

use crate::bench::*;

const VOLATILE: Changes<'_> = &[("DEVICE.volatile_cache", "on")];

/// Runs `body` on the log's folder, and cuts the power long afterwards.
fn cut_after(changes: Changes<'_>, disks: Disks, body: fn(&Folder)) -> Disks {
    let simulation = simulation(changes).disks(disks).power_cut_at(Nanos::seconds(1));
    let outcome = simulation.run(move |volumes| {
        body(&volumes.wal);
        Sim::sleep(Nanos::seconds(2));
    });
    assert_eq!(outcome.result, Err(SimError::PowerCut));
    assert_eq!(outcome.statistics.elapsed, Nanos::seconds(1));
    outcome.disks
}

/// Restarts, and lists each file with the first byte of each of its pages, as in `log:12 new:`.
fn listing(disks: Disks) -> String {
    let outcome = simulation(&[]).disks(disks).run(|volumes| {
        let describe = |name: &String| {
            let file = volumes.wal.open(name, OpenOptions::default()).unwrap();
            let mut bytes = vec![0; file.size().unwrap() as usize];
            file.read_at(0, &mut bytes).unwrap();
            let pages: String = bytes.iter().step_by(PAGE as usize).map(u8::to_string).collect();
            format!("{name}:{pages}")
        };
        volumes.wal.list().unwrap().iter().map(describe).collect::<Vec<_>>().join(" ")
    });
    outcome.result.unwrap()
}

/// What survives on each of [`FILESYSTEMS`].
fn survivors_on_each(changes: Changes<'_>, body: fn(&Folder)) -> [String; 7] {
    FILESYSTEMS.map(|kind| listing(cut_after(&[changes, &[kind]].concat(), Disks::default(), body)))
}

/// What survives, which must be the same on every filesystem.
#[track_caller]
fn survivors(changes: Changes<'_>, body: fn(&Folder)) -> String {
    let [first, others @ ..] = survivors_on_each(changes, body);
    assert!(others.iter().all(|other| *other == first), "{first} against {others:?}");
    first
}

#[test]
fn unsynced_data_and_sizes_are_lost() {
    let left = survivors(&[], |folder| {
        let file = preloaded(folder, 2);
        write_page(&file, 0, 2);
        file.sync_data().unwrap();
        (0..3).for_each(|page| write_page(&file, page, 3));
    });
    assert_eq!(left, "loaded:21");
}

#[test]
fn names_and_contents_each_need_their_own_sync() {
    let left = survivors(&[], |folder| {
        write_page(&create(folder, "named"), 0, 2);
        folder.sync().unwrap();
        let file = create(folder, "nameless");
        write_page(&file, 0, 3);
        file.sync_all().unwrap();
    });
    assert_eq!(left, "named:");
}

#[test]
fn renames_and_removals_are_undone_until_the_folder_is_synced() {
    fn replace(folder: &Folder) {
        preloaded(folder, 2);
        let file = create(folder, "new");
        write_page(&file, 0, 2);
        file.sync_data().unwrap();
        create(folder, "old");
        folder.sync().unwrap();
        folder.rename("new", "loaded").unwrap();
        folder.remove("old").unwrap();
    }
    assert_eq!(survivors(&[], replace), "loaded:11 new:2 old:");
    let synced = survivors(&[], |folder| {
        replace(folder);
        folder.sync().unwrap();
    });
    assert_eq!(synced, "loaded:2");
}

#[test]
fn a_volatile_cache_loses_what_was_written_but_not_flushed() {
    fn write_back(folder: &Folder) {
        let file = preloaded(folder, 2);
        write_page(&file, 0, 2);
        file.sync_data().unwrap();
        write_page(&file, 1, 3);
        file.start_writeback(0..2 * PAGE).unwrap();
    }
    // Under copy-on-write nothing points to the new copy yet.
    let [in_place @ .., btrfs, zfs] = survivors_on_each(&[], write_back);
    assert_eq!(in_place, ["loaded:23"; 5]);
    assert_eq!([btrfs, zfs], ["loaded:21"; 2]);
    assert_eq!(survivors(VOLATILE, write_back), "loaded:21");
}

#[test]
fn a_mapping_keeps_only_the_synced_range_as_it_then_was() {
    let [others @ .., zfs] = survivors_on_each(VOLATILE, |folder| {
        let mapping = preloaded(folder, 4).map(MapOptions::default()).unwrap();
        let store = |page, byte| mapping.store((page * PAGE) as usize, &[byte; 8]);
        (0..4).for_each(|page| store(page, 2));
        mapping.sync(PAGE as usize..3 * PAGE as usize).unwrap();
        store(1, 3);
    });
    assert_eq!(others, ["loaded:1221"; 6]);
    assert_eq!(zfs, "loaded:2222", "the intent log takes all of a file's writes");
}

#[test]
fn a_synchronous_write_keeps_its_own_range() {
    let [others @ .., zfs] = survivors_on_each(VOLATILE, |folder| {
        write_page(&preloaded(folder, 2), 0, 2);
        write_page(&folder.open("loaded", OpenOptions::default().data_sync(true)).unwrap(), 2, 3);
    });
    assert_eq!(others, ["loaded:113"; 6]);
    assert_eq!(zfs, "loaded:213");
}

#[test]
fn the_kernel_makes_everything_durable_in_time() {
    let soon = [
        ("kernel.dirty_expiry", "100ms"),
        ("kernel.flusher_interval", "50ms"),
        ("filesystem.commit_interval", "70ms"),
    ];
    let left = survivors(&soon, |folder| {
        write_page(&preloaded(folder, 2), 1, 2);
        write_page(&create(folder, "new"), 1, 3);
    });
    assert_eq!(left, "loaded:12 new:03");
}

#[test]
fn a_restart_builds_on_the_disks_and_leaves_their_clones_alone() {
    let first = cut_after(&[], Disks::default(), |folder| {
        let file = preloaded(folder, 4);
        (0..2).for_each(|page| write_page(&file, page, 2));
        file.sync_data().unwrap();
    });
    let second = cut_after(&[], first.clone(), |folder| {
        let file = create(folder, "loaded");
        file.write_at(PAGE, Source::Slice(&[3])).unwrap();
        file.sync_data().unwrap();
    });
    assert_eq!([first, second].map(listing), ["loaded:2211", "loaded:2311"]);
}

#[test]
fn a_cut_at_any_moment_keeps_every_acknowledged_page() {
    // The kernel's threads run all the time, beside the syncs.
    let busy = [
        ("kernel.dirty_expiry", "0"),
        ("kernel.flusher_interval", "1ms"),
        ("filesystem.commit_interval", "1ms"),
    ];
    let machines = FILESYSTEMS
        .into_iter()
        .flat_map(|kind| [&[], VOLATILE].map(|cache| [&busy, cache, &[kind]].concat()));
    for (changes, micros) in machines.flat_map(|c| (1..60).map(move |n| (c.clone(), n * 197))) {
        let changes = &changes;
        let acknowledged = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&acknowledged);
        let outcome = simulation(changes).power_cut_at(Nanos::micros(micros)).run(move |volumes| {
            // Two overwrites, and then appends.
            let file = preloaded(&volumes.wal, 2);
            for page in 0..100 {
                write_page(&file, page, 2);
                file.sync_data().unwrap();
                count.fetch_add(1, Relaxed);
            }
        });
        let (left, acknowledged) = (listing(outcome.disks), acknowledged.load(Relaxed));
        let kept = left.matches('2').count();
        let is_right = (acknowledged..=acknowledged + 1).contains(&kept) && !left.contains('0');
        assert!(is_right, "{left} after {acknowledged} syncs in {micros} us with {changes:?}");
    }
}

#[test]
fn a_transaction_group_does_not_undo_a_later_sync() {
    for micros in (1..100).map(|n| n * 53) {
        let acknowledged = Arc::new(AtomicUsize::new(1));
        let last = Arc::clone(&acknowledged);
        let simulation = simulation(&[ZFS, ("filesystem.commit_interval", "1ms")]);
        let outcome = simulation.power_cut_at(Nanos::micros(micros)).run(move |volumes| {
            let file = preloaded(&volumes.wal, 2);
            for byte in 2..100 {
                file.write_at(0, Source::Slice(&[byte])).unwrap();
                file.sync_data().unwrap();
                last.store(byte.into(), Relaxed);
            }
        });
        let left = listing(outcome.disks);
        let kept: usize = left["loaded:".len()..left.len() - 1].parse().unwrap();
        assert!(kept >= acknowledged.load(Relaxed), "{left} after {micros} us");
    }
}

#[test]
fn a_sync_that_did_not_sleep_survives_every_ending() {
    let endings: [fn(); 4] = [|| (), || Sim::halt("stop"), || panic!(), || Signal::new().wait()];
    let left = endings.map(|end| {
        let outcome = simulation(&[]).run(move |volumes| {
            let file = preloaded(&volumes.wal, 2);
            write_page(&file, 0, 2);
            file.start_writeback(0..PAGE).unwrap();
            Sim::compute(WRITE_LATENCY * 2);
            file.sync_data().unwrap();
            end();
        });
        listing(outcome.disks)
    });
    assert_eq!(left, ["loaded:21"; 4]);
}
