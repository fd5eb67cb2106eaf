//! An explanation as tables and sentences, and as JSON.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use flushlab_measure::statistics::{Estimate, percent, readable, signed_percent};
use flushlab_measure::{Resource, ResourceKind, Status, metrics, pretty};
use serde::Serialize;
use serde_json::json;

use super::differences::{Change, Differences};
use super::resources;
use super::time::{self, Part};
use super::what_if::Gain;
use super::{CONFIDENCE, Explanation};
use crate::scoring::Expectation;
use crate::table::table;

const FORMAT: u64 = 1;
/// A cause with a smaller share in every variant goes into the rest.
const SHOWN_SHARE: f64 = 0.005;
/// A resource that is less busy in every variant is left out of the table.
const SHOWN_BUSY: f64 = 0.05;
/// How many causes and counts the account of a difference names.
const NAMED: usize = 4;

/// All that is said of one variant.
#[derive(Serialize)]
struct Account<'a> {
    variant: &'a str,
    status: Status,
    reason: &'a str,
    repeats: usize,
    tps: Option<Estimate>,
    latency_mean_ms: Option<Estimate>,
    time: Vec<Part>,
    resources: Vec<Resource>,
    saturated: Vec<String>,
    diagnosis: Vec<String>,
    /// From the first variant that ran.
    differences: Option<Differences>,
    what_if: Vec<Gain>,
}

impl Explanation {
    /// The same for programs, with nothing left out.
    pub fn to_json(&self) -> String {
        let (record, accounts) = (&self.focus.record, self.accounts());
        pretty(&json!({
            "format": FORMAT,
            "name": record.name,
            "source": record.source,
            "seed": record.seed,
            "where": self.focus.place,
            "confidence": CONFIDENCE,
            "baseline": accounts.iter().find(|a| a.status == Status::Ok).map(|a| a.variant),
            "variants": accounts,
            "notes": self.notes(),
        }))
    }

    /// What holds a variant back, and how it differs from the first one, a sentence at a time.
    pub fn sentences(&self, variant: &str) -> Vec<String> {
        let accounts = self.accounts();
        let own = accounts.iter().find(|account| account.variant == variant);
        own.map(|own| own.sentences(&accounts)).unwrap_or_default()
    }

    /// Only those on how it differs.
    pub fn differences(&self, variant: &str) -> Vec<String> {
        let accounts = self.accounts();
        let own = accounts.iter().find(|account| account.variant == variant);
        own.map(|own| own.differences(&accounts)).unwrap_or_default()
    }

    fn accounts(&self) -> Vec<Account<'_>> {
        let record = &self.focus.record;
        let first = record.points.iter().position(|point| point.status == Status::Ok);
        let accounts = record.points.iter().enumerate().map(|(index, point)| {
            let (time, resources) = (time::parts(point), resources::means(point));
            let saturated = resources.iter().filter(|resource| resources::is_saturated(resource));
            let baseline = first.filter(|&first| first != index && point.status == Status::Ok);
            Account {
                variant: &point.variant,
                status: point.status,
                reason: &point.reason,
                repeats: point.runs.len(),
                tps: point.estimate("tps"),
                latency_mean_ms: point.estimate("latency_mean_ms"),
                saturated: saturated.map(|resource| resource.name.clone()).collect(),
                diagnosis: match point.status {
                    Status::Ok => resources::diagnosis(point, &resources, &time),
                    status => vec![format!("{}: {}", status.name(), point.reason)],
                },
                differences: baseline.map(|i| Differences::new(record, [&record.points[i], point])),
                what_if: self.gains(index),
                time,
                resources,
            }
        });
        accounts.collect()
    }

    fn notes(&self) -> Vec<String> {
        let runs = self.focus.record.points.iter().flat_map(|point| point.measurements());
        let warnings =
            BTreeSet::from_iter(runs.flat_map(|run| &run.warnings).map(|warning| warning.text()));
        let warnings = warnings.into_iter().map(|warning| format!("A run warned: {warning}"));
        let expected = Expectation::of(&self.focus.record).map(|it| it.sentences().join(" "));
        self.focus.choice().into_iter().chain(warnings).chain(expected).collect()
    }
}

