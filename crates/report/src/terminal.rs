//! Plans and results as plain text.

use std::fmt;

use flushlab_analysis::{Expectation, Verdict, table};
use flushlab_experiment::{Experiment, MACHINE, REPEATS};
use flushlab_lab::Plan;

use crate::report::Report;
use crate::tables::{column, identity};
use crate::words::counted;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let record = self.to_record();
        writeln!(f, "{}\n{}", heading(&self.plan.study.experiment), record.circumstances(true))?;
        for sentence in Expectation::of(&record).iter().flat_map(Expectation::sentences) {
            writeln!(f, "{sentence}")?;
        }
        for credit in self.credits() {
            writeln!(f, "Published by {credit}.")?;
        }
        for (name, fact) in &self.plan.host {
            writeln!(f, "  {name}: {fact}")?;
        }
        for table in self.result_tables() {
            table.fmt(f)?;
        }
        if self.judgements.is_empty() || self.plan.study.request.quick {
            return Ok(());
        }
        if let Some(Ok(answer)) = self.answer() {
            writeln!(f, "\nAnswer\n  {answer}")?;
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
pub fn describe_plan(plan: &Plan) -> String {
    let (experiment, points) = (&plan.study.experiment, &plan.study.points);
    let rows: Vec<usize> = (0..points.list.len()).collect();
    let mut columns = identity(points, &rows);
    columns.retain(|(heading, _)| heading != REPEATS);
    if columns.iter().all(|(heading, _)| heading != MACHINE) {
        columns.push(column("machine", &rows, |i| Some(points.list[i].machine.name.clone())));
    }
    columns.extend([
        column("repeats", &rows, |i| Some(points.list[i].repeats().to_string())),
        column("shrink", &rows, |i| Some(plan.prepared[i].as_ref().ok()?.shrink.to_string())),
        column("unsupported", &rows, |i| plan.prepared[i].as_ref().err().cloned()),
    ]);
    let caption = format!(
        "{}, {}, --on {}",
        counted(rows.len(), "point"),
        counted(plan.runs() as usize, "run"),
        plan.study.source().name()
    );
    format!("{}\n{}", heading(experiment), table(caption, columns))
}

/// The title of an experiment that has none is its name.
fn heading(Experiment { name, title, .. }: &Experiment) -> String {
    if name == title { name.clone() } else { format!("{name}: {title}") }
}
