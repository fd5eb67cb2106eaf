//! Wait events under all their names, beside published profiles, in claims and in figures.

use flushlab_lab::Plan;
use flushlab_measure::{
    Control, Measurement, Prepared, Refusal, RunResult, Sample, Source, Target, Wait,
};
use flushlab_report::Report;
use flushlab_settings::{Section, Settings};
use serde_json::Value as Json;

use crate::mock::{Bench, Path, Workload};

/// The clog takes a thousandth of the time for each client. The fast path moves four fifths of
/// that to its followers.
struct Contended(Source);

impl Target for Contended {
    fn source(&self) -> Source {
        self.0
    }

    fn prepare(&self, _: &Settings) -> Result<Prepared, Refusal> {
        Ok(Prepared::default())
    }

    fn run(&self, settings: &Settings, _: u64, _: &Control) -> RunResult {
        let Workload { clients, path, .. } = Workload::read(settings);
        let clog = clients as f64 / 1000.0;
        let followers = if path == Path::Fast { clog * 0.8 } else { 0.0 };
        let shares = [
            ("CPU", "CPU", 0.645 - clog),
            ("Client", "ClientRead", 0.3),
            ("IPC", "XactGroupUpdate", followers),
            ("LWLock", "Mine", 0.005),
            ("LWLock", "XactSLRU", clog - followers),
            ("Lock", "transactionid", 0.05),
        ];
        let mut measurement = Measurement::default();
        for (kind, event, share) in shares.into_iter().filter(|(.., share)| *share > 0.0) {
            let mut wait = Wait::default();
            (wait.wait_event_type, wait.wait_event, wait.share) =
                (kind.into(), event.into(), share);
            measurement.waits.push(wait);
        }
        let tps = 30_000.0 * (1.0 - clog + followers);
        measurement.metrics = [("tps".into(), tps), ("tps_cv".into(), clog - followers)].into();
        for second in 1..=20 {
            let mut sample = Sample::default();
            let tps = tps * (1.0 + clog * f64::from(second % 3 - 1));
            (sample.time_s, sample.values) = (second.into(), [("tps".into(), tps)].into());
            measurement.series.push(sample);
        }
        Ok(measurement)
    }
}

const CLOG: &str = r#"
wait_events = ["LWLock.Mine"]
[sweep]
workload.clients = [32, 64, 96, 192]
[variants.head]
workload.path = "slow"
[variants.group-update]
[[published]]
table = "kumar.toml"
"#;

fn bench(experiment: &str) -> Bench {
    let bench = Bench::new(experiment);
    for (name, table) in [("kumar.toml", "kumar-2016"), ("vondra.toml", "vondra-2016")] {
        let path =
            format!("{}/../../experiments/published/{table}.toml", env!("CARGO_MANIFEST_DIR"));
        bench.write(name, std::fs::read(path).unwrap());
    }
    bench
}

fn run(bench: &Bench, flags: &str) -> Report {
    let study = bench.study("test.toml", flags).unwrap();
    let target = Contended(study.source());
    Report::new(Plan::new(study, &target).unwrap().run(&target, 1, &|| ()))
}

fn save(bench: &Bench, flags: &str) -> Report {
    let results = run(bench, flags);
    let saved = flushlab_report::save(
        &flushlab_report::folder_for_plan(&bench.path("out"), &results.plan).unwrap(),
        &results,
    )
    .unwrap();
    assert_eq!(saved.warnings(), [""; 0]);
    results
}

fn claim(fields: &str) -> Bench {
    bench(&format!("{CLOG}[[claims]]\nid = 'claim'\n{}", fields.replace(';', "\n")))
}

fn judge(fields: &str) -> Json {
    serde_json::from_str::<Json>(&run(&claim(fields), "").to_json()).unwrap()["claims"][0].clone()
}

#[test]
fn each_form_of_claim_on_waits_finds_the_number_worked_out_by_hand() {
    // Head has 687,873 samples at 192 clients, apart from the row without columns.
    let cases = [
        ("head", "metric = 'wait_share.LWLockNamed.CLogControlLock'", 0.192),
        ("head", "metric = 'WAIT_SHARE.lwlock:xactslru'", 0.192),
        ("head", "metric = 'wait_share.LWLockTranche.buffer_mapping'", 0.0),
        ("head", "metric = 'wait_share.lwlock.mine'", 0.005),
        (
            "head",
            "metric = 'wait_share.LWLock.XactSLRU'; relative_to = 'published'",
            0.192 * 687_873.0 / 310_489.0,
        ),
        ("head", "metric = 'wait_share.LWLock.XactSLRU'; relative_to = 'other-waits'", 3.84),
        ("group-update", "metric = 'wait_share.blank'", 0.453 + 0.3 + 0.1536),
        ("group-update", "metric = 'wait_share.LWLock.XactSLRU'; relative_to = 'baseline'", 0.2),
        ("group-update", "metric = 'tps_cv'; relative_to = 'baseline'", 0.2),
        (
            "group-update",
            "metric = 'wait_share.LWLock.XactSLRU + wait_share.IPC.ClogGroupUpdate'",
            0.192,
        ),
        (
            "group-update",
            "metric = 'wait_share.Lock.transactionid'; relative_to = 'other-waits'",
            0.05 / 0.1536,
        ),
        (
            "group-update",
            "metric = 'wait_share.Lock.transactionid'; relative_to = 'other-waits'; ignoring = ['IPC']",
            0.05 / 0.0384,
        ),
    ];
    for (variant, fields, expected) in cases {
        let place = format!("where = {{ variant = '{variant}', workload.clients = 192 }}");
        let found = judge(&format!("{fields}; {place}; min = 0"));
        assert!((found["low"].as_f64().unwrap() - expected).abs() < 1e-6, "{fields}: {found}");
    }
}

