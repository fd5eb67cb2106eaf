//! Separate and shared devices, and their volatile caches.

use std::io::ErrorKind;
use std::sync::Arc;

use flushlab_platform::{Directory, File, Nanos, OpenOptions, Source, Threads};
use flushlab_sim::Sim;

use crate::bench::*;

const VOLATILE: (&str, &str) = ("DEVICE.volatile_cache", "on");

/// Syncs one page in each folder at once. Returns the slower time, and each device's pages.
fn sync_both(wal_model: &str) -> (Nanos, [u64; 2]) {
    let changes = [("wal_device.model", wal_model), ("DEVICE.parallelism", "1")];
    let outcome = simulation(&changes).run(|volumes| {
        let files = Arc::new([&volumes.data, &volumes.wal].map(|folder| preloaded(folder, 2)));
        together([pinned(0, 1), pinned(0, 2)], move |number| {
            write_page(&files[number as usize], 0, 2);
            timed(|| files[number as usize].sync_data().unwrap())
        })
    });
    let devices = [outcome.statistics.data_device, outcome.statistics.wal_device];
    (outcome.result.unwrap()[1], devices.map(|device| device.bytes_written / PAGE))
}

#[test]
fn the_log_queues_behind_the_tables_only_on_a_shared_device() {
    assert_eq!(sync_both("its-own"), (plain_sync(), [1, 1]));
    assert_eq!(sync_both("shared"), (plain_sync() + PAGE_TRANSFER + WRITE_LATENCY, [2, 2]));
}

/// Writes one page of a file of two, and syncs. Returns the time and the flushes.
fn sync(changes: Changes<'_>, page: u64) -> (Nanos, u64) {
    let outcome = simulation(changes).run(move |volumes| {
        let file = preloaded(&volumes.wal, 2);
        write_page(&file, page, 2);
        timed(|| file.sync_data().unwrap())
    });
    (outcome.result.unwrap(), outcome.statistics.wal_device.flushes)
}

#[test]
fn only_a_volatile_cache_is_flushed() {
    assert_eq!(sync(&[], 0), (plain_sync(), 0));
    assert_eq!(sync(&[VOLATILE], 0), (plain_sync() + REQUEST + FLUSH_LATENCY + COMPLETION, 1));
}

#[test]
fn a_journal_commit_flushes_twice() {
    assert_eq!((sync(&[], 2).1, sync(&[VOLATILE], 2).1), (0, 2));
}

#[test]
fn a_device_on_another_socket_adds_a_round_trip() {
    let (time, _) = sync(&[("wal_device.socket", "1")], 0);
    assert_eq!(time, plain_sync() + (OTHER_SOCKET - SAME_SOCKET) * 2);
}

#[test]
fn a_write_past_the_largest_file_is_refused() {
    let results = run(&[], |volumes| {
        let file = create(&volumes.wal, "huge");
        let write = |offset| file.write_at(offset, Source::Slice(b"x")).map_err(|e| e.kind());
        ([1 << 44, u64::MAX].map(write), file.size().unwrap())
    });
    assert_eq!(results, ([Err(ErrorKind::FileTooLarge); 2], 0));
}

/// Writes back every `step`th page of 256, and returns the time for each.
fn time_per_write(changes: Changes<'_>, step: u64) -> Nanos {
    run(changes, move |volumes| {
        let file = preloaded(&volumes.data, 256 * step);
        (0..256).for_each(|index| write_page(&file, index * step, 2));
        timed(|| file.sync_data().unwrap()) / 256
    })
}

#[test]
fn a_disk_seeks_unless_the_next_write_lies_just_ahead() {
    let disk = [("DEVICE.seek_latency", "8ms"), ("DEVICE.read_bandwidth", "40960000B")];
    let [in_a_row, near, far] = [1, 11, 1000].map(|step| time_per_write(&disk, step));
    assert!(in_a_row < Nanos::micros(40), "{in_a_row}");
    // Ten pages pass under the head in 1 ms.
    assert_within(near, Nanos::millis(1), Nanos::micros(50));
    assert_within(far, Nanos::millis(8), Nanos::micros(50));
}

#[test]
fn a_write_cache_is_fast_until_it_is_full() {
    let time = |size| {
        time_per_write(&[("DEVICE.write_cache", size), ("DEVICE.drain_bandwidth", "4096000B")], 1)
    };
    assert!(time("1MiB") < Nanos::micros(3));
    // Half of the pages have to wait for the medium, which takes 1 ms for each.
    assert_within(time("512KiB"), Nanos::micros(500), Nanos::micros(3));
}

#[test]
fn a_sync_waits_behind_one_queue_of_bulk_writes_and_not_behind_all() {
    let changes = [("DEVICE.queue_depth", "8"), ("DEVICE.parallelism", "1")];
    let time = run(&changes, |volumes| {
        let (bulk, log) = (preloaded(&volumes.wal, 2000), create(&volumes.wal, "log"));
        write_page(&log, 0, 2);
        log.sync_data().unwrap();
        (0..1000).for_each(|index| write_page(&bulk, 2 * index, 2));
        Sim::spawn(pinned(0, 1), move || bulk.sync_data().unwrap());
        Sim::sleep(Nanos::millis(20));
        write_page(&log, 0, 3);
        timed(|| log.sync_data().unwrap())
    });
    assert_within(time, WRITE_LATENCY * 6, WRITE_LATENCY * 5);
}

