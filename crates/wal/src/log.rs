//! The state that all sessions share, and the part that each keeps for itself.

use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use flushlab_platform::Platform;
use flushlab_sync::{LwLock, SpinLock};

use crate::counters::Tally;
use crate::flights::Flights;
use crate::format::Format;
use crate::insert::Inserts;
use crate::path::{Segments, Window, Writer};
use crate::planted::Planted;
use crate::protocol::Committer;
use crate::retention::Distance;
use crate::ring::Ring;
use crate::writer::Latch;
use crate::{Config, Lsn, Options, SetAside};

/// Locks are taken in this order: an insert lock, the write lock, the segments' lock. The ring's
/// mapping lock comes after an insert lock, and is never held with the write lock.
pub(crate) struct Log<P: Platform> {
    pub(crate) config: Config,
    pub(crate) options: Options,
    pub(crate) format: Format,
    pub(crate) opened_at: Lsn,
    pub(crate) set_aside: Option<SetAside>,
    /// A copy of the status's `flushed`, for inserters' marks. PostgreSQL has no such thing, so it is
    /// not one of the platform's atomics, and costs no simulated time.
    pub(crate) durable: Padded<AtomicU64>,
    pub(crate) inserts: Inserts<P>,
    pub(crate) buffer: Buffer<P>,
    /// Held across the write, and across the sync unless that is one of the `flights`.
    pub(crate) write_lock: Padded<LwLock<P, Progress>>,
    pub(crate) status: Padded<SpinLock<P, Status>>,
    /// With `wal.atomic_positions`: the status's `flushed`, for those who need nothing else.
    pub(crate) flushed: Option<Padded<P::Atomic>>,
    pub(crate) flights: Flights<P>,
    /// What the [`Medium`](crate::path::Medium) says of itself.
    pub(crate) granularity: usize,
    pub(crate) pads: bool,
    pub(crate) overlaps: bool,
    pub(crate) committer: Box<dyn Committer<P>>,
    pub(crate) segments: Arc<dyn Segments>,
    pub(crate) distance: SpinLock<P, Distance>,
    pub(crate) writer_latch: Latch<P>,
    /// Every other use of the log reads these and hardly any writes them, so they stay in every
    /// cache. That is why they are not the platform's atomics, whose accesses are simulated.
    pub(crate) failure: OnceLock<(io::ErrorKind, String)>,
    pub(crate) newest_segment: AtomicU64,
    pub(crate) sessions: AtomicUsize,
    pub(crate) tally: Arc<Tally>,
    pub(crate) planted: Planted,
    /// Keeps a second opener from erasing the end of a live log.
    pub(crate) _claim: Box<dyn Send + Sync>,
}

impl<P: Platform> Log<P> {
    /// Fails if the log is poisoned.
    #[inline]
    pub(crate) fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |(kind, cause)| Err(stopped(*kind, cause)))
    }

    /// Stops the log for good. After a failed sync the kernel may have dropped the dirty pages, so
    /// a second try could succeed without having saved them.
    pub(crate) fn poison(&self, error: &io::Error) {
        self.failure.get_or_init(|| (error.kind(), error.to_string()));
    }

    /// What a record that is inserted now can say of the log. Without syncs that is nothing.
    pub(crate) fn durable(&self) -> Lsn {
        if self.config.fsync { Lsn(self.durable.load(Relaxed)) } else { Lsn::ZERO }
    }

    pub(crate) fn connect(&self) -> io::Result<Local<P>> {
        let channel = match &self.buffer {
            Buffer::Ring(ring, connect) => Channel::Ring(Arc::clone(ring), connect()?),
            Buffer::InPlace(connect) => Channel::InPlace(connect()?),
        };
        Ok(Local { channel, progress: Progress::at(self.opened_at), ring_page: None })
    }
}

#[cold]
fn stopped(kind: io::ErrorKind, cause: &str) -> io::Error {
    io::Error::new(kind, format!("the log is stopped by an earlier failure: {cause}"))
}

/// Makes one session's channel.
pub(crate) type Connect<T> = Box<dyn Fn() -> io::Result<Box<T>> + Send + Sync>;

/// Where inserters put their records.
pub(crate) enum Buffer<P: Platform> {
    Ring(Arc<Ring<P>>, Connect<dyn Writer>),
    InPlace(Connect<dyn Window>),
}

/// One session's way to the medium.
pub(crate) enum Channel<P: Platform> {
    Ring(Arc<Ring<P>>, Box<dyn Writer>),
    InPlace(Box<dyn Window>),
}

/// How far the log has left memory.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(crate) written: Lsn,
    pub(crate) flushed: Lsn,
    /// How many syncs have been started outside the write lock.
    pub(crate) flights: u64,
}

impl Progress {
    pub(crate) fn at(end: Lsn) -> Self {
        Self { written: end, flushed: end, flights: 0 }
    }
}

/// What can be learned without waiting for the write lock.
pub(crate) struct Status {
    /// A copy of the write lock's, except that only this one is told when a flight lands.
    pub(crate) progress: Progress,
    /// The log is worth writing up to here. Inserters raise it only when they cross a page.
    pub(crate) requested: Lsn,
    /// The end of the latest asynchronous commit.
    pub(crate) asynchronous: Lsn,
    pub(crate) writer_hibernates: bool,
    pub(crate) writer_must_stop: bool,
}

/// What a session knows without touching shared memory.
pub(crate) struct Local<P: Platform> {
    pub(crate) channel: Channel<P>,
    /// It may lag, which only costs a look at the shared copy.
    pub(crate) progress: Progress,
    /// The page that this session last found in the ring.
    pub(crate) ring_page: Option<Lsn>,
}

/// Keeps a hot lock off its neighbours' cache lines, and off the lines prefetched with them.
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
