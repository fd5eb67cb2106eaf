//! Least squares within a box, for residuals that are dear to compute and a little rough.
//!
//! This is Gauss-Newton with Levenberg-Marquardt damping. Each parameter runs from -1 to 1, and
//! starts at 0.

/// The most steps that are taken.
const ITERATIONS: usize = 5;
/// The step over which a slope is measured. A narrow one would measure the roughness instead.
const DIFFERENCE: f64 = 0.25;
/// Slopes are not measured again this near to where they were: they would be much the same.
const NEAR: f64 = DIFFERENCE / 2.0;
/// Moving a parameter to a bound costs as much as this error in one row. That settles parameters
/// which the rows cannot tell apart, and hardly moves the others.
const PULL: f64 = 0.01;
/// Dampings to try in turn until a step improves on the last.
const DAMPINGS: [f64; 3] = [0.0, 0.1, 2.0];
/// A step that would leave more than this share of the cost is not worth its runs.
const ENOUGH: f64 = 0.95;
/// Nor is one that would remove less than this error from each row: it would fit the roughness.
const ROUGHNESS: f64 = 0.005;

/// Finds the parameters with the least squared residuals: the best that were tried, which on rough
/// ground may be a trial that only measured a slope.
///
/// `evaluate` gives the residuals of each of several trials, so that it can run them side by side.
pub(super) fn minimise<E>(
    parameters: usize,
    mut evaluate: impl FnMut(&[Vec<f64>]) -> Result<Vec<Vec<f64>>, E>,
) -> Result<Vec<f64>, E> {
    let mut best = (f64::INFINITY, vec![0.0; parameters]);
    descend(parameters, |trials| {
        let found = evaluate(trials)?;
        for (trial, residuals) in trials.iter().zip(&found) {
            if cost(trial, residuals) < best.0 {
                best = (cost(trial, residuals), trial.clone());
            }
        }
        Ok(found)
    })?;
    Ok(best.1)
}

fn descend<E>(
    parameters: usize,
    mut evaluate: impl FnMut(&[Vec<f64>]) -> Result<Vec<Vec<f64>>, E>,
) -> Result<(), E> {
    let mut at = vec![0.0; parameters];
    let mut residuals = evaluate(std::slice::from_ref(&at))?.remove(0);
    let floor = ROUGHNESS * ROUGHNESS * residuals.len() as f64;
    let is_worth = |from: f64, to: f64| to < from * ENOUGH && to < from - floor;
    // Exact rows leave nothing that slopes could help to remove.
    if !is_worth(cost(&at, &residuals), 0.0) {
        return Ok(());
    }
    let (mut measured_at, mut known) = (at.clone(), slopes(&at, &residuals, &mut evaluate)?);
    for iteration in 1..=ITERATIONS {
        let before = cost(&at, &residuals);
        for damping in DAMPINGS {
            let (trial, predicted) = step(&at, &residuals, &known, damping);
            if !is_worth(before, predicted) {
                break;
            }
            let found = evaluate(std::slice::from_ref(&trial))?.remove(0);
            if cost(&trial, &found) < before {
                // The full step failed and only a small one helped: what is left is roughness.
                if damping > 0.0 && distance(&at, &trial) < DIFFERENCE {
                    return Ok(());
                }
                at = trial;
                residuals = found;
                break;
            }
        }
        // The old slopes are good enough to say whether another step is worth its runs.
        let after = cost(&at, &residuals);
        let is_promising = is_worth(after, step(&at, &residuals, &known, 0.0).1);
        if after >= before || !is_promising || iteration == ITERATIONS {
            break;
        }
        if distance(&at, &measured_at) > NEAR {
            (measured_at, known) = (at.clone(), slopes(&at, &residuals, &mut evaluate)?);
        }
    }
    Ok(())
}

fn cost(at: &[f64], residuals: &[f64]) -> f64 {
    dot(residuals, residuals) + PULL * PULL * dot(at, at)
}

