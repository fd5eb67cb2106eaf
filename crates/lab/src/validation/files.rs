//! A validation for programs and for papers: its tables, its figure, and the folder that holds them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use flushlab_charts::{Axis, Figure, Kind, Panel, Point, Scale, Series, Source as Drawn};
use serde_json::{Map, Value, json};

use super::{MEDIAN_LIMIT, POSTGRES_LIMIT, Pair, Row, SYNCS, TPS, Validation, median};
use crate::results::{MACHINE_FILE, SIDES, VALIDATION_FILE, pretty};
use crate::statistics::tidy;
use crate::{Folder, InputError, Source};

const FORMAT: u32 = 1;
const RESULTS: [&str; 5] =
    ["validation.csv", "pairs.csv", VALIDATION_FILE, "validation.svg", "validation.png"];

type Cells = Vec<(String, Value)>;

impl Validation {
    /// The verdicts, the points and the pairs.
    pub fn to_json(&self) -> String {
        let objects = |rows: Vec<Cells>| Vec::from_iter(rows.into_iter().map(Map::from_iter));
        let verdicts =
            self.verdicts().into_iter().map(|it| json!({"met": it.is_met, "text": it.text}));
        pretty(&json!({
            "format": FORMAT,
            "method": self.method(),
            "host": self.measured.host,
            "median_tps_error": median(self.errors(TPS)).map(tidy),
            "median_tps_noise": self.noise().map(tidy),
            "verdicts": Vec::from_iter(verdicts),
            "points": objects(self.point_cells()),
            "pairs": objects(self.pair_cells()),
        }))
    }

    fn point_cells(&self) -> Vec<Cells> {
        let real = self.measured.source.name();
        let cells = |row: &Row| {
            let mut cells = vec![
                (
                    "case".to_owned(),
                    json!(format!("{} {}", row.place, row.measured.variant).trim()),
                ),
                ("variant".to_owned(), json!(row.measured.variant)),
                ("status".to_owned(), json!(row.measured.status.name())),
                ("fitted".to_owned(), json!(row.simulated.fitted)),
            ];
            for metric in [TPS, SYNCS, "cpu_us_per_txn"] {
                let [measured, simulated] = row.estimates(metric);
                cells.push((format!("{metric}_sim"), json!(simulated.map(|it| it.mean))));
                cells.push((format!("{metric}_{real}"), json!(measured.map(|it| it.mean))));
                if metric == TPS {
                    let (low, high) = measured.and_then(|it| it.ci95).unzip();
                    cells.push((format!("tps_{real}_ci95_low"), json!(low)));
                    cells.push((format!("tps_{real}_ci95_high"), json!(high)));
                }
                cells.push((format!("{metric}_error"), json!(row.error(metric).map(tidy))));
            }
            cells.push(("reason".to_owned(), json!(row.reason())));
            cells
        };
        self.rows.iter().map(cells).collect()
    }

    fn pair_cells(&self) -> Vec<Cells> {
        let cells = |pair: &Pair| {
            let [a, b] = pair.rows.map(|row| &self.rows[row]);
            let (low, high) = pair.measured.interval.unzip();
            let order = pair.is_in_order().map(|is_right| if is_right { "right" } else { "wrong" });
            let cells = [
                json!(a.place),
                json!(a.measured.variant),
                json!(b.measured.variant),
                json!(pair.measured.ratio),
                json!(low),
                json!(high),
                json!(tidy(pair.simulated)),
                json!(order.unwrap_or("cannot tell")),
                json!(pair.is_certain),
            ];
            PAIR_COLUMNS.split(',').map(str::to_owned).zip(cells).collect()
        };
        self.pairs.iter().map(cells).collect()
    }

    /// Simulated against measured, as [`Folder::save_validation`] draws it.
    pub fn figure(&self) -> Figure {
        let is_postgres = self.measured.source == Source::Postgres;
        let mut panels = vec![self.panel(TPS, "transactions a second", Scale::Log)];
        if is_postgres {
            panels.push(self.panel(SYNCS, "syncs a transaction", Scale::Linear));
        }
        let limit = if is_postgres { POSTGRES_LIMIT } else { MEDIAN_LIMIT };
        let panels = panels.into_iter().map(|panel| panel.tolerance(limit)).collect();
        let host =
            ["cpu", "kernel", "filesystem"].map(|fact| self.measured.host.get(fact).cloned());
        let host = Vec::from_iter(host.into_iter().flatten()).join(", ");
        let caption = [vec![format!("{} Host: {host}.", self.method())], self.summary()].concat();
        Figure::new(&self.measured.title, panels).caption(caption.join("\n"))
    }

