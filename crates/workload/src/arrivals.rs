//! When one thread's transactions are due.
//!
//! In a closed loop each is due when its client is free, so a stall holds back the transactions
//! that would have shown it. With `workload.rate` they arrive by a Poisson process whatever the
//! server does, and each goes to the thread's next free client, as with `pgbench --rate`.

use flushlab_platform::{Nanos, Platform};

use crate::schedule::Schedule;

/// The times at which one thread's transactions are due in an open loop.
pub struct Arrivals {
    mean_gap_ns: f64,
    last: Nanos,
}

impl Arrivals {
    /// The schedule of a thread that has `clients` of the clients, from now. A closed loop has none.
    pub fn new<P: Platform>(schedule: &Schedule, clients: usize) -> Option<Self> {
        let rate = schedule.rate? * clients as f64 / schedule.clients as f64;
        Some(Self { mean_gap_ns: 1e9 / rate, last: P::now() })
    }

    /// When the next one is due.
    pub fn next_due<P: Platform>(&mut self) -> Nanos {
        // Above 0 and at most 1.
        let uniform = ((P::random() >> 11) + 1) as f64 / (1_u64 << 53) as f64;
        self.last += Nanos((-libm::log(uniform) * self.mean_gap_ns).round() as u64);
        self.last
    }
}
