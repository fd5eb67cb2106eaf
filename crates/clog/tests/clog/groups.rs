//! Who joins a group, and what happens when a leader fails its followers.

use std::io;
use std::sync::OnceLock;

use flushlab_clog::Status::{Aborted, Committed};
use flushlab_clog::locking::{Locking, Pages, Setup, Update, Updater};
use flushlab_clog::{Clog, Options, Session, Strategies, Xid, events};
use flushlab_platform::{Join, Nanos, Platform, Threads};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, SimError, Simulation};
use flushlab_sync::Group;

use crate::{aged, at, no_flush, simulate, spawn};

const CROWD: usize = 8;
const GROUPS: (&str, &str) = ("clog.locking", "group-update");

/// Runs `body` on several threads, which call `meet` to go on at one instant.
fn crowd<T: Send + 'static>(clog: &Clog<Sim>, body: fn(&mut Session<Sim>, u32) -> T) -> Vec<T> {
    let start = |slot| {
        let mut session = clog.session(slot);
        spawn::<Sim, _>(format!("backend {slot}"), move || body(&mut session, slot as u32))
    };
    let threads: Vec<_> = (0..CROWD).map(start).collect();
    threads.into_iter().map(Join::join).collect()
}

fn meet() {
    Sim::sleep(Nanos::seconds(1) - Sim::now());
}

fn grouped(values: &'static [(&str, &str)], body: fn(&mut Session<Sim>, u32)) -> u64 {
    simulate(move |folder| {
        let clog = aged(&folder, values, at(20, 0));
        crowd(&clog, body);
        clog.counters().grouped_updates
    })
}

fn commit<const CHILDREN: u32>(session: &mut Session<Sim>, slot: u32) {
    let children: Vec<_> = (1..=CHILDREN).map(|child| at(20, slot * 100 + child)).collect();
    meet();
    session.finish(at(20, slot * 100), &children, Committed, None, &mut no_flush).unwrap();
}

#[test]
fn followers_sleep_under_their_own_event() {
    simulate(|folder| {
        let clog = aged(&folder, &[GROUPS], at(20, 0));
        let slept = crowd(&clog, |session, slot| {
            commit::<0>(session, slot);
            u64::from(Sim::usage().waited(events::XACT_GROUP_UPDATE) > Nanos::ZERO)
        });
        let counters = clog.counters();
        assert!(counters.grouped_updates > 0);
        assert_eq!((counters.updates, counters.grouped_updates), (8, slept.iter().sum()));
    });
}

#[test]
fn a_large_tree_stays_out_unless_the_limit_is_raised() {
    assert!(grouped(&[GROUPS], commit::<5>) > 0);
    assert_eq!(grouped(&[GROUPS], commit::<6>), 0);
    assert!(grouped(&[GROUPS, ("clog.group.most_subtransactions", "64")], commit::<6>) > 0);
}

#[test]
fn trying_the_lock_first_spares_a_lone_committer_the_list() {
    let time = |try_first| {
        simulate(move |folder| {
            let clog = aged(&folder, &[GROUPS, ("clog.group.try_first", try_first)], at(20, 0));
            commit::<0>(&mut clog.session(0), 0);
            Sim::now()
        })
    };
    assert!(time("on") < time("off"));
}

#[test]
fn a_rolled_back_savepoint_stays_out() {
    let roll_back = |session: &mut Session<Sim>, slot| {
        let (parent, child) = (at(20, slot * 2), at(20, slot * 2 + 1));
        session.set_parent(child, parent).unwrap();
        meet();
        session.finish(child, &[], Aborted, None, &mut no_flush).unwrap();
    };
    assert_eq!(grouped(&[GROUPS], roll_back), 0);
}

#[test]
fn a_group_is_for_one_page() {
    let own_page = |session: &mut Session<Sim>, slot| {
        session.status(at(slot, 9), &mut no_flush).unwrap();
        meet();
        session.finish(at(slot, 9), &[], Committed, None, &mut no_flush).unwrap();
    };
    assert_eq!(grouped(&[GROUPS], own_page), 0);
}

#[test]
fn every_follower_hears_of_its_leaders_error() {
    simulate(|folder| {
        let clog = aged(&folder, &[GROUPS], at(20, 0));
        let outcomes = crowd(&clog, |session, slot| {
            meet();
            let result = session.finish(at(99, slot), &[], Committed, None, &mut no_flush);
            (result.is_err(), Sim::usage().waited(events::XACT_GROUP_UPDATE) > Nanos::ZERO)
        });
        assert!(outcomes.iter().all(|&(failed, _)| failed));
        assert!(outcomes.iter().any(|&(_, followed)| followed));
    });
}

fn with_strategy(locking: impl Locking) -> (Strategies<Sim>, Options) {
    let (mut strategies, mut settings) = (Strategies::built_in(), Settings::default());
    let name = locking.name().to_owned();
    strategies.register(locking).unwrap();
    settings.set(&strategies.keys(), "clog.locking", &name).unwrap();
    (strategies, Options::new(settings))
}

/// Always starts with the lock of the first update's bank, as the leader of a mixed batch does.
#[derive(Default)]
struct FirstBank(OnceLock<Update>);

impl Locking for FirstBank {
    fn name(&self) -> &str {
        "first-bank"
    }

    fn is_banked(&self) -> bool {
        true
    }

    fn open<P: Platform>(&self, _: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        Ok(Box::new(Self::default()))
    }
}

impl<P: Platform> Updater<P> for FirstBank {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        pages.apply(&mut pages.lock(self.0.get_or_init(|| update.clone())), update)
    }
}

#[test]
fn a_leader_changes_banks_for_a_member_on_another_page() {
    let (strategies, options) = with_strategy(FirstBank::default());
    simulate(move |folder| {
        let mut session = Clog::open(&strategies, folder, options).unwrap().session(0);
        for xid in [Xid::FIRST, at(1, 0)] {
            session.extend(xid, &mut no_flush).unwrap();
            session.finish(xid, &[], Committed, None, &mut no_flush).unwrap();
            assert_eq!(session.status(xid, &mut no_flush).unwrap(), Committed);
        }
    });
}

/// A group update whose leader forgets to wake anybody.
struct Forgetful;

struct ForgetfulGroup<P: Platform>(Group<P>);

impl Locking for Forgetful {
    fn name(&self) -> &str {
        "forgetful"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        Ok(Box::new(ForgetfulGroup(Group::new(setup.sessions, events::XACT_GROUP_UPDATE))))
    }
}

impl<P: Platform> Updater<P> for ForgetfulGroup<P> {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        if let Some(leader) = self.0.join(update.session()) {
            P::sleep(Nanos::millis(1));
            let _never_woken = leader.detach();
        }
        pages.apply(&mut pages.lock(update), update)
    }
}

#[test]
fn a_lost_wake_up_is_a_stall_that_names_who_waits_for_what() {
    let (strategies, options) = with_strategy(Forgetful);
    let outcome = Simulation::new(Machine::default()).run(move |volumes| {
        let clog = Clog::open(&strategies, volumes.data, options).unwrap();
        crowd(&clog, |session, slot| {
            Sim::sleep(Nanos::micros(50 * u64::from(slot)));
            session.finish(Xid(3 + slot), &[], Committed, None, &mut no_flush).unwrap();
        });
    });
    let Err(SimError::Stalled(report)) = outcome.result else { panic!("no stall was reported") };
    let line = report.lines().find(|line| line.contains("IPC:XactGroupUpdate"));
    assert!(line.is_some_and(|line| line.contains("backend 1")), "{report}");
    assert!(!report.contains("backend 0"), "the leader has ended: {report}");
}
