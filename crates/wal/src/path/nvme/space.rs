//! The namespace after its label: a ring of slots, each of which holds one segment at a time.
//!
//! Nothing is ever zeroed, yet nothing stale can come back. A page from an earlier lap names its old
//! place, as in a recycled file. What an earlier log left, or a crash left beyond the end, could
//! name the right place. So each opening of the log stores its words XORed with a mask of its own,
//! and the label says which mask holds from where on. Under any other mask, old bytes are noise.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use flushlab_nvme::{Durability, Namespace};
use flushlab_platform::{Atomic, Bytes, Platform, Source};
use flushlab_sync::LwLock;

use super::label::{LABEL_SIZE, Label, Life, MOST_LIVES};
use crate::counters::Tally;
use crate::format::LONG_PAGE_HEADER;
use crate::lsn::Geometry;
use crate::path::{Retention, Segments};
use crate::{Lsn, PAGE_SIZE, Setup, events};

/// The label may keep one segment while the next is written.
const FEWEST_SLOTS: u64 = 2;

pub(super) struct Space<P: Platform> {
    pub(super) namespace: Namespace<P>,
    geometry: Geometry,
    slots: u64,
    /// It has no lives until the log is first opened for writing.
    label: LwLock<P, Label>,
    /// The lives as that opening left them, which writers read without a lock.
    lives: OnceLock<Vec<Life>>,
    /// The first place whose slot still holds a segment that the durable label needs.
    limit: P::Atomic,
    tally: Arc<Tally>,
}

impl<P: Platform> Space<P> {
    pub(super) fn open(
        namespace: Namespace<P>,
        owner: u64,
        setup: &Setup<'_, P>,
    ) -> io::Result<Self> {
        let (size, segment_size) = (Bytes(namespace.size()), setup.config.segment_size);
        let geometry = setup.geometry();
        let slots = size.0.min(Lsn::LIMIT.0).saturating_sub(LABEL_SIZE) / segment_size.0;
        let found = if size.0 < LABEL_SIZE { None } else { Label::load(&namespace, owner)? };
        let (oldest, lives) = (geometry.log_start(), Vec::new());
        let blank = Label { owner, sequence: 0, segment_size, slots, oldest, lives, spare: 0 };
        let label = found.unwrap_or(blank);
        if label.segment_size != segment_size {
            let had = label.segment_size;
            let cause =
                format!("the log has segments of {had}, but wal.segment_size is {segment_size}");
            return Err(io::Error::new(ErrorKind::InvalidData, cause));
        }
        if slots < label.slots.max(FEWEST_SLOTS) {
            let needed = label.slots.max(FEWEST_SLOTS);
            return Err(full(format!(
                "its {size} do not hold a label and {needed} segments of {segment_size}"
            )));
        }
        Ok(Self {
            namespace,
            geometry,
            slots: label.slots,
            limit: P::Atomic::new(limit(&label).0),
            label: LwLock::new(events::SEGMENTS_LOCK, label),
            lives: OnceLock::new(),
            tally: Arc::clone(&setup.tally),
        })
    }

    pub(super) fn write(
        &self,
        at: Lsn,
        bytes: &Source<'_>,
        durability: Durability,
    ) -> io::Result<()> {
        if at.0 >= self.limit.load(Acquire) {
            return Err(full(format!(
                "all its {} segments of {} are still needed at {at}; lower checkpoint.max_wal_size \
                 or use a larger namespace",
                self.slots,
                self.geometry.segment_size()
            )));
        }
        let lives = self.lives.get().expect("a log is truncated before it is written");
        self.store(lives, at, bytes, durability)
    }

    fn store(
        &self,
        lives: &[Life],
        at: Lsn,
        bytes: &Source<'_>,
        durability: Durability,
    ) -> io::Result<()> {
        self.namespace.write(self.offset(at), bytes.size(), durability, |within, piece| {
            bytes.copy_to(within, piece);
            apply_masks(lives, at.after(within), piece);
        })
    }

