//! Once a sync has failed, nothing that it covered or that came later is acknowledged.

use flushlab_platform::{Nanos, Threads};
use flushlab_sim::{Fault, Sim, Volume};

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
