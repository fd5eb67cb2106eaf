//! What a torn power cut may leave of unsynced data, and what it may not.

use std::collections::BTreeSet;

use flushlab_platform::{Directory, File, MapOptions, Mapping, OpenOptions, Source, Threads};
use flushlab_sim::{Sim, SimError};

use crate::bench::*;

const VOLATILE: (&str, &str) = ("DEVICE.volatile_cache", "on");
const SECTOR: usize = 512;

/// Every state that 200 cuts after `body` leave, as `describe` tells them.
fn states(
    changes: Changes<'_>,
    body: fn(&Folder),
    describe: fn(&Folder) -> String,
) -> BTreeSet<String> {
    let state = |seed| {
        let cut = simulation(changes).seed(seed).torn(true).run(move |volumes| body(&volumes.wal));
        cut.result.unwrap();
        simulation(changes)
            .disks(cut.disks)
            .run(move |volumes| describe(&volumes.wal))
            .result
            .unwrap()
    };
    (0..200).map(state).collect()
}

/// The first byte of each sector of the only file.
fn sectors(folder: &Folder) -> String {
    let file = folder.open(&folder.list().unwrap()[0], OpenOptions::default()).unwrap();
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(0, &mut bytes).unwrap();
    assert!(bytes.chunks(SECTOR).all(|sector| sector.iter().all(|byte| *byte == sector[0])));
    bytes.iter().step_by(SECTOR).map(u8::to_string).collect()
}

fn pages(folder: &Folder) -> String {
    let sectors = sectors(folder);
    let pages = sectors.as_bytes().chunks(8);
    pages
        .map(|page| if page.iter().all(|s| *s == page[0]) { page[0] as char } else { '?' })
        .collect()
}

fn set(states: &[&str]) -> BTreeSet<String> {
    states.iter().map(ToString::to_string).collect()
}

fn two_dirty_pages(folder: &Folder) {
    let file = preloaded(folder, 2);
    write_page(&file, 0, 2);
    write_page(&file, 1, 2);
}

#[test]
fn a_page_tears_at_sectors_unless_the_device_or_the_filesystem_keeps_it_whole() {
    let torn = states(&[], two_dirty_pages, sectors);
    assert!(torn.len() > 50 && torn.contains(&"1".repeat(16)) && torn.contains(&"2".repeat(16)));
    let any_pages = set(&["11", "12", "21", "22"]);
    assert_eq!(states(&[("DEVICE.atomic_write", "4KiB")], two_dirty_pages, pages), any_pages);
    assert_eq!(states(&[BTRFS], two_dirty_pages, pages), any_pages);
    assert_eq!(states(&[ZFS], two_dirty_pages, pages), set(&["11", "22"]));
}

#[test]
fn what_was_synced_stays() {
    for kind in FILESYSTEMS {
        let body = |folder: &Folder| {
            let file = preloaded(folder, 2);
            write_page(&file, 0, 2);
            file.start_writeback(0..PAGE).unwrap();
            write_page(&file, 0, 3);
            file.sync_data().unwrap();
        };
        assert_eq!(states(&[kind, VOLATILE], body, pages), set(&["31"]), "{kind:?}");
    }
}

#[test]
fn a_device_cache_keeps_any_of_its_writes_in_any_order() {
    let body = |folder: &Folder| {
        let file = preloaded(folder, 2);
        for (page, byte) in [(0, 2), (1, 2), (0, 3)] {
            write_page(&file, page, byte);
            file.start_writeback(0..2 * PAGE).unwrap();
            Sim::sleep(WRITE_LATENCY * 2);
        }
    };
    let left = states(&[VOLATILE, ("DEVICE.atomic_write", "4KiB")], body, pages);
    assert!(left.is_superset(&set(&["11", "12", "21", "31", "32"])), "{left:?}");
}

#[test]
fn a_mapped_page_may_be_written_early() {
    let body = |folder: &Folder| {
        let mapping = preloaded(folder, 2).map(MapOptions::default()).unwrap();
        mapping.store(SECTOR, &[2; SECTOR]);
    };
    assert_eq!(states(&[], body, sectors), set(&["1111111111111111", "1211111111111111"]));
}

#[test]
fn growth_survives_up_to_any_page() {
    let body = |folder: &Folder| {
        let file = preloaded(folder, 2);
        file.write_at(2 * PAGE, Source::Slice(&[2; 2 * PAGE as usize])).unwrap();
    };
    let sizes = states(&[], body, |folder| pages(folder).len().to_string());
    assert_eq!(sizes, set(&["2", "3", "4"]));
}

#[test]
fn names_are_lost_in_any_order_but_a_rename_is_whole() {
    let body = |folder: &Folder| {
        drop(create(folder, "a"));
        folder.sync().unwrap();
        folder.rename("a", "b").unwrap();
        folder.rename("b", "c").unwrap();
        drop(create(folder, "x"));
    };
    let left = states(&[], body, |folder| folder.list().unwrap().concat());
    assert_eq!(left, set(&["a", "ax", "b", "bx", "c", "cx"]));
}

#[test]
fn the_power_can_fail_at_every_event() {
    let body = |volumes: Volumes| {
        let file = preloaded(&volumes.wal, 2);
        for page in [0, 1] {
            write_page(&file, page, 2);
            file.sync_data().unwrap();
        }
    };
    let events = simulation(&[]).run(body).statistics.events;
    let mut seen = Vec::new();
    for count in 0..events {
        let cut = simulation(&[]).power_cut_after(count).run(body);
        assert_eq!((cut.result, cut.statistics.events), (Err(SimError::PowerCut), count + 1));
        let look = |volumes: Volumes| {
            (!volumes.wal.list().unwrap().is_empty()).then(|| pages(&volumes.wal))
        };
        seen.extend(simulation(&[]).disks(cut.disks).run(look).result.unwrap());
    }
    seen.dedup();
    assert_eq!(seen, ["11", "21", "22"]);
}
