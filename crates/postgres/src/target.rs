//! Running a point on a private PostgreSQL cluster, with pgbench.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use flushlab_measure::{
    Control, Prepared, Refusal, RunError, RunResult, Source, Target, build_fact,
};
use flushlab_native::Host;
use flushlab_settings::{Key, Section, SettingError, Settings};

use crate::install::{self, Install};
use crate::keys::{self, Config};
use crate::measure;
use crate::parameters::Parameter;
use crate::process::Account;
use crate::recipe::Recipe;

/// Real PostgreSQL on this host.
pub struct Postgres {
    keys: Vec<Key>,
    scratch: PathBuf,
    host: OnceLock<Result<Host, String>>,
    account: OnceLock<Result<Account, String>>,
    /// By `postgres.bin`.
    installs: Mutex<BTreeMap<String, Install>>,
    /// What each build has already accepted.
    accepted: Mutex<BTreeSet<(PathBuf, Parameter)>>,
}

impl Postgres {
    /// Clusters live in fresh folders under `scratch`. `keys` are all that experiments may set:
    /// one that PostgreSQL has no counterpart for must stay at its default.
    pub fn new(keys: Vec<Key>, scratch: &Path) -> Self {
        Self {
            keys,
            scratch: scratch.to_owned(),
            host: OnceLock::new(),
            account: OnceLock::new(),
            installs: Mutex::default(),
            accepted: Mutex::default(),
        }
    }

    /// The keys under `postgres`.
    pub fn keys() -> Vec<Key> {
        keys::own()
    }

    fn recipe(&self, settings: &Settings) -> Result<Recipe, Refusal> {
        let bin = Config::read(settings).bin;
        let install = self.install(&bin);
        let install =
            install.map_err(|cause| Refusal::Invalid(SettingError::new(keys::BIN, cause)))?;
        let recipe = Recipe::new(settings, &self.keys, install).map_err(Refusal::Invalid)?;
        self.check(&recipe).map_err(Refusal::Invalid)?;
        Ok(recipe)
    }

    fn install(&self, bin: &str) -> Result<Install, String> {
        let mut installs = lock(&self.installs);
        if !installs.contains_key(bin) {
            let account = self.account.get_or_init(Account::choose).clone()?;
            installs.insert(bin.to_owned(), Install::find(bin, account)?);
        }
        Ok(installs[bin].clone())
    }

    /// The build itself judges names and values, so that a patch's own parameters work.
    fn check(&self, recipe: &Recipe) -> Result<(), SettingError> {
        let mut accepted = lock(&self.accepted);
        let entry = |parameter: &Parameter| (recipe.install.folder.clone(), parameter.clone());
        let mut fresh = recipe.parameters.clone();
        fresh.retain(|parameter| !accepted.contains(&entry(parameter)));
        if !fresh.is_empty() && recipe.install.check(&fresh).is_err() {
            for parameter in &fresh {
                let verdict = recipe.install.check(std::slice::from_ref(parameter));
                verdict.map_err(|cause| SettingError::new(&parameter.key, cause))?;
            }
        }
        accepted.extend(fresh.iter().map(entry));
        Ok(())
    }
}

impl Target for Postgres {
    fn source(&self) -> Source {
        Source::Postgres
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let recipe = self.recipe(settings)?;
        let inspect = || Host::inspect(&self.scratch).map_err(|error| error.to_string());
        let host = self.host.get_or_init(inspect).clone().map_err(Refusal::Unsupported)?;
        recipe.prepared(&host).map_err(Refusal::Unsupported)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        let recipe = self.recipe(settings)?;
        recipe.install.check_unchanged()?;
        let measurement =
            measure::run(&recipe, &self.scratch, seed, control).map_err(|reason| match reason {
                _ if control.is_cancelled() => RunError::Cancelled,
                // PostgreSQL's programs tell the cause only in words, which they print in the C locale.
                _ if reason.contains("No space left on device") => RunError::DiskFull(reason),
                _ => RunError::Failed(reason),
            })?;
        recipe.install.check_unchanged()?;
        Ok(measurement)
    }

    /// The version and the hash of each build that a point has named. They go by `postgres.bin`, and
    /// not by the folder that it led to, so that the shards of different hosts can be compared.
    fn host(&self) -> BTreeMap<String, String> {
        let facts = |(bin, install): (&String, &Install)| {
            let name = match install::is_auto(bin) {
                true => "PostgreSQL".to_owned(),
                false => format!("PostgreSQL in {}", bin.trim()),
            };
            [build_fact(&name, &install.build), (name, install.version.clone())]
        };
        lock(&self.installs).iter().flat_map(facts).collect()
    }
}

/// These locks guard only caches, so poison says nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
