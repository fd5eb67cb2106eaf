//! Where a shrunk run stops making sense, and what the host can hold. These are refused outright.

use flushlab_engine::PAGE_SIZE;
use flushlab_platform::{Bytes, Nanos};

use super::segments;
use crate::plan::Plan;

/// With this many rows for each client, about one transaction in a hundred meets another on its row.
const ROWS_PER_CLIENT: u64 = 100;
const FEWEST_ROWS: u64 = 1000;
const TRANSACTIONS_PER_CLIENT: u64 = 100;
/// Shorter cycles and runs are ruled by costs that are not divided, such as one sync.
const SHORTEST_TIME: Nanos = Nanos::millis(100);
/// A checkpoint's syncs and seeks are not divided, so a cycle must be long beside them.
const WRITES_PER_CYCLE: u64 = 1000;

/// The first limit that a shrunk plan passes.
pub(super) fn breach(plan: &Plan) -> Option<String> {
    let Plan { script, load, run, checkpoint, hardware, .. } = plan;
    if plan.shrink == 1 {
        return None;
    }
    if let Some((_, cause)) =
        hardware.strongest_shrink.as_ref().filter(|(most, _)| plan.shrink > *most)
    {
        return Some(cause.clone());
    }
    let clients = load.clients as u64;
    let smallest =
        plan.large_tables().map(|table| &table.definition).min_by_key(|it| it.rows.count);
    let writers = if plan.profile.writes { clients } else { 0 };
    let fewest_rows = FEWEST_ROWS.max(writers * ROWS_PER_CLIENT);
    let smallest_pool =
        Bytes(4 * plan.unshrunk_pages() * PAGE_SIZE as u64).max(plan.smallest_pool());
    let slowest_write = hardware.wal_device.durable_write.max(hardware.data_device.durable_write);
    let shortest_cycle =
        SHORTEST_TIME.max(slowest_write * WRITES_PER_CYCLE * u64::from(plan.syncs()));
    let whole_segments =
        plan.shrinking.segments_per_cycle.filter(|_| plan.fills_segments()).unwrap_or(0);

    if let Err(cause) = &plan.shrinkable {
        Some(format!("the tables can't be shrunk, since {cause}"))
    } else if let Some(table) = smallest.filter(|table| table.rows.count < fewest_rows) {
        let left = match (&table.name[..], table.rows.count) {
            ("pgbench_accounts", rows) => format!("workload.scale would leave {rows} accounts"),
            (name, rows) => format!("`{name}` would be left with {rows} rows"),
        };
        Some(format!("{left} for {clients} clients, who need {fewest_rows}"))
    } else if script.has_statements() && plan.buffers.size < smallest_pool {
        Some(format!(
            "buffers.size would fall below {smallest_pool}, and be crowded by pages that are not shrunk"
        ))
    } else if checkpoint.timeout < shortest_cycle {
        Some(format!("checkpoint.timeout would fall below {shortest_cycle}"))
    } else if !segments::fit(plan, plan.wal.segment_size) {
        Some(format!(
            "checkpoint.max_wal_size would hold too few segments of {}",
            plan.wal.segment_size
        ))
    } else if plan.expected_cycle_log() < plan.full_segment_size * whole_segments {
        Some(format!(
            "checkpoint.timeout would leave a cycle fewer than {whole_segments} segments of {} (run.segments_per_cycle)",
            plan.full_segment_size
        ))
    } else if run.transactions.is_some_and(|count| count < clients * TRANSACTIONS_PER_CLIENT) {
        Some(format!("run.transactions would leave a client fewer than {TRANSACTIONS_PER_CLIENT}"))
    } else if run.transactions.is_none() && run.duration < SHORTEST_TIME {
        Some(format!("run.duration would fall below {SHORTEST_TIME}"))
    } else {
        None
    }
}

/// Why the host could not hold the plan.
pub(super) fn misfit(plan: &Plan) -> Option<String> {
    let memory = plan.expected_memory();
    let shortage = plan.memory_limit().filter(|limit| memory > limit.size);
    let shortage = shortage.map(|limit| {
        format!("the run would need about {} of memory, and {limit}", rounded(memory))
    });
    shortage.or_else(|| lacks_disk_space(plan))
}

pub(super) fn lacks_disk_space(plan: &Plan) -> Option<String> {
    let needed = plan.expected_disk_space();
    let space = plan.hardware.disk_space.filter(|&space| needed > space)?;
    Some(format!(
        "the run would write about {}, and the scratch directory can spare {}",
        rounded(needed),
        rounded(space)
    ))
}

fn rounded(size: Bytes) -> Bytes {
    Bytes::mib(size.0.div_ceil(1 << 20))
}
