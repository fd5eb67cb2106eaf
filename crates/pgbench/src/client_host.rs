//! The other host, on which pgbench runs when it reaches the server over the network.
//!
//! Each connection's interrupts and thread stay on one of its processors, where a statement waits for
//! those that came before it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::Nanos;
use flushlab_workload::Hardware;

pub(crate) struct ClientHost {
    /// When each processor's queue will be empty. There are none if each client has its own.
    free_from: Box<[AtomicU64]>,
    service_time: Nanos,
}

impl ClientHost {
    pub(crate) fn new(hardware: &Hardware) -> Self {
        Self {
            free_from: (0..hardware.client_cpus.unwrap_or(0)).map(|_| AtomicU64::new(0)).collect(),
            service_time: hardware.client_service_time,
        }
    }

    /// Queues a statement of `client`, and returns how long it waits. Only the simulator has such a
    /// host, so no two calls overlap.
    pub(crate) fn wait(&self, client: usize, now: Nanos) -> Nanos {
        let Some(processor) = client.checked_rem(self.free_from.len()) else { return Nanos::ZERO };
        let start = Nanos(self.free_from[processor].load(Relaxed)).max(now);
        self.free_from[processor].store((start + self.service_time).0, Relaxed);
        start - now
    }
}
