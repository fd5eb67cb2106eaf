//! No group commit: the baseline that shows what it is worth.
//!
//! Committers take turns in the order of their records, and each flushes only as far as its own.
//! The write lock alone would not do: it lets a newcomer barge in, whose flush would cover everybody
//! in the queue. One is still spared its sync if a later record's flush began before it arrived.

use std::collections::VecDeque;
use std::io;

use flushlab_platform::{Platform, Semaphore};
use flushlab_sync::SpinLock;

use crate::protocol::{CommitProtocol, Committer, Flusher};
use crate::{Lsn, Setup, events};

pub(crate) struct Serial;

impl CommitProtocol for Serial {
    fn name(&self) -> &str {
        "serial"
    }

    fn open<P: Platform>(&self, _setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>> {
        Ok(Box::new(Turns(SpinLock::new(Queue { taken: false, waiting: VecDeque::new() }))))
    }
}

struct Turns<P: Platform>(SpinLock<P, Queue<P>>);

struct Queue<P: Platform> {
    taken: bool,
    /// Sorted by LSN.
    waiting: VecDeque<(Lsn, P::Semaphore)>,
}

impl<P: Platform> Committer<P> for Turns<P> {
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()> {
        flusher.refresh();
        if flusher.flushed() >= end {
            return Ok(());
        }
        self.take(end);
        let copied = flusher.wait_until_copied(end).at_most(end);
        let mut lock = flusher.lock();
        let result = flusher.write_and_sync(&mut lock, copied);
        drop(lock);
        self.pass();
        result
    }
}

impl<P: Platform> Turns<P> {
    fn take(&self, end: Lsn) {
        let own = P::own_semaphore();
        let mut queue = self.0.lock();
        if std::mem::replace(&mut queue.taken, true) {
            let place = queue.waiting.partition_point(|(other, _)| *other <= end);
            queue.waiting.insert(place, (end, own.clone()));
            drop(queue);
            P::waiting(events::WRITE_LOCK, || own.wait());
        }
    }

    fn pass(&self) {
        let mut queue = self.0.lock();
        let next = queue.waiting.pop_front();
        queue.taken = next.is_some();
        drop(queue);
        if let Some((_, next)) = next {
            next.post();
        }
    }
}
