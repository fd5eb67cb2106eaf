//! Damage where the log was durable is refused, until a salvage sets it aside.

use flushlab_platform::{Directory, Nanos, Threads};
use flushlab_sim::{Disks, Sim};
use flushlab_wal::{Cause, Damage, Lsn, Options, Strategies, Wal};

use crate::support::*;

const START: Lsn = Lsn(SEGMENT);
const IN_PLACE: &str = "io=pmem pmem.emulate=on pmem.design=in-place";

fn paths() -> impl Iterator<Item = String> {
    let files = PATHS.into_iter().map(|path| format!("io={path}"));
    files.chain(["io=pmem pmem.emulate=on", IN_PLACE].map(String::from))
}

fn commit(directory: &SimDirectory, changes: &str, count: u32, size: usize) -> Vec<Entry> {
    let mut session = open::<Sim>(directory, changes).session().unwrap();
    let commit = |xid| {
        let entry = append(&mut session, xid, size);
        session.commit(entry.span.end).unwrap();
        entry
    };
    (1..=count).map(commit).collect()
}

fn segment(number: u64) -> Lsn {
    Lsn(number * SEGMENT)
}

/// What to do to a log of four segments, and the place and the cause that must be reported.
type Case = (Box<dyn Fn(&SimDirectory) + Send>, Lsn, Cause);

fn whole_segment_cases(number: u64) -> [Case; 6] {
    let start = segment(number);
    let keep = move |size| {
        Box::new(move |folder: &_| put_file(folder, &file_name(start), &peek(folder, start, size)))
    };
    let fill =
        move |byte, size| Box::new(move |folder: &_| overwrite(folder, start, &vec![byte; size]));
    let remove = move |folder: &SimDirectory| folder.remove(&file_name(start)).unwrap();
    [
        (fill(0, 512), start, Cause::BlankSegment),
        (fill(0, SEGMENT as usize), start, Cause::BlankSegment),
        (fill(0xFF, SEGMENT as usize), start, Cause::PageHeader),
        (keep(0), start, Cause::ShortSegment),
        (keep(8192 + 100), Lsn(start.0 + 8192), Cause::ShortSegment),
        (Box::new(remove), start, Cause::MissingSegment),
    ]
}

#[test]
fn a_spoilt_segment_is_refused_and_salvaged_be_it_the_first_or_the_last() {
    for (path, number) in paths().flat_map(|path| (1..=4).map(move |number| (path.clone(), number)))
    {
        for (index, (spoil, place, cause)) in whole_segment_cases(number).into_iter().enumerate() {
            let changes = format!("{path} init_zero={}", (index as u64 + number) % 2);
            simulate(0, move |directory| {
                let written = commit(&directory, &changes, 100, 2300);
                spoil(&directory);
                let before = all_files(&directory);
                let found = damage(&directory, &changes);
                let location = Some((file_name(place), place.0 % SEGMENT));
                assert_eq!((found.lsn, found.cause, found.location), (place, cause, location));

                let set_aside = salvage(&directory, &changes).unwrap();
                let intact = written.partition_point(|entry| entry.span.end <= place);
                let end = intact.checked_sub(1).map_or(START, |last| written[last].span.end);
                assert_eq!((set_aside.from, found.intact_until), (end, end));
                let later = written.iter().filter(|it| it.span.start >= segment(number + 1));
                assert!((later.count()..=100 - intact).contains(&(set_aside.records as usize)));
                if number < 4 {
                    let copy = &all_files(&directory)[&set_aside.file];
                    assert!(copy.ends_with(&before[&file_name(segment(4))]));
                }
                assert_eq!(salvage(&directory, &changes), None);
                let more = commit(&directory, &changes, 40, 2300);
                assert_eq!(
                    read::<Sim>(&directory, None).unwrap(),
                    [&written[..intact], &more].concat()
                );
            });
        }
    }
}

