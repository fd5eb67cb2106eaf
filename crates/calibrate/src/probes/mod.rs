//! The microbenchmarks. All but [`processor`]'s, [`server`]'s and [`working_sets`]' run on either platform.

use crate::constants::Constants;
use crate::readings::Readings;

pub(crate) mod code;
pub(crate) mod faults;
pub(crate) mod files;
pub(crate) mod lines;
pub(crate) mod processor;
pub(crate) mod server;
pub(crate) mod syncs;
pub(crate) mod wakeups;
pub(crate) mod working_sets;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_platform::{
    Atomic, Directory, File, Join, Nanos, OpenOptions, Placement, Platform, Source, ThreadSpec,
};

const PAGE: usize = 4 << 10;
/// What a database writes at once. Recent kernels size a file's folios by it.
const BLOCK: usize = 8 << 10;

/// A group of loops that share their set-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    Lines,
    Wakeups,
    Slices,
    Calls,
    Syncs,
    Together,
    NewBlocks,
    Reads,
    Faults,
    Protection,
}

impl Probe {
    pub(crate) const ALL: [Self; 10] = [
        Self::Lines,
        Self::Wakeups,
        Self::Slices,
        Self::Calls,
        Self::Syncs,
        Self::Together,
        Self::NewBlocks,
        Self::Reads,
        Self::Faults,
        Self::Protection,
    ];

    pub(crate) fn run<P: Platform>(
        self,
        bench: &Bench,
        folder: &P::Directory,
    ) -> io::Result<Readings> {
        // A sync is cheapest on the core that the device interrupts, which a lone backend seldom has.
        // These are timed where a run's first backend is placed.
        let core = if matches!(self, Self::Syncs) { 0 } else { bench.core };
        let (bench, folder) = (Bench { core, ..*bench }, folder.clone());
        let body = move || match self {
            Self::Lines => Ok(lines::measure::<P>(&bench)),
            Self::Wakeups => Ok(wakeups::measure::<P>(&bench)),
            Self::Slices => Ok(wakeups::slices::<P>(&bench)),
            Self::Calls => files::calls::<P>(&bench, &folder),
            Self::Syncs => syncs::overwrites::<P>(&bench, &folder),
            Self::Together => syncs::together::<P>(&bench, &folder),
            Self::NewBlocks => syncs::new_blocks::<P>(&bench, &folder),
            Self::Reads => files::reads::<P>(&bench, &folder),
            Self::Faults => faults::first_touches::<P>(&bench, &folder),
            Self::Protection => faults::protection::<P>(&bench, &folder),
        };
        P::spawn(bench.home(), body).join()
    }
}

/// Where the probes run, and for how long.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bench {
    sockets: usize,
    /// In each socket.
    cores: usize,
    has_smt: bool,
    /// The core of socket 0 that a probe starts on. Rounds take the cores in turn.
    core: usize,
    /// A loop ends after this time, or this many turns.
    time: Nanos,
    most_turns: usize,
}

impl Bench {
    pub(crate) fn new(machine: &Constants, time: Nanos, round: usize) -> Self {
        let cores = machine.number("cpu.cores_per_socket") as usize;
        Self {
            sockets: machine.number("cpu.sockets") as usize,
            cores,
            has_smt: machine.number("cpu.threads_per_core") > 1.0,
            core: round % cores,
            time,
            most_turns: usize::MAX,
        }
    }

    /// The simulator has no noise to average away.
    pub(crate) fn simulated(machine: &Constants) -> Self {
        Self { most_turns: 32, ..Self::new(machine, Nanos::seconds(1), 0) }
    }

    /// Counts a loop's turns. There are at least three, however slow the device.
    fn turns<P: Platform>(&self) -> impl Iterator<Item = usize> + use<P> {
        let end = P::now() + self.time;
        (0..self.most_turns).take_while(move |&turn| turn < 3 || P::now() < end)
    }

    /// How many blocks a file has. A quick round's are few.
    fn blocks(&self) -> usize {
        (self.time.0 as usize / 100_000).min(self.most_turns.saturating_mul(4)).clamp(64, 512)
    }

    fn home(&self) -> ThreadSpec {
        pinned(0, self.core)
    }

    fn other_core(&self) -> Option<ThreadSpec> {
        (self.cores > 1).then(|| pinned(0, (self.core + 1) % self.cores))
    }

    fn other_socket(&self) -> Option<ThreadSpec> {
        (self.sockets > 1).then(|| pinned(1, 0))
    }

    fn sibling(&self) -> Option<ThreadSpec> {
        self.has_smt.then(|| pinned(0, self.cores + self.core))
    }
}

fn pinned(socket: u32, index: usize) -> ThreadSpec {
    ThreadSpec::new("probe").placed(Placement::Pinned { sockets: vec![socket], index })
}

/// The nanoseconds that `work` takes.
fn timed<P: Platform>(work: impl FnOnce()) -> f64 {
    let start = P::now();
    work();
    (P::now() - start).0 as f64
}

/// The same for work that can fail.
fn try_timed<P: Platform>(work: impl FnOnce() -> io::Result<()>) -> io::Result<f64> {
    let start = P::now();
    work().map(|()| (P::now() - start).0 as f64)
}

/// A durable, cached file that was written a block at a time.
fn filled<P: Platform>(folder: &P::Directory, name: &str, blocks: usize) -> io::Result<P::File> {
    let file = folder.open(name, OpenOptions::default().create(true))?;
    for block in 0..blocks {
        file.write_at((block * BLOCK) as u64, Source::Slice(&[0; BLOCK]))?;
    }
    file.sync_all()?;
    folder.sync().map(|()| file)
}

/// Bytes that no layer below can compress or leave out.
fn noise<P: Platform>(size: usize) -> Vec<u8> {
    (0..size / 8).flat_map(|_| P::random().to_le_bytes()).collect()
}

/// Runs `work` while another thread computes in short steps. Also returns each step's nanoseconds.
fn beside_busy<P: Platform, T>(place: ThreadSpec, work: impl FnOnce() -> T) -> (T, Vec<f64>) {
    const STEP: Nanos = Nanos::micros(2);
    let is_done = Arc::new(P::Atomic::new(0));
    let watched = Arc::clone(&is_done);
    let busy = P::spawn(place, move || {
        let (mut steps, mut last) = (Vec::new(), P::now());
        while watched.load(Relaxed) == 0 {
            P::compute(STEP);
            let now = P::now();
            steps.push((now - std::mem::replace(&mut last, now)).0 as f64);
        }
        steps
    });
    // A new thread starts on its parent's processor, and needs that in order to leave it.
    P::sleep(Nanos::micros(300));
    let result = work();
    is_done.store(1, Relaxed);
    (result, busy.join())
}
