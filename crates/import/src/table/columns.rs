//! What a table's columns mean: by their headings, or by `--column` and `--wide`.

use flushlab_settings::{Key, Kind};

use crate::Context;
use crate::cells::plain;

/// Headings that people use, and flushlab's names for them.
const ALIASES: [(&str, &str); 8] = [
    ("clients client client_count connections num_clients number_of_clients", "workload.clients"),
    ("scale scale_factor scaling_factor", "workload.scale"),
    ("jobs", "workload.jobs"),
    ("protocol query_mode", "workload.protocol"),
    ("script", "workload.script"),
    ("throughput_tps transactions_per_second transactions_s", "tps"),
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

pub(super) struct Column<'a> {
    pub heading: String,
    pub meaning: Meaning<'a>,
}

pub(super) enum Meaning<'a> {
    Variant,
    Case,
    /// The end of an interval, in seconds.
    Time,
    Key(&'a Key),
    Metric {
        name: String,
        factor: Factor,
        variant: Option<String>,
    },
    Ignored,
    /// Needs no mention, unless it tells rows apart.
    Remark,
    Unknown,
}

/// A power of 1,000. Dividing by it, and not multiplying by its inverse, keeps figures as written.
#[derive(Clone, Copy)]
pub(super) struct Factor(i32);

/// What is wrong, and what would put it right.
type Problem = (String, String);

/// What `--column` says of a heading.
pub(crate) fn meaning_given<'a>(heading: &str, context: &Context<'a>) -> Option<&'a str> {
    let mut flags = context.options.columns.iter().filter_map(|flag| flag.rsplit_once('='));
    flags.find(|(name, _)| plain(name) == plain(heading)).map(|(_, meaning)| meaning.trim())
}

pub(super) fn is_known(heading: &str, context: &Context<'_>) -> bool {
    meaning_given(heading, context).is_some()
        || !matches!(
            by_heading(heading, context),
            Ok(Meaning::Unknown | Meaning::Ignored | Meaning::Remark)
        )
}

pub(super) fn advice(heading: &str) -> String {
    let flag = flag(heading, "NAME");
    format!("say what it holds with {flag}: a metric, a key, variant, case or ignore")
}

/// `--column` as a shell takes it, whatever the heading holds.
pub(crate) fn flag(heading: &str, meaning: &str) -> String {
    let pair = flushlab_measure::quote(&format!("{heading}={meaning}"));
    // clap would take a word that starts with `-` for another flag.
    format!("--column{}{pair}", if heading.starts_with('-') { '=' } else { ' ' })
}

pub(super) fn read<'a>(
    header: &[String],
    context: &Context<'a>,
) -> Result<Vec<Column<'a>>, Problem> {
    if let Some(flag) = context.options.columns.iter().find(|flag| !flag.contains('=')) {
        return Err((format!("--column {flag} gives no meaning"), advice(flag)));
    }
    let mut columns: Vec<Column<'a>> = Vec::new();
    for heading in header {
        let meaning = match (meaning_given(heading, context), &context.options.wide) {
            (Some(given), _) => parse(given, context)?,
            (None, wide) => match (by_heading(heading, context)?, wide) {
                (Meaning::Unknown, Some(metric)) => parse(&format!("{metric}@{heading}"), context)?,
                (meaning, _) => meaning,
            },
        };
        let column = Column { heading: heading.clone(), meaning };
        if let Some(twin) =
            columns.iter().find(|other| other.role().is_some() && other.role() == column.role())
        {
            let cause = format!("the columns `{}` and `{heading}` mean the same", twin.heading);
            return Err((cause, advice(heading)));
        }
        columns.push(column);
    }
    if !columns.iter().any(|column| matches!(column.meaning, Meaning::Metric { .. })) {
        let cause = format!("no column is known to hold a metric, among: {}", header.join(", "));
        let help = "name one, as in --column 'HEADING=tps'; or with a column for each variant, add --wide tps";
        return Err((cause, help.to_owned()));
    }
    Ok(columns)
}

/// `NAME[:UNIT][@VARIANT]`.
fn parse<'a>(given: &str, context: &Context<'a>) -> Result<Meaning<'a>, Problem> {
    let (rest, variant) =
        given.split_once('@').map_or((given, None), |(rest, name)| (rest, Some(name.to_owned())));
    let (name, unit) = rest.split_once(':').unwrap_or((rest, ""));
    let help = "write NAME, METRIC:UNIT or METRIC@VARIANT, where a latency's unit is ns, us, ms or s, and k is thousands";
    match (by_name(name, context), Factor::of(unit, name)) {
        (Meaning::Metric { name, .. }, Some(factor)) => {
            Ok(Meaning::Metric { name, factor, variant })
        }
        (meaning, _)
            if rest == name && variant.is_none() && !matches!(meaning, Meaning::Unknown) =>
        {
            Ok(meaning)
        }
        _ => {
            Err((format!("`{given}` is no metric or key that a column can hold"), help.to_owned()))
        }
    }
}

