//! How a page of statuses is stored: each word of 32 statuses with a checksum of its own.
//!
//! A checksum for the whole page would fail after a torn write, and would need room that a page does
//! not have. A word is never torn. It gets its room from the fourth status, sub-committed, which
//! means nothing after a restart and is not stored: five of the other three fit in a byte.
//!
//! | Bits | |
//! |---|---|
//! | 0–47 | Six bytes, each five statuses as a number in base 3, the first one lowest |
//! | 48–51 | The last two statuses, in two bits each |
//! | 52–63 | 1 + (bits 0–51 + the word's number in the whole log) mod 4,093 |

use super::PAGE_SIZE;

const WORD_SIZE: usize = 8;
pub(super) const WORDS_PER_PAGE: usize = PAGE_SIZE / WORD_SIZE;
const PAYLOAD_BITS: u32 = 52;
const PAYLOAD: u64 = (1 << PAYLOAD_BITS) - 1;
/// A prime, so that every flipped bit and every burst of up to 11 bits changes the remainder.
const MODULUS: u64 = 4093;
/// The lower bit of every status.
const LOW_BITS: u64 = 0x5555_5555_5555_5555;

/// Most transactions commit, so so many words in a row are often equal, and are converted together.
const RUN: usize = 64;
type Run = [[u8; WORD_SIZE]; RUN];

/// Five statuses in base 3, by their ten bits, and the reverse.
static TO_BYTE: [u8; 1 << 10] = tables().0;
static FROM_BYTE: [u16; 1 << 8] = tables().1;

const fn tables() -> ([u8; 1 << 10], [u16; 1 << 8]) {
    let (mut to_byte, mut from_byte) = ([0; 1 << 10], [0; 1 << 8]);
    let mut byte = 0;
    while byte < 243 {
        let bits = (byte % 3)
            | (byte / 3 % 3) << 2
            | (byte / 9 % 3) << 4
            | (byte / 27 % 3) << 6
            | (byte / 81) << 8;
        to_byte[bits] = byte as u8;
        from_byte[byte] = bits as u16;
        byte += 1;
    }
    (to_byte, from_byte)
}

/// Which of a page's statuses are sub-committed: words' indexes, each with those statuses' low bits.
pub(super) type SubCommitted = Vec<(usize, u64)>;

/// Turns a page into its stored form. Sub-committed ids are stored as aborted, which is what they
/// are after a crash unless replay commits them.
pub(super) fn pack(page: u32, bytes: &mut [u8]) -> SubCommitted {
    let mut sub_committed = Vec::new();
    for (first, run) in runs(bytes) {
        let is_uniform = run.iter().fold(true, |all, word| all & (*word == run[0]));
        let statuses = u64::from_le_bytes(run[0]);
        if is_uniform
            && sub_committed_bits(statuses) == 0
            && let Some(stored) = stored_run(page, first, payload_of(statuses))
        {
            *run = stored;
            continue;
        }
        for (index, word) in (first..).zip(run) {
            let statuses = u64::from_le_bytes(*word);
            let low_bits = sub_committed_bits(statuses);
            if low_bits != 0 {
                sub_committed.push((index, low_bits));
            }
            let payload = payload_of(statuses ^ low_bits);
            *word = (payload | checksum(page, index, payload) << PAYLOAD_BITS).to_le_bytes();
        }
    }
    sub_committed
}

/// Turns a stored page back, or returns the offset of the first word that fails its checksum. From
/// word `unwritten_from` on, a word of zeros is taken never to have been written.
pub(super) fn unpack(page: u32, bytes: &mut [u8], unwritten_from: usize) -> Result<(), usize> {
    for (first, run) in runs(bytes) {
        let payload = u64::from_le_bytes(run[0]) & PAYLOAD;
        if stored_run(page, first, payload).is_some_and(|stored| stored == *run) {
            run.fill(statuses_of(payload).to_le_bytes());
            continue;
        }
        for (index, word) in (first..).zip(run) {
            let stored = u64::from_le_bytes(*word);
            let is_unwritten = stored == 0 && index >= unwritten_from;
            if stored >> PAYLOAD_BITS != checksum(page, index, stored & PAYLOAD) && !is_unwritten {
                return Err(index * WORD_SIZE);
            }
            *word = statuses_of(stored & PAYLOAD).to_le_bytes();
        }
    }
    Ok(())
}

