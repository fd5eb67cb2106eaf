//! The ring of invalidation messages, which every backend reads at its own pace.
//!
//! A sender never waits for a reader. One that is half a ring behind is asked to catch up. One whose
//! unread messages are about to be overwritten is marked as overrun, and must drop its whole cache.
//!
//! Unlike PostgreSQL, a sender signals all laggards itself, where there each passes the signal on.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use flushlab_platform::{Atomic, Footprint, Threads};
use flushlab_sync::LwLock;

use crate::{Key, events};

/// PostgreSQL's messages take 16 bytes.
const MESSAGES_PER_LINE: u64 = 4;
/// The readers are looked over this often in each turn of the ring.
const SURVEYS_PER_TURN: u64 = 16;

pub(super) struct Ring<P: Threads> {
    /// Message `n` is at `n` modulo the length.
    messages: Box<[AtomicU64]>,
    message_lines: P::Footprint,
    /// The number of the next message.
    end: P::Atomic,
    /// Holds how far `end` may go before the readers must be looked over again.
    sending: LwLock<P, u64>,
    /// Shared by readers, since each changes only its own state. A survey holds it alone.
    reading: LwLock<P, ()>,
    readers: Box<[Reader<P>]>,
}

#[repr(align(128))]
struct Reader<P: Threads> {
    /// Tested before every statement. While it is clear its line stays in the reader's cache, so it
    /// is a plain atomic, and `line` stands for the misses when it changes.
    has_news: AtomicBool,
    line: P::Footprint,
    next: AtomicU64,
    is_signalled: AtomicBool,
    /// Also set while the slot has no session, so that surveys pass it over.
    is_overrun: AtomicBool,
}

pub(super) enum Received {
    Nothing,
    Messages,
    Overrun,
}

impl<P: Threads> Ring<P> {
    pub(super) fn new(size: usize, readers: usize) -> Self {
        let reader = |_| Reader {
            has_news: AtomicBool::new(false),
            line: P::Footprint::new(),
            next: AtomicU64::new(0),
            is_signalled: AtomicBool::new(false),
            is_overrun: AtomicBool::new(false),
        };
        Self {
            messages: (0..size).map(|_| AtomicU64::new(0)).collect(),
            message_lines: P::Footprint::new(),
            end: P::Atomic::new(0),
            sending: LwLock::new(events::SINVAL_WRITE, 0),
            reading: LwLock::new(events::SINVAL_READ, ()),
            readers: (0..readers).map(reader).collect(),
        }
    }

    pub(super) fn send(&self, keys: &[Key], catch_up: &dyn Fn(usize)) {
        let stride = self.size() / SURVEYS_PER_TURN;
        for batch in keys.chunks(stride as usize) {
            let mut surveyed_to = self.sending.exclusive();
            let start = self.end.load(Relaxed);
            let end = start + batch.len() as u64;
            let laggards =
                if end > *surveyed_to { self.survey(end, &mut surveyed_to) } else { vec![] };
            (start..).zip(batch).for_each(|(number, key)| self.at(number).store(key.0, Relaxed));
            self.message_lines.write((end - start).div_ceil(MESSAGES_PER_LINE) as u32);
            self.end.store(end, SeqCst);
            for reader in &self.readers {
                // The stores don't wait for one another, so their misses are left to the readers.
                reader.line.write(0);
                reader.has_news.store(true, SeqCst);
            }
            drop(surveyed_to);
            laggards.into_iter().for_each(catch_up);
        }
    }

    /// Makes room for the messages before `end`, and returns the readers to be signalled.
    fn survey(&self, end: u64, surveyed_to: &mut u64) -> Vec<usize> {
        let _no_reader_moves = self.reading.exclusive();
        let mut laggards = Vec::new();
        *surveyed_to = end + self.size() / SURVEYS_PER_TURN;
        for (slot, reader) in self.readers.iter().enumerate() {
            let next = reader.next.load(Relaxed);
            if reader.is_overrun.load(Relaxed) || end - next > self.size() {
                reader.is_overrun.store(true, Relaxed);
                continue;
            }
            *surveyed_to = (*surveyed_to).min(next + self.size());
            if end - next > self.size() / 2 && !reader.is_signalled.swap(true, Relaxed) {
                laggards.push(slot);
            }
        }
        laggards
    }

    /// Appends the messages that `slot` has not read to `keys`.
    #[inline]
    pub(super) fn receive(&self, slot: usize, keys: &mut Vec<Key>) -> Received {
        let reader = &self.readers[slot];
        if reader.has_news.load(SeqCst) { self.read(reader, keys) } else { Received::Nothing }
    }

    #[cold]
    fn read(&self, reader: &Reader<P>, keys: &mut Vec<Key>) -> Received {
        let _no_survey = self.reading.shared();
        // Cleared before `end` is read, so a message that comes in between sets it again.
        reader.line.write(1);
        reader.has_news.store(false, SeqCst);
        let end = self.end.load(SeqCst);
        let start = reader.next.swap(end, Relaxed);
        reader.is_signalled.store(false, Relaxed);
        if reader.is_overrun.swap(false, Relaxed) {
            return Received::Overrun;
        }
        self.message_lines.read((end - start).div_ceil(MESSAGES_PER_LINE) as u32);
        keys.extend((start..end).map(|number| Key(self.at(number).load(Relaxed))));
        Received::Messages
    }

    pub(super) fn leave(&self, slot: usize) {
        self.readers[slot].is_overrun.store(true, Relaxed);
    }

    /// Skips all that was sent since `slot` left. Its cache must be empty.
    pub(super) fn rejoin(&self, slot: usize) {
        self.read(&self.readers[slot], &mut Vec::new());
    }

    fn size(&self) -> u64 {
        self.messages.len() as u64
    }

    fn at(&self, number: u64) -> &AtomicU64 {
        &self.messages[(number % self.size()) as usize]
    }
}
