//! `flushlab trace`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use flushlab_analysis::Focus;
use flushlab_experiment::{FileNames, Library};
use flushlab_lab::{Folder, Plan};
use flushlab_measure::{Control, InputError, RecordedPoint, Status};
use flushlab_platform::Nanos;
use flushlab_report::{Medium, MissingFont, Traced, View};
use flushlab_settings::Value;
use flushlab_sim::probe::{Extent, Probe, Window};
use flushlab_targets::{Probed, SimTarget};
use serde_json::json;

use super::console::{Progress, print, say};
use super::ending::{conclude, unwritten};
use super::explain::Subject;
use super::{Failure, interrupt};
use crate::Registry;

/// The default window is open for about so many transactions of each client.
const TRANSACTIONS_WITHIN: u64 = 20;
/// How the names of one variant's files end. The first is the trace.
const ENDINGS: [&str; 6] = ["trace.json", "svg", "png", "pdf", "csv", "caption.txt"];

#[derive(Args)]
pub(super) struct Trace {
    #[command(flatten)]
    subject: Subject,
    /// When the window opens, as `time_s` in series.csv counts, such as 90s (default: after 50
    /// transactions a client, or at once in a shorter run)
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Nanos>,
    /// How long it is, such as 20ms (default: 20 transactions a client)
    #[arg(long, value_name = "TIME", value_parser = time)]
    length: Option<Nanos>,
    /// How many backends the timeline draws, up to 32
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=32))]
    backends: u8,
    /// How many of their commits it draws, up to 500 (default: two each, and at least six)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=500))]
    commits: Option<u16>,
    /// What the timeline is sized for
    #[arg(long, value_name = "SIZE", default_value = "screen", ignore_case = true)]
    size: Size,
    /// Where to write the traces and timelines (default: results/NAME-trace-HASH)
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// One seed gives one trace (default: 1)
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Size {
    Screen,
    Paper,
    Column,
    Slide,
}

