//! The commands of the I/O queues, as requests to the device.
//!
//! The device keeps whole pages, as a drive's mapping does. So a write completes no earlier than
//! the last one to any of its pages, and takes with it whatever else those pages hold.

use std::ops::Range;

use flushlab_platform::{Bytes, Nanos};

use super::NAMESPACE;
use super::queues::{Command, Outcome, Status};
use super::registers::Controller;
use crate::device::{Device, Direction, Place, Transfer};
use crate::inode::Inodes;
use crate::pages::{PAGE, pages_of, pieces};
use crate::{Fault, Host};

const FORCE_UNIT_ACCESS: u32 = 1 << 30;
const DEALLOCATE: u32 = 1 << 2;

pub(super) fn execute<H: Host>(
    controller: &Controller,
    command: &Command,
    device: &mut Device,
    inodes: &mut Inodes,
) -> Outcome {
    device.land(H::now(), inodes);
    let mut request = Request { controller, command, device, inodes, done: H::now() };
    let result = match command.opcode() {
        _ if command.namespace() != NAMESPACE => Err(Status::INVALID_NAMESPACE),
        0x00 => request.flush::<H>(),
        0x01 => request.write::<H>(),
        0x02 => request.read::<H>(),
        0x09 => request.deallocate::<H>(),
        _ => Err(Status::INVALID_OPCODE),
    };
    Outcome { done: request.done, result: result.map(|()| 0) }
}

struct Request<'a> {
    controller: &'a Controller,
    command: &'a Command,
    device: &'a mut Device,
    inodes: &'a mut Inodes,
    done: Nanos,
}

impl Request<'_> {
    fn flush<H: Host>(&mut self) -> Result<(), Status> {
        if self.controller.volatile_cache {
            self.done = self.device.flush(H::now(), H::uniform());
        }
        Ok(())
    }

    fn read<H: Host>(&mut self) -> Result<(), Status> {
        let (offset, size) = self.transfer()?;
        self.submit::<H>(Direction::Read, offset, size);
        let mut bytes = vec![0; size];
        self.inodes[self.controller.contents].read(offset, &mut bytes);
        self.controller.memory.scatter(self.command.pages(), &bytes)
    }

    fn write<H: Host>(&mut self) -> Result<(), Status> {
        let ((offset, size), id) = (self.transfer()?, self.controller.contents);
        let bytes = self.controller.memory.gather(self.command.pages(), size)?;
        self.submit::<H>(Direction::Write, offset, size);
        if self.device.failure.strikes(Fault::Full, H::now()) {
            self.device.counters.refusals += 1;
            return Err(Status::CAPACITY_EXCEEDED);
        }

        // The pages change only once the write is known not to fail.
        let (inode, mut writes) = (&mut self.inodes[id], Vec::new());
        for piece in pieces(offset, size) {
            let old = inode.page(piece.page).current.clone();
            inode
                .change(piece.page, piece.in_page, |to| to.copy_from_slice(&bytes[piece.in_whole]));
            writes.push(inode.capture(id, piece.page));
            let page = inode.page(piece.page);
            page.current = old;
            self.done = self.done.max(page.io_done);
        }
        if self.device.failure.spoil::<H>(&mut writes, self.inodes) {
            self.device.failure.report(self.done);
            return Err(Status::WRITE_FAULT);
        }
        let is_forced = self.command.0[12] & FORCE_UNIT_ACCESS != 0;
        let changed: Vec<_> =
            writes.iter().map(|write| (write.page, write.block.clone())).collect();
        if is_forced {
            self.done = self.device.force(self.done, H::uniform());
            self.device.accept_forced(writes, self.done);
        } else {
            self.device.accept(writes, self.done);
        }
        for (index, block) in changed {
            let page = self.inodes[id].page(index);
            page.current = block;
            page.io_done = self.done;
        }
        Ok(())
    }

    /// Whole pages read as zeros from now on. It takes as long as a write without data.
    fn deallocate<H: Host>(&mut self) -> Result<(), Status> {
        let count = usize::from(self.command.0[10] as u8) + 1;
        let ranges = self.controller.memory.gather(self.command.pages(), 16 * count)?;
        self.submit::<H>(Direction::Write, 0, 0);
        let is_wanted = self.command.0[11] & DEALLOCATE != 0;
        for range in ranges.as_chunks().0.iter().filter(|_| is_wanted) {
            let range = u128::from_le_bytes(*range);
            let bytes = self.bytes((range >> 64) as u64, range as u64 >> 32)?;
            for index in pages_of(
                bytes.start.next_multiple_of(PAGE as u64)..bytes.end / PAGE as u64 * PAGE as u64,
            ) {
                let page = self.inodes[self.controller.contents].page(index);
                page.current = None;
                page.durable = None;
            }
        }
        Ok(())
    }

    fn submit<H: Host>(&mut self, direction: Direction, offset: u64, size: usize) {
        let place = Place::File(self.controller.contents, offset / PAGE as u64);
        let transfer = Transfer::new(direction, place, Bytes(size as u64));
        self.done = self.device.submit(transfer, H::now(), H::uniform());
    }

    /// The offset and the size of a read or a write.
    fn transfer(&self) -> Result<(u64, usize), Status> {
        let bytes =
            self.bytes(self.command.double(10), u64::from(self.command.0[12] as u16) + 1)?;
        let size = (bytes.end - bytes.start) as usize;
        let fits = size <= PAGE << self.controller.transfer_bits;
        if fits { Ok((bytes.start, size)) } else { Err(Status::INVALID_FIELD) }
    }

    fn bytes(&self, first: u64, count: u64) -> Result<Range<u64>, Status> {
        let end = first.checked_add(count).filter(|&end| end <= self.controller.blocks);
        let block = self.controller.config.block_size.0;
        end.map(|end| first * block..end * block).ok_or(Status::OUT_OF_RANGE)
    }
}
