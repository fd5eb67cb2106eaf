//! Runs are kept, taken up again and merged, and a real one never passes for newer than it is.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use flushlab_lab::{Capacity, Folder, Plan, Session, Shard, Store, Sweep};
use flushlab_measure::{
    Control, InputError, Prepared, Refusal, RunResult, Source, Target, build_fact,
};
use flushlab_report::Report;
use flushlab_settings::{Section, Settings};
use serde_json::Value as Json;

use crate::mock::{Bench, Mock, TWO_PATHS, Workload};

const BUILD: &str = "0123456789abcdef0123";

/// The mock, with a time and a size for each point. It fails every run after the first so many.
struct Mortal {
    mock: Mock,
    lives: AtomicU64,
    /// The clients of the first runs, two digits each.
    order: AtomicU64,
    /// The build of the program that it measures.
    server: String,
}

impl Target for Mortal {
    fn source(&self) -> Source {
        self.mock.source()
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let (mut prepared, clients) =
            (self.mock.prepare(settings)?, Workload::read(settings).clients);
        (prepared.seconds, prepared.memory) = (clients as f64, clients << 20);
        Ok(prepared)
    }

    fn run(&self, settings: &Settings, seed: u64, control: &Control) -> RunResult {
        self.lives
            .try_update(SeqCst, SeqCst, |lives| lives.checked_sub(1))
            .or(Err("ended".to_owned()))?;
        let clients = Workload::read(settings).clients;
        self.order.try_update(SeqCst, SeqCst, |order| Some(order.checked_mul(100)? + clients)).ok();
        self.mock.run(settings, seed, control)
    }

    fn host(&self) -> BTreeMap<String, String> {
        (self.source() != Source::Sim)
            .then(|| build_fact("the server", &self.server))
            .into_iter()
            .collect()
    }
}

/// One start of the program.
struct Start<'a> {
    bench: &'a Bench,
    flags: &'a str,
    build: &'a str,
    server: &'a str,
    host: &'a str,
    time: &'a str,
    shard: Option<Shard>,
}

impl<'a> Start<'a> {
    fn new(bench: &'a Bench, flags: &'a str) -> Self {
        Self {
            bench,
            flags,
            build: BUILD,
            server: "aaaa",
            host: "one",
            time: "Monday",
            shard: None,
        }
    }

    fn sweep(&self, lives: u64) -> (Sweep, Mortal) {
        let study = self.bench.study("test.toml", self.flags).unwrap();
        let target = Mortal {
            mock: Mock(study.source()),
            lives: lives.into(),
            order: 0.into(),
            server: self.server.into(),
        };
        let session =
            Session { host: self.host.into(), time: self.time.into(), ..Session::default() };
        let store = Store::new(&self.bench.path("store"), self.build, session);
        store.create().unwrap();
        let mut sweep = Sweep::new(Plan::new(study, &target).unwrap(), self.shard, store);
        sweep.resume();
        (sweep, target)
    }

    fn left(&self) -> u64 {
        self.sweep(0).0.runs_left()
    }

    /// Leaves the store as a kill after so many runs would.
    fn run(&self, lives: u64) -> Sweep {
        let (mut sweep, target) = self.sweep(lives);
        sweep.run(&target, Capacity::new(1), &Control::default(), &|saved| saved.unwrap());
        sweep
    }

    fn finish(&self) -> String {
        self.run(u64::MAX).finish(|all| (Report::new(all), Ok(()))).0.to_json()
    }

    fn hand_in(&self, shard: &str, folder: &str) -> PathBuf {
        let shard = shard.parse().unwrap();
        let sweep = Self { shard: Some(shard), ..*self }.run(u64::MAX);
        let folder = Folder::for_shard(&self.bench.path(folder), shard, sweep.plan()).unwrap();
        sweep.finish_shard(&folder).unwrap()
    }
}

fn merge(bench: &Bench, paths: &[PathBuf]) -> Result<Report, InputError> {
    flushlab_lab::merge(&bench.library, paths, BUILD).map(Report::new)
}

fn noisy() -> Bench {
    Bench::new(&format!("[base]\nworkload.noise = 0.1\n{TWO_PATHS}"))
}

fn stored(bench: &Bench) -> Vec<PathBuf> {
    let entries = fs::read_dir(bench.path("store/build-0123456789abcdef")).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|p| !p.ends_with(".gitignore")).collect()
}

#[test]
fn a_broken_sweep_resumes_to_the_bytes_of_an_unbroken_one() {
    let bench = noisy();
    let start = Start::new(&bench, "");
    start.run(7);
    assert_eq!(start.left(), 11);
    let files = stored(&bench);
    let [cut, edited] = [0, 1].map(|index| fs::read_to_string(&files[index]).unwrap());
    fs::write(&files[0], &cut[..cut.len() / 2]).unwrap();
    fs::write(&files[1], edited.replace("\"extra\":7.0", "\"extra\":8.0")).unwrap();
    fs::copy(&files[3], &files[2]).unwrap();
    assert_eq!(start.left(), 14);
    let unbroken = bench.run_file("test.toml", "", 1).to_json();
    assert_eq!(start.finish(), unbroken);
    assert_eq!((start.left(), start.finish()), (0, unbroken));
}

