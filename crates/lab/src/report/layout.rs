//! Which figures a study gets, and what each dimension becomes in them. No result plays a part.

use std::collections::BTreeSet;

use flushlab_charts::Kind;

use crate::experiment::{Dimension, FigureKind, FigureSpec};
use crate::plan::Points;
use crate::{Study, metrics};

/// The most parts into which one figure is split.
const PARTS: usize = 16;
/// The most stacks of metrics over time that stand side by side.
const STACKS: usize = 3;
/// The most lines in a panel of the figure over time that nobody asked for.
const LINES: usize = 6;

/// One figure.
#[derive(Clone)]
pub(crate) struct Layout {
    pub spec: FigureSpec,
    pub(super) selected: Vec<usize>,
    pub(super) kind: Kind,
    /// `None` puts the metrics side by side, or time along the axis.
    pub(super) x: Option<Dimension>,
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

impl Study {
    /// The figures that it asks for, or else one for each of its metrics; and throughput's spread,
    /// the waits and the run over time, unless those are among them.
    pub(crate) fn layouts(&self) -> Vec<Layout> {
        let mut specs = self.experiment.figures.clone();
        if specs.is_empty() {
            specs.extend(self.experiment.metrics.iter().map(|m| FigureSpec::of_metric(m)));
        }
        if specs.iter().flat_map(|spec| &spec.metrics).all(|metric| metric != metrics::SPREAD) {
            specs.push(FigureSpec::of_metric(metrics::SPREAD));
        }
        if specs.iter().all(|spec| spec.kind != Some(FigureKind::Waits)) {
            specs.push(FigureSpec::of_waits());
        }
        if specs.iter().all(|spec| spec.kind != Some(FigureKind::Series)) {
            specs.push(FigureSpec::of_series());
        }
        let mut layouts = Vec::new();
        for layout in specs.into_iter().map(|spec| Layout::new(&self.points, spec)) {
            match layout.spec.kind {
                Some(FigureKind::Waits) => layouts.extend(self.split_waits(layout)),
                Some(FigureKind::Series) => layouts.extend(self.split_series(layout)),
                _ => layouts.push(layout),
            }
        }
        make_names_distinct(&mut layouts);
        layouts
    }

    /// A figure for each combination of what is neither x, a variant, an ablation nor a panel.
    fn split_waits(&self, mut whole: Layout) -> Vec<Layout> {
        let dimensions = [whole.series.clone(), std::mem::take(&mut whole.panels)].concat();
        let is_asked = |d: &Dimension| whole.spec.panels.iter().flatten().any(|panel| panel == d);
        (whole.series, whole.part) = dimensions
            .into_iter()
            .partition(|d| matches!(d, Dimension::Variant | Dimension::Ablation) || is_asked(d));
        let mut layouts = Vec::new();
        for mut layout in self.parts(whole, "waits.csv") {
            // Folding hides what only the simulator can tell, so that gets a figure too.
            if layout.selected.iter().any(|&index| self.profile(index).is_some()) {
                layouts.push(Layout { is_folded: true, ..layout.clone() });
                layout.spec.extend_name("unfolded");
            }
            layouts.push(layout);
        }
        layouts
    }

    /// Stacks that don't fit side by side get a figure each. Unasked, only the last of those is
    /// drawn, and only if it has checkpoints to show.
    fn split_series(&self, mut whole: Layout) -> Vec<Layout> {
        let mut stacks = self.points.split(&whole.selected, &whole.panels);
        if whole.spec.is_default && stacks.iter().any(|stack| stack.len() > LINES) {
            whole.needs_checkpoints = true;
        }
        if stacks.len() <= STACKS || whole.spec.metrics.len() == 1 {
            return vec![whole];
        }
        whole.part = std::mem::take(&mut whole.panels);
        if !whole.spec.is_default {
            return self.parts(whole, "series.csv");
        }
        whole.note = Some(format!(
            "This is the last of {} combinations; series.csv has all, and a `series` figure draws them.",
            stacks.len()
        ));
        vec![Layout {
            selected: stacks.pop().unwrap_or_default(),
            needs_checkpoints: true,
            ..whole
        }]
    }

