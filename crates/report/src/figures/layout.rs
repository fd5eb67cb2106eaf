//! What each dimension becomes in a figure: an axis, panels or series. No result plays a part.

use std::collections::BTreeSet;

use flushlab_charts::Kind;
use flushlab_experiment::{Dimension, FigureKind, FigureSpec, Points};

/// One figure.
#[derive(Clone)]
pub(crate) struct Layout {
    pub spec: FigureSpec,
    pub(super) selected: Vec<usize>,
    pub(super) kind: Kind,
    /// `None` puts the metrics side by side, or time along the axis.
    pub(super) x: Option<Dimension>,
    /// A heat map's rows.
    pub(super) y: Option<Dimension>,
    pub(super) panels: Vec<Dimension>,
    /// In a figure of waits, each series has a panel of stacks.
    pub(super) series: Vec<Dimension>,
    /// What tells this part of a split figure from the others.
    pub(super) part: Vec<Dimension>,
    /// Whether published wait profiles are drawn, and the other shares folded to match.
    pub(super) is_folded: bool,
    /// Whether it is drawn only if a checkpoint ran.
    pub(super) needs_checkpoints: bool,
    pub(super) note: Option<String>,
}

impl Layout {
    pub(super) fn new(points: &Points, spec: FigureSpec) -> Self {
        let selected = select(points, &spec);
        let selection = Selection { points, members: &selected };
        let mut free = points.dimensions();
        free.retain(|d| points.vary(&selected, d) && !spec.panels.iter().flatten().any(|p| p == d));
        free.retain(|dimension| Some(dimension) != spec.y.as_ref());
        let x = selection.x(&spec, &free);
        selection.take(&mut free, x.as_ref());
        let is_map = spec.kind == Some(FigureKind::HeatMap);
        let y = spec.y.clone().or_else(|| selection.best_axis(&free).filter(|_| is_map));
        selection.take(&mut free, y.as_ref());

        let mut panels = spec.panels.clone().unwrap_or_else(|| {
            let most = match spec.kind {
                Some(FigureKind::Series | FigureKind::Latency) => usize::MAX,
                Some(FigureKind::Parity) => 0,
                _ => 1,
            };
            free.iter().filter(|dimension| is_setting(dimension)).take(most).cloned().collect()
        });
        free.retain(|dimension| !panels.contains(dimension));
        match spec.kind {
            // A cell or a stack holds one point, and its panel says of which variant.
            Some(FigureKind::HeatMap | FigureKind::Stacked) => panels.append(&mut free),
            // A sweep's points are all markers of one series.
            Some(FigureKind::Parity) => free.retain(|dimension| !is_setting(dimension)),
            _ => {}
        }
        let is_shown = |d: &Dimension| x.iter().chain(&y).chain(&panels).any(|shown| shown == d);
        let names_variant = |d: &Dimension| *d != Dimension::Ablation && d.name() != super::INPUT;
        if is_map && !is_shown(&Dimension::Variant) {
            panels.push(Dimension::Variant);
        } else if !free.iter().any(names_variant) && x != Some(Dimension::Variant) {
            free.push(Dimension::Variant);
        }
        free.sort_by_key(|dimension| *dimension != Dimension::Variant);
        let is_numeric = x.as_ref().is_some_and(|x| selection.is_numeric(x));
        let kind = match spec.kind {
            Some(FigureKind::Bars) => Kind::Bars,
            Some(FigureKind::Lines) => Kind::Lines,
            _ if is_numeric || spec.x_metric.is_some() => Kind::Lines,
            _ => Kind::Bars,
        };
        let (series, part, note) = (free, Vec::new(), None);
        let (is_folded, needs_checkpoints) = (false, false);
        Self {
            spec,
            selected,
            kind,
            x,
            y,
            panels,
            series,
            part,
            is_folded,
            needs_checkpoints,
            note,
        }
    }
}

/// The points of a figure. A variant or an input divided by itself would be a flat line at 1.
fn select(points: &Points, spec: &FigureSpec) -> Vec<usize> {
    let mut selected = points.select(&spec.selector);
    if let Some(reference) = &spec.relative_to
        && matches!(spec.kind, Some(FigureKind::Ratio | FigureKind::HeatMap))
        && reference.0.iter().all(|(dimension, _)| !is_setting(dimension))
    {
        selected.retain(|&index| !reference.allows(&points.list[index]));
    }
    selected
}

/// Whether it says where a point stands, rather than what is compared there.
fn is_setting(dimension: &Dimension) -> bool {
    matches!(dimension, Dimension::Case | Dimension::Key(_)) && dimension.name() != super::INPUT
}

struct Selection<'a> {
    points: &'a Points,
    members: &'a [usize],
}

impl Selection<'_> {
    fn x(&self, spec: &FigureSpec, free: &[Dimension]) -> Option<Dimension> {
        match spec.kind {
            Some(FigureKind::Series | FigureKind::Latency | FigureKind::Parity) => None,
            Some(FigureKind::Bars) if spec.metrics.len() > 1 => spec.x.clone(),
            _ => spec.x.clone().or_else(|| self.best_axis(free)).or(Some(Dimension::Variant)),
        }
    }

    /// The numeric dimension with the most values, or else the first.
    fn best_axis(&self, free: &[Dimension]) -> Option<Dimension> {
        let free = || free.iter().filter(|dimension| dimension.name() != super::INPUT);
        let longest = free().filter(|d| self.is_numeric(d)).max_by_key(|d| self.distinct(d));
        longest.or(free().next()).cloned()
    }

    /// Takes an axis out of `free`. Where the cases set its key, they are that axis already.
    fn take(&self, free: &mut Vec<Dimension>, axis: Option<&Dimension>) {
        free.retain(|dimension| Some(dimension) != axis);
        if let Some(axis @ Dimension::Key(key)) = axis
            && !self.points.axes.contains(key)
            && self.distinct(axis) == self.distinct(&Dimension::Case)
        {
            free.retain(|dimension| *dimension != Dimension::Case);
        }
    }

    fn is_numeric(&self, dimension: &Dimension) -> bool {
        self.members.iter().all(|&i| self.points.list[i].along(dimension).as_number().is_some())
    }

    fn distinct(&self, dimension: &Dimension) -> usize {
        let values = self.members.iter().map(|&i| self.points.list[i].along(dimension).to_string());
        BTreeSet::from_iter(values).len()
    }
}
