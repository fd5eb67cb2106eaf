//! What the commit log's user tells it.

use flushlab_platform::Bytes;
use flushlab_settings::Settings;

use crate::Xid;

/// How to open a [`Clog`](crate::Clog).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub(crate) settings: Settings,
    /// The size that `clog.buffers = auto` is derived from. The default is 128 MiB.
    pub buffer_pool: Bytes,
    /// How many slots there are for [`Clog::session`](crate::Clog::session). The default is 100.
    pub sessions: usize,
    /// The id that will be assigned next. The default is [`Xid::FIRST`].
    pub next_xid: Xid,
    /// After a crash: the first id whose status no checkpoint is sure to have written, and which the
    /// caller will replay. Blank statuses before it are [`Damage`](crate::Damage). By default it is
    /// the first id on the page of `next_xid`.
    pub replay_from: Option<Xid>,
    /// Whether written statuses are made durable. The default is that they are.
    pub fsync: bool,
}

impl Options {
    /// Takes the values of [`Strategies::keys`](crate::Strategies::keys) from `settings`.
    pub fn new(settings: Settings) -> Self {
        let buffer_pool = Bytes::mib(128);
        Self {
            settings,
            buffer_pool,
            sessions: 100,
            next_xid: Xid::FIRST,
            replay_from: None,
            fsync: true,
        }
    }
}
