//! How much a shrink changes a run, cause by cause.
//!
//! Each estimate is a part of the result, such as 0.01 for one percent, and leans to the high side.
//! They are made before the run at the pace that is expected, and again after it at the real one.

use flushlab_platform::Bytes;

use crate::plan::{Pace, PeriodicCommit, Plan};
use crate::relation::{Relation, Table};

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
        .chain([of_checkpoints(plan, pace), of_seeks(plan)])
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
    let (workload, excess) = (&plan.workload, excess(plan.shrink as f64));
    let measured = plan.measured_time(pace).as_seconds() * pace.transactions;
    let warmup = plan.run.warmup.as_seconds() * pace.transactions;
    let unsettled = |transactions: f64| (transactions - warmup).max(0.0) * excess / measured;
    // Tellers start on full pages, and leave them one by one as they are updated.
    let tellers = f64::from(plan.schema.rows(Table::Tellers)) * f64::from(plan.updates_tellers());
    let start = UNSETTLED_PER_CLIENT * workload.clients as f64 + tellers / 20.0;
    [
        Distortion {
            share: NOISE * (excess / measured).sqrt(),
            cause: "the run has too few transactions to even out chance",
        },
        Distortion { share: unsettled(start), cause: "the run's start weighs too much" },
        Distortion {
            share: unsettled(plan.catalog.transactions_to_settle(workload.clients)),
            cause: "the catalog caches, which are not shrunk, have too little time to fill",
        },
    ]
}

/// What is counted in whole pages.
fn of_pages(plan: &Plan) -> [Distortion; 2] {
    let excess = excess(plan.shrink as f64) * f64::from(plan.workload.script.has_tables());
    let accounts = f64::from(plan.schema.initial_pages(Relation::Heap(Table::Accounts)));
    let pool = plan.pool_pages() as f64;
    // Those pages take the accounts' place in the pool, and a small pool evicts them too.
    let crowding = plan.unshrunk_pages() as f64 * (1.0 / accounts).max(0.2 / pool);
    [
        Distortion {
            share: 2.0 / accounts * excess * f64::from(plan.logs_pages()),
            cause: "workload.scale leaves the accounts so few pages that rounding shows",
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
    let filling = 1.0 / ZERO_FILL_RATE + 1.0 / plan.room.wal_device.write_bandwidth.0 as f64;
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
    let writes_in_place = plan.logs_pages() && plan.room.periodic_commit.is_none();
    Distortion {
        share: f64::from(plan.room.data_device.seeks && writes_in_place),
        cause: "writing the tables back to a hard disk does not shrink faithfully",
    }
}

/// A checkpoint's syncs come with each cycle, and so come too often.
fn of_checkpoints(plan: &Plan, pace: Pace) -> Distortion {
    let syncs = SYNCS_PER_CHECKPOINT * plan.room.data_device.sync.as_seconds();
    let cycle = pace.cycle.filter(|_| plan.syncs());
    Distortion {
        share: cycle.map_or(0.0, |cycle| syncs / cycle.as_seconds()) * excess(plan.shrink as f64),
        cause: "checkpoints come so often that their syncs fill the cycle",
    }
}

/// So do the commits of a copy-on-write filesystem. Each also writes out the `zeros` that a segment
/// has ahead of the WAL's end, which a smaller segment would have lost to records by then.
fn of_periodic_commits(plan: &Plan, pace: Pace, zeros: f64) -> Distortion {
    let device = &plan.room.wal_device;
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
        share: plan.room.periodic_commit.filter(|_| plan.fills_segments()).map_or(0.0, share),
        cause: "the filesystem's periodic commits come so often that their own writes show",
    }
}

/// What follows from segments of this `size`, and from the WAL buffers, which are not divided.
pub(super) fn of_segments(plan: &Plan, pace: Pace, size: Bytes) -> [Distortion; 5] {
    let device = &plan.room.wal_device;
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
    let held_up =
        plan.rate().map_or(plan.workload.clients as f64, |rate| rate * creation * divisor);
    let is_felt = divisor > 1.0 && felt(creation * divisor) > 0.0;
    let stalled = held_up * created * wal_rate / size / pace.transactions * f64::from(is_felt);
    let oversize = (size - plan.full_segment_size.0 as f64 / plan.shrink as f64).max(0.0);
    [
        of_periodic_commits(plan, pace, oversize / 2.0 * created),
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
