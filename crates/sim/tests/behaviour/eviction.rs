//! What the page cache keeps, and which accesses must read.

use flushlab_platform::{
    Advice, Bytes, Directory, File, MapOptions, Mapping, Nanos, Source, Threads,
};
use flushlab_sim::Sim;

use crate::bench::*;

/// The pages read from a file of 1,024 by `body`, with a cache of 256.
fn pages_read(body: fn(&OpenFile)) -> u64 {
    let changes = [("memory.size", "3MiB"), ("kernel.read_ahead", "0")];
    let simulation = simulation(&changes).reserve_memory(Bytes::mib(2));
    let outcome = simulation.run(move |volumes| body(&preloaded(&volumes.data, 1024)));
    outcome.result.unwrap();
    outcome.statistics.data_device.bytes_read / PAGE
}

/// Returns the page's first byte.
fn read(file: &OpenFile, page: u64) -> u8 {
    let mut byte = [0];
    file.read_at(page * PAGE, &mut byte).unwrap();
    byte[0]
}

fn scan(file: &OpenFile, pages: impl IntoIterator<Item = u64>) {
    pages.into_iter().for_each(|page| assert_eq!(read(file, page), 1));
}

#[test]
fn a_repeated_scan_is_read_again_only_if_it_does_not_fit() {
    assert_eq!(pages_read(|file| scan(file, (0..256).chain(0..256))), 256);
    assert_eq!(pages_read(|file| scan(file, (0..257).chain(0..257))), 514);
}

#[test]
fn a_page_in_use_outlasts_a_scan() {
    assert_eq!(pages_read(|file| scan(file, (1..1024).flat_map(|page| [0, page]))), 1024);
}

#[test]
fn a_dirty_page_stays_until_it_is_written() {
    let reads = pages_read(|file| {
        write_page(file, 0, 2);
        scan(file, 1..1024);
        file.drop_cache().unwrap();
        assert_eq!(read(file, 0), 2);
    });
    assert_eq!(reads, 1023);
    let reads = pages_read(|file| {
        write_page(file, 0, 2);
        file.sync_data().unwrap();
        scan(file, 1..1024);
        assert_eq!(read(file, 0), 2);
    });
    assert_eq!(reads, 1024);
}

#[test]
fn dropping_the_cache_spares_mapped_pages() {
    let reads = pages_read(|file| {
        let mapping = file.map(MapOptions::default()).unwrap();
        mapping.load(0, &mut [0; 8]);
        file.drop_cache().unwrap();
        scan(file, 0..5);
        drop(mapping);
        file.drop_cache().unwrap();
        scan(file, 0..7);
    });
    assert_eq!(reads, 32 + 7);
}

#[test]
fn a_mapped_page_that_is_evicted_faults_again_and_keeps_its_bytes() {
    let reads = pages_read(|file| {
        let mapping = file.map(MapOptions::default().advice(Advice::Random)).unwrap();
        mapping.store(0, &[2; 8]);
        mapping.sync(0..8).unwrap();
        scan(file, 1..1024);
        let mut word = [0; 8];
        mapping.load(0, &mut word);
        assert_eq!((word, Sim::usage().major_faults), ([2; 8], 2));
    });
    assert_eq!(reads, 1025);
}

#[test]
fn evicting_mapped_pages_interrupts_the_other_threads_once_for_each_batch() {
    const PAGES: u64 = 8192;
    let changes = [("memory.size", "4MiB"), ("kernel.reclaim_page", "1us")];
    let shootdowns = run(&changes, |volumes| {
        let options = MapOptions::default().advice(Advice::Sequential);
        let mapping = preloaded(&volumes.data, PAGES).map(options).unwrap();
        for index in 1..4 {
            Sim::spawn(pinned(1, index), || Sim::compute(Nanos::seconds(1)));
        }
        (0..PAGES).for_each(|page| mapping.load((page * PAGE) as usize, &mut [0; 8]));
        volumes.data.load().tlb_shootdowns.unwrap()
    });
    // The reader is one more target whenever it is not waiting for the device.
    let batches = (PAGES - 1024 - 128) / 32;
    assert!((3 * batches..=4 * 2 * batches).contains(&shootdowns), "{shootdowns} in {batches}");
}

#[test]
fn a_write_reads_only_a_block_that_it_covers_in_part() {
    assert_eq!(pages_read(|file| write_page(file, 3, 2)), 0);
    assert_eq!(pages_read(|file| file.write_at(8, Source::Slice(&[2; 8192])).unwrap()), 2);
    assert_eq!(pages_read(|file| file.write_at(2000 * PAGE, Source::Slice(b"x")).unwrap()), 0);
}

#[test]
fn a_page_that_was_dropped_returns_as_the_youngest() {
    let reads = pages_read(|file| {
        scan(file, [0]);
        file.drop_cache().unwrap();
        scan(file, (1..256).chain([0, 256, 0]));
    });
    assert_eq!(reads, 258);
}

#[test]
fn reading_ahead_hides_the_latency_of_a_scan_and_leaves_other_reads_alone() {
    let scan = |read_ahead, step| {
        let outcome = simulation(&[("kernel.read_ahead", read_ahead)]).run(move |volumes| {
            let (file, mut page) = (preloaded(&volumes.data, 1024), [0; PAGE as usize]);
            let mut read = |index| assert_eq!(file.read_at(index * PAGE, &mut page).unwrap(), 4096);
            timed(|| (0..1024).step_by(step).for_each(&mut read))
        });
        (outcome.result.unwrap(), outcome.statistics.data_device.bytes_read / PAGE)
    };
    let (with, without) = (scan("128KiB", 1), scan("0", 1));
    assert!(with.0 * 10 < without.0, "{with:?} against {without:?}");
    assert_eq!((with.1, without.1), (1024, 1024));
    assert_eq!(scan("128KiB", 2), scan("0", 2));
}
