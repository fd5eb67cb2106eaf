//! Writes to the page cache, then `fdatasync`: PostgreSQL's default on Linux.

use std::io;

use flushlab_platform::{File, OpenOptions, Platform};

use crate::Setup;
use crate::path::{FileWriter, IoPath, Medium, SegmentFiles};

pub(crate) struct Fdatasync;

impl IoPath for Fdatasync {
    fn name(&self) -> &str {
        "fdatasync"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let files = SegmentFiles::open(setup)?;
        let options = OpenOptions::default();
        let medium = Medium::buffered(files.clone(), move || {
            Ok(FileWriter::new(&files, options, File::sync_data))
        });
        Ok(medium.granularity(8).overlapping_syncs())
    }
}
