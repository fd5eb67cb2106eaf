//! A score and its rows, as tables for a terminal and as cells for files.

use std::fmt;

use flushlab_measure::statistics::{percent, readable, signed_percent};
use flushlab_measure::{FORMAT, pretty};
use serde_json::{Map, Value as Json, json};

use super::{NEAR, Prediction, Scored, Spread, Summary};
use crate::table::Table;
use crate::validation::Cells;

/// How many of the worst rows are printed.
const WORST_ROWS: usize = 10;

impl Scored {
    /// One sentence on where the numbers come from.
    pub fn method(&self) -> String {
        let score = &self.score;
        let rough =
            if score.quick { " This is a quick run, so its numbers are rough." } else { "" };
        format!(
            "Published rows: {}. Machines: {}. Each row is simulated once, with constants that were \
             fitted without its machine; seed {}; flushlab {}.{rough}",
            score.all.rows,
            score.machines.len(),
            score.seed,
            score.version
        )
    }

    /// The errors of all rows, in a sentence for throughput and one for ratios.
    pub fn headline(&self) -> Vec<String> {
        let all = &self.score.all;
        let sentence = |(what, spread): (&str, Option<Spread>)| {
            let (median, p90) = (percent(spread?.median), percent(spread?.p90));
            Some(format!(
                "The median error in {what} is {median}, and nine in ten are within {p90}."
            ))
        };
        let both = [("throughput", all.throughput), ("ratios", all.ratios)];
        both.into_iter().filter_map(sentence).collect()
    }

    /// The text of `accuracy.json`.
    pub fn to_json(&self) -> String {
        let objects = |rows: Vec<Cells>| Vec::from_iter(rows.into_iter().map(Map::from_iter));
        pretty(&json!({
            "format": FORMAT,
            "score": self.score,
            "constants": objects(self.constant_cells()),
            "rows": objects(self.row_cells()),
        }))
    }

    pub fn row_cells(&self) -> Vec<Cells> {
        self.rows.iter().map(|row| self.cells_of(row)).collect()
    }

    pub fn worst_cells(&self) -> Vec<Cells> {
        self.worst().into_iter().map(|row| self.cells_of(row)).collect()
    }

    pub fn summary_cells(&self) -> Vec<Cells> {
        let row = |(kind, name, errors): (&str, &str, &Summary)| {
            let mut row =
                cells([("kind", json!(kind)), ("name", json!(name)), ("rows", json!(errors.rows))]);
            for (what, spread) in [("throughput", errors.throughput), ("ratios", errors.ratios)] {
                let spread = json!(spread);
                let figures = ["rows", "median", "p90", "within_35_percent"];
                row.extend(figures.map(|name| (format!("{what}_{name}"), spread[name].clone())));
            }
            row
        };
        self.summaries().map(row).collect()
    }

    pub fn constant_cells(&self) -> Vec<Cells> {
        let all = self.constants.iter().zip(&self.fit.0);
        all.map(|(constant, fitted)| {
            cells([
                ("constant", json!(constant.name())),
                ("prior", json!(constant.prior.to_string())),
                ("spread", json!(constant.spread)),
                ("fitted", json!(fitted.value.to_string())),
            ])
        })
        .collect()
    }

    fn cells_of(&self, row: &Prediction) -> Cells {
        cells([
            ("set", json!(row.set)),
            ("point", json!(row.point)),
            ("machine", json!(row.machine)),
            ("load", json!(row.load)),
            ("group", json!(row.group)),
            ("published", json!(row.published)),
            ("simulated", json!(row.simulated)),
            ("error", json!(row.error())),
            ("error_in_group", json!(self.error_in_group(row))),
        ])
    }

    fn summaries(&self) -> impl Iterator<Item = (&str, &str, &Summary)> {
        let sets = self.score.sets.iter().map(|set| ("set", &set.name[..], &set.errors));
        let loads = self.score.loads.iter().map(|load| ("load", &load.name[..], &load.errors));
        sets.chain(loads).chain([("all", "all", &self.score.all)])
    }

    /// A row of which only ratios count is ranked by its error within its group.
    fn worst(&self) -> Vec<&Prediction> {
        let size = |row: &Prediction| Some(row.error().or_else(|| self.error_in_group(row))?.abs());
        let mut rows = Vec::from_iter(self.rows.iter().filter_map(|row| Some((size(row)?, row))));
        rows.sort_by(|one, other| other.0.total_cmp(&one.0));
        rows.into_iter().take(WORST_ROWS).map(|(_, row)| row).collect()
    }

    fn summary_table(&self) -> Table {
        let row = |(kind, name, errors): (&str, &str, &Summary)| {
            let name = if kind == "load" { format!("all {name}") } else { name.to_owned() };
            let figures = [errors.throughput, errors.ratios].into_iter().flat_map(|spread| {
                let figures = spread.map(|it| [it.median, it.p90, it.within_35_percent]);
                figures.map(|figures| figures.map(percent)).unwrap_or_default()
            });
            [name, errors.rows.to_string()].into_iter().chain(figures).collect()
        };
        let near = format!("within {:.0}%", NEAR * 100.0);
        let header =
            ["set", "rows", "throughput: median", "90th", &near, "ratios: median", "90th", &near];
        let rows = self.summaries().map(row).collect();
        let caption = "Errors, simulated against published";
        let mut table = Table::new(caption, header.map(str::to_owned).into(), rows);
        table.note =
            "Ratios are those of every two rows of one set, machine and kind of load.".to_owned();
        table
    }

    fn worst_table(&self) -> Table {
        let rows = self.worst().into_iter().map(|row| {
            vec![
                row.set.clone(),
                row.point.clone(),
                readable(row.published),
                readable(row.simulated),
                row.error().map(signed_percent).unwrap_or_default(),
                self.error_in_group(row).map(signed_percent).unwrap_or_default(),
            ]
        });
        let header = ["set", "point", "published", "simulated", "error", "in its group"];
        Table::new("The worst rows", header.map(str::to_owned).into(), rows.collect())
    }
}

impl fmt::Display for Scored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}{}", self.method(), self.summary_table(), self.worst_table())
    }
}

fn cells<const N: usize>(all: [(&str, Json); N]) -> Cells {
    all.map(|(name, cell)| (name.to_owned(), cell)).into()
}
