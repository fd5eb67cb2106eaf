//! Once a sync has failed, nothing that it covered or that came later is acknowledged.

use flushlab_native::Native;
use flushlab_platform::{Nanos, Threads};
use flushlab_sim::{Fault, Sim, Volume};
use flushlab_wal::{Options, Strategies, Wal};

use crate::support::*;

#[test]
fn nothing_is_acknowledged_that_a_failed_write_has_lost() {
    for (path, protocol) in PATHS.into_iter().flat_map(|path| PROTOCOLS.map(|each| (path, each))) {
        for seed in 0..12 {
            let changes = format!("io={path} commit_protocol={protocol}");
            let from = Nanos::micros(500 + 137 * seed);
            let simulation = simulation(seed).fault(Fault::FailedWrite, Volume::Wal, from);
            let outcome = simulation.run(move |volumes| {
                let wal = open::<Sim>(&volumes.wal, &changes);
                backends(&wal, (6, true), |_, session| {
                    let mut commit = || {
                        let entry = try_append(session, Sim::random() as u32, 700).ok()?;
                        session.commit(entry.span.end).ok().map(|()| entry)
                    };
                    let acknowledged: Vec<_> = std::iter::from_fn(&mut commit).take(500).collect();
                    assert!(acknowledged.len() < 500 && commit().is_none());
                    acknowledged
                })
            });
            let acknowledged = outcome.result.unwrap().concat();
            let restart = self::simulation(seed).disks(outcome.disks);
            let found =
                restart.run(|volumes| read::<Sim>(&volumes.wal, None)).result.unwrap().unwrap();
            let lost = acknowledged.iter().filter(|entry| !found.contains(entry)).count();
            assert_eq!(lost, 0, "seed {seed}, {path}, {protocol}");
        }
    }
}

#[test]
fn a_log_that_is_reopened_after_a_failed_sync_has_no_hole() {
    for (path, seed) in PATHS.into_iter().flat_map(|path| (0..6).map(move |seed| (path, seed))) {
        let from = Nanos::micros(900 + 137 * seed);
        let simulation = simulation(seed).fault(Fault::FailedWrite, Volume::Wal, from);
        let outcome = simulation.run(move |volumes| {
            let life = |commits| {
                let mut session =
                    open::<Sim>(&volumes.wal, &format!("io={path}")).session().unwrap();
                // A record of several pages leaves some that no later write covers.
                let commit = || {
                    let entry = try_append(&mut session, Sim::random() as u32, 20_000).ok()?;
                    session.commit(entry.span.end).ok().map(|()| entry)
                };
                Vec::from_iter(std::iter::from_fn(commit).take(commits))
            };
            let (before, after) = (life(200), life(3));
            assert!(before.len() < 200 && after.len() == 3);
            [before, after].concat()
        });
        let acknowledged = outcome.result.unwrap();
        let restart = self::simulation(seed).disks(outcome.disks);
        let found = restart.run(|volumes| read::<Sim>(&volumes.wal, None)).result.unwrap().unwrap();
        assert!(acknowledged.iter().all(|entry| found.contains(entry)), "seed {seed}, {path}");
    }
}

#[test]
fn a_live_log_cannot_be_opened_again() {
    natively(|folder| {
        let again = || {
            Wal::<Native>::open(&Strategies::built_in(), folder.clone(), Options::new(settings("")))
        };
        let session = again().unwrap().session().unwrap();
        assert_eq!(again().err().unwrap().kind(), std::io::ErrorKind::ResourceBusy);
        drop(session);
        again().unwrap();
    });
}
