//! What the page cache's own work costs: cold pages, the index lock and reclaim.

use std::sync::Arc;

use flushlab_platform::{Directory, File, Nanos, OpenOptions, Threads};
use flushlab_sim::Sim;

use crate::bench::*;

fn read_page(file: &OpenFile, page: u64) -> Nanos {
    timed(|| file.read_at(page * PAGE, &mut [0; PAGE as usize]).unwrap())
}

#[test]
fn a_page_is_cold_until_it_is_copied_and_again_after_many_others_were() {
    let times = |cold| {
        run(&[("kernel.cold_copies", cold), ("cpu.lines_in_flight", "10")], |volumes| {
            let file = warm(&volumes.data, 200);
            let [first, second] = [0, 0].map(|page| read_page(&file, page));
            for page in 1..200 {
                read_page(&file, page);
            }
            [first, second, read_page(&file, 0)]
        })
    };
    let ([first, second, late], plain) = (times("on"), times("off"));
    assert_eq!(plain, [second; 3]);
    assert!(first.min(late) > second + LOCAL_MEMORY * 5, "{first} and {late}, against {second}");
}

/// The slowest of four threads that each add a page at once, to one file or to a file each.
fn add_pages_together(hold: &str, files: u64) -> Nanos {
    run(&[("kernel.index_lock", hold)], move |volumes| {
        let files: Arc<Vec<_>> =
            Arc::new((0..files).map(|number| create(&volumes.data, &number.to_string())).collect());
        let times = together((0..4).map(|core| pinned(1, core)), move |number| {
            resume_at(Nanos::millis(1));
            timed(|| write_page(&files[number as usize % files.len()], number, 2))
        });
        times.into_iter().max().unwrap()
    })
}

#[test]
fn threads_that_add_pages_to_one_file_queue_for_its_index() {
    let free = add_pages_together("0", 1);
    assert_eq!(add_pages_together("50us", 4), free);
    assert_within(add_pages_together("50us", 1), Nanos::micros(140), Nanos::micros(12));
}

/// The time for each of 8,192 pages that pass through a cache of 1,024 without touching the device.
fn time_through_full_cache(reclaim: &str, pause: Nanos) -> Nanos {
    let changes = [
        ("memory.size", "4MiB"),
        ("kernel.reclaim_page", reclaim),
        ("kernel.read_ahead", "0"),
        ("DEVICE.read_latency", "0"),
    ];
    run(&changes, move |volumes| {
        volumes.data.preload("large", 8192 * PAGE, Arc::new(|_, _| ())).unwrap();
        let file = volumes.data.open("large", OpenOptions::default()).unwrap();
        let read = |page| {
            Sim::compute(pause);
            read_page(&file, page).0
        };
        Nanos((0..8192).map(read).sum::<u64>() / 8192)
    })
}

#[test]
fn kswapd_hides_reclaim_until_a_reader_outruns_it() {
    let leisurely = Nanos::micros(200);
    let free = time_through_full_cache("0", leisurely);
    assert_within(time_through_full_cache("100us", leisurely), free, Nanos::micros(1));
    // The reader and kswapd then share the work, for the seven pages in eight that evict another.
    let outrun = time_through_full_cache("100us", Nanos::ZERO);
    assert_within(outrun, Nanos::micros(40), Nanos::micros(15));
}
