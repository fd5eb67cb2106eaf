//! The real binary, end to end, on runs of a tiny size.

#[path = "cli/accuracy.rs"]
mod accuracy;
#[path = "cli/explain.rs"]
mod explain;
#[path = "cli/fitted.rs"]
mod fitted;
#[path = "cli/folders.rs"]
mod folders;
#[path = "cli/import.rs"]
mod import;
#[path = "cli/io.rs"]
mod io;
#[path = "cli/nvme.rs"]
mod nvme;
#[path = "cli/paths.rs"]
mod paths;
#[path = "cli/reference.rs"]
mod reference;
#[path = "cli/script_files.rs"]
mod script_files;
#[path = "cli/serve.rs"]
mod serve;
#[path = "cli/shrinking/mod.rs"]
mod shrinking;
#[path = "cli/slurm.rs"]
mod slurm;
#[path = "cli/sweeps.rs"]
mod sweeps;
#[path = "cli/version_1.rs"]
mod version_1;
#[path = "cli/versions.rs"]
mod versions;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value as Json;

const TINY: &str = r#"
machine = "mine.toml"
[base]
workload.scale = 2
run.duration = "500ms"
run.repeats = 2
[sweep]
workload.clients = [2, 4]
[variants.write]
wal.io = "fdatasync"
[variants.map]
wal.io = "mmap"
[[claims]]
id = "runs"
min = 1
"#;

