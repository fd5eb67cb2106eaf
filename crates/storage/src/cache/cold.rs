//! Copying to and from cached pages, which are mostly in no processor's cache.
//!
//! A page is warm if it was among the last few that were copied, as a log's last page is. A cold
//! page first costs the misses that finding it takes, and then its bytes come at memory's pace.
//!
//! Omitted: which processor touched the page last, and the socket whose memory holds it.

use crate::inode::Page;
use crate::{Host, InodeId, State, Storage, pages};

/// How many pages stay warm. They fill a small second-level cache. So few of even a shrunk table's
/// pages are among them that its reads are as cold as at full scale.
const WARM_PAGES: u32 = 64;

/// The count of pages copied, which serves as the clock of [`Page::copied_at`].
#[derive(Default)]
pub(crate) struct CopyClock(u32);

impl CopyClock {
    /// Notes a copy, and returns whether the page was cold.
    fn touch(&mut self, page: &mut Page) -> bool {
        self.0 = self.0.wrapping_add(1);
        let is_cold = page.copied_at == 0 || self.0.wrapping_sub(page.copied_at) > WARM_PAGES;
        page.copied_at = self.0;
        is_cold
    }
}

impl<H: Host> Storage<H> {
    /// Spends the time of copying `size` bytes at `offset` of a file. No other thread runs.
    pub(crate) fn charge_copy(&self, state: &mut State, id: InodeId, offset: u64, size: usize) {
        let (mut cold_pages, mut cold_bytes) = (0, 0);
        for piece in pages::pieces(offset, size) {
            if self.cache.cold_copies && state.copy_clock.touch(state.inodes[id].page(piece.page)) {
                cold_pages += 1;
                cold_bytes += piece.in_page.len();
            }
        }
        if cold_pages > 0 {
            H::run(H::memory_latency() * (cold_pages * self.cache.cold_page_misses));
            H::cold_copy(cold_bytes);
        }
        if cold_bytes < size {
            H::copy(size - cold_bytes);
        }
    }
}
