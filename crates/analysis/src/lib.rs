//! Conclusions from results: claims and their verdicts, fits, comparisons, explanations and validation.
//!
//! Each can be had as a [`Table`] or as JSON. This crate draws nothing, and writes no file.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod compare;
mod explain;
mod fitting;
mod judge;
mod table;
mod validation;

pub use compare::{CompareOptions, Comparison, may_pair};
pub use explain::{Explanation, Focus};
pub use fitting::{Derived, FitError, fit};
pub use judge::{Accuracy, Errors, Judgement, Verdict};
pub use table::{CANNOT_TELL, Column, Table, table};
pub use validation::{
    COUNT_COLUMNS, Cells, EFFECT_LIMIT, MEDIAN_LIMIT, PAIR_COLUMNS, POSTGRES_LIMIT, TPS,
    Validation, ValidationRow,
};