impl Account<'_> {
    fn sentences(&self, all: &[Self]) -> Vec<String> {
        let speed = self.tps.map(|tps| {
            let latency =
                self.latency_mean_ms.map(|ms| format!(", mean latency {} ms", readable(ms.mean)));
            let (tps, latency) = (readable(tps.mean), latency.unwrap_or_default());
            format!("{tps} tps{latency}; repeats: {}.", self.repeats)
        });
        speed.into_iter().chain(self.diagnosis.clone()).chain(self.differences(all)).collect()
    }

    fn differences(&self, all: &[Self]) -> Vec<String> {
        let baseline = all.iter().find(|account| account.status == Status::Ok);
        let both = baseline.zip(self.differences.as_ref());
        both.map(|(baseline, own)| difference_sentences(baseline.variant, own)).unwrap_or_default()
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (record, place, accounts) = (&self.focus.record, &self.focus.place, self.accounts());
        let (source, at) = (record.source.label(), if place.is_empty() { "" } else { " at " });
        writeln!(f, "{}{at}{place} ({source})", record.name)?;
        let ran = Vec::from_iter(accounts.iter().filter(|account| account.status == Status::Ok));
        write_time(f, &ran, source)?;
        write_resources(f, &ran, source)?;
        for account in &accounts {
            writeln!(f, "\n{}", account.variant)?;
            let sentences = account.sentences(&accounts);
            sentences.iter().try_for_each(|sentence| writeln!(f, "  {sentence}"))?;
            write_gains(f, account)?;
        }
        let notes = self.notes();
        if notes.is_empty() { Ok(()) } else { writeln!(f, "\n{}", notes.join("\n")) }
    }
}

fn write_time(f: &mut Formatter<'_>, accounts: &[&Account<'_>], source: &str) -> fmt::Result {
    let all = accounts.iter().flat_map(|account| &account.time);
    let causes = distinct(all.filter(|part| part.share >= SHOWN_SHARE).map(|part| &part.cause[..]));
    if causes.is_empty() {
        return writeln!(
            f,
            "\nThese results have no wait events, so they do not tell where the time went."
        );
    }
    let names = causes.iter().chain(&["The rest", "All"]).map(|&name| name.to_owned());
    let mut columns = vec![("cause".to_owned(), names.collect())];
    for account in accounts {
        let sum = |counts: &dyn Fn(&str) -> bool| {
            let parts = account.time.iter().filter(|part| counts(&part.cause));
            parts.fold((0.0, 0.0), |(us, share), part| (us + part.us_per_txn, share + part.share))
        };
        let mut sums = Vec::from_iter(causes.iter().map(|&cause| sum(&|other| other == cause)));
        sums.extend([sum(&|cause| !causes.contains(&cause)), sum(&|_| true)]);
        let (us, share) = sums[sums.len() - 1];
        let cells = |is_known: bool, cell: fn(&(f64, f64)) -> String| {
            sums.iter().map(|sum| if is_known { cell(sum) } else { String::new() }).collect()
        };
        columns.push((
            format!("{} µs", account.variant),
            cells(us > 0.0, |(us, _)| format!("{us:.1}")),
        ));
        let heading = if us > 0.0 { "share" } else { account.variant };
        columns.push((heading.to_owned(), cells(share > 0.0, |&(_, share)| percent(share))));
    }
    table(format!("A backend's time for each transaction ({source})"), columns).fmt(f)
}

fn write_resources(f: &mut Formatter<'_>, accounts: &[&Account<'_>], source: &str) -> fmt::Result {
    let is_shown = |resource: &&Resource| {
        let is_wanted = resource.waiting.is_some_and(|waiting| waiting >= 0.1);
        resource.busy >= SHOWN_BUSY || is_wanted || resource.kind == ResourceKind::Processors
    };
    let all = accounts.iter().flat_map(|account| &account.resources).filter(is_shown);
    let names = distinct(all.map(|resource| &resource.name[..]));
    let mut columns = vec![("resource".to_owned(), names.iter().map(|&n| n.to_owned()).collect())];
    for account in accounts {
        let cells = |cell: fn(&Resource) -> Option<String>| {
            let of = |name: &&str| account.resources.iter().find(|one| one.name == *name);
            names.iter().map(|name| of(name).and_then(cell).unwrap_or_default()).collect()
        };
        columns.extend([
            (format!("{} busy", account.variant), cells(|one| Some(percent(one.busy)))),
            ("exclusive".to_owned(), cells(|one| one.exclusive.map(percent))),
            ("waiting".to_owned(), cells(|one| Some(format!("{:.1}", one.waiting?)))),
        ]);
    }
    let caption =
        format!("How busy each resource was, and the mean number of threads waiting ({source})");
    if names.is_empty() { Ok(()) } else { table(caption, columns).fmt(f) }
}

