//! Choosing `run.shrink`, and refusing one that would change what the run shows.
//!
//! Dividing the accounts, the buffers, the log's limits and the checkpoint interval alike keeps how
//! often a page is changed in one cycle, and so the share of transactions that log an image. It stops
//! being harmless where something that is not divided starts to matter.

use flushlab_platform::{Bytes, Nanos};
use flushlab_settings::{Section, SettingError};

use super::{Clock, Plan};
use crate::config::{Script, Verify};
use crate::page::PAGE_SIZE;
use crate::relation::{Relation, Table};

/// With this many accounts for each client, about one transaction in a hundred meets another on its account.
const ACCOUNTS_PER_CLIENT: u64 = 100;
const FEWEST_ACCOUNTS: u64 = 1000;
const TRANSACTIONS_PER_CLIENT: u64 = 100;
/// Shorter cycles and runs are ruled by costs that are not divided, such as one sync.
const SHORTEST_TIME: Nanos = Nanos::millis(100);
/// A checkpoint's syncs and seeks are not divided, so a cycle must be long beside them.
const WRITES_PER_CYCLE: u64 = 1000;
/// Pages that are not shrunk log an image in every cycle too. That is harmless if a cycle has this
/// many transactions for each of them, or this many other images.
const TRANSACTIONS_PER_UNSHRUNK_PAGE: u64 = 300;
const IMAGES_PER_UNSHRUNK_PAGE: u64 = 20;
const FEWEST_SEGMENTS: u64 = 4;
/// With fewer, creating a segment would be a rare event, and its cost a matter of chance.
const CREATED_PER_CYCLE: u64 = 3;
const SMALLEST_SEGMENT: Bytes = Bytes::mib(1);
/// Simulating more transactions than this is announced.
const SLOW_RUN: f64 = 3e6;

/// Shrinks `full`, a plan at full scale, as its `run.shrink` says.
pub(super) fn choose(full: &Plan) -> Result<Plan, SettingError> {
    if full.workload.script == Script::MmapFaults {
        return Ok(full.shrunk(1));
    }
    let mut plan = match full.run.shrink {
        Some(shrink) => {
            let plan = full.shrunk(shrink);
            if let Some(cause) = distortion(&plan) {
                return Err(SettingError::new(
                    "run.shrink",
                    format!("{shrink} would distort the run: {cause}"),
                ));
            }
            plan
        }
        None => automatic(full),
    };
    if let Some(cause) = misfit(&plan) {
        let remedy = match distortion(&full.shrunk(next_step(plan.shrink))) {
            Some(limit) => {
                format!("It can't be shrunk further: {limit}. Raise that key, or the limit")
            }
            None => "Use a larger one, or \"auto\"".to_owned(),
        };
        return Err(SettingError::new(
            "run.shrink",
            format!("at {}, {cause}. {remedy}", plan.shrink),
        ));
    }
    plan.notes = notes(full, &plan);
    Ok(plan)
}

/// The mildest shrink that fits and is short enough, or else the strongest that doesn't distort.
fn automatic(full: &Plan) -> Plan {
    let is_short = |plan: &Plan| match plan.room.clock {
        Clock::Simulated => plan.expected_transactions() <= plan.run.budget as f64,
        Clock::Real => plan.expected_time() <= plan.run.real_time,
    };
    let mut plan = full.shrunk(1);
    while !is_short(&plan) || misfit(&plan).is_some() {
        let next = full.shrunk(next_step(plan.shrink));
        if distortion(&next).is_some() {
            break;
        }
        plan = next;
    }
    plan
}

/// 1, 2, 3, 4, 6, 8, 12, …: coarse, so that a small change of a cost rarely changes the choice.
fn next_step(shrink: u64) -> u64 {
    shrink + ((1 << shrink.ilog2()) / 2).max(1)
}

/// Segments keep their size, unless a few would no longer fit. Recycled ones are then halved: their
/// cost is by the byte. New ones cost by the piece, so without recycling they stay as they are.
pub(super) fn segment_size(wal: &flushlab_wal::Config, max_wal_size: Bytes) -> Bytes {
    let mut size = wal.segment_size;
    while wal.recycle && size * FEWEST_SEGMENTS > max_wal_size && size > SMALLEST_SEGMENT {
        size = size / 2;
    }
    size
}

