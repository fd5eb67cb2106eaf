//! One block at a time: by system calls, through a mapping, or on persistent memory.

use std::io;

use flushlab_engine::events::{DATA_FILE_READ, DATA_FILE_SYNC, DATA_FILE_WRITE};
use flushlab_platform::{File, Mapping, PersistentMemory, Platform, Source};

use super::blocks::{self, Offsets};
use super::job::{Durability, Job, Operation, Persist};
use crate::Client;

/// Direct I/O needs no stricter alignment of its memory.
const ALIGNMENT: usize = 4096;

pub(super) enum Access<'a, P: Platform> {
    Calls(P::File),
    Mapping(&'a P::Mapping),
    Persistent(&'a P::Persistent),
}

impl<P: Platform> Access<'_, P> {
    pub(super) fn run(
        &self,
        job: &Job,
        mut offsets: Offsets,
        client: &mut Client<P>,
    ) -> io::Result<()> {
        with_block(job, |block| {
            while client.next_transaction() {
                self.transfer(job, offsets.next::<P>(), block)?;
                client.think(job.think);
            }
            Ok(())
        })
    }

    pub(super) fn try_once(&self, job: &Job) -> io::Result<()> {
        with_block(job, |block| self.transfer(job, 0, block))
    }

    fn transfer(&self, job: &Job, offset: u64, block: &mut [u8]) -> io::Result<()> {
        if job.operation == Operation::Write {
            return self.write(job, offset, block);
        }
        match self {
            Self::Calls(file) => {
                if P::waiting(DATA_FILE_READ, || file.read_at(offset, block))? < block.len() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            Self::Mapping(mapping) => {
                mapping.load(offset as usize, block);
                mapping.check()?;
            }
            Self::Persistent(memory) => {
                memory.load(offset as usize, block);
                memory.check()?;
            }
        }
        blocks::check(offset, &block[..blocks::checked_size(job)])
    }

    fn write(&self, job: &Job, offset: u64, block: &[u8]) -> io::Result<()> {
        let (range, source) =
            (offset as usize..offset as usize + block.len(), Source::Slice(block));
        let syncs = job.durability == Durability::Sync;
        match self {
            Self::Calls(file) => {
                P::waiting(DATA_FILE_WRITE, || file.write_at(offset, source))?;
                match job.durability {
                    Durability::Sync => P::waiting(DATA_FILE_SYNC, || file.sync_data()),
                    Durability::Fsync => P::waiting(DATA_FILE_SYNC, || file.sync_all()),
                    _ => Ok(()),
                }
            }
            Self::Mapping(mapping) => {
                mapping.store(range.start, block);
                if syncs {
                    P::waiting(DATA_FILE_SYNC, || mapping.sync(range))
                } else {
                    mapping.check()
                }
            }
            Self::Persistent(memory) => {
                if job.persist == Persist::NonTemporal {
                    memory.stream(range.start, source);
                } else {
                    memory.store(range.start, source);
                    memory.write_back(range);
                }
                if syncs {
                    memory.fence();
                }
                memory.check()
            }
        }
    }
}

/// Lends a block that is aligned, so that direct I/O needs no copy of it.
fn with_block(job: &Job, body: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<()> {
    let mut memory = vec![0; job.block() + ALIGNMENT];
    let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    let block = &mut memory[start..][..job.block()];
    blocks::fill(0, block);
    body(block)
}
