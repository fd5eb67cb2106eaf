//! Every reservation gives out the same log: without gaps, and with each record linked to the last.

use flushlab_platform::{Nanos, Threads};
use flushlab_sim::{Sim, Simulation};
use flushlab_wal::Lsn;

use crate::support::*;

/// Inserts alone, with nothing to slow them, so that many inserters meet. The reader checks the links.
#[test]
fn crowds_of_inserters_leave_an_unbroken_chain() {
    for reservation in RESERVATIONS {
        for seed in 0..24 {
            let changes = format!(
                "reservation={reservation} insert_locks={} consolidated.slots={} \
                 segment_size=1MiB buffers=1MiB",
                [32, 5][seed % 2],
                [1, 4][seed / 2 % 2],
            );
            // With few processors, an inserter is often preempted while others wait for it.
            let cores = [16, 2][seed / 4 % 2];
            let machine = machine(&format!("cpu.cores_per_socket={cores}"));
            let jitter = Nanos([0, 300, 50_000][seed / 8]);
            let run =
                Simulation::new(machine).seed(seed as u64).jitter(jitter).run(move |volumes| {
                    let wal = open::<Sim>(&volumes.wal, &changes);
                    let entries = backends(&wal, (24, true), |_, session| {
                        // Some are too large to join a group.
                        let size =
                            || if Sim::random() % 200 == 0 { 40_000 } else { Sim::random() % 90 };
                        Vec::from_iter((0..60).map(|xid| append(session, xid, size() as usize)))
                    });
                    wal.session().unwrap().flush_all().unwrap();
                    assert_eq!(wal.counters().records, 24 * 60);
                    assert!(
                        drain(wal.reader(None).unwrap()).unwrap() == in_order(entries.concat())
                    );
                });
            run.result.unwrap_or_else(|error| panic!("{reservation}, seed {seed}: {error}"));
        }
    }
}

#[test]
fn any_reservation_continues_a_log_with_the_same_bytes() {
    let image = |lives: [&'static str; 3]| {
        simulate(0, move |directory| {
            for reservation in lives {
                let wal = open::<Sim>(&directory, &format!("reservation={reservation}"));
                let mut session = wal.session().unwrap();
                (0..20).for_each(|xid| _ = append(&mut session, xid, xid as usize * 61));
                session.flush_all().unwrap();
            }
            assert_eq!(read::<Sim>(&directory, None).unwrap().len(), 60);
            peek(&directory, Lsn(SEGMENT), SEGMENT as usize)
        })
    };
    let expected = image(["spinlock"; 3]);
    assert!(image(["atomic", "consolidated", "atomic"]) == expected);
    assert!(image(["consolidated", "atomic", "spinlock"]) == expected);
}

#[test]
fn with_an_insert_lock_each_many_inserters_outrun_the_spinlock() {
    let [spinlock, atomic, consolidated] = RESERVATIONS.map(|reservation| {
        let changes =
            format!("reservation={reservation} insert_locks=64 segment_size=4MiB buffers=4MiB");
        let machine = machine("cpu.sockets=2 cpu.cores_per_socket=32");
        let run = Simulation::new(machine).run(move |volumes| {
            let wal = open::<Sim>(&volumes.wal, &changes);
            let times = backends(&wal, (64, true), |_, session| {
                let start = Sim::now();
                (0..400).for_each(|xid| _ = append(session, xid, 8));
                (Sim::now() - start).0
            });
            times.into_iter().sum::<u64>()
        });
        run.result.unwrap()
    });
    assert!(atomic < spinlock && consolidated < spinlock, "{spinlock} {atomic} {consolidated}");
}