    fn offset(&self, at: Lsn) -> u64 {
        let slot = (self.geometry.segment_of(at) - Geometry::FIRST_SEGMENT) % self.slots;
        LABEL_SIZE + slot * self.geometry.segment_size().0 + self.geometry.segment_offset(at)
    }

    fn save(&self, label: &mut Label) -> io::Result<()> {
        P::waiting(events::INIT_SYNC, || label.save(&self.namespace))
    }
}

impl<P: Platform> Segments for Arc<Space<P>> {
    fn oldest(&self) -> io::Result<Option<Lsn>> {
        let label = self.label.shared();
        Ok((!label.lives.is_empty()).then_some(label.oldest))
    }

    fn read(&self, at: Lsn, pages: &mut [u8]) -> io::Result<usize> {
        let label = self.label.shared();
        if label.lives.is_empty() || !(label.oldest..limit(&label)).contains(&at) {
            return Ok(0);
        }
        self.namespace.read(self.offset(at), pages)?;
        apply_masks(&label.lives, at, pages);
        Ok(pages.len())
    }

    fn locate(&self, at: Lsn) -> Option<(String, u64)> {
        Some(("the NVMe namespace".to_owned(), self.offset(at)))
    }

    fn truncate(&self, end: Lsn) -> io::Result<()> {
        let mut label = self.label.exclusive();
        let is_empty = end == label.oldest;
        label.lives.retain(|life| !is_empty && life.start < end);
        if label.lives.len() == MOST_LIVES {
            let cause =
                format!("the log has been opened {MOST_LIVES} times without freeing a segment");
            return Err(io::Error::new(ErrorKind::QuotaExceeded, cause));
        }
        let mask = new_mask::<P>(&label);
        label.lives.push(Life { start: end, mask });
        if is_empty {
            // An empty log is known by its blank first header. That is stored without a mask, so
            // that it is blank under the old label too, if the power fails before the new one is saved.
            label.lives[0].start = end.after(LONG_PAGE_HEADER);
            self.store(&label.lives, end, &Source::Slice(&[0; PAGE_SIZE]), Durability::Cached)?;
        }
        P::waiting(events::INIT_SYNC, || self.namespace.flush())?;
        self.save(&mut label)?;
        self.lives.set(label.lives.clone()).map_err(|_| io::Error::other("the log is open already"))
    }

    fn retain(&self, retention: &Retention) -> io::Result<()> {
        let mut label = self.label.exclusive();
        let (old, new) = (label.oldest, retention.needed_from);
        if new <= old {
            return Ok(());
        }
        let over = label.lives.partition_point(|life| life.start <= new).saturating_sub(1);
        label.lives.drain(..over);
        label.oldest = new;
        self.save(&mut label)?;
        let segment_size = self.geometry.segment_size().0;
        for start in (old.0..new.0).step_by(segment_size as usize) {
            self.namespace.deallocate(self.offset(Lsn(start)), segment_size as u32)?;
            self.tally.segments_recycled.add_one();
        }
        // Last, or a deallocation could take a slot's new contents.
        self.limit.store(limit(&label).0, Release);
        Ok(())
    }
}

fn limit(label: &Label) -> Lsn {
    label.oldest + label.segment_size * label.slots
}

/// Turns the log's bytes at `at` into the stored ones, or back.
fn apply_masks(lives: &[Life], at: Lsn, mut bytes: &mut [u8]) {
    for life in lives.iter().rev() {
        let earlier = (life.start.0.saturating_sub(at.0)).min(bytes.len() as u64);
        let (before, own) = bytes.split_at_mut(earlier as usize);
        for word in own.as_chunks_mut().0 {
            *word = (u64::from_le_bytes(*word) ^ life.mask).to_le_bytes();
        }
        bytes = before;
    }
}

/// Two runs may share a seed, so the owner and the sequence number tell their masks apart.
fn new_mask<P: Platform>(label: &Label) -> u64 {
    let spread = (label.sequence + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    P::random() ^ label.owner ^ spread
}

fn full(why: String) -> io::Error {
    io::Error::new(ErrorKind::StorageFull, format!("no space is left on the NVMe namespace: {why}"))
}
