//! The traits' promises as tests, written once and run on every platform.
//!
//! A platform's test file implements [`Runner`] and calls
//! [`conformance_tests!`](crate::conformance_tests). No case puts an upper bound on elapsed time,
//! so a busy host cannot fail one. What survives a power cut is left to the simulator's own tests,
//! since a real machine cannot show it.

mod atomics;
mod bypass;
mod cases;
mod faults;
mod files;
mod folders;
mod halting;
mod mappings;
mod queues;
mod semaphores;
mod threads;
mod waits;

use crate::{Directory, File, Join, Nanos, OpenOptions, Platform, Source, ThreadSpec, Volumes};

#[doc(hidden)]
use std::io;

pub use cases::run_case;

/// Starts runs on the platform `P`.
pub trait Runner<P: Platform> {
    /// Runs `body` with two empty folders, and returns once every thread is gone. An error is the
    /// reason why the run halted.
    fn run<T: Send + 'static>(
        &self,
        seed: u64,
        body: impl FnOnce(Volumes<P::Directory>) -> T + Send + 'static,
    ) -> Result<T, String>;

    /// What holds the files, which decides the page faults that are due.
    fn backing(&self) -> Backing;
}

/// What lies behind the page cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backing {
    /// A device, under a filesystem such as ext4: pages can be uncached, and clean ones are
    /// write-protected.
    Device,
    /// Nothing, as under tmpfs: pages are always cached and never write-protected.
    Memory,
    /// Either. Only what holds for both is checked.
    Unknown,
}

/// Long enough that a thread which should have waited would have been seen running on.
const A_WHILE: Nanos = Nanos::millis(5);

/// No test lasts this long, so a case that sits it out hangs.
const FOREVER: Nanos = Nanos::seconds(3_600);

/// Runs `body`, whose failed assertions halt the run and so fail the case.
#[track_caller]
fn check<P: Platform>(runner: &impl Runner<P>, body: impl FnOnce() + Send + 'static) {
    if let Err(reason) = runner.run(1, |_| body()) {
        panic!("{reason}");
    }
}

/// As [`check`], in an empty folder.
#[track_caller]
fn check_in_folder<P: Platform>(
    runner: &impl Runner<P>,
    body: impl FnOnce(P::Directory) -> io::Result<()> + Send + 'static,
) {
    match runner.run(1, |volumes| body(volumes.wal)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => panic!("{error}"),
        Err(reason) => panic!("{reason}"),
    }
}

fn spawn<P: Platform, T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> P::Join<T> {
    P::spawn(ThreadSpec::new("worker"), body)
}

/// Runs `body` on `count` threads at once, and returns their results in order.
fn on_threads<P: Platform, T: Send + 'static>(
    count: u64,
    body: impl FnOnce(u64) -> T + Clone + Send + 'static,
) -> Vec<T> {
    let start = |index| {
        let body = body.clone();
        spawn::<P, _>(move || body(index))
    };
    let threads: Vec<_> = (0..count).map(start).collect();
    threads.into_iter().map(Join::join).collect()
}

fn create<D: Directory<File: File>>(folder: &D, name: &str, bytes: &[u8]) -> io::Result<D::File> {
    let file = folder.open(name, OpenOptions::default().create(true))?;
    file.write_at(0, Source::Slice(bytes))?;
    Ok(file)
}

fn contents(file: &impl File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0xff; file.size()? as usize];
    assert_eq!(file.read_at(0, &mut bytes)?, bytes.len());
    Ok(bytes)
}

/// Bytes with no zero and a prime period, so that a hole or a misplaced page shows.
fn pattern(size: usize) -> Vec<u8> {
    (0..size).map(|index| (index % 251) as u8 + 1).collect()
}

fn error_kind<T>(result: io::Result<T>) -> Option<io::ErrorKind> {
    result.err().map(|error| error.kind())
}
