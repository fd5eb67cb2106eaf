//! Durable writes: over old blocks, into holes, and at the end of a file.

use std::{fs, io};

use flushlab_native::{Native, NativeDirectory};
use flushlab_platform::{
    Directory, File, IoRing, Join, OpenOptions, Platform, RingOptions, SharedBytes, Source,
};
use rustix::fs::{FallocateFlags, fallocate};

use super::{BLOCK, Bench, PAGE, filled, noise, try_timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const OVERWRITE: Reading = Time("a durable 8 KiB overwrite");
pub(crate) const OVERWRITE_CPU: Reading = Time("a durable 8 KiB overwrite's processor time");
pub(crate) const TAIL: Reading =
    Time("a durable 8 KiB overwrite's median, less its 5th percentile");
pub(crate) const TOGETHER: Reading = Number("two threads' durable overwrites, against one's");
pub(crate) const DIRECT: Reading = Time("a direct 8 KiB overwrite, without a flush");
pub(crate) const DIRECT_CPU: Reading = Time("a durable, direct 8 KiB overwrite's processor time");
pub(crate) const RING: Reading =
    Number("a durable, direct overwrite through io_uring, against two system calls");
pub(crate) const PAGE_WRITE: Reading = Time("each further page of a buffered write");
pub(crate) const PAGE_CPU: Reading =
    Time("each further page of a durable write, in processor time");
pub(crate) const MEGABYTE: Reading = Time("each further MiB of a durable write");
pub(crate) const HOLE: Reading = Number("a durable 8 KiB write into a hole, against an overwrite");
pub(crate) const APPEND: Reading = Time("a durable 8 KiB append");
pub(crate) const FILL: Reading = Time("each page of a buffered append");
pub(crate) const UNWRITTEN: Reading = Time("a durable 8 KiB write into an unwritten extent");

const LARGE: usize = 128 << 10;
const MIB: f64 = (1 << 20) as f64;

pub(super) fn overwrites<P: Platform>(
    bench: &Bench,
    folder: &P::Directory,
) -> io::Result<Readings> {
    let file = filled::<P>(folder, "overwritten", bench.blocks())?;
    let size = bench.blocks() * BLOCK;
    // Nearly every prediction rests on this one.
    let longer = Bench { time: bench.time * 4, ..*bench };
    let small = Cycles::run::<P>(&longer, &file, BLOCK, size)?;
    let large = Cycles::run::<P>(bench, &file, LARGE, size)?;
    let (whole, pages) = (mean(&small.times), ((LARGE - BLOCK) / PAGE) as f64);
    let mut readings = Readings::from([
        (OVERWRITE, whole),
        (OVERWRITE_CPU, small.cpu),
        (TAIL, quantile(&small.times, 0.5) - quantile(&small.times, 0.05)),
        (PAGE_WRITE, (large.write - small.write) / pages),
        (PAGE_CPU, (large.cpu - small.cpu) / pages),
        (MEGABYTE, (mean(&large.times) - whole) * MIB / (LARGE - BLOCK) as f64),
    ]);
    if folder.direct_alignment().is_ok_and(|alignment| alignment <= BLOCK) {
        file.drop_cache()?;
        let direct = folder.open("overwritten", OpenOptions::default().direct(true))?;
        readings.extend(direct_writes::<P>(bench, folder, &direct, size)?);
    }
    folder.remove("overwritten").map(|()| readings)
}

/// Whether the device works on one thread's write while it flushes another's. Medians, since rare
/// stalls would swamp so short a comparison.
pub(super) fn together<P: Platform>(bench: &Bench, folder: &P::Directory) -> io::Result<Readings> {
    const BLOCKS: usize = 64;
    let Some(place) = bench.other_core() else { return Ok(Readings::new()) };
    let (own, other) = (filled::<P>(folder, "own", BLOCKS)?, filled::<P>(folder, "other", BLOCKS)?);
    let bench = *bench;
    let median = move |file: &P::File| {
        Cycles::run::<P>(&bench, file, BLOCK, BLOCKS * BLOCK).map(|all| quantile(&all.times, 0.5))
    };
    let alone = median(&own)?;
    let partner = P::spawn(place, move || median(&other));
    let together = median(&own)?.midpoint(partner.join()?);
    folder.remove("own")?;
    folder.remove("other").map(|()| [(TOGETHER, together / alone)].into())
}

pub(super) fn new_blocks<P: Platform>(
    bench: &Bench,
    folder: &P::Directory,
) -> io::Result<Readings> {
    let (create, size) = (OpenOptions::default().create(true), bench.blocks() * BLOCK);
    let once = Bench { most_turns: bench.most_turns.min(bench.blocks() - 1), ..*bench };
    let sparse = folder.open("sparse", create)?;
    sparse.write_at(size as u64 - 1, Source::Slice(&[0]))?;
    sparse.sync_all()?;
    let median = |cycles: Cycles| quantile(&cycles.times, 0.5);
    let hole = median(Cycles::run::<P>(&once, &sparse, BLOCK, size)?);
    // Right afterwards, so that the device's drift cancels.
    let old = filled::<P>(folder, "old", bench.blocks())?;
    let overwrite = median(Cycles::run::<P>(&once, &old, BLOCK, size)?);
    let append =
        mean(&Cycles::run::<P>(&once, &folder.open("growing", create)?, BLOCK, size)?.times);

    let fresh = folder.open("fresh", create)?;
    let mut offsets = (0..size as u64).step_by(BLOCK);
    let fill = try_timed::<P>(|| {
        offsets.try_for_each(|at| fresh.write_at(at, Source::Slice(&[0; BLOCK])))
    })?;
    fresh.sync_all()?;
    ["sparse", "old", "growing", "fresh"].into_iter().try_for_each(|name| folder.remove(name))?;
    Ok(Readings::from([
        (HOLE, hole / overwrite),
        (APPEND, append),
        (FILL, fill / (size / PAGE) as f64),
    ]))
}

/// A loop of `pwrite` and `fdatasync`, in nanoseconds a turn.
struct Cycles {
    times: Vec<f64>,
    write: f64,
    cpu: f64,
}

impl Cycles {
    /// Writes `length` bytes at a time, in order, wrapping at `size`.
    fn run<P: Platform>(
        bench: &Bench,
        file: &P::File,
        length: usize,
        size: usize,
    ) -> io::Result<Self> {
        let bytes = noise::<P>(length);
        Self::of::<P>(bench, file, || Source::Slice(&bytes), size)
    }

    fn of<'a, P: Platform>(
        bench: &Bench,
        file: &P::File,
        source: impl Fn() -> Source<'a>,
        size: usize,
    ) -> io::Result<Self> {
        let (length, mut times, mut writes) = (source().size(), Vec::new(), Vec::new());
        let before = P::usage().cpu;
        for turn in bench.turns::<P>() {
            let offset = (turn * length % size) as u64;
            let write = try_timed::<P>(|| file.write_at(offset, source()))?;
            times.push(write + try_timed::<P>(|| file.sync_data())?);
            writes.push(write);
        }
        let cpu = (P::usage().cpu - before).0 as f64 / times.len() as f64;
        Ok(Self { times, write: mean(&writes), cpu })
    }
}

