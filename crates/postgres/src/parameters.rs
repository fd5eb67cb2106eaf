//! From flushlab's keys to the server's parameters.

use flushlab_settings::{SettingError, Value};

use super::keys::{Point, SETTINGS};

/// Each key that is a parameter under another name.
const RENAMED: [(&str, &str); 20] = [
    ("bgwriter.delay", "bgwriter_delay"),
    ("bgwriter.flush_after", "bgwriter_flush_after"),
    ("bgwriter.lru_maxpages", "bgwriter_lru_maxpages"),
    ("bgwriter.lru_multiplier", "bgwriter_lru_multiplier"),
    ("buffers.size", "shared_buffers"),
    ("checkpoint.completion_target", "checkpoint_completion_target"),
    ("checkpoint.flush_after", "checkpoint_flush_after"),
    ("checkpoint.max_wal_size", "max_wal_size"),
    ("checkpoint.min_wal_size", "min_wal_size"),
    ("checkpoint.timeout", "checkpoint_timeout"),
    ("wal.buffers", "wal_buffers"),
    ("wal.commit_siblings", "commit_siblings"),
    ("wal.compression", "wal_compression"),
    ("wal.fsync", "fsync"),
    ("wal.full_page_writes", "full_page_writes"),
    ("wal.init_zero", "wal_init_zero"),
    ("wal.recycle", "wal_recycle"),
    ("wal.synchronous_commit", "synchronous_commit"),
    ("wal.writer_delay", "wal_writer_delay"),
    ("wal.writer_flush_after", "wal_writer_flush_after"),
];

/// The same, for those that are passed only if they differ from the version's default. Some of these
/// parameters follow others until they are set, and version 12 lacks some.
const RENAMED_IF_CHANGED: [(&str, &str); 13] = [
    ("locks.deadlock_timeout", "deadlock_timeout"),
    ("vacuum.auto", "autovacuum"),
    ("vacuum.cost_delay", "autovacuum_vacuum_cost_delay"),
    ("vacuum.cost_limit", "autovacuum_vacuum_cost_limit"),
    ("vacuum.cost_page_dirty", "vacuum_cost_page_dirty"),
    ("vacuum.cost_page_hit", "vacuum_cost_page_hit"),
    ("vacuum.cost_page_miss", "vacuum_cost_page_miss"),
    ("vacuum.insert_scale_factor", "autovacuum_vacuum_insert_scale_factor"),
    ("vacuum.insert_threshold", INSERT_THRESHOLD),
    ("vacuum.max_workers", "autovacuum_max_workers"),
    ("vacuum.naptime", "autovacuum_naptime"),
    ("vacuum.scale_factor", "autovacuum_vacuum_scale_factor"),
    ("vacuum.threshold", "autovacuum_vacuum_threshold"),
];
const INSERT_THRESHOLD: &str = "autovacuum_vacuum_insert_threshold";
/// The default of `autovacuum_worker_slots`, which caps the workers from version 18.
const WORKER_SLOTS: u64 = 16;

/// Parameters that keep the cluster private and its log readable.
const RESERVED: [&str; 15] = [
    "config_file",
    "data_directory",
    "external_pid_file",
    "hba_file",
    "ident_file",
    "lc_messages",
    "listen_addresses",
    "log_checkpoints",
    "log_destination",
    "log_line_prefix",
    "logging_collector",
    "port",
    "unix_socket_directories",
    "unix_socket_group",
    "unix_socket_permissions",
];

pub(super) const IS_MACOS: bool = cfg!(target_os = "macos");
const SLOTS: &str = "locks.fast_path_slots";
const SYNC_METHOD: &str = "wal_sync_method";

/// Beside the clients: the observer, and what the server keeps for itself.
const SPARE_CONNECTIONS: u64 = 20;
const LOCKS_PER_CONNECTION: u64 = 64;
const LOCKS_BESIDE_SAVEPOINTS: u64 = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Parameter {
    /// The key to blame if the server refuses it.
    pub key: String,
    pub name: String,
    pub value: String,
}

