//! Putting a record in the log: a short serial step that reserves space, then a parallel copy.
//!
//! An insert lock does not protect the bytes, since reservations never overlap. It shows a flusher
//! that a copy is in progress, and it holds the redo pointer still.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crc32c::crc32c_append;
use flushlab_platform::{Atomic, Platform, Work};
use flushlab_sync::{ProgressGuard, ProgressLock};

use crate::flush::Flusher;
use crate::format::{
    ALIGNMENT, Format, LONGEST_BODY, Link, PAGE_SIZE, RECORD_HEADER, RecordHeader,
};
use crate::log::{Channel, Padded};
use crate::lsn::{Geometry, Position};
use crate::reservation::Reserver;
use crate::{Config, Lsn, Span, events, mark, ring};

/// One session's side of insertion.
pub(crate) struct Inserter {
    lock_index: usize,
    /// Shared memory takes whole words, so the parts are joined and padded here first. PostgreSQL
    /// copies a record only once, and only one copy is charged.
    record: Vec<u8>,
}

impl Inserter {
    pub(crate) fn new(lock_index: usize) -> Self {
        Self { lock_index, record: Vec::new() }
    }

    /// Returns `None` if the redo pointer is not `expected_redo`.
    pub(crate) fn insert<P: Platform>(
        &mut self,
        flusher: &mut Flusher<'_, P>,
        expected_redo: Option<Lsn>,
        kind: u8,
        xid: u32,
        parts: &[&[u8]],
    ) -> io::Result<Option<Span>> {
        let log = flusher.log;
        log.check()?;
        let (length, body_checksum) = self.assemble::<P>(parts)?;
        if let Channel::InPlace(window) = &mut flusher.local.channel {
            let likely = log.format.geometry.segment_start(log.newest_segment.load(Relaxed));
            window.prepare(likely).inspect_err(|error| log.poison(error))?;
        }

        let (lock_index, lock) = self.lock(&log.inserts);
        if expected_redo.is_some_and(|redo| redo != log.inserts.redo()) {
            return Ok(None);
        }
        let (span, previous) = log.inserts.reserve(lock_index, self.record.len());
        let geometry = log.format.geometry;
        let previous = Link::to(geometry, previous);
        let header = RecordHeader { length, xid, previous, kind, checksum: 0 };
        let checksum = log.format.record_checksum(body_checksum, &header, span.start);
        P::charge(Work::Checksum(Format::CHECKSUMMED_AFTER_BODY));
        self.record[..RECORD_HEADER].copy_from_slice(&RecordHeader { checksum, ..header }.encode());
        let mark = mark::encode(geometry, mark::place(geometry, span.start), log.durable());
        self.record[mark::OFFSET..][..mark::SIZE].copy_from_slice(&mark);
        // A failure leaves a hole. It must be known before the lock tells flushers to go ahead.
        copy(flusher, &lock, span, &self.record).inspect_err(|error| log.poison(error))?;
        drop(lock);

        if span.start.page_start() != span.end.page_start() {
            flusher.request(span.end);
        }
        flusher.tidy();
        Ok(Some(span))
    }

    /// Does all that needs no lock. Returns the record's length and its body's checksum.
    fn assemble<P: Platform>(&mut self, parts: &[&[u8]]) -> io::Result<(u32, u32)> {
        let body_size = parts.iter().fold(0, |size: usize, part| size.saturating_add(part.len()));
        if body_size > LONGEST_BODY {
            let cause =
                format!("a record's body has {body_size} bytes; the limit is {LONGEST_BODY}");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        let checksum = parts.iter().fold(0, |checksum, part| crc32c_append(checksum, part));
        P::charge(Work::Checksum(body_size));
        self.record.resize(RECORD_HEADER, 0);
        parts.iter().for_each(|part| self.record.extend_from_slice(part));
        let length = self.record.len();
        self.record.resize(length.next_multiple_of(ALIGNMENT), 0);
        Ok((length as u32, checksum))
    }

    /// Keeping to one lock keeps its cache line near. Moving on after a wait spreads the backends.
    fn lock<'a, P: Platform>(&mut self, inserts: &'a Inserts<P>) -> (usize, ProgressGuard<'a, P>) {
        let index = self.lock_index;
        let guard = inserts.locks[index].lock.exclusive();
        if guard.waited() {
            self.lock_index = (index + 1) % inserts.locks.len();
        }
        (index, guard)
    }
}

/// Stores a record with one copy for each page. Whoever gets a page's first byte of payload writes
/// its header too, so no other coordination is needed.
fn copy<P: Platform>(
    flusher: &mut Flusher<'_, P>,
    lock: &ProgressGuard<'_, P>,
    span: Span,
    record: &[u8],
) -> io::Result<()> {
    let log = flusher.log;
    let geometry = log.format.geometry;
    let last_segment = geometry.segment_of(span.end);
    if last_segment > log.newest_segment.load(Relaxed) {
        log.newest_segment.fetch_max(last_segment, Relaxed);
    }
    let (mut at, mut rest) = (geometry.before_header(span.start), record);
    while !rest.is_empty() {
        ring::make_room(flusher, lock, at)?;
        if at.page_offset() == 0 {
            let continued = if rest.len() == record.len() { 0 } else { rest.len() };
            let header = &log.format.page_header(at, continued)[..geometry.header_size(at)];
            store(&mut flusher.local.channel, at, header)?;
            at = at.after(header.len());
        }
        let (piece, later) = rest.split_at(rest.len().min(PAGE_SIZE - at.page_offset()));
        store(&mut flusher.local.channel, at, piece)?;
        at = at.after(piece.len());
        rest = later;
    }
    debug_assert_eq!(at, span.end);
    Ok(())
}

