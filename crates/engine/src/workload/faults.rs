//! Counting the page faults of one shared mapping, step by step.

use std::io;

use flushlab_platform::{Directory, File, MapOptions, Mapping, OpenOptions, Platform, Source};

use crate::config::Workload;
use crate::measure::Report;

/// Maps a file, loads from every page, stores to every page twice, syncs, and stores once more.
pub(crate) fn count_faults<P: Platform>(
    workload: &Workload,
    directory: &P::Directory,
) -> io::Result<Report> {
    let size = workload.file_size.0 as usize;
    let file = directory.open("mapped", OpenOptions::default().create(true))?;
    let piece = vec![1; workload.write_size.0 as usize];
    for offset in (0..size).step_by(piece.len()) {
        file.write_at(offset as u64, Source::Slice(&piece[..piece.len().min(size - offset)]))?;
    }
    file.sync_all()?;
    if !workload.file_cached {
        file.drop_cache()?;
    }

    let mut report = Report::default();
    let options = MapOptions::default().populate(workload.populate);
    let pages = || (0..size).step_by(P::page_size());
    let count = pages().len();
    let mapping = measure::<P, _>(&mut report, "map", count, || file.map(options))?;
    let store = || pages().for_each(|offset| mapping.store(offset, &[2; 8]));
    measure::<P, _>(&mut report, "load", count, || {
        pages().for_each(|offset| mapping.load(offset, &mut [0; 8]))
    });
    measure::<P, _>(&mut report, "first_store", count, store);
    measure::<P, _>(&mut report, "second_store", count, store);
    mapping.sync(0..size)?;
    measure::<P, _>(&mut report, "store_after_msync", count, store);
    mapping.check()?;
    Ok(report)
}

fn measure<P: Platform, T>(
    report: &mut Report,
    step: &str,
    pages: usize,
    body: impl FnOnce() -> T,
) -> T {
    let (before, start) = (P::usage(), P::now());
    let result = body();
    let (elapsed, used) = (P::now() - start, P::usage().since(&before));
    report.metrics.extend([
        (format!("faults_{step}"), (used.minor_faults + used.major_faults) as f64),
        (format!("major_faults_{step}"), used.major_faults as f64),
        (format!("ns_per_page_{step}"), elapsed.0 as f64 / pages as f64),
    ]);
    result
}

/// The names of all that [`count_faults`] reports.
pub(crate) fn fault_metrics() -> impl Iterator<Item = String> {
    let steps = ["map", "load", "first_store", "second_store", "store_after_msync"];
    let kinds = ["faults", "major_faults", "ns_per_page"].into_iter();
    kinds.flat_map(move |kind| steps.map(|step| format!("{kind}_{step}")))
}
