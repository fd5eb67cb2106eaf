//! The `crash.*` keys.

use flushlab_settings::condition::{above, is, on};
use flushlab_settings::{Key, Nanos, Section, SettingError, Settings, Value, choice, section};

/// The `crash.*` keys.
pub fn keys() -> Vec<Key> {
    Config::keys()
}

section! {
    pub(crate) struct Config in "crash" {
        when on(["sim"]);

        /// In an experiment: how often the power is cut after each measured run, on databases of
        /// the same settings, to count what is lost.
        power_cuts: u64 = "0", within "0" to "1000000";
        /// A crash comes after a random number of commits, up to about this many.
        commits: u64 = "80", within "1" to "1000000",
            when above(".power_cuts", "0") & is(".uptime", ["auto"]);
        /// A power cut comes at a random time up to this long after the clients start. `auto`
        /// follows `crash.commits` instead, and also cuts the power during recovery.
        uptime: Option<Nanos> = "auto", within "1us" to "1h", when above(".power_cuts", "0");
        /// Whether any part of the unsynced data may survive a power cut. Otherwise none does.
        torn: bool = "on", when above(".power_cuts", "0");
        /// What goes wrong on a device before a power cut. `mixed` is each of them now and then,
        /// and is what `crash-test` takes unless told otherwise.
        faults: Faults = "none", when above(".power_cuts", "0");
        /// The longest random delay of a shared operation, which varies the schedule.
        jitter: Nanos = "0", within "0" to "1ms", when above(".power_cuts", "0");
    }
}

choice! {
    pub(crate) enum Faults {
        None = "none",
        Mixed = "mixed",
        FailedWrite = "failed-write",
        ShortWrites = "short-writes",
        FullDisk = "full-disk",
        FlippedBit = "flipped-bit",
    }
}

/// The checker knows only TPC-B.
pub(crate) fn check_script(settings: &Settings) -> Result<(), SettingError> {
    let own_files = ["workload.setup", "workload.background"];
    if let Some(key) = own_files.into_iter().find(|key| !settings.files(key).is_empty()) {
        return Err(SettingError::new(
            key,
            "crashes are checked by TPC-B's balances, so it must run alone",
        ));
    }
    match settings.get("workload.script").map(Value::to_string) {
        Some(script) if script != "tpcb-like" => Err(SettingError::new(
            "workload.script",
            format!(
                "crashes are checked by TPC-B's balances, so `{script}` can't run; use tpcb-like"
            ),
        )),
        _ => Ok(()),
    }
}

/// Which commits a crash may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MayLose {
    Nothing,
    /// Those since the last recovery.
    Recent,
    All,
}

impl MayLose {
    /// `wal.fsync` has no part in it: without that, commits are still acknowledged as durable.
    pub(crate) fn under(settings: &Settings) -> Self {
        let is_off = |key| settings.get(key) == Some(&Value::Bool(false));
        match (is_off("workload.logged"), is_off("wal.synchronous_commit")) {
            (true, _) => Self::All,
            (false, true) => Self::Recent,
            (false, false) => Self::Nothing,
        }
    }
}
