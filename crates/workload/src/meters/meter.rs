//! A backend's account of its own work, cut between transactions when the stage changes.

use std::sync::Arc;

use flushlab_platform::{Mark, Nanos, Platform, Usage};

use super::{ByStage, Scoreboard, Stage};

/// What a backend did and used in one stage. `T` is what its workload counts.
#[derive(Default)]
pub struct Work<T> {
    pub transactions: u64,
    pub counts: T,
    pub(super) usage: Usage,
}

pub struct Meter<P: Platform, T> {
    scoreboard: Arc<Scoreboard<P>>,
    stage: Stage,
    transactions: u64,
    /// When its stage began, and the thread's usage then.
    since: Nanos,
    mark: Usage,
    work: ByStage<Work<T>>,
}

impl<P: Platform, T: Default> Meter<P, T> {
    pub fn new(scoreboard: Arc<Scoreboard<P>>) -> Self {
        let stage = scoreboard.stage();
        Self {
            stage,
            scoreboard,
            transactions: 0,
            since: P::now(),
            mark: P::usage(),
            work: ByStage::default(),
        }
    }

    /// Ends a transaction. `take_counts` is called only if the stage has changed.
    pub fn end_transaction(&mut self, take_counts: impl FnOnce() -> T) {
        P::mark(Mark::TransactionEnds);
        self.transactions += 1;
        if self.scoreboard.stage() != self.stage {
            self.cut(take_counts());
        }
    }

    pub fn finish(mut self, counts: T) -> ByStage<Work<T>> {
        self.cut(counts);
        self.work
    }

    fn cut(&mut self, counts: T) {
        let transactions = std::mem::take(&mut self.transactions);
        let earlier = std::mem::replace(&mut self.mark, P::usage());
        let mut usage = self.mark.since(&earlier);
        let from = std::mem::replace(&mut self.since, P::now());
        if self.scoreboard.schedule.clips_usage {
            let measured = scaled(&usage, self.scoreboard.measured_share(from, self.since));
            self.work.settling.usage.add(&measured);
            usage = self.work.settling.usage.clone();
        }
        if let Some(work) = self.work.get(self.stage) {
            *work = Work { transactions, counts, usage };
        }
        self.stage = self.scoreboard.stage();
    }
}

pub(super) fn scaled(usage: &Usage, factor: f64) -> Usage {
    let mut usage = usage.clone();
    let times = usage.waits.iter_mut().flat_map(|wait| [&mut wait.total.0, &mut wait.run_queue.0]);
    for amount in times.chain([&mut usage.cpu.0, &mut usage.minor_faults, &mut usage.major_faults])
    {
        *amount = (*amount as f64 * factor).round() as u64;
    }
    usage
}
