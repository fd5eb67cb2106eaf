//! `flushlab compare`.

use std::path::PathBuf;

use clap::Args;
use flushlab_analysis::{CompareOptions, Comparison};
use flushlab_measure::Record;

use super::Failure;
use super::console::print;

#[derive(Args)]
pub(super) struct Compare {
    /// Saved results: a folder, or its results.json. Alone, its variants are compared
    #[arg(value_name = "A")]
    a: PathBuf,
    /// Other saved results, of any source, to compare with the first
    #[arg(value_name = "B")]
    b: Option<PathBuf>,
    /// A's variant (default: the baseline, or with two results, the one of the same name)
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// B's variant (default: each in turn)
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Compare only the points with these values of a key or case
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    only: Vec<String>,
    /// Columns of results.csv, or wait_share.TYPE.EVENT (default: tps)
    #[arg(long, value_name = "NAME[,NAME…]", value_delimiter = ',')]
    metric: Vec<String>,
    /// The intervals' confidence, from 50 to 99.9
    #[arg(long, value_name = "PERCENT", default_value = "95", value_parser = percentage)]
    confidence: f64,
    /// Count the repeats needed to tell a difference of this size (default: the one seen)
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    effect: Option<f64>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn compare(arguments: Compare) -> Result<(), Failure> {
    let (a, b) =
        (Record::read_shareable(&arguments.a)?, arguments.b.as_deref().map(Record::read_shareable));
    let options = CompareOptions {
        baseline: arguments.baseline,
        variant: arguments.variant,
        only: arguments.only,
        metrics: arguments.metric,
        confidence: arguments.confidence,
        effect: arguments.effect,
    };
    let comparison = Comparison::new(a, b.transpose()?, &options)?;
    print(if arguments.json { comparison.to_json() } else { comparison.to_string() })
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>();
    number.map(|percent| percent / 100.0).map_err(|_| "expected a percentage, such as 5 or 5%")
}
