//! The background writer: it cleans the buffers that the clock hand is about to reach, so that a
//! backend that needs one need not write it first.
//!
//! Each round it guesses how many buffers the next will take, and walks ahead of the hand until
//! that many are clean and unused, or until it has written its allowance.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_platform::{Atomic, Bytes, Nanos, Platform, Semaphore};
use flushlab_settings::condition::{above, is};
use flushlab_settings::section;
use flushlab_wal::{Session, Wal};

use super::{Pool, Writeback, Writer};
use crate::conditions::changes_pages;
use crate::events;

/// The guess rises at once, and falls by one part in this many each round.
const SMOOTHING: f64 = 16.0;
/// While no buffer is being taken, it sleeps through this many rounds.
const HIBERNATION: u64 = 50;
/// Shorter rounds would add wake-ups that a full-scale run doesn't have.
const SHORTEST_DELAY: Nanos = Nanos::millis(5);

section! {
    pub(crate) struct CleanerConfig in "bgwriter" {
        when changes_pages();

        /// The sleep between the background writer's rounds.
        delay: Nanos = "200ms", within "10ms" to "10s", when above(".lru_maxpages", "0");
        /// The most pages that it writes in a round. With 0, backends write every page that they evict.
        lru_maxpages: u32 = "100", within "0" to "1000000000";
        /// It keeps this many times a round's recent need for buffers clean.
        lru_multiplier: f64 = "2", within "0" to "10", when above(".lru_maxpages", "0");
        /// It starts kernel writeback each time it has written this much. 0 is never.
        flush_after: Bytes = "512KiB", within "0" to "2MiB",
            when above(".lru_maxpages", "0") & is("wal.fsync", ["on"]);
    }
}

/// How many buffers have been taken for other pages. The next one wakes a hibernating writer.
pub(super) struct Demand<P: Platform> {
    taken: AtomicU64,
    hibernating: AtomicBool,
    wake_up: P::Semaphore,
}

impl<P: Platform> Demand<P> {
    pub(super) fn new() -> Self {
        Self {
            taken: AtomicU64::new(0),
            hibernating: AtomicBool::new(false),
            wake_up: P::Semaphore::new(),
        }
    }

    pub(super) fn count(&self) {
        self.taken.fetch_add(1, Relaxed);
        if self.hibernating.load(Relaxed) && self.hibernating.swap(false, Relaxed) {
            self.wake_up.post();
        }
    }
}

pub(crate) struct Cleaner {
    config: CleanerConfig,
    delay: Nanos,
    /// Pages a round. Shrinking shortens the rounds and keeps the rate, so it may be a fraction.
    allowance: f64,
    stopping: AtomicBool,
}

impl Cleaner {
    pub(crate) fn new(config: CleanerConfig, shrink: u64) -> Self {
        let delay = (config.delay / shrink).max(SHORTEST_DELAY);
        Self {
            allowance: f64::from(config.lru_maxpages) * delay.0 as f64 / config.delay.0 as f64,
            config,
            delay,
            stopping: AtomicBool::new(false),
        }
    }

    pub(crate) fn stop<P: Platform>(&self, pool: &Pool<P>) {
        self.stopping.store(true, SeqCst);
        pool.demand.wake_up.post();
    }

    /// The background writer's thread.
    pub(crate) fn run<P: Platform>(&self, pool: &Pool<P>, wal: &Wal<P>) -> io::Result<()> {
        let (mut walk, mut session) = (Walk::default(), wal.session()?);
        let mut writeback = Writeback::new(self.config.flush_after, wal.config().fsync);
        let Demand { taken, hibernating, wake_up } = &pool.demand;
        let (mut seen, mut need, mut credit) = (taken.load(Relaxed), 0.0, 0.0);
        while self.allowance > 0.0 && !self.stopping.load(SeqCst) {
            P::waiting(events::BGWRITER_MAIN, || wake_up.wait_timeout(self.delay));
            if taken.load(Relaxed) == seen && !self.stopping.load(SeqCst) {
                // A buffer that is taken just now is missed, but the next one wakes it.
                hibernating.store(true, Relaxed);
                P::waiting(events::BGWRITER_HIBERNATE, || {
                    wake_up.wait_timeout(self.delay * HIBERNATION)
                });
                hibernating.store(false, Relaxed);
            }
            let earlier = std::mem::replace(&mut seen, taken.load(Relaxed));
            let recent = (seen - earlier) as f64;
            need = recent.max(need + (recent - need) / SMOOTHING);

            credit = f64::fract(credit) + self.allowance;
            let wanted = (need * self.config.lru_multiplier).ceil() as u64;
            walk.round(pool, wanted, credit as u64, &mut writeback, &mut session)?;
        }
        Ok(())
    }
}

/// How far it has got ahead of the hand. Positions count as the hand's do, without wrapping.
#[derive(Default)]
struct Walk {
    next: u64,
    /// The buffers up to there that it left clean and unused, in order.
    reusable: VecDeque<u64>,
}

impl Walk {
    fn round<P: Platform>(
        &mut self,
        pool: &Pool<P>,
        wanted: u64,
        mut allowance: u64,
        writeback: &mut Writeback,
        wal: &mut Session<P>,
    ) -> io::Result<()> {
        let hand = pool.hand.load(Relaxed);
        self.reusable.drain(..self.reusable.partition_point(|&position| position < hand));
        self.next = self.next.max(hand);
        let lap = hand + pool.size as u64;
        while self.next < lap && (self.reusable.len() as u64) < wanted && allowance > 0 {
            let buffer = pool.buffer(self.next as usize % pool.size);
            if let Some(pin) = buffer.pin_if_unused() {
                if buffer.is_dirty() {
                    pool.write_out(&pin, &pin.shared(), Writer::Other, wal)?;
                    pool.cleaned.fetch_add(1, Relaxed);
                    writeback.note(pin.id(), &pool.files)?;
                    allowance -= 1;
                }
                self.reusable.push_back(self.next);
            }
            self.next += 1;
        }
        Ok(())
    }
}
