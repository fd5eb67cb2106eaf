//! Damaging the log that a crash left, before its last flush, and checking from outside what follows.
//!
//! Every way of opening it must be refused, with no byte changed. A salvage, even one that a power
//! cut interrupts, must then leave the records before the damage, and keep the later ones in a file.

mod harm;
mod medium;

use std::error::Error;
use std::io;

use flushlab_engine::{Activity, Strategies};
use flushlab_pgbench::{Plan, Server};
use flushlab_platform::{Directory, Volumes};
use flushlab_settings::{Section, Settings};
use flushlab_sim::{Disks, Machine, Sim, SimError, Simulation};
use flushlab_wal::{Config, Damage, Options, PAGE_SIZE, Reader, Span, Wal};
use harm::Harm;
use medium::{Folder, Medium, read_file};
use rand::{RngExt, SeedableRng};

use crate::Random;

type Verdict<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// All that is needed to open one database.
#[derive(Clone)]
pub(crate) struct Subject {
    pub plan: Box<Plan>,
    pub strategies: Strategies<Sim>,
    pub settings: Settings,
}

#[derive(Clone, PartialEq, Eq)]
struct Record {
    span: Span,
    xid: u32,
    body: Vec<u8>,
}

impl Subject {
    /// `seen` is what the server said of itself before its crash left `disks`. Returns the counter
    /// of the damage, or `None` if the log had no place for the kind that was drawn.
    pub(crate) fn check(
        &self,
        machine: &Machine,
        disks: Disks,
        seen: Vec<Activity>,
        random: &mut Random,
    ) -> Result<Option<&'static str>, String> {
        let boot =
            |disks, seed| Simulation::new(machine.clone()).disks(disks).seed(seed).torn(true);
        let (subject, seed) = (self.clone(), random.random());
        let damaged = boot(disks, seed).run(move |volumes| subject.damage(&volumes, &seen, seed));
        let Some((records, harm)) = flatten(damaged.result)? else { return Ok(None) };
        let blame = |cause| format!("{}, at LSN {:#X}: {cause}", harm.counter, harm.range.start);

