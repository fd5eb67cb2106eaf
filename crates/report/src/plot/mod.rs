//! Figures from saved results. Nothing here runs a point.

mod input;
mod overlay;
mod request;

use std::path::{Path, PathBuf};
use std::{fs, io};

use flushlab_charts::Figure;
use flushlab_experiment::Library;
use flushlab_lab::{Folder, RESULTS};
use flushlab_measure::{InputError, hex};
use input::{Input, folder_of, results_in};
use sha2::{Digest, Sha256};

use crate::files::{FigureFile, folder_for_index, save_index};

/// The flags of `flushlab plot`. With none, saved results are drawn just as their run drew them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlotOptions {
    /// One figure, as the fields of a `[[figures]]` entry, each with its flag's text. A selector
    /// is given a condition at a time, as `KEY=VALUE[,VALUE…]`.
    pub figure: Vec<(String, String)>,
    /// `--from`: the experiment file or bundled name whose `[[figures]]` are drawn.
    pub from: Option<String>,
    /// `--current`: read the experiments as they are now, instead of as they were recorded.
    pub current: bool,
    /// `--size`.
    pub size: Option<String>,
    /// `--format`: which of `svg`, `png` and `pdf` to write. None means all.
    pub formats: Vec<String>,
    /// `--label`: a name for each input.
    pub labels: Vec<String>,
}

/// Saved results, read and checked, with the figures to draw from them.
#[derive(Debug)]
pub struct Plot {
    /// Each with its folder, from the one that is written.
    jobs: Vec<(PathBuf, Job)>,
    is_report: bool,
    formats: Vec<FigureFile>,
    default_folder: PathBuf,
    notes: Vec<String>,
}

#[derive(Debug)]
enum Job {
    /// All that a run writes.
    Redraw { input: Box<Input>, is_current: bool },
    Figures {
        figures: Vec<(String, Figure)>,
        /// The hash of each `results.json` that they are drawn from.
        inputs: Vec<[u8; 32]>,
    },
}

/// What [`Plot::save`] wrote.
#[derive(Debug, Default)]
pub struct Plotted {
    /// The figures' files, and the reports.
    pub files: Vec<PathBuf>,
    /// What a reader must know, such as that a figure was too large to draw.
    pub warnings: Vec<String>,
}

