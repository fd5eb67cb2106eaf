//! The platform's conformance suite, on this host. Other systems refuse parts of it.

#![cfg(target_os = "linux")]

use std::path::Path;

use flushlab_native::{Host, Native, NativeDirectory, NativeRun};
use flushlab_platform::Volumes;
use flushlab_platform::conformance::{Backing, Runner};

struct InScratch(&'static str);

impl Runner<Native> for InScratch {
    fn run<T: Send + 'static>(
        &self,
        seed: u64,
        body: impl FnOnce(Volumes<NativeDirectory>) -> T + Send + 'static,
    ) -> Result<T, String> {
        NativeRun::new(Path::new(self.0)).seed(seed).run(body).map_err(|error| error.to_string())
    }

    fn backing(&self) -> Backing {
        match Host::inspect(Path::new(self.0)).unwrap().filesystem.as_deref() {
            Some("ext4" | "xfs" | "btrfs") => Backing::Device,
            Some("tmpfs") => Backing::Memory,
            _ => Backing::Unknown,
        }
    }
}

flushlab_platform::conformance_tests!(InScratch(env!("CARGO_TARGET_TMPDIR")));
