//! Locking strategies: how transactions that end together get their statuses onto the page.
//!
//! Implement [`Locking`] and pass it to [`Strategies::register`](crate::Strategies::register). A
//! strategy is made from the steps of [`Pages`], which keep the pages correct. Readers are the same
//! under every strategy: they hold the control lock shared.

mod atomic;
mod banked;
mod exclusive;
mod granular;
mod group_update;
mod pages;

use std::io;

pub(crate) use atomic::Atomic;
pub(crate) use banked::Banked;
pub(crate) use exclusive::Exclusive;
use flushlab_platform::Platform;
use flushlab_settings::{Key, SettingError, Settings};
pub(crate) use granular::Granular;
pub(crate) use group_update::GroupUpdate;
pub use pages::{ControlLock, Pages, SharedPage};
use smallvec::SmallVec;

use crate::{Status, Xid};

/// A value of `clog.locking`.
pub trait Locking: Send + Sync + 'static {
    /// What users call it.
    fn name(&self) -> &str;

    /// Its own keys. An outside crate puts them under `ext.NAME`.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Refuses settings that it cannot run with. It is asked only when it is the chosen strategy.
    fn check(&self, _settings: &Settings) -> Result<(), SettingError> {
        Ok(())
    }

    /// Whether every 16 buffers have a control lock of their own. Otherwise there is one for all.
    fn is_banked(&self) -> bool {
        false
    }

    /// Makes the state that one commit log's sessions share.
    fn open<P: Platform>(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>>;
}

/// A locking strategy at work on one commit log.
pub trait Updater<P: Platform>: Send + Sync {
    /// Returns once `update` has been applied, by this thread or by another.
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()>;
}

/// What a strategy is opened with.
#[non_exhaustive]
pub struct Setup<'a> {
    /// All settings, from which the strategy reads its own keys.
    pub settings: &'a Settings,
    /// Every [`Update::session`] is below this.
    pub sessions: usize,
    /// Every [`SharedPage::buffer`] is below this.
    pub buffers: usize,
}

/// The statuses that one transaction sets on one page.
#[derive(Clone, Debug)]
pub struct Update {
    pub(crate) page: u32,
    /// The root of the tree, if it is on this page.
    pub(crate) xid: Option<Xid>,
    pub(crate) subxids: SmallVec<[Xid; 8]>,
    pub(crate) status: Status,
    pub(crate) async_lsn: Option<u64>,
    pub(crate) session: usize,
    pub(crate) is_whole: bool,
}

impl Update {
    /// The page's number.
    pub fn page(&self) -> u32 {
        self.page
    }

    /// The slot of the session that asks for it. A session has one update at a time.
    pub fn session(&self) -> usize {
        self.session
    }

    /// How many sub-transactions it sets.
    pub fn subtransactions(&self) -> usize {
        self.subxids.len()
    }

    /// Whether it ends a top-level transaction whose whole tree is on this page.
    pub fn is_whole_transaction(&self) -> bool {
        self.is_whole
    }
}
