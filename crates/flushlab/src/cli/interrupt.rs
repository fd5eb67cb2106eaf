//! Ctrl-C ends the process at once, unless that would leave something half done.

#![expect(clippy::disallowed_types, reason = "this lock is the host's, and no simulation takes it")]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fs, thread};

use flushlab_measure::{Control, Prepared, Refusal, RunResult, Source, Target};
use flushlab_settings::Settings;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::console;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Held while files are being written, or a native run has a folder to remove.
static BUSY: Mutex<()> = Mutex::new(());
/// The real run that is under way, or the last one.
static REAL_RUN: Mutex<Option<Control>> = Mutex::new(None);
/// Run once, just before the process ends.
static ON_EXIT: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

pub(super) fn install() {
    let hangup = (!hangup_is_ignored()).then_some(SIGHUP);
    let installed =
        Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup)).and_then(|mut all| {
            thread::Builder::new().spawn(move || {
                all.forever().next();
                INTERRUPTED.store(true, Ordering::SeqCst);
                flushlab_native::interrupt();
                lock(&REAL_RUN).iter().for_each(Control::cancel);
                uninterrupted(|| ());
            })
        });
    if let Err(error) = installed {
        console::say(format_args!("warning: Ctrl-C may leave files behind: {error}"));
    }
}

/// A sweep under `nohup` must outlive its terminal. Where the system does not tell, no handler is
/// the safe choice.
fn hangup_is_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_none_or(|mask| (mask >> (SIGHUP - 1)) & 1 == 1)
}

/// Has `cleanup` run if Ctrl-C ends the process.
pub(super) fn on_exit(cleanup: impl Fn() + Send + Sync + 'static) {
    ON_EXIT.set(Box::new(cleanup)).ok();
}

/// Does all of `work` or none of it, and exits if Ctrl-C came before or meanwhile.
pub(super) fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _busy = lock(&BUSY);
    exit_if_interrupted();
    let result = work();
    exit_if_interrupted();
    result
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn exit_if_interrupted() {
    if INTERRUPTED.load(Ordering::SeqCst) {
        console::say("\ninterrupted");
        ON_EXIT.get().inspect(|cleanup| cleanup());
        std::process::exit(130);
    }
}

/// A target whose runs get to clean up after themselves.
pub(super) struct Uninterrupted(pub Box<dyn Target>);

impl Target for Uninterrupted {
    fn source(&self) -> Source {
        self.0.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        uninterrupted(|| self.0.prepare(settings))
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        *lock(&REAL_RUN) = Some(control.clone());
        uninterrupted(|| self.0.run(settings, seed, control))
    }

    fn host(&self) -> BTreeMap<String, String> {
        uninterrupted(|| self.0.host())
    }
}
