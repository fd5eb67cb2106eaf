//! The horizontal axis: numbers on a ruler, or evenly spaced names, labelled without overlap.

use std::collections::BTreeMap;

use super::numbers;
use super::ruler::{Extent, Ruler};
use super::style::{AXIS, GRID, LABEL, TICK};
use crate::canvas::{Anchor, Area, Canvas};
use crate::series::drawable;
use crate::{Kind, Panel, Point, Position, Scale};

const LABEL_GAP: f64 = 8.0;
const TICK_ROOM: f64 = 7.0;
/// Keeps markers at the ends of a ruler off the frame.
const INSET: f64 = 14.0;
const MAX_UPWARD_LENGTH: f64 = 130.0;
const MAX_NAME_LINES: usize = 4;

/// An x axis fitted to a width.
pub(super) struct XAxis {
    spacing: Spacing,
    width: f64,
    /// Each tick's distance from the left, and its label's lines.
    ticks: Vec<(f64, Vec<String>)>,
    upward: bool,
    label: Vec<String>,
    has_labels: bool,
}

enum Spacing {
    Even(Slots),
    Ruled { ruler: Ruler, inset: f64 },
}

impl XAxis {
    pub(super) fn new(panel: &Panel, width: f64) -> Self {
        match Slots::of(panel) {
            Some(slots) => Self::even(panel, slots, width),
            None => Self::ruled(panel, width),
        }
    }

    fn even(panel: &Panel, slots: Slots, width: f64) -> Self {
        let pitch = width / slots.len().max(1) as f64;
        let room = pitch - LABEL_GAP;
        let fits = |name: &String| {
            TICK.widest_word(name) <= room
                && TICK.wrap(name, room, MAX_NAME_LINES + 1).len() <= MAX_NAME_LINES
        };
        let upward = room < MAX_UPWARD_LENGTH * 0.6 && !slots.names.iter().all(fits);
        let (length, lines) = match upward {
            true => (MAX_UPWARD_LENGTH, ((pitch - 4.0) / TICK.height(1)) as usize),
            false => (room, MAX_NAME_LINES),
        };
        let tick = |(index, name): (usize, &String)| {
            ((index as f64 + 0.5) * pitch, TICK.wrap(name, length, lines))
        };
        let ticks = slots.names.iter().enumerate().map(tick).collect();
        Self {
            spacing: Spacing::Even(slots),
            width,
            ticks,
            upward,
            has_labels: true,
            label: LABEL.wrap(&panel.x.label, width, 2),
        }
    }

    /// Ticks stand at the values that were run if those fit, and otherwise at round numbers.
    fn ruled(panel: &Panel, width: f64) -> Self {
        let values = distinct_numbers(panel);
        let extent = Extent::of(values.iter().copied().chain(panel.x.reach.and_then(drawable)));
        // A lone value goes in the middle.
        let lone = values.len() == 1 && panel.x.scale == Scale::Linear && panel.x.reach.is_none();
        // From zero, the points would be crowded into the last third.
        let is_far_out = panel.kind == Kind::Lines
            && panel.x.scale == Scale::Linear
            && extent.is_some_and(|Extent { low, high }| low > high * 2.0 / 3.0);
        let scale = if lone || is_far_out { Scale::Zoomed } else { panel.x.scale };
        let with_ticks = |steps: usize, own: bool| {
            let mut ruler = Ruler::tight(extent, scale, steps);
            if own {
                ruler.ticks = values.iter().map(|&value| (value, numbers::exact(value))).collect();
            }
            let inset = INSET
                .max(TICK.widest(ruler.ticks.iter().map(|tick| &tick.1)) / 2.0)
                .min(width / 4.0);
            let place = |value| inset + ruler.fraction(value) * (width - 2.0 * inset);
            let ticks = ruler
                .ticks
                .iter()
                .map(|(value, text)| (place(*value), vec![text.clone()]))
                .collect();
            let label = LABEL.wrap(&ruler.label(&panel.x.label), width, 2);
            Self {
                spacing: Spacing::Ruled { ruler, inset },
                width,
                ticks,
                upward: false,
                label,
                has_labels: true,
            }
        };
        let is_short = |value: &f64| numbers::exact(*value).len() <= 6;
        let own = panel.kind == Kind::Lines && values.len() <= 14 && values.iter().all(is_short);
        let round =
            (3..=(width / 55.0) as usize).rev().map(|steps| with_ticks(steps.min(10), false));
        let mut choices = own.then(|| with_ticks(2, true)).into_iter().chain(round);
        choices.find(Self::labels_are_apart).unwrap_or_else(|| {
            let mut axis = with_ticks(2, false);
            axis.thin_out();
            axis
        })
    }

    /// An axis that is `ruler` from end to end, as the y axis is.
    pub(super) fn like(panel: &Panel, ruler: &Ruler, width: f64) -> Self {
        let tick =
            |(value, text): &(f64, String)| (ruler.fraction(*value) * width, vec![text.clone()]);
        let mut axis = Self {
            spacing: Spacing::Ruled { ruler: ruler.clone(), inset: 0.0 },
            width,
            ticks: ruler.ticks.iter().map(tick).collect(),
            upward: false,
            label: LABEL.wrap(&ruler.label(&panel.x.label), width, 2),
            has_labels: true,
        };
        axis.thin_out();
        axis
    }

