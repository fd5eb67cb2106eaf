//! Holds results to what was published and what was claimed.

mod accuracy;
mod check;
mod evidence;
mod numbers;
mod verdict;

pub(crate) use accuracy::{Accuracy, Errors};
pub(crate) use check::Check;
pub use evidence::PublishedFigure;
pub(crate) use evidence::{Evidence, FitGroup};
pub(crate) use verdict::{Judgement, Verdict};
