//! The wait events under which the commit log books its time. The names are PostgreSQL 18's.

use flushlab_platform::WaitClass::{Io, Ipc, LwLock};
use flushlab_platform::WaitEvent;

/// Waiting for the commit log's control lock, or a bank's. It was once `CLogControlLock`.
pub const XACT_SLRU: WaitEvent = WaitEvent::new(LwLock, "XactSLRU");
/// Waiting for another thread's I/O on a page of statuses, or for that page's content lock.
pub const XACT_BUFFER: WaitEvent = WaitEvent::new(LwLock, "XactBuffer");
/// Waiting for the control lock of the sub-transactions' parents.
pub const SUBTRANS_SLRU: WaitEvent = WaitEvent::new(LwLock, "SubtransSLRU");
/// Waiting for another thread's I/O on a page of parents.
pub const SUBTRANS_BUFFER: WaitEvent = WaitEvent::new(LwLock, "SubtransBuffer");
/// Sleeping while a group's leader sets this transaction's status.
pub const XACT_GROUP_UPDATE: WaitEvent = WaitEvent::new(Ipc, "XactGroupUpdate");
/// Reading a page.
pub const SLRU_READ: WaitEvent = WaitEvent::new(Io, "SlruRead");
/// Writing a page.
pub const SLRU_WRITE: WaitEvent = WaitEvent::new(Io, "SlruWrite");
/// Making written pages durable.
pub const SLRU_SYNC: WaitEvent = WaitEvent::new(Io, "SlruSync");
