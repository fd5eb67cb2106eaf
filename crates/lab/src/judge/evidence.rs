//! Which published figure belongs to which point, and which of them were fitted on.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::InputError;
use crate::experiment::{Experiment, Fit, Profile, Published};
use crate::metrics;
use crate::plan::Points;
use crate::waits::EventSet;

/// All indexes are into the experiment's own points.
#[derive(Debug)]
pub(crate) struct Evidence {
    /// For each point, its published figures by metric.
    pub figures: Vec<BTreeMap<String, PublishedFigure>>,
    /// For each point, its published wait profile.
    pub profiles: Vec<Option<Profile>>,
    /// In the order of the file.
    pub groups: Vec<FitGroup>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PublishedFigure {
    pub value: f64,
    pub disputed: Option<String>,
}

/// Parameters that are fitted together, because their rows are the same.
#[derive(Debug)]
pub(crate) struct FitGroup {
    /// Indexes into the experiment's fits.
    pub fits: Vec<usize>,
    pub metric: String,
    pub rows: Vec<usize>,
}

impl Evidence {
    pub(crate) fn gather(experiment: &Experiment, whole: &Points) -> Result<Self, InputError> {
        let figures = vec![BTreeMap::new(); whole.list.len()];
        let profiles = vec![None; whole.list.len()];
        let mut evidence = Self { figures, profiles, groups: Vec::new(), notes: Vec::new() };
        for table in &experiment.published {
            evidence.attach(table, whole)?;
        }
        for (index, fit) in experiment.fits.iter().enumerate() {
            evidence.group(index, fit, whole)?;
            evidence.check_rules(experiment, index, whole)?;
        }
        Ok(evidence)
    }

    /// A published figure that nobody disputes. A sum needs all its parts.
    pub(crate) fn trusted(&self, point: usize, metric: &str) -> Option<f64> {
        let figure = |part: &str| {
            Some(self.figures[point].get(part).filter(|f| f.disputed.is_none())?.value)
        };
        let unseen = |part: &str| {
            let profile = self.profiles[point].as_ref().filter(|p| p.would_list(part))?;
            figure(&profile.shares.first()?.0).map(|_| 0.0)
        };
        let is_listed = |part: &str| self.figures[point].contains_key(part);
        metric.split(metrics::PLUS).map(|m| if is_listed(m) { figure(m) } else { unseen(m) }).sum()
    }

    /// What `wait_share.blank` stands for at a point.
    pub(crate) fn blank(&self, point: usize) -> EventSet {
        self.profiles[point].as_ref().map_or_else(EventSet::blank, |profile| profile.blank.clone())
    }

    /// Whether any parameter was fitted on this point. Its other metrics then prove little too.
    pub(crate) fn is_fitted(&self, point: usize) -> bool {
        self.groups.iter().any(|group| group.rows.contains(&point))
    }

    fn attach(&mut self, table: &Published, whole: &Points) -> Result<(), InputError> {
        let scope = whole.select(&table.scope);
        let mut is_used = false;
        for row in &table.rows {
            let mut points = scope.iter().copied().filter(|&i| row.selector.allows(&whole.list[i]));
            let Some(point) = points.next() else { continue };
            if let Some(other) = points.next() {
                let (one, other) = (whole.describe(point), whole.describe(other));
                let cause = format!("this published row fits several points: {one}, and {other}");
                let help =
                    "say which is the published set-up with `where = { … }` in [[published]]";
                return Err(row.place.error(cause).with_help(help));
            }
            if let Some(profile) = &row.profile
                && self.profiles[point].replace(profile.clone()).is_some()
            {
                let cause = format!("{} already has a published profile", whole.describe(point));
                return Err(row.place.error(cause));
            }
            for (metric, value) in &row.figures {
                let figure = PublishedFigure { value: *value, disputed: row.disputed.clone() };
                if self.figures[point].insert(metric.clone(), figure).is_some() {
                    let cause =
                        format!("{} already has a published {metric}", whole.describe(point));
                    return Err(row.place.error(cause));
                }
            }
            is_used = true;
        }
        if !is_used {
            self.notes.push(format!("No row by {} matches a point.", table.credit.author));
        }
        Ok(())
    }

    fn group(&mut self, index: usize, fit: &Fit, whole: &Points) -> Result<(), InputError> {
        let mut rows = whole.select(&fit.selector);
        rows.retain(|&row| self.trusted(row, &fit.metric).is_some_and(|value| value > 0.0));
        if rows.is_empty() {
            let cause = format!("this fit selects no point with a published {}", fit.metric);
            let help = "to keep the value without the rows, move it to [base]";
            return Err(fit.place.error(cause).with_help(help));
        }
        match self.groups.iter_mut().find(|group| group.rows == rows && group.metric == fit.metric)
        {
            Some(group) => group.fits.push(index),
            None => {
                self.groups.push(FitGroup { fits: vec![index], metric: fit.metric.clone(), rows })
            }
        }
        Ok(())
    }

    /// The rules that keep a fit from being told the answer, up to and including fit `index`.
    fn check_rules(
        &self,
        experiment: &Experiment,
        index: usize,
        whole: &Points,
    ) -> Result<(), InputError> {
        let place = &experiment.fits[index].place;
        let mut figures: Vec<(usize, &str)> = (self.groups.iter())
            .flat_map(|group| group.rows.iter().map(|&row| (row, &group.metric[..])))
            .collect();
        figures.sort_unstable();
        figures.dedup();
        if index >= figures.len() || self.groups.iter().any(|g| g.fits.len() > g.rows.len()) {
            let error = place.error("there are more fitted parameters than figures to fit them on");
            return Err(
                error.with_help("give each parameter a published row, or move it to [base]")
            );
        }
        figures.retain(|(row, _)| whole.list[*row].variant != experiment.baseline);
        figures.dedup_by_key(|(row, _)| *row);
        if figures.len() > 1 {
            let cause = format!(
                "fits may use the rows of the baseline, `{}`, and one other; these use {} others",
                experiment.baseline,
                figures.len()
            );
            return Err(place.error(cause));
        }
        Ok(())
    }
}
