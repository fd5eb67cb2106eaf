//! The `clog.*` keys, and the sizes that follow from them.

use flushlab_settings::{Bytes, SettingError, section};

use crate::slru::{PAGE_SIZE, Shape};

const BANK_SIZE: usize = 16;

section! {
    /// How the commit log is cached and locked. [`Strategies::keys`](crate::Strategies::keys) lists
    /// these keys with the registered strategies' names and own keys.
    pub struct Config in "clog" {
        /// How transactions that end at the same time share the commit log's lock.
        locking: String = "exclusive";
        /// How many pages of 32,768 statuses are kept in memory. `auto` is one for each 4 MiB of
        /// the buffer pool: from 4 to 128, or with banks from 16 to 1,024.
        buffers: Option<usize> = "auto", within "4" to "131072";
        /// Whether a page that is written to free its buffer is synced by the next checkpoint.
        /// Otherwise the backend that writes it syncs it.
        deferred_sync: bool = "off";
    }
}

impl Config {
    /// How many transactions' statuses the buffers hold, beside a pool of this size and without banks.
    pub fn cached_xids(&self, buffer_pool: Bytes) -> u64 {
        (self.status_shape(buffer_pool, false).buffers() * PAGE_SIZE * 4) as u64
    }

    /// Refuses a number of buffers that does not divide into banks.
    pub(crate) fn check(&self, banked: bool) -> Result<(), SettingError> {
        match self.buffers {
            Some(count) if banked && count > BANK_SIZE && !count.is_multiple_of(BANK_SIZE) => {
                let above = count.next_multiple_of(BANK_SIZE);
                let below = above - BANK_SIZE;
                let cause = format!(
                    "{count} buffers do not divide into banks of {BANK_SIZE}; use {below} or {above}"
                );
                Err(SettingError::new("clog.buffers", cause))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn status_shape(&self, buffer_pool: Bytes, banked: bool) -> Shape {
        shape(self.buffers.unwrap_or_else(|| automatic(buffer_pool, banked)), banked)
    }
}

/// The parents had 32 buffers until banks came, and are sized as the statuses are since.
pub(crate) fn parent_shape(buffer_pool: Bytes, banked: bool) -> Shape {
    shape(if banked { automatic(buffer_pool, banked) } else { 32 }, banked)
}

fn automatic(buffer_pool: Bytes, banked: bool) -> usize {
    let share = (buffer_pool.0 / PAGE_SIZE as u64 / 512) as usize;
    if banked { (share - share % BANK_SIZE).clamp(BANK_SIZE, 1024) } else { share.clamp(4, 128) }
}

fn shape(buffers: usize, banked: bool) -> Shape {
    let bank_size = if banked { buffers.min(BANK_SIZE) } else { buffers };
    Shape { banks: buffers / bank_size, bank_size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn automatic_buffers_follow_the_buffer_pool_between_their_limits() {
        let pools = [1, 128, 200, 8 << 10].map(Bytes::mib);
        assert_eq!(pools.map(|pool| automatic(pool, false)), [4, 32, 50, 128]);
        assert_eq!(pools.map(|pool| automatic(pool, true)), [16, 32, 48, 1024]);
    }

    #[test]
    fn few_buffers_make_one_bank() {
        let banks = |buffers, banked| shape(buffers, banked).banks;
        assert_eq!([banks(5, true), banks(16, true), banks(64, true)], [1, 1, 4]);
        assert_eq!(banks(64, false), 1);
    }
}
