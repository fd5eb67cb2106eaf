//! Finds the keys that an experiment or its flags set, and that have no effect where they are set.
//!
//! Machine, processor and device files, fits and `[quick]` are not looked at: they describe more than one run needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use flushlab_settings::{Condition, Key};

use super::{Point, Points};
use crate::definition::{Dimension, Experiment, Group};
use crate::input::{Assignment, Vocabulary};

/// A key that applies at none of the points for which it is set.
#[derive(Debug)]
pub(super) struct IdleKey {
    pub setting: Arc<Assignment>,
    /// The variant, case or ablation that sets it.
    pub group: Option<(Dimension, String)>,
    /// Whether rows are to be compared by it, so that they would read as "it makes no difference".
    pub is_compared: bool,
    /// The part of its condition that those points lack.
    pub needs: Condition,
}

impl IdleKey {
    /// Whether both are about one setting, though perhaps among different points.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.setting.key == other.setting.key && self.group == other.group
    }
}

/// An experiment's points, as they would run on any of some platforms.
pub(super) struct Survey<'a> {
    pub experiment: &'a Experiment,
    pub vocabulary: &'a Vocabulary,
    pub points: &'a Points,
    pub platforms: &'a [&'a str],
}

impl Survey<'_> {
    pub(super) fn idle_keys(&self) -> Vec<IdleKey> {
        let Experiment { cases, variants, ablations, base, .. } = self.experiment;
        let axes = (0..self.points.axes.len()).filter_map(|axis| self.on_axis(axis));
        let mut idle: Vec<_> = axes.collect();
        idle.extend(self.in_groups(Dimension::Variant, variants));
        idle.extend(self.in_groups(Dimension::Case, cases));
        idle.extend(self.in_groups(Dimension::Ablation, ablations.iter().map(|a| &a.group)));
        let in_force = |setting: &&Arc<_>| self.points.list.iter().any(|p| has(p, setting));
        idle.extend(base.iter().filter(in_force).filter_map(|s| self.among(s, &self.all())));
        // A baseline that spells the default out is not the one to blame.
        idle.sort_by_key(|idle| idle.group.is_some() && self.is_default(&idle.setting));
        idle
    }

    fn on_axis(&self, axis: usize) -> Option<IdleKey> {
        let first = &self.points.list[0];
        let idle = self.among(first.get(&self.points.axes[axis])?, &self.all())?;
        let differs = |point: &Point| point.coordinates[axis] != first.coordinates[axis];
        Some(IdleKey { is_compared: self.points.list.iter().any(differs), ..idle })
    }

    fn in_groups<'g>(
        &self,
        dimension: Dimension,
        groups: impl IntoIterator<Item = &'g Group>,
    ) -> Vec<IdleKey> {
        let mut by_group: BTreeMap<String, Vec<&Point>> = BTreeMap::new();
        for point in &self.points.list {
            by_group.entry(point.along(&dimension).to_string()).or_default().push(point);
        }
        let mut idle = Vec::new();
        for group in groups {
            let Some(members) = by_group.get(&group.name) else { continue };
            for setting in &group.settings {
                let found = self.in_group(setting, members, &dimension);
                let group = Some((dimension.clone(), group.name.clone()));
                idle.extend(found.map(|found| IdleKey { group, ..found }));
            }
        }
        idle
    }

    fn in_group(
        &self,
        setting: &Arc<Assignment>,
        members: &[&Point],
        dimension: &Dimension,
    ) -> Option<IdleKey> {
        let own: Vec<_> = members.iter().copied().filter(|point| has(point, setting)).collect();
        let first = own.first()?;
        let idle = self.among(setting, &own)?;
        let differs = |point: &&Point| {
            point.along(dimension) != first.along(dimension)
                && point.get(&setting.key).is_some_and(|other| other.value != setting.value)
        };
        let mut others = self.points.list.iter().filter(differs);
        if self.among(setting, &self.all()).is_some() && !self.describes_strategy(setting, first) {
            return Some(IdleKey { is_compared: others.next().is_some(), ..idle });
        }
        // It applies in another group, or belongs to the strategy that this one chooses. That is
        // harmless while something else tells this group apart.
        let own: BTreeMap<_, _> = own.iter().map(|&p| (beside(p, dimension), p)).collect();
        let is_compared = others.any(|other| {
            own.get(&beside(other, dimension)).is_some_and(|point| self.run_alike(point, other))
        });
        (is_compared || !self.is_default(setting)).then_some(IdleKey { is_compared, ..idle })
    }

    /// The setting as an idle one, if its key applies at none of these points.
    fn among(&self, setting: &Arc<Assignment>, points: &[&Point]) -> Option<IdleKey> {
        let condition = self.key(setting).condition();
        let is_unmet = |part: &&Condition| !points.iter().any(|point| self.holds(part, point));
        if !is_unmet(&condition) {
            return None;
        }
        let unmet = condition.parts().iter().filter(is_unmet).cloned();
        let needs = unmet.reduce(|all, part| all & part).unwrap_or_else(|| condition.clone());
        Some(IdleKey { setting: setting.clone(), group: None, is_compared: false, needs })
    }

    /// Whether the key is one of the own keys of a strategy that the point chooses.
    fn describes_strategy(&self, setting: &Assignment, point: &Point) -> bool {
        let mut parts = self.key(setting).condition().parts().iter();
        parts.any(|part| matches!(part, Condition::Chooses(..)) && self.holds(part, point))
    }

    /// Whether two points differ only in keys that apply at neither.
    fn run_alike(&self, one: &Point, other: &Point) -> bool {
        one.assignments.iter().zip(&other.assignments).all(|(its, others)| {
            let applies = |point| self.holds(self.key(its).condition(), point);
            its.value == others.value || !(applies(one) || applies(other))
        })
    }

    fn holds(&self, condition: &Condition, point: &Point) -> bool {
        let value_of = |key: &str| point.get(key).map(|setting| &setting.value);
        self.platforms.iter().any(|platform| condition.holds(platform, &value_of))
    }

    fn is_default(&self, setting: &Assignment) -> bool {
        setting.value == *self.key(setting).default()
    }

    fn key(&self, setting: &Assignment) -> &Key {
        self.vocabulary.find(&setting.key).expect("checked when it was read")
    }

    fn all(&self) -> Vec<&Point> {
        self.points.list.iter().collect()
    }
}

/// Whether the point has its value from this very setting, and not from one that overrides it.
fn has(point: &Point, setting: &Arc<Assignment>) -> bool {
    point.get(&setting.key).is_some_and(|held| Arc::ptr_eq(held, setting))
}

/// Where a point lies in every way but one.
fn beside<'a>(point: &'a Point, dimension: &Dimension) -> (Vec<String>, &'a [usize]) {
    let groups = [Dimension::Variant, Dimension::Case, Dimension::Ablation];
    let others = groups.iter().filter(|other| *other != dimension);
    (others.map(|other| point.along(other).to_string()).collect(), &point.coordinates)
}
