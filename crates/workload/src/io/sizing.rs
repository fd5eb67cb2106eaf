//! How long and how large a job really is.
//!
//! Most jobs are steady from the start, and simply end when their budget is spent. One that fills the
//! page cache, or dirties it up to the kernel's limit, changes at that moment, so it has to last its
//! whole duration. A simulation then divides the memory, the file and the duration by one shrink.

use flushlab_measure::{Prepared, Refusal};
use flushlab_settings::{Bytes, Nanos, Section, Settings, Value};

use super::job::{Api, Durability, Job, Operation};
use crate::clients::Pace;
use crate::{Clients, Clock, Hardware, Run};

/// In less memory, reclaim's batches and the reads in flight would no longer be a small part of it.
const LEAST_MEMORY: Bytes = Bytes::mib(256);
/// Rough figures for choosing a shrink and for the forecast, which enter no result: a cached block's
/// time, the seconds that simulating a block takes, and the simulator's bytes for a page.
const CACHED_ACCESS: Nanos = Nanos::micros(1);
const SIMULATED_BLOCK: f64 = 5e-6;
const PAGE_STATE: u64 = 48;
const PAGE: u64 = 4096;
/// The simulator keeps the state of this many neighbouring pages together.
const PAGES_IN_CHUNK: u64 = 64;

const STARTS_COLD: &str = "The page cache starts empty, so the result depends on how much of the file the run \
    lasts to read. Set run.transactions to choose that.";

pub(super) struct Sizing {
    pub pace: Pace,
    /// After shrinking: a multiple of the block size.
    pub size: u64,
    /// If the job outgrows the cache, and its shrink is chosen here.
    strongest_shrink: Option<u64>,
    /// About how many blocks it moves in a simulation, and how many at once.
    blocks: u64,
    in_flight: u64,
}

impl Sizing {
    pub(super) fn new(job: &Job, settings: &Settings, hardware: &Hardware) -> Self {
        let (run, clients) = (Run::read(settings), Clients::read(settings).clients as u64);
        let in_flight = clients * job.depth() as u64;
        // Background writeback starts at half of the limit.
        let is_throttled = job.operation == Operation::Write
            && job.durability == Durability::None
            && hardware.dirty_limit.is_some_and(|limit| job.size > limit / 2);
        let outgrown = (hardware.memory)
            .filter(|&memory| job.uses_page_cache() && (job.size > memory || is_throttled));
        let blocks_in_full = outgrown.filter(|_| run.transactions.is_none()).map(|memory| {
            let miss_share = (1.0 - memory.0 as f64 / job.size.0 as f64).max(0.0);
            let latency = match job.operation {
                Operation::Read => hardware.wal_device.read.scaled(miss_share) + CACHED_ACCESS,
                Operation::Write => CACHED_ACCESS * 2,
            };
            (run.warmup + run.duration).0 / latency.0 * in_flight
        });
        let (shrink, strongest_shrink) =
            match (settings.get("run.shrink"), outgrown.zip(blocks_in_full)) {
                (Some(&Value::Count(shrink)), _) => (shrink, None),
                (_, Some((memory, blocks))) => {
                    let of_machine =
                        hardware.strongest_shrink.as_ref().map_or(u64::MAX, |(most, _)| *most);
                    let strongest = 1 << (memory.0 / LEAST_MEMORY.0).min(of_machine).max(1).ilog2();
                    (
                        blocks.div_ceil(run.budget).next_power_of_two().min(strongest),
                        Some(strongest),
                    )
                }
                _ => (1, None),
            };
        let size = job.size.0 / if job.uses_page_cache() { shrink } else { 1 };
        let budgeted = run.transactions.map_or(run.budget, |count| count / shrink);
        Self {
            pace: Pace { shrink, has_budget: blocks_in_full.is_none() },
            size: (size / job.block_size.0).max(clients) * job.block_size.0,
            strongest_shrink,
            blocks: blocks_in_full.map_or(budgeted, |blocks| blocks / shrink),
            in_flight,
        }
    }

    /// Adds what the job needs of the host, and refuses one that the host has no room for.
    pub(super) fn describe(
        &self,
        job: &Job,
        hardware: &Hardware,
        prepared: &mut Prepared,
    ) -> Result<(), Refusal> {
        prepared.strongest_shrink = self.strongest_shrink;
        let has_to_read = job.operation == Operation::Read || job.api == Api::Mmap;
        if job.uses_page_cache() && has_to_read && !job.cached && self.pace.has_budget {
            prepared.notes.push(STARTS_COLD.to_owned());
        }
        prepared.memory += self.in_flight * job.block_size.0;
        if hardware.clock == Clock::Simulated {
            prepared.memory += self.simulator_memory(job);
            prepared.seconds = self.blocks as f64 * SIMULATED_BLOCK;
        }
        let on_disk = Bytes(if job.api == Api::UserspaceNvme { 0 } else { self.size });
        let limits = [
            (Bytes(prepared.memory), hardware.host_memory, "memory"),
            (on_disk, hardware.disk_space, "disk space to spare"),
        ];
        for (needed, limit, what) in limits {
            if let Some(limit) = limit.filter(|&limit| needed > limit) {
                return Err(Refusal::Unsupported(format!(
                    "the job needs {:.1} GiB, and this host has {:.1} GiB of {what}; lower workload.io.size",
                    in_gib(needed),
                    in_gib(limit)
                )));
            }
        }
        Ok(())
    }

    fn simulator_memory(&self, job: &Job) -> u64 {
        let (pages, reads) = (self.size / PAGE, job.operation == Operation::Read);
        let touched = pages.min(self.blocks * job.block_size.0.div_ceil(PAGE).max(PAGES_IN_CHUNK));
        match job.api {
            // A namespace keeps its bytes, where a file's are generated or discarded.
            Api::UserspaceNvme if reads => self.size,
            Api::UserspaceNvme => {
                self.size.min(self.blocks * job.block_size.0) + touched * PAGE_STATE
            }
            Api::Mmap => pages + if job.cached { pages } else { touched } * PAGE_STATE,
            _ if job.cached && job.uses_page_cache() => pages * PAGE_STATE,
            _ if reads && job.is_direct() => 0,
            _ => touched * PAGE_STATE,
        }
    }
}

fn in_gib(size: Bytes) -> f64 {
    size.0 as f64 / f64::from(1 << 30)
}