impl Parameter {
    fn new(key: &str, name: &str, value: impl ToString) -> Self {
        Self { key: key.to_owned(), name: name.to_owned(), value: value.to_string() }
    }

    /// As arguments of `postgres`, where no value needs quoting.
    pub(super) fn arguments(&self) -> [String; 2] {
        ["-c".to_owned(), format!("{}={}", self.name, self.value)]
    }
}

pub(super) fn of(point: &mut Point<'_>, major: u32) -> Result<Vec<Parameter>, SettingError> {
    let mut parameters = Vec::new();
    let mut changed = RENAMED_IF_CHANGED.to_vec();
    changed.retain(|(key, _)| !point.is_default(key));
    for (key, name) in RENAMED.into_iter().chain(changed) {
        let value = match point.value(key) {
            Value::Auto => continue,
            Value::Size(size) => format!("{}B", size.0),
            Value::Time(time) => format!("{}us", time.0 / 1000),
            // Before version 15, `on` is its only name.
            Value::Text(text) if text == "pglz" => "on".to_owned(),
            value => value.to_string(),
        };
        parameters.push(Parameter::new(key, name, value));
    }
    adjust_autovacuum(point, major, &mut parameters)?;
    let delay_us = point.count("wal.commit_delay").unwrap_or(0).div_ceil(1000);
    parameters.push(Parameter::new("wal.commit_delay", "commit_delay", delay_us));
    // Each savepoint holds a lock, and the lock table grows with the connections.
    let locks = point.count("workload.savepoints").unwrap_or(0) + LOCKS_BESIDE_SAVEPOINTS;
    let places =
        point.count("workload.clients").unwrap_or(1) * locks.div_ceil(LOCKS_PER_CONNECTION);
    let background = point.files("workload.background").len() as u64;
    let connections = (places + background + SPARE_CONNECTIONS).max(100);
    parameters.push(Parameter::new("workload.clients", "max_connections", connections));
    parameters.extend(wal_path(point, major, IS_MACOS)?);
    match point.count("clog.buffers") {
        None => {}
        Some(pages) if major >= 17 => {
            parameters.push(Parameter::new("clog.buffers", "transaction_buffers", pages));
        }
        Some(_) => point.lacks("clog.buffers", "`transaction_buffers` came with version 17")?,
    }
    let level = point.text("wal.level");
    parameters
        .extend((level == "minimal").then(|| Parameter::new("wal.level", "max_wal_senders", 0)));
    parameters.push(Parameter::new("wal.level", "wal_level", level));
    // From version 18 the fast path has as many slots as this, rounded up to a power of two.
    if major >= 18 {
        match point.count(SLOTS).filter(|slots| slots.is_power_of_two() && *slots >= 16) {
            Some(slots) => {
                parameters.push(Parameter::new(SLOTS, "max_locks_per_transaction", slots))
            }
            None => point.lacks(SLOTS, "it has a power of two, from 16")?,
        }
    }
    // Late minor releases of these have the later behaviour, so either value may describe the server.
    if (13..16).contains(&major) {
        point.value("lwlock.search_wait_list");
    }
    add_users(point, &mut parameters)?;
    Ok(parameters)
}

fn adjust_autovacuum(
    point: &mut Point<'_>,
    major: u32,
    parameters: &mut Vec<Parameter>,
) -> Result<(), SettingError> {
    const AFTER_INSERTS: &str = "vacuum.after_inserts";
    const WORKERS: &str = "vacuum.max_workers";
    match (point.value(AFTER_INSERTS), major) {
        (Value::Bool(true), ..13) => point.lacks(AFTER_INSERTS, "that came with version 13")?,
        (Value::Bool(false), 13..) => {
            parameters.retain(|parameter| parameter.name != INSERT_THRESHOLD);
            parameters.push(Parameter::new(AFTER_INSERTS, INSERT_THRESHOLD, -1));
        }
        _ => {}
    }
    let workers = point.count(WORKERS).filter(|&workers| major >= 18 && workers > WORKER_SLOTS);
    parameters
        .extend(workers.map(|count| Parameter::new(WORKERS, "autovacuum_worker_slots", count)));
    Ok(())
}

