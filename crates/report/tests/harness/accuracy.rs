//! The shared fit and the score, on a corpus that was "published" with known constants.

use flushlab_analysis::{Fitting, FoundFit, Score, Scored, Scoring};
use flushlab_experiment::Options;
use flushlab_experiment::corpus::{Corpus, SharedFit};
use flushlab_lab::{Plan, Results};
use flushlab_measure::{InputError, Source};
use flushlab_settings::Value;

use crate::mock::{Bench, Mock};

const CORPUS: &str = r#"
[loads]
faulting = { workload.path = "slow" }
[ranges]
clients = "workload.clients"
"WAL device" = "hardware.wal_device.model"
[[constants]]
key = "hardware.cpu.fault"
prior = "1us"
spread = 10
min = "100ns"
max = "10us"
"#;

/// A corpus with a set for each name, on a machine of that name whose faults take so many µs.
fn bench(machines: &[(&str, f64)]) -> Bench {
    let (bench, mut corpus) = (Bench::new(""), CORPUS.to_owned());
    for (name, fault) in machines {
        let row = |clients: f64| {
            let tps = 1e6 * clients / (100.0 + clients * fault);
            format!("{{ workload.clients = {clients}, tps = {tps} }}")
        };
        let rows = [10.0, 20.0, 40.0, 60.0].map(row).join(", ");
        let experiment = format!(
            "machine = 'machines/{name}.toml'\nbase.workload.path = 'slow'\n\
             sweep.workload.clients = [5, 10, 20, 40, 60]\n\
             [[published]]\nauthor = 'A'\nrows = [{rows}]\n"
        );
        bench.write(&format!("{name}.toml"), experiment);
        bench.write(&format!("machines/{name}.toml"), "title = 'A machine'");
        corpus += &format!("[[sets]]\nexperiment = '{name}.toml'\n");
    }
    bench.write("corpus.toml", corpus);
    bench
}

fn append(bench: &Bench, file: &str, text: &str) {
    bench.write(file, format!("{}\n{text}\n", bench.read(file)));
}

fn corpus(bench: &Bench) -> Result<Corpus, InputError> {
    bench.library.corpus(Some(&bench.path("corpus.toml")), &Options::default())
}

fn run(plans: Vec<Plan>) -> Vec<Results> {
    plans.into_iter().map(|plan| plan.run(&Mock(Source::Sim), 1, &|| ())).collect()
}

/// Fits, and leaves the fit beside the corpus.
fn fit(bench: &Bench) -> FoundFit {
    let (fitting, plans) = Fitting::plan(corpus(bench).unwrap(), &Mock(Source::Sim)).unwrap();
    let found = fitting.solve(&run(plans)).unwrap();
    bench.write("fit.toml", found.to_toml());
    found
}

fn score(bench: &Bench) -> Scored {
    let corpus = corpus(bench).unwrap();
    let fit = bench.library.shared_fit(&corpus, None).unwrap();
    let (scoring, plans) = Scoring::plan(corpus, fit, &Mock(Source::Sim)).unwrap();
    scoring.conclude(&run(plans)).unwrap()
}

fn is_near(value: &Value, nanos: f64) -> bool {
    (value.as_number().unwrap() / nanos - 1.0).abs() < 0.03
}

#[test]
fn each_machine_is_predicted_with_the_constant_of_the_others() {
    let bench = bench(&[("a", 1.2), ("b", 1.4)]);
    let found = fit(&bench);
    let fault = &found.fit.0[0];
    assert!(is_near(&fault.value, 1300.0), "{found}");
    assert!(is_near(&fault.without["a"], 1400.0) && is_near(&fault.without["b"], 1200.0));
    assert!(found.to_string().contains("Rows: 6. Machines: 2. Fitted in 12 simulated runs"));

    let scored = score(&bench);
    assert_eq!(scored.rows.len(), 8);
    let used = fault.without["a"].as_number().unwrap() / 1e3;
    assert!((scored.rows[0].simulated - 1e7 / (100.0 + 10.0 * used)).abs() < 0.01);
    assert!(scored.rows.iter().all(|row| (row.error().unwrap() < 0.0) == (row.machine == "a")));
}

