//! The tables of wait events: the largest ones, and those beside published profiles.

use flushlab_analysis::{Column, Table, table};
use flushlab_lab::Shares;
use flushlab_measure::statistics::percent;
use flushlab_measure::waits::{self, BLANK, CPU, EventSet};

use crate::report::{Report, drawn};
use crate::tables::{column, identity};

/// The events that get a column, besides running. More would not fit a terminal.
const COLUMNS: usize = 5;
/// An event that would print as 0.0% throughout gets none.
const LEAST: f64 = 0.0005;

impl Report {
    pub(super) fn wait_tables(&self) -> Vec<Table> {
        self.top_waits().into_iter().chain(self.waits_beside_published()).collect()
    }

    fn top_waits(&self) -> Option<Table> {
        let (rows, shares): (Vec<_>, Vec<_>) =
            (0..self.outcomes.len()).filter_map(|i| Some((i, self.shares(i)?))).unzip();
        rows.first()?;
        let mut columns = identity(&self.plan.study.points, &rows);
        columns.extend(share_columns(&shares, CPU));
        let source = drawn(self.plan.study.source()).name();
        Some(table(format!("The backends' time by wait event, {source}"), columns))
    }

    fn waits_beside_published(&self) -> Option<Table> {
        let study = &self.plan.study;
        let (mut rows, mut sources, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        let mut notes = Vec::new();
        for index in self.indexes(false) {
            let Some(profile) = study.profile(index) else { continue };
            let published =
                if self.is_disputed(index) { "published, disputed" } else { "published" };
            let simulated = self.shares(index).map(|shares| shares.folded(&profile.blank));
            for (source, found) in
                [(published, self.published_shares(index)), ("simulated", simulated)]
            {
                let Some(found) = found else { continue };
                rows.push(index);
                sources.push(source.to_owned());
                shares.push(found);
            }
            let note = folding_note(&profile.blank);
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        rows.first()?;
        let mut columns = identity(&study.points, &rows);
        columns.push(("source".to_owned(), sources));
        columns.extend(share_columns(&shares, BLANK));
        let mut table = table("Wait events, published and simulated".to_owned(), columns);
        table.note = notes.join(" ");
        Some(table)
    }

    /// Whether a point's published profile is in doubt.
    pub(crate) fn is_disputed(&self, point: usize) -> bool {
        let first = self.plan.study.profile(point).and_then(|profile| profile.shares.first());
        first.and_then(|(event, _)| self.published(point, event)?.disputed.as_ref()).is_some()
    }
}

fn folding_note(blank: &EventSet) -> String {
    format!(
        "The published server showed a blank for {}, so their simulated time is counted as blank \
         too. Events have PostgreSQL 18's names.",
        blank.0.join(", ")
    )
}

/// A column for `first`, one for each of the largest other events, and one for the rest.
fn share_columns(shares: &[Shares], first: &str) -> Vec<Column> {
    let peaks = Shares::peaks(shares).into_iter();
    let largest = peaks.filter(|(event, peak)| event != first && *peak >= LEAST).take(COLUMNS);
    let events: Vec<_> = [first.to_owned()].into_iter().chain(largest.map(|(e, _)| e)).collect();
    let rows: Vec<_> = (0..shares.len()).collect();
    let of_event =
        |event: &String| column(&waits::label(event), &rows, |i| shares[i].get(event).map(percent));
    let rest = column("other", &rows, |i| Some(percent(shares[i].rest(&events))));
    events.iter().map(of_event).chain([rest]).collect()
}
