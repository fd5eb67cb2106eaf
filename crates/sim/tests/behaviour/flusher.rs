//! When dirty pages leave, and when their writers are slowed.

use flushlab_platform::{Bytes, Directory, File, Nanos, Semaphore, Threads};
use flushlab_sim::{Machine, Sim, SimError, Simulation};

use crate::bench::*;

fn dirty(folder: &Folder) -> u64 {
    folder.load().dirty.unwrap().0 / PAGE
}

/// Dirties one more page in each of 80 steps, and returns the steps after which the count fell.
fn bursts(machine: Machine, step: Nanos) -> Vec<u64> {
    let outcome = Simulation::new(machine).run(move |volumes| {
        let file = preloaded(&volumes.data, 80);
        Sim::sleep(step / 2);
        let falls = |&page: &u64| {
            write_page(&file, page, 2);
            let before = dirty(&volumes.data);
            Sim::sleep(step);
            dirty(&volumes.data) == 0 && before > 1
        };
        (0..80).filter(falls).collect()
    });
    outcome.result.unwrap()
}

#[test]
fn a_files_pages_leave_together_at_the_first_round_after_it_expires() {
    assert_eq!(bursts(machine(&[]), Nanos::seconds(1)), [34, 69]);
}

#[test]
fn shrinking_divides_the_intervals() {
    assert_eq!(bursts(machine(&[]).shrunk(100), Nanos::millis(10)), [34, 69]);
}

/// Dirties 8,192 pages with `pause` between them. Returns the most that were dirty, and the time.
fn stream(machine: Machine, pause: Nanos) -> (u64, Nanos) {
    let simulation = Simulation::new(machine).reserve_memory(Bytes::mib(10));
    let outcome = simulation.run(move |volumes| {
        let file = create(&volumes.data, "stream");
        let write = |page| {
            write_page(&file, page, 2);
            Sim::compute(pause);
            dirty(&volumes.data)
        };
        ((0..8192).map(write).max().unwrap(), Sim::now())
    });
    outcome.result.unwrap()
}

/// It leaves a cache of 5,120 pages.
const MEMORY: (&str, &str) = ("memory.size", "30MiB");
/// 100 µs for each page.
const SLOW: Changes<'_> =
    &[MEMORY, ("DEVICE.write_bandwidth", "40960000B"), ("DEVICE.queue_depth", "4")];

#[test]
fn the_flusher_holds_a_modest_writer_at_the_background_threshold() {
    let most = |machine| stream(machine, Nanos::micros(20)).0;
    let by_bytes = |size| [("memory.size", "1GiB"), ("kernel.dirty_background_bytes", size)];
    assert!((512..520).contains(&most(machine(&[MEMORY]))));
    assert!((256..264).contains(&most(machine(&by_bytes("1MiB")))));
    assert!((256..264).contains(&most(machine(&by_bytes("8MiB")).shrunk(8))));
    assert_eq!(most(machine(&by_bytes("0"))), 8192);
}

#[test]
fn a_writer_that_outruns_the_device_is_slowed_to_its_rate_below_the_limit() {
    for (limit, pages) in
        [(("kernel.dirty_ratio", "20"), 1024), (("kernel.dirty_bytes", "8MiB"), 2048)]
    {
        let (most, time) = stream(machine(&[SLOW, &[limit]].concat()), Nanos::ZERO);
        // Four requests of 32 pages are in flight, and count too.
        assert!(((512 + pages) / 2 - 128..=pages).contains(&most), "{most} of {pages}");
        assert_within(time, Nanos::micros(100) * (8192 - pages - 200), Nanos::millis(83));
    }
}

#[test]
fn every_filesystem_keeps_a_file_larger_than_memory_within_its_limit() {
    for kind in FILESYSTEMS {
        let (most, time) = stream(machine(&[SLOW, &[kind]].concat()), Nanos::ZERO);
        assert!(most <= 1024 && time > Nanos::millis(650), "{kind:?}: {most} in {time}");
    }
}

#[test]
fn the_kernels_threads_neither_prolong_a_run_nor_hide_a_deadlock() {
    let outcome = simulation(&[]).run(|volumes| write_page(&create(&volumes.wal, "log"), 0, 2));
    assert!(outcome.statistics.elapsed < Nanos::millis(1));

    let outcome = simulation(&[]).run(|volumes| {
        write_page(&create(&volumes.wal, "log"), 0, 2);
        Signal::new().wait();
    });
    let report = "every thread is asleep with no timer set: main on a semaphore";
    assert_eq!(outcome.result, Err(SimError::Stalled(report.to_owned())));
}

#[test]
fn the_gauges_cost_nothing_and_count_the_time_in_flight() {
    let (load, cost) = run(&[], |volumes| {
        let file = preloaded(&volumes.wal, 2);
        write_page(&file, 0, 2);
        file.sync_data().unwrap();
        (volumes.wal.load(), timed(|| volumes.wal.load()))
    });
    assert_eq!((load.busy, cost), (Some(PAGE_TRANSFER + WRITE_LATENCY), Nanos::ZERO));
}

#[test]
fn pages_in_flight_count_against_the_limit() {
    // The device's queue could hold four times the limit.
    let time = |counts| {
        let changes = [MEMORY, SLOW[1], ("kernel.throttle_counts_writeback", counts)];
        stream(machine(&changes), Nanos::ZERO).1
    };
    let (counted, ignored) = (time("on"), time("off"));
    let least = Nanos::micros(100) * (8192 - 1024);
    assert!(counted >= least && ignored < least - Nanos::millis(100), "{counted} and {ignored}");
}

#[test]
fn starting_writeback_skips_a_page_in_flight_and_a_sync_does_not() {
    let again = |skips| {
        run(&[("kernel.skip_busy_pages", skips)], |volumes| {
            let file = warm(&volumes.data, 2);
            let [_, time] = [2, 3].map(|byte| {
                write_page(&file, 0, byte);
                timed(|| file.start_writeback(0..PAGE).unwrap())
            });
            let left = dirty(&volumes.data);
            file.sync_data().unwrap();
            (time > WRITE_LATENCY / 2, left, dirty(&volumes.data))
        })
    };
    assert_eq!([again("on"), again("off")], [(false, 1, 0), (true, 0, 0)]);
}

#[test]
fn the_flusher_stays_with_a_file_for_half_a_second_of_the_devices_rate() {
    // A turn is 5,000 pages or 1,024. The large file leaves in whole requests of 32 pages, so the
    // count is odd until the small file's one page has left.
    let is_small_waiting = |turn| {
        run(&[SLOW[1], SLOW[2], ("kernel.flusher_turn", turn)], |volumes| {
            let (large, small) = (preloaded(&volumes.data, 8192), create(&volumes.data, "small"));
            (0..8192).for_each(|page| write_page(&large, page, 2));
            write_page(&small, 0, 2);
            [35_300, 35_600].map(|millis| {
                resume_at(Nanos::millis(millis));
                dirty(&volumes.data) % 2 == 1
            })
        })
    };
    assert_eq!([is_small_waiting("500ms"), is_small_waiting("0")], [[true, false], [false; 2]]);
}
