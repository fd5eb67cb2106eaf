//! `flushlab plot`: figures from saved results.

use std::path::PathBuf;

use clap::Args;
use flushlab_experiment::Library;
use flushlab_report::{PlotError, PlotOptions};

use super::console::{print, say};
use super::{Failure, interrupt};

const FIGURE: &str = "One figure, as in an experiment's [[figures]]";

#[derive(Args)]
pub(super) struct Plot {
    /// Folders of results, or their results.json or record.json.zst, to lay over each other, or a report's folder
    #[arg(value_name = "RESULTS", required = true)]
    results: Vec<PathBuf>,
    /// Where to write (default: results/plot-HASH; results that are only redrawn stay in place)
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// paper (7 inches), column (3⅓ inches), slide (16:9), screen, or WIDTHxHEIGHT in pixels
    #[arg(long, value_name = "SIZE")]
    size: Option<String>,
    /// Only these of svg, png and pdf; the CSV and the caption are always written
    #[arg(long, value_name = "FORMAT[,FORMAT…]", value_delimiter = ',')]
    format: Vec<String>,
    /// What to call each of the results, in their order
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    label: Vec<String>,
    /// Draw the [[figures]] of this file or bundled experiment
    #[arg(long, value_name = "FILE|NAME", conflicts_with = "Figure")]
    from: Option<String>,
    /// Use the experiments as they are now; their points must not have changed
    #[arg(long)]
    current: bool,
    /// Print the files' paths as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    figure: Figure,
}

#[derive(Args)]
#[command(next_help_heading = FIGURE)]
struct Figure {
    /// lines, bars, stacked, ratio, waits, series, latency, heatmap or parity
    #[arg(long, value_name = "KIND")]
    kind: Option<String>,
    /// What to draw (default: tps)
    #[arg(long, value_name = "METRIC[,METRIC…]")]
    metric: Vec<String>,
    /// A key, variant, case or input along the x axis
    #[arg(long, value_name = "KEY")]
    x: Option<String>,
    /// The key of a heatmap's rows; in any other figure, the same as --metric
    #[arg(long, value_name = "KEY|METRIC")]
    y: Option<String>,
    /// Place the points along the x axis by this metric
    #[arg(long, value_name = "METRIC")]
    x_metric: Option<String>,
    /// A panel for each value of these
    #[arg(long, value_name = "KEY[,KEY…]")]
    panels: Option<String>,
    /// Only the points with these values of a key, variant, case, ablation or input
    #[arg(long = "where", alias = "only", value_name = "KEY=VALUE[,VALUE…]")]
    selector: Vec<String>,
    /// Divide by the baseline, or by the point that differs only in this
    #[arg(long, value_name = "baseline|KEY=VALUE")]
    relative_to: Vec<String>,
    /// Draw each ratio as its change in percent
    #[arg(long)]
    change: bool,
    /// The files' name
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The heading
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The x axis's label
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    x_label: Option<String>,
    /// The y axis's label
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    y_label: Option<String>,
    /// A logarithmic x axis
    #[arg(long)]
    log_x: bool,
    /// A logarithmic y axis, or scale of colours
    #[arg(long)]
    log_y: bool,
    /// Let the y axis span the data, instead of starting at zero
    #[arg(long)]
    zoom_y: bool,
}

pub(super) fn plot(library: &Library, arguments: &Plot) -> Result<(), Failure> {
    let options = PlotOptions {
        figure: arguments.figure.fields(),
        from: arguments.from.clone(),
        current: arguments.current,
        size: arguments.size.clone(),
        formats: arguments.format.clone(),
        labels: arguments.label.clone(),
    };
    let plot = flushlab_report::Plot::new(library, &arguments.results, &options)?;
    let out = arguments.out.as_deref().unwrap_or(plot.default_folder());
    interrupt::install();
    let plotted = interrupt::uninterrupted(|| plot.save(out)).map_err(|error| match error {
        PlotError::Input(error) => Failure::Input(error),
        error => Failure::Run(vec![format!("{}: {error}", out.display())]),
    })?;
    plotted.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let paths: Vec<_> = plotted.files.iter().map(|path| path.display().to_string()).collect();
    match arguments.json {
        true => print(format_args!(
            "{:#}\n",
            serde_json::json!({ "files": paths, "warnings": plotted.warnings })
        )),
        false => print(format_args!("{}\n", paths.join("\n"))),
    }
}

impl Figure {
    fn fields(&self) -> Vec<(String, String)> {
        let is_map =
            self.kind.as_ref().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("heatmap"));
        let (rows, metric) = if is_map { (&self.y, &None) } else { (&None, &self.y) };
        let metrics: Vec<_> = self.metric.iter().chain(metric).cloned().collect();
        let metrics = (!metrics.is_empty()).then(|| metrics.join(","));
        let on = |is_set: bool| is_set.then(|| "on".to_owned());
        let single = [
            ("kind", &self.kind),
            ("metric", &metrics),
            ("x", &self.x),
            ("y", rows),
            ("x_metric", &self.x_metric),
            ("panels", &self.panels),
            ("name", &self.name),
            ("title", &self.title),
            ("x_label", &self.x_label),
            ("y_label", &self.y_label),
            ("change", &on(self.change)),
            ("log_x", &on(self.log_x)),
            ("log_y", &on(self.log_y)),
            ("zoom_y", &on(self.zoom_y)),
        ];
        (single.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?))))
            .chain(self.selector.iter().map(|text| ("where", text)))
            .chain(self.relative_to.iter().map(|text| ("relative_to", text)))
            .map(|(name, text)| (name.to_owned(), text.clone()))
            .collect()
    }
}
