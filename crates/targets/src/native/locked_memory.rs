//! Whether a run's io_uring rings fit under the limit on locked memory.
//!
//! Trying them all would fail the run that follows, since the kernel gives their memory back late.

use flushlab_settings::{Bytes, Settings, Value};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

/// The checkpointer, the WAL writer, the background writer, and the backend that runs DDL.
const BACKGROUND_RINGS: u64 = 4;
/// Those of the path's probe and of the database's creation, which may not have been given back yet.
const CLOSED_RINGS: u64 = 2;
/// Newer kernels also count a ring's queues.
const QUEUE_PAGES: u64 = 2;

pub(super) fn check(settings: &Settings) -> Result<(), String> {
    // Root in a container usually lacks the capability.
    let is_exempt =
        capabilities(None).is_ok_and(|own| own.effective.contains(CapabilitySet::IPC_LOCK));
    if is_exempt || super::text(settings, "wal.io") != "io-uring" {
        return Ok(());
    }
    let Some(limit) = getrlimit(Resource::Memlock).current else { return Ok(()) };
    let number = |key| settings.get(key).and_then(Value::as_number).unwrap_or(0.0) as u64;
    let (clients, buffer) = (number("workload.clients"), number("wal.io_uring.buffer_size"));
    let needed = needed(clients, buffer, rustix::param::page_size() as u64);
    if needed <= Bytes(limit) {
        return Ok(());
    }
    Err(format!(
        "the io_uring rings of its backends and background processes lock {needed}, and the limit is \
         {}; raise `ulimit -l`, or lower wal.io_uring.buffer_size",
        Bytes(limit)
    ))
}

fn needed(clients: u64, buffer_size: u64, page_size: u64) -> Bytes {
    let pages = buffer_size.div_ceil(page_size) + QUEUE_PAGES;
    Bytes(pages * page_size) * (clients + BACKGROUND_RINGS + CLOSED_RINGS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_background_processes_count_and_a_buffer_locks_whole_pages() {
        let usual_limit = Bytes::mib(8);
        // The clients' own buffers take 5 MiB, and the three background processes' the rest.
        assert!(needed(5, 1 << 20, 4096) > usual_limit);
        assert!(needed(100, 64 << 10, 4096) < usual_limit);
        assert_eq!(needed(4, 8 << 10, 64 << 10), needed(4, 64 << 10, 64 << 10));
    }
}
