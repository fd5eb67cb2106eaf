//! A sequence's one page, which holds the first value that no record has set aside.

use super::{PAGE_SIZE, Page};

pub(super) const SPECIAL: usize = 8;

impl Page {
    pub(crate) fn sequence_limit(&self) -> i64 {
        self.integer(PAGE_SIZE - SPECIAL, 8)
    }

    pub(crate) fn build_sequence(&mut self, limit: i64) {
        self.initialise(SPECIAL);
        self.write(PAGE_SIZE - SPECIAL, &limit.to_le_bytes());
    }
}
