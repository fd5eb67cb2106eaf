//! Predicts the corpus, each row with constants that were fitted without its machine.

mod errors;
mod expectation;
mod print;
mod ranges;
mod score;

use std::collections::BTreeSet;

pub use errors::{NEAR, Spread, Summary};
pub use expectation::Expectation;
use flushlab_experiment::corpus::{Corpus, CorpusRow, CorpusSet, SharedConstant, SharedFit};
use flushlab_lab::{Plan, Results};
use flushlab_measure::statistics::tidy;
use flushlab_measure::{FORMAT, InputError, Target, VERSION};
use ranges::Range;
use score::{LoadScore, SetScore};
pub use score::{SCORE_FILE, Score};

use crate::trials::{self, Trial};

/// A score whose runs are planned.
#[derive(Debug)]
pub struct Scoring {
    /// Without its sets, whose studies are in the plans.
    corpus: Corpus,
    fit: SharedFit,
    /// For each plan, the rows of its points, and whether only their ratios count.
    sets: Vec<(Vec<CorpusRow>, bool)>,
    loads: Vec<LoadScore>,
}

/// Every row beside its prediction, and the score that they make. It prints as tables.
#[derive(Debug)]
pub struct Scored {
    pub rows: Vec<Prediction>,
    pub score: Score,
    constants: Vec<SharedConstant>,
    fit: SharedFit,
}

#[derive(Clone, Debug)]
pub struct Prediction {
    pub set: String,
    /// In the words of `--only`.
    pub point: String,
    pub machine: String,
    pub load: String,
    /// Ratios are taken between the rows of a set that have the same number here.
    pub group: usize,
    pub ratios_only: bool,
    pub published: f64,
    pub simulated: f64,
}

impl Scoring {
    /// Returns the plans to run, one for each set.
    ///
    /// # Errors
    /// If the target refuses a point.
    pub fn plan(
        mut corpus: Corpus,
        fit: SharedFit,
        target: &dyn Target,
    ) -> Result<(Self, Vec<Plan>), InputError> {
        let loads = unscored_loads(&corpus);
        let (mut sets, mut plans) = (Vec::new(), Vec::new());
        for CorpusSet { study, rows, ratios_only, .. } in std::mem::take(&mut corpus.sets) {
            let trial = |row: &CorpusRow| {
                let point = &study.points.list[row.point];
                let changes = SharedConstant::in_force(&corpus.constants, &study, point)
                    .into_iter()
                    .map(|at| corpus.constants[at].assignment(fit.0[at].blind_to(&row.machine)));
                Trial { point: row.point, changes: changes.collect() }
            };
            let trials = Vec::from_iter(rows.iter().map(trial));
            plans.push(trials::plan(study, &trials, target)?);
            sets.push((rows, ratios_only));
        }
        Ok((Self { corpus, fit, sets, loads }, plans))
    }

    /// Scores the results of the plans.
    ///
    /// # Errors
    /// Each run that gave no throughput. A score of the other rows would flatter the models.
    pub fn conclude(mut self, all: &[Results]) -> Result<Scored, Vec<String>> {
        let throughputs = trials::throughputs(all)?;
        let (mut rows, mut sets) = (Vec::new(), Vec::new());
        for (((own, ratios_only), tps), results) in self.sets.iter().zip(throughputs).zip(all) {
            let name = results.plan.name().to_owned();
            let first = rows.len();
            rows.extend(own.iter().enumerate().map(|(index, row)| Prediction {
                set: name.clone(),
                point: results.plan.study.points.describe(index),
                machine: row.machine.clone(),
                load: row.load.clone(),
                group: row.group,
                ratios_only: *ratios_only,
                published: row.published,
                simulated: tidy(tps[index]),
            }));
            sets.push(SetScore { name, errors: Summary::of(rows[first..].iter()) });
        }
        for load in &mut self.loads {
            load.errors = Summary::of(rows.iter().filter(|row| row.load == load.name));
        }
        let request = &all[0].plan.study.request;
        let score = Score {
            format: FORMAT,
            version: VERSION.to_owned(),
            seed: request.seed,
            quick: request.quick,
            machines: BTreeSet::from_iter(rows.iter().map(|row| row.machine.clone())),
            all: Summary::of(rows.iter()),
            sets,
            loads: self.loads,
        };
        Ok(Scored { rows, score, constants: self.corpus.constants, fit: self.fit })
    }
}

/// Each kind of load that has rows, with the ranges that those span.
fn unscored_loads(corpus: &Corpus) -> Vec<LoadScore> {
    let mut loads = Vec::new();
    for kind in &corpus.loads {
        let mut points = Vec::new();
        for set in &corpus.sets {
            let rows = set.rows.iter().filter(|row| row.load == kind.name);
            points.extend(rows.map(|row| &set.study.points.list[row.point]));
        }
        let ranges = corpus.ranges.iter().filter_map(|(name, keys)| Range::of(name, keys, &points));
        loads.extend((!points.is_empty()).then(|| LoadScore::new(kind, ranges.collect())));
    }
    loads
}

impl Prediction {
    /// As a share of the published throughput, if that is an absolute figure.
    pub fn error(&self) -> Option<f64> {
        (!self.ratios_only).then(|| tidy(self.factor() - 1.0))
    }

    fn factor(&self) -> f64 {
        self.simulated / self.published
    }
}

impl Scored {
    /// A row's error once its group's common factor is taken out, which is their median.
    pub fn error_in_group(&self, row: &Prediction) -> Option<f64> {
        let group = self.rows.iter().filter(|it| it.set == row.set && it.group == row.group);
        let mut factors = Vec::from_iter(group.map(Prediction::factor));
        factors.sort_by(f64::total_cmp);
        let common = (factors[(factors.len() - 1) / 2] * factors[factors.len() / 2]).sqrt();
        (factors.len() > 1).then(|| tidy(row.factor() / common - 1.0))
    }
}
