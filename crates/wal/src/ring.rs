//! The buffer ring: the newest pages of the log, each in the slot that its number gives it.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Platform, SharedBytes, Source, Work};
use flushlab_sync::{LwLock, ProgressGuard};

use crate::flush::Flusher;
use crate::format::{ALIGNMENT, RecordHeader};
use crate::log::Channel;
use crate::lsn::Geometry;
use crate::path::Segments;
use crate::{Lsn, PAGE_SIZE, events, mark};

pub(crate) struct Ring<P: Platform> {
    bytes: SharedBytes,
    /// The end of the page in each slot, or zero. Inserters find their page without a lock.
    page_ends: Box<[P::Atomic]>,
    /// The start of the first page that has had no slot yet.
    next_page: LwLock<P, Lsn>,
    /// The start of the first record whose length is not written yet. The write lock guards it.
    unwritten: AtomicU64,
}

impl<P: Platform> Ring<P> {
    /// A ring for a log that ends at `end`. The next flush rewrites the last page, so it is loaded.
    pub(crate) fn new(
        pages: usize,
        geometry: Geometry,
        end: Lsn,
        segments: &dyn Segments,
    ) -> io::Result<Self> {
        let ring = Self {
            bytes: SharedBytes::new(pages * PAGE_SIZE),
            page_ends: P::Atomic::array(pages, 0),
            next_page: LwLock::new(events::BUFFER_MAPPING_LOCK, end.page_ceiling()),
            unwritten: AtomicU64::new(geometry.past_header(end).0),
        };
        if end.page_offset() != 0 {
            let mut page = vec![0; PAGE_SIZE];
            if segments.read(end.page_start(), &mut page)? < PAGE_SIZE {
                return Err(io::Error::other(format!("the log's last page, at {end}, is gone")));
            }
            ring.store(end.page_start(), &page[..end.page_offset()]);
            ring.page_end(end).store(end.page_ceiling().0, Relaxed);
        }
        Ok(ring)
    }

    /// The bytes lie within one page, for which room has been made.
    pub(crate) fn store(&self, at: Lsn, bytes: &[u8]) {
        self.bytes.store(self.offset(at), bytes);
        P::charge(Work::Copy(bytes.len()));
    }

    /// Brings up to date the marks of the records that a write up to `end` is about to take out.
    /// Many were inserted while the last flush was under way, and could not vouch for it then.
    pub(crate) fn refresh_marks(&self, geometry: Geometry, end: Lsn, durable: Lsn) {
        let mut start = Lsn(self.unwritten.load(Relaxed));
        while start.after(ALIGNMENT) <= end {
            let place = mark::place(geometry, start);
            if place.after(mark::SIZE) <= end {
                self.bytes.store(self.offset(place), &mark::encode(geometry, place, durable));
            }
            let mut first_word = [0; ALIGNMENT];
            self.bytes.load(self.offset(start), &mut first_word);
            let size = RecordHeader::padded_length(&first_word).expect("it is copied");
            start = geometry.past_header(geometry.record_end(start, size));
        }
        self.unwritten.store(start.0, Relaxed);
    }

    /// The place after `at` at which the ring wraps around.
    pub(crate) fn wrap_after(&self, at: Lsn) -> Lsn {
        at.after(self.bytes.size() - self.offset(at))
    }

    /// A range that does not wrap.
    pub(crate) fn bytes(&self, Range { start, end }: Range<Lsn>) -> Source<'_> {
        let offset = self.offset(start);
        Source::Shared(&self.bytes, offset..offset + (end - start).0 as usize)
    }

    /// Prepares as many pages as need no write, so that inserters find them ready.
    pub(crate) fn prepare_ahead(&self, written: Lsn) {
        let mut next_page = self.next_page.exclusive();
        while self.occupant_end(*next_page) <= written {
            self.install(&mut next_page);
        }
    }

    /// Gives slots to all pages up to the one at `page`, writing out their occupants if need be.
    fn advance(&self, flusher: &mut Flusher<'_, P>, page: Lsn) -> io::Result<()> {
        let mut next_page = self.next_page.exclusive();
        while *next_page <= page {
            let occupant_end = self.occupant_end(*next_page);
            if flusher.local.progress.written < occupant_end {
                flusher.request(occupant_end);
            }
            if flusher.local.progress.written < occupant_end {
                // Those who are still copying into the old page may need this lock to finish.
                drop(next_page);
                flusher.write_for_room(occupant_end)?;
                next_page = self.next_page.exclusive();
            } else {
                self.install(&mut next_page);
            }
        }
        Ok(())
    }

    /// Zeroing makes the unused tail of a flushed page read as the end of the log.
    fn install(&self, next_page: &mut Lsn) {
        let (page, offset) = (*next_page, self.offset(*next_page));
        self.bytes.zero(offset..offset + PAGE_SIZE);
        P::charge(Work::Copy(PAGE_SIZE));
        *next_page = page.after(PAGE_SIZE);
        self.page_end(page).store(next_page.0, Release);
    }

    fn occupant_end(&self, page: Lsn) -> Lsn {
        Lsn(self.page_end(page).load(Acquire))
    }

    fn page_end(&self, at: Lsn) -> &P::Atomic {
        &self.page_ends[self.offset(at) / PAGE_SIZE]
    }

    fn offset(&self, at: Lsn) -> usize {
        // The usual sizes spare a commit half a dozen divisions.
        let size = self.bytes.size() as u64;
        (if size.is_power_of_two() { at.0 & (size - 1) } else { at.0 % size }) as usize
    }
}

/// Sees to it that the page at `at` is in the ring, if there is a ring. The caller has copied all
/// of its record that lies before `at`. The page then stays until the caller is done with it, since
/// it cannot be written, and so not replaced, before that.
pub(crate) fn make_room<P: Platform>(
    flusher: &mut Flusher<'_, P>,
    lock: &ProgressGuard<'_, P>,
    at: Lsn,
) -> io::Result<()> {
    let Channel::Ring(ring, _) = &flusher.local.channel else { return Ok(()) };
    let page = at.page_start();
    if flusher.local.ring_page != Some(page) && ring.occupant_end(page) != page.after(PAGE_SIZE) {
        // Making room may wait for a flusher, who must not be waiting for this copy.
        lock.advertise(at.0);
        Arc::clone(ring).advance(flusher, page)?;
    }
    flusher.local.ring_page = Some(page);
    Ok(())
}
