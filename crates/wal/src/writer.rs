//! The WAL writer, which flushes for asynchronous commits and prepares the ring's pages.

use std::io;
use std::sync::atomic::Ordering::SeqCst;

use flushlab_platform::{Atomic, Nanos, Platform, Semaphore};

use crate::flush::{Flusher, Goal};
use crate::log::{Channel, Log};
use crate::{Lsn, events};

const IDLE_ROUNDS_BEFORE_HIBERNATING: u32 = 50;
const DELAYS_PER_HIBERNATION: u64 = 25;

pub(crate) fn run<P: Platform>(log: &Log<P>) -> io::Result<()> {
    let mut local = log.connect()?;
    let mut flusher = Flusher::new(log, &mut local);
    let (mut last_sync, mut idle_rounds) = (None, 0);
    loop {
        log.writer_latch.reset();
        // Announced before the last look for work, so that no commit falls between the two.
        let hibernates = idle_rounds >= IDLE_ROUNDS_BEFORE_HIBERNATING;
        let mut status = log.status.lock();
        status.writer_hibernates = hibernates;
        let must_stop = status.writer_must_stop;
        drop(status);
        if must_stop {
            return flusher.flush_all().map(drop);
        }

        let worked = round(&mut flusher, &mut last_sync)?;
        idle_rounds = if worked { 0 } else { idle_rounds.saturating_add(1) };
        let delays = if hibernates && !worked { DELAYS_PER_HIBERNATION } else { 1 };
        log.writer_latch.wait(log.config.writer_delay * delays);
    }
}

/// Returns whether there was anything to do.
fn round<P: Platform>(
    flusher: &mut Flusher<'_, P>,
    last_sync: &mut Option<Nanos>,
) -> io::Result<bool> {
    let log = flusher.log;
    log.check()?;
    // Complete pages are preferred, since a partial one would have to be written again.
    let complete_pages = flusher.refresh().page_start();
    let one_write = complete_pages > flusher.flushed();
    let end = if one_write { complete_pages } else { log.status.lock().asynchronous };
    if end <= flusher.flushed() {
        return Ok(false);
    }

    let now = P::now();
    let sync = last_sync.is_none_or(|last| now - last >= log.config.writer_delay)
        || end.page_start() - flusher.flushed().page_start() >= log.config.writer_flush_after;
    if sync {
        *last_sync = Some(now);
    }
    let end = flusher.wait_until_copied(end).at_most(end);
    let mut lock = flusher.lock();
    let done = flusher.local.progress;
    if end.end() > if sync { done.flushed } else { done.written } {
        flusher.advance(&mut lock, Goal { sync, one_write, ..Goal::durable(end) })?;
    }
    drop(lock);

    flusher.tidy();
    if let Channel::Ring(ring, _) = &flusher.local.channel {
        ring.prepare_ahead(flusher.local.progress.written);
    }
    Ok(true)
}

/// Publishes an asynchronous commit. The writer is woken from hibernation, or once there is
/// enough to write; otherwise its next round is soon enough.
pub(crate) fn request<P: Platform>(flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
    let log = flusher.log;
    log.check()?;
    let mut status = log.status.lock();
    let is_latest = end > status.asynchronous;
    status.asynchronous = status.asynchronous.max(end);
    flusher.local.progress = status.progress;
    let hibernates = status.writer_hibernates;
    drop(status);
    let unflushed = end.page_start().0.saturating_sub(flusher.flushed().page_start().0);
    let is_worth_writing = match log.config.writer_wakes_each_page {
        true => unflushed > 0,
        false => is_latest && unflushed >= log.config.writer_flush_after.0,
    };
    if hibernates || is_worth_writing {
        log.writer_latch.set();
    }
    Ok(())
}

/// A wake-up call that costs only a load when it has been made already.
pub(crate) struct Latch<P: Platform> {
    is_set: P::Atomic,
    sleeper: P::Semaphore,
}

impl<P: Platform> Latch<P> {
    pub(crate) fn new() -> Self {
        Self { is_set: P::Atomic::new(0), sleeper: P::Semaphore::new() }
    }

    pub(crate) fn set(&self) {
        if self.is_set.load(SeqCst) == 0 && self.is_set.swap(1, SeqCst) == 0 {
            self.sleeper.post();
        }
    }

    fn reset(&self) {
        self.is_set.store(0, SeqCst);
    }

    fn wait(&self, timeout: Nanos) {
        P::waiting(events::WRITER_IDLE, || self.sleeper.wait_timeout(timeout));
    }
}