fn wal_path(
    point: &mut Point<'_>,
    major: u32,
    is_macos: bool,
) -> Result<Vec<Parameter>, SettingError> {
    let method = |name| Parameter::new("wal.io", SYNC_METHOD, name);
    Ok(match point.text("wal.io").as_str() {
        // A native run flushes the drive's cache with F_FULLFSYNC there, and only this does the same.
        "fdatasync" | "fsync" if is_macos => vec![method("fsync_writethrough")],
        "fdatasync" => vec![method("fdatasync")],
        "fsync" => vec![method("fsync")],
        "open-datasync" => vec![method("open_datasync")],
        "direct" if major >= 16 => {
            vec![method("open_datasync"), Parameter::new("wal.io", "debug_io_direct", "wal")]
        }
        _ => {
            point.lacks("wal.io", "it has fdatasync, fsync, open-datasync, and from 16 direct")?;
            Vec::new()
        }
    })
}

/// Refuses a `wal.io` that would leave commits in the drive's cache, as a native run does. A method
/// that the user names in `postgres.settings` is taken as meant.
pub(super) fn check_durable(parameters: &[Parameter], is_macos: bool) -> Result<(), String> {
    let is_dsync =
        |p: &Parameter| p.key == "wal.io" && p.name == SYNC_METHOD && p.value == "open_datasync";
    if is_macos && parameters.iter().any(is_dsync) {
        return Err(
            "this wal.io needs Linux: on macOS, O_DSYNC leaves data in the drive's cache".into()
        );
    }
    Ok(())
}

/// `postgres.settings.*` replace what a key's default would set.
fn add_users(point: &Point<'_>, parameters: &mut Vec<Parameter>) -> Result<(), SettingError> {
    for (key, value) in point.settings.iter() {
        let value = value.to_string();
        let Some(name) = key.strip_prefix(SETTINGS).filter(|_| !value.is_empty()) else { continue };
        if RESERVED.contains(&name) {
            let cause = "flushlab sets this itself, to keep the cluster private and read its log";
            return Err(SettingError::new(key, cause));
        }
        if let Some(twin) = parameters.iter().find(|parameter| parameter.name == name)
            && name != "max_connections"
            && !point.is_default(&twin.key)
        {
            return Err(SettingError::new(key, format!("{} sets this too; keep one", twin.key)));
        }
        parameters.retain(|parameter| parameter.name != name);
        parameters.push(Parameter::new(key, name, value));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use flushlab_settings::{Section, Settings};

    use super::super::keys::Config;
    use super::*;

    fn sync_method(io: &str, is_macos: bool) -> Result<String, String> {
        let (keys, mut settings) = (Config::keys(), Settings::default());
        settings.insert("wal.io", Value::Text(io.to_owned()));
        let mut point = Point::new(&settings, &keys).unwrap();
        let parameters = wal_path(&mut point, 16, is_macos).unwrap();
        check_durable(&parameters, is_macos).map(|()| parameters[0].value.clone())
    }

    #[test]
    fn on_macos_a_commit_flushes_the_drives_cache_or_the_point_is_unsupported() {
        for io in ["fdatasync", "fsync"] {
            assert_eq!(sync_method(io, true).unwrap(), "fsync_writethrough");
            assert_eq!(sync_method(io, false).unwrap(), io);
        }
        for io in ["open-datasync", "direct"] {
            assert!(sync_method(io, true).unwrap_err().contains("needs Linux"));
            assert_eq!(sync_method(io, false).unwrap(), "open_datasync");
        }
    }
}
