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
use flushlab_native::{Host, LoadWatch, Native, NativeError, NativeRun};
use flushlab_platform::{Bytes, Nanos};
use probes::{Bench, Probe};
use readings::{Readings, Rounds};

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
    /// How many more rounds may be run again because other load disturbed them.
    spare_rounds: u64,
    /// Disturbed rounds that had to be kept.
    disturbed: usize,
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
    /// The same probe on the new machine, if the simulator can run it.
    pub simulated_nanos: Option<f64>,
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
        let time = Nanos::millis(if quick { 3 } else { 70 });
        let spare_rounds = if quick { 0 } else { Self::ROUNDS / 4 };
        let (scratch, rounds) = (scratch.to_owned(), Rounds::default());
        Ok(Self { host, scratch, facts, time, rounds, spare_rounds, disturbed: 0, warnings })
    }

    /// Runs every probe once, in a folder of its own that it then removes.
    ///
    /// A host's speed drifts, so many short rounds describe it better than one long one. Other
    /// work may be done between them.
    ///
    /// # Errors
    /// If a probe fails.
    pub fn round(&mut self) -> Result<(), CalibrationError> {
        let (mut readings, mut was_disturbed) = self.attempt()?;
        while was_disturbed && self.spare_rounds > 0 {
            self.spare_rounds -= 1;
            (readings, was_disturbed) = self.attempt()?;
        }
        self.disturbed += usize::from(was_disturbed);
        self.rounds.add(readings);
        Ok(())
    }

    /// Also returns whether other load disturbed it.
    fn attempt(&self) -> Result<(Readings, bool), CalibrationError> {
        let bench = Bench::new(&self.facts, self.time, self.rounds.count());
        let (mut run, watch) = (NativeRun::new(&self.scratch), LoadWatch::start());
        let readings = run.run(move |volumes| {
            let mut readings = probes::processor::measure(&bench);
            readings.extend(probes::server::measure(&bench)?);
            readings.extend(probes::working_sets::measure(&bench)?);
            for probe in Probe::ALL {
                readings.extend(probe.run::<Native>(&bench, &volumes.wal)?);
            }
            readings.extend(probes::syncs::unwritten_extents(&bench, &volumes.wal)?);
            io::Result::Ok(readings)
        })??;
        if run.pinning().failed > 0 {
            return Err(CalibrationError::Model("it does not let threads be pinned".to_owned()));
        }
        Ok((readings, watch.read().is_some_and(|load| load.is_disturbing)))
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
        let simulated = derive::replay(&constants).map_err(CalibrationError::Model)?;
        let mut warnings = self.warnings.clone();
        warnings.extend(self.rounds.unsteadiness());
        warnings.extend(derive::misfits(&self.rounds.typical(), &simulated));
        warnings.extend((self.disturbed > 0).then(|| {
            format!(
                "Other programs, or a hypervisor's other guests, took this host's processors in {} of \
                 {} rounds. Stop them, and calibrate again.",
                self.disturbed,
                self.rounds.count()
            )
        }));
        let (title, mut description) = facts::describe(&self.host, self.rounds.count());
        description.extend(warnings.iter().map(|warning| format!(" {warning}")));
        let body = constants.to_file(&title, &description);
        let text = format!("{}\n{body}", seal(&body));
        Ok(Calibrated { text, timings: self.rounds.timings(&simulated), warnings })
    }
}

impl Calibrated {
    /// Whether this is a calibration's [`text`](Self::text), so that replacing it loses nobody's work.
    pub fn is_unedited(text: &str) -> bool {
        text.split_once('\n').is_some_and(|(first, body)| first == seal(body))
    }
}

fn seal(body: &str) -> String {
    let checksum = crc32c::crc32c(body.as_bytes());
    format!("# flushlab calibrate replaces this file unless it has been edited ({checksum:08x}).")
}
