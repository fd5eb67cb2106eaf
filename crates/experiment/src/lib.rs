//! From experiment files to points.
//!
//! A [`Library`] holds the keys, the metrics and the bundled files. It reads an [`Experiment`] and the
//! command line's flags into a [`Study`], which knows every [`Point`] and what was published for it.
//! All bad input in files is found here. This crate runs nothing, and knows no particular workload.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod check;
mod definition;
mod evidence;
mod file_names;
mod flags;
mod input;
mod library;
pub mod limits;
mod options;
mod points;
mod rerun;
mod schema;
mod sharing;
mod standalone;
mod study;

pub use check::{Against, Check, Pairing, Term};
pub use definition::corpus;
pub use definition::{
    Answer, Claim, Dimension, Experiment, FigureKind, FigureSpec, Fit, Measure, NO_ABLATION, Names,
    Profile, Quoted, Reference, Size, Summary, refuse_twins,
};
pub use evidence::FitGroup;
pub use file_names::FileNames;
pub use input::{Assignment, Entry, Fields, FileKind, MACHINE, Machine, Node, REPEATS, Vocabulary};
pub use library::{Bundled, Library};
pub use options::{Options, Request, flag_entry};
pub use points::{Counterparts, Point, Points, is_model_key};
pub use sharing::{EARLIER, Locations};
pub use study::Study;
