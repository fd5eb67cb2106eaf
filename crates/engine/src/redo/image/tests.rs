//! Images read back as they were taken, and damaged ones do no harm.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::*;
use crate::page::Tid;
use crate::page::heap::{Author, Origin, Shape};
use crate::redo::trial::sample_pages;
use crate::row::Row;

fn encoded(page: &Page, compressor: Option<Compressor>) -> Vec<u8> {
    let mut out = Vec::new();
    Imager::new(compressor).take(page).0.encode(&mut out);
    out
}

fn restored(encoded: &[u8]) -> Option<[u8; PAGE_SIZE]> {
    Image::decode(&mut Decoder(encoded))?.restore()
}

fn bytes(page: &Page) -> [u8; PAGE_SIZE] {
    let mut bytes = [0; PAGE_SIZE];
    page.read(0, &mut bytes);
    bytes
}

/// Its rows and their line pointers meet exactly.
fn page_without_hole() -> Box<Page> {
    let mut page = Page::zeroed();
    page.initialise(PAGE_SIZE - 24 - 100 * 36);
    for slot in 1..=100 {
        let (tid, row) =
            (Tid { block: 0, slot }, Row::from_bytes(&u64::from(slot).to_le_bytes(), 0));
        let shape = Shape { columns: 2, nulls: 0, has_text: false };
        page.add_version(tid, Author::of(flushlab_clog::Xid::FIRST), &row, shape, Origin::Insert);
    }
    assert!(page.hole().is_empty());
    page
}

#[test]
fn images_read_back_under_headers_of_postgresqls_sizes() {
    let pages = sample_pages().map(|(_, page)| page).into_iter().chain([page_without_hole()]);
    for page in pages {
        for compressor in COMPRESSORS {
            let encoded = encoded(&page, compressor);
            assert_eq!(restored(&encoded), Some(bytes(&page)), "{compressor:?}");
            let image = Image::decode(&mut Decoder(&encoded)).unwrap();
            let is_long = image.compressor.is_some() && !page.hole().is_empty();
            assert_eq!(encoded.len() - image.stored.len(), if is_long { 7 } else { 5 });
        }
    }
}

#[test]
fn noise_is_stored_plain_and_still_costs_the_attempt() {
    let (mut page, mut noise) = (page_without_hole(), [0; PAGE_SIZE - 16]);
    Xoshiro256PlusPlus::seed_from_u64(1).fill_bytes(&mut noise);
    page.write(16, &noise);
    for compressor in COMPRESSORS.into_iter().flatten() {
        let mut imager = Imager::new(Some(compressor));
        let (image, work) = imager.take(&page);
        assert_eq!((image.compressor, image.stored), (None, &bytes(&page)[..]));
        assert!(matches!(work, Some(Work::Compress { input: PAGE_SIZE, output: 6144.., .. })));
    }
}

/// The record's checksum catches damage first. This is the second line of defence.
#[test]
fn damaged_images_are_refused_or_give_one_page() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for compressor in COMPRESSORS {
        let (mut refused, mut accepted) = (0, 0);
        for (_, page) in sample_pages() {
            let intact = encoded(&page, compressor);
            for _ in 0..1500 {
                let mut damaged = intact.clone();
                // Headers, ours and the compressor's, are where the sizes are.
                let reach = if random.random() { 24 } else { damaged.len() };
                let at = random.random_range(0..reach);
                match random.random_range(0..4) {
                    0 => damaged[at] ^= 1 << random.random_range(0..8),
                    1 => damaged[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
                    2 => random.fill_bytes(&mut damaged[at..]),
                    _ => damaged[..2].copy_from_slice(&(at as u16).to_le_bytes()),
                }
                *if restored(&damaged).is_some() { &mut accepted } else { &mut refused } += 1;
            }
            assert!((0..intact.len()).all(|length| restored(&intact[..length]).is_none()));
        }
        assert!(refused > 500 && accepted > 0, "{compressor:?}: {refused} and {accepted}");
    }
}

#[test]
fn a_frame_that_holds_far_more_than_a_page_is_refused() {
    let bomb = zstd::bulk::compress(&vec![0; 16 << 20], 1).unwrap();
    let image = Image { hole: 0..0, compressor: Some(Compressor::Zstd), stored: &bomb };
    assert!(bomb.len() < PAGE_SIZE && image.restore().is_none());
}
