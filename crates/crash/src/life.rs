//! One database, from its creation through its crashes, and the verdict on each.

use std::collections::BTreeSet;

use flushlab_engine::{Activity, Recovery};
use flushlab_pgbench::Contents;
use flushlab_platform::Nanos;
use rand::{RngExt, SeedableRng};

use crate::Random;
use crate::boot::{Boot, Event, Stop};
use crate::checker::{Checker, Finding};
use crate::config::MayLose;
use crate::summary::{Failure, Summary};

/// A machine that keeps one database's files from boot to boot.
pub(crate) trait Rig {
    /// Gives `boot` its load, runs it, and ends it as `fate` says.
    fn boot(&mut self, boot: Boot, fate: Fate, random: &mut Random) -> Aftermath;

    /// Whether this life ends with a flipped bit.
    fn flips_a_bit(&self, _random: &mut Random) -> bool {
        false
    }

    /// Damages the log in a copy of what the last boot left, and checks that this is refused and can
    /// be salvaged. Returns the counter of the damage, if it did any.
    fn damage_log(
        &self,
        _aftermath: &Aftermath,
        _random: &mut Random,
    ) -> Result<Option<&'static str>, String> {
        Ok(None)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It only recovers and is read.
    Survive,
    Crash,
    /// A device flips a bit before the crash.
    CrashAfterFlip,
}

/// All that is known of one boot.
#[derive(Default)]
pub(crate) struct Aftermath {
    pub events: Vec<Event>,
    /// On the events' clock. If it is unknown, the last event stands in.
    pub ended_at: Option<Nanos>,
    /// The counter of the fault that struck.
    pub fault: Option<&'static str>,
    /// Whether that fault is one that the engine may give up on.
    pub may_stop: bool,
    pub sync_failed_at: Option<Nanos>,
    pub exposure: Exposure,
}

/// The places on a faulty device in which a flipped bit can go unnoticed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exposure {
    /// The log, in its last flush.
    pub log: bool,
    /// Tables whose pages have no checksums.
    pub unchecked_tables: bool,
}

/// Takes a new database through `crashes` crashes, or to its first failure.
pub(crate) fn live(rig: &mut impl Rig, may_lose: MayLose, seed: u64, crashes: u64) -> Summary {
    let mut random = Random::seed_from_u64(seed);
    let mut life = Life { may_lose, checker: None, summary: Summary::default() };
    life.summary.seeds = 1;
    let flips = rig.flips_a_bit(&mut random);
    // The damage is done to a copy, so it has numbers of its own and leaves the life as it is.
    let mut damage_random = Random::seed_from_u64(seed.rotate_left(32));
    let mut damage_from = Some(damage_random.random_range(0..crashes.max(1)));
    for number in 0..=crashes {
        let last = if flips { Fate::CrashAfterFlip } else { Fate::Survive };
        let aftermath =
            boot(rig, number, if number < crashes { Fate::Crash } else { last }, &mut random);
        let mut verdict = life.judge(&aftermath, number < crashes);
        if verdict.is_ok() && number < crashes && damage_from.is_some_and(|from| number >= from) {
            verdict = rig.damage_log(&aftermath, &mut damage_random).map(|counter| {
                if let Some(counter) = counter {
                    life.summary.cover(counter, 1);
                    damage_from = None;
                }
            });
        }
        if verdict.is_ok() && number == crashes && aftermath.fault.is_some() {
            verdict =
                life.judge_flip(&aftermath, &boot(rig, number + 1, Fate::Survive, &mut random));
        }
        if let Err(cause) = verdict {
            let crash = life.summary.crashes;
            life.summary.failed_seeds = 1;
            life.summary.failures.push(Failure {
                seed,
                crashes,
                crash,
                cause,
                ..Failure::default()
            });
            break;
        }
    }
    life.summary
}

fn boot(rig: &mut impl Rig, number: u64, fate: Fate, random: &mut Random) -> Aftermath {
    let (seed, holds_snapshot) = (random.random(), random.random_ratio(1, 16));
    rig.boot(Boot { number, seed, holds_snapshot, load: None }, fate, random)
}

impl Aftermath {
    fn stop(&self) -> Option<&Stop> {
        self.events
            .iter()
            .find_map(|event| if let Event::Stopped(stop) = event { Some(stop) } else { None })
    }

