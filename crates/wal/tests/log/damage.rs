//! Bytes that are not the log: damaged, stale or foreign.

use std::io::ErrorKind;

use flushlab_platform::{Directory, OpenOptions};
use flushlab_sim::Sim;
use flushlab_wal::{FORMAT_VERSION, Lsn, Options, Strategies, Wal};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

const START: Lsn = Lsn(SEGMENT);

fn fill(directory: &SimDirectory, changes: &str, sizes: &[usize]) -> Vec<Entry> {
    let mut session = open::<Sim>(directory, changes).session().unwrap();
    let entries =
        sizes.iter().zip(1..).map(|(&size, xid)| append(&mut session, xid, size)).collect();
    session.flush_all().unwrap();
    entries
}

/// Why the log cannot be opened. Trying must not have changed it.
fn refusal(directory: &SimDirectory, changes: &str) -> std::io::Error {
    let before = peek(directory, START, SEGMENT as usize);
    let options = Options::new(settings(changes));
    let error =
        Wal::<Sim>::open(&Strategies::built_in(), directory.clone(), options).err().unwrap();
    assert!(peek(directory, START, SEGMENT as usize) == before);
    error
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn damage_in_the_last_flush_ends_the_log_there_and_the_log_goes_on(
        sizes in prop::collection::vec(prop_oneof![4 => 0..200usize, 1 => 0..40_000usize], 1..30),
        victim: prop::sample::Index,
        offset in prop_oneof![0..24u64, 0..40_000u64],
        flips in prop::collection::vec(1..=255u8, 1..4),
        path in prop::sample::select(&PATHS[..]),
    ) {
        simulate(0, move |directory| {
            let changes = format!("io={path}");
            let written = fill(&directory, &changes, &sizes);
            let victim = victim.index(written.len());
            let Entry { span, size, .. } = written[victim];
            // Page headers push the record's end out, so this is never in its padding.
            let at = Lsn(span.start.0 + offset % (24 + size as u64));
            let old = peek(&directory, at, flips.len().min((SEGMENT - at.0 % SEGMENT) as usize));
            overwrite(&directory, at, &old.iter().zip(flips).map(|(a, b)| a ^ b).collect::<Vec<_>>());

            match read::<Sim>(&directory, None) {
                Ok(found) => assert_eq!(found, written[..victim]),
                // A full ring or a segment's end took more flushes, or no tear leaves such a header.
                Err(_) => {
                    let intact_until = damage(&directory, &changes).intact_until;
                    assert_eq!(salvage(&directory, &changes).unwrap().from, intact_until);
                }
            }
            // The same size, so that the old successor's link would fit it.
            let replacement = fill(&directory, &changes, &[size]);
            assert_eq!(replacement[0].span, span);
            assert_eq!(read::<Sim>(&directory, None).unwrap(), [&written[..victim], &replacement].concat());
        });
    }

    #[test]
    fn no_damage_makes_the_reader_panic_invent_a_record_or_take_much_memory(
        sizes in prop::collection::vec(prop_oneof![0..200u16, any::<u16>()], 0..8),
        damages in prop::collection::vec(
            (any::<u8>(), 0..16u8, any::<u16>(), prop_oneof![0..1u32 << 14, 0..1u32 << 30, any::<u32>()]),
            1..6,
        ),
    ) {
        crate::vandal::survives(sizes, damages);
    }

    #[test]
    fn reading_from_anywhere_gives_a_suffix_or_nothing(from in prop_oneof![0..4 * SEGMENT, any::<u64>()]) {
        simulate(0, move |directory| {
            let written = fill(&directory, "", &[0, 8, 16, 70_000, 0, 0, 9_000, 100]);
            match read::<Sim>(&directory, Some(Lsn(from & !7))) {
                Ok(found) => assert!(written.ends_with(&found)),
                Err(error) => assert!(!(SEGMENT..1 << 62).contains(&from), "{error}"),
            }
        });
    }
}

