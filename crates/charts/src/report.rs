//! The HTML report as plain data. Every string is text, never markup.

use crate::{ChartError, Figure, Source};

/// One page about several experiments: each one's answer, and then a scorecard of all their claims.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// The page's heading.
    pub title: String,
    /// A line under the heading, such as the version and the seed; may be empty.
    pub subtitle: String,
    /// One for each experiment.
    pub sections: Vec<Section>,
}

impl Report {
    /// A report without a subtitle.
    pub fn new(title: impl Into<String>, sections: Vec<Section>) -> Self {
        Self { title: title.into(), subtitle: String::new(), sections }
    }

    /// The report as one HTML page that needs no other file, no network and no scripts.
    pub fn html(&self) -> Result<String, ChartError> {
        crate::html::overview(self)
    }
}

/// What a report says about one experiment. Whatever is empty is left out.
#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    /// The experiment's short name, such as `mmap-wal`.
    pub name: String,
    /// The experiment's title.
    pub title: String,
    /// Where the results come from.
    pub source: Source,
    /// What the experiment asks.
    pub question: String,
    /// The finding, in a sentence.
    pub answer: String,
    /// Why these results do not give the experiment's answer.
    pub no_answer: String,
    /// Whether a [`Report`] shows its first figure. If none is featured, all are.
    pub is_featured: bool,
    /// The path from a [`Report`] to its own page.
    pub page: Option<String>,
    /// The way back from its own page.
    pub home: Option<Link>,
    /// Whose published work it uses.
    pub credit: Vec<String>,
    /// Paragraphs on how the numbers were made.
    pub notes: Vec<String>,
    /// Doubts about the numbers, shown prominently.
    pub warnings: Vec<String>,
    /// The claims with their verdicts.
    pub claims: Vec<Claim>,
    /// Drawn inline. The first one stands under the answer.
    pub figures: Vec<ReportFigure>,
    /// Shown after the figures.
    pub tables: Vec<Table>,
    /// The parameters that were fitted. A table without rows says that none was.
    pub fitted: Option<Table>,
    /// What the results take for granted.
    pub assumptions: Vec<String>,
    /// The shell command that reruns it.
    pub command: String,
    /// Its result files.
    pub files: Vec<Link>,
}

impl Section {
    /// A section with only a heading; fill in the other fields.
    pub fn new(name: impl Into<String>, title: impl Into<String>, source: Source) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            source,
            question: String::new(),
            answer: String::new(),
            no_answer: String::new(),
            is_featured: false,
            page: None,
            home: None,
            credit: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            claims: Vec::new(),
            figures: Vec::new(),
            tables: Vec::new(),
            fitted: None,
            assumptions: Vec::new(),
            command: String::new(),
            files: Vec::new(),
        }
    }

    /// Its own page, which needs no other file, no network and no scripts.
    pub fn html(&self, subtitle: &str) -> Result<String, ChartError> {
        crate::html::experiment(self, subtitle)
    }
}

/// A claim and how it fared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    /// Its short name.
    pub id: String,
    /// What it says.
    pub text: String,
    /// How it fared.
    pub verdict: Verdict,
    /// The value found, formatted.
    pub value: String,
    /// What the value had to be, such as `≥ 1.05`.
    pub bound: String,
    /// Why it is a known miss or was skipped; may be empty.
    pub note: String,
}

impl Claim {
    /// A claim with an empty value, bound and note; fill those in.
    pub fn new(id: impl Into<String>, text: impl Into<String>, verdict: Verdict) -> Self {
        let (value, bound, note) = Default::default();
        Self { id: id.into(), text: text.into(), verdict, value, bound, note }
    }
}

/// How a claim fared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It holds.
    Pass,
    /// It does not hold.
    Fail,
    /// It does not hold, as was declared beforehand.
    Miss,
    /// It was not judged.
    Skipped,
    /// It is a question, and the answer is yes.
    Observed,
    /// It is a question, and the answer is no.
    NotObserved,
}

/// A figure, which carries its own caption, and the files it was saved as.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportFigure {
    /// What is drawn.
    pub figure: Figure,
    /// Links under it.
    pub files: Vec<Link>,
}

impl ReportFigure {
    /// A figure with links to its files.
    pub fn new(figure: Figure, files: Vec<Link>) -> Self {
        Self { figure, files }
    }
}

/// A link to a file near the report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    /// What the reader sees, such as `PNG`.
    pub label: String,
    /// Relative to the report, with `/` between folders. It is a path, not a URL: the report encodes it.
    pub path: String,
}

impl Link {
    /// A link to `path`.
    pub fn new(label: impl Into<String>, path: impl Into<String>) -> Self {
        Self { label: label.into(), path: path.into() }
    }
}

/// A captioned table of formatted cells. Columns of numbers are aligned to the right.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    /// Says what it holds, and whether that is published, simulated or measured.
    pub caption: String,
    /// The column headings.
    pub header: Vec<String>,
    /// The rows; a short one is padded.
    pub rows: Vec<Vec<String>>,
    /// A footnote; may be empty.
    pub note: String,
    /// Whether it starts folded away under its caption.
    pub collapsed: bool,
}

impl Table {
    /// A table without a note, collapsed if it has more than 24 rows.
    pub fn new(caption: impl Into<String>, header: Vec<String>, rows: Vec<Vec<String>>) -> Self {
        let collapsed = rows.len() > 24;
        Self { caption: caption.into(), header, rows, note: String::new(), collapsed }
    }
}
