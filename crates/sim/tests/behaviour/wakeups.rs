//! What sleeping and waking cost, and where the time is booked.

use flushlab_numa::{Affinity, RunQueues, Topology, Waker, Woken};
use flushlab_platform::{
    Bytes, Join, Nanos, Semaphore, ThreadSpec, Threads, WaitClass, WaitEvent, WaitTime, WorkingSet,
};
use flushlab_sim::Sim;

use crate::bench::*;

const LOCK: WaitEvent = WaitEvent::new(WaitClass::LwLock, "Test");
const POSTED: Nanos = Nanos::micros(100);

/// Wakes a sleeper and then computes. Returns the post's cost, the delay, and the sleeper's booking.
fn wake(socket: u32, core: usize, work: Nanos) -> (Nanos, Nanos, WaitTime) {
    run(&[], move |_| {
        let signal = Signal::new();
        let sleeper = Sim::spawn(pinned(socket, core), move || {
            Sim::waiting(LOCK, || signal.wait());
            (Sim::now() - POSTED, Sim::usage())
        });
        resume_at(POSTED);
        let cost = timed(|| signal.post());
        Sim::compute(work);
        let (delay, usage) = sleeper.join();
        (cost, delay, *usage.waits.iter().find(|wait| wait.event == LOCK).unwrap())
    })
}

#[test]
fn a_wakeup_costs_the_call_the_distance_and_the_switch() {
    for (socket, distance) in [(0, SAME_SOCKET), (1, OTHER_SOCKET)] {
        let (cost, delay, booked) = wake(socket, 1, Nanos::ZERO);
        assert_eq!((cost, delay), (WAKEUP_CALL + ATOMIC, distance + WAKEUP_LATENCY + SWITCH));
        assert_eq!(booked.run_queue, delay);
    }
}

#[test]
fn waiting_for_a_busy_processor_is_booked_to_the_lock_as_run_queue() {
    let work = Nanos::micros(300);
    let (cost, delay, booked) = wake(0, 0, work);
    assert_eq!((delay, booked.run_queue), (cost + work + SWITCH, delay));
}

#[test]
fn a_semaphore_without_sleepers_stays_out_of_the_kernel() {
    let costs = run(&[], |_| {
        let signal = Signal::new();
        [timed(|| signal.post()), timed(|| signal.wait())]
    });
    assert_eq!(costs, [ATOMIC; 2]);
}

#[test]
fn a_timer_ends_in_a_wakeup_and_uses_no_processor() {
    let (times, cpu) = run(&[], |_| {
        let before = Sim::usage();
        let times = [timed(|| Sim::sleep(SLICE)), timed(|| Signal::new().wait_timeout(SLICE))];
        (times, Sim::usage().since(&before).cpu)
    });
    assert_eq!((times, cpu), ([SLICE + WAKEUP; 2], SWITCH * 2));
}

#[test]
fn caches_are_refilled_only_after_another_thread_ran() {
    let extras = run(&[("cpu.cache_refill", "7us")], |_| {
        let extra = || (timed(|| Sim::compute(POSTED)) - POSTED).0;
        let (first, again) = (extra(), extra());
        Sim::sleep(SLICE);
        let after_idling = extra();
        Sim::spawn(pinned(0, 0), || ());
        Sim::sleep(SLICE);
        [first, again, after_idling, extra()]
    });
    assert_eq!(extras, [7_000, 0, 0, 7_000]);
}

#[test]
fn the_refill_grows_with_the_threads_that_ran_meanwhile() {
    let extras = run(&[("cpu.cache_refill", "8us"), ("cpu.eviction_share", "0.5")], |_| {
        [0, 1, 2].map(|others| {
            Sim::compute(POSTED);
            (0..others).for_each(|_| drop(Sim::spawn(pinned(0, 0), || ())));
            Sim::sleep(SLICE);
            (timed(|| Sim::compute(POSTED)) - POSTED).0
        })
    });
    assert_eq!(extras, [0, 4_000, 6_000]);
}

#[test]
fn timers_are_late_by_the_slack_unless_they_are_exact() {
    let times = run(&[("kernel.timer_slack", "50us")], |_| {
        on(0, 1, || {
            [false, true].map(|exact| {
                Sim::use_exact_timers(exact);
                timed(|| Sim::sleep(SLICE)) - SLICE - WAKEUP
            })
        })
    });
    assert_eq!(times, [Nanos::micros(50), Nanos::ZERO]);
}

#[test]
fn a_core_that_usually_sleeps_long_wakes_slowly_and_a_guests_always_does() {
    let delay = |guest, nap| {
        let changes = [
            ("cpu.deep_idle_exit", "100us"),
            ("kernel.guest", guest),
            ("kernel.hypervisor_wakeup", "7us"),
        ];
        run(&changes, move |_| [(); 10].map(|()| timed(|| Sim::sleep(nap)))[9] - nap - WAKEUP)
    };
    let delays = [delay("off", SLICE), delay("off", POSTED), delay("on", SLICE)];
    assert_eq!(delays, [100, 0, 7].map(Nanos::micros));
}

/// The sockets of a client and its server after some round trips, and the time of the last.
fn converse(wake_affine: &str) -> ([u32; 2], Nanos) {
    const TRIPS: usize = 20;
    run(&[("kernel.wake_affine", wake_affine)], |_| {
        let (request, reply) = (Signal::new(), Signal::new());
        let data = WorkingSet::private(Bytes::ZERO, Bytes::ZERO);
        let spec = move |name| ThreadSpec::new(name).working_set(Some(data));
        let server = Sim::spawn(spec("server"), move || {
            for _ in 0..TRIPS {
                request.wait();
                Sim::compute(Nanos::micros(5));
                reply.post_synchronously();
            }
            Sim::socket()
        });
        let client = Sim::spawn(spec("client"), move || {
            let trip = || {
                Sim::compute(Nanos::micros(5));
                request.post_synchronously();
                reply.wait();
            };
            let times = [(); TRIPS].map(|()| timed(trip));
            (Sim::socket(), times[TRIPS - 1])
        });
        let (socket, time) = client.join();
        ([socket, server.join()], time)
    })
}

#[test]
fn a_client_and_its_server_are_pulled_under_one_cache() {
    let ((pulled, near), (apart, far)) = (converse("on"), converse("off"));
    assert!(pulled[0] == pulled[1] && apart[0] != apart[1], "{pulled:?} {apart:?}");
    assert!(far > near + (OTHER_SOCKET - SAME_SOCKET) * 4, "{near} {far}");
}

#[test]
fn a_thread_leaves_a_full_cache_unless_its_waker_is_about_to_sleep() {
    let started_on = [false, true].map(|is_synchronous| {
        let machine = machine(&[("cpu.cores_per_socket", "1")]);
        let mut queues = RunQueues::new(
            Topology::new(machine.cpu()).unwrap(),
            machine.cpu(),
            machine.scheduler(),
        );
        let [(server, cpu), (client, _)] = [(); 2].map(|()| queues.add(Affinity::Sockets(0b11)));
        // Both have run on the first socket's only core, and the client still does.
        queues.wake(server, None, Nanos::ZERO);
        queues.release(cpu, Nanos::ZERO);
        queues.wake(client, None, Nanos::ZERO);
        match queues.wake(server, Some(Waker { task: client, is_synchronous }), Nanos::ZERO) {
            Woken::Started(dispatch) => Some(dispatch.cpu.socket()),
            Woken::Queued | Woken::Outranks(_) => None,
        }
    });
    assert_eq!(started_on, [Some(1), None]);
}
