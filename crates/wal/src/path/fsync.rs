//! Writes to the page cache, then `fsync`, which saves the timestamps too.

use std::io;

use flushlab_platform::{File, OpenOptions, Platform};

use crate::Setup;
use crate::path::{FileWriter, IoPath, Medium, SegmentFiles};

pub(crate) struct Fsync;

impl IoPath for Fsync {
    fn name(&self) -> &str {
        "fsync"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let files = SegmentFiles::open(setup)?;
        let options = OpenOptions::default();
        let medium = Medium::buffered(files.clone(), move || {
            Ok(FileWriter::new(&files, options, File::sync_all))
        });
        Ok(medium.granularity(8).overlapping_syncs())
    }
}
