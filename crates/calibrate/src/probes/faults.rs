//! Each kind of fault on a shared mapping, and the write-protection that causes them.

use std::io;

use flushlab_platform::{Directory, File, MapOptions, Mapping, Platform};

use super::{BLOCK, Bench, PAGE, beside_busy, filled, timed, try_timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, mean, quantile};

pub(crate) const FOLIO: Reading = Number("the bytes that a first store's fault maps");
pub(crate) const AROUND: Reading = Number("the bytes that a load's fault maps");
pub(crate) const MAP: Reading = Time("mapping a file, or unmapping it");
pub(crate) const POPULATE: Reading = Time("each page that MAP_POPULATE maps");
pub(crate) const LOAD: Reading = Time("a load's fault on a file of one block");
pub(crate) const FIRST_STORE: Reading =
    Number("a first store's fault, against a write-protect fault");
pub(crate) const STORE: Reading = Time("a store's fault after msync");
pub(crate) const SYNC_CPU: Reading = Time("msync of one page, in processor time");
pub(crate) const WALK: Reading = Time("each further mapping that msync write-protects");
pub(crate) const SHOOTDOWN: Reading =
    Time("each such mapping, while another core runs the process");
pub(crate) const INTERRUPT: Reading = Time("what that other core loses for each such mapping");

const MAPPINGS: usize = 8;

pub(super) fn first_touches<P: Platform>(
    bench: &Bench,
    folder: &P::Directory,
) -> io::Result<Readings> {
    let file = filled::<P>(folder, "mapped", bench.blocks())?;
    let (plain, populated) = (MapOptions::default(), MapOptions::default().populate(true));
    let size = (bench.blocks() * BLOCK) as f64;
    let brief = Bench { time: bench.time / 8, ..*bench };
    let maps = brief.turns::<P>().map(|_| try_timed::<P>(|| file.map(plain).map(drop)));
    let map = quantile(&maps.collect::<io::Result<Vec<_>>>()?, 0.5) / 2.0;
    let mut readings = Readings::from([(MAP, map)]);

    // The time of a fault, and the bytes that it maps.
    let touch_all = |mapping: &P::Mapping, touch: fn(&P::Mapping, usize)| {
        let before = P::usage().minor_faults;
        let time =
            timed::<P>(|| (0..mapping.size()).step_by(PAGE).for_each(|at| touch(mapping, at)));
        let faults = (P::usage().minor_faults - before) as f64;
        (time / faults, size / faults)
    };
    let store: fn(&P::Mapping, usize) = |mapping, at| mapping.store(at, &[1; 8]);
    let load: fn(&P::Mapping, usize) = |mapping, at| mapping.load(at, &mut [0; 8]);
    let (_, around) = touch_all(&file.map(plain)?, load);
    let (first, folio) = touch_all(&file.map(plain)?, store);
    readings.extend([(AROUND, around), (FOLIO, folio)]);
    file.sync_data()?;

    let start = P::now();
    let mapping = file.map(populated)?;
    readings.insert(POPULATE, ((P::now() - start).0 as f64 - map) * PAGE as f64 / size);
    readings.insert(FIRST_STORE, first / touch_all(&mapping, store).0);

    let small = filled::<P>(folder, "small", 1)?;
    let first_load = |_| small.map(plain).map(|mapping| timed::<P>(|| load(&mapping, 0)));
    let loads = brief.turns::<P>().map(first_load).collect::<io::Result<Vec<_>>>()?;
    readings.insert(LOAD, quantile(&loads, 0.5));
    folder.remove("small")?;
    folder.remove("mapped").map(|()| readings)
}

pub(super) fn protection<P: Platform>(
    bench: &Bench,
    folder: &P::Directory,
) -> io::Result<Readings> {
    let file = filled::<P>(folder, "protected", 64)?;
    let one = Cycles::run::<P>(bench, &file, 1)?;
    let many = Cycles::run::<P>(bench, &file, MAPPINGS)?;
    let each = |cycles: &Cycles| (cycles.sync_cpu - one.sync_cpu) / (MAPPINGS - 1) as f64;
    let mut readings =
        Readings::from([(STORE, one.store), (SYNC_CPU, one.sync_cpu), (WALK, each(&many))]);
    if let Some(place) = bench.other_core() {
        let (busy, steps) = beside_busy::<P, _>(place, || Cycles::run::<P>(bench, &file, MAPPINGS));
        let (busy, usual) = (busy?, quantile(&steps, 0.25));
        // A step that was preempted lost more than any interrupts take.
        let lost =
            steps.iter().map(|step| step - usual).filter(|lost| (300.0..100e3).contains(lost));
        let interrupt = lost.sum::<f64>() / (busy.count * MAPPINGS) as f64;
        readings.extend([(SHOOTDOWN, each(&busy)), (INTERRUPT, interrupt)]);
    }
    folder.remove("protected").map(|()| readings)
}

/// A loop that stores into one page through each of some mappings, and then syncs it.
struct Cycles {
    count: usize,
    /// The nanoseconds of one store.
    store: f64,
    /// The processor's nanoseconds in one `msync`.
    sync_cpu: f64,
}

impl Cycles {
    fn run<P: Platform>(bench: &Bench, file: &P::File, mappings: usize) -> io::Result<Self> {
        let map = |_| file.map(MapOptions::default());
        let mappings = (0..mappings).map(map).collect::<io::Result<Vec<_>>>()?;
        let store = || mappings.iter().for_each(|mapping| mapping.store(0, &[1; 8]));
        store();
        mappings[0].sync(0..8)?;
        let (before, mut stores) = (P::usage().cpu, Vec::new());
        for _ in bench.turns::<P>() {
            stores.push(timed::<P>(store));
            mappings[0].sync(0..8)?;
        }
        let (count, stores) = (stores.len(), mean(&stores));
        let cpu = (P::usage().cpu - before).0 as f64 / count as f64;
        Ok(Self { count, store: stores / mappings.len() as f64, sync_cpu: cpu - stores })
    }
}
