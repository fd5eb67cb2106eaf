//! `granular`: writers share the control lock with readers, and take turns on a lock for the page.
//!
//! It follows the "granular locking" patch of 2016, which was never merged. Transactions that end
//! together are mostly on one page, so they still queue, but no longer behind readers.

use std::io;

use flushlab_platform::Platform;
use flushlab_sync::LwLock;

use super::{Locking, Pages, Setup, Update, Updater};
use crate::events::XACT_BUFFER;

pub(crate) struct Granular;

impl Locking for Granular {
    fn name(&self) -> &str {
        "granular"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        let locks = (0..setup.buffers).map(|_| LwLock::new(XACT_BUFFER, ())).collect();
        Ok(Box::new(ContentLocks(locks)))
    }
}

/// One for each buffer.
struct ContentLocks<P: Platform>(Box<[LwLock<P, ()>]>);

impl<P: Platform> Updater<P> for ContentLocks<P> {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        let page = pages.share(update)?;
        let _content = self.0[page.buffer()].exclusive();
        page.apply();
        Ok(())
    }
}
