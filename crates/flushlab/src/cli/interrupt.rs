//! Ctrl-C ends the process at once, unless that would leave something half done.

#![expect(clippy::disallowed_types, reason = "this lock is the host's, and no simulation takes it")]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use flushlab_lab::{Measurement, Prepared, Refusal, Source, Target};
use flushlab_settings::Settings;

use super::console;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Held while files are being written, or a native run has a folder to remove.
static BUSY: Mutex<()> = Mutex::new(());

pub(super) fn install() {
    let installed = ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::SeqCst);
        crate::targets::interrupt();
        uninterrupted(|| ());
    });
    if let Err(error) = installed {
        console::say(format_args!("warning: Ctrl-C may leave files behind: {error}"));
    }
}

/// Does all of `work` or none of it, and exits if Ctrl-C came before or meanwhile.
pub(super) fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _busy = BUSY.lock().unwrap_or_else(PoisonError::into_inner);
    exit_if_interrupted();
    let result = work();
    exit_if_interrupted();
    result
}

fn exit_if_interrupted() {
    if INTERRUPTED.load(Ordering::SeqCst) {
        console::say("\ninterrupted");
        std::process::exit(130);
    }
}

/// A target whose runs get to clean up after themselves.
pub(super) struct Tidy(pub Box<dyn Target>);

impl Target for Tidy {
    fn source(&self) -> Source {
        self.0.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        uninterrupted(|| self.0.prepare(settings))
    }

    fn run(&self, settings: &Settings, seed: u64) -> Result<Measurement, String> {
        uninterrupted(|| self.0.run(settings, seed))
    }

    fn metrics(&self) -> Vec<String> {
        self.0.metrics()
    }

    fn host(&self) -> BTreeMap<String, String> {
        uninterrupted(|| self.0.host())
    }
}
