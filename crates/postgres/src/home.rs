//! A run's private folder, and the short name by which PostgreSQL knows it.
//!
//! A socket's path may have about 100 bytes, and the user who stands in for root may not be allowed
//! through the folders above the scratch directory. So a small process, the keeper, holds the folder
//! open, and on Linux everything reaches it through that process's entry in `/proc`. The keeper also
//! stops the server if flushlab is killed outright.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::Signal;
use tempfile::TempDir;

use super::install::Install;
use super::process::{Account, Process};

/// Its input ends when flushlab does. `$2` is the folder's real path.
const KEEPER: &str = r#"read -r _
folder=/proc/$$/fd/1
[ -d "$folder" ] || folder=$2
"$1" stop --silent --mode=immediate --pgdata="$folder/data""#;
/// macOS allows 103 bytes, and the socket's own name takes some.
const LONGEST_PATH: usize = 88;

pub(super) struct Home {
    alias: PathBuf,
    _keeper: Process,
    folder: TempDir,
}

impl Home {
    pub(super) fn new(scratch: &Path, install: &Install) -> Result<Self, String> {
        let failed = |error| format!("cannot make a folder in {}: {error}", scratch.display());
        let (folder, handle) = make(scratch, &install.account).map_err(failed)?;
        let mut command = install.account.command(Path::new("/bin/sh"));
        command.args(["-c", KEEPER, "flushlab-keeper"]);
        command.arg(install.folder.join("pg_ctl")).arg(folder.path());
        command.stdin(Stdio::piped()).stdout(handle).stderr(Stdio::null());
        let keeper = Process::start(command, &[], Signal::KILL)?;
        let alias = if Path::new("/proc/self/fd").is_dir() {
            PathBuf::from(format!("/proc/{}/fd/1", keeper.child.id()))
        } else {
            folder.path().to_owned()
        };
        if alias.as_os_str().len() > LONGEST_PATH || alias.to_string_lossy().contains([',', '"']) {
            let path = alias.display();
            return Err(format!("{path} can't hold a socket; name a short, plain --scratch"));
        }
        Ok(Self { alias, _keeper: keeper, folder })
    }

    /// For flushlab's own use.
    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// For PostgreSQL's programs.
    pub(super) fn alias(&self) -> &Path {
        &self.alias
    }

    /// A new file that PostgreSQL's programs can read.
    pub(super) fn create(&self, name: &str) -> Result<File, String> {
        let path = self.path().join(name);
        let file = File::create_new(&path).and_then(|file| {
            file.set_permissions(Permissions::from_mode(0o644))?;
            Ok(file)
        });
        file.map_err(|error| format!("cannot create {}: {error}", path.display()))
    }

    /// A file that is missing reads as empty.
    pub(super) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path().join(name)).unwrap_or_default()).into_owned()
    }
}

/// Only its owner can enter it, which is all the authentication that the cluster has.
fn make(scratch: &Path, account: &Account) -> io::Result<(TempDir, File)> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("flushlab-postgres-").permissions(Permissions::from_mode(0o700));
    let folder = builder.tempdir_in(scratch.canonicalize()?)?;
    let handle = File::open(folder.path())?;
    if let Account::Other { user, group, .. } = *account {
        chown(folder.path(), Some(user), Some(group))?;
    }
    Ok((folder, handle))
}
