//! A closed-form stand-in for the simulator, and a folder to run experiments in.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use flushlab_experiment::{Library, Options, Study};
use flushlab_lab::Plan;
use flushlab_measure::{
    Control, InputError, Measurement, Prepared, Refusal, RunResult, Sample, Source, Target, Wait,
};
use flushlab_report::Report;
use flushlab_settings::condition::{is, on};
use flushlab_settings::{Nanos, Section, SettingError, Settings, choice, section};
use serde_json::Value as Json;

choice! {
    /// `slow` pays a fault for each client.
    pub(crate) enum Path { Fast = "fast", Slow = "slow", Absent = "absent", Broken = "broken", }
}

section! {
    /// The load.
    pub(crate) struct Workload in "workload" {
        /// Clients.
        clients: u64 = "1", within "1" to "1000";
        /// Computing for each transaction.
        cpu: Nanos = "100us";
        /// Has no effect.
        scale: u64 = "1000";
        /// The path.
        path: Path = "fast";
        /// How far the seed moves the result.
        noise: f64 = "0";
        /// Has no effect.
        sockets: Vec<u64> = "[]";
        /// Is said to belong to the slow path.
        populate: bool = "off", when is(".path", ["slow"]);
        /// Is said to need real hardware, and the fast path.
        pinned: bool = "off", when on(["native"]) & is(".path", ["fast"]);
    }
}

section! {
    /// The processor.
    pub(crate) struct Cpu in "hardware.cpu" {
        /// At least as many as there are clients.
        cores: u64 = "64";
        /// A fault.
        fault: Nanos = "1us";
        /// Is said to belong to the slow path.
        shootdown: Nanos = "1us", when is("workload.path", ["slow"]);
    }
}

section! {
    /// The device.
    pub(crate) struct Device in "hardware.wal_device" {
        /// Its file.
        model: String = "shared";
        /// Has no effect.
        latency: Nanos = "1us";
        /// Has no effect.
        depth: u64 = "1";
    }
}

section! {
    /// How a point is run.
    pub(crate) struct Run in "run" {
        /// Has no effect.
        shrink: u64 = "1";
    }
}

/// `tps = clients / (cpu + clients × fault)`, without the faults on the fast path.
pub(crate) struct Mock(pub Source);

impl Target for Mock {
    fn source(&self) -> Source {
        self.0
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let workload = Workload::read(settings);
        if workload.clients > Cpu::read(settings).cores {
            return Err(Refusal::Invalid(SettingError::new("workload.clients", "too few cores")));
        }
        if workload.path == Path::Absent {
            return Err(Refusal::Unsupported("there is no such hardware".to_owned()));
        }
        let mut prepared = Prepared::default();
        (prepared.shrink, prepared.notes) = (4, vec!["This is a mock.".to_owned()]);
        Ok(prepared)
    }

    fn run(&self, settings: &Settings, seed: u64, _: &Control) -> RunResult {
        let Workload { clients, cpu, path, noise, .. } = Workload::read(settings);
        assert!(path != Path::Broken, "the path is broken");
        let faults = Cpu::read(settings).fault * if path == Path::Slow { clients } else { 0 };
        let seconds =
            (cpu + faults).as_seconds() * (1.0 + noise * ((seed % 201) as f64 / 100.0 - 1.0));
        let mut measurement = Measurement::default();
        let metrics =
            [("tps", clients as f64 / seconds), ("latency_mean_ms", seconds * 1e3), ("extra", 7.0)];
        measurement.metrics = metrics.map(|(name, value)| (name.to_owned(), value)).into();
        let mut wait = Wait::default();
        (wait.wait_event_type, wait.wait_event) = ("IO".to_owned(), "Fault".to_owned());
        wait.share = faults.as_seconds() / (cpu + faults).as_seconds();
        let mut sample = Sample::default();
        (sample.time_s, sample.values) = (1.0, measurement.metrics.clone());
        (measurement.waits, measurement.series) = (vec![wait], vec![sample]);
        Ok(measurement)
    }
}

/// Two paths at three loads. The slow one takes 1.1, 1.2 and 1.5 times as long.
pub(crate) const TWO_PATHS: &str = r#"
[sweep]
workload.clients = [10, 20, 50]
[variants.fast]
[variants.slow]
workload.path = "slow"
"#;

const BUNDLED: [(&str, &str); 3] = [
    (
        "machines/skylake-2s.toml",
        "[cpu]\ncores = { value = 100, sourced = 'a data sheet' }\n[wal_device]\nmodel = 'flash'\ndepth = 8",
    ),
    ("machines/devices/flash.toml", "[device]\nlatency = '20us'\ndepth = 32"),
    (
        "machines/devices/disk.toml",
        "[device]\nlatency = { value = '5ms', measured = 'fio' }\ndepth = 2",
    ),
];

pub(crate) struct Bench {
    folder: tempfile::TempDir,
    pub library: Library,
}

impl Bench {
    /// Writes `experiment` as `test.toml`.
    pub(crate) fn new(experiment: &str) -> Self {
        let keys = [Workload::keys(), Cpu::keys(), Device::keys(), Run::keys()].concat();
        let bundled = BUNDLED.map(|(path, text)| (path.to_owned(), text.to_owned()));
        let library = Library::new(keys, metrics(), BTreeMap::from(bundled));
        let bench = Self { folder: tempfile::tempdir().unwrap(), library };
        bench.write("test.toml", experiment);
        bench
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `flags` are words as on the command line.
    pub(crate) fn study(&self, file: &str, flags: &str) -> Result<Study, InputError> {
        let mut options = Options::default();
        let mut words = flags.split_whitespace().map(str::to_owned);
        while let Some(flag) = words.next() {
            match &flag[..] {
                "--set" => options.set.extend(words.next()),
                "--only" => options.only.extend(words.next()),
                "--machine" => {
                    options.machine = words.next().map(|m| self.path(&m).display().to_string())
                }
                "--seed" => options.seed = words.next().map(|seed| seed.parse().unwrap()),
                "--native" => options.on = Some(Source::Native),
                "--quick" => options.quick = true,
                "--unfitted" => options.unfitted = true,
                _ => panic!("no flag {flag}"),
            }
        }
        self.library.study(self.path(file).to_str().unwrap(), &options)
    }

    pub(crate) fn plan(&self, flags: &str) -> Result<Plan, InputError> {
        Plan::new(self.study("test.toml", flags)?, &Mock(Source::Sim))
    }

    pub(crate) fn run_file(&self, file: &str, flags: &str, jobs: usize) -> Report {
        let study = self.study(file, flags).unwrap();
        let target = Mock(study.source());
        Report::new(Plan::new(study, &target).unwrap().run(&target, jobs, &|| ()))
    }

    pub(crate) fn json(&self, flags: &str) -> Json {
        serde_json::from_str(&self.run_file("test.toml", flags, 1).to_json()).unwrap()
    }

    /// The error with its help, and without the temporary folder.
    pub(crate) fn error(&self, flags: &str) -> String {
        let error = self.plan(flags).unwrap_err();
        let text = format!("{error} | {}", error.help().unwrap_or_default());
        text.replace(&format!("{}/", self.folder.path().display()), "")
    }
}

fn metrics() -> Vec<String> {
    vec!["extra".to_owned(), "wait_share.IO.Fault".to_owned()]
}
