//! Files that are damaged, torn, or of an older version.

use std::io;

use flushlab_clog::Status::{Aborted, Committed, InProgress};
use flushlab_clog::{Clog, Damage, Options, Status, Strategies, Xid};
use flushlab_platform::{Directory, File, Nanos, OpenOptions, Source};
use flushlab_settings::Settings;
use flushlab_sim::{Disks, Machine, Sim, Simulation};

use crate::{Folder, aged, at, no_flush, open, settings, simulate};

const FILE: &str = "xact-v2-0000";

fn overwrite(folder: &Folder, name: &str, offset: u64, bytes: &[u8]) {
    let file = folder.open(name, OpenOptions::default().create(true)).unwrap();
    file.write_at(offset, Source::Slice(bytes)).unwrap();
    file.sync_all().and_then(|()| folder.sync()).unwrap();
}

fn recover(folder: &Folder, replay_from: Xid, next_xid: Xid) -> io::Result<Clog<Sim>> {
    let mut options = Options::new(settings(&[]));
    options.replay_from = Some(replay_from);
    options.next_xid = next_xid;
    Clog::open(&Strategies::built_in(), folder.clone(), options)
}

#[test]
fn a_changed_byte_or_a_zeroed_sector_is_refused_with_its_place() {
    for (offset, bytes) in [(8192 + 803, &[0x78][..]), (8192 + 512, &[0; 512])] {
        simulate(move |folder| {
            let mut session = aged::<Sim>(&folder, &[], at(3, 0)).session(0);
            overwrite(&folder, FILE, offset, bytes);
            assert_eq!(session.status(at(0, 9), &mut no_flush).unwrap(), Committed);
            let error = session.status(at(1, 9), &mut no_flush).unwrap_err();
            let damage = Damage::of(&error).unwrap();
            assert_eq!((&damage.file[..], damage.offset), (FILE, offset / 8 * 8));
        });
    }
}

#[test]
fn only_what_will_be_replayed_may_be_blank_or_missing() {
    simulate(|folder| {
        Clog::<Sim>::preload_committed(&folder, at(0, 4000)).unwrap();
        overwrite(&folder, FILE, 512, &[0; 512]);
        let refused_at = |replay_from| {
            let error = recover(&folder, at(0, replay_from), at(1, 7)).err()?;
            Some(Damage::of(&error).unwrap().offset)
        };
        assert_eq!([2048, 2049].map(refused_at), [None, Some(512)]);
        folder.remove(FILE).unwrap();
        assert_eq!([3, 4].map(refused_at), [None, Some(0)]);
    });
}

#[test]
fn a_write_that_is_torn_at_any_word_still_opens() {
    let mut hardware = Settings::default();
    hardware.set(&Machine::keys(), "hardware.data_device.atomic_write", "8B").unwrap();
    let machine = Machine::read(&hardware).unwrap();
    let xids = || (at(0, 5000).0..at(1, 9000).0).step_by(31).map(Xid);
    let mut torn = 0;
    for seed in 0..60 {
        let cut = Simulation::new(machine.clone()).seed(seed).torn(true);
        let first = cut.run(move |volumes| {
            Clog::<Sim>::preload_committed(&volumes.data, at(0, 5000)).unwrap();
            let mut options = Options::new(settings(&[]));
            options.next_xid = at(0, 5000);
            options.fsync = false;
            let clog = Clog::<Sim>::open(&Strategies::built_in(), volumes.data, options).unwrap();
            let mut session = clog.session(0);
            session.extend(at(1, 0), &mut no_flush).unwrap();
            xids().for_each(|xid| session.finish(xid, &[], Aborted, None, &mut no_flush).unwrap());
            session.checkpoint(&mut no_flush).unwrap();
        });
        let second = Simulation::new(machine.clone()).disks(first.disks).run(move |volumes| {
            let mut session = recover(&volumes.data, at(0, 5000), at(1, 9000)).unwrap().session(0);
            let mut status = |xid| session.status(xid, &mut no_flush).unwrap();
            assert_eq!(status(at(0, 4999)), Committed);
            xids().map(status).collect::<Vec<_>>()
        });
        let statuses = second.result.unwrap();
        assert!(!statuses.contains(&Committed));
        torn += u32::from(statuses.contains(&Aborted) && statuses.contains(&InProgress));
    }
    assert!(torn > 10, "only {torn} writes were torn");
}

#[test]
fn a_sub_committed_id_outlives_the_eviction_of_its_page() {
    simulate(|folder| {
        let clog = aged::<Sim>(&folder, &[("clog.buffers", "4")], at(9, 5));
        let mut session = clog.session(0);
        let (parent, child) = (at(9, 5), at(10, 0));
        session.extend(child, &mut no_flush).unwrap();
        session.set_parent(child, parent).unwrap();
        // The last page was never made, so the commit stops before it reaches the parent.
        session.finish(parent, &[child, at(20, 0)], Committed, None, &mut no_flush).unwrap_err();
        session.extend(at(11, 0), &mut no_flush).unwrap();
        (0..9).for_each(|page| _ = session.status(at(page, 9), &mut no_flush).unwrap());
        let misses = clog.counters().read_misses;
        assert_eq!(session.status(child, &mut no_flush).unwrap(), InProgress);
        assert_eq!(clog.counters().read_misses, misses + 2);
    });
}

/// Version 1 wrote the file. All before 32,700 committed, and the next 200 ids take turns.
#[test]
fn version_1_opens_whole_wherever_the_power_fails_in_its_upgrade() {
    const VERSION_1: &[u8] = include_bytes!("../version-1/xact-v1-0000");
    let expected = |xid: u32| match xid {
        ..32_700 => Committed,
        _ => [InProgress, Committed, Aborted][xid as usize % 3],
    };
    let statuses = |disks: Disks, cut: Nanos| {
        let simulation = Simulation::new(Machine::default()).disks(disks).seed(cut.0);
        simulation.torn(true).power_cut_at(cut).run(|volumes| {
            let mut session = open::<Sim>(&volumes.data, &[], Xid(32_900)).session(0);
            assert_eq!(volumes.data.list().unwrap(), [FILE]);
            let status = |xid| session.status(Xid(xid), &mut no_flush).unwrap();
            (32_000..32_900).map(status).collect::<Vec<Status>>()
        })
    };
    let old = Simulation::new(Machine::default())
        .run(|volumes| overwrite(&volumes.data, "xact-v1-0000", 0, VERSION_1));
    let whole = statuses(old.disks.clone(), Nanos::seconds(9)).statistics.elapsed;
    for step in 0..=40 {
        let left = statuses(old.disks.clone(), Nanos(whole.0 * step / 40)).disks;
        let found = statuses(left, Nanos::seconds(9)).result.unwrap();
        assert!(found.into_iter().eq((32_000..32_900).map(expected)), "step {step}");
    }
}
