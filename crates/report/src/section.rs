//! An experiment's part of the HTML report.

use flushlab_analysis::{Expectation, Judgement, Verdict};
use flushlab_charts::{self as charts, Section, Table};
use flushlab_measure::{Credit, Record, Source};
use flushlab_settings::Provenance;

use crate::report::{Report, drawn};
use crate::words::Finding;

impl Report {
    /// What a report on several experiments says of this one, but for its figure.
    pub(crate) fn summary(&self) -> Section {
        let (study, experiment) = (&self.plan.study, &self.plan.study.experiment);
        let mut section = Section::new(&experiment.name, &experiment.title, drawn(study.source()));
        section.question = experiment.question.clone();
        match self.answer() {
            Some(Ok(answer)) => section.answer = answer,
            Some(Err(why)) => section.no_answer = why.to_owned(),
            None => {}
        }
        section.is_featured = experiment.is_headline || experiment.main_figure.is_some();
        section.credit =
            experiment.published.iter().map(|table| table.credit.to_string()).collect();
        section.warnings = [study.caveats(), self.failed_points(), self.warnings()].concat();
        if !study.request.quick {
            section.claims = self.findings().map(claim).collect();
        }
        section
    }

    /// Everything but the figures and the links. `record` is their own.
    pub(crate) fn section(&self, record: &Record) -> Section {
        let (study, experiment) = (&self.plan.study, &self.plan.study.experiment);
        let mut section = self.summary();
        let remarks =
            self.credits().map(|credit| credit.note.clone()).filter(|note| !note.is_empty());
        section.notes = vec![record.circumstances(true)];
        section.notes.extend(Expectation::of(record).map(|it| it.sentences().join(" ")));
        section.notes.extend(remarks);
        section.notes.extend(self.plan.target_notes());
        section.tables = self.result_tables().into_iter().map(for_page).collect();
        match study.source() {
            Source::Sim => {
                section.tables.extend(self.machine_tables());
                section.fitted = Some(self.fits_table());
            }
            _ => section.tables.extend(self.host_table()),
        }
        section.assumptions = experiment.assumptions.clone();
        section.command = study.request.relative_command();
        section
    }

    /// Which of the figures with these names opens the report.
    pub(crate) fn main_figure<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> usize {
        let main = self.plan.study.experiment.main_figure.as_ref();
        names.position(|name| Some(name) == main).unwrap_or(0)
    }

    /// Whose figures stand beside the results, if any do.
    pub(super) fn credits(&self) -> impl Iterator<Item = &Credit> {
        let metrics = self.shown_metrics();
        let has_figure = |point| {
            self.plan.study.profile(point).is_some()
                || metrics.iter().any(|metric| self.published(point, metric).is_some())
        };
        let is_shown = (0..self.outcomes.len()).any(has_figure);
        let tables = self.plan.study.experiment.published.iter();
        tables.filter(move |_| is_shown).map(|table| &table.credit)
    }

    fn fits_table(&self) -> Table {
        let rows = self.fits_in_force().map(|fit| {
            let (value, bounds) =
                (fit.recorded.value.to_string(), format!("{} to {}", fit.min, fit.max));
            vec![fit.key().to_owned(), value, bounds, fit.rows(), fit.meaning.clone()]
        });
        let inherited = self.inherited_fits(&Vec::from_iter(0..self.outcomes.len()));
        let inherited = inherited.into_iter().map(|constant| {
            let how = format!("Not fitted by this experiment's [[fit]]: {}", constant.note);
            vec![
                constant.key.clone(),
                constant.value.to_string(),
                String::new(),
                how,
                String::new(),
            ]
        });
        let rows: Vec<_> = rows.chain(inherited).collect();
        let header = headings(&["key", "value", "bounds", "fitted on", "meaning"]);
        Table::new("Parameters fitted to published rows", header, rows)
    }

    fn machine_tables(&self) -> Vec<Table> {
        let mut tables = Vec::new();
        for (machine, constants) in self.machines() {
            let counts = Provenance::ALL.map(|kind| {
                format!(
                    "{} {}",
                    constants.iter().filter(|c| c.provenance == kind).count(),
                    kind.name()
                )
            });
            let rows = constants.iter().map(|c| {
                vec![
                    c.key.clone(),
                    c.value.to_string(),
                    c.provenance.name().to_owned(),
                    c.note.clone(),
                ]
            });
            let caption = format!("The constants of {}: {}", machine.name, counts.join(", "));
            let header = headings(&["key", "value", "provenance", "from"]);
            let mut table = Table::new(caption, header, rows.collect());
            table.note =
                format!("{}. {}", machine.title.trim_end_matches('.'), machine.description);
            table.collapsed = true;
            tables.push(table);
        }
        tables
    }

    fn host_table(&self) -> Option<Table> {
        let rows = self.plan.host.iter().map(|(name, fact)| vec![name.clone(), fact.clone()]);
        let table =
            Table::new("The host that was measured", headings(&["fact", "value"]), rows.collect());
        (!table.rows.is_empty()).then_some(table)
    }
}

fn headings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn claim((judgement, finding): (&Judgement, Finding)) -> charts::Claim {
    let verdict = match judgement.verdict {
        Verdict::Pass => charts::Verdict::Pass,
        Verdict::Fail => charts::Verdict::Fail,
        Verdict::Miss => charts::Verdict::Miss,
        Verdict::Skipped => charts::Verdict::Skipped,
        Verdict::Observed => charts::Verdict::Observed,
        Verdict::NotObserved => charts::Verdict::NotObserved,
    };
    let mut claim = charts::Claim::new(&judgement.id, &judgement.text, verdict);
    claim.value = finding.found();
    claim.bound = finding.wanted();
    claim.note = judgement.note.clone();
    claim
}

fn for_page(table: flushlab_analysis::Table) -> Table {
    let mut shown = Table::new(table.caption, table.header, table.rows);
    shown.note = table.note;
    shown
}
