//! Reading and writing blocks with many requests in flight.

use std::io;

/// One thread's requests to one file or namespace.
///
/// It has a fixed number of *slots*, each with a buffer of one block. A slot is busy from
/// [`push`](Self::push) until [`submit`](Self::submit) hands it back, and using a busy slot panics.
/// Requests complete in any order. Dropping the queue waits for those that are in flight.
pub trait IoQueue: Send {
    /// Copies bytes to the start of a slot's buffer. Their count is a multiple of 8.
    fn store(&mut self, slot: usize, bytes: &[u8]);

    /// Copies bytes from the start of a slot's buffer. Their count is a multiple of 8.
    fn load(&self, slot: usize, buffer: &mut [u8]);

    /// Adds a request, which the next [`submit`](Self::submit) sends.
    fn push(&mut self, slot: usize, request: Request) -> io::Result<()>;

    /// Sends the pushed requests together, waits until `count` requests have completed, and appends
    /// exactly so many slots to `done`. It panics if fewer are busy. It fails if one of those
    /// requests failed or moved less than a block, and the queue is then of no further use.
    fn submit(&mut self, count: usize, done: &mut Vec<usize>) -> io::Result<()>;
}

/// What a slot of an [`IoQueue`] is to do. Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Fills the slot's buffer from this offset.
    Read(u64),
    /// Writes the slot's buffer at this offset.
    Write(u64),
    /// The same, with a [`SyncData`](Self::SyncData) linked to it.
    WriteAndSync(u64),
    /// Makes the writes durable that have completed (`fdatasync`, or a flush command).
    SyncData,
    /// Makes a file's timestamps durable too (`fsync`).
    SyncAll,
}

/// How to set up an io_uring as an [`IoQueue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueOptions {
    /// The number of slots.
    pub depth: usize,
    /// The size of each slot's buffer, and of every read and write.
    pub block_size: usize,
    /// A kernel thread polls for submissions (`SQPOLL`), and the caller spins for completions. All
    /// such queues and rings share one thread.
    pub poll_submissions: bool,
    /// The device is polled, and does not interrupt (`IOPOLL`). Such a queue takes only a direct
    /// file, and no sync unless it is a `passthrough` queue.
    pub poll_completions: bool,
    /// The buffers are pinned once, and not for each request.
    pub register_buffers: bool,
    /// Requests are NVMe commands, which skip the filesystem and the block layer. Such a queue
    /// takes only a direct file, and no linked sync.
    pub passthrough: bool,
}

impl QueueOptions {
    /// A queue with none of the options.
    pub fn new(depth: usize, block_size: usize) -> Self {
        Self {
            depth,
            block_size,
            poll_submissions: false,
            poll_completions: false,
            register_buffers: false,
            passthrough: false,
        }
    }

    /// Refuses a file that a queue with these options can't use.
    #[doc(hidden)]
    pub fn check_file(&self, is_direct: bool) -> io::Result<()> {
        let needs_direct = self.poll_completions || self.passthrough;
        refuse_if(needs_direct && !is_direct, "polling and passthrough need a direct file")
    }

    /// Refuses a request that a queue with these options does not take.
    #[doc(hidden)]
    pub fn check_request(&self, request: Request) -> io::Result<()> {
        let is_linked = matches!(request, Request::WriteAndSync(_));
        let syncs = !matches!(request, Request::Read(_) | Request::Write(_));
        refuse_if(self.passthrough && is_linked, "an NVMe command has no linked sync")?;
        let is_polled = self.poll_completions && !self.passthrough;
        refuse_if(is_polled && syncs, "a polled queue takes no sync")
    }
}

fn refuse_if(is_refused: bool, cause: &str) -> io::Result<()> {
    if is_refused { Err(io::Error::new(io::ErrorKind::InvalidInput, cause)) } else { Ok(()) }
}