fn difference_sentences(baseline: &str, differences: &Differences) -> Vec<String> {
    let Differences { settings, speed, time, work } = differences;
    let mut sentences = Vec::new();
    let mut line = |heading: &str, items: Vec<String>| {
        sentences.extend((!items.is_empty()).then(|| format!("{heading}: {}.", items.join("; "))));
    };
    let speed = speed.iter().map(|change| {
        let [size, interval] = change_cells(change);
        let interval = if interval.is_empty() {
            "one repeat".to_owned()
        } else {
            format!("of geometric means; 95% interval {interval}")
        };
        format!("{} {size} ({interval}), so {}", change.metric, change.verdict)
    });
    line(&format!("Against {baseline}"), speed.collect());
    line("Settings", setting_changes(settings));
    let total: f64 = time.iter().map(|(_, us)| us).sum();
    let causes = time.iter().take(NAMED).filter(|(_, us)| us.abs() >= 0.05);
    let causes = causes.map(|(cause, us)| format!("{cause} {us:+.1}"));
    line(&format!("Time for each transaction, {total:+.1} µs"), causes.collect());
    let work = work.iter().take(NAMED).map(|Change { metric, contrast, .. }| {
        format!("{metric} {} → {}", readable(contrast.means.0), readable(contrast.means.1))
    });
    line("Work", work.collect());
    sentences
}

/// The keys that come with another device are counted, and not listed.
fn setting_changes(settings: &[[String; 3]]) -> Vec<String> {
    let is_under = |key: &str, model: &str| {
        key != model && model.strip_suffix(".model").is_some_and(|device| key.starts_with(device))
    };
    let keys = || settings.iter().map(|[key, ..]| key);
    let own = settings.iter().filter(|[key, ..]| !keys().any(|model| is_under(key, model)));
    let change = |[key, a, b]: &[String; 3]| match keys().filter(|k| is_under(k, key)).count() {
        0 => format!("{key} {a} → {b}"),
        count => format!("{key} {a} → {b}, and {count} of that device's keys"),
    };
    own.map(change).collect()
}

fn write_gains(f: &mut Formatter<'_>, account: &Account<'_>) -> fmt::Result {
    let gains = &account.what_if;
    let Some(first) = gains.iter().find_map(|gain| gain.change.as_ref()) else { return Ok(()) };
    let column = |heading: &str, cell: fn(&Change) -> String| {
        let cells = gains.iter().map(|gain| gain.change.as_ref().map(cell).unwrap_or_default());
        (heading.to_owned(), cells.collect())
    };
    let columns = vec![
        ("cost".to_owned(), gains.iter().map(|gain| gain.cost.clone()).collect()),
        column(&first.metric, |change| readable(change.contrast.means.1)),
        column("change", |change| change_cells(change)[0].clone()),
        column("95% interval", |change| change_cells(change)[1].clone()),
        column("verdict", |change| change.verdict.to_owned()),
        ("failed".to_owned(), gains.iter().map(|gain| gain.reason.clone()).collect()),
    ];
    let (variant, label) = (account.variant, metrics::label(&first.metric));
    table(format!("{label} of {variant} with one cost halved (simulated)"), columns).fmt(f)
}

/// The change and its interval, as percentages.
fn change_cells(Change { contrast, .. }: &Change) -> [String; 2] {
    let Some(ratio) = contrast.ratio else { return Default::default() };
    let change = |ratio: f64| signed_percent(ratio - 1.0);
    let interval =
        contrast.interval.map(|(low, high)| format!("{} to {}", change(low), change(high)));
    [change(ratio), interval.unwrap_or_default()]
}

/// In the order of their first appearance.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
