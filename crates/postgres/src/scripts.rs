//! The scripts and the set-up of a point, as files for pgbench and psql.
//!
//! Their SQL is passed on unread, except for a search for the names of pgbench's tables.

use std::ffi::OsString;
use std::io::Write;

use flushlab_settings::{SettingError, TextFile};

use super::home::Home;
use super::keys::Point;
use super::mentions::needs_pgbench_tables;

const VARIABLES: &str = "workload.variables.";
pub(super) const SETUP: &str = "setup.sql";

/// The engine's `savepoints`, statement for statement, up to its second savepoint.
const SAVEPOINTS: &str = r"\set aid random(1, 100000 * :scale)
\set tid random(1, 10 * :scale)
\set bid random(1, :scale)
\set delta random(-5000, 5000)
BEGIN;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid FOR UPDATE;
SAVEPOINT one;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
SAVEPOINT two;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid FOR UPDATE;
";
const FURTHER_SAVEPOINT: &str = "SAVEPOINT further;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);
";

pub(super) struct Scripts {
    pub measured: Vec<TextFile>,
    pub background: Vec<TextFile>,
    pub setup: Option<TextFile>,
    /// Each as `NAME=VALUE`, with `scale` among them.
    pub variables: Vec<String>,
    /// Whether `pgbench --initialize` runs.
    pub has_pgbench_tables: bool,
}

impl Scripts {
    pub(super) fn new(point: &mut Point<'_>, scale: u64) -> Result<Self, SettingError> {
        let only = |name: String, text: &str| vec![TextFile { name, weight: 1, text: text.into() }];
        let files = point.files("workload.files");
        let savepoints = point.count("workload.savepoints").unwrap_or(2) as usize;
        let measured = match point.text("workload.script").as_str() {
            "custom" => files,
            name @ ("tpcb-like" | "simple-update" | "select-only") => {
                only(format!("builtin:{name}"), "")
            }
            name @ "savepoints" => {
                let further = FURTHER_SAVEPOINT.repeat(savepoints - 2);
                only(name.to_owned(), &[SAVEPOINTS, &further, "END;\n"].concat())
            }
            name => {
                let cause = format!(
                    "`{name}` does not run on PostgreSQL, where the scripts are tpcb-like, \
                     simple-update, select-only, savepoints and those of workload.files"
                );
                return Err(SettingError::new("workload.script", cause));
            }
        };
        let background = point.files("workload.background");
        let setup = point.files("workload.setup").pop();
        let own = point.settings.iter().filter_map(|(key, value)| {
            let (name, value) = (key.strip_prefix(VARIABLES)?, value.to_string());
            (!value.is_empty()).then(|| format!("{name}={value}"))
        });
        // Beside a built-in script, pgbench would ignore --scale and count the branches.
        let variables = own.chain([format!("scale={scale}")]).collect();
        let has_pgbench_tables = (setup.as_ref())
            .is_none_or(|setup| needs_pgbench_tables(setup, measured.iter().chain(&background)));
        Ok(Self { measured, background, setup, variables, has_pgbench_tables })
    }

    /// Copies the texts to where PostgreSQL's programs can read them, whoever they run as.
    pub(super) fn write(&self, home: &Home) -> Result<(), String> {
        for (copy, file) in self.copies() {
            let written = home.create(&copy)?.write_all(file.text.as_bytes());
            written.map_err(|error| format!("cannot copy {}: {error}", file.name))?;
        }
        Ok(())
    }

    /// pgbench's arguments for the clients' scripts.
    pub(super) fn measured_arguments(&self, home: &Home) -> Vec<OsString> {
        let arguments = self.measured.iter().enumerate().flat_map(|(number, file)| {
            let (flag, mut script) = match file.built_in() {
                Some(name) => ("--builtin", OsString::from(name)),
                None => ("--file", home.alias().join(measured_copy(number)).into()),
            };
            script.push(format!("@{}", file.weight));
            [flag.into(), script]
        });
        arguments.chain(self.definitions()).collect()
    }

    /// The same for one background script.
    pub(super) fn background_arguments(&self, home: &Home, number: usize) -> Vec<OsString> {
        let mut script = OsString::from(home.alias().join(background_copy(number)));
        // Otherwise an `@` in the folder's name would begin a weight.
        script.push("@1");
        ["--file".into(), script].into_iter().chain(self.definitions()).collect()
    }

    fn definitions(&self) -> impl Iterator<Item = OsString> {
        self.variables.iter().map(|variable| format!("--define={variable}").into())
    }

    /// Puts the user's names for the paths of the copies.
    pub(super) fn name_files(&self, home: &Home, message: String) -> String {
        self.copies().fold(message, |message, (copy, file)| {
            message.replace(&home.alias().join(copy).display().to_string(), &file.name)
        })
    }

    /// pgbench tells which script aborted a client only by its number, from 0.
    pub(super) fn name_numbers(&self, message: String) -> String {
        self.measured.iter().enumerate().fold(message, |message, (number, file)| {
            [' ', ';', ':'].into_iter().fold(message, |message, after| {
                let numbered = format!(" script {number}{after}");
                message.replace(&numbered, &format!(" script {}{after}", file.name))
            })
        })
    }

    /// Each file that is not built in, with the name of its copy.
    fn copies(&self) -> impl Iterator<Item = (String, &TextFile)> {
        let measured = (0..).map(measured_copy).zip(&self.measured);
        let background = (0..).map(background_copy).zip(&self.background);
        let setup = self.setup.iter().map(|file| (SETUP.to_owned(), file));
        measured.chain(background).chain(setup).filter(|(_, file)| file.built_in().is_none())
    }
}

fn measured_copy(number: usize) -> String {
    format!("script-{number}.sql")
}

fn background_copy(number: usize) -> String {
    format!("background-{number}.sql")
}
