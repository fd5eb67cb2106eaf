//! A small file on which a path tries whether the machine can do what it needs.

use std::io;

use flushlab_platform::{Directory, File, OpenOptions, Platform, Source};

use crate::{PAGE_SIZE, Setup};

const NAME: &str = "trial.tmp";
pub(super) static PAGE: [u8; PAGE_SIZE] = [0; PAGE_SIZE];

/// Lends `attempt` a file of one page, made as a segment is and opened with `options`.
pub(super) fn with_trial_file<P: Platform, T>(
    setup: &Setup<'_, P>,
    options: OpenOptions,
    attempt: impl FnOnce(&P::File) -> io::Result<T>,
) -> io::Result<T> {
    let folder = &setup.directory;
    let file = folder.open(NAME, OpenOptions::default().create(true))?;
    let result = (file.write_at(0, Source::Slice(&PAGE)))
        .and_then(|()| file.sync_data())
        .and_then(|()| attempt(&folder.open(NAME, options)?));
    let removed = folder.remove(NAME);
    result.and_then(|value| removed.map(|()| value))
}
