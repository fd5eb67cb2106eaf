//! A real io_uring with many requests in flight.

#![allow(unsafe_code, reason = "the kernel is handed buffers by their addresses")]

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;

use flushlab_platform::{IoQueue, QueueOptions, Request};
use io_uring::types::{Fixed, FsyncFlags};
use io_uring::{opcode, squeue};
use memmap2::{MmapMut, MmapRaw};

use super::setup::Ring;
use crate::os::unsupported;
use crate::{NativeFile, context};

const NO_PASSTHROUGH: &str = "passthrough needs a whole NVMe drive under the kernel's driver, and a \
    real run has only files there; do without passthrough, or use the user-space driver";
/// The one file is registered, so the ring holds it whatever becomes of the caller's handle.
const FILE: Fixed = Fixed(0);
/// Marks the completions of syncs, which return no count.
const SYNC: u64 = 1 << 32;
/// Each buffer starts at a multiple of this, which suits any direct file.
const ALIGNMENT: usize = 4096;

pub(crate) fn open_queue(file: NativeFile, options: QueueOptions) -> io::Result<Box<dyn IoQueue>> {
    options.check_file(file.is_direct())?;
    if options.passthrough {
        return Err(unsupported(NO_PASSTHROUGH));
    }
    let ring =
        Ring::new(file.path(), options.depth, options.poll_submissions, options.poll_completions)?;
    ring.queues.submitter().register_files(&[file.descriptor()])?;
    let stride = options.block_size.next_multiple_of(ALIGNMENT);
    let buffers = MmapRaw::from(MmapMut::map_anon(options.depth * stride)?);
    if options.register_buffers {
        // SAFETY: the buffers are a mapping, which does not move, and outlives every request.
        unsafe { ring.register(buffers.as_mut_ptr(), buffers.len())? };
    }
    Ok(Box::new(NativeQueue {
        ring,
        file,
        options,
        buffers: ManuallyDrop::new(buffers),
        stride,
        slots: vec![Slot::default(); options.depth],
        in_flight: 0,
        completions_due: 0,
        finished: VecDeque::new(),
    }))
}

struct NativeQueue {
    ring: Ring,
    file: NativeFile,
    options: QueueOptions,
    /// Leaked if requests may still be in flight at the end.
    buffers: ManuallyDrop<MmapRaw>,
    stride: usize,
    slots: Vec<Slot>,
    /// The slots that await a completion, and how many those await in all.
    in_flight: usize,
    completions_due: usize,
    /// Busy slots that await none.
    finished: VecDeque<usize>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    is_busy: bool,
    completions_due: u8,
    /// The first result that was an error or a short count.
    failure: Option<i32>,
}

impl NativeQueue {
    /// An idle slot's buffer, which has room for `size` bytes.
    fn buffer(&self, slot: usize, size: usize) -> *mut u8 {
        assert!(!self.slots[slot].is_busy, "the slot is not busy");
        assert!(size <= self.options.block_size, "the bytes fit in a block");
        self.buffers.as_mut_ptr().wrapping_add(slot * self.stride)
    }

    fn transfer(&self, slot: usize, offset: u64, is_read: bool) -> io::Result<squeue::Entry> {
        self.file.check_alignment(offset, self.options.block_size)?;
        let (buffer, size) = (self.buffer(slot, 0), self.options.block_size as u32);
        let entry = match (is_read, self.options.register_buffers) {
            (true, true) => opcode::ReadFixed::new(FILE, buffer, size, 0).offset(offset).build(),
            (true, false) => opcode::Read::new(FILE, buffer, size).offset(offset).build(),
            (false, true) => opcode::WriteFixed::new(FILE, buffer, size, 0).offset(offset).build(),
            (false, false) => opcode::Write::new(FILE, buffer, size).offset(offset).build(),
        };
        Ok(entry.user_data(slot as u64))
    }

    fn enqueue(&mut self, slot: usize, chain: &[squeue::Entry]) {
        assert!(!self.slots[slot].is_busy, "the slot is not busy");
        // SAFETY: a request names only the registered file and the slot's buffer. Nobody touches
        // that buffer while the slot is busy, and it is unmapped only when no request is in flight.
        unsafe { self.ring.queues.submission().push_multiple(chain) }
            .expect("the queue has room for every slot's chain");
        self.slots[slot] =
            Slot { is_busy: true, completions_due: chain.len() as u8, failure: None };
        self.in_flight += 1;
        self.completions_due += chain.len();
    }

