//! pgbench's hashes and its permutation. They give the same values as pgbench 15 to 18.

/// Austin Appleby's MurmurHash64A, of one 8-byte word.
pub(super) fn murmur2(value: i64, seed: i64) -> i64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |word: u64| word ^ (word >> 47);
    let block = fold((value as u64).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
    let state = (seed as u64 ^ MULTIPLIER.wrapping_mul(8) ^ block).wrapping_mul(MULTIPLIER);
    fold(fold(state).wrapping_mul(MULTIPLIER)) as i64
}

/// Fowler, Noll and Vo's hash of the value's bytes, lowest first.
pub(super) fn fnv1a(value: i64, seed: i64) -> i64 {
    const BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    let step = |state: u64, byte: u8| (state ^ u64::from(byte)).wrapping_mul(PRIME);
    value.to_le_bytes().into_iter().fold(BASIS ^ seed as u64, step) as i64
}

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output for a state.
#[inline]
pub(crate) fn mix(state: u64) -> u64 {
    let word = state.wrapping_add(GOLDEN_RATIO);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// A bijection on `0..size`. Two windows, each the largest power of two that fits, cover the range
/// from either end. Each round scrambles both windows and then rotates the whole range.
pub(super) fn permute(value: i64, size: i64, seed: i64) -> i64 {
    const ROUNDS: usize = 6;
    let size = size as u64;
    if size == 1 {
        return 0;
    }
    let last = size - 1;
    let mut keys = Xoroshiro128::new(seed as u64);
    let mut place = value as u64 % size;
    for _ in 0..ROUNDS {
        place = scramble(place, size.ilog2(), &mut keys);
        place = last - scramble(last - place, size.ilog2(), &mut keys);
        place = (place + keys.up_to(last)) % size;
    }
    place as i64
}

/// A bijection on the numbers of this many bits, which leaves larger numbers alone.
fn scramble(place: u64, bits: u32, keys: &mut Xoroshiro128) -> u64 {
    let window = (1 << bits) - 1;
    let odd_factor = keys.next() | 1;
    let flips = keys.next();
    if place > window {
        return place;
    }
    let mixed = (place.wrapping_mul(odd_factor) ^ flips) & window;
    (mixed << 1 | mixed >> (bits - 1)) & window
}

/// Blackman and Vigna's xoroshiro128**.
struct Xoroshiro128([u64; 2]);

impl Xoroshiro128 {
    fn new(seed: u64) -> Self {
        Self([mix(seed), mix(seed.wrapping_add(GOLDEN_RATIO))])
    }

    fn next(&mut self) -> u64 {
        let [low, high] = self.0;
        let both = low ^ high;
        self.0 = [low.rotate_left(24) ^ both ^ (both << 16), both.rotate_left(37)];
        low.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// `last` is not zero.
    fn up_to(&mut self, last: u64) -> u64 {
        loop {
            let candidate = self.next() >> last.leading_zeros();
            if candidate <= last {
                return candidate;
            }
        }
    }
}
