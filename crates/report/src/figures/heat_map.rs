//! A metric over two swept keys, as colour.

use flushlab_charts::{Axis, Figure, Kind, Panel, Series};
use flushlab_measure::metrics;

use super::drawing::{Drawing, axis_name};

impl Drawing<'_> {
    pub(super) fn heat_map(&self) -> Option<Figure> {
        let mut panels = Vec::new();
        for metric in &self.layout.spec.metrics {
            for members in self.points.split(&self.layout.selected, &self.layout.panels) {
                panels.push(self.cells(&members, metric));
            }
        }
        let rows = panels.iter().flat_map(|panel| &panel.series);
        rows.flat_map(|row| &row.points).find(|cell| cell.y.is_some())?;
        Some(self.finish(panels, Vec::new()))
    }

    fn cells(&self, members: &[usize], metric: &String) -> Panel {
        let (layout, spec) = (self.layout, &self.layout.spec);
        let row = |first: usize| {
            let along = |index: usize| layout.y.as_ref().map(|y| self.points.list[index].along(y));
            let source = self.dataset.source(first);
            let own = members.iter().filter(|&&index| along(index) == along(first));
            let name = layout.y.as_ref().map(|y| self.dataset.label(first, y)).unwrap_or_default();
            Series::new(name, source, own.map(|&index| self.point(index, metric, source)).collect())
        };
        let firsts = layout.y.as_ref().map_or(vec![members[0]], |y| self.ordered(members, y));
        let rows = firsts.into_iter().map(row).collect();
        let value = Axis::new(self.value_label(std::slice::from_ref(metric))).scale(self.y_scale());
        let mut panel = Panel::new(Kind::HeatMap, self.x_axis(), value, rows)
            .title(self.label(members[0], &layout.panels));
        panel.row_label = spec.y_label.clone().unwrap_or_else(|| axis_name(layout.y.as_ref()));
        let is_ratio = spec.relative_to.is_some() || metrics::ratio_of(metric).is_some();
        panel.reference = is_ratio.then_some(1.0);
        panel
    }
}
