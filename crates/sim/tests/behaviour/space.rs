//! A device that fills up.

use std::io::ErrorKind;
use std::sync::Arc;

use flushlab_platform::{Directory, File, MapOptions, Mapping, Source};
use flushlab_sim::{SimError, Simulation};

use crate::bench::*;

/// 256 pages.
const SMALL: (&str, &str) = ("wal_device.capacity", "1MiB");

/// Appends until the device is full, and returns the pages that fitted.
fn fill(file: &OpenFile) -> u64 {
    let write = |page| file.write_at(page * PAGE, Source::Slice(&[2; PAGE as usize])).err();
    let (pages, error) = (0..).find_map(|page| Some((page, write(page)?))).unwrap();
    assert_eq!((error.kind(), file.size().unwrap()), (ErrorKind::StorageFull, pages * PAGE));
    pages
}

#[test]
fn a_full_device_refuses_writes_until_a_file_is_removed() {
    for kind in FILESYSTEMS {
        let [first, second] = run(&[kind, SMALL], |volumes| {
            let first = fill(&create(&volumes.wal, "first"));
            volumes.wal.sync().unwrap();
            write_page(&preloaded(&volumes.data, 1000), 1000, 2);
            volumes.wal.remove("first").unwrap();
            [first, fill(&create(&volumes.wal, "second"))]
        });
        // ZFS needs room for a second copy of the last record.
        let least = if kind == ZFS { 256 - 32 } else { 255 };
        assert!((least..=256).contains(&first) && second == first, "{kind:?}: {first}, {second}");
    }
}

#[test]
fn only_copy_on_write_needs_room_to_overwrite() {
    let overwrites = |pages| {
        FILESYSTEMS.map(|kind| {
            run(&[kind, SMALL], move |volumes| {
                let file = preloaded(&volumes.wal, pages);
                (0..pages).all(|page| file.write_at(page * PAGE, Source::Slice(b"x")).is_ok())
            })
        })
    };
    assert_eq!(overwrites(256), FILESYSTEMS.map(|kind| kind != BTRFS && kind != ZFS));
    assert_eq!(overwrites(192), [true; 7], "a commit frees the old copies");
}

#[test]
fn a_store_into_a_hole_of_a_full_device_halts_the_run() {
    let outcome = simulation(&[SMALL]).run(|volumes| {
        let file = create(&volumes.wal, "sparse");
        write_page(&file, 1000, 2);
        let mapping = file.map(MapOptions::default()).unwrap();
        (0..1000).for_each(|page| mapping.store(page * PAGE as usize, &[2; 8]));
    });
    assert!(matches!(outcome.result, Err(SimError::Halted(why)) if why.contains("no space")));
    assert_eq!(outcome.statistics.wal_device.refusals, 1);
}

#[test]
fn tables_count_against_a_shared_and_shrunk_capacity() {
    let machine = machine(&[SMALL, ("wal_device.model", "shared")]).shrunk(2);
    let outcome = Simulation::new(machine).run(|volumes| {
        let refusal = volumes.data.preload("large", 130 * PAGE, Arc::new(|_, _| ())).unwrap_err();
        preloaded(&volumes.data, 100);
        (refusal.kind(), fill(&create(&volumes.wal, "log")))
    });
    assert_eq!(outcome.result, Ok((ErrorKind::StorageFull, 28)));
}
