//! The harness from file to results, against a target whose answers can be worked out by hand.

mod accuracy;
mod answers;
mod bad_input;
mod captions;
mod claims;
mod comparisons;
mod fits;
mod idle_keys;
mod mock;
mod native;
mod noise;
mod plots;
mod precedence;
mod records;
mod results;
mod series;
mod sharing;
mod sweeps;
mod unfitted;
mod validation;
mod waits;
