//! What a table's columns mean: by their headings and cells, or by `--column` and `--wide`.

use flushlab_measure::InputError;
use flushlab_settings::{Key, Kind};

use super::grid::Grid;
use crate::Context;
use crate::cells::{self, Factor, plain};
use crate::naming::without_run_number;

/// Headings that people use, and flushlab's names for them.
const ALIASES: [(&str, &str); 9] = [
    ("clients client client_count connections num_clients number_of_clients", "workload.clients"),
    ("scale scale_factor scaling_factor", "workload.scale"),
    ("jobs number_of_threads", "workload.jobs"),
    ("protocol query_mode", "workload.protocol"),
    ("script", "workload.script"),
    ("throughput transactions_per_second transactions_s", "tps"),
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

pub(super) struct Column<'a> {
    pub heading: String,
    /// What `--column` calls it: its heading, or `#3` if that is blank or not its own.
    pub handle: String,
    pub meaning: Meaning<'a>,
}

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

/// `--column` as a shell takes it, whatever the heading holds.
pub(crate) fn flag(heading: &str, meaning: &str) -> String {
    let pair = flushlab_measure::quote(&format!("{heading}={meaning}"));
    // clap would take a word that starts with `-` for another flag.
    format!("--column{}{pair}", if heading.starts_with('-') { '=' } else { ' ' })
}

/// What a column's cells are, leaving out the blank ones and those in rows of totals.
#[derive(Clone, Copy, Default)]
struct Contents {
    figures: usize,
    /// Those that start with a digit, as `8GB` and a date do.
    numeric: usize,
    comparisons: usize,
    filled: usize,
    /// Whether they do anything but count up from 0 or 1.
    skips: bool,
}

fn contents(grid: &Grid<'_>) -> Vec<Contents> {
    let mut columns = vec![Contents::default(); grid.headings.len()];
    let mut last: Vec<Option<u64>> = vec![None; columns.len()];
    for cells in
        grid.rows.iter().map(|row| grid.cells(row)).filter(|row| !cells::is_summary(&row[0]))
    {
        for ((cell, column), last) in cells.iter().zip(&mut columns).zip(&mut last) {
            if cells::is_missing(cell) || cells::is_summary(cell) {
                continue;
            }
            let is_comparison =
                cell.starts_with(['+', '-', '−']) || cell.ends_with(['%', 'x', '×']);
            column.filled += 1;
            column.figures += usize::from(cells::is_figure(cell));
            column.numeric += usize::from(cell.starts_with(|c: char| c.is_ascii_digit()));
            column.comparisons += usize::from(
                is_comparison
                    && cell.contains(char::is_numeric)
                    && cell.matches(char::is_alphabetic).count() <= 1,
            );
            let number = cell.parse::<u64>().ok();
            let counts = number.is_some_and(|n| last.map_or(n <= 1, |last| n - 1.min(n) == last));
            column.skips |= !counts;
            *last = number;
        }
    }
    columns
}

pub(super) fn read<'a>(
    grid: &Grid<'_>,
    context: &Context<'a>,
) -> Result<Vec<Column<'a>>, InputError> {
    let error =
        |cause: String, help: String| grid.file.error(grid.header_index, cause).with_help(help);
    if let Some(flag) = context.options.columns.iter().find(|flag| !flag.contains('=')) {
        let error = InputError::new(format!("--column {flag}"), "it gives no meaning");
        return Err(error.with_help("write HEADING=NAME"));
    }
    let groups = grid.groups();
    let mut columns: Vec<Column<'a>> = Vec::new();
    for (at, (heading, contents)) in grid.headings.iter().zip(contents(grid)).enumerate() {
        let place = format!("#{}", at + 1);
        let given = meaning_given(&place, context).or(meaning_given(heading, context));
        let mut meaning = match given {
            Some(given) => parse(given, context)?,
            None => by_contents(heading, contents, at == 0, context)?,
        };
        let unit = grid.units.get(at).filter(|unit| !cells::is_missing(unit));
        if let Some(unit) = unit.filter(|_| !given.is_some_and(|given| given.contains(':'))) {
            meaning.set_unit(unit).ok_or_else(|| {
                let help = format!("convert it, or add {}", flag(&place, "ignore"));
                error(format!("`{unit}` is no unit of the column `{heading}`"), help)
            })?;
        }
        let namesakes = grid.headings.iter().filter(|other| plain(other) == plain(heading)).count();
        if let Meaning::Metric(Metric { runs: runs @ None, .. }) = &mut meaning {
            *runs = groups.as_ref().filter(|_| namesakes > 1).map(|groups| groups[at].clone());
        }
        let is_own = namesakes == 1 && !plain(heading).is_empty();
        let handle = if is_own { heading.clone() } else { place };
        let column = Column { heading: heading.clone(), handle, meaning };
        let is_twin = |other: &&Column<'_>| other.role().is_some() && other.role() == column.role();
        if let Some(twin) = columns.iter().find(is_twin) {
            let cause = format!("the columns `{}` and `{heading}` mean the same", twin.heading);
            let help = match &column.meaning {
                Meaning::Metric(Metric { name, .. }) => {
                    let [one, other] = [(twin, "A"), (&column, "B")]
                        .map(|(own, variant)| flag(&own.handle, &format!("{name}@{variant}")));
                    format!("name their variants, as with {one} {other}")
                }
                _ => format!("add {}", flag(&column.handle, "ignore")),
            };
            return Err(error(cause, help));
        }
        columns.push(column);
    }
    if !columns.iter().any(|column| matches!(column.meaning, Meaning::Metric(_))) {
        let cause =
            format!("no column is known to hold a metric, among: {}", grid.headings.join(", "));
        let unknown =
            Vec::from_iter(columns.iter().filter(|c| matches!(c.meaning, Meaning::Unknown)));
        let help = match unknown[..] {
            [] => "give the column of figures a heading such as tps".to_owned(),
            [only] => format!("if it holds throughputs, add {}", flag(&only.handle, "tps")),
            _ => "if the variants or runs are columns of throughputs, add --wide tps".to_owned(),
        };
        return Err(error(cause, help));
    }
    Ok(columns)
}

