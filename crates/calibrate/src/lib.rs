//! Microbenchmarks that describe a host as a machine file.
//!
//! A [`Calibration`] times small loops of system calls, faults, wake-ups and copies, in rounds. Most
//! are written over the platform, so they run in the simulator too. That is how a timing becomes a
//! constant: the simulator says how much of it the known constants explain, and the rest is the new one.
//!
//! This crate does not depend on the log or the engine, so what they do on a calibrated machine is a
//! prediction.

#![forbid(unsafe_code)]

mod constants;
mod derive;
mod facts;
mod probes;
mod readings;

use std::io;
use std::path::{Path, PathBuf};

use constants::Constants;
use flushlab_native::{Host, Native, NativeError, NativeRun};
use flushlab_platform::{Bytes, Nanos};
use probes::{Bench, Probe};
use readings::Rounds;

/// The probes' files, with room to spare.
const SPACE_NEEDED: Bytes = Bytes::mib(128);

/// The timings of one host, so far.
#[derive(Debug)]
pub struct Calibration {
    host: Host,
    scratch: PathBuf,
    facts: Constants,
    /// How long each loop runs in one round.
    time: Nanos,
    rounds: Rounds,
    warnings: Vec<String>,
}

/// Why there is no machine file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CalibrationError {
    /// The scratch directory is of no use, or a round was halted or interrupted.
    #[error(transparent)]
    Host(#[from] NativeError),
    /// The scratch directory has only this much free space.
    #[error("the scratch directory has {0} free, and calibrating needs {SPACE_NEEDED}")]
    Space(Bytes),
    /// A probe's file could not be written or read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The simulator cannot stand for this host, for this reason.
    #[error("this host cannot be modelled: {0}")]
    Model(String),
}

/// A machine file, and the doubts about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibrated {
    /// The file. It sets every key of the machine, each marked as measured or assumed.
    pub text: String,
    /// What was timed, before anything was derived from it.
    pub timings: Vec<Timing>,
    /// Reasons to doubt it, each with its remedy.
    pub warnings: Vec<String>,
}

/// One measured figure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// What was timed.
    pub name: &'static str,
    /// The mean over the rounds, without the highest and the lowest eighth.
    pub nanos: f64,
    /// The lowest round's.
    pub lowest_nanos: f64,
    /// The highest round's.
    pub highest_nanos: f64,
}

impl Calibration {
    /// How many rounds make a full calibration.
    pub const ROUNDS: u64 = 16;

    /// Looks at the host, and times nothing yet. A `quick` round is too short to trust.
    ///
    /// # Errors
    /// If `scratch` is not a writable directory with enough room.
    pub fn new(scratch: &Path, quick: bool) -> Result<Self, CalibrationError> {
        let host = Host::inspect(scratch)?;
        if host.free_space < SPACE_NEEDED {
            return Err(CalibrationError::Space(host.free_space));
        }
        let (facts, mut warnings) = facts::read(&host, scratch);
        if quick {
            warnings.push("A quick calibration is only a rough one. Leave out --quick.".to_owned());
        }
        let time = Nanos::millis(if quick { 3 } else { 80 });
        let (scratch, rounds) = (scratch.to_owned(), Rounds::default());
        Ok(Self { host, scratch, facts, time, rounds, warnings })
    }

    /// Runs every probe once, in a folder of its own that it then removes.
    ///
    /// A host's speed drifts, so many short rounds describe it better than one long one. Other
    /// work may be done between them.
    ///
    /// # Errors
    /// If a probe fails.
    pub fn round(&mut self) -> Result<(), CalibrationError> {
        let bench = Bench::new(&self.facts, self.time, self.rounds.count());
        let mut run = NativeRun::new(&self.scratch);
        let readings = run.run(move |volumes| {
            let mut readings = probes::processor::measure(&bench);
            for probe in Probe::ALL {
                readings.extend(probe.run::<Native>(&bench, &volumes.wal)?);
            }
            readings.extend(probes::syncs::unwritten_extents(&bench, &volumes.wal)?);
            io::Result::Ok(readings)
        })??;
        if run.pinning().failed > 0 {
            return Err(CalibrationError::Model("it does not let threads be pinned".to_owned()));
        }
        self.rounds.add(readings);
        Ok(())
    }

    /// How many rounds have been run.
    pub fn rounds(&self) -> u64 {
        self.rounds.count() as u64
    }

    /// Derives the constants from the rounds so far.
    ///
    /// # Errors
    /// If the host is beyond the models' limits.
    pub fn finish(&self) -> Result<Calibrated, CalibrationError> {
        let mut constants = self.facts.clone();
        derive::derive(&mut constants, &self.rounds.typical()).map_err(CalibrationError::Model)?;
        let warnings = self.warnings.iter().cloned().chain(self.rounds.unsteadiness());
        let warnings: Vec<_> = warnings.collect();
        let (title, mut description) = facts::describe(&self.host, self.rounds.count());
        description.extend(warnings.iter().map(|warning| format!(" {warning}")));
        let text = constants.to_file(&title, &description);
        Ok(Calibrated { text, timings: self.rounds.timings(), warnings })
    }
}