/// For each parameter, the slope of every residual, measured towards the middle of the box.
fn slopes<E>(
    at: &[f64],
    residuals: &[f64],
    evaluate: &mut impl FnMut(&[Vec<f64>]) -> Result<Vec<Vec<f64>>, E>,
) -> Result<Vec<Vec<f64>>, E> {
    let difference = |parameter: usize| if at[parameter] > 0.0 { -DIFFERENCE } else { DIFFERENCE };
    let mut trials = vec![at.to_vec(); at.len()];
    for (parameter, trial) in trials.iter_mut().enumerate() {
        trial[parameter] += difference(parameter);
    }
    let slope = |(parameter, moved): (usize, Vec<f64>)| {
        moved.iter().zip(residuals).map(|(new, old)| (new - old) / difference(parameter)).collect()
    };
    Ok(evaluate(&trials)?.into_iter().enumerate().map(slope).collect())
}

/// The best point of the linear model within the box, and the cost that the model gives it.
/// Settling one parameter at a time needs no matrix, and makes bounds a matter of clamping.
fn step(at: &[f64], residuals: &[f64], slopes: &[Vec<f64>], damping: f64) -> (Vec<f64>, f64) {
    const SWEEPS: usize = 20_000;
    let (mut next, mut modelled) = (at.to_vec(), residuals.to_vec());
    for _ in 0..SWEEPS {
        for (parameter, slope) in slopes.iter().enumerate() {
            let brake = damping * dot(slope, slope);
            let gradient = dot(slope, &modelled)
                + PULL * PULL * next[parameter]
                + brake * (next[parameter] - at[parameter]);
            let curvature = dot(slope, slope) + PULL * PULL + brake;
            let settled = (next[parameter] - gradient / curvature).clamp(-1.0, 1.0);
            for (residual, slope) in modelled.iter_mut().zip(slope) {
                *residual += slope * (settled - next[parameter]);
            }
            next[parameter] = settled;
        }
    }
    let predicted = cost(&next, &modelled);
    (next, predicted)
}

/// The most that any one parameter differs.
fn distance(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| (one - other).abs()).fold(0.0, f64::max)
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solve(parameters: usize, residuals: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let evaluate =
            |trials: &[Vec<f64>]| Ok::<_, ()>(trials.iter().map(|t| residuals(t)).collect());
        minimise(parameters, evaluate).unwrap()
    }

    #[test]
    fn finds_the_root_of_a_curved_problem() {
        let at = solve(2, |x| vec![libm::exp(x[0]) - 1.5, x[0] * x[1] + x[1] + 0.7]);
        assert!((at[0] - 0.405).abs() < 0.01 && (at[1] + 0.498).abs() < 0.01, "{at:?}");
    }

    #[test]
    fn on_rough_ground_the_best_trial_wins_and_few_are_made() {
        for phase in 0..20 {
            let tried = std::cell::RefCell::new(Vec::new());
            let at = solve(3, |x| {
                let noise = |row: f64| 0.03 * libm::sin(997.0 * dot(x, x) + row + f64::from(phase));
                let residuals =
                    vec![x[0] - 0.25 + noise(0.0), x[1] + noise(2.0), 0.1 * x[2] + noise(4.0)];
                tried.borrow_mut().push((cost(x, &residuals), x.to_vec()));
                residuals
            });
            let tried = tried.into_inner();
            let best = tried.iter().min_by(|one, other| one.0.total_cmp(&other.0)).unwrap();
            assert!(at == best.1 && tried.len() <= 20, "{at:?} of {tried:?}");
        }
    }

    #[test]
    fn small_steps_cost_no_new_slopes() {
        let trials = std::cell::Cell::new(0);
        let at = solve(4, |x| {
            trials.set(trials.get() + 1);
            x.iter().map(|x| libm::exp(2.0 * x) - 1.2).collect()
        });
        assert!((at[0] - 0.091).abs() < 0.005 && trials.get() <= 8, "{at:?} in {trials:?}");
    }

    #[test]
    fn shares_out_what_the_rows_cannot_tell_apart_and_keeps_to_the_box() {
        let at = solve(3, |x| vec![x[0] + x[1] - 1.0, x[2] - 3.0]);
        assert!((at[0] - 0.5).abs() < 0.1 && (at[1] - 0.5).abs() < 0.1, "{at:?}");
        assert_eq!(at[2], 1.0);
    }
}
