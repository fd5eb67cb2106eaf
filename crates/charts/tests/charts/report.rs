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

fn page(section: &Section) -> String {
    section.html("").unwrap()
}

#[test]
fn the_scorecard_comes_last_and_counts_every_verdict_in_words() {
    let page = html(vec![
        section("first", &[Verdict::Pass, Verdict::Miss]),
        section("second", &[Verdict::Pass, Verdict::Fail, Verdict::Skipped]),
    ]);
    let (opening, scorecard) = page.split_once("Scorecard").unwrap();
    for (count, word) in [(2, "PASS"), (1, "FAIL"), (1, "MISS"), (1, "SKIPPED")] {
        assert!(scorecard.contains(&format!(
            "<strong>{count}</strong> <span class=\"verdict {}\"",
            word.to_lowercase()
        )));
    }
    assert!(scorecard.contains("≥ 1.05") && !opening.contains("≥ 1.05"));
    assert!(opening.contains("href=\"#claims-2-second\"") && !scorecard.contains("<figure>"));
}

#[test]
fn an_overview_draws_the_first_figure_of_the_featured_or_else_of_all() {
    let mut sections = vec![section("plain", &[]), section("mail", &[])];
    let second = sections[1].figures[0].clone();
    sections[1].figures.push(second);
    assert_eq!(html(sections.clone()).matches("<figure>").count(), 2);
    sections[1].is_featured = true;
    let page = html(sections);
    let (mail, plain) = page.split_once("Further experiments").unwrap();
    assert!(mail.contains("<h2>mail") && mail.matches("<figure>").count() == 1);
    assert!(plain.contains("<h3>plain") && !plain.contains("<figure>"));
}

#[test]
fn an_experiment_opens_with_its_answer_its_figure_and_its_misses() {
    let mut own = section("text", &[Verdict::Pass, Verdict::Miss]);
    own.answer = "It is slower.".to_owned();
    own.fitted = Some(Table::new("", Vec::new(), vec![vec!["cpu.fault".to_owned()]]));
    let parts = ["It is slower.", "<figure>", "class=\"misses\"", "class=\"claims\"", "cpu.fault"];
    let whole = page(&own);
    assert!(parts.map(|part| whole.find(part).unwrap()).is_sorted());
    assert_eq!(whole.matches("(found 1.31)").count(), 1);
    own.fitted = Some(Table::new("", Vec::new(), Vec::new()));
    assert!(page(&own).contains("parameters</h3>\n<p>None."));
}

#[test]
fn what_is_empty_is_left_out() {
    let bare = Section::new("bare", "Bare", Source::Measured);
    for page in [page(&bare), html(vec![bare])] {
        assert!(page.starts_with("<!DOCTYPE html>") && page.contains(">measured<"));
        for heading in ["Scorecard", "Claims", "Method", "Tables", "Run it again", "Files", "href"]
        {
            assert!(!page.contains(heading), "{heading}");
        }
    }
}

#[test]
fn markup_stays_text_and_nothing_is_fetched() {
    let mut own = section(MARKUP, &[Verdict::Pass, Verdict::Miss]);
    own.answer = MARKUP.to_owned();
    own.page = Some(MARKUP.to_owned());
    own.figures[0].figure.footnote = MARKUP.to_owned();
    let featured = Section { is_featured: true, ..own.clone() };
    for page in [page(&own), html(vec![featured, own])] {
        assert!(
            page.contains("&lt;script&gt;") && page.contains("{{ 7 }}") && page.contains("<svg")
        );
        for banned in ["<script", "\u{0}", "\u{1b}", "<link", "src=", "url(", "@import"] {
            assert!(!page.contains(banned), "{banned}");
        }
    }
}

#[test]
fn links_are_relative_paths() {
    let mut section = Section::new("a", "A", Source::Simulated);
    section.files =
        ["my run/#1?.csv", "javascript:x", "//host/x"].map(|path| Link::new("file", path)).into();
    let page = page(&section);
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
        page(&section)
    };
    assert!(with_rows(24).contains("<details open>") && with_rows(25).contains("<details>"));
    assert!(with_rows(1).contains("<td>head</td><td class=\"number\">−1.5 ms</td>"));
}
