//! What the log's user tells it, and what the log tells its strategies.

use std::io;
use std::sync::Arc;

use flushlab_platform::{Bytes, Platform};
use flushlab_settings::{Section, SettingError, Settings};

use crate::Config;
use crate::counters::Tally;
use crate::lsn::Geometry;
use crate::planted::Planted;

/// How to open a [`Wal`](crate::Wal).
#[must_use]
pub struct Options {
    pub(crate) settings: Settings,
    pub(crate) buffer_pool: Bytes,
    pub(crate) backends_are_threads: bool,
    pub(crate) keep_segments: bool,
    pub(crate) active_siblings: Box<dyn Fn() -> u32 + Send + Sync>,
}

impl Options {
    /// Takes the values of [`Strategies::keys`](crate::Strategies::keys) from `settings`.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            buffer_pool: Bytes::mib(128),
            backends_are_threads: false,
            keep_segments: false,
            active_siblings: Box::new(|| 0),
        }
    }

    /// The size that `wal.buffers = auto` is derived from. The default is 128 MiB.
    pub fn buffer_pool(self, buffer_pool: Bytes) -> Self {
        Self { buffer_pool, ..self }
    }

    /// Says that every session, the WAL writer's too, is in one process, so that they can share
    /// mappings. By default each stands for a process.
    pub fn backends_are_threads(self, backends_are_threads: bool) -> Self {
        Self { backends_are_threads, ..self }
    }

    /// Never recycles or removes a segment, so that the whole log can be read back.
    pub fn keep_segments(self, keep_segments: bool) -> Self {
        Self { keep_segments, ..self }
    }

    /// Counts the active transactions other than the caller's, for `wal.commit_siblings`. It runs
    /// under the write lock, and only if there is a commit delay. By default there are none.
    pub fn active_siblings(self, count: impl Fn() -> u32 + Send + Sync + 'static) -> Self {
        Self { active_siblings: Box::new(count), ..self }
    }
}

/// What a strategy is opened with.
#[non_exhaustive]
pub struct Setup<'a, P: Platform> {
    /// The log's folder. A path without files ignores it.
    pub directory: P::Directory,
    /// All settings, from which the strategy reads its own keys.
    pub settings: &'a Settings,
    /// The `wal.*` settings.
    pub config: Config,
    /// Whether all sessions are in one process.
    pub backends_are_threads: bool,
    pub(crate) tally: Arc<Tally>,
    pub(crate) planted: Planted,
}

impl<'a, P: Platform> Setup<'a, P> {
    pub(crate) fn new(directory: P::Directory, settings: &'a Settings) -> Self {
        let (config, planted) = (Config::read(settings), Planted::read(settings));
        let tally = Arc::default();
        Self { directory, settings, config, backends_are_threads: false, tally, planted }
    }

    pub(crate) fn geometry(&self) -> Geometry {
        Geometry::new(self.config.segment_size).with(self.planted)
    }
}

pub(crate) fn refused(error: SettingError) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, error)
}
