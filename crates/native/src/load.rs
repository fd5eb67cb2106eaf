//! The kernel's gauges of dirty memory and of a device's work.
//!
//! A filesystem that is not on one block device (tmpfs, btrfs, ZFS, an overlay) has no device
//! figures, and the dirty bytes leave out those that ZFS holds.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flushlab_platform::{Bytes, Load, Nanos};
use rustix::fs::{major, minor};

use crate::host::{field, read};

/// The unit of the kernel's counts, whatever the device's own.
const SECTOR: u64 = 512;

pub(crate) fn of(folder: &Path) -> Load {
    let statistics = fs::metadata(folder).map(|folder| {
        let device = folder.dev() as _;
        read(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device)))
    });
    let mut load = parse(&read("/proc/meminfo"), &statistics.unwrap_or_default());
    load.ring_cpu = crate::ring::helpers_cpu();
    load.tlb_shootdowns = shootdowns(&read("/proc/interrupts"));
    load
}

/// Only x86 counts them, in a row with a column for each processor.
fn shootdowns(interrupts: &str) -> Option<u64> {
    let row = interrupts.lines().find_map(|line| line.trim_start().strip_prefix("TLB:"))?;
    Some(row.split_whitespace().map_while(|count| count.parse::<u64>().ok()).sum())
}

fn parse(meminfo: &str, statistics: &str) -> Load {
    let column = |index| statistics.split_whitespace().nth(index)?.parse::<u64>().ok();
    let mut load = Load::default();
    load.dirty = field(meminfo, "Dirty").and_then(|size| size.parse().ok());
    load.bytes_read = column(2).map(|sectors| Bytes(sectors * SECTOR));
    load.bytes_written = column(6).map(|sectors| Bytes(sectors * SECTOR));
    load.busy = column(9).map(Nanos::millis);
    load.flushes = column(15);
    load
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_columns_that_the_kernel_has() {
        let load = parse("Dirty:  2048 kB\n", " 1 0 8 3 2 0 16 5 0 7 9 0 0 0 0 4 1\n");
        assert_eq!((load.dirty, load.flushes), (Some(Bytes::mib(2)), Some(4)));
        assert_eq!((load.bytes_read, load.bytes_written), (Some(Bytes(4096)), Some(Bytes(8192))));
        assert_eq!(load.busy, Some(Nanos::millis(7)));
        assert_eq!(parse("", "1 0 8 3 2 0 16 5 0 7 9").flushes, None);
        assert_eq!(parse("", ""), Load::default());
        assert_eq!(
            shootdowns(" CAL: 1 2 Function calls\n TLB:  30  12  TLB shootdowns\n"),
            Some(42)
        );
        assert_eq!(shootdowns("IPI0: 1 2 Rescheduling interrupts\n"), None);
    }
}
