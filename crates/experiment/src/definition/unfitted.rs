//! `--unfitted`: an experiment as it would be had nobody fitted anything to its published rows.

use std::collections::BTreeSet;

use flushlab_measure::Source;
use flushlab_settings::Provenance;

use super::{Experiment, Fit};
use crate::points::Points;
use crate::study::Study;

pub(crate) const CAVEAT: &str = "With --unfitted, no value that the experiment or its machine files \
    mark as fitted is used. Where there are published figures, only their points are run.";

impl Experiment {
    /// Drops the settings that are marked fitted, and hands over the `[[fit]]`s. Those must be put
    /// back once the points are known, because claims select their rows by them.
    pub(crate) fn take_fitted(&mut self) -> Vec<Fit> {
        let groups = self.cases.iter_mut().chain(&mut self.variants);
        for settings in groups.map(|group| &mut group.settings).chain([&mut self.base]) {
            settings.retain(|setting| setting.provenance != Provenance::Fitted);
        }
        std::mem::take(&mut self.fits)
    }
}

impl Study {
    /// Whether a parameter that is in use was fitted on one of the experiment's own points.
    pub fn is_fitted_on(&self, own: usize) -> bool {
        !self.request.unfitted && self.evidence.is_fitted(own)
    }

    /// With `--unfitted`, leaves only the points that have published figures, and their baselines.
    pub(crate) fn narrowed(mut self) -> Self {
        let published =
            self.own.iter().flatten().filter(|&&p| !self.evidence.figures[p].is_empty());
        let wanted = published.flat_map(|&point| [Some(point), self.evidence.baselines[point]]);
        let wanted = BTreeSet::from_iter(wanted.flatten());
        if !self.request.unfitted || self.source() != Source::Sim || wanted.is_empty() {
            return self;
        }
        let all = Points { axes: self.points.axes.clone(), list: self.points.list.clone() };
        let points = std::mem::take(&mut self.points.list).into_iter().zip(self.own);
        (self.points.list, self.own) =
            points.filter(|(_, own)| own.is_some_and(|own| wanted.contains(&own))).unzip();
        self.unfiltered.get_or_insert(all);
        self
    }
}
