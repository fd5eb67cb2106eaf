//! `exclusive`: every commit and abort takes the one control lock, as in PostgreSQL up to 10.

use std::io;

use flushlab_platform::Platform;

use super::{Locking, Pages, Setup, Update, Updater};

pub(crate) struct Exclusive;

impl Locking for Exclusive {
    fn name(&self) -> &str {
        "exclusive"
    }

    fn open<P: Platform>(&self, _: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        Ok(Box::new(Self))
    }
}

impl<P: Platform> Updater<P> for Exclusive {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        pages.apply(&mut pages.lock(update), update)
    }
}