fn by_name<'a>(name: &str, context: &Context<'a>) -> Meaning<'a> {
    let name = plain(name);
    let alias = ALIASES.iter().find(|(words, _)| words.split(' ').any(|word| word == name));
    let name = alias.map_or(name, |(_, meant)| plain(meant));
    match &name[..] {
        "variant" => Meaning::Variant,
        "case" => Meaning::Case,
        "time_s" => Meaning::Time,
        "ignore" | "" | "run" | "repeat" | "iteration" | "seed" | "repeats" => Meaning::Ignored,
        "machine" | "source" | "status" => Meaning::Remark,
        _ if name.contains("_ci95_") => Meaning::Ignored,
        _ => match context.metrics.iter().find(|metric| plain(metric) == name) {
            Some(name) => Meaning::Metric { name: name.clone(), factor: Factor(0), variant: None },
            None => context
                .keys
                .iter()
                .find(|key| plain(key.name()) == name)
                .map_or(Meaning::Unknown, Meaning::Key),
        },
    }
}

fn by_heading<'a>(heading: &str, context: &Context<'a>) -> Result<Meaning<'a>, Problem> {
    let name = plain(heading);
    let mut words: Vec<_> = name.split('_').collect();
    let meaning = by_name(if name == "throughput" { "tps" } else { &name }, context);
    let at = words.iter().position(|word| ["lat", "latency"].contains(word));
    let (Meaning::Unknown, Some(at)) = (&meaning, at) else { return Ok(meaning) };
    words.remove(at);
    let unit = words.pop_if(|word| ["ns", "us", "ms", "s"].contains(word));
    let kind = words.join("_");
    let Some((_, name)) =
        LATENCIES.iter().find(|(kinds, _)| kinds.split(' ').any(|word| word == kind))
    else {
        return Ok(Meaning::Unknown);
    };
    match unit.and_then(|unit| Factor::of(unit, name)) {
        Some(factor) => Ok(Meaning::Metric { name: (*name).to_owned(), factor, variant: None }),
        None => Err((
            format!("the column `{heading}` does not say its unit"),
            format!("add {}, or with ns, us or s", flag(heading, &format!("{name}:ms"))),
        )),
    }
}

impl Column<'_> {
    pub(super) fn holds_figures(&self) -> bool {
        match self.meaning {
            Meaning::Key(key) => *key.kind() == Kind::Number,
            Meaning::Metric { .. } | Meaning::Time => true,
            _ => false,
        }
    }

    pub(super) fn is_throughput(&self) -> bool {
        matches!(&self.meaning, Meaning::Metric { name, .. } if name == "tps")
    }

    pub(super) fn names_variant(&self) -> bool {
        matches!(self.meaning, Meaning::Variant | Meaning::Metric { variant: Some(_), .. })
    }

    pub(super) fn identifies(&self) -> bool {
        matches!(self.meaning, Meaning::Variant | Meaning::Case | Meaning::Time | Meaning::Key(_))
    }

    /// No two columns may have the same.
    fn role(&self) -> Option<(&str, Option<&str>)> {
        match &self.meaning {
            Meaning::Variant => Some(("variant", None)),
            Meaning::Case => Some(("case", None)),
            Meaning::Time => Some(("time_s", None)),
            Meaning::Key(key) => Some((key.name(), None)),
            Meaning::Metric { name, variant, .. } => Some((name, variant.as_deref())),
            Meaning::Ignored | Meaning::Remark | Meaning::Unknown => None,
        }
    }
}

impl Factor {
    fn of(unit: &str, metric: &str) -> Option<Self> {
        match (&plain(unit)[..], plain(metric).ends_with("_ms")) {
            ("", _) | ("ms", true) => Some(Self(0)),
            ("k", false) | ("s", true) => Some(Self(1)),
            ("us", true) => Some(Self(-1)),
            ("ns", true) => Some(Self(-2)),
            _ => None,
        }
    }

    pub(super) fn apply(self, figure: f64) -> f64 {
        let power = f64::from(1000_u32.pow(self.0.unsigned_abs()));
        if self.0 < 0 { figure / power } else { figure * power }
    }
}
