//! `--executor slurm` where a one-node Slurm can't go: several clusters, and a folder on NFS.
//! Shell scripts stand in for Slurm's commands. `.ci/slurm` tests the rest against the real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use super::Desk;

/// Runs the one task at once on the cluster `far`, and hides its shard.
const SBATCH: &str = r#"
while case $1 in */task.sh) false ;; esac; do shift; done
SLURM_ARRAY_TASK_ID=1 "$@" >task.log 2>&1 && echo CD >state || echo F >state
mv "$2/shard-1-of-1.json" hidden
echo "$2" >folder
echo 0 >looks
echo '7;far'
"#;

/// Only `far` knows the task. It runs for one look, and its shard shows two looks after its end.
const SQUEUE: &str = r#"
case " $* " in *" --clusters=far "*) test -e looks || exit 0 ;; *) exit 0 ;; esac
looks=$(($(cat looks) + 1))
echo $looks >looks
echo 'CLUSTER: far'
if [ $looks -le 1 ]; then
  echo '1|R|None'
  if [ -e signal ]; then kill "-$(cat signal)" $PPID; rm signal; echo -1 >looks; fi
elif [ ! -e forgetful ]; then
  echo "1|$(cat state)|None"
fi
if [ $looks = 4 ]; then mv hidden "$(cat folder)/shard-1-of-1.json"; fi
"#;

fn cluster() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("bin")).unwrap();
    for (program, body) in [("sbatch", SBATCH), ("squeue", SQUEUE), ("scancel", ""), ("sinfo", "")]
    {
        let name = format!("bin/{program}");
        desk.write(&name, &format!("#!/bin/sh\necho \"{program} $*\" >>calls\n{body}"));
        fs::set_permissions(desk.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    desk
}

fn sweep(desk: &Desk, flags: &str, variables: &[(&str, &str)]) -> Output {
    let run = "run tiny.toml --set run.repeats=1 --only workload.clients=2 \
               --only variant=write --executor slurm --tasks 1 --out out";
    let path = format!("{}:/usr/bin:/bin", desk.path("bin").display());
    let mut flushlab = Command::new(env!("CARGO_BIN_EXE_flushlab"));
    flushlab
        .current_dir(desk.path(""))
        .env_clear()
        .env("PATH", path)
        .envs(variables.iter().copied());
    flushlab.args(run.split_whitespace()).args(flags.split_whitespace()).output().unwrap()
}

fn calls(desk: &Desk, program: &str) -> Vec<String> {
    desk.read("calls").lines().filter(|call| call.starts_with(program)).map(str::to_owned).collect()
}

#[track_caller]
fn assert_submitted_once(desk: &Desk, output: &Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(calls(desk, "sbatch").len(), 1);
    assert_eq!(desk.rows("out/results.csv")[0]["status"], "ok");
}

#[test]
fn a_job_is_followed_on_its_cluster_until_its_shard_shows() {
    for (flags, variables) in [
        ("--sbatch-arg=--clusters=near,far", &[][..]),
        ("--sbatch-arg=-M --sbatch-arg=near,far", &[("SBATCH_CLUSTERS", "overridden")]),
        ("", &[("SBATCH_CLUSTERS", "near,far")]),
    ] {
        let desk = cluster();
        assert_submitted_once(&desk, &sweep(&desk, flags, variables));
        assert!(calls(&desk, "sinfo")[0].contains("--clusters=near,far "), "{flags}");
    }
}

#[test]
fn a_shard_is_awaited_even_if_slurm_has_forgotten_its_task() {
    let desk = cluster();
    desk.write("forgetful", "");
    assert_submitted_once(&desk, &sweep(&desk, "", &[]));
}

#[test]
fn the_cluster_in_the_reply_is_found_again_after_a_kill() {
    let desk = cluster();
    desk.write("signal", "KILL");
    assert_eq!(sweep(&desk, "", &[]).status.code(), None);
    assert_submitted_once(&desk, &sweep(&desk, "", &[]));
}

#[test]
fn a_signal_cancels_the_tasks_on_their_cluster() {
    let desk = cluster();
    desk.write("signal", "TERM");
    assert!(!sweep(&desk, "", &[]).status.success());
    let cancels = calls(&desk, "scancel");
    assert!(cancels.len() == 1 && cancels[0].contains("--clusters=far "), "{cancels:?}");
}
