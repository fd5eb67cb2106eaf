//! Killing a real process under load.
//!
//! The child gets its orders as JSON on stdin, and tells its events on stdout, a line each. The
//! kernel outlives it, so this tests recovery and the order of writes, but no sync.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use flushlab_engine::Strategies;
use flushlab_native::{Native, NativeDirectory, NativeError, NativeRun};
use flushlab_pgbench::Plan;
use flushlab_platform::{Nanos, Threads, Volumes};
use flushlab_settings::{Key, Section, Settings};
use flushlab_workload::{Clock, Hardware};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::Random;
use crate::boot::{Boot, Event, Load, Stop};
use crate::config::Config;
use crate::life::{Aftermath, Fate, Rig};

/// A child that says nothing for this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_LINGER_NS: u64 = 2_000_000;
const VOLUMES: [&str; 2] = ["data", "wal"];

/// This machine, as the place where processes are killed.
pub struct Host {
    pub(crate) strategies: Strategies<Native>,
    scratch: PathBuf,
    child: Box<dyn Fn() -> Command + Sync>,
    pub(crate) probe: Probe,
}

type Probe = Box<dyn Fn(&Settings) -> Result<Vec<String>, String> + Sync>;

impl Host {
    /// Each database gets a fresh folder under `scratch`. `child` makes the command for a process
    /// that calls [`serve_child`] with the same `strategies`. `probe` returns the warnings about
    /// some settings, or why this machine can't run them.
    pub fn new(
        strategies: Strategies<Native>,
        scratch: &Path,
        child: impl Fn() -> Command + Sync + 'static,
        probe: impl Fn(&Settings) -> Result<Vec<String>, String> + Sync + 'static,
    ) -> Self {
        Self {
            strategies,
            scratch: scratch.to_owned(),
            child: Box::new(child),
            probe: Box::new(probe),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Orders {
    settings: Vec<(String, String)>,
    boot: Boot,
}

/// Is the process that gets killed. It runs in the database's folder.
///
/// It is inline so that it is compiled where the engine is already compiled for real hardware.
#[inline]
pub fn serve_child(strategies: &Strategies<Native>) -> io::Result<()> {
    let Orders { settings: texts, boot } = serde_json::from_reader(io::stdin().lock())?;
    let (keys, mut settings) = (strategies.keys(), Settings::default());
    for (name, text) in texts {
        settings.set(&keys, &name, &text).map_err(io::Error::other)?;
    }
    let plan = Plan::of_transfers(&settings, Hardware::new(Clock::Real), true)
        .map_err(io::Error::other)?;
    let [data, wal] = VOLUMES.map(NativeDirectory::open);
    let (volumes, strategies) = (Volumes::new(data?, wal?), strategies.clone());
    let tell = |event| say(&event).unwrap_or_else(|_| Native::halt("nobody listens"));
    // The run's own folders would not outlive it, so they stay empty.
    let ended = NativeRun::new(Path::new("."))
        .seed(boot.seed)
        .run(move |_| boot.run(plan, &strategies, volumes, tell));
    ended.or_else(|error| {
        let stop =
            if matches!(error, NativeError::Panicked(_)) { Stop::Broken } else { Stop::Refused };
        say(&Event::Stopped(stop(error.to_string())))
    })
}

fn say(event: &Event) -> io::Result<()> {
    let mut line = serde_json::to_vec(event)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

pub(crate) struct Killing<'a> {
    host: &'a Host,
    folder: TempDir,
    settings: Vec<(String, String)>,
    commits: u64,
    recovery_time: Nanos,
}

/// The event at which the wait for the kill starts.
enum Cue {
    Opening,
    Commit(u64),
    Never,
}

impl<'a> Killing<'a> {
    pub(crate) fn new(host: &'a Host, settings: &Settings) -> io::Result<Self> {
        // The library's message would name the folder that it failed to make, which nobody knows.
        let folder =
            tempfile::Builder::new().prefix("flushlab-").tempdir_in(host.scratch.canonicalize()?);
        let folder = folder.map_err(|cause| io::Error::from(cause.kind()))?;
        VOLUMES.into_iter().try_for_each(|volume| fs::create_dir(folder.path().join(volume)))?;
        let text = |key: &Key| Some((key.name().to_owned(), settings.get(key.name())?.to_string()));
        Ok(Self {
            settings: host.strategies.keys().iter().filter_map(text).collect(),
            commits: Config::read(settings).commits,
            recovery_time: Nanos::millis(5),
            host,
            folder,
        })
    }

    fn run(&self, boot: Boot, cue: Cue, linger: Nanos) -> io::Result<Vec<Event>> {
        let mut command = (self.host.child)();
        command.current_dir(self.folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = Reaped(command.spawn()?);
        let orders = serde_json::to_vec(&Orders { settings: self.settings.clone(), boot })?;
        child.0.stdin.take().expect("it is piped").write_all(&orders)?;
        let (heard, mut events) = (listen(&mut child.0), Vec::new());

        let mut commits = 0;
        loop {
            match heard.recv_timeout(PATIENCE) {
                Ok(event) => events.push(event),
                Err(RecvTimeoutError::Timeout) => return Err(io::Error::other("it hangs")),
                Err(RecvTimeoutError::Disconnected) => break,
            }
            commits += u64::from(matches!(events.last(), Some(Event::Acknowledged { .. })));
            if matches!(cue, Cue::Opening) || matches!(cue, Cue::Commit(count) if count == commits)
            {
                thread::sleep(Duration::from_nanos(linger.0));
                drop(child);
                events.extend(heard);
                return Ok(events);
            }
        }
        let status = child.0.wait()?;
        if status.success() {
            Ok(events)
        } else {
            Err(io::Error::other(format!("it ended with {status}")))
        }
    }
}

impl Rig for Killing<'_> {
    fn boot(&mut self, mut boot: Boot, fate: Fate, random: &mut Random) -> Aftermath {
        let endless = Load { commits: u64::MAX, linger_ns: 0, most_commits: u64::MAX };
        boot.load = (fate != Fate::Survive).then_some(endless);
        let (cue, linger) = if fate == Fate::Survive {
            (Cue::Never, Nanos::ZERO)
        } else if boot.number > 0 && random.random_ratio(1, 6) {
            (Cue::Opening, self.recovery_time.scaled(random.random()))
        } else {
            let linger = Nanos(random.random_range(0..LONGEST_LINGER_NS));
            (Cue::Commit(random.random_range(1..=self.commits)), linger)
        };
        let broken =
            |error| vec![Event::Stopped(Stop::Broken(format!("the server's process: {error}")))];
        let events = self.run(boot, cue, linger).unwrap_or_else(broken);
        if let Some(&Event::Recovered { took_ns, .. }) = events.get(1) {
            self.recovery_time = Nanos(took_ns);
        }
        Aftermath { events, ..Aftermath::default() }
    }
}

/// A child that gets `SIGKILL` when it is dropped.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// The child's events, up to its end. The kill may cut the last line short.
fn listen(child: &mut Child) -> Receiver<Event> {
    let (sender, receiver) = mpsc::channel();
    let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
    let mut events = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
    thread::spawn(move || events.try_for_each(|event| sender.send(event)).ok());
    receiver
}
