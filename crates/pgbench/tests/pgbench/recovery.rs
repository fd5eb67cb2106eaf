//! Recovery from states that random crashes don't make, or make too rarely.

use std::io;

use flushlab_engine::{Recovery, Strategies};
use flushlab_pgbench::{Contents, Course, Plan, Server, Transfer};
use flushlab_platform::{Directory, File, Nanos, OpenOptions, Semaphore, Source, Threads};
use flushlab_sim::{Disks, Outcome, Sim, Simulation};

use crate::{hardware, simulation};

const TINY: &str = "run.shrink=1 workload.accounts=300 workload.protocol=prepared buffers.size=128KiB \
    wal.segment_size=64KiB checkpoint.min_wal_size=128KiB checkpoint.max_wal_size=16MiB";
const TRANSFERS: u64 = 20;

fn tiny_plan(settings: &str) -> Box<Plan> {
    let settings = crate::settings(&format!("{TINY} {settings}"));
    Box::new(Plan::of_transfers(&settings, hardware(&settings), false).unwrap())
}

/// What a power cut leaves after some transfers, all on the first page of accounts.
fn crashed(settings: &str) -> Disks {
    let plan = tiny_plan(settings);
    let outcome = simulation("").run(|volumes| {
        let mut server = Server::<Sim>::create(*plan, &Strategies::built_in(), volumes).unwrap();
        let done = <Sim as Threads>::Semaphore::new();
        server.start(move |client| {
            for id in 0..TRANSFERS {
                let transfer =
                    Transfer { id, account: id as u32 + 1, teller: 1, branch: 1, delta: 7 };
                client.transfer(
                    &transfer,
                    Course { has_savepoints: id % 2 == 0, ..Course::default() },
                )?;
            }
            done.post();
            Ok(())
        });
        done.wait();
    });
    outcome.result.unwrap();
    outcome.disks
}

type Recovered = io::Result<(Recovery, Contents)>;

fn recover_on(simulation: Simulation, disks: Disks, settings: &str) -> Outcome<Recovered> {
    let plan = tiny_plan(settings);
    simulation.disks(disks).run(|volumes| {
        let (server, recovery) = Server::<Sim>::recover(*plan, &Strategies::built_in(), volumes)?;
        Ok((recovery, server.contents()?))
    })
}

fn recover(disks: Disks, settings: &str) -> Result<(Recovery, Contents), String> {
    let result = recover_on(simulation(""), disks, settings).result;
    result.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

/// Overwrites some bytes of a file on either device.
fn damaged(disks: Disks, name: &'static str, offset: u64, bytes: &'static [u8]) -> Disks {
    let outcome = simulation("").disks(disks).run(move |volumes| {
        let folder = if name.ends_with(".wal") { volumes.wal } else { volumes.data };
        let file = folder.open(name, OpenOptions::default())?;
        file.write_at(offset, Source::Slice(bytes)).and_then(|()| file.sync_all())
    });
    outcome.result.unwrap().unwrap();
    outcome.disks
}

#[test]
fn a_power_cut_anywhere_in_recovery_changes_nothing() {
    let disks = crashed("");
    let whole = recover_on(simulation(""), disks.clone(), "");
    let (recovery, contents) = whole.result.unwrap().unwrap();
    assert_eq!((recovery.commits, contents.history.len() as u64), (TRANSFERS, TRANSFERS));
    assert_eq!(contents.balances[2][0].amount, 7 * TRANSFERS as i32);

    let mut finished = 0;
    for step in 0..60 {
        let cut = Nanos(whole.statistics.elapsed.0 * step / 50);
        let cut = simulation("").seed(step).torn(true).power_cut_at(cut);
        let (again, found) = recover(recover_on(cut, disks.clone(), "").disks, "").unwrap();
        assert_eq!(found, contents, "step {step}");
        finished += u64::from(again.commits == 0);
    }
    assert!((1..30).contains(&finished), "{finished} got as far as their checkpoint");
}

#[test]
fn a_torn_page_is_repaired_by_its_image_or_else_refused_by_its_checksum() {
    let torn =
        |settings| recover(damaged(crashed(settings), "accounts", 4096, &[0xa5; 512]), settings);
    let (recovery, contents) = torn("buffers.checksums=on").unwrap();
    assert_eq!((recovery.repaired_pages, contents), (1, recover(crashed(""), "").unwrap().1));

    let error = torn("buffers.checksums=on wal.full_page_writes=off").unwrap_err();
    assert!(error.contains("accounts: block 0 fails its checksum"), "{error}");
}

#[test]
fn a_database_keeps_the_checksums_that_it_was_made_with() {
    let expected = recover(crashed(""), "").unwrap().1;
    for (made, opened) in [("off", "on"), ("on", "off")] {
        let disks = crashed(&format!("buffers.checksums={made}"));
        assert_eq!(recover(disks, &format!("buffers.checksums={opened}")).unwrap().1, expected);
    }
}

/// Recovery reads only the commit log's last page, so the first reader of a row meets the damage.
#[test]
fn damage_to_an_older_page_of_the_commit_log_keeps_its_type() {
    let settings = "workload.first_xid=32760";
    let checkpointed = recover_on(simulation(""), crashed(settings), settings).disks;
    let last_word = 8192 - 8;
    let disks = damaged(checkpointed, "xact-v2-0000", last_word, &[0; 8]);
    let error = recover_on(simulation(""), disks, settings).result.unwrap().unwrap_err();
    let damage = flushlab_clog::Damage::of(&error).unwrap_or_else(|| panic!("{error}"));
    assert_eq!((&damage.file[..], damage.offset), ("xact-v2-0000", last_word));
}

#[test]
fn unlogged_tables_come_back_as_they_were_loaded() {
    let disks = damaged(crashed("workload.logged=off"), "accounts", 0, &[0xa5; 512]);
    let (_, contents) = recover(disks, "workload.logged=off").unwrap();
    assert_eq!(contents.balances.each_ref().map(Vec::len), [300, 10, 1]);
    assert!(
        contents.history.is_empty() && contents.balances.concat().iter().all(|row| row.amount == 0)
    );
}

#[test]
fn refuses_what_it_cannot_trust() {
    let disks = crashed("");
    let checkpointed = recover_on(simulation(""), disks.clone(), "").disks;
    let untouched_page = 2 * 8192;
    for (disks, settings, expected) in [
        (Disks::default(), "", "control: "),
        (damaged(disks.clone(), "control", 4, &[3]), "", "control: the database is in format 3"),
        (damaged(disks.clone(), "control", 9, &[0xff]), "", "control: the file is damaged"),
        (
            damaged(disks.clone(), "accounts", untouched_page + 18, &[2]),
            "",
            "block 2 is in format 2",
        ),
        (disks.clone(), "workload.accounts=301", "made with another workload.accounts"),
        (disks, "wal.segment_size=128KiB", "segment"),
        (
            damaged(checkpointed, "0000000000000001.wal", 100, &[0xff; 8]),
            "",
            "(0000000000000001.wal, offset ",
        ),
    ] {
        let error = recover(disks, settings).map(drop).expect_err(expected);
        assert!(error.contains(expected), "{error}");
    }
}
