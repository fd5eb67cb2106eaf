//! The files of `flushlab accuracy`: the shared fit, the score, and its figure.

use std::io;
use std::path::Path;

use flushlab_analysis::{FoundFit, NEAR, Prediction, SCORE_FILE, Scored};
use flushlab_charts::{Figure, MissingFont, Point};
use flushlab_experiment::corpus::FIT_FILE;
use flushlab_lab::Folder;
use flushlab_measure::InputError;

use crate::validation::{parity, to_csv};

const OF_FIT: [&str; 2] = [FIT_FILE, "slopes.csv"];
const OF_SCORE: [&str; 9] = [
    SCORE_FILE,
    "accuracy.json",
    "summary.csv",
    "rows.csv",
    "worst.csv",
    "constants.csv",
    "accuracy.svg",
    "accuracy.png",
    "accuracy.pdf",
];

/// Makes a folder ready for a shared fit, or else for a score. One folder can hold both.
pub fn folder_for_accuracy(path: &Path, is_fit: bool) -> Result<Folder, InputError> {
    let names: &[&str] = if is_fit { &OF_FIT } else { &OF_SCORE };
    Folder::for_files(path, &Vec::from_iter(names.iter().map(|&name| name.to_owned())))
}

pub fn save_fit(folder: &Folder, found: &FoundFit) -> io::Result<()> {
    let contents = [found.to_toml().into(), to_csv("set", &found.slope_cells())?];
    folder.save_files(&Vec::from_iter(OF_FIT.map(str::to_owned).into_iter().zip(contents)))
}

/// Writes a score's tables and its figure, and says if that lacks a font.
pub fn save_score(folder: &Folder, scored: &Scored) -> io::Result<Option<MissingFont>> {
    let figure = figure(scored);
    let contents = [
        scored.score.to_json().into(),
        scored.to_json().into(),
        to_csv("kind", &scored.summary_cells())?,
        to_csv("set", &scored.row_cells())?,
        to_csv("set", &scored.worst_cells())?,
        to_csv("constant", &scored.constant_cells())?,
        figure.svg().map_err(io::Error::other)?.into(),
        figure.png().map_err(io::Error::other)?,
        figure.pdf().map_err(io::Error::other)?,
    ];
    folder.save_files(&Vec::from_iter(OF_SCORE.map(str::to_owned).into_iter().zip(contents)))?;
    figure.missing_font().map_err(io::Error::other)
}

/// Simulated against published throughput, and the same with each group's own level taken out.
fn figure(scored: &Scored) -> Figure {
    let absolute = scored.rows.iter().filter(|row| !row.ratios_only);
    let absolute = absolute.map(|row| (row.set.clone(), Point::new(row.published, row.simulated)));
    let relative = scored.rows.iter().filter_map(|row| {
        let published = row.published / largest_of_group(scored, row);
        let simulated = published * (1.0 + scored.error_in_group(row)?);
        Some((row.set.clone(), Point::new(published, simulated)))
    });
    let mut panels = vec![
        parity("Published", "transactions a second", absolute).title("Throughput"),
        parity("Published", "share of the group's best", relative).title("Ratios within a set"),
    ];
    panels.retain(|panel| !panel.series.is_empty());
    let panels = panels.into_iter().map(|panel| panel.tolerance(NEAR)).collect();
    let scaling = "For ratios, each group's simulated rows are divided by their median factor.";
    let caption = [scored.method(), scored.headline().join(" "), scaling.to_owned()];
    Figure::new("Predictions for machines that the fit left out", panels)
        .caption(caption.join("\n"))
}

fn largest_of_group(scored: &Scored, row: &Prediction) -> f64 {
    let group = scored.rows.iter().filter(|it| it.set == row.set && it.group == row.group);
    group.map(|it| it.published).fold(row.published, f64::max)
}
