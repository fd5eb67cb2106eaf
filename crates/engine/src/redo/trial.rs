//! Compressing one of pgbench's pages outside a run, so that it can be timed.

use flushlab_platform::{Compressor, Work};

use super::image::Imager;
use crate::config::{Filler, Tables};
use crate::page::Page;
use crate::relation::{Relation, Table};
use crate::schema::Schema;

/// One compressor with one page. The machine's `hardware.cpu.*_cycles` come from timing these.
pub struct CompressionTrial {
    compressor: Compressor,
    page_name: &'static str,
    page: Box<Page>,
    imager: Imager,
}

impl CompressionTrial {
    /// Each compressor with a page of accounts, a leaf of their index, and accounts with random
    /// fillers, in that order.
    pub fn all() -> Vec<Self> {
        let with = |compressor| {
            sample_pages().map(|(page_name, page)| Self {
                compressor,
                page_name,
                page,
                imager: Imager::new(Some(compressor)),
            })
        };
        [Compressor::Pglz, Compressor::Lz4, Compressor::Zstd].into_iter().flat_map(with).collect()
    }

    /// What compresses.
    pub fn compressor(&self) -> Compressor {
        self.compressor
    }

    /// What is compressed.
    pub fn page_name(&self) -> &'static str {
        self.page_name
    }

    /// Takes the page's image as a backend does. Returns the bytes that went in and that came out.
    pub fn run(&mut self) -> (usize, usize) {
        match self.imager.take(&self.page) {
            (_, Some(Work::Compress { input, output, .. })) => (input, output),
            _ => unreachable!("a trial has a compressor"),
        }
    }
}

/// Pages from the middle of freshly loaded tables at scale 10.
pub(super) fn sample_pages() -> [(&'static str, Box<Page>); 3] {
    let sample = |name, relation: Relation, filler| {
        let schema = Schema::new(&Tables { scale: 10, filler, ..Tables::default() }, false, 1);
        let mut page = Page::zeroed();
        schema.generate(relation.page(schema.initial_pages(relation) / 2), &mut page);
        (name, page)
    };
    [
        sample("heap page", Relation::Heap(Table::Accounts), Filler::Blank),
        sample("index leaf", Relation::Index(Table::Accounts), Filler::Blank),
        sample("random-hex heap page", Relation::Heap(Table::Accounts), Filler::RandomHex),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Simulated results hang on these sizes. A host or a library's version that gives others must not pass unseen.
    #[test]
    fn every_host_compresses_alike() {
        let sizes: Vec<_> = CompressionTrial::all().iter_mut().map(|trial| trial.run().1).collect();
        assert_eq!(sizes, [774, 3798, 6057, 851, 4179, 6239, 460, 2032, 3517]);
    }
}
