//! What it costs a backend that others have used its processor's caches and TLB.
//!
//! Under cachegrind with lines the size of a page, a TPC-B transaction touches about 500 pages of code
//! and data, and one statement about half of them. Each process has TLB entries of its own for these.
//! So a working set here is one line in each of 256 pages, and several sets take turns.

use std::hint::black_box;
use std::io;

use flushlab_native::Native;
use flushlab_platform::{Join, Threads};
use memmap2::MmapMut;

use super::{Bench, PAGE, timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, quantile};

pub(crate) const REFILL: Reading = Time("what a walk over 256 pages loses to 63 other such walks");
pub(crate) const HALF_LOST: Reading = Number("the other walks that cause half of that loss");

const PAGES: usize = 256;
const LINE: usize = 64;
const SETS: [usize; 10] = [1, 2, 4, 6, 8, 12, 16, 24, 32, 64];

pub(crate) fn measure(bench: &Bench) -> io::Result<Readings> {
    let bench = Bench { time: bench.time / 8, ..*bench };
    let everything = move || {
        let memory = working_sets(SETS[SETS.len() - 1])?;
        let times = SETS.map(|sets| {
            let lap = || memory.chunks_exact(PAGES * PAGE).take(sets).enumerate().for_each(walk);
            let laps = Vec::from_iter(bench.turns::<Native>().map(|_| timed::<Native>(lap)));
            quantile(&laps, 0.5) / sets as f64
        });
        let refill = (times[times.len() - 1] - times[0]).max(0.0);
        let others = sets_that_take(times[0] + refill / 2.0, &times) - 1.0;
        Ok(Readings::from([(REFILL, refill), (HALF_LOST, others)]))
    };
    Native::spawn(bench.home(), everything).join()
}

/// The line that a set uses in each page holds the number of the next page.
fn working_sets(count: usize) -> io::Result<MmapMut> {
    let mut memory = MmapMut::map_anon(count * PAGES * PAGE)?;
    // A program's code is in small pages. A kernel without huge ones refuses the advice.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::NoHugePage);
    for (set, pages) in memory.chunks_exact_mut(PAGES * PAGE).enumerate() {
        for page in 0..PAGES {
            // A linear congruence with a full period, whose steps no prefetcher follows.
            pages[offset(set, page)] = ((page * 141 + 57) % PAGES) as u8;
        }
    }
    Ok(memory)
}

/// Spreads the lines over the caches' sets.
fn offset(set: usize, page: usize) -> usize {
    page * PAGE + (set + page) * LINE % PAGE
}

fn walk((set, pages): (usize, &[u8])) {
    black_box((0..PAGES).fold(0, |page, _| usize::from(pages[offset(set, page)])));
}

/// Interpolates the number of sets with which a walk first takes `time`.
fn sets_that_take(time: f64, times: &[f64; SETS.len()]) -> f64 {
    let crosses = |&step: &usize| times[step - 1] < time && time <= times[step];
    let Some(step) = (1..SETS.len()).find(crosses) else { return SETS[1] as f64 };
    let part = (time - times[step - 1]) / (times[step] - times[step - 1]);
    SETS[step - 1] as f64 + part * (SETS[step] - SETS[step - 1]) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_visits_every_page_of_its_set() {
        let memory = working_sets(2).unwrap();
        let next = |&page: &usize| Some(usize::from(memory[PAGES * PAGE + offset(1, page)]));
        let mut pages = Vec::from_iter(std::iter::successors(Some(0), next).take(PAGES));
        pages.sort_unstable();
        assert_eq!(pages, Vec::from_iter(0..PAGES));
    }

    #[test]
    fn the_point_of_half_the_loss_lies_between_two_steps() {
        let times = [1.0, 1.0, 1.0, 1.0, 3.0, 7.0, 9.0, 9.0, 9.0, 9.0];
        assert_eq!(sets_that_take(5.0, &times), 10.0);
    }
}
