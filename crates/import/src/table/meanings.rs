//! What a heading means, by itself or by `--column`.

use flushlab_measure::InputError;
use flushlab_settings::Key;

use crate::Context;
use crate::cells::{self, Factor, plain};
use crate::naming::without_run_number;

/// Headings that people use, and flushlab's names for them.
const ALIASES: [(&str, &str); 10] = [
    ("clients client client_count connections num_clients number_of_clients", "workload.clients"),
    ("scale scale_factor scaling_factor", "workload.scale"),
    ("jobs number_of_threads", "workload.jobs"),
    ("protocol query_mode", "workload.protocol"),
    ("script", "workload.script"),
    ("throughput transactions_per_second transactions_s transactions_sec txn_s", "tps"),
    ("transactions_per_second_tps tps_transactions_per_second", "tps"),
    ("tps_without_initial_connection_time tps_excluding_connections_establishing", "tps"),
    ("build branch version", "variant"),
    ("seconds second elapsed_s", "time_s"),
];
/// The words that choose a latency's metric. Without any, it is the mean.
const LATENCIES: [(&str, &str); 6] = [
    ("avg average mean", "latency_mean_ms"),
    ("p50 median", "latency_p50_ms"),
    ("p99", "latency_p99_ms"),
    ("p999", "latency_p999_ms"),
    ("max maximum", "latency_max_ms"),
    ("", "latency_mean_ms"),
];
const RUN_NUMBERS: &str = "run run_no run_number rep repeat iteration trial seed";
/// Results that have no metric. They differ between repeats, and so tell nothing apart.
const OTHER_RESULTS: &str = "repeats transactions number_of_transactions_actually_processed \
    number_of_failed_transactions initial_connection_time initial_connection_time_ms latency_stddev \
    latency_stddev_ms tps_including_connections_establishing";

pub(super) enum Meaning<'a> {
    Variant,
    Case,
    /// The end of an interval.
    Time(Factor),
    Key(&'a Key),
    Metric(Metric),
    RunNumber,
    /// Text that says what a row is about.
    Label,
    /// Numbers, which may be results or settings.
    Unknown,
    Ignored,
}

pub(super) struct Metric {
    pub name: String,
    /// `None` for a latency whose cells must each say their unit.
    pub factor: Option<Factor>,
    /// The runs that this column alone is about, as in `patched` or `run 2`.
    pub runs: Option<String>,
    /// Whether a flag named it.
    pub is_given: bool,
}

/// What `--column` says of a heading.
pub(crate) fn meaning_given<'a>(heading: &str, context: &Context<'a>) -> Option<&'a str> {
    let mut flags = context.options.columns.iter().filter_map(|flag| flag.rsplit_once('='));
    let is_named = |name: &str| match position(name).is_some() || plain(heading).is_empty() {
        true => name == heading,
        false => plain(name) == plain(heading) && position(heading).is_none(),
    };
    flags.rfind(|(name, _)| is_named(name)).map(|(_, meaning)| meaning.trim())
}

fn position(handle: &str) -> Option<usize> {
    handle.strip_prefix('#')?.parse().ok()
}

pub(super) fn is_known(heading: &str, context: &Context<'_>) -> bool {
    meaning_given(heading, context).is_some()
        || !matches!(
            by_heading(heading, context),
            Meaning::Unknown | Meaning::Ignored | Meaning::RunNumber
        )
}

pub(super) fn is_metric(heading: &str, context: &Context<'_>) -> bool {
    let given = meaning_given(heading, context).and_then(|given| parse(given, context).ok());
    matches!(given.unwrap_or_else(|| by_heading(heading, context)), Meaning::Metric(_))
}

