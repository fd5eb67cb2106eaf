//! Counting the page faults of one shared mapping, step by step.

use std::io;

use flushlab_measure::{Measurement, Prepared, Refusal};
use flushlab_platform::Join;
use flushlab_platform::{Directory, File, MapOptions, Mapping, OpenOptions, Platform, Source};
use flushlab_settings::condition::on;
use flushlab_settings::{Bytes, Key, Section, SettingError, Settings, section};

use crate::config::Run;
use crate::context::Context;
use crate::hardware::Hardware;
use crate::placement::Affinity;
use crate::{Storage, Workload};

section! {
    struct Config in "workload" {
        /// The size of the mapped file, a multiple of 4 KiB.
        file_size: Bytes = "16MiB", within "4KiB" to "512MiB";
        /// The pieces in which the file is first written. Recent kernels size their folios by it,
        /// and the simulator by `hardware.kernel.folio_size`.
        write_size: Bytes = "4KiB", within "4KiB" to "16MiB",
            when on(["native"]);
        /// Whether the file is in the page cache when it is mapped.
        file_cached: bool = "on";
        /// Whether the file is mapped with MAP_POPULATE.
        populate: bool = "off";
    }
}

const STEPS: [&str; 5] = ["map", "load", "first_store", "second_store", "store_after_msync"];

/// The workload `mmap-faults`.
pub struct MmapFaults;

impl Workload for MmapFaults {
    fn name(&self) -> &str {
        "mmap-faults"
    }

    fn keys(&self) -> Vec<Key> {
        Config::keys()
    }

    fn metrics(&self) -> Vec<String> {
        let kinds = ["faults", "major_faults", "ns_per_page"].into_iter();
        kinds.flat_map(|kind| STEPS.map(|step| format!("{kind}_{step}"))).collect()
    }

    fn storage(&self) -> Storage {
        Storage::Files
    }

    fn prepare(&self, settings: &Settings, hardware: &Hardware) -> Result<Prepared, Refusal> {
        Affinity::of_server(&Run::read(settings), hardware)?;
        let size = Config::read(settings).file_size;
        if !size.0.is_multiple_of(4096) {
            let cause = format!("{size} is not a multiple of 4KiB");
            return Err(SettingError::new("workload.file_size", cause).into());
        }
        if !hardware.counts_faults {
            return Err(Refusal::Unsupported(
                "this system does not count a thread's faults".to_owned(),
            ));
        }
        let mut prepared = Prepared::new(1, Vec::new());
        prepared.memory = crate::clients::FIXED_MEMORY + 2 * size.0;
        prepared.seconds = 0.1;
        Ok(prepared)
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let config = Config::read(context.settings());
        let directory = context.volumes().wal.clone();
        let spec = context.thread("mapper", 0)?.own_process(true);
        P::spawn(spec, move || count_faults::<P>(&config, &directory)).join()
    }
}

/// Maps a file, loads from every page, stores to every page twice, syncs, and stores once more.
fn count_faults<P: Platform>(config: &Config, directory: &P::Directory) -> io::Result<Measurement> {
    let size = config.file_size.0 as usize;
    let file = directory.open("mapped", OpenOptions::default().create(true))?;
    let piece = vec![1; config.write_size.0 as usize];
    for offset in (0..size).step_by(piece.len()) {
        file.write_at(offset as u64, Source::Slice(&piece[..piece.len().min(size - offset)]))?;
    }
    file.sync_all()?;
    if !config.file_cached {
        file.drop_cache()?;
    }

    let mut measurement = Measurement::default();
    let options = MapOptions::default().populate(config.populate);
    let pages = || (0..size).step_by(P::page_size());
    let count = pages().len();
    let mapping = measure::<P, _>(&mut measurement, "map", count, || file.map(options))?;
    let store = || pages().for_each(|offset| mapping.store(offset, &[2; 8]));
    measure::<P, _>(&mut measurement, "load", count, || {
        pages().for_each(|offset| mapping.load(offset, &mut [0; 8]))
    });
    measure::<P, _>(&mut measurement, "first_store", count, store);
    measure::<P, _>(&mut measurement, "second_store", count, store);
    mapping.sync(0..size)?;
    measure::<P, _>(&mut measurement, "store_after_msync", count, store);
    mapping.check()?;
    Ok(measurement)
}

fn measure<P: Platform, T>(
    measurement: &mut Measurement,
    step: &str,
    pages: usize,
    body: impl FnOnce() -> T,
) -> T {
    let (before, start) = (P::usage(), P::now());
    let result = body();
    let (elapsed, used) = (P::now() - start, P::usage().since(&before));
    measurement.metrics.extend([
        (format!("faults_{step}"), (used.minor_faults + used.major_faults) as f64),
        (format!("major_faults_{step}"), used.major_faults as f64),
        (format!("ns_per_page_{step}"), elapsed.0 as f64 / pages as f64),
    ]);
    result
}
