//! Holds results to what was published and what was claimed.

mod accuracy;
mod numbers;
mod verdict;

pub use accuracy::{Accuracy, Errors};
pub use verdict::{Judgement, Verdict};
