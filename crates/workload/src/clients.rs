//! Running a workload's own loop in `workload.clients` threads, and measuring it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use flushlab_measure::{BACKEND, Measurement, Prepared, Refusal, Warning};
use flushlab_platform::{Atomic, Join, Mark, Nanos, Platform};
use flushlab_settings::{Section, SettingError, Settings};

use crate::arrivals::Arrivals;
use crate::config::{Clients, Run};
use crate::context::Context;
use crate::hardware::{Clock, Hardware};
use crate::meters::{ByStage, Latencies, Meter, Scoreboard, Start, Stopwatch, Work, observe};
use crate::placement::Affinity;
use crate::schedule::Schedule;
use crate::watchdog::{PATIENCE, Watchdog, halt_stuck};

/// Jain's index over the clients' transactions: 1 if all had the same number, and 1/n if one had all.
pub(crate) const FAIRNESS: &str = "fairness";

/// Rough figures for the forecast: the program's own memory, each client's, and the seconds that
/// simulating a transaction takes for each client that may be waiting.
pub(crate) const FIXED_MEMORY: u64 = 64_000_000;
const CLIENT_MEMORY: u64 = 128_000;
const SIMULATED_STEP: f64 = 0.3e-6;

/// Timing a transaction takes a real thread about 0.1 µs. So it times only one in so many that the
/// timed ones are at least this far apart.
const TIMING_GAP: Nanos = Nanos::micros(20);
const LONGEST_STRIDE: u64 = 256;

const STARVED: &str = "Some clients finished no transaction during the measurement, so the latencies leave \
    out their waits. If they are not meant to starve, raise run.budget, or run.real_time on real hardware.";

type Counts = BTreeMap<&'static str, u64>;

/// How a run's length follows from its keys.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// Divides its warm-up and its length.
    pub shrink: u64,
    /// Whether a simulation ends after `run.budget` transactions.
    pub has_budget: bool,
}

impl Pace {
    const PLAIN: Self = Self { shrink: 1, has_budget: true };

    fn run(self, settings: &Settings) -> Run {
        let mut run = Run::read(settings);
        run.duration = run.duration / self.shrink;
        run.warmup = run.warmup / self.shrink;
        run.transactions = run.transactions.map(|count| count.div_ceil(self.shrink));
        run
    }
}

/// Checks the keys that [`Context::run_clients`] obeys.
pub fn prepare_clients(settings: &Settings, hardware: &Hardware) -> Result<Prepared, Refusal> {
    prepare_paced(settings, hardware, Pace::PLAIN)
}

pub(crate) fn prepare_paced(
    settings: &Settings,
    hardware: &Hardware,
    pace: Pace,
) -> Result<Prepared, Refusal> {
    let run = pace.run(settings);
    Affinity::of_server(&run, hardware)?;
    let schedule = schedule(settings, hardware, pace)?;
    let note = match schedule.budget {
        Some(_) => Some(
            "A measurement ends after run.budget transactions, unless run.duration passes first.",
        ),
        None => (schedule.duration < run.duration)
            .then_some("A measurement ends after run.real_time, which is less than run.duration."),
    };
    let mut prepared = Prepared::new(pace.shrink, Vec::from_iter(note.map(String::from)));
    prepared.memory = FIXED_MEMORY + CLIENT_MEMORY * schedule.clients as u64;
    prepared.seconds = match hardware.clock {
        Clock::Simulated => {
            let transactions = run.transactions.unwrap_or(run.budget);
            transactions as f64 * SIMULATED_STEP * (schedule.clients + 2) as f64
        }
        Clock::Real => (run.warmup + schedule.duration.min(run.real_time)).as_seconds(),
    };
    Ok(prepared)
}

fn schedule(
    settings: &Settings,
    hardware: &Hardware,
    pace: Pace,
) -> Result<Schedule, SettingError> {
    let mut run = pace.run(settings);
    let may_cut_short = run.transactions.is_none();
    if may_cut_short && hardware.clock == Clock::Real {
        run.duration = run.duration.min(run.real_time);
    }
    Ok(Schedule {
        // Otherwise the first to wake would have a short run nearly to themselves.
        awaits_wakeups: true,
        clips_usage: true,
        budget: (may_cut_short && pace.has_budget && hardware.clock == Clock::Simulated)
            .then_some(run.budget),
        ..Schedule::new(&Clients::read(settings), &run, pace.shrink, run.duration)?
    })
}

