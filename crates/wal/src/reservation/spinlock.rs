//! PostgreSQL's reservation: two counters under a spinlock.
//!
//! The lock is held for a few instructions, but its cache line has to come to each holder, and
//! those who spin pull the line away again before the holder can release the lock.

use std::io;

use flushlab_platform::Platform;
use flushlab_sync::SpinLock;

use crate::Setup;
use crate::log::Padded;
use crate::reservation::{Position, Reservation, Reserver, Tail};

pub(crate) struct Spinlock;

impl Reservation for Spinlock {
    fn name(&self) -> &str {
        "spinlock"
    }

    fn open<P: Platform>(&self, _: &Setup<'_, P>, tail: Tail) -> io::Result<Box<dyn Reserver>> {
        Ok(Box::new(LockedTail::<P>(Padded(SpinLock::new(tail)))))
    }
}

struct LockedTail<P: Platform>(Padded<SpinLock<P, Tail>>);

impl<P: Platform> Reserver for LockedTail<P> {
    fn reserve(&self, _: usize, size: u64) -> Tail {
        self.0.lock().append(size)
    }

    fn end(&self) -> Position {
        self.0.lock().end
    }
}
