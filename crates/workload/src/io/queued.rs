//! Many blocks in flight: through an io_uring, or a queue pair of the user-space driver.

use std::io;

use flushlab_engine::events::{DATA_FILE_READ, DATA_FILE_SYNC, DATA_FILE_WRITE};
use flushlab_platform::{File, IoQueue, Platform, Request};

use super::blocks::{self, Offsets};
use super::job::{Durability, Job, Operation};
use crate::Client;
use crate::meters::Start;

pub(super) struct Queued<P: Platform> {
    queue: Box<dyn IoQueue>,
    /// What makes the syncs that a polled ring does not take.
    syncer: Option<P::File>,
    /// Room for the part of a block that is checked.
    checked: Vec<u8>,
}

/// What a busy slot is doing.
#[derive(Clone, Copy)]
struct Flight {
    start: Start,
    offset: u64,
    /// The request that follows when this one has completed.
    sync: Option<Request>,
}

impl<P: Platform> Queued<P> {
    pub(super) fn new(job: &Job, mut queue: Box<dyn IoQueue>, syncer: Option<P::File>) -> Self {
        if job.operation == Operation::Write {
            let mut block = vec![0; job.block()];
            blocks::fill(0, &mut block);
            (0..job.depth).for_each(|slot| queue.store(slot, &block));
        }
        Self { queue, syncer, checked: vec![0; blocks::checked_size(job)] }
    }

    /// Fills the queue a batch at a time. From then on, each batch that completes is replaced.
    pub(super) fn run(
        mut self,
        job: &Job,
        mut offsets: Offsets,
        client: &mut Client<P>,
    ) -> io::Result<()> {
        let batch = job.batch.min(job.depth);
        let event = if job.operation == Operation::Read { DATA_FILE_READ } else { DATA_FILE_WRITE };
        let mut flights = vec![None; job.depth];
        let (mut idle, mut done) = (Vec::from_iter(0..job.depth), Vec::new());
        client.start_overlapping(job.depth);
        loop {
            for slot in idle.drain(idle.len().saturating_sub(batch)..) {
                let Some(start) = client.begin_overlapping() else { return Ok(()) };
                let offset = offsets.next::<P>();
                self.queue.push(slot, request(job, offset))?;
                flights[slot] = Some(Flight { start, offset, sync: sync(job) });
            }
            let count = if idle.is_empty() { batch } else { 0 };
            P::waiting(event, || self.queue.submit(count, &mut done))?;
            for slot in done.drain(..) {
                let flight = flights[slot].as_mut().expect("the slot was busy");
                match (flight.sync.take(), &self.syncer) {
                    (Some(sync), None) => {
                        self.queue.push(slot, sync)?;
                        continue;
                    }
                    (Some(Request::SyncAll), Some(file)) => {
                        P::waiting(DATA_FILE_SYNC, || file.sync_all())?
                    }
                    (Some(_), Some(file)) => P::waiting(DATA_FILE_SYNC, || file.sync_data())?,
                    (None, _) => self.check(job, slot, flight.offset)?,
                }
                client.end_overlapping(flight.start);
                client.think(job.think);
                idle.push(slot);
            }
        }
    }

    pub(super) fn try_once(mut self, job: &Job) -> io::Result<()> {
        self.queue.push(0, request(job, 0))?;
        self.queue.submit(1, &mut Vec::new())?;
        self.check(job, 0, 0)
    }

    fn check(&mut self, job: &Job, slot: usize, offset: u64) -> io::Result<()> {
        if job.operation == Operation::Write {
            return Ok(());
        }
        self.queue.load(slot, &mut self.checked);
        blocks::check(offset, &self.checked)
    }
}

fn request(job: &Job, offset: u64) -> Request {
    match (job.operation, job.durability) {
        (Operation::Read, _) => Request::Read(offset),
        (_, Durability::LinkedSync) => Request::WriteAndSync(offset),
        _ => Request::Write(offset),
    }
}

fn sync(job: &Job) -> Option<Request> {
    match job.durability() {
        Durability::Sync => Some(Request::SyncData),
        Durability::Fsync => Some(Request::SyncAll),
        _ => None,
    }
}
