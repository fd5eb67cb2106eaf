//! What `fit` found.

use std::fmt;

use flushlab_experiment::Fit;
use flushlab_measure::statistics::{percent, readable, signed_percent};
use flushlab_measure::{plain, pretty};
use flushlab_settings::Value;
use serde_json::json;

use super::Residual;
use crate::judge::Errors;
use crate::table::Table;

/// Fitted parameters as derived afresh, beside the recorded ones. It prints as tables.
#[derive(Debug)]
pub struct Derived {
    pub(super) name: String,
    pub(super) parameters: Vec<Parameter>,
    pub(super) residuals: Vec<Residual>,
    pub(super) runs: usize,
}

#[derive(Debug)]
pub(super) struct Parameter {
    key: String,
    derived: Value,
    recorded: Value,
    min: Value,
    max: Value,
    at_bound: bool,
}

impl Parameter {
    /// `position` runs from -1 at the lower bound to 1 at the upper.
    pub(super) fn new(fit: &Fit, derived: &Value, position: f64) -> Self {
        Self {
            key: fit.key().to_owned(),
            derived: derived.clone(),
            recorded: fit.recorded.value.clone(),
            min: fit.min.clone(),
            max: fit.max.clone(),
            at_bound: position.abs() > 0.98,
        }
    }
}

impl Derived {
    /// One for each parameter that ended at a bound.
    pub fn warnings(&self) -> Vec<String> {
        let at_bounds = self.parameters.iter().filter(|parameter| parameter.at_bound);
        let warning = |Parameter { key, derived, min, max, .. }: &Parameter| {
            format!(
                "{key} = {derived} is at a bound ({min} to {max}): it may stand in for something \
                 that the model lacks"
            )
        };
        at_bounds.map(warning).collect()
    }

    /// The same for programs.
    pub fn to_json(&self) -> String {
        let parameters = self.parameters.iter().map(|parameter| {
            json!({
                "key": parameter.key,
                "derived": plain(&parameter.derived),
                "recorded": plain(&parameter.recorded),
                "min": plain(&parameter.min),
                "max": plain(&parameter.max),
                "at_bound": parameter.at_bound,
            })
        });
        pretty(&json!({
            "format": 1,
            "name": self.name,
            "parameters": parameters.collect::<Vec<_>>(),
            "residuals": self.residuals,
            "errors": self.errors(),
            "runs": self.runs,
        }))
    }

    fn errors(&self) -> Option<Errors> {
        Residual::errors(&self.residuals)
    }
}

impl fmt::Display for Derived {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: fitted in {} simulated runs", self.name, self.runs)?;
        let rows = self.parameters.iter().map(|p| {
            let remark = if p.at_bound { "at a bound" } else { "" };
            let bounds = format!("{} to {}", p.min, p.max);
            vec![
                p.key.clone(),
                p.derived.to_string(),
                p.recorded.to_string(),
                bounds,
                remark.into(),
            ]
        });
        let header = ["key", "derived", "recorded", "bounds", ""].map(str::to_owned).into();
        Table::new("Parameters", header, rows.collect()).fmt(f)?;
        let rows = self.residuals.iter().map(|row| {
            let (published, simulated) = (readable(row.published), readable(row.simulated));
            vec![
                row.point.clone(),
                row.metric.clone(),
                published,
                simulated,
                row.error.map(signed_percent).unwrap_or_default(),
                signed_percent(row.weighted_error),
            ]
        });
        let header = ["row", "metric", "published", "simulated", "error", "counts as"]
            .map(str::to_owned)
            .into();
        let mut table = Table::new("Residuals with the derived values", header, rows.collect());
        if let Some(Errors { mean, worst, .. }) = self.errors() {
            table.note = format!("Mean error {}, worst {}.", percent(mean), percent(worst));
        }
        table.fmt(f)
    }
}
