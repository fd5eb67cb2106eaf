//! `[[sets]]`: which of an experiment's published rows are scored, and which of them the fit takes.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::{BUNDLED, InputError, Place, metrics};

use super::{Common, count};
use crate::definition::{Dimension, Names, Selector, list};
use crate::input::{Fields, FileKind, Files, Node};
use crate::study::Study;

pub(super) const FIELDS: &[&str] = &[
    "experiment",
    "where",
    "leave_out",
    "ratios_only",
    "ratios_within",
    "sample",
    "sample_where",
    "set",
];

#[derive(Debug)]
pub struct CorpusSet {
    pub place: Place,
    pub study: Study,
    /// Whether its source supports no absolute figure.
    pub ratios_only: bool,
    /// Empty only where `--quick` leaves none.
    pub rows: Vec<CorpusRow>,
}

/// One published throughput.
#[derive(Clone, Debug)]
pub struct CorpusRow {
    /// An index into the study's points to run.
    pub point: usize,
    /// The physical machine, which several machine files may describe.
    pub machine: String,
    pub load: String,
    pub published: f64,
    /// Ratios are taken between the rows of a set that have the same number here.
    pub group: usize,
    /// Whether the shared fit runs it.
    pub is_sampled: bool,
}

/// A published throughput. One that is a ratio to the baseline names that point as its unit.
struct Figure {
    value: f64,
    unit: Option<usize>,
}

impl CorpusSet {
    pub(super) fn read(node: &Node, common: &Common<'_>) -> Result<Self, InputError> {
        let fields = node.fields("a set", FIELDS)?;
        let study = open_study(fields.require("experiment")?, common)?;
        let names = study.experiment.names(common.library.vocabulary());
        let ratios_only = fields.read("ratios_only", Node::boolean)?.unwrap_or(false);
        let mut set = Self { place: node.place.clone(), study, ratios_only, rows: Vec::new() };
        set.rows = set.read_rows(fields, &names, common)?;
        if set.rows.is_empty() && !common.options.quick {
            return Err(node.place.error("this set has no point with a published tps"));
        }
        let size = fields.read("sample", count)?.unwrap_or(common.sample);
        let eligible = set.selector(fields.get("sample_where"), &names)?;
        set.draw_sample(size, &eligible);
        if let Some(node) = fields.get("set") {
            set.apply_settings(node, &names)?;
        }
        Ok(set)
    }

    fn read_rows(
        &self,
        fields: Fields<'_>,
        names: &Names<'_>,
        common: &Common<'_>,
    ) -> Result<Vec<CorpusRow>, InputError> {
        let scope = self.selector(fields.get("where"), names)?;
        let left_out = list(fields, "leave_out", |node| self.selector(Some(node), names))?;
        let dimension = |node: &Node| Dimension::read(node.text()?, &node.place, names);
        let within = list(fields, "ratios_within", dimension)?;
        let figures = self.figures();
        let (mut rows, mut groups) = (Vec::new(), BTreeMap::new());
        for (index, own) in self.study.own.iter().enumerate() {
            let Some((own, figure)) = own.and_then(|own| figures.get_key_value(&own)) else {
                continue;
            };
            let point = &self.study.whole.list[*own];
            let is_left_out = self.study.evidence.is_fitted(*own)
                || left_out.iter().any(|selector| selector.allows(point));
            if is_left_out || !scope.selects(point) {
                continue;
            }
            let Some(load) = common.loads.iter().find(|load| load.selector.allows(point)) else {
                let point = self.study.whole.describe(*own);
                return Err(self.place.error(format!("no entry of [loads] selects {point}")));
            };
            let machine = common.machine_of(point);
            let along = Vec::from_iter(within.iter().map(|d| point.along(d).to_string()));
            let next = groups.len();
            rows.push(CorpusRow {
                point: index,
                machine: machine.clone(),
                load: load.name.clone(),
                published: figure.value,
                group: *groups.entry((machine, &load.name, along, figure.unit)).or_insert(next),
                is_sampled: false,
            });
        }
        Ok(rows)
    }

