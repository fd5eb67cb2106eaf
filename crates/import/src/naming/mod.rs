//! The one rule for merging: runs are repeats only if nothing but a run's number tells them apart.
//!
//! Whatever the readers find about a run, besides its figures and settings, is a mark. The first
//! mark in which runs differ names the variant. Others name the case, as far as they are needed.

mod heading;
mod outline;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use flushlab_measure::quote;
pub(crate) use heading::{CLIENTS, Heading, is_noise, tidy, without_run_number};
pub(crate) use outline::{Outline, Surroundings};
pub(crate) use paths::stem;

use crate::Context;
use crate::run::{Run, Settings};

const UNNAMED: &str = "imported";
const LONGEST_MARK: usize = 60;
/// The most marks of one kind that go into a name.
const MOST_MARKS: usize = 3;

/// What may tell a run from others. Each list starts with the mark that is nearest to the figures.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Marks {
    /// What a table calls the variant.
    pub variant: Option<String>,
    /// What a table calls the case.
    pub case: String,
    /// Headings and row labels, which name a variant whenever they differ.
    pub labels: Vec<String>,
    /// A label that ends in a colon, which names the variant even if all runs share it.
    pub title: Option<String>,
    /// A sentence that ends in a colon, which names the variant if only other runs have labels.
    pub lead: Option<String>,
    /// Cells of columns without a known meaning, and what pgbench printed about the run.
    pub facts: Vec<String>,
    /// Commands and sentences.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub variant: String,
    pub case: String,
}

/// A run's name so far, and the marks that it may still take, by kind.
struct Candidate<'a> {
    name: Name,
    /// Whether the user chose the variant's name, so that it must stay.
    is_chosen: bool,
    settings: &'a Settings,
    /// Whether it is from a table, whose labels name it even if its settings differ too.
    is_row: bool,
    kinds: [Vec<String>; 4],
}

const LABELS: usize = 0;
const REMARKS: usize = 3;

/// The name of each run. Runs of one name with equal settings are repeats.
pub(crate) fn names(runs: &mut [Run], context: &mut Context<'_>) -> Vec<Name> {
    drop_ignored(runs, &context.options.ignored_text);
    unify_spellings(runs, &mut context.warnings);
    demote_titles(runs);
    promote_leads(runs);
    let shared = common(runs.iter().map(|run| &run.marks.labels));
    let places = paths::differences(runs);
    let candidates = runs.iter().zip(places).map(|(run, path)| Candidate::new(run, path, &shared));
    let mut candidates = Vec::from_iter(candidates);
    let mut remarks = BTreeSet::new();
    for kind in LABELS..=REMARKS {
        for _ in 0..MOST_MARKS {
            let used = tell_apart(&mut candidates, kind);
            if used.is_empty() {
                break;
            }
            remarks.extend(used.into_iter().filter(|_| kind == REMARKS));
        }
    }
    tell_apart_by_place(&mut candidates, runs);
    context.warnings.extend(advice(&remarks));
    for group in groups(&candidates, REMARKS) {
        context.warnings.extend(loop_warning(&runs[group[0]]));
    }
    candidates.into_iter().map(|candidate| candidate.name).collect()
}

impl Marks {
    /// Adds the marks of another part of the same run.
    pub(crate) fn extend(&mut self, other: Self) {
        self.variant = self.variant.take().or(other.variant);
        self.title = self.title.take().or(other.title);
        self.lead = self.lead.take().or(other.lead);
        if self.case.is_empty() {
            self.case = other.case;
        }
        let lists = [&mut self.labels, &mut self.facts, &mut self.remarks];
        for (own, mut theirs) in lists.into_iter().zip([other.labels, other.facts, other.remarks]) {
            theirs.retain(|mark| !own.contains(mark));
            own.extend(theirs);
        }
    }
}

