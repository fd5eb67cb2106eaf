//! A traced window of a simulated run, as a file for Perfetto and as a drawn timeline.

mod perfetto;
mod timeline;

use flushlab_analysis::Focus;
use flushlab_charts::MissingFont;
use flushlab_measure::{Record, RecordedPoint};
use flushlab_platform::{Nanos, WaitClass, WaitEvent};
use flushlab_sim::probe::{Activity, Findings, Span, ThreadUse, Trace, Window};
use serde_json::{Value as Json, json};
pub use timeline::View;

pub struct Traced {
    /// The experiment, the variant and the place.
    title: String,
    /// The machine, the seed and the version.
    circumstances: String,
    shrink: u64,
    threads: Vec<ThreadUse>,
    devices: usize,
    trace: Trace,
}

impl Traced {
    /// `None` if the run ended before the window.
    pub fn new(focus: &Focus, point: &RecordedPoint, findings: Findings) -> Option<Self> {
        let (record, place) = (focus.record(), focus.place());
        let at = if place.is_empty() { "" } else { " at " };
        let circumstances =
            first_repeat(record, point, record.fits.len() + record.inherited_fits.len());
        let title = format!("{}: {}{at}{place}", record.name, point.variant);
        Self::titled(title, circumstances, point, findings)
    }

    pub(crate) fn titled(
        title: String,
        circumstances: String,
        point: &RecordedPoint,
        findings: Findings,
    ) -> Option<Self> {
        Some(Self {
            title,
            circumstances,
            shrink: point.shrink.unwrap_or(1),
            threads: findings.threads,
            devices: findings.devices.len(),
            trace: findings.trace?,
        })
    }

    /// The trace, and then the timeline as SVG, PNG, PDF, CSV and a caption.
    pub fn files(&self, view: View) -> Result<Vec<Vec<u8>>, String> {
        let timeline = self.timeline(view);
        let caption = format!("{}\n{}\n", timeline.title, timeline.caption);
        let (svg, csv) = (timeline.svg().map(Vec::from), timeline.csv().map(Vec::from));
        let files = [
            Ok(self.perfetto().into()),
            svg,
            timeline.png(),
            timeline.pdf(),
            csv,
            Ok(caption.into()),
        ];
        files.into_iter().collect::<Result<_, _>>().map_err(|error| error.to_string())
    }

    /// What the timeline's PNG and PDF show as boxes. [`Self::files`] tells why it can't be drawn.
    pub fn missing_font(&self, view: View) -> Option<MissingFont> {
        self.timeline(view).missing_font().ok()?
    }

    pub fn summary(&self) -> String {
        let (length, start) = (self.trace.length.as_seconds() * 1e3, self.start_s());
        let (transactions, spans) = (self.commits().count(), self.trace.spans.len());
        let full = format!(", cut short at about {} spans", Window::MOST_SPANS);
        let full = if self.trace.is_full { &full[..] } else { "" };
        format!(
            "{length:.3} ms from {start:.3} s{full}, with {transactions} transactions and {spans} spans (simulated)"
        )
    }

    pub fn facts(&self) -> Json {
        json!({
            "source": "sim",
            "start_s": self.start_s(),
            "length_ns": self.trace.length.0,
            "cut_short": self.trace.is_full,
            "transactions": self.commits().count(),
            "spans": self.trace.spans.len(),
        })
    }

    /// When the window opens, at full scale.
    fn start_s(&self) -> f64 {
        (self.trace.start * self.shrink).as_seconds()
    }

    /// The transactions that end in the window.
    fn commits(&self) -> impl Iterator<Item = &Span> {
        let ends =
            |span: &&Span| span.activity == Activity::Transaction && span.to < self.trace.length;
        self.trace.spans.iter().filter(ends)
    }
}

/// Where a picture of a point's first repeat comes from. It depends on `fitted` constants.
pub(crate) fn first_repeat(record: &Record, point: &RecordedPoint, fitted: usize) -> String {
    format!(
        "Simulated on {}; first repeat of seed {}; flushlab {}. Fitted constants: {fitted}.",
        point.machine, record.seed, record.version
    )
}

fn lock_name(event: WaitEvent) -> String {
    match event.class() {
        WaitClass::Lock => format!("Row of {}", event.name()),
        _ => event.to_string(),
    }
}

fn micros(time: Nanos) -> f64 {
    time.0 as f64 / 1e3
}
