//! Which syncs commit ext4's journal.

use std::sync::Arc;

use flushlab_platform::{Directory, File, Nanos, Source, Threads};
use flushlab_sim::{Sim, Simulation};

use crate::bench::*;

/// A transaction's three blocks, and then its commit block.
fn commit() -> Nanos {
    JOURNAL_COMMIT + device_write(3) + device_write(1)
}

fn write_and_sync(file: &OpenFile, page: u64) -> Nanos {
    write_page(file, page, 2);
    timed(|| file.sync_data().unwrap())
}

#[test]
fn appends_and_holes_commit_and_overwrites_do_not() {
    let times = run(&[], |volumes| {
        let file = preloaded(&volumes.wal, 2);
        [0, 2, 2, 9, 5, 5].map(|page| write_and_sync(&file, page))
    });
    assert_eq!(times, [0, 1, 0, 1, 1, 0].map(|commits| plain_sync() + commit() * commits));
}

#[test]
fn growing_within_a_block_commits_the_size() {
    let times = run(&[], |volumes| {
        let file = create(&volumes.wal, "log");
        [0, 8, 0].map(|offset| {
            file.write_at(offset, Source::Slice(&[2; 8])).unwrap();
            timed(|| file.sync_data().unwrap())
        })
    });
    assert_eq!(times, [1, 1, 0].map(|commits| plain_sync() + commit() * commits));
}

#[test]
fn fsync_commits_a_timestamp_once_a_tick() {
    let times = run(&[("kernel.timer_tick", "10ms")], |volumes| {
        let file = preloaded(&volumes.wal, 2);
        [0, 0, 10].map(|pause| {
            Sim::sleep(Nanos::millis(pause));
            write_page(&file, 0, 2);
            timed(|| file.sync_all().unwrap())
        })
    });
    assert_eq!(times, [1, 0, 1].map(|commits| plain_sync() + commit() * commits));
}

#[test]
fn a_folder_commits_only_after_its_names_change() {
    let times = run(&[], |volumes| {
        create(&volumes.wal, "log");
        [(); 2].map(|()| timed(|| volumes.wal.sync().unwrap()))
    });
    assert_eq!(times, [SYSTEM_CALL + commit(), SYSTEM_CALL]);
}

#[test]
fn appenders_of_different_files_share_a_commit() {
    let outcome = simulation(&[("filesystem.dioread_nolock", "off")]).run(|volumes| {
        let files = Arc::new(["a", "b", "c"].map(|name| create(&volumes.wal, name)));
        together((1..4).map(|core| pinned(0, core)), move |number| {
            write_and_sync(&files[number as usize], 0)
        })
    });
    assert_eq!(outcome.statistics.wal_device.bytes_written, (3 + 4) * PAGE);
}

/// How long a folder's sync takes while 2,048 new pages of another file are dirty, or else on their way.
fn sync_beside_a_large_file(changes: Changes<'_>, in_flight: bool) -> Nanos {
    run(changes, move |volumes| {
        let file = create(&volumes.wal, "large");
        (0..2048).for_each(|page| write_page(&file, page, 2));
        if in_flight {
            file.start_writeback(0..u64::MAX).unwrap();
        }
        timed(|| volumes.wal.sync().unwrap())
    })
}

#[test]
fn without_delayed_allocation_a_commit_writes_other_files_new_data() {
    assert_eq!(sync_beside_a_large_file(&[], false), SYSTEM_CALL + commit());
    let time = sync_beside_a_large_file(&[("filesystem.delayed_allocation", "off")], false);
    assert!(time > PAGE_TRANSFER * 2048 + commit(), "{time}");
}

#[test]
fn an_ordered_commit_waits_for_new_data_unless_extents_start_unwritten() {
    let time = |nolock| {
        let changes = [
            ("filesystem.dioread_nolock", nolock),
            ("DEVICE.write_latency", "100ms"),
            ("DEVICE.parallelism", "1024"),
        ];
        (sync_beside_a_large_file(&changes, true).as_seconds() * 10.0).round()
    };
    assert_eq!([time("on"), time("off")], [2.0, 3.0]);
}

#[test]
fn syncing_a_folder_commits_another_files_timestamp() {
    let time = |commits| {
        run(&[("filesystem.directory_sync_commits", commits)], |volumes| {
            write_page(&preloaded(&volumes.wal, 2), 0, 2);
            timed(|| volumes.wal.sync().unwrap())
        })
    };
    assert_eq!([time("on"), time("off")], [SYSTEM_CALL + commit(), SYSTEM_CALL]);
}

/// Times a write that comes 10 ms into a periodic commit, whose blocks take 100 ms to write.
fn write_during_commit(waits: &str, shrink: u64) -> Nanos {
    let changes = [
        ("filesystem.writers_wait_for_commit", waits),
        ("filesystem.commit_interval", "400s"),
        ("kernel.dirty_expiry", "1d"),
        ("DEVICE.write_latency", "100ms"),
    ];
    let outcome = Simulation::new(machine(&changes).shrunk(shrink)).run(move |volumes| {
        let file = preloaded(&volumes.wal, 2);
        write_page(&file, 0, 2);
        Sim::sleep(Nanos::seconds(400) / shrink + Nanos::millis(10));
        timed(|| write_page(&file, 1, 2))
    });
    outcome.result.unwrap()
}

#[test]
fn a_writer_waits_while_its_inode_is_committed_for_a_share_of_time_that_shrinking_keeps() {
    assert!(write_during_commit("off", 1) < Nanos::micros(5));
    assert_within(write_during_commit("on", 1), Nanos::micros(89_900), Nanos::micros(300));
    assert_within(write_during_commit("on", 10), Nanos::micros(8_990), Nanos::micros(50));
}
