//! How much of this process's processors other programs take during a measurement.
//!
//! It is the time in which they were not idle, less this process's own and its ended children's. So it
//! also sees programs outside a container, and what a hypervisor withholds. Other programs' use of the
//! device shows only as far as it takes processor time.

use std::time::Instant;

use rustix::time::{ClockId, clock_gettime};

use crate::host::read;
use crate::topology::Topology;

/// The kernel counts in hundredths of a second, so less than this can't be told from nothing.
const LEAST_SECONDS: f64 = 0.06;
/// Of one processor. The kernel's threads take some for the measurement's own I/O.
const TOLERATED: f64 = 0.25;
/// Of each processor, for a large host's housekeeping.
const TOLERATED_EACH: f64 = 0.02;

/// Watches for other load, from its start on.
#[derive(Clone, Copy, Debug)]
pub struct LoadWatch {
    start: Instant,
    accounted: Option<f64>,
}

/// What other programs took.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct OtherLoad {
    /// The mean number of processors.
    pub processors: f64,
    /// Whether that is enough to spoil a timing.
    pub is_disturbing: bool,
}

impl LoadWatch {
    /// Starts watching.
    pub fn start() -> Self {
        Self { start: Instant::now(), accounted: accounted_seconds() }
    }

    /// The load so far, unless the host does not tell.
    pub fn read(&self) -> Option<OtherLoad> {
        let count = Topology::get().processors(&[]).len() as f64;
        let wall = self.start.elapsed().as_secs_f64();
        let taken = (wall * count - (accounted_seconds()? - self.accounted?)).max(0.0);
        let tolerated = wall * TOLERATED.max(TOLERATED_EACH * count);
        Some(OtherLoad {
            processors: taken / wall,
            is_disturbing: taken > tolerated.max(LEAST_SECONDS),
        })
    }
}

/// The allowed processors' time that was idle, in interrupts, or this process's.
fn accounted_seconds() -> Option<f64> {
    let unused = unused_ticks(&read("/proc/stat"), &Topology::get().processors(&[]))?;
    let children = children_ticks(&read("/proc/self/stat"))?;
    let own = clock_gettime(ClockId::ProcessCPUTime);
    let ticks = (unused + children) as f64 / rustix::param::clock_ticks_per_second() as f64;
    Some(ticks + own.tv_sec as f64 + own.tv_nsec as f64 / 1e9)
}

fn unused_ticks(stat: &str, processors: &[usize]) -> Option<u64> {
    let of_one = |id: &usize| {
        let line = stat.lines().find_map(|line| line.strip_prefix(&format!("cpu{id} ")))?;
        // After user, nice and system come idle, iowait, irq and softirq.
        sum(line, 3, 4)
    };
    processors.iter().map(of_one).sum()
}

fn children_ticks(stat: &str) -> Option<u64> {
    // The program's name comes first, in brackets, and may hold anything.
    sum(stat.rsplit_once(')')?.1, 13, 2)
}

fn sum(fields: &str, skipped: usize, count: usize) -> Option<u64> {
    fields.split_whitespace().skip(skipped).take(count).map(|field| field.parse::<u64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_the_allowed_processors_and_leaves_steal_to_others() {
        let stat = "cpu  9 9 9 9 9 9 9 9\ncpu1 1 2 3 40 5 6 7 800\ncpu10 0 0 0 1000 0 0 0 0\n";
        assert_eq!(unused_ticks(stat, &[1]), Some(58));
        assert_eq!(unused_ticks(stat, &[1, 10]), Some(1058));
        assert_eq!(unused_ticks(stat, &[2]), None);
    }

    #[test]
    fn finds_the_children_behind_any_name() {
        assert_eq!(children_ticks("7 (a) b) R 1 7 7 0 -1 4 90 0 0 0 11 12 30 4 20 0"), Some(34));
    }
}
