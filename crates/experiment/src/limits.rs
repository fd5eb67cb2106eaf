//! What the harness refuses at once. `docs/experiment-files.md` states the same figures.

/// Points of one experiment, before exclusions, and again with its ablations.
pub(crate) const POINTS: usize = 20_000;
/// Points times their repeats.
pub const RUNS: usize = 100_000;
/// Bytes of an experiment, machine, device, published or SQL file.
pub(crate) const FILE_BYTES: u64 = 1 << 20;
/// Machine files in one chain of `extends`.
pub(crate) const EXTENDS: usize = 16;
/// Fitted parameters of one experiment.
pub(crate) const FITS: usize = 5;
/// Claims, figures, ablations, exclusions or published tables of one experiment, each.
pub const ITEMS: usize = 100;
