//! Plans and results as plain text.

use std::fmt;

use flushlab_charts::Table;

use super::tables::{column, identity, table};
use crate::compare::CANNOT_TELL;
use crate::experiment::Experiment;
use crate::input::{MACHINE, REPEATS};
use crate::judge::Verdict;
use crate::{Plan, Results};

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let circumstances = self.to_record().circumstances(true);
        writeln!(f, "{}\n{}", heading(&self.plan.study.experiment), circumstances)?;
        for credit in self.credits() {
            writeln!(f, "Published by {credit}.")?;
        }
        for (name, fact) in &self.plan.host {
            writeln!(f, "  {name}: {fact}")?;
        }
        for table in self.result_tables() {
            write_table(f, &table)?;
        }
        if self.judgements.is_empty() || self.plan.study.request.quick {
            return Ok(());
        }
        writeln!(f, "\nClaims")?;
        let width = self.judgements.iter().map(|c| c.verdict.name().len()).fold(7, usize::max);
        for claim in &self.judgements {
            writeln!(f, "  {:<width$}  {}: {}", claim.verdict.name(), claim.id, claim.text)?;
            let mut details = vec![claim.note.clone()];
            if claim.verdict != Verdict::Skipped && claim.low.is_some() {
                let is_question = matches!(claim.verdict, Verdict::Observed | Verdict::NotObserved);
                let verb = if is_question { "looked for" } else { "claimed" };
                details.insert(0, format!("found {}, {verb} {}", claim.found(), claim.wanted()));
            }
            details.retain(|detail| !detail.is_empty());
            writeln!(f, "    {:width$}{}", "", details.join("; "))?;
        }
        Ok(())
    }
}

/// What `--dry-run` prints.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (experiment, points) = (&self.study.experiment, &self.study.points);
        writeln!(f, "{}", heading(experiment))?;
        let rows: Vec<usize> = (0..points.list.len()).collect();
        let mut columns = identity(points, &rows);
        columns.retain(|(heading, _)| heading != REPEATS);
        if columns.iter().all(|(heading, _)| heading != MACHINE) {
            columns.push(column("machine", &rows, |i| Some(points.list[i].machine.name.clone())));
        }
        columns.extend([
            column("repeats", &rows, |i| Some(points.list[i].repeats().to_string())),
            column("shrink", &rows, |i| Some(self.prepared[i].as_ref().ok()?.shrink.to_string())),
            column("unsupported", &rows, |i| self.prepared[i].as_ref().err().cloned()),
        ]);
        let caption = format!(
            "{}, {}, --on {}",
            counted(rows.len() as u64, "point"),
            counted(self.runs(), "run"),
            self.study.source().name()
        );
        write_table(f, &table(caption, columns))
    }
}

/// The title of an experiment that has none is its name.
fn heading(Experiment { name, title, .. }: &Experiment) -> String {
    if name == title { name.clone() } else { format!("{name}: {title}") }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Writes a blank line, the caption, and aligned columns with numbers to the right.
pub(crate) fn write_table(f: &mut fmt::Formatter<'_>, table: &Table) -> fmt::Result {
    let cells = |column: usize| table.rows.iter().map(move |row| &row[column]);
    let is_number = |cell: &String| {
        cell.trim_start_matches(['(', '+', '-']).starts_with(|c: char| c.is_ascii_digit())
    };
    let layout: Vec<(usize, bool)> = (table.header.iter().enumerate())
        .map(|(column, heading)| {
            let width = cells(column).chain([heading]).map(|cell| cell.chars().count()).max();
            // The formatter refuses to pad beyond 16 bits.
            (
                width.unwrap_or(0).min(200),
                cells(column).any(is_number)
                    && cells(column).all(|c| c.is_empty() || is_number(c) || c == CANNOT_TELL),
            )
        })
        .collect();
    writeln!(f, "\n{}", table.caption)?;
    for row in [&table.header].into_iter().chain(&table.rows) {
        let padded = row.iter().zip(&layout).map(|(cell, &(width, is_right))| match is_right {
            true => format!("  {cell:>width$}"),
            false => format!("  {cell:<width$}"),
        });
        writeln!(f, "{}", padded.collect::<String>().trim_end())?;
    }
    if table.note.is_empty() { Ok(()) } else { writeln!(f, "  {}", table.note) }
}
