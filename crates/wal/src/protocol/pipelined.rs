//! Group commit without PostgreSQL's idle gaps and needless wake-ups.
//!
//! - A leader syncs outside the write lock, so the next group is written and synced meanwhile.
//! - Followers sleep in the order of their records. A leader wakes those whose commit is durable,
//!   and one more to lead the rest. Anybody who is already running may get there first.
//! - One who is about to lead first lets the newly woken run, so that their next commits join it.
//! - Where a flush takes less time than a sleep, followers spin and flushes don't overlap.
//! - Only new bytes are written, not the whole last page again.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Nanos, Platform, Semaphore};
use flushlab_settings::condition::is;
use flushlab_settings::{Key, Section, section};
use flushlab_sync::{SpinGuard, SpinLock};

use crate::protocol::{CommitProtocol, Committer, Flusher};
use crate::{Lsn, Setup, events};

/// One flush in this many is timed, since reading the clock shows beside a flush to memory.
const TIMED_EVERY: u64 = 8;
/// A spinner offers its processor after this many pauses, since the leader may be waiting for it.
const PAUSES: u32 = 64;
/// It sleeps after this many offers.
const YIELDS: u32 = 64;

section! {
    /// The protocol's own settings.
    pub(crate) struct Tuning in "wal.pipelined" {
        /// How many flushes may be under way at once, on a path whose syncs can overlap.
        depth: u32 = "2", within "1" to "64",
            when is("wal.io", ["fdatasync", "fsync", "userspace-nvme"]) & is("wal.fsync", ["on"]);
        /// While flushes take less than this, committers spin before they sleep.
        spin_below: Nanos = "15us", within "0" to "1ms";
        /// Whether a committer lets the threads that were just woken run before it starts a flush.
        gather: bool = "on";
    }
}

pub(crate) struct Pipelined;

impl CommitProtocol for Pipelined {
    fn name(&self) -> &str {
        "pipelined"
    }

    fn keys(&self) -> Vec<Key> {
        Tuning::keys()
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        let queue = Queue {
            leaders: 0,
            claimed: Lsn::ZERO,
            sleepers: VecDeque::new(),
            finished: 0,
            slow_flushes: 0,
            last_woken: 0,
        };
        Ok(Box::new(Pipeline {
            tuning: Tuning::read(setup.settings),
            queue: SpinLock::new(queue),
            durable: P::Atomic::new(0),
            round: P::Atomic::new(1),
        }))
    }
}

struct Pipeline<P: Platform> {
    tuning: Tuning,
    queue: SpinLock<P, Queue<P>>,
    /// How far the leaders have flushed. It changes under the queue's lock.
    durable: P::Atomic,
    /// One bit, which moves on whenever a leader finishes. Spinners watch it.
    round: P::Atomic,
}

/// While anybody sleeps here, there is a leader, or somebody has been woken to become one.
struct Queue<P: Platform> {
    leaders: u32,
    /// How far the present leaders will flush, at least.
    claimed: Lsn,
    /// Sorted by LSN.
    sleepers: VecDeque<(Lsn, P::Semaphore)>,
    finished: u64,
    /// A bit for each of the last timed flushes: whether it was too slow to spin through.
    slow_flushes: u8,
    /// How many sleepers the last flush made durable.
    last_woken: usize,
}

impl<P: Platform> Queue<P> {
    /// By majority, since a leader that loses its processor makes any device look slow.
    fn is_fast(&self) -> bool {
        self.slow_flushes.count_ones() < u8::BITS / 2
    }

    /// Whether a flush that started now would serve as many as the last did. Otherwise overlapping
    /// would only cut the groups smaller.
    fn has_group(&self) -> bool {
        let served = self.sleepers.partition_point(|(end, _)| *end <= self.claimed);
        self.sleepers.len() - served >= self.last_woken.max(served)
    }
}

impl<P: Platform> Committer<P> for Pipeline<P> {
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
        let (mut yields_left, mut may_gather) = (YIELDS, self.tuning.gather);
        while self.durable.load(Acquire) < end.0 {
            let queue = self.queue.lock();
            if self.durable.load(Relaxed) >= end.0 {
                break;
            }
            let overlaps = self.tuning.depth > 1 && !queue.is_fast() && flusher.can_overlap();
            let may_overlap = || overlaps && queue.leaders < self.tuning.depth && queue.has_group();
            if queue.claimed < end && (queue.leaders == 0 || may_overlap()) {
                if queue.last_woken == 0 || !std::mem::take(&mut may_gather) {
                    return self.lead(flusher, queue, end, overlaps);
                }
                drop(queue);
                P::waiting(events::WRITE_LOCK, P::yield_now);
            } else if queue.is_fast() && yields_left > 0 {
                drop(queue);
                self.spin(end);
                yields_left -= 1;
            } else {
                sleep(queue, end);
            }
        }
        Ok(())
    }
}

impl<P: Platform> Pipeline<P> {
    /// Watches for as long as flushes follow each other. Taking over between two would be sooner
    /// for this commit, but would drag the log's and the kernel's cache lines to another core.
    fn spin(&self, end: Lsn) {
        loop {
            let round = self.round.load(Acquire);
            if self.durable.load(Acquire) >= end.0 {
                return;
            }
            if self.round.spin_while_set(round, PAUSES) >= PAUSES {
                return P::yield_now();
            }
        }
    }

    fn lead(
        &self,
        flusher: &mut Flusher<'_, P>,
        mut queue: SpinGuard<'_, P, Queue<P>>,
        end: Lsn,
        overlaps: bool,
    ) -> io::Result<()> {
        let end = queue.sleepers.back().map_or(end, |(last, _)| end.max(*last));
        queue.claimed = end;
        queue.leaders += 1;
        let is_timed = queue.finished.is_multiple_of(TIMED_EVERY) || queue.finished < TIMED_EVERY;
        drop(queue);

        let start = is_timed.then(P::now);
        let copied = flusher.wait_until_copied(end);
        let lock = flusher.lock();
        let result = flusher.write_new_and_sync(lock, copied, overlaps);
        self.finish(flusher.flushed(), start.map(|start| P::now() - start));
        result
    }

    /// After a failure nobody is durable, and each sleeper in turn leads and meets the error.
    fn finish(&self, flushed: Lsn, took: Option<Nanos>) {
        let mut queue = self.queue.lock();
        let durable = flushed.max(Lsn(self.durable.load(Relaxed)));
        self.durable.store(durable.0, Release);
        queue.leaders -= 1;
        if queue.leaders == 0 {
            queue.claimed = durable;
        }
        if let Some(took) = took {
            queue.slow_flushes = queue.slow_flushes << 1 | u8::from(took >= self.tuning.spin_below);
        }
        queue.finished += 1;
        self.round.store(1 << (queue.finished % 64), Release);

        let done = queue.sleepers.partition_point(|(end, _)| *end <= durable);
        queue.last_woken = done;
        let done: Vec<_> = queue.sleepers.drain(..done).collect();
        let claimed = queue.claimed;
        let successor = queue.sleepers.pop_back_if(|(end, _)| *end > claimed);
        drop(queue);
        // The successor first, so that the device works while the others are being woken.
        successor.iter().chain(&done).for_each(|(_, sleeper)| sleeper.post());
    }
}

fn sleep<P: Platform>(mut queue: SpinGuard<'_, P, Queue<P>>, end: Lsn) {
    let own = P::own_semaphore();
    let place = queue.sleepers.partition_point(|(other, _)| *other <= end);
    queue.sleepers.insert(place, (end, own.clone()));
    drop(queue);
    P::waiting(events::WRITE_LOCK, || own.wait());
}
