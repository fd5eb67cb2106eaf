//! The steps from which a locking strategy is made.

use std::io;

use flushlab_platform::{Platform, Work};

use super::Update;
use crate::FlushLog;
use crate::counters::Tally;
use crate::slru::{Busy, Control, Found, Slru};
use crate::statuses::{self, Writers};

/// One session's access to the pages of statuses. It may hold one control lock at a time.
pub struct Pages<'a, P: Platform> {
    pub(crate) statuses: &'a Slru<P>,
    pub(crate) session: usize,
    pub(crate) tally: &'a Tally,
    pub(crate) flush: FlushLog<'a>,
}

impl<'a, P: Platform> Pages<'a, P> {
    /// Takes the control lock for the update's page exclusively.
    pub fn lock(&self, update: &Update) -> ControlLock<'a, P> {
        ControlLock(self.statuses.lock(update.page))
    }

    /// As [`lock`](Self::lock), if nobody holds it.
    pub fn try_lock(&self, update: &Update) -> Option<ControlLock<'a, P>> {
        self.statuses.try_lock(update.page).map(ControlLock)
    }

    /// Applies an update, which may be another session's. The lock is released meanwhile if the
    /// page needs I/O, and traded for another if the page belongs to another bank.
    pub fn apply(&mut self, lock: &mut ControlLock<'a, P>, update: &Update) -> io::Result<()> {
        let control = &mut lock.0;
        control.move_to(update.page);
        let slot = control.read(update.page, if_being_written(update), self.flush)?;
        statuses::apply(control.table().frame(slot), update, Writers::One);
        control.table().mark_dirty(slot);
        self.tally.updates.add_one();
        if update.session != self.session {
            self.tally.grouped_updates.add_one();
        }
        Ok(())
    }

    /// Finds the update's page under the shared control lock, as a reader does. If the page needs
    /// I/O, the lock is taken exclusively instead.
    pub fn share<'u>(&mut self, update: &'u Update) -> io::Result<SharedPage<'u, P>>
    where
        'a: 'u,
    {
        let found = self.statuses.find(update.page, if_being_written(update), self.flush)?;
        let writers = Writers::Many(Work::Cycles(self.statuses.costs.compare_and_swap_cycles));
        Ok(SharedPage { found, update, writers, tally: self.tally })
    }
}

/// A write under way has flushed the log only for the commits that it knew of.
fn if_being_written(update: &Update) -> Busy {
    if update.async_lsn.is_some() { Busy::Wait } else { Busy::Use }
}

/// Holds a control lock exclusively until it is dropped.
#[must_use = "dropping it releases the lock"]
pub struct ControlLock<'a, P: Platform>(Control<'a, P>);

/// Keeps an update's page in its buffer until it is dropped. Others may read and change the page.
#[must_use = "the update is not applied yet"]
pub struct SharedPage<'a, P: Platform> {
    found: Found<'a, P>,
    update: &'a Update,
    writers: Writers,
    tally: &'a Tally,
}

impl<P: Platform> SharedPage<'_, P> {
    /// The number of the buffer, for a strategy that keeps something for each.
    pub fn buffer(&self) -> usize {
        self.found.buffer()
    }

    /// Applies the update by compare-and-swap.
    pub fn apply(&self) {
        statuses::apply(self.found.frame(), self.update, self.writers);
        self.found.mark_dirty();
        self.tally.updates.add_one();
    }
}
