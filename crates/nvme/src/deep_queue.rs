//! A queue pair that one thread keeps full.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use flushlab_platform::{IoQueue, Request, Threads, Work};

use crate::buffers::Buffers;
use crate::command::Command;
use crate::queue::QueuePair;
use crate::{Durability, Namespace};

/// An [`IoQueue`] on a queue pair of its own, from [`Namespace::open_queue`].
///
/// Each submission rings one doorbell, and spins for its completions. A sync is a flush command if
/// the drive has a volatile cache, and otherwise completes at once. It can't be linked to a write.
pub struct DeepQueue<P: Threads> {
    namespace: Arc<Namespace<P>>,
    queue: QueuePair,
    buffers: Buffers,
    block_size: usize,
    durability: Durability,
    /// The request of each busy slot. A command's id is its slot.
    slots: Vec<Option<Command>>,
    /// Busy slots that needed no command.
    skipped: Vec<usize>,
}

impl<P: Threads> DeepQueue<P> {
    pub(crate) fn new(
        namespace: Arc<Namespace<P>>,
        queue: QueuePair,
        (depth, block_size): (usize, usize),
        durability: Durability,
    ) -> io::Result<Self> {
        let buffers = Buffers::new(&namespace.controller, depth, block_size)?;
        let (slots, skipped) = (vec![None; depth], Vec::new());
        Ok(Self { namespace, queue, buffers, block_size, durability, slots, skipped })
    }

    /// Where an idle slot's buffer starts.
    fn buffer(&self, slot: usize, size: usize) -> usize {
        assert!(self.slots[slot].is_none(), "the slot is not busy");
        assert!(size <= self.block_size, "the bytes fit in a block");
        self.buffers.start(slot)
    }

    fn reap(&mut self) -> io::Result<usize> {
        let controller = &self.namespace.controller;
        let (slot, outcome) = match self.skipped.pop() {
            Some(slot) => (slot, Ok(0)),
            None => self.queue.await_one::<P>(controller, &self.slots)?,
        };
        self.slots[slot] = None;
        outcome.map(|_| slot)
    }
}

impl<P: Threads> IoQueue for DeepQueue<P> {
    fn store(&mut self, slot: usize, bytes: &[u8]) {
        self.buffers.bytes().store(self.buffer(slot, bytes.len()), bytes);
        P::charge(Work::Copy(bytes.len()));
    }

    fn load(&self, slot: usize, buffer: &mut [u8]) {
        self.buffers.bytes().load(self.buffer(slot, buffer.len()), buffer);
        P::charge(Work::Copy(buffer.len()));
    }

    fn push(&mut self, slot: usize, request: Request) -> io::Result<()> {
        assert!(self.slots[slot].is_none(), "the slot is not busy");
        let (namespace, pages) = (&self.namespace, self.buffers.pages(slot, 0..self.block_size));
        let blocks = |offset| namespace.checked_blocks(offset, self.block_size);
        let is_forced = self.durability == Durability::Forced;
        let is_flush = matches!(request, Request::SyncData | Request::SyncAll);
        let command = match request {
            Request::Read(at) => Command::read(namespace.number, blocks(at)?, pages),
            Request::Write(at) => Command::write(namespace.number, blocks(at)?, pages, is_forced),
            _ if is_flush => Command::flush(namespace.number),
            _ => {
                let cause = "an NVMe command has no linked sync";
                return Err(io::Error::new(ErrorKind::InvalidInput, cause));
            }
        };
        if is_flush && !namespace.has_volatile_cache() {
            self.skipped.push(slot);
        } else {
            self.queue.push(&command, slot as u16);
        }
        self.slots[slot] = Some(command);
        Ok(())
    }

    fn submit(&mut self, count: usize, done: &mut Vec<usize>) -> io::Result<()> {
        self.namespace.controller.check()?;
        self.queue.announce(&self.namespace.controller);
        assert!(count <= self.queue.in_flight() + self.skipped.len(), "so many slots are busy");
        let reaped = (0..count).try_for_each(|_| self.reap().map(|slot| done.push(slot)));
        self.queue.acknowledge(&self.namespace.controller);
        reaped
    }
}

impl<P: Threads> Drop for DeepQueue<P> {
    fn drop(&mut self) {
        // A failed command is reaped too, and a controller that was given up has stopped.
        while self.queue.in_flight() > 0
            && !P::is_halted()
            && self.namespace.controller.check().is_ok()
        {
            drop(self.submit(1, &mut Vec::new()));
        }
    }
}
