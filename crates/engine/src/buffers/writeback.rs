//! Asking the kernel to write back what was just written, so that it doesn't pile up until a sync.

use std::io;

use flushlab_platform::{Bytes, Platform};

use super::Files;
use crate::page::PAGE_SIZE;
use crate::relation::PageId;

pub(crate) struct Writeback {
    /// In pages. 0 is never.
    batch: usize,
    pending: Vec<PageId>,
}

impl Writeback {
    /// Without `fsync` there is no sync to prepare for.
    pub(crate) fn new(flush_after: Bytes, fsync: bool) -> Self {
        let batch = if fsync { flush_after.0.div_ceil(PAGE_SIZE as u64) as usize } else { 0 };
        Self { batch, pending: Vec::new() }
    }

    /// Notes a page that was written. A full batch is sorted, and its neighbours go in one call.
    pub(crate) fn note<P: Platform>(&mut self, id: PageId, files: &Files<P>) -> io::Result<()> {
        if self.batch == 0 {
            return Ok(());
        }
        self.pending.push(id);
        if self.pending.len() < self.batch {
            return Ok(());
        }
        self.pending.sort_unstable();
        let follows = |a: &PageId, b: &PageId| a.relation == b.relation && a.block + 1 == b.block;
        for run in self.pending.chunk_by(follows) {
            files
                .start_writeback(run[0].relation, run[0].block..run[0].block + run.len() as u32)?;
        }
        self.pending.clear();
        Ok(())
    }
}
