//! Sweeps that survive: runs are saved as they end, taken up again, and dealt out to shards.

mod builds;
mod forecast;
mod merge;
mod shard;
mod store;

use std::collections::BTreeMap;
use std::io;

use flushlab_measure::{Control, Run, Source, Target, Warning};
pub use merge::merge;
pub use shard::Shard;
pub(crate) use store::run_names;
pub use store::{Session, Store};

use crate::plan::Plan;
use crate::pool::Capacity;
use crate::results::Results;
use crate::runner::Task;

/// A plan, or a shard of one, with those of its runs that have ended.
#[derive(Debug)]
pub struct Sweep {
    plan: Plan,
    shard: Option<Shard>,
    store: Store,
    /// Every run, with the name of its file in the store.
    tasks: Vec<(Task, String)>,
    ended: BTreeMap<Task, Run>,
}

impl Sweep {
    /// Nothing is read or written yet.
    pub fn new(mut plan: Plan, shard: Option<Shard>, store: Store) -> Self {
        plan.record_build(&store.build);
        if plan.source() != Source::Sim {
            plan.hide_scratch(store.session.scratch.as_ref());
        }
        let mut tasks = plan.tasks();
        if let Some(shard) = shard {
            let own = shard.tasks(&plan);
            tasks.retain(|task| own.contains(task));
        }
        let names = run_names(&plan, &tasks, Some(&store));
        Self { tasks: tasks.into_iter().zip(names).collect(), plan, shard, store, ended: [].into() }
    }

    /// What it runs a part or all of.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How many runs it has.
    pub fn runs(&self) -> u64 {
        self.tasks.len() as u64
    }

    /// How many of them are still to do.
    pub fn runs_left(&self) -> u64 {
        self.runs() - self.ended.len() as u64
    }

    /// How many of them have a file in the store by now, whoever wrote it.
    pub(crate) fn runs_stored(&self) -> u64 {
        let present = self.store.list();
        self.tasks.iter().filter(|(_, name)| present.contains(name)).count() as u64
    }

    /// Takes up the runs that the store holds.
    ///
    /// A real run is taken up only with all that it is compared with, measured in one session, and
    /// gets a warning that says when that was.
    pub fn resume(&mut self) {
        let present = self.store.list();
        let mut comparisons: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (task, name) in &self.tasks {
            let entry = present.contains(name).then(|| self.store.load(name)).flatten();
            let alone = (!self.is_real()).then_some(task.point);
            let place = self.plan.study.points.list[task.point].place();
            comparisons.entry((place, task.repeat, alone)).or_default().push((*task, entry));
        }
        for members in comparisons.into_values() {
            let session = |index: usize| members[index].1.as_ref().map(|entry| &entry.session);
            if (0..members.len()).any(|index| session(index) != session(0)) {
                continue;
            }
            for (task, entry) in members {
                let Some(mut entry) = entry else { continue };
                if let (Some(time), Ok(measurement)) = (&entry.session, &mut entry.result) {
                    measurement.warnings.push(Warning::Other(format!(
                        "Some runs were measured by an unfinished sweep that began at {time}, and \
                         the host may have drifted since. Variants were still measured side by \
                         side. --fresh measures everything anew."
                    )));
                }
                self.ended.insert(task, self.plan.ended(task, entry.result));
            }
        }
    }

    /// Removes its runs from the store.
    pub fn forget(&self) -> io::Result<()> {
        self.store.remove(self.tasks.iter().map(|(_, name)| name))
    }

    /// Does the runs that are left, and saves each as it ends. `on_run` is then told whether that
    /// worked: a run that could not be saved is still part of the results. If `control` is
    /// cancelled, the runs that had not ended are left.
    pub fn run(
        &mut self,
        target: &dyn Target,
        capacity: Capacity,
        control: &Control,
        on_run: &(dyn Fn(io::Result<()>) + Sync),
    ) {
        let names: BTreeMap<_, _> = self.tasks.iter().map(|(task, name)| (*task, name)).collect();
        let save = |task, run: &Run| self.store.save(names[&task], run, self.is_real());
        let ended = self.plan.execute(target, self.left(), capacity, control, &|task, run| {
            on_run(save(task, run));
        });
        // Space may have been freed meanwhile, and the results may yet fail to be written.
        let present = self.store.list();
        let mut unsaved = ended.iter().filter(|(task, _)| !present.contains(names[task]));
        unsaved.try_for_each(|(task, run)| save(*task, run)).ok();
        self.ended.extend(ended);
    }

    /// Gives the results to `write`. If that succeeds, real runs leave the store, so
    /// that the same command then measures anew.
    ///
    /// # Panics
    /// If this is a shard, or runs are left.
    pub fn finish<R, T>(
        self,
        write: impl FnOnce(Results) -> (R, io::Result<T>),
    ) -> (R, io::Result<T>) {
        assert!(self.shard.is_none() && self.runs_left() == 0, "only a whole sweep has results");
        let is_real = self.is_real();
        let (results, written) = write(self.plan.conclude(self.ended));
        if is_real && written.is_ok() {
            // Were any to stay, they would be taken up with their warning.
            self.store.remove(self.tasks.iter().map(|(_, name)| name)).ok();
        }
        (results, written)
    }

    fn left(&self) -> Vec<Task> {
        let tasks = self.tasks.iter().map(|(task, _)| *task);
        tasks.filter(|task| !self.ended.contains_key(task)).collect()
    }

    fn is_real(&self) -> bool {
        self.plan.study.source() != Source::Sim
    }
}
