//! Which files a run leaves.

mod csv;
mod figure_file;
mod json;

use std::io;
use std::path::Path;

pub(crate) use figure_file::FigureFile;
use flushlab_charts::{Link, ReportFigure, Section};
use flushlab_experiment::FigureKind;
use flushlab_lab::{Folder, Plan, RESULTS};
use flushlab_measure::{InputError, Record, Source, VERSION};

use self::csv::Csv;
use crate::figures::layouts;
use crate::report::Report;

const INDEX: &str = "index.html";
const TABLES: [&str; 6] =
    [RESULTS, "results.csv", "runs.csv", "waits.csv", "series.csv", "claims.csv"];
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
    for layout in layouts(plan.study.shareable()) {
        names.extend(FigureFile::ALL.map(|file| file.link(&layout.spec.name).path));
    }
    Folder::open(path, &names)
}

/// Makes a folder ready for a report over experiments that are saved in `path/NAME`.
pub fn folder_for_index(path: &Path) -> Result<Folder, InputError> {
    if path.join(RESULTS).exists() {
        return Err(Folder::taken(path, "it holds one run's results"));
    }
    Folder::open(path, &[INDEX.to_owned()])
}

/// Writes the results, their figures and their report.
pub fn save(folder: &Folder, results: &Report) -> io::Result<Saved> {
    let (files, saved) =
        contents(results, &results.to_record(), results.to_json().into(), folder.path())?;
    folder.replace(&files)?;
    Ok(saved)
}

/// As [`save`], but removing nothing, or with `prune` only figures that are not among these.
pub(crate) fn redraw(
    folder: &Folder,
    results: &Report,
    record: &Record,
    json: Vec<u8>,
    prune: bool,
) -> io::Result<Saved> {
    let (files, saved) = contents(results, record, json, folder.path())?;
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
    let mut saved: Vec<_> = saved.iter().collect();
    // One order, so that the report can be made again from the folders alone.
    saved.sort_by_key(|saved| (!saved.is_headline, &saved.folder));
    let section = |saved: &Saved| {
        let mut section = saved.section.clone();
        let of_figures = section.figures.iter_mut().flat_map(|figure| &mut figure.files);
        for link in section.files.iter_mut().chain(of_figures) {
            link.path = format!("{}/{}", saved.folder, link.path);
        }
        section
    };
    let sections = saved.into_iter().map(section).collect();
    folder.update(&[page("Experiments reproduced with flushlab", sections)?], &|_| false)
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

type Files = Vec<(String, Vec<u8>)>;

/// Every file of a run. `record` and `json` are those of `results`.
fn contents(
    results: &Report,
    record: &Record,
    json: Vec<u8>,
    folder: &Path,
) -> io::Result<(Files, Saved)> {
    let tables = Csv(record).tables().into_iter().chain([results.claims_csv()]);
    let ablations =
        (!record.ablations.is_empty()).then(|| (ABLATIONS, Csv(record).points_csv(true).into()));
    let tables = TABLES.into_iter().zip([json].into_iter().chain(tables.map(Vec::from)));
    let mut files: Files =
        tables.chain(ablations).map(|(name, text)| (name.into(), text)).collect();
    let is_unfitted = results.plan.study.request.unfitted;
    files.extend(is_unfitted.then(|| (ERRORS.to_owned(), results.errors_csv().into())));
    let mut section = results.section(record);
    section.files = files.iter().map(|(name, _)| Link::new(name, name)).collect();
    let mut warnings = results.warnings();
    for (name, figure) in results.figures(record) {
        match FigureFile::render(&FigureFile::ALL, &name, &figure) {
            Ok(rendered) => {
                files.extend(rendered);
                let links = FigureFile::ALL.map(|file| file.link(&name));
                section.figures.push(ReportFigure::new(figure, links.into()));
            }
            Err(warning) => warnings.push(warning),
        }
    }
    let drawn = section.figures.iter().map(|drawn| &drawn.figure);
    warnings.extend(FigureFile::font_warning(&FigureFile::ALL, drawn));
    let mut asked = results.plan.study.experiment.figures.iter();
    if asked.any(|figure| figure.kind == Some(FigureKind::Series)) && record.lacks_series() {
        warnings.push("No figure over time is drawn: the runs were too short for a sample. Shorten run.sample_interval.".to_owned());
    }
    section.warnings.extend(warnings.iter().cloned());
    files.push(page(&section.title, vec![section.clone()])?);
    files.extend(results.plan.study.sharing.locations.file_in(folder));
    let (folder, is_headline) = (section.name.clone(), results.plan.study.experiment.is_headline);
    Ok((files, Saved { section, warnings, folder, is_headline }))
}

fn page(title: &str, sections: Vec<Section>) -> io::Result<(String, Vec<u8>)> {
    let mut report = flushlab_charts::Report::new(title, sections);
    report.subtitle = format!("flushlab {VERSION}");
    Ok((INDEX.to_owned(), report.html().map_err(io::Error::other)?.into()))
}
