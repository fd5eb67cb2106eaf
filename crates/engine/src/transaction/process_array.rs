//! Who is running: handing out xids, taking snapshots, and leaving.
//!
//! Each backend advertises its xids in a slot. A snapshot holds the array's lock shared, and leaving
//! takes it exclusively, so no transaction ends during a snapshot.
//!
//! PostgreSQL scans all slots for each snapshot, and the simulator charges for that scan. Its
//! outcome changes only when somebody leaves, so here the leaver keeps it up to date instead.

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
    /// Its lock guards leaving.
    ended: LwLock<P, Ended>,
    /// `None` if every backend leaves on its own.
    leavers: Option<Group<P>>,
    slots: Box<[Slot]>,
    footprint: P::Footprint,
    /// Counts writes to the slots, from which a scan knows how many of their lines it misses.
    changes: AtomicU64,
    cycles_per_slot: u32,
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
    horizon: Xid,
    /// Whether that was worked out for this snapshot. An older one is still true.
    has_new_horizon: bool,
    /// None from this on had ended.
    xmax: Xid,
    running: Vec<Xid>,
    /// That of the [`Ended`] that it is a copy of.
    version: u64,
    changes_seen: u64,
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
            changes_seen: 0,
        }
    }

    #[inline]
    pub(crate) fn sees_running(&self, xid: Xid) -> bool {
        xid >= self.xmin && (xid >= self.xmax || self.running.binary_search(&xid).is_ok())
    }
}

impl<P: Platform> ProcessArray<P> {
    pub(crate) fn new(config: &Config) -> Self {
        let (backends, next_xid) = (config.backends, config.schema.next_xid());
        Self {
            next_xid: LwLock::new(events::XID_GEN, next_xid),
            ended: LwLock::new(
                events::PROC_ARRAY,
                Ended { latest: Xid(next_xid.0 - 1), running: Vec::new(), version: 1 },
            ),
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
        let mut ended = self.ended.exclusive();
        ended.latest = Xid(next_xid.0 - 1);
        ended.version += 1;
    }

    /// Refills `snapshot` for backend `slot`, which holds back pruning until it lets go.
    pub(crate) fn take_snapshot(&self, slot: usize, snapshot: &mut Snapshot) {
        let ended = self.ended.shared();
        self.charge_scan(snapshot);
        if snapshot.version != ended.version {
            snapshot.version = ended.version;
            snapshot.xmax = Xid(ended.latest.0 + 1);
            snapshot.xmin = ended.running.first().copied().unwrap_or(snapshot.xmax);
            snapshot.running.clone_from(&ended.running);
        }
        snapshot.has_new_horizon = false;
        self.slots[slot].xmin.store(snapshot.xmin.0, Relaxed);
        self.touch();
    }

    pub(crate) fn release_snapshot(&self, slot: usize) {
        self.slots[slot].xmin.store(0, Release);
        self.touch();
    }

    /// Whether no snapshot takes `xid` as running, or ever will.
    ///
    /// It needs no lock. Whoever has an older xmin than `snapshot` advertised it before somebody left.
    #[inline]
    pub(crate) fn is_behind_horizon(&self, xid: Xid, snapshot: &mut Snapshot) -> bool {
        if (snapshot.horizon..snapshot.xmin).contains(&xid) && !snapshot.has_new_horizon {
            // Subtracting one turns "none" into the greatest value.
            let xmins = self.slots.iter().map(|slot| slot.xmin.load(Acquire).wrapping_sub(1));
            snapshot.horizon = Xid(xmins.fold(snapshot.xmin.0 - 1, u32::min) + 1);
            snapshot.has_new_horizon = true;
        }
        xid < snapshot.horizon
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

    pub(crate) fn set_committing(&self, slot: usize, committing: bool) {
        self.slots[slot].committing.store(committing, SeqCst);
    }

    /// The transactions that are between their commit record and the commit log.
    pub(crate) fn committing(&self) -> Vec<Xid> {
        let committing = self.slots.iter().filter(|slot| slot.committing.load(SeqCst));
        committing.filter_map(|slot| slot.xids().next()).collect()
    }

    fn clear(&self, slot: usize, ended: &mut Ended) {
        let slot = &self.slots[slot];
        for xid in slot.xids() {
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
