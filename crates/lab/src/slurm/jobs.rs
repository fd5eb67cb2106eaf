//! The folder that a job array shares with the command that submitted it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::sweep::{Shard, Sweep};

/// Everything else comes as arguments, so that no user's text is ever read as shell code.
///
/// A task succeeds if it has written its shard, even one with failed runs. The trap makes the shell
/// outlive a cancelled flushlab, which Slurm would otherwise kill while it cleans up.
const SCRIPT: &str = r#"#!/bin/sh
folder=$1 tasks=$2
shift 2
trap : TERM
"$folder/flushlab" run "$folder/sweep.json" --shard "$SLURM_ARRAY_TASK_ID/$tasks" --out "$folder" "$@"
status=$?
test -e "$folder/shard-$SLURM_ARRAY_TASK_ID-of-$tasks.json" || exit "$status"
"#;

/// It holds copies of the program and of the inputs, so that editing or rebuilding either while
/// tasks wait changes nothing, and then the tasks' logs and shards.
pub struct Jobs {
    pub(super) path: PathBuf,
    /// Held for as long as this command watches the tasks.
    _lock: fs::File,
}

impl Jobs {
    /// Returns `None` if another command is watching these tasks.
    pub(super) fn open(path: &Path) -> io::Result<Option<Self>> {
        fs::create_dir_all(path)?;
        let lock = fs::File::options().append(true).create(true).open(path.join("watcher"))?;
        let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        Ok((!is_taken).then(|| Self { path: path.to_owned(), _lock: lock }))
    }

    pub(super) fn fill(&self, sweep: &Sweep, program: &Path) -> io::Result<()> {
        let files = [
            (".gitignore", b"*\n".to_vec(), 0o644),
            ("flushlab", fs::read(program)?, 0o755),
            ("sweep.json", sweep.order_json().into_bytes(), 0o644),
            ("task.sh", SCRIPT.into(), 0o755),
        ];
        // The folder's name is a hash of these, so one that is there is right, and may be in use.
        for (name, bytes, mode) in files.into_iter().filter(|file| !self.path.join(file.0).exists())
        {
            let partial = self.path.join("partial");
            fs::write(&partial, bytes)?;
            fs::set_permissions(&partial, fs::Permissions::from_mode(mode))?;
            fs::File::open(&partial)?.sync_all()?;
            fs::rename(partial, self.path.join(name))?;
        }
        Ok(())
    }

    pub(super) fn script(&self) -> PathBuf {
        self.path.join("task.sh")
    }

    pub(super) fn shard(&self, shard: Shard) -> PathBuf {
        self.path.join(shard.file_name())
    }

    /// The tasks whose shards this host can't see.
    pub(super) fn missing_shards(&self, count: usize) -> Vec<usize> {
        // NFS caches the absence of a name. Opening the folder makes it ask the server again.
        drop(fs::read_dir(&self.path));
        Shard::all(count).filter(|shard| !self.shard(*shard).exists()).map(Shard::index).collect()
    }

    /// Real runs are kept here, since they serve only this sweep.
    pub(super) fn own_store(&self) -> PathBuf {
        self.path.join("runs")
    }

    pub(super) fn log(&self, task: usize) -> PathBuf {
        self.path.join(format!("task-{task}.log"))
    }

    /// The same for `sbatch --output`, in which `%` is special.
    pub(super) fn log_pattern(&self) -> String {
        format!("{}/task-%a.log", self.path.display().to_string().replace('%', "%%"))
    }

    /// Removes what earlier tasks have left.
    pub(super) fn clear(&self, count: usize) -> io::Result<()> {
        let mut shards = Shard::all(count).map(|shard| self.shard(shard)).filter(|p| p.exists());
        shards.try_for_each(fs::remove_file)?;
        if self.own_store().exists() { fs::remove_dir_all(self.own_store()) } else { Ok(()) }
    }

    /// Called once the results are safe.
    pub fn remove(self) {
        // NFS keeps a file that is open, and so its folder.
        let Self { path, _lock: lock } = self;
        drop(lock);
        fs::remove_dir_all(path).ok();
    }
}
