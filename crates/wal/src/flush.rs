//! The steps of getting the log out of memory. A commit protocol decides who takes them, and when.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Platform};
use flushlab_sync::ExclusiveGuard;

use crate::log::{Channel, Local, Log, Progress};
use crate::planted::Bug;
use crate::{Lsn, PAGE_SIZE, events};

/// The kernel reads a page of this size before it lets a write cover only a part of it.
const CACHE_PAGE: u64 = 4096;

/// One session's means of flushing, as a [`Committer`](crate::protocol::Committer) sees them.
pub struct Flusher<'a, P: Platform> {
    pub(crate) log: &'a Log<P>,
    pub(crate) local: &'a mut Local<P>,
}

/// The right to write and sync: PostgreSQL's `WALWriteLock`. Dropping it releases the lock.
#[must_use = "dropping the guard releases the lock"]
pub struct WriteLock<'a, P: Platform>(ExclusiveGuard<'a, P, Progress>);

/// A place before which every record is completely copied, so that the log can be written.
#[derive(Clone, Copy, Debug)]
pub struct Copied(Lsn);

impl Copied {
    /// The place.
    pub fn end(self) -> Lsn {
        self.0
    }

    /// This place or `limit`, whichever is earlier.
    #[must_use]
    pub fn at_most(self, limit: Lsn) -> Self {
        Self(self.0.min(limit))
    }
}

/// How far to go in one turn with the write lock.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub(crate) end: Copied,
    pub(crate) sync: bool,
    /// Stop after one write, rather than make a second where the ring wraps or a segment ends.
    pub(crate) one_write: bool,
    /// Writes are widened to multiples of this.
    pub(crate) unit: usize,
}

impl Goal {
    pub(crate) fn durable(end: Copied) -> Self {
        Self { end, sync: true, one_write: false, unit: PAGE_SIZE }
    }
}

impl<'a, P: Platform> Flusher<'a, P> {
    /// How far this session knows the log to be durable. It touches no shared memory.
    pub fn flushed(&self) -> Lsn {
        self.local.progress.flushed
    }

    /// Brings [`flushed`](Self::flushed) up to date, under a spinlock. Returns how far others have
    /// said that the log is worth writing.
    pub fn refresh(&mut self) -> Lsn {
        let status = self.log.status.lock();
        self.local.progress = status.progress;
        status.requested
    }

    /// As [`refresh`](Self::refresh), but `None` if the log is durable up to `end`. With
    /// `wal.atomic_positions`, finding that out takes no lock.
    pub fn request_unless_flushed(&mut self, end: Lsn) -> Option<Lsn> {
        if self.log.flushed.is_some() && self.has_flushed(end) {
            return None;
        }
        Some(self.refresh()).filter(|_| self.flushed() < end)
    }

    /// Waits for the copies that lie before `end`, and returns how far all copies are done.
    ///
    /// An inserter may need the write lock in order to finish. So under that lock, pass only a
    /// place that an earlier call returned.
    pub fn wait_until_copied(&self, end: Lsn) -> Copied {
        Copied(self.log.inserts.wait_until_copied(end))
    }