    /// The undisputed throughputs, by the experiment's own points.
    fn figures(&self) -> BTreeMap<usize, Figure> {
        let evidence = &self.study.evidence;
        let ratio = format!("{}{}", metrics::DEFAULT, metrics::VS_BASELINE);
        let trusted = |point, metric| evidence.trusted(point, metric).filter(|&value| value > 0.0);
        let mut figures = BTreeMap::new();
        for (point, &unit) in evidence.baselines.iter().enumerate() {
            if let Some(value) = trusted(point, metrics::DEFAULT) {
                figures.insert(point, Figure { value, unit: None });
            } else if let Some((value, baseline)) = trusted(point, &ratio).zip(unit)
                && self.ratios_only
            {
                match trusted(baseline, metrics::DEFAULT) {
                    Some(base) => figures.insert(point, Figure { value: value * base, unit: None }),
                    None => {
                        figures.insert(baseline, Figure { value: 1.0, unit });
                        figures.insert(point, Figure { value, unit })
                    }
                };
            }
        }
        figures
    }

    /// Without a node, it selects all.
    fn selector(&self, node: Option<&Node>, names: &Names<'_>) -> Result<Selector, InputError> {
        let Some(node) = node else { return Ok(Selector::default()) };
        let selector = Selector::read(node, names)?;
        if self.study.whole.select(&selector).is_empty() {
            return Err(node
                .place
                .error(format!("this selects no point of {}", self.study.name())));
        }
        Ok(selector)
    }

    /// Takes `size` rows of each machine, at even distances in the order of the points.
    fn draw_sample(&mut self, size: usize, eligible: &Selector) {
        let mut by_machine: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, row) in self.rows.iter().enumerate() {
            let own = self.study.own[row.point].expect("only such points are rows");
            if eligible.allows(&self.study.whole.list[own]) {
                by_machine.entry(&row.machine).or_default().push(index);
            }
        }
        let mut sample = BTreeSet::new();
        for rows in by_machine.values() {
            let size = size.min(rows.len());
            let chosen = (0..size).map(|nth| rows[(2 * nth + 1) * rows.len() / (2 * size)]);
            sample.extend(chosen.clone());
            // A row alone in its group gives no ratio, so it gets a partner.
            for row in chosen.filter(|_| self.ratios_only) {
                let is_partner =
                    |&other: &usize| other != row && self.rows[other].group == self.rows[row].group;
                if !sample.iter().any(is_partner) {
                    sample.extend(rows.iter().copied().find(is_partner));
                }
            }
        }
        sample.into_iter().for_each(|row| self.rows[row].is_sampled = true);
    }

    fn apply_settings(&mut self, node: &Node, names: &Names<'_>) -> Result<(), InputError> {
        for setting in names.vocabulary.assignments(node)? {
            if !setting.key.starts_with("run.") {
                let error = setting.place.error("a corpus may set only the `run.*` keys");
                return Err(error.with_help("the published set-up belongs in the experiment"));
            }
            // A quick run has shorter settings of its own.
            for point in self.study.points.list.iter_mut().filter(|_| !self.study.request.quick) {
                if let Some(position) = point.position(&setting.key) {
                    point.assignments[position] = setting.clone();
                }
            }
        }
        Ok(())
    }
}

/// A bundled experiment, or one at a path from the corpus file.
fn open_study(node: &Node, common: &Common<'_>) -> Result<Study, InputError> {
    let mut files = Files::new(&common.library.bundled, BTreeMap::new());
    let file = files.open(FileKind::Experiment, node.text()?, &node.place)?;
    let reference = if file.name.starts_with(BUNDLED) { node.text()? } else { &file.name };
    common.library.study(reference, common.options)
}
