//! `results.json`: everything about a run, including what it takes to run it again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flushlab_analysis::{Accuracy, Judgement};
use flushlab_experiment::{Assignment, Machine, Request};
use flushlab_measure::{FORMAT, Record, plain, pretty};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::report::Report;

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    #[serde(flatten)]
    record: &'a Record,
    assumptions: &'a [String],
    claims: &'a [Judgement],
    accuracy: &'a [Accuracy],
    machines: Vec<Json>,
    request: &'a Request,
    inputs: &'a BTreeMap<String, String>,
}

impl Report {
    /// The text of `results.json`.
    pub fn to_json(&self) -> String {
        let study = &self.plan.study;
        pretty(&Document {
            format: FORMAT,
            record: &self.to_record(),
            assumptions: &study.experiment.assumptions,
            claims: &self.judgements,
            accuracy: &self.accuracy,
            machines: self.machine_records(),
            request: &study.request,
            inputs: &study.inputs,
        })
    }

    fn machine_records(&self) -> Vec<Json> {
        let constant = |constant: &&Assignment| {
            let Assignment { key, value, provenance, note, .. } = constant;
            json!({ "key": key, "value": plain(value), "provenance": provenance, "note": note })
        };
        (self.machines().iter())
            .map(|(machine, constants)| {
                let constants: Vec<_> = constants.iter().map(constant).collect();
                json!({
                    "name": machine.name,
                    "title": machine.title,
                    "description": machine.description,
                    "constants": constants,
                })
            })
            .collect()
    }

    /// Each machine, with every value that a `hardware.*` key has at one of its normal points.
    pub(crate) fn machines(&self) -> Vec<(&Machine, Vec<&Assignment>)> {
        let mut machines = BTreeMap::new();
        let (mut seen, mut previous) = (BTreeSet::new(), BTreeMap::new());
        let points = &self.plan.study.points.list;
        let has_normal = points.iter().any(|point| point.ablation.is_none());
        for point in points.iter().filter(|point| point.ablation.is_none() || !has_normal) {
            let name = &point.machine.name;
            let (_, constants) = machines.entry(name).or_insert((&*point.machine, Vec::new()));
            // Points share nearly all their settings, so only what changed is looked at.
            let before = previous.insert(name, &point.assignments);
            let is_new = |(at, a): &(usize, &Arc<Assignment>)| {
                before.and_then(|all| all.get(*at)).is_none_or(|old| !Arc::ptr_eq(old, a))
            };
            let changed = point.assignments.iter().enumerate().filter(is_new).map(|(_, a)| a);
            let hardware = changed.filter(|a| a.key.starts_with("hardware."));
            let fresh = hardware.filter(|a| seen.insert((name, &a.key, a.value.to_string())));
            constants.extend(fresh.map(|constant| &**constant));
        }
        for (_, constants) in machines.values_mut() {
            constants.sort_by_key(|constant| &constant.key);
        }
        machines.into_values().collect()
    }
}
