//! The platform's gauges of its cache and devices. On real hardware they cover the whole host.

use std::collections::BTreeMap;

use flushlab_platform::{Bytes, Directory, Volumes};

/// Adds the devices' running totals to `counters`, and returns the dirty bytes. What the platform
/// can't tell is left out. Where the log shares the tables' device, both show all of its work.
pub(super) fn read<D: Directory>(
    volumes: &Volumes<D>,
    counters: &mut BTreeMap<&'static str, u64>,
) -> Option<Bytes> {
    let (data, wal) = (volumes.data.load(), volumes.wal.load());
    let totals = [
        ("data_device_busy_ns", data.busy.map(|time| time.0)),
        ("data_device_read_bytes", data.bytes_read.map(|size| size.0)),
        ("data_device_write_bytes", data.bytes_written.map(|size| size.0)),
        ("wal_device_busy_ns", wal.busy.map(|time| time.0)),
        ("wal_device_read_bytes", wal.bytes_read.map(|size| size.0)),
        ("wal_device_write_bytes", wal.bytes_written.map(|size| size.0)),
        ("tlb_shootdowns", wal.tlb_shootdowns),
        ("io_threads_cpu_ns", wal.ring_cpu.map(|time| time.0)),
    ];
    counters.extend(totals.into_iter().filter_map(|(name, total)| Some((name, total?))));
    data.dirty
}
