//! Who is running: handing out xids, taking snapshots, and leaving.
//!
//! Each backend advertises its xids in a slot. A snapshot scans all slots under the array's lock,
//! held shared. Leaving takes it exclusively, so no transaction ends during a snapshot.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use flushlab_clog::Xid;
use flushlab_platform::{Footprint, Platform, Work};
use flushlab_settings::Section;
use flushlab_sync::{Group, LwLock};

use crate::config::{Config, ProcArray};
use crate::events;

/// No script nests deeper.
const MOST_SUBXIDS: usize = 2;
/// xids don't wrap around here.
const LAST_XID: Xid = Xid(u32::MAX - 1);
/// PostgreSQL's slots take 12 bytes.
const SLOTS_PER_LINE: u32 = 5;

pub(crate) struct ProcessArray<P: Platform> {
    next_xid: LwLock<P, Xid>,
    /// Guards leaving, and holds the newest xid that has left.
    latest_ended: LwLock<P, Xid>,
    /// `None` if every backend leaves on its own.
    leavers: Option<Group<P>>,
    slots: Box<[Slot]>,
    footprint: P::Footprint,
    /// Counts writes to the slots, from which a scan knows how many of their lines it misses.
    changes: AtomicU64,
    cycles_per_slot: u32,
}

/// Zero is "none" in each field.
#[derive(Default)]
struct Slot {
    xid: AtomicU32,
    /// The oldest xid that its snapshot takes as running.
    xmin: AtomicU32,
    subxids: [AtomicU32; MOST_SUBXIDS],
    /// Whether it is between logging its commit and recording that in the commit log.
    committing: AtomicBool,
    /// Whether it is appending to the WAL without an xid.
    appending: AtomicBool,
}

impl Slot {
    fn xids(&self) -> impl Iterator<Item = Xid> {
        let all = std::iter::once(&self.xid).chain(&self.subxids);
        all.map(|xid| Xid(xid.load(Acquire))).take_while(|&xid| xid != Xid::INVALID)
    }
}

/// Which transactions had not ended at one moment. Each backend refills its own.
pub(crate) struct Snapshot {
    /// All before this had ended.
    pub xmin: Xid,
    /// No snapshot of anybody's takes an xid before this as running.
    pub horizon: Xid,
    /// None from this on had ended.
    xmax: Xid,
    running: Vec<Xid>,
    changes_seen: u64,
}

impl Snapshot {
    pub(crate) fn new() -> Self {
        let none = Xid::INVALID;
        Self { xmin: none, horizon: none, xmax: none, running: Vec::new(), changes_seen: 0 }
    }

    pub(crate) fn sees_running(&self, xid: Xid) -> bool {
        xid >= self.xmin && (xid >= self.xmax || self.running.contains(&xid))
    }
}

