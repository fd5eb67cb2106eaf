//! Metrics that are parts of a whole, stacked.

use flushlab_charts::{Figure, Kind, Panel, Series, Shade};
use flushlab_measure::metrics;

use super::drawing::Drawing;

impl Drawing<'_> {
    pub(super) fn stacked_figure(&self) -> Option<Figure> {
        let groups = self.points.split(&self.layout.selected, &self.layout.panels);
        let panels: Vec<_> = groups.iter().filter_map(|members| self.parts(members)).collect();
        (!panels.is_empty()).then(|| self.finish(panels, Vec::new()))
    }

    /// The first metric stands on the axis. A point that lacks a part has no stack.
    fn parts(&self, members: &[usize]) -> Option<Panel> {
        let (all, source) = (&self.layout.spec.metrics, self.dataset.source(members[0]));
        let is_whole =
            |&&index: &&usize| all.iter().all(|part| self.point(index, part, source).y.is_some());
        let whole: Vec<_> = members.iter().filter(is_whole).collect();
        whole.first()?;
        let layer = |(nth, metric): (usize, &String)| {
            let mut points: Vec<_> =
                whole.iter().map(|&&i| self.point(i, metric, source)).collect();
            points.iter_mut().for_each(|point| point.interval = None);
            Series::new(metrics::quantity(metric), source, points).shade(Shade::Color(nth))
        };
        let layers = all.iter().enumerate().map(layer).collect();
        let panel = Panel::new(Kind::StackedBars, self.x_axis(), self.y_axis(all), layers);
        Some(panel.title(self.label(members[0], &self.layout.panels)))
    }
}
