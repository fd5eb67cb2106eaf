//! Derives fitted parameters afresh from the published rows. The recorded values play no part.

mod derived;
mod residual;
mod shared;
mod solver;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use derived::Derived;
use derived::Parameter;
use flushlab_experiment::{Assignment, Fit, FitGroup, Point, Study};
use flushlab_lab::{SharedShrinks, in_parallel, measure, settings_of};
use flushlab_measure::statistics::percent;
use flushlab_measure::{Control, InputError, Refusal, Target, metrics, seed_of};
use flushlab_settings::Value;
use residual::Residual;
pub use shared::{Fitting, FoundFit};

/// Why parameters could not be derived.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    /// The experiment must change.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A run failed.
    #[error("{0}")]
    Run(String),
}

/// Derives the fitted parameters, group by group, with one repeat of each row a trial.
/// `on_trial` is told of each set of values that has been tried.
///
/// # Errors
/// If there is nothing to fit, or a run fails.
pub fn fit(
    study: &Study,
    target: &dyn Target,
    jobs: usize,
    on_trial: &dyn Fn(&str),
) -> Result<Derived, FitError> {
    check_fits(study, target)?;
    let fits = &study.experiment.fits;
    let values = fits.iter().map(|fit| value_at(fit, 0.0)).collect();
    let mut shrinks = SharedShrinks::new(study);
    shrinks.add_all(&study.whole, target);
    let mut fitter = Fitter { study, target, jobs, shrinks, values, known: BTreeMap::new() };
    let mut positions = vec![0.0; fits.len()];
    for group in &study.evidence.groups {
        let evaluate = |trials: &[Vec<f64>]| fitter.residuals(group, trials, on_trial);
        let best = solver::minimise(group.fits.len(), evaluate)?;
        fitter.values = fitter.values_at(group, &best);
        group.fits.iter().zip(best).for_each(|(&fit, position)| positions[fit] = position);
    }
    let parameters = fits.iter().zip(&fitter.values).zip(positions);
    let parameters = parameters.map(|((fit, value), at)| Parameter::new(fit, value, at)).collect();
    let residuals = fitter.final_residuals()?;
    Ok(Derived { name: study.name().to_owned(), parameters, residuals, runs: fitter.known.len() })
}

fn check_fits(study: &Study, target: &dyn Target) -> Result<(), InputError> {
    let fits = &study.experiment.fits;
    if fits.is_empty() {
        return Err(study.experiment.place.error("there is no [[fit]] to derive"));
    }
    for group in &study.evidence.groups {
        let rows = study.evidence.points_of(group);
        for fit in group.fits.iter().map(|&fit| &fits[fit]) {
            if !rows.iter().any(|&row| is_in_force(fit, &study.whole.list[row])) {
                return Err(fit.place.error("a case or the sweep sets this key in all its rows"));
            }
        }
        for row in rows {
            match target.prepare(&study.whole.list[row].settings()) {
                Ok(_) => {}
                Err(Refusal::Invalid(error)) => {
                    return Err(study.blame(&study.whole, row, &error));
                }
                Err(Refusal::Unsupported(why)) => {
                    return Err(fits[group.fits[0]].place.error(why));
                }
            }
        }
    }
    Ok(())
}

struct Fitter<'a> {
    study: &'a Study,
    target: &'a dyn Target,
    jobs: usize,
    /// Every trial is shrunk as the experiment's own runs are.
    shrinks: SharedShrinks,
    /// One for each fit: derived for earlier groups, the middle of the bounds for later ones.
    values: Vec<Value>,
    /// What has been run already, by the point's fingerprint.
    known: BTreeMap<[u8; 32], flushlab_measure::Measurement>,
}

