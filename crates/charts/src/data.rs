//! A figure's numbers as CSV.

use std::borrow::Cow;

use crate::{ChartError, Figure, Kind, Position};

const HEADER: [&str; 13] = [
    "panel", "series", "source", "x_axis", "x", "y_axis", "y", "y_low", "y_high", "disputed",
    "x_low", "x_high", "label",
];
/// How many columns, at the end, only a parity panel fills.
const OF_PARITY: usize = 3;

pub(crate) fn csv(figure: &Figure) -> Result<String, ChartError> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let has_parity = figure.panels.iter().any(|panel| panel.kind == Kind::Parity);
    let width = HEADER.len() - if has_parity { 0 } else { OF_PARITY };
    writer.write_record(&HEADER[..width]).map_err(ChartError::render)?;
    for panel in &figure.panels {
        for series in &panel.series {
            for point in &series.points {
                let row: [&str; HEADER.len()] = [
                    &csv_text_cell(&panel.title),
                    &csv_text_cell(&series.label),
                    series.source.name(),
                    &csv_text_cell(&panel.x.label),
                    &match &point.x {
                        Position::Number(x) => number_cell(Some(*x)).into(),
                        Position::Name(name) => csv_text_cell(name),
                    },
                    &csv_text_cell(&panel.y.label),
                    &number_cell(point.y),
                    &number_cell(point.interval.map(|(low, _)| low)),
                    &number_cell(point.interval.map(|(_, high)| high)),
                    if point.disputed { "true" } else { "false" },
                    &number_cell(point.x_interval.map(|(low, _)| low)),
                    &number_cell(point.x_interval.map(|(_, high)| high)),
                    &csv_text_cell(&point.label),
                ];
                writer.write_record(&row[..width]).map_err(ChartError::render)?;
            }
            let spans = series.spans.iter().filter(|_| !panel.span_label.is_empty());
            for (name, x) in spans.flat_map(|span| [("start", span.start), ("end", span.end)]) {
                let [title, label, axis] =
                    [&panel.title, &series.label, &panel.x.label].map(|text| csv_text_cell(text));
                let (source, cell) = (series.source.name(), number_cell(x));
                let row: [&str; HEADER.len()] =
                    [&title, &label, source, &axis, &cell, name, "", "", "", "false", "", "", ""];
                if x.is_some() {
                    writer.write_record(&row[..width]).map_err(ChartError::render)?;
                }
            }
        }
    }
    String::from_utf8(writer.into_inner().map_err(ChartError::render)?).map_err(ChartError::render)
}

fn number_cell(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map(|value| value.to_string()).unwrap_or_default()
}

/// Keeps a spreadsheet from taking `text` for a formula, by putting an apostrophe before a
/// leading `=`, `+`, `-`, `@`, tab or carriage return. A plain number such as `-1.5` is left
/// alone. Quoting is left to the CSV writer.
pub fn csv_text_cell(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula && !is_number { format!("'{text}").into() } else { text.into() }
}
