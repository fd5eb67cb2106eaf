//! Writes with `O_DSYNC`. Each is durable when it returns, so a sync has nothing left to do.

use std::io;

use flushlab_platform::{OpenOptions, Platform};

use crate::Setup;
use crate::path::{FileWriter, IoPath, Medium, SegmentFiles};

pub(crate) struct OpenDatasync;

impl IoPath for OpenDatasync {
    fn name(&self) -> &str {
        "open-datasync"
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let files = SegmentFiles::open(setup)?;
        let options = OpenOptions::default().data_sync(setup.config.fsync);
        let medium = Medium::buffered(files.clone(), move || {
            Ok(FileWriter::new(&files, options, |_| Ok(())))
        });
        Ok(medium.granularity(8))
    }
}
