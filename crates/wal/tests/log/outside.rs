//! Strategies written as another crate would write them, and what the log does when they fail.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use flushlab_platform::{File, OpenOptions, Platform, Source};
use flushlab_settings::{Key, Section, Settings, section};
use flushlab_sim::Sim;
use flushlab_sync::SpinLock;
use flushlab_wal::path::{FileWriter, IoPath, Medium, Retention, SegmentFiles, Segments, Writer};
use flushlab_wal::protocol::{CommitProtocol, Committer, Flusher};
use flushlab_wal::{Lsn, Options, PAGE_SIZE, Setup, Strategies, Wal};

use crate::support::*;

section! {
    struct Failure in "wal.flaky" {
        /// How many writes and syncs succeed before one fails.
        after: u32 = "0";
    }
}

/// Files on which exactly one operation fails.
struct Flaky;

struct FlakyWriter<P: Platform>(FileWriter<P>, Arc<AtomicI64>);

impl IoPath for Flaky {
    fn name(&self) -> &str {
        "flaky"
    }

    fn keys(&self) -> Vec<Key> {
        Failure::keys()
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let files = SegmentFiles::open(setup)?;
        let countdown = Arc::new(AtomicI64::new(Failure::read(setup.settings).after.into()));
        Ok(Medium::buffered(files.clone(), move || {
            let writer = FileWriter::new(&files, OpenOptions::default(), File::sync_data);
            Ok(FlakyWriter(writer, Arc::clone(&countdown)))
        }))
    }
}

impl<P: Platform> FlakyWriter<P> {
    fn gamble(&self) -> io::Result<()> {
        if self.1.fetch_sub(1, Relaxed) == 0 {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }
}

impl<P: Platform> Writer for FlakyWriter<P> {
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()> {
        self.gamble().and_then(|()| self.0.submit_write(at, pages))
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        self.gamble().and_then(|()| self.0.submit_sync(range))
    }
}

/// A device with no files, on which nothing happens until completion.
struct Queued;

struct Device<P: Platform>(Arc<SpinLock<P, BTreeMap<Lsn, Vec<u8>>>>);

struct Queue<P: Platform>(Device<P>, Vec<(Lsn, Vec<u8>)>);

impl IoPath for Queued {
    fn name(&self) -> &str {
        "queued"
    }

    fn open<P: Platform>(&self, _: &Setup<'_, P>) -> io::Result<Medium> {
        let pages = Arc::new(SpinLock::<P, _>::new(BTreeMap::new()));
        let device = Device(Arc::clone(&pages));
        Ok(Medium::buffered(device, move || Ok(Queue(Device(Arc::clone(&pages)), Vec::new()))))
    }
}

impl<P: Platform> Writer for Queue<P> {
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()> {
        assert!(at.0 % SEGMENT + pages.size() as u64 <= SEGMENT);
        for offset in (0..pages.size()).step_by(PAGE_SIZE) {
            let mut page = vec![0; PAGE_SIZE];
            pages.copy_to(offset, &mut page);
            self.1.push((Lsn(at.0 + offset as u64), page));
        }
        Ok(())
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        assert_eq!(range.start.0 / SEGMENT, (range.end.0 - 1) / SEGMENT);
        Ok(())
    }

    fn complete(&mut self) -> io::Result<()> {
        self.0.0.lock().extend(self.1.drain(..));
        Ok(())
    }
}

impl<P: Platform> Segments for Device<P> {
    fn oldest(&self) -> io::Result<Option<Lsn>> {
        Ok(self.0.lock().keys().next().copied())
    }

    fn read(&self, at: Lsn, pages: &mut [u8]) -> io::Result<usize> {
        let stored = self.0.lock();
        Ok(stored
            .get(&at)
            .map_or(0, |page| (pages[..PAGE_SIZE].copy_from_slice(page), PAGE_SIZE).1))
    }

    fn truncate(&self, _: Lsn) -> io::Result<()> {
        Ok(())
    }

    fn retain(&self, retention: &Retention) -> io::Result<()> {
        self.0.lock().retain(|&page, _| page >= retention.needed_from);
        Ok(())
    }
}

/// Claims success without flushing.
struct Liar;

impl CommitProtocol for Liar {
    fn name(&self) -> &str {
        "liar"
    }

