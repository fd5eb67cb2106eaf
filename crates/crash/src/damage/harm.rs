//! The kinds of damage, and choosing one.

use std::io;
use std::ops::Range;

use flushlab_wal::PAGE_SIZE;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::medium::Medium;
use crate::Random;

const SECTOR: u64 = 512;

#[derive(Clone, Copy, Debug)]
enum Kind {
    FlippedBit,
    ZeroedSector,
    BlankSegment,
    ShortSegment,
    MissingSegment,
}

/// Damage that has been done.
#[derive(Clone, Debug)]
pub(super) struct Harm {
    /// Its name in the summary.
    pub counter: &'static str,
    /// The LSNs whose bytes may no longer be read.
    pub range: Range<u64>,
}

impl Harm {
    /// Damages the log's records, which lie in `records`, before the LSN `vouched`. A file that is
    /// blank, short or missing may be any of them, since that must be noticed even in the last flush.
    ///
    /// Returns `None` if the choice would change nothing, or would reach past `vouched`.
    pub(super) fn inflict(
        medium: &Medium,
        records: Range<u64>,
        vouched: u64,
        random: &mut Random,
    ) -> io::Result<Option<Self>> {
        use Kind::*;
        let kinds = [FlippedBit, ZeroedSector, BlankSegment, ShortSegment, MissingSegment];
        let kinds = if medium.is_namespace { &kinds[..3] } else { &kinds };
        let kind = *kinds.choose(random).expect("there are kinds");
        let takes_file = !medium.is_namespace && !matches!(kind, FlippedBit | ZeroedSector);
        let limit = if takes_file { records.end } else { vouched };
        let at = random.random_range(records.start..limit);
        let segment = at / medium.segment_size;
        let whole = segment * medium.segment_size..(segment + 1) * medium.segment_size;
        let (counter, range) = match kind {
            FlippedBit => ("logs with a flipped bit", at..at + 1),
            ZeroedSector => {
                // The oldest segment starts with bytes of a record that is gone, which nothing needs.
                let is_first = at / SECTOR * SECTOR < records.start || random.random_ratio(1, 4);
                let start = if is_first { whole.start } else { at / SECTOR * SECTOR };
                ("logs with a zeroed sector", start..start + SECTOR)
            }
            BlankSegment => ("logs with a blank segment", whole.clone()),
            ShortSegment => ("logs with a short segment", at - at % PAGE_SIZE as u64..whole.end),
            MissingSegment => ("logs with a missing segment", whole.clone()),
        };
        let offsets = (range.start - whole.start) as usize..(range.end - whole.start) as usize;
        let is_blank =
            || Ok::<_, io::Error>(medium.read(segment)?[offsets.clone()].iter().all(|&it| it == 0));
        if !takes_file && range.end > vouched || matches!(kind, ZeroedSector) && is_blank()? {
            return Ok(None);
        }
        let bit = random.random_range(0..8);
        match kind {
            FlippedBit => medium.rewrite(segment, |bytes| bytes[offsets.start] ^= 1 << bit),
            ZeroedSector | BlankSegment => medium.rewrite(segment, |bytes| bytes[offsets].fill(0)),
            ShortSegment => {
                medium.rewrite(segment, |bytes| bytes.truncate((at - whole.start) as usize))
            }
            MissingSegment => medium.remove(segment),
        }?;
        Ok(Some(Self { counter, range }))
    }
}
