//! Results for people: tables, figures, the HTML page, and the files that hold them.
//!
//! A [`Report`] is an experiment's results with their verdicts. A [`Plot`] draws saved ones anew, and a
//! [`Traced`] window becomes a timeline. This is the only crate that uses `flushlab-charts`.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod accuracy;
mod answer;
mod figures;
mod files;
mod plot;
mod report;
mod reproductions;
mod restore;
mod section;
mod tables;
mod terminal;
mod trace;
mod validation;
mod views;
mod words;

pub use accuracy::{folder_for_accuracy, save_fit, save_score};
pub use files::{
    Saved, folder_for_index, folder_for_plan, folder_for_record, save, save_index, save_record,
};
pub use flushlab_charts::{Medium, MissingFont};
pub use plot::{Plot, PlotError, PlotOptions, holds_results};
pub use report::Report;
pub use reproductions::Reproductions;
pub use terminal::describe_plan;
pub use trace::{Traced, View};
pub use validation::{folder_for_validation, make_way_for_validation, save_input, save_validation};
pub use views::{Against, CloseUp, Picture, PointName, Views};
pub use words::{key_in_words, value_in_words};