fn direct_writes<P: Platform>(
    bench: &Bench,
    folder: &P::Directory,
    file: &P::File,
    size: usize,
) -> io::Result<Readings> {
    let aligned = SharedBytes::new(BLOCK);
    aligned.store(0, &noise::<P>(BLOCK));
    let source = || Source::Shared(&aligned, 0..BLOCK);
    let cycles = Cycles::of::<P>(bench, file, source, size)?;
    let mut readings = Readings::from([(DIRECT, cycles.write), (DIRECT_CPU, cycles.cpu)]);
    if let Ok(mut ring) = folder.open_ring(RingOptions::new(BLOCK)) {
        ring.stage(0, source());
        let turn = |turn| {
            try_timed::<P>(|| {
                ring.write(file, (turn * BLOCK % size) as u64, 0..BLOCK, true).map(drop)
            })
        };
        let times = bench.turns::<P>().map(turn).collect::<io::Result<Vec<_>>>()?;
        readings.insert(RING, quantile(&times, 0.5) / quantile(&cycles.times, 0.5));
    }
    Ok(readings)
}

/// The models have no `fallocate`, so this is only reported, and only where the filesystem has it.
pub(crate) fn unwritten_extents(bench: &Bench, folder: &NativeDirectory) -> io::Result<Readings> {
    let file = folder.open("reserved", OpenOptions::default().create(true))?;
    let (size, mut readings) = (bench.blocks() * BLOCK, Readings::new());
    let handle = fs::File::options().write(true).open(folder.path().join("reserved"))?;
    if fallocate(handle, FallocateFlags::empty(), 0, size as u64).is_ok() {
        file.sync_all()?;
        let once = Bench { most_turns: bench.blocks(), ..*bench };
        readings.insert(UNWRITTEN, mean(&Cycles::run::<Native>(&once, &file, BLOCK, size)?.times));
    }
    folder.remove("reserved").map(|()| readings)
}
