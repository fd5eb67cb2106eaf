//! A WAL path that starts writeback as soon as pages are written, so that the sync has less to wait for.
//!
//! `cargo run --release -- run eager.toml` sweeps it in the simulator; add `--on native` for this host.

use std::io;
use std::ops::Range;
use std::process::ExitCode;

use flushlab::platform::{File, OpenOptions, Platform, Source};
use flushlab::settings::{Bytes, Key, Section, section};
use flushlab::wal::path::{FileWriter, IoPath, Medium, SegmentFiles, Writer};
use flushlab::wal::{Lsn, Setup};

fn main() -> ExitCode {
    let mut registry = flushlab::Registry::standard();
    registry.register_wal_path(Eager).expect("the name and the key are free");
    flushlab::main(registry)
}

section! {
    struct Config in "ext.eager" {
        /// The smallest write whose writeback is started at once.
        threshold: Bytes = "0";
    }
}

#[derive(Clone)]
struct Eager;

impl IoPath for Eager {
    fn name(&self) -> &str {
        "eager"
    }

    fn keys(&self) -> Vec<Key> {
        Config::keys()
    }

    fn open<P: Platform>(&self, setup: &Setup<'_, P>) -> io::Result<Medium> {
        let (files, Config { threshold }) =
            (SegmentFiles::open(setup)?, Config::read(setup.settings));
        Ok(Medium::buffered(files.clone(), move || {
            let file = FileWriter::new(&files, OpenOptions::default(), File::sync_data);
            Ok(EagerWriter { file, threshold })
        }))
    }
}

struct EagerWriter<P: Platform> {
    file: FileWriter<P>,
    threshold: Bytes,
}

impl<P: Platform> Writer for EagerWriter<P> {
    fn submit_write(&mut self, at: Lsn, pages: Source<'_>) -> io::Result<()> {
        let size = pages.size() as u64;
        let (file, offset) = self.file.seek(at)?;
        file.write_at(offset, pages)?;
        if size >= self.threshold.0 {
            file.start_writeback(offset..offset + size)?;
        }
        Ok(())
    }

    fn submit_sync(&mut self, range: Range<Lsn>) -> io::Result<()> {
        self.file.submit_sync(range)
    }
}
