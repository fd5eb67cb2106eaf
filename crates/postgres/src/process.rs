//! Child processes: whose they are, what they inherit, and that none outlives its run.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use flushlab_measure::Control;
use flushlab_native::Native;
use flushlab_platform::{Join, Placement, ThreadSpec, Threads};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};

const POLL: Duration = Duration::from_millis(10);
/// How long a process has to obey its signal. A server kills its own stragglers after five seconds.
const GRACE: Duration = Duration::from_secs(10);

/// Asks until there is an answer, or the run is cancelled.
pub(super) fn poll<T>(
    control: &Control,
    mut ask: impl FnMut() -> Result<Option<T>, String>,
) -> Result<T, String> {
    loop {
        if control.is_cancelled() {
            return Err("the run was cancelled".to_owned());
        }
        match ask()? {
            Some(answer) => return Ok(answer),
            None => thread::sleep(POLL),
        }
    }
}

/// The user whom PostgreSQL's programs run as.
#[derive(Clone, Debug)]
pub(super) enum Account {
    Own,
    /// PostgreSQL refuses to run as root.
    Other {
        name: String,
        user: u32,
        group: u32,
    },
}

impl Account {
    /// Whoever called sudo comes first, since their own builds are readable to them.
    pub(super) fn choose() -> Result<Self, String> {
        if !geteuid().is_root() {
            return Ok(Self::Own);
        }
        let look_up = |name: String| {
            let id = |flag| {
                let output = Command::new("id").args([flag, "--", &name]).output().ok()?;
                String::from_utf8_lossy(&output.stdout).trim().parse::<u32>().ok()
            };
            let (user, group) = (id("-u").filter(|&user| user != 0)?, id("-g")?);
            Some(Self::Other { name, user, group })
        };
        let names = env::var("SUDO_USER").into_iter().chain(["postgres", "nobody"].map(Into::into));
        names.into_iter().find_map(look_up).ok_or_else(|| {
            "PostgreSQL refuses to run as root, and there is no user `postgres` or `nobody`".into()
        })
    }

    /// What to add to a message about a missing permission.
    pub(super) fn advice(&self) -> String {
        match self {
            Self::Own => String::new(),
            Self::Other { name, .. } => {
                format!(". In root's place it runs as `{name}`, who must be able to reach it")
            }
        }
    }

    /// A command that no `PG*` variable can point elsewhere, and that speaks English. It has a
    /// process group of its own, so that a terminal's Ctrl-C reaches flushlab alone.
    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if ["PG", "PSQL"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("LC_ALL", "C").current_dir("/").stdin(Stdio::null()).process_group(0);
        if let Self::Other { user, group, .. } = *self {
            command.uid(user).gid(group);
        }
        command
    }
}

/// A child that is stopped and waited for when this is dropped.
pub(super) struct Process {
    pub child: Child,
    stop: Signal,
}

impl Process {
    /// Starts it on the processors of `sockets`, or on any. `stop` is the signal that ends it.
    pub(super) fn start(
        mut command: Command,
        sockets: &[u32],
        stop: Signal,
    ) -> Result<Self, String> {
        let program = command.get_program().display().to_string();
        let child = if sockets.is_empty() {
            command.spawn()
        } else {
            // A child inherits the processors of the thread that starts it.
            let thread = ThreadSpec::new("starter").placed(Placement::Sockets(sockets.to_vec()));
            Native::spawn(thread, move || command.spawn()).join()
        };
        Ok(Self { child: child.map_err(|error| format!("cannot start {program}: {error}"))?, stop })
    }

    pub(super) fn status(&mut self) -> Result<Option<ExitStatus>, String> {
        self.child.try_wait().map_err(|error| error.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for signal in [self.stop, Signal::KILL] {
            // Until it has been waited for, its number can't be another's.
            if self.status() == Ok(None) {
                let _ = kill_process_group(Pid::from_child(&self.child), signal);
            }
            let start = Instant::now();
            while self.status() == Ok(None) && start.elapsed() < GRACE {
                thread::sleep(POLL);
            }
        }
    }
}
