//! The committed figures are written for readers, and can be drawn again from a fresh clone.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::cargo::cargo_bin_cmd;
use regex_lite::Regex;
use tempfile::TempDir;

const FIGURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../figures");
const RECORD: &str = "record.json.zst";

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A folder with `figures/NAME` for each name, with only the files that git keeps.
fn clone_of(names: &[&str]) -> TempDir {
    let clone = tempfile::tempdir().unwrap();
    for name in names {
        let folder = clone.path().join("figures").join(name);
        fs::create_dir_all(&folder).unwrap();
        for file in files_in(&Path::new(FIGURES).join(name)) {
            let ignored =
                [".png", ".pdf", ".html", ".json", "/claims.csv", "/series.csv", "/waits.csv"];
            if !ignored.iter().any(|ending| file.to_string_lossy().ends_with(ending)) {
                fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
            }
        }
    }
    clone
}

/// The exit code, and what was written to standard error.
fn flushlab(folder: &TempDir, arguments: &str) -> (i32, String) {
    let mut command = cargo_bin_cmd!("flushlab");
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap().replace('│', "");
    (output.status.code().unwrap(), Vec::from_iter(errors.split_whitespace()).join(" "))
}

fn assert_as_committed(folder: &Path, name: &str) {
    let is_kept = |file: &PathBuf| {
        [".svg", ".txt", "runs.csv", RECORD].iter().any(|it| file.to_string_lossy().ends_with(it))
    };
    for file in files_in(&Path::new(FIGURES).join(name)).into_iter().filter(is_kept) {
        let own = folder.join(name).join(file.file_name().unwrap());
        assert!(fs::read(own).unwrap() == fs::read(&file).unwrap(), "{}", file.display());
    }
}

#[test]
fn no_figure_shows_a_key_a_flag_or_an_unrounded_number() {
    let text = Regex::new(r"(?s)<text[^>]*>(.*?)</text>").unwrap();
    let faults = [
        ("a key", r"\b[a-z_]{2,}\.[a-z_]{2,}|\w=\w|^case$"),
        ("a flag", r"--[a-z]"),
        ("advice", r"\b(Set|Lower|Raise) [a-z]"),
        ("an unrounded number", r"\d{6}|\.0*[1-9]\d{3}|[1-9]\d*\.\d{3}"),
        ("a unit as it is typed", r"\d(ns|us|ms|B|KiB|MiB|GiB)\b"),
    ];
    let faults = faults.map(|(fault, pattern)| (fault, Regex::new(pattern).unwrap()));
    let (mut figures, mut found) = (0, Vec::new());
    for file in
        files_in(Path::new(FIGURES)).iter().filter(|it| it.is_dir()).flat_map(|it| files_in(it))
    {
        if file.extension().is_none_or(|extension| extension != "svg") {
            continue;
        }
        figures += 1;
        let svg = fs::read_to_string(&file).unwrap();
        let caption = fs::read_to_string(file.with_extension("caption.txt")).unwrap();
        for wanted in ["Simulated on", "fitted constant", "Expected error"] {
            assert!(caption.contains(wanted), "{} lacks `{wanted}`", file.display());
        }
        let drawn = text.captures_iter(&svg).map(|text| text.get(1).unwrap().as_str().trim());
        for line in drawn.chain(caption.lines()) {
            let own = faults.iter().filter(|(_, pattern)| pattern.is_match(line));
            found.extend(own.map(|(fault, _)| format!("{} has {fault}: {line}", file.display())));
        }
    }
    assert!(figures > 100 && found.is_empty(), "{figures} figures: {found:#?}");
}

#[test]
fn a_fresh_clone_draws_the_committed_figures_again() {
    let names = ["dirty-writeback", "mmap-faults"];
    let clone = clone_of(&names);
    for (flags, out) in [("", "figures"), (" --current", "figures"), (" --out copy", "copy")] {
        assert_eq!(flushlab(&clone, &format!("plot figures{flags}")).0, 0, "{flags}");
        let out = clone.path().join(out);
        names.iter().for_each(|name| assert_as_committed(&out, name));
        assert!(out.join("index.html").is_file() && out.join("mmap-faults/faults.png").is_file());
        // It would have only some of the samples.
        assert!(!out.join("dirty-writeback/series.csv").exists());
    }
    assert_eq!(flushlab(&clone, "plot figures/dirty-writeback --size paper --out paper").0, 0);
    assert!(clone.path().join("paper/over-time.pdf").is_file());
}

#[test]
fn a_run_in_a_fresh_clone_renews_the_record_and_only_a_run_without_flags_has_one() {
    let clone = clone_of(&["mmap-faults"]);
    let record = clone.path().join("figures/mmap-faults").join(RECORD);
    assert_eq!(flushlab(&clone, "reproduce mmap-faults --seed 2 --out figures").0, 0);
    assert!(!record.exists());
    assert_eq!(flushlab(&clone, "reproduce mmap-faults --out figures").0, 0);
    assert_as_committed(&clone.path().join("figures"), "mmap-faults");
}

#[test]
fn a_figure_that_needs_samples_which_the_record_left_out_is_refused() {
    let clone = clone_of(&["dirty-writeback", "mmap-wal"]);
    let plot = |arguments| flushlab(&clone, &format!("plot {arguments} --format svg --out out"));
    assert_eq!(plot("figures/dirty-writeback --kind series --metric dirty_bytes").0, 0);
    for arguments in [
        "figures/dirty-writeback --kind series --metric latency_p99_ms",
        "figures/dirty-writeback --kind latency --where ablation=none,no-expiry",
        "figures/mmap-wal --kind series",
        "figures/dirty-writeback figures/mmap-wal --kind latency",
    ] {
        let (code, errors) = plot(arguments);
        assert!(code == 2 && errors.contains("needs samples that"), "{arguments}: {errors}");
    }
}

#[test]
fn a_damaged_record_is_refused() {
    let clone = clone_of(&["mmap-faults"]);
    let record = clone.path().join("figures/mmap-faults").join(RECORD);
    let whole = fs::read(&record).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for bytes in [&whole[..whole.len() - 1], &flipped, b"{}", b""] {
        fs::write(&record, bytes).unwrap();
        let (code, errors) = flushlab(&clone, "plot figures");
        assert!(code == 2 && errors.contains("it is damaged"), "{errors}");
    }
}
