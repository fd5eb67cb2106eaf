//! The workload `lock`: every client takes one lock, adds one to a counter, and lets go.

mod spinning;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_measure::Measurement;
use flushlab_platform::{Atomic, Mark, Nanos, Platform, WaitClass, WaitEvent};
use flushlab_settings::condition::is_not;
use flushlab_settings::{Key, Section, choice, section};
use flushlab_sync::{LwLock, SpinLock};
use spinning::{Mcs, Padded, Spinning, TestAndSet, Ticket};

use crate::Workload;
use crate::context::Context;
use crate::hardware::Clock;

const SPIN: WaitEvent = WaitEvent::new(WaitClass::Spin, "Counter");
const LWLOCK: WaitEvent = WaitEvent::new(WaitClass::LwLock, "Counter");
const FLATTERED: &str = "The model serves all readers of a cache line at the same time, so `ttas` and `ticket` \
    keep their throughput with many waiters. On real machines they lose it.";

section! {
    struct Config in "workload" {
        /// The lock round the counter: test-and-set, test-and-test-and-set, a ticket lock, an MCS
        /// queue lock, or PostgreSQL's spinlock or LWLock. `fetch-add` takes no lock, and adds atomically.
        lock: Kind = "spinlock";
    }
}

section! {
    /// The keys of `lock` that a lock of one's own may share, so that both do the same work.
    pub struct LockTiming in "workload" {
        /// The computing while the lock is held, besides adding to the counter.
        hold: Nanos = "100ns", within "0" to "1s", when is_not(".lock", ["fetch-add"]);
        /// The computing between a release and the next attempt. It is no part of the latency.
        think: Nanos = "500ns", within "0" to "1s";
    }
}

choice! {
    enum Kind {
        Tas = "tas",
        Ttas = "ttas",
        Ticket = "ticket",
        Mcs = "mcs",
        Spinlock = "spinlock",
        Lwlock = "lwlock",
        FetchAdd = "fetch-add",
    }
}

/// The workload `lock`. An acquisition is a transaction.
pub struct Lock;

impl Workload for Lock {
    fn name(&self) -> &str {
        "lock"
    }

    fn keys(&self) -> Vec<Key> {
        [Config::keys(), LockTiming::keys()].concat()
    }

    fn wait_events(&self) -> Vec<WaitEvent> {
        vec![SPIN, LWLOCK]
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let lock = Config::read(context.settings()).lock;
        let hold = LockTiming::read(context.settings()).hold;
        // Not one atomic step, so a lock that lets two in loses an update.
        let add = move |counter: &P::Atomic| {
            let value = counter.load(Relaxed);
            if hold != Nanos::ZERO {
                P::compute(hold);
            }
            counter.store(value + 1, Relaxed);
        };
        let mut measurement = match lock {
            Kind::Tas => spin(context, TestAndSet::new(false), add),
            Kind::Ttas => spin(context, TestAndSet::new(true), add),
            Kind::Ticket => spin(context, Ticket::new(), add),
            Kind::Mcs => spin(context, Mcs::new(context.clients()), add),
            Kind::Spinlock => {
                let lock = Padded(SpinLock::<P, ()>::new(()));
                count(context, move |_, counter| {
                    let _held = lock.lock();
                    add(counter);
                })
            }
            Kind::Lwlock => {
                let lock = Padded(LwLock::<P, ()>::new(LWLOCK, ()));
                count(context, move |_, counter| {
                    let _held = lock.exclusive();
                    add(counter);
                })
            }
            Kind::FetchAdd => count(context, |_, counter| _ = counter.fetch_add(1, Relaxed)),
        }?;
        let has_many_readers = matches!(lock, Kind::Ttas | Kind::Ticket) && context.clients() > 2;
        if has_many_readers && context.hardware().clock == Clock::Simulated {
            measurement.warnings.push(FLATTERED.into());
        }
        Ok(measurement)
    }
}

fn spin<P: Platform>(
    context: &Context<P>,
    lock: impl Spinning<P>,
    add: impl Fn(&P::Atomic) + Send + Sync + 'static,
) -> io::Result<Measurement> {
    count(context, move |client, counter| {
        let token = lock.acquire(client);
        P::mark(Mark::Acquired { lock: 0, event: SPIN, shared: false });
        add(counter);
        P::mark(Mark::Released(0));
        lock.release(token);
    })
}

/// Has each client, by its number, `increment` the counter, and checks that no increment was lost.
fn count<P: Platform>(
    context: &Context<P>,
    increment: impl Fn(usize, &P::Atomic) + Send + Sync + 'static,
) -> io::Result<Measurement> {
    let think = LockTiming::read(context.settings()).think;
    let shared = Arc::new((Padded(P::Atomic::new(0)), AtomicU64::new(0)));
    let own = Arc::clone(&shared);
    let measurement = context.run_clients(move |client| {
        let (counter, all_increments) = &*own;
        let mut increments = 0;
        while client.next_transaction() {
            increment(client.number(), counter);
            increments += 1;
            client.think(think);
        }
        all_increments.fetch_add(increments, Relaxed);
        Ok(())
    })?;
    match (shared.0.load(Relaxed), shared.1.load(Relaxed)) {
        (value, increments) if value == increments => Ok(measurement),
        (value, increments) => Err(io::Error::other(format!(
            "the counter is at {value} after {increments} increments, so the lock let two clients in"
        ))),
    }
}