#[test]
fn impossible_lengths_end_the_log() {
    for length in [0, 1, 23, 1 << 20, 1 << 30, (1 << 30) + 1, u32::MAX] {
        simulate(0, move |directory| {
            let written = fill(&directory, "", &[10, 20_000, 10]);
            overwrite(&directory, written[1].span.start, &length.to_le_bytes());
            assert_eq!(read::<Sim>(&directory, None).unwrap(), written[..1]);
        });
    }
}

#[test]
fn a_record_copied_to_the_end_of_the_log_is_not_read_again() {
    simulate(0, |directory| {
        let written = fill(&directory, "", &[16, 16]);
        let end = written[1].span.end;
        overwrite(&directory, end, &peek(&directory, written[1].span.start, 40));
        assert_eq!(read::<Sim>(&directory, None).unwrap(), written);
        assert_eq!(read::<Sim>(&directory, Some(end)).unwrap(), []);
    });
}

#[test]
fn a_newer_format_is_an_error_and_not_an_end() {
    for page in [0, 8192] {
        simulate(0, move |directory| {
            fill(&directory, "", &[10, 20_000]);
            overwrite(&directory, Lsn(START.0 + page + 4), &(FORMAT_VERSION + 1).to_le_bytes());
            let error = refusal(&directory, "");
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains("format version 3"), "{error}");
        });
    }
}

#[test]
fn a_log_that_cannot_be_understood_is_not_erased() {
    simulate(0, |directory| {
        fill(&directory, "", &[10]);
        let error = refusal(&directory, "segment_size=1MiB").to_string();
        assert!(error.contains("segments of 64KiB, but wal.segment_size is 1MiB"), "{error}");
        overwrite(&directory, Lsn(START.0 + 16), &[8]);
        assert!(refusal(&directory, "").to_string().contains("damaged"));
    });
}

#[test]
fn other_files_are_left_alone() {
    simulate(0, |directory| {
        let strangers = ["5.wal", "FFFFFFFFFFFFFFFF.wal", "notes"];
        for name in strangers {
            directory.open(name, OpenOptions::default().create(true)).unwrap();
        }
        let written = [fill(&directory, "", &[10]), fill(&directory, "", &[10])].concat();
        assert_eq!(read::<Sim>(&directory, None).unwrap(), written);
        assert_eq!(directory.list().unwrap()[3..], strangers);
    });
}

/// Version 2 is a promise. The expected bytes are laid out here from the manual.
#[test]
fn the_stored_bytes_are_as_documented() {
    let bytes = simulate(0, |directory| {
        let mut session = open::<Sim>(&directory, "").session().unwrap();
        session.insert(7, 42, &[b"abc"]).unwrap();
        session.insert(9, 43, &[]).unwrap();
        session.flush_all().unwrap();
        peek(&directory, START, 104)
    });
    let identity = &bytes[24..32];
    let checksum = |parts: &[&[u8]]| crc32c::crc32c(&parts.concat()).to_le_bytes();
    let page = [b"FLOG\x02\0\0\0", &START.0.to_le_bytes()[..], &[0; 4]].concat();
    let long = [identity, &65_536u32.to_le_bytes(), &8_192u32.to_le_bytes()].concat();
    let record = |start: u64, previous: u64, kind: u8, xid: u8, body: &[u8]| {
        let lengths = [24 + body.len() as u8, 0, 0, 0, xid, 0, 0, 0];
        let link = ((previous / 8) as u16).to_le_bytes();
        let tail = [kind, 2, link[0], link[1]];
        let sum = checksum(&[body, &lengths, &[0; 8], &tail, &start.to_le_bytes(), identity]);
        // Nothing was durable before the one flush.
        let distance = (start + 8 - START.0) / 8;
        let bits = (start + 8) ^ distance << 40;
        let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        let mark = (bits | 1 << 63) >> 24 << 24 | distance;
        [&lengths[..], &mark.to_le_bytes(), &tail, &sum, body].concat()
    };
    let first = record(START.0 + 40, 0, 7, 42, b"abc");
    let second = record(START.0 + 72, START.0 + 40, 9, 43, b"");
    let expected =
        [&page[..], &checksum(&[&page, &long]), &long, &first, &[0; 5], &second, &[0; 8]];
    assert_eq!(bytes, expected.concat());
}
