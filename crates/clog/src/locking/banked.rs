//! `banked`: a control lock for every 16 buffers, and group update, as in PostgreSQL 17.
//!
//! Scans stay short however many buffers there are, and readers of old pages mostly keep out of the
//! committers' way. The committers themselves still meet, since their ids share a page.

use std::io;

use flushlab_platform::Platform;
use flushlab_settings::Key;

use super::{GroupUpdate, Locking, Setup, Updater};

pub(crate) struct Banked;

impl Locking for Banked {
    fn name(&self) -> &str {
        "banked"
    }

    fn keys(&self) -> Vec<Key> {
        GroupUpdate.keys()
    }

    fn is_banked(&self) -> bool {
        true
    }

    fn open<P: Platform>(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        GroupUpdate.open(setup)
    }
}
