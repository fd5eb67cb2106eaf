//! The controller's side of the queues: fetching commands, and posting completions when they are due.

use std::collections::VecDeque;

use flushlab_platform::{Nanos, SharedBytes};

use super::registers::Controller;

/// The type of a status code in the high byte, and the code in the low.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Status(u16);

impl Status {
    pub(super) const INVALID_OPCODE: Self = Self(0x001);
    pub(super) const INVALID_FIELD: Self = Self(0x002);
    pub(super) const TRANSFER_ERROR: Self = Self(0x004);
    pub(super) const INVALID_NAMESPACE: Self = Self(0x00b);
    pub(super) const INVALID_OFFSET: Self = Self(0x013);
    pub(super) const OUT_OF_RANGE: Self = Self(0x080);
    pub(super) const CAPACITY_EXCEEDED: Self = Self(0x081);
    pub(super) const INVALID_COMPLETION_QUEUE: Self = Self(0x100);
    pub(super) const INVALID_QUEUE_ID: Self = Self(0x101);
    pub(super) const INVALID_QUEUE_SIZE: Self = Self(0x102);
    pub(super) const INVALID_QUEUE_DELETION: Self = Self(0x10c);
    pub(super) const WRITE_FAULT: Self = Self(0x280);
}

/// A command's sixteen words.
pub(super) struct Command(pub [u32; 16]);

impl Command {
    pub(super) fn opcode(&self) -> u8 {
        self.0[0] as u8
    }

    pub(super) fn namespace(&self) -> u32 {
        self.0[1]
    }

    pub(super) fn pages(&self) -> [u64; 2] {
        [self.double(6), self.double(8)]
    }

    pub(super) fn double(&self, word: usize) -> u64 {
        u64::from(self.0[word]) | u64::from(self.0[word + 1]) << 32
    }
}

/// When a command completes, and its result word or its error.
pub(super) struct Outcome {
    pub done: Nanos,
    pub result: Result<u32, Status>,
}

pub(super) struct Ring {
    pub address: u64,
    pub entries: u32,
    pub head: u32,
    pub tail: u32,
}

impl Ring {
    pub(super) fn new(address: u64, entries: u32) -> Self {
        Self { address, entries, head: 0, tail: 0 }
    }
}

pub(super) struct Submissions {
    pub ring: Ring,
    pub completes_into: u16,
}

pub(super) struct Completions {
    pub ring: Ring,
    phase: bool,
    /// Entries that lack only their phase, by when they are due.
    pending: VecDeque<(Nanos, [u32; 4])>,
}

impl Completions {
    pub(super) fn new(ring: Ring) -> Self {
        Self { ring, phase: true, pending: VecDeque::new() }
    }
}

impl Controller {
    /// The next command that the doorbell has announced.
    pub(super) fn fetch(&mut self, queue: u16) -> Option<Command> {
        let ring = &mut self.submissions.get_mut(&queue)?.ring;
        if ring.head == ring.tail {
            return None;
        }
        let mut bytes = [[0; 4]; 16];
        let fetched =
            self.memory.load(ring.address + 64 * u64::from(ring.head), bytes.as_flattened_mut());
        ring.head = (ring.head + 1) % ring.entries;
        self.is_fatal |= fetched.is_err();
        fetched.ok().map(|()| Command(bytes.map(u32::from_le_bytes)))
    }

    pub(super) fn schedule(&mut self, queue: u16, command: &Command, outcome: Outcome) {
        self.idle_at = self.idle_at.max(outcome.done);
        let Submissions { ring, completes_into } = &self.submissions[&queue];
        let status = outcome.result.err().map_or(0, |status| u32::from(status.0));
        let source = ring.head | u32::from(queue) << 16;
        let entry = [outcome.result.unwrap_or(0), 0, source, command.0[0] >> 16 | status << 17];
        let completions = self.completions.get_mut(completes_into).expect("it was created first");
        let place = completions.pending.partition_point(|(done, _)| *done <= outcome.done);
        completions.pending.insert(place, (outcome.done, entry));
    }

    /// Posts what is due by `now` to the queue that holds `offset` of `memory`. Returns when the
    /// next is due, unless none is or the queue is full.
    pub(super) fn post(
        &mut self,
        memory: &SharedBytes,
        offset: usize,
        now: Nanos,
    ) -> Option<Nanos> {
        let address = self.memory.address_of(memory, offset)?;
        let Completions { ring, phase, pending } = self.completions.values_mut().find(|queue| {
            address.wrapping_sub(queue.ring.address) < 16 * u64::from(queue.ring.entries)
        })?;
        while (ring.tail + 1) % ring.entries != ring.head {
            let &(done, mut entry) = pending.front()?;
            if done > now {
                return Some(done);
            }
            pending.pop_front();
            entry[3] |= u32::from(*phase) << 16;
            let place = ring.address + 16 * u64::from(ring.tail);
            self.is_fatal |=
                self.memory.store(place, entry.map(u32::to_le_bytes).as_flattened()).is_err();
            ring.tail = (ring.tail + 1) % ring.entries;
            *phase ^= ring.tail == 0;
        }
        None
    }
}
