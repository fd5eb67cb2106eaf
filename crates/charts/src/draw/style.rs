//! Fonts, colours, markers and dashes, and which series gets which.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use plotters::style::{RGBColor, WHITE};

use crate::canvas::text::Font;
use crate::canvas::{Anchor, Area, Canvas, Pixel};
use crate::{Figure, Kind, Series, Shade, Source};

pub(super) const INK: RGBColor = rgb(0x1a1a1a);
pub(super) const AXIS: RGBColor = rgb(0x555555);
pub(super) const GRID: RGBColor = rgb(0xe2e2e2);

pub(super) const TITLE: Font = Font { size: 16.0, bold: true, color: INK };
pub(super) const HEADING: Font = Font { size: 12.0, bold: true, color: INK };
pub(super) const LABEL: Font = Font { size: 12.0, bold: false, color: INK };
pub(super) const TICK: Font = Font { size: 11.0, bold: false, color: INK };
pub(super) const VALUE: Font = Font { size: 10.0, bold: false, color: INK };
pub(super) const NOTE: Font = Font { size: 12.0, bold: false, color: AXIS };
pub(super) const CAPTION: Font = Font { size: 10.5, bold: false, color: AXIS };

/// Okabe and Ito's colour-blind-safe set without its yellow, which is faint on white, then
/// four of Paul Tol's. Eleven colours against eight markers repeat only after 88 groups.
const GROUP_COLORS: [u32; 11] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x222222, 0x882255, 0x999933,
    0x332288, 0x888888,
];
/// Paul Tol's muted and light sets, so that a layer is not taken for a variant beside it. The
/// greys come last.
const LAYER_COLORS: [u32; Shade::COLORS + 2] = [
    0x332288, 0xddcc77, 0xcc6677, 0x88ccee, 0x117733, 0xaa4499, 0x44aa99, 0x882255, 0x999933,
    0xffaabb, 0xee8866, 0x77aadd, 0xbbcc33, 0x663333, 0xdddddd, 0x555555,
];
const DASHES: [&[f64]; 4] = [&[6.0, 5.0], &[13.0, 5.0], &[9.0, 4.5, 0.5, 4.5], &[2.5, 4.5]];
const DOTS: &[f64] = &[0.2, 4.0];
const STRIPES: [&[Stripe]; Shade::LAYERS / Shade::COLORS] = [
    &[],
    &[Stripe::Rising],
    &[Stripe::Falling],
    &[Stripe::Upright],
    &[Stripe::Rising, Stripe::Falling],
];
pub(super) const BAND_OPACITY: f64 = 0.18;

