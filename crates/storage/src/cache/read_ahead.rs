//! Reading ahead of a sequential reader.
//!
//! The window opens at the second read in a row and doubles up to `read_ahead`. The next one is
//! asked for as the reader enters the last, so the device works while the reader does.
//!
//! Omitted: several streams in one file. Linux keeps one for each open handle.

use std::ops::Range;

use crate::pages::PAGE;
use crate::{Host, InodeId, Storage};

/// How a file has been read lately.
#[derive(Default)]
pub(crate) struct Stream {
    /// The byte after the last read.
    next: Option<u64>,
    /// The pages that were last asked for ahead.
    window: Range<u64>,
}

impl Stream {
    /// Notes a read, and returns the pages to ask for ahead of it.
    fn advance(&mut self, bytes: Range<u64>, largest: u64) -> Range<u64> {
        let end = bytes.end.div_ceil(PAGE as u64);
        if self.next.replace(bytes.end) != Some(bytes.start) {
            self.window = 0..0;
        } else if end > self.window.start {
            let own = end - bytes.start / PAGE as u64;
            let size = ((self.window.end - self.window.start).max(own) * 2).min(largest);
            let first = self.window.end.max(end);
            self.window = first..first + size;
            return self.window.clone();
        }
        0..0
    }
}

impl<H: Host> Storage<H> {
    /// Starts reading what follows `bytes`, if the file is being read in order. No other thread runs.
    pub(crate) fn read_ahead(&self, id: InodeId, bytes: Range<u64>) {
        let ahead = {
            let inode = &mut self.state().inodes[id];
            let ahead = inode.stream.advance(bytes, self.cache.read_ahead.0 / PAGE as u64);
            ahead.start..ahead.end.min(inode.page_count())
        };
        self.start_fetch(id, ahead, false);
    }
}
