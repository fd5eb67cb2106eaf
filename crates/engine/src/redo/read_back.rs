//! Checking that the log holds exactly the records that were written to it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;

use flushlab_platform::{Bytes, Platform};
use flushlab_wal::{Lsn, Span, Wal};
use rustc_hash::FxBuildHasher;

use super::PAGES;
use super::block::{Block, Dialect};

/// A digest of records. It is kept by segment, since old segments are recycled, and it doesn't
/// depend on order, since each thread keeps its own.
pub struct Receipts {
    segment_size: Bytes,
    by_segment: BTreeMap<u64, Digest>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Digest {
    records: u64,
    /// The sum of a hash of each record's place, kind, xid and body.
    hashes: u64,
}

impl Receipts {
    pub(crate) fn new(segment_size: Bytes) -> Self {
        Self { segment_size, by_segment: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, span: Span, kind: u8, xid: u32, body: &[u8]) {
        let hashes = FxBuildHasher.hash_one((span.start, span.end, kind, xid, body));
        self.add_digest(span.start.0 / self.segment_size.0, Digest { records: 1, hashes });
    }

    pub fn merge(&mut self, other: Self) {
        other.by_segment.into_iter().for_each(|(segment, digest)| self.add_digest(segment, digest));
    }

    /// Reads the whole retained log, which must reach back to `needed_from`, and compares it with
    /// these receipts. Every image must decompress. Returns the number of records read.
    pub(crate) fn check<P: Platform>(&self, wal: &Wal<P>, needed_from: Lsn) -> io::Result<u64> {
        let (mut reader, mut read) = (wal.reader(None)?, Self::new(self.segment_size));
        while let Some(record) = reader.next_record()? {
            let are_sound = |blocks: Vec<Block<'_>>| blocks.iter().all(Block::is_restorable);
            if record.kind == PAGES
                && !Block::decode_all(record.body, Dialect::CURRENT).is_some_and(are_sound)
            {
                let start = record.span.start;
                return Err(io::Error::other(format!("the record at {start} is malformed")));
            }
            read.add(record.span, record.kind, record.xid, record.body);
        }
        self.compare(&read, needed_from)
    }

    fn compare(&self, read: &Self, needed_from: Lsn) -> io::Result<u64> {
        let needed = needed_from.0 / self.segment_size.0;
        let first = read.by_segment.keys().next().map_or(needed, |&oldest| oldest.min(needed));
        for &segment in
            self.by_segment.range(first..).map(|(segment, _)| segment).chain(read.by_segment.keys())
        {
            let [written, found] =
                [self, read].map(|side| side.by_segment.get(&segment).copied().unwrap_or_default());
            if written != found {
                return Err(io::Error::other(format!(
                    "segment {segment} of the log does not read back as written: {} records went in, and {} other ones came out",
                    written.records, found.records
                )));
            }
        }
        Ok(read.by_segment.values().map(|digest| digest.records).sum())
    }

    fn add_digest(&mut self, segment: u64, digest: Digest) {
        let sum = self.by_segment.entry(segment).or_default();
        sum.records += digest.records;
        sum.hashes = sum.hashes.wrapping_add(digest.hashes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receipts(segments: &[(u64, u64)]) -> Receipts {
        let by_segment =
            segments.iter().map(|&(segment, hashes)| (segment, Digest { records: 2, hashes }));
        Receipts { segment_size: Bytes(100), by_segment: by_segment.collect() }
    }

    #[test]
    fn only_segments_before_the_last_checkpoint_may_be_missing() {
        let written = receipts(&[(1, 10), (2, 20), (3, 30)]);
        let check = |read: &[(u64, u64)]| written.compare(&receipts(read), Lsn(250)).ok();
        assert_eq!(check(&[(2, 20), (3, 30)]), Some(4));
        assert_eq!(check(&[(3, 30)]), None);
        assert_eq!(check(&[(2, 20)]), None);
        assert_eq!(check(&[(2, 20), (3, 31)]), None);
        assert_eq!(check(&[(2, 20), (3, 30), (4, 40)]), None);
        assert_eq!(check(&[]), None);
    }
}
