//! io_uring, for one chain at a time or at depth: handles into the storage model.

use std::io::{Error, ErrorKind, Result};
use std::ops::Range;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{
    IoQueue, IoRing, QueueOptions, Request, RingOptions, Source, Threads, Work,
};
use flushlab_storage::{Chain, RingId, RingSetup, Transfer, Volume};

use crate::Sim;
use crate::files::{SimFile, storage};
use crate::world::with_world;

/// Closes its ring when it is dropped.
#[derive(Debug)]
struct Handle {
    world: u64,
    id: RingId,
}

impl Handle {
    fn open(volume: Volume, setup: RingSetup) -> Result<Self> {
        let id = storage(None, |storage| storage.open_ring(volume, setup))??;
        Ok(Self { world: with_world(|world| world.id), id })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        drop(storage(Some(self.world), |storage| storage.close_ring(self.id)));
    }
}

/// A simulated io_uring.
#[derive(Debug)]
pub struct SimRing {
    handle: Handle,
    polls_completions: bool,
    buffer: Vec<u8>,
}

impl SimRing {
    pub(crate) fn new(volume: Volume, options: RingOptions) -> Result<Self> {
        Ok(Self {
            handle: Handle::open(volume, options.into())?,
            polls_completions: options.poll_completions,
            buffer: vec![0; options.buffer_size],
        })
    }

    fn run(&self, file: &SimFile, write: Option<(u64, Vec<u8>)>, sync: bool) -> Result<()> {
        let options = file.options;
        if self.polls_completions && (sync || !options.direct) {
            let cause = "a polled ring takes only direct writes, and no sync";
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        file.call(|storage, inode| {
            let (offset, bytes) = write.unzip();
            let mut chain = Chain::new(inode, options, bytes.unwrap_or_default());
            chain.transfer = offset.map(Transfer::Write);
            chain.sync = sync.then_some(false);
            let mut outcome = Ok(());
            storage.enter_ring(self.handle.id, vec![chain], 1, |_, result| outcome = result);
            outcome?;
            let has_waited = sync || options.direct || options.data_sync;
            if has_waited { file.errors.collect(storage, inode) } else { Ok(()) }
        })?
    }
}

impl Sealed for SimRing {}

impl IoRing for SimRing {
    type File = SimFile;

    fn stage(&mut self, offset: usize, source: Source<'_>) {
        source.copy_to(0, &mut self.buffer[offset..offset + source.size()]);
        Sim::charge(Work::Copy(source.size()));
    }

    fn write(
        &mut self,
        file: &SimFile,
        offset: u64,
        part: Range<usize>,
        then_sync: bool,
    ) -> Result<usize> {
        let unit = file.check_write(offset, part.len())?;
        let taken = file.call(|storage, inode| storage.taken_of_write(inode, part.len(), unit))?;
        let bytes = self.buffer[part.clone()][..taken].to_vec();
        self.run(file, Some((offset, bytes)), then_sync && taken == part.len()).map(|()| taken)
    }

    fn sync_data(&mut self, file: &SimFile) -> Result<()> {
        self.run(file, None, true)
    }
}

/// A simulated io_uring with many requests in flight.
pub(crate) struct SimQueue {
    handle: Handle,
    file: SimFile,
    options: QueueOptions,
    /// A busy slot's chain is in `pushed`, or with the storage model.
    slots: Vec<Option<Chain>>,
    pushed: Vec<Chain>,
    busy: usize,
}

impl SimQueue {
    pub(crate) fn new(file: SimFile, options: QueueOptions) -> Result<Self> {
        options.check_file(file.options.direct)?;
        let handle = Handle::open(file.volume, options.into())?;
        let slots = file.call(|_, inode| {
            let slot = |tag| {
                let mut chain = Chain::new(inode, file.options, vec![0; options.block_size]);
                chain.tag = tag;
                Some(chain)
            };
            (0..options.depth).map(slot).collect()
        })?;
        Ok(Self { handle, file, options, slots, pushed: Vec::new(), busy: 0 })
    }
}

impl IoQueue for SimQueue {
    fn store(&mut self, slot: usize, bytes: &[u8]) {
        let chain = self.slots[slot].as_mut().expect("the slot is not busy");
        chain.bytes[..bytes.len()].copy_from_slice(bytes);
        Sim::charge(Work::Copy(bytes.len()));
    }

    fn load(&self, slot: usize, buffer: &mut [u8]) {
        let chain = self.slots[slot].as_ref().expect("the slot is not busy");
        buffer.copy_from_slice(&chain.bytes[..buffer.len()]);
        Sim::charge(Work::Copy(buffer.len()));
    }

    fn push(&mut self, slot: usize, request: Request) -> Result<()> {
        self.options.check_request(request)?;
        let (transfer, sync) = match request {
            Request::Read(offset) => (Some(Transfer::Read(offset)), None),
            Request::Write(offset) => (Some(Transfer::Write(offset)), None),
            Request::WriteAndSync(offset) => (Some(Transfer::Write(offset)), Some(false)),
            Request::SyncData => (None, Some(false)),
            Request::SyncAll => (None, Some(true)),
            _ => unreachable!("the simulator has no {request:?}"),
        };
        if let Some(Transfer::Read(offset) | Transfer::Write(offset)) = transfer {
            self.file.check_write(offset, self.options.block_size)?;
        }
        let mut chain = self.slots[slot].take().expect("the slot is not busy");
        chain.transfer = transfer;
        chain.sync = sync;
        self.pushed.push(chain);
        self.busy += 1;
        Ok(())
    }

    fn submit(&mut self, count: usize, done: &mut Vec<usize>) -> Result<()> {
        self.busy = self.busy.checked_sub(count).expect("so many slots are busy");
        let Self { handle, file, options, slots, pushed, .. } = self;
        file.call(|storage, inode| {
            let mut outcome = Ok(());
            storage.enter_ring(handle.id, std::mem::take(pushed), count, |mut chain, result| {
                let is_whole = chain.bytes.len() == options.block_size;
                let whole = if is_whole { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) };
                outcome = std::mem::replace(&mut outcome, Ok(())).and(result).and(whole);
                chain.bytes.resize(options.block_size, 0);
                done.push(chain.tag);
                let slot = chain.tag;
                slots[slot] = Some(chain);
            });
            outcome.and_then(|()| file.errors.collect(storage, inode))
        })?
    }
}

impl Drop for SimQueue {
    fn drop(&mut self) {
        let in_flight = self.busy - std::mem::take(&mut self.pushed).len();
        if in_flight > 0 && !Sim::is_halted() {
            drop(self.submit(in_flight, &mut Vec::new()));
        }
    }
}