    fn panel(&self, metric: &str, unit: &str, scale: Scale) -> Panel {
        let point = |row: &Row| {
            let [measured, simulated] = row.estimates(metric);
            let mut point = Point::new(measured?.mean, simulated?.mean).label(&row.place);
            point.x_interval = measured?.ci95;
            Some(point)
        };
        let mut series = Vec::new();
        for variant in self.measured.variants() {
            for is_fitted in [false, true] {
                let is_member = |row: &&Row| {
                    row.measured.variant == variant && row.simulated.fitted == is_fitted
                };
                let points = Vec::from_iter(self.rows.iter().filter(is_member).filter_map(point));
                let label =
                    if is_fitted { format!("{variant}, fitted") } else { variant.to_owned() };
                let one =
                    Series::new(label, Drawn::Simulated, points).group(variant).dashed(is_fitted);
                series.extend((!one.points.is_empty()).then_some(one));
            }
        }
        let axis = |source| Axis::new(format!("{source} {unit}")).scale(scale);
        Panel::new(Kind::Parity, axis("Measured"), axis("Simulated"), series)
    }
}

const PAIR_COLUMNS: &str = "case,variant_a,variant_b,ratio_measured,ratio_measured_ci95_low,\
    ratio_measured_ci95_high,ratio_sim,order,told_apart_among_all";

/// `header` is for a table that may have no rows.
fn to_csv(header: &str, rows: &[Cells]) -> io::Result<Vec<u8>> {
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

impl Folder {
    /// Makes a folder ready for a validation, and for the files with these names that lead to it.
    ///
    /// # Errors
    /// As [`Folder::for_plan`].
    pub fn for_validation(path: &Path, inputs: &[&str]) -> Result<Self, InputError> {
        Self::open(path, &Vec::from_iter(RESULTS.iter().chain(inputs).map(|&name| name.to_owned())))
    }

    /// Sets an earlier validation aside, whole, if a new one would replace its measured side or its
    /// calibration. `reused` is the `results.json` that the new one takes instead of measuring.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn make_way_for_validation(
        &self,
        reused: Option<&Path>,
        calibrates: bool,
    ) -> io::Result<()> {
        let [measured, simulated] = SIDES.map(|side| self.path().join(side));
        let own = measured.join(crate::results::RESULTS).canonicalize().ok();
        let is_reused = reused.is_some_and(|path| path.canonicalize().ok() == own);
        let loses_side = Self::holds_measurements(&measured) && !is_reused;
        let loses_machine = calibrates && self.path().join(MACHINE_FILE).exists();
        if !loses_side && !loses_machine {
            return Ok(());
        }
        self.lock().and_then(|_lock| self.set_aside())?;
        self.update(&[], &|name| RESULTS.contains(&name) || (calibrates && name == MACHINE_FILE))?;
        let sides = [simulated].into_iter().chain(loses_side.then_some(measured));
        for side in sides.filter(|side| Self::is_ours(side)) {
            Self::open(&side, &[]).map_err(io::Error::other)?.update(&[], &|_| true)?;
        }
        Ok(())
    }

    /// Writes a file that a validation needs, and removes a validation that another one led to.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn save_input(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.path().join(name);
        let is_new = !fs::read_to_string(&path).is_ok_and(|old| old == text);
        let is_outdated = |old: &str| is_new && RESULTS.contains(&old);
        self.update(&[(name.to_owned(), text.into())], &is_outdated)?;
        Ok(path)
    }

    /// Writes a validation's tables and its figure.
    ///
    /// # Errors
    /// Those of the filesystem.
    pub fn save_validation(&self, validation: &Validation) -> io::Result<()> {
        let figure = validation.figure();
        let contents = [
            to_csv("case", &validation.point_cells())?,
            to_csv(PAIR_COLUMNS, &validation.pair_cells())?,
            validation.to_json().into(),
            figure.svg().map_err(io::Error::other)?.into(),
            figure.png().map_err(io::Error::other)?,
        ];
        self.update(&Vec::from_iter(RESULTS.map(str::to_owned).into_iter().zip(contents)), &|_| {
            false
        })
    }
}
