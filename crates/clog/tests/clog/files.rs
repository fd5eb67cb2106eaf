//! What is in the files, and what a restart makes of them.

use std::io::ErrorKind;

use flushlab_clog::Status::{Aborted, Committed, InProgress};
use flushlab_clog::{Clog, Options, Strategies, Xid, events};
use flushlab_platform::{Directory, Nanos, OpenOptions, Threads};
use flushlab_sim::{Machine, Sim, Simulation};

use crate::{aged, at, no_flush, open, settings, simulate};

#[test]
fn an_aged_log_is_committed_exactly_up_to_the_next_id() {
    let offsets = [at(0, 4), at(1, 0), at(1, 1), at(31, 32_767), at(32, 0), at(3000, 6)];
    for next in offsets.into_iter().chain([Xid(u32::MAX)]) {
        simulate(move |folder| {
            let mut session = aged::<Sim>(&folder, &[], next).session(0);
            let statuses = [Xid::FIRST, Xid(next.0 / 2), Xid(next.0 - 1), next]
                .map(|xid| session.status(xid, &mut no_flush).unwrap());
            assert_eq!(statuses, [Committed, Committed, Committed, InProgress], "{next}");
        });
    }
}

#[test]
fn opening_clears_the_ids_that_will_be_assigned_again() {
    simulate(|folder| {
        Clog::<Sim>::preload_committed(&folder, at(2, 0)).unwrap();
        let mut session = open::<Sim>(&folder, &[], Xid(70)).session(0);
        session.extend(at(1, 0), &mut no_flush).unwrap();
        let mut status = |xid| session.status(xid, &mut no_flush).unwrap();
        assert_eq!(status(Xid(69)), Committed);
        assert_eq!([Xid(70), Xid(96), at(0, 32_767), at(1, 9)].map(status), [InProgress; 4]);
    });
}

#[test]
fn a_checkpoint_survives_a_power_cut_whether_it_or_an_eviction_wrote_the_page() {
    let xids = || (30..40).map(|page| at(page, 0));
    let first = Simulation::new(Machine::default()).power_cut_at(Nanos::seconds(1));
    let first = first.run(move |volumes| {
        let mut session =
            open::<Sim>(&volumes.data, &[("clog.buffers", "4")], at(30, 0)).session(0);
        for xid in xids() {
            session.extend(xid, &mut no_flush).unwrap();
            session.finish(xid, &[], Aborted, None, &mut no_flush).unwrap();
        }
        session.checkpoint(&mut no_flush).unwrap();
        Sim::sleep(Nanos::seconds(2));
    });
    assert!(matches!(first.result, Err(flushlab_sim::SimError::PowerCut)));
    let second = Simulation::new(Machine::default()).disks(first.disks).run(move |volumes| {
        let mut session = open::<Sim>(&volumes.data, &[], at(39, 1)).session(0);
        xids().map(|xid| session.status(xid, &mut no_flush).unwrap()).collect::<Vec<_>>()
    });
    assert_eq!(second.result.unwrap(), [Aborted; 10]);
}

#[test]
fn nothing_is_synced_without_fsync() {
    let syncs = |fsync| {
        simulate(move |folder| {
            let mut options = Options::new(settings(&[]));
            options.fsync = fsync;
            let clog = Clog::<Sim>::open(&Strategies::built_in(), folder, options).unwrap();
            clog.session(0).checkpoint(&mut no_flush).unwrap();
            Sim::usage().waited(events::SLRU_SYNC) > Nanos::ZERO
        })
    };
    assert_eq!([true, false].map(syncs), [true, false]);
}

#[test]
fn truncation_spares_the_newest_file_and_other_peoples() {
    simulate(|folder| {
        folder.open("accounts", OpenOptions::default().create(true)).unwrap();
        let mut session = aged::<Sim>(&folder, &[], at(70, 1)).session(0);
        session.status(at(1, 0), &mut no_flush).unwrap();
        session.truncate(at(500, 0), &mut no_flush).unwrap();
        assert_eq!(folder.list().unwrap(), ["accounts", "xact-v2-0002"]);

        let error = session.status(at(1, 1), &mut no_flush).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().starts_with("no status for transaction 32769: xact-v2-0000: "));
        let error = session.status(at(71, 0), &mut no_flush).unwrap_err();
        assert!(error.to_string().ends_with("the file has no whole page at offset 57344"));
        assert_eq!(session.status(at(64, 0), &mut no_flush).unwrap(), Committed);
    });
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    simulate(|folder| {
        folder.open("xact-v3-0000", OpenOptions::default().create(true)).unwrap();
        let options = Options::new(settings(&[]));
        let error = Clog::<Sim>::open(&Strategies::built_in(), folder.clone(), options).err();
        assert_eq!(
            error.unwrap().to_string(),
            "xact-v3-0000: the commit log is in format 3, and this flushlab reads only up to format 2"
        );
        assert_eq!(folder.list().unwrap(), ["xact-v3-0000"]);
    });
}
