//! A build of PostgreSQL: where it is, its version, and starting its programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::build::{self, PROGRAMS};
use super::parameters::Parameter;
use super::process::Account;

/// The first with `wal_recycle`, and with times and sizes in any unit.
const OLDEST: u32 = 12;
/// Where packages put each version: Debian's, the RPMs of the PostgreSQL project, and Homebrew's.
const PACKAGES: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql@"),
    ("/usr/local/opt", "postgresql@"),
];

#[derive(Clone, Debug)]
pub(super) struct Install {
    pub folder: PathBuf,
    /// As `postgres --version` gives it, such as `18beta1`.
    pub version: String,
    pub major: u32,
    /// The hash of its files when it was found.
    pub build: String,
    pub account: Account,
}

impl Install {
    /// Finds what `postgres.bin` names. An error is the cause.
    pub(super) fn find(bin: &str, account: Account) -> Result<Self, String> {
        let folder = if is_auto(bin) { search()? } else { named(bin.trim())? };
        let build = build::hash(&folder)?;
        let mut install = Self { folder, version: String::new(), major: 0, build, account };
        let output = install.command("postgres").arg("--version").output().map_err(|error| {
            let (folder, who) = (install.folder.display(), install.account.advice());
            format!("cannot run {folder}/postgres: {error}{who}")
        })?;
        let said = String::from_utf8_lossy(&output.stdout);
        let version = said.split_once("(PostgreSQL) ").map(|(_, version)| version.trim());
        let major =
            version.and_then(|v| v.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        let (Some(version), Some(major)) = (version, major) else {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let folder = install.folder.display();
            return Err(format!("{folder}/postgres tells no version. {}", complaint.trim()));
        };
        if major < OLDEST {
            return Err(format!(
                "this is PostgreSQL {version}, and flushlab runs {OLDEST} or later"
            ));
        }
        install.version = version.to_owned();
        install.major = major;
        Ok(install)
    }

    /// Fails if the build has been replaced since it was found.
    pub(super) fn check_unchanged(&self) -> Result<(), String> {
        if build::hash(&self.folder)? == self.build {
            return Ok(());
        }
        Err(format!(
            "the PostgreSQL in {} was rebuilt during the sweep; run it again to measure the new build",
            self.folder.display()
        ))
    }

    pub(super) fn command(&self, program: &str) -> Command {
        self.account.command(&self.folder.join(program))
    }

    /// Asks the build whether it takes these parameters. That starts no server and writes nothing.
    pub(super) fn check(&self, parameters: &[Parameter]) -> Result<(), String> {
        let mut command = self.command("postgres");
        command.args(["-C", "port", "-D", "/", "-c", "config_file=/dev/null"]);
        command.args(parameters.iter().flat_map(Parameter::arguments));
        let output = command.output().map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let lines = complaint.lines().filter_map(|line| Some(line.split_once(":  ")?.1));
        Err(format!("PostgreSQL {} says: {}", self.version, lines.collect::<Vec<_>>().join(". ")))
    }
}

pub(super) fn is_auto(bin: &str) -> bool {
    bin.trim().is_empty() || bin.trim().eq_ignore_ascii_case("auto")
}

fn missing(folder: &Path) -> Option<&'static str> {
    PROGRAMS.into_iter().find(|program| !folder.join(program).is_file())
}

fn named(path: &str) -> Result<PathBuf, String> {
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
    let found = in_home.unwrap_or_else(|| path.into()).canonicalize();
    let mut folder = found.map_err(|error| format!("cannot open {path}: {error}"))?;
    if folder.is_file() {
        folder.pop();
    } else if !folder.join("postgres").is_file() && folder.join("bin").is_dir() {
        folder.push("bin");
    }
    match missing(&folder) {
        None => Ok(folder),
        Some(program) => Err(format!("{} has no `{program}`", folder.display())),
    }
}

fn search() -> Result<PathBuf, String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|folder| {
        Some(folder.join("postgres").canonicalize().ok()?.parent()?.to_owned())
    });
    let mut packaged: Vec<(u32, PathBuf)> = Vec::new();
    for (parent, prefix) in PACKAGES {
        packaged.extend(fs::read_dir(parent).into_iter().flatten().flatten().filter_map(|entry| {
            let major = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
            Some((major, entry.path().join("bin")))
        }));
    }
    packaged.sort();
    let mut folders = on_path.chain(packaged.into_iter().rev().map(|(_, folder)| folder));
    folders.find(|folder| missing(folder).is_none()).ok_or_else(|| {
        "no PostgreSQL was found. Install it (on Debian, the package `postgresql`), or name the \
         folder with a build's programs"
            .to_owned()
    })
}
