//! What runs on the machine between two crashes, and what it tells the outside.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_engine::{Activity, Contents, Recovery, Strategies, Transfer};
use flushlab_pgbench::{Plan, Server};
use flushlab_platform::{Nanos, Platform, Semaphore, Volumes};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::Random;

/// What one boot is to do.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Boot {
    /// Counted from 0, which creates the database.
    pub number: u64,
    pub seed: u64,
    /// Whether the second client is a long query, in place of transfers.
    pub holds_snapshot: bool,
    /// `None` ends it once the rows are read.
    pub load: Option<Load>,
}

/// The boot ends `linger_ns` after commit number `commits`, or at number `most_commits` if that is sooner.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Load {
    pub commits: u64,
    pub linger_ns: u64,
    pub most_commits: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Opening,
    Recovered { recovery: Recovery, took_ns: u64 },
    Read(Contents),
    Begun { transfer: Transfer, at_ns: u64 },
    Acknowledged { id: u64, at_ns: u64 },
    Progress(Activity),
    Stopped(Stop),
}

/// Why a boot ended by itself.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stop {
    /// The engine met an error, and gave up.
    Refused(String),
    /// The engine recovered, but its rows make no sense.
    Unreadable(String),
    /// It panicked or hung, which nothing excuses.
    Broken(String),
}

impl Boot {
    /// Its threads are still running when it returns. `tell` must not wait.
    pub(crate) fn run<P: Platform>(
        self,
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
        tell: impl Fn(Event) + Clone + Send + 'static,
    ) {
        tell(Event::Opening);
        let server = match self.open(plan, strategies, volumes, &tell) {
            Ok(server) => server,
            Err(error) => return tell(Event::Stopped(Stop::Refused(error.to_string()))),
        };
        let contents = match server.contents() {
            Ok(contents) => contents,
            Err(error) if flushlab_clog::Damage::of(&error).is_some() => {
                return tell(Event::Stopped(Stop::Refused(error.to_string())));
            }
            Err(error) => return tell(Event::Stopped(Stop::Unreadable(error.to_string()))),
        };
        let rows = contents.balances.each_ref().map(|rows| rows.len() as u32);
        tell(Event::Read(contents));
        if let Some(load) = self.load.filter(|_| !rows.contains(&0)) {
            self.serve(&server, load, rows, tell);
        }
    }

    fn open<P: Platform>(
        self,
        plan: Plan,
        strategies: &Strategies<P>,
        volumes: Volumes<P::Directory>,
        tell: &impl Fn(Event),
    ) -> io::Result<Server<P>> {
        if self.number == 0 {
            return Server::create(plan, strategies, volumes);
        }
        let start = P::now();
        let (server, recovery) = Server::recover(plan, strategies, volumes)?;
        tell(Event::Recovered { recovery, took_ns: (P::now() - start).0 });
        Ok(server)
    }

    fn serve<P: Platform>(
        self,
        server: &Server<P>,
        load: Load,
        rows: [u32; 3],
        tell: impl Fn(Event) + Clone + Send + 'static,
    ) {
        let (milestone, counts) = (P::Semaphore::new(), Arc::<[AtomicU64; 2]>::default());
        let reached = milestone.clone();
        server.start(move |client| {
            if self.holds_snapshot && client.number() == 1 {
                client.hold_snapshot();
                return Ok(());
            }
            let mut random = Random::seed_from_u64(self.seed.wrapping_add(client.number() as u64));
            let [begun, acknowledged] = &*counts;
            loop {
                let mut transfer = Transfer::default();
                transfer.id = self.number << 32 | begun.fetch_add(1, Relaxed);
                [transfer.account, transfer.teller, transfer.branch] =
                    rows.map(|rows| random.random_range(1..=rows));
                // Never zero, which no balance would show.
                transfer.delta =
                    random.random_range(1..=5000) * if random.random() { 1 } else { -1 };
                tell(Event::Begun { transfer, at_ns: P::now().0 });
                client.transfer(&transfer, random.random_ratio(1, 4))?;
                tell(Event::Acknowledged { id: transfer.id, at_ns: P::now().0 });
                tell(Event::Progress(client.activity()));
                if [load.commits, load.most_commits]
                    .contains(&(acknowledged.fetch_add(1, Relaxed) + 1))
                {
                    reached.post();
                }
            }
        });
        if load.commits > 0 {
            milestone.wait();
        }
        milestone.wait_timeout(Nanos(load.linger_ns));
    }
}