#[test]
fn files_of_one_physical_machine_are_left_out_together() {
    let bench = bench(&[("a", 1.2), ("twin", 1.2), ("b", 1.4)]);
    append(&bench, "corpus.toml", "[machines]\n'one \"box\"' = ['a', 'twin']");
    let found = fit(&bench);
    assert_eq!(Vec::from_iter(found.fit.0[0].without.keys()), ["b", "one \"box\""]);
    assert!(is_near(&found.fit.0[0].without["one \"box\""], 1400.0));
    assert_eq!(bench.library.shared_fit(&corpus(&bench).unwrap(), None).unwrap(), found.fit);
}

#[test]
fn a_fold_yields_to_a_machine_file_and_a_models_constant_replaces_its_processor_file() {
    let bench = bench(&[("plain", 1.2), ("own", 3.0), ("x", 2.2), ("y", 2.4)]);
    bench.write("machines/own.toml", "cpu = { model = 'chip.toml', fault = '3us' }");
    bench.write("machines/chip.toml", "cpu.fault = '2us'");
    bench.write("machines/x.toml", "cpu.model = 'chip.toml'");
    bench.write("machines/y.toml", "cpu.model = 'chip.toml'");
    let (_, constant) = CORPUS.split_once("[[constants]]").unwrap();
    append(&bench, "corpus.toml", &format!("[[constants]]\nmodel = 'chip.toml'{constant}"));
    let SharedFit(found) = fit(&bench).fit;
    assert!(is_near(&found[0].value, 1200.0) && is_near(&found[0].without["plain"], 1000.0));
    assert!(is_near(&found[1].without["x"], 2400.0) && is_near(&found[1].without["y"], 2200.0));
    let scored = score(&bench);
    let mut own = scored.rows.iter().filter(|row| row.machine == "own");
    assert!(own.all(|row| row.error().unwrap().abs() < 1e-6));
}

#[test]
fn errors_are_summed_up_as_the_manual_says() {
    let bench = bench(&[("a", 1.0)]);
    // The mock gives 10,000 for each client, which is 25% above one row and 50% below the other.
    let experiment = "base.workload.path = 'slow'\nbase.hardware.cpu.fault = '0us'\n\
        sweep.workload.clients = [5, 10, 20, 30]\n\
        [[published]]\nauthor = 'A'\nrows = [{ workload.clients = 5, tps = 40000 },\
        { workload.clients = 10, tps = 200000 }, { workload.clients = 20, tps = 1 },\
        { workload.clients = 30, tps = 1, disputed = true }]";
    bench.write("a.toml", experiment);
    append(&bench, "corpus.toml", "leave_out = [{ workload.clients = 20 }]");
    assert!(fit(&bench).warnings()[0].contains("is only its prior"));
    let all = score(&bench).score.all;
    let (throughput, ratios) = (all.throughput.unwrap(), all.ratios.unwrap());
    assert_eq!((throughput.rows, throughput.median, throughput.p90), (2, 0.375, 0.5));
    assert_eq!((throughput.within_35_percent, ratios.median), (0.5, 0.6));

    append(&bench, "corpus.toml", "ratios_only = true");
    let all = score(&bench).score.all;
    assert_eq!((all.throughput, all.ratios), (None, Some(ratios)));
}

#[test]
fn a_saved_score_catches_errors_that_grow() {
    let [good, noisy, bad] = [1.25, 1.27, 2.5].map(|fault| {
        let bench = bench(&[("a", 1.2), ("b", fault)]);
        fit(&bench);
        let folder = flushlab_report::folder_for_accuracy(&bench.path("out"), false).unwrap();
        flushlab_report::save_score(&folder, &score(&bench)).unwrap();
        assert_eq!(bench.read("out/rows.csv").lines().count(), 9);
        assert!(bench.read("out/accuracy.svg").contains("Published transactions a second"));
        Score::read(&bench.path("out/score.json")).unwrap()
    });
    assert!(noisy.regressions(&good).is_empty() && good.regressions(&bad).is_empty());
    assert!(bad.regressions(&good)[0].starts_with("a: the median of the errors in throughput"));
}

