//! Injected faults, and how the kernel reports a write that failed behind the program's back.
//!
//! As in Linux, the failed pages stay clean and cached, and each open file hears of the error once.
//! So a second sync succeeds, though it has written nothing, and eviction brings back the old bytes.
//!
//! Omitted: failed reads, and failed writes of the filesystem's own blocks. ZFS suspends a pool
//! rather than fail a write, so a failed write passes it by.

use std::io::{Error, Result};

use flushlab_platform::Nanos;

use crate::inode::{Block, Inodes, PageWrite};
use crate::pages::PAGE;
use crate::{Host, InodeId, Storage, Volume};

/// Something that goes wrong on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// One write fails. Behind the page cache, the next sync fails and the one after it succeeds.
    /// A user-space driver gets an error status.
    FailedWrite,
    /// From now on, half of the writes take only some of their bytes.
    ShortWrites,
    /// From now on, no block is free.
    Full,
    /// One write reaches the medium with one bit changed, and nobody is told.
    FlippedBit,
}

/// What became of a [`Fault`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultHistory {
    /// When it first met a write.
    pub struck: Option<Nanos>,
    /// When a sync first failed because of it.
    pub reported: Option<Nanos>,
}

/// One device's fault.
#[derive(Default)]
pub(crate) struct Failure {
    planned: Option<(Fault, Nanos)>,
    history: FaultHistory,
}

impl Failure {
    /// Whether `fault` meets a write that is made `now`.
    pub(crate) fn strikes(&mut self, fault: Fault, now: Nanos) -> bool {
        let strikes = self.is_due(fault, now);
        if strikes {
            self.history.struck.get_or_insert(now);
            self.planned.take_if(|_| matches!(fault, Fault::FailedWrite | Fault::FlippedBit));
        }
        strikes
    }

    /// Notes that a program is told of the fault at `time`.
    pub(crate) fn report(&mut self, time: Nanos) {
        self.history.reported.get_or_insert(time);
    }

    pub(crate) fn is_due(&self, fault: Fault, now: Nanos) -> bool {
        self.planned.is_some_and(|(planned, from)| planned == fault && from <= now)
    }

    /// Passes a request on its way to the device, perhaps changed. Returns whether it fails.
    pub(crate) fn spoil<H: Host>(
        &mut self,
        request: &mut [PageWrite],
        inodes: &mut Inodes,
    ) -> bool {
        if !request.is_empty() && self.strikes(Fault::FlippedBit, H::now()) {
            let bit = draw::<H>(request.len() * PAGE * 8);
            let write = &mut request[bit / 8 / PAGE];
            let mut block = inodes[write.inode].bytes_of(write.page, write.block.take());
            Block::make_mut(&mut block)[bit / 8 % PAGE] ^= 1 << (bit % 8);
            write.block = Some(block);
        }
        self.strikes(Fault::FailedWrite, H::now())
    }
}

/// How many of a file's failed writes have been reported, as in Linux's `errseq_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ErrorSequence(pub u32);

/// One file's failed writes.
#[derive(Default)]
pub(crate) struct Errors {
    pub count: u32,
    reported: ErrorSequence,
}

impl<H: Host> Storage<H> {
    /// Has `fault` meet the first write that the device under `volume` gets from time `from` on.
    pub fn inject(&self, fault: Fault, volume: Volume, from: Nanos) {
        let state = &mut *self.state();
        state.devices[state.folders[volume as usize].device].failure.planned = Some((fault, from));
    }

    /// What became of the fault on the device under `volume`.
    pub fn fault_history(&self, volume: Volume) -> FaultHistory {
        let state = self.state();
        state.devices[state.folders[volume as usize].device].failure.history
    }

    /// Where a newly opened file starts: it misses the errors that another has already collected.
    pub fn errors_reported(&self, id: InodeId) -> ErrorSequence {
        self.state().inodes[id].errors.reported
    }

    /// Ends a sync: it fails if a write has failed that this open file has not been told of.
    pub fn collect_error(&self, id: InodeId, sequence: &mut ErrorSequence) -> Result<()> {
        let state = &mut *self.state();
        let inode = &mut state.inodes[id];
        if sequence.0 == inode.errors.count {
            return Ok(());
        }
        *sequence = ErrorSequence(inode.errors.count);
        inode.errors.reported = *sequence;
        state.devices[inode.device].failure.report(H::now());
        Err(Error::other("the device failed a write"))
    }

    /// How many of `size` bytes one write takes. It stops at a multiple of `unit`.
    pub fn taken_of_write(&self, id: InodeId, size: usize, unit: usize) -> usize {
        let state = &mut *self.state();
        let failure = &mut state.devices[state.inodes[id].device].failure;
        let is_short =
            size > unit && failure.strikes(Fault::ShortWrites, H::now()) && draw::<H>(2) == 0;
        if is_short { (1 + draw::<H>((size - 1) / unit)) * unit } else { size }
    }
}

fn draw<H: Host>(limit: usize) -> usize {
    ((H::uniform() * limit as f64) as usize).min(limit - 1)
}
