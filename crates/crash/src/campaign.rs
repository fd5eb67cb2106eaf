//! Many seeds: each one's configuration, its life, and the sum of them all.

use flushlab_engine::Strategies;
use flushlab_experiment::Library;
use flushlab_measure::InputError;
use flushlab_pgbench::Plan;
use flushlab_settings::{Key, SettingError, Settings, Value};
use flushlab_sim::{Machine, Sim};
use flushlab_workload::{Clock, Hardware};
use rand::SeedableRng;
use rayon::prelude::*;

use crate::config::{MayLose, check_script};
use crate::life::live;
use crate::native::{Host, Killing};
use crate::pick::{Picks, choices};
use crate::simulated::{Simulated, probe};
use crate::{Random, Summary};

/// The crashes that one seed's database goes through.
pub const CRASHES_PER_SEED: u64 = 10;
/// How many configurations a seed may draw before it finds one that can run.
const DRAWS: usize = 40;
/// Seeds are summed this many at a time, so that a long test takes no more memory than a short one.
const BATCH: u64 = 4096;
/// The summary says how many crashes each value of these keys had.
const COVERED: [&str; 10] = [
    "wal.io",
    "wal.commit_protocol",
    "wal.reservation",
    "wal.compression",
    "wal.recycle",
    "wal.pmem.design",
    "clog.locking",
    "hardware.filesystem.kind",
    "hardware.wal_device.model",
    "hardware.data_device.model",
];

/// The configurations that seeds pick from.
#[derive(Clone)]
pub struct CrashTest<'a> {
    library: &'a Library,
    keys: Vec<Key>,
    devices: Vec<String>,
    pins: Vec<(String, Vec<Value>)>,
}

/// Why a seed did not run.
#[derive(Debug)]
#[non_exhaustive]
pub enum Refused {
    /// The pinned settings, or the scratch directory, are wrong.
    Input(InputError),
    /// The machine can't run them, for this reason.
    Unsupported(String),
}

impl From<SettingError> for Refused {
    fn from(error: SettingError) -> Self {
        Self::Input(InputError::new(error.key, error.cause))
    }
}

impl<'a> CrashTest<'a> {
    /// Each of `set` is `KEY=VALUE[,VALUE…]`, and pins a key to those values.
    pub fn new(library: &'a Library, set: &[String]) -> Result<Self, InputError> {
        let devices = library.list()?.into_iter().filter(|file| file.kind == "device");
        Ok(Self {
            keys: library.keys("")?.into_iter().cloned().collect(),
            devices: devices.map(|file| file.name).collect(),
            pins: library.flag_values(set)?,
            library,
        })
    }

    /// The same test for each I/O path that it could pick, by name.
    pub fn by_path(&self) -> Vec<(String, Self)> {
        let (pinned, others): (Vec<_>, Vec<_>) =
            self.pins.iter().cloned().partition(|(key, _)| key == "wal.io");
        let all = || choices(&self.keys, "wal.io").iter().cloned().map(Value::Text).collect();
        let paths: Vec<_> = pinned.into_iter().next().map_or_else(all, |(_, paths)| paths);
        let pin = |path: Value| {
            let name = path.to_string();
            let pins =
                [("wal.io".to_owned(), vec![path])].into_iter().chain(others.clone()).collect();
            (name, Self { pins, ..self.clone() })
        };
        paths.into_iter().map(pin).collect()
    }

    /// One seed's life, with `crashes` power cuts.
    pub fn simulate(
        &self,
        strategies: &Strategies<Sim>,
        seed: u64,
        crashes: u64,
    ) -> Result<Summary, Refused> {
        self.with_configuration(seed, &self.devices, |settings| {
            strategies.check(settings)?;
            let (machine, mut hardware) =
                (Machine::read(settings)?, Hardware::new(Clock::Simulated));
            hardware.sockets = machine.sockets();
            hardware.cores_per_socket = machine.cores_per_socket();
            hardware.threads_per_core = machine.threads_per_core();
            hardware.ghz = machine.ghz();
            let plan = Plan::of_transfers(settings, hardware, true)?;
            let machine = machine.shrunk(plan.shrink());
            let warnings = probe(&machine, strategies, settings).map_err(Refused::Unsupported)?;
            let mut rig = Simulated::new(&machine, &plan, strategies, settings).damaging_logs();
            let life = live(&mut rig, MayLose::under(settings), seed, crashes);
            Ok(Summary { warnings: warnings.into_iter().collect(), ..life })
        })
    }

