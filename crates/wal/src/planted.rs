//! Bugs that can be switched on, to show that a crash test would find them.
//!
//! They exist only with the feature `planted-bugs`, and no experiment can name their key. A test
//! sets it with `settings.set(&planted::keys(), "wal.planted_bug", name)`.

#![cfg_attr(not(feature = "planted-bugs"), allow(unreachable_pub, dead_code))]

use flushlab_settings::{Key, Section, Settings, choice, section};

choice! {
    /// A classic way to lose commits.
    pub enum Bug {
        /// The log as it should be.
        None = "none",
        /// A commit is acknowledged before its flush.
        EarlyAcknowledgement = "early-acknowledgement",
        /// Stores to persistent memory are not fenced.
        MissingFence = "missing-fence",
        /// A segment's new name is not synced.
        MissingDirectorySync = "missing-directory-sync",
        /// A sync that failed is tried again.
        RetriedSync = "retried-sync",
        /// Nothing ties a page or a record to its segment's present life.
        StaleRecord = "stale-record",
        /// Damage is taken for the end of the log.
        IgnoredMarks = "ignored-marks",
    }
}

section! {
    /// The one key.
    pub(crate) struct Choice in "wal" {
        /// The bug to plant.
        planted_bug: Bug = "none";
    }
}

/// The key `wal.planted_bug`.
pub fn keys() -> Vec<Key> {
    Choice::keys()
}

/// The bug of one log. Without the feature, every test of it compiles to nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Planted(Option<Bug>);

impl Planted {
    pub(crate) fn read(settings: &Settings) -> Self {
        Self(cfg!(feature = "planted-bugs").then(|| Choice::read(settings).planted_bug))
    }

    #[inline]
    pub(crate) fn is(self, bug: Bug) -> bool {
        cfg!(feature = "planted-bugs") && self.0 == Some(bug)
    }
}
