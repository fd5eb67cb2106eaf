//! Finding where a log ends, and whether that is a torn tail or damage. Nothing is changed.
//!
//! Nothing marks the end. It is wherever the bytes first fail to be the next record: zeros, a page
//! from a segment's earlier life, or a record that a power cut tore. It is damage if the log is
//! proved to have been durable there: by a later record's [mark](crate::mark), by the medium's
//! [`Inventory`], or by the caller.

use std::io;
use std::sync::Arc;

use flushlab_platform::Platform;

use crate::cursor::Cursor;
use crate::damage::Flaw;
use crate::format::{Format, LONG_PAGE_HEADER, MAGIC, PAGE_SIZE, SIGNATURE};
use crate::path::{Access, Inventory, Medium};
use crate::planted::Bug;
use crate::remains::Remains;
use crate::set_aside::Pending;
use crate::{Cause, Damage, Lsn, Setup};

pub(crate) struct Survey {
    /// `None` if the log is empty.
    pub(crate) format: Option<Format>,
    pub(crate) last_record: Option<Lsn>,
    pub(crate) end: Lsn,
    /// How many record headers lie past the end.
    pub(crate) records_beyond: u64,
    /// How far traces of the log reach past the end, if there are any.
    pub(crate) extent: Option<Lsn>,
    pub(crate) damage: Option<Damage>,
    /// The copy of a tail that a crash kept from being cut off.
    pub(crate) pending: Option<Pending>,
}

impl Survey {
    /// For a caller who holds the folder's claim, so that the log stands still.
    pub(crate) fn take<P: Platform>(setup: &Setup<'_, P>, medium: &Medium) -> io::Result<Self> {
        medium.segments.forget_cached()?;
        let mut cursor = Cursor::new(Arc::clone(&medium.segments), setup.geometry(), None)?;
        Self::of(&mut cursor, setup, medium, Lsn::ZERO)
    }

    /// Checks a log that may be live, and so may move on at both ends meanwhile. Returns how far it
    /// was read. `durable` is the end of a record that the caller knows was flushed, or zero.
    pub(crate) fn check_live<P: Platform>(
        setup: &Setup<'_, P>,
        medium: &Medium,
        durable: Lsn,
    ) -> io::Result<Lsn> {
        loop {
            let mut cursor = Cursor::new(Arc::clone(&medium.segments), setup.geometry(), None)?;
            let survey = Self::of(&mut cursor, setup, medium, durable)?;
            let Some(damage) = survey.damage else { return Ok(survey.end) };
            if medium.segments.oldest()? > Some(cursor.oldest) {
                continue;
            }
            cursor.pages.forget();
            return cursor.step().map(|()| survey.end).map_err(|_| damage.into());
        }
    }

    pub(crate) fn undamaged(self) -> io::Result<Self> {
        match self.damage {
            Some(damage) => Err(damage.into()),
            None => Ok(self),
        }
    }

    fn of<P: Platform>(
        cursor: &mut Cursor<P>,
        setup: &Setup<'_, P>,
        medium: &Medium,
        durable: Lsn,
    ) -> io::Result<Self> {
        let flaw = cursor.run_to_end()?;
        let inventory = medium.segments.inventory()?;
        let is_new = inventory.stored.is_empty() && medium.segments.oldest()?.is_none();
        let remains =
            if is_new { Remains::default() } else { Remains::find(cursor, &inventory.stored)? };
        let flaw = blame_length(cursor, flaw, &remains);
        let evidence = Evidence {
            segment: setup.geometry().segment_start(setup.geometry().segment_of(flaw.at)),
            defect: segment_defect(cursor, flaw, &inventory)?,
            first_page: FirstPage::of(cursor)?,
            flaw,
            remains,
            inventory,
        };

        let pending = Pending::find::<P>(&setup.directory)?;
        // What a crash left of a tail that was being erased proves nothing.
        let is_being_cut = pending.as_ref().is_some_and(|pending| pending.end() == cursor.end);
        let is_damage =
            cursor.end < durable || !is_being_cut && evidence.proves_damage(setup, medium);
        let has_own_trace = flaw.cause == Cause::RecordFraming
            || matches!(evidence.first_page, FirstPage::Torn | FirstPage::Foreign);
        let own_extent = if has_own_trace { flaw.until.page_ceiling() } else { Lsn::ZERO };
        Ok(Self {
            format: cursor.format,
            last_record: cursor.previous,
            end: cursor.end,
            records_beyond: remains.records,
            extent: Some(remains.extent.max(own_extent)).filter(|&extent| extent > cursor.end),
            damage: is_damage.then(|| cursor.damage(evidence.defect.unwrap_or(flaw))),
            pending,
        })
    }
}

struct Evidence {
    flaw: Flaw,
    /// The start of the segment that holds the flaw, and what is wrong with that segment as a whole.
    segment: Lsn,
    defect: Option<Flaw>,
    first_page: FirstPage,
    remains: Remains,
    inventory: Inventory,
}

