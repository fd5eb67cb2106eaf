//! One cache line's state.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use flushlab_platform::Nanos;

use crate::Cpu;

/// Sharers are exact on machines of up to 256 cores.
const CORE_WORDS: usize = 4;

/// It starts in no cache.
///
/// The fields are atomic only so that real code may hold a line in a `Sync` type. One host thread
/// uses them.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Line {
    /// The end of the last transfer, or the last hit if that is later.
    busy_until: AtomicU64,
    /// The holders' last-level caches, modulo 64.
    l3s: AtomicU64,
    /// The holders' sockets. Empty until the first touch.
    sockets: AtomicU32,
    home: AtomicU8,
    is_modified: AtomicBool,
    is_exclusive: AtomicBool,
    is_watched: AtomicBool,
    cores: [AtomicU64; CORE_WORDS],
}

impl Line {
    /// Notes that a thread spins on the line, or that none does any more.
    #[inline]
    pub fn set_watched(&self, is_watched: bool) {
        self.is_watched.store(is_watched, Relaxed);
    }

    /// Whether a thread may be spinning on the line.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }

    /// A bit for each socket that has a copy.
    #[inline]
    pub(crate) fn sockets(&self) -> u32 {
        self.sockets.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_in_core_of(&self, cpu: Cpu) -> bool {
        (self.core_word(cpu).load(Relaxed) & core_bit(cpu) != 0) & self.is_in_l3_of(cpu)
    }

    #[inline]
    pub(crate) fn is_in_l3_of(&self, cpu: Cpu) -> bool {
        (self.l3s.load(Relaxed) & l3_bit(cpu) != 0) & (self.sockets() & socket_bit(cpu) != 0)
    }

    #[inline]
    pub(crate) fn is_only_in_l3_of(&self, cpu: Cpu) -> bool {
        (self.l3s.load(Relaxed) == l3_bit(cpu)) & (self.sockets() == socket_bit(cpu))
    }

    /// Whether only one core has a copy.
    #[inline]
    pub(crate) fn is_exclusive(&self) -> bool {
        self.is_exclusive.load(Relaxed)
    }

    /// Gives `cpu`'s core the only copy.
    #[inline]
    pub(crate) fn set_owner(&self, cpu: Cpu) {
        self.cores.iter().for_each(|word| word.store(0, Relaxed));
        self.core_word(cpu).store(core_bit(cpu), Relaxed);
        self.l3s.store(l3_bit(cpu), Relaxed);
        self.sockets.store(socket_bit(cpu), Relaxed);
        self.is_exclusive.store(true, Relaxed);
    }

    /// Gives `cpu`'s core one more copy.
    #[inline]
    pub(crate) fn add_sharer(&self, cpu: Cpu) {
        let word = self.core_word(cpu);
        word.store(word.load(Relaxed) | core_bit(cpu), Relaxed);
        self.l3s.store(self.l3s.load(Relaxed) | l3_bit(cpu), Relaxed);
        self.sockets.store(self.sockets() | socket_bit(cpu), Relaxed);
        self.is_exclusive.store(false, Relaxed);
        self.set_modified(false);
    }

    #[inline]
    fn core_word(&self, cpu: Cpu) -> &AtomicU64 {
        &self.cores[cpu.core() as usize / 64 % CORE_WORDS]
    }

    #[inline]
    pub(crate) fn busy_until(&self) -> Nanos {
        Nanos(self.busy_until.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_busy_until(&self, time: Nanos) {
        self.busy_until.store(time.0, Relaxed);
    }

    /// The socket that has its memory.
    #[inline]
    pub(crate) fn home(&self) -> u8 {
        self.home.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_home(&self, socket: u8) {
        self.home.store(socket, Relaxed);
    }

    #[inline]
    pub(crate) fn is_modified(&self) -> bool {
        self.is_modified.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_modified(&self, is_modified: bool) {
        self.is_modified.store(is_modified, Relaxed);
    }
}

#[inline]
fn core_bit(cpu: Cpu) -> u64 {
    1 << (cpu.core() % 64)
}

#[inline]
fn l3_bit(cpu: Cpu) -> u64 {
    1 << (cpu.l3() % 64)
}

#[inline]
fn socket_bit(cpu: Cpu) -> u32 {
    1 << (cpu.socket() % 32)
}