#[test]
fn only_what_is_new_or_changed_runs_again() {
    let bench = noisy();
    Start::new(&bench, "").finish();
    let left = |flags| Start::new(&bench, flags).left();
    assert_eq!(left("--set workload.clients=5,10,20,50"), 6);
    assert_eq!(left("--set run.repeats=4"), 6);
    assert_eq!(left("--only variant=slow"), 0);
    assert_eq!([left("--seed 2"), left("--set hardware.cpu.fault=2us"), left("--native")], [18; 3]);
    assert_eq!(Start { build: "0123456789abcdef9999", ..Start::new(&bench, "") }.left(), 18);
}

#[test]
fn a_run_that_cannot_be_saved_still_counts() {
    let bench = noisy();
    let (mut sweep, target) = Start::new(&bench, "").sweep(u64::MAX);
    fs::remove_dir_all(bench.path("store")).unwrap();
    sweep.run(&target, Capacity::new(2), &Control::default(), &|saved| assert!(saved.is_err()));
    assert_eq!(
        sweep.finish(|all| (Report::new(all), Ok(()))).0.to_json(),
        bench.run_file("test.toml", "", 1).to_json()
    );
}

#[test]
fn the_longest_start_first_within_the_memory() {
    let bench = noisy();
    let (mut sweep, target) = Start::new(&bench, "--set run.repeats=1").sweep(u64::MAX);
    let mut capacity = Capacity::new(2);
    let free = sweep.forecast(capacity);
    assert_eq!((free.serial_seconds, free.seconds, free.memory_bytes >> 20), (160.0, 80.0, 100));
    capacity.memory = 45 << 20;
    let tight = sweep.forecast(capacity);
    assert_eq!((tight.seconds, tight.memory_bytes >> 20), (130.0, 50));
    assert!(tight.memory_bound && !free.memory_bound);
    sweep.run(&target, Capacity::new(1), &Control::default(), &|_| ());
    assert_eq!(target.order.into_inner(), 50_50_20_20_10_10);
}

#[test]
fn real_runs_resume_by_whole_comparisons_and_say_so() {
    let bench = noisy();
    let monday = Start::new(&bench, "--native --only workload.clients=10");
    monday.run(3);
    assert_eq!((stored(&bench).len(), monday.left()), (3, 4), "half a pair is measured anew");
    assert_eq!(Start { host: "two", ..monday }.left(), 6);
    assert_eq!(Start::new(&bench, "--native").left(), 18, "another sweep takes none");

    let tuesday = Start { time: "Tuesday", ..monday };
    let (_, written) = tuesday
        .run(u64::MAX)
        .finish(|all| (Report::new(all), Err::<(), _>(std::io::Error::other("full"))));
    assert!(written.is_err());
    let results: Json = serde_json::from_str(&Start { time: "Friday", ..monday }.finish()).unwrap();
    for point in results["points"].as_array().unwrap() {
        let runs = point["runs"].as_array().unwrap().iter();
        for (run, day) in runs.zip(["Monday", "Tuesday", "Tuesday"]) {
            assert!(run["warnings"][0].as_str().unwrap().contains(day), "{run}");
        }
    }
    assert_eq!(monday.left(), 6, "a sweep that has ended is measured anew");
    assert!(!monday.finish().contains("unfinished"));
}

#[test]
fn halves_of_a_comparison_from_two_sittings_are_not_joined() {
    let bench = noisy();
    let monday = Start::new(&bench, "--native --only workload.clients=10 --set run.repeats=1");
    monday.run(2);
    let kept = stored(&bench).remove(0);
    let old = fs::read(&kept).unwrap();
    fs::remove_file(&kept).unwrap();
    Start { time: "Tuesday", ..monday }.run(2);
    assert_eq!(monday.left(), 0);
    fs::write(kept, old).unwrap();
    assert_eq!(monday.left(), 2);
}

#[test]
fn any_number_of_shards_merges_to_the_bytes_of_one_run() {
    let bench = Bench::new(&format!(
        "{TWO_PATHS}[variants.none]\nworkload.path = 'absent'\n\
         [ablations.free]\nset = {{ hardware.cpu.fault = '0' }}"
    ));
    let flags = "--set workload.noise=0.1 --seed 5";
    let whole = bench.run_file("test.toml", flags, 1).to_json();
    for count in [1, 4, 60] {
        let folder = format!("in-{count}");
        for index in 1..=count {
            fs::remove_dir_all(bench.path("store")).ok();
            Start::new(&bench, flags).hand_in(&format!("{index}/{count}"), &folder);
        }
        assert_eq!(merge(&bench, &[bench.path(&folder)]).unwrap().to_json(), whole);
    }
}

