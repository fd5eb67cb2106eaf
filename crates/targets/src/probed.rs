//! The simulator with a probe in it: the same runs, and how busy each resource was.

use std::collections::BTreeMap;

use flushlab_measure::{
    BACKEND, Control, Measurement, Prepared, Refusal, Resource, ResourceKind, RunResult, Source,
    Target,
};
use flushlab_platform::{Nanos, WaitClass};
use flushlab_settings::Settings;
use flushlab_sim::Machine;
use flushlab_sim::probe::{Findings, LockUse, Probe, Request, Window, device_name};

use crate::sim::SimTarget;

/// What the threads that drive clients are called.
const DRIVER: &str = "pgbench";

/// The simulator, with a probe in it.
pub struct Probed(
    /// The same without the probe.
    pub SimTarget,
);

impl Probed {
    /// A trace's default window opens when each client has had about so many transactions.
    pub const TRANSACTIONS_BEFORE_TRACE: u64 = 50;

    /// A whole run, with all that the probe saw, and a trace of `window`.
    pub fn watch(
        &self,
        run @ (settings, ..): (&Settings, u64, &Control),
        window: Option<Window>,
        findings: &mut Option<Findings>,
    ) -> RunResult {
        let mut probe = Probe::default();
        probe.window = window;
        let mut run = self.0.simulate(run, Some(probe), findings)?;
        let machine = Machine::read(settings).map_err(|error| error.to_string())?;
        if let Some(findings) = findings.as_ref().filter(|seen| seen.elapsed != Nanos::ZERO) {
            let per_socket = machine.cores_per_socket() * machine.threads_per_core();
            let seen = Seen(findings);
            run.resources =
                [seen.processors(per_socket), seen.threads(), seen.locks(&run), seen.devices()]
                    .concat();
        }
        Ok(run)
    }
}

impl Target for Probed {
    fn source(&self) -> Source {
        self.0.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        self.0.prepare(settings)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        self.watch((settings, seed, control), None, &mut None)
    }
}

struct Seen<'a>(&'a Findings);

impl Seen<'_> {
    fn share(&self, time: Nanos) -> f64 {
        time.0 as f64 / self.0.elapsed.0 as f64
    }

    /// The sockets that backends ran on, and any others that pgbench did.
    fn processors(&self, per_socket: u32) -> Vec<Resource> {
        let threads = || self.0.threads.iter();
        let sockets_of = |name| {
            threads().filter(|thread| thread.role() == name).fold(0, |all, one| all | one.sockets)
        };
        let server = sockets_of(BACKEND);
        let groups = [("Server's", server), ("pgbench's", sockets_of(DRIVER) & !server)];
        let resource = |(whose, mask): (&str, u32)| {
            let cpus =
                self.0.cpus.iter().zip(0..).filter(|(_, n)| mask & 1 << (n / per_socket) != 0);
            let busy: f64 = cpus.map(|(&busy, _)| self.share(busy)).sum();
            let count = mask.count_ones() * per_socket;
            let name = format!("{whose} hardware threads");
            let mut resource =
                Resource::new(ResourceKind::Processors, name, busy / f64::from(count));
            let queued = threads().filter(|thread| thread.sockets & mask != 0);
            resource.waiting = Some(queued.map(|thread| self.share(thread.queued)).sum());
            resource
        };
        groups.into_iter().filter(|&(_, mask)| mask != 0).map(resource).collect()
    }

    fn threads(&self) -> Vec<Resource> {
        let mut busiest = BTreeMap::<&str, Nanos>::new();
        for thread in &self.0.threads {
            let busy = busiest.entry(thread.role()).or_default();
            *busy = thread.busy.max(*busy);
        }
        let resource = |(role, busy)| {
            Resource::new(ResourceKind::Thread, format!("Busiest {role} thread"), self.share(busy))
        };
        busiest.into_iter().map(resource).collect()
    }

    /// Waiters are counted for all locks of a name, and for all rows, together.
    fn locks(&self, run: &Measurement) -> Vec<Resource> {
        let is_row = |lock: &&LockUse| lock.event.class() == WaitClass::Lock;
        let row = self.0.locks.iter().filter(is_row).max_by_key(|row| row.held);
        let resource = |lock: &LockUse| {
            let (class, event) = (lock.event.class().name(), lock.event.name());
            let name = match (is_row(&lock), lock.peers) {
                (true, _) => format!("Busiest row of {event}"),
                (false, 1) => lock.event.to_string(),
                (false, _) => format!("Busiest {}", lock.event),
            };
            let mut resource = Resource::new(ResourceKind::Lock, name, self.share(lock.held));
            resource.exclusive = (lock.exclusive != lock.held).then(|| self.share(lock.exclusive));
            let waits = run.waits.iter().filter(|wait| wait.wait_event_type == class);
            let waits = waits.filter(|wait| is_row(&lock) || wait.wait_event == event);
            let us: f64 = waits.map(|w| w.us_per_txn - w.run_queue_us_per_txn.unwrap_or(0.0)).sum();
            // Those who wait for the filesystem's locks are booked to their I/O.
            let is_booked = lock.event.class() != WaitClass::Kernel || event == "PageLock";
            let tps = run.metrics.get("tps").filter(|_| is_booked);
            resource.waiting = tps.map(|tps| (us * tps / 1e6).max(0.0) + 0.0);
            let syncs = run.metrics.get("wal_syncs_per_txn").filter(|&&syncs| syncs > 0.0);
            resource.serves = syncs.filter(|_| event == "WALWrite").map(|syncs| 1.0 / syncs);
            resource
        };
        self.0.locks.iter().filter(|lock| !is_row(lock)).chain(row).map(resource).collect()
    }

    fn devices(&self) -> Vec<Resource> {
        let limits = self.0.devices.iter().enumerate().flat_map(|(index, demands)| {
            let device = device_name(index, self.0.devices.len());
            let used =
                Request::LIMITS.iter().zip(demands).filter(|(_, time)| **time != Nanos::ZERO);
            used.map(move |(limit, &time)| (format!("{device}: {limit}"), self.share(time)))
        });
        limits.map(|(name, busy)| Resource::new(ResourceKind::Device, name, busy)).collect()
    }
}