#[test]
fn a_small_difference_excuses_a_large_ratio() {
    // Published 0.3% against 3.2%, and an event that the published profile never saw against 0.5%.
    for (event, enough, too_little) in [("XactSLRU", 0.03, 0.02), ("Mine", 0.005, 0.004)] {
        let fields = format!(
            "metric = 'wait_share.LWLock.{event}'; relative_to = 'published'; min = 0.5; max = 2; \
             where = {{ variant = 'head', workload.clients = 32 }}; or_within ="
        );
        assert_eq!(judge(&format!("{fields} {enough}"))["verdict"], "PASS");
        assert_eq!(judge(&format!("{fields} {too_little}"))["verdict"], "FAIL");
    }
}

#[test]
fn slips_in_events_claims_and_profiles_are_refused() {
    let claims = [
        (
            "metric = 'wait_share.LWLockNamed.CLogControlLok'",
            "did you mean `LWLock.CLogControlLock`",
        ),
        ("metric = 'wait_share.LWLock.transactionid'", "did you mean `Lock.transactionid`"),
        ("metric = 'wait_share.LWLock.Theirs'", "wait_events"),
        ("metric = 'wait_share.LWLock.clog + wait_share.LWLock.XactBuffer'", "twice"),
        (
            "metric = 'wait_share.IPC.XactGroupUpdate'; relative_to = 'published'",
            "selects no point",
        ),
        ("relative_to = 'other-waits'", "needs a `wait_share` metric"),
        ("or_within = 0.01", "needs `relative_to`"),
    ];
    for (fields, cause) in claims {
        let error = claim(&format!("{fields}; min = 0")).error("");
        assert!(error.contains(cause), "{error}");
    }
    let rows = [
        ("wait_samples = { Lock.tuple = 5 }", "the blank ones included"),
        ("wait_samples = { blank = 1, IO.WALSync = 5 }", "counts IO:WalSync as blank"),
        ("wait_percent = { blank = 70, Lock.tuple = 50 }", "add up to 120"),
        ("wait_percent = { blank = -1 }", "negative"),
        ("wait_percent.blank = 1, wait_samples.blank = 1", "not both"),
    ];
    for (row, cause) in rows {
        let table =
            format!("[[published]]\nauthor = 'A mock'\nblank = ['IO']\nrows = [{{ {row} }}]");
        let error = Bench::new(&table).error("");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn published_profiles_stand_beside_folded_shares() {
    let bench = bench(&format!("{CLOG}[[figures]]\nkind = 'series'"));
    let printed = save(&bench, "").to_string();
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("192 head published 43.1% 45.1% 2.3% 5.2%"), "{printed}");
    assert!(words.contains("192 head simulated 75.3% 19.2% 0.0% 5.0%"), "{printed}");
    assert!(printed.contains("showed a blank for CPU, Kernel, IO, Client, IPC"), "{printed}");
    let (folded, unfolded) =
        (bench.read("out/wait-events.csv"), bench.read("out/wait-events-unfolded.csv"));
    assert!(folded.contains("head,LWLock:XactSLRU,published"));
    assert!(!folded.contains("IPC:") && !folded.contains(",blank,"));
    assert!(unfolded.contains("IPC:XactGroupUpdate") && !unfolded.contains("Mine"));
    assert!(bench.read("out/tps-over-time.csv").contains("192 clients,head,simulated,Time (s)"));
    assert!(bench.path("out/tps_cv.svg").exists());
}

#[test]
fn each_case_gets_a_figure_and_percentages_keep_their_remainder() {
    let bench = bench(
        "[cases.savepoints-300]\n[cases.other]\n[sweep]\nworkload.clients = [36, 72, 108, 144, 288]\n\
         [variants.head]\nworkload.path = 'slow'\n[variants.group-update]\n[[published]]\ntable = 'vondra.toml'",
    );
    save(&bench, "");
    let figure = bench.read("out/wait-events-savepoints-300.csv");
    assert!(
        figure.contains("other,published,Clients,72,Share of the backends' time (%),0.5,"),
        "{figure}"
    );
    save(&bench, "--native --only case=other --only workload.clients=72");
    assert!(bench.read("out/wait-events.csv").contains("Client:ClientRead,measured"));
}
