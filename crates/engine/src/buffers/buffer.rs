//! One buffer: its state word, its content lock, and a pin on it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use flushlab_platform::{Atomic, Footprint, Platform};
use flushlab_sync::{ExclusiveGuard, LwLock, SharedGuard};

use crate::events;
use crate::page::{PAGE_SIZE, Page};
use crate::relation::PageId;

// The state: a count of pins, a usage count for the clock sweep, and a flag. It takes the upper half
// of its word, so that it can share that with the content lock.
const ONE_PIN: u64 = 1 << 32;
const PINS: u64 = 0x00ff_ffff * ONE_PIN;
const ONE_USE: u64 = 1 << 56;
const USES: u64 = 7 * ONE_USE;
const MOST_USES: u64 = 5 * ONE_USE;
const DIRTY: u64 = 1 << 60;
const NO_PAGE: u64 = u64::MAX;

pub(crate) type Shared<'a, P> = SharedGuard<'a, P, Page>;
pub(crate) type Exclusive<'a, P> = ExclusiveGuard<'a, P, Page>;

/// The page comes last, so that the other fields share a few cache lines with its header.
#[repr(C)]
pub(super) struct Buffer<P: Platform> {
    /// The state's word, unless it is the content lock's.
    own_word: Option<Box<P::Atomic>>,
    /// Changed only under the mapping lock of the page concerned, by the holder of the only pin.
    page_id: AtomicU64,
    footprint: P::Footprint,
    /// The cache lines that one visit touches.
    lines_visited: u32,
    /// The last page here whose image a shrunk run has put off.
    owes_image: AtomicU64,
    content: LwLock<P, Page>,
}

impl<P: Platform> Buffer<P> {
    pub(super) fn new(lines_visited: u32, shares_line: bool) -> Self {
        Self {
            own_word: (!shares_line).then(|| Box::new(P::Atomic::new(0))),
            page_id: AtomicU64::new(NO_PAGE),
            content: LwLock::new(events::BUFFER_CONTENT, Page::new()),
            footprint: P::Footprint::new(),
            lines_visited,
            owes_image: AtomicU64::new(NO_PAGE),
        }
    }

    #[inline]
    fn state(&self) -> &P::Atomic {
        self.own_word.as_deref().unwrap_or(self.content.word())
    }

    /// Pins it, and counts a use unless it is only for writing it out.
    pub(super) fn pin(&self, counts_as_use: bool) -> Pin<'_, P> {
        self.state().update(Acquire, |state| {
            let used = if counts_as_use && state & USES < MOST_USES { ONE_USE } else { 0 };
            state + ONE_PIN + used
        });
        Pin(self)
    }

    /// Fetches all that every visit reads: the header, and both ends of the page.
    #[inline]
    pub(super) fn prefetch(&self) {
        let start = std::ptr::from_ref(self).addr();
        (0..5).for_each(|line| P::prefetch(start + 64 * line));
        P::prefetch(start + size_of::<Self>() - 48);
    }

    /// Fetches the cache lines at these places in its page.
    #[inline]
    pub(super) fn prefetch_within(&self, places: [usize; 3]) {
        let page = std::ptr::from_ref(self).addr() + size_of::<Self>() - PAGE_SIZE;
        places.into_iter().for_each(|at| P::prefetch(page + at));
    }

    /// The clock hand passes: an idle buffer loses a use, and is taken once it has none.
    pub(super) fn sweep(&self) -> Swept<'_, P> {
        let state = self.state().load(Relaxed);
        if state & PINS != 0 {
            return Swept::Pinned;
        }
        let next = if state & USES == 0 { state + ONE_PIN } else { state - ONE_USE };
        match self.state().compare_exchange(state, next, Acquire, Relaxed) {
            Ok(_) if state & USES == 0 => Swept::Taken(Pin(self)),
            _ => Swept::Spared,
        }
    }

    /// Pins it if the hand would take it now.
    pub(super) fn pin_if_unused(&self) -> Option<Pin<'_, P>> {
        let state = Some(self.state().load(Relaxed)).filter(|state| state & (PINS | USES) == 0)?;
        self.state()
            .compare_exchange(state, state + ONE_PIN, Acquire, Relaxed)
            .ok()
            .map(|_| Pin(self))
    }

    pub(super) fn is_dirty(&self) -> bool {
        self.state().load(Acquire) & DIRTY != 0
    }

    pub(super) fn page_id(&self) -> Option<PageId> {
        Some(self.page_id.load(Acquire)).filter(|&packed| packed != NO_PAGE).map(PageId::unpack)
    }
}

