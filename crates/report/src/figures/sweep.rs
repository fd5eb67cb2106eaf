//! Figures along a sweep: lines, bars and ratios.

use flushlab_charts::{Figure, Panel, Series, Source};
use flushlab_measure::metrics;

use super::drawing::Drawing;

impl Drawing<'_> {
    pub(super) fn sweep_figure(&self) -> Option<Figure> {
        let all = &self.layout.spec.metrics;
        if self.layout.spec.is_default && self.lacks_most_spreads() {
            return None;
        }
        let together = if self.layout.x.is_some() { 1 } else { all.len() };
        let mut panels = Vec::new();
        for metrics in all.chunks(together) {
            for members in self.points.split(&self.layout.selected, &self.layout.panels) {
                panels.push(self.panel(&members, metrics));
            }
        }
        panels.iter().flat_map(|panel| &panel.series).find(|s| s.source != Source::Published)?;
        let per_metric = panels.len() * together / all.len();
        let mut figure = self.finish(panels, Vec::new());
        figure.columns =
            Some(per_metric).filter(|columns| (2..=4).contains(columns) && all.len() > together);
        Some(figure)
    }

    /// Short runs have no spread, and a figure of the few others would be mostly gaps.
    fn lacks_most_spreads(&self) -> bool {
        let has = |index: usize, metric| {
            self.point(index, metric, self.dataset.source(index)).y.is_some()
        };
        let count = |metric| self.layout.selected.iter().filter(|&&i| has(i, metric)).count();
        self.layout.spec.metrics == [metrics::SPREAD] && 2 * count(metrics::SPREAD) < count("tps")
    }

    pub(super) fn panel(&self, members: &[usize], metrics: &[String]) -> Panel {
        let mut all: Vec<Series> = Vec::new();
        for members in self.points.split(members, &self.layout.series) {
            for source in [Source::Simulated, Source::Measured, Source::Published] {
                let Some(series) = self.series_of(&members, metrics, source) else { continue };
                // Runs of one experiment all carry its published figures.
                let is_drawn = |other: &Series| {
                    other.source == Source::Published && other.points == series.points
                };
                if !(self.dataset.names_origins
                    && source == Source::Published
                    && all.iter().any(is_drawn))
                {
                    all.push(series);
                }
            }
        }
        let panel = Panel::new(self.layout.kind, self.x_axis(), self.y_axis(metrics), all)
            .title(self.label(members[0], &self.layout.panels));
        let is_ratio = metrics.iter().all(|metric| metrics::ratio_of(metric).is_some());
        if is_ratio || self.layout.spec.relative_to.is_some() {
            panel.reference(if self.layout.spec.is_change { 0.0 } else { 1.0 })
        } else {
            panel
        }
    }

    fn series_of(&self, members: &[usize], metrics: &[String], source: Source) -> Option<Series> {
        let is_published = source == Source::Published;
        let own = members.iter().filter(|&&i| is_published || self.dataset.source(i) == source);
        let cells = own.flat_map(|&index| metrics.iter().map(move |metric| (index, metric)));
        let mut points: Vec<_> = cells.map(|(i, metric)| self.point(i, metric, source)).collect();
        points.retain(|point| point.y.is_some() || !is_published);
        points.iter().find(|point| point.y.is_some())?;
        let mut series = self.series(members[0], source, points);
        if series.label.is_empty() {
            series.label = metrics::quantity(&metrics[0]);
        }
        Some(series)
    }
}
