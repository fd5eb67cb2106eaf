//! Commit protocols: who flushes, how far, and who waits meanwhile.
//!
//! Implement [`CommitProtocol`] and pass it to
//! [`Strategies::register_protocol`](crate::Strategies::register_protocol). A protocol is made from
//! the steps of a [`Flusher`]. Those keep the log correct, so a protocol can only be slow or fast.

mod group;
mod pipelined;
mod serial;

use std::io;

use flushlab_platform::Platform;
use flushlab_settings::{Key, SettingError, Settings};
pub(crate) use group::Group;
pub(crate) use pipelined::Pipelined;
pub(crate) use serial::Serial;

pub use crate::flush::{Copied, Flusher, WriteLock};
use crate::{Lsn, Setup};

/// A value of `wal.commit_protocol`.
pub trait CommitProtocol: Send + Sync + 'static {
    /// What users call it.
    fn name(&self) -> &str;

    /// Its own keys. An outside crate puts them under `ext.NAME`.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Refuses settings that it cannot run with. It is asked only when it is the chosen protocol.
    fn check(&self, _settings: &Settings) -> Result<(), SettingError> {
        Ok(())
    }

    /// Makes the state that one log's sessions share.
    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Box<dyn Committer<P>>>;
}

/// A commit protocol at work on one log.
pub trait Committer<P: Platform>: Send + Sync {
    /// Returns once the log is durable up to `end`, or up to its own end if that is earlier. The
    /// log checks the result before it acknowledges anything.
    fn flush(&self, flusher: &mut Flusher<'_, P>, end: Lsn) -> io::Result<()>;
}
