//! What the page is told, in the order in which it is. `page/types.d.ts` has the same shapes.

use std::collections::BTreeMap;

use flushlab_experiment::Study;
use flushlab_measure::InputError;
use flushlab_report::{Against, CloseUp, Picture, PointName};
use serde::Serialize;

use crate::controls::Control;

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(crate) enum Message {
    /// The experiment has been read. If the changes are refused, this is the experiment without them.
    Experiment {
        title: String,
        question: String,
        controls: Vec<Control>,
        /// The keys that have one value at all points.
        values: BTreeMap<String, String>,
        /// The experiment's file as it is written.
        text: String,
        /// Whether that file asks for its quick part itself.
        is_always_quick: bool,
        /// The file that gives this set-up's points, unless it was refused.
        download: Option<Download>,
    },
    /// Nothing more will come.
    Refusal {
        /// What the command line would say.
        message: String,
        help: Option<String>,
        /// The key whose value is at fault, if that is known.
        key: Option<String>,
        fault: Fault,
    },
    Progress {
        /// Points, of which `saved` needed no run.
        done: usize,
        saved: usize,
        total: usize,
        /// The first figure, if it has gained a point.
        draft: Option<Picture>,
    },
    Results {
        pictures: Vec<Picture>,
        tables: Vec<Table>,
        points: Vec<PointName>,
        /// The point to look at if the address names none of these.
        usual_point: usize,
        notes: Vec<String>,
        warnings: Vec<String>,
    },
    CloseUp {
        point: usize,
        #[serde(flatten)]
        close_up: CloseUp,
    },
    Overlay {
        /// The figures that both have, with the pinned set-up's series in them.
        pictures: Vec<Picture>,
        /// The pinned set-up's file.
        download: Download,
    },
    Against(Against),
    /// All has been said.
    End,
}

/// Where the cause of a refusal lies.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fault {
    /// In the experiment, whatever the controls say.
    File,
    Changes,
    Pinned,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Download {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Table {
    caption: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    note: String,
}

impl Download {
    pub(crate) fn of(study: &Study) -> Result<Self, InputError> {
        Ok(Self { name: format!("{}.toml", study.name()), text: study.standalone_file()? })
    }
}

impl From<flushlab_analysis::Table> for Table {
    fn from(
        flushlab_analysis::Table { caption, header, rows, note }: flushlab_analysis::Table,
    ) -> Self {
        Self { caption, header, rows, note }
    }
}
