//! Keys that name SQL files: how they are read, and that their text follows the results.

use std::collections::BTreeMap;
use std::fs;

use flushlab::Registry;
use flushlab_experiment::{Library, Options, Study};
use flushlab_settings::{Settings, Value};

use crate::Desk;

const SELECT: &str = "SELECT abalance FROM pgbench_accounts WHERE aid = 1;\n";
const INDEX: &str = "-- From /srv/old/index.sql\nCREATE INDEX ON pgbench_accounts (bid);\n";
const INDEXED: &str = "[base]\nworkload.setup = 'sql/index.sql'\nworkload.accounts = 1000\n\
    run.transactions = 20\nrun.shrink = 1\nrun.repeats = 1\n[sweep]\nworkload.clients = [1, 2]";

fn desk() -> Desk {
    let desk = Desk::new();
    fs::create_dir_all(desk.path("lab/sql")).unwrap();
    desk.write("lab/indexed.toml", INDEXED);
    desk.write("lab/sql/index.sql", INDEX);
    desk.write("lab/a.sql", SELECT);
    desk.write("lab/b, c.sql", &format!("\u{feff}{}", SELECT.replace('\n', "\r\n")));
    desk
}

fn library(bundled: &[(&str, &str)]) -> Library {
    let machine = [("machines/skylake-2s.toml", "wal_device.model = ''\ndata_device.model = ''")];
    let files = bundled.iter().chain(&machine).map(|&(name, text)| (name.into(), text.into()));
    Library::new(Registry::standard().keys(), Vec::new(), files.collect())
}

fn points(text: &str, options: &Options) -> Vec<Settings> {
    let desk = desk();
    desk.write("lab/e.toml", text);
    let study = library(&[]).study(desk.path("lab/e.toml").to_str().unwrap(), options);
    let Study { points, .. } = study.unwrap_or_else(|error| panic!("{error}"));
    points.list.iter().map(|point| point.settings()).collect()
}

fn what_runs(points: &[Settings]) -> Vec<String> {
    let value = |point: &Settings, key| point.get(key).unwrap().to_string();
    let both = |point| [value(point, "workload.script"), value(point, "workload.files")].join(" ");
    points.iter().map(both).collect()
}

#[test]
fn the_later_of_a_script_and_files_runs() {
    let text = "base.workload.files = ['a.sql@3', 'b, c.sql', 'builtin:tpcb-like@0']\n\
                [variants.mix]\n[variants.stock]\nworkload.script = 'select-only'";
    let found = points(text, &Options::default());
    let mix = "custom [a.sql@3, b, c.sql, builtin:tpcb-like@0]";
    assert_eq!(what_runs(&found), [mix, "select-only []"]);
    let texts = found[0].files("workload.files").iter().map(|file| &*file.text);
    assert_eq!(Vec::from_iter(texts), [SELECT, SELECT, ""]);

    let text = "base.workload.script = 'select-only'\n\
                sweep.workload.files = ['a.sql', ['a.sql@2', 'b, c.sql']]";
    let only = Options { only: vec!["workload.files=a.sql@1".into()], ..Options::default() };
    assert_eq!(points(text, &Options::default()).len(), 2);
    assert_eq!(what_runs(&points(text, &only)), ["custom a.sql"]);
}

#[test]
fn variables_keep_their_case_and_their_type() {
    let found = points("base.workload.variables = { n = 2, N = 2.0 }", &Options::default());
    assert_eq!(found[0].get("workload.variables.n"), Some(&Value::Count(2)));
    assert_eq!(found[0].get("workload.variables.N"), Some(&Value::Text("2.0".into())));
}

#[test]
fn a_bundled_experiment_finds_its_scripts_in_the_bundle() {
    let experiment = ("mine.toml", "base.workload.files = 'scripts/a.sql@2'");
    let scripts = library(&[experiment, ("scripts/a.sql", SELECT)]).scripts_of("mine").unwrap();
    assert_eq!(scripts, BTreeMap::from([("scripts/a.sql".into(), SELECT.into())]));
}