impl<'a> Candidate<'a> {
    /// `path` is the part of its path that other runs do not share.
    fn new(run: &'a Run, path: String, shared_labels: &BTreeSet<&String>) -> Self {
        let marks = &run.marks;
        let mut labels = marks.labels.clone();
        labels.retain(|label| !shared_labels.contains(label));
        // A name on the command line stands in place of the path.
        let mut path = Some(run.named.clone().unwrap_or(path)).filter(|path| !path.is_empty());
        let chosen = marks.variant.clone().or_else(|| path.take_if(|_| run.named.is_some()));
        let is_chosen = chosen.is_some();
        let variant = chosen
            .or_else(|| (!labels.is_empty()).then(|| labels.remove(0)))
            .or_else(|| path.take())
            .or_else(|| marks.title.clone())
            .or_else(|| paths::own_name(run));
        let variant = variant.unwrap_or_else(|| UNNAMED.to_owned());
        Self {
            name: Name { variant, case: marks.case.clone() },
            is_chosen,
            settings: &run.settings,
            is_row: !run.rows.is_empty(),
            kinds: [labels, Vec::from_iter(path), marks.facts.clone(), marks.remarks.clone()],
        }
    }

    fn extend_name(&mut self, mark: &str, names_variant: bool) {
        let short = shortened(mark);
        let Name { variant, case } = &mut self.name;
        match (names_variant, self.is_chosen) {
            (true, true) => *variant = format!("{variant} {short}"),
            (true, false) => *variant = short,
            (false, _) if case.is_empty() => *case = short,
            (false, _) => *case = format!("{case}, {short}"),
        }
    }
}

