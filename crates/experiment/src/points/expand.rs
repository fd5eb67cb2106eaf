//! Crosses cases, the sweep and variants into points, and adds the ablations.

use std::collections::BTreeSet;
use std::sync::Arc;

use flushlab_measure::{InputError, Place};

use super::layers::{Layer, Resolver, Stack};
use super::{Point, Points};
use crate::definition::{Axis, Dimension, Experiment, Group, Selector};
use crate::input::{Assignment, Machines, REPEATS, Vocabulary};
use crate::limits;
use crate::options::Overrides;

/// What `--quick` sets where an experiment does not say.
const QUICK_BUDGET: (&str, &str) = ("run.budget", "20000");

pub(crate) fn expand(
    experiment: &Experiment,
    overrides: &Overrides,
    machines: &mut Machines<'_>,
    vocabulary: &Vocabulary,
) -> Result<Points, InputError> {
    let axes = axes(experiment, overrides);
    let combinations = count(experiment, &axes)?;
    let mut shared = layered(Layer::Base, &experiment.base);
    if overrides.quick {
        shared.extend(layered(Layer::Quick, &quick_settings(experiment, &axes, vocabulary)));
    }
    let mut expansion = Expansion {
        experiment,
        resolver: Resolver::new(experiment, machines, vocabulary, overrides.on),
        normal: Vec::new(),
        ablated: vec![Vec::new(); experiment.ablations.len()],
    };
    for case in &experiment.cases {
        for combination in 0..combinations {
            let coordinates = coordinates(combination, &axes);
            let mut stack = [shared.clone(), layered(Layer::Case, &case.settings)].concat();
            let swept = axes.iter().zip(&coordinates);
            stack.extend(swept.map(|((layer, axis), &at)| (*layer, axis.values[at].clone())));
            for variant in &experiment.variants {
                expansion.add(case, variant, &coordinates, &stack)?;
            }
        }
    }
    let mut list = expansion.finish(overrides)?;
    filter(&mut list, experiment, overrides)?;
    align(&mut list, vocabulary);
    Ok(Points { axes: axes.into_iter().map(|(_, axis)| axis.key.clone()).collect(), list })
}

struct Expansion<'a, 'm> {
    experiment: &'a Experiment,
    resolver: Resolver<'a, 'm>,
    normal: Vec<Point>,
    ablated: Vec<Vec<Point>>,
}

impl Expansion<'_, '_> {
    fn add(
        &mut self,
        case: &Group,
        variant: &Group,
        coordinates: &[usize],
        stack: &Stack,
    ) -> Result<(), InputError> {
        let stack = [stack.clone(), layered(Layer::Variant, &variant.settings)].concat();
        let (machine, assignments) = self.resolver.resolve(&stack)?;
        let point = Point {
            variant: variant.name.clone(),
            case: case.name.clone(),
            ablation: None,
            machine,
            coordinates: coordinates.to_vec(),
            assignments,
        };
        if self.experiment.exclude.iter().any(|selector| selector.allows(&point)) {
            return Ok(());
        }
        for (index, ablation) in self.experiment.ablations.iter().enumerate() {
            if ablation.selector.allows(&point) {
                let changes = layered(Layer::Ablation, &ablation.group.settings);
                let (machine, assignments) =
                    self.resolver.resolve(&[stack.clone(), changes].concat())?;
                let ablation = Some(ablation.group.name.clone());
                self.ablated[index].push(Point { ablation, machine, assignments, ..point.clone() });
            }
        }
        self.normal.push(point);
        if self.normal.len() + self.ablated.iter().map(Vec::len).sum::<usize>() > limits::POINTS {
            let cause =
                format!("with its ablations it passes the limit of {} points", limits::POINTS);
            return Err(self.experiment.place.error(cause));
        }
        Ok(())
    }

    fn finish(self, overrides: &Overrides) -> Result<Vec<Point>, InputError> {
        if self.normal.is_empty() {
            return Err(self.experiment.place.error("[[exclude]] drops every point"));
        }
        let mut ablations = self.experiment.ablations.iter().zip(&self.ablated);
        if let Some((ablation, _)) = ablations.find(|(_, points)| points.is_empty())
            && overrides.set.is_empty()
            && !overrides.quick
        {
            return Err(ablation.place.error("this ablation selects no point"));
        }
        Ok(self.normal.into_iter().chain(self.ablated.into_iter().flatten()).collect())
    }
}

/// Gives every point the same keys: a family's member that only some set has its default elsewhere.
fn align(points: &mut [Point], vocabulary: &Vocabulary) {
    let declared = vocabulary.keys().iter().filter(|key| !key.is_family()).count();
    let with_members = points.iter().filter(|point| point.assignments.len() > declared);
    let names: BTreeSet<_> = with_members.flat_map(|p| &p.assignments).map(|a| &a.key).collect();
    for key in Vec::from_iter(names.into_iter().filter_map(|name| vocabulary.find(name))) {
        let default = Arc::new(Assignment::new(key.name(), key.default().clone(), &Place::Nowhere));
        for Point { assignments, .. } in &mut *points {
            if let Err(at) = assignments.binary_search_by(|held| held.key.cmp(&default.key)) {
                assignments.insert(at, default.clone());
            }
        }
    }
}

