//! How much a shrink changes a run, cause by cause.
//!
//! Each estimate is a part of the result, such as 0.01 for one percent, and leans to the high side.
//! They are made before the run at the pace that is expected, and again after it at the real one.

use flushlab_platform::Bytes;
use flushlab_workload::PeriodicCommit;

use crate::plan::ending::DRIFT_TIME;
use crate::plan::{Pace, Plan};

/// `auto` keeps every cause below this.
const TOLERANCE: f64 = 0.02;
/// A finished run warns of a cause above this.
const SERIOUS: f64 = 0.05;

/// A checkpoint syncs each table, index and commit-log file, and replaces the control file.
const SYNCS_PER_CHECKPOINT: f64 = 10.0;
/// Finishing a segment takes one sync, and creating one takes two, each with a journal commit.
const SYNCS_PER_NEW_SEGMENT: f64 = 4.0;
/// A copy-on-write filesystem's commit writes its data, its trees and its roots in turn.
const SYNCS_PER_PERIODIC_COMMIT: f64 = 4.0;
/// btrfs's log tree gains a level after so many syncs, and each later sync writes one more node.
const LOG_TREE_LEVELS: [f64; 2] = [135.0, 135.0 * 493.0];
/// With both of its copies.
const LOG_TREE_NODE: Bytes = Bytes::kib(2 * 16);
/// The bytes a second at which one thread fills a file in the page cache and starts its writeback.
const ZERO_FILL_RATE: f64 = 1.5e9;
/// The first and last transactions of each client meet fewer others than the rest do.
const UNSETTLED_PER_CLIENT: f64 = 3.0;
/// Stalls show in the 99th percentile of latency once they hold up about this part of the transactions.
const TAIL: f64 = 0.005;
/// Evictions start to wait for the WAL once this part of the pool has unflushed changes.
const UNFLUSHED: f64 = 0.15;
/// The relative spread of one transaction's time, allowing for their dependence on each other.
const NOISE: f64 = 2.0;
/// Threads that start with a processor to each client lose this part of their throughput as they
/// drift. Simulated on one socket of 4, 8 and 16 processors.
const DRIFT_LOSS: f64 = 0.15;

#[derive(Clone, Copy, Debug)]
pub(super) struct Distortion {
    share: f64,
    pub cause: &'static str,
}

impl Distortion {
    pub(super) fn is_tolerable(&self) -> bool {
        self.share <= TOLERANCE
    }

    pub(super) fn is_serious(&self) -> bool {
        self.share > SERIOUS
    }

    pub(super) fn beyond_tolerance(&self) -> f64 {
        (self.share - TOLERANCE).max(0.0)
    }
}

/// The largest distortion of a plan that runs at `pace`, if it is shrunk at all.
pub(super) fn worst(plan: &Plan, pace: Pace) -> Option<Distortion> {
    if plan.shrink == 1 {
        return None;
    }
    let all = (of_length(plan, pace).into_iter())
        .chain(of_pages(plan))
        .chain([of_checkpoints(plan, pace), of_seeks(plan), of_placement(plan, pace)])
        .chain([of_late_checkpoints(plan, pace), of_log_tree(plan, pace)])
        .chain(of_unflushed_wal(plan, pace))
        .chain(of_segments(plan, pace, plan.wal.segment_size));
    all.max_by(|one, other| one.share.total_cmp(&other.share))
}

/// The part of something that is not divided by `divisor` and is therefore too much.
fn excess(divisor: f64) -> f64 {
    1.0 - 1.0 / divisor
}

/// What takes a fixed number of transactions, whatever the shrink.
fn of_length(plan: &Plan, pace: Pace) -> [Distortion; 3] {
    let (load, excess) = (&plan.load, excess(plan.shrink as f64));
    let measured = plan.measured_time(pace).as_seconds() * pace.transactions;
    let warmup = plan.run.warmup.as_seconds() * pace.transactions;
    let unsettled = |transactions: f64| (transactions - warmup).max(0.0) * excess / measured;
    // The rows of a small table start on full pages, and leave them one by one as they are updated.
    let small = plan.updated_tables().filter(|table| !table.is_shrunk);
    let moving = small.map(|table| table.definition.rows.count).max().unwrap_or(0) as f64;
    let start = UNSETTLED_PER_CLIENT * load.clients as f64 + moving / 20.0;
    [
        Distortion {
            share: NOISE * (excess / measured).sqrt(),
            cause: "the run has too few transactions to even out chance",
        },
        Distortion { share: unsettled(start), cause: "the run's start weighs too much" },
        Distortion {
            share: unsettled(plan.catalog.transactions_to_settle(load.clients)),
            cause: "the catalog caches, which are not shrunk, have too little time to fill",
        },
    ]
}

