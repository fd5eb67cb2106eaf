//! System calls, names, and reading from the device.

use std::io;

use flushlab_platform::{Directory, File, Join, OpenOptions, Platform, Source, ThreadSpec};

use super::{BLOCK, Bench, PAGE, filled, noise, try_timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const CALL: Reading = Time("a read at the end of a file");
pub(crate) const NAME: Reading = Time("opening or renaming a file");
pub(crate) const READ: Reading = Time("reading an uncached page");
pub(crate) const READ_CPU: Reading = Time("reading an uncached page, in processor time");
pub(crate) const MEGABYTE: Reading = Time("each MiB of an uncached file that is read in order");
pub(crate) const OVERLAP: Reading =
    Number("the reads that 16 threads do in the device's time for one");

const BATCH: usize = 20;
const READERS: usize = 16;
/// Pages this far apart are no sequence that the kernel would read ahead of.
const STRIDE: usize = 4 * PAGE;

pub(super) fn calls<P: Platform>(bench: &Bench, folder: &P::Directory) -> io::Result<Readings> {
    let bench = Bench { time: bench.time / 4, ..*bench };
    let file = filled::<P>(folder, "a", 1)?;
    let median = |work: &dyn Fn() -> io::Result<()>| {
        let times = bench.turns::<P>().map(|_| try_timed::<P>(work));
        io::Result::Ok(quantile(&times.collect::<io::Result<Vec<_>>>()?, 0.5))
    };
    let call =
        median(&|| (0..BATCH).try_for_each(|_| file.read_at(BLOCK as u64, &mut [0]).map(drop)))?;
    let names = median(&|| {
        folder.rename("a", "b")?;
        folder.open("b", OpenOptions::default())?;
        folder.rename("b", "a")?;
        folder.open("a", OpenOptions::default()).map(drop)
    })?;
    folder.remove("a").map(|()| [(CALL, call / BATCH as f64), (NAME, names / 4.0)].into())
}

pub(super) fn reads<P: Platform>(bench: &Bench, folder: &P::Directory) -> io::Result<Readings> {
    let (size, bytes) = (bench.blocks() * BLOCK * 4, noise::<P>(8 * BLOCK));
    let file = folder.open("read", OpenOptions::default().create(true))?;
    for offset in (0..size as u64).step_by(bytes.len()) {
        file.write_at(offset, Source::Slice(&bytes))?;
    }
    file.sync_all()?;

    file.drop_cache()?;
    let before = P::usage().cpu;
    let alone = backwards::<P>(bench, &file, size, 0, 1)?;
    let cpu = (P::usage().cpu - before).0 as f64 / alone.len() as f64;
    let waited = mean(&alone) - cpu;

    file.drop_cache()?;
    let reader = |number| {
        let (bench, folder) = (*bench, folder.clone());
        P::spawn(ThreadSpec::new("reader"), move || {
            let file = folder.open("read", OpenOptions::default())?;
            backwards::<P>(&bench, &file, size, number, READERS).map(|times| times.len())
        })
    };
    let start = P::now();
    let readers: Vec<_> = (0..READERS).map(reader).collect();
    let count = readers.into_iter().map(Join::join).sum::<io::Result<usize>>()?;
    let overlap = waited * count as f64 / (P::now() - start).0 as f64;

    file.drop_cache()?;
    let mut buffer = vec![0; 1 << 20];
    let mut offsets = (0..size as u64).step_by(buffer.len());
    let whole =
        try_timed::<P>(|| offsets.try_for_each(|at| file.read_at(at, &mut buffer).map(drop)))?;
    let megabyte = whole * buffer.len() as f64 / size as f64;
    let readings =
        [(READ, mean(&alone)), (READ_CPU, cpu), (OVERLAP, overlap), (MEGABYTE, megabyte)];
    folder.remove("read").map(|()| readings.into())
}

/// Times single pages from the end of the file towards its start, as one of `readers`.
fn backwards<P: Platform>(
    bench: &Bench,
    file: &P::File,
    size: usize,
    number: usize,
    readers: usize,
) -> io::Result<Vec<f64>> {
    let offsets = (STRIDE..size).step_by(STRIDE).rev().skip(number).step_by(readers);
    let read = |offset| try_timed::<P>(|| file.read_at(offset as u64, &mut [0; PAGE]).map(drop));
    offsets.zip(bench.turns::<P>()).map(|(offset, _)| read(offset)).collect()
}
