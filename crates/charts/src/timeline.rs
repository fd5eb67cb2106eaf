//! Lanes of what threads, locks and devices do over a short time.

use crate::{ChartError, Medium, MissingFont, Shade, csv_text_cell};

/// A figure with time across and a lane for each actor. All times are in microseconds.
#[derive(Debug, Clone, PartialEq)]
pub struct Timeline {
    /// Above the figure.
    pub title: String,
    /// Below it; may be empty.
    pub caption: String,
    /// What it is sized for.
    pub medium: Medium,
    /// Where the time axis ends. It starts at 0.
    pub length: f64,
    /// The lanes from the top, with a gap after each group.
    pub groups: Vec<Vec<Lane>>,
}

/// One thread, lock or device.
#[derive(Debug, Clone, PartialEq)]
pub struct Lane {
    /// At its left.
    pub name: String,
    /// Later ones are painted over earlier ones.
    pub stretches: Vec<LaneSpan>,
    /// When its transactions end.
    pub commits: Vec<f64>,
}

/// A time in one state.
#[derive(Debug, Clone, PartialEq)]
pub struct LaneSpan {
    /// When it starts.
    pub from: f64,
    /// When it ends.
    pub to: f64,
    /// What the legend calls it.
    pub state: String,
    /// How it is painted.
    pub tone: Tone,
    /// Written on it if there is room; may be empty.
    pub label: String,
}

/// What sort of state a [`LaneSpan`] is in. The legend keeps this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    /// Getting on with it.
    Work,
    /// Able to, but without a processor.
    Ready,
    /// Waiting, in the colour that a stacked layer of this shade has.
    Wait(Shade),
    /// A lock with one holder.
    Held,
    /// A lock with readers.
    Shared,
    /// A device at work.
    Device,
}

impl Timeline {
    /// The most lanes that are drawn.
    pub const MAX_LANES: usize = 48;

    /// A timeline for a screen, without a caption.
    pub fn new(title: &str, length: f64, groups: Vec<Vec<Lane>>) -> Self {
        Self {
            title: title.to_owned(),
            caption: String::new(),
            medium: Medium::Screen,
            length,
            groups,
        }
    }

    /// The timeline as an SVG document.
    ///
    /// # Errors
    /// [`ChartError::TooMany`] past [`Timeline::MAX_LANES`].
    pub fn svg(&self) -> Result<String, ChartError> {
        crate::draw::timeline::draw(self)?.svg(&self.title)
    }

    /// As [`Timeline::svg`], with each stretch's state and length in a `data-tooltip` attribute.
    pub fn svg_with_tooltips(&self) -> Result<String, ChartError> {
        crate::draw::timeline::draw(self)?.svg_with_tooltips(&self.title)
    }

    /// The timeline as a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, ChartError> {
        crate::draw::timeline::draw(self)?.png()
    }

    /// The timeline as a vector PDF.
    pub fn pdf(&self) -> Result<Vec<u8>, ChartError> {
        crate::draw::timeline::draw(self)?.pdf(&self.title)
    }

    /// The characters that [`Timeline::png`] and [`Timeline::pdf`] draw as boxes on this host.
    pub fn missing_font(&self) -> Result<Option<MissingFont>, ChartError> {
        Ok(crate::draw::timeline::draw(self)?.missing_font())
    }

    /// A row for each stretch in painting order, and for each commit, under the header
    /// `lane,state,from_us,to_us,label`.
    pub fn csv(&self) -> Result<String, ChartError> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer
            .write_record(["lane", "state", "from_us", "to_us", "label"])
            .map_err(ChartError::render)?;
        for lane in self.lanes() {
            let stretches =
                lane.stretches.iter().map(|s| (&s.state[..], s.from, s.to, &s.label[..]));
            for (state, from, to, label) in
                stretches.chain(lane.commits.iter().map(|&at| ("Commit", at, at, "")))
            {
                let [name, state, label] = [&lane.name[..], state, label].map(csv_text_cell);
                let row: [&str; 5] = [&name, &state, &from.to_string(), &to.to_string(), &label];
                writer.write_record(row).map_err(ChartError::render)?;
            }
        }
        String::from_utf8(writer.into_inner().map_err(ChartError::render)?)
            .map_err(ChartError::render)
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.groups.iter().flatten()
    }
}

impl Lane {
    /// An empty lane.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), stretches: Vec::new(), commits: Vec::new() }
    }
}

impl LaneSpan {
    /// A stretch without a label.
    pub fn new(from: f64, to: f64, state: &str, tone: Tone) -> Self {
        Self { from, to, state: state.to_owned(), tone, label: String::new() }
    }

    /// The same with a label.
    #[must_use]
    pub fn labelled(self, label: &str) -> Self {
        Self { label: label.to_owned(), ..self }
    }
}
