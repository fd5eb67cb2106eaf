//! Power cuts as part of an experiment, where a loss is a result and no failure.

use flushlab_engine::Strategies;
use flushlab_measure::{Control, Measurement, RunError};
use flushlab_pgbench::Plan;
use flushlab_settings::{Section, SettingError, Settings};
use flushlab_sim::{Machine, Sim};
use flushlab_workload::Hardware;
use rand::{RngExt, SeedableRng};

use crate::config::{Config, Faults, MayLose, check_script};
use crate::life::live;
use crate::simulated::Simulated;
use crate::{CRASHES_PER_SEED, Random, Summary};

/// What [`cut_power`] adds to a run's metrics.
pub const METRICS: [&str; 4] =
    ["corrupted_per_cut", "commits_lost_per_cut", "cuts_with_loss", "oldest_lost_ms"];

/// Refuses `crash.power_cuts` at a point that can't have them.
pub fn check_point(settings: &Settings, shrink: u64) -> Result<(), SettingError> {
    let Config { power_cuts, faults, .. } = Config::read(settings);
    if power_cuts == 0 && faults != Faults::None {
        let cause =
            "faults only come before power cuts, not in the measured run; set crash.power_cuts too";
        return Err(SettingError::new("crash.faults", cause));
    } else if power_cuts == 0 {
        return Ok(());
    }
    check_script(settings)?;
    if shrink > 1 {
        let cause = "what a power cut loses does not shrink with the run; set it to 1, or crash.power_cuts to 0";
        return Err(SettingError::new("run.shrink", cause));
    }
    Ok(())
}

/// At most how long `crash.uptime` keeps a point's database up, over all its power cuts.
pub fn time_in_cuts(settings: &Settings) -> flushlab_settings::Nanos {
    let Config { power_cuts, uptime, .. } = Config::read(settings);
    uptime.unwrap_or_default().scaled(power_cuts as f64)
}

/// Cuts the power `crash.power_cuts` times, and adds what that lost to `measurement`. A database
/// that is corrupted is replaced by a new one.
pub fn cut_power(
    (machine, hardware): (&Machine, Hardware),
    strategies: &Strategies<Sim>,
    settings: &Settings,
    (seed, control): (u64, &Control),
    measurement: &mut Measurement,
) -> Result<(), RunError> {
    let (cuts, mut sum) = (Config::read(settings).power_cuts, Summary::default());
    if cuts == 0 {
        return Ok(());
    }
    let plan = Plan::of_transfers(settings, hardware, false).map_err(|error| error.to_string())?;
    let mut random = Random::seed_from_u64(seed);
    while sum.crashes < cuts {
        if control.is_cancelled() {
            return Err(RunError::Cancelled);
        }
        let mut rig = Simulated::new(machine, &plan, strategies, settings);
        let life =
            live(&mut rig, MayLose::All, random.random(), CRASHES_PER_SEED.min(cuts - sum.crashes));
        if let Some(failure) = life.failures.first().filter(|failure| failure.crash == 0) {
            return Err(format!("before any power cut, {}", failure.cause).into());
        }
        sum.add(life);
    }
    // Where the history can't be read, nothing tells what it has lost.
    let share = |count: u64, of: u64| (of > 0).then(|| count as f64 / of as f64);
    let values = [
        share(sum.databases_corrupted, sum.crashes),
        share(sum.commits_lost, sum.recoveries_checked),
        share(sum.recoveries_with_loss, sum.recoveries_checked),
        (sum.recoveries_checked > 0).then_some(sum.oldest_lost_ns as f64 / 1e6),
    ];
    let named = METRICS.into_iter().zip(values);
    measurement.metrics.extend(named.filter_map(|(name, value)| Some((name.to_owned(), value?))));
    let counters = [
        ("power_cuts", sum.crashes),
        ("recoveries_checked", sum.recoveries_checked),
        ("commits_lost", sum.commits_lost),
        ("databases_corrupted", sum.databases_corrupted),
    ];
    measurement.counters.extend(counters.map(|(name, count)| (name.to_owned(), count)));
    Ok(())
}
