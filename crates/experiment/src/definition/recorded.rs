//! Saved results as a published table: what was imported, or measured earlier, beside a simulation.

use std::path::Path;

use flushlab_measure::waits::{self, EventSet};
use flushlab_measure::{Record, RecordedPoint, Source, same_name};
use toml::{Table, Value as Toml};

use super::{Names, profile};

/// Settings that a point must share with the experiment's, besides those that vary in the results.
const WORKLOAD: [&str; 3] = ["workload.clients", "workload.scale", "workload.script"];

pub(super) fn is_results(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

/// The text of the table. A rerun keeps this, and not the results, which may be large.
pub(super) fn table(path: &Path, names: &Names<'_>) -> Result<String, String> {
    let record = Record::read(path).map_err(|error| error.to_string())?;
    if record.source == Source::Sim {
        return Err("simulated results are no evidence; `flushlab compare` reads them".to_owned());
    }
    let is_known = |variant: &str| names.variants.iter().any(|name| same_name(name, variant));
    let variants = record.variants();
    // Results of one variant, named after their file, are about whichever point they fit.
    let names_variant = variants.len() > 1 || variants.iter().any(|variant| is_known(variant));
    let blank = blank_events(&record);

    let mut rows = Vec::new();
    for point in &record.points {
        let figures = figures(point, &blank, names);
        if !figures.is_empty() {
            let mut row = conditions(&record, point, names);
            row.extend(names_variant.then(|| ("variant".to_owned(), point.variant.clone().into())));
            row.extend(figures);
            rows.push(Toml::Table(row));
        }
    }
    if rows.is_empty() {
        return Err("it has no figures".to_owned());
    }
    let note = format!("Means of the {} results in {}.", record.source.label(), path.display());
    let mut table = Table::new();
    table.insert("author".to_owned(), record.title.into());
    table.insert("note".to_owned(), note.into());
    table.insert("blank".to_owned(), blank.0.into());
    table.insert("rows".to_owned(), rows.into());
    Ok(table.to_string())
}

/// The events that the measured server showed as a blank.
fn blank_events(record: &Record) -> EventSet {
    /// Without a version, an event of a later one counts only if it was sampled.
    const ASSUMED_MAJOR: u32 = 15;

    let stated = record.points.iter().find_map(|point| point.published_blank.clone());
    let stated = stated.map_or_else(EventSet::blank, EventSet);
    let waits = Vec::from_iter(record.points.iter().flat_map(RecordedPoint::waits));
    // The engine's own runs book every event.
    if record.source == Source::Native || waits.is_empty() {
        return stated;
    }
    let versions = record.host.iter().filter(|(fact, _)| fact.starts_with("PostgreSQL"));
    let major = |version: &str| version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let oldest = versions.flat_map(|(_, list)| list.split(", ")).filter_map(major).min();
    let was_sampled = |event: &str| waits.iter().any(|wait| wait.metric() == event);
    stated.with_blanks_of(oldest.unwrap_or(ASSUMED_MAJOR), was_sampled)
}

fn conditions(record: &Record, point: &RecordedPoint, names: &Names<'_>) -> Table {
    let keys = record.axes.iter().map(String::as_str).chain(WORKLOAD);
    let condition = |key: &str| {
        let text = record.setting(point, key)?.to_string();
        // pgbench's own scripts are the only ones that a point can have.
        let is_possible = names.vocabulary.find(key)?.parse(&text).is_ok();
        is_possible.then(|| (key.to_owned(), text.into()))
    };
    let case = (!point.case.is_empty()).then(|| ("case".to_owned(), point.case.clone().into()));
    keys.filter_map(condition).chain(case).collect()
}

fn figures(point: &RecordedPoint, blank: &EventSet, names: &Names<'_>) -> Table {
    let is_known = |metric: &str| names.vocabulary.metrics().iter().any(|known| known == metric);
    let mean = |metric: &str| Some((metric.to_owned(), point.estimate(metric)?.mean.into()));
    let mut figures: Table =
        point.metrics().into_iter().filter(|m| is_known(m)).filter_map(mean).collect();
    for wait in point.waits() {
        let event = wait.metric();
        let event = if blank.contains(&event) { waits::BLANK } else { &event };
        if is_known(event) {
            let name = format!("{}.{}", profile::PERCENT, &event[waits::PREFIX.len()..]);
            let earlier = figures.get(&name).and_then(Toml::as_float).unwrap_or(0.0);
            figures.insert(name, (earlier + 100.0 * wait.share).into());
        }
    }
    figures
}
