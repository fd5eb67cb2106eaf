//! A backend's account of its own work, cut between transactions when the stage changes.

use std::sync::Arc;

use flushlab_platform::{Mark, Platform, Usage};

use super::commits::Commits;
use super::{Board, ByStage, Stage};
use crate::backend::Backend;
use crate::redo::ImageCounts;

/// What a backend has done.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub transactions: u64,
    pub commits: Commits,
    pub images: ImageCounts,
    pub hot_updates: u64,
    pub off_page_updates: u64,
    pub row_waits: u64,
    pub prunes: u64,
    pub index_splits: u64,
}

impl Counts {
    pub(super) fn named(self) -> [(&'static str, u64); 11] {
        [
            ("backend_transactions", self.transactions),
            ("page_images", self.images.count()),
            ("heap_images", self.images.heap.count),
            ("heap_image_bytes", self.images.heap.bytes),
            ("index_images", self.images.index.count),
            ("index_image_bytes", self.images.index.bytes),
            ("hot_updates", self.hot_updates),
            ("off_page_updates", self.off_page_updates),
            ("row_waits", self.row_waits),
            ("prunes", self.prunes),
            ("index_splits", self.index_splits),
        ]
    }
}

/// What a backend did and used in one stage.
#[derive(Default)]
pub(crate) struct Work {
    pub counts: Counts,
    pub usage: Usage,
}

pub(crate) struct Meter<P: Platform> {
    board: Arc<Board<P>>,
    stage: Stage,
    /// The thread's usage when the stage began.
    mark: Usage,
    work: ByStage<Work>,
    /// How many of the stage's page images the board has been told of.
    images_told: u64,
}

impl<P: Platform> Meter<P> {
    pub(crate) fn new(board: Arc<Board<P>>) -> Self {
        Self {
            stage: board.stage(),
            board,
            mark: P::usage(),
            work: ByStage::default(),
            images_told: 0,
        }
    }

    pub(crate) fn end_transaction(&mut self, backend: &mut Backend<'_, P>) {
        P::mark(Mark::TransactionEnds);
        backend.counts.transactions += 1;
        let images = backend.log.images.count();
        let told = std::mem::replace(&mut self.images_told, images);
        if images > told {
            self.board.recent.add_page_images(backend.slot, images - told);
        }
        if self.board.stage() != self.stage {
            self.cut(backend);
        }
    }

    pub(crate) fn finish(mut self, backend: &mut Backend<'_, P>) -> ByStage<Work> {
        self.cut(backend);
        self.work
    }

    fn cut(&mut self, backend: &mut Backend<'_, P>) {
        let images = std::mem::take(&mut backend.log.images);
        self.images_told = 0;
        let counts = Counts { images, ..std::mem::take(&mut backend.counts) };
        let earlier = std::mem::replace(&mut self.mark, P::usage());
        if let Some(work) = self.work.get(self.stage) {
            *work = Work { counts, usage: self.mark.since(&earlier) };
        }
        self.stage = self.board.stage();
    }
}
