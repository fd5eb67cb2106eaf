//! Writes with `O_DIRECT | O_DSYNC`, which go to the device without the page cache.
//!
//! Inserters keep filling the last page during its write, so the platform sends a copy of the ring's pages.
//! `O_DIRECT` alone is not durable: the device may cache the write, and new blocks need a commit.

use std::io;

use flushlab_platform::{Directory, File, OpenOptions, Platform, Source};

use crate::path::trial::{self, with_trial_file};
use crate::path::{FileWriter, IoPath, Medium, SegmentFiles};
use crate::{PAGE_SIZE, Setup};

pub(crate) struct Direct;

impl IoPath for Direct {
    fn name(&self) -> &str {
        "direct"
    }

    fn probe<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Vec<String>> {
        with_trial_file(setup, options(setup), |file| {
            file.write_at(0, Source::Slice(&trial::PAGE)).map(|()| Vec::new())
        })
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let (files, options) = (SegmentFiles::open(setup)?, options(setup));
        let medium = Medium::buffered(files.clone(), move || {
            Ok(FileWriter::new(&files, options, |_| Ok(())))
        });
        Ok(medium.granularity(granularity(setup)))
    }
}

fn options<P: Platform>(setup: &Setup<'_, P>) -> OpenOptions {
    OpenOptions::default().direct(true).data_sync(setup.config.fsync)
}

/// The least that a direct write can be. Where there is none, opening a segment will say why.
pub(super) fn granularity<P: Platform>(setup: &Setup<'_, P>) -> usize {
    setup.directory.direct_alignment().map_or(PAGE_SIZE, |block| block.min(PAGE_SIZE))
}
