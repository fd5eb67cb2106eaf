//! Sums by a length of time, in a fixed space that threads share without a lock.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Each doubling has 32 buckets, so a bucket's middle is within 1.6% of all that it holds.
const BITS: u32 = 5;
/// Enough for 2^48 ns, which is three days. The last bucket takes anything longer.
const COUNT: usize = (48 - BITS as usize + 1) << BITS;

pub(super) struct Buckets(Box<[AtomicU64]>);

impl Default for Buckets {
    fn default() -> Self {
        Self((0..COUNT).map(|_| AtomicU64::new(0)).collect())
    }
}

impl Buckets {
    pub(super) fn add(&self, nanos: u64, amount: u64) {
        self.0[index(nanos)].fetch_add(amount, Relaxed);
    }

    /// Empties all of `parts`, and returns each bucket's nanoseconds with its sum over them.
    pub(super) fn drain<'a>(parts: impl Iterator<Item = &'a Self>) -> Vec<(Range<u64>, u64)> {
        let mut sums = vec![0; COUNT];
        for (sum, bucket) in parts.flat_map(|part| (0..COUNT).zip(&part.0)) {
            if bucket.load(Relaxed) != 0 {
                sums[sum] += bucket.swap(0, Relaxed);
            }
        }
        (0..COUNT).map(|index| start(index)..start(index + 1)).zip(sums).collect()
    }
}

fn index(nanos: u64) -> usize {
    let shift = (nanos | 1 << BITS).ilog2() - BITS;
    (((shift as usize) << BITS) + (nanos >> shift) as usize).min(COUNT - 1)
}

fn start(index: usize) -> u64 {
    let shift = (index >> BITS).saturating_sub(1);
    ((index - (shift << BITS)) as u64) << shift
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_lies_in_its_bucket_which_is_narrow() {
        for nanos in (0..200).chain((5..47).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 3 << bit])) {
            let range = start(index(nanos))..start(index(nanos) + 1);
            assert!(range.contains(&nanos), "{nanos} in {range:?}");
            assert!(range.end - range.start <= (nanos / 32).max(1));
        }
        assert_eq!(index(u64::MAX), COUNT - 1);
    }
}
