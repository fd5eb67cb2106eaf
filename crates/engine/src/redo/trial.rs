//! Compressing one of pgbench's pages outside a run, so that it can be timed.

use flushlab_platform::{Compressor, Work};

use super::image::Imager;
use crate::config::{Filler, Tables};
use crate::page::Page;
use crate::relation::Relation;
use crate::schema::{Schema, pgbench};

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
    let heap = |schema: &Schema| schema.table(0).relation;
    let index = |schema: &Schema| schema.table(0).indexes[0].relation;
    let sample = |name, relation: fn(&Schema) -> Relation, filler| {
        let tables = pgbench::tables(&Tables { scale: 10, filler, ..Tables::default() });
        let schema = Schema::plain(tables);
        schema.load().expect("pgbench's rows suit its tables");
        let relation = relation(&schema);
        let mut page = Page::zeroed();
        schema.generate(relation.page(schema.initial_pages(relation) / 2), &mut page);
        (name, page)
    };
    [
        sample("heap page", heap, Filler::Blank),
        sample("index leaf", index, Filler::Blank),
        sample("random-hex heap page", heap, Filler::RandomHex),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Simulated results hang on these sizes. A host or a library's version that gives others must not pass unseen.
    #[test]
    fn every_host_compresses_alike() {
        let sizes: Vec<_> = CompressionTrial::all().iter_mut().map(|trial| trial.run().1).collect();
        assert_eq!(sizes, [777, 3808, 6057, 853, 4174, 6241, 460, 2044, 3518]);
    }
}
