//! No other processor's instructions are known, so the type has no value.

use std::io;
use std::sync::atomic::AtomicU64;

use flushlab_platform::LineFlush;

#[derive(Debug)]
pub(super) enum Instructions {}

impl Instructions {
    pub(super) fn choose(_: Option<LineFlush>) -> io::Result<Self> {
        Err(crate::os::unsupported("persistent memory needs an x86-64 processor"))
    }

    pub(super) fn stream(&self, _: &AtomicU64, _: u64) {
        match *self {}
    }

    pub(super) fn write_back(&self, _: &[AtomicU64]) {
        match *self {}
    }

    pub(super) fn fence(&self) {
        match *self {}
    }
}
