//! Durability marks: the word in each record's header that says how far the log was durable.
//!
//! A power cut can tear only what was not durable yet. So a mark that lies past unreadable bytes,
//! and says that those bytes were durable, proves damage.
//!
//! A mark has a check of its own, and the record's checksum leaves it out. So it can be found when
//! the bytes before it are gone, and a flusher can bring it up to date with one store.

use crate::Lsn;
use crate::format::ALIGNMENT;
use crate::lsn::Geometry;

/// Where the mark lies in a record.
pub(crate) const OFFSET: usize = 8;
pub(crate) const SIZE: usize = 8;

/// The low bits count the words back to the durable point. The other 40 are the check.
const DISTANCE_BITS: u32 = 24;
const DISTANCE_MASK: u64 = (1 << DISTANCE_BITS) - 1;
/// The distance of a mark that claims nothing.
const NO_CLAIM: u64 = 0;

/// Where the mark of the record that starts at `record` lies. That may be on the next page.
#[inline]
pub(crate) fn place(geometry: Geometry, record: Lsn) -> Lsn {
    geometry.past_header(record.after(OFFSET))
}

/// The mark to store at `place` when the log is durable up to `durable`, which lies before it.
/// [`Lsn::ZERO`] claims nothing, and so does a point that is too far back to be told.
#[inline]
pub(crate) fn encode(geometry: Geometry, place: Lsn, durable: Lsn) -> [u8; SIZE] {
    let words = (place - durable).0.div_ceil(ALIGNMENT as u64);
    let distance = if durable == Lsn::ZERO || words > DISTANCE_MASK { NO_CLAIM } else { words };
    with_check(geometry, place, distance).to_le_bytes()
}

/// How far the word at `place` says that the log was durable, or `None` if it is no mark.
pub(crate) fn decode(geometry: Geometry, place: Lsn, word: [u8; SIZE]) -> Option<Lsn> {
    let word = u64::from_le_bytes(word);
    let distance = word & DISTANCE_MASK;
    (word == with_check(geometry, place, distance)).then(|| match distance {
        NO_CLAIM => Lsn::ZERO,
        _ => Lsn(place.0.saturating_sub(distance * ALIGNMENT as u64)),
    })
}

/// The check is SplitMix64's finalizer, with the top bit set so that zeros are never a mark. It
/// leaves the log's identity out, since damage may take the only header that holds it.
#[inline]
fn with_check(geometry: Geometry, place: Lsn, distance: u64) -> u64 {
    let bits = geometry.stamp(place) ^ distance.rotate_right(DISTANCE_BITS);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    (bits | 1 << 63) & !DISTANCE_MASK | distance
}

#[cfg(test)]
mod tests {
    use flushlab_platform::Bytes;

    use super::*;

    #[test]
    fn a_mark_never_claims_too_much_and_is_valid_only_in_its_place() {
        let geometry = Geometry::new(Bytes::mib(16));
        let place = Lsn(1 << 30);
        let claim = |durable| decode(geometry, place, encode(geometry, place, Lsn(durable)));
        assert_eq!(claim(place.0 - 8), Some(Lsn(place.0 - 8)));
        assert_eq!(claim(place.0 - 9), Some(Lsn(place.0 - 16)));
        assert_eq!(claim(place.0 - (128 << 20)), Some(Lsn::ZERO));
        assert_eq!(claim(0), Some(Lsn::ZERO));

        let word = encode(geometry, place, Lsn(place.0 - 800));
        assert_eq!(decode(geometry, place.after(8), word), None);
        for bit in 0..64 {
            let flipped = u64::from_le_bytes(word) ^ 1 << bit;
            assert_eq!(decode(geometry, place, flipped.to_le_bytes()), None);
        }
    }
}
