//! `atomic`: writers share the control lock with readers, and set their bits by compare-and-swap.
//!
//! It follows the "no content lock" patch of 2016, which was never merged.

use std::io;

use flushlab_platform::Platform;

use super::{Locking, Pages, Setup, Update, Updater};

pub(crate) struct Atomic;

impl Locking for Atomic {
    fn name(&self) -> &str {
        "atomic"
    }

    fn open<P: Platform>(&self, _: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        Ok(Box::new(Self))
    }
}

impl<P: Platform> Updater<P> for Atomic {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        pages.share(update)?.apply();
        Ok(())
    }
}
