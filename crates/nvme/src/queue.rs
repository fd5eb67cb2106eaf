//! A queue pair: a ring of commands, and a ring of their completions.
//!
//! The controller doesn't say how far it has filled the second. Instead it inverts the *phase* bit
//! that it stores on each lap, so an entry is new when its phase is the one that this lap expects.

use std::io::{self, ErrorKind};

use flushlab_platform::{Nanos, Threads};

use crate::PAGE;
use crate::command::{COMMAND_SIZE, Command};
use crate::controller::{Controller, Dma};
use crate::status::Status;

const COMPLETION_SIZE: usize = 16;

pub(crate) struct QueuePair {
    id: u16,
    entries: u16,
    /// The commands, and from the next page on the completions.
    rings: Dma,
    tail: u16,
    head: u16,
    /// What the doorbells last said of those two.
    announced: u16,
    acknowledged: u16,
    phase: bool,
    /// Stays above 0 if a thread leaves commands behind, by an error or by unwinding.
    in_flight: usize,
}

struct Completion {
    id: u16,
    status: Status,
    result: u32,
}

impl QueuePair {
    /// Only allocates. The controller has yet to be told.
    pub(crate) fn new(controller: &Controller, id: u16, entries: u16) -> io::Result<Self> {
        let size = completions_start(entries) + usize::from(entries) * COMPLETION_SIZE;
        Ok(Self {
            id,
            entries,
            rings: controller.allocate(size.div_ceil(PAGE))?,
            tail: 0,
            head: 0,
            announced: 0,
            acknowledged: 0,
            phase: true,
            in_flight: 0,
        })
    }

    /// Has the controller make an I/O queue pair. `self` is the admin pair.
    pub(crate) fn create<P: Threads>(
        &mut self,
        controller: &Controller,
        id: u16,
        entries: u16,
    ) -> io::Result<Self> {
        let queue = Self::new(controller, id, entries)?;
        let (submissions, completions) = queue.addresses();
        self.execute::<P>(
            controller,
            &[Command::create_completion_queue(id, entries, completions)],
        )?;
        self.execute::<P>(
            controller,
            &[Command::create_submission_queue(id, entries, submissions)],
        )?;
        Ok(queue)
    }

    /// Fails unless the controller works, and is done with the memory that earlier commands named.
    pub(crate) fn check_idle(&self, controller: &Controller) -> io::Result<()> {
        controller.check()?;
        if self.in_flight > 0 {
            return Err(io::Error::other("an NVMe command was abandoned before it completed"));
        }
        Ok(())
    }

    /// The addresses of the submission queue and the completion queue.
    pub(crate) fn addresses(&self) -> (u64, u64) {
        (self.rings.address, self.rings.address + completions_start(self.entries) as u64)
    }

    /// The commands that have been pushed, and have not been seen to complete.
    pub(crate) fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Sends commands together and waits for all, which may complete in any order. They must be
    /// fewer than the queue's entries. Returns the result word of the last to complete.
    pub(crate) fn execute<P: Threads>(
        &mut self,
        controller: &Controller,
        commands: &[Command],
    ) -> io::Result<u32> {
        self.check_idle(controller)?;
        (0..).zip(commands).for_each(|(id, command)| self.push(command, id));
        self.announce(controller);

        // Even after an error the others are awaited, since they still use the buffer.
        let mut outstanding = Vec::from_iter(commands.iter().copied().map(Some));
        let mut outcome = Ok(0);
        while self.in_flight > 0 {
            let (id, result) = self.await_one::<P>(controller, &outstanding)?;
            outstanding[id] = None;
            outcome = outcome.and(result);
        }
        self.acknowledge(controller);
        outcome
    }

    /// Adds a command, which the controller sees once it is announced.
    pub(crate) fn push(&mut self, command: &Command, id: u16) {
        self.in_flight += 1;
        assert!(self.in_flight < self.entries.into(), "one entry stays empty");
        self.rings.bytes.store(usize::from(self.tail) * COMMAND_SIZE, &command.encode(id));
        self.tail = (self.tail + 1) % self.entries;
    }

    /// Rings the doorbell for the commands that have been pushed, if there are any.
    pub(crate) fn announce(&mut self, controller: &Controller) {
        if std::mem::replace(&mut self.announced, self.tail) != self.tail {
            controller.announce(self.id, self.tail);
        }
    }

    /// Gives back the entries of the completions that have been read, if there are any.
    pub(crate) fn acknowledge(&mut self, controller: &Controller) {
        if std::mem::replace(&mut self.acknowledged, self.head) != self.head {
            controller.acknowledge(self.id, self.head);
        }
    }

    /// Spins until one of the `outstanding` commands, which are listed by their ids, completes.
    /// Returns its id with its result word or its error. It fails if the controller is given up.
    pub(crate) fn await_one<P: Threads>(
        &mut self,
        controller: &Controller,
        outstanding: &[Option<Command>],
    ) -> io::Result<(usize, io::Result<u32>)> {
        let deadline = P::now() + controller.timeout;
        let Some(Completion { id, status, result }) = self.next(controller, deadline) else {
            let late = outstanding.iter().flatten().next().expect("a command is outstanding");
            let what = format!("did not {late} within {}", controller.timeout);
            return Err(controller.give_up::<P>(ErrorKind::TimedOut, &what));
        };
        let Some(Some(command)) = outstanding.get(usize::from(id)) else {
            let what = "completed a command that it was not given";
            return Err(controller.give_up::<P>(ErrorKind::InvalidData, what));
        };
        self.in_flight -= 1;
        Ok((id.into(), if status.is_success() { Ok(result) } else { Err(failed(command, status)) }))
    }

    fn next(&mut self, controller: &Controller, deadline: Nanos) -> Option<Completion> {
        let memory = &*self.rings.bytes;
        let entry = completions_start(self.entries) + usize::from(self.head) * COMPLETION_SIZE;
        // The phase is the lowest bit of the entry's last two bytes.
        let mask = u64::from_ne_bytes([0, 0, 0, 0, 0, 0, 1, 0]);
        let wanted = if self.phase { mask } else { 0 };
        if !controller.pci.poll(memory, entry + 8, mask, wanted, deadline) {
            return None;
        }
        let mut bytes = [0; COMPLETION_SIZE];
        memory.load(entry, &mut bytes);
        self.head = (self.head + 1) % self.entries;
        self.phase ^= self.head == 0;
        Some(Completion {
            id: u16::from_le_bytes([bytes[12], bytes[13]]),
            status: Status::decode(u16::from_le_bytes([bytes[14], bytes[15]])),
            result: u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        })
    }
}

fn completions_start(entries: u16) -> usize {
    (usize::from(entries) * COMMAND_SIZE).next_multiple_of(PAGE)
}

fn failed(command: &Command, status: Status) -> io::Error {
    io::Error::other(format!("the NVMe controller failed to {command}: {status}"))
}
