//! Which point is compared with which.

use std::collections::BTreeMap;

use flushlab_measure::{InputError, Record, RecordedPoint, same_name};

use super::CompareOptions;

/// The points that have a counterpart.
pub(super) struct Matches<'a> {
    /// What both points of a pair agree in.
    pub names: Vec<&'a str>,
    pub pairs: Vec<(&'a RecordedPoint, &'a RecordedPoint)>,
    /// The others, in words.
    pub unmatched: Vec<String>,
}

/// `second` is `None` where variants of one record are compared.
pub(super) fn matches<'a>(
    a: &'a Record,
    second: Option<&'a Record>,
    options: &CompareOptions,
) -> Result<Matches<'a>, InputError> {
    let b = second.unwrap_or(a);
    let mut names = a.swept();
    names.extend(b.swept().into_iter().filter(|name| !a.swept().contains(name)));
    let mut matches = Matches { names, pairs: Vec::new(), unmatched: Vec::new() };
    for (of_a, of_b) in variants(a, second, options)? {
        let mut theirs = by_place(a, of_a, &matches.names)?;
        let mut ours = Vec::from_iter(by_place(b, of_b, &matches.names)?);
        ours.sort_by_key(|(_, (index, _))| *index);
        for (place, (_, point)) in ours {
            match theirs.remove(&place) {
                Some((_, other)) => matches.pairs.push((other, point)),
                None => matches.unmatched.push(format!("{of_b} at {place} in B")),
            }
        }
        matches.unmatched.extend(theirs.keys().map(|place| format!("{of_a} at {place} in A")));
    }
    if matches.pairs.is_empty() {
        let cause = format!("no two points agree in {}", matches.names.join(" and "));
        let help = "narrow each side to one value with --only KEY=VALUE[,VALUE]";
        return Err(InputError::new("compare", cause).with_help(help));
    }
    Ok(matches)
}

/// A variant's points with their indexes, by their place.
fn by_place<'a>(
    record: &'a Record,
    variant: &str,
    names: &[&str],
) -> Result<BTreeMap<String, (usize, &'a RecordedPoint)>, InputError> {
    let mut places = BTreeMap::new();
    for (index, point) in record.points.iter().enumerate().filter(|(_, p)| p.variant == variant) {
        let place = record.place(point, names);
        if places.insert(place.clone(), (index, point)).is_some() {
            let cause = format!("`{variant}` has several points that nothing tells apart {place}");
            let error = InputError::new(&record.name, cause.trim_end());
            return Err(error.with_help("choose one with --only KEY=VALUE"));
        }
    }
    Ok(places)
}

/// The variants to compare, A's first.
fn variants<'a>(
    a: &'a Record,
    second: Option<&'a Record>,
    options: &CompareOptions,
) -> Result<Vec<(&'a str, &'a str)>, InputError> {
    let (of_a, of_b) = (a.variants(), second.unwrap_or(a).variants());
    let baseline = options.baseline.as_ref().map(|name| find("--baseline", name, &of_a));
    let variant = options.variant.as_ref().map(|name| find("--variant", name, &of_b));
    let (baseline, variant) = (baseline.transpose()?, variant.transpose()?);
    let chosen = variant.map_or(of_b.clone(), |variant| vec![variant]);
    if second.is_none() {
        let own = of_a.iter().find(|name| **name == a.baseline).unwrap_or(&of_a[0]);
        let baseline = baseline.unwrap_or(own);
        let others = chosen.into_iter().filter(|name| *name != baseline);
        let pairs = Vec::from_iter(others.map(|name| (baseline, name)));
        if pairs.is_empty() {
            let error = InputError::new(&a.name, format!("there is only `{baseline}` to compare"));
            return Err(error.with_help("name a second result, or another --baseline or --variant"));
        }
        return Ok(pairs);
    }
    let namesakes = Vec::from_iter(chosen.iter().filter_map(|&v| Some((namesake(v, &of_a)?, v))));
    match (baseline, &of_a[..], &chosen[..]) {
        (Some(baseline), ..) => Ok(chosen.iter().map(|&name| (baseline, name)).collect()),
        _ if !namesakes.is_empty() => Ok(namesakes),
        (_, [only], _) => Ok(chosen.iter().map(|&name| (*only, name)).collect()),
        (_, _, [only]) => Ok(of_a.iter().map(|&name| (name, *only)).collect()),
        _ => Err(InputError::new("compare", "the two results have no variant in common")
            .with_help(format!(
                "name one of {} with --baseline, and one of {} with --variant",
                of_a.join(", "),
                of_b.join(", ")
            ))),
    }
}

fn namesake<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let exact = known.iter().find(|name| **name == written);
    exact.or_else(|| known.iter().find(|name| same_name(name, written))).copied()
}

fn find<'a>(flag: &str, written: &str, known: &[&'a str]) -> Result<&'a str, InputError> {
    namesake(written, known).ok_or_else(|| {
        InputError::new(format!("{flag} {written}"), "there is no such variant")
            .suggesting(written, known)
    })
}
