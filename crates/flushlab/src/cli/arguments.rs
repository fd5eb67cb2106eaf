//! The commands and their flags. The doc comments are the help text.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use flushlab_platform::PciAddress;

/// Runs real WAL code on simulated and real machines, and holds the results to published ones.
#[derive(Parser)]
#[command(name = "flushlab", version)]
#[command(after_help = "Start with `flushlab serve`, and open the address that it prints.")]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Simulate experiments, beside their published results, with a verdict on each claim
    Reproduce(Reproduce),
    /// Run one experiment, simulated or on this host
    Run(Run),
    /// Explore lessons and experiments in a browser, or export the lessons as a static site
    Serve(super::serve::Serve),
    /// Put the shards of a sweep together
    Merge(super::merge::Merge),
    /// Derive an experiment's fitted parameters afresh
    Fit(Fit),
    /// Predict published results for machines that the fit left out, and give the errors
    Accuracy(super::accuracy::Accuracy),
    /// Say whether B is faster or slower than A, or that the repeats cannot tell
    Compare(super::compare::Compare),
    /// Say where a transaction's time went, what is saturated, and how the variants differ
    Explain(super::explain::Explain),
    /// Write a window of a simulated run for Perfetto, and draw a timeline of a few commits
    Trace(super::trace::Trace),
    /// Read the output of pgbench, psql, pg_waldump, pg_test_fsync, fio or lscpu, or a table of results
    Import(super::import::Arguments),
    /// Draw saved results again, at another size, with other axes, or several over each other
    Plot(Box<super::plot::Plot>),
    /// Cut the power at random, and check what recovery brings back
    CrashTest(super::crash::Arguments),
    /// Say what this host supports, and why not
    Doctor(super::doctor::Doctor),
    /// Measure this host with microbenchmarks, and write a machine file
    Calibrate(super::calibrate::Calibrate),
    /// Hold the simulator to runs on this host
    Validate(super::validate::Validate),
    /// List the bundled experiments, machines, devices and published tables
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a bundled file
    Show {
        /// A name that `list` gives
        name: String,
    },
    /// List every key with its default, limits and meaning
    Keys {
        /// Only the keys that start with this, such as wal.mmap
        prefix: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print the manual's key reference
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// Write a commented experiment file to start from
    New {
        /// The file to create; it must not exist
        file: PathBuf,
        /// Copy this bundled file instead
        #[arg(long, value_name = "NAME")]
        from: Option<String>,
    },
    /// Print the JSON Schema of a kind of file, for editors
    Schema(super::reference::Schema),
    /// Print a shell's completions
    Completions(super::reference::Completions),
}

#[derive(Args)]
pub(super) struct Reproduce {
    /// Experiment files or bundled names (default: the headline experiments)
    #[arg(value_name = "FILE|NAME")]
    pub experiments: Vec<String>,
    /// Every bundled experiment
    #[arg(long, conflicts_with = "experiments")]
    pub all: bool,
    /// Where to write DIR/NAME/ and DIR/index.html (default: results/reproduce-HASH)
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Exit with 1 if a claim fails that is not a declared known miss
    #[arg(long)]
    pub check: bool,
    /// Run a small part, in seconds, without verdicts
    #[arg(long)]
    pub quick: bool,
    /// Use no value that the experiment or its machines mark as fitted, and run only published points
    #[arg(long)]
    pub unfitted: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub resuming: super::sweep::Resuming,
}

#[derive(Args)]
pub(super) struct Run {
    /// An experiment file, a bundled name, or a results.json to run again
    #[arg(value_name = "FILE|NAME")]
    pub experiment: String,
    /// Where to run (default: sim)
    #[arg(long, value_name = "PLATFORM", ignore_case = true)]
    pub on: Option<On>,
    /// Where to write the results (default: results/NAME-HASH)
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Use this machine instead of the experiment's
    #[arg(long, value_name = "FILE|NAME")]
    pub machine: Option<String>,
    /// Set a key; several values are swept, and brackets keep a list together
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    pub set: Vec<String>,
    /// Run only the points with these values of a key, variant, case or ablation
    #[arg(long, value_name = "KEY=VALUE[,VALUE…]")]
    pub only: Vec<String>,
    /// Check everything and list the points with an estimate of time and memory, but run and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// The folder on whose filesystem a real run keeps its files (default: the current one)
    #[arg(long, value_name = "DIR")]
    pub scratch: Option<PathBuf>,
    /// Confirm that a native run DESTROYS the contents of the NVMe controller at wal.nvme.address
    /// or workload.io.nvme_address
    #[arg(long, value_name = "PCI-ADDRESS")]
    pub destroy_nvme: Option<PciAddress>,
    /// Run a small part, in seconds, without verdicts
    #[arg(long)]
    pub quick: bool,
    /// Use no value that the experiment or its machines mark as fitted, and run only published points
    #[arg(long)]
    pub unfitted: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub resuming: super::sweep::Resuming,
    #[command(flatten)]
    pub cluster: super::cluster::Cluster,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum On {
    /// The simulator
    Sim,
    /// This host
    Native,
    /// Real PostgreSQL and pgbench, in a private cluster on this host
    Postgres,
}

#[derive(Args)]
pub(super) struct Fit {
    /// An experiment file or a bundled name
    #[arg(value_name = "FILE|NAME")]
    pub experiment: String,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub(super) struct Common {
    /// One seed gives one simulated result (default: 1)
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Simulated runs at once, up to 1024 (default: the CPUs that this process may use)
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Common {
    pub(super) fn jobs(&self) -> usize {
        jobs(self.jobs)
    }
}

/// What `--jobs` comes to.
pub(super) fn jobs(flag: Option<u16>) -> usize {
    let available = || std::thread::available_parallelism().map_or(1, NonZero::get);
    flag.map_or_else(available, usize::from)
}