/// Why figures were not saved.
#[derive(Debug, thiserror::Error)]
pub enum PlotError {
    /// The folder is unfit, or no figure can be drawn as it was asked for.
    #[error(transparent)]
    Input(#[from] InputError),
    /// Writing failed.
    #[error("cannot write the figures: {0}")]
    Write(#[from] io::Error),
}

impl Plot {
    /// Reads saved results: one folder or `results.json`, several to lay over each other, or the
    /// folder of a report, whose experiments are then drawn each on its own.
    ///
    /// # Errors
    /// The first thing that is wrong in a file or a flag, or that there is nothing to draw.
    pub fn new(
        library: &Library,
        paths: &[PathBuf],
        options: &PlotOptions,
    ) -> Result<Self, InputError> {
        let experiments = if let [one] = paths { experiments_in(one) } else { Vec::new() };
        let is_report = !experiments.is_empty();
        let groups: Vec<(PathBuf, Vec<PathBuf>)> = match is_report {
            true => experiments
                .into_iter()
                .map(|name| (name.clone(), vec![paths[0].join(name)]))
                .collect(),
            false => vec![(PathBuf::new(), paths.to_vec())],
        };
        let is_plain = *options == PlotOptions { current: options.current, ..Default::default() };
        let formats = request::formats(&options.formats)?;
        let (mut jobs, mut notes) = (Vec::new(), Vec::new());
        let mut hash = Sha256::new_with_prefix(format!("{options:?}"));
        for (folder, paths) in groups {
            let inputs = paths.iter().map(|path| Input::read(library, path, options.current));
            let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
            inputs.iter().for_each(|input| hash.update(&input.bytes));
            notes.extend(inputs.iter().filter_map(|input| input.doubt.clone()));
            // A report without one of its experiments would pass for the whole.
            if let Some(doubt) = notes.first().filter(|_| is_report && is_plain) {
                let error = InputError::new(
                    paths[0].display(),
                    format!("the report cannot be redrawn. {doubt}"),
                );
                return Err(error.with_help("run that experiment again, or plot it alone"));
            }
            let job = match &inputs[..] {
                [one] if is_plain && one.results.is_some() => {
                    Job::Redraw { input: Box::new(inputs.remove(0)), is_current: options.current }
                }
                _ => Job::Figures {
                    figures: request::figures(library, &inputs, options)?,
                    inputs: inputs
                        .iter()
                        .map(|input| Sha256::digest(&input.bytes).into())
                        .collect(),
                },
            };
            jobs.push((folder, job));
        }
        let digits = hex(&hash.finalize()[..4]);
        let default_folder = (paths.first().and_then(|path| home(path, &jobs)))
            .unwrap_or_else(|| Path::new("results").join(format!("plot-{digits}")));
        Ok(Self { jobs, is_report, formats, default_folder, notes })
    }

    /// The results' own folder if they are only redrawn, and otherwise `results/plot-HASH`.
    pub fn default_folder(&self) -> &Path {
        &self.default_folder
    }

    /// Writes the figures. No table or `results.json` in `out` is lost.
    ///
    /// # Errors
    /// If a file of somebody else's or another run's results are in the way, or writing fails.
    pub fn save(&self, out: &Path) -> Result<Plotted, PlotError> {
        let (mut plotted, mut saved) = (Plotted::default(), Vec::new());
        plotted.warnings.clone_from(&self.notes);
        for (folder, job) in &self.jobs {
            let path = if self.is_report { out.join(folder) } else { out.to_owned() };
            let names = match job {
                Job::Redraw { input, is_current } => {
                    let one = input.redraw(&path, *is_current)?;
                    plotted.warnings.extend(one.warnings().iter().cloned());
                    let names = one.drawings();
                    saved.push(one.in_folder(folder));
                    names
                }
                Job::Figures { figures, inputs } => {
                    self.save_figures(figures, inputs, &path, &mut plotted.warnings)?
                }
            };
            plotted.files.extend(names.iter().map(|name| path.join(name)));
        }
        if self.is_report && !saved.is_empty() {
            save_index(&folder_for_index(out)?, &saved)?;
            plotted.files.push(out.join("index.html"));
        }
        Ok(plotted)
    }

    fn save_figures(
        &self,
        figures: &[(String, Figure)],
        inputs: &[[u8; 32]],
        path: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>, PlotError> {
        let (mut files, mut refusals) = (Vec::new(), Vec::new());
        for (name, figure) in figures {
            match FigureFile::render(&self.formats, name, figure) {
                Ok(rendered) => files.extend(rendered),
                Err(refusal) => refusals.push(refusal),
            }
        }
        if files.is_empty() {
            let error = InputError::new("plot", refusals.join(" "));
            return Err(error.with_help("choose fewer points with --where").into());
        }
        warnings.append(&mut refusals);
        let drawn = figures.iter().map(|(_, figure)| figure);
        warnings.extend(FigureFile::font_warning(&self.formats, drawn));
        let names: Vec<_> = files.iter().map(|(name, _)| name.clone()).collect();
        let is_drawn = |json: Vec<u8>| inputs.contains(&Sha256::digest(json).into());
        if Folder::holds_measurements(path)
            && !fs::read(path.join(RESULTS)).is_ok_and(is_drawn)
            && let Some(name) = names.iter().find(|name| path.join(name).exists())
        {
            let cause = format!("it holds other measurements, whose {name} would be replaced");
            return Err(Folder::taken(path, &cause).into());
        }
        Folder::open(path, &names)?.update(&files, &|_| false)?;
        Ok(names)
    }
}

/// Where results stay that are only redrawn, if flushlab wrote them there.
fn home(path: &Path, jobs: &[(PathBuf, Job)]) -> Option<PathBuf> {
    let (folder, _) = jobs.iter().find(|(_, job)| matches!(job, Job::Redraw { .. }))?;
    let home = if path.is_dir() { path } else { folder_of(path)? };
    let home = if home == Path::new("") { Path::new(".") } else { home };
    Folder::is_ours(&home.join(folder)).then(|| home.to_owned())
}

/// Whether a folder holds results that can be plotted.
pub fn holds_results(folder: &Path) -> bool {
    results_in(folder).is_some()
}

/// The folders with results inside one that has none of its own.
fn experiments_in(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| holds_results(&entry.path()));
    let mut names: Vec<PathBuf> = entries.map(|entry| entry.file_name().into()).collect();
    names.sort();
    if holds_results(path) { Vec::new() } else { names }
}
