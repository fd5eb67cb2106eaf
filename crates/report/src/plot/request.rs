//! Which figures `plot` is to draw: one from flags, those of a file, or those of the results.

use flushlab_charts::Figure;
use flushlab_experiment::{
    Entry, Fields, FigureKind, FigureSpec, Library, NO_ABLATION, Names, Node, Point, Points, Size,
    Vocabulary, flag_entry, limits, refuse_twins,
};
use flushlab_measure::{InputError, Place, Source, metrics};

use super::input::Input;
use super::{PlotOptions, overlay};
use crate::figures::{Dataset, Origin, Planner, with_defaults};
use crate::files::FigureFile;

/// How many metrics get a figure, of results that have neither throughput nor latency.
const OTHER_METRICS: usize = 4;

pub(super) fn figures(
    library: &Library,
    inputs: &[Input],
    options: &PlotOptions,
) -> Result<Vec<(String, Figure)>, InputError> {
    let first = inputs.first().ok_or_else(|| InputError::new("plot", "no results are named"))?;
    let input_names = overlay::names(inputs, &options.labels)?;
    let vocabulary = overlay::vocabulary(library.vocabulary(), inputs, &input_names)?;
    let points = overlay::points(inputs, &input_names, &vocabulary);
    let origins = inputs.iter().zip(&input_names).map(|(input, name)| Origin {
        name,
        record: &input.record,
        results: input.results.as_ref(),
    });
    let mut dataset = Dataset::new(&points, origins.collect());
    dataset.names_origins |= !options.labels.is_empty();

    let names = names(inputs, &points, &vocabulary);
    let mut specs = match &options.from {
        Some(reference) => from_file(library, reference, names)?,
        None if options.figure.is_empty() => usual(inputs),
        None => vec![from_flags(&options.figure, &main_metrics(first)[0], &names, &points)?],
    };
    if let Some(text) = &options.size {
        let size =
            Size::read(&Node::split(&text.replace(['x', 'X', '×'], ","), &flag("size", text)))?;
        specs.iter_mut().for_each(|spec| spec.size = size);
    }
    let has_profile = &|index| dataset.profile(index).is_some();
    let mut layouts = Planner { points: &points, has_profile }.layouts(specs.clone());
    let mut first_point = 0;
    for input in inputs {
        layouts = input.drawable(layouts, first_point)?;
        first_point += input.point_count();
    }
    let figures = dataset.figures(&layouts);
    if figures.is_empty() {
        return Err(nothing_to_draw(&specs[0], first));
    }
    Ok(figures)
}

/// The pictures that were asked for, each with its data and its caption.
pub(super) fn formats(asked: &[String]) -> Result<Vec<FigureFile>, InputError> {
    let pictures = [("svg", FigureFile::Svg), ("png", FigureFile::Png), ("pdf", FigureFile::Pdf)];
    let chosen =
        asked.iter().map(|text| Node::scalar(text, &flag("format", text)).choice(&pictures));
    let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
    let is_left_out = |file: &FigureFile| {
        !chosen.is_empty() && !chosen.contains(file) && pictures.iter().any(|(_, p)| p == file)
    };
    Ok(FigureFile::ALL.into_iter().filter(|file| !is_left_out(file)).collect())
}

fn flag(name: &str, text: &str) -> Place {
    Place::named(format!("--{} {text}", name.replace('_', "-")))
}

/// What selectors may name: whatever some point has.
fn names<'a>(inputs: &[Input], points: &Points, vocabulary: &'a Vocabulary) -> Names<'a> {
    let distinct = |name: fn(&Point) -> &str| {
        let mut names: Vec<_> = points.list.iter().map(name).filter(|n| !n.is_empty()).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    let mut ablations = distinct(|point| point.ablation.as_deref().unwrap_or_default());
    ablations.push(NO_ABLATION.to_owned());
    Names {
        vocabulary,
        variants: distinct(|point| &point.variant),
        cases: distinct(|point| &point.case),
        ablations,
        baseline: inputs[0].record.baseline.clone(),
        lenient: false,
    }
}

/// The figures of the first input that has an experiment, and simulated against measured.
fn usual(inputs: &[Input]) -> Vec<FigureSpec> {
    let experiment =
        inputs.iter().find_map(|input| Some(&input.results.as_ref()?.plan.study.experiment));
    let (specs, metrics) = match experiment {
        Some(experiment) => (experiment.figures.clone(), experiment.metrics.clone()),
        None => (Vec::new(), main_metrics(&inputs[0])),
    };
    let mut specs = with_defaults(specs, &metrics);
    let simulated = inputs.iter().filter(|input| input.record.source == Source::Sim).count();
    let has_parity = specs.iter().any(|spec| spec.kind == Some(FigureKind::Parity));
    if (1..inputs.len()).contains(&simulated) && !has_parity {
        specs.push(FigureSpec::of_parity(&metrics[0]));
    }
    specs
}

