//! What the harness refuses at once. `docs/experiment-files.md` states the same figures.

/// Points of one experiment, before exclusions, and again with its ablations.
pub(crate) const POINTS: usize = 20_000;
/// Points times their repeats.
pub(crate) const RUNS: usize = 100_000;
/// Bytes of an experiment, machine, device or published file.
pub(crate) const FILE_BYTES: u64 = 1 << 20;
/// Bytes of a `results.json` that is rerun.
pub(crate) const RESULTS_BYTES: u64 = 1 << 30;
/// Machine files in one chain of `extends`.
pub(crate) const EXTENDS: usize = 16;
/// Fitted parameters of one experiment.
pub(crate) const FITS: usize = 5;
/// Claims, figures, ablations, exclusions or published tables of one experiment, each.
pub(crate) const ITEMS: usize = 100;