fn store<P: Platform>(channel: &mut Channel<P>, at: Lsn, bytes: &[u8]) -> io::Result<()> {
    match channel {
        Channel::Ring(ring, _) => ring.store(at, bytes),
        Channel::InPlace(window) => window.store(at, bytes)?,
    }
    Ok(())
}

/// The shared side of insertion.
pub(crate) struct Inserts<P: Platform> {
    geometry: Geometry,
    reserver: Box<dyn Reserver>,
    locks: Box<[Padded<InsertLock<P>>]>,
    /// With `wal.remember_insertions`: all copies before this place are known to be done.
    copied: Option<Padded<P::Atomic>>,
    /// Changed only under all insert locks, so it is exact under any one. It stays in every cache
    /// between checkpoints, so reading it is not simulated.
    redo: AtomicU64,
}

struct InsertLock<P: Platform> {
    lock: ProgressLock<P>,
    /// How many records its holders have inserted. One count for the log would be contended.
    records: AtomicU64,
}

impl<P: Platform> Inserts<P> {
    pub(crate) fn new(
        config: &Config,
        geometry: Geometry,
        reserver: Box<dyn Reserver>,
        end: Lsn,
    ) -> Self {
        let new_lock =
            if config.atomic_insert_progress { ProgressLock::atomic } else { ProgressLock::new };
        let lock =
            |_| InsertLock { lock: new_lock(events::INSERT_LOCK), records: AtomicU64::new(0) };
        Self {
            geometry,
            reserver,
            locks: (0..config.insert_locks).map(lock).map(Padded).collect(),
            copied: config.remember_insertions.then(|| Padded(P::Atomic::new(end.0))),
            redo: AtomicU64::new(geometry.past_header(end).0),
        }
    }

    /// The log's one serial step, for the holder of the insert lock with this number. Returns the
    /// record's place, and the previous record's start, or zero.
    fn reserve(&self, lock: usize, size: usize) -> (Span, Lsn) {
        let tail = self.reserver.reserve(lock, size as u64);
        let records = &self.locks[lock].records;
        records.store(records.load(Relaxed) + 1, Relaxed);

        // The divisions that place the page headers are kept out of the serial step.
        let start = self.geometry.start_at(tail.end);
        let previous = match tail.last_record {
            Position::ZERO => Lsn::ZERO,
            last_record => self.geometry.start_at(last_record),
        };
        (Span { start, end: self.geometry.record_end(start, size) }, previous)
    }

    /// The end of the reserved space.
    pub(crate) fn reserved(&self) -> Lsn {
        self.geometry.end_at(self.reserver.end())
    }

    /// The number of records since the log was opened.
    pub(crate) fn records(&self) -> u64 {
        self.locks.iter().map(|lock| lock.records.load(Relaxed)).sum()
    }

    fn locks(&self) -> impl Iterator<Item = &ProgressLock<P>> {
        self.locks.iter().map(|each| &each.lock)
    }

    /// Waits for the copies that lie before `wanted`, and returns how far all copies are done.
    /// That is often further, and is less only if `wanted` is past the reserved space.
    pub(crate) fn wait_until_copied(&self, wanted: Lsn) -> Lsn {
        let Some(remembered) = &self.copied else { return self.visit_locks(wanted) };
        let known = Lsn(remembered.load(Acquire));
        if known >= wanted {
            return known;
        }
        let copied = self.visit_locks(wanted);
        copied.max(Lsn(remembered.fetch_max(copied.0, AcqRel)))
    }

    fn visit_locks(&self, wanted: Lsn) -> Lsn {
        let mut copied = self.reserved();
        let wanted = wanted.min(copied);
        for lock in self.locks() {
            // Inserters advertise only before they might block, so zero means "anywhere".
            let mut seen = Lsn::ZERO;
            while let Some(progress) = lock.wait_for_change(seen.0) {
                seen = Lsn(progress);
                if seen >= wanted {
                    copied = copied.min(seen);
                    break;
                }
            }
        }
        copied
    }

    #[inline]
    pub(crate) fn redo(&self) -> Lsn {
        Lsn(self.redo.load(Relaxed))
    }

    pub(crate) fn advance_redo(&self) -> Lsn {
        let mut held = Vec::with_capacity(self.locks.len());
        for lock in self.locks() {
            let guard = lock.exclusive();
            // The next lock's holder may be waiting for copies, and must not wait for us.
            guard.advertise(u64::MAX);
            held.push(guard);
        }
        let redo = self.geometry.past_header(self.reserved());
        self.redo.store(redo.0, Relaxed);
        redo
    }
}
