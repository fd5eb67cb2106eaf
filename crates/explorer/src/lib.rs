//! The explorer: lessons and experiments in a browser.
//!
//! The page sends a set-up, and gets a stream of messages as its points are
//! simulated. A [`Server`] does that live. An [`Export`] saves the same messages beside the same page.
//! All figures and sentences come from `flushlab-report`; the page only arranges them.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only flushlab's own crates use it")]

mod catalog;
mod controls;
mod exploration;
mod export;
mod lessons;
mod limits;
mod messages;
mod page;
mod server;
mod setup;
mod simulations;
mod subjects;
mod watchdog;

pub use export::{Export, Files};
use flushlab_experiment::Library;
use flushlab_lab::Store;
use flushlab_measure::InputError;
use flushlab_targets::SimTarget;
pub use server::Server;

use crate::simulations::Simulations;
use crate::subjects::Subjects;

/// What the command line says.
#[derive(Debug, Default)]
pub struct Options {
    /// The user's own experiment files.
    pub experiments: Vec<String>,
    /// The user's own machine files.
    pub machines: Vec<String>,
    /// Whether those experiments open at their quick part, and an export has a small grid.
    pub quick: bool,
    /// How many runs go at once for one page.
    pub jobs: usize,
    /// Where runs are kept, besides memory.
    pub store: Option<Store>,
}

/// All that can be explored, and the runs that have been done.
pub struct Explorer {
    library: Library,
    subjects: Subjects,
    simulations: Simulations,
    is_quick: bool,
}

impl Explorer {
    /// # Errors
    /// The first fault in a file that `options` names.
    pub fn new(
        library: Library,
        simulator: SimTarget,
        options: Options,
    ) -> Result<Self, InputError> {
        let subjects = Subjects::new(&library, &options)?;
        let simulations = Simulations::new(simulator, options.jobs, options.store);
        Ok(Self { library, subjects, simulations, is_quick: options.quick })
    }
}
