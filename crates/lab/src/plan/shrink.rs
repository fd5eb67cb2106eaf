//! One shrink for all the points that leave it to `auto`, since tables and figures compare them.

use std::collections::BTreeMap;

use flushlab_experiment::{Point, Points};
use flushlab_measure::{Prepared, Target, metrics};
use flushlab_settings::{Settings, Value};

use super::Study;

pub const SHRINK: &str = "run.shrink";
pub(super) const PRECISION: &str = "run.precision";
/// Points that differ in these ask for different shrinks, so each value has its own.
const AIMS: [&str; 2] = ["run.budget", "run.real_time"];
/// Shrinking keeps means, but not these.
const DETAILS: [&str; 5] =
    ["tps_cv", "tps_min", "latency_p999_ms", "latency_max_ms", "data_device_write_cv"];
/// An experiment that asks for one of those may take this many times its budget, and this much memory.
const BUDGETS_FOR_DETAIL: u64 = 16;
const MEMORY_FOR_DETAIL: u64 = 8 << 30;

/// The shrink that each group of points shares.
pub struct SharedShrinks {
    groups: BTreeMap<Vec<String>, Group>,
    needs_detail: bool,
}

struct Group {
    /// The strongest that any point has chosen for itself.
    wanted: u64,
    /// The strongest that is faithful at every point, and the first point that allows no more.
    allowed: u64,
    limiting: String,
}

impl SharedShrinks {
    /// Before any of the study's points has been added.
    pub fn new(study: &Study) -> Self {
        Self { groups: BTreeMap::new(), needs_detail: needs_detail(study) }
    }

    /// Takes in those of `points` that the target accepts.
    pub fn add_all(&mut self, points: &Points, target: &dyn Target) {
        for (index, point) in points.list.iter().enumerate().filter(|(_, point)| is_auto(point)) {
            if let Ok(own) = target.prepare(&point.settings()) {
                self.add(points, index, &own);
            }
        }
    }

    /// Takes in how a point would run on its own.
    pub(crate) fn add(&mut self, points: &Points, index: usize, own: &Prepared) {
        let Some(allowed) = own.strongest_shrink else { return };
        let affordable = (MEMORY_FOR_DETAIL / own.memory.max(1)).clamp(1, BUDGETS_FOR_DETAIL);
        let extra_budgets = if self.needs_detail { 1 << affordable.ilog2() } else { 1 };
        let unlimited = Group { wanted: 1, allowed: u64::MAX, limiting: String::new() };
        let group = self.groups.entry(aims(&points.list[index])).or_insert(unlimited);
        group.wanted = group.wanted.max(own.shrink / extra_budgets);
        if allowed < group.allowed {
            group.allowed = allowed;
            group.limiting = points.describe(index);
        }
    }

    /// The shrink of a point, if it leaves that to `auto`.
    pub fn of(&self, point: &Point) -> Option<u64> {
        self.group(point).map(|group| group.wanted.min(group.allowed))
    }

    /// The point that keeps this one's shrink from being stronger.
    pub(crate) fn limiting(&self, point: &Point) -> Option<&str> {
        self.group(point).map(|group| &group.limiting[..])
    }

    fn group(&self, point: &Point) -> Option<&Group> {
        self.groups.get(&aims(point)).filter(|_| is_auto(point))
    }
}

/// Whether the experiment asks for a figure that only a long run has.
fn needs_detail(study: &Study) -> bool {
    let experiment = &study.experiment;
    let in_figures = experiment.figures.iter().flat_map(|figure| &figure.metrics);
    let in_claims = experiment.claims.iter().map(|claim| &claim.metric);
    let mut asked = experiment.metrics.iter().chain(in_figures).chain(in_claims);
    let is_detail = |name: &String| DETAILS.contains(&metrics::ratio_of(name).unwrap_or(name));
    !study.request.quick && asked.any(is_detail)
}

/// The settings that a point of the study runs with, at the `shrink` that was chosen for it.
pub fn settings_of(study: &Study, point: &Point, shrink: Option<u64>) -> Settings {
    let mut settings = pinned(point.settings(), shrink);
    if let Some(precision) = settings.get(PRECISION) {
        settings.insert(PRECISION, resolved(study, PRECISION, precision));
    }
    settings
}

/// What a key's value comes to in this study. One that needs detail lets no run end early.
pub(crate) fn resolved(study: &Study, key: &str, value: &Value) -> Value {
    let runs_to_end = key == PRECISION && *value == Value::Auto && needs_detail(study);
    if runs_to_end { Value::Number(0.0) } else { value.clone() }
}

fn is_auto(point: &Point) -> bool {
    point.get(SHRINK).is_some_and(|shrink| shrink.value == Value::Auto)
}

fn aims(point: &Point) -> Vec<String> {
    AIMS.iter().filter_map(|key| Some(point.get(key)?.value.to_string())).collect()
}

/// Puts the `shrink` that was chosen for a point in the place of `auto`.
pub fn pinned(mut settings: Settings, shrink: Option<u64>) -> Settings {
    if let Some(shrink) = shrink.filter(|_| settings.get(SHRINK) == Some(&Value::Auto)) {
        settings.insert(SHRINK, Value::Count(shrink));
    }
    settings
}
