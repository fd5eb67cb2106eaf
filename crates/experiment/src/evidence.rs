//! Which published figure belongs to which point, and which of them were fitted on.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::statistics::tidy;
use flushlab_measure::waits::EventSet;
use flushlab_measure::{InputError, PublishedFigure, metrics};

use crate::definition::{Dimension, Experiment, Fit, Profile, Published, Selector};
use crate::points::Points;

/// All indexes are into the experiment's own points.
#[derive(Debug)]
pub struct Evidence {
    /// For each point, its published figures by metric.
    pub figures: Vec<BTreeMap<String, PublishedFigure>>,
    /// For each point, its published wait profile.
    pub profiles: Vec<Option<Profile>>,
    /// For each point, the baseline variant's. The baseline's points are their own.
    pub baselines: Vec<Option<usize>>,
    /// In the order of the file.
    pub groups: Vec<FitGroup>,
    pub notes: Vec<String>,
}

/// Parameters that are fitted together, because their figures are the same.
#[derive(Debug)]
pub struct FitGroup {
    /// Indexes into the experiment's fits.
    pub fits: Vec<usize>,
    /// Each published figure's point and metric, sorted.
    pub figures: Vec<(usize, String)>,
}

impl Evidence {
    pub(crate) fn gather(experiment: &Experiment, whole: &Points) -> Result<Self, InputError> {
        let figures = vec![BTreeMap::new(); whole.list.len()];
        let profiles = vec![None; whole.list.len()];
        let baselines = whole.baselines(&experiment.baseline);
        let mut evidence =
            Self { figures, profiles, baselines, groups: Vec::new(), notes: Vec::new() };
        for table in &experiment.published {
            evidence.attach(table, whole)?;
        }
        for metric in BTreeSet::from_iter(experiment.named_metrics()) {
            evidence.derive_ratios(metric);
        }
        for (index, fit) in experiment.fits.iter().enumerate() {
            evidence.group(index, fit, whole)?;
            evidence.check_rules(experiment, index, whole)?;
        }
        Ok(evidence)
    }

    /// A published figure that nobody disputes. A sum needs all its parts.
    pub fn trusted(&self, point: usize, metric: &str) -> Option<f64> {
        let figure = |part: &str| {
            Some(self.figures[point].get(part).filter(|f| f.disputed.is_none())?.value)
        };
        let unseen = |part: &str| {
            let profile = self.profiles[point]
                .as_ref()
                .filter(|p| metrics::is_share(part) && p.would_list(part))?;
            figure(&profile.shares.first()?.0).map(|_| 0.0)
        };
        let is_listed = |part: &str| self.figures[point].contains_key(part);
        metric.split(metrics::PLUS).map(|m| if is_listed(m) { figure(m) } else { unseen(m) }).sum()
    }

    /// What `wait_share.blank` stands for at a point.
    pub fn blank(&self, point: usize) -> EventSet {
        self.profiles[point].as_ref().map_or_else(EventSet::blank, |profile| profile.blank.clone())
    }

    /// Whether any parameter was fitted on this point. Its other metrics then prove little too.
    pub fn is_fitted(&self, point: usize) -> bool {
        self.groups.iter().any(|group| group.figures.iter().any(|(row, _)| *row == point))
    }

    /// The points that must run to give a group's figures, in order.
    pub fn points_of(&self, group: &FitGroup) -> Vec<usize> {
        let points = group.figures.iter().flat_map(|(row, metric)| {
            [Some(*row), metrics::ratio_of(metric).and(self.baselines[*row])]
        });
        Vec::from_iter(BTreeSet::from_iter(points.flatten()))
    }

    /// Where a row gives no ratio, its figure and the baseline's may.
    fn derive_ratios(&mut self, metric: &str) {
        let Some(stem) = metrics::ratio_of(metric) else { return };
        for point in 0..self.figures.len() {
            let baseline = self.baselines[point].filter(|&baseline| baseline != point);
            let divisor = baseline.and_then(|b| self.trusted(b, stem)).filter(|&value| value > 0.0);
            if let (Some(value), Some(divisor)) = (self.trusted(point, stem), divisor) {
                let figure = PublishedFigure { value: tidy(value / divisor), disputed: None };
                self.figures[point].entry(metric.to_owned()).or_insert(figure);
            }
        }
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
                if metrics::ratio_of(metric).is_some()
                    && self.baselines[point].is_none_or(|b| b == point)
                {
                    let point = whole.describe(point);
                    let cause =
                        format!("{point} has no other point, of the baseline, for {metric}");
                    let help = "a ratio belongs in the row of the variant that is not the baseline";
                    return Err(row.place.error(cause).with_help(help));
                }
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
            return Ok(());
        }
        let conditions = table.rows.iter().flat_map(|row| &row.selector.0);
        let variants = conditions.filter(|(dimension, _)| *dimension == Dimension::Variant);
        let names = variants.flat_map(|(_, names)| names).map(ToString::to_string);
        let strangers = names.filter(|name| whole.list.iter().all(|point| point.variant != *name));
        for name in BTreeSet::from_iter(strangers) {
            let author = &table.credit.author;
            self.notes.push(format!(
                "The rows by {author} for `{name}` are not used: no variant has that name."
            ));
        }
        Ok(())
    }

    fn group(&mut self, index: usize, fit: &Fit, whole: &Points) -> Result<(), InputError> {
        let mut figures = Vec::new();
        for selector in [&fit.selector].into_iter().chain(&fit.also) {
            figures.extend(self.fitted_figures(fit, selector, whole)?);
        }
        figures.sort();
        figures.dedup();
        if let Some(metric) = fit.metrics.iter().find(|m| figures.iter().all(|(_, f)| f != *m)) {
            return Err(fit.place.error(format!("no row of this fit has a published {metric}")));
        }
        match self.groups.iter_mut().find(|group| group.figures == figures) {
            Some(group) => group.fits.push(index),
            None => self.groups.push(FitGroup { fits: vec![index], figures }),
        }
        Ok(())
    }

    fn fitted_figures(
        &self,
        fit: &Fit,
        selector: &Selector,
        whole: &Points,
    ) -> Result<Vec<(usize, String)>, InputError> {
        let rows = whole.select(selector).into_iter();
        let mut figures: Vec<_> =
            rows.flat_map(|row| fit.metrics.iter().map(move |m| (row, m.clone()))).collect();
        figures.retain(|(row, metric)| {
            self.trusted(*row, metric).is_some_and(|value| value > 0.0 || metrics::is_share(metric))
        });
        if figures.is_empty() {
            let metrics = fit.metrics.join(" or ");
            let cause =
                format!("this fit selects no point with a published {metrics} at {selector}");
            let help = "to keep the value without the rows, move it to [base]";
            return Err(fit.place.error(cause).with_help(help));
        }
        Ok(figures)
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
            .flat_map(|group| group.figures.iter().map(|(row, metric)| (*row, &metric[..])))
            .collect();
        figures.sort_unstable();
        figures.dedup();
        if index >= figures.len() || self.groups.iter().any(|g| g.fits.len() > g.figures.len()) {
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
