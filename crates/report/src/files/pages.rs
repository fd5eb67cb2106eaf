//! The HTML pages: an experiment's own, and the overview of several.

use std::io;

use flushlab_charts::{Figure, Link, ReportFigure, Section};
use flushlab_experiment::FigureKind;
use flushlab_measure::{Record, VERSION};

use super::{FigureFile, Files, INDEX};
use crate::report::Report;

/// An experiment's page, with the files that it links to.
pub(crate) struct Page {
    pub section: Section,
    pub files: Files,
    /// The runs' doubts about their figures, and the figures that could not be drawn.
    pub warnings: Vec<String>,
}

impl Page {
    /// Adds the files of `figures` in these `formats` to `files`. `record` is that of `results`.
    pub(crate) fn new(
        results: &Report,
        record: &Record,
        mut files: Files,
        mut figures: Vec<(String, Figure)>,
        formats: &[FigureFile],
    ) -> Self {
        let mut section = results.section(record);
        section.files = files.iter().map(|(name, _)| Link::new(name, name)).collect();
        let main = results.main_figure(figures.iter().map(|(name, _)| name));
        if let Some(up_to_main) = figures.get_mut(..=main) {
            up_to_main.rotate_right(1);
        }
        let mut faults = Vec::new();
        for (name, figure) in figures {
            match FigureFile::render(formats, &name, &figure) {
                Ok(rendered) => {
                    files.extend(rendered);
                    let links = formats.iter().map(|file| file.link(&name));
                    section.figures.push(ReportFigure::new(figure, links.collect()));
                }
                Err(warning) => faults.push(warning),
            }
        }
        let drawn = section.figures.iter().map(|drawn| &drawn.figure);
        faults.extend(FigureFile::font_warning(formats, drawn));
        let mut asked = results.plan.study.experiment.figures.iter();
        if asked.any(|figure| figure.kind == Some(FigureKind::Series)) && record.lacks_series() {
            faults.push(
                "No figure over time is drawn: the runs were too short for a sample. Shorten \
                 run.sample_interval."
                    .to_owned(),
            );
        }
        section.warnings.extend(faults.iter().cloned());
        Self { section, files, warnings: [results.warnings(), faults].concat() }
    }

    /// Its name and its contents.
    pub(crate) fn html(&self) -> io::Result<(String, Vec<u8>)> {
        let html = self.section.html(&subtitle()).map_err(io::Error::other)?;
        Ok((INDEX.to_owned(), html.into()))
    }
}

/// A section as the overview shows it, whose files are in `folder`.
pub(crate) fn in_folder(mut section: Section, folder: &str) -> Section {
    section.page = Some(format!("{folder}/{INDEX}"));
    for link in section.figures.iter_mut().flat_map(|figure| &mut figure.files) {
        link.path = format!("{folder}/{}", link.path);
    }
    section
}

/// The page over several experiments, each of which says whether it is a headline.
pub(crate) fn overview(mut sections: Vec<(bool, Section)>) -> io::Result<Vec<u8>> {
    // One order, so that the report can be made again from the folders alone.
    sections.sort_by_cached_key(|(is_headline, section)| (!is_headline, section.page.clone()));
    let sections = sections.into_iter().map(|(_, section)| section).collect();
    let mut report = flushlab_charts::Report::new("Experiments reproduced with flushlab", sections);
    report.subtitle = subtitle();
    Ok(report.html().map_err(io::Error::other)?.into())
}

fn subtitle() -> String {
    format!("flushlab {VERSION}")
}
