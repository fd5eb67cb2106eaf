//! What surrounds a panel's data: its title, axes, grid and reference line.

use super::heat_map::{self, Ramp};
use super::ruler::{Extent, Ruler};
use super::style::{AXIS, GRID, HEADING, LABEL, NOTE, Styles, TICK};
use super::x_axis::XAxis;
use super::{bars, lines, parity, spans, stacks};
use crate::canvas::{Anchor, Area, Canvas};
use crate::series::drawable;
use crate::{Kind, Panel, Point, Position, Scale};

pub(super) const MIN_WIDTH: f64 = 290.0;
pub(super) const USUAL_LEFT_MARGIN: f64 = 66.0;
const ROW_GAP: f64 = 14.0;
const STACKED_ROW_GAP: f64 = 8.0;
/// A panel whose data would fill less than this share of a common y axis keeps its own.
const MIN_SHARE_OF_COMMON_RANGE: f64 = 0.1;

/// A panel, measured but not yet placed.
pub(super) struct Frame<'a> {
    panel: &'a Panel,
    title: Vec<String>,
    x: XAxis,
    y: Ruler,
    y_label: Vec<String>,
    /// The plot's place, from the left of the panel and from its own top.
    area: Area,
    mixed_stacks: bool,
    /// A heat map's colours.
    ramp: Option<Ramp>,
}

/// A placed pair of axes, which turns data into pixels.
pub(super) struct Plot<'a> {
    pub(super) panel: &'a Panel,
    pub(super) area: Area,
    /// Whether the figure's stacked bars come from more than one source.
    pub(super) mixed_stacks: bool,
    x: &'a XAxis,
    y: &'a Ruler,
}

impl Plot<'_> {
    pub(super) fn x(&self, position: &Position) -> Option<f64> {
        Some(self.area.left + self.x.offset(position)?)
    }

    pub(super) fn y(&self, value: f64) -> f64 {
        self.area.bottom - self.y.fraction(value) * self.area.height()
    }

    /// The heights of the two ends of a point's interval.
    pub(super) fn interval(&self, point: &Point) -> Option<(f64, f64)> {
        point.bounds().map(|(low, high)| (self.y(low), self.y(high)))
    }

    pub(super) fn pitch(&self) -> f64 {
        self.x.pitch()
    }
}

impl<'a> Frame<'a> {
    /// Frames for `panels`, with one left margin so that their plots line up.
    pub(super) fn all(panels: &'a [Panel], width: f64, height: f64) -> Vec<Self> {
        let rulers = y_rulers(panels, (height / 36.0).clamp(4.0, 10.0) as usize);
        let label = |panel: &Panel, ruler: &Ruler| {
            let label = if panel.kind == Kind::HeatMap { &panel.row_label } else { &panel.y.label };
            LABEL.wrap(&ruler.label(label), height, 3)
        };
        let margin = |(panel, ruler): (&Panel, &Ruler)| {
            LABEL.height(label(panel, ruler).len()) + tick_width(ruler) + 12.0
        };
        let left = panels.iter().zip(&rulers).map(margin).fold(0.0, f64::max).ceil();
        let area = Area { left, top: 0.0, right: width, bottom: height };
        let frame = |(panel, y): (&'a Panel, Ruler)| {
            let (area, x) = if panel.kind == Kind::Parity {
                let area = parity::narrowed(area, tick_width(&y));
                (area, XAxis::like(panel, &y, area.width()))
            } else {
                (area, XAxis::new(panel, area.width()))
            };
            Self {
                panel,
                title: HEADING.wrap(&panel.title, area.width(), 3),
                x,
                y_label: label(panel, &y),
                y,
                area,
                mixed_stacks: stacks::are_mixed(panels),
                ramp: Ramp::of(panel, panels),
            }
        };
        panels.iter().zip(rulers).map(frame).collect()
    }

    /// For a panel above another on the same x axis.
    pub(super) fn drop_x_labels(&mut self) {
        self.x.drop_labels();
    }

    /// The height of the title and of whatever labels rise above the plot.
    pub(super) fn room_above(&self) -> f64 {
        let plot = self.plot(self.area);
        let highest = match self.panel.kind {
            Kind::Bars => bars::highest_label(&plot),
            Kind::StackedBars => stacks::highest_label(&plot),
            _ => 0.0,
        };
        HEADING.height(self.title.len())
            + spans::height(self.panel)
            + (3.0 - highest).max(10.0).ceil()
    }

    pub(super) fn room_below(&self) -> f64 {
        if self.x.has_labels() { self.x.height() + ROW_GAP } else { STACKED_ROW_GAP }
    }

