//! Which files are parts of one run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::naming::stem;
use super::run::Run;

pub(super) fn join(runs: Vec<Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let mut counts = BTreeMap::<PathBuf, usize>::new();
    runs.iter().for_each(|run| *counts.entry(run.path().to_owned()).or_default() += 1);
    let is_alone = |run: &Run| counts[run.path()] == 1 && run.rows.is_empty();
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

/// pgbench's other output belongs to the only summary there is, whatever its file is called, if its
/// figures agree. So does anything that the command line gives the same name.
fn join_strays(runs: &mut Vec<(Run, usize)>, warnings: &mut Vec<String>) {
    for index in (0..runs.len()).rev() {
        let part = &runs[index].0;
        let is_pgbenchs = part.waits.is_none() && part.wal.is_none();
        let kin = || (0..runs.len()).filter(|&i| i != index && runs[i].0.named == part.named);
        let [owner] = kin().filter(|&i| runs[i].0.has_summary()).collect::<Vec<_>>()[..] else {
            continue;
        };
        let is_pgbenchs = is_pgbenchs && runs[owner].0.matches_progress(part);
        let has_rival = kin().any(|i| i != owner && !runs[i].0.can_take(part));
        if (is_pgbenchs || part.named.is_some()) && !has_rival && runs[owner].0.can_take(part) {
            let (part, _) = runs.remove(index);
            let (run, _) = &mut runs[owner - usize::from(owner > index)];
            let (stray, home) = (part.place(), run.place());
            warnings.push(format!("{stray} is read as a part of the run in {home}."));
            run.take(part);
        }
    }
}

/// A mail repeats what it quotes. Counted twice, a run would seem to repeat perfectly.
fn without_copies(runs: impl Iterator<Item = Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let mut seen = BTreeSet::new();
    let mut is_new = |run: &Run| {
        if !run.rows.is_empty() || run.log.is_some() {
            return true;
        }
        let waits = run.waits.as_ref().map(|table| table.identity());
        let content = (&run.summary, &run.progress, waits, &run.wal, &run.settings);
        let names = (&run.named, &run.marks.labels, run.waits.as_ref().map(|table| &table.group));
        seen.insert(format!("{:?}", (names, stem(run), content)))
    };
    let (runs, copies): (Vec<_>, Vec<_>) = runs.partition(|run| is_new(run));
    for copy in copies {
        let files = copy.place();
        warnings.push(format!("{files}: a run that is given twice, digit for digit, counts once."));
    }
    runs
}
