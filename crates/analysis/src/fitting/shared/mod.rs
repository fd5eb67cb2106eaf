//! The one fit that all experiments share.
//!
//! A sample of the corpus runs once as it is, and once more for each constant with that constant
//! moved. Those slopes serve the fit on all machines, and each fit that leaves a machine out.

mod found;
mod solver;

use std::collections::{BTreeMap, BTreeSet};

use flushlab_experiment::corpus::{
    Corpus, CorpusRow, CorpusSet, FittedConstant, SharedConstant, SharedFit,
};
use flushlab_lab::{Plan, Results};
use flushlab_measure::{InputError, Place, Target};
use flushlab_settings::Value;
pub use found::FoundFit;
use solver::{Observation, Unknown};

use crate::trials::{self, Trial};

/// The factor by which a constant is moved. A smaller one would measure the seed's noise instead.
const STEP: f64 = 1.3;

/// A row's set, and its point.
type RowName = [String; 2];

/// A shared fit whose runs are planned.
#[derive(Debug)]
pub struct Fitting {
    constants: Vec<SharedConstant>,
    /// The sampled rows of each plan.
    samples: Vec<Vec<Sampled>>,
}

/// A row. Its runs follow each other in the plan: first as it is, and then with each of `moved`.
#[derive(Debug)]
struct Sampled {
    row: CorpusRow,
    ratios_only: bool,
    /// Indexes of the constants that have an effect on it.
    moved: Vec<usize>,
}

impl Fitting {
    /// Returns the plans to run, one for each set that has a sample.
    ///
    /// # Errors
    /// If there is nothing to fit, or the target refuses a point.
    pub fn plan(corpus: Corpus, target: &dyn Target) -> Result<(Self, Vec<Plan>), InputError> {
        let mut fitting = Self { constants: corpus.constants, samples: Vec::new() };
        let mut plans = Vec::new();
        for set in corpus.sets {
            let (sample, trials) = fitting.trials(&set);
            if !sample.is_empty() {
                plans.push(trials::plan(set.study, &trials, target)?);
                fitting.samples.push(sample);
            }
        }
        if fitting.constants.is_empty() || plans.is_empty() {
            let cause = "a fit needs [[constants]] in the corpus, and a `sample` above 0";
            return Err(Place::named("--fit").error(cause));
        }
        Ok((fitting, plans))
    }

    fn trials(&self, set: &CorpusSet) -> (Vec<Sampled>, Vec<Trial>) {
        let (mut sample, mut trials) = (Vec::new(), Vec::new());
        for row in set.rows.iter().filter(|row| row.is_sampled) {
            let point = &set.study.points.list[row.point];
            let moved = SharedConstant::in_force(&self.constants, &set.study, point);
            trials.push(Trial { point: row.point, changes: Vec::new() });
            trials.extend(moved.iter().map(|&at| &self.constants[at]).map(|constant| Trial {
                point: row.point,
                changes: vec![constant.assignment(&stepped(constant))],
            }));
            sample.push(Sampled { row: row.clone(), ratios_only: set.ratios_only, moved });
        }
        (sample, trials)
    }

    /// Solves the fits, given the results of the plans.
    ///
    /// # Errors
    /// Each run that gave no throughput.
    pub fn solve(self, results: &[Results]) -> Result<FoundFit, Vec<String>> {
        let (names, rows) = self.observe(results)?;
        let on_all = self.values(&Vec::from_iter(&rows));
        let mut fitted = Vec::from_iter(
            on_all.into_iter().map(|value| FittedConstant { value, without: BTreeMap::new() }),
        );
        for machine in BTreeSet::from_iter(rows.iter().map(|row| &row.machine)) {
            let others = Vec::from_iter(rows.iter().filter(|row| row.machine != *machine));
            for (constant, value) in fitted.iter_mut().zip(self.values(&others)) {
                constant.without.insert(machine.clone(), value);
            }
        }
        let reached = |at| self.samples.iter().flatten().filter(|s| s.moved.contains(&at)).count();
        let request = &results[0].plan.study.request;
        Ok(FoundFit {
            reached: (0..self.constants.len()).map(reached).collect(),
            constants: self.constants,
            fit: SharedFit(fitted),
            names,
            rows,
            runs: results.iter().map(|results| results.outcomes.len()).sum(),
            seed: request.seed,
            is_quick: request.quick,
        })
    }

    /// Each sampled row's name, and its misfit and slopes.
    fn observe(&self, all: &[Results]) -> Result<(Vec<RowName>, Vec<Observation>), Vec<String>> {
        let throughputs = trials::throughputs(all)?;
        let (mut names, mut rows, mut units) = (Vec::new(), Vec::new(), BTreeMap::new());
        for ((sample, tps), results) in self.samples.iter().zip(throughputs).zip(all) {
            let (set, points) = (results.plan.name(), &results.plan.study.points);
            let mut first = 0;
            for Sampled { row, ratios_only, moved } in sample {
                let mut slopes = vec![0.0; self.constants.len()];
                for (&at, moved_tps) in moved.iter().zip(&tps[first + 1..]) {
                    let step = distance(&self.constants[at], &stepped(&self.constants[at]));
                    slopes[at] = libm::log(moved_tps / tps[first]) / step;
                }
                let next = units.len();
                names.push([set.to_owned(), points.describe(first)]);
                rows.push(Observation {
                    machine: row.machine.clone(),
                    misfit: libm::log(tps[first] / row.published),
                    slopes,
                    unit: ratios_only.then(|| *units.entry((set, row.group)).or_insert(next)),
                });
                first += 1 + moved.len();
            }
        }
        Ok((names, rows))
    }

    fn values(&self, rows: &[&Observation]) -> Vec<Value> {
        let unknown = |constant: &SharedConstant| Unknown {
            prior: distance(constant, &constant.prior),
            spread: libm::log(constant.spread),
            low: distance(constant, &constant.min),
            high: distance(constant, &constant.max),
        };
        let moves = solver::solve(&Vec::from_iter(self.constants.iter().map(unknown)), rows);
        let value = |(constant, by): (&SharedConstant, f64)| {
            constant.value_near(number(&constant.current.value) * libm::exp(by))
        };
        self.constants.iter().zip(moves).map(value).collect()
    }
}

/// The value at which a constant's slope is taken: a step up, unless there is more room below.
fn stepped(constant: &SharedConstant) -> Value {
    let current = number(&constant.current.value);
    let [down, up] = [current / STEP, current * STEP].map(|number| constant.value_near(number));
    let is_cramped = current * STEP > number(&constant.max)
        && distance(constant, &down).abs() > distance(constant, &up).abs();
    let value = if is_cramped { down } else { up };
    // A small whole number may be rounded back to itself.
    [value, constant.value_near(current + 1.0), constant.min.clone(), constant.max.clone()]
        .into_iter()
        .find(|value| number(value) != current)
        .expect("the bounds differ")
}

/// The logarithm of a value over the constant's current one.
fn distance(constant: &SharedConstant, value: &Value) -> f64 {
    libm::log(number(value) / number(&constant.current.value))
}

fn number(value: &Value) -> f64 {
    value.as_number().expect("checked when the corpus was read")
}
