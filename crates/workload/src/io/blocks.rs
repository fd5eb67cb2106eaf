//! Which block comes next, and what every block holds.

use std::io;
use std::ops::Range;

use flushlab_platform::Threads;

use super::job::{Job, Pattern};

const WORD: usize = 8;
/// Odd, so no two words are equal, and irregular, so the contents do not compress.
const SCRAMBLER: u64 = 0x9e37_79b9_7f4a_7c15;

/// One client's offsets.
pub(super) struct Offsets {
    block_size: u64,
    blocks: Range<u64>,
    /// Unless they are random.
    next: Option<u64>,
}

impl Offsets {
    pub(super) fn new<P: Threads>(job: &Job, size: u64, client: usize, clients: usize) -> Self {
        let (block_size, count) = (job.block_size.0, size / job.block_size.0);
        if job.pattern == Pattern::Random {
            return Self { block_size, blocks: 0..count, next: None };
        }
        let share = count / clients as u64;
        let first = share * client as u64;
        // Clients that all started their shares would meet at the same member of a striped device.
        let next = first + P::random() % share;
        Self { block_size, blocks: first..first + share, next: Some(next) }
    }

    pub(super) fn next<P: Threads>(&mut self) -> u64 {
        let Range { start, end } = self.blocks;
        let block = match &mut self.next {
            None => P::random() % end,
            Some(next) => std::mem::replace(next, if *next + 1 == end { start } else { *next + 1 }),
        };
        block * self.block_size
    }
}

/// Produces the bytes that lie at `offset` before any write.
pub(super) fn fill(offset: u64, bytes: &mut [u8]) {
    for (word, chunk) in words_from(offset).zip(bytes.as_chunks_mut::<WORD>().0) {
        *chunk = word.to_le_bytes();
    }
}

/// Fails unless `bytes` are those at `offset`.
pub(super) fn check(offset: u64, bytes: &[u8]) -> io::Result<()> {
    let mut pairs = words_from(offset).zip(bytes.as_chunks::<WORD>().0);
    match pairs.position(|(word, chunk)| *chunk != word.to_le_bytes()) {
        None => Ok(()),
        Some(index) => {
            let cause =
                format!("a read returned the wrong bytes at {}", offset + (index * WORD) as u64);
            Err(io::Error::new(io::ErrorKind::InvalidData, cause))
        }
    }
}

/// How much of a block that was read is checked.
pub(super) fn checked_size(job: &Job) -> usize {
    if job.verify { job.block() } else { WORD }
}

fn words_from(offset: u64) -> impl Iterator<Item = u64> {
    let first = (offset / WORD as u64 + 1).wrapping_mul(SCRAMBLER);
    (0u64..).map(move |index| first.wrapping_add(index.wrapping_mul(SCRAMBLER)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_from_elsewhere_or_with_a_flipped_bit_is_noticed() {
        let mut block = [0; 64];
        fill(4096, &mut block);
        assert!(check(4096, &block).is_ok() && check(4104, &block[8..]).is_ok());
        assert!(check(0, &block).is_err() && check(0, &[0; 8]).is_err());
        block[40] ^= 1;
        assert!(check(4096, &block).unwrap_err().to_string().ends_with("at 4136"));
    }
}