#[test]
fn results_are_told_their_error_and_where_they_leave_the_corpus() {
    let bench = bench(&[("a", 1.2), ("b", 1.4)]);
    fit(&bench);
    let score = score(&bench).score;
    let told = |flags: &str| {
        let record = bench.run_file("a.toml", flags, 1).to_record();
        score.expectation(&record, &record.points).map(|it| it.sentences().join(" "))
    };
    let inside = told("--set workload.clients=30").unwrap();
    let median = format!("{:.0}% in throughput", 100.0 * score.all.throughput.unwrap().median);
    assert!(inside.contains("faulting loads") && inside.contains(&median), "{inside}");
    assert!(inside.contains("only the seed") && !inside.contains("outside"), "{inside}");
    let outside = told("--set workload.clients=5,64 --set hardware.wal_device.model=disk").unwrap();
    assert!(outside.ends_with("clients (below 10, above 60), WAL device (disk)."), "{outside}");
    assert!(told("--set workload.path=fast").unwrap().ends_with("in: kind of load."));
    assert_eq!(told("--native"), None);
}

#[test]
fn simulated_tables_captions_and_pages_give_the_expected_error_and_measured_ones_do_not() {
    let bench = Bench::new(crate::mock::TWO_PATHS);
    for (flags, out, is_told) in [("", "sim", true), ("--native", "real", false)] {
        let report = bench.run_file("test.toml", flags, 1);
        let folder = flushlab_report::folder_for_plan(&bench.path(out), &report.plan).unwrap();
        flushlab_report::save(&folder, &report).unwrap();
        let files = ["index.html", "tps.caption.txt"].map(|it| bench.read(&format!("{out}/{it}")));
        for text in files.into_iter().chain([report.to_string()]) {
            assert_eq!(text.contains("Expected error"), is_told, "{text}");
        }
    }
}

#[test]
fn a_bad_corpus_is_refused_at_its_place() {
    let constant = |key: &str, more: &str| {
        format!("[[constants]]\nkey = '{key}'\nprior = 2\nspread = 2\nmin = 1\nmax = 9\n{more}\n")
    };
    let of_chip = |key| constant(key, "model = 'chip.toml'");
    let three = ["hardware.cpu.cores", "workload.scale", "run.shrink"].map(of_chip).concat();
    let cases = [
        ("where = { workload.clients = 7 }".to_owned(), "selects no point"),
        ("set = { workload.cpu = '1us' }".to_owned(), "only the `run.*` keys"),
        ("sample = -1".to_owned(), "not a number of rows"),
        ("[[sets]]\nexperiment = 'a.toml'".to_owned(), "another set is called `a`"),
        ("[machines]\nbox = ['b']".to_owned(), "no set has the machine `b`"),
        (constant("run.shrink", "").repeat(2), "is fitted twice"),
        (constant("run.shrink", "model = 'z80'"), "from the processor `z80`"),
        (constant("workload.noise", ""), "not above 0"),
        (three, "at most 2 constants for each processor model"),
    ];
    for (text, cause) in cases {
        let bench = bench(&[("a", 1.0)]);
        bench.write("machines/a.toml", "cpu.model = 'chip.toml'");
        bench.write("machines/chip.toml", "cpu.fault = '2us'");
        append(&bench, "corpus.toml", &text);
        let error = corpus(&bench).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("corpus.toml:"), "{error}");
    }
}

#[test]
fn a_fit_of_other_machines_or_constants_is_refused() {
    let bench = bench(&[("a", 1.0)]);
    fit(&bench);
    append(&bench, "corpus.toml", "[machines]\nrenamed = 'a'");
    let error = bench.library.shared_fit(&corpus(&bench).unwrap(), None).unwrap_err();
    assert!(error.to_string().ends_with("the corpus has no machine `a`"), "{error}");

    bench.write("fit.toml", "format = 1");
    let error = bench.library.shared_fit(&corpus(&bench).unwrap(), None).unwrap_err();
    assert!(error.to_string().ends_with("it has no value for hardware.cpu.fault"), "{error}");
}