impl<P: Platform> ProcessArray<P> {
    pub(crate) fn new(config: &Config) -> Self {
        let (backends, next_xid) = (config.backends, config.schema.next_xid());
        Self {
            next_xid: LwLock::new(events::XID_GEN, next_xid),
            latest_ended: LwLock::new(events::PROC_ARRAY, Xid(next_xid.0 - 1)),
            leavers: ProcArray::read(&config.settings)
                .group_clear
                .then(|| Group::new(backends, events::PROC_ARRAY_GROUP)),
            slots: (0..backends).map(|_| Slot::default()).collect(),
            footprint: P::Footprint::new(),
            changes: AtomicU64::new(0),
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
        self.touch();
        Ok(xid)
    }

    pub(crate) fn next_xid(&self) -> Xid {
        *self.next_xid.shared()
    }

    /// Takes all xids before `next_xid` as used and ended. Nothing may be running.
    pub(crate) fn skip_to(&self, next_xid: Xid) {
        *self.next_xid.exclusive() = next_xid;
        *self.latest_ended.exclusive() = Xid(next_xid.0 - 1);
    }

    /// Refills `snapshot` for backend `slot`, which holds back pruning until it lets go.
    pub(crate) fn take_snapshot(&self, slot: usize, snapshot: &mut Snapshot) {
        let latest_ended = self.latest_ended.shared();
        self.charge_scan(snapshot);
        let xmax = Xid(latest_ended.0 + 1);
        // Subtracting one turns "none" into the greatest value.
        let (mut xmin, mut horizon) = (xmax.0 - 1, u32::MAX);
        snapshot.running.clear();
        for other in &self.slots {
            let xid = other.xid.load(Acquire).wrapping_sub(1);
            horizon = horizon.min(other.xmin.load(Relaxed).wrapping_sub(1));
            if xid < xmax.0 - 1 {
                xmin = xmin.min(xid);
                snapshot.running.extend(other.xids());
            }
        }
        snapshot.xmin = Xid(xmin + 1);
        snapshot.horizon = Xid(xmin.min(horizon) + 1);
        snapshot.xmax = xmax;
        self.slots[slot].xmin.store(snapshot.xmin.0, Relaxed);
        self.touch();
    }

    pub(crate) fn release_snapshot(&self, slot: usize) {
        self.slots[slot].xmin.store(0, Release);
        self.touch();
    }

    /// Whether `xid` is running now, whatever `snapshot` saw.
    pub(crate) fn is_running(&self, xid: Xid, snapshot: &mut Snapshot) -> bool {
        if xid < snapshot.xmin {
            return false;
        }
        let latest_ended = self.latest_ended.shared();
        xid > *latest_ended || {
            self.charge_scan(snapshot);
            self.slots.iter().any(|slot| slot.xids().any(|running| running == xid))
        }
    }

    /// Ends backend `slot`'s transaction in everybody's eyes.
    pub(crate) fn leave(&self, slot: usize) {
        let Some(group) = &self.leavers else {
            return self.clear(slot, &mut self.latest_ended.exclusive());
        };
        if let Some(mut latest_ended) = self.latest_ended.try_exclusive() {
            return self.clear(slot, &mut latest_ended);
        }
        if let Some(leader) = group.join(slot) {
            let mut latest_ended = self.latest_ended.exclusive();
            let batch = leader.detach();
            batch.members().for_each(|member| self.clear(member, &mut latest_ended));
            drop(latest_ended);
            batch.wake();
        }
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
        let latest_ended = self.latest_ended.shared();
        let held =
            self.slots.iter().flat_map(|slot| [slot.xid.load(Acquire), slot.xmin.load(Relaxed)]);
        Xid(held.filter(|&xid| xid != 0).fold(latest_ended.0 + 1, u32::min))
    }

    pub(crate) fn set_committing(&self, slot: usize, committing: bool) {
        self.slots[slot].committing.store(committing, SeqCst);
    }

    /// The transactions that are between their commit record and the commit log.
    pub(crate) fn committing(&self) -> Vec<Xid> {
        let committing = self.slots.iter().filter(|slot| slot.committing.load(SeqCst));
        committing.filter_map(|slot| slot.xids().next()).collect()
    }

    fn clear(&self, slot: usize, latest_ended: &mut Xid) {
        let slot = &self.slots[slot];
        *latest_ended = slot.xids().fold(*latest_ended, Xid::max);
        std::iter::once(&slot.xid).chain(&slot.subxids).for_each(|xid| xid.store(0, Release));
        self.touch();
    }

    fn touch(&self) {
        // A lost count would only blur a simulated cost, and the simulator loses none.
        self.changes.store(self.changes.load(Relaxed) + 1, Relaxed);
        self.footprint.write(1);
    }

    fn charge_scan(&self, snapshot: &mut Snapshot) {
        let (slots, changes) = (self.slots.len() as u32, self.changes.load(Relaxed));
        let changed =
            changes.saturating_sub(std::mem::replace(&mut snapshot.changes_seen, changes));
        self.footprint.read(changed.min(slots.div_ceil(SLOTS_PER_LINE).into()) as u32);
        P::charge(Work::Cycles(slots * self.cycles_per_slot));
    }
}
