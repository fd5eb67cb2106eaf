//! Other systems have no ring, so the type has no value.

use std::io;
use std::ops::Range;
use std::path::Path;

use flushlab_platform::sealed::Sealed;
use flushlab_platform::{IoQueue, IoRing, QueueOptions, RingOptions, Source};

use crate::{NativeFile, os};

pub(crate) fn open_queue(_: NativeFile, _: QueueOptions) -> io::Result<Box<dyn IoQueue>> {
    Err(os::unsupported("io_uring needs Linux"))
}

/// An io_uring of [`Native`](crate::Native), which needs Linux.
#[derive(Debug)]
pub enum NativeRing {}

impl NativeRing {
    pub(crate) fn new(_: &Path, _: RingOptions) -> io::Result<Self> {
        Err(os::unsupported("io_uring needs Linux"))
    }
}

impl Sealed for NativeRing {}

impl IoRing for NativeRing {
    type File = NativeFile;

    fn stage(&mut self, _: usize, _: Source<'_>) {
        match *self {}
    }

    fn write(&mut self, _: &NativeFile, _: u64, _: Range<usize>, _: bool) -> io::Result<usize> {
        match *self {}
    }

    fn sync_data(&mut self, _: &NativeFile) -> io::Result<()> {
        match *self {}
    }
}