#[test]
fn every_bit_before_the_last_flush_is_guarded_in_a_log_of_one_page() {
    for changes in ["io=fdatasync", "io=mmap", IN_PLACE] {
        simulate(0, move |directory| {
            let written = commit(&directory, changes, 4, 13);
            for bit in 0..(written[2].span.end - START).0 * 8 {
                let at = Lsn(START.0 + bit / 8);
                flip(&directory, at, bit);
                let error = read::<Sim>(&directory, None).expect_err("the flip is noticed");
                let record = written.iter().rfind(|entry| entry.span.start <= at);
                let place = record.map_or(START, |entry| entry.span.start);
                assert_eq!(Damage::of(&error).map(|it| it.lsn), Some(place), "bit {bit}: {error}");
                flip(&directory, at, bit);
            }
        });
    }
}

#[test]
fn the_error_and_the_salvage_say_where_and_how_much() {
    simulate(0, |directory| {
        let written = commit(&directory, "", 1000, 200);
        flip(&directory, Lsn(written[2].span.start.0 + 100), 0);
        assert_eq!(
            damage(&directory, "").to_string(),
            "the log is damaged at 0/000101E8 (0000000000000001.wal, offset 488): the record fails \
             its checksum; restore it from a copy, or have Wal::salvage keep the records before \
             0/000101E8 and set the rest aside"
        );
        let set_aside = salvage(&directory, "").unwrap();
        assert_eq!((set_aside.records, &set_aside.file[..]), (998, "00000000000101E8-1.set-aside"));
        assert_eq!(
            set_aside.from.0 + set_aside.bytes.0,
            written[999].span.end.0.next_multiple_of(8192)
        );
    });
}

/// All were inserted before the first flush, so only the flusher can vouch for it.
#[test]
fn a_ring_vouches_for_every_flush_but_the_last() {
    for path in PATHS.into_iter().filter(|&path| path != "mmap") {
        simulate(0, move |directory| {
            let changes = format!("io={path} commit_protocol=serial");
            let mut session = open::<Sim>(&directory, &changes).session().unwrap();
            let written = [1, 2, 3].map(|xid| append(&mut session, xid, 50));
            written.iter().for_each(|entry| session.commit(entry.span.end).unwrap());
            flip(&directory, Lsn(written[1].span.start.0 + 30), 0);
            assert_eq!(damage(&directory, &changes).lsn, written[1].span.start);
        });
    }
}

#[test]
fn asynchronous_commits_are_guarded_once_the_writer_has_flushed_them() {
    for path in paths() {
        simulate(0, move |directory| {
            let changes = format!("{path} synchronous_commit=off writer_delay=1ms");
            let wal = open::<Sim>(&directory, &changes);
            let (_writer, mut session) = (start_writer(&wal, true), wal.session().unwrap());
            let written = [1, 2].map(|xid| {
                let entry = append(&mut session, xid, 50);
                session.commit(entry.span.end).unwrap();
                Sim::sleep(Nanos::millis(10));
                entry
            });
            flip(&directory, Lsn(written[0].span.start.0 + 30), 0);
            assert_eq!(damage(&directory, &changes).cause, Cause::RecordChecksum);
        });
    }
}

#[test]
fn the_oldest_segment_that_a_checkpoint_kept_may_not_go_missing() {
    simulate(0, |directory| {
        commit(&directory, "", 100, 2300);
        checkpoint(&mut open::<Sim>(&directory, "").session().unwrap(), 6, 8);
        commit(&directory, "", 60, 2300);
        directory.remove(&file_name(segment(4))).unwrap();
        assert_eq!(damage(&directory, "").cause, Cause::MissingSegment);
        assert_eq!(salvage(&directory, "").unwrap().from, segment(4));
        assert_eq!(open::<Sim>(&directory, "").inserted(), segment(4));
        let more = commit(&directory, "", 40, 2300);
        assert_eq!(read::<Sim>(&directory, None).unwrap(), more);
    });
}

