//! Timing one `flushlab` command.

use std::ffi::OsString;
use std::fs::{self, File};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use wait4::Wait4;

/// A build of flushlab.
pub struct Build(OsString);

impl Build {
    /// The one that is measured.
    pub fn current() -> Self {
        Self::named_by("FLUSHLAB")
    }

    /// The release that it is compared with.
    pub fn baseline() -> Self {
        Self::named_by("BASELINE")
    }

    fn named_by(variable: &str) -> Self {
        Self(std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} names no binary")))
    }

    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }

    /// What a command prints.
    pub fn ask(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().expect("flushlab starts");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Runs an experiment that is given as text, into a fresh folder, so that nothing is resumed.
    pub fn run(&self, experiment: &str, flags: &[&str]) -> Timed {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let path = |name| folder.path().join(name);
        fs::write(path("case.toml"), experiment).expect("the folder is writable");
        let mut command = self.command();
        command.arg("run").arg(path("case.toml")).arg("--out").arg(path("out")).args(flags);
        let log = File::create(path("log")).expect("the folder is writable");
        command.stdout(log.try_clone().expect("a second handle")).stderr(log);
        let start = Instant::now();
        let used = command.spawn().and_then(|mut child| child.wait4()).expect("flushlab starts");
        let wall_seconds = start.elapsed().as_secs_f64();
        let read = |name| fs::read_to_string(path(name)).expect("flushlab wrote it");
        assert!(used.status.success(), "{}", read("log"));
        Timed {
            wall_seconds,
            cpu_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
            peak_bytes: used.rusage.maxrss as f64,
            results: serde_json::from_str(&read("out/results.json")).expect("it is JSON"),
        }
    }
}

pub struct Timed {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
    results: Value,
}

impl Timed {
    /// One of the first run's `counters` or `metrics`.
    pub fn figure(&self, kind: &str, name: &str) -> f64 {
        self.results["points"][0]["runs"][0][kind][name]
            .as_f64()
            .unwrap_or_else(|| panic!("no {name}"))
    }

    /// One of the first point's settings.
    pub fn setting(&self, key: &str) -> &Value {
        let own = self.results["points"][0]["settings"].get(key);
        own.unwrap_or(&self.results["settings"][key])
    }
}

/// What a long run did beyond a short one, which leaves out start-up and figures.
pub struct Extra {
    pub seconds: f64,
    pub transactions: f64,
    pub events: f64,
}

impl Extra {
    pub fn between(short: &Timed, long: &Timed) -> Self {
        let more = |name| long.figure("counters", name) - short.figure("counters", name);
        let seconds = long.cpu_seconds - short.cpu_seconds;
        Self { seconds, transactions: more("transactions"), events: more("simulator_events") }
    }
}
