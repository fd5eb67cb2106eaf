//! What the fuzz targets need of this crate's private parts.

use super::codec::Decoder;
use super::image::{COMPRESSORS, Image, Imager};
use super::trial::sample_pages;
use crate::page::PAGE_SIZE;

/// Each kind of page, stored by each compressor.
pub fn sample_images() -> Vec<Vec<u8>> {
    let mut images = Vec::new();
    for (_, page) in sample_pages() {
        for compressor in COMPRESSORS {
            let mut stored = Vec::new();
            Imager::new(compressor).take(&page).0.encode(&mut stored);
            images.push(stored);
        }
    }
    images
}

/// The page in a stored image, unless it is damaged.
pub fn restore_image(stored: &[u8]) -> Option<[u8; PAGE_SIZE]> {
    Image::decode(&mut Decoder(stored))?.restore()
}
