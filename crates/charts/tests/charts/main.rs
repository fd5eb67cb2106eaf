//! The crate from outside: what its SVG, PNG, PDF, CSV and HTML say.

mod figures;
mod kinds;
mod media;
mod report;
mod samples;
mod timelines;
