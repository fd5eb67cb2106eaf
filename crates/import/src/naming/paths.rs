//! What a file's path says about its run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::without_run_number;
use crate::run::Run;

/// Endings that say what kind of output a file holds, and not of which run.
const ENDINGS: [&str; 16] = [
    "csv", "eml", "err", "log", "md", "out", "progress", "stderr", "stdout", "summary", "text",
    "tsv", "txt", "uniq_c", "waits", "waldump",
];
/// The most parts of a path that go into a name when fewer would tell the runs apart.
const MOST_FOLDERS: usize = 3;

/// The path of a run's first file, without the endings that its other files may not share.
pub(crate) fn stem(run: &Run) -> PathBuf {
    let mut path = run.path().to_owned();
    let mut numbers = if run.log.is_some() && !run.has_summary() { 2 } else { 0 };
    while let Some(ending) = path.extension().and_then(|ending| ending.to_str()) {
        match ending.parse::<u64>() {
            // A thread's number, and before it the process's.
            Ok(number) if numbers > 0 => {
                let before = path.with_extension("");
                let process = before.extension().and_then(|ending| ending.to_str()?.parse().ok());
                numbers = if process.is_some_and(|process: u64| number < process) {
                    numbers - 1
                } else {
                    0
                };
            }
            _ if ENDINGS.contains(&&ending.to_ascii_lowercase()[..]) => numbers = 0,
            _ => break,
        }
        path.set_extension("");
    }
    path
}

/// The folders and the name of a run's file, without what only gives its number or its settings.
pub(super) fn components(run: &Run) -> Vec<String> {
    if run.path() == Path::new("-") {
        return Vec::new();
    }
    let stem = stem(run);
    let path = std::path::absolute(&stem).unwrap_or(stem);
    let names = path.iter().skip(1).map(|name| without_settings(&name.to_string_lossy(), run));
    names.filter(|name| !name.is_empty()).collect()
}

pub(super) fn own_name(run: &Run) -> Option<String> {
    let name = without_settings(&stem(run).file_name()?.to_string_lossy(), run);
    Some(name).filter(|name| !name.is_empty() && run.path() != Path::new("-"))
}

/// For each run, the part of its path between the start and the end that all paths share.
pub(super) fn differences(runs: &[Run]) -> Vec<String> {
    if runs.iter().all(|run| run.path() == runs[0].path()) {
        return vec![String::new(); runs.len()];
    }
    let paths = Vec::from_iter(runs.iter().map(components));
    let unnamed = runs.iter().zip(&paths).filter(|(run, _)| run.named.is_none());
    let distinct = BTreeSet::from_iter(unnamed.map(|(_, path)| path));
    let longest = distinct.iter().map(|path| path.len()).max().unwrap_or(0);
    // From the end, `skipped` components are left out, and then `kept` ones are taken.
    let part = |path: &[String], skipped: usize, kept: usize| {
        let end = path.len().saturating_sub(skipped);
        path[end.saturating_sub(kept)..end].join("/")
    };
    let count = |skipped, kept| {
        BTreeSet::from_iter(distinct.iter().map(|path| part(path, skipped, kept))).len()
    };
    let skipped = (0..longest).take_while(|&skipped| count(skipped, 1) == 1).count();
    let kept = (0..=longest).find(|&kept| count(skipped, kept) == distinct.len());
    let kept = kept.unwrap_or(longest);
    let starts = |at| BTreeSet::from_iter(distinct.iter().map(|path| path.get(at))).len();
    let shared = (0..longest).take_while(|&at| starts(at) == 1).count();
    // Of files that lie far apart, the folders say nothing, and may be private.
    let is_near = shared > 0 && longest <= shared + skipped + MOST_FOLDERS;
    let name = |path: &Vec<String>| match path.len().saturating_sub(shared + skipped) {
        own @ 1.. if is_near => part(path, skipped, own),
        _ => part(path, skipped, kept),
    };
    paths.iter().map(name).collect()
}

/// `head_c16_run2` is a repeat of `head`, if it had 16 clients.
fn without_settings(name: &str, run: &Run) -> String {
    let is =
        |key: &str, number: &str| run.settings.get(key).is_some_and(|v| v.to_string() == number);
    let is_telling = |word: &&str| {
        let word = word.trim_end_matches(['-', '_']).to_ascii_lowercase();
        let number = word.trim_matches(char::is_alphabetic);
        match &word.replacen(number, "", 1)[..] {
            "c" | "client" | "clients" => !is("workload.clients", number),
            "j" => !is("workload.jobs", number),
            "s" | "scale" => !is("workload.scale", number),
            _ => true,
        }
    };
    let name = without_run_number(name);
    let kept: String = name.split_inclusive(['-', '_']).filter(is_telling).collect();
    kept.trim_matches(['-', '_', '.', ' ']).to_owned()
}
