//! The built-in records give the committed figures, and a site without dead links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use flushlab_experiment::Library;
use flushlab_report::{Reproductions, key_in_words};
use regex_lite::Regex;

use crate::Registry;

const FIGURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../figures");

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let registry = Registry::standard();
    Library::new(registry.keys(), registry.metrics(), super::files())
});
/// Being static, it has to be `Sync`.
static REPRODUCTIONS: LazyLock<Reproductions> = LazyLock::new(super::reproductions);
static SITE: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let files = REPRODUCTIONS.files(&LIBRARY).into_iter();
    files.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
});

fn experiments() -> Vec<String> {
    let files = LIBRARY.list().unwrap().into_iter();
    files.filter(|file| file.kind == "experiment").map(|file| file.name).collect()
}

#[test]
fn every_experiment_has_a_record_that_fits_it_and_bears_out_its_answer() {
    let index = &SITE["index.html"];
    let misfits = Vec::from_iter(index.lines().filter(|line| line.contains("no longer fits")));
    assert!(misfits.is_empty(), "{misfits:#?}\nRun `flushlab reproduce --all --out figures`");
    for name in experiments() {
        let page = SITE.get(&format!("{name}/index.html"));
        let page = page.unwrap_or_else(|| panic!("figures/{name} has no record"));
        let answer = page.lines().find(|line| line.contains("class=\"answer\""));
        assert!(answer.is_some_and(|answer| index.contains(answer)), "{name} has no answer");
        assert!(page.contains("PASS") && !page.contains("FAIL"), "{name}");
    }
    assert_eq!(index.matches("<figure>").count(), 6, "each mail has its figure");
}

#[test]
fn the_records_give_the_committed_figures_and_tables() {
    let mut committed = BTreeSet::new();
    for name in experiments() {
        for file in fs::read_dir(Path::new(FIGURES).join(&name)).unwrap() {
            committed.insert(format!("{name}/{}", file.as_ref().unwrap().file_name().display()));
        }
    }
    // Git ignores the larger tables, which a renewal leaves behind.
    let is_ignored = |path: &str| {
        ["/claims", "/series", "/waits"].iter().any(|it| path.ends_with(&format!("{it}.csv")))
    };
    let is_compared =
        |path: &&String| (path.ends_with(".svg") || path.ends_with(".csv")) && !is_ignored(path);
    let paths = BTreeSet::from_iter(committed.iter().chain(SITE.keys()).filter(is_compared));
    let differs = |path: &&String| {
        fs::read_to_string(Path::new(FIGURES).join(path)).ok().as_ref() != SITE.get(*path)
    };
    let stale = Vec::from_iter(paths.into_iter().filter(differs));
    assert!(stale.is_empty(), "{stale:#?}\nRun `flushlab plot figures --current`");
}

#[test]
fn every_link_leads_to_a_file_of_the_site_and_every_file_has_a_link() {
    let href = Regex::new("href=\"([^\"]*)\"").unwrap();
    let mut linked = BTreeSet::new();
    for (path, page) in SITE.iter().filter(|(path, _)| path.ends_with(".html")) {
        assert!(!page.contains("<script") && !page.contains("src="), "{path}");
        let folder = path.trim_end_matches("index.html");
        for link in href.captures_iter(page) {
            match (link[1].strip_prefix('#'), link[1].strip_prefix("../")) {
                (Some(id), _) => assert!(page.contains(&format!("id=\"{id}\"")), "{path}#{id}"),
                (_, Some(above)) => _ = linked.insert(above.to_owned()),
                _ => _ = linked.insert(format!("{folder}{}", &link[1])),
            }
        }
    }
    assert_eq!(linked, SITE.keys().cloned().collect());
    assert!(
        linked.iter().all(|path| [".html", ".svg", ".csv"].iter().any(|it| path.ends_with(it)))
    );
}

#[test]
fn only_the_exact_path_of_a_file_gives_it() {
    let file = |path| REPRODUCTIONS.file(&LIBRARY, path);
    assert!(file("mmap-faults/faults.svg").is_some_and(|svg| svg.starts_with(b"<svg")));
    for path in [
        "",
        "/index.html",
        "mmap-faults",
        "mmap-faults/",
        "mmap-faults/faults.png",
        "mmap-faults/record.json.zst",
        "mmap-faults/../index.html",
        "../Cargo.toml",
        "\0/é",
    ] {
        assert_eq!(file(path), None, "{path:?}");
    }
}

#[test]
fn a_record_that_does_not_fit_is_named_and_gets_no_page() {
    let &(_, record) = super::RECORDS.iter().find(|(name, _)| *name == "mmap-faults").unwrap();
    let site = Reproductions::new(&[("mmap-wal", record)]).files(&LIBRARY);
    let [(_, index)] = &site[..] else { panic!("it has {} files", site.len()) };
    let index = String::from_utf8_lossy(index);
    assert!(index.contains("no longer fits") && !index.contains("href="), "{index}");
}

#[test]
fn every_key_has_a_label_of_its_own() {
    let mut keys = BTreeMap::new();
    for key in LIBRARY.vocabulary().keys() {
        let label = key_in_words(key.name());
        let is_words = !label.replace("io_uring", "").contains(['.', '_', '*']);
        assert!(is_words && label.starts_with(char::is_uppercase), "{label}");
        assert_eq!(keys.insert(label, key.name()), None, "{} has the same label", key.name());
    }
    let labels = ["hardware.wal_device.model", "workload.clients", "mine.wal_queue_depth"];
    assert_eq!(labels.map(key_in_words), ["WAL device", "Clients", "Mine WAL queue depth"]);
}
