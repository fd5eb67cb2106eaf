//! A published wait profile: samples of `pg_stat_activity`, by event.

use flushlab_measure::statistics::tidy;
use flushlab_measure::waits::{self, EventSet};
use flushlab_measure::{InputError, same_name};

use crate::input::{Entry, Vocabulary};

pub(super) const SAMPLES: &str = "wait_samples";
pub(super) const PERCENT: &str = "wait_percent";
/// Percentages that were rounded for print may add up to a little over 100.
const MOST_PERCENT: f64 = 102.0;

#[derive(Clone, Debug)]
pub struct Profile {
    /// Each event's part of all samples, from 0 to 1.
    pub shares: Vec<(String, f64)>,
    /// What the sampled server showed as a blank.
    pub blank: EventSet,
    /// Whether every sample is listed, so that an absent event was never seen.
    is_complete: bool,
}

impl Profile {
    /// Whether a row's entry belongs to its profile.
    pub(super) fn owns(entry: &Entry) -> bool {
        let (field, _) = parts(entry);
        same_name(field, SAMPLES) || same_name(field, PERCENT)
    }

    pub(super) fn read(
        entries: &[Entry],
        blank: &EventSet,
        vocabulary: &Vocabulary,
    ) -> Result<Option<Self>, InputError> {
        let Some(first) = entries.first() else { return Ok(None) };
        let is_complete = same_name(parts(first).0, SAMPLES);
        let mut shares: Vec<(String, f64)> = Vec::new();
        for entry in entries {
            let (field, name) = parts(entry);
            if same_name(field, SAMPLES) != is_complete {
                return Err(entry
                    .place
                    .error(format!("a row has `{SAMPLES}` or `{PERCENT}`, not both")));
            }
            let event = vocabulary.wait_event(name, &entry.place)?;
            let (label, number) = (waits::label(&event), entry.node.number()?);
            if number < 0.0 {
                return Err(entry.node.place.error("a share of samples cannot be negative"));
            }
            if blank.contains(&event) {
                let error = entry.place.error(format!("this table counts {label} as blank"));
                return Err(error.with_help("add it to the row's `blank`, or change the table's"));
            }
            if shares.iter().any(|(earlier, _)| *earlier == event) {
                return Err(entry.place.error(format!("{label} is given twice")));
            }
            shares.push((event, number));
        }
        let sum: f64 = shares.iter().map(|(_, number)| number).sum();
        if is_complete && (sum == 0.0 || shares.iter().all(|(event, _)| event != waits::BLANK)) {
            let error = first.place.error("shares need all the samples, the blank ones included");
            return Err(error.with_help(format!("add `blank = COUNT`, or give `{PERCENT}`")));
        }
        if !is_complete && sum > MOST_PERCENT {
            return Err(first.place.error(format!("these percentages add up to {}", tidy(sum))));
        }
        let whole = if is_complete { sum } else { 100.0 };
        shares.iter_mut().for_each(|(_, share)| *share = tidy(*share / whole));
        Ok(Some(Self { shares, blank: blank.clone(), is_complete }))
    }

    /// Whether the server would have shown this event, and the profile have listed it.
    pub(crate) fn would_list(&self, event: &str) -> bool {
        self.is_complete && event.starts_with(waits::PREFIX) && !self.blank.contains(event)
    }
}

/// The field, and the event under it.
fn parts(entry: &Entry) -> (&str, &str) {
    entry.name.split_once('.').unwrap_or((&entry.name, ""))
}
