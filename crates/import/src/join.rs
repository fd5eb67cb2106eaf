//! Which files are parts of one run, and what each run is called.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::list;
use super::run::Run;

/// Endings that say what kind of output a file holds, and not of which run.
const ENDINGS: [&str; 16] = [
    "csv", "eml", "err", "log", "md", "out", "progress", "stderr", "stdout", "summary", "text",
    "tsv", "txt", "uniq_c", "waits", "waldump",
];
const UNNAMED: &str = "imported";

pub(super) fn join(runs: Vec<Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let mut counts = BTreeMap::<PathBuf, usize>::new();
    runs.iter().for_each(|run| *counts.entry(run.files[0].clone()).or_default() += 1);
    let is_alone = |run: &Run| counts[&run.files[0]] == 1 && run.row.is_none();
    let (single, several): (Vec<_>, Vec<_>) =
        runs.into_iter().zip(0..).partition(|(run, _)| is_alone(run));

    let mut joined: Vec<(Run, usize)> = Vec::new();
    for (part, position) in single {
        let is_its_run = |run: &Run| {
            let is_named_alike =
                run.named.is_none() || part.named.is_none() || run.named == part.named;
            is_named_alike && stem(run) == stem(&part) && run.can_take(&part)
        };
        match joined.iter_mut().find(|(run, _)| is_its_run(run)) {
            Some((run, _)) => run.take(part),
            None => joined.push((part, position)),
        }
    }
    join_strays(&mut joined, warnings);
    joined.extend(several);
    joined.sort_by_key(|(_, position)| *position);
    let runs = joined.into_iter().map(|(run, _)| run);
    without_copies(runs.filter(|run| run.has_figures() || run.abort.is_some()), warnings)
}

/// pgbench's other output belongs to the only summary there is, whatever its file is called. So does
/// anything that the command line gives the same name.
fn join_strays(runs: &mut Vec<(Run, usize)>, warnings: &mut Vec<String>) {
    for index in (0..runs.len()).rev() {
        let part = &runs[index].0;
        let is_pgbenchs = part.waits.is_none() && part.wal.is_none();
        let kin = || (0..runs.len()).filter(|&i| i != index && runs[i].0.named == part.named);
        let [owner] = kin().filter(|&i| runs[i].0.has_summary()).collect::<Vec<_>>()[..] else {
            continue;
        };
        let has_rival = kin().any(|i| i != owner && !runs[i].0.can_take(part));
        if (is_pgbenchs || part.named.is_some()) && !has_rival && runs[owner].0.can_take(part) {
            let (part, _) = runs.remove(index);
            let (run, _) = &mut runs[owner - usize::from(owner > index)];
            let (stray, home) = (list(&part.files), list(&run.files[..1]));
            warnings.push(format!("{stray} is read as a part of the run in {home}."));
            run.take(part);
        }
    }
}

/// A mail repeats what it quotes. Counted twice, a run would seem to repeat perfectly.
fn without_copies(runs: impl Iterator<Item = Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let mut seen = BTreeSet::new();
    let mut is_new = |run: &Run| {
        let waits = run.waits.as_ref().map(|table| table.identity());
        let content = (&run.summary, &run.progress, waits, &run.wal, &run.settings);
        run.row.is_some()
            || run.log.is_some()
            || seen.insert(format!("{:?}", (&run.named, &run.label, stem(run), content)))
    };
    let (runs, copies): (Vec<_>, Vec<_>) = runs.partition(|run| is_new(run));
    for copy in copies {
        let files = list(&copy.files);
        warnings.push(format!("{files}: a run that is given twice, digit for digit, counts once."));
    }
    runs
}

/// The path of a run's first file, without the endings that its other files may not share.
fn stem(run: &Run) -> PathBuf {
    let mut path = run.files[0].clone();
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

/// Gives each run its variant: as the command line says, or else its file, or else its file's name.
pub(super) fn name(runs: &mut [Run]) {
    let last = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
    let stems: BTreeSet<_> = runs.iter().map(stem).collect();
    // As in head/c8.txt and patched/c8.txt.
    let by_folder = BTreeSet::from_iter(stems.iter().map(|stem| last(stem))).len() < stems.len();
    for run in runs {
        let stem = stem(run);
        let folders = stem.ancestors().skip(1).filter(|_| by_folder).filter_map(last);
        let folder = folders.map(|name| without_settings(&name, run)).find(|name| !name.is_empty());
        let own = last(&stem).filter(|name| name != "-").map(|name| without_settings(&name, run));
        let found = run.named.clone().or(run.label.take()).or(folder).or(own);
        run.label =
            Some(found.filter(|name| !name.is_empty()).unwrap_or_else(|| UNNAMED.to_owned()));
    }
}

/// `head_c16_run2` is a repeat of `head`, if it had 16 clients.
fn without_settings(name: &str, run: &Run) -> String {
    let is =
        |key: &str, number: &str| run.settings.get(key).is_some_and(|v| v.to_string() == number);
    let is_telling = |word: &&str| {
        let word = word.trim_end_matches(['-', '_']).to_ascii_lowercase();
        let number = word.trim_matches(char::is_alphabetic);
        match &word.replacen(number, "", 1)[..] {
            _ if number.parse::<u64>().is_err() => true,
            "c" | "client" | "clients" => !is("workload.clients", number),
            "j" => !is("workload.jobs", number),
            "s" | "scale" => !is("workload.scale", number),
            "run" | "rep" | "repeat" => false,
            _ => true,
        }
    };
    let kept: String = name.split_inclusive(['-', '_']).filter(is_telling).collect();
    kept.trim_end_matches(['-', '_']).to_owned()
}