    /// A figure for each value of `whole.part`. `table` is where the rest are, if there are too many.
    fn parts(&self, mut whole: Layout, table: &str) -> Vec<Layout> {
        let parts = self.points.split(&std::mem::take(&mut whole.selected), &whole.part);
        whole.note = (parts.len() > PARTS).then(|| {
            format!(
                "Only the first {PARTS} of {} such figures are drawn; {table} has all.",
                parts.len()
            )
        });
        let part = |selected| {
            let mut layout = Layout { selected, ..whole.clone() };
            let first = &self.points.list[layout.selected[0]];
            for dimension in &whole.part {
                layout.spec.extend_name(&first.along(dimension).to_string());
            }
            layout
        };
        parts.into_iter().take(PARTS).map(part).collect()
    }
}

/// Numbers the names that are taken, even on a filesystem that ignores letter case.
fn make_names_distinct(layouts: &mut [Layout]) {
    let mut taken = BTreeSet::new();
    for spec in layouts.iter_mut().map(|layout| &mut layout.spec) {
        let (stem, mut number) = (spec.name.clone(), 1);
        while !taken.insert(spec.name.to_ascii_lowercase()) {
            number += 1;
            spec.name = format!("{stem}-{number}");
        }
    }
}

impl Layout {
    fn new(points: &Points, spec: FigureSpec) -> Self {
        let selected = points.select(&spec.selector);
        let mut free = points.dimensions();
        free.retain(|d| points.vary(&selected, d) && !spec.panels.iter().flatten().any(|p| p == d));
        let is_numeric =
            |d: &Dimension| selected.iter().all(|&i| points.list[i].along(d).as_number().is_some());
        let distinct = |d: &Dimension| {
            BTreeSet::from_iter(selected.iter().map(|&i| points.list[i].along(d).to_string())).len()
        };
        let is_series = spec.kind == Some(FigureKind::Series);
        let x = spec.x.clone().or_else(|| {
            let longest = free.iter().filter(|d| is_numeric(d)).max_by_key(|d| distinct(d));
            let has_bars_of_metrics = spec.kind == Some(FigureKind::Bars) && spec.metrics.len() > 1;
            (!has_bars_of_metrics)
                .then(|| longest.or(free.first()).unwrap_or(&Dimension::Variant).clone())
        });
        let x = x.filter(|_| !is_series);
        let kind = match spec.kind {
            Some(FigureKind::Lines) => Kind::Lines,
            None if spec.x_metric.is_some() => Kind::Lines,
            Some(FigureKind::Series) => Kind::TimeSeries,
            None | Some(FigureKind::Waits) if x.as_ref().is_some_and(is_numeric) => Kind::Lines,
            _ => Kind::Bars,
        };
        free.retain(|dimension| Some(dimension) != x.as_ref());
        // Where the cases set the x key, they are the axis already.
        if let Some(x @ Dimension::Key(key)) = &x
            && !points.axes.contains(key)
            && distinct(x) == distinct(&Dimension::Case)
        {
            free.retain(|dimension| *dimension != Dimension::Case);
        }
        let panels = spec.panels.clone().unwrap_or_else(|| {
            free.iter()
                .filter(|d| matches!(d, Dimension::Case | Dimension::Key(_)))
                .take(if is_series { usize::MAX } else { 1 })
                .cloned()
                .collect()
        });
        free.retain(|dimension| !panels.contains(dimension));
        if free.iter().all(|d| *d == Dimension::Ablation) && x != Some(Dimension::Variant) {
            free.push(Dimension::Variant);
        }
        free.sort_by_key(|dimension| *dimension != Dimension::Variant);
        let (part, is_folded, note) = (Vec::new(), false, None);
        Self {
            spec,
            selected,
            kind,
            x,
            panels,
            series: free,
            part,
            is_folded,
            needs_checkpoints: false,
            note,
        }
    }
}
