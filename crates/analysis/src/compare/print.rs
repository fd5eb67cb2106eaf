//! A comparison as tables and as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use flushlab_measure::statistics::{MOST_REPEATS, POWER, readable, signed_percent, tidy};
use flushlab_measure::{metrics, plain, pretty};
use serde_json::json;

use super::direction::Direction;
use super::{Comparison, Contrast, Row};
use crate::table::CANNOT_TELL;
use crate::table::table;

const FORMAT: u64 = 1;

impl Comparison {
    /// The same for programs.
    pub fn to_json(&self) -> String {
        let rows = self.rows.iter().map(|row| {
            let contrast = row.contrast.as_ref();
            let interval = |is_ratio| contrast.filter(|c| c.ratio.is_some() == is_ratio)?.interval;
            let side = |side: usize| {
                let mean = contrast.map(|c| [c.means.0, c.means.1][side]);
                json!({ "variant": row.variants[side], "repeats": row.repeats[side], "mean": mean })
            };
            json!({
                "metric": row.metric,
                "better": Direction::of(&row.metric).better(),
                "where": BTreeMap::from_iter(row.place.iter().map(|(k, v)| (k, plain(v)))),
                "a": side(0),
                "b": side(1),
                "paired": contrast.is_some_and(|c| c.paired),
                "ratio": contrast.and_then(|c| c.ratio),
                "ratio_interval": interval(true),
                "difference_interval": interval(false),
                "verdict": row.verdict,
                "repeats_needed": row.repeats_needed,
                "reason": row.reason,
            })
        });
        let [a, b] = self.sides.each_ref().map(|(name, on)| json!({ "name": name, "source": on }));
        pretty(&json!({
            "format": FORMAT,
            "a": a,
            "b": b,
            "confidence": tidy(self.confidence),
            "effect": self.effect.map(tidy),
            "power": POWER,
            "rows": Vec::from_iter(rows),
            "notes": self.notes,
        }))
    }

    fn write_rows(&self, f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
        let column = |heading: &str, cell: &dyn Fn(&Row) -> Option<String>| {
            (heading.to_owned(), rows.iter().map(|row| cell(row).unwrap_or_default()).collect())
        };
        let mut names = Vec::new();
        for (name, _) in rows.iter().flat_map(|row| &row.place) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let at = |row: &Row, name| Some(row.place.iter().find(|at| at.0 == name)?.1.to_string());
        let mut columns = Vec::from_iter(names.iter().map(|n| column(n, &|row| at(row, &n[..]))));
        let [a, b] = self.sides.each_ref().map(|(_, source)| source.label());
        let level = format!("{}% interval", tidy(self.confidence * 100.0));
        let needed = match self.effect {
            Some(share) => format!("needed for {}%", tidy(share * 100.0)),
            None => "needed".to_owned(),
        };
        columns.extend([
            column("A", &|row| Some(row.variants[0].clone())),
            column("B", &|row| Some(row.variants[1].clone())),
            column(&format!("A, {a}"), &|row| Some(readable(row.contrast?.means.0))),
            column(&format!("B, {b}"), &|row| Some(readable(row.contrast?.means.1))),
            column("B/A", &|row| Some(format!("{:.3}", row.contrast?.ratio?))),
            column("change", &|row| Some(signed_percent(row.contrast?.ratio? - 1.0))),
            column(&level, &|row| interval(&row.contrast?)),
            column("verdict", &|row| Some(row.verdict.to_owned())),
            column("repeats", &|row| {
                let ([a, b], paired) = (row.repeats, row.contrast?.paired && row.repeats[0] > 1);
                Some(if paired { format!("{a} pairs") } else { format!("{a} and {b}") })
            }),
            column(&needed, &|row| {
                row.contrast?.interval.filter(|_| self.shows_needed(row))?;
                Some(row.repeats_needed.map_or(format!("{MOST_REPEATS}+"), |n| n.to_string()))
            }),
            column("why", &|row| Some(row.reason.clone())),
        ]);
        let metric = &rows[0].metric;
        let better = Direction::of(metric).better();
        let better = better.map_or(String::new(), |way| format!("; {way} is better"));
        table(format!("{}{better}", metrics::label(metric)), columns).fmt(f)
    }

    fn shows_needed(&self, row: &Row) -> bool {
        self.effect.is_some() || row.verdict == CANNOT_TELL
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = self.sides.each_ref().map(|(name, on)| format!("{name} ({})", on.name()));
        writeln!(f, "A is from {a}, and B from {b}.")?;
        for rows in self.rows.chunk_by(|one, other| one.metric == other.metric) {
            self.write_rows(f, rows)?;
        }
        writeln!(
            f,
            "\nThe verdict is on B. B/A is the ratio of geometric means over the repeats."
        )?;
        let has_interval = |row: &&Row| row.contrast.is_some_and(|c| c.interval.is_some());
        if self.rows.iter().filter(has_interval).any(|row| self.shows_needed(row)) {
            writeln!(
                f,
                "`needed` is the repeats of each side that give a verdict {}% of the time, if {}.",
                POWER * 100.0,
                if self.effect.is_some() {
                    "they differ by that much"
                } else {
                    "the change seen is the true one"
                }
            )?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}

/// With enough digits to show on which side of 1 each end lies.
fn interval(contrast: &Contrast) -> Option<String> {
    let (low, high) = contrast.interval?;
    if contrast.ratio.is_none() {
        return Some(format!("{} to {} (B − A)", readable(low), readable(high)));
    }
    let nearest = (low - 1.0).abs().min((high - 1.0).abs());
    let digits = (3..7).find(|&digits| nearest >= 0.5 / 10_f64.powi(digits)).unwrap_or(3) as usize;
    Some(format!("{low:.digits$} to {high:.digits$}"))
}