/// The scheduler's time is not divided, so a shrunk run whose threads drift spends too much of itself
/// in the faster state.
fn of_placement(plan: &Plan, pace: Pace) -> Distortion {
    let drifts = f64::from(plan.drifts());
    let busy = (pace.transactions / plan.rate_by_cores()).min(1.0);
    let drifting = DRIFT_TIME.saturating_sub(plan.run.warmup).as_seconds();
    let early = (drifting / plan.measured_time(pace).as_seconds()).min(1.0);
    Distortion {
        share: DRIFT_LOSS * early * excess(plan.shrink as f64) * busy * drifts,
        cause: "the scheduler has too little time to move the threads from their first places",
    }
}

/// What is counted in whole pages.
fn of_pages(plan: &Plan) -> [Distortion; 2] {
    let excess = excess(plan.shrink as f64) * f64::from(plan.script.has_statements());
    // A run that only inserts has no such pages to round.
    let large =
        Some(plan.large_heap_pages()).filter(|&pages| pages > 0).map_or(f64::MAX, |it| it as f64);
    let pool = plan.pool_pages() as f64;
    // Those pages take the large tables' place in the pool, and a small pool evicts them too.
    let crowding = plan.unshrunk_pages() as f64 * (1.0 / large).max(0.2 / pool);
    [
        Distortion {
            share: 2.0 / large * excess * f64::from(plan.logs_pages()),
            cause: "the large tables are left with so few pages that rounding shows",
        },
        Distortion {
            share: crowding * excess * f64::from(plan.evicts()),
            cause: "buffers.size is crowded by pages that are not shrunk",
        },
    ]
}

/// Where commits don't wait, the clients run ahead of the WAL by an amount that is not divided.
fn of_unflushed_wal(plan: &Plan, pace: Pace) -> [Distortion; 2] {
    let runs_ahead = f64::from(plan.logs_pages() && !plan.commits_wait());
    // Each transaction changes about one page that the pool will evict.
    let by_volume = plan.wal.writer_flush_after.0 as f64 / pace.wal_bytes;
    let unflushed = by_volume.min(plan.wal.writer_delay.as_seconds()) * pace.transactions;
    let waits_to_evict = f64::from(plan.evicts() && plan.wal.fsync);

    // The first burst of images meets new segments, and the ring takes the end of it.
    let filling = 1.0 / ZERO_FILL_RATE + 1.0 / plan.hardware.wal_device.write_bandwidth.0 as f64;
    let is_pressed = f64::from(plan.peak_wal_rate() * filling > 0.5);
    let hidden = plan.ring_size().0 as f64 * filling * is_pressed * (plan.shrink - 1) as f64;
    let full_run = plan.measured_time(pace).as_seconds() * plan.shrink as f64;
    [
        Distortion {
            share: TOLERANCE * unflushed / plan.pool_pages() as f64 / UNFLUSHED
                * waits_to_evict
                * runs_ahead,
            cause: "buffers.size is so small that evictions wait for the WAL to be flushed",
        },
        Distortion {
            share: hidden / full_run * runs_ahead,
            cause: "the WAL buffers, which are not shrunk, hide too much of the first page images",
        },
    ]
}

/// Pages that are written back in place hold a hard disk up far less in a shrunk run: its throughput
/// can double. No estimate is known, so such a run is never shrunk by default.
fn of_seeks(plan: &Plan) -> Distortion {
    let writes_in_place = plan.logs_pages() && plan.hardware.periodic_commit.is_none();
    Distortion {
        share: f64::from(plan.hardware.data_device.seeks && writes_in_place),
        cause: "writing the tables back to a hard disk does not shrink faithfully",
    }
}

/// A checkpoint's syncs come with each cycle, and so come too often.
fn of_checkpoints(plan: &Plan, pace: Pace) -> Distortion {
    let syncs = SYNCS_PER_CHECKPOINT * plan.hardware.data_device.sync.as_seconds();
    let cycle = pace.cycle.filter(|_| plan.syncs());
    Distortion {
        share: cycle.map_or(0.0, |cycle| syncs / cycle.as_seconds()) * excess(plan.shrink as f64),
        cause: "checkpoints come so often that their syncs fill the cycle",
    }
}