impl Fitter<'_> {
    fn values_at(&self, group: &FitGroup, positions: &[f64]) -> Vec<Value> {
        let mut values = self.values.clone();
        for (&fit, &position) in group.fits.iter().zip(positions) {
            values[fit] = value_at(&self.study.experiment.fits[fit], position);
        }
        values
    }

    /// For each trial, the misfit of each figure.
    fn residuals(
        &mut self,
        group: &FitGroup,
        trials: &[Vec<f64>],
        on_trial: &dyn Fn(&str),
    ) -> Result<Vec<Vec<f64>>, FitError> {
        let trials: Vec<_> = trials.iter().map(|trial| self.values_at(group, trial)).collect();
        let all = self.simulate(group, &trials)?;
        let mut residuals = Vec::new();
        for (values, rows) in trials.iter().zip(all) {
            let fits =
                group.fits.iter().map(|&fit| (self.study.experiment.fits[fit].key(), &values[fit]));
            let tried: Vec<_> = fits.map(|(key, value)| format!("{key}={value}")).collect();
            let errors = Residual::errors(&rows);
            let error = percent(errors.map_or(0.0, |errors| errors.mean));
            on_trial(&format!("mean error {error} with {}", tried.join(" ")));
            residuals.push(rows.iter().map(|row| row.misfit).collect());
        }
        Ok(residuals)
    }

    /// A later group's parameters may move an earlier group's rows, so all run once more.
    fn final_residuals(&mut self) -> Result<Vec<Residual>, FitError> {
        let mut residuals = Vec::new();
        for group in &self.study.evidence.groups {
            residuals.extend(
                self.simulate(group, std::slice::from_ref(&self.values.clone()))?.remove(0),
            );
        }
        Ok(residuals)
    }

    fn simulate(
        &mut self,
        group: &FitGroup,
        trials: &[Vec<Value>],
    ) -> Result<Vec<Vec<Residual>>, FitError> {
        self.run(group, trials)?;
        let residuals = |values: &Vec<Value>| {
            group.figures.iter().map(|(row, metric)| self.residual(*row, metric, values)).collect()
        };
        trials.iter().map(residuals).collect()
    }

    /// Runs those of a group's points that have not run with these values yet.
    fn run(&mut self, group: &FitGroup, trials: &[Vec<Value>]) -> Result<(), FitError> {
        let study = self.study;
        let rows = study.evidence.points_of(group);
        let tasks = trials.iter().flat_map(|values| rows.iter().map(move |&row| (row, values)));
        let mut fresh: Vec<_> = tasks.map(|(row, values)| (row, self.point(row, values))).collect();
        fresh.retain(|(_, point)| !self.known.contains_key(&point.fingerprint()));
        let (target, seed) = (self.target, seed_of(study.request.seed, 1));
        let finished = in_parallel(self.jobs, &fresh, |(_, point)| {
            let settings = settings_of(study, point, self.shrinks.of(point));
            match target.prepare(&settings) {
                Ok(_) => measure(target, &settings, seed, &Control::default())
                    .map_err(|error| error.to_string()),
                Err(Refusal::Invalid(error)) => Err(format!("{error}; narrow the fit's bounds")),
                Err(Refusal::Unsupported(why)) => Err(why),
            }
        });
        for ((row, point), result) in fresh.into_iter().zip(finished) {
            self.known.insert(point.fingerprint(), result.map_err(|why| self.failure(row, &why))?);
        }
        Ok(())
    }

    fn residual(&self, row: usize, metric: &str, values: &[Value]) -> Result<Residual, FitError> {
        let evidence = &self.study.evidence;
        let value = |row, metric, may_be_zero| {
            let run = &self.known[&self.point(row, values).fingerprint()];
            (run.value(metric, &evidence.blank(row)).filter(|value| *value > 0.0 || may_be_zero))
                .ok_or_else(|| self.failure(row, &format!("it gave no {metric} above zero")))
        };
        let simulated = match metrics::ratio_of(metric).zip(evidence.baselines[row]) {
            Some((stem, baseline)) => {
                value(row, stem, metrics::is_share(stem))? / value(baseline, stem, false)?
            }
            None => value(row, metric, metrics::is_share(metric))?,
        };
        let published = evidence.trusted(row, metric).expect("only such figures are fitted");
        Ok(Residual::new(self.study.whole.describe(row), metric, published, simulated))
    }

    fn failure(&self, row: usize, why: &str) -> FitError {
        FitError::Run(format!("{} failed: {why}", self.study.whole.describe(row)))
    }

    fn point(&self, row: usize, values: &[Value]) -> Point {
        let mut point = self.study.whole.list[row].clone();
        for (fit, value) in self.study.experiment.fits.iter().zip(values) {
            if let Some(position) = point.position(fit.key()).filter(|_| is_in_force(fit, &point)) {
                let trial = Assignment { value: value.clone(), ..(*fit.recorded).clone() };
                point.assignments[position] = Arc::new(trial);
            }
        }
        point
    }
}

fn is_in_force(fit: &Fit, point: &Point) -> bool {
    point.get(fit.key()).is_some_and(|setting| Arc::ptr_eq(setting, &fit.recorded))
}

/// -1 is the lower bound and 1 the upper, on a logarithmic scale.
fn value_at(fit: &Fit, position: f64) -> Value {
    let (low, high) = fit.bounds();
    fit.value_near(low * libm::pow(high / low, (position + 1.0) / 2.0))
}