/// `NAME[:UNIT][@VARIANT]`.
pub(super) fn parse<'a>(given: &str, context: &Context<'a>) -> Result<Meaning<'a>, InputError> {
    let (rest, runs) =
        given.split_once('@').map_or((given, None), |(rest, runs)| (rest, Some(runs)));
    let (name, unit) = rest.split_once(':').unwrap_or((rest, ""));
    let mut meaning = by_name(name, context);
    let is_valid = match &mut meaning {
        Meaning::Metric(metric) => {
            metric.runs = runs.map(str::to_owned);
            metric.is_given = true;
            true
        }
        Meaning::Unknown => false,
        _ => runs.is_none(),
    };
    let has_unit = unit.is_empty() || matches!(meaning, Meaning::Metric(_) | Meaning::Time(_));
    if !(is_valid && has_unit && (unit.is_empty() || meaning.set_unit(unit).is_some())) {
        let error = InputError::new(given, "this is no metric or key that a column can hold");
        return Err(error.with_help(
            "write NAME, METRIC:UNIT or METRIC@VARIANT, where a latency's unit is ns, us, ms or s, \
             and k is thousands",
        ));
    }
    Ok(meaning)
}

fn by_name<'a>(name: &str, context: &Context<'a>) -> Meaning<'a> {
    let name = plain(name);
    let is_among = |words: &str| words.split(' ').any(|word| word == name);
    let alias = ALIASES.iter().find(|(words, _)| is_among(words));
    match &alias.map_or(name.clone(), |(_, meant)| plain(meant))[..] {
        "variant" => Meaning::Variant,
        "case" => Meaning::Case,
        "time_s" => Meaning::Time(Factor::ONE),
        "ignore" => Meaning::Ignored,
        _ if is_among(RUN_NUMBERS) => Meaning::RunNumber,
        _ if is_among(OTHER_RESULTS) || name.contains("_ci95_") => Meaning::Ignored,
        name => match context.metrics.iter().find(|metric| plain(metric) == name) {
            Some(name) => Meaning::metric(name, Some(Factor::ONE)),
            None => {
                let key = context.keys.iter().find(|key| cells::is_named(key.name(), name));
                key.map_or(Meaning::Unknown, Meaning::Key)
            }
        },
    }
}

pub(super) fn by_heading<'a>(heading: &str, context: &Context<'a>) -> Meaning<'a> {
    let name = plain(&without_run_number(heading));
    let mut meaning = match by_name(&name, context) {
        Meaning::Unknown => with_unit(&name, context).unwrap_or(Meaning::Unknown),
        known => known,
    };
    match &mut meaning {
        Meaning::Metric(metric) if name != plain(heading) => {
            let number = heading.trim_matches(|c: char| !c.is_ascii_digit());
            metric.runs = Some(format!("run {number}"));
        }
        _ => {}
    }
    meaning
}

/// A heading such as `Latency p99 (µs)` or `Throughput (ktps)`.
fn with_unit<'a>(name: &str, context: &Context<'a>) -> Option<Meaning<'a>> {
    let mut words: Vec<_> = name.split('_').collect();
    let Some(at) = words.iter().position(|word| ["lat", "latency"].contains(word)) else {
        let (own, unit) = name.split_once('_').or(name.contains("tps").then_some(("tps", name)))?;
        let factor = Factor::of(unit, "tps").filter(|_| ["tps", "throughput"].contains(&own))?;
        return context
            .metrics
            .iter()
            .any(|own| own == "tps")
            .then(|| Meaning::metric("tps", Some(factor)));
    };
    words.remove(at);
    let unit = words.pop_if(|word| Factor::of(word, "_ms").is_some());
    let kind = words.join("_");
    let (_, name) =
        LATENCIES.iter().find(|(kinds, _)| kinds.split(' ').any(|word| word == kind))?;
    Some(Meaning::metric(name, unit.and_then(|unit| Factor::of(unit, name))))
}

impl Meaning<'_> {
    fn metric(name: &str, factor: Option<Factor>) -> Self {
        Self::Metric(Metric { name: name.to_owned(), factor, runs: None, is_given: false })
    }

    /// `None` if its figures cannot be in this unit.
    pub(super) fn set_unit(&mut self, unit: &str) -> Option<()> {
        match self {
            Self::Metric(metric) => metric.factor = Some(Factor::of(unit, &metric.name)?),
            Self::Time(factor) => *factor = Factor::of(unit, "time_s")?,
            _ => {}
        }
        Some(())
    }
}

impl Metric {
    /// Whether its figures are in thousands, or in another unit than the metric's.
    pub(super) fn is_scaled(&self) -> bool {
        self.factor != Some(Factor::ONE)
    }
}
