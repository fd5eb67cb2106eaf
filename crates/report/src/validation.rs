//! A validation's figure, and the folder that holds it with its tables.

use std::path::{Path, PathBuf};
use std::{fs, io};

use flushlab_analysis::{
    COUNT_COLUMNS, Cells, EFFECT_LIMIT, MEDIAN_LIMIT, PAIR_COLUMNS, POSTGRES_LIMIT, TPS,
    Validation, ValidationRow,
};
use flushlab_charts::{
    Axis, Figure, Kind, MissingFont, Panel, Point, Scale, Series, Source as Drawn,
};
use flushlab_lab::{Folder, MACHINE_FILE, SIDES, VALIDATION_FILE};
use flushlab_measure::InputError;
use serde_json::Value;

const RESULTS: [&str; 6] = [
    "validation.csv",
    "pairs.csv",
    "counts.csv",
    VALIDATION_FILE,
    "validation.svg",
    "validation.png",
];

/// Makes a folder ready for a validation, and for the files with these names that lead to it.
pub fn folder_for_validation(path: &Path, inputs: &[&str]) -> Result<Folder, InputError> {
    Folder::open(path, &Vec::from_iter(RESULTS.iter().chain(inputs).map(|&name| name.to_owned())))
}

/// Sets an earlier validation aside, whole, if a new one would replace its measured side or its
/// calibration. `reused` is the `results.json` that the new one takes instead of measuring.
pub fn make_way_for_validation(
    folder: &Folder,
    reused: Option<&Path>,
    calibrates: bool,
) -> io::Result<()> {
    let [measured, simulated] = SIDES.map(|side| folder.path().join(side));
    let own = measured.join(flushlab_lab::RESULTS).canonicalize().ok();
    let is_reused = reused.is_some_and(|path| path.canonicalize().ok() == own);
    let loses_side = Folder::holds_measurements(&measured) && !is_reused;
    let loses_machine = calibrates && folder.path().join(MACHINE_FILE).exists();
    if !loses_side && !loses_machine {
        return Ok(());
    }
    folder.lock().and_then(|_lock| folder.set_aside())?;
    folder.update(&[], &|name| RESULTS.contains(&name) || (calibrates && name == MACHINE_FILE))?;
    let sides = [simulated].into_iter().chain(loses_side.then_some(measured));
    for side in sides.filter(|side| Folder::is_ours(side)) {
        Folder::open(&side, &[]).map_err(io::Error::other)?.update(&[], &|_| true)?;
    }
    Ok(())
}

/// Writes a file that a validation needs, and removes a validation that another one led to.
pub fn save_input(folder: &Folder, name: &str, text: &str) -> io::Result<PathBuf> {
    let path = folder.path().join(name);
    let is_new = !fs::read_to_string(&path).is_ok_and(|old| old == text);
    let is_outdated = |old: &str| is_new && RESULTS.contains(&old);
    folder.update(&[(name.to_owned(), text.into())], &is_outdated)?;
    Ok(path)
}

/// Writes a validation's tables and its figure, and says if that lacks a font.
pub fn save_validation(
    folder: &Folder,
    validation: &Validation,
) -> io::Result<Option<MissingFont>> {
    let figure = figure(validation);
    let contents = [
        to_csv("case", &validation.point_cells())?,
        to_csv(PAIR_COLUMNS, &validation.pair_cells())?,
        to_csv(COUNT_COLUMNS, &validation.count_cells())?,
        validation.to_json().into(),
        figure.svg().map_err(io::Error::other)?.into(),
        figure.png().map_err(io::Error::other)?,
    ];
    folder
        .update(&Vec::from_iter(RESULTS.map(str::to_owned).into_iter().zip(contents)), &|_| {
            false
        })?;
    figure.missing_font().map_err(io::Error::other)
}

/// Simulated against measured.
fn figure(validation: &Validation) -> Figure {
    let panels = match validation.is_of_postgres() {
        true => vec![
            throughput(validation).tolerance(POSTGRES_LIMIT),
            effects(validation).tolerance(EFFECT_LIMIT),
        ],
        false => vec![throughput(validation).tolerance(MEDIAN_LIMIT)],
    };
    let host =
        ["cpu", "kernel", "filesystem"].map(|fact| validation.measured.host.get(fact).cloned());
    let host = Vec::from_iter(host.into_iter().flatten()).join(", ");
    let caption =
        [vec![format!("{} Host: {host}.", validation.method())], validation.summary()].concat();
    Figure::new(&validation.measured.title, panels).caption(caption.join("\n"))
}

/// Against PostgreSQL, whose variants are many, each case is a series. Otherwise each variant is.
fn throughput(validation: &Validation) -> Panel {
    let point = |row: &ValidationRow| {
        let [measured, simulated] = row.estimates(TPS);
        let (mut group, mut label) = (&row.measured.variant, &row.place);
        if validation.is_of_postgres() {
            std::mem::swap(&mut group, &mut label);
        }
        let mut point = Point::new(measured?.mean, simulated?.mean).label(label);
        point.x_interval = measured?.ci95;
        Some((group.clone(), point))
    };
    parity(
        "Measured",
        "transactions a second",
        validation.rows.iter().filter(|row| !row.is_counted).filter_map(point),
    )
}

fn effects(validation: &Validation) -> Panel {
    let points = validation.pairs.iter().filter_map(|pair| {
        let row = &validation.rows[pair.rows[1]];
        let mut point =
            Point::new(pair.measured.ratio?, pair.simulated).label(&row.measured.variant);
        point.x_interval = pair.measured.interval;
        Some((row.place.clone(), point))
    });
    parity("Measured", "effect (change / baseline)", points)
}

/// Each point comes with the name of its series. `reference` says where the real figures come from.
pub(crate) fn parity(
    reference: &str,
    unit: &str,
    points: impl Iterator<Item = (String, Point)>,
) -> Panel {
    let mut series: Vec<Series> = Vec::new();
    for (name, point) in points {
        match series.iter_mut().find(|known| known.label == name) {
            Some(known) => known.points.push(point),
            None => series.push(Series::new(&name, Drawn::Simulated, vec![point]).group(name)),
        }
    }
    let axis = |source| Axis::new(format!("{source} {unit}")).scale(Scale::Log);
    Panel::new(Kind::Parity, axis(reference), axis("Simulated"), series)
}

/// `header` is for a table that may have no rows.
pub(crate) fn to_csv(header: &str, rows: &[Cells]) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    match rows.first() {
        Some(first) => writer.write_record(first.iter().map(|(name, _)| name))?,
        None => writer.write_record(header.split(','))?,
    }
    for row in rows {
        writer.write_record(row.iter().map(|(_, cell)| match cell {
            Value::Null => String::new(),
            Value::String(text) => flushlab_charts::csv_text_cell(text).to_string(),
            other => other.to_string(),
        }))?;
    }
    writer.into_inner().map_err(io::Error::other)
}