#[test]
fn merge_names_what_is_missing_or_foreign() {
    let bench = noisy();
    let start = Start::new(&bench, "");
    let mut files = vec![
        Start::new(&bench, "--seed 2").hand_in("2/5", "seed"),
        start.hand_in("1/5", "good"),
        start.hand_in("3/5", "good"),
        start.hand_in("3/5", "twice"),
        start.hand_in("2/3", "thirds"),
        Start { build: "ffff", ..start }.hand_in("4/5", "build"),
    ];
    bench.write("test.toml", TWO_PATHS);
    bench.write("cut.json", &bench.read("good/shard-1-of-5.json")[..100]);
    bench.write("newer.json", r#"{"flushlab_shard":2}"#);
    files.extend([
        start.hand_in("5/5", "edited"),
        bench.path("cut.json"),
        bench.path("newer.json"),
    ]);
    let error = merge(&bench, &files).unwrap_err().to_string();
    for (file, cause) in [
        ("seed/", "--seed 2`, and the others"),
        ("twice/", "shard 3/5 is also"),
        ("thirds/", "one of 3 shards"),
        ("build/", "another build"),
        ("edited/", "another version of"),
        ("cut.json", "damaged"),
        ("newer.json", "format 2"),
        ("missing", "shard 2/5, 4/5, 5/5"),
    ] {
        let is_named = error.lines().any(|line| line.contains(file) && line.contains(cause));
        assert!(is_named, "{file} in {error}");
    }
}

#[test]
fn real_shards_keep_compared_points_together_and_name_their_hosts() {
    let bench = noisy();
    let one = Start::new(&bench, "--native");
    let files = [one.hand_in("1/2", "out"), Start { host: "two", ..one }.hand_in("2/2", "out")];
    let second: Json = serde_json::from_str(&bench.read("out/shard-2-of-2.json")).unwrap();
    assert!(second["points"].as_object().unwrap().keys().eq(["2", "3"]));
    assert_eq!(stored(&bench).len(), 0);
    assert!(merge(&bench, &files).unwrap().to_json().contains("2 shards on one, two"));
}

#[test]
fn runs_of_two_builds_are_never_mixed_and_results_name_their_builds() {
    let bench = noisy();
    let old = Start::new(&bench, "--native");
    old.run(6);
    assert_eq!(old.left(), 12);
    for rebuilt in [Start { server: "bbbb", ..old }, Start { build: "0123456789abcdef9", ..old }] {
        assert_eq!(rebuilt.left(), 18);
    }
    let rebuilt = Start { server: "bbbb", ..old };
    let results: Json = serde_json::from_str(&rebuilt.finish()).unwrap();
    assert_eq!(results["host"]["build of the server"], "bbbb");
    assert_eq!(results["host"]["build of flushlab"], BUILD[..16]);

    let files = [old.hand_in("1/2", "out"), rebuilt.hand_in("2/2", "out")];
    let error = merge(&bench, &files).unwrap_err().to_string();
    assert!(error.contains("another build of the server (bbbb, and the others aaaa)"), "{error}");
}

#[test]
fn real_shards_that_are_measured_again_are_set_aside_together() {
    let bench = noisy();
    for time in ["Monday", "Tuesday"] {
        for shard in ["1/2", "2/2"] {
            Start { time, ..Start::new(&bench, "--native") }.hand_in(shard, "out");
        }
    }
    for (folder, time) in [("out/earlier/1", "Monday"), ("out", "Tuesday")] {
        let merged = merge(&bench, &[bench.path(folder)]).unwrap().to_json();
        assert!(merged.contains(&format!("from {time} to {time}")), "{folder}");
    }
}

#[test]
fn two_writers_leave_one_whole_set_of_files() {
    let bench = Bench::new("");
    let all = ["--seed 1", "--seed 2"]
        .map(|seed| bench.run_file("test.toml", &format!("--set workload.noise=0.5 {seed}"), 1));
    let save = |results: &Report, name: &str| {
        flushlab_report::save(
            &flushlab_report::folder_for_plan(&bench.path(name), &results.plan).unwrap(),
            results,
        )
        .unwrap();
    };
    let read = |name: &str| {
        ["results.json", "runs.csv", "tps.svg"].map(|f| bench.read(&format!("{name}/{f}")))
    };
    save(&all[0], "one");
    save(&all[1], "two");
    for _ in 0..2 {
        std::thread::scope(|scope| {
            for results in &all {
                scope.spawn(|| save(results, "both"));
            }
        });
        assert!([read("one"), read("two")].contains(&read("both")));
    }
}

#[test]
fn a_cancelled_sweep_keeps_what_has_ended_and_resumes() {
    let bench = noisy();
    let start = Start::new(&bench, "");
    let (mut sweep, target) = start.sweep(u64::MAX);
    let control = Control::default();
    sweep.run(&target, Capacity::new(1), &control, &|_| {
        if control.runs_done() == 3.0 {
            control.cancel();
        }
    });
    assert_eq!((sweep.runs_left(), start.left()), (sweep.runs() - 3, sweep.runs() - 3));
    assert_eq!(start.finish(), bench.run_file("test.toml", "", 1).to_json());
}
