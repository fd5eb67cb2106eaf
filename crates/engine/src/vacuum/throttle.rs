//! The cost-based delay, which keeps a worker's I/O from crowding out the clients'.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use flushlab_platform::{Nanos, Platform};

use crate::buffers::Pin;
use crate::database::Database;
use crate::events;
use crate::relation::PageId;

/// A sleep grows with the cost that has piled up, to at most so many delays.
const LONGEST_SLEEP: f64 = 4.0;

pub(crate) struct Throttle<'a, P: Platform> {
    database: &'a Database<P>,
    /// The cost of the work since the last sleep.
    balance: u32,
}

impl<'a, P: Platform> Throttle<'a, P> {
    pub(super) fn new(database: &'a Database<P>) -> Self {
        Self { database, balance: 0 }
    }

    /// Comes before each page, without any lock. It sleeps if that is due, and returns `false` if the
    /// worker is to stop.
    pub(crate) fn admits(&mut self, page: PageId) -> bool {
        let Database { vacuum, pool, checkpoints, wal, .. } = self.database;
        let config = &vacuum.config;
        let limit = (config.cost_limit / vacuum.active.load(Relaxed).max(1)).max(1);
        if self.balance >= limit {
            let delays = f64::from(std::mem::take(&mut self.balance)) / f64::from(limit);
            checkpoints.logged_up_to(wal.inserted());
            if config.cost_delay > Nanos::ZERO {
                vacuum.sleep(
                    events::VACUUM_DELAY,
                    config.cost_delay.scaled(delays.min(LONGEST_SLEEP)),
                );
            }
        }
        self.balance += if pool.holds(page) { config.cost_page_hit } else { config.cost_page_miss };
        vacuum.pages.fetch_add(1, Relaxed);
        !vacuum.stopping.load(SeqCst)
    }

    /// Comes after the work on a page, which `was_dirty` before it or not.
    pub(crate) fn note_change(&mut self, was_dirty: bool, pin: &Pin<'_, P>) {
        if !was_dirty && pin.is_dirty() {
            self.balance += self.database.vacuum.config.cost_page_dirty;
        }
    }
}