fn layered(layer: Layer, settings: &[Arc<Assignment>]) -> Stack {
    settings.iter().map(|setting| (layer, setting.clone())).collect()
}

/// The file's sweep, in which `--set` replaces a key's values, and then the other `--set` keys.
fn axes<'a>(experiment: &'a Experiment, overrides: &'a Overrides) -> Vec<(Layer, &'a Axis)> {
    let mut axes: Vec<_> = experiment.sweep.iter().map(|axis| (Layer::Sweep, axis)).collect();
    for flag in &overrides.set {
        match axes.iter_mut().find(|(_, axis)| axis.key == flag.key) {
            Some(swept) => *swept = (Layer::Flag, flag),
            None => axes.push((Layer::Flag, flag)),
        }
    }
    axes
}

/// The sweep's combinations, counted before any is made.
fn count(experiment: &Experiment, axes: &[(Layer, &Axis)]) -> Result<usize, InputError> {
    let groups = experiment.cases.len() * experiment.variants.len();
    let total =
        axes.iter().map(|(_, axis)| axis.values.len() as f64).product::<f64>() * groups as f64;
    if total <= limits::POINTS as f64 {
        return Ok(total as usize / groups);
    }
    let longest =
        axes.iter().max_by_key(|(layer, axis)| (axis.values.len() > 1, *layer, axis.values.len()));
    let place = longest.map_or(&experiment.place, |(_, axis)| &axis.place);
    let cause = format!("the sweep has {total:.0} points, and the limit is {}", limits::POINTS);
    Err(place.error(cause).with_help("every combination is run; sweep fewer values"))
}

/// Counts with the last axis running fastest.
fn coordinates(mut combination: usize, axes: &[(Layer, &Axis)]) -> Vec<usize> {
    let mut coordinates = vec![0; axes.len()];
    for (coordinate, (_, axis)) in coordinates.iter_mut().zip(axes).rev() {
        *coordinate = combination % axis.values.len();
        combination /= axis.values.len();
    }
    coordinates
}

fn quick_settings(
    experiment: &Experiment,
    axes: &[(Layer, &Axis)],
    vocabulary: &Vocabulary,
) -> Vec<Arc<Assignment>> {
    let declared = experiment.quick.settings.as_ref();
    let defaults = [(REPEATS, "1")].into_iter().chain(declared.is_none().then_some(QUICK_BUDGET));
    let defaults = defaults.filter(|(key, _)| axes.iter().all(|(_, axis)| axis.key != *key));
    let defaults = defaults.filter_map(|(key, text)| {
        let value = vocabulary.find(key)?.parse(text).ok()?;
        Some(Arc::new(Assignment::new(key, value, &Place::named("--quick"))))
    });
    defaults.chain(declared.into_iter().flatten().cloned()).collect()
}

fn filter(
    points: &mut Vec<Point>,
    experiment: &Experiment,
    overrides: &Overrides,
) -> Result<(), InputError> {
    for condition in &overrides.only.0 {
        let selector = Selector(vec![condition.clone()]);
        let mut present: Vec<String> = Vec::new();
        for value in points.iter().map(|point| point.along(&condition.0).to_string()) {
            if present.len() < 20 && !present.contains(&value) {
                present.push(value);
            }
        }
        points.retain(|point| selector.allows(point));
        if points.is_empty() {
            let help = format!("the points have {}; --set runs other values", present.join(", "));
            return Err(InputError::new(format!("--only {selector}"), "no point has this value")
                .with_help(help));
        }
    }
    if overrides.quick {
        let (mut selector, place) = quick_selector(experiment);
        // What the user picked or set by hand stays as it is.
        selector.0.retain(|(dimension, _)| {
            !overrides.only.names(dimension)
                && overrides.set.iter().all(|axis| axis.key != dimension.name())
        });
        points.retain(|point| selector.allows(point));
        if points.is_empty() {
            return Err(place.error(format!("--quick runs only {selector}, which leaves no point")));
        }
    }
    Ok(())
}

/// `[quick]`'s own, or else the ends of each sweep.
fn quick_selector(experiment: &Experiment) -> (Selector, Place) {
    experiment.quick.only.clone().unwrap_or_else(|| {
        let ends = experiment.sweep.iter().map(|axis| {
            let ends = [axis.values.first(), axis.values.last()].into_iter().flatten();
            (Dimension::Key(axis.key.clone()), ends.map(|end| end.value.clone()).collect())
        });
        (Selector(ends.collect()), experiment.place.clone())
    })
}
