//! A cluster that lives for one run: making it, starting it, and running its clients.

use std::path::Path;
use std::process::Command;

use flushlab_measure::Control;
use rustix::process::Signal;

use super::home::Home;
use super::parameters::Parameter;
use super::process::{Process, poll};
use super::recipe::Recipe;

const USER: &str = "flushlab";
/// It only names the socket, in a folder that nobody shares.
const PORT: &str = "5432";
const SERVER: &str = "postgres";
const LINES_QUOTED: usize = 4;

/// The server is declared first, so that it has stopped before its folder goes.
pub(super) struct Cluster<'a> {
    server: Process,
    pub home: Home,
    pub control: &'a Control,
    recipe: &'a Recipe,
}

impl<'a> Cluster<'a> {
    pub(super) fn start(
        recipe: &'a Recipe,
        scratch: &Path,
        control: &'a Control,
    ) -> Result<Self, String> {
        let home = Home::new(scratch, &recipe.install)?;
        let data = home.alias().join("data");

        let mut initdb = recipe.install.command("initdb");
        initdb.arg("--pgdata").arg(&data).args(["--username", USER, "--locale=C"]);
        initdb.args(["--auth-local=trust", "--auth-host=reject"]);
        initdb.arg(format!("--wal-segsize={}", recipe.segment_size.0 >> 20));
        if recipe.config.data_checksums {
            initdb.arg("--data-checksums");
        } else if recipe.install.major >= 18 {
            initdb.arg("--no-data-checksums");
        }
        finish(&home, control, "initdb", initdb, &recipe.server_sockets, || Ok(()))?;

        let mut postgres = recipe.install.command("postgres");
        postgres.arg("-D").arg(&data).args(recipe.parameters.iter().flat_map(Parameter::arguments));
        postgres.args(["-h", "", "-p", PORT, "-k"]).arg(home.alias());
        postgres.args(["-c", "log_checkpoints=on", "-c", "log_line_prefix=%n "]);
        // Nothing is kept, so the server may skip its last checkpoint.
        let mut server = launch(&home, SERVER, postgres, &recipe.server_sockets, Signal::QUIT)?;
        poll(control, || match server.status()? {
            Some(_) => Err(format!("the server did not start: {}", complaints(&home, SERVER))),
            None => {
                let state = home.read("data/postmaster.pid");
                Ok(state.lines().any(|line| line.trim() == "ready").then_some(()))
            }
        })?;
        Ok(Self { server, home, control, recipe })
    }

    /// A client program that will connect to this cluster and no other.
    pub(super) fn client(&self, program: &str) -> Command {
        let mut command = self.recipe.install.command(program);
        command.env("PGHOST", self.home.alias()).env("PGPORT", PORT);
        command.env("PGUSER", USER).env("PGDATABASE", "postgres");
        command
    }

    pub(super) fn psql(&self) -> Command {
        let mut psql = self.client("psql");
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "-vON_ERROR_STOP=1"]);
        psql
    }

    /// Runs a client to its end, calling `meanwhile` every few milliseconds, and returns what it
    /// printed. Each step has a name of its own.
    pub(super) fn run(
        &self,
        step: &str,
        client: Command,
        meanwhile: impl FnMut() -> Result<(), String>,
    ) -> Result<String, String> {
        finish(&self.home, self.control, step, client, &self.recipe.client_sockets, meanwhile)
    }

    pub(super) fn postmaster(&self) -> u32 {
        self.server.child.id()
    }

    /// Each line starts with its time, in seconds since 1970.
    pub(super) fn log(&self) -> String {
        self.home.read(&log_of(SERVER))
    }

    /// Adds the server's side of a failure, since its log is about to be removed.
    pub(super) fn explain(&self, reason: String) -> String {
        let log = self.log();
        let signs = ["PANIC:", "FATAL:", "ERROR:", "was terminated by"];
        match log.lines().find(|line| signs.iter().any(|sign| line.contains(sign))) {
            Some(line) => {
                let message = line.split_once(' ').map_or(line, |(_time, message)| message);
                format!("{reason}. The server logged: {message}")
            }
            None => reason,
        }
    }
}

fn finish(
    home: &Home,
    control: &Control,
    step: &str,
    command: Command,
    sockets: &[u32],
    mut meanwhile: impl FnMut() -> Result<(), String>,
) -> Result<String, String> {
    let mut process = launch(home, step, command, sockets, Signal::TERM)?;
    let status = poll(control, || match process.status()? {
        None => meanwhile().map(|()| None),
        ended => Ok(ended),
    })?;
    if !status.success() {
        return Err(format!("{step} failed ({status}): {}", complaints(home, step)));
    }
    Ok(home.read(&log_of(step)))
}

fn launch(
    home: &Home,
    step: &str,
    mut command: Command,
    sockets: &[u32],
    stop: Signal,
) -> Result<Process, String> {
    let log = home.create(&log_of(step))?;
    command.stdout(log.try_clone().map_err(|error| error.to_string())?).stderr(log);
    Process::start(command, sockets, stop)
}

fn log_of(step: &str) -> String {
    format!("{step}.log")
}

/// The first lines that speak of an error, or else the last.
fn complaints(home: &Home, step: &str) -> String {
    let log = home.read(&log_of(step));
    let lines: Vec<_> = log.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_bad = |line: &&str| {
        ["error", "fatal", "panic", "abort"].iter().any(|sign| line.to_lowercase().contains(sign))
    };
    let first = lines.iter().position(is_bad).unwrap_or(lines.len().saturating_sub(LINES_QUOTED));
    lines[first..lines.len().min(first + LINES_QUOTED)].join("; ")
}
