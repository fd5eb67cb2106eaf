//! The compiler's behaviour, a file for each part of it.

mod commands;
mod distributions;
mod limits;
mod partitions;
mod refusals;
mod setup;
mod shrinking;
mod statements;
mod support;
mod values;
mod variables;