    /// Submits, and returns once `count` slots have finished.
    fn enter(&mut self, count: usize) -> io::Result<()> {
        self.reap();
        loop {
            let missing = count.saturating_sub(self.finished.len());
            // If every write has a linked sync, its own completion is not worth a wake-up.
            let wanted = missing * (self.completions_due / self.in_flight.max(1));
            let spins = self.options.poll_submissions;
            if wanted > 0 || !self.ring.queues.submission().is_empty() {
                match self.ring.queues.submit_and_wait(if spins { 0 } else { wanted }) {
                    Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                    _ => self.reap(),
                }
            }
            if self.finished.len() >= count {
                return Ok(());
            }
            std::hint::spin_loop();
        }
    }

    fn reap(&mut self) {
        for completion in self.ring.queues.completion() {
            let (data, result) = (completion.user_data(), completion.result());
            let index = (data & !SYNC) as usize;
            let expected = if data & SYNC == 0 { self.options.block_size as i32 } else { 0 };
            let slot = &mut self.slots[index];
            slot.failure = slot.failure.or((result != expected).then_some(result));
            slot.completions_due -= 1;
            self.completions_due -= 1;
            if slot.completions_due == 0 {
                self.in_flight -= 1;
                self.finished.push_back(index);
            }
        }
    }

    fn hand_back(&mut self, count: usize, done: &mut Vec<usize>) -> io::Result<()> {
        self.enter(count)?;
        for index in self.finished.drain(..count) {
            self.slots[index].is_busy = false;
            if let Some(result) = self.slots[index].failure {
                let moved = self.ring.count(result)?;
                let cause = format!("a request moved {moved} bytes of {}", self.options.block_size);
                return Err(io::Error::new(ErrorKind::UnexpectedEof, cause));
            }
            done.push(index);
        }
        Ok(())
    }
}

impl IoQueue for NativeQueue {
    fn store(&mut self, slot: usize, bytes: &[u8]) {
        // SAFETY: the buffer has room, and the kernel does not use an idle slot's.
        unsafe {
            self.buffer(slot, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    fn load(&self, slot: usize, buffer: &mut [u8]) {
        let size = buffer.len();
        // SAFETY: as in `store`.
        unsafe { self.buffer(slot, size).copy_to_nonoverlapping(buffer.as_mut_ptr(), size) };
    }

    fn push(&mut self, slot: usize, request: Request) -> io::Result<()> {
        self.options.check_request(request)?;
        let sync =
            |flags| opcode::Fsync::new(FILE).flags(flags).build().user_data(slot as u64 | SYNC);
        match request {
            Request::Read(offset) => self.enqueue(slot, &[self.transfer(slot, offset, true)?]),
            Request::Write(offset) => self.enqueue(slot, &[self.transfer(slot, offset, false)?]),
            Request::WriteAndSync(offset) => {
                let write = self.transfer(slot, offset, false)?.flags(squeue::Flags::IO_LINK);
                self.enqueue(slot, &[write, sync(FsyncFlags::DATASYNC)]);
            }
            Request::SyncData => self.enqueue(slot, &[sync(FsyncFlags::DATASYNC)]),
            Request::SyncAll => self.enqueue(slot, &[sync(FsyncFlags::empty())]),
            _ => unreachable!("unknown kind of request"),
        }
        Ok(())
    }

    fn submit(&mut self, count: usize, done: &mut Vec<usize>) -> io::Result<()> {
        assert!(count <= self.in_flight + self.finished.len(), "so many slots are busy");
        context::unwind_if_halted();
        let result = self.hand_back(count, done);
        result.or_else(|error| self.file.attempt("read or write", || Err(error)))
    }
}

impl Drop for NativeQueue {
    fn drop(&mut self) {
        if self.enter(self.in_flight + self.finished.len()).is_ok() {
            // SAFETY: no request is in flight, and the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.buffers) };
        }
    }
}
