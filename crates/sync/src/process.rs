//! What each process keeps for all of its locks, in the platform's word for the thread.

use flushlab_platform::Threads;

const INITIAL_SPINS: u32 = 100;
/// The spin count, or 0 until the first contended acquisition.
const SPINS: u32 = 0xffff;
const SEARCHES_QUEUE: u32 = 1 << 16;

/// Makes this thread search an [`LwLock`](crate::LwLock)'s queue from its head in order to leave
/// it, as PostgreSQL did before version 16. By default a thread knows its own place.
pub fn search_wait_lists<P: Threads>(searches: bool) {
    P::set_own_word(P::own_word() & SPINS | if searches { SEARCHES_QUEUE } else { 0 });
}

pub(crate) fn searches_wait_lists<P: Threads>() -> bool {
    P::own_word() & SEARCHES_QUEUE != 0
}

/// How many pauses this thread spins before it sleeps: PostgreSQL's `spins_per_delay`.
pub(crate) fn spin_limit<P: Threads>() -> u32 {
    Some(P::own_word() & SPINS).filter(|&spins| spins > 0).unwrap_or(INITIAL_SPINS)
}

pub(crate) fn set_spin_limit<P: Threads>(spins: u32) {
    P::set_own_word(P::own_word() & !SPINS | spins);
}
