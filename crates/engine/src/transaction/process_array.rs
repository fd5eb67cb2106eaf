//! Who is running: handing out xids, taking snapshots, and leaving.
//!
//! Each backend advertises its xids in a slot. A snapshot holds the array's lock shared, and leaving
//! takes it exclusively, so no transaction ends during a snapshot.
//!
//! Through version 13, PostgreSQL scans all slots for each snapshot, and every snapshot also writes
//! its xmin among them. From 14 the xids lie apart, a snapshot is reused until a transaction ends,
//! and only pruning reads the xmins. The simulator charges for those scans. Their outcome changes
//! only when somebody leaves, so here the leaver keeps it up to date instead.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, fence};

use flushlab_clog::Xid;
use flushlab_platform::{Footprint, Platform, Work};
use flushlab_settings::Section;
use flushlab_sync::{Group, LwLock};

use crate::config::{Config, ProcArray};
use crate::events;

/// xids don't wrap around here.
const LAST_XID: Xid = Xid(u32::MAX - 1);
/// PostgreSQL's slots take 12 bytes, and 4 with dense snapshots.
const SLOTS_PER_LINE: u32 = 5;
const XIDS_PER_LINE: u32 = 16;

pub(crate) struct ProcessArray<P: Platform> {
    next_xid: LwLock<P, Xid>,
    /// Its lock guards leaving.
    ended: LwLock<P, Ended>,
    /// `None` if every backend leaves on its own.
    leavers: Option<Group<P>>,
    slots: Box<[Slot]>,
    /// The array that a snapshot scans.
    scanned: Lines<P>,
    /// With dense snapshots: the backends' own lines, which hold their xmins.
    xmins: Option<Lines<P>>,
    /// How many backends have more sub-transactions than they advertise.
    overflowed: AtomicU32,
    has_aborts: AtomicBool,
    /// The slots that a scan is charged for. Autovacuum's are seldom in use.
    sessions: u32,
    cached_subxids: usize,
    cycles_per_slot: u32,
    overlapping_misses: u32,
}

/// Cache lines that all backends write, and that some scan.
struct Lines<P: Platform> {
    count: u32,
    footprint: P::Footprint,
    /// Counts the writes, from which a scan knows how many lines it misses.
    changes: AtomicU64,
}

impl<P: Platform> Lines<P> {
    fn new(count: u32) -> Self {
        Self { count, footprint: P::Footprint::new(), changes: AtomicU64::new(0) }
    }

    /// A lost count would only blur a simulated cost, and the simulator loses none.
    fn count_change(&self) {
        self.changes.store(self.changes.load(Relaxed) + 1, Relaxed);
    }

    fn write(&self) {
        self.count_change();
        self.footprint.write(1);
    }

    /// How many have changed since a scan that had `seen` so many changes.
    fn changed_since(&self, seen: &mut u64) -> u32 {
        let changes = self.changes.load(Relaxed);
        changes.saturating_sub(std::mem::replace(seen, changes)).min(self.count.into()) as u32
    }
}

/// Which xids have left the array.
struct Ended {
    latest: Xid,
    /// The earlier ones that have not, in rising order.
    running: Vec<Xid>,
    /// Rises with each change.
    version: u64,
}

/// Zero is "none" in each field.
#[derive(Default)]
struct Slot {
    xid: AtomicU32,
    /// The oldest xid that its snapshot takes as running.
    xmin: AtomicU32,
    subxids: Box<[AtomicU32]>,
    /// Odd while it is between logging something and making the change that a checkpoint must write.
    delays: AtomicU64,
    /// Whether its transaction has had more sub-transactions than it advertises.
    is_overflowed: AtomicBool,
    /// Whether it is appending to the WAL without an xid.
    appending: AtomicBool,
}

