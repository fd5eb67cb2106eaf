//! The thread that starts the clients, samples the run, and ends it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::schedule::MOST_SAMPLES;
use flushlab_engine::events;
use flushlab_platform::{Bytes, Mark, Nanos, Platform, Semaphore, Volumes};

use super::recent::Percentiles;
use super::{Scoreboard, Stage, gauges};
use crate::schedule::Schedule;

/// What the observer watches besides the clients.
pub trait Observed {
    /// Its running totals, by name.
    fn counters(&self) -> BTreeMap<&'static str, u64> {
        BTreeMap::new()
    }

    /// The measurement has begun with this reading.
    fn begin(&mut self, _first: &Reading) {}

    /// When it wants a reading next, besides the samples.
    fn next_reading(&self) -> Option<Nanos> {
        None
    }

    /// The stretch up to `now`, if it can stand for the rest of the run.
    fn steady_stretch(&mut self, _now: &Reading) -> Option<SteadyStretch> {
        None
    }
}

/// The last part of a run that ends early.
pub struct SteadyStretch {
    pub from: Reading,
    /// Half of the 95% interval of its figures, as a part of them.
    pub margin: f64,
}

/// The run's running totals at one moment.
#[derive(Clone)]
pub struct Reading {
    pub time: Nanos,
    pub counters: BTreeMap<&'static str, u64>,
    /// What is dirty in the kernel's cache, if the platform can tell.
    pub dirty: Option<Bytes>,
    /// How far the clients are behind their schedule, on average.
    pub lag: Nanos,
}

impl Reading {
    fn take<P: Platform>(
        observed: &dyn Observed,
        scoreboard: &Scoreboard<P>,
        volumes: &Volumes<P::Directory>,
    ) -> Self {
        let mut counters = observed.counters();
        let tallies = || scoreboard.tallies.iter();
        counters
            .insert("transactions", tallies().map(|tally| tally.transactions.load(Relaxed)).sum());
        counters.insert("latency_ns", tallies().map(|tally| tally.latency_sum.load(Relaxed)).sum());
        if scoreboard.schedule.rate.is_some() {
            let lag = tallies().map(|tally| tally.lag_sum.load(Relaxed));
            counters.insert("schedule_lag_ns", lag.fold(0, u64::wrapping_add));
        }
        let threads = scoreboard.tallies.len() as u64;
        let lag = Nanos(tallies().map(|tally| tally.last_lag.load(Relaxed) / threads).sum());
        let time = P::now();
        let dirty = gauges::read(volumes, &mut counters);
        Self { time, counters, dirty, lag }
    }

    /// The time and the counts after an `earlier` reading, with this one's levels.
    pub fn since(&self, earlier: &Self) -> Self {
        let counters = self.counters.iter().filter_map(|(&name, count)| {
            Some((name, count.saturating_sub(*earlier.counters.get(name)?)))
        });
        Self { time: self.time - earlier.time, counters: counters.collect(), ..*self }
    }
}

/// The readings of one measurement.
pub struct Observation {
    pub(super) schedule: Schedule,
    pub(super) stopwatches: usize,
    pub first: Reading,
    pub last: Reading,
    /// The end of each whole interval, with its latencies.
    pub(super) samples: Vec<(Reading, Option<Percentiles>)>,
    /// If the run is extrapolated: what stands for the rest.
    pub(super) steady: Option<SteadyStretch>,
}

/// Starts `threads` threads that wait on the scoreboard, and returns when the measurement is over.
pub fn observe<P: Platform>(
    observed: &mut dyn Observed,
    scoreboard: &Scoreboard<P>,
    volumes: &Volumes<P::Directory>,
    threads: usize,
) -> Observation {
    let schedule = &scoreboard.schedule;
    let release = || (0..threads).for_each(|_| scoreboard.start.post());
    let await_all =
        || P::waiting(events::IDLE, || (0..threads).for_each(|_| scoreboard.ready.wait()));
    await_all();
    let warms_up = schedule.warmup != Nanos::ZERO || schedule.awaits_wakeups;
    if warms_up {
        release();
        if schedule.awaits_wakeups {
            await_all();
        }
        P::waiting(events::IDLE, || P::sleep(schedule.warmup));
    }
    let first = Reading::take(observed, scoreboard, volumes);
    scoreboard.window[0].store(first.time.0, SeqCst);
    scoreboard.set_stage(Stage::Settling);
    P::mark(Mark::MeasurementBegins);
    if !warms_up {
        release();
    }

    let end = schedule.transactions.is_none().then(|| first.time + schedule.duration);
    observed.begin(&first);
    let (mut samples, interval) = (Vec::new(), schedule.sample_interval);
    let mut next_sample = first.time + interval;
    loop {
        let deadline = end.into_iter().chain(observed.next_reading()).fold(next_sample, Nanos::min);
        P::waiting(events::IDLE, || {
            scoreboard.news.wait_timeout(deadline.saturating_sub(P::now()))
        });
        let now = Reading::take(observed, scoreboard, volumes);
        if now.time >= next_sample {
            let sample = (now.clone(), scoreboard.recent.cut_interval());
            // A run of a fixed number of transactions may take far longer than was expected.
            samples.extend(((samples.len() as u64) < MOST_SAMPLES).then_some(sample));
            next_sample = first.time + next_on_grid(now.time - first.time, interval);
        }
        scoreboard.control.report(progress(schedule, &now.since(&first)));
        let is_done = end.is_some_and(|end| now.time >= end)
            || scoreboard.running.load(SeqCst) == 0
            || scoreboard.is_budget_spent();
        let steady = if is_done { None } else { observed.steady_stretch(&now) };
        if is_done || steady.is_some() {
            scoreboard.window[1].store(now.time.0, SeqCst);
            scoreboard.set_stage(Stage::Over);
            P::mark(Mark::MeasurementEnds);
            if schedule.rate.is_some() {
                scoreboard.alarms.iter().for_each(Semaphore::post);
            }
            let (schedule, stopwatches) = (schedule.clone(), scoreboard.tallies.len());
            return Observation { schedule, stopwatches, first, last: now, samples, steady };
        }
    }
}

/// The share of the measurement that is done. An extrapolated run ends before that reaches 1.
fn progress(schedule: &Schedule, so_far: &Reading) -> f64 {
    let share_of = |all: u64| so_far.counters["transactions"] as f64 / all as f64;
    let by_time = so_far.time.as_seconds() / schedule.duration.as_seconds();
    schedule.transactions.map_or(by_time, share_of)
}

/// When the sample after one taken at `time` is due. A late observer skips the points that it has
/// missed, and one so near that it would leave a sliver of an interval.
fn next_on_grid(time: Nanos, interval: Nanos) -> Nanos {
    interval * ((time + interval / 2).0 / interval.0 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_sample_skips_the_points_that_it_missed() {
        let next = [100, 103, 149, 190, 420].map(|time| next_on_grid(Nanos(time), Nanos(100)).0);
        assert_eq!(next, [200, 200, 200, 300, 500]);
    }
}
