//! A point: one complete set of settings, and its place among the others.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use flushlab_settings::{Settings, Value};
use sha2::{Digest, Sha256};

use crate::definition::{Dimension, NO_ABLATION, Selector};
use crate::input::{Assignment, MACHINE, Machine, REPEATS};

#[derive(Clone, Debug)]
pub struct Point {
    pub variant: String,
    /// Empty in an experiment without cases.
    pub case: String,
    pub ablation: Option<String>,
    pub machine: Arc<Machine>,
    /// Which of its values each of [`Points::axes`] has.
    pub coordinates: Vec<usize>,
    /// Every key, sorted by name. Points share these, which keeps a large sweep small.
    pub assignments: Vec<Arc<Assignment>>,
}

/// Points in the order of their rows: by case, then by the sweep, then by variant; ablations last.
#[derive(Debug)]
pub struct Points {
    /// The keys that are swept, or given by `--set`.
    pub axes: Vec<String>,
    pub list: Vec<Point>,
}

impl Point {
    pub fn position(&self, key: &str) -> Option<usize> {
        self.assignments.binary_search_by(|assignment| assignment.key[..].cmp(key)).ok()
    }

    pub fn get(&self, key: &str) -> Option<&Arc<Assignment>> {
        self.position(key).map(|position| &self.assignments[position])
    }

    pub fn along(&self, dimension: &Dimension) -> Value {
        match dimension {
            Dimension::Variant => Value::Text(self.variant.clone()),
            Dimension::Case => Value::Text(self.case.clone()),
            Dimension::Ablation => {
                Value::Text(self.ablation.as_deref().unwrap_or(NO_ABLATION).into())
            }
            Dimension::Key(key) => match self.get(key) {
                Some(assignment) => assignment.value.clone(),
                // The member of a family that nobody has set.
                None => Value::Text(String::new()),
            },
        }
    }

    /// Its case and its values of the sweep. The points at one place are compared with each other.
    pub fn place(&self) -> (&str, &[usize]) {
        (&self.case, &self.coordinates)
    }

    fn on_axes(&self, axes: &[usize]) -> Vec<usize> {
        axes.iter().map(|&axis| self.coordinates[axis]).collect()
    }

    pub fn repeats(&self) -> u64 {
        match self.get(REPEATS).map(|assignment| &assignment.value) {
            Some(Value::Count(repeats)) => *repeats,
            _ => unreachable!("the vocabulary declares {REPEATS} as a count"),
        }
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        for assignment in &self.assignments {
            settings.insert(&assignment.key, assignment.value.clone());
        }
        settings
    }

    /// Equal for points that measure the same thing, however often they repeat it.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.fingerprint_without(&[])
    }

    pub(crate) fn fingerprint_without(&self, keys: &[&str]) -> [u8; 32] {
        let names =
            format!("{:?}", (&self.variant, &self.case, &self.ablation, &self.machine.name));
        self.digest(&names, |key| key != REPEATS && key != MACHINE && !keys.contains(&key))
    }

    /// A hash of `names` and of the keys that count.
    pub fn digest(&self, names: &str, counts: impl Fn(&str) -> bool) -> [u8; 32] {
        let mut text = names.to_owned();
        for assignment in self.assignments.iter().filter(|assignment| counts(&assignment.key)) {
            writeln!(text, "{}={}", assignment.key, assignment.value).expect("a string takes all");
            for file in assignment.value.as_files() {
                writeln!(text, "{:?}", file.text).expect("a string takes all");
            }
        }
        Sha256::digest(text).into()
    }
}

impl Points {
    /// The settings that are the same at every point.
    pub fn shared(&self) -> impl Iterator<Item = &Assignment> {
        let first = self.list[0].assignments.iter().enumerate();
        first
            .filter(|(at, first)| self.list.iter().all(|p| p.assignments[*at].value == first.value))
            .map(|(_, setting)| &**setting)
    }

    /// The indexes of the points that a selector selects.
    pub fn select(&self, selector: &Selector) -> Vec<usize> {
        (0..self.list.len()).filter(|&index| selector.selects(&self.list[index])).collect()
    }

    /// For each point, the one that differs from it only in being of the variant `baseline`.
    /// Where an ablation leaves that out, the normal point stands in.
    pub fn baselines(&self, baseline: &str) -> Vec<Option<usize>> {
        let own = self.list.iter().zip(0..).filter(|(point, _)| point.variant == baseline);
        let by_place: BTreeMap<_, usize> =
            own.map(|(p, index)| ((&p.case, &p.coordinates, p.ablation.as_ref()), index)).collect();
        let find = |point: &Point| {
            let within =
                |ablation| by_place.get(&(&point.case, &point.coordinates, ablation)).copied();
            within(point.ablation.as_ref()).or_else(|| within(None))
        };
        self.list.iter().map(find).collect()
    }

