//! Which files a run leaves.

mod compact;
mod csv;
mod figure_file;
mod json;
mod pages;

use std::io;
use std::path::Path;

pub(crate) use compact::{COMPACT, Compact, drawable};
pub(crate) use figure_file::FigureFile;
use flushlab_charts::Section;
use flushlab_lab::{Folder, Plan, RESULTS};
use flushlab_measure::{InputError, Record, Source};
pub(crate) use pages::{Page, in_folder, overview};

use self::csv::Csv;
use crate::figures::{Layout, Samples, layouts};
use crate::report::Report;

pub(crate) const INDEX: &str = "index.html";
const TABLES: [&str; 6] = [RESULTS, "results.csv", "runs.csv", "waits.csv", SERIES, "claims.csv"];
const SERIES: &str = "series.csv";
const ABLATIONS: &str = "ablations.csv";
/// Only `--unfitted` writes it, since there the errors are the result.
const ERRORS: &str = "errors.csv";

/// Results that have been written, as a report over several experiments needs them.
#[derive(Debug)]
pub struct Saved {
    section: Section,
    warnings: Vec<String>,
    /// Its name in the folder of such a report.
    folder: String,
    is_headline: bool,
}

pub(crate) type Files = Vec<(String, Vec<u8>)>;

impl Saved {
    /// The runs' doubts about their figures, and the figures that could not be drawn.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn in_folder(self, name: &Path) -> Self {
        Self { folder: name.to_string_lossy().into_owned(), ..self }
    }

    /// The names of the figures' files and of the report.
    pub(crate) fn drawings(&self) -> Vec<String> {
        let links = self.section.figures.iter().flat_map(|figure| &figure.files);
        links.map(|link| link.path.clone()).chain([INDEX.to_owned()]).collect()
    }
}

/// Makes a folder ready for a plan's results.
///
/// # Errors
/// If it cannot be written, or if a file of somebody else's is in the way, or measurements of
/// another source.
pub fn folder_for_plan(path: &Path, plan: &Plan) -> Result<Folder, InputError> {
    spare_measurements(path, plan.source())?;
    let mut names: Vec<String> = TABLES.into_iter().chain([INDEX]).map(str::to_owned).collect();
    names.extend((!plan.study.experiment.ablations.is_empty()).then(|| ABLATIONS.to_owned()));
    names.extend(plan.study.request.unfitted.then(|| ERRORS.to_owned()));
    names.extend(plan.study.is_as_bundled().then(|| COMPACT.to_owned()));
    for layout in layouts(plan.study.shareable()) {
        names.extend(FigureFile::ALL.map(|file| file.link(&layout.spec.name).path));
    }
    Folder::open(path, &names)
}

/// Makes a folder ready for a report over experiments that are saved in `path/NAME`.
pub fn folder_for_index(path: &Path) -> Result<Folder, InputError> {
    if [RESULTS, COMPACT].iter().any(|name| path.join(name).exists()) {
        return Err(Folder::taken(path, "it holds one run's results"));
    }
    Folder::open(path, &[INDEX.to_owned()])
}

/// Writes the results, their figures and their report.
pub fn save(folder: &Folder, results: &Report) -> io::Result<Saved> {
    let (record, layouts) = (results.to_record(), layouts(&results.plan.study));
    let json = Some(results.to_json().into());
    let (files, saved) = contents(results, &record, &layouts, json, folder.path())?;
    folder.replace(&files)?;
    Ok(saved)
}

/// As [`save`], but removing nothing, or with `prune` only figures that are not among these.
pub(crate) fn redraw(
    folder: &Folder,
    results: &Report,
    record: &Record,
    layouts: &[Layout],
    json: Option<Vec<u8>>,
    prune: bool,
) -> io::Result<Saved> {
    let (files, saved) = contents(results, record, layouts, json, folder.path())?;
    let is_of_figure = |name: &str| {
        let stem = name.split('.').next().unwrap_or(name);
        folder.path().join(FigureFile::Caption.link(stem).path).is_file()
    };
    folder.update(&files, &|name| prune && is_of_figure(name))?;
    Ok(saved)
}

