//! B against A: a ratio, its confidence interval, and a verdict that may be "cannot tell".
//!
//! Only repeats count as evidence. The seconds of one run share its host's state and each other's
//! backlog, so an interval over them would be far too narrow.

mod caveats;
mod direction;
mod matching;
mod print;

use std::collections::BTreeSet;

pub(crate) use direction::Direction;
use flushlab_measure::statistics::Contrast;
use flushlab_measure::{
    InputError, Only, Record, RecordedPoint, Source, Status, Wait, metrics, same_name,
};

/// The flags of `flushlab compare`.
#[derive(Clone, Debug, PartialEq)]
pub struct CompareOptions {
    /// A's variant. The default is the record's baseline, or with two records, B's namesake.
    pub baseline: Option<String>,
    /// B's variant. The default is each in turn.
    pub variant: Option<String>,
    /// Each `--only KEY=VALUE[,VALUE…]`.
    pub only: Vec<String>,
    /// The default is `tps`.
    pub metrics: Vec<String>,
    /// The intervals' confidence, from 0.5 to 0.999. The default is 0.95.
    pub confidence: f64,
    /// The difference to count repeats for, as a share. The default is the one that was seen.
    pub effect: Option<f64>,
}

impl Default for CompareOptions {
    fn default() -> Self {
        let (only, metrics) = (Vec::new(), Vec::new());
        Self { baseline: None, variant: None, only, metrics, confidence: 0.95, effect: None }
    }
}

/// A finished comparison. It prints as tables for a terminal.
#[derive(Debug)]
pub struct Comparison {
    /// The name and source of A, and of B.
    sides: [(String, Source); 2],
    confidence: f64,
    effect: Option<f64>,
    rows: Vec<Row>,
    notes: Vec<String>,
}

/// One metric at one pair of points.
#[derive(Debug)]
struct Row {
    metric: String,
    /// What the points agree in.
    place: Vec<(String, flushlab_settings::Value)>,
    variants: [String; 2],
    repeats: [usize; 2],
    contrast: Option<Contrast>,
    verdict: &'static str,
    repeats_needed: Option<u64>,
    /// Why there is no interval.
    reason: String,
}

impl Comparison {
    /// Compares `b` with `a`, or without `b`, the variants of `a` with its baseline.
    ///
    /// # Errors
    /// If an option names what the records lack, or if no two points match.
    pub fn new(
        mut a: Record,
        mut b: Option<Record>,
        options: &CompareOptions,
    ) -> Result<Self, InputError> {
        check(options)?;
        let mut records = Vec::from_iter([&mut a].into_iter().chain(&mut b));
        if let Some(empty) = records.iter().find(|record| record.points.is_empty()) {
            return Err(InputError::new(&empty.name, "these results have no point to compare"));
        }
        for flag in &options.only {
            Only::parse(flag)?.apply(&mut records)?;
        }
        let (a, second) = (&a, b.as_ref());
        let (b, matches) = (second.unwrap_or(a), matching::matches(a, second, options)?);
        let may_pair = may_pair([a.source, b.source], second.is_none());
        let mut rows = Vec::new();
        for metric in chosen_metrics(&options.metrics, [a, b])? {
            for &(one, other) in &matches.pairs {
                let along = |name: &&str| Some(((*name).to_owned(), b.along(other, name)?));
                let place = matches.names.iter().filter_map(along).collect();
                rows.push(Row::new(&metric, place, [one, other], may_pair, options));
            }
        }
        Ok(Self {
            sides: [a, b].map(|record| (record.name.clone(), record.source)),
            confidence: options.confidence,
            effect: options.effect,
            notes: caveats::caveats(a, second, &matches, &rows, options.confidence),
            rows,
        })
    }
}

impl Row {
    fn new(
        metric: &str,
        place: Vec<(String, flushlab_settings::Value)>,
        points: [&RecordedPoint; 2],
        may_pair: bool,
        options: &CompareOptions,
    ) -> Self {
        let values = points.map(|point| point.values(metric));
        let contrast = Contrast::between(points, metric, may_pair, options.confidence);
        let lack = |side: usize| {
            let (point, name) = (points[side], ["A", "B"][side]);
            match (point.status, values[side].len()) {
                (Status::Ok, 0) => Some(format!("{name} did not measure it")),
                (Status::Ok, 1) => Some(format!("{name} has one repeat")),
                (Status::Ok, _) => None,
                (status, _) => Some(format!("{name} is {}: {}", status.name(), point.reason)),
            }
        };
        Self {
            metric: metric.to_owned(),
            place,
            variants: points.map(|point| point.variant.clone()),
            repeats: [values[0].len(), values[1].len()],
            contrast,
            verdict: Direction::of(metric).verdict(contrast.and_then(|c| c.is_higher())),
            repeats_needed: contrast
                .and_then(|contrast| contrast.repeats_needed(options.effect, options.confidence)),
            reason: Vec::from_iter((0..2).filter_map(lack)).join("; "),
        }
    }
}

/// Real runs of one record were made in turn, and simulated ones may share their seeds.
pub fn may_pair(sources: [Source; 2], are_of_one_record: bool) -> bool {
    sources == [Source::Sim; 2] || (are_of_one_record && sources[0] != Source::Imported)
}

fn check(options: &CompareOptions) -> Result<(), InputError> {
    if !(0.5..=0.9991).contains(&options.confidence) {
        return Err(InputError::new("--confidence", "expected a percentage from 50 to 99.9"));
    }
    if options.effect.is_some_and(|share| !(share > 0.0 && share <= 100.0)) {
        return Err(InputError::new("--effect", "expected a percentage above 0, up to 10,000"));
    }
    Ok(())
}

/// The metrics as the records spell them. Each side must have measured each of them somewhere.
fn chosen_metrics(written: &[String], records: [&Record; 2]) -> Result<Vec<String>, InputError> {
    let [of_a, of_b] = records.map(|record| {
        let runs = record.points.iter().flat_map(RecordedPoint::measurements);
        let shares = runs.flat_map(|run| &run.waits).map(Wait::metric);
        BTreeSet::from_iter(record.metrics().into_iter().map(str::to_owned).chain(shares))
    });
    let find = |name: &String| {
        let fail = |cause: &str| InputError::new(format!("--metric {name}"), cause);
        match of_a.union(&of_b).find(|known| same_name(known, name)) {
            // An event that one side never waited for has a share of zero there.
            Some(found) if metrics::is_share(found) => Ok(found.clone()),
            Some(found) if of_a.contains(found) && of_b.contains(found) => Ok(found.clone()),
            Some(found) => {
                let side = if of_a.contains(found) { "B" } else { "A" };
                Err(fail(&format!("{side} did not measure it"))
                    .suggesting("", of_a.intersection(&of_b)))
            }
            None => Err(fail("no point measured it").suggesting(name, of_a.intersection(&of_b))),
        }
    };
    let default = [metrics::DEFAULT.to_owned()];
    let mut found: Vec<_> = if written.is_empty() { &default } else { written }
        .iter()
        .map(find)
        .collect::<Result<_, _>>()?;
    let mut seen = BTreeSet::new();
    found.retain(|metric| seen.insert(metric.clone()));
    Ok(found)
}
