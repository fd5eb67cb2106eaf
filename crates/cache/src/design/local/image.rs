//! The entries that every backend holds at a warm start, kept once on the host.
//!
//! A hundred warm caches of 400,000 tables have 240 million entries. So backends inherit them from
//! one image, as forked processes inherit pages, and copy only those that they use. Each backend
//! is accounted the full size.

use flushlab_platform::Bytes;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::design::Setup;
use crate::{Entry, Key};

/// The most useful entries come first.
pub(super) struct Image {
    entries: IndexMap<Key, Entry, FxBuildHasher>,
    bytes: Bytes,
}

impl Image {
    pub(super) fn new(setup: &Setup<'_>) -> Self {
        let mut image = Self { entries: IndexMap::default(), bytes: Bytes::ZERO };
        for entry in setup.warm.iter().map(|&key| setup.catalog.entry(key)) {
            if image.bytes.0 + entry.size().0 > setup.config.byte_limit() {
                break;
            }
            if image.entries.insert(entry.key(), entry).is_none() {
                image.bytes += entry.size();
            }
        }
        image
    }
}

/// The part of the image that one backend holds and has not used yet.
pub(super) struct Inheritance<'a> {
    image: &'a Image,
    /// It holds the entries before this one, except those that were taken.
    end: usize,
    taken: FxHashSet<usize>,
    pub(super) bytes: Bytes,
}

impl<'a> Inheritance<'a> {
    pub(super) fn all(image: &'a Image) -> Self {
        Self { end: image.entries.len(), bytes: image.bytes, ..Self::none(image) }
    }

    pub(super) fn none(image: &'a Image) -> Self {
        Self { image, end: 0, taken: FxHashSet::default(), bytes: Bytes::ZERO }
    }

    pub(super) fn take(&mut self, key: Key) -> Option<Entry> {
        let (index, _, &entry) = self.image.entries.get_full(&key)?;
        (index < self.end && self.taken.insert(index)).then(|| {
            self.bytes -= entry.size();
            entry
        })
    }

    /// Gives up the least useful entry. Returns whether there was one.
    pub(super) fn drop_last(&mut self) -> bool {
        while self.end > 0 {
            self.end -= 1;
            if !self.taken.remove(&self.end) {
                self.bytes -= self.image.entries[self.end].size();
                return true;
            }
        }
        false
    }

    pub(super) fn clear(&mut self) {
        *self = Self::none(self.image);
    }
}