/// Makes a folder ready for a record that belongs to no experiment, and for `further` files.
pub fn folder_for_record(
    path: &Path,
    record: &Record,
    further: &[(String, Vec<u8>)],
) -> Result<Folder, InputError> {
    spare_measurements(path, record.source)?;
    let names = TABLES.into_iter().chain(further.iter().map(|(name, _)| &name[..]));
    Folder::open(path, &Vec::from_iter(names.map(str::to_owned)))
}

/// Writes a record as `results.json`, `results.csv`, `runs.csv`, `waits.csv` and `series.csv`,
/// with `further` files, by name, beside them.
pub fn save_record(
    folder: &Folder,
    record: &Record,
    further: &[(String, Vec<u8>)],
) -> io::Result<()> {
    let texts = [record.to_json()].into_iter().chain(Csv(record).tables());
    let tables = TABLES.into_iter().zip(texts).map(|(name, text)| (name.into(), text.into()));
    folder.replace(&Vec::from_iter(tables.chain(further.iter().cloned())))
}

/// Writes one report over experiments that were saved in folders of their names under this one.
pub fn save_index(folder: &Folder, saved: &[Saved]) -> io::Result<()> {
    let part = |saved: &Saved| (saved.is_headline, in_folder(saved.section.clone(), &saved.folder));
    folder.update(&[(INDEX.to_owned(), overview(saved.iter().map(part).collect())?)], &|_| false)
}

/// Results of another source are no new round of the same measurement, so `--out` is likely a slip.
fn spare_measurements(path: &Path, new: Source) -> Result<(), InputError> {
    match Folder::source_in(path) {
        Some(old @ (Source::Native | Source::Postgres)) if old != new => Err(Folder::taken(
            path,
            "it holds measurements, which results of another source would replace",
        )),
        _ => Ok(()),
    }
}

/// Every file of a run. `record` and `json` are those of `results`. Results that come from a compact
/// record have no `json`, and too few samples for `series.csv`.
fn contents(
    results: &Report,
    record: &Record,
    layouts: &[Layout],
    json: Option<Vec<u8>>,
    folder: &Path,
) -> io::Result<(Files, Saved)> {
    let study = &results.plan.study;
    let figures = results.figures(record, layouts);
    let has_series = json.is_some();
    let mut files = Files::from_iter(json.map(|json| (RESULTS.to_owned(), json)));
    if study.is_as_bundled() {
        let is_drawn = |layout: &&Layout| figures.iter().any(|(name, _)| *name == layout.spec.name);
        let wanted = layouts.iter().filter(|layout| !layout.spec.is_default || is_drawn(layout));
        files.push((COMPACT.to_owned(), Compact::encode(study, record, &Samples::of(wanted))?));
    }
    files.extend(tables(results, record, has_series));
    let mut page = Page::new(results, record, files, figures, &FigureFile::ALL);
    page.files.push(page.html()?);
    page.files.extend(study.sharing.locations.file_in(folder));
    let Page { section, files, warnings } = page;
    let (folder, is_headline) = (section.name.clone(), study.experiment.is_headline);
    Ok((files, Saved { section, warnings, folder, is_headline }))
}

/// The CSV files of a run.
pub(crate) fn tables(results: &Report, record: &Record, with_series: bool) -> Files {
    let texts = Csv(record).tables().into_iter().chain([results.claims_csv()]);
    let mut tables = Vec::from_iter(TABLES.into_iter().skip(1).zip(texts));
    tables.retain(|(name, _)| with_series || *name != SERIES);
    tables
        .extend((!record.ablations.is_empty()).then(|| (ABLATIONS, Csv(record).points_csv(true))));
    tables.extend(results.plan.study.request.unfitted.then(|| (ERRORS, results.errors_csv())));
    tables.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect()
}
