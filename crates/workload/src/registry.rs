//! The workloads that `workload.script` chooses between, on one platform.

use std::io;
use std::sync::Arc;

use flushlab_engine::Strategies;
use flushlab_measure::{Control, Prepared, Refusal, waits};
use flushlab_platform::{Platform, Volumes};
use flushlab_settings::{Key, Kind, Section, SettingError, Settings, StrategyTable, Value};

use crate::config::{Clients, Run};
use crate::context::{Body, Job};
use crate::hardware::Hardware;
use crate::{Storage, Workload, clients, meters, scripts};

const SCRIPT: &str = "workload.script";
const HELP: &str = "What runs: one of pgbench's three scripts; `savepoints`, which locks an account, updates a \
    teller in a sub-transaction and locks the account again in another; `custom`, the scripts of \
    `workload.files`; `touch-relations`, which queries \
    one of `workload.relations` empty tables; `wal-append`, the log alone; `mmap-faults`, which counts the \
    faults of one mapping; `lock`, one lock round a counter; `io`, blocks of a file or a device; \
    or a workload that another crate has registered.";

type Prepare = dyn Fn(&Settings, &Hardware) -> Result<Prepared, Refusal> + Send + Sync;

type Probe<P> = dyn Fn(&Volumes<<P as Platform>::Directory>, &Settings, &Hardware) -> io::Result<Vec<String>>
    + Send
    + Sync;

/// Registered workloads. The first is the default.
#[doc(hidden)]
pub struct Workloads<P: Platform>(StrategyTable<Registered<P>>);

/// A workload whose type is forgotten.
#[doc(hidden)]
pub struct Registered<P: Platform> {
    pub storage: Storage,
    metrics: Vec<String>,
    pub prepare: Box<Prepare>,
    pub probe: Box<Probe<P>>,
    body: Arc<Body<P>>,
}

impl<P: Platform> Workloads<P> {
    /// Fails if its name is taken, or is not one that a file or a flag could spell, or if one of its
    /// keys is among the `others`.
    pub fn register(
        &mut self,
        workload: Arc<impl Workload>,
        others: &[Key],
    ) -> Result<(), SettingError> {
        let name = workload.name().to_owned();
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if name.is_empty() || !name.chars().all(is_plain) {
            let cause = format!("`{name}` is no name: use letters, digits, `-`, `_` and `.`");
            return Err(SettingError::new(SCRIPT, cause));
        }
        let events = workload.wait_events().into_iter();
        let shares = events
            .map(|event| format!("{}{}.{}", waits::PREFIX, event.class().name(), event.name()));
        let (preparing, probing) = (Arc::clone(&workload), Arc::clone(&workload));
        let keys = workload.keys();
        let registered = Registered {
            storage: workload.storage(),
            metrics: workload.metrics().into_iter().chain(shares).collect(),
            prepare: Box::new(move |settings, hardware| preparing.prepare(settings, hardware)),
            probe: Box::new(move |volumes, settings, hardware| {
                probing.probe::<P>(volumes, settings, hardware)
            }),
            body: Arc::new(move |context| workload.run(context)),
        };
        self.0.add(&name, keys, Arc::new(registered), others)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Registered<P>)> {
        self.0.iter()
    }

    /// `workload.script`, the keys that all workloads share, and their own.
    pub fn keys(&self) -> Vec<Key> {
        let script = Key::new(SCRIPT, HELP, (Kind::Text, false), self.default_name(), None);
        self.0.keys([vec![script], scripts::keys(), Clients::keys(), Run::keys()].concat())
    }

    /// The name of every metric that one of them may report.
    pub fn metrics(&self) -> Vec<String> {
        let shared = meters::metrics().chain([clients::FAIRNESS]).map(String::from);
        shared.chain(self.iter().flat_map(|(_, workload)| workload.metrics.clone())).collect()
    }

    /// The one that the settings name.
    pub fn chosen(&self, settings: &Settings) -> Result<&Registered<P>, SettingError> {
        self.0.find(settings.get(SCRIPT).and_then(Value::as_text).unwrap_or(self.default_name()))
    }

    fn default_name(&self) -> &str {
        self.iter().next().map_or("", |(name, _)| name)
    }
}

impl<P: Platform> Registered<P> {
    /// One run of it.
    pub fn job(
        &self,
        settings: &Settings,
        hardware: Hardware,
        strategies: &Strategies<P>,
        control: &Control,
    ) -> Arc<Job<P>> {
        Arc::new(Job {
            body: Arc::clone(&self.body),
            metrics: self.metrics.clone(),
            settings: settings.clone(),
            hardware,
            strategies: strategies.clone(),
            control: control.clone(),
            is_disk_full: false.into(),
        })
    }
}

impl<P: Platform> Default for Workloads<P> {
    fn default() -> Self {
        Self(StrategyTable::new(SCRIPT))
    }
}

impl<P: Platform> Clone for Workloads<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
