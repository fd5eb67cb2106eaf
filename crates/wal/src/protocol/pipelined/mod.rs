//! Group commit without PostgreSQL's idle gaps and needless wake-ups.
//!
//! - A leader first waits for the last group's committers to come back, if they have been quick to.
//!   Otherwise two halves of them would take turns, and each commit would wait for two flushes.
//! - It syncs outside the write lock, so the next group can be written and synced meanwhile.
//! - It writes only new bytes, not the whole last page again.
//! - It wakes only the sleepers whose commit is durable, and one more to lead the rest.
//! - Followers choose how to wait by how long flushes take: they sleep, spin, or back off.

mod pace;
mod sleepers;
mod spinner;

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Nanos, Platform, Semaphore};
use flushlab_settings::condition::is;
use flushlab_settings::{Key, Section, section};
use flushlab_sync::SpinLock;
use pace::Pace;
use sleepers::Sleepers;
use spinner::{Spinner, pause};

use crate::log::Padded;
use crate::protocol::{CommitProtocol, Committer, Flusher};
use crate::{Lsn, Setup, events};

/// The state's low bits count the leaders.
const ONE_LEADER: u64 = 1;
const LEADERS: u64 = 0xff;
/// Changed only under the sleepers' lock.
const HAS_SLEEPERS: u64 = 1 << 8;
/// Its high bits count the committers that have arrived since a leader last closed its group.
const ONE_ARRIVAL: u64 = 1 << 32;

/// A spinner sleeps after this many times `spin_below`, since something has held the leader up.
const SPINS_FOR: u64 = 4;
/// Backing off starts to pay where a leader can flush this often meanwhile.
const FLUSHES_PER_BACKOFF: u64 = 8;
/// A leader spins while it gathers, so even a disk's flush is not worth waiting longer for.
const LONGEST_GATHERING: Nanos = Nanos::micros(500);
/// Reading the clock would show beside a flush to memory, so only one of this many is timed there.
const TIMED_EVERY: u64 = 32;

section! {
    /// The protocol's own settings.
    pub(crate) struct Tuning in "wal.pipelined" {
        /// How many flushes may be under way at once, on a path whose syncs can overlap.
        depth: u32 = "2", within "1" to "64",
            when is("wal.io", ["fdatasync", "fsync", "userspace-nvme"]) & is("wal.fsync", ["on"]);
        /// While flushes take less than this, committers spin before they sleep.
        spin_below: Nanos = "15us", within "0" to "1ms";
        /// Whether a leader waits, for at most half the time of a flush, until the last group's
        /// committers are back. It stops trying while they come too late.
        gather: bool = "on";
        /// While flushes take less than an eighth of this, a follower keeps out of the way of a busy
        /// leader for up to this long. That trades its own latency for throughput.
        backoff: Nanos = "0", within "0" to "1ms";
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
        Ok(Box::new(Pipeline {
            tuning: Tuning::read(setup.settings),
            state: P::Atomic::new(0),
            claimed: AtomicU64::new(0),
            pace: Pace::new(),
            durable: Padded(P::Atomic::new(0)),
            sleepers: Padded(SpinLock::new(Sleepers::new())),
        }))
    }
}

struct Pipeline<P: Platform> {
    tuning: Tuning,
    state: P::Atomic,
    /// How far the newest leader will flush. Like `pace`, it only advises, and is taken to share
    /// the state's cache line.
    claimed: AtomicU64,
    pace: Pace,
    /// How far the leaders have flushed.
    durable: Padded<P::Atomic>,
    /// While anybody sleeps here, there is a leader, or somebody has been woken to become one.
    sleepers: Padded<SpinLock<P, Sleepers<P>>>,
}

impl<P: Platform> Committer<P> for Pipeline<P> {
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
        if self.is_durable(end) {
            return Ok(());
        }
        if self.gathers() {
            self.state.fetch_add(ONE_ARRIVAL, Relaxed);
        }
        if self.try_lead(1) || self.follow(flusher, end) {
            return self.lead(flusher);
        }
        Ok(())
    }
}

/// A follower's side.
impl<P: Platform> Pipeline<P> {
    /// Waits until the log is durable up to `end`, or returns `true` on becoming a leader.
    #[inline(never)]
    fn follow(&self, flusher: &Flusher<'_, P>, end: Lsn) -> bool {
        if self.backs_off() {
            self.back_off();
        }
        let mut spinner = Spinner::new::<P>(self.tuning.spin_below * SPINS_FOR);
        loop {
            let durable = self.durable.load(Acquire);
            if durable >= end.0 {
                return false;
            }
            if self.try_lead(1) {
                return true;
            }
            if self.spins() && spinner.has_time() {
                spinner.watch::<P>(&self.durable, durable);
            } else if self.sleep_or_overlap(flusher, end) {
                return true;
            }
        }
    }

    /// Stays away for as long as flushes follow each other. Where a flush is a copy in memory, one
    /// core commits faster than several that pass the log's and the kernel's cache lines around.
    fn back_off(&self) {
        let (mut step, mut left) = (self.pace.flush_time() * 2 + Nanos(1), self.tuning.backoff);
        let mut durable = self.durable.load(Relaxed);
        while left > Nanos::ZERO {
            pause::<P>(step.min(left));
            if std::mem::replace(&mut durable, self.durable.load(Relaxed)) == durable {
                return;
            }
            left = left.saturating_sub(step);
            // Each look takes a cache line from the leader.
            step = step * 4;
        }
    }

