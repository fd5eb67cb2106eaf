//! What the shared fit found, as text and as files.

use std::fmt;

use flushlab_experiment::corpus::{FittedConstant, SharedConstant, SharedFit};
use flushlab_measure::statistics::{percent, significant, tidy};
use flushlab_measure::{FORMAT, plain, pretty};
use flushlab_settings::Value;
use serde_json::json;

use super::solver::Observation;
use super::{RowName, STEP, distance, number};
use crate::scoring::Spread;
use crate::table::Table;
use crate::validation::Cells;

/// The shared constants as fitted. It prints as a table.
#[derive(Debug)]
pub struct FoundFit {
    pub(super) constants: Vec<SharedConstant>,
    pub fit: SharedFit,
    /// For each constant, the number of sampled rows at which it is in force.
    pub(super) reached: Vec<usize>,
    /// One for each of `rows`.
    pub(super) names: Vec<RowName>,
    pub(super) rows: Vec<Observation>,
    pub(super) runs: usize,
    pub(super) seed: u64,
    pub(super) is_quick: bool,
}

impl FoundFit {
    /// The text of `fit.toml`.
    pub fn to_toml(&self) -> String {
        let origin = format!("Written by `flushlab accuracy --fit`. {}", self.circumstances());
        self.fit.to_toml(&self.constants, &origin)
    }

    pub fn to_json(&self) -> String {
        let constants = self.each().map(|(constant, fitted, rows)| {
            let without = fitted.without.iter().map(|(name, value)| (name.clone(), plain(value)));
            json!({
                "key": constant.key.name(),
                "model": constant.model,
                "prior": plain(&constant.prior),
                "current": plain(&constant.current.value),
                "value": plain(&fitted.value),
                "without": serde_json::Map::from_iter(without),
                "rows": rows,
            })
        });
        pretty(&json!({
            "format": FORMAT,
            "seed": self.seed,
            "quick": self.is_quick,
            "runs": self.runs,
            "constants": Vec::from_iter(constants),
        }))
    }

    /// Each sampled row's error before the fit, and its slope for each constant.
    pub fn slope_cells(&self) -> Vec<Cells> {
        let cells = |([set, point], row): (&RowName, &Observation)| {
            let error = row.unit.is_none().then(|| tidy(libm::expm1(row.misfit)));
            let own = [
                ("set", json!(set)),
                ("point", json!(point)),
                ("machine", json!(row.machine)),
                ("error", json!(error)),
            ];
            let slopes = self.constants.iter().zip(&row.slopes);
            let slopes = slopes.map(|(it, slope)| (it.name(), json!(significant(*slope, 3))));
            own.map(|(name, cell)| (name.to_owned(), cell)).into_iter().chain(slopes).collect()
        };
        self.names.iter().zip(&self.rows).map(cells).collect()
    }

    /// One for each constant whose fitted value should not be taken as it is.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |(constant, fitted, rows): (&SharedConstant, &FittedConstant, usize)| {
            let doubt = if rows == 0 {
                "is only its prior: at every sampled row a file sets the key, or it has no effect"
            } else if [&constant.min, &constant.max].contains(&&fitted.value) {
                "is at a bound: it may stand in for something that the model lacks"
            } else if distance(constant, &fitted.value).abs() > 2.0 * libm::log(STEP) {
                "is far from where its slopes were taken: make it the default, and fit again"
            } else {
                return None;
            };
            Some(format!("{} = {} {doubt}", constant.name(), fitted.value))
        };
        self.each().filter_map(warning).collect()
    }

    fn each(&self) -> impl Iterator<Item = (&SharedConstant, &FittedConstant, usize)> {
        let all = self.constants.iter().zip(&self.fit.0).zip(&self.reached);
        all.map(|((constant, fitted), &rows)| (constant, fitted, rows))
    }

    fn circumstances(&self) -> String {
        let manner = if self.is_quick { "quick, rough" } else { "simulated" };
        let (rows, machines) = (self.rows.len(), self.fit.0[0].without.len());
        format!(
            "Rows: {rows}. Machines: {machines}. Fitted in {} {manner} runs with seed {}.",
            self.runs, self.seed
        )
    }

    /// The sample's median error in throughput as the slopes foretell it, with the `chosen` values.
    fn median_error(&self, chosen: impl Fn(usize, &str) -> Value) -> Option<String> {
        let error = |row: &Observation| {
            let all = self.constants.iter().enumerate();
            let moves = all.map(|(at, constant)| distance(constant, &chosen(at, &row.machine)));
            (libm::expm1(row.misfit_after(&Vec::from_iter(moves))).abs(), 1.0)
        };
        let errors = self.rows.iter().filter(|row| row.unit.is_none()).map(error);
        Spread::of(errors.collect()).map(|spread| percent(spread.median))
    }

    fn outlook(&self) -> Option<String> {
        let before = self.median_error(|at, _| self.constants[at].current.value.clone())?;
        let on_all = self.median_error(|at, _| self.fit.0[at].value.clone())?;
        let blind = self.median_error(|at, machine| self.fit.0[at].blind_to(machine).clone())?;
        Some(format!(
            "The sample's median error was {before}. The slopes foretell {on_all} with the fitted \
             values, and {blind} with each machine left out."
        ))
    }
}

impl fmt::Display for FoundFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.circumstances())?;
        let rows = self.each().map(|(constant, fitted, rows)| {
            let mut folds = Vec::from_iter(fitted.without.values());
            folds.sort_by(|one, other| number(one).total_cmp(&number(other)));
            vec![
                constant.name(),
                rows.to_string(),
                constant.prior.to_string(),
                constant.current.value.to_string(),
                fitted.value.to_string(),
                format!("{} to {}", folds[0], folds[folds.len() - 1]),
            ]
        });
        let header = ["constant", "rows", "prior", "current", "fitted", "without one machine"];
        let mut table =
            Table::new("Shared constants", header.map(str::to_owned).into(), rows.collect());
        table.note = self.outlook().unwrap_or_default();
        table.fmt(f)
    }
}
