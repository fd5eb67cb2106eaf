//! What the devices and the kernel's locks do, for whoever watches a run. It takes no time.

use flushlab_platform::{Bytes, Mark, Nanos, WaitClass, WaitEvent};

use crate::device::{Device, Direction, Service, Transfer, allowance_used};
use crate::locks::Lock;
use crate::{Host, Storage};

/// One request to a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// `read`, `write`, `flush`, or `forced write` for the way of such a write to the medium.
    pub kind: &'static str,
    /// What it transfers.
    pub size: Bytes,
    /// When it was sent.
    pub sent: Nanos,
    /// When it left the device's queue.
    pub started: Nanos,
    /// When it completed.
    pub done: Nanos,
    /// For how long it would keep the whole of each of [`Request::LIMITS`] busy.
    pub demand: [Nanos; 5],
}

impl Request {
    /// The parts of a device that can each hold it back.
    pub const LIMITS: [&str; 5] =
        ["transfers and seeks", "channels", "cache flushes", "draining its cache", "throttling"];
}

impl Device {
    pub(crate) fn watch_transfer(&mut self, transfer: &Transfer, sent: Nanos, service: &Service) {
        let Some(requests) = &mut self.watched else { return };
        let (&Transfer { direction, size, .. }, config) = (transfer, &self.config);
        let &Service { started, done, on_link, draining, .. } = service;
        let channels = (done - started) / u64::from(config.parallelism);
        let demand = [on_link, channels, Nanos::ZERO, draining, allowance_used(config, size)];
        let demand = demand.map(|of_one_member| of_one_member / u64::from(config.members));
        let kind = if direction == Direction::Write { "write" } else { "read" };
        requests.push(Request { kind, size, sent, started, done, demand });
    }

    pub(crate) fn watch_flush(&mut self, kind: &'static str, [sent, started, done]: [Nanos; 3]) {
        let Some(requests) = &mut self.watched else { return };
        let throttled =
            if kind == "flush" { allowance_used(&self.config, Bytes::ZERO) } else { Nanos::ZERO };
        let demand = [Nanos::ZERO, Nanos::ZERO, done - started, Nanos::ZERO, throttled];
        requests.push(Request { kind, size: Bytes::ZERO, sent, started, done, demand });
    }
}

impl<H: Host> Storage<H> {
    /// The requests since the last call: the data device's, then those of the log's if it has its
    /// own. None are kept before the first call.
    pub fn take_requests(&self) -> Vec<Vec<Request>> {
        let devices = &mut self.state().devices;
        devices
            .iter_mut()
            .map(|device| device.watched.replace(Vec::new()).unwrap_or_default())
            .collect()
    }
}

impl Lock {
    /// Tells that the calling thread has taken or released it.
    pub(crate) fn mark<H: Host>(self, is_taken: bool) {
        // These numbers are below any address.
        let (lock, name) = match self {
            // The page that writers queue on moves with the log's end, so all pages count as one.
            Self::Folio(..) => (0, "PageLock"),
            Self::Journal(device) => (2 + device as u64, "Journal"),
            Self::IntentLog(device) => (4 + device as u64, "IntentLog"),
            Self::FullCommit(device) => (6 + device as u64, "FilesystemCommit"),
            Self::DaxFault(..) => (1, "DaxFault"),
            Self::Writeback(_) => return,
        };
        let event = WaitEvent::new(WaitClass::Kernel, name);
        H::mark(match is_taken {
            true => Mark::Acquired { lock, event, shared: false },
            false => Mark::Released(lock),
        });
    }
}
