//! A validation for people: tables, and what they come to.

use std::fmt;

use flushlab_measure::statistics::{percent, readable, signed_percent};

use super::counts::Count;
use super::{COUNT_COLUMNS, Pair, SYNCS, TPS, Validation, ValidationRow};
use crate::table::Table;

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.measured.title, self.method())?;
        for (name, fact) in &self.measured.host {
            writeln!(f, "  {name}: {fact}")?;
        }
        let tables = match self.is_of_postgres() {
            true => vec![self.points_table(), self.effects_table(), self.counts_table()],
            false => vec![self.points_table(), self.misordered_table()],
        };
        tables.iter().filter(|table| !table.rows.is_empty()).try_for_each(|table| table.fmt(f))?;
        writeln!(f)?;
        self.summary().iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl Validation {
    pub fn method(&self) -> String {
        let repeats = self.rows.iter().map(|row| row.measured.runs.len()).max().unwrap_or(0);
        format!(
            "Measured with --on {}, {repeats} run{} a point, and simulated on {}, with nothing fitted to this host.",
            self.measured.source.name(),
            if repeats == 1 { "" } else { "s" },
            self.machine,
        )
    }

    pub fn summary(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.verdicts().into_iter().map(|verdict| {
            format!("{}  {}.", if verdict.is_met { "PASS" } else { "MISS" }, verdict.text)
        }));
        if !self.is_judged {
            lines.push("A quick run is too short for verdicts.".to_owned());
        }
        lines.extend(self.noise().map(|noise| {
            format!(
                "The host's own noise: one measured run differs from the mean of its repeats by a \
                 median of {}.",
                percent(noise)
            )
        }));
        let untold = self.pairs.iter().filter(|pair| pair.is_in_order().is_none()).count();
        if self.is_judged && untold > 0 {
            lines.push(format!(
                "The measured runs cannot tell {untold} of the {} pairs apart, at 95% confidence for each.",
                self.pairs.len()
            ));
        }
        lines
    }

    fn points_table(&self) -> Table {
        let cells = |row: &ValidationRow| {
            let mut cells = vec![row.place.clone(), row.measured.variant.clone()];
            for metric in [TPS, SYNCS] {
                let [measured, simulated] = row.estimates(metric);
                cells.push(measured.map(|it| readable(it.mean)).unwrap_or_default());
                if metric == TPS {
                    cells.push(measured.and_then(|it| it.margin()).unwrap_or_default());
                }
                cells.push(simulated.map(|it| readable(it.mean)).unwrap_or_default());
                cells.push(row.error(metric).map(signed_percent).unwrap_or_default());
            }
            cells.push(row.reason().to_owned());
            cells
        };
        let header =
            "case,variant,measured tps,±,simulated tps,error,measured syncs,simulated syncs,error,";
        let caption = "Throughput with its 95% interval, and the log's syncs for each transaction";
        table(caption, header, self.rows.iter().map(cells).collect())
    }

    fn effects_table(&self) -> Table {
        let interval = |ends: Option<(f64, f64)>| {
            ends.map(|(low, high)| format!("{low:.3} to {high:.3}")).unwrap_or_default()
        };
        let cells = |pair: &Pair| {
            let row = &self.rows[pair.rows[1]];
            Some(vec![
                row.place.clone(),
                row.measured.variant.clone(),
                format!("{:.3}", pair.measured.ratio?),
                interval(pair.measured.interval),
                format!("{:.3}", pair.simulated),
                interval(pair.simulated_interval),
                signed_percent(pair.error()?),
                pair.order().to_owned(),
            ])
        };
        let header = "case,change,measured,95% interval,simulated,95% interval,error,sign";
        let caption = "The effect of each change: its throughput divided by the baseline's";
        table(caption, header, self.pairs.iter().filter_map(cells).collect())
    }

    fn counts_table(&self) -> Table {
        let cells = |count: &Count<'_>| {
            vec![
                count.row.place.clone(),
                count.row.measured.variant.clone(),
                count.counter.to_owned(),
                format!("{:.0}", count.measured),
                format!("{:.0}", count.simulated),
                signed_percent(count.error()),
            ]
        };
        let caption = "What a fixed number of transactions logs";
        table(caption, COUNT_COLUMNS, self.counts().iter().map(cells).collect())
    }

    fn misordered_table(&self) -> Table {
        let cells = |pair: &Pair| {
            let [a, b] = pair.rows.map(|row| &self.rows[row]);
            let (low, high) = pair.measured.interval?;
            Some(vec![
                a.place.clone(),
                format!("{} / {}", b.measured.variant, a.measured.variant),
                format!("{:.3}", pair.measured.ratio?),
                format!("{low:.3} to {high:.3}"),
                format!("{:.3}", pair.simulated),
                if pair.is_certain { "no" } else { "yes" }.to_owned(),
            ])
        };
        let wrong =
            self.pairs.iter().filter(|pair| self.is_judged && pair.is_in_order() == Some(false));
        let header = "case,variants,measured,95% interval,simulated,may be chance";
        let mut table =
            table("Pairs in the wrong order", header, wrong.filter_map(cells).collect());
        table.note =
            "One pair of equals in 20 is told apart by chance. With 95% confidence for all \
                      pairs together, only those that cannot be chance are left."
                .to_owned();
        table
    }
}

fn table(caption: &str, header: &str, rows: Vec<Vec<String>>) -> Table {
    Table::new(caption, header.split(',').map(str::to_owned).collect(), rows)
}