    /// One seed's life on this machine, with `crashes` kills.
    pub fn kill(&self, host: &Host, seed: u64, crashes: u64) -> Result<Summary, Refused> {
        let is_simulated = |key: &str| {
            key == "machine"
                || key.starts_with("hardware.")
                || key.starts_with("crash.") && key != "crash.commits"
        };
        if let Some((key, _)) = self.pins.iter().find(|(key, _)| is_simulated(key)) {
            return Err(SettingError::new(
                key,
                "only the simulator has this; leave it out, or --on native",
            )
            .into());
        }
        self.with_configuration(seed, &[], |settings| {
            host.strategies.check(settings)?;
            Plan::of_transfers(settings, Hardware::new(Clock::Real), true)?;
            let mut rig = Killing::new(host, settings).map_err(|error| {
                Refused::Input(InputError::new(
                    "--scratch",
                    format!("cannot make a folder there: {error}"),
                ))
            })?;
            let warnings = (host.probe)(settings).map_err(Refused::Unsupported)?;
            let life = live(&mut rig, MayLose::under(settings), seed, crashes);
            Ok(Summary { warnings: warnings.into_iter().collect(), ..life })
        })
    }

    /// Draws until `run` accepts. The strategies are kept for the first half of the draws, so that
    /// one that few configurations suit still gets its share of the seeds.
    fn with_configuration(
        &self,
        seed: u64,
        devices: &[String],
        run: impl Fn(&Settings) -> Result<Summary, Refused>,
    ) -> Result<Summary, Refused> {
        // The life has the seed's own numbers.
        let mut random = Random::seed_from_u64(!seed);
        let (mut strategies, mut refusal) =
            (Picks::strategies(&self.keys, &self.pins, &mut random), None);
        for draw in 0..DRAWS {
            if draw >= DRAWS / 2 {
                strategies = Picks::strategies(&self.keys, &self.pins, &mut random);
            }
            let picks = strategies.clone().complete(devices, &mut random).values;
            let flags: Vec<_> = picks.iter().map(|(key, value)| format!("{key}={value}")).collect();
            let settings = self.library.flag_settings(&flags).map_err(Refused::Input)?;
            check_script(&settings)?;
            match run(&settings) {
                Ok(mut summary) => {
                    for (key, value) in picks.iter().filter(|(key, _)| COVERED.contains(&&key[..]))
                    {
                        summary
                            .crashes_by
                            .insert(key.clone(), [(value.clone(), summary.crashes)].into());
                    }
                    summary
                        .failures
                        .iter_mut()
                        .for_each(|failure| failure.settings = picks.clone());
                    return Ok(summary);
                }
                // Settings that disagree may be a matter of chance, and then the machine has the last word.
                Err(Refused::Input(_)) if refusal.is_some() => {}
                Err(error) => refusal = Some(error),
            }
        }
        Err(refusal.expect("there was a draw"))
    }
}

/// Deals `crashes` to the seeds from `first_seed` on, and sums what `life` makes of each seed and
/// its number of crashes. The sum does not depend on `jobs`.
pub fn campaign(
    first_seed: u64,
    crashes: u64,
    jobs: usize,
    life: impl Fn(u64, u64) -> Result<Summary, Refused> + Sync,
) -> Result<Summary, Refused> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build();
    let pool =
        pool.map_err(|error| Refused::Input(InputError::new("--jobs", error.to_string())))?;
    let share = |index: u64| CRASHES_PER_SEED.min(crashes - index * CRASHES_PER_SEED);
    let life = |index| life(first_seed.wrapping_add(index), share(index));
    // The first runs alone, so that bad settings are refused at once.
    let (seeds, mut sum) = (crashes.div_ceil(CRASHES_PER_SEED), life(0)?);
    for start in (1..seeds).step_by(BATCH as usize) {
        let batch = (start..seeds.min(start + BATCH)).into_par_iter();
        for summary in pool.install(|| batch.map(life).collect::<Vec<_>>()) {
            sum.add(summary?);
        }
    }
    Ok(sum)
}