    pub(super) fn draw(
        &self,
        canvas: &mut Canvas,
        styles: &Styles,
        left: f64,
        title_top: f64,
        top: f64,
    ) {
        let (right, bottom) = (left + self.area.right, top + self.area.bottom);
        let area = Area { left: left + self.area.left, top, right, bottom };
        let plot = self.plot(area);
        let across = |y: f64| vec![(area.left, y), (area.right, y)];
        canvas.paragraph(&self.title, (area.left, title_top), HEADING, Anchor::Start);
        let label_left = area.left - tick_width(&self.y) - 12.0 - LABEL.height(self.y_label.len());
        canvas.paragraph_upward(
            &self.y_label,
            (label_left, area.center().1),
            LABEL,
            Anchor::Middle,
        );
        for (value, label) in &self.y.ticks {
            if self.ramp.is_none() {
                canvas.stroke(across(plot.y(*value)), if *value == 0.0 { AXIS } else { GRID }, 0.7);
            }
            canvas.text(label, (area.left - 6.0, plot.y(*value)), TICK, Anchor::End);
        }
        self.x.draw(canvas, area);
        canvas.stroke(vec![(area.left, top), (area.left, bottom), (right, bottom)], AXIS, 1.0);
        if let Some(reference) = self.panel.reference.and_then(drawable)
            && self.ramp.is_none()
        {
            canvas.stroke(across(plot.y(reference)), AXIS, 1.3);
        }
        spans::lanes(canvas, &plot, styles, top - 4.0);
        spans::rules(canvas, &plot, styles);
        match self.panel.kind {
            Kind::Lines | Kind::TimeSeries | Kind::Distribution => {
                lines::draw(canvas, &plot, styles)
            }
            Kind::HeatMap => self.ramp.iter().for_each(|ramp| heat_map::draw(canvas, &plot, ramp)),
            Kind::Parity => parity::draw(canvas, &plot, styles, self.y.ends()),
            Kind::Bars => bars::draw(canvas, &plot, styles),
            Kind::StackedBars => stacks::draw(canvas, &plot, styles),
        }
        if self.ramp.is_none() && !points(self.panel).any(|point| point.value().is_some()) {
            canvas.text("no data", area.center(), NOTE, Anchor::Middle);
        }
    }

    fn plot(&self, area: Area) -> Plot<'_> {
        Plot { panel: self.panel, area, mixed_stacks: self.mixed_stacks, x: &self.x, y: &self.y }
    }
}

fn tick_width(ruler: &Ruler) -> f64 {
    TICK.widest(ruler.ticks.iter().map(|(_, label)| label))
}

/// Panels of one quantity get one range, so that heights compare across them.
fn y_rulers(panels: &[Panel], steps: usize) -> Vec<Ruler> {
    let scale = |panel: &Panel| if panel.kind.has_bars() { Scale::Linear } else { panel.y.scale };
    let extents: Vec<_> = panels.iter().map(|panel| y_extent(panel, scale(panel))).collect();
    let ruler = |(panel, own): (&Panel, &Option<Extent>)| {
        if panel.kind == Kind::HeatMap {
            return Ruler::rows(heat_map::row_names(panel, panels));
        }
        let alike = |other: &Panel| other.y.label == panel.y.label && scale(other) == scale(panel);
        let kin = panels
            .iter()
            .zip(&extents)
            .filter(|(other, _)| alike(other))
            .filter_map(|(_, extent)| *extent);
        let common = Extent::of(kin.flat_map(|extent| [extent.low, extent.high]));
        let common = Ruler::rounded(common, scale(panel), steps);
        let flattened = own.is_some_and(|Extent { low, high }| {
            let span = common.fraction(high.max(0.0)) - common.fraction(low.min(0.0));
            scale(panel) == Scale::Linear && span > 0.0 && span < MIN_SHARE_OF_COMMON_RANGE
        });
        if flattened { Ruler::rounded(*own, scale(panel), steps) } else { common }
    };
    panels.iter().zip(&extents).map(ruler).collect()
}

fn y_extent(panel: &Panel, scale: Scale) -> Option<Extent> {
    let mut values: Vec<f64> = panel.reference.and_then(drawable).into_iter().collect();
    if panel.kind == Kind::StackedBars {
        values.extend(stacks::ends(panel));
    } else {
        values.extend(points(panel).filter_map(Point::value));
        let is_parity = panel.kind == Kind::Parity;
        let paired = || points(panel).filter(|point| is_parity && point.value().is_some());
        values.extend(paired().filter_map(Point::x_value));
        // A wide interval around positive values must not pull the axis below zero.
        let positive = scale == Scale::Log || values.iter().all(|&value| value >= 0.0);
        let bounds = points(panel).filter_map(Point::bounds);
        let bounds = bounds.chain(paired().filter_map(Point::x_bounds)).flat_map(<[f64; 2]>::from);
        values.extend(bounds.filter_map(|bound| match (positive && bound <= 0.0, scale) {
            (false, _) => Some(bound),
            (true, Scale::Log) => None,
            (true, _) => Some(0.0),
        }));
    }
    Extent::of(values)
}

pub(super) fn points(panel: &Panel) -> impl Iterator<Item = &Point> {
    panel.series.iter().flat_map(|series| &series.points)
}
