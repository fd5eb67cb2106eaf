//! What a comparison's intervals do not cover.

use std::collections::BTreeSet;

use flushlab_measure::statistics::readable;
use flushlab_measure::{Record, Source};

use super::Row;
use super::matching::Matches;
use crate::scoring::Expectation;

/// How many items a note names.
const NAMED: usize = 6;

pub(super) fn caveats(
    a: &Record,
    second: Option<&Record>,
    matches: &Matches<'_>,
    rows: &[Row],
    confidence: f64,
) -> Vec<String> {
    let b = second.unwrap_or(a);
    let mut notes = Vec::new();
    let differences = matches.pairs.iter().flat_map(|(one, other)| a.differences(one, (b, other)));
    let differences = differences.map(|(key, one, other)| format!("{key} ({one} → {other})"));
    notes.extend(listed("The settings differ in", differences));
    let shrinks = matches.pairs.iter().filter_map(|(one, other)| one.shrink.zip(other.shrink));
    let shrinks = shrinks.filter(|(one, other)| one != other);
    notes.extend(listed(
        "A and B were shrunk differently, which alone moves means by a few percent and measures of \
         variation by far more. Run both as variants of one experiment, or set run.shrink. The shrinks are",
        shrinks.map(|(one, other)| format!("{one} and {other}")),
    ));
    let hosts = a.host.iter().filter_map(|(fact, one)| Some((fact, one, b.host.get(fact)?)));
    let hosts = hosts.filter(|(_, one, other)| one != other);
    let hosts = hosts.map(|(fact, one, other)| format!("{fact} ({one} → {other})"));
    notes.extend(listed("The hosts differ in", hosts));
    notes.extend(listed("Nothing matches", matches.unmatched.iter().cloned()));
    if a.version != b.version {
        notes.push(format!("A is from flushlab {}, and B from {}.", a.version, b.version));
    }
    notes.extend(scope(a.source, b.source, second.is_some()).map(str::to_owned));
    for record in [a, b] {
        let expected = Expectation::of(record).map(|it| it.sentences().join(" "));
        notes.extend(expected.filter(|sentences| !notes.contains(sentences)));
    }
    if rows.iter().any(|row| row.repeats.contains(&1)) {
        notes.push(
            "One repeat says nothing of the noise, and its seconds are not independent. \
             Run at least three, as with --set run.repeats=3."
                .to_owned(),
        );
    }
    let judged = rows.iter().filter(|row| row.contrast.is_some_and(|c| c.interval.is_some()));
    if let count @ 3.. = judged.count() {
        notes.push(format!(
            "Each interval stands alone. If nothing differed, {} of these {count} rows would still \
             get a verdict, on average.",
            readable(count as f64 * (1.0 - confidence))
        ));
    }
    let runs = matches.pairs.iter().flat_map(|(a, b)| a.measurements().chain(b.measurements()));
    let warnings =
        BTreeSet::from_iter(runs.flat_map(|run| &run.warnings).map(|warning| warning.text()));
    notes.extend(warnings.iter().take(NAMED).map(|warning| format!("A run warned: {warning}")));
    if warnings.len() > NAMED {
        notes.push(format!("The results hold {} more warnings.", warnings.len() - NAMED));
    }
    notes
}

fn scope(a: Source, b: Source, are_two: bool) -> Option<&'static str> {
    match (a, b) {
        (Source::Sim, Source::Sim) => None,
        (Source::Sim, _) | (_, Source::Sim) => Some(
            "One side is simulated, so the ratio includes the model's error. The interval covers \
             only the noise between repeats.",
        ),
        _ if are_two => Some(
            "These runs were not made in turn, so any drift of the host between A and B counts as a \
             difference. To rule that out, run both as variants of one experiment.",
        ),
        (Source::Imported, _) => Some(
            "The order of imported runs is unknown. Unless they were made in turn, any drift of \
             the host counts as a difference.",
        ),
        _ => None,
    }
}

/// A sentence that names the first few distinct items, if there are any.
fn listed(start: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let mut items = Vec::from_iter(BTreeSet::from_iter(items));
    if items.len() > NAMED {
        let more = items.split_off(NAMED).len();
        items.push(format!("and {more} more"));
    }
    (!items.is_empty()).then(|| format!("{start} {}.", items.join(", ")))
}