pub(super) fn trace(
    library: &Library,
    registry: &Registry,
    arguments: &Trace,
) -> Result<(), Failure> {
    let (subject, target) = (&arguments.subject, registry.simulator());
    if let Some(record) = subject.real_results(library)? {
        return Err(subject.refuse(&record, "there is no run to trace").into());
    }
    if arguments.length == Some(Nanos::ZERO) {
        return Err(InputError::new("--length", "the window must be longer than nothing").into());
    }
    let plan = subject.plan(library, &target, arguments.seed)?;
    let hashed = Plan::folder_name(&format!("{}-trace", plan.name()), std::slice::from_ref(&plan));
    let focus = Focus::of_plan(plan);
    focus.choice().into_iter().for_each(|choice| say(format_args!("note: {choice}")));
    let points = Vec::from_iter(focus.record().points.iter().filter(|p| p.status == Status::Ok));
    let stems = stems(&points);
    let names = stems.iter().flat_map(|stem| ENDINGS.map(|ending| format!("{stem}.{ending}")));
    let out = arguments
        .out
        .clone()
        .unwrap_or_else(|| PathBuf::from("results").join(hashed + &arguments.window_name()));
    let folder = Folder::for_files(&out, &Vec::from_iter(names))?;

    let progress = Progress::start(&focus.record().name, points.len() as u64);
    let (mut files, mut told, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    let mut missing_fonts = Vec::new();
    for (point, stem) in points.into_iter().zip(&stems) {
        let mut traced =
            arguments.simulate(&target, &focus, point, Probed::TRANSACTIONS_BEFORE_TRACE);
        if traced.is_err() && arguments.at.is_none() {
            // The run may be shorter than that.
            traced = arguments.simulate(&target, &focus, point, 0);
        }
        match traced.and_then(|traced| Ok((traced.files(arguments.view())?, traced))) {
            Ok((contents, traced)) => {
                files.extend(
                    ENDINGS.map(|ending| format!("{stem}.{ending}")).into_iter().zip(contents),
                );
                missing_fonts.extend(traced.missing_font(arguments.view()));
                let [trace, timeline] = [0, 1].map(|i| out.join(format!("{stem}.{}", ENDINGS[i])));
                told.push((&point.variant, traced.summary(), traced.facts(), trace, timeline));
            }
            Err(reason) => failures.push(format!("{}: {reason}", point.variant)),
        }
        progress.advance();
    }
    drop(progress);
    if let Some(warning) = MissingFont::merge(missing_fonts) {
        say(format_args!("warning: {warning}"));
    }
    if !files.is_empty() {
        let saved = interrupt::uninterrupted(|| folder.save_files(&files));
        saved.map_err(|error| unwritten(&folder, &error))?;
    }
    if arguments.json {
        let traces = told.iter().map(|(variant, _, window, trace, timeline)| {
            let [trace, timeline] = [trace, timeline].map(|path| path.display().to_string());
            json!({ "variant": variant, "window": window, "trace": trace, "timeline": timeline })
        });
        let all = json!({ "format": 1, "where": focus.place(), "traces": Vec::from_iter(traces) });
        print(format_args!("{all:#}\n"))?;
    } else {
        for (variant, summary, _, trace, timeline) in &told {
            let (trace, timeline) = (trace.display(), timeline.display());
            print(format_args!(
                "{variant}: {summary}\n  for Perfetto: {trace}\n  drawn: {timeline}\n"
            ))?;
        }
    }
    conclude(failures)
}

impl Trace {
    fn simulate(
        &self,
        target: &SimTarget,
        focus: &Focus,
        point: &RecordedPoint,
        before: u64,
    ) -> Result<Traced, String> {
        let (record, shrink) = (focus.record(), point.shrink.unwrap_or(1));
        let clients = record.setting(point, "workload.clients").and_then(Value::as_number);
        let each = |count| Extent::Transactions(count * clients.unwrap_or(1.0) as u64);
        let mut probe = Probe::default();
        probe.stops = true;
        probe.window = Some(Window::new(
            self.at.map_or(each(before), |at| Extent::Time(at / shrink)),
            self.length.map_or(each(TRANSACTIONS_WITHIN), Extent::Time),
        ));
        let mut settings = focus.settings(point);
        // The run must not end before the window.
        if self.at.is_some() && settings.get("run.precision") == Some(&Value::Auto) {
            settings.insert("run.precision", Value::Number(0.0));
        }
        let mut findings = None;
        let result = target.simulate(
            (&settings, focus.seeds(point)[0], &Control::default()),
            Some(probe),
            &mut findings,
        );
        match (findings, result) {
            (Some(findings), result) if findings.stopped || result.is_ok() => {
                let ran = (findings.elapsed * shrink).as_seconds();
                Traced::new(focus, point, findings).ok_or_else(|| {
                    format!("the measurement ended after {ran:.3} s, before the window; give an earlier --at")
                })
            }
            (_, result) => Err(result.err().map(|error| error.to_string()).unwrap_or_default()),
        }
    }

    fn view(&self) -> View {
        let medium = match self.size {
            Size::Screen => Medium::Screen,
            Size::Paper => Medium::Paper,
            Size::Column => Medium::Column,
            Size::Slide => Medium::Slide,
        };
        View { backends: self.backends.into(), commits: self.commits.map(usize::from), medium }
    }

    /// Keeps another window from replacing this one in the default folder.
    fn window_name(&self) -> String {
        let part = |word: &str, time: Option<Nanos>| time.map(|time| format!("-{word}-{time}"));
        [part("at", self.at), part("for", self.length)].into_iter().flatten().collect()
    }
}

/// A file name for each variant.
fn stems(points: &[&RecordedPoint]) -> Vec<String> {
    let mut names = FileNames::default();
    let stem = |point: &&RecordedPoint| {
        let is_mark = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric();
        let words = point.variant.trim_matches(is_mark).to_lowercase().replace('_', "-");
        names.take(if words.is_empty() { "variant" } else { &words })
    };
    points.iter().map(stem).collect()
}

fn time(text: &str) -> Result<Nanos, String> {
    text.parse::<Nanos>().map_err(|error| error.to_string())
}