/// `NAME[:UNIT][@VARIANT]`.
fn parse<'a>(given: &str, context: &Context<'a>) -> Result<Meaning<'a>, InputError> {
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

fn by_heading<'a>(heading: &str, context: &Context<'a>) -> Meaning<'a> {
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
        let (own, unit) = name.split_once('_')?;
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

/// For a heading that says nothing, the cells decide between a label and numbers.
fn by_contents<'a>(
    heading: &str,
    contents: Contents,
    is_first: bool,
    context: &Context<'a>,
) -> Result<Meaning<'a>, InputError> {
    let Contents { figures, numeric, comparisons, filled, skips } = contents;
    // `--wide tps` is not meant for `patched latency`.
    let is_latency =
        |name: &str| plain(name).split('_').any(|word| ["lat", "latency"].contains(&word));
    let names_another = |metric: &str| is_latency(heading) && !is_latency(metric);
    let is_blank = plain(heading).is_empty();
    Ok(match (by_heading(heading, context), &context.options.wide) {
        (Meaning::RunNumber, _) if numeric < filled => Meaning::Label,
        (Meaning::Unknown, _) if filled == 0 => Meaning::Ignored,
        // The index that pandas and R write.
        (Meaning::Unknown, _) if is_blank && !skips => Meaning::RunNumber,
        (Meaning::Unknown, _) if comparisons == filled => Meaning::Ignored,
        (Meaning::Unknown, _)
            if figures == 0 && (numeric < filled || is_first && !cells::is_time(heading)) =>
        {
            Meaning::Label
        }
        (Meaning::Unknown, _) if is_first && figures < filled && numeric < filled => Meaning::Label,
        (Meaning::Unknown, Some(_)) if cells::is_summary(heading) => Meaning::Ignored,
        (Meaning::Unknown, Some(metric)) if !is_blank && figures > 0 && !names_another(metric) => {
            parse(&format!("{metric}@{heading}"), context)?
        }
        (meaning, _) => meaning,
    })
}

impl Meaning<'_> {
    fn metric(name: &str, factor: Option<Factor>) -> Self {
        Self::Metric(Metric { name: name.to_owned(), factor, runs: None, is_given: false })
    }

    /// `None` if its figures cannot be in this unit.
    fn set_unit(&mut self, unit: &str) -> Option<()> {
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

impl Column<'_> {
    pub(super) fn holds_figures(&self) -> bool {
        match self.meaning {
            Meaning::Key(key) => *key.kind() == Kind::Number,
            Meaning::Metric(_) | Meaning::Time(_) => true,
            _ => false,
        }
    }

    pub(super) fn metric(&self) -> Option<&Metric> {
        if let Meaning::Metric(metric) = &self.meaning { Some(metric) } else { None }
    }

    /// For a message.
    pub(super) fn name(&self) -> String {
        match (plain(&self.heading).is_empty(), &self.handle[..]) {
            (true, "#1") => "the first column".to_owned(),
            (true, handle) => format!("the column {handle}"),
            (false, _) => format!("the column `{}`", self.heading),
        }
    }

    /// No two columns may have the same.
    fn role(&self) -> Option<(&str, Option<&str>)> {
        match &self.meaning {
            Meaning::Time(_) => Some(("time_s", None)),
            Meaning::Key(key) => Some((key.name(), None)),
            Meaning::Metric(Metric { name, runs, .. }) => Some((name, runs.as_deref())),
            _ => None,
        }
    }
}
