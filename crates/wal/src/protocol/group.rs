//! PostgreSQL's group commit.
//!
//! Nobody forms the groups. Whoever gets the write lock flushes all that is in the log, and those
//! who arrive meanwhile sleep. They all wake when it is released, and most find their work done.

use std::io;

use flushlab_platform::{Nanos, Platform};

use crate::protocol::{CommitProtocol, Committer, Flusher};
use crate::{Lsn, Setup, events};

pub(crate) struct Group;

impl CommitProtocol for Group {
    fn name(&self) -> &str {
        "group"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        let config = &setup.config;
        // Without syncs there is nothing for a delay to save.
        let delay = if config.fsync { config.commit_delay } else { Nanos::ZERO };
        Ok(Box::new(GroupCommitter { delay, siblings: config.commit_siblings }))
    }
}

struct GroupCommitter {
    delay: Nanos,
    siblings: u32,
}

impl<P: Platform> Committer<P> for GroupCommitter {
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
        loop {
            let Some(requested) = flusher.request_unless_flushed(end) else { return Ok(()) };
            let mut copied = flusher.wait_until_copied(end.max(requested));
            let Some(mut lock) = flusher.lock_or_wait() else { continue };
            if flusher.flushed() >= end {
                return Ok(());
            }
            if self.delay > Nanos::ZERO && flusher.active_siblings() >= self.siblings {
                P::waiting(events::COMMIT_DELAY, || P::sleep(self.delay));
                copied = flusher.wait_until_copied(copied.end());
            }
            return flusher.write_and_sync(&mut lock, copied);
        }
    }
}
