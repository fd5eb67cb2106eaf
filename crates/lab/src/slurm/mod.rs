//! Running a sweep as a Slurm job array.

mod commands;
mod jobs;
mod sbatch_options;
mod watch;

pub use commands::Slurm;
pub use jobs::Jobs;
pub use sbatch_options::check_sbatch_argument;
pub use watch::{ArrayError, ArrayOptions, ArrayWatcher, MOST_TASKS, run_on_slurm};