/// What is drawn of results that don't say. It is never empty.
fn main_metrics(input: &Input) -> Vec<String> {
    let measured = input.record.metrics();
    let mut main = vec![metrics::DEFAULT, "latency_mean_ms"];
    if !main.iter().any(|metric| measured.contains(metric)) && !measured.is_empty() {
        main = measured.iter().copied().take(OTHER_METRICS).collect();
    }
    main.sort_by_key(|metric| !measured.contains(metric));
    main.into_iter().map(str::to_owned).collect()
}

/// The rest of the file is not read, so it may be a whole experiment or hold figures alone.
fn from_file(
    library: &Library,
    reference: &str,
    names: Names<'_>,
) -> Result<Vec<FigureSpec>, InputError> {
    let document = Node::parse(&library.open_experiment(reference)?)?;
    let nodes = Fields::open(&document)?.items("figures");
    if !(1..=limits::ITEMS).contains(&nodes.len()) {
        let cause =
            format!("it must have 1 to {} [[figures]], and has {}", limits::ITEMS, nodes.len());
        return Err(document.place.error(cause));
    }
    // The results may be of a part of what the file speaks of.
    let names = Names { lenient: true, ..names };
    let specs = nodes.iter().map(|node| FigureSpec::read(node, &names));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;
    refuse_twins("figure", specs.iter().map(|spec| (&spec.name[..], &spec.place)))?;
    Ok(specs)
}

/// Reads flags as the `[[figures]]` entry that they stand for.
fn from_flags(
    flags: &[(String, String)],
    metric: &str,
    names: &Names<'_>,
    points: &Points,
) -> Result<FigureSpec, InputError> {
    let mut entries: Vec<Entry> = Vec::new();
    for (name, text) in flags {
        let place = flag(name, text);
        let earlier = entries.iter().position(|entry| entry.name == *name);
        let node = match &name[..] {
            "where" | "relative_to" if name == "where" || text.contains('=') => {
                let earlier = earlier.map(|at| entries.remove(at).node);
                let mut all =
                    earlier.map_or(Ok(Vec::new()), |node| node.entries().map(<[_]>::to_vec))?;
                all.push(flag_entry(&format!("--{}", name.replace('_', "-")), text)?);
                Node::table(all, &place)
            }
            "metric" | "panels" => Node::split(text, &place),
            _ => Node::scalar(text, &place),
        };
        entries.push(Entry { name: name.clone(), place, node });
    }
    let mut spec = FigureSpec::read(&Node::table(entries, &Place::named("plot")), names)?;
    if flags.iter().all(|(name, _)| name != "metric") && spec.kind != Some(FigureKind::Series) {
        spec.metrics = vec![metric.to_owned()];
    }
    if points.select(&spec.selector).is_empty() {
        return Err(InputError::new("--where", format!("no point has {}", spec.selector)));
    }
    if let Some(reference) =
        spec.relative_to.as_ref().filter(|s| !points.list.iter().any(|p| s.allows(p)))
    {
        return Err(InputError::new("--relative-to", format!("no point has {reference}")));
    }
    Ok(spec)
}

fn nothing_to_draw(spec: &FigureSpec, input: &Input) -> InputError {
    let wanted = spec.metrics.join(", ");
    let needs = match spec.kind {
        Some(FigureKind::Waits) => "wait events".to_owned(),
        Some(FigureKind::Series) => format!("{wanted} over time"),
        Some(FigureKind::Latency) => "a histogram of latencies".to_owned(),
        Some(FigureKind::Parity) => {
            format!("{wanted} simulated, and published or measured at the same settings")
        }
        _ if spec.relative_to.is_some() => {
            format!("{wanted} at a point and at another to divide by")
        }
        _ => wanted,
    };
    let measured = Vec::from_iter(input.record.metrics());
    let help = match spec.kind {
        _ if measured.is_empty() => {
            "no point of these results was measured; results.csv has the reasons".to_owned()
        }
        Some(FigureKind::Series) if input.record.lacks_series() => {
            "the runs were too short for a sample; shorten run.sample_interval".to_owned()
        }
        Some(FigureKind::Parity) => "name simulated and measured results together".to_owned(),
        _ => format!("{} has {}", input.path.display(), measured.join(", ")),
    };
    let cause = format!("there is nothing to draw: the figure `{}` needs {needs}", spec.name);
    Place::Nowhere.error(cause).with_help(help)
}