pub(super) enum Swept<'a, P: Platform> {
    Taken(Pin<'a, P>),
    Spared,
    Pinned,
}

/// Keeps a page in its buffer. It must outlive the guards that it gives out.
pub(crate) struct Pin<'a, P: Platform>(pub(super) &'a Buffer<P>);

impl<'a, P: Platform> Pin<'a, P> {
    pub(crate) fn id(&self) -> PageId {
        self.0.page_id().expect("a pinned buffer keeps its page")
    }

    /// Notes that the page was changed without the image that was due. The caller has it locked.
    pub(crate) fn owe_image(&self) {
        self.0.owes_image.store(self.id().packed(), Relaxed);
    }

    /// Whether [`owe_image`](Self::owe_image) was called since the last time that this was.
    pub(crate) fn take_owed_image(&self) -> bool {
        let owed = self.0.owes_image.load(Relaxed);
        self.0.owes_image.store(NO_PAGE, Relaxed);
        owed == self.id().packed()
    }

    pub(crate) fn shared(&self) -> Shared<'a, P> {
        self.0.content.shared()
    }

    /// Declares the cache misses of a visit under the shared lock that read `extra` further lines.
    pub(crate) fn visited(&self, extra: u32) {
        self.0.footprint.read(self.0.lines_visited + extra);
    }

    pub(crate) fn exclusive(&self) -> Exclusive<'a, P> {
        let guard = self.0.content.exclusive();
        self.0.footprint.write(self.0.lines_visited);
        guard
    }

    /// The exclusive lock, if it is free and nobody else has the page pinned.
    pub(crate) fn try_cleanup(&self) -> Option<Exclusive<'a, P>> {
        let guard = self.0.content.try_exclusive().filter(|_| self.is_only_pin())?;
        self.0.footprint.write(self.0.lines_visited + guard.scan_lines());
        Some(guard)
    }

    /// The caller holds the content lock. For a logged change, this comes before the record, so
    /// that a checkpoint that starts after the record finds the page dirty.
    pub(crate) fn mark_dirty(&self) {
        if !self.0.is_dirty() {
            self.0.state().fetch_or(DIRTY, AcqRel);
        }
    }

    pub(crate) fn is_dirty(&self) -> bool {
        self.0.is_dirty()
    }

    pub(super) fn try_shared(&self) -> Option<Shared<'a, P>> {
        self.0.content.try_shared()
    }

    pub(super) fn mark_clean(&self) {
        self.0.state().fetch_and(!DIRTY, AcqRel);
    }

    pub(super) fn is_only_pin(&self) -> bool {
        self.0.state().load(Acquire) & PINS == ONE_PIN
    }

    /// Whether the buffer can be given another page: nobody else has it pinned, or has dirtied it.
    pub(super) fn is_replaceable(&self) -> bool {
        self.0.state().load(Acquire) & (PINS | DIRTY) == ONE_PIN
    }

    pub(super) fn set_page_id(&self, id: Option<PageId>) {
        self.0.page_id.store(id.map_or(NO_PAGE, PageId::packed), Release);
        // A new page starts with one use. Nobody else counts one while the buffer is unmapped.
        match id {
            Some(_) => self.0.state().fetch_add(ONE_USE, Relaxed),
            None => self.0.state().fetch_and(!USES, Relaxed),
        };
    }
}

impl<P: Platform> Drop for Pin<'_, P> {
    fn drop(&mut self) {
        self.0.state().fetch_sub(ONE_PIN, Release);
    }
}