/// A power cut can keep the rename of `N.next` to a segment, and lose the next such file.
#[test]
fn segments_are_guarded_when_the_upper_bound_is_lost() {
    for (spoil, place, cause) in whole_segment_cases(1) {
        simulate(0, move |directory| {
            let written = commit(&directory, "", 10, 2300);
            directory.remove("0000000000000002.next").unwrap();
            let mut unused = vec![0; SEGMENT as usize];
            unused[..8].copy_from_slice(&peek(&directory, START, 8));
            put_file(&directory, &file_name(segment(2)), &unused);
            assert_eq!(read::<Sim>(&directory, None).unwrap(), written);
            spoil(&directory);
            let found = damage(&directory, "");
            assert_eq!((found.lsn, found.cause), (place, cause));
        });
    }
}

/// The log ends with its segment, and the next one is blank, as version 1 preallocates it.
#[test]
fn no_power_cut_is_taken_for_damage_while_a_log_gets_its_bounds() {
    let unbounded = simulation(0).run(|volumes| {
        let written = commit(&volumes.wal, "fsync=off", 1, 8 * (8192 - 24) - 16 - 24);
        assert_eq!(written[0].span.end, segment(2));
        put_file(&volumes.wal, &file_name(START), &peek(&volumes.wal, START, SEGMENT as usize));
        put_file(&volumes.wal, &file_name(segment(2)), &[0; SEGMENT as usize]);
        written
    });
    let written = unbounded.result.unwrap();
    let reopen = |seed, cut| {
        let simulation = simulation(seed).disks(unbounded.disks.clone()).torn(true);
        simulation.power_cut_at(cut).run(|volumes| drop(open::<Sim>(&volumes.wal, "")))
    };
    let whole = reopen(0, Nanos::seconds(9)).statistics.elapsed;
    for step in 0..400 {
        let left = reopen(step, Nanos(whole.0 * step / 400)).disks;
        let found = simulation(step).disks(left).run(|volumes| read::<Sim>(&volumes.wal, None));
        assert_eq!(found.result.unwrap().unwrap(), written, "step {step}");
    }
}

#[test]
fn a_torn_tail_opens_by_itself_and_is_kept() {
    simulate(0, |directory| {
        let written = commit(&directory, "", 3, 50);
        assert_eq!(open::<Sim>(&directory, "").set_aside(), None);
        let mut session = open::<Sim>(&directory, "").session().unwrap();
        let tail = [4, 5, 6].map(|xid| append(&mut session, xid, 3000));
        session.flush_all().unwrap();
        overwrite(&directory, Lsn(START.0 + 1024), &[0; 512]);
        let set_aside = open::<Sim>(&directory, "").set_aside().cloned().unwrap();
        assert_eq!((set_aside.from, set_aside.records), (tail[0].span.start, 3));
        assert_eq!(read::<Sim>(&directory, None).unwrap(), written);
    });
}

#[test]
fn a_reader_reports_damage_that_comes_after_it_was_opened() {
    simulate(0, |directory| {
        let written = commit(&directory, "", 100, 2300);
        let reader = open::<Sim>(&directory, "").reader(None).unwrap();
        flip(&directory, Lsn(written[99].span.start.0 + 2), 0);
        assert_eq!(
            Damage::of(&drain(reader).unwrap_err()).unwrap().intact_until,
            written[98].span.end
        );
    });
}

#[test]
fn a_live_log_is_never_taken_for_a_damaged_one() {
    for path in ["fdatasync", "mmap"] {
        simulate(0, move |directory| {
            let wal = open::<Sim>(&directory, &format!("io={path}"));
            backends(&wal, (3, true), move |backend, session| {
                for xid in 0..150 {
                    if backend == 0 {
                        let error = read::<Sim>(&directory, None).err();
                        assert_eq!(error.as_ref().and_then(Damage::of), None);
                        continue;
                    }
                    let end = append(session, xid, 5000).span.end;
                    session.commit(end).unwrap();
                    if backend == 1 && xid % 10 == 0 {
                        checkpoint(session, 2, 4);
                    }
                }
            });
        });
    }
}

