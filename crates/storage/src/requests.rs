//! The block layer: sending requests to a device, and sleeping until they are done.
//!
//! Persistent memory has no queue and no interrupt: the caller's processor makes the transfer.

use flushlab_platform::{Bytes, Layer, Nanos};

use crate::device::{Device, Direction, Place, Storer, Transfer};
use crate::{Host, Storage};

/// How a request differs from one that the page cache sends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flags {
    /// It has forced unit access.
    pub is_forced: bool,
    /// It goes straight to the driver.
    pub is_passthrough: bool,
    /// Only its sender waits for it, and no sync does: it is a direct overwrite.
    pub is_private: bool,
}

impl<H: Host> Storage<H> {
    /// Takes one request through the block layer and the driver. No other thread runs.
    pub(crate) fn pass_request(&self, device: usize) {
        if !self.has_dax(device) {
            H::run_in(Layer::Block, self.cache.block_request);
        }
    }

    /// The same for a request with these flags.
    pub(crate) fn pass_request_with(&self, device: usize, flags: Flags) {
        if !flags.is_passthrough {
            return self.pass_request(device);
        }
        // The kernel's driver does for a command what one in user space does.
        H::run_in(Layer::Block, self.state().nvme.command_time());
    }

    /// Hands a device a transfer, and returns when it completes. No other thread runs.
    pub(crate) fn submit(
        device: &mut Device,
        direction: Direction,
        place: Place,
        size: Bytes,
    ) -> Nanos {
        let mut transfer = Transfer::new(direction, place, size);
        if device.config.persistent_memory && direction == Direction::Write {
            transfer.storer = Some(Storer::current::<H>(&device.config));
        }
        device.submit(transfer, H::now(), H::uniform())
    }

    /// Sleeps until a request completes, if it has not. Returns settled.
    pub(crate) fn await_device(&self, device: usize, done: Nanos) {
        let socket = self.socket_of(device);
        if !self.state().devices[device].config.persistent_memory {
            return H::await_device(done, socket);
        }
        if done > H::now() {
            // Its latencies are those that a core of its own socket sees.
            let detour = H::round_trip(socket).saturating_sub(H::round_trip(H::socket()));
            let outer = H::book(Some(Layer::Device));
            H::stall(done + detour - H::now());
            H::book(outer);
        }
        H::settle();
    }

    /// Sleeps while the device's queue is full. Only bulk writers do, so a small sync waits for the
    /// writes ahead of it and not for a place among them. The caller is settled, and so it returns.
    pub(crate) fn await_queue(&self, device: usize) {
        let until = self.state().devices[device].congested_until(H::now());
        if let Some(until) = until {
            self.await_device(device, until);
        }
    }

    /// Writes the filesystem's own blocks, and waits for them.
    pub(crate) fn write_metadata(&self, device: usize, place: Place, size: Bytes) {
        let done = self.send_metadata(device, place, size);
        self.await_device(device, done);
    }

    /// Writes the block that makes a commit count, once all that it refers to is on the medium,
    /// and waits until it is there too. The caller is settled, and so it returns.
    pub(crate) fn write_commit_block(&self, device: usize, place: Place, size: Bytes) {
        self.flush(device);
        let written = self.send_metadata(device, place, size);
        if self.state().devices[device].takes_forced_writes() {
            let done = self.state().devices[device].force(written, H::uniform());
            self.await_device(device, done);
        } else {
            self.await_device(device, written);
            self.flush(device);
        }
    }

    /// Sends the filesystem's own blocks, and returns when they complete.
    pub(crate) fn send_metadata(&self, device: usize, place: Place, mut size: Bytes) -> Nanos {
        let largest = self.state().devices[device].config.largest_request;
        let mut done = Nanos::ZERO;
        loop {
            self.pass_request(device);
            H::settle();
            let piece = size.min(largest);
            let end =
                Self::submit(&mut self.state().devices[device], Direction::Write, place, piece);
            done = done.max(end);
            size -= piece;
            if size == Bytes::ZERO {
                return done;
            }
            self.await_queue(device);
        }
    }

    /// Flushes the device's volatile cache, if it has one. The caller is settled, and so it returns.
    pub(crate) fn flush(&self, device: usize) {
        self.await_device(device, self.start_flush(device, Flags::default()));
    }

    /// Sends that flush, and returns when it completes. The caller is settled, and so it returns.
    pub(crate) fn start_flush(&self, device: usize, flags: Flags) -> Nanos {
        if !self.state().devices[device].config.volatile_cache {
            return Nanos::ZERO;
        }
        self.pass_request_with(device, flags);
        H::settle();
        self.state().devices[device].flush(H::now(), H::uniform())
    }
}
