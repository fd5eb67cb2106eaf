//! Each log, set up to make records durable for as long as it is asked, and to reuse its space.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flushlab_native::{Native, NativeDirectory};
use flushlab_platform::Bytes;
use flushlab_settings::Settings;
use flushlab_wal::{Options, Strategies, Wal};
use raft_engine::{LogBatch, ReadableSize};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
/// One thread's way to make a record durable.
pub type Commit<'a> = Box<dyn FnMut(&[u8]) -> Result<()> + 'a>;

/// flushlab's default segment, which every contender is offered.
const FILE_SIZE: u64 = 16 << 20;

/// The settings of the example that flushlab-wal's documentation opens with.
pub const EXAMPLE: &str = "io=open-datasync,commit_protocol=pipelined,pipelined.spin_below=250us,\
    pipelined.backoff=100us,atomic_insert_progress=on,buffers=1MiB";

pub trait Log: Sync {
    fn connect(&self, thread: u64) -> Result<Commit<'_>>;

    /// Gives up old records. It is called ten times a second, while the clock runs.
    fn tidy(&self) -> Result<()> {
        Ok(())
    }
}

/// `pwrite` and `fdatasync` over written blocks, with no checksum and no sharing of syncs.
pub struct Bare {
    file: File,
    next: AtomicU64,
}

impl Bare {
    pub fn open(folder: &Path) -> Result<Self> {
        let file = File::create_new(folder.join("log"))?;
        // Larger writes would make larger folios, and a sync would then write more.
        (0..FILE_SIZE).step_by(4096).try_for_each(|at| file.write_all_at(&[0; 4096], at))?;
        file.sync_all()?;
        Ok(Self { file, next: AtomicU64::new(0) })
    }
}

impl Log for Bare {
    fn connect(&self, _: u64) -> Result<Commit<'_>> {
        Ok(Box::new(|record| {
            self.file.write_all_at(
                record,
                self.next.fetch_add(record.len() as u64, Relaxed) % FILE_SIZE,
            )?;
            Ok(self.file.sync_data()?)
        }))
    }
}

pub struct Okay(okaywal::WriteAheadLog);

impl Okay {
    pub fn open(folder: &Path, large_files: bool) -> Result<Self> {
        let mut config = okaywal::Configuration::default_for(folder);
        if large_files {
            config = config
                .preallocate_bytes(FILE_SIZE as u32)
                .checkpoint_after_bytes(FILE_SIZE / 4 * 3);
        }
        Ok(Self(config.open(okaywal::LogVoid)?))
    }
}

impl Log for Okay {
    fn connect(&self, _: u64) -> Result<Commit<'_>> {
        Ok(Box::new(|record| {
            let mut entry = self.0.begin_entry()?;
            entry.write_chunk(record)?;
            Ok(entry.commit().map(drop)?)
        }))
    }
}

pub struct Raft(raft_engine::Engine);

impl Raft {
    pub fn open(folder: &Path, recycled_files: bool) -> Result<Self> {
        let dir = folder.to_str().ok_or("the folder's name is not UTF-8")?.to_owned();
        let mut config = raft_engine::Config { dir, ..Default::default() };
        if recycled_files {
            config.target_file_size = ReadableSize(FILE_SIZE);
            config.purge_threshold = ReadableSize(4 * FILE_SIZE);
            (config.enable_log_recycle, config.prefill_for_recycle) = (true, true);
        }
        Ok(Self(raft_engine::Engine::open(config)?))
    }
}

impl Log for Raft {
    fn connect(&self, thread: u64) -> Result<Commit<'_>> {
        let mut batch = LogBatch::default();
        Ok(Box::new(move |record| {
            batch.put(thread, b"k".to_vec(), record.to_vec())?;
            Ok(self.0.write(&mut batch, true).map(drop)?)
        }))
    }

    fn tidy(&self) -> Result<()> {
        Ok(self.0.purge_expired_files().map(drop)?)
    }
}

pub struct Flushlab(Wal<Native>);

impl Flushlab {
    /// `changes` are written as `io=direct,commit_protocol=group`.
    pub fn open(folder: &Path, changes: &str) -> Result<Self> {
        let (strategies, mut settings) = (Strategies::built_in(), Settings::default());
        for change in changes.split(',') {
            let (key, value) = change.split_once('=').ok_or("write each setting as KEY=VALUE")?;
            settings.set(&strategies.keys(), &format!("wal.{key}"), value)?;
        }
        Ok(Self(Wal::open(&strategies, NativeDirectory::open(folder)?, Options::new(settings))?))
    }
}

impl Log for Flushlab {
    fn connect(&self, thread: u64) -> Result<Commit<'_>> {
        let mut session = self.0.session()?;
        Ok(Box::new(move |record| {
            let span = session.insert(0, thread as u32, &[record])?;
            Ok(session.commit(span.end)?)
        }))
    }

    fn tidy(&self) -> Result<()> {
        let mut session = self.0.session()?;
        let redo = session.begin_checkpoint();
        Ok(session.end_checkpoint(redo, Bytes(4 * FILE_SIZE)..=Bytes(8 * FILE_SIZE), 0.9)?)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_settings_are_those_of_the_crates_opening_example() {
        let lines = include_str!("../../../crates/wal/src/lib.rs").lines();
        let pairs = lines.filter_map(|line| line.split_once("(\"wal.")?.1.strip_suffix("\"),"));
        let settings: Vec<_> = pairs.map(|pair| pair.replace("\", \"", "=")).collect();
        assert_eq!(settings.join(","), super::EXAMPLE);
    }
}
