//! Which figures a study gets, and how those that would hold too much are split.

use flushlab_experiment::{
    Dimension, FigureKind, FigureSpec, FileNames, NO_ABLATION, Points, Study,
};
use flushlab_measure::metrics;

use super::layout::Layout;

/// The most parts into which one figure is split.
const PARTS: usize = 16;
/// The most stacks of metrics over time that stand side by side.
const STACKS: usize = 3;
/// The most lines in a panel of the figure over time that nobody asked for.
const LINES: usize = 6;

pub(crate) fn layouts(study: &Study) -> Vec<Layout> {
    let specs = with_defaults(study.experiment.figures.clone(), &study.experiment.metrics);
    let has_profile = &|index| study.profile(index).is_some();
    Planner { points: &study.points, has_profile }.layouts(specs)
}

/// The figures that were asked for, or else one for each metric; and throughput's spread, the
/// waits and the run over time, unless those are among them.
pub(crate) fn with_defaults(mut specs: Vec<FigureSpec>, metrics: &[String]) -> Vec<FigureSpec> {
    if specs.is_empty() {
        specs.extend(metrics.iter().map(|metric| FigureSpec::of_metric(metric)));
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
    specs
}

/// Turns what is asked for into figures.
pub(crate) struct Planner<'a> {
    pub points: &'a Points,
    /// Whether a wait profile was published for a point.
    pub has_profile: &'a dyn Fn(usize) -> bool,
}

impl Planner<'_> {
    pub(crate) fn layouts(&self, specs: Vec<FigureSpec>) -> Vec<Layout> {
        let mut layouts = Vec::new();
        let specs = specs.into_iter().filter(|spec| !self.lacks_ablations_of(spec));
        for layout in specs.map(|spec| Layout::new(self.points, spec)) {
            match layout.spec.kind {
                Some(FigureKind::Waits) => layouts.extend(self.split_waits(layout)),
                Some(FigureKind::Series) => layouts.extend(self.split_series(layout)),
                _ => layouts.push(layout),
            }
        }
        let mut names = FileNames::default();
        for spec in layouts.iter_mut().map(|layout| &mut layout.spec) {
            spec.name = names.take(&spec.name);
        }
        layouts
    }

    /// A figure about an ablation that was not run would have a title that nothing in it bears out.
    fn lacks_ablations_of(&self, spec: &FigureSpec) -> bool {
        let conditions = spec.selector.0.iter().filter(|(on, _)| *on == Dimension::Ablation);
        let mut named = conditions.flat_map(|(_, names)| names);
        let is_ablated = |&index: &usize| self.points.list[index].ablation.is_some();
        named.any(|name| name.as_text() != Some(NO_ABLATION))
            && !self.points.select(&spec.selector).iter().any(is_ablated)
    }

    /// A figure for each combination of what is neither x, a variant, an ablation nor a panel.
    fn split_waits(&self, mut whole: Layout) -> Vec<Layout> {
        let dimensions = [whole.series.clone(), std::mem::take(&mut whole.panels)].concat();
        let is_asked = |d: &Dimension| whole.spec.panels.iter().flatten().any(|panel| panel == d);
        (whole.series, whole.part) = dimensions.into_iter().partition(|d| {
            matches!(d, Dimension::Variant | Dimension::Ablation)
                || d.name() == super::INPUT
                || is_asked(d)
        });
        let mut layouts = Vec::new();
        for mut layout in self.parts(whole) {
            // Folding hides what only the simulator can tell, so that gets a figure too.
            if layout.selected.iter().any(|&index| (self.has_profile)(index)) {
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
            return self.parts(whole);
        }
        whole.note = Some(format!("This is the last of {} combinations.", stacks.len()));
        vec![Layout {
            selected: stacks.pop().unwrap_or_default(),
            needs_checkpoints: true,
            ..whole
        }]
    }

    /// A figure for each value of `whole.part`.
    fn parts(&self, mut whole: Layout) -> Vec<Layout> {
        let parts = self.points.split(&std::mem::take(&mut whole.selected), &whole.part);
        whole.note = (parts.len() > PARTS)
            .then(|| format!("Only the first {PARTS} of {} such figures are drawn.", parts.len()));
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
