//! Which files a run leaves.

use std::io;
use std::path::Path;

use flushlab_charts::{ChartError, Figure, Link, Report, ReportFigure, Section};

use super::{Folder, Results};
use crate::error::InputError;
use crate::{Plan, Record, VERSION};

const INDEX: &str = "index.html";
const TABLES: [&str; 6] =
    ["results.json", "results.csv", "runs.csv", "waits.csv", "series.csv", "claims.csv"];
const ABLATIONS: &str = "ablations.csv";
/// Each file of a figure: what its link says, and how its name ends.
const FIGURE_FILES: [(&str, &str); 4] =
    [("SVG", "svg"), ("PNG", "png"), ("CSV", "csv"), ("Caption", "caption.txt")];

/// Results that have been written, as a report over several experiments needs them.
#[derive(Debug)]
pub struct Saved {
    section: Section,
    warnings: Vec<String>,
}

impl Saved {
    /// The runs' doubts about their figures, and the figures that could not be drawn.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Folder {
    /// Makes a folder ready for a plan's results.
    ///
    /// # Errors
    /// If it cannot be written, or if a file of somebody else's is in the way.
    pub fn for_plan(path: &Path, plan: &Plan) -> Result<Self, InputError> {
        let mut names: Vec<String> = TABLES.into_iter().chain([INDEX]).map(str::to_owned).collect();
        names.extend((!plan.study.experiment.ablations.is_empty()).then(|| ABLATIONS.to_owned()));
        for layout in plan.study.layouts() {
            names.extend(FIGURE_FILES.map(|(_, ending)| format!("{}.{ending}", layout.spec.name)));
        }
        Self::open(path, &names)
    }

    /// Makes a folder ready for a report over experiments that are saved in `path/NAME`.
    ///
    /// # Errors
    /// As [`Folder::for_plan`].
    pub fn for_index(path: &Path) -> Result<Self, InputError> {
        Self::open(path, &[INDEX.to_owned()])
    }

    /// Writes the results, their figures and their report.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn save(&self, results: &Results) -> io::Result<Saved> {
        let record = results.to_record();
        let texts = [
            results.to_json(),
            record.points_csv(false),
            record.runs_csv(),
            record.waits_csv(),
            record.series_csv(),
            results.claims_csv(),
        ];
        let ablations =
            (!results.indexes(true).is_empty()).then(|| (ABLATIONS, record.points_csv(true)));
        let tables = TABLES.into_iter().zip(texts).chain(ablations);
        let mut files: Vec<_> =
            tables.map(|(name, text)| (name.to_owned(), text.into_bytes())).collect();
        let mut section = results.section();
        section.files = files.iter().map(|(name, _)| Link::new(name, name)).collect();
        let mut warnings = results.warnings();
        for (name, figure) in results.figures() {
            match render(&figure) {
                Ok(contents) => {
                    let links =
                        FIGURE_FILES.map(|(label, end)| Link::new(label, format!("{name}.{end}")));
                    files.extend(links.iter().map(|link| link.path.clone()).zip(contents));
                    section.figures.push(ReportFigure::new(figure, links.into()));
                }
                Err(error) => warnings.push(format!("The figure `{name}` was not drawn: {error}.")),
            }
        }
        section.warnings.extend(warnings.iter().cloned());
        files.push(page(&section.title, vec![section.clone()])?);
        self.replace(&files)?;
        Ok(Saved { section, warnings })
    }

    /// Makes a folder ready for a record that belongs to no experiment.
    ///
    /// # Errors
    /// As [`Folder::for_plan`].
    pub fn for_record(path: &Path) -> Result<Self, InputError> {
        Self::open(path, &TABLES.map(str::to_owned))
    }

    /// Writes a record as `results.json`, `results.csv`, `runs.csv`, `waits.csv` and `series.csv`,
    /// with `further` files, by name, beside them.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn save_record(&self, record: &Record, further: &[(String, Vec<u8>)]) -> io::Result<()> {
        let texts = [
            record.to_json(),
            record.points_csv(false),
            record.runs_csv(),
            record.waits_csv(),
            record.series_csv(),
        ];
        let tables = TABLES.into_iter().zip(texts).map(|(name, text)| (name.into(), text.into()));
        self.replace(&Vec::from_iter(tables.chain(further.iter().cloned())))
    }

    /// Writes one report over experiments that were saved in folders of their names under this one.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn save_index(&self, saved: &[Saved]) -> io::Result<()> {
        let mut sections: Vec<Section> = saved.iter().map(|saved| saved.section.clone()).collect();
        for section in &mut sections {
            let of_figures = section.figures.iter_mut().flat_map(|figure| &mut figure.files);
            for link in section.files.iter_mut().chain(of_figures) {
                link.path = format!("{}/{}", section.name, link.path);
            }
        }
        self.replace(&[page("Experiments reproduced with flushlab", sections)?])
    }
}

/// In the order of [`FIGURE_FILES`].
fn render(figure: &Figure) -> Result<[Vec<u8>; 4], ChartError> {
    let caption = format!("{}\n{}\n", figure.title, figure.caption);
    Ok([figure.svg()?.into(), figure.png()?, figure.csv()?.into(), caption.into()])
}

fn page(title: &str, sections: Vec<Section>) -> io::Result<(String, Vec<u8>)> {
    let mut report = Report::new(title, sections);
    report.subtitle = format!("flushlab {VERSION}");
    Ok((INDEX.to_owned(), report.html().map_err(io::Error::other)?.into()))
}