/// The indexes of the runs that would be repeats of each other under their names so far.
fn groups(candidates: &[Candidate<'_>], kind: usize) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, Candidate { name, settings, is_row, .. }) in candidates.iter().enumerate() {
        let settings = (kind != LABELS || !is_row).then_some(settings);
        groups.entry((name, format!("{settings:?}"))).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// Adds to each name its first mark of a kind in which would-be repeats differ, and returns those.
fn tell_apart(candidates: &mut [Candidate<'_>], kind: usize) -> BTreeSet<String> {
    let mut telling = BTreeSet::new();
    if candidates.iter().all(|candidate| candidate.kinds[kind].is_empty()) {
        return telling;
    }
    for group in groups(candidates, kind) {
        let lists = || group.iter().map(|&index| &candidates[index].kinds[kind]);
        let shared = common(lists());
        telling.extend(lists().flatten().filter(|mark| !shared.contains(mark)).cloned());
    }
    // Only variants can be compared, so the first difference of all makes variants.
    let names_variant = candidates.iter().all(|own| own.name.variant == candidates[0].name.variant);
    for candidate in candidates {
        if let Some(at) = candidate.kinds[kind].iter().position(|mark| telling.contains(mark)) {
            let mark = candidate.kinds[kind].remove(at);
            candidate.extend_name(&mark, names_variant);
        }
    }
    telling
}

/// The last resort, for marks that are too many or too long for a name, or differ only in order.
fn tell_apart_by_place(candidates: &mut [Candidate<'_>], runs: &[Run]) {
    for group in groups(candidates, REMARKS) {
        let mut firsts = BTreeMap::new();
        // Only their endings tell `out.log` from `out.txt`, and nothing says that they are repeats.
        let files = BTreeSet::from_iter(group.iter().map(|&index| runs[index].path()));
        let stems = BTreeSet::from_iter(group.iter().map(|&index| paths::stem(&runs[index])));
        let endings_tell = stems.len() < files.len();
        let first_alike = |&index: &usize| {
            let run = &runs[index];
            let ending = run.path().extension().filter(|_| endings_tell && run.has_summary());
            let path = run.named.is_none().then(|| (paths::components(run), ending));
            *firsts
                .entry((&run.marks.labels, &run.marks.facts, &run.marks.remarks, path))
                .or_insert(index)
        };
        let firsts = Vec::from_iter(group.iter().map(first_alike));
        if firsts.iter().any(|&first| first != group[0]) {
            for (&index, first) in group.iter().zip(firsts) {
                let place = format!("as in {}", runs[first].sources[0]);
                let case = &mut candidates[index].name.case;
                *case = if case.is_empty() { place } else { format!("{case}, {place}") };
            }
        }
    }
}

fn common<'a>(lists: impl Iterator<Item = &'a Vec<String>>) -> BTreeSet<&'a String> {
    lists.map(BTreeSet::from_iter).reduce(|shared, own| &shared & &own).unwrap_or_default()
}

fn drop_ignored(runs: &mut [Run], ignored: &[String]) {
    let ignored = Vec::from_iter(ignored.iter().map(|text| text.to_lowercase()));
    let is_kept = |mark: &String| !ignored.iter().any(|text| mark.to_lowercase().contains(text));
    for Run { marks, .. } in runs {
        marks.labels.retain(is_kept);
        marks.remarks.retain(is_kept);
        marks.title.take_if(|title| !is_kept(title));
    }
}

/// `master` and `Master` are one name, which is spelled as it was first.
fn unify_spellings(runs: &mut [Run], warnings: &mut Vec<String>) {
    let mut firsts = BTreeMap::new();
    for Run { marks, .. } in runs {
        let names = marks.variant.iter_mut().chain([&mut marks.case]).chain(&mut marks.labels);
        for name in names.chain(&mut marks.title).chain(&mut marks.facts) {
            let key = Vec::from_iter(name.split_whitespace()).join(" ").to_lowercase();
            let first = firsts.entry(key).or_insert_with(|| name.clone());
            if first != name {
                warnings.push(format!("`{name}` is taken as another spelling of `{first}`."));
                name.clone_from(first);
            }
        }
    }
}

/// What stands above all of a file's runs describes the file, whose own name usually serves better.
fn demote_titles(runs: &mut [Run]) {
    for file in runs.chunk_by_mut(|one, other| one.path() == other.path()) {
        let shared = common(file.iter().map(|run| &run.marks.labels));
        let shared = BTreeSet::from_iter(shared.into_iter().cloned());
        for Run { marks, .. } in file {
            let is_title =
                |label: &mut String| shared.contains(label) && marks.title.as_ref() != Some(label);
            let titles = Vec::from_iter(marks.labels.extract_if(.., is_title));
            marks.remarks.splice(..0, titles);
        }
    }
}

fn promote_leads(runs: &mut [Run]) {
    for file in runs.chunk_by_mut(|one, other| one.path() == other.path()) {
        let has_labels = file.iter().any(|run| !run.marks.labels.is_empty());
        for Run { marks, .. } in file.iter_mut().filter(|run| run.marks.labels.is_empty()) {
            let lead = marks.lead.take().filter(|lead| has_labels && marks.remarks.contains(lead));
            marks.labels.extend(lead.as_deref().map(shortened));
        }
    }
}

fn shortened(mark: &str) -> String {
    let mut short: String = mark.chars().take(LONGEST_MARK).collect();
    short.extend((short.len() < mark.len()).then_some('…'));
    short
}

/// The flags that would make repeats of runs that only commands and sentences keep apart.
fn advice(remarks: &BTreeSet<String>) -> Option<String> {
    const MOST_FLAGS: usize = 8;
    // Lines that report a measurement differ only in their figures.
    let start = |remark: &String| match remark.find(|c: char| c.is_ascii_digit()) {
        Some(at @ 4..) => remark[..at].trim().to_owned(),
        _ => remark.chars().take(LONGEST_MARK).collect(),
    };
    let starts = BTreeSet::from_iter(remarks.iter().map(start));
    let flags = starts.iter().map(|start| format!("--ignore-text={}", quote(start)));
    let remedy = match starts.len() {
        0 => return None,
        1..=MOST_FLAGS => format!("add {}", Vec::from_iter(flags).join(" ")),
        _ => "remove that text".to_owned(),
    };
    Some(format!("The text around some runs keeps them apart. If they are repeats, {remedy}"))
}

/// For repeats under a command whose shell variable may have changed between them.
fn loop_warning(run: &Run) -> Option<String> {
    let starts_a_name = |rest: &str| rest.starts_with(|c: char| c.is_alphabetic() || c == '{');
    let has_variable = |remark: &&String| remark.split('$').skip(1).any(starts_a_name);
    let remark = run.marks.remarks.iter().find(has_variable)?;
    Some(format!(
        "{}: runs are taken as repeats, although `{remark}` may have changed between them. If it \
         did, put a heading above each.",
        run.place()
    ))
}