#[test]
fn a_copy_of_a_bundled_experiment_has_its_scripts() {
    let desk = Desk::new();
    let has_scripts = |name: &String| desk.expect(0, &format!("show {name}")).0.contains(".sql");
    for name in desk.bundled("experiment").into_iter().filter(has_scripts) {
        desk.expect(0, &format!("new {name}-1.toml --from {name}"));
        desk.expect(0, &format!("new {name}-2.toml --from {name}"));
        desk.expect(0, &format!("run {name}-2.toml --quick --dry-run"));
    }
}

#[test]
fn bad_files_are_refused_where_they_are_named() {
    let desk = desk();
    desk.write("lab/empty.sql", "\n");
    desk.write("lab/nul.sql", "SELECT 1;\n\0");
    desk.write("lab/large.sql", &" ".repeat((1 << 20) + 1));
    fs::write(desk.path("lab/latin.sql"), b"\n-- caf\xe9\n").unwrap();
    for (setting, cause) in [
        ("files = 'none.sql'", "lab/none.sql"),
        ("files = 'empty.sql'", "it is empty"),
        ("files = 'nul.sql'", "line 2 has a NUL"),
        ("background = 'large.sql'", "larger than"),
        ("setup = 'latin.sql'", "line 2 is not UTF-8"),
        ("setup = ['a.sql', 'a.sql']", "the limit is 1"),
        ("files = 'a.sql@0'", "every weight is 0"),
        ("files = 'a.sql@x'", "the weight `x`"),
        ("files = 'builtin:savepoints'", "not one of"),
        ("files = 'a.sql'\nworkload.script = 'select-only'", "both say what runs"),
        ("script = 'custom'", "needs `workload.files`"),
        ("variables.scale = 3", "always `workload.scale`"),
    ] {
        desk.write("lab/bad.toml", &format!("[base]\nworkload.{setting}"));
        let said = desk.expect(2, "run lab/bad.toml --dry-run").1;
        assert!(said.contains(cause) && said.contains("lab/bad.toml:2"), "{setting}: {said}");
    }
}

#[test]
fn results_keep_the_text_and_a_changed_file_runs_afresh() {
    let desk = desk();
    let experiment = desk.path("lab/indexed.toml");
    let run = format!("run {} --out out", experiment.display());
    desk.expect(0, &run);
    desk.expect(0, &format!("{run}-parts --shard 1/2"));
    let saved = |command: &str| <[String; 2]>::from(desk.expect(0, command)).concat();
    assert!(saved(&format!("{run} --dry-run")).contains("2 saved already"));
    let results: serde_json::Value = serde_json::from_str(&desk.read("out/results.json")).unwrap();
    assert_eq!(results["settings"]["workload.setup"][0]["text"], INDEX);
    assert_eq!(results["inputs"][".../sql/index.sql"], INDEX);

    desk.write("lab/sql/index.sql", &INDEX.replace("bid", "abalance"));
    assert!(saved(&format!("{run} --dry-run")).contains("0 saved already"));
    desk.expect(0, &format!("{run}-parts --shard 2/2"));
    desk.expect(2, "merge out-parts");

    fs::remove_dir_all(desk.path("lab")).unwrap();
    desk.expect(0, "run out/results.json --out again");
    assert_eq!(desk.read("again/results.csv"), desk.read("out/results.csv"));
    desk.expect(0, "plot out --out drawn");
}

#[test]
fn an_absolute_path_with_a_weight_is_shortened() {
    let desk = desk();
    desk.write("e.toml", "");
    let set = vec![format!("workload.files={}@3", desk.path("lab/a.sql").display())];
    let options = Options { set, ..Options::default() };
    let study = library(&[]).study(desk.path("e.toml").to_str().unwrap(), &options).unwrap();
    assert_eq!(
        what_runs(&[study.shareable().points.list[0].settings()]),
        ["custom .../lab/a.sql@3"]
    );
}
