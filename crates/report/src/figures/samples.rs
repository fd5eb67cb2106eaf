//! Which of the runs' samples a figure reads. Those are the bulk of a record, and few figures need them.

use std::collections::BTreeSet;

use flushlab_experiment::FigureKind;
use serde::{Deserialize, Serialize};

use super::layout::Layout;

/// Samples of points, which are numbered with the ablated ones last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Samples {
    /// The points with the time series of their first repeat.
    pub series: BTreeSet<usize>,
    /// The metrics of those series.
    pub columns: BTreeSet<String>,
    /// The points with the histograms of their latencies.
    pub latencies: BTreeSet<usize>,
}

impl Samples {
    /// What these figures read.
    pub(crate) fn of<'a>(layouts: impl IntoIterator<Item = &'a Layout>) -> Self {
        let mut samples = Self::default();
        for Layout { spec, selected, .. } in layouts {
            match spec.kind {
                Some(FigureKind::Latency) => samples.latencies.extend(selected),
                Some(FigureKind::Series) => {
                    samples.series.extend(selected);
                    samples.columns.extend(spec.metrics.iter().cloned());
                }
                _ => {}
            }
        }
        samples
    }

    /// Whether these hold what a figure reads of one record, whose points are `among` the figure's.
    pub(crate) fn suffice_for(&self, layout: &Layout, among: std::ops::Range<usize>) -> bool {
        let own = |points: &BTreeSet<usize>| {
            BTreeSet::from_iter(points.range(among.clone()).map(|point| point - among.start))
        };
        let needed = Self::of([layout]);
        let series = own(&needed.series);
        own(&needed.latencies).is_subset(&self.latencies)
            && series.is_subset(&self.series)
            && (series.is_empty() || needed.columns.is_subset(&self.columns))
    }
}
