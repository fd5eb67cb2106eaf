//! An answer has the run's own numbers, and is given only where the run bears it out.

use crate::mock::{Bench, TWO_PATHS};

/// The slow path loses 9.1%, 17% and 33%.
const LOSS: &str = r#"
[[claims]]
id = "loss"
where = { variant = "slow" }
relative_to = "baseline"
measure = "loss"
max = 0.5
"#;

fn page(answer: &str, more: &str, flags: &str) -> String {
    let bench = Bench::new(&format!("answer = '{answer}'\n{TWO_PATHS}{LOSS}{more}"));
    let report = bench.run_file("test.toml", flags, 1);
    let folder = flushlab_report::folder_for_plan(&bench.path("out"), &report.plan).unwrap();
    flushlab_report::save(&folder, &report).unwrap();
    let page = bench.read("out/index.html");
    assert_eq!(report.to_string().contains("\nAnswer\n"), page.contains("class=\"answer\""));
    page
}

#[test]
fn an_answer_quotes_what_its_claims_found() {
    let page = page("It loses {loss}: at least {loss:low}, at most {LOSS:high} <b>.", "", "");
    assert!(page.contains("It loses 9.1% to 33%: at least 9.1%, at most 33% &lt;b&gt;."));
}

#[test]
fn an_answer_is_withheld_where_the_run_does_not_support_it() {
    let failing = "[[claims]]\nid = 'other'\nmax = 1";
    for (more, flags, why) in [
        ("", "--quick", "A quick run"),
        ("", "--set hardware.cpu.fault=1us,2us", "changes the experiment"),
        ("[flags]\nset = { workload.cpu = '1ms' }", "", "changes the experiment"),
        ("", "--only workload.clients=10", "does not judge every claim"),
        ("", "--native", "does not judge every claim"),
        (failing, "", "a claim failed"),
    ] {
        let page = page("It loses {loss}.", more, flags);
        assert!(page.contains(why) && !page.contains("It loses"), "{flags} {more}");
    }
    let page = page("It loses {loss}.", &format!("{failing}\nknown_miss = 'so it is'"), "");
    assert!(page.contains("It loses 9.1%") && page.contains("class=\"misses\""));
}

#[test]
fn a_claim_s_numbers_are_in_the_reader_s_units() {
    let at_50 = "where = { variant = 'slow', workload.clients = 50 }";
    for (claim, found) in [
        ("relative_to = 'baseline'\nmin = 0", "67%"),
        ("relative_to = { workload.clients = 10 }\nmin = 0", "3.7×"),
        ("metric = 'latency_mean_ms'\nmin = 0", "0.15 ms"),
        ("metric = 'wait_share.IO.Fault'\nmin = 0", "33%"),
        (
            "metric = 'wait_share.IO.Fault'\nrelative_to = 'baseline'\nmeasure = 'difference'\nmin = 0",
            "33 points",
        ),
        // Rounded as usual, it would seem to have met its bound.
        ("relative_to = 'baseline'\nmin = 0.67\nknown_miss = 'just'", "66.7%"),
    ] {
        let page = page("Found {it}.", &format!("[[claims]]\nid = 'it'\n{at_50}\n{claim}"), "");
        assert!(page.contains(&format!("Found {found}.")), "{claim}");
    }
}

#[test]
fn the_main_figure_comes_first() {
    let figures = "[[figures]]\nname = 'a'\ntitle = 'One'\n[[figures]]\nname = 'b'\ntitle = 'Two'";
    let bench = Bench::new(&format!("main_figure = 'b'\n{TWO_PATHS}{figures}"));
    let report = bench.run_file("test.toml", "", 1);
    let folder = flushlab_report::folder_for_plan(&bench.path("out"), &report.plan).unwrap();
    flushlab_report::save(&folder, &report).unwrap();
    let page = bench.read("out/index.html");
    assert!(page.find("b.svg").unwrap() < page.find("a.svg").unwrap());
}

#[test]
fn a_bad_answer_or_main_figure_is_refused_at_its_place() {
    for (line, cause) in [
        ("answer = 'It loses {lose}.'", "there is no claim `lose`"),
        ("answer = 'It loses {loss.'", "has no `}`"),
        ("answer = 'It loses 33%.'", "rests on no claim"),
        ("main_figure = 'tps'", "there is no figure `tps`"),
    ] {
        let error = Bench::new(&format!("{line}\n{TWO_PATHS}{LOSS}")).error("");
        assert!(error.starts_with("test.toml:1:") && error.contains(cause), "{error}");
    }
}