    /// Everything in which points can differ.
    pub fn dimensions(&self) -> Vec<Dimension> {
        let keys = self.axes.iter().cloned().map(Dimension::Key);
        let last = [Dimension::Variant, Dimension::Ablation];
        [Dimension::Case].into_iter().chain(keys).chain(last).collect()
    }

    /// Whether these points differ along a dimension.
    pub fn vary(&self, indexes: &[usize], dimension: &Dimension) -> bool {
        let mut values = indexes.iter().map(|&index| self.list[index].along(dimension));
        values.next().is_some_and(|first| values.any(|value| value != first))
    }

    /// Groups points that agree along `dimensions`, in order of first appearance.
    pub fn split(&self, members: &[usize], dimensions: &[Dimension]) -> Vec<Vec<usize>> {
        let (mut groups, mut numbers) = (Vec::new(), BTreeMap::new());
        for &index in members {
            let values = dimensions.iter().map(|d| self.list[index].along(d).to_string());
            let number = *numbers.entry(values.collect::<Vec<_>>()).or_insert(groups.len());
            if number == groups.len() {
                groups.push(Vec::new());
            }
            groups[number].push(index);
        }
        groups
    }

    /// Names a point in the words of `--only`.
    pub fn describe(&self, index: usize) -> String {
        let point = &self.list[index];
        let mut dimensions = self.dimensions();
        dimensions.retain(|dimension| match dimension {
            Dimension::Case => !point.case.is_empty(),
            Dimension::Ablation => point.ablation.is_some(),
            _ => true,
        });
        let words = dimensions.iter().map(|d| format!("{}={}", d.name(), point.along(d)));
        words.collect::<Vec<_>>().join(" ")
    }
}

/// Finds what a point is compared with: the points that differ from it only as a selector says.
pub struct Counterparts<'a> {
    points: &'a Points,
    selector: &'a Selector,
    /// The points that the selector allows, by their coordinates on the held axes.
    candidates: BTreeMap<Vec<usize>, Vec<usize>>,
    /// The axes that the selector leaves as they are.
    held: Vec<usize>,
    /// A key that is not swept can only differ through the variant or the case, so those may too.
    loose: bool,
}

impl<'a> Counterparts<'a> {
    pub fn new(points: &'a Points, selector: &'a Selector) -> Self {
        let is_held = |&axis: &usize| !selector.names(&Dimension::Key(points.axes[axis].clone()));
        let is_unswept = |d: &Dimension| matches!(d, Dimension::Key(k) if !points.axes.contains(k));
        let held: Vec<_> = (0..points.axes.len()).filter(is_held).collect();
        let mut candidates: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, point) in points.list.iter().enumerate().filter(|(_, p)| selector.allows(p)) {
            candidates.entry(point.on_axes(&held)).or_default().push(index);
        }
        Self {
            points,
            selector,
            candidates,
            held,
            loose: selector.0.iter().any(|(dimension, _)| is_unswept(dimension)),
        }
    }

    pub fn of(&self, index: usize) -> Vec<usize> {
        let point = &self.points.list[index];
        let distance =
            |&other: &usize| Some((self.distance(point, &self.points.list[other])?, other));
        let candidates = self.candidates.get(&point.on_axes(&self.held)).into_iter().flatten();
        let near: Vec<_> = candidates.filter_map(distance).collect();
        let least = near.iter().map(|(distance, _)| *distance).min();
        near.into_iter().filter(|(distance, _)| Some(*distance) == least).map(|(_, i)| i).collect()
    }

    /// In how many ways that the selector does not name two points differ, if they may.
    fn distance(&self, point: &Point, other: &Point) -> Option<usize> {
        let differences = [
            (Dimension::Variant, point.variant != other.variant, self.loose),
            (Dimension::Case, point.case != other.case, self.loose),
            // Where an ablation leaves the counterpart out, the normal point stands in.
            (Dimension::Ablation, point.ablation != other.ablation, other.ablation.is_none()),
        ];
        (differences.iter())
            .filter(|(dimension, differs, _)| *differs && !self.selector.names(dimension))
            .map(|(_, _, may)| may.then_some(1))
            .sum()
    }
}

impl Selector {
    /// Whether every condition holds.
    pub fn allows(&self, point: &Point) -> bool {
        self.0.iter().all(|(dimension, values)| {
            let held = point.along(dimension);
            values.iter().any(|value| value.is_written_as(&held))
        })
    }

    /// As [`Self::allows`], but an ablated point is selected only where an ablation is named.
    pub(crate) fn selects(&self, point: &Point) -> bool {
        (point.ablation.is_none() || self.names(&Dimension::Ablation)) && self.allows(point)
    }
}