    fn open<P: Platform>(&self, _: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        Ok(Box::new(Self))
    }
}

impl<P: Platform> Committer<P> for Liar {
    fn flush(&self, _: &mut Flusher<'_, P>, _: Lsn) -> io::Result<()> {
        Ok(())
    }
}

fn strategies() -> Strategies<Sim> {
    let mut strategies = Strategies::built_in();
    strategies.register_path(Flaky).unwrap();
    strategies.register_path(Queued).unwrap();
    strategies.register_protocol(Liar).unwrap();
    strategies
}

fn open_outside(directory: &SimDirectory, changes: &str) -> Wal<Sim> {
    let options = Options::new(settings_for(&strategies(), changes));
    Wal::open(&strategies(), directory.clone(), options).unwrap()
}

#[test]
fn a_path_without_files_that_queues_its_work_loses_nothing() {
    for seed in 0..20 {
        simulate(seed, move |directory| {
            let wal = open_outside(&directory, &format!("io=queued fsync={}", seed % 2));
            let entries = backends(&wal, (5, true), |_, session| {
                let entries: Vec<_> =
                    (0..30).map(|xid| append(session, xid, any_size::<Sim>())).collect();
                session.commit(entries[29].span.end).unwrap();
                entries
            });
            assert_eq!(drain(wal.reader(None).unwrap()).unwrap(), in_order(entries.concat()));
        });
    }
}

#[test]
fn one_failure_stops_the_log_for_everybody_and_for_good() {
    for seed in 0..120 {
        simulate(seed, move |directory| {
            let protocol = PROTOCOLS[seed as usize % 3];
            let changes = format!("io=flaky flaky.after={} commit_protocol={protocol}", seed / 2);
            let wal = open_outside(&directory, &changes);
            let acknowledged = backends(&wal, (5, true), |_, session| {
                let mut acknowledged = Vec::new();
                loop {
                    let entry = try_append(session, 0, any_size::<Sim>());
                    match entry.and_then(|entry| session.commit(entry.span.end).map(|()| entry)) {
                        Ok(entry) => acknowledged.push(entry),
                        Err(error) if error.kind() == io::ErrorKind::StorageFull => break,
                        Err(error) => panic!("the cause was lost: {error}"),
                    }
                }
                acknowledged
            });
            let mut session = wal.session().unwrap();
            assert!(session.insert(0, 0, &[]).is_err() && session.flush_all().is_err());
            assert!(session.commit_async(wal.inserted()).is_err() && wal.run_writer().is_err());
            let found = read::<Sim>(&directory, None).unwrap();
            for entry in acknowledged.concat() {
                assert!(found.contains(&entry) && entry.span.end <= wal.flushed());
            }
        });
    }
}

#[test]
fn a_protocol_cannot_acknowledge_what_is_not_durable() {
    simulate(0, |directory| {
        let mut session = open_outside(&directory, "commit_protocol=liar").session().unwrap();
        let end = append(&mut session, 1, 10).span.end;
        assert!(session.commit(end).is_err());
    });
}

#[test]
fn names_and_keys_are_checked() {
    let mut strategies = strategies();
    assert_eq!(strategies.register_path(Queued).unwrap_err().key, "wal.io");
    assert_eq!(strategies.register_protocol(Liar).unwrap_err().key, "wal.commit_protocol");

    let unknown = Settings::default().set(&strategies.keys(), "wal.io", "tape").unwrap_err();
    assert!(unknown.cause.contains("flaky, queued"), "{unknown}");
    let elsewhere = Strategies::<Sim>::built_in().check(&settings_for(&strategies, "io=queued"));
    assert_eq!(elsewhere.unwrap_err().key, "wal.io");
    let uneven = strategies.check(&settings("segment_size=3MiB")).unwrap_err();
    assert_eq!(
        uneven.to_string(),
        "wal.segment_size: 3MiB is not a power of two; use 2MiB or 4MiB"
    );
    assert_eq!(strategies.check(&settings("io=open_datasync")), Ok(()));
}
