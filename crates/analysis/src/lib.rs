//! Conclusions from results: claims and their verdicts, fits, scores, comparisons, explanations and validation.
//!
//! Each can be had as a [`Table`] or as JSON. This crate draws nothing, and writes no file.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod compare;
mod explain;
mod fitting;
mod judge;
mod scoring;
mod table;
mod trials;
mod validation;

pub use compare::{CompareOptions, Comparison, may_pair};
pub use explain::{Explanation, Focus};
pub use fitting::{Derived, FitError, Fitting, FoundFit, fit};
pub use judge::{Accuracy, Errors, Judgement, Verdict};
pub use scoring::{
    Expectation, NEAR, Prediction, SCORE_FILE, Score, Scored, Scoring, Spread, Summary,
};
pub use table::{CANNOT_TELL, Column, Table, table};
pub use validation::{
    COUNT_COLUMNS, Cells, EFFECT_LIMIT, MEDIAN_LIMIT, PAIR_COLUMNS, POSTGRES_LIMIT, TPS,
    Validation, ValidationRow,
};
