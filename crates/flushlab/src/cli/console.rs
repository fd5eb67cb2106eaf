//! Writing to the terminal, or to whatever stands in for it.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use flushlab_measure::{Control, InputError, quote};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, Report};

use super::Failure;

/// Writes a result. A reader that has gone, as `head` does, is no failure.
pub(super) fn print(result: impl Display) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match write!(stdout, "{result}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Run(vec![format!("cannot write to standard output: {error}")]))
        }
        _ => Ok(()),
    }
}

/// Writes a line of progress or a warning.
pub(super) fn say(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// A path as one word of a command to paste, which no program takes for a flag.
pub(super) fn argument(path: &Path) -> String {
    let path = path.to_string_lossy();
    quote(&format!("{}{path}", if path.starts_with('-') { "./" } else { "" }))
}

/// Shows bad input, with the line at fault if it is in a file.
pub(super) fn explain(error: &InputError) {
    /// A longer line would fill the screen, and hide the message.
    const LONGEST_LINE: usize = 400;
    let mut diagnostic = MietteDiagnostic::new(error.to_string());
    diagnostic.help = error.help().map(str::to_owned);
    let excerpt = error.excerpt().and_then(|(_, text, span)| {
        let start = text.get(..span.start)?.rfind('\n').map_or(0, |newline| newline + 1);
        let end = start + text[start..].lines().next()?.len();
        (end - start <= LONGEST_LINE).then_some((text, span.start..span.end.min(end)))
    });
    let report = match excerpt {
        Some((text, span)) => Report::new(diagnostic.with_label(LabeledSpan::underline(span)))
            .with_source_code(text.to_owned()),
        None => Report::new(diagnostic),
    };
    let theme = match io::stderr().is_terminal() {
        true => GraphicalTheme::default(),
        false => GraphicalTheme::unicode_nocolor(),
    };
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let mut text = String::new();
    match handler.with_context_lines(1).render_report(&mut text, &*report) {
        Ok(()) => say(text.trim_end()),
        Err(_) => say(error),
    }
}

/// A bar on a terminal, and elsewhere a line for each fifth of a long sweep.
pub(super) struct Progress {
    /// What the runs report to.
    pub control: Control,
    bar: ProgressBar,
    name: String,
    done: AtomicU64,
    total: u64,
}

impl Progress {
    pub(super) fn start(name: &str, total: u64) -> Self {
        let template =
            "{prefix} {wide_bar} {pos}/{len} runs{under_way}, {elapsed}, about {eta} to go";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let control = Control::default();
        let runs = control.clone();
        // One long run would otherwise show no sign of life.
        let style =
            style.with_key("under_way", move |state: &ProgressState, out: &mut dyn fmt::Write| {
                let done = runs.runs_done();
                if done > state.pos() as f64 {
                    write!(out, " ({:.0}%)", 100.0 * done / total as f64).ok();
                }
            });
        let bar = ProgressBar::new(total).with_style(style).with_prefix(name.to_owned());
        if bar.is_hidden() {
            say(format_args!("{name}: {total} run{}", if total == 1 { "" } else { "s" }));
        } else {
            bar.enable_steady_tick(std::time::Duration::from_secs(1));
        }
        Self { control, bar, name: name.to_owned(), done: AtomicU64::new(0), total }
    }

    /// Advances until `done` runs are.
    pub(super) fn reach(&self, done: u64) {
        (self.done.load(Ordering::Relaxed)..done.min(self.total)).for_each(|_| self.advance());
    }

    /// Writes a line without breaking the bar.
    pub(super) fn say(&self, line: impl Display) {
        self.bar.suspend(|| say(line));
    }

    pub(super) fn advance(&self) {
        const LINES: u64 = 5;
        self.bar.inc(1);
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        let is_milestone = done * LINES / self.total > (done - 1) * LINES / self.total;
        if self.bar.is_hidden() && self.total >= 2 * LINES && is_milestone {
            say(format_args!("{}: {done} of {} runs done", self.name, self.total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