/// A page's runs, each with the index of its first word.
fn runs(bytes: &mut [u8]) -> impl Iterator<Item = (usize, &mut Run)> {
    (0..).step_by(RUN).zip(bytes.as_chunks_mut::<WORD_SIZE>().0.as_chunks_mut().0)
}

/// The stored form of a run whose words all have this `payload`, unless its checksums wrap around.
#[inline]
fn stored_run(page: u32, first: usize, payload: u64) -> Option<Run> {
    let checksum = checksum(page, first, payload);
    let word = |step| (payload | (checksum + step as u64) << PAYLOAD_BITS).to_le_bytes();
    (checksum + RUN as u64 <= MODULUS).then(|| std::array::from_fn(word))
}

fn sub_committed_bits(statuses: u64) -> u64 {
    statuses & statuses >> 1 & LOW_BITS
}

fn payload_of(statuses: u64) -> u64 {
    let group = |n| u64::from(TO_BYTE[(statuses >> (10 * n)) as usize & 0x3FF]) << (8 * n);
    (0..6).map(group).sum::<u64>() | statuses >> 60 << 48
}

fn statuses_of(payload: u64) -> u64 {
    let group = |n| u64::from(FROM_BYTE[(payload >> (8 * n)) as usize & 0xFF]) << (10 * n);
    (0..6).map(group).sum::<u64>() | payload >> 48 << 60
}

/// Puts back into an unpacked page what [`pack`] left out.
pub(super) fn restore(bytes: &mut [u8], sub_committed: &SubCommitted) {
    let words = bytes.as_chunks_mut::<WORD_SIZE>().0;
    for &(index, low_bits) in sub_committed {
        words[index] = (u64::from_le_bytes(words[index]) | low_bits).to_le_bytes();
    }
}

/// It is never zero, so a zeroed sector fails.
fn checksum(page: u32, index: usize, payload: u64) -> u64 {
    let number = u64::from(page) * WORDS_PER_PAGE as u64 + index as u64;
    1 + (payload + number) % MODULUS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn any_statuses() -> Vec<u8> {
        (0..PAGE_SIZE as u32).map(|index| (index.wrapping_mul(0x9E37_79B1) >> 24) as u8).collect()
    }

    #[test]
    fn all_four_statuses_come_back() {
        let mut bytes = any_statuses();
        let sub_committed = pack(7, &mut bytes);
        assert_eq!(unpack(7, &mut bytes, WORDS_PER_PAGE), Ok(()));
        assert!(bytes != any_statuses());
        restore(&mut bytes, &sub_committed);
        assert!(bytes == any_statuses());
    }

    #[test]
    fn equal_words_are_stored_as_single_ones_are() {
        for page in 0..8 {
            let mut bytes = vec![0b0101_0101; PAGE_SIZE];
            pack(page, &mut bytes);
            for (index, word) in bytes.as_chunks().0.iter().enumerate() {
                let payload = payload_of(LOW_BITS);
                let expected = payload | checksum(page, index, payload) << PAYLOAD_BITS;
                assert_eq!(u64::from_le_bytes(*word), expected);
            }
            let mut damaged = bytes.clone();
            damaged[4100] ^= 1;
            assert_eq!(unpack(page, &mut damaged, 0), Err(4096));
            assert_eq!(unpack(page, &mut bytes, 0), Ok(()));
            assert!(bytes == [0b0101_0101; PAGE_SIZE]);
        }
    }

    #[test]
    fn every_flipped_bit_is_found_and_so_is_a_page_in_the_wrong_place() {
        let mut stored = any_statuses();
        pack(7, &mut stored);
        for bit in 0..64 * 64 {
            let mut bytes = stored[..512].to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(unpack(7, &mut bytes, 0), Err(bit / 64 * 8));
        }
        assert_eq!(unpack(8, &mut stored, 0), Err(0));
    }
}
