//! The names in a log's folder: its segments, and two empty files that say which there must be.
//!
//! `N.first` names the oldest segment, and `N.next` the first that has not been made. Without them
//! a lost first segment would look recycled, and a lost last one as if it had never been needed.
//! They have no contents to tear, and `N.next` becomes durable with the sync that a new segment's
//! name needs anyway. A log that is written without syncs can promise nothing, and has neither.

use std::io;

use flushlab_platform::Directory;

use crate::Lsn;
use crate::lsn::Geometry;

/// What a name with a segment's number stands for.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Segment,
    First,
    Next,
}

impl Role {
    pub(super) fn name(self, segment: u64) -> String {
        format!("{segment:016X}{}", self.suffix())
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Segment => ".wal",
            Self::First => ".first",
            Self::Next => ".next",
        }
    }
}

/// The numbers of a folder's files in each role, in order.
pub(super) struct Listing {
    pub(super) segments: Vec<u64>,
    pub(super) firsts: Vec<u64>,
    /// A crash while a segment is made can leave two, of which only the lower one counts.
    pub(super) nexts: Vec<u64>,
}

impl Listing {
    pub(super) fn of(directory: &impl Directory, geometry: Geometry) -> io::Result<Self> {
        let names = directory.list()?;
        let possible = Geometry::FIRST_SEGMENT..geometry.segment_of(Lsn::LIMIT);
        let numbers = |role: Role| {
            let number = |name: &String| {
                let segment = u64::from_str_radix(name.strip_suffix(role.suffix())?, 16).ok()?;
                (possible.contains(&segment) && role.name(segment) == *name).then_some(segment)
            };
            names.iter().filter_map(number).collect()
        };
        Ok(Self {
            segments: numbers(Role::Segment),
            firsts: numbers(Role::First),
            nexts: numbers(Role::Next),
        })
    }

    /// A crash in a checkpoint can leave segments before this one, which are no part of the log.
    pub(super) fn oldest(&self) -> Option<u64> {
        self.firsts.last().or(self.segments.first()).copied()
    }

    /// The segment before which all were made whole, if the log has bounds.
    ///
    /// A power cut can keep the rename of `N.next` to a segment and lose the creation of its successor.
    /// `N.first` then shows that the log has bounds, so every segment was whole before it got its name.
    pub(super) fn promised_until(&self) -> Option<u64> {
        let past_newest = self.segments.last().map(|newest| newest + 1);
        self.nexts.first().copied().or(past_newest.filter(|_| !self.firsts.is_empty()))
    }
}
