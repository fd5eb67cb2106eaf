//! What runs on the machine between two crashes, and what it tells the outside.

#![expect(clippy::disallowed_types, reason = "no simulated thread yields while it holds the lock")]

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use flushlab_engine::{Activity, Recovery, Strategies};
use flushlab_pgbench::{Contents, Course, Plan, Server, Transfer};
use flushlab_platform::{Nanos, Platform, Semaphore, Volumes};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::Random;

/// Transfers delete the oldest receipt while the queue is longer than this.
const QUEUE_LENGTH: usize = 30;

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
    Recovered {
        recovery: Recovery,
        took_ns: u64,
    },
    Read(Contents),
    /// A transfer that will try to commit, and delete the receipt of the one that it `settles`.
    Begun {
        transfer: Transfer,
        settles: Option<u64>,
        at_ns: u64,
    },
    Acknowledged {
        id: u64,
        at_ns: u64,
    },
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
        let mut server = match self.open(plan, strategies, volumes, &tell) {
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
        let queue = contents.receipts.as_ref().map(|receipts| {
            let mut ids = Vec::from_iter(receipts.iter().map(|receipt| receipt.transfer));
            ids.sort_unstable();
            VecDeque::from(ids)
        });
        tell(Event::Read(contents));
        if let Some(load) = self.load.filter(|_| !rows.contains(&0)) {
            self.serve(&mut server, load, (rows, queue), tell);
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
        server: &mut Server<P>,
        load: Load,
        (rows, queue): ([u32; 3], Option<VecDeque<u64>>),
        tell: impl Fn(Event) + Clone + Send + 'static,
    ) {
        let (milestone, counts) = (P::Semaphore::new(), Arc::<[AtomicU64; 2]>::default());
        let (reached, queue) = (milestone.clone(), queue.map(Mutex::new).map(Arc::new));
        server.start(move |client| {
            if self.holds_snapshot && client.number() == 1 {
                client.hold_snapshot();
                return Ok(());
            }
            let mut random = Random::seed_from_u64(self.seed.wrapping_add(client.number() as u64));
            let [begun, acknowledged] = &*counts;
            loop {
                let id = self.number << 32 | begun.fetch_add(1, Relaxed);
                let [account, teller, branch] = rows.map(|rows| random.random_range(1..=rows));
                // Never zero, which no balance would show.
                let delta = random.random_range(1..=5000) * if random.random() { 1 } else { -1 };
                let transfer = Transfer { id, account, teller, branch, delta };
                let queue =
                    || queue.as_ref().map(|queue| queue.lock().expect("nothing panics under it"));
                let course = draw_course(queue().as_deref_mut(), &mut random);
                if course.rolls_back {
                    client.transfer(&transfer, course)?;
                    queue()
                        .into_iter()
                        .zip(course.settles)
                        .for_each(|(mut queue, id)| queue.push_front(id));
                    continue;
                }
                tell(Event::Begun { transfer, settles: course.settles, at_ns: P::now().0 });
                client.transfer(&transfer, course)?;
                queue().into_iter().for_each(|mut queue| queue.push_back(transfer.id));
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

/// Without a queue of receipts, a transfer is plain TPC-B, but for its savepoints.
fn draw_course(queue: Option<&mut VecDeque<u64>>, random: &mut Random) -> Course {
    let plain = Course { has_savepoints: random.random_ratio(1, 4), ..Course::default() };
    let Some(queue) = queue else { return plain };
    Course {
        blunders: random.random_ratio(1, 8),
        settles: (queue.len() > QUEUE_LENGTH).then(|| queue.pop_front()).flatten(),
        rolls_back: random.random_ratio(1, 8),
        ..plain
    }
}
