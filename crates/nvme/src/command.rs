//! The 64 bytes of each command that the driver sends.

use std::fmt;
use std::ops::Range;

pub(crate) const COMMAND_SIZE: usize = 64;

const FORCE_UNIT_ACCESS: u32 = 1 << 30;
const CONTIGUOUS: u32 = 1;
const DEALLOCATE: u32 = 1 << 2;
const NUMBER_OF_QUEUES: u32 = 7;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Command {
    name: &'static str,
    opcode: u8,
    namespace: u32,
    /// The first page of the data, and the second page or a list of the others.
    pages: [u64; 2],
    /// Words 10 to 12, whose meaning depends on the opcode.
    words: [u32; 3],
    /// The first block, if it transfers any.
    block: Option<u64>,
}

impl Command {
    pub(crate) fn identify_controller(page: u64) -> Self {
        Self::new("identify the controller", 0x06, 0, [page, 0], [1, 0, 0])
    }

    pub(crate) fn identify_namespace(namespace: u32, page: u64) -> Self {
        Self::new("identify the namespace", 0x06, namespace, [page, 0], [0; 3])
    }

    /// Like most counts in NVMe, the number is sent less one.
    pub(crate) fn request_queues(count: u16) -> Self {
        let count = u32::from(count - 1);
        Self::new("grant queues", 0x09, 0, [0; 2], [NUMBER_OF_QUEUES, count << 16 | count, 0])
    }

    /// Its interrupts stay off.
    pub(crate) fn create_completion_queue(id: u16, depth: u16, address: u64) -> Self {
        let words = [u32::from(depth - 1) << 16 | u32::from(id), CONTIGUOUS, 0];
        Self::new("create a completion queue", 0x05, 0, [address, 0], words)
    }

    /// It completes into the queue of the same `id`.
    pub(crate) fn create_submission_queue(id: u16, depth: u16, address: u64) -> Self {
        let id = u32::from(id);
        let words = [u32::from(depth - 1) << 16 | id, id << 16 | CONTIGUOUS, 0];
        Self::new("create a submission queue", 0x01, 0, [address, 0], words)
    }

    pub(crate) fn delete_submission_queue(id: u16) -> Self {
        Self::new("delete a submission queue", 0x00, 0, [0; 2], [id.into(), 0, 0])
    }

    /// Its submission queue must go first.
    pub(crate) fn delete_completion_queue(id: u16) -> Self {
        Self::new("delete a completion queue", 0x04, 0, [0; 2], [id.into(), 0, 0])
    }

    pub(crate) fn flush(namespace: u32) -> Self {
        Self::new("flush", 0x00, namespace, [0; 2], [0; 3])
    }

    pub(crate) fn write(namespace: u32, blocks: Range<u64>, pages: [u64; 2], forced: bool) -> Self {
        let flags = if forced { FORCE_UNIT_ACCESS } else { 0 };
        Self::new("write", 0x01, namespace, pages, [0, 0, flags]).at(blocks)
    }

    pub(crate) fn read(namespace: u32, blocks: Range<u64>, pages: [u64; 2]) -> Self {
        Self::new("read", 0x02, namespace, pages, [0; 3]).at(blocks)
    }

    /// `page` holds one range.
    pub(crate) fn deallocate(namespace: u32, page: u64) -> Self {
        Self::new("deallocate", 0x09, namespace, [page, 0], [0, DEALLOCATE, 0])
    }

    /// The completion will bear `id`.
    pub(crate) fn encode(&self, id: u16) -> [u8; COMMAND_SIZE] {
        let mut bytes = [0; COMMAND_SIZE];
        bytes[0] = self.opcode;
        bytes[2..4].copy_from_slice(&id.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.namespace.to_le_bytes());
        bytes[24..40].copy_from_slice(self.pages.map(u64::to_le_bytes).as_flattened());
        bytes[40..52].copy_from_slice(self.words.map(u32::to_le_bytes).as_flattened());
        bytes
    }

    fn new(
        name: &'static str,
        opcode: u8,
        namespace: u32,
        pages: [u64; 2],
        words: [u32; 3],
    ) -> Self {
        Self { name, opcode, namespace, pages, words, block: None }
    }

    fn at(self, Range { start, end }: Range<u64>) -> Self {
        let words = [start as u32, (start >> 32) as u32, self.words[2] | (end - start - 1) as u32];
        Self { words, block: Some(start), ..self }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.block.map_or(Ok(()), |block| write!(f, " at block {block}"))
    }
}
