//! The wait events under which the log books its time. The names are PostgreSQL 18's, except where
//! it has none.

use flushlab_platform::WaitClass::{Activity, Io, LwLock, Timeout};
use flushlab_platform::WaitEvent;

/// Waiting for an insert lock, or for its holder's copy to finish.
pub const INSERT_LOCK: WaitEvent = WaitEvent::new(LwLock, "WALInsert");
/// Waiting for another thread's write and sync.
pub const WRITE_LOCK: WaitEvent = WaitEvent::new(LwLock, "WALWrite");
/// Waiting to replace a page of the ring.
pub const BUFFER_MAPPING_LOCK: WaitEvent = WaitEvent::new(LwLock, "WALBufMapping");
/// Waiting while another thread puts a segment file in place.
pub const SEGMENTS_LOCK: WaitEvent = WaitEvent::new(LwLock, "ControlFile");
/// Waiting while another thread maps a segment for all. PostgreSQL has no such lock.
pub const SHARED_MAPPING_LOCK: WaitEvent = WaitEvent::new(LwLock, "WALSegmentMapping");
/// Writing pages of the log.
pub const WRITE: WaitEvent = WaitEvent::new(Io, "WalWrite");
/// Making the log durable.
pub const SYNC: WaitEvent = WaitEvent::new(Io, "WalSync");
/// Reading the log back.
pub const READ: WaitEvent = WaitEvent::new(Io, "WalRead");
/// Filling a new segment with zeros.
pub const INIT_WRITE: WaitEvent = WaitEvent::new(Io, "WalInitWrite");
/// Making a new segment, or a segment's new name, durable.
pub const INIT_SYNC: WaitEvent = WaitEvent::new(Io, "WalInitSync");
/// A leader waiting for more commits to join it, as for `wal.commit_delay`. PostgreSQL 18 shows a blank.
pub const COMMIT_DELAY: WaitEvent = WaitEvent::new(Timeout, "CommitDelay");
/// The WAL writer between two rounds.
pub const WRITER_IDLE: WaitEvent = WaitEvent::new(Activity, "WalWriterMain");