    fn thin_out(&mut self) {
        while !self.labels_are_apart() {
            self.ticks = std::mem::take(&mut self.ticks).into_iter().step_by(2).collect();
        }
    }

    /// Leaves the ticks and the grid.
    pub(super) fn drop_labels(&mut self) {
        self.ticks.iter_mut().for_each(|(_, lines)| lines.clear());
        self.label = Vec::new();
        self.has_labels = false;
    }

    pub(super) fn has_labels(&self) -> bool {
        self.has_labels
    }

    fn labels_are_apart(&self) -> bool {
        self.ticks.windows(2).all(|pair| {
            pair[1].0 - pair[0].0
                >= (TICK.widest(&pair[0].1) + TICK.widest(&pair[1].1)) / 2.0 + LABEL_GAP / 2.0
        })
    }

    /// The distance of `position` from the left, if it has a place on the axis.
    pub(super) fn offset(&self, position: &Position) -> Option<f64> {
        match (&self.spacing, position) {
            (Spacing::Even(slots), _) => Some(self.ticks[*slots.indexes.get(&name(position)?)?].0),
            (Spacing::Ruled { ruler, inset }, Position::Number(x)) => {
                Some(inset + ruler.fraction(drawable(*x)?) * (self.width - 2.0 * inset))
            }
            (Spacing::Ruled { .. }, Position::Name(_)) => None,
        }
    }

    /// The width that each named position has.
    pub(super) fn pitch(&self) -> f64 {
        self.width / self.ticks.len().max(1) as f64
    }

    pub(super) fn height(&self) -> f64 {
        self.label_top() + LABEL.height(self.label.len())
    }

    fn label_top(&self) -> f64 {
        let height = |lines: &Vec<String>| {
            if self.upward { TICK.widest(lines) } else { TICK.height(lines.len()) }
        };
        TICK_ROOM
            + self.ticks.iter().map(|(_, lines)| height(lines)).fold(0.0, f64::max).ceil()
            + 4.0
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, area: Area) {
        let top = area.bottom + TICK_ROOM;
        for (offset, lines) in &self.ticks {
            let x = area.left + offset;
            if matches!(self.spacing, Spacing::Ruled { .. }) {
                canvas.stroke(vec![(x, area.top), (x, area.bottom)], GRID, 0.7);
            }
            canvas.stroke(vec![(x, area.bottom), (x, area.bottom + 4.0)], AXIS, 1.0);
            if self.upward {
                canvas.paragraph_upward(
                    lines,
                    (x - TICK.height(lines.len()) / 2.0, top),
                    TICK,
                    Anchor::End,
                );
            } else {
                canvas.paragraph(lines, (x, top), TICK, Anchor::Middle);
            }
        }
        canvas.paragraph(
            &self.label,
            (area.center().0, area.bottom + self.label_top()),
            LABEL,
            Anchor::Middle,
        );
    }
}

/// The evenly spaced positions of a panel: numbers in rising order, or names as they come.
#[derive(Default)]
pub(super) struct Slots {
    names: Vec<String>,
    indexes: BTreeMap<String, usize>,
}

impl Slots {
    /// `None` if the panel has a ruler instead.
    pub(super) fn of(panel: &Panel) -> Option<Self> {
        if panel.kind == Kind::Parity {
            return None;
        }
        let is_even =
            panel.kind.has_bars() || panel.kind == Kind::HeatMap || panel.x.scale == Scale::Even;
        let names: Vec<_> =
            if positions(panel).any(|position| matches!(position, Position::Name(_))) {
                let mut names: Vec<_> = positions(panel).filter_map(name).collect();
                let order: BTreeMap<_, _> = panel.x.order.iter().zip(0..).collect();
                names.sort_by_cached_key(|name| order.get(name).copied().unwrap_or(usize::MAX));
                names
            } else if is_even {
                distinct_numbers(panel).into_iter().map(numbers::exact).collect()
            } else {
                return None;
            };
        let mut slots = Self::default();
        for name in names {
            slots.indexes.entry(name).or_insert_with_key(|name| {
                slots.names.push(name.clone());
                slots.names.len() - 1
            });
        }
        Some(slots)
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    /// Enough for level labels, unless those would take more than `page`; then for upward ones.
    pub(super) fn needed_width(&self, page: f64) -> f64 {
        let word = self.names.iter().map(|name| TICK.widest_word(name)).fold(0.0, f64::max);
        let level = (word.min(MAX_UPWARD_LENGTH) + LABEL_GAP + 2.0) * self.len() as f64;
        if level <= page { level } else { (TICK.height(1) + 2.0) * self.len() as f64 }
    }
}

/// What a position is called; positions of one name are one position.
pub(super) fn name(position: &Position) -> Option<String> {
    match position {
        Position::Number(x) => drawable(*x).map(numbers::exact),
        Position::Name(name) => Some(name.clone()),
    }
}

fn positions(panel: &Panel) -> impl Iterator<Item = &Position> {
    panel.series.iter().flat_map(|series| &series.points).map(|point| &point.x)
}

fn distinct_numbers(panel: &Panel) -> Vec<f64> {
    let points = panel.series.iter().flat_map(|series| &series.points);
    let mut values: Vec<_> = points.filter_map(Point::x_value).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}