/// A folder with `tiny.toml` and its machine, in which commands run.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        // Under the target folder, since /tmp may be a filesystem that native runs refuse.
        let desk = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        desk.write("tiny.toml", TINY);
        desk.write("mine.toml", "extends = 'skylake-2s'\n[cpu]\ncores_per_socket = 4");
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Returns stdout and stderr.
    #[track_caller]
    fn expect(&self, status: i32, command: &str) -> (String, String) {
        let mut flushlab = cargo_bin_cmd!("flushlab");
        let output = flushlab.current_dir(self.0.path()).args(command.split_whitespace()).output();
        let Output { status: found, stdout, stderr } = output.unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "flushlab {command}\n{stdout}\n{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn json(&self, command: &str) -> Json {
        serde_json::from_str(&self.expect(0, &format!("{command} --json")).0).unwrap()
    }

    fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        entries
            .filter(|entry| entry.path().is_file())
            .map(|e| (e.file_name().into_string().unwrap(), fs::read(e.path()).unwrap()))
            .collect()
    }

    fn rows(&self, file: &str) -> Vec<BTreeMap<String, String>> {
        csv::Reader::from_path(self.path(file)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    fn bundled(&self, kind: &str) -> Vec<String> {
        let list = self.json("list");
        let files = list.as_array().unwrap().iter().filter(|file| file["kind"] == kind);
        let names: Vec<_> = files.map(|file| file["name"].as_str().unwrap().to_owned()).collect();
        assert!(!names.is_empty(), "no {kind} is bundled");
        names
    }
}

#[test]
fn one_seed_gives_the_same_bytes_with_any_jobs_and_from_the_results_alone() {
    let desk = Desk::new();
    let (printed, _) = desk.expect(0, "run tiny.toml --jobs 1 --out one");
    assert_eq!(desk.expect(0, "run tiny.toml --jobs 3 --out three").0, printed);
    fs::remove_file(desk.path("tiny.toml")).unwrap();
    fs::remove_file(desk.path("mine.toml")).unwrap();
    desk.expect(0, "run one/results.json --out again");
    let files = desk.files("one");
    assert!(desk.files("three") == files && desk.files("again") == files);
    assert!(files["tps.png"].starts_with(b"\x89PNG") && files.contains_key("index.html"));
    let rows = desk.rows("one/results.csv");
    assert_eq!(rows.len(), 4);
    for row in rows {
        let [low, tps, high] =
            ["tps_ci95_low", "tps", "tps_ci95_high"].map(|name| row[name].parse::<f64>().unwrap());
        assert!(tps > 0.0 && low <= tps && tps <= high, "{row:?}");
    }
}

#[test]
fn plot_redraws_a_run_exactly_and_takes_a_figure_from_flags() {
    let desk = Desk::new();
    desk.expect(0, "run tiny.toml --set run.repeats=1 --out run");
    desk.expect(0, "plot run --out again");
    assert!(desk.files("again") == desk.files("run"));
    let flags =
        "--kind ratio --y latency_p99_ms --where workload.clients=4 --size paper --format pdf";
    let written = desk.json(&format!("plot run/results.json {flags} --name it --out paper"));
    assert_eq!(
        written["files"],
        serde_json::json!(["paper/it.pdf", "paper/it.csv", "paper/it.caption.txt"])
    );
    let p99 =
        |row: usize| desk.rows("run/results.csv")[row]["latency_p99_ms"].parse::<f64>().unwrap();
    let ratio: f64 = desk.rows("paper/it.csv")[0]["y"].parse().unwrap();
    assert!((ratio - p99(3) / p99(2)).abs() < 1e-6);
    assert!(desk.read("paper/it.caption.txt").contains("fitted constants"));
    assert!(desk.expect(2, "plot run --x workload.client").1.contains("`workload.clients`"));
    desk.expect(2, "plot run --from tiny.toml --kind bars");
}

#[test]
fn bad_input_exits_with_2_before_anything_is_written() {
    let desk = Desk::new();
    let thousand: Vec<u32> = (1..=1000).collect();
    let huge = format!("[sweep]\nworkload.scale = {thousand:?}\nrun.repeats = {thousand:?}");
    desk.write("vast.toml", "[cpu]\nsockets = 100000");
    let cases = [
        ("[base]\nworkload.cleints = 4", "", ["bad.toml:2:10", "did you mean `workload.clients`?"]),
        ("[base]\nrun.duration = '5MB'", "", ["bad.toml:2:16", "not a unit of time"]),
        ("[base]\nworkload.clients = 0", "", ["bad.toml:2:20", "outside the limits"]),
        ("machine = 'skylake2s'", "", ["bad.toml:1:11", "did you mean `skylake-2s`?"]),
        ("machine = 'vast.toml'", "", ["vast.toml:2:11", "outside the limits"]),
        (&huge, "", ["bad.toml:3:15", "the limit is 20000"]),
        ("", "--machine gone.toml", ["--machine gone.toml", "cannot read"]),
        ("", "--set wal.io=mmpa", ["--set wal.io=mmpa", "did you mean `mmap`?"]),
        ("", "--jobs 0", ["--jobs", "1..=1024"]),
        ("", "--out tiny.toml", ["--out tiny.toml", "cannot write results"]),
        ("", "--on native --scratch tiny.toml", ["--scratch tiny.toml", "cannot make a folder"]),
    ];
    for (file, flags, parts) in cases {
        desk.write("bad.toml", file);
        let (stdout, stderr) = desk.expect(2, &format!("run bad.toml {flags}"));
        assert!(stdout.is_empty() && parts.iter().all(|part| stderr.contains(part)), "{stderr}");
    }
    assert!(desk.expect(2, "reproduce mmap-wall").1.contains("did you mean `mmap-wal`?"));
    assert!(!desk.path("results").exists());
    assert_eq!(desk.read("tiny.toml"), TINY);
}

#[test]
fn every_bundled_experiment_runs_at_a_tiny_size_from_a_copy() {
    let desk = Desk::new();
    for name in desk.bundled("experiment") {
        desk.expect(0, &format!("new {name}.toml --from {name}"));
        assert_eq!(desk.read(&format!("{name}.toml")), desk.expect(0, &format!("show {name}")).0);
        desk.expect(0, &format!("run {name}.toml --dry-run"));
        let results = desk.json(&format!("run {name}.toml --quick --set run.budget=2000"));
        let all = |list: &str, field: &str, value: &str| {
            results[list].as_array().unwrap().iter().all(|item| item[field] == value)
        };
        assert!(all("points", "status", "ok") && all("claims", "verdict", "SKIPPED"), "{name}");
    }
}

#[test]
fn every_bundled_machine_and_device_is_accepted() {
    let desk = Desk::new();
    desk.write("empty.toml", "");
    for (key, kind) in [("machine", "machine"), ("hardware.wal_device.model", "device")] {
        let names = desk.bundled(kind);
        let plan = desk.json(&format!("run empty.toml --dry-run --set {key}={}", names.join(",")));
        assert_eq!(plan["points"].as_array().unwrap().len(), names.len());
    }
    assert!(!desk.path("results").exists());
}

#[test]
fn a_machine_that_holds_a_fitted_value_has_the_experiments() {
    let desk = Desk::new();
    let show =
        |name: &str| desk.expect(0, &format!("show {name}")).0.parse::<toml::Table>().unwrap();
    let mut checked = 0;
    for experiment in desk.bundled("experiment").iter().map(|name| show(name)) {
        for fit in experiment.get("fit").and_then(toml::Value::as_array).into_iter().flatten() {
            let key = fit["key"].as_str().unwrap();
            let Some(path) = key.strip_prefix("hardware.") else { continue };
            let (section, name) = path.split_once('.').unwrap();
            let machine = show(experiment["machine"].as_str().unwrap());
            let Some(constant) = machine.get(section).and_then(|it| it.get(name)) else { continue };
            assert!(constant["value"] == fit["value"] && constant.get("fitted").is_some(), "{key}");
            checked += 1;
        }
    }
    assert!(checked >= 4);
}

#[test]
fn check_fails_on_a_failed_claim_but_not_on_a_known_miss() {
    let desk = Desk::new();
    let impossible = TINY.replace("min = 1", "max = 1").replace("[2, 4]", "[2]");
    desk.write("fails.toml", &impossible);
    desk.write("misses.toml", &format!("{impossible}known_miss = 'nothing is that slow'"));
    assert!(desk.expect(0, "reproduce fails.toml").0.contains("FAIL"));
    assert!(desk.expect(1, "reproduce fails.toml --check").1.contains("claim `runs` failed"));
    assert!(desk.expect(0, "reproduce misses.toml --check --out out").0.contains("MISS"));
    assert_eq!(desk.rows("out/misses/claims.csv")[0]["verdict"], "MISS");
    assert!(desk.read("out/index.html").contains("nothing is that slow"));
}

#[test]
fn a_shrink_that_the_storage_would_feel_is_refused() {
    let desk = Desk::new();
    desk.write(
        "long.toml",
        "[base]\nworkload.scale = 100\nbuffers.size = '4GiB'\nrun.shrink = 200",
    );
    let run = "run long.toml --dry-run --set checkpoint.max_wal_size=16GiB";
    desk.expect(0, run);
    for (sets, cause) in [
        ("hardware.data_device.model=hdd", "checkpoint.timeout"),
        ("hardware.kernel.dirty_bytes=8MiB", "dirty_bytes"),
        ("hardware.filesystem.kind=zfs --set hardware.filesystem.arc_size=256MiB", "arc_size"),
        ("hardware.wal_device.capacity=20GiB", "capacity"),
    ] {
        let (_, stderr) = desk.expect(2, &format!("{run} --set {sets}"));
        assert!(stderr.contains("would distort") && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_device_that_fills_up_is_a_status_and_no_failure() {
    let desk = Desk::new();
    let text = "[base]\nworkload.script = 'wal-append'\nworkload.record_size = '64KiB'\n\
        run.transactions = 400\nrun.repeats = 1\n\
        [sweep]\nhardware.wal_device.capacity = ['20MiB', '1GiB']";
    desk.write("full.toml", text);
    desk.expect(0, "run full.toml --out out");
    let rows = desk.rows("out/results.csv");
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["disk-full", "ok"]);
    assert!(rows[0]["reason"].contains("no space is left on the log's device"));
}

#[test]
fn the_starter_runs_and_is_never_overwritten() {
    let desk = Desk::new();
    desk.expect(0, "new starter.toml");
    desk.expect(0, "run starter.toml --quick --set run.budget=2000 --set workload.clients=2");
    assert!(desk.expect(2, "new tiny.toml").1.contains("exists already"));
    assert_eq!(desk.read("tiny.toml"), TINY);
    assert!(desk.expect(0, "keys wal.io").0.starts_with("wal.io = fdatasync"));
}

/// Runs natively for this long.
fn native(duration: &str) -> String {
    format!(
        "run tiny.toml --on native --scratch scratch --out out --only workload.clients=2 \
         --only variant=write --set run.repeats=1 --set run.duration={duration}"
    )
}

#[test]
fn a_native_run_is_labelled_and_leaves_no_scratch_files() {
    let desk = Desk::new();
    let results = desk.json(&native("200ms"));
    assert_eq!(results["claims"][0]["verdict"], "SKIPPED");
    assert!(!results["host"].as_object().unwrap().is_empty());
    let row = &desk.rows("out/results.csv")[0];
    assert_eq!((&row["source"][..], &row["status"][..]), ("native", "ok"));
    assert!(desk.files("scratch").is_empty());
}

#[cfg(unix)]
#[test]
fn ctrl_c_exits_with_130_and_leaves_nothing_half_done() {
    use std::process::{Command, Stdio};

    let desk = Desk::new();
    let mut flushlab = Command::new(env!("CARGO_BIN_EXE_flushlab"));
    flushlab.current_dir(desk.path("")).args(native("1min").split_whitespace());
    let mut child = flushlab.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // The output folder is made after the checks, so what is in scratch by then is the run's.
    let is_running = || {
        desk.path("out").exists() && fs::read_dir(desk.path("scratch")).unwrap().next().is_some()
    };
    while !is_running() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before the signal");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let kill = Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status();
    assert!(kill.unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(desk.files("scratch").is_empty());
    assert!(desk.files("out").keys().eq([".flushlab-lock"]));
}

#[test]
fn a_failed_crash_test_prints_the_command_that_replays_it() {
    let desk = Desk::new();
    let (passed, _) = desk.expect(0, "crash-test --runs 13");
    assert!(passed.starts_with("13 crashes") && passed.contains("PASS"), "{passed}");

    let failure = |command: &str| {
        let json: Json = serde_json::from_str(&desk.expect(1, command).0).unwrap();
        json["failures"].as_array().unwrap().last().unwrap().clone()
    };
    let first = failure("crash-test --runs 25 --set wal.fsync=off --json");
    let (_, arguments) = first["replay"].as_str().unwrap().split_once(" crash-test ").unwrap();
    assert_eq!(failure(&format!("crash-test {arguments} --json")), first);

    for (flags, cause) in [
        ("--set wal.fsinc=off", "wal.fsync"),
        ("--set workload.script=select-only", "tpcb-like"),
        ("--set wal.segment_size=100KiB", "power of two"),
        ("--on native --set hardware.filesystem.kind=xfs", "only the simulator"),
        ("--on native --scratch nowhere", "--scratch"),
    ] {
        assert!(desk.expect(2, &format!("crash-test {flags}")).1.contains(cause), "{flags}");
    }
}

#[test]
fn a_killed_process_recovers_and_leaves_no_files() {
    let desk = Desk::new();
    fs::create_dir(desk.path("scratch")).unwrap();
    let command =
        "crash-test --on native --runs 4 --scratch scratch --set wal.io=fdatasync,mmap --json";
    let json: Json = serde_json::from_str(&desk.expect(0, command).0).unwrap();
    assert_eq!(json["crashes_by"]["wal.io"], serde_json::json!({ "fdatasync": 4, "mmap": 4 }));
    assert!(json["coverage"]["records replayed"].as_u64() > Some(0));
    assert_eq!(fs::read_dir(desk.path("scratch")).unwrap().count(), 0);
}

#[test]
fn imported_results_are_an_experiments_published_side() {
    let desk = Desk::new();
    let mail = "> 2 clients\n> write:\n> tps = 900.5 (without initial connection time)\n\
                > 30 LWLockNamed | WALWriteLock\n> 70 |\n";
    desk.write("mail.txt", mail);
    desk.expect(0, "import mail.txt --out theirs");
    assert!(desk.read("theirs/results.csv").contains("write,,,imported,ok,1,2,900.5,"));

    desk.write("tiny.toml", &format!("{TINY}[[published]]\ntable = 'theirs'"));
    let only = "--only workload.clients=2 --only variant=write";
    let (results, _) = desk.expect(0, &format!("run tiny.toml {only} --out mine --json"));
    let published = &serde_json::from_str::<Json>(&results).unwrap()["points"][0]["published"];
    assert_eq!(published["tps"]["value"], 900.5);
    assert_eq!(published["wait_share.LWLock.WALWrite"]["value"], 0.3);
    fs::remove_dir_all(desk.path("theirs")).unwrap();
    desk.expect(0, "run mine/results.json --dry-run");
}

#[test]
fn an_imported_device_syncs_as_fast_as_it_was_measured() {
    let desk = Desk::new();
    let report =
        "Compare file sync methods using one 8kB write:\n  fdatasync 5000.0 ops/sec 200 usecs/op";
    desk.write("fsync.txt", report);
    desk.expect(0, "import fsync.txt --out disk");
    let experiment = "machine = 'disk/machine.toml'\n[base]\nworkload.script = 'wal-append'\n\
                      run.transactions = 500\nrun.repeats = 1";
    desk.write("log.toml", experiment);
    let (results, _) = desk.expect(0, "run log.toml --out out --json");
    let results: Json = serde_json::from_str(&results).unwrap();
    let tps = results["points"][0]["metrics"]["tps"]["mean"].as_f64().unwrap();
    assert!((4750.0..5250.0).contains(&tps), "{tps}");
}

#[test]
fn a_parameter_of_postgresql_is_a_key_of_the_variants_that_set_it() {
    let desk = Desk::new();
    desk.write(
        "tiny.toml",
        &TINY.replace("wal.io = \"mmap\"", "postgres.settings.Work_Mem = '1MB'"),
    );
    let (plan, notes) =
        desk.expect(0, "run tiny.toml --dry-run --json --only postgres.settings.work_mem=1MB");
    assert!(plan.contains("\"map\"") && !plan.contains("\"write\""), "{plan}");
    assert!(notes.contains("only with --on postgres"));
    desk.expect(2, "run tiny.toml --dry-run --set postgres.settings.a;b=1");
}

#[test]
fn calibrate_writes_a_marked_machine_and_replaces_only_its_own() {
    let desk = Desk::new();
    let (_, refusal) = desk.expect(2, "calibrate --quick --scratch s --out mine.toml");
    assert!(refusal.contains("not as calibrate wrote it"), "{refusal}");
    desk.expect(2, "calibrate --quick --scratch mine.toml/s");
    let timings = desk.json("calibrate --quick --scratch s --out host.toml");
    assert!(timings["timings"].as_array().unwrap().len() > 20);
    assert!(desk.files("s").is_empty());

    let machine: toml::Table = desk.read("host.toml").parse().unwrap();
    assert!(machine["kernel"]["system_call"].get("measured").is_some());
    assert!(machine["cpu"]["cache_refill"].get("measured").is_some());
    assert!(machine["cpu"]["extra_hop"].get("assumed").is_some());
    desk.expect(0, "run tiny.toml --machine host.toml --dry-run");
    desk.write("host.toml", &(desk.read("host.toml") + "# mine\n"));
    desk.expect(2, "calibrate --quick --scratch s --out host.toml");
}

#[test]
fn validate_measures_once_and_simulates_again_from_what_it_saved() {
    let desk = Desk::new();
    let (text, _) = desk.expect(0, "validate --quick --scratch s --out v");
    assert!(text.contains("nothing fitted") && text.contains("too short for verdicts"), "{text}");
    let table = desk.read("v/validation.csv");
    let rows: Vec<BTreeMap<String, String>> =
        csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 5);
    let is_positive = |cell: &String| cell.parse::<f64>().unwrap() > 0.0;
    assert!(rows.iter().all(|row| is_positive(&row["tps_sim"]) && is_positive(&row["tps_native"])));

    desk.expect(2, "validate --scratch s --out v --set no.such=1");
    assert_eq!(desk.read("v/validation.csv"), table);
    desk.expect(0, "validate --measured v --machine v/machine.toml --out v");
    assert_eq!(desk.read("v/validation.csv"), table);
    desk.expect(0, "validate --measured v --machine mine.toml --out other");
    assert_ne!(desk.read("other/validation.csv"), table);
    let (_, refusal) = desk.expect(2, "validate --measured v/simulated --machine mine.toml");
    assert!(refusal.contains("not of a run on real hardware"), "{refusal}");
}