/// Why a shrunk plan would not behave as the full one does.
fn distortion(plan: &Plan) -> Option<String> {
    let Plan { workload, run, checkpoint, schema, .. } = plan;
    if plan.shrink == 1 {
        return None;
    }
    if let Some((_, cause)) =
        plan.room.strongest_shrink.as_ref().filter(|(most, _)| plan.shrink > *most)
    {
        return Some(cause.clone());
    }
    let (clients, accounts) = (workload.clients as u64, u64::from(schema.rows(Table::Accounts)));
    let fewest_accounts = FEWEST_ACCOUNTS.max(if workload.script.writes_tables() {
        clients * ACCOUNTS_PER_CLIENT
    } else {
        0
    });
    let small_tables = [Table::Tellers, Table::Branches]
        .into_iter()
        .flat_map(|table| [Relation::Heap(table), Relation::Index(table)]);
    let unshrunk_pages =
        small_tables.map(|relation| u64::from(schema.initial_pages(relation))).sum::<u64>()
            + clients;
    let unshrunk = Bytes(unshrunk_pages * PAGE_SIZE as u64);
    let smallest_pool = (unshrunk * 4).max(plan.smallest_pool());
    let logs_pages = workload.script.writes_tables() && workload.logged;
    let syncs =
        plan.wal.fsync && (workload.script.writes_tables() || workload.script == Script::WalAppend);
    let shortest_cycle = if syncs {
        SHORTEST_TIME.max(plan.room.slowest_write * WRITES_PER_CYCLE)
    } else {
        SHORTEST_TIME
    };
    let fills_segments = logs_pages || workload.script == Script::WalAppend;
    let segments =
        run.segments_per_cycle.unwrap_or(if plan.wal.recycle { 0 } else { CREATED_PER_CYCLE });
    let cycle = (checkpoint.timeout.as_seconds() * plan.expected_rate()) as u64;
    let images = cycle.min(schema.initial_pages(Relation::Heap(Table::Accounts)).into());
    let hides_unshrunk = cycle >= unshrunk_pages * TRANSACTIONS_PER_UNSHRUNK_PAGE
        || images >= unshrunk_pages * IMAGES_PER_UNSHRUNK_PAGE;
    let too_many_images = |key| {
        format!(
            "{key} would make cycles so short that the pages that are not shrunk log too many images"
        )
    };

    if workload.script.has_tables() && accounts < fewest_accounts {
        Some(format!(
            "workload.scale would leave {accounts} accounts for {clients} clients, who need {fewest_accounts}"
        ))
    } else if workload.script.has_tables() && plan.buffers.size < smallest_pool {
        Some(format!(
            "buffers.size would fall below {smallest_pool}, and be crowded by pages that are not shrunk"
        ))
    } else if checkpoint.timeout < shortest_cycle {
        Some(format!("checkpoint.timeout would fall below {shortest_cycle}"))
    } else if checkpoint.max_wal_size < plan.wal.segment_size * FEWEST_SEGMENTS {
        Some(format!(
            "checkpoint.max_wal_size would hold fewer than {FEWEST_SEGMENTS} segments of {}",
            plan.wal.segment_size
        ))
    } else if fills_segments && plan.expected_cycle_log() < plan.full_segment_size * segments {
        Some(format!(
            "checkpoint.timeout would leave a cycle fewer than {segments} segments of {} (run.segments_per_cycle)",
            plan.full_segment_size
        ))
    } else if logs_pages && !hides_unshrunk {
        Some(too_many_images("checkpoint.timeout"))
    } else if logs_pages && checkpoint.distance() < unshrunk * IMAGES_PER_UNSHRUNK_PAGE {
        Some(too_many_images("checkpoint.max_wal_size"))
    } else if run.transactions.is_some_and(|count| count < clients * TRANSACTIONS_PER_CLIENT) {
        Some(format!("run.transactions would leave a client fewer than {TRANSACTIONS_PER_CLIENT}"))
    } else if run.transactions.is_none() && run.duration < SHORTEST_TIME {
        Some(format!("run.duration would fall below {SHORTEST_TIME}"))
    } else {
        None
    }
}

/// Why the host could not hold the plan.
fn misfit(plan: &Plan) -> Option<String> {
    let rounded = |size: Bytes| Bytes::mib(size.0.div_ceil(1 << 20));
    let (memory, disk) = match plan.room.clock {
        Clock::Simulated => (plan.expected_simulator_memory(), None),
        Clock::Real => (plan.expected_real_memory(), plan.room.disk_space),
    };
    if memory > plan.run.memory_limit {
        return Some(format!(
            "the run would need about {} of memory, and run.memory_limit is {}",
            rounded(memory),
            plan.run.memory_limit
        ));
    }
    let (needed, space) = (plan.expected_disk_space(), disk?);
    (needed > space).then(|| {
        format!(
            "the run would write about {}, and the scratch directory can spare {}",
            rounded(needed),
            rounded(space)
        )
    })
}

fn notes(full: &Plan, plan: &Plan) -> Vec<String> {
    let mut notes = Vec::new();
    if plan.wal.segment_size != full.wal.segment_size {
        notes.push(format!(
            "Where shrinking leaves no room for {FEWEST_SEGMENTS} segments of {} in checkpoint.max_wal_size, the segments are made smaller too.",
            full.wal.segment_size
        ));
    }
    let cached_xids = flushlab_clog::Config::read(&plan.settings).cached_xids(plan.full_pool_size);
    // The estimate knows no contention, and so is generous.
    if plan.shrink > 1 && plan.schema.outlives_ages(plan.expected_transactions() / 2.0, cached_xids)
    {
        notes.push(
            "The shrunk table's pages are revisited sooner than at full scale, so the commit log \
             misses too rarely. Shorten run.duration to keep the aged state's ages."
                .to_owned(),
        );
    }
    notes.extend(plan.catalog.shrink_note().filter(|_| plan.shrink > 1));
    if plan.room.clock == Clock::Simulated && plan.expected_effort() > SLOW_RUN {
        notes.push(format!(
            "At run.shrink = {}, a point may simulate up to {:.0} million transactions, at about a minute for each two million.",
            plan.shrink,
            plan.expected_effort() / 1e6
        ));
    }
    if plan.verify != Verify::Off {
        notes.push(
            "After each run the log is read back and compared with what was written, record for \
             record. A difference fails the run; wal_records_verified has the count."
                .to_owned(),
        );
    }
    notes
}
