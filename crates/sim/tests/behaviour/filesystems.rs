//! What a log's writes and syncs make each filesystem do.

use flushlab_platform::{Directory, File, Nanos, Source, Threads};
use flushlab_sim::{Sim, Simulation};

use crate::bench::*;

const EXT4: (&str, &str) = FILESYSTEMS[0];
const SEGMENT: u64 = 16 << 20;
const LOG_PAGE: u64 = 8192;
/// PostgreSQL's log for one TPC-B transaction, over the first 20,000 after a checkpoint.
const COMMIT: u64 = 6158;

/// Writes a new segment as PostgreSQL does. Returns the flushes and the bytes for each sync, the
/// segment's creation included.
fn per_sync(kind: (&str, &str), zero_filled: bool) -> (f64, f64) {
    let outcome = simulation(&[kind, ("DEVICE.volatile_cache", "on")]).run(move |volumes| {
        let file = create(&volumes.wal, "segment");
        let write = |pages: std::ops::Range<u64>| {
            let bytes = vec![2; ((pages.end - pages.start) * LOG_PAGE) as usize];
            file.write_at(pages.start * LOG_PAGE, Source::Slice(&bytes)).unwrap();
        };
        let pages = SEGMENT / LOG_PAGE;
        (if zero_filled { 0 } else { pages - 1 }..pages).for_each(|page| write(page..page + 1));
        file.sync_all().unwrap();
        for start in (0..SEGMENT / COMMIT).map(|commit| commit * COMMIT) {
            write(start / LOG_PAGE..(start + COMMIT).div_ceil(LOG_PAGE));
            file.sync_data().unwrap();
        }
    });
    outcome.result.unwrap();
    let (device, syncs) = (outcome.statistics.wal_device, (SEGMENT / COMMIT) as f64);
    (device.flushes as f64 / syncs, device.bytes_written as f64 / syncs)
}

#[track_caller]
fn assert_near(value: f64, measured: f64, tolerance: f64) {
    assert!((value / measured - 1.0).abs() <= tolerance, "{value} is not near {measured}");
}

/// The figures were measured with PostgreSQL's log on loop-mounted images.
#[test]
fn a_sparse_segment_nearly_doubles_the_flushes_of_ext4_and_xfs() {
    for kind in [EXT4, XFS] {
        assert_near(per_sync(kind, true).0, 1.0, 0.01);
        assert_near(per_sync(kind, false).0, 1.85, 0.1);
    }
    assert_near(per_sync(("filesystem.journal", "off"), false).0, 1.0, 0.01);
}

#[test]
fn btrfs_flushes_twice_and_writes_six_times_the_bytes_whatever_the_segment() {
    let ext4 = per_sync(EXT4, true).1;
    for zero_filled in [true, false] {
        let (flushes, bytes) = per_sync(BTRFS, zero_filled);
        assert_near(flushes, 2.0, 0.01);
        assert_near(bytes / ext4, 6.5, 0.2);
    }
}

#[test]
fn only_btrfs_makes_a_writer_wait_for_a_page_in_flight() {
    let waits = FILESYSTEMS.map(|kind| {
        run(&[kind], |volumes| {
            let file = warm(&volumes.wal, 2);
            write_page(&file, 0, 2);
            file.start_writeback(0..PAGE).unwrap();
            timed(|| write_page(&file, 0, 3)) > WRITE_LATENCY / 2
        })
    });
    assert_eq!(waits, FILESYSTEMS.map(|kind| kind == BTRFS));
}

/// The pages read while the first 8 KiB of each 128 KiB of an 8 MiB file are written twice.
fn read_for_writes(changes: Changes<'_>, open: fn(&Folder) -> OpenFile) -> u64 {
    let outcome = simulation(changes).run(move |volumes| {
        let file = open(&volumes.wal);
        for record in (0..64).chain(0..64) {
            file.write_at(record << 17, Source::Slice(&[2; 8192])).unwrap();
        }
    });
    outcome.result.unwrap();
    outcome.statistics.wal_device.bytes_read / PAGE
}

