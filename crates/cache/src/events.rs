//! The wait events under which the caches book their time.

use flushlab_platform::WaitClass::LwLock;
use flushlab_platform::WaitEvent;

/// Waiting for the lock of a shared cache, or of one of its partitions. PostgreSQL has no such lock.
pub const CATALOG_CACHE: WaitEvent = WaitEvent::new(LwLock, "CatalogCache");
/// Waiting to read invalidations, or for their readers to finish.
pub const SINVAL_READ: WaitEvent = WaitEvent::new(LwLock, "SInvalRead");
/// Waiting for another sender of invalidations.
pub const SINVAL_WRITE: WaitEvent = WaitEvent::new(LwLock, "SInvalWrite");