/// Which transactions had not ended at one moment. Each backend refills its own.
pub(crate) struct Snapshot {
    /// All before this had ended.
    pub xmin: Xid,
    /// No snapshot of anybody's takes an xid before this as running.
    horizon: Xid,
    /// Whether that was worked out for this snapshot. An older one is still true.
    has_new_horizon: bool,
    /// None from this on had ended.
    xmax: Xid,
    running: Vec<Xid>,
    /// That of the [`Ended`] that it is a copy of.
    version: u64,
    is_overflowed: bool,
    changes_seen: u64,
    xmin_changes_seen: u64,
}

impl Snapshot {
    pub(crate) fn new() -> Self {
        let none = Xid::INVALID;
        Self {
            xmin: none,
            horizon: none,
            has_new_horizon: false,
            xmax: none,
            running: Vec::new(),
            version: 0,
            is_overflowed: false,
            changes_seen: 0,
            xmin_changes_seen: 0,
        }
    }

    /// Whether PostgreSQL's snapshot would list only the top-level transaction of `xid`.
    #[inline]
    pub(crate) fn needs_parent_of(&self, xid: Xid) -> bool {
        self.is_overflowed && (self.xmin..self.xmax).contains(&xid)
    }

    #[inline]
    pub(crate) fn sees_running(&self, xid: Xid) -> bool {
        xid >= self.xmin && (xid >= self.xmax || self.running.binary_search(&xid).is_ok())
    }
}

impl<P: Platform> ProcessArray<P> {
    pub(crate) fn new(config: &Config) -> Self {
        let (backends, next_xid) = (config.backends, config.schema.next_xid());
        let ProcArray { group_clear, dense_snapshots, cached_subxids, .. } =
            ProcArray::read(&config.settings);
        let per_line = if dense_snapshots { XIDS_PER_LINE } else { SLOTS_PER_LINE };
        let slot = |_| Slot {
            subxids: (0..config.most_subxids).map(|_| AtomicU32::new(0)).collect(),
            ..Slot::default()
        };
        Self {
            next_xid: LwLock::new(events::XID_GEN, next_xid),
            ended: LwLock::new(
                events::PROC_ARRAY,
                Ended { latest: Xid(next_xid.0 - 1), running: Vec::new(), version: 1 },
            ),
            leavers: group_clear.then(|| Group::new(config.slots(), events::PROC_ARRAY_GROUP)),
            slots: (0..config.slots()).map(slot).collect(),
            scanned: Lines::new((backends as u32).div_ceil(per_line)),
            xmins: dense_snapshots.then(|| Lines::new(backends as u32)),
            overflowed: AtomicU32::new(0),
            has_aborts: AtomicBool::new(false),
            sessions: backends as u32,
            cached_subxids,
            overlapping_misses: config.costs.overlapping_misses,
            cycles_per_slot: config.costs.snapshot_cycles,
        }
    }

    /// Gives backend `slot` its next xid, `depth` levels down. `prepare` makes room for it in the
    /// commit log. It is advertised before any later xid exists, so no snapshot can miss it.
    pub(crate) fn assign(
        &self,
        slot: usize,
        depth: usize,
        prepare: impl FnOnce(Xid) -> io::Result<()>,
    ) -> io::Result<Xid> {
        let mut next = self.next_xid.exclusive();
        let xid = *next;
        if xid == LAST_XID {
            return Err(io::Error::other("the run has used up all transaction ids"));
        }
        prepare(xid)?;
        *next = Xid(xid.0 + 1);
        let slot = &self.slots[slot];
        depth.checked_sub(1).map_or(&slot.xid, |level| &slot.subxids[level]).store(xid.0, Release);
        if depth > self.cached_subxids && !slot.is_overflowed.swap(true, Relaxed) {
            self.overflowed.fetch_add(1, Relaxed);
        }
        self.scanned.write();
        Ok(xid)
    }

    pub(crate) fn cached_subxids(&self) -> usize {
        self.cached_subxids
    }

    pub(crate) fn next_xid(&self) -> Xid {
        *self.next_xid.shared()
    }

