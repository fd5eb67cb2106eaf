//! Sweeps across kills, signals, builds and shards. `.ci/slurm` tests the executor.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use super::Desk;

const FLUSHLAB: &str = env!("CARGO_BIN_EXE_flushlab");
const RUN: &str = "run tiny.toml";
const ONE: &str = "run tiny.toml --only workload.clients=2 --only variant=map";

/// Starts a sweep into `out`, and returns once it has saved a run.
fn started(desk: &Desk, mut command: Command) -> Child {
    command.current_dir(desk.path("")).args(RUN.split(' ')).args(["--jobs=1", "--out=out"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let has_saved = || {
        let builds = fs::read_dir(desk.path("out/.flushlab-runs")).into_iter().flatten();
        let mut files = builds.flat_map(|build| fs::read_dir(build.unwrap().path()).unwrap());
        files.any(|file| !file.unwrap().file_name().to_string_lossy().contains('.'))
    };
    while !has_saved() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended and saved nothing");
        thread::sleep(Duration::from_millis(1));
    }
    child
}

#[test]
fn a_killed_sweep_and_merged_shards_give_the_bytes_of_an_unbroken_run() {
    let desk = Desk::new();
    let (printed, _) = desk.expect(0, &format!("{RUN} --out whole"));
    let mut child = started(&desk, Command::new(FLUSHLAB));
    child.kill().unwrap();
    child.wait().unwrap();
    let (resumed, said) = desk.expect(0, &format!("{RUN} --out out"));
    assert!(said.contains("of 8 runs are saved already"), "{said}");
    assert!(resumed == printed && desk.files("out") == desk.files("whole"));

    desk.expect(0, &format!("{RUN} --shard 1/2 --out parts"));
    assert!(desk.expect(2, "merge parts --out merged").1.contains("missing: shard 2/2"));
    desk.expect(0, &format!("{RUN} --shard 2/2 --out parts"));
    fs::remove_file(desk.path("tiny.toml")).unwrap();
    assert_eq!(desk.expect(0, "merge parts --out merged").0, printed);
    assert!(desk.files("merged") == desk.files("whole"));
}

#[cfg(target_os = "linux")]
#[test]
fn under_nohup_a_sweep_outlives_its_terminal() {
    let desk = Desk::new();
    let mut nohup = Command::new("nohup");
    nohup.arg(FLUSHLAB);
    let mut child = started(&desk, nohup);
    let kill = Command::new("sh").arg("-c").arg(format!("kill -HUP {}", child.id())).status();
    assert!(kill.unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn an_extended_sweep_finds_its_runs_without_out() {
    let desk = Desk::new();
    desk.expect(0, ONE);
    let estimate = |flags: &str| desk.json(&format!("{RUN} --dry-run {flags}"))["estimate"].take();
    let (kept, fresh) = (estimate(""), estimate("--fresh"));
    assert_eq!([&kept["runs_saved"], &kept["runs_left"], &fresh["runs_left"]], [2, 6, 8]);
    assert!(kept["serial_seconds"].as_f64() < fresh["serial_seconds"].as_f64());
    assert!(kept["memory_bytes"].as_u64() > Some(1 << 20));
}

#[cfg(target_os = "linux")]
#[test]
fn another_build_gets_no_old_run_and_gives_the_same_results() {
    let desk = Desk::new();
    desk.expect(0, &format!("{ONE} --out out"));
    let files = desk.files("out");
    // A shell makes the copy: a file that this process had open for writing could not be run.
    let script = format!("cp \"$0\" other && echo >> other && ./other {ONE} --out out");
    let output =
        Command::new("sh").current_dir(desk.path("")).args(["-c", &script, FLUSHLAB]).output();
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(said.contains("tiny: 2 runs") && said.contains("Results are in"), "{said}");
    assert!(desk.files("out") == files);
}

#[test]
fn cluster_flags_that_make_no_sense_are_refused() {
    let desk = Desk::new();
    for (flags, cause) in [
        ("--shard 0/2", "count from 1"),
        ("--shard 3/2", "count from 1"),
        ("--shard 2", "expected I/N"),
        ("--tasks 2", "needs --executor slurm"),
        ("--executor slurm --shard 1/2", "shards of its own"),
        ("--executor slurm --sbatch-arg --array=1-2", "could not follow"),
        ("--executor slurm --sbatch-arg --job=mine", "could not follow"),
        ("--executor slurm --sbatch-arg -W", "could not follow"),
        ("--executor slurm --sbatch-arg -vW", "could not follow"),
    ] {
        let (_, said) = desk.expect(2, &format!("{RUN} {flags}"));
        assert!(said.contains(cause), "{flags}: {said}");
    }
    assert!(desk.expect(2, "merge .").1.contains("no shard is there"));
    assert!(!desk.path("results").exists());
}