    /// Returns `true` on becoming a leader beside the present ones.
    fn sleep_or_overlap(&self, flusher: &Flusher<'_, P>, end: Lsn) -> bool {
        let mut sleepers = self.sleepers.lock();
        let claimed = Lsn(self.claimed.load(Relaxed));
        let is_worth_a_flush = claimed < end && sleepers.has_group_after(claimed);
        if is_worth_a_flush && self.overlaps(flusher) && self.try_lead(self.tuning.depth) {
            return true;
        }
        // Either a leader is still there and will see the flag, or this thread sees that none is.
        if self.state.fetch_or(HAS_SLEEPERS, AcqRel) & LEADERS > 0 && !self.is_durable(end) {
            let own = P::own_semaphore();
            sleepers.add(end, own.clone());
            drop(sleepers);
            P::waiting(events::WRITE_LOCK, || own.wait());
        }
        false
    }
}

/// A leader's side.
impl<P: Platform> Pipeline<P> {
    /// Becomes a leader if there are fewer than `limit`.
    #[inline]
    fn try_lead(&self, limit: u32) -> bool {
        let mut state = self.state.load(Relaxed);
        while state & LEADERS < u64::from(limit) {
            match self.state.compare_exchange(state, state + ONE_LEADER, Acquire, Relaxed) {
                Ok(_) => return true,
                Err(current) => state = current,
            }
        }
        false
    }

    /// Flushes every record that has its space by now.
    fn lead(&self, flusher: &mut Flusher<'_, P>) -> io::Result<()> {
        self.claimed.store(u64::MAX, Relaxed);
        let group = if self.gathers() { self.gather() } else { 0 };
        let is_timed = !self.backs_off() || self.pace.count_flush().is_multiple_of(TIMED_EVERY);
        let start = is_timed.then(P::now);
        let copied = flusher.wait_until_copied(Lsn(u64::MAX));
        self.claimed.store(copied.end().0, Relaxed);
        let lock = flusher.lock();
        let result = flusher.write_new_and_sync(lock, copied, self.overlaps(flusher));
        if let Some(start) = start {
            self.pace.observe_flush(P::now() - start);
        }
        self.finish(flusher, group);
        result
    }

    /// Waits for the committers that are expected, closes the group, and returns its size.
    fn gather(&self) -> u64 {
        let expected = self.pace.expected_group();
        let is_complete = |state| state / ONE_ARRIVAL >= expected;
        let mut state = self.state.load(Relaxed);
        if state & LEADERS == ONE_LEADER && !is_complete(state) && self.pace.may_gather() {
            // Waiting saves the latecomers one flush, but it also makes this flush longer.
            let worthwhile = self.pace.flush_time() / 2;
            let mut spinner = Spinner::new::<P>(worthwhile.min(LONGEST_GATHERING));
            P::waiting(events::COMMIT_DELAY, || {
                while !is_complete(state) && spinner.has_time() {
                    spinner.watch::<P>(&self.state, state);
                    state = self.state.load(Relaxed);
                }
            });
            self.pace.observe_gathering(is_complete(state));
        }
        self.state.fetch_and(ONE_ARRIVAL - 1, Relaxed) / ONE_ARRIVAL
    }

    /// After a failure nobody is durable, and each follower in turn leads and meets the error.
    fn finish(&self, flusher: &Flusher<'_, P>, group: u64) {
        // Where no two lead at once, a plain store cannot set the word back.
        if self.tuning.depth > 1 && flusher.can_overlap() {
            self.durable.fetch_max(flusher.flushed().0, Release);
        } else {
            self.durable.store(flusher.flushed().0, Release);
        }
        let state = self.state.fetch_sub(ONE_LEADER, AcqRel) - ONE_LEADER;
        self.pace.expect_group(group + state / ONE_ARRIVAL);
        if state & HAS_SLEEPERS != 0 {
            self.wake(state & LEADERS > 0);
        }
    }

    #[cold]
    fn wake(&self, others_lead: bool) {
        let mut sleepers = self.sleepers.lock();
        let served = sleepers.take_served(Lsn(self.durable.load(Acquire)));
        let claimed = if others_lead { Lsn(self.claimed.load(Relaxed)) } else { Lsn::ZERO };
        let successor = sleepers.take_last_after(claimed);
        if sleepers.is_empty() {
            self.state.fetch_and(!HAS_SLEEPERS, Relaxed);
        }
        drop(sleepers);
        // The successor first, so that the device works while the others are being woken.
        successor.iter().chain(&served).for_each(Semaphore::post);
    }
}

impl<P: Platform> Pipeline<P> {
    fn is_durable(&self, end: Lsn) -> bool {
        self.durable.load(Acquire) >= end.0
    }

    fn backs_off(&self) -> bool {
        self.pace.flush_time() < self.tuning.backoff / FLUSHES_PER_BACKOFF
    }

    fn spins(&self) -> bool {
        self.pace.flush_time() < self.tuning.spin_below
    }

    fn gathers(&self) -> bool {
        self.tuning.gather && !self.backs_off()
    }

    fn overlaps(&self, flusher: &Flusher<'_, P>) -> bool {
        self.tuning.depth > 1 && !self.spins() && flusher.can_overlap()
    }
}