    /// Takes all xids before `next_xid` as used and ended. Nothing may be running.
    pub(crate) fn skip_to(&self, next_xid: Xid) {
        *self.next_xid.exclusive() = next_xid;
        let mut ended = self.ended.exclusive();
        ended.latest = Xid(next_xid.0 - 1);
        ended.version += 1;
    }

    /// Refills `snapshot` for backend `slot`, which holds back pruning until it lets go.
    pub(crate) fn take_snapshot(&self, slot: usize, snapshot: &mut Snapshot) {
        let ended = self.ended.shared();
        let (is_outdated, earlier_xmin) = (snapshot.version != ended.version, snapshot.xmin);
        if is_outdated || self.xmins.is_none() {
            self.charge_scan(snapshot);
            snapshot.is_overflowed = self.overflowed.load(Relaxed) > 0;
        }
        if is_outdated {
            snapshot.version = ended.version;
            snapshot.xmax = Xid(ended.latest.0 + 1);
            snapshot.xmin = ended.running.first().copied().unwrap_or(snapshot.xmax);
            snapshot.running.clone_from(&ended.running);
        }
        // Where the horizon takes a scan of its own, that is made at most once for each xmin.
        snapshot.has_new_horizon &= self.xmins.is_some() && snapshot.xmin == earlier_xmin;
        self.set_xmin(slot, snapshot.xmin);
    }

    pub(crate) fn release_snapshot(&self, slot: usize) {
        self.set_xmin(slot, Xid::INVALID);
    }

    fn set_xmin(&self, slot: usize, xmin: Xid) {
        self.slots[slot].xmin.store(xmin.0, Release);
        self.xmins.as_ref().map_or_else(|| self.scanned.write(), Lines::count_change);
    }

    /// Whether no snapshot takes `xid` as running, or ever will.
    #[inline]
    pub(crate) fn is_behind_horizon(&self, xid: Xid, snapshot: &mut Snapshot) -> bool {
        if (snapshot.horizon..snapshot.xmin).contains(&xid) && !snapshot.has_new_horizon {
            self.find_horizon(snapshot);
        }
        xid < snapshot.horizon
    }

    /// Its outcome needs no lock: whoever has an older xmin than `snapshot` advertised it before
    /// somebody left. From version 14 PostgreSQL takes the lock, and scans for this alone.
    #[inline(never)]
    fn find_horizon(&self, snapshot: &mut Snapshot) {
        if let Some(xmins) = &self.xmins {
            let _hold = self.ended.hold_shared();
            let changed = xmins.changed_since(&mut snapshot.xmin_changes_seen);
            // The owners' writes are hits, and are not declared. This one stands for them, so that
            // the next backend to scan misses too.
            xmins.footprint.write(changed / self.overlapping_misses);
            self.charge_scan(snapshot);
        }
        // Subtracting one turns "none" into the greatest value.
        let xmins = self.slots.iter().map(|slot| slot.xmin.load(Acquire).wrapping_sub(1));
        snapshot.horizon = Xid(xmins.fold(snapshot.xmin.0 - 1, u32::min) + 1);
        snapshot.has_new_horizon = true;
    }

    /// Whether `xid` is running now, whatever `snapshot` saw.
    pub(crate) fn is_running(&self, xid: Xid, snapshot: &mut Snapshot) -> bool {
        if xid < snapshot.xmin {
            return false;
        }
        let ended = self.ended.shared();
        xid > ended.latest || {
            self.charge_scan(snapshot);
            ended.running.binary_search(&xid).is_ok()
        }
    }

    /// Ends backend `slot`'s transaction in everybody's eyes.
    pub(crate) fn leave(&self, slot: usize) {
        let Some(group) = &self.leavers else {
            return self.clear(slot, &mut self.ended.exclusive());
        };
        if let Some(mut ended) = self.ended.try_exclusive() {
            return self.clear(slot, &mut ended);
        }
        if let Some(leader) = group.join(slot) {
            let mut ended = self.ended.exclusive();
            let batch = leader.detach();
            batch.members().for_each(|member| self.clear(member, &mut ended));
            drop(ended);
            batch.wake();
        }
    }

