//! Robust ridge regression within bounds, on a linear model of the logarithms.
//!
//! The cost is Huber's loss of each row's misfit, plus the square of each constant's distance from
//! its prior in spreads. It is convex, so settling one unknown at a time finds its minimum.

use std::collections::BTreeMap;

/// The misfit that is usual for a good row. Beyond it the loss grows linearly, so that a row whose
/// mechanism is missing cannot drag the constants far.
const USUAL_MISFIT: f64 = 0.1;
/// The rows of one machine share their errors, so together they count as this many independent ones.
const ROWS_FOR_A_MACHINE: f64 = 3.0;
const MOST_SWEEPS: usize = 5_000;
/// Far below the three digits that a constant is rounded to.
const SETTLED: f64 = 1e-6;

/// A constant. All figures are natural logarithms, less that of the value where slopes were taken.
pub(super) struct Unknown {
    pub prior: f64,
    pub spread: f64,
    pub low: f64,
    pub high: f64,
}

/// A sampled row.
#[derive(Debug)]
pub(super) struct Observation {
    pub machine: String,
    /// The logarithm of simulated over published throughput.
    pub misfit: f64,
    /// How that changes with the logarithm of each constant.
    pub slopes: Vec<f64>,
    /// Rows with the same number here have one unknown unit, so only their ratios count.
    pub unit: Option<usize>,
}

impl Observation {
    /// The misfit that the slopes foretell after these moves.
    pub(super) fn misfit_after(&self, moves: &[f64]) -> f64 {
        self.misfit + self.slopes.iter().zip(moves).map(|(slope, by)| slope * by).sum::<f64>()
    }
}

/// How far each unknown moves. One that no row depends on ends at its prior.
pub(super) fn solve(unknowns: &[Unknown], rows: &[&Observation]) -> Vec<f64> {
    let mut moves = Vec::from_iter(unknowns.iter().map(|unknown| unknown.prior));
    let mut misfits = Misfits::new(rows, &moves);
    let slopes_of = |at: usize| Vec::from_iter(rows.iter().map(|row| row.slopes[at]));
    let columns = Vec::from_iter((0..unknowns.len()).map(slopes_of));
    let units = unit_columns(rows);
    for _ in 0..MOST_SWEEPS {
        let mut largest: f64 = 0.0;
        for column in &units {
            let (gradient, curvature) = misfits.along(column);
            misfits.shift(column, -gradient / curvature);
            largest = largest.max((gradient / curvature).abs());
        }
        for ((unknown, column), moved) in unknowns.iter().zip(&columns).zip(&mut moves) {
            let (gradient, curvature) = misfits.along(column);
            let pull = 1.0 / (unknown.spread * unknown.spread);
            let step = -(gradient + pull * (*moved - unknown.prior)) / (curvature + pull);
            let step = (*moved + step).clamp(unknown.low, unknown.high) - *moved;
            misfits.shift(column, step);
            *moved += step;
            largest = largest.max(step.abs());
        }
        if largest < SETTLED {
            break;
        }
    }
    moves
}

/// An unknown unit is one more unknown, with no prior, that moves all its rows alike.
fn unit_columns(rows: &[&Observation]) -> Vec<Vec<f64>> {
    let mut columns = BTreeMap::new();
    for (index, row) in rows.iter().enumerate() {
        if let Some(unit) = row.unit {
            columns.entry(unit).or_insert_with(|| vec![0.0; rows.len()])[index] = 1.0;
        }
    }
    columns.into_values().collect()
}

/// Each row's misfit so far, and its weight.
struct Misfits(Vec<(f64, f64)>);

impl Misfits {
    fn new(rows: &[&Observation], moves: &[f64]) -> Self {
        let weighed = |row: &&Observation| {
            let fellows = rows.iter().filter(|other| other.machine == row.machine).count();
            let weight = ROWS_FOR_A_MACHINE / fellows as f64 / (USUAL_MISFIT * USUAL_MISFIT);
            (row.misfit_after(moves), weight)
        };
        Self(rows.iter().map(weighed).collect())
    }

    /// The gradient of the loss along a column, and the curvature of a parabola that bounds it.
    fn along(&self, column: &[f64]) -> (f64, f64) {
        let (mut gradient, mut curvature) = (0.0, 0.0);
        for (&(misfit, weight), slope) in self.0.iter().zip(column) {
            let weight = weight * USUAL_MISFIT / misfit.abs().max(USUAL_MISFIT);
            gradient += weight * slope * misfit;
            curvature += weight * slope * slope;
        }
        (gradient, curvature)
    }

    fn shift(&mut self, column: &[f64], step: f64) {
        self.0.iter_mut().zip(column).for_each(|((misfit, _), slope)| *misfit += slope * step);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOSE: Unknown = Unknown { prior: 0.0, spread: 10.0, low: -9.0, high: 9.0 };

    fn row(machine: &str, misfit: f64, slope: f64) -> Observation {
        Observation { machine: machine.to_owned(), misfit, slopes: vec![slope], unit: None }
    }

    fn moved(unknown: Unknown, rows: &[Observation]) -> f64 {
        solve(&[unknown], &Vec::from_iter(rows))[0]
    }

    #[test]
    fn a_machine_counts_once_however_many_rows_it_has() {
        let mut rows = Vec::from_iter((0..9).map(|_| row("many", -0.04, 1.0)));
        rows.push(row("one", -0.12, 1.0));
        assert!((moved(LOOSE, &rows) - 0.08).abs() < 1e-3);
    }

    #[test]
    fn a_wild_row_pulls_no_harder_than_a_bad_one() {
        let with = |misfit| moved(LOOSE, &[0.0, 0.0, 0.0, 0.0, misfit].map(|m| row("a", m, 1.0)));
        assert!((with(-0.3) - 0.025).abs() < 1e-3 && (with(-3.0) - 0.025).abs() < 1e-3);
    }

    #[test]
    fn the_prior_and_the_bounds_hold_a_constant() {
        let rows = [row("a", -0.1, 1.0)];
        let as_strong_as_the_rows = USUAL_MISFIT / ROWS_FOR_A_MACHINE.sqrt();
        let halfway = moved(Unknown { spread: as_strong_as_the_rows, ..LOOSE }, &rows);
        assert!((halfway - 0.05).abs() < 1e-4, "{halfway}");
        assert_eq!(moved(Unknown { high: 0.02, ..LOOSE }, &rows), 0.02);
        assert_eq!(moved(Unknown { prior: 0.7, ..LOOSE }, &[row("a", 1.0, 0.0)]), 0.7);
    }

    #[test]
    fn rows_without_a_unit_are_fitted_in_their_ratios() {
        let rows = [row("a", 5.0, 0.0), row("a", 4.7, 1.0)];
        let rows = rows.map(|row| Observation { unit: Some(0), ..row });
        assert!((moved(LOOSE, &rows) - 0.3).abs() < 1e-3);
    }
}
