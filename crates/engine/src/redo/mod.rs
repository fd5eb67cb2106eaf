//! Redo records: changing pages and logging that, and reading the log back to check it.

mod block;
mod change;
pub(crate) mod codec;
mod compression;
mod encoding;
#[cfg(fuzzing)]
pub mod fuzzing;
mod image;
mod read_back;
mod record;
mod replay;
mod trial;
mod version_1;

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use block::{Block, Dialect};
pub(crate) use change::{Change, Kept, Numbers, push_edit};
use codec::Encode;
use flushlab_clog::Xid;
use flushlab_platform::Platform;
use flushlab_wal::{Lsn, Session, Span};
use image::Imager;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
pub use read_back::Receipts;
pub(crate) use record::Logged;
pub(crate) use replay::replay_and_compare;
pub use trial::CompressionTrial;
pub(crate) use version_1::VERSION_1;

use crate::buffers::Pin;
use crate::config::{Config, Verify};
use crate::database::Database;
use crate::page::Page;
use crate::page::heap::Author;
use crate::relation::Kind;

// The kinds of record.
const PAGES: u8 = 1;
const COMMIT: u8 = 2;
const CHECKPOINT: u8 = 3;
const CLOG_PAGE: u8 = 4;
const OPAQUE: u8 = 5;
const ABORT: u8 = 6;

/// A change to a page that the caller has locked exclusively.
pub(crate) struct Edit<'e, 'a, P: Platform> {
    pub pin: &'e Pin<'a, P>,
    pub page: &'e mut Page,
    pub change: Change<'e>,
}

/// The pages of one record, each with the change that it has undergone.
trait Changes<'e, 'p: 'e, P: Platform>:
    Iterator<Item = (&'e Pin<'p, P>, &'e Page, Change<'e>)> + Clone
{
}

impl<'e, 'p: 'e, P: Platform, T> Changes<'e, 'p, P> for T where
    T: Iterator<Item = (&'e Pin<'p, P>, &'e Page, Change<'e>)> + Clone
{
}

/// The full-page images that were logged.
#[derive(Clone, Copy, Default)]
pub struct ImageCounts {
    pub heap: Tally,
    pub index: Tally,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    /// As stored, without headers.
    pub bytes: u64,
}

impl ImageCounts {
    pub fn count(self) -> u64 {
        self.heap.count + self.index.count
    }

    fn add(&mut self, kind: Kind, bytes: usize) {
        let tally = if kind == Kind::Index { &mut self.index } else { &mut self.heap };
        tally.count += 1;
        tally.bytes += bytes as u64;
    }
}

/// One server thread's way of writing records.
pub(crate) struct Logger<'a, P: Platform> {
    pub wal: Session<P>,
    pub images: ImageCounts,
    /// What was written, if the log is to be read back.
    pub receipts: Receipts,
    /// Whether the present changes are needed only because two updates met on one page.
    pub follows_collision: bool,
    /// Whether the present transaction has changed a logged relation.
    pub has_logged: bool,
    /// Where its images are counted too, if no meter reads them.
    pub image_counter: Option<&'a AtomicU64>,
    config: &'a Config,
    body: Vec<u8>,
    imager: Imager,
}

impl<'a, P: Platform> Logger<'a, P> {
    pub(crate) fn new(database: &'a Database<P>) -> io::Result<Self> {
        Ok(Self {
            wal: database.wal.session()?,
            images: ImageCounts::default(),
            receipts: Receipts::new(database.wal.config().segment_size),
            follows_collision: false,
            has_logged: false,
            image_counter: None,
            config: &database.config,
            body: Vec::new(),
            imager: Imager::new(database.config.images.compressor()),
        })
    }

    /// Changes pages of one relation, and logs that in one record unless it is unlogged.
    pub(crate) fn change(&mut self, by: Author, edits: &mut [Edit<'_, '_, P>]) -> io::Result<()> {
        for edit in edits.iter_mut() {
            edit.change.apply(edit.page, edit.pin.id().block, by);
            edit.pin.mark_dirty();
        }
        if !self.config.schema.file(edits[0].pin.id().relation).is_logged {
            // The LSN then only tells a reader that the page has changed.
            edits.iter_mut().for_each(|edit| edit.page.set_lsn(Lsn(edit.page.lsn().0 + 1)));
            return Ok(());
        }
        let changes = edits.iter().map(|edit| (edit.pin, &*edit.page, edit.change));
        let end = self.log_pages(by.xid, changes)?;
        edits.iter_mut().for_each(|edit| edit.page.set_lsn(end));
        self.has_logged |= by.xid != Xid::INVALID;
        Ok(())
    }

    #[inline]
    pub(crate) fn change_one(
        &mut self,
        by: Author,
        pin: &Pin<'_, P>,
        page: &mut Page,
        change: Change<'_>,
    ) -> io::Result<()> {
        self.change(by, &mut [Edit { pin, page, change }])
    }

    /// One bit can't be torn, so it needs an image only for a checksum's sake. Without the image the
    /// page keeps its LSN, or else its next change would take the image as logged.
    pub(crate) fn mark_all_visible(&mut self, pin: &Pin<'_, P>, page: &mut Page) -> io::Result<()> {
        let (lsn, images) = (page.lsn(), self.images.count());
        self.change_one(Author::NOBODY, pin, page, Change::AllVisible)?;
        if self.images.count() == images {
            page.set_lsn(lsn);
        }
        Ok(())
    }

    /// Logs that a page's hints have changed, and returns the record's end. The caller may hold the
    /// page's lock shared.
    pub(crate) fn hint(&mut self, pin: &Pin<'_, P>, page: &Page) -> io::Result<Lsn> {
        let end = self.log_pages(Xid::INVALID, std::iter::once((pin, page, Change::Hinted)))?;
        page.raise_lsn(end);
        Ok(end)
    }

