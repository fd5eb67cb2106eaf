//! No group commit: the baseline that shows what it is worth.
//!
//! Committers queue for the write lock, and each flushes only as far as its own record. One is
//! spared its sync only if a later record overtook it in the queue.

use std::io;

use flushlab_platform::Platform;

use crate::protocol::{CommitProtocol, Committer, Flusher};
use crate::{Lsn, Setup};

pub(crate) struct Serial;

impl CommitProtocol for Serial {
    fn name(&self) -> &str {
        "serial"
    }

    fn open<P: Platform>(&self, _setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        Ok(Box::new(Self))
    }
}

impl<P: Platform> Committer<P> for Serial {
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
        flusher.refresh();
        if flusher.flushed() >= end {
            return Ok(());
        }
        let copied = flusher.wait_until_copied(end).at_most(end);
        let mut lock = flusher.lock();
        if flusher.flushed() >= end {
            return Ok(());
        }
        flusher.write_and_sync(&mut lock, copied)
    }
}
