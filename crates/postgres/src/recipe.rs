//! A point's settings, checked and put into PostgreSQL's terms.

use flushlab_measure::Prepared;
use flushlab_native::Host;
use flushlab_settings::{Bytes, Key, Nanos, Section, SettingError, Settings, Value};

use super::benchmark::{Benchmark, Length};
use super::install::Install;
use super::keys::{Config, Point, is_of_the_model};
use super::parameters::{self, Parameter};
use super::version;

/// The accounts and their index, for each unit of scale.
const TABLES_PER_SCALE: Bytes = Bytes::mib(15);

pub(super) struct Recipe {
    pub install: Install,
    pub config: Config,
    pub parameters: Vec<Parameter>,
    pub benchmark: Benchmark,
    pub segment_size: Bytes,
    pub checksums: bool,
    pub server_sockets: Vec<u32>,
    pub client_sockets: Vec<u32>,
    pool_size: Bytes,
    prepared: Prepared,
}

impl Recipe {
    pub(super) fn new(
        settings: &Settings,
        keys: &[Key],
        install: Install,
    ) -> Result<Self, SettingError> {
        let settings = &version::resolve(settings, keys, &install)?;
        let mut point = Point::new(settings, keys)?;
        point.value("engine.version");
        let mut prepared = Prepared::default();
        prepared.shrink = 1;
        let idle = keys.iter().map(Key::name).filter(|key| is_of_the_model(key));
        prepared.idle_keys = idle.map(str::to_owned).collect();

        let parameters = parameters::of(&mut point, install.major)?;
        let benchmark = Benchmark::new(&mut point, &mut prepared.notes)?;

        if !matches!(point.text("run.pinning").as_str(), "auto" | "none") {
            let cause = "PostgreSQL's processes can be kept to sockets, but not pinned: set `none`";
            return Err(SettingError::new("run.pinning", cause));
        }
        let segment_size = Bytes(point.count("wal.segment_size").unwrap_or(16 << 20));
        if segment_size < Bytes::mib(1) || !segment_size.0.is_power_of_two() {
            let cause = format!("PostgreSQL takes a power of two from 1MiB, not {segment_size}");
            return Err(SettingError::new("wal.segment_size", cause));
        }
        for key in ["checkpoint.min_wal_size", "checkpoint.max_wal_size"] {
            if point.count(key).is_some_and(|size| size < 2 * segment_size.0) {
                let cause = format!("PostgreSQL needs room for two segments of {segment_size}");
                return Err(SettingError::new(key, cause));
            }
        }
        let recipe = Self {
            install,
            config: Config::read(settings),
            parameters,
            benchmark,
            segment_size,
            checksums: point.is_on("buffers.checksums"),
            server_sockets: sockets(&mut point, "run.server_sockets"),
            client_sockets: sockets(&mut point, "run.client_sockets"),
            pool_size: Bytes(point.count("buffers.size").unwrap_or(0)),
            prepared,
        };
        point.refuse_the_rest()?;
        Ok(recipe)
    }

    /// How it will run on `host`, or why it can't.
    pub(super) fn prepared(&self, host: &Host) -> Result<Prepared, String> {
        parameters::check_durable(&self.parameters, parameters::IS_MACOS)?;
        if let Some(memory) = host.memory.filter(|&memory| self.pool_size >= memory) {
            let (pool, memory) = (self.pool_size, in_mib(memory));
            return Err(format!("buffers.size is {pool}, and this host has {memory} of memory"));
        }
        // Loading logs the tables too.
        let scale =
            if self.benchmark.scripts.has_pgbench_tables { self.benchmark.scale } else { 0 };
        let needed = TABLES_PER_SCALE * (2 * scale) + self.segment_size * 4;
        if needed > host.free_space {
            let (needed, free) = (in_mib(needed), in_mib(host.free_space));
            return Err(format!(
                "this workload.scale needs about {needed}, and the scratch directory has {free}"
            ));
        }
        let mut prepared = self.prepared.clone();
        prepared.notes.splice(0..0, self.notes(host));
        Ok(prepared)
    }

    fn notes(&self, host: &Host) -> Vec<String> {
        let Install { version, folder, major, .. } = &self.install;
        let mut notes = vec![
            format!("PostgreSQL {version}, from {}.", folder.display()),
            "Each run has a new cluster on this host. No hardware.* key and no cost, such as \
             workload.cpu_per_txn, has any effect on it."
                .to_owned(),
        ];
        if let Length::Seconds(seconds @ 60..) = self.benchmark.length {
            notes.push(format!(
                "PostgreSQL runs at full scale, so a run takes {} after loading. \
                 --set run.duration=10s shortens it.",
                Nanos::seconds(seconds + self.benchmark.warmup_s)
            ));
        }
        if *major < 14 {
            notes.push("Before version 14, the WAL's syncs are not counted, and its records and images only \
 in runs that log at most 256 MiB and keep all of it.".to_owned());
        }
        if self.benchmark.uses_tcp && self.benchmark.reconnect {
            notes.push(
                "Over TCP each new connection gives a password, and checking that takes time."
                    .to_owned(),
            );
        }
        if self.server_sockets.iter().chain(&self.client_sockets).any(|&s| s >= host.sockets) {
            notes.push(
                "This host lacks a socket that run.server_sockets or run.client_sockets names, so \
                 those processes run on all processors."
                    .to_owned(),
            );
        }
        if let Some(kind @ ("tmpfs" | "ramfs")) = host.filesystem.as_deref() {
            notes.push(format!(
                "On {kind} a sync does nothing. Name a folder on a real device with --scratch."
            ));
        }
        notes
    }
}

fn sockets(point: &mut Point<'_>, key: &str) -> Vec<u32> {
    let Value::List(sockets) = point.value(key) else { return Vec::new() };
    sockets.into_iter().map(|socket| socket.try_into().unwrap_or(u32::MAX)).collect()
}

fn in_mib(size: Bytes) -> String {
    format!("{} MiB", size.0 >> 20)
}