    fn contents(&self) -> Option<&Contents> {
        self.events
            .iter()
            .find_map(|event| if let Event::Read(rows) = event { Some(rows) } else { None })
    }

    /// When each transfer was acknowledged.
    fn acknowledgements(&self) -> impl Iterator<Item = (u64, Nanos)> {
        self.events.iter().filter_map(|event| match *event {
            Event::Acknowledged { id, at_ns } => Some((id, Nanos(at_ns))),
            _ => None,
        })
    }

    /// The transfers that were acknowledged before another acknowledged one began. None of them is in
    /// the log's last flush.
    fn before_last_flush(&self) -> BTreeSet<u64> {
        let acknowledged: BTreeSet<_> = self.acknowledgements().map(|(id, _)| id).collect();
        let beginnings = self.events.iter().filter_map(|event| match event {
            Event::Begun { transfer, at_ns, .. } if acknowledged.contains(&transfer.id) => {
                Some(*at_ns)
            }
            _ => None,
        });
        let latest = Nanos(beginnings.max().unwrap_or(0));
        self.acknowledgements().filter(|&(_, at)| at <= latest).map(|(id, _)| id).collect()
    }

    /// A commit that was durable before the failure may still get its answer. No later one may.
    fn acknowledged_after_failed_sync(&self) -> usize {
        let Some(failed_at) = self.sync_failed_at else { return 0 };
        let later = self.events.iter().filter_map(|event| match event {
            Event::Begun { transfer, at_ns, .. } if *at_ns > failed_at.0 => Some(transfer.id),
            _ => None,
        });
        let later: BTreeSet<_> = later.collect();
        self.acknowledgements().filter(|(id, _)| later.contains(id)).count()
    }
}

struct Life {
    may_lose: MayLose,
    /// `None` until the new database has been read.
    checker: Option<Checker>,
    summary: Summary,
}

impl Life {
    /// Judges what a boot found, which settles the crashes before it, and then what it did.
    fn judge(&mut self, aftermath: &Aftermath, crashes: bool) -> Result<(), String> {
        if let Some(contents) = aftermath.contents() {
            let is_new = self.checker.is_none();
            let finding =
                self.checker.get_or_insert_with(|| Checker::new(contents)).check(contents);
            self.summary.recoveries_checked += u64::from(!is_new);
            self.weigh(finding)?;
        }
        match aftermath.stop() {
            None => {}
            Some(Stop::Refused(_)) if aftermath.may_stop => {
                self.summary.cover("stops after a fault", 1)
            }
            Some(Stop::Refused(cause)) => {
                return Err(self.corrupt(&format!("the engine gave up: {cause}")));
            }
            Some(Stop::Unreadable(cause) | Stop::Broken(cause)) => return Err(self.corrupt(cause)),
        }
        self.note(aftermath, crashes);
        match aftermath.acknowledged_after_failed_sync() {
            0 => Ok(()),
            count => Err(format!("commits were acknowledged after a sync had failed: {count}")),
        }
    }

    fn weigh(&mut self, finding: Finding) -> Result<(), String> {
        let Finding { lost, oldest_lost, lost_again, corruption } = finding;
        let summary = &mut self.summary;
        summary.commits_lost += lost + lost_again;
        summary.recoveries_with_loss += u64::from(lost + lost_again > 0);
        summary.oldest_lost_ns = summary.oldest_lost_ns.max(oldest_lost.0);
        if let Some(cause) = corruption {
            return Err(self.corrupt(&cause));
        }
        let owed = match self.may_lose {
            MayLose::Nothing => lost + lost_again,
            MayLose::Recent => lost_again,
            MayLose::All => 0,
        };
        if owed > 0 { Err(format!("acknowledged commits are lost: {owed}")) } else { Ok(()) }
    }

    fn corrupt(&mut self, cause: &str) -> String {
        if self.summary.crashes == 0 {
            return cause.to_owned();
        }
        self.summary.databases_corrupted += 1;
        format!("the database is corrupt: {cause}")
    }

