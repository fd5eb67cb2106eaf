//! No acknowledged commit is lost, wherever the power fails.

use std::sync::mpsc;

use flushlab_platform::{Bytes, Nanos, Threads};
use flushlab_sim::{Disks, Machine, Sim, SimError};
use flushlab_wal::Lsn;

use crate::support::*;

enum Event {
    Acknowledged(Entry),
    /// A checkpoint is about to give up the log before this.
    Obsolete(Lsn),
}

/// Reopens the log and loads it until the power fails.
fn life(
    machine: &Machine,
    seed: u64,
    changes: String,
    disks: Option<Disks>,
    events: mpsc::Sender<Event>,
) -> Disks {
    let cut = Nanos(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) % Nanos::millis(40).0);
    let simulation = simulation_of(machine.clone(), seed).power_cut_at(cut).torn(true);
    let simulation =
        disks.into_iter().fold(simulation, |simulation, disks| simulation.disks(disks));
    let outcome = simulation.run(move |volumes| {
        let wal = open::<Sim>(&volumes.wal, &changes);
        let _writer = start_writer(&wal, true);
        backends(&wal, (4, true), move |backend, session| {
            loop {
                let entry = append(session, Sim::random() as u32, any_size::<Sim>());
                match Sim::random() % 32 {
                    0..8 if backend == 0 => {
                        let redo = session.begin_checkpoint();
                        events.send(Event::Obsolete(redo)).unwrap();
                        let limits = Bytes(2 * SEGMENT);
                        session.end_checkpoint(redo, limits..=limits * 3, 0.9).unwrap();
                    }
                    0..16 => session.commit_async(entry.span.end).unwrap(),
                    _ => {
                        session.commit(entry.span.end).unwrap();
                        events.send(Event::Acknowledged(entry)).unwrap();
                    }
                }
            }
        })
    });
    assert!(matches!(outcome.result, Err(SimError::PowerCut)), "seed {seed}: {:?}", outcome.result);
    outcome.disks
}

/// Returns how many acknowledged commits had to survive, and how many of them did not.
pub(crate) fn three_lives(machine: &Machine, seed: u64, changes: &str) -> (usize, usize) {
    let (sender, receiver) = mpsc::channel();
    let (mut disks, mut acknowledged, mut redo) = (None, Vec::new(), Lsn::ZERO);
    let (mut needed, mut lost) = (0, 0);
    for seed in seed * 3..seed * 3 + 3 {
        let left = life(machine, seed, changes.to_owned(), disks.take(), sender.clone());
        let outcome = simulation(seed).disks(left).run(|volumes| read::<Sim>(&volumes.wal, None));
        // An unreadable log is a loss even if it held no commit.
        let Ok(found) = outcome.result.unwrap() else { return (needed, 1) };
        disks = Some(outcome.disks);

        // A redo pointer that the log did not reach can have removed nothing.
        let end = found.last().map(|entry| entry.span.end);
        for event in receiver.try_iter() {
            match event {
                Event::Acknowledged(entry) => acknowledged.push(entry),
                Event::Obsolete(new) => redo = redo.max(new),
            }
        }
        let oldest = found.first().map_or(redo, |entry| entry.span.start.min(redo));
        acknowledged.retain(|entry| entry.span.start >= oldest);
        needed += acknowledged.len();
        lost += acknowledged.iter().filter(|entry| !found.contains(entry)).count();
        redo = end.map_or(redo, |end| redo.min(end));
        if lost > 0 {
            break;
        }
    }
    (needed, lost)
}

#[test]
fn acknowledged_commits_survive_on_every_path() {
    for (path, protocol) in PATHS.into_iter().flat_map(|path| PROTOCOLS.map(|each| (path, each))) {
        let mut checked = 0;
        for seed in 0..10 {
            let changes = format!(
                "io={path} commit_protocol={protocol} writer_delay=1ms recycle={} init_zero={} \
                 reservation={}",
                seed % 4 != 0,
                seed % 3 != 0,
                RESERVATIONS[seed as usize / 2 % 3],
            );
            let (needed, lost) = three_lives(&Machine::default(), seed, &changes);
            assert_eq!(lost, 0, "seed {seed}, {changes}");
            checked += needed;
        }
        assert!(checked > 60, "{path}, {protocol}: only {checked} commits were checked");
    }
}

/// Shows that the test above can fail.
#[test]
fn without_fsync_they_do_not() {
    for path in PATHS {
        assert!(
            three_lives(&Machine::default(), 1, &format!("io={path} fsync=off")).1 > 0,
            "{path}"
        );
    }
}
