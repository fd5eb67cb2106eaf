//! Figures of a run over time: metrics stacked on one time axis, under its checkpoints.

use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Scale, Series, Span};
use flushlab_measure::Measurement;
use flushlab_measure::metrics::{self, Unit};
use flushlab_measure::statistics::tidy;

use super::drawing::Drawing;

/// A figure that nobody asked for needs this many samples to be worth a look.
const FEWEST_SAMPLES: usize = 3;
const CHECKPOINTS: &str = "Checkpoints, from start to end";

/// What values are divided by, and what they are then called.
type Scaling = (f64, &'static str);

impl Drawing<'_> {
    pub(super) fn series_figure(&self) -> Option<Figure> {
        let layout = self.layout;
        let runs: Vec<_> = layout.selected.iter().filter_map(|&i| self.first_run(i)).collect();
        let samples = || runs.iter().flat_map(|run| &run.series);
        let peak = |metric: &str| {
            samples().filter_map(|sample| sample.values.get(metric).copied()).reduce(f64::max)
        };
        let mut rows: Vec<_> =
            layout.spec.metrics.iter().filter_map(|m| Some((m, peak(m)?))).collect();
        if layout.spec.is_default {
            rows.retain(|&(_, peak)| peak > 0.0);
            let is_long = runs.iter().any(|run| run.series.len() >= FEWEST_SAMPLES);
            let has_checkpoints = runs.iter().any(|run| !run.checkpoints.is_empty());
            if !is_long || layout.needs_checkpoints && !has_checkpoints {
                return None;
            }
        }
        rows.first()?;

        let starts = runs.iter().flat_map(|run| &run.checkpoints).filter_map(|at| at.start_s);
        let end = samples().map(|sample| sample.time_s).chain(starts).fold(0.0, f64::max);
        let time = time_scaling(end);
        let groups = self.points.split(&layout.selected, &layout.panels);
        let mut panels = Vec::new();
        for (row, &(metric, peak)) in rows.iter().enumerate() {
            let (y, unit) = self.axis_over_time(metric, peak);
            for members in &groups {
                let x = Axis::new(self.time_label(members, time.1)).reach(end / time.0);
                let lines = self.points.split(members, &layout.series);
                let lines =
                    lines.iter().filter_map(|line| self.line(line[0], metric, time.0, unit));
                let mut panel = Panel::new(Kind::TimeSeries, x, y.clone(), lines.collect());
                if row == 0 {
                    panel.title = self.label(members[0], &layout.panels);
                    panel.span_label = CHECKPOINTS.to_owned();
                }
                panels.push(panel);
            }
        }
        let mut figure = self.finish(panels, self.series_notes(&runs));
        if rows.len() > 1 {
            figure.columns = Some(groups.len());
            figure.shares_x = true;
        }
        Some(figure)
    }

    /// A mean over the repeats would smooth away what this is drawn to show.
    fn first_run(&self, index: usize) -> Option<&Measurement> {
        self.dataset.point(index).measurements().next()
    }

    fn line(&self, index: usize, metric: &str, time_unit: f64, unit: f64) -> Option<Series> {
        let run = self.first_run(index)?;
        let time = |seconds: f64| tidy(seconds / time_unit);
        let points = run.series.iter().map(|sample| {
            Point::new(time(sample.time_s), sample.values.get(metric).map(|y| tidy(y / unit)))
        });
        let mut line = self.series(index, self.dataset.source(index), points.collect());
        let spans = run.checkpoints.iter();
        line.spans = spans.map(|at| Span::new(at.start_s.map(time), at.end_s.map(time))).collect();
        Some(line)
    }

    /// The axis, and what values are divided by.
    fn axis_over_time(&self, metric: &str, peak: f64) -> (Axis, f64) {
        let spec = &self.layout.spec;
        let (quantity, unit) = metrics::over_time(metric).unwrap_or((metric, Unit::Plain("")));
        let (divisor, label) = match (unit, size_scaling(peak)) {
            (Unit::Plain(""), _) => (1.0, quantity.to_owned()),
            (Unit::Plain(name), _) => (1.0, format!("{quantity} ({name})")),
            (Unit::Milliseconds, _) => (1.0, format!("{quantity} (ms)")),
            (Unit::Share, _) => (0.01, format!("{quantity} (%)")),
            (Unit::Bytes, (size, name)) => (size, format!("{quantity} ({name})")),
            (Unit::BytesPerSecond, (size, name)) => (size, format!("{quantity} ({name}/s)")),
        };
        let is_log = spec.log_y && (spec.metrics.len() == 1 || unit == Unit::Milliseconds);
        let linear = if spec.zoom_y { Scale::Zoomed } else { Scale::Linear };
        let scale = if is_log { Scale::Log } else { linear };
        (Axis::new(spec.y_label.clone().unwrap_or(label)).scale(scale), divisor)
    }

    /// It says that a run was shrunk or extrapolated, since a caption is easily cut off.
    fn time_label(&self, members: &[usize], unit: &str) -> String {
        let mut label = self.layout.spec.x_label.clone().unwrap_or(format!("Time ({unit})"));
        label += &self.shrinking(members);
        if members.iter().filter_map(|&index| self.first_run(index)).any(|run| run.extrapolated) {
            label += ", the rest extrapolated";
        }
        label
    }

    fn series_notes(&self, runs: &[&Measurement]) -> Vec<String> {
        let mut note = "Each line is the first repeat alone.".to_owned();
        if self.layout.selected.iter().any(|&i| self.dataset.point(i).shrink > Some(1)) {
            note += " Times and sizes are at full scale, but shrinking exaggerates single stalls \
                     and small amounts of dirty data.";
        }
        if runs.iter().any(|run| run.extrapolated) {
            note += " An extrapolated line ends with its steady stretch.";
        }
        vec![note]
    }
}

fn time_scaling(seconds: f64) -> Scaling {
    match seconds {
        ..=200.0 => (1.0, "s"),
        ..=12_000.0 => (60.0, "min"),
        _ => (3600.0, "h"),
    }
}

/// In powers of 1,024, as settings are.
fn size_scaling(bytes: f64) -> Scaling {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    let mut units = units.into_iter().map(|(bits, name)| ((1_u64 << bits) as f64, name));
    units.find(|(size, _)| bytes >= 2.0 * size).unwrap_or((1.0, "bytes"))
}
