//! Drawing from a sequence.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::Platform;

use crate::backend::Backend;
use crate::redo::Change;

/// One record sets so many values aside, which a crash then skips.
const PER_RECORD: i64 = 33;

impl<P: Platform> Backend<'_, P> {
    pub fn next_value(&mut self, sequence: usize) -> io::Result<i64> {
        let (database, author) = (self.database, self.author()?);
        let relation = database.config.schema.sequence(sequence);
        let pin = self.pin(relation.page(0))?;
        let mut page = pin.exclusive();
        let next = &database.maps.sequences[sequence];
        let value = Some(next.load(Relaxed)).filter(|&next| next != i64::MIN);
        let value = value.unwrap_or(page.sequence_limit());
        if value >= page.sequence_limit() {
            let change = Change::Sequence { limit: value.saturating_add(PER_RECORD) };
            self.log.change_one(author, &pin, &mut page, change)?;
        }
        next.store(value.saturating_add(1), Relaxed);
        Ok(value)
    }
}
