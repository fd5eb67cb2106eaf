//! A cluster that lives for one run: making it, starting it, and running its clients.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use flushlab_measure::Control;
use rustix::process::Signal;

use super::home::Home;
use super::loopback::{self, ADDRESS};
use super::parameters::Parameter;
use super::process::{Process, poll};
use super::recipe::Recipe;

const USER: &str = "flushlab";
/// Without TCP it only names the socket, in a folder that nobody shares.
const PORT: u16 = 5432;
const LOADER: &str = "loader";
const SERVER: &str = "postgres";
const PASSWORD_FILE: &str = "password";
const LINES_QUOTED: usize = 4;

/// The server is declared first, so that it has stopped before its folder goes.
pub(super) struct Cluster<'a> {
    server: Process,
    /// The step whose log the server writes.
    step: &'static str,
    port: u16,
    /// Only a cluster that listens on TCP has one.
    password: Option<String>,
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
        initdb.arg("--encoding=UTF8");
        let password = recipe.benchmark.uses_tcp.then(loopback::password).transpose()?;
        if let Some(password) = &password {
            let written = home.create(PASSWORD_FILE)?.write_all(password.as_bytes());
            written.map_err(|error| format!("cannot write the cluster's password: {error}"))?;
            initdb.arg("--pwfile").arg(home.alias().join(PASSWORD_FILE));
        }
        let by_host = if password.is_some() { "scram-sha-256" } else { "reject" };
        initdb.args(["--auth-local=trust", "--auth-host", by_host]);
        initdb.arg(format!("--wal-segsize={}", recipe.segment_size.0 >> 20));
        if recipe.checksums {
            initdb.arg("--data-checksums");
        } else if recipe.install.major >= 18 {
            initdb.arg("--no-data-checksums");
        }
        finish(&home, control, "initdb", initdb, &recipe.server_sockets, || Ok(()))?;

        // Recycling the load's WAL would spare the run the segments that it has to create.
        let arguments = ["-h", "", "-c", "wal_recycle=off", "-c", "autovacuum=off"];
        let server = serve(recipe, &home, control, (LOADER, PORT), &arguments)?;
        Ok(Self { server, step: LOADER, port: PORT, password, home, control, recipe })
    }

    /// Shuts the server down, which takes a checkpoint, and starts it with the run's own parameters.
    pub(super) fn restart_to_measure(&mut self) -> Result<(), String> {
        let mut pg_ctl = self.recipe.install.command("pg_ctl");
        pg_ctl
            .args(["stop", "--no-wait", "--mode=fast", "--pgdata"])
            .arg(self.home.alias().join("data"));
        self.run("stopping", pg_ctl, || Ok(()))?;
        if !poll(self.control, || self.server.status())?.success() {
            return Err("the server did not shut down cleanly after loading".to_owned());
        }
        self.step = SERVER;
        let mut arguments = ["-h", ""];
        if self.password.is_some() {
            arguments[1] = ADDRESS;
            self.port = loopback::free_port()?;
        }
        self.server =
            serve(self.recipe, &self.home, self.control, (SERVER, self.port), &arguments)?;
        Ok(())
    }

    /// pgbench, which connects by `workload.transport`.
    pub(super) fn pgbench(&self) -> Command {
        let mut pgbench = self.client("pgbench");
        if let Some(password) = &self.password {
            pgbench.env("PGHOST", ADDRESS).env("PGPASSWORD", password);
        }
        pgbench
    }

    /// A client program that will connect to this cluster and no other.
    pub(super) fn client(&self, program: &str) -> Command {
        let mut command = self.recipe.install.command(program);
        command.env("PGHOST", self.home.alias()).env("PGPORT", self.port.to_string());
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

    /// Starts a client that runs until it is dropped.
    pub(super) fn start_client(&self, step: &str, client: Command) -> Result<Process, String> {
        launch(&self.home, step, client, &self.recipe.client_sockets, Signal::TERM)
    }

    /// What a step's client said was wrong.
    pub(super) fn complaints(&self, step: &str) -> String {
        complaints(&self.home, step)
    }

    pub(super) fn postmaster(&self) -> u32 {
        self.server.child.id()
    }

    /// Each line starts with its time, in seconds since 1970.
    pub(super) fn log(&self) -> String {
        self.home.read(&log_of(self.step))
    }

    /// Adds the server's side of a failure, since its log is about to be removed.
    pub(super) fn explain(&self, reason: String) -> String {
        let log = self.log();
        let signs = ["PANIC:", "FATAL:", "ERROR:", "was terminated by"];
        let line = log.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
        let message = line.map(|line| line.split_once(' ').map_or(line, |(_time, rest)| rest));
        // A client has often said the same, apart from the position in the statement.
        let is_new = |message: &&str| {
            !reason
                .contains(message.split_once(" at character ").map_or(*message, |(said, _)| said))
        };
        match message.filter(is_new) {
            Some(message) => format!("{reason}. The server logged: {message}"),
            None => reason,
        }
    }
}

/// Starts a server, and waits until it takes connections.
fn serve(
    recipe: &Recipe,
    home: &Home,
    control: &Control,
    (step, port): (&str, u16),
    arguments: &[&str],
) -> Result<Process, String> {
    let mut postgres = recipe.install.command("postgres");
    postgres.arg("-D").arg(home.alias().join("data"));
    postgres.args(recipe.parameters.iter().flat_map(Parameter::arguments)).args(arguments);
    postgres.args(["-p", &port.to_string(), "-k"]).arg(home.alias());
    postgres.args(["-c", "log_checkpoints=on", "-c", "log_line_prefix=%n "]);
    // Nothing is kept, so the server may skip its last checkpoint.
    let mut server = launch(home, step, postgres, &recipe.server_sockets, Signal::QUIT)?;
    poll(control, || match server.status()? {
        Some(_) => Err(format!("the server did not start: {}", complaints(home, step))),
        None => {
            let state = home.read("data/postmaster.pid");
            Ok(state.lines().any(|line| line.trim() == "ready").then_some(()))
        }
    })?;
    Ok(server)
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