impl<P: Platform> Context<P> {
    /// Runs `body` in each of `workload.clients` threads, and measures them.
    ///
    /// `body` sets itself up, and then does a transaction each time that
    /// [`Client::next_transaction`] says so. It must return when that says no.
    /// The run fails if all clients are stuck for ten seconds.
    pub fn run_clients(
        &self,
        body: impl Fn(&mut Client<P>) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Measurement> {
        self.run_paced(Pace::PLAIN, body)
    }

    pub(crate) fn run_paced(
        &self,
        pace: Pace,
        body: impl Fn(&mut Client<P>) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Measurement> {
        let schedule =
            schedule(self.settings(), self.hardware(), pace).map_err(io::Error::other)?;
        let (clients, clock) = (schedule.clients, self.hardware().clock);
        let affinity = Affinity::of_server(&Run::read(self.settings()), self.hardware());
        let affinity = affinity.map_err(io::Error::other)?;
        let scoreboard = self.scoreboard(schedule, clients);
        let body = Arc::new(body);
        let start = |number| {
            let (body, scoreboard) = (Arc::clone(&body), Arc::clone(&scoreboard));
            let spec = affinity.thread(&format!("{BACKEND} {number}"), number).shares_data(false);
            self.spawn(spec, move || {
                let mut client = Client::new(scoreboard, number, clock);
                body(&mut client)?;
                Ok(client.finish())
            })
        };
        let threads: Vec<_> = (0..clients).map(start).collect();
        let mut watchdog = Watchdog::<P>::new(scoreboard.schedule());
        let observation = observe(&mut watchdog, &scoreboard, self.volumes(), clients);
        if !scoreboard.await_finish(PATIENCE) {
            halt_stuck::<P>();
        }
        let (latencies, work): (Vec<_>, Vec<_>) = threads.into_iter().map(Join::join).unzip();

        let is_starved = work.iter().any(|stages| stages.settling.transactions == 0);
        let work = observation.weighted(work);
        let mut measurement = observation.measurement(clock, latencies, &work)?;
        let done = || work.iter().map(|(work, _)| work.transactions as f64);
        let all: f64 = done().sum();
        // Equal quotas would make any lock look fair, and in an open loop chance decides.
        if scoreboard.schedule().transactions.is_none() && scoreboard.schedule().rate.is_none() {
            let squares: f64 = done().map(|count| count * count).sum();
            measurement.set_ratio(FAIRNESS, all * all, clients as f64 * squares);
            measurement.warnings.extend(is_starved.then(|| Warning::from(STARVED)));
        }
        let declared =
            self.declared_metrics().iter().filter_map(|name| name.strip_suffix("_per_txn"));
        let mut totals: BTreeMap<&str, u64> = declared.map(|name| (name, 0)).collect();
        for (&name, count) in work.iter().flat_map(|(work, _)| &work.counts) {
            *totals.entry(name).or_default() += count;
        }
        for (name, total) in totals {
            measurement.set_ratio(&format!("{name}_per_txn"), total as f64, all);
            if measurement.counters.insert(name.to_owned(), total).is_some() {
                return Err(io::Error::other(format!(
                    "flushlab counts `{name}` itself; choose another name"
                )));
            }
        }
        Ok(measurement)
    }
}

/// One of the threads of [`Context::run_clients`].
pub struct Client<P: Platform> {
    number: usize,
    scoreboard: Arc<Scoreboard<P>>,
    stopwatch: Stopwatch<P>,
    /// Loading it makes a simulated client wait for all earlier threads. One that shares nothing
    /// would otherwise run ahead of the observer, and miss the start and the end of the measurement.
    own_word: P::Atomic,
    /// From the start of the run.
    meter: Option<Meter<P, Counts>>,
    arrivals: Option<Arrivals>,
    /// How many more transactions it is to have measured.
    quota: u64,
    is_over: bool,
    /// Whether a trace has been told that an overlapping transaction is under way.
    is_marked: bool,
    /// How many overlapping transactions must end before it counts as running.
    until_running: usize,
    /// The transactions that the stopwatch has counted.
    measured: u64,
    counts: Vec<Count>,
    /// Only of a transaction that is being timed.
    started: Option<Start>,
    /// Of each so many transactions, the last is timed.
    stride: u64,
    untimed_left: u64,
    /// When the last timed transaction ended, if the stride may grow.
    last_timed: Option<Nanos>,
}

/// One of a client's own counts.
struct Count {
    name: &'static str,
    /// Since the last timed transaction, which may or may not turn out to be measured.
    pending: u64,
    measured: u64,
}

impl<P: Platform> Client<P> {
    fn new(scoreboard: Arc<Scoreboard<P>>, number: usize, clock: Clock) -> Self {
        let schedule = scoreboard.schedule();
        Self {
            number,
            stopwatch: Stopwatch::new(Arc::clone(&scoreboard), number),
            own_word: P::Atomic::new(0),
            meter: None,
            arrivals: None,
            quota: schedule.quota(number),
            is_over: schedule.quota(number) == 0,
            is_marked: false,
            until_running: 0,
            measured: 0,
            counts: Vec::new(),
            started: None,
            stride: 1,
            untimed_left: 0,
            last_timed: (clock == Clock::Real && schedule.rate.is_none()).then_some(Nanos::ZERO),
            scoreboard,
        }
    }

    /// Its place among the clients, from 0.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Ends the transaction that is under way, and starts the next when that is due. Returns `false`
    /// if the run is over instead. The first call waits until all clients are set up.
    #[inline]
    pub fn next_transaction(&mut self) -> bool {
        if self.untimed_left > 0 {
            self.untimed_left -= 1;
            return !self.stopwatch.is_over();
        }
        self.next_in_full()
    }

    /// Ends the transaction that is under way, and computes for a `time` that is no part of its latency.
    #[inline]
    pub fn think(&mut self, time: Nanos) {
        if self.started.is_some() {
            self.end_timed();
        }
        if time != Nanos::ZERO {
            P::compute(time);
        }
    }

    /// Adds to a count of the workload's own. The result has it as the metric `NAME_per_txn`, which
    /// is 0 where the workload has declared it and nothing was counted.
    #[inline]
    pub fn count(&mut self, name: &'static str, amount: u64) {
        match self.counts.iter_mut().find(|count| count.name == name) {
            Some(count) => count.pending += amount,
            None => self.counts.push(Count { name, pending: amount, measured: 0 }),
        }
    }

    /// Takes the place of [`next_transaction`](Self::next_transaction) for a client that has `depth`
    /// transactions under way. Nothing is measured until its queue has filled and turned over twice.
    pub(crate) fn start_overlapping(&mut self, depth: usize) {
        self.until_running = if self.is_over || depth == 1 { 0 } else { 2 * depth };
        self.await_start();
        // Each of them is timed.
        self.last_timed = None;
    }

    /// Starts a transaction beside the others, unless the run is over.
    pub(crate) fn begin_overlapping(&mut self) -> Option<Start> {
        let start =
            (!self.is_over).then(|| self.stopwatch.await_arrival(self.arrivals.as_mut()))??;
        self.mark_beginning();
        Some(start)
    }

    /// Ends one of those transactions.
    pub(crate) fn end_overlapping(&mut self, start: Start) {
        if !self.is_over {
            self.mark_beginning();
            self.started = Some(start);
            self.end_timed();
            self.is_marked = false;
        }
        if self.until_running == 1 {
            self.scoreboard.report_running();
        }
        self.until_running = self.until_running.saturating_sub(1);
        // The wait for those that are still under way is no part of the measurement.
        if self.is_over {
            self.stopwatch.stop();
        }
    }

    /// A trace has one transaction at a time, so overlapping ones reach from end to end there.
    fn mark_beginning(&mut self) {
        if !std::mem::replace(&mut self.is_marked, true) {
            P::mark(Mark::TransactionBegins);
        }
    }

    fn next_in_full(&mut self) -> bool {
        self.await_start();
        if self.started.is_some() {
            self.end_timed();
            if self.untimed_left > 0 {
                return self.next_transaction();
            }
        }
        if !self.is_over {
            self.started = self.stopwatch.await_arrival(self.arrivals.as_mut());
            self.is_over = self.started.is_none();
        }
        if !self.is_over {
            P::mark(Mark::TransactionBegins);
        }
        !self.is_over
    }

    fn await_start(&mut self) {
        if self.meter.is_none() {
            self.scoreboard.await_release();
            if self.until_running == 0 {
                self.scoreboard.report_running();
            }
            self.meter = Some(Meter::new(Arc::clone(&self.scoreboard)));
            self.arrivals = Arrivals::new::<P>(self.scoreboard.schedule(), 1);
        }
    }

    fn end_timed(&mut self) {
        self.own_word.load(Relaxed);
        let quota = self.quota;
        self.is_over = !self.stopwatch.lap_for(self.stride, self.started.take(), &mut self.quota);
        let is_measured = self.quota < quota;
        self.measured += quota - self.quota;
        for count in &mut self.counts {
            count.measured += std::mem::take(&mut count.pending) * u64::from(is_measured);
        }
        self.meter.as_mut().expect("the run has started").end_transaction(Counts::new);
        // A stride that was earned in the warm-up might have been earned alone.
        if let Some(last) = self.last_timed.as_mut().filter(|_| is_measured) {
            let now = P::now();
            let gap = now - std::mem::replace(last, now);
            let fitting = self.stride * TIMING_GAP.0 / gap.0.max(1);
            self.stride = fitting.min(2 * self.stride).min(LONGEST_STRIDE).min(self.quota).max(1);
        }
        self.untimed_left = if self.is_over { 0 } else { self.stride - 1 };
    }

    fn finish(mut self) -> (ByStage<Latencies>, ByStage<Work<Counts>>) {
        self.await_start();
        let mut work = self.meter.expect("the run has started").finish(Counts::new());
        work.settling.transactions = self.measured;
        work.settling.counts =
            self.counts.iter().map(|count| (count.name, count.measured)).collect();
        (self.stopwatch.finish(), work)
    }
}
