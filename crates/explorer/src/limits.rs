//! How much of the host a page may take. `docs/explorer.md` states the same figures.

use std::time::Duration;

use flushlab_lab::PlannedRun;
use flushlab_measure::{InputError, Place};

/// Pages that are simulated for at once. Others wait their turn.
pub(crate) const PAGES: usize = 4;
/// Bytes of one request, which may hold an experiment file and a pinned one.
pub(crate) const REQUEST_BYTES: usize = 1 << 20;
/// Runs of one set-up.
const RUNS: u64 = 1000;
/// CPU time of one set-up by the estimate, and then the time after which a page's runs are stopped.
pub(crate) const TIME: Duration = Duration::from_secs(600);
/// Bytes of one page's runs together, by their estimates.
pub(crate) const PAGE_MEMORY: u64 = 4 << 30;
/// Where runs are stopped.
pub(crate) const CEILING: Ceiling = Ceiling { time: TIME, memory: 8 << 30 };
/// Bytes of finished runs that are kept in memory.
pub(crate) const KEPT_BYTES: usize = 256 << 20;

const WAY_OUT: &str = "choose less, or download the experiment file and give it to `flushlab run`";

pub(crate) fn check_count(runs: u64) -> Result<(), InputError> {
    check(runs <= RUNS, format!("this set-up has {runs} runs, and the explorer's limit is {RUNS}"))
}

/// Refuses runs that are expected to pass a limit.
pub(crate) fn check_estimates<'a>(
    runs: impl Iterator<Item = &'a PlannedRun> + Clone,
) -> Result<(), InputError> {
    let memory = runs.clone().map(|run| run.memory).max().unwrap_or(0);
    let (needed, limit) = (memory as f64 / f64::from(1 << 30), PAGE_MEMORY >> 30);
    check(
        memory <= PAGE_MEMORY,
        format!(
            "a run needs about {needed:.1} GiB of memory, and the explorer's limit is {limit} GiB"
        ),
    )?;
    let seconds: f64 = runs.map(|run| run.seconds).sum();
    let (needed, limit) = ((seconds / 60.0).ceil(), TIME.as_secs() / 60);
    check(
        seconds <= TIME.as_secs_f64(),
        format!(
            "this set-up needs about {needed} CPU minutes, and the explorer's limit is {limit}"
        ),
    )
}

/// What runs that are under way may use.
pub(crate) struct Ceiling {
    pub time: Duration,
    /// Resident bytes of the whole process.
    pub memory: usize,
}

impl Ceiling {
    /// Refuses to go on with runs that have passed a limit after all.
    pub(crate) fn check(&self, elapsed: Duration) -> Result<(), InputError> {
        let (minutes, gib) = (self.time.as_secs() / 60, self.memory >> 30);
        check(
            elapsed <= self.time,
            format!("the runs were stopped at the explorer's limit of {minutes} minutes"),
        )?;
        let resident = || memory_stats::memory_stats().map_or(0, |used| used.physical_mem);
        if resident() > self.memory {
            flushlab_native::release_free_memory();
        }
        check(
            resident() <= self.memory,
            format!("the runs were stopped at the explorer's limit of {gib} GiB of memory"),
        )
    }
}

fn check(holds: bool, cause: String) -> Result<(), InputError> {
    if holds { Ok(()) } else { Err(Place::Nowhere.error(cause).with_help(WAY_OUT)) }
}