    /// Nothing here keeps a second copy, so a bit that flips in the boot `flipped` may lose data. The
    /// next boot must notice that, wherever the bit's [`Exposure`] does not excuse it.
    fn judge_flip(&mut self, flipped: &Aftermath, aftermath: &Aftermath) -> Result<(), String> {
        let finding = aftermath.contents().zip(self.checker.as_mut());
        let is_harmless =
            finding.map(|(contents, checker)| checker.check(contents)).is_some_and(|found| {
                let is_allowed = self.may_lose != MayLose::Nothing;
                found.corruption.is_none() && (is_allowed || found.lost + found.lost_again == 0)
            });
        let mut lost_earlier = flipped.before_last_flush();
        for row in aftermath.contents().iter().flat_map(|contents| &contents.history) {
            lost_earlier.remove(&row.id);
        }
        // Rows that can't be read don't tell what is lost.
        let fits_last_flush = lost_earlier.is_empty()
            || self.may_lose != MayLose::Nothing
            || aftermath.contents().is_none();
        let flips = &mut self.summary.flipped_bits;
        match aftermath.stop() {
            Some(Stop::Broken(cause)) => return Err(format!("after a flipped bit, {cause}")),
            Some(Stop::Refused(_)) => flips.refused += 1,
            _ if is_harmless => flips.harmless += 1,
            _ if flipped.exposure.unchecked_tables => {
                flips.unnoticed += 1;
                flips.unnoticed_without_checksums += 1;
            }
            _ if flipped.exposure.log && fits_last_flush => flips.unnoticed += 1,
            Some(Stop::Unreadable(cause)) => {
                return Err(format!("a flipped bit was not told as damage: {cause}"));
            }
            None => {
                return Err("a flipped bit went unnoticed outside the log's last flush".to_owned());
            }
        }
        Ok(())
    }

    /// Tells the checker what the clients were told, and counts what the boot went through.
    fn note(&mut self, aftermath: &Aftermath, crashes: bool) {
        let last = aftermath.acknowledgements().map(|(_, at)| at).max();
        let end = aftermath.ended_at.or(last).unwrap_or(Nanos::ZERO);
        let (mut activity, mut has_recovered) = (Activity::default(), self.summary.crashes == 0);
        for event in &aftermath.events {
            match (event, &mut self.checker) {
                (&Event::Begun { transfer, settles, .. }, Some(checker)) => {
                    checker.begin(transfer, settles)
                }
                (&Event::Acknowledged { id, at_ns }, Some(checker)) => {
                    checker.acknowledge(id, end.saturating_sub(Nanos(at_ns)));
                }
                (&Event::Progress(latest), _) => activity = latest,
                (Event::Recovered { recovery, .. }, _) => {
                    has_recovered = true;
                    self.note_recovery(recovery);
                }
                _ => {}
            }
        }
        if !crashes {
            return;
        }
        let summary = &mut self.summary;
        summary.crashes += 1;
        summary.commits_acknowledged += aftermath.acknowledgements().count() as u64;
        summary.cover("crashes during recovery", u64::from(!has_recovered));
        summary.cover("crashes during a checkpoint", activity.is_checkpointing.into());
        summary.cover("checkpoints under load", activity.checkpoints);
        summary.cover("vacuums under load", activity.vacuums);
        summary.cover("segments created", activity.segments_created);
        summary.cover("segments recycled", activity.segments_recycled);
        summary.cover("dirty pages evicted", activity.pages_evicted);
        aftermath.fault.into_iter().for_each(|fault| summary.cover(fault, 1));
        aftermath.sync_failed_at.into_iter().for_each(|_| summary.cover("failed syncs", 1));
    }

    fn note_recovery(&mut self, recovery: &Recovery) {
        let summary = &mut self.summary;
        summary.cover("records replayed", recovery.records);
        summary.cover("images restored", recovery.images);
        summary.cover("torn pages repaired", recovery.repaired_pages);
        summary.cover("index splits replayed", recovery.index_splits);
        summary.cover("removals of index leaves replayed", recovery.removed_leaves);
        summary.cover("deletes replayed", recovery.deletes);
        summary.cover("aborts replayed", recovery.aborts);
        summary.cover("vacuumed pages replayed", recovery.vacuumed_pages);
        summary.cover("clog pages replayed", recovery.clog_pages);
    }
}