/// A copy-on-write filesystem's commits come too often as well. Each also writes out the `zeros` that a
/// segment has ahead of the WAL's end, which a smaller segment would have lost to records by then.
fn of_periodic_commits(plan: &Plan, pace: Pace, zeros: f64) -> Distortion {
    let device = &plan.hardware.wal_device;
    let bandwidth = device.write_bandwidth.0 as f64;
    let shrink = plan.shrink as f64;
    // Each page that is evicted dirties a whole record.
    let dirtying = if plan.evicts() { bandwidth } else { 2.0 * pace.wal_bytes };
    let share = |commit: PeriodicCommit| {
        let by_volume = commit.dirty_threshold.map_or(f64::MAX, |size| size.0 as f64 / dirtying);
        let interval = commit.interval.as_seconds().min(by_volume) / shrink;
        let fixed = SYNCS_PER_PERIODIC_COMMIT * device.durable_write.as_seconds()
            + commit.overhead.0 as f64 / bandwidth;
        (fixed * excess(shrink) + zeros / bandwidth) / interval
    };
    Distortion {
        share: plan.hardware.periodic_commit.filter(|_| plan.fills_segments()).map_or(0.0, share),
        cause: "the filesystem's periodic commits come so often that their own writes show",
    }
}

/// A checkpoint that is paced by the WAL's volume has only the end of its cycle for its syncs, which
/// are not divided. If it ends late, no recycled segment is ready, and the clients wait for a new one.
fn of_late_checkpoints(plan: &Plan, pace: Pace) -> Distortion {
    let device = &plan.hardware.wal_device;
    let bandwidth = device.write_bandwidth.0 as f64;
    let distance = plan.checkpoint_distance().0 as f64;
    let is_by_volume = |cycle: &f64| cycle * pace.wal_bytes > 0.9 * distance;
    let recycles = plan.logs_pages() && plan.syncs() && plan.wal.recycle;
    let share = |cycle: f64| {
        // Each sync queues behind one transaction's WAL from every client.
        let queued = plan.load.clients as f64 * pace.wal_bytes / pace.transactions;
        let syncs = SYNCS_PER_CHECKPOINT * (device.sync.as_seconds() + queued / bandwidth);
        let slack = (1.0 - plan.checkpoint.completion_target) * cycle;
        let late = (syncs * excess(plan.shrink as f64) / slack).min(1.0);
        let segment = (plan.full_segment_size / plan.shrink).0 as f64;
        late * segment * (1.0 / ZERO_FILL_RATE + 1.0 / bandwidth) / cycle
    };
    let cycle = pace.cycle.filter(|_| recycles).map(|cycle| cycle.as_seconds());
    Distortion {
        share: cycle.filter(is_by_volume).map_or(0.0, share),
        cause: "checkpoints end too late to recycle segments in time",
    }
}

/// Each periodic commit of btrfs empties its log tree. With fewer syncs in between, the tree stays
/// lower, and a sync writes less.
fn of_log_tree(plan: &Plan, pace: Pace) -> Distortion {
    let device = &plan.hardware.wal_device;
    let shrink = plan.shrink as f64;
    let node = LOG_TREE_NODE.0 as f64 / device.write_bandwidth.0 as f64;
    // Most syncs write a leaf, its parent and the tree of log roots.
    let sync_rate = pace.transactions.min(1.0 / (device.sync.as_seconds() + 3.0 * node));
    let mean_levels = |syncs: f64| -> f64 {
        LOG_TREE_LEVELS.iter().map(|threshold| (1.0 - threshold / syncs).max(0.0)).sum()
    };
    let share = |commit: PeriodicCommit| {
        let run = plan.expected_time().as_seconds() * shrink;
        let syncs = sync_rate * commit.interval.as_seconds().min(run);
        let missing = mean_levels(syncs) - mean_levels(syncs / shrink);
        missing * node * sync_rate
    };
    // ZFS, whose commits have a dirty threshold, logs to a list instead.
    let btrfs = plan.hardware.periodic_commit.filter(|commit| commit.dirty_threshold.is_none());
    Distortion {
        share: btrfs.filter(|_| plan.wal.fsync && plan.commits_wait()).map_or(0.0, share),
        cause: "btrfs's log tree is emptied so often that syncs write too little of it",
    }
}

