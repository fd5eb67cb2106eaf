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
    /// A page of commands, then a page of completions.
    rings: Dma,
    tail: u16,
    head: u16,
    phase: bool,
    /// Stays set if a thread leaves commands behind, by an error or by unwinding.
    has_commands_out: bool,
}

struct Completion {
    id: u16,
    status: Status,
    result: u32,
}

impl QueuePair {
    /// Only allocates. The controller has yet to be told.
    pub(crate) fn new(controller: &Controller, id: u16) -> io::Result<Self> {
        Ok(Self {
            id,
            rings: controller.allocate(2)?,
            tail: 0,
            head: 0,
            phase: true,
            has_commands_out: false,
        })
    }

    /// Fails unless the controller works, and is done with the memory that earlier commands named.
    pub(crate) fn check_idle(&self, controller: &Controller) -> io::Result<()> {
        controller.check()?;
        if self.has_commands_out {
            return Err(io::Error::other("an NVMe command was abandoned before it completed"));
        }
        Ok(())
    }

    /// The addresses of the submission queue and the completion queue.
    pub(crate) fn addresses(&self) -> (u64, u64) {
        (self.rings.address, self.rings.address + PAGE as u64)
    }

    /// Sends commands together and waits for all, which may complete in any order. They must be
    /// fewer than the queue's depth. Returns the result word of the last to complete.
    pub(crate) fn execute<P: Threads>(
        &mut self,
        controller: &Controller,
        commands: &[Command],
    ) -> io::Result<u32> {
        assert!(commands.len() < controller.depth.into(), "one entry stays empty");
        self.check_idle(controller)?;
        self.has_commands_out = true;
        for (id, command) in (0..).zip(commands) {
            self.rings.bytes.store(usize::from(self.tail) * COMMAND_SIZE, &command.encode(id));
            self.tail = (self.tail + 1) % controller.depth;
        }
        controller.announce(self.id, self.tail);

        // Even after an error the others are awaited, since they still use the buffer.
        let (mut outstanding, mut outcome) = ((1u64 << commands.len()) - 1, Ok(0));
        let deadline = P::now() + controller.timeout;
        while outstanding != 0 {
            let Some(Completion { id, status, result }) = self.next(controller, deadline) else {
                let late = commands[outstanding.trailing_zeros() as usize];
                let what = format!("did not {late} within {}", controller.timeout);
                return Err(controller.give_up::<P>(ErrorKind::TimedOut, &what));
            };
            let bit = 1u64.unbounded_shl(id.into());
            if outstanding & bit == 0 {
                let what = "completed a command that it was not given";
                return Err(controller.give_up::<P>(ErrorKind::InvalidData, what));
            }
            outstanding &= !bit;
            outcome = outcome.and_then(|_| match status.is_success() {
                true => Ok(result),
                false => Err(failed(&commands[usize::from(id)], status)),
            });
        }
        self.has_commands_out = false;
        controller.acknowledge(self.id, self.head);
        outcome
    }

    fn next(&mut self, controller: &Controller, deadline: Nanos) -> Option<Completion> {
        let (memory, entry) = (&*self.rings.bytes, PAGE + usize::from(self.head) * COMPLETION_SIZE);
        // The phase is the lowest bit of the entry's last two bytes.
        let mask = u64::from_ne_bytes([0, 0, 0, 0, 0, 0, 1, 0]);
        let wanted = if self.phase { mask } else { 0 };
        if !controller.pci.poll(memory, entry + 8, mask, wanted, deadline) {
            return None;
        }
        let mut bytes = [0; COMPLETION_SIZE];
        memory.load(entry, &mut bytes);
        self.head = (self.head + 1) % controller.depth;
        self.phase ^= self.head == 0;
        Some(Completion {
            id: u16::from_le_bytes([bytes[12], bytes[13]]),
            status: Status::decode(u16::from_le_bytes([bytes[14], bytes[15]])),
            result: u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        })
    }
}

fn failed(command: &Command, status: Status) -> io::Error {
    io::Error::other(format!("the NVMe controller failed to {command}: {status}"))
}
