//! What error a reader should expect of simulated results, by the score.

use flushlab_measure::{Record, RecordedPoint, Source};

use super::{Score, Spread, Summary};

const SEED_ONLY: &str = "Intervals cover only the seed, and not the models' error.";

/// The score's word on some simulated points.
#[derive(Debug)]
pub struct Expectation<'a> {
    /// Each kind of load among them that was scored.
    loads: Vec<(&'a str, &'a Summary)>,
    /// The errors of all loads, if a point's own kind was not scored.
    fallback: Option<&'a Summary>,
    /// In what they leave the scored set-ups of their kind, and how.
    outside: Vec<(&'a str, String)>,
    is_rough: bool,
}

impl Score {
    /// For these points of a record, unless they were measured.
    pub fn expectation<'p>(
        &self,
        record: &'p Record,
        points: impl IntoIterator<Item = &'p RecordedPoint>,
    ) -> Option<Expectation<'_>> {
        let lookup = |point| move |key: &str| record.setting(point, key);
        let mut left = Vec::from_iter(points.into_iter().map(lookup));
        if record.source != Source::Sim || left.is_empty() {
            return None;
        }
        let (mut loads, mut outside) = (Vec::new(), Vec::new());
        for load in &self.loads {
            let own = Vec::from_iter(left.extract_if(.., |lookup| load.covers(&*lookup)));
            loads.extend((!own.is_empty()).then_some((&load.name[..], &load.errors)));
            let excesses =
                load.ranges.iter().filter_map(|it| Some((&it.name[..], it.excess(&own)?)));
            for excess in excesses {
                if !outside.contains(&excess) {
                    outside.push(excess);
                }
            }
        }
        let fallback = (!left.is_empty()).then_some(&self.all);
        outside.extend(fallback.map(|_| ("kind of load", String::new())));
        Some(Expectation { loads, fallback, outside, is_rough: self.quick })
    }
}

impl Expectation<'_> {
    /// The bundled score's, for all of a record's points.
    pub fn of(record: &Record) -> Option<Expectation<'static>> {
        Score::bundled().expectation(record, record.points.iter().chain(&record.ablations))
    }

    /// A sentence for each kind of load, one on intervals, and a warning if one is due.
    pub fn sentences(&self) -> Vec<String> {
        let rough = if self.is_rough { ", run briefly" } else { "" };
        let sentence = |(name, errors): (&str, &Summary)| {
            let part = |what: &str, spread: Option<Spread>| match spread {
                Some(Spread { median, p90, .. }) => {
                    format!(
                        "a median of {} in {what} (nine in ten within {})",
                        whole(median),
                        whole(p90)
                    )
                }
                None => format!("unknown in {what}"),
            };
            format!(
                "Expected error for {name} loads, from {} published rows{rough}: {}, and {}.",
                errors.rows,
                part("throughput", errors.throughput),
                part("ratios", errors.ratios),
            )
        };
        let mut sentences = Vec::from_iter(self.each().map(sentence));
        sentences.push(SEED_ONLY.to_owned());
        if !self.outside.is_empty() {
            let way = |(name, how): &(&str, String)| match how.is_empty() {
                true => (*name).to_owned(),
                false => format!("{name} ({how})"),
            };
            let ways = Vec::from_iter(self.outside.iter().map(way)).join(", ");
            sentences.push(format!(
                "The error may be larger, since this set-up lies outside all that was scored in: {ways}."
            ));
        }
        sentences
    }

    /// The same for a caption. Of several kinds of load, it gives the larger errors.
    pub fn summary(&self) -> String {
        let part = |what: &str, spread: fn(&Summary) -> Option<Spread>| {
            let spreads = self.each().filter_map(|(_, errors)| spread(errors));
            let worst = spreads
                .map(|it| (it.median, it.p90))
                .reduce(|one, other| (one.0.max(other.0), one.1.max(other.1)));
            worst.map_or(format!("unknown in {what}"), |(median, p90)| {
                format!("{} in {what} (nine in ten within {})", whole(median), whole(p90))
            })
        };
        let mut text = format!(
            "Expected error, which no interval includes: a median of {} and {}",
            part("throughput", |errors| errors.throughput),
            part("ratios", |errors| errors.ratios),
        );
        let mut names = Vec::new();
        for (name, _) in &self.outside {
            names.extend((!names.contains(name)).then_some(*name));
        }
        if let Some((last, others)) = names.split_last() {
            let and = if others.is_empty() { "" } else { " and " };
            text += &format!(
                "; perhaps more here, outside the scored {}{and}{last}",
                others.join(", ")
            );
        }
        text + "."
    }

    /// The same in a few words, for a slide.
    pub fn brief(&self) -> String {
        let medians = self.each().filter_map(|(_, errors)| errors.throughput.map(|it| it.median));
        let error = medians.reduce(f64::max).map_or("unknown".to_owned(), whole);
        let doubt = if self.outside.is_empty() { "" } else { "; this set-up was not scored" };
        format!("Median error to expect in throughput: {error}{doubt}.")
    }

    fn each(&self) -> impl Iterator<Item = (&str, &Summary)> {
        self.loads.iter().copied().chain(self.fallback.map(|all| ("all kinds of", all)))
    }
}

fn whole(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
