//! The HTML report.

use flushlab_charts::{Claim, Link, Report, ReportFigure, Section, Source, Table, Verdict};

use crate::samples::{self, MARKUP};

/// A section with `text` in every place that takes text.
fn section(text: &str, verdicts: &[Verdict]) -> Section {
    let texts = || vec![text.to_owned()];
    let mut section = Section::new(text, text, Source::Simulated);
    (section.question, section.command) = (text.to_owned(), text.to_owned());
    (section.credit, section.notes, section.warnings, section.assumptions) =
        (texts(), texts(), texts(), texts());
    for &verdict in verdicts {
        let mut claim = Claim::new(text, text, verdict);
        (claim.value, claim.bound, claim.note) =
            ("1.31".to_owned(), "≥ 1.05".to_owned(), text.to_owned());
        section.claims.push(claim);
    }
    let mut figure = samples::all().swap_remove(0).1.caption(text);
    figure.title = text.to_owned();
    section.figures.push(ReportFigure::new(figure, vec![Link::new(text, text)]));
    section.tables.push(Table::new(
        text,
        texts(),
        vec![vec![text.to_owned(), "1,200".to_owned()], texts()],
    ));
    section
}

fn html(sections: Vec<Section>) -> String {
    Report::new("Results", sections).html().unwrap()
}

#[test]
fn the_scorecard_comes_first_and_counts_every_verdict_in_words() {
    let page = html(vec![
        section("first", &[Verdict::Pass, Verdict::Miss]),
        section("second", &[Verdict::Pass, Verdict::Fail, Verdict::Skipped]),
    ]);
    let scorecard =
        &page[page.find("Scorecard").unwrap()..page.find("<section id=\"1-first\"").unwrap()];
    for (count, word) in [(2, "PASS"), (1, "FAIL"), (1, "MISS"), (1, "SKIPPED")] {
        assert!(scorecard.contains(&format!(
            "<strong>{count}</strong> <span class=\"verdict {}\"",
            word.to_lowercase()
        )));
        assert_eq!(scorecard.matches(word).count(), count + 1);
    }
    assert!(
        scorecard.contains("1.31")
            && scorecard.contains("≥ 1.05")
            && scorecard.contains("href=\"#2-second\"")
    );
}

#[test]
fn each_experiment_says_what_it_missed_and_what_was_fitted() {
    let (mut good, mut bad) =
        (section("good", &[Verdict::Pass]), section("bad", &[Verdict::Pass, Verdict::Miss]));
    good.fitted = Some(Table::new("", Vec::new(), Vec::new()));
    bad.fitted = Some(Table::new("", Vec::new(), vec![vec!["cpu.fault".to_owned()]]));
    let page = html(vec![good, bad]);
    let (good, bad) = page[page.find("<section id=\"1-good").unwrap()..]
        .split_once("<section id=\"2-bad")
        .unwrap();
    assert!(good.contains("None among the claims") && good.contains("parameters</h3>\n<p>None."));
    let misses = &bad[bad.find("Misses").unwrap()..bad.find("All its claims").unwrap()];
    assert!(bad.contains("cpu.fault") && misses.contains("MISS") && !misses.contains("PASS"));
}

#[test]
fn what_is_empty_is_left_out() {
    let page = html(vec![Section::new("bare", "Bare", Source::Measured)]);
    assert!(page.starts_with("<!DOCTYPE html>") && page.contains(">measured<"));
    for heading in ["Scorecard", "Claims", "Assumptions", "Run it again", "Files", "<nav"] {
        assert!(!page.contains(heading), "{heading}");
    }
}

#[test]
fn markup_stays_text_and_nothing_is_fetched() {
    let page = html(vec![section(MARKUP, &[Verdict::Pass]); 2]);
    assert!(page.contains("&lt;script&gt;") && page.contains("{{ 7 }}") && page.contains("<svg"));
    for banned in ["<script", "\u{0}", "\u{1b}", "<link", "src=", "url(", "@import"] {
        assert!(!page.contains(banned), "{banned}");
    }
}

#[test]
fn links_are_relative_paths() {
    let mut section = Section::new("a", "A", Source::Simulated);
    section.files =
        ["my run/#1?.csv", "javascript:x", "//host/x"].map(|path| Link::new("file", path)).into();
    let page = html(vec![section]);
    for href in ["my%20run/%231%3F.csv", "javascript%3Ax", ".//host/x"] {
        assert!(page.contains(&format!("href=\"{href}\"")), "{href}");
    }
}

#[test]
fn long_tables_fold_and_numbers_align() {
    let with_rows = |count| {
        let mut section = Section::new("a", "A", Source::Simulated);
        section.tables.push(Table::new(
            "T",
            Vec::new(),
            vec![vec!["head".to_owned(), "−1.5 ms".to_owned()]; count],
        ));
        html(vec![section])
    };
    assert!(with_rows(24).contains("<details open>") && with_rows(25).contains("<details>"));
    assert!(with_rows(1).contains("<td>head</td><td class=\"number\">−1.5 ms</td>"));
}
