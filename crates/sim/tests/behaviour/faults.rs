//! The faults of one mapping. The counts for a warm 16 MiB segment were measured on ext4.

use flushlab_platform::{File, MapOptions, Mapping, Platform, Threads};
use flushlab_sim::Sim;

use crate::bench::*;

type Map = <Sim as Platform>::Mapping;

const SEGMENT: u64 = 4096;

fn load_all(mapping: &Map) {
    (0..mapping.size()).step_by(PAGE as usize).for_each(|at| mapping.load(at, &mut [0; 8]));
}

fn store_all(mapping: &Map) {
    (0..mapping.size()).step_by(PAGE as usize).for_each(|at| mapping.store(at, &[2; 8]));
}

/// The minor and major faults of one pass.
fn faults(mapping: &Map, pass: fn(&Map)) -> (u64, u64) {
    let before = Sim::usage();
    pass(mapping);
    let usage = Sim::usage().since(&before);
    (usage.minor_faults, usage.major_faults)
}

#[test]
fn a_warm_segment_faults_as_measured() {
    for (folio_size, first_stores) in [("4KiB", 4096), ("8KiB", 2048), ("1MiB", 16)] {
        let counts = run(&[("kernel.folio_size", folio_size)], |volumes| {
            let file = warm(&volumes.wal, SEGMENT);
            let mapping = file.map(MapOptions::default()).unwrap();
            let (first, again) = (faults(&mapping, store_all), faults(&mapping, store_all));
            mapping.sync(0..mapping.size()).unwrap();
            let (loads, synced) = (faults(&mapping, load_all), faults(&mapping, store_all));
            let populated = file.map(MapOptions::default().populate(true)).unwrap();
            let populated = [load_all, store_all].map(|pass| faults(&populated, pass));
            [first, again, loads, synced, populated[0], populated[1]]
        });
        let expected = [first_stores, 0, 0, 4096, 0, 4096].map(|minor| (minor, 0));
        assert_eq!(counts, expected, "{folio_size}");
    }
}

#[test]
fn a_load_maps_its_neighbours() {
    for (folio_size, around, minor) in
        [("4KiB", "64KiB", 256), ("8KiB", "64KiB", 256), ("4KiB", "4KiB", 4096)]
    {
        let changes = [("kernel.folio_size", folio_size), ("kernel.fault_around", around)];
        let counts = run(&changes, |volumes| {
            faults(&warm(&volumes.wal, SEGMENT).map(MapOptions::default()).unwrap(), load_all)
        });
        assert_eq!(counts, (minor, 0));
    }
}

#[test]
fn a_cold_file_is_read_a_window_at_a_time_even_for_stores() {
    // 256 pages are 8 windows of 128 KiB, each with two neighbourhoods of 64 KiB.
    for (pass, minor) in [(load_all as fn(&Map), 8), (store_all, 248)] {
        let outcome = simulation(&[]).run(move |volumes| {
            faults(&preloaded(&volumes.wal, 256).map(MapOptions::default()).unwrap(), pass)
        });
        assert_eq!(outcome.result, Ok((minor, 8)));
        assert_eq!(outcome.statistics.wal_device.bytes_read, 256 * PAGE);
    }
}

#[test]
fn each_kind_of_fault_has_its_cost() {
    let costs = run(&[], |volumes| {
        let mapping = preloaded(&volumes.wal, 32).map(MapOptions::default()).unwrap();
        let load = |page| timed(|| mapping.load((page * PAGE) as usize, &mut [0; 8]));
        let store = |page| timed(|| mapping.store((page * PAGE) as usize, &[2; 8]));
        [load(0), store(1), store(16), load(17)]
    });
    let read = REQUEST + PAGE_TRANSFER * 32 + READ_LATENCY + COMPLETION;
    let major = READ_FAULT + read + TABLE_ENTRY * 16;
    let minor = READ_FAULT + TABLE_ENTRY * 15;
    assert_eq!(costs, [major, PROTECT_FAULT, PROTECT_FAULT + FIRST_STORE, minor]);
}

#[test]
fn a_small_store_sends_its_whole_folio_to_the_device() {
    for (folio_size, pages) in [("4KiB", 1), ("8KiB", 2), ("1MiB", 256)] {
        let outcome = simulation(&[("kernel.folio_size", folio_size)]).run(|volumes| {
            let mapping = warm(&volumes.wal, 512).map(MapOptions::default()).unwrap();
            mapping.store(0, &[2; 512]);
            mapping.sync(0..512).unwrap();
        });
        assert_eq!(outcome.statistics.wal_device.bytes_written, pages * PAGE);
    }
}
