//! Searching past the last readable record for whatever else was written.
//!
//! The chain of lengths is broken there, so every word is tried as a record's second one.

use std::io;

use flushlab_platform::{Bytes, Platform};

use crate::cursor::Cursor;
use crate::format::{ALIGNMENT, PAGE_SIZE, RecordHeader, claimed_version};
use crate::lsn::{Geometry, Position};
use crate::{Lsn, mark};

/// The search gives up this many segments past the last page that it finds, since a raw namespace
/// may have terabytes to go. Where segments are small it goes on for [`NEAR`].
const GAP_SEGMENTS: u64 = 3;
/// Pages without a valid header are searched only this near to the end. Random bytes pass for a
/// mark once in 2^47 words, so searching all of them would some day refuse a sound log.
const NEAR: Bytes = Bytes::mib(1);

/// The traces of log that lie past its end.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Remains {
    /// How many record headers there are.
    pub(crate) records: u64,
    /// The end of the record that the log stops in, as the next header shows it.
    pub(crate) first_boundary: Option<Lsn>,
    /// The furthest that any mark says the log was durable.
    pub(crate) durable: Lsn,
    /// The start of the last page whose header names its place.
    pub(crate) last_page: Option<Lsn>,
    /// The end of the last page with any trace of log past the end, or zero.
    pub(crate) extent: Lsn,
    /// Whether anything at or past the end was written by a version with marks.
    pub(crate) has_marks: bool,
}

impl Remains {
    /// `cursor` has run to the end. `stored` are the starts of the segments that the medium lists.
    pub(crate) fn find<P: Platform>(cursor: &mut Cursor<P>, stored: &[Lsn]) -> io::Result<Self> {
        let geometry = cursor.pages.geometry;
        let mut search = Search {
            geometry,
            end: cursor.end,
            last_record: cursor.previous.unwrap_or(cursor.oldest),
            found: Self::default(),
        };
        let gap = (geometry.segment_size() * GAP_SEGMENTS).max(NEAR);
        // The page with the last intact byte tells which version wrote the end.
        let mut at = Lsn(cursor.end.0 - 1).max(cursor.oldest).page_start();
        loop {
            let horizon = geometry.segment_end(cursor.end.max(search.found.extent)) + gap;
            if at >= horizon {
                // A listed segment is worth a look at its first page, however far away it is.
                let Some(&next) = stored.iter().find(|&&start| start >= at) else { break };
                at = next;
            }
            at = match cursor.pages.page(at)? {
                Some(page) => {
                    search.page(at, page);
                    at.after(PAGE_SIZE)
                }
                None => geometry.segment_end(at),
            };
        }
        Ok(search.found)
    }
}

struct Search {
    geometry: Geometry,
    end: Lsn,
    /// No record past the end links to an earlier place than this.
    last_record: Lsn,
    found: Remains,
}

impl Search {
    fn page(&mut self, start: Lsn, page: &[u8]) {
        let version = claimed_version(self.geometry, start, page);
        if let Some(version) = version {
            self.found.last_page = Some(start);
            self.found.has_marks |= version > 1;
            if start > self.end {
                self.found.extent = start.after(PAGE_SIZE);
            }
        } else if start - self.end >= NEAR {
            return;
        }
        let words = page.as_chunks::<ALIGNMENT>().0;
        let first = (self.geometry.past_header(start.max(self.end)) - start).0 as usize / ALIGNMENT;
        for index in first..words.len() {
            let place = start.after(index * ALIGNMENT);
            // The header's third word may be on the next page.
            let version =
                words.get(index + 1).map(|it| it[RecordHeader::VERSION_OFFSET % ALIGNMENT]);
            if version.is_none_or(|version| version == RecordHeader::MARKED)
                && let Some(durable) = mark::decode(self.geometry, place, words[index])
            {
                self.found.durable = self.found.durable.max(durable);
                self.found.has_marks = true;
                self.note_record(place);
            } else if !self.found.has_marks
                && version.is_none_or(|version| version == 0)
                && self.is_whole_link(place, &words[index - 1..=index])
            {
                self.note_record(place);
            }
        }
    }

    /// Whether two words look like the start of a version 1 record, the second being at `place`.
    fn is_whole_link(&self, place: Lsn, words: &[[u8; ALIGNMENT]]) -> bool {
        let link = Lsn(u64::from_le_bytes(words[1]));
        if link == Lsn::ZERO {
            let first = self.geometry.past_header(self.geometry.log_start());
            return place == first.after(mark::OFFSET)
                && RecordHeader::padded_length(&words[0]).is_some();
        }
        (self.last_record..place).contains(&link) && link.page_offset().is_multiple_of(ALIGNMENT)
    }

    /// Counts the record whose second word is at `place`.
    fn note_record(&mut self, place: Lsn) {
        let record = Position(self.geometry.position_of(place).0 - mark::OFFSET as u64);
        let boundary = self.geometry.end_at(record);
        if boundary > self.end {
            self.found.first_boundary.get_or_insert(boundary);
        }
        self.found.records += 1;
        self.found.extent = place.page_start().after(PAGE_SIZE);
    }
}
