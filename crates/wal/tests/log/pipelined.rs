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
    let mut machine = Settings::default();
    machine.set(&Machine::keys(), "hardware.wal_device.write_latency", write_latency).unwrap();
    let changes = format!("segment_size=1MiB init_zero=on buffers=1MiB {changes}");
    let outcome = Simulation::new(Machine::read(&machine).unwrap()).run(move |volumes| {
        let wal = open::<Sim>(&volumes.wal, &changes);
        let mut first = wal.session().unwrap();
        append(&mut first, 0, 0);
        first.flush_all().unwrap();
        let start = Sim::now();
        let used = backends(&wal, (count, true), |_, session| {
            for xid in 0..100 {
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
        let cost = cost(&format!("commit_protocol=pipelined pipelined.depth={depth}"), 24, "200us");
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
