//! A database in format 1, which was killed under TPC-B between two checkpoints, opens whole.

use std::fs;
use std::path::Path;

use flushlab_engine::Strategies;
use flushlab_pgbench::{Contents, Course, Plan, Server, Transfer};
use flushlab_platform::{Directory, File, Nanos, OpenOptions, Semaphore, Source, Threads};
use flushlab_sim::{Disks, Outcome, Sim, Simulation};

use crate::{hardware, settings, simulation};

const MADE_WITH: &str = "run.shrink=1 workload.accounts=500 buffers.size=128KiB wal.segment_size=64KiB \
    checkpoint.min_wal_size=128KiB checkpoint.max_wal_size=16MiB";

fn stored() -> Disks {
    let outcome = simulation("").run(|volumes| {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1");
        for (folder, directory) in [("data", volumes.data), ("wal", volumes.wal)] {
            for entry in fs::read_dir(fixture.join(folder))? {
                let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
                let file =
                    directory.open(name.to_str().unwrap(), OpenOptions::default().create(true))?;
                file.write_at(0, Source::Slice(&fs::read(path)?))?;
                file.sync_all()?;
            }
            directory.sync()?;
        }
        std::io::Result::Ok(())
    });
    outcome.result.unwrap().unwrap();
    outcome.disks
}

/// Recovers, reads the rows, and then moves 1 to each of the first so many accounts.
fn boot(simulation: Simulation, disks: Disks, transfers: u32) -> Outcome<(u64, Contents)> {
    let settings = settings(MADE_WITH);
    let plan = Box::new(Plan::of_transfers(&settings, hardware(&settings), false).unwrap());
    simulation.disks(disks).run(move |volumes| {
        let (mut server, recovery) =
            Server::<Sim>::recover(*plan, &Strategies::built_in(), volumes).unwrap();
        let (contents, done) = (server.contents().unwrap(), <Sim as Threads>::Semaphore::new());
        server.start(move |client| {
            for account in 1..=transfers {
                let transfer =
                    Transfer { id: account.into(), account, teller: 1, branch: 1, delta: 1 };
                client.transfer(&transfer, Course::default())?;
            }
            done.post();
            Ok(())
        });
        done.wait();
        (recovery.commits, contents)
    })
}

#[track_caller]
fn assert_whole(contents: &Contents, transfers: usize) {
    assert_eq!(
        (contents.balances.each_ref().map(Vec::len), contents.history.len()),
        ([500, 10, 1], transfers)
    );
    for (table, rows) in contents.balances.iter().enumerate() {
        for row in rows {
            let own = contents
                .history
                .iter()
                .filter(|it| [it.account, it.teller, it.branch][table] == row.key);
            assert!(row.is_indexed && row.amount == own.map(|it| it.delta).sum::<i32>(), "{row:?}");
        }
    }
}

#[test]
fn it_opens_whole_and_is_continued() {
    let first = boot(simulation(""), stored(), 500);
    let (replayed, contents) = first.result.unwrap();
    assert_eq!(replayed, 327);
    assert_whole(&contents, 554);
    assert_whole(&boot(simulation(""), first.disks, 0).result.unwrap().1, 1054);
}

#[test]
fn a_power_cut_during_the_upgrade_changes_nothing() {
    let whole = boot(simulation(""), stored(), 0);
    for step in 0..30 {
        let cut = Nanos(whole.statistics.elapsed.0 * step / 30);
        let disks = boot(simulation("").seed(step).torn(true).power_cut_at(cut), stored(), 0).disks;
        assert_eq!(
            boot(simulation(""), disks, 0).result.unwrap().1,
            whole.result.as_ref().unwrap().1
        );
    }
}
