//! The report on the bundled experiments, drawn in memory from the records that the program carries.

use std::sync::OnceLock;

use flushlab_charts::{Link, ReportFigure, Section, Source};
use flushlab_experiment::{Library, Options};
use flushlab_lab::in_parallel;
use flushlab_measure::Record;

use crate::figures::{Layout, layouts};
use crate::files::{
    Compact, FigureFile, Files, INDEX, Page, drawable, in_folder, overview, tables,
};
use crate::report::Report;
use crate::restore::{platform_notes, restore};

const FORMATS: [FigureFile; 2] = [FigureFile::Svg, FigureFile::Csv];

/// A site of static pages with relative links: `index.html`, and a folder for each experiment.
///
/// Pages are drawn when they are first asked for, and then kept, so give every call the same library.
#[derive(Debug)]
pub struct Reproductions {
    experiments: Vec<Experiment>,
    index: OnceLock<Option<Vec<u8>>>,
}

#[derive(Debug)]
struct Experiment {
    name: &'static str,
    compact: &'static [u8],
    /// Empty if the record no longer fits the experiment. The index then says why.
    files: OnceLock<Files>,
}

/// A record, judged by its experiment as that is now.
struct Restored {
    results: Report,
    record: Record,
    layouts: Vec<Layout>,
}

impl Reproductions {
    /// `records` has the `record.json.zst` of each bundled experiment, by its name.
    pub fn new(records: &[(&'static str, &'static [u8])]) -> Self {
        let experiment = |&(name, compact)| Experiment { name, compact, files: OnceLock::new() };
        Self { experiments: records.iter().map(experiment).collect(), index: OnceLock::new() }
    }

    /// The file at `path`, such as `index.html` or `mmap-wal/ratio.svg`, if the site has one.
    pub fn file(&self, library: &Library, path: &str) -> Option<Vec<u8>> {
        if path == INDEX {
            return self.index.get_or_init(|| self.overview(library)).clone();
        }
        let (folder, name) = path.split_once('/')?;
        let experiment = self.experiments.iter().find(|experiment| experiment.name == folder)?;
        let (_, contents) = experiment.files(library).iter().find(|(known, _)| known == name)?;
        Some(contents.clone())
    }

    /// Every file of the site, by its path.
    pub fn files(&self, library: &Library) -> Vec<(String, Vec<u8>)> {
        let index = self.file(library, INDEX).map(|contents| (INDEX.to_owned(), contents));
        let folders = self.for_each(|experiment| {
            let placed = |(name, contents): &(String, Vec<u8>)| {
                (format!("{}/{name}", experiment.name), contents.clone())
            };
            Vec::from_iter(experiment.files(library).iter().map(placed))
        });
        index.into_iter().chain(folders.into_iter().flatten()).collect()
    }

    fn overview(&self, library: &Library) -> Option<Vec<u8>> {
        overview(self.for_each(|experiment| experiment.summary(library))).ok()
    }

    fn for_each<T: Send>(&self, work: impl Fn(&Experiment) -> T + Sync) -> Vec<T> {
        let jobs = std::thread::available_parallelism().map_or(1, usize::from);
        in_parallel(jobs, &self.experiments, work)
    }
}

impl Experiment {
    fn restore(&self, library: &Library) -> Result<Restored, String> {
        let compact = Compact::decode(self.name, self.compact).map_err(|it| it.to_string())?;
        let Compact { record, samples, .. } = compact;
        let study = library.sealed_study(self.name, Default::default(), &Options::default());
        let study = study.map_err(|error| error.to_string())?;
        let layouts = drawable(layouts(&study), &samples, 0..study.points.list.len())?;
        let notes = platform_notes(&record, Some(&study));
        let results = restore(study, &record, &notes)?;
        Ok(Restored { results, record, layouts })
    }

    /// Its part of the index, and whether it is a headline.
    fn summary(&self, library: &Library) -> (bool, Section) {
        let Restored { results, record, layouts } = match self.restore(library) {
            Ok(restored) => restored,
            Err(why) => {
                let mut section = Section::new(self.name, self.name, Source::Simulated);
                section.no_answer = format!("Its record no longer fits the experiment: {why}.");
                return (false, section);
            }
        };
        let mut section = results.summary();
        if section.is_featured {
            let main = results.main_figure(layouts.iter().map(|layout| &layout.spec.name));
            let record = current(&results, record);
            for (name, figure) in results.figures(&record, layouts.get(main..=main).unwrap_or(&[]))
            {
                let links = FORMATS.map(|file| file.link(&name));
                section.figures.push(ReportFigure::new(figure, links.into()));
            }
        }
        (results.plan.study.experiment.is_headline, in_folder(section, self.name))
    }

    fn files(&self, library: &Library) -> &Files {
        self.files.get_or_init(|| self.draw(library).unwrap_or_default())
    }

    fn draw(&self, library: &Library) -> Option<Files> {
        let Restored { results, record, layouts } = self.restore(library).ok()?;
        let record = current(&results, record);
        let (tables, figures) =
            (tables(&results, &record, false), results.figures(&record, &layouts));
        let mut page = Page::new(&results, &record, tables, figures, &FORMATS);
        page.section.home = Some(Link::new("All experiments", format!("../{INDEX}")));
        page.files.push(page.html().ok()?);
        Some(page.files)
    }
}

/// The record with the experiment's present titles and published figures.
fn current(results: &Report, record: Record) -> Record {
    Record { version: record.version, ..results.to_record() }
}
