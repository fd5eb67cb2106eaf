//! The buffers through which commands' data passes, and the addresses (PRPs) that name them.

use std::io;
use std::ops::Range;

use flushlab_platform::SharedBytes;

use crate::PAGE;
use crate::controller::{Controller, Dma};

/// The largest buffer.
pub(crate) const BUFFER_SIZE: usize = 64 * PAGE;
/// The room for the addresses of one buffer's pages. It divides a page, so no list needs chaining.
const LIST_SIZE: usize = 8 * BUFFER_SIZE / PAGE;

/// Equal buffers that each start a page, and after them a list of each one's pages.
pub(crate) struct Buffers {
    memory: Dma,
    count: usize,
    stride: usize,
}

impl Buffers {
    /// `size` is at most [`BUFFER_SIZE`].
    pub(crate) fn new(controller: &Controller, count: usize, size: usize) -> io::Result<Self> {
        let stride = size.next_multiple_of(PAGE);
        let memory = controller.allocate((count * (stride + LIST_SIZE)).div_ceil(PAGE))?;
        let buffers = Self { memory, count, stride };
        for index in 0..count {
            for page in 0..stride / PAGE {
                let address = buffers.address(buffers.start(index) + page * PAGE);
                buffers.bytes().store(buffers.list(index) + 8 * page, &address.to_le_bytes());
            }
        }
        Ok(buffers)
    }

    pub(crate) fn bytes(&self) -> &SharedBytes {
        &self.memory.bytes
    }

    /// Where a buffer starts in [`bytes`](Self::bytes).
    pub(crate) fn start(&self, index: usize) -> usize {
        index * self.stride
    }

    /// A command's two PRP entries for a part of a buffer that starts a page. The list never
    /// changes: a longer transfer points into it, at its own second page.
    pub(crate) fn pages(&self, index: usize, part: Range<usize>) -> [u64; 2] {
        let first = self.start(index) + part.start;
        let second = match part.len().div_ceil(PAGE) {
            1 => None,
            2 => Some(first + PAGE),
            _ => Some(self.list(index) + 8 * (part.start / PAGE + 1)),
        };
        [self.address(first), second.map_or(0, |second| self.address(second))]
    }

    fn list(&self, index: usize) -> usize {
        self.count * self.stride + index * LIST_SIZE
    }

    fn address(&self, offset: usize) -> u64 {
        self.memory.address + offset as u64
    }
}