#[test]
fn throttling_holds_a_device_to_its_operations_and_to_its_bytes() {
    let slack = Nanos::micros(10);
    let operations = time_per_write(&[("DEVICE.iops_limit", "1000")], 2);
    assert_within(operations, Nanos::micros(995), slack);
    // Neighbours merge into a few requests, so only a limit on bytes slows them.
    assert!(time_per_write(&[("DEVICE.iops_limit", "1000")], 1) < Nanos::micros(40));
    let bytes = time_per_write(&[("DEVICE.bandwidth_limit", "2048000B")], 2);
    assert_within(bytes, Nanos::micros(1990), slack);
}

/// The times of syncs of one page each, in a row.
fn sync_times(changes: Changes<'_>, count: usize) -> Vec<Nanos> {
    run(changes, move |volumes| {
        let file = preloaded(&volumes.wal, 2);
        let sync = |_| {
            write_page(&file, 0, 2);
            timed(|| file.sync_data().unwrap())
        };
        (0..count).map(sync).collect()
    })
}

#[test]
fn a_windows_allowance_is_spent_at_full_speed_and_the_next_request_waits() {
    let times =
        sync_times(&[("DEVICE.iops_limit", "1000"), ("DEVICE.throttle_window", "10ms")], 35);
    let slow: Vec<_> = (0..35).filter(|&index| times[index] > plain_sync()).collect();
    assert_eq!(slow, [10, 20, 30]);
}

#[test]
fn stalls_follow_the_bytes_written_and_leave_other_writes_alone() {
    let stalls = |time| {
        let times =
            sync_times(&[("DEVICE.stall_time", time), ("DEVICE.stall_every", "400KiB")], 5000);
        let count = |time| times.iter().filter(|&&other| other == time).count();
        (count(plain_sync() + Nanos::millis(3)), count(plain_sync()))
    };
    let (stalled, plain) = stalls("3ms");
    assert!((30..=70).contains(&stalled) && stalled + plain == 5000, "{stalled} and {plain}");
    assert_eq!(stalls("0"), (0, 5000));
}

#[test]
fn only_scattered_writes_are_amplified() {
    let time = |factor, step| {
        let changes =
            [("DEVICE.write_bandwidth", "40960000B"), ("DEVICE.write_amplification", factor)];
        time_per_write(&changes, step)
    };
    assert_eq!(time("3", 1), time("1", 1));
    assert_within(time("1", 5), Nanos::micros(100), Nanos::micros(2));
    assert_within(time("3", 5), Nanos::micros(298), Nanos::micros(4));
}

#[test]
fn reads_wait_for_dies_only_while_the_device_writes() {
    let mean_read = |program_time, writes: bool| {
        // Writes of 100 µs each in the medium, which keep about a third of it busy.
        let changes =
            [("DEVICE.program_time", program_time), ("DEVICE.write_bandwidth", "40960000B")];
        run(&changes, move |volumes| {
            let file = preloaded(&volumes.data, 2002);
            let read = |index: u64| {
                if writes {
                    write_page(&file, 0, 2);
                    file.sync_data().unwrap();
                }
                timed(|| file.read_at(2 * index * PAGE, &mut [0; 8]).unwrap()).0
            };
            Nanos((1..=1000).map(read).sum::<u64>() / 1000)
        })
    };
    let idle = mean_read("0", false);
    assert_eq!([mean_read("500us", false), mean_read("0", true)], [idle; 2]);
    assert_within(mean_read("500us", true), idle + Nanos::micros(50), Nanos::micros(70));
}

#[test]
fn forced_unit_access_replaces_the_flush_after_a_commit_block() {
    let fua = [VOLATILE, ("DEVICE.fua", "on"), ("DEVICE.fua_cost", "3")];
    for kind in [FILESYSTEMS[0], XFS, BTRFS] {
        let (flushed, forced) =
            (sync(&[kind, VOLATILE], 2), sync(&[&fua[..], &[kind]].concat(), 2));
        assert_eq!((flushed.1, forced.1), (2, 1));
        assert_eq!(forced.0, flushed.0 + FLUSH_LATENCY * 2 - REQUEST - COMPLETION);
    }
}

#[test]
fn a_direct_synchronous_overwrite_is_forced_and_survives_a_power_cut() {
    let flushes = |fua, page: u64| {
        let options = OpenOptions::default().direct(true).data_sync(true);
        let outcome = simulation(&[VOLATILE, ("DEVICE.fua", fua)]).run(move |volumes| {
            preloaded(&volumes.wal, 2);
            let file = volumes.wal.open("loaded", options).unwrap();
            file.write_at(page * PAGE, Source::Slice(&AlignedPage([2; PAGE as usize]).0)).unwrap();
        });
        outcome.result.unwrap();
        let survivor = simulation(&[]).disks(outcome.disks).run(move |volumes| {
            let (file, mut byte) = (volumes.wal.open("loaded", OpenOptions::default()), [0]);
            file.unwrap().read_at(page * PAGE, &mut byte).unwrap();
            byte
        });
        assert_eq!(survivor.result, Ok([2]));
        outcome.statistics.wal_device.flushes
    };
    // The last write grows the file, and so commits the journal.
    assert_eq!([flushes("off", 0), flushes("on", 0), flushes("on", 2)], [1, 0, 1]);
}

#[repr(align(4096))]
struct AlignedPage([u8; PAGE as usize]);
