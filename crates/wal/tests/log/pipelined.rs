//! What sets the pipelined protocol apart from PostgreSQL's.

use flushlab_platform::{Nanos, Threads};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};
use flushlab_wal::{Counters, events};

use crate::support::*;

struct Cost {
    elapsed: Nanos,
    /// Of all backends together.
    cpu: Nanos,
    syncing: Nanos,
    asleep: Nanos,
    log: Counters,
    device_bytes: u64,
}

/// 100 commits from each backend, on a device that takes this long over a write.
fn cost(changes: &str, count: u32, write_latency: &str) -> Cost {
    cost_with_thinking(changes, count, write_latency, Nanos::ZERO)
}

/// The same with a sleep before each commit, of this length on average.
fn cost_with_thinking(changes: &str, count: u32, write_latency: &str, thinking: Nanos) -> Cost {
    let mut machine = Settings::default();
    machine.set(&Machine::keys(), "hardware.wal_device.write_latency", write_latency).unwrap();
    let changes = format!("segment_size=1MiB init_zero=on buffers=1MiB {changes}");
    let outcome = Simulation::new(Machine::read(&machine).unwrap()).run(move |volumes| {
        let wal = open::<Sim>(&volumes.wal, &changes);
        let mut first = wal.session().unwrap();
        append(&mut first, 0, 0);
        first.flush_all().unwrap();
        let start = Sim::now();
        let used = backends(&wal, (count, true), move |_, session| {
            for xid in 0..100 {
                if thinking > Nanos::ZERO {
                    Sim::sleep(Nanos(Sim::random() % (2 * thinking.0)));
                }
                let end = append(session, xid, 100).span.end;
                session.commit(end).unwrap();
            }
            Sim::usage()
        });
        (Sim::now() - start, used, wal.counters())
    });
    let (elapsed, used, log) = outcome.result.unwrap();
    let sum = |of: fn(&flushlab_platform::Usage) -> Nanos| {
        Nanos(used.iter().map(|each| of(each).0).sum())
    };
    Cost {
        elapsed,
        cpu: sum(|usage| usage.cpu),
        syncing: sum(|usage| usage.waited(events::SYNC)),
        asleep: sum(|usage| usage.waited(events::WRITE_LOCK)),
        log,
        device_bytes: outcome.statistics.wal_device.bytes_written.saturating_sub(1 << 20),
    }
}

#[test]
fn syncs_overlap_up_to_the_depth() {
    let at_once = |depth: u32| {
        let changes =
            format!("commit_protocol=pipelined pipelined.gather=off pipelined.depth={depth}");
        let cost = cost(&changes, 24, "200us");
        cost.syncing.0 as f64 / cost.elapsed.0 as f64
    };
    assert!((0.9..=1.0).contains(&at_once(1)), "{}", at_once(1));
    assert!((1.2..=2.0).contains(&at_once(2)), "{}", at_once(2));
}

#[test]
fn only_those_who_are_durable_are_woken() {
    let [group, pipelined] = ["group", "pipelined pipelined.depth=1"]
        .map(|protocol| cost(&format!("commit_protocol={protocol}"), 48, "200us"));
    assert!(pipelined.cpu < group.cpu.scaled(0.8), "{} against {}", pipelined.cpu, group.cpu);
    assert!(pipelined.elapsed < group.elapsed && pipelined.log.syncs < 4800 / 10);
}

#[test]
fn followers_spin_through_flushes_that_are_shorter_than_the_limit() {
    let asleep = |limit| {
        cost(&format!("commit_protocol=pipelined fsync=off pipelined.spin_below={limit}"), 4, "9us")
            .asleep
    };
    assert!(asleep("15us") * 10 < asleep("0"), "{} against {}", asleep("15us"), asleep("0"));
}

#[test]
fn only_new_bytes_are_written() {
    let bytes =
        |protocol| cost(&format!("commit_protocol={protocol}"), 1, "9us").device_bytes as f64;
    assert!(bytes("pipelined") < 0.6 * bytes("group"));
}

fn with_and_without_gathering(thinking: Nanos) -> [Cost; 2] {
    ["on", "off"].map(|gather| {
        let changes =
            format!("commit_protocol=pipelined pipelined.depth=1 pipelined.gather={gather}");
        cost_with_thinking(&changes, 8, "200us", thinking)
    })
}

#[test]
fn committers_who_come_straight_back_share_every_flush() {
    let [with, without] = with_and_without_gathering(Nanos::ZERO);
    assert!(with.log.syncs < 115 && without.log.syncs > 160, "{:?} {:?}", with.log, without.log);
    assert!(with.elapsed < without.elapsed.scaled(0.75), "{} {}", with.elapsed, without.elapsed);
}

#[test]
fn a_leader_stops_waiting_for_committers_who_are_slow_to_come_back() {
    let [with, without] = with_and_without_gathering(Nanos::micros(600));
    assert!(with.elapsed < without.elapsed.scaled(1.03), "{} {}", with.elapsed, without.elapsed);
}

#[test]
fn a_follower_that_backs_off_leaves_the_flushes_to_one_core() {
    let [backing_off, eager] = ["100us", "0"].map(|backoff| {
        let changes = format!("commit_protocol=pipelined fsync=off pipelined.backoff={backoff}");
        cost(&changes, 2, "9us").log.writes
    });
    assert!(backing_off > 170 && eager < 130, "{backing_off} against {eager}");
}

/// A lost wake-up would be a deadlock, which the simulator reports.
#[test]
fn every_way_of_waiting_ends_under_many_schedules() {
    for seed in 0..96 {
        let on = |bit: u64| seed >> bit & 1;
        let changes = format!(
            "commit_protocol=pipelined io={} fsync={} pipelined.depth={} pipelined.backoff={}us \
             pipelined.spin_below={}us",
            ["fdatasync", "open-datasync"][on(0) as usize],
            on(1),
            1 + on(2) * 2,
            on(3) * 200,
            [0, 5, 250][seed as usize / 32],
        );
        let machine = machine(&format!("cpu.cores_per_socket={}", 1 + on(4) * 7));
        let run = simulation_of(machine, seed).run(move |volumes| {
            let wal = open::<Sim>(&volumes.wal, &changes);
            let entries = backends(&wal, (7, true), |_, session| {
                let commit = |xid| {
                    let entry = append(session, xid, any_size::<Sim>() % 9_000);
                    session.commit(entry.span.end).unwrap();
                    entry
                };
                Vec::from_iter((0..30).map(commit))
            });
            assert!(drain(wal.reader(None).unwrap()).unwrap() == in_order(entries.concat()));
        });
        run.result.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