#[test]
fn zfs_reads_an_uncached_record_to_change_part_of_it() {
    let old = |folder: &Folder| preloaded(folder, 2048);
    assert_eq!(read_for_writes(&[ZFS], old), 2048);
    assert_eq!(read_for_writes(&[ZFS, ("filesystem.arc_size", "2MiB")], old), 2 * 2048);
    assert_eq!(read_for_writes(&[ZFS, ("filesystem.record_size", "8KiB")], old), 0);
    assert_eq!(read_for_writes(&[ZFS], |folder| create(folder, "new")), 0);
    assert_eq!(read_for_writes(&[BTRFS], old), 0);
}

#[test]
fn zfs_logs_what_was_written_and_rewrites_the_record_with_its_group() {
    let loads = run(&[ZFS], |volumes| {
        let file = warm(&volumes.wal, 64);
        write_page(&file, 0, 2);
        file.sync_data().unwrap();
        [0, 4, 2].map(|seconds| {
            Sim::sleep(Nanos::seconds(seconds));
            let load = volumes.wal.load();
            (load.dirty.unwrap().0 / PAGE, load.bytes_written.unwrap().0 / PAGE)
        })
    });
    // A page and its header; then the record, the group's 64 pages of metadata and its root.
    assert_eq!(loads, [(32, 2), (32, 2), (0, 2 + 32 + 64 + 1)]);
}

#[test]
fn a_device_that_asks_for_stable_pages_makes_a_writer_wait_on_ext4_too() {
    let time = |shrink| {
        let machine = machine(&[("DEVICE.stable_writes", "on")]).shrunk(shrink);
        let outcome = Simulation::new(machine).run(|volumes| {
            let file = warm(&volumes.data, 2);
            write_page(&file, 0, 2);
            file.start_writeback(0..PAGE).unwrap();
            timed(|| write_page(&file, 0, 3))
        });
        outcome.result.unwrap()
    };
    assert_within(time(1), WRITE_LATENCY, Nanos::micros(10));
    // A shrunk table's pages are met in flight that much more often.
    assert_within(time(4), WRITE_LATENCY / 4, Nanos::micros(10));
}

#[test]
fn a_btrfs_sync_pays_for_each_node_of_its_path_and_for_its_workers() {
    let last_of = |syncs: u64, node, workers| {
        let changes =
            [BTRFS, ("filesystem.tree_node", node), ("filesystem.completion_workers", workers)];
        run(&changes, move |volumes| {
            let file = warm(&volumes.wal, 2);
            let sync = |_| {
                write_page(&file, 0, 2);
                timed(|| file.sync_data().unwrap())
            };
            (0..syncs).map(sync).fold(Nanos::ZERO, |_, time| time)
        })
    };
    // A leaf and the tree of log roots; later the log tree has a second level, and a leaf for checksums.
    for (syncs, nodes) in [(1, 2), (200, 4)] {
        let added = last_of(syncs, "50us", "off") - last_of(syncs, "0", "off");
        assert_eq!(added, Nanos::micros(50) * nodes);
    }
    assert_within(last_of(1, "0", "on") - last_of(1, "0", "off"), COMPLETION * 4, Nanos(10));
}

#[test]
fn a_shrunk_runs_log_tree_is_as_tall_as_the_full_runs() {
    let bytes_of_sync = |shrink: u64| {
        let outcome = Simulation::new(machine(&[BTRFS]).shrunk(shrink)).run(move |volumes| {
            let file = warm(&volumes.wal, 2);
            let written = |_| {
                write_page(&file, 0, 2);
                file.sync_data().unwrap();
                volumes.wal.load().bytes_written.unwrap().0
            };
            let totals: Vec<_> = (0..400 / shrink).map(written).collect();
            totals[totals.len() - 1] - totals[totals.len() - 2]
        });
        outcome.result.unwrap()
    };
    assert_eq!(bytes_of_sync(100), bytes_of_sync(1));
}
