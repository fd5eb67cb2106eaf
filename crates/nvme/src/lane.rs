//! An I/O queue pair with the buffer through which its data passes.

use std::io;
use std::ops::Range;

use flushlab_platform::Threads;

use crate::PAGE;
use crate::command::Command;
use crate::controller::{Controller, Dma};
use crate::queue::QueuePair;

const BUFFER_PAGES: usize = 64;
pub(crate) const BUFFER_SIZE: usize = BUFFER_PAGES * PAGE;

pub(crate) struct Lane {
    pub(crate) queue: QueuePair,
    /// The buffer, and after it a page that lists the addresses of the buffer's pages.
    pub(crate) memory: Dma,
}

impl Lane {
    pub(crate) fn create<P: Threads>(
        controller: &Controller,
        admin: &mut QueuePair,
        id: u16,
    ) -> io::Result<Self> {
        let (queue, depth) = (QueuePair::new(controller, id)?, controller.depth);
        let (submissions, completions) = queue.addresses();
        admin.execute::<P>(
            controller,
            &[Command::create_completion_queue(id, depth, completions)],
        )?;
        admin.execute::<P>(
            controller,
            &[Command::create_submission_queue(id, depth, submissions)],
        )?;
        let memory = controller.allocate(BUFFER_PAGES + 1)?;
        for page in 0..BUFFER_PAGES {
            let address = memory.address + (page * PAGE) as u64;
            memory.bytes.store(BUFFER_SIZE + 8 * page, &address.to_le_bytes());
        }
        Ok(Self { queue, memory })
    }

    /// A command's two PRP entries for a part of the buffer that starts a page. The list never
    /// changes: a longer transfer points into it, at its own second page.
    pub(crate) fn pages(&self, part: Range<usize>) -> [u64; 2] {
        let second = match part.len().div_ceil(PAGE) {
            1 => None,
            2 => Some(part.start + PAGE),
            _ => Some(BUFFER_SIZE + 8 * (part.start / PAGE + 1)),
        };
        let address = |offset| self.memory.address + offset as u64;
        [address(part.start), second.map_or(0, address)]
    }
}