pub(super) const fn rgb(hex: u32) -> RGBColor {
    RGBColor((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

/// A layer's colour where there is no room for stripes. Each pattern is a paler tint instead.
pub(super) fn plain_layer_color(shade: Shade) -> RGBColor {
    let (index, pattern) = match shade {
        Shade::Color(nth) => (nth % Shade::COLORS, nth % Shade::LAYERS / Shade::COLORS),
        Shade::Pale => (Shade::COLORS, 0),
        Shade::Dark => (Shade::COLORS + 1, 0),
    };
    let (RGBColor(red, green, blue), white) =
        (rgb(LAYER_COLORS[index]), [0, 45, 25, 60, 35][pattern]);
    let tint = |part: u8| part + (u32::from(u8::MAX - part) * white / 100) as u8;
    RGBColor(tint(red), tint(green), tint(blue))
}

/// The distinct series of a figure, from which each one's look follows.
pub(super) struct Styles<'a> {
    series: Vec<(Kind, &'a Series)>,
}

impl<'a> Styles<'a> {
    pub(super) fn new(figure: &'a Figure) -> Self {
        let mut seen = BTreeSet::new();
        let all = figure
            .panels
            .iter()
            .flat_map(|panel| panel.series.iter().map(|series| (panel.kind, series)));
        let is_new = |&(kind, series): &(Kind, &'a Series)| {
            seen.insert((kind as u8, &series.group, &series.label, series.source, series.dashed))
        };
        Self { series: all.filter(is_new).collect() }
    }

    pub(super) fn count(&self) -> usize {
        self.series.len()
    }

    pub(super) fn series(&self) -> impl Iterator<Item = (Kind, &'a Series)> + Clone {
        self.series.iter().copied()
    }

    pub(super) fn look(&self, kind: Kind, series: &Series) -> Look {
        let stacked = kind == Kind::StackedBars;
        let peers = self
            .series()
            .filter(|(kind, _)| (*kind == Kind::StackedBars) == stacked)
            .map(|(_, peer)| peer);
        let (group, layer_stripes) = match (series.shade, stacked) {
            (Some(Shade::Color(nth)), true) => {
                (nth % Shade::COLORS, STRIPES[nth % Shade::LAYERS / Shade::COLORS])
            }
            (Some(Shade::Color(nth)), false) => (nth % Figure::MAX_SERIES, STRIPES[0]),
            (Some(Shade::Pale), true) => (Shade::COLORS, STRIPES[0]),
            (Some(Shade::Dark), true) => (Shade::COLORS + 1, STRIPES[0]),
            _ => (rank(peers.clone().map(|peer| &peer.group), &series.group), STRIPES[0]),
        };
        let palette: &[u32] = if stacked { &LAYER_COLORS } else { &GROUP_COLORS };

        // Published points look like the line of the same name, so that the eye pairs them.
        let family = peers.filter(|peer| peer.group == series.group);
        let twin = |peer: &&Series| peer.label == series.label && peer.source != Source::Published;
        let lead = family
            .clone()
            .find(twin)
            .filter(|_| series.source == Source::Published)
            .unwrap_or(series);
        let ablations = family.clone().filter(|peer| peer.dashed).map(|peer| &peer.label);
        let rivals = family
            .filter(|peer| !peer.dashed && peer.source == lead.source)
            .map(|peer| &peer.label);
        let variation = match (lead.dashed, rank(rivals, &lead.label)) {
            (true, _) if kind == Kind::Parity => 0,
            (true, _) => 1 + rank(ablations, &lead.label),
            (false, 0) => 0,
            (false, rival) => rival + ablations.count(),
        };

        // Dots blur a noisy line, so a time series has them only where they tell two sources apart.
        let beside_simulated = self.series().any(|(_, peer)| peer.source == Source::Simulated);
        let dotted =
            series.source == Source::Measured && (kind != Kind::TimeSeries || beside_simulated);
        let hatched = series.source == Source::Measured && beside_simulated && !stacked;
        let color = rgb(palette[group % palette.len()]);
        let paleness = group / palette.len() + variation;
        Look {
            color,
            fill: paler(color, paleness),
            marker: group + variation,
            pattern: match (series.dashed, dotted) {
                (true, _) => DASHES[variation.saturating_sub(1) % DASHES.len()],
                (false, true) => DOTS,
                (false, false) => &[],
            },
            stripes: if hatched { &[Stripe::Rising] } else { layer_stripes },
            hollow: series.dashed,
        }
    }
}

/// How many distinct names come before `name`.
fn rank<'a>(names: impl Iterator<Item = &'a String>, name: &String) -> usize {
    names.take_while(|other| *other != name).collect::<BTreeSet<_>>().len()
}

fn paler(RGBColor(red, green, blue): RGBColor, steps: usize) -> RGBColor {
    let strength = [1.0, 0.6, 0.33, 0.14, 0.8, 0.46, 0.0][steps % 7];
    let mix = |channel: u8| (255.0 - f64::from(255 - channel) * strength) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

/// How one series is drawn.
#[derive(Clone, Copy)]
pub(super) struct Look {
    pub(super) color: RGBColor,
    pub(super) fill: RGBColor,
    pub(super) pattern: &'static [f64],
    marker: usize,
    stripes: &'static [Stripe],
    /// In a parity panel.
    hollow: bool,
}

/// White lines across a bar.
#[derive(Clone, Copy, PartialEq)]
enum Stripe {
    Rising,
    Falling,
    Upright,
}

impl Look {
    /// The same strokes in grey and with a round marker, for the key to the sources.
    pub(super) fn neutral(self) -> Self {
        let pattern = if self.pattern == DOTS { DOTS } else { &[] };
        Self { color: AXIS, fill: paler(AXIS, 1), marker: 0, pattern, hollow: false, ..self }
    }

    pub(super) fn is_dashed(self) -> bool {
        DASHES.contains(&self.pattern)
    }

    pub(super) fn solid_marker(self, canvas: &mut Canvas, at: Pixel) {
        canvas.fill(self.marker_corners(at, 3.2), self.color);
    }

    /// The marker of a parity panel.
    pub(super) fn dot(self, canvas: &mut Canvas, at: Pixel) {
        match self.hollow {
            true => canvas.outline(self.marker_corners(at, 4.2), self.color, 1.5),
            false => canvas.fill(self.marker_corners(at, 4.2), self.color),
        }
    }

    /// Wide enough to ring a solid marker at the same place.
    pub(super) fn hollow_marker(self, canvas: &mut Canvas, at: Pixel) {
        canvas.outline(self.marker_corners(at, 5.6), self.color, 1.5);
    }

    /// A hollow marker that shows on a bar of its own colour.
    pub(super) fn backed_marker(self, canvas: &mut Canvas, at: Pixel) {
        canvas.fill(self.marker_corners(at, 6.2), WHITE);
        canvas.outline(self.marker_corners(at, 4.4), self.color, 1.5);
    }

    /// Marks the hollow marker at `at` as disputed.
    pub(super) fn question_mark(self, canvas: &mut Canvas, (x, y): Pixel) {
        canvas.text("?", (x + 7.0, y - 6.0), Font { bold: true, ..TICK }, Anchor::Start);
    }

    pub(super) fn bar(self, canvas: &mut Canvas, area: Area) {
        canvas.fill(area.corners(), self.fill);
        self.stripes.iter().for_each(|stripe| stripe.draw(canvas, area));
        if !self.stripes.is_empty() || self.fill != self.color {
            canvas.outline(area.corners(), self.color, 1.0);
        }
    }

    /// Covers a bar's stripes where a value is to be written.
    pub(super) fn clear(self, canvas: &mut Canvas, area: Area) {
        if !self.stripes.is_empty() {
            canvas.fill(area.corners(), self.fill);
        }
    }

    /// The font for a value written on a bar.
    pub(super) fn font_on_bar(self) -> Font {
        font_on(self.fill)
    }

    fn marker_corners(self, (x, y): Pixel, size: f64) -> Vec<Pixel> {
        // Corners, rotation in turns, radius, and the radius of every second corner.
        let (corners, turn, outer, inner) = [
            (20, 0.0, 1.0, 1.0),
            (4, 0.125, 1.25, 1.25),
            (3, 0.0, 1.4, 1.4),
            (4, 0.0, 1.3, 1.3),
            (3, 0.5, 1.4, 1.4),
            (10, 0.0, 1.45, 0.7),
            (3, 0.25, 1.4, 1.4),
            (8, 0.125, 1.5, 0.62),
        ][self.marker % 8];
        let corner = |index: u32| {
            let (sine, cosine) = libm::sincos((f64::from(index) / f64::from(corners) + turn) * TAU);
            let radius = size * if index.is_multiple_of(2) { outer } else { inner };
            (x + radius * sine, y - radius * cosine)
        };
        (0..corners).map(corner).collect()
    }
}

impl Stripe {
    fn draw(self, canvas: &mut Canvas, area: Area) {
        let (spacing, width, height) = (7.0, area.width(), area.height());
        let length = if self == Self::Upright { width } else { width + height };
        for stripe in 1..(length / spacing).ceil() as usize {
            let reach = stripe as f64 * spacing;
            let (down, across) = (reach.min(height), reach.min(width));
            let ends = match self {
                Self::Rising => [(reach - down, down), (across, reach - across)],
                Self::Falling => [(width - reach + down, down), (width - across, reach - across)],
                Self::Upright => [(reach, 0.0), (reach, height)],
            };
            canvas.stroke(ends.map(|(x, y)| (area.left + x, area.top + y)).into(), WHITE, 1.2);
        }
    }
}

/// The font for a value written on a colour.
pub(super) fn font_on(RGBColor(red, green, blue): RGBColor) -> Font {
    let brightness = 0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue);
    Font { color: if brightness < 128.0 { WHITE } else { INK }, ..VALUE }
}

pub(super) fn error_bar(canvas: &mut Canvas, x: f64, (from, to): (f64, f64), color: RGBColor) {
    canvas.stroke(vec![(x, from), (x, to)], color, 1.1);
    for y in [from, to] {
        canvas.stroke(vec![(x - 3.5, y), (x + 3.5, y)], color, 1.1);
    }
}