    /// Ends backend `slot`'s xids from the `first` on, which is not its top-level one.
    pub(crate) fn leave_subtransactions(&self, slot: usize, first: usize) {
        self.end_xids(&self.slots[slot], first, &mut self.ended.exclusive());
    }

    /// Comes before an aborted transaction leaves.
    pub(crate) fn note_abort(&self) {
        self.has_aborts.store(true, Release);
    }

    pub(crate) fn has_aborts(&self) -> bool {
        self.has_aborts.load(Acquire)
    }

    /// The number of transactions that have written. It takes no lock, so it is only an estimate.
    pub(crate) fn writing_count(&self) -> u32 {
        let writes = |slot: &&Slot| slot.xid.load(Relaxed) != 0 || slot.appending.load(Relaxed);
        self.slots.iter().filter(writes).count() as u32
    }

    pub(crate) fn set_appending(&self, slot: usize, appending: bool) {
        self.slots[slot].appending.store(appending, Relaxed);
    }

    /// The oldest xid that is running or that a snapshot takes as running.
    pub(crate) fn horizon(&self) -> Xid {
        let ended = self.ended.shared();
        let held =
            self.slots.iter().flat_map(|slot| [slot.xid.load(Acquire), slot.xmin.load(Relaxed)]);
        Xid(held.filter(|&xid| xid != 0).fold(ended.latest.0 + 1, u32::min))
    }

    /// Until [`allow_checkpoints`](Self::allow_checkpoints), a checkpoint that starts writes nothing.
    pub(crate) fn delay_checkpoints(&self, slot: usize) {
        let delays = &self.slots[slot].delays;
        delays.store(delays.load(Relaxed) + 1, Relaxed);
        // Either the backend next sees the new redo pointer, or the checkpointer sees the delay.
        fence(SeqCst);
    }

    pub(crate) fn allow_checkpoints(&self, slot: usize) {
        let delays = &self.slots[slot].delays;
        delays.store(delays.load(Relaxed) + 1, Release);
    }

    /// Returns a test of whether any backend that delays checkpoints now is still doing so.
    pub(crate) fn present_delays(&self) -> impl Fn() -> bool {
        fence(SeqCst);
        let all = self.slots.iter().map(|slot| (&slot.delays, slot.delays.load(SeqCst)));
        let delaying = Vec::from_iter(all.filter(|(_, count)| count % 2 == 1));
        move || delaying.iter().any(|(delays, count)| delays.load(SeqCst) == *count)
    }

    fn clear(&self, slot: usize, ended: &mut Ended) {
        let slot = &self.slots[slot];
        if slot.is_overflowed.load(Relaxed) {
            slot.is_overflowed.store(false, Relaxed);
            self.overflowed.fetch_sub(1, Relaxed);
        }
        self.end_xids(slot, 0, ended);
    }

    fn end_xids(&self, slot: &Slot, first: usize, ended: &mut Ended) {
        for held in std::iter::once(&slot.xid).chain(&slot.subxids).skip(first) {
            let xid = Xid(held.load(Acquire));
            if xid == Xid::INVALID {
                break;
            }
            held.store(0, Release);
            match ended.running.binary_search(&xid) {
                Ok(place) => _ = ended.running.remove(place),
                Err(_) => {
                    // Every xid in between has been assigned, and none of them has left.
                    ended.running.extend((ended.latest.0 + 1..xid.0).map(Xid));
                    ended.latest = xid;
                }
            }
        }
        ended.version += 1;
        self.scanned.write();
    }

    fn charge_scan(&self, snapshot: &mut Snapshot) {
        self.scanned.footprint.read(self.scanned.changed_since(&mut snapshot.changes_seen));
        P::charge(Work::Cycles(self.sessions * self.cycles_per_slot));
    }
}
