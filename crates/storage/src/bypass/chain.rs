//! One request to an io_uring, and who carries it out.
//!
//! Whoever submits, the caller or the polling thread, does only what needs no sleep: a read, a direct
//! overwrite, or a copy into the cache on XFS and btrfs. The rest goes to a worker thread, and a
//! sync always does. So a ring saves a system call, and may pay two wake-ups for it.

use std::io::Result;

use flushlab_platform::{Layer, Nanos, OpenOptions, Source};

use super::direct::Route;
use super::ring::RingSetup;
use crate::{FilesystemKind, Host, InodeId, Storage};

/// A transfer, a sync, or one linked to the other. Each is cleared once it has been done.
#[derive(Debug)]
pub struct Chain {
    /// Comes back unchanged.
    pub tag: usize,
    /// What is written, or the room for what is read. A short read truncates it.
    pub bytes: Vec<u8>,
    /// What is to be done with the bytes.
    pub transfer: Option<Transfer>,
    /// A sync, and whether it covers the timestamps.
    pub sync: Option<bool>,
    pub(super) file: InodeId,
    options: OpenOptions,
}

/// The direction of a [`Chain`]'s transfer, and its offset.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// Into the chain's bytes.
    Read(u64),
    /// Out of them.
    Write(u64),
}

impl Chain {
    /// One with nothing to do yet, for a file that was opened with `options`.
    pub fn new(file: InodeId, options: OpenOptions, bytes: Vec<u8>) -> Self {
        Self { tag: 0, bytes, transfer: None, sync: None, file, options }
    }

    pub(super) fn is_done(&self) -> bool {
        self.transfer.is_none() && self.sync.is_none()
    }
}

impl<H: Host> Storage<H> {
    /// Does what needs no sleep, and returns when the device completes that. Returns settled.
    pub(super) fn submit_chain(&self, chain: &mut Chain, ring: RingSetup) -> Result<Nanos> {
        let requests = u64::from(chain.transfer.is_some()) + u64::from(chain.sync.is_some());
        H::run_in(Layer::SystemCall, self.cache.ring_request * requests);
        H::settle();
        let device = self.device_of(chain.file);
        let done = match chain.transfer {
            Some(Transfer::Read(offset)) => self.submit_read(chain, offset, ring.route()),
            Some(Transfer::Write(offset)) => self.submit_write(chain, offset, ring.route())?,
            None if ring.passthrough => {
                chain.sync = None;
                self.start_flush(device, ring.route().flags())
            }
            None => Nanos::ZERO,
        };
        H::settle();
        if self.state().devices[device].config.persistent_memory {
            // The submitter's own processor makes the copy.
            self.await_device(device, done);
        }
        Ok(done)
    }

    fn submit_read(&self, chain: &mut Chain, offset: u64, route: Route) -> Nanos {
        let (count, done) = if chain.options.direct || self.has_dax(self.device_of(chain.file)) {
            self.start_direct_read(chain.file, offset, &mut chain.bytes, route)
        } else {
            let (count, done) = self.start_cached_read(chain.file, offset, chain.bytes.len());
            // The copy is made on completion. It takes the same thread the same time now.
            self.copy_out(chain.file, offset, &mut chain.bytes[..count]);
            (count, done)
        };
        chain.bytes.truncate(count);
        chain.transfer = None;
        done
    }

    fn submit_write(&self, chain: &mut Chain, offset: u64, route: Route) -> Result<Nanos> {
        let Chain { file, options, .. } = *chain;
        let source = Source::Slice(&chain.bytes);
        let copies_at_once =
            matches!(self.filesystem.kind, FilesystemKind::Xfs | FilesystemKind::Btrfs);
        let needs_no_sleep = match options.direct {
            true => self.is_plain_overwrite(file, offset..offset + source.size() as u64),
            false => copies_at_once && !self.has_dax(self.device_of(file)) && !options.data_sync,
        };
        if !needs_no_sleep {
            return Ok(Nanos::ZERO);
        }
        chain.transfer = None;
        if !options.direct {
            return self.write_cached(file, offset, &source, false).map(|()| Nanos::ZERO);
        }
        let sent = self.start_direct(file, offset, &source, options.data_sync, route)?;
        if options.data_sync && !self.is_durable_on_completion(file, sent) {
            chain.sync.get_or_insert(false);
        }
        Ok(sent.done)
    }

    /// Does the rest, as the system calls would.
    pub(super) fn finish_chain(&self, chain: &mut Chain, ring: RingSetup) -> Result<()> {
        let Chain { file, options, .. } = *chain;
        let (transfer, sync) = (chain.transfer.take(), chain.sync.take());
        if let Some(Transfer::Write(offset)) = transfer {
            let source = Source::Slice(&chain.bytes);
            if options.direct {
                self.write_through(file, offset, &source, options.data_sync, ring.route())?;
            } else {
                self.write_cached(file, offset, &source, options.data_sync)?;
            }
        }
        if let Some(with_timestamps) = sync {
            self.make_durable(file, 0..u64::MAX, with_timestamps);
        }
        Ok(())
    }
}