    /// Takes the write lock, and brings [`flushed`](Self::flushed) up to date.
    #[inline]
    pub fn lock(&mut self) -> WriteLock<'a, P> {
        self.enter(self.log.write_lock.exclusive())
    }

    /// As [`lock`](Self::lock) if the lock is free. Otherwise sleeps until it is released, and
    /// returns without it.
    pub fn lock_or_wait(&mut self) -> Option<WriteLock<'a, P>> {
        self.log.write_lock.exclusive_or_wait().map(|guard| self.enter(guard))
    }

    /// Makes the log durable up to `end`, unless it is already.
    pub fn write_and_sync(&mut self, lock: &mut WriteLock<'a, P>, end: Copied) -> io::Result<()> {
        self.advance(lock, Goal::durable(end))
    }

    /// As [`write_and_sync`](Self::write_and_sync), but writes only what is new, as far as the path
    /// allows. With `overlap`, on a path that [can](Self::can_overlap), it syncs after releasing the lock.
    #[inline]
    pub fn write_new_and_sync(
        &mut self,
        mut lock: WriteLock<'a, P>,
        end: Copied,
        overlap: bool,
    ) -> io::Result<()> {
        let (log, before) = (self.log, self.local.progress);
        let goal = Goal { unit: log.granularity, ..Goal::durable(end) };
        // Only a session that has written is sure to have opened the file before any later sync
        // could collect its error.
        if !(overlap && self.can_overlap() && before.written < end.0) {
            return self.advance(&mut lock, goal);
        }
        self.advance(&mut lock, Goal { sync: false, ..goal })?;
        let Progress { written, flushed, flights } = self.local.progress;
        if flushed == written {
            return Ok(());
        }
        lock.0.flights += 1;
        drop(lock);

        let synced = self.sync(flushed..written).inspect_err(|error| log.poison(error));
        log.flights.await_first(flights);
        let result = synced.and_then(|()| log.check()).map(|()| {
            self.local.progress.flushed = written;
            self.publish();
        });
        log.flights.land();
        result
    }

    /// Whether the path lets one session sync while others write and sync.
    pub fn can_overlap(&self) -> bool {
        self.log.overlaps && self.log.config.fsync
    }

    /// How many other transactions are active, and so might commit soon.
    pub fn active_siblings(&self) -> u32 {
        (self.log.options.active_siblings)()
    }

    pub(crate) fn new(log: &'a Log<P>, local: &'a mut Local<P>) -> Self {
        Self { log, local }
    }

    pub(crate) fn flush(&mut self, end: Lsn) -> io::Result<()> {
        let log = self.log;
        log.check()?;
        let end = log.format.geometry.before_header(end);
        if self.flushed() >= end {
            return Ok(());
        }
        log.committer.flush(self, end)?;
        self.tidy();
        if !self.has_flushed(end) {
            let cause = format!("cannot flush the log to {end}: it stops at {}", self.flushed());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        Ok(())
    }

    /// Looks at shared memory only if this session does not know the answer to be yes.
    pub(crate) fn has_flushed(&mut self, end: Lsn) -> bool {
        match &self.log.flushed {
            _ if self.flushed() >= end => {}
            None => _ = self.refresh(),
            Some(flushed) => {
                let progress = &mut self.local.progress;
                progress.flushed = progress.flushed.max(Lsn(flushed.load(Acquire)));
                progress.written = progress.written.max(progress.flushed);
            }
        }
        self.flushed() >= end
    }

    pub(crate) fn flush_all(&mut self) -> io::Result<Lsn> {
        let end = self.log.inserts.reserved();
        self.flush(end).map(|()| end)
    }

    /// Says that the log is worth writing up to `end`, and learns how far it has been.
    pub(crate) fn request(&mut self, end: Lsn) {
        let mut status = self.log.status.lock();
        status.requested = status.requested.max(end);
        self.local.progress = status.progress;
    }

    /// Writes up to `end`, without a sync, because the ring is full.
    pub(crate) fn write_for_room(&mut self, end: Lsn) -> io::Result<()> {
        let end = self.wait_until_copied(end).at_most(end);
        let mut lock = self.lock();
        if self.local.progress.written < end.0 {
            self.log.tally.buffers_full.add_one();
            self.advance(&mut lock, Goal { sync: false, ..Goal::durable(end) })?;
        }
        Ok(())
    }

    /// Lets the path do what it put off while locks were held.
    pub(crate) fn tidy(&mut self) {
        if let Channel::InPlace(window) = &mut self.local.channel {
            window.tidy();
        }
    }

    pub(crate) fn advance(&mut self, lock: &mut WriteLock<'a, P>, goal: Goal) -> io::Result<()> {
        let log = self.log;
        log.check()?;
        let mut progress = *lock.0;
        self.transfer(&mut progress, goal).inspect_err(|error| log.poison(error))?;
        *lock.0 = progress;
        self.local.progress = progress;
        self.publish();
        Ok(())
    }

    #[inline]
    fn publish(&self) {
        let Progress { written, flushed, .. } = self.local.progress;
        let mut status = self.log.status.lock();
        status.progress.written = status.progress.written.max(written);
        status.progress.flushed = status.progress.flushed.max(flushed);
        status.requested = status.requested.max(written);
        self.log.durable.store(status.progress.flushed.0, Relaxed);
        if let Some(flushed) = &self.log.flushed {
            flushed.store(status.progress.flushed.0, Release);
        }
    }

    #[inline]
    fn enter(&mut self, mut guard: ExclusiveGuard<'a, P, Progress>) -> WriteLock<'a, P> {
        if guard.flights > 0 {
            guard.flushed = self.log.status.lock().progress.flushed;
        }
        self.local.progress = *guard;
        WriteLock(guard)
    }

    fn transfer(&mut self, progress: &mut Progress, goal: Goal) -> io::Result<()> {
        let mut in_flight = false;
        while progress.written < goal.end.0 {
            let segment_end = self.log.format.geometry.segment_end(progress.written);
            let range = progress.written..goal.end.0.min(segment_end);
            progress.written = self.write(range, goal.unit as u64, progress.flushed)?;
            in_flight = true;
            if progress.written == segment_end {
                // Syncing now means that no later flush has to come back to this segment.
                self.sync_written(progress)?;
                in_flight = false;
            }
            if goal.one_write {
                break;
            }
        }
        if goal.sync && progress.flushed < goal.end.0.min(progress.written) {
            self.sync_written(progress)?;
        } else if in_flight {
            P::waiting(events::WRITE, || self.complete())?;
        }
        Ok(())
    }

    /// Submits as much of a range as one write can take, and returns how far that is. Writes are
    /// whole units, so the last, partial one is written again by the next flush.
    fn write(&mut self, range: Range<Lsn>, unit: u64, flushed: Lsn) -> io::Result<Lsn> {
        let Channel::Ring(ring, writer) = &mut self.local.channel else { return Ok(range.end) };
        let end = range.end.min(ring.wrap_after(range.start));
        if self.log.config.fsync {
            ring.refresh_marks(self.log.format.geometry, end, flushed);
        }
        let unit = if self.log.pads { unit } else { self.log.granularity as u64 };
        let enters_page = self.log.pads && end.0 > range.start.0.next_multiple_of(CACHE_PAGE);
        let first = Lsn(range.start.0 & !(unit - 1));
        let last = end.0.next_multiple_of(if enters_page { unit.max(CACHE_PAGE) } else { unit });
        P::waiting(events::WRITE, || writer.submit_write(first, ring.bytes(first..Lsn(last))))?;
        self.log.tally.writes.add_one_under_lock();
        Ok(end)
    }

    /// Syncs under the write lock, after any flights, one of which may have met an error.
    #[inline]
    fn sync_written(&mut self, progress: &mut Progress) -> io::Result<()> {
        if progress.flights > 0 {
            self.log.flights.await_first(progress.flights);
            self.log.check()?;
            progress.flushed = progress.flushed.max(self.log.status.lock().progress.flushed);
        }
        if progress.flushed < progress.written {
            self.sync(progress.flushed..progress.written)?;
            progress.flushed = progress.written;
        }
        Ok(())
    }

    /// Also completes the writes before it.
    #[inline]
    fn sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        match self.sync_once(range.clone()) {
            Err(_) if self.log.planted.is(Bug::RetriedSync) => self.sync_once(range),
            result => result,
        }
    }

    #[inline]
    fn sync_once(&mut self, range: Range<Lsn>) -> io::Result<()> {
        if !self.log.config.fsync {
            return P::waiting(events::WRITE, || self.complete());
        }
        match self.log.overlaps {
            true => self.log.tally.syncs.add_one(),
            false => self.log.tally.syncs.add_one_under_lock(),
        }
        P::waiting(events::SYNC, || {
            match &mut self.local.channel {
                Channel::Ring(_, writer) => writer.submit_sync(range)?,
                Channel::InPlace(window) => window.submit_sync(range)?,
            }
            self.complete()
        })
    }

    #[inline]
    fn complete(&mut self) -> io::Result<()> {
        match &mut self.local.channel {
            Channel::Ring(_, writer) => writer.complete(),
            Channel::InPlace(window) => window.complete(),
        }
    }
}
