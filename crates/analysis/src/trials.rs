//! Runs some of a corpus set's points once each, with other values for the shared constants.

use std::sync::Arc;

use flushlab_experiment::{Assignment, Point, REPEATS, Study};
use flushlab_lab::{Plan, Results, SHRINK};
use flushlab_measure::{InputError, Place, Target, metrics};
use flushlab_settings::Value;

/// One run: a point of the study, and what is different about it.
pub(crate) struct Trial {
    pub point: usize,
    pub changes: Vec<Arc<Assignment>>,
}

/// A plan whose points are these trials. Each is shrunk as the experiment's own runs are, so that a
/// changed constant is the only difference between two trials of a point.
pub(crate) fn plan(
    study: Study,
    trials: &[Trial],
    target: &dyn Target,
) -> Result<Plan, InputError> {
    let Plan { mut study, prepared, .. } = Plan::new(study, target)?;
    let count = |key, count| Arc::new(Assignment::new(key, Value::Count(count), &Place::Nowhere));
    let point_of = |trial: &Trial| {
        let mut point = study.points.list[trial.point].clone();
        let is_auto = point.get(SHRINK).is_some_and(|shrink| shrink.value == Value::Auto);
        if let Some(how) = prepared[trial.point].as_ref().ok().filter(|_| is_auto) {
            replace(&mut point, count(SHRINK, how.shrink));
        }
        replace(&mut point, count(REPEATS, 1));
        trial.changes.iter().for_each(|change| replace(&mut point, change.clone()));
        point
    };
    study.points.list = trials.iter().map(point_of).collect();
    study.own = trials.iter().map(|trial| study.own[trial.point]).collect();
    // The twin, which hides paths from result files, still has the experiment's own points.
    study.sharing.twin = None;
    Plan::new(study, target)
}

/// The throughput of each trial of each plan, or else every trial that gave none.
pub(crate) fn throughputs(all: &[Results]) -> Result<Vec<Vec<f64>>, Vec<String>> {
    let (mut found, mut failures) = (Vec::new(), Vec::new());
    for results in all {
        let mut own = Vec::new();
        for (index, outcome) in results.outcomes.iter().enumerate() {
            match outcome.values(metrics::DEFAULT)[..] {
                [tps] if tps > 0.0 => own.push(tps),
                _ => failures.push(format!(
                    "{}: {} gave no throughput. {}",
                    results.plan.name(),
                    results.plan.study.points.describe(index),
                    outcome.reason
                )),
            }
        }
        found.push(own);
    }
    failures.dedup();
    if failures.is_empty() { Ok(found) } else { Err(failures) }
}

fn replace(point: &mut Point, assignment: Arc<Assignment>) {
    let position = point.position(&assignment.key).expect("a point has every key");
    point.assignments[position] = assignment;
}
