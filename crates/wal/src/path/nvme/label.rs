//! The label at the start of the namespace: whose log it holds, from where on, and under which masks.
//!
//! There are two copies, and a change is durable in one before it starts in the other. Numbers are
//! little-endian. Every version keeps the first three fields where they are.
//!
//! | Bytes | |
//! |---|---|
//! | 0–7, 8–15, 16–19 | magic, owner, version |
//! | 20–23 | CRC-32C of all that follows |
//! | 24–63 | sequence number, segment size, slots, oldest segment's start, count of lives |
//! | 16 for each life | its start, and its mask |

use std::io::{self, ErrorKind};

use crc32c::crc32c;
use flushlab_nvme::{Durability, Namespace};
use flushlab_platform::{Bytes, Platform, Work};

use crate::Lsn;

const MAGIC: [u8; 8] = *b"FLOGNVME";
const VERSION: u32 = 1;
const HEADER: usize = 64;
const COPY_SIZE: usize = 32 << 10;
/// The room of both copies.
pub(super) const LABEL_SIZE: u64 = 2 * COPY_SIZE as u64;
pub(super) const MOST_LIVES: usize = (COPY_SIZE - HEADER) / 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Label {
    pub(super) owner: u64,
    /// Counts the changes.
    pub(super) sequence: u64,
    pub(super) segment_size: Bytes,
    /// How many segments fit.
    pub(super) slots: u64,
    pub(super) oldest: Lsn,
    /// In order. What lies before the first has no mask.
    pub(super) lives: Vec<Life>,
    /// The copy to change first. The other is whole, and at least as new.
    pub(super) spare: usize,
}

/// What one opening of the log has written: from `start` to the next life's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Life {
    pub(super) start: Lsn,
    /// Every word is stored XORed with it.
    pub(super) mask: u64,
}

impl Label {
    /// The newer whole copy, or `None` if the namespace holds no log of this owner.
    pub(super) fn load<P: Platform>(
        namespace: &Namespace<P>,
        owner: u64,
    ) -> io::Result<Option<Self>> {
        let mut both = vec![0; LABEL_SIZE as usize];
        namespace.read(0, &mut both)?;
        Self::choose(&both, owner)
    }

    /// Makes both copies durable.
    pub(super) fn save<P: Platform>(&mut self, namespace: &Namespace<P>) -> io::Result<()> {
        self.sequence += 1;
        let mut bytes = self.encode();
        P::charge(Work::Checksum(bytes.len()));
        bytes.resize(bytes.len().next_multiple_of(namespace.block_size()), 0);
        let fill = |at, piece: &mut [u8]| piece.copy_from_slice(&bytes[at..][..piece.len()]);
        [self.spare, 1 - self.spare].into_iter().try_for_each(|copy| {
            namespace.write((copy * COPY_SIZE) as u64, bytes.len(), Durability::Forced, fill)
        })
    }

    fn choose(both: &[u8], owner: u64) -> io::Result<Option<Self>> {
        let is_ours = |(_, copy): &(_, &[u8])| copy[..8] == MAGIC && word(copy, 8) == owner;
        let ours: Vec<_> = both.chunks(COPY_SIZE).enumerate().filter(is_ours).collect();
        if let Some(version) =
            ours.iter().map(|(_, copy)| word(copy, 16) as u32).find(|&it| it > VERSION)
        {
            let cause = format!(
                "the NVMe namespace's label has format version {version}, but this flushlab reads \
                 only up to {VERSION}; use a newer flushlab"
            );
            return Err(io::Error::new(ErrorKind::Unsupported, cause));
        }
        let whole = ours.iter().filter_map(|&(index, copy)| Self::decode(copy, 1 - index));
        match whole.max_by_key(|label| label.sequence) {
            // A power cut can tear one, even the very first, but never both.
            None if ours.len() == 2 => {
                let cause = "both copies of the NVMe namespace's label are damaged";
                Err(io::Error::new(ErrorKind::InvalidData, cause))
            }
            newest => Ok(newest),
        }
    }

    fn encode(&self) -> Vec<u8> {
        let (magic, count) = (u64::from_le_bytes(MAGIC), self.lives.len() as u64);
        let fixed = [magic, self.owner, VERSION.into()];
        let fields = [self.sequence, self.segment_size.0, self.slots, self.oldest.0, count];
        let lives = self.lives.iter().flat_map(|life| [life.start.0, life.mask]);
        let words = fixed.into_iter().chain(fields).chain(lives);
        let mut bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        let checksum = crc32c(&bytes[24..]);
        bytes[20..24].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    fn decode(copy: &[u8], spare: usize) -> Option<Self> {
        let count = Some(word(copy, 56)).filter(|count| (1..=MOST_LIVES as u64).contains(count))?;
        let bytes = &copy[..HEADER + 16 * count as usize];
        let life = |life: &[u8]| Life { start: Lsn(word(life, 0)), mask: word(life, 8) };
        let label = Self {
            owner: word(bytes, 8),
            sequence: word(bytes, 24),
            segment_size: Bytes(word(bytes, 32)),
            slots: word(bytes, 40),
            oldest: Lsn(word(bytes, 48)),
            lives: bytes[HEADER..].chunks(16).map(life).collect(),
            spare,
        };
        (label.encode() == bytes && label.slots > 0).then_some(label)
    }
}

fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| bytes[offset + index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence number and the spare copy that are chosen after `damage`.
    fn choice(owner: u64, damage: &[(usize, u8)]) -> Result<Option<(u64, usize)>, ErrorKind> {
        let mut both = vec![0; 2 * COPY_SIZE];
        for (copy, sequence) in both.chunks_mut(COPY_SIZE).zip([5, 4]) {
            let (segment_size, oldest) = (Bytes::mib(1), Lsn(1 << 20));
            let lives = vec![Life { start: oldest, mask: 99 }];
            let label =
                Label { owner: 7, sequence, segment_size, slots: 3, oldest, lives, spare: 0 };
            copy[..HEADER + 16].copy_from_slice(&label.encode());
        }
        damage.iter().for_each(|&(offset, bits)| both[offset] ^= bits);
        let label = Label::choose(&both, owner).map_err(|error| error.kind())?;
        Ok(label.map(|label| (label.sequence, label.spare)))
    }

    #[test]
    fn the_newer_whole_copy_counts_and_is_changed_last() {
        assert_eq!(choice(7, &[]), Ok(Some((5, 1))));
        assert_eq!(choice(7, &[(70, 1)]), Ok(Some((4, 0))));
        assert_eq!(choice(7, &[(63, 0x80), (COPY_SIZE + 30, 1)]), Err(ErrorKind::InvalidData));
    }

    #[test]
    fn a_newer_version_is_refused_and_another_runs_label_is_none() {
        assert_eq!(choice(7, &[(16, 3)]), Err(ErrorKind::Unsupported));
        assert_eq!(choice(8, &[(16, 3)]), Ok(None));
    }
}
