//! A set of the cores that share one last-level cache.

/// As many as `hardware.cpu.cores_per_socket` allows.
const MOST_CORES: u32 = 512;

#[derive(Clone, Debug, Default)]
pub(crate) struct CoreSet {
    words: [u64; MOST_CORES as usize / 64],
    count: u32,
}

impl CoreSet {
    /// The cores from 0 up to `count`.
    pub(crate) fn all(count: u32) -> Self {
        let mut set = Self::default();
        (0..count).for_each(|core| set.put(core, true));
        set
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(crate) fn len(&self) -> u32 {
        self.count
    }

    #[inline]
    pub(crate) fn put(&mut self, core: u32, is_member: bool) {
        let (word, bit) = (&mut self.words[(core % MOST_CORES) as usize / 64], core % 64);
        self.count = self.count + u32::from(is_member) - (*word >> bit & 1) as u32;
        *word = *word & !(1 << bit) | u64::from(is_member) << bit;
    }

    /// The first member from `start` on, going round.
    pub(crate) fn next_from(&self, start: u32) -> Option<u32> {
        let first_from = |start: u32| {
            let mut words = (start / 64..).zip(&self.words[start as usize / 64..]);
            words.find_map(|(index, &word)| {
                let word =
                    if index == start / 64 { word >> (start % 64) << (start % 64) } else { word };
                (word != 0).then(|| index * 64 + word.trailing_zeros())
            })
        };
        first_from(start).or_else(|| first_from(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_next_member_going_round() {
        let mut set = CoreSet::default();
        assert_eq!((set.is_empty(), set.next_from(7)), (true, None));
        [3, 70, 70, 300].into_iter().for_each(|core| set.put(core, true));
        assert_eq!(
            [0, 3, 4, 71, 301].map(|start| set.next_from(start)),
            [3, 3, 70, 300, 3].map(Some)
        );
        [3, 70, 300, 5].into_iter().for_each(|core| set.put(core, false));
        assert!(set.is_empty());
    }
}