impl Evidence {
    fn proves_damage<P: Platform>(&self, setup: &Setup<'_, P>, medium: &Medium) -> bool {
        let is_promised = self.inventory.promised_until.is_some_and(|until| self.segment < until);
        let is_version_1 = self.inventory.promised_until.is_none() && !self.remains.has_marks;
        // Without syncs nothing was durable, so a power cut can leave any bytes anywhere.
        let fsync = setup.config.fsync;
        self.lies_before(self.remains.durable) && !setup.planted.is(Bug::IgnoredMarks)
            || is_promised && self.defect.is_some()
            || matches!(self.flaw.cause, Cause::PageVersion(_))
            || fsync && self.first_page == FirstPage::Foreign
            || fsync && is_version_1 && self.proves_damage_to_version_1(setup, medium)
    }

    /// Version 1 stores nothing about its syncs. It is taken to have been written with the settings
    /// that it is opened with, and is judged by the order in which those make things durable.
    fn proves_damage_to_version_1<P: Platform>(
        &self,
        setup: &Setup<'_, P>,
        medium: &Medium,
    ) -> bool {
        let geometry = setup.geometry();
        let last_page = self.remains.last_page.unwrap_or(Lsn::ZERO);
        let last_segment = geometry.segment_start(geometry.segment_of(last_page));
        // A segment has its full size and a durable name before a later one is written.
        let is_incomplete = match self.defect.map(|defect| defect.cause) {
            Some(Cause::ShortSegment) => true,
            Some(Cause::MissingSegment) => last_segment > self.segment,
            _ => false,
        };
        // A ring is synced at each segment's end. A mapping may be written back in any order.
        let is_in_order = matches!(medium.access, Access::Buffered(_));
        // A checkpoint keeps a segment whose first page is durable.
        let follows_checkpoint =
            self.inventory.stored.first().is_some_and(|&oldest| oldest > geometry.log_start());
        is_incomplete
            || is_in_order && self.lies_before(last_segment)
            || follows_checkpoint && self.first_page != FirstPage::Valid
    }

    /// Whether a wrong byte lies before `durable`. That place may be inside a record, whose later
    /// part a power cut is free to tear.
    fn lies_before(&self, durable: Lsn) -> bool {
        self.flaw.until <= durable || self.remains.first_boundary.is_some_and(|it| it <= durable)
    }
}

/// The state of the log's oldest page.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FirstPage {
    Valid,
    /// It is absent, or as it was created.
    Unwritten,
    /// It has bytes, but a word of its header is still zero. Persistent memory tears at any word.
    Torn,
    /// No first write leaves this header.
    Foreign,
}

impl FirstPage {
    fn of<P: Platform>(cursor: &mut Cursor<P>) -> io::Result<Self> {
        if cursor.format.is_some() || cursor.pages.format(cursor.oldest).is_ok() {
            return Ok(Self::Valid);
        }
        let Some(page) = cursor.pages.page(cursor.oldest)? else { return Ok(Self::Unwritten) };
        let is_blank = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
        Ok(if is_blank(&page[SIGNATURE.len()..]) {
            Self::Unwritten
        } else if page[..LONG_PAGE_HEADER].chunks(SIGNATURE.len()).any(is_blank) {
            Self::Torn
        } else {
            Self::Foreign
        })
    }
}

/// A length that is too large shows only further on. If another record starts before that place,
/// the length is what is wrong.
fn blame_length<P: Platform>(cursor: &Cursor<P>, flaw: Flaw, remains: &Remains) -> Flaw {
    match remains.first_boundary {
        Some(until) if until < flaw.at => Flaw {
            cause: Cause::RecordLength,
            at: cursor.pages.geometry.past_header(cursor.end),
            until,
        },
        _ => flaw,
    }
}

/// What is wrong, as a whole, with the segment that holds `flaw`.
fn segment_defect<P: Platform>(
    cursor: &mut Cursor<P>,
    flaw: Flaw,
    inventory: &Inventory,
) -> io::Result<Option<Flaw>> {
    let geometry = cursor.pages.geometry;
    let start = geometry.segment_start(geometry.segment_of(flaw.at));
    let at_start = |cause| Ok(Some(Flaw { cause, at: start, ..flaw }));
    match cursor.pages.page(start)? {
        None if !inventory.stored.contains(&start) => return at_start(Cause::MissingSegment),
        None => return at_start(Cause::ShortSegment),
        Some(page) if page.starts_with(&[0; 8]) => return at_start(Cause::BlankSegment),
        Some(page) if !page.starts_with(&MAGIC) => return at_start(Cause::PageHeader),
        Some(_) => {}
    }
    let last_page = Lsn(geometry.segment_end(start).0 - PAGE_SIZE as u64);
    let is_short = cursor.pages.page(last_page)?.is_none();
    Ok(is_short.then_some(Flaw { cause: Cause::ShortSegment, ..flaw }))
}
