//! The crate from outside: what its SVG, PNG, CSV and HTML say.

mod figures;
mod report;
mod samples;