#[test]
fn a_power_cut_anywhere_in_a_salvage_loses_nothing_more() {
    let damaged = simulation(0).run(|volumes| {
        let written = commit(&volumes.wal, "", 100, 2300);
        flip(&volumes.wal, Lsn(written[40].span.start.0 + 9), 0);
        let files = all_files(&volumes.wal);
        files.iter().for_each(|(name, bytes)| put_file(&volumes.wal, name, bytes));
        (written, files[&file_name(segment(4))].clone())
    });
    let (written, last_segment) = damaged.result.unwrap();
    let attempt = |seed, cut, disks: Disks| {
        let simulation = simulation(seed).disks(disks).torn(true).power_cut_at(cut);
        simulation.run(|volumes| salvage(&volumes.wal, ""))
    };
    let whole = attempt(0, Nanos::seconds(9), damaged.disks.clone());
    for step in 0..200 {
        let cut = Nanos(whole.statistics.elapsed.0 * step / 200);
        let left = attempt(step, cut, damaged.disks.clone()).disks;
        let again = attempt(step, Nanos::seconds(9), left);
        let expected = whole.result.as_ref().unwrap().clone().unwrap();
        assert!(again.result.unwrap().is_none_or(|it| it == expected), "step {step}");
        let look = simulation(step).disks(again.disks);
        let look = look.run(|volumes| (read::<Sim>(&volumes.wal, None), all_files(&volumes.wal)));
        let (found, files) = look.result.unwrap();
        assert_eq!(found.unwrap(), written[..40], "step {step}");
        assert!(files[&expected.file].ends_with(&last_segment), "step {step}");
    }
}

/// The cuts fall in the load, and in the opening that erases what the last cut left.
#[test]
fn no_power_cut_is_taken_for_damage_with_or_without_syncs() {
    let pmem = "wal_device.persistent_memory=on wal_device.atomic_write=8B";
    let setups = [
        ("", "io=fdatasync commit_protocol=pipelined"),
        ("", "io=mmap"),
        ("", "io=userspace-nvme"),
    ];
    let setups =
        setups.into_iter().chain([(pmem, "io=pmem"), (pmem, "io=pmem pmem.design=in-place")]);
    for ((hardware, path), seed) in setups.flat_map(|setup| (0..40).map(move |seed| (setup, seed)))
    {
        let changes =
            format!("{path} fsync={} init_zero={} writer_delay=100us", seed % 2, seed / 2 % 2);
        let mut disks = Disks::default();
        for life in seed * 8..seed * 8 + 8 {
            let longest = Nanos::micros(if life % 2 == 0 { 6000 } else { 1500 });
            let cut = Nanos(u64::wrapping_mul(life, 0x9E37_79B9_7F4A_7C15) % longest.0);
            let simulation = simulation_of(machine(hardware), life).disks(disks).torn(true);
            let options = Options::new(settings(&changes));
            let outcome = simulation.power_cut_at(cut).run(|volumes| {
                let wal = Wal::<Sim>::open(&Strategies::built_in(), volumes.wal, options)?;
                let _writer = start_writer(&wal, true);
                backends(&wal, (3, true), |backend, session| {
                    loop {
                        let end = append(session, 0, any_size::<Sim>() % 30_000).span.end;
                        match Sim::random() % 8 {
                            0 if backend == 0 => _ = checkpoint(session, 2, 4),
                            0..6 => session.commit_async(end).unwrap(),
                            _ => session.commit(end).unwrap(),
                        }
                    }
                });
                std::io::Result::Ok(())
            });
            let was_cut = matches!(outcome.result, Err(flushlab_sim::SimError::PowerCut));
            assert!(was_cut, "{changes}, life {life}: {:?}", outcome.result);
            disks = outcome.disks;
        }
    }
}
