//! Latency distributions: what share of the transactions took longer than how long.

use std::collections::BTreeMap;

use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Scale};
use flushlab_measure::RecordedPoint;
use flushlab_measure::statistics::{significant, tidy};

use super::drawing::Drawing;

/// The points of a curve for each power of ten of the share.
const STEPS_PER_DECADE: f64 = 16.0;
/// The shares, in percent, that show the fast end, where the logarithmic steps are too coarse.
const FAST_END: [f64; 4] = [99.9, 99.0, 97.0, 93.0];
/// Further out, a curve would show single transactions.
const FEWEST_TRANSACTIONS: f64 = 10.0;

impl Drawing<'_> {
    pub(super) fn latency_figure(&self) -> Option<Figure> {
        let (layout, spec) = (self.layout, &self.layout.spec);
        let axis = |label: &Option<String>, otherwise, is_log| {
            let scale = if is_log { Scale::Log } else { Scale::Linear };
            Axis::new(label.as_deref().unwrap_or(otherwise)).scale(scale)
        };
        let x = axis(&spec.x_label, "Latency (ms)", spec.log_x);
        let y = axis(&spec.y_label, "Transactions that took longer (%)", spec.log_y);
        let panel = |members: &Vec<usize>| {
            let curves = members.iter().map(|&index| (index, tail(self.dataset.point(index))));
            let curves = curves.filter(|(_, points)| !points.is_empty());
            let curves = curves.map(|(i, points)| self.series(i, self.dataset.source(i), points));
            let mut x = x.clone();
            x.label += &self.shrinking(members);
            Panel::new(Kind::Distribution, x, y.clone(), curves.collect())
                .title(self.label(members[0], &layout.panels))
        };
        let groups = self.points.split(&layout.selected, &layout.panels);
        let panels: Vec<_> = groups.iter().map(panel).collect();
        panels.iter().find(|panel| !panel.series.is_empty())?;
        let mut note = format!(
            "Each curve pools its repeats, and ends at the slowest {FEWEST_TRANSACTIONS} \
             transactions."
        );
        if layout.selected.iter().any(|&index| self.dataset.point(index).shrink > Some(1)) {
            note += " Shrinking lifts the far tail.";
        }
        Some(self.finish(panels, vec![note]))
    }
}

/// For falling shares of a point's transactions, the latency that no more than that share exceeded.
fn tail(point: &RecordedPoint) -> Vec<Point> {
    let mut buckets: BTreeMap<u64, f64> = BTreeMap::new();
    for &(nanos, count) in point.measurements().flat_map(|run| &run.latency_histogram) {
        *buckets.entry(nanos).or_default() += count as f64;
    }
    let total: f64 = buckets.values().sum();
    let steps =
        (1..).map(|step| significant(libm::exp10(2.0 - f64::from(step) / STEPS_PER_DECADE), 4));
    // The median is not among the logarithmic steps.
    let mut shares: Vec<f64> = (FAST_END.into_iter().chain([50.0]).chain(steps))
        .take_while(|percent| total * percent / 100.0 >= FEWEST_TRANSACTIONS)
        .collect();
    shares.sort_by(|one, other| other.total_cmp(one));
    let (mut buckets, mut slower, mut nanos) = (buckets.into_iter(), total, 0);
    let point = |percent: f64| {
        while slower > total * percent / 100.0 {
            let Some((highest, count)) = buckets.next() else { break };
            nanos = highest;
            slower -= count;
        }
        Point::new(tidy(nanos as f64 / 1e6), percent)
    };
    shares.into_iter().map(point).collect()
}
