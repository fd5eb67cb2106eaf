//! Which syncs commit ext4's journal.

use std::sync::Arc;

use flushlab_platform::{Directory, File, Nanos, Source, Threads};
use flushlab_sim::Sim;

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
    let outcome = simulation(&[]).run(|volumes| {
        let files = Arc::new(["a", "b", "c"].map(|name| create(&volumes.wal, name)));
        together((1..4).map(|core| pinned(0, core)), move |number| {
            write_and_sync(&files[number as usize], 0)
        })
    });
    assert_eq!(outcome.statistics.wal_device.bytes_written, (3 + 4) * PAGE);
}
