//! The engine's wait events, under PostgreSQL 18's names.

use flushlab_platform::WaitClass::{Activity, Client, Io, Ipc, Lock, LwLock, Timeout};
use flushlab_platform::WaitEvent;

pub(crate) const BUFFER_CONTENT: WaitEvent = WaitEvent::new(LwLock, "BufferContent");
pub(crate) const BUFFER_MAPPING: WaitEvent = WaitEvent::new(LwLock, "BufferMapping");
pub(crate) const CHECKPOINTER_COMM: WaitEvent = WaitEvent::new(LwLock, "CheckpointerComm");
pub(crate) const FAST_PATH: WaitEvent = WaitEvent::new(LwLock, "LockFastPath");
pub(crate) const LOCK_MANAGER: WaitEvent = WaitEvent::new(LwLock, "LockManager");
pub(crate) const PROC_ARRAY: WaitEvent = WaitEvent::new(LwLock, "ProcArray");
pub(crate) const XID_GEN: WaitEvent = WaitEvent::new(LwLock, "XidGen");

pub(crate) const EXTEND: WaitEvent = WaitEvent::new(Lock, "extend");
pub(crate) const RELATION: WaitEvent = WaitEvent::new(Lock, "relation");
pub(crate) const TRANSACTION_ID: WaitEvent = WaitEvent::new(Lock, "transactionid");
pub(crate) const TUPLE: WaitEvent = WaitEvent::new(Lock, "tuple");

pub(crate) const CONTROL_FILE_READ: WaitEvent = WaitEvent::new(Io, "ControlFileRead");
pub(crate) const CONTROL_FILE_SYNC: WaitEvent = WaitEvent::new(Io, "ControlFileSyncUpdate");
pub(crate) const CONTROL_FILE_WRITE: WaitEvent = WaitEvent::new(Io, "ControlFileWriteUpdate");
pub(crate) const DATA_FILE_EXTEND: WaitEvent = WaitEvent::new(Io, "DataFileExtend");
pub(crate) const DATA_FILE_FLUSH: WaitEvent = WaitEvent::new(Io, "DataFileFlush");
pub const DATA_FILE_READ: WaitEvent = WaitEvent::new(Io, "DataFileRead");
pub const DATA_FILE_SYNC: WaitEvent = WaitEvent::new(Io, "DataFileSync");
pub const DATA_FILE_WRITE: WaitEvent = WaitEvent::new(Io, "DataFileWrite");

pub(crate) const PROC_ARRAY_GROUP: WaitEvent = WaitEvent::new(Ipc, "ProcarrayGroupUpdate");
pub(crate) const CHECKPOINT_DELAY_START: WaitEvent = WaitEvent::new(Ipc, "CheckpointDelayStart");
pub(crate) const CHECKPOINT_WRITE_DELAY: WaitEvent =
    WaitEvent::new(Timeout, "CheckpointWriteDelay");
pub const PG_SLEEP: WaitEvent = WaitEvent::new(Timeout, "PgSleep");
pub(crate) const VACUUM_DELAY: WaitEvent = WaitEvent::new(Timeout, "VacuumDelay");
pub(crate) const AUTOVACUUM_MAIN: WaitEvent = WaitEvent::new(Activity, "AutovacuumMain");
pub(crate) const BGWRITER_HIBERNATE: WaitEvent = WaitEvent::new(Activity, "BgwriterHibernate");
pub(crate) const BGWRITER_MAIN: WaitEvent = WaitEvent::new(Activity, "BgwriterMain");
pub(crate) const CHECKPOINTER_MAIN: WaitEvent = WaitEvent::new(Activity, "CheckpointerMain");
pub const CLIENT_READ: WaitEvent = WaitEvent::new(Client, "ClientRead");

/// Not PostgreSQL's: a client's thread waiting for a reply, and any thread waiting to start.
pub const IDLE: WaitEvent = WaitEvent::new(Activity, "Idle");
