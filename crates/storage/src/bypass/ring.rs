//! io_uring: who carries out a write and the sync that is linked to it.
//!
//! Whoever submits, the caller or the polling thread, does only what needs no sleep: a direct
//! overwrite, or a copy into the cache on XFS and btrfs. The rest goes to a worker thread, and a
//! sync always does. So a ring saves a system call, and may pay two wake-ups for it.
//!
//! Omitted: the cost of setting a ring up, and requests of one ring that overlap.

use std::io::Result;

use flushlab_platform::{Layer, Nanos, OpenOptions, RingOptions, Source};

use super::unsupported;
use crate::{FilesystemKind, Host, InodeId, Storage, Volume};

/// What is left to do of one submission.
pub struct Chain {
    pub(super) file: InodeId,
    options: OpenOptions,
    /// The offset and the bytes.
    write: Option<(u64, Vec<u8>)>,
    sync: bool,
    pub(super) is_polled: bool,
}

impl Chain {
    /// A write to a file that was opened with `options`, a sync, or one after the other.
    pub fn new(
        file: InodeId,
        options: OpenOptions,
        write: Option<(u64, Vec<u8>)>,
        sync: bool,
    ) -> Self {
        Self { file, options, write, sync, is_polled: false }
    }

    pub(super) fn is_done(&self) -> bool {
        self.write.is_none() && !self.sync
    }
}

impl<H: Host> Storage<H> {
    /// Refuses a ring that the device under `volume` can't serve.
    pub fn check_ring(&self, volume: Volume, options: RingOptions) -> Result<()> {
        self.system_call();
        let state = self.state();
        let config = &state.devices[state.folders[volume as usize].device].config;
        if options.poll_completions && !config.polled_queues {
            return Err(unsupported(
                "IOPOLL is refused, because the simulated device has no polled queues; choose an \
                 NVMe model, or do without polling",
            ));
        }
        Ok(())
    }

    /// Submits a chain and waits for it. If the device fails a write, that is left to be
    /// [collected](Self::collect_error).
    pub fn run_chain(&self, mut chain: Chain, ring: RingOptions) -> Result<()> {
        chain.is_polled = ring.poll_completions;
        if ring.poll_submissions {
            return self.leave_to_poller(chain);
        }
        self.system_call();
        let (device, done) = (self.device_of(chain.file), self.submit_chain(&mut chain)?);
        if chain.is_polled {
            H::poll_device(done, self.socket_of(device));
        } else {
            self.await_device(device, done);
        }
        if chain.is_done() { Ok(()) } else { self.leave_to_worker(chain) }
    }

    /// Does what needs no sleep, and returns when the device completes that. Returns settled.
    pub(super) fn submit_chain(&self, chain: &mut Chain) -> Result<Nanos> {
        let requests = u64::from(chain.write.is_some()) + u64::from(chain.sync);
        H::run_in(Layer::SystemCall, self.cache.ring_request * requests);
        H::settle();
        let Chain { file, options, .. } = *chain;
        let device = self.device_of(file);
        let has_dax = self.has_dax(device);
        let copies_at_once =
            matches!(self.filesystem.kind, FilesystemKind::Xfs | FilesystemKind::Btrfs);
        let needs_no_sleep = |(offset, bytes): &mut (u64, Vec<u8>)| match options.direct {
            true => self.is_plain_overwrite(file, *offset..*offset + bytes.len() as u64),
            false => copies_at_once && !has_dax && !options.data_sync,
        };
        let Some((offset, bytes)) = chain.write.take_if(needs_no_sleep) else {
            return Ok(Nanos::ZERO);
        };
        if !options.direct {
            self.write_cached(file, offset, &Source::Slice(&bytes), false)?;
            H::settle();
            return Ok(Nanos::ZERO);
        }
        let sent = self.start_direct(file, offset, &Source::Slice(&bytes), options.data_sync)?;
        chain.sync |= options.data_sync && !self.is_durable_on_completion(file, sent);
        if self.state().devices[device].config.persistent_memory {
            // The submitter's own processor makes the copy.
            self.await_device(device, sent.done);
        }
        Ok(sent.done)
    }

    /// Does the rest, as the system calls would.
    pub(super) fn finish_chain(
        &self,
        Chain { file, options, write, sync, .. }: Chain,
    ) -> Result<()> {
        if let Some((offset, bytes)) = write {
            let write = if options.direct { Self::write_through } else { Self::write_cached };
            write(self, file, offset, &Source::Slice(&bytes), options.data_sync)?;
        }
        if sync {
            self.make_durable(file, 0..u64::MAX, false);
        }
        Ok(())
    }
}