    fn log_pages<'e, 'p: 'e>(
        &mut self,
        xid: Xid,
        changes: impl Changes<'e, 'p, P>,
    ) -> io::Result<Lsn> {
        // A checkpoint may start between choosing the images and inserting. Then choose again.
        loop {
            let redo = self.wal.redo();
            let images = self.assemble(changes.clone(), redo);
            if let Some(span) = self.wal.insert_if_redo(redo, PAGES, xid.0, &[&self.body])? {
                if let Some(counter) = self.image_counter {
                    counter.fetch_add(images.count() - self.images.count(), Relaxed);
                }
                self.images = images;
                self.note(span, PAGES, xid);
                return Ok(span.end);
            }
        }
    }

    /// Logs a commit, and returns the record's end.
    pub(crate) fn commit(&mut self, xid: Xid, subxids: &[Xid]) -> io::Result<Lsn> {
        self.outcome(COMMIT, xid, subxids)
    }

    pub(crate) fn abort(&mut self, xid: Xid, subxids: &[Xid]) -> io::Result<Lsn> {
        self.outcome(ABORT, xid, subxids)
    }

    fn outcome(&mut self, kind: u8, xid: Xid, subxids: &[Xid]) -> io::Result<Lsn> {
        self.insert(kind, xid, |body| {
            body.u16(subxids.len() as u16).u64(P::now().0);
            let body = subxids.iter().fold(body, |body, subxid| body.u32(subxid.0));
            // PostgreSQL has flags and a count only where there is a list.
            body.zeros(if subxids.is_empty() { 0 } else { 8 });
        })
    }

    /// Logs that a checkpoint from `redo` is complete, in as many bytes as PostgreSQL takes.
    pub(crate) fn checkpoint(&mut self, redo: Lsn, next_xid: Xid) -> io::Result<Lsn> {
        self.insert(CHECKPOINT, Xid::INVALID, |body| _ = body.u64(redo.0).u32(next_xid.0).zeros(78))
    }

    /// Logs that the commit log has a new page, which starts at `first`.
    pub(crate) fn clog_page(&mut self, first: Xid) -> io::Result<Lsn> {
        self.insert(CLOG_PAGE, Xid::INVALID, |body| _ = body.u32(first.0).zeros(2))
    }

    /// Logs bytes that mean nothing to the engine.
    pub(crate) fn opaque(&mut self, bytes: &[u8]) -> io::Result<Lsn> {
        let span = self.wal.insert(OPAQUE, 0, &[bytes])?;
        if self.config.verify != Verify::Off {
            self.receipts.add(span, OPAQUE, 0, bytes);
        }
        Ok(span.end)
    }

    /// Encodes the record, and returns the counts with its images added. As in PostgreSQL, they are
    /// compressed here: under the pages' locks, and under none of the log's.
    fn assemble<'e, 'p: 'e>(&mut self, changes: impl Changes<'e, 'p, P>, redo: Lsn) -> ImageCounts {
        self.body.clear();
        let (mut previous, mut counts) = (None, self.images);
        for (pin, page, change) in changes {
            let needs_image = self.config.images.full_page_writes && change.needs_old_page();
            let needs_image =
                needs_image && (change != Change::AllVisible || self.config.buffers.checksums);
            let imaged = needs_image && self.is_due(pin, page, redo);
            let (id, mut image) = (pin.id(), None);
            if imaged {
                let (taken, compressing) = self.imager.take(page);
                compressing.into_iter().for_each(P::charge);
                counts.add(self.config.schema.file(id.relation).kind, taken.stored.len());
                image = Some(taken);
            }
            block::encode(&mut self.body, id, previous, change, image);
            previous = Some(id.relation);
        }
        counts
    }

    /// Whether a page logs its image now: at its first change since the checkpoint at `redo`.
    ///
    /// A run that is shrunk k times has as many cycles as a whole one, and a kth of its WAL. So a
    /// page that is not shrunk logs its image in one cycle out of k. Collisions are k times as
    /// likely, so one out of k counts, and after the others the image is still due. Shrunk runs are
    /// never crashed, so no torn page needs the images that are left out.
    fn is_due(&self, pin: &Pin<'_, P>, page: &Page, redo: Lsn) -> bool {
        let (shrink, is_first) = (self.config.shrink, page.lsn() <= redo);
        if shrink == 1 {
            return is_first;
        }
        let seed = pin.id().packed() ^ (redo.0 ^ page.lsn().0.rotate_left(16)).rotate_left(32);
        let wins_lot = || Xoshiro256PlusPlus::seed_from_u64(seed).next_u64().is_multiple_of(shrink);
        if !self.config.schema.file(pin.id().relation).is_shrunk {
            return is_first && wins_lot();
        }
        let is_due = pin.take_owed_image() || is_first;
        let is_put_off = is_due && self.follows_collision && !wins_lot();
        if is_put_off {
            pin.owe_image();
        }
        is_due && !is_put_off
    }

    fn insert(&mut self, kind: u8, xid: Xid, encode: impl FnOnce(&mut Vec<u8>)) -> io::Result<Lsn> {
        self.body.clear();
        encode(&mut self.body);
        let span = self.wal.insert(kind, xid.0, &[&self.body])?;
        self.note(span, kind, xid);
        Ok(span.end)
    }

    fn note(&mut self, span: Span, kind: u8, xid: Xid) {
        if self.config.verify != Verify::Off {
            self.receipts.add(span, kind, xid.0, &self.body);
        }
    }
}
