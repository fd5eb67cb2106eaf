//! How a thread's working set fares against the capacity of the last-level cache and the TLB.
//!
//! The computing that stands for an executor makes no memory accesses, so its misses are expected
//! values. Threads' own data is used most often and has the cache first. Page tables come next: each
//! process has its own for the shared data, unless huge pages make them negligible. The shared data
//! has the rest, and its hit ratio is the square root of the share that fits, since indexes make some
//! of it hotter than the remainder.
//!
//! Omitted: prefetching, and the capacity that second-level caches add to a non-inclusive third level.

use flushlab_platform::WorkingSet;

use crate::memory::LINE_BYTES;
use crate::{CpuConfig, MemoryConfig, SchedulerConfig, Topology};

const PAGE_BYTES: f64 = 4096.0;
const HUGE_PAGE_BYTES: f64 = 2_097_152.0;
const PAGE_TABLE_ENTRY_BYTES: f64 = 8.0;

/// The capacities of one machine, and the working sets that compete for them.
#[derive(Debug)]
pub struct Caches {
    l2_bytes: f64,
    /// Of one socket.
    l3_bytes: f64,
    l3s_per_socket: f64,
    page_bytes: f64,
    tlb_reach: f64,
    /// The dependent loads of a page walk that may miss.
    walk_loads: f64,
    /// The sockets on which threads with a working set have started.
    sockets: u32,
    private_bytes: f64,
    /// The shared data, counted once for each process that maps it.
    mapped_bytes: f64,
    threads: f64,
}

/// One thread's expected misses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Misses {
    /// Loads in a nanosecond of computing that the last-level cache answers.
    pub from_l3: f32,
    /// Those that the shared data's memory answers.
    pub from_shared_memory: f32,
    /// Those for page tables, which the socket's own memory answers.
    pub from_own_memory: f32,
    /// The lines that it loads again when it runs on a core that holds none of its data.
    pub refill_lines: f32,
    /// The share of those that the last-level cache has lost too.
    pub refill_from_memory: f32,
}

impl Caches {
    /// Empty ones.
    pub fn new(
        topology: &Topology,
        cpu: &CpuConfig,
        memory: &MemoryConfig,
        kernel: &SchedulerConfig,
    ) -> Self {
        let page_bytes = if memory.huge_pages { HUGE_PAGE_BYTES } else { PAGE_BYTES };
        Self {
            l2_bytes: cpu.usable_l2().0 as f64,
            l3_bytes: cpu.l3_size.0 as f64,
            l3s_per_socket: topology.l3s_per_socket().into(),
            page_bytes,
            tlb_reach: f64::from(cpu.tlb_entries) * page_bytes,
            walk_loads: if kernel.guest { 2.0 } else { 1.0 },
            sockets: 0,
            private_bytes: 0.0,
            mapped_bytes: 0.0,
            threads: 0.0,
        }
    }

    /// Adds a thread that starts on `socket`.
    pub fn add(&mut self, set: &WorkingSet, socket: u32) {
        self.sockets |= 1 << socket;
        self.private_bytes += set.private.0 as f64;
        self.mapped_bytes += set.shared.0 as f64;
        self.threads += 1.0;
    }

    /// The share of a core's second-level cache that an average thread replaces by running there.
    pub fn eviction_share(&self) -> f64 {
        1.0 - libm::exp(-self.private_bytes / self.threads.max(1.0) / self.l2_bytes)
    }

    /// The misses of a thread with this working set, among all that have been added.
    pub fn misses(&self, set: &WorkingSet) -> Misses {
        let l3s = f64::from(self.sockets.count_ones()) * self.l3s_per_socket;
        let l3s_in_use = l3s.min(self.threads).max(1.0);
        let mut free = self.l3_bytes / self.l3s_per_socket;
        let mut share_that_fits = |bytes: f64| {
            let taken = bytes.min(free);
            free -= taken;
            if bytes > 0.0 { taken / bytes } else { 1.0 }
        };
        let private_hits = share_that_fits(self.private_bytes / l3s_in_use);
        let page_tables = self.mapped_bytes / self.page_bytes * PAGE_TABLE_ENTRY_BYTES;
        // Entries that are used as seldom as the data itself can't keep it all out.
        let walk_hits = share_that_fits(2.0 * page_tables / l3s_in_use);
        let shared_hits = share_that_fits(set.shared.0 as f64).sqrt();

        let tlb_misses = (1.0 - self.tlb_reach / set.shared.0 as f64).max(0.0);
        let walks = set.shared_pages_per_micro / 1000.0 * tlb_misses * self.walk_loads;
        let lines = set.shared_lines_per_micro / 1000.0;
        Misses {
            from_l3: (lines * shared_hits + walks * walk_hits) as f32,
            from_shared_memory: (lines * (1.0 - shared_hits)) as f32,
            from_own_memory: (walks * (1.0 - walk_hits)) as f32,
            refill_lines: (set.burst.0 as f64 / LINE_BYTES) as f32,
            refill_from_memory: (1.0 - private_hits) as f32,
        }
    }
}

#[cfg(test)]
mod tests {
    use flushlab_platform::Bytes;

    use super::*;

    /// One of `threads` like it, on a socket with 32 MiB.
    fn misses(threads: u32, shared: Bytes, huge_pages: bool) -> Misses {
        let cpu = CpuConfig { l3_size: Bytes::mib(32), ..CpuConfig::default() };
        let memory = MemoryConfig { huge_pages, ..MemoryConfig::default() };
        let topology = Topology::new(&cpu).unwrap();
        let mut caches = Caches::new(&topology, &cpu, &memory, &SchedulerConfig::default());
        let set =
            WorkingSet::private(Bytes::kib(64), Bytes::kib(32)).shared(shared, 1000.0, 1000.0);
        (0..threads).for_each(|_| caches.add(&set, 0));
        caches.misses(&set)
    }

    #[test]
    fn larger_tables_miss_more() {
        let shares = [4, 128, 8192].map(|mib| misses(1, Bytes::mib(mib), true).from_shared_memory);
        assert!(
            shares[0] == 0.0 && (shares[1] - 0.5).abs() < 0.01 && shares[2] > 0.9,
            "{shares:?}"
        );
    }

    #[test]
    fn many_processes_page_tables_outgrow_the_cache_unless_pages_are_huge() {
        let walks = |threads, huge| misses(threads, Bytes::mib(2048), huge).from_own_memory;
        assert_eq!([walks(1, false), walks(64, true)], [0.0, 0.0]);
        assert!(walks(64, false) > 0.9);
    }

    #[test]
    fn a_crowd_of_threads_refills_from_memory() {
        let lost = |threads| misses(threads, Bytes::ZERO, false).refill_from_memory;
        assert_eq!([lost(512), lost(1024)], [0.0, 0.5]);
    }
}