/// A segment takes its whole size of the page cache, however little is logged. Where memory is short,
/// its `oversize` pushes out as many bytes of the tables, which then have to be read.
fn of_page_cache(plan: &Plan, pace: Pace, oversize: f64) -> Distortion {
    let tables = plan.schema.initial_bytes() as f64;
    let is_short = plan.hardware.memory.is_some_and(|full| {
        let memory = full / plan.shrink;
        // ZFS caches in only half of the memory.
        let cache = memory.saturating_sub(plan.buffers.size).min(memory / 2);
        plan.script.has_statements() && tables + oversize > cache.0 as f64
    });
    let reading = (oversize / tables).min(1.0) * plan.hardware.data_device.read.as_seconds();
    let latency = plan.load.clients as f64 / pace.transactions;
    Distortion {
        share: reading / latency * f64::from(is_short),
        cause: "segments are so large that they push the tables out of the page cache",
    }
}

/// What follows from segments of this `size`, and from the WAL buffers, which are not divided.
pub(super) fn of_segments(plan: &Plan, pace: Pace, size: Bytes) -> [Distortion; 6] {
    let device = &plan.hardware.wal_device;
    let wal_rate = pace.wal_bytes * f64::from(plan.fills_segments());
    let run = plan.measured_time(pace).as_seconds();
    let period = pace.cycle.map_or(run, |cycle| cycle.as_seconds().min(run));
    let divisor = (plan.full_segment_size.0 / size.0) as f64;
    let size = size.0 as f64;

    // Recycling takes over once the WAL has reached its limit, which checkpoints overshoot.
    let before_limit = 2.0 * plan.checkpoint.max_wal_size.0 as f64 / (wal_rate * run).max(1.0);
    let created = if plan.wal.recycle { before_limit.min(1.0) } else { 1.0 };
    let sync = device.sync.as_seconds() * f64::from(plan.wal.fsync);
    let switches = (1.0 + SYNCS_PER_NEW_SEGMENT * created) * sync * wal_rate / size;

    let filling =
        1.0 / ZERO_FILL_RATE + f64::from(plan.wal.fsync) / device.write_bandwidth.0 as f64;
    let creation = size * filling * f64::from(plan.fills_segments());
    let rounding = creation / period * excess(plan.shrink as f64 / divisor).max(0.0);

    // Commits that don't wait run ahead of the device until the ring is full. It then hides a part
    // of each stall, and of each burst of page images.
    let ring = plan.ring_size().0 as f64 * f64::from(!plan.commits_wait());
    let felt = |stall: f64| (stall * wal_rate - ring).max(0.0);
    let hidden_stalls = (felt(creation * divisor) / divisor - felt(creation)) / size * created;
    let is_pressed = plan.peak_wal_rate() * (1.0 + created) > device.write_bandwidth.0 as f64 / 2.0;
    let hidden_bursts = ring * f64::from(is_pressed) / device.write_bandwidth.0 as f64 / period;

    // A closed loop's stall holds up one transaction a client, and an open loop's all that arrive.
    let held_up = plan
        .load
        .open_loop_rate()
        .map_or(plan.load.clients as f64, |rate| rate * creation * divisor);
    let is_felt = divisor > 1.0 && felt(creation * divisor) > 0.0;
    let stalled = held_up * created * wal_rate / size / pace.transactions * f64::from(is_felt);
    let oversize = (size - plan.full_segment_size.0 as f64 / plan.shrink as f64).max(0.0);
    [
        of_periodic_commits(plan, pace, oversize / 2.0 * created),
        of_page_cache(plan, pace, oversize),
        Distortion {
            share: TOLERANCE * stalled / TAIL,
            cause: "segments are so small that creating them reaches the 99th percentile of latency",
        },
        Distortion {
            share: switches * excess(divisor),
            cause: "segments are so small that the syncs between them show",
        },
        Distortion {
            share: rounding,
            cause: "a cycle has so few segments that creating one more or less shows",
        },
        Distortion {
            share: hidden_stalls + hidden_bursts * excess(plan.shrink as f64),
            cause: "the WAL buffers, which are not shrunk, hide too much of the device's stalls",
        },
    ]
}