        let salvage = |simulation: Simulation| {
            let subject = self.clone();
            simulation.run(move |volumes| subject.salvage(&volumes.wal))
        };
        let whole = salvage(boot(damaged.disks.clone(), seed));
        flatten(whole.result).map_err(blame)?;
        let cut = whole.statistics.elapsed.scaled(random.random());
        let interrupted = salvage(boot(damaged.disks, seed).power_cut_at(cut)).disks;
        for disks in [whole.disks, interrupted] {
            let (subject, records, harm) = (self.clone(), records.clone(), harm.clone());
            let check = move |folder| subject.check_salvage(&folder, &records, &harm);
            flatten(boot(disks, seed).run(move |volumes| check(volumes.wal)).result)
                .map_err(blame)?;
        }
        Ok(Some(harm.counter))
    }

    /// Returns the log's records as they were, and what was done to them.
    fn damage(
        &self,
        volumes: &Volumes<Folder>,
        seen: &[Activity],
        seed: u64,
    ) -> Verdict<Option<(Vec<Record>, Harm)>> {
        // If the crash itself has spoilt the log, the next boot says so.
        let records = self.read(&volumes.wal).unwrap_or_default();
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(None) };
        // A flush is not the last if a record that was inserted after it has survived.
        let earlier = seen.iter().filter(|seen| seen.wal_inserted <= last.span.start.0);
        let flushed = earlier.map(|seen| seen.wal_flushed).max().unwrap_or(0);
        let ends = records.iter().map(|record| record.span.end.0);
        let Some(vouched) = ends.take_while(|&end| end <= flushed).last() else { return Ok(None) };

        let config = Config::read(&self.settings);
        let medium = Medium {
            folder: volumes.wal.clone(),
            segment_size: config.segment_size.0,
            is_namespace: config.io == "userspace-nvme",
        };
        let lsns = first.span.start.0..last.span.end.0;
        let segments = lsns.start / medium.segment_size..=lsns.end / medium.segment_size;
        let random = &mut Random::seed_from_u64(seed);
        let Some(harm) = Harm::inflict(&medium, lsns, vouched, random)? else { return Ok(None) };

        let before = medium.snapshot(volumes, segments.clone())?;
        let recover = || Server::recover(*self.plan.clone(), &self.strategies, volumes.clone());
        for (opener, result) in [
            ("Reader::open", self.reader(&volumes.wal).map(drop)),
            ("Wal::open", self.open(&volumes.wal).map(drop)),
            ("recovery", recover().map(drop)),
        ] {
            let fault = match result {
                Ok(()) => "went unnoticed".to_owned(),
                Err(error) if Damage::of(&error).is_some() => continue,
                Err(error) => format!("was not told as damage ({error})"),
            };
            let Harm { counter, range } = harm;
            return Err(
                format!("{counter}, at LSN {:#X}: it {fault} by {opener}", range.start).into()
            );
        }
        if medium.snapshot(volumes, segments)? != before {
            return Err(format!("{}: a refused opening changed the disks", harm.counter).into());
        }
        Ok(Some((records, harm)))
    }

    fn salvage(&self, folder: &Folder) -> Verdict<()> {
        Wal::salvage(&self.strategies.wal, folder.clone(), &self.settings)?;
        Ok(())
    }

    fn check_salvage(&self, folder: &Folder, records: &[Record], harm: &Harm) -> Verdict<()> {
        if self.reader(folder).is_err() {
            self.salvage(folder)?;
        }
        let wal = self.open(folder)?;
        let end = wal.inserted().0;
        let mut session = wal.session()?;
        let added = session.insert(0, 0, &[])?;
        session.flush(added.end)?;
        drop((session, wal));

        let mut kept = self.read(folder)?;
        let unharmed = records.partition_point(|record| record.span.end.0 <= harm.range.start);
        if kept.pop().is_none_or(|last| last.span != added) {
            return Err("the salvaged log cannot be continued".into());
        }
        if kept.len() < unharmed || !records.starts_with(&kept) {
            return Err(format!("a salvage did not keep the first {unharmed} records").into());
        }
        let names =
            folder.list()?.into_iter().filter(|name| name.starts_with(&format!("{end:016X}-")));
        let copies: Vec<_> =
            names.map(|name| read_file(folder, &name)).collect::<Result<_, _>>()?;
        let first = end - end % PAGE_SIZE as u64;
        let is_copied = |record: &Record| {
            let head = [(24 + record.body.len() as u32).to_le_bytes(), record.xid.to_le_bytes()];
            let offset = (record.span.start.0 - first) as usize;
            copies.iter().any(|copy| copy.get(offset..offset + 8) == Some(head.as_flattened()))
        };
        let mut later = records.iter().filter(|record| record.span.start.0 >= harm.range.end);
        if !later.all(is_copied) {
            return Err("a salvage did not set aside the records after the damage".into());
        }
        Ok(())
    }

    fn open(&self, folder: &Folder) -> io::Result<Wal<Sim>> {
        Wal::open(&self.strategies.wal, folder.clone(), Options::new(self.settings.clone()))
    }

    fn reader(&self, folder: &Folder) -> io::Result<Reader<Sim>> {
        Reader::open(&self.strategies.wal, folder.clone(), &self.settings, None)
    }

    fn read(&self, folder: &Folder) -> io::Result<Vec<Record>> {
        let (mut reader, mut records) = (self.reader(folder)?, Vec::new());
        while let Some(record) = reader.next_record()? {
            records.push(Record { span: record.span, xid: record.xid, body: record.body.to_vec() });
        }
        Ok(records)
    }
}

fn flatten<T>(result: Result<Verdict<T>, SimError>) -> Result<T, String> {
    result.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
