//! `score.json`: all that a report needs to know about the models' accuracy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use flushlab_experiment::corpus::LoadKind;
use flushlab_measure::statistics::percent;
use flushlab_measure::{FORMAT, InputError, pretty, read_text};
use serde::{Deserialize, Serialize};

use super::ranges::{Lookup, Range};
use super::{Spread, Summary};

pub const SCORE_FILE: &str = "score.json";
const FILE_BYTES: u64 = 1 << 20;
/// An error may grow by this share of itself, and then by [`MARGIN`], before it counts as worse.
const GROWTH: f64 = 0.1;
const MARGIN: f64 = 0.02;

static BUNDLED: LazyLock<Score> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../score.json")).expect("`flushlab accuracy` wrote it")
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub(super) format: u64,
    pub(super) version: String,
    pub(super) seed: u64,
    /// Whether it comes from a few rows, run briefly.
    pub quick: bool,
    pub(super) machines: BTreeSet<String>,
    pub all: Summary,
    pub(super) sets: Vec<SetScore>,
    pub(super) loads: Vec<LoadScore>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SetScore {
    pub name: String,
    #[serde(flatten)]
    pub errors: Summary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LoadScore {
    pub name: String,
    /// A set-up is of this kind if each of these keys has one of its values.
    when: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    pub errors: Summary,
    pub ranges: Vec<Range>,
}

impl LoadScore {
    pub(super) fn new(kind: &LoadKind, ranges: Vec<Range>) -> Self {
        let when = kind.selector.0.iter().map(|(key, values)| {
            (key.name().to_owned(), values.iter().map(ToString::to_string).collect())
        });
        Self { name: kind.name.clone(), when: when.collect(), errors: Summary::default(), ranges }
    }

    pub(super) fn covers<'a>(&self, lookup: &impl Lookup<'a>) -> bool {
        let mut conditions = self.when.iter();
        conditions.all(|(key, values)| lookup(key).is_some_and(|v| values.contains(&v.to_string())))
    }
}

impl Score {
    /// The score of this release's models on the bundled corpus.
    pub fn bundled() -> &'static Self {
        &BUNDLED
    }

    /// # Errors
    /// If the file is no score, or one of a newer format.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let fail = |cause: String| InputError::new(path.display(), cause);
        let foreign = |error| fail(format!("this is not a {SCORE_FILE} of flushlab's: {error}"));
        let text = read_text(path, FILE_BYTES).map_err(|e| fail(format!("cannot read it: {e}")))?;
        let document: serde_json::Value = serde_json::from_str(&text).map_err(foreign)?;
        if let Some(format) = document["format"].as_u64().filter(|&format| format != FORMAT) {
            let error = fail(format!("this is format {format}, and flushlab reads {FORMAT}"));
            return Err(error.with_help("a newer flushlab may read it"));
        }
        serde_json::from_value(document).map_err(foreign)
    }

    pub fn to_json(&self) -> String {
        pretty(self)
    }

    pub fn has_set(&self, name: &str) -> bool {
        self.sets.iter().any(|set| set.name == name)
    }

    /// Each way in which this score is worse than an earlier one: for a set that both have, and in
    /// all if they have the same sets.
    pub fn regressions(&self, earlier: &Self) -> Vec<String> {
        let mut pairs = Vec::new();
        for set in &self.sets {
            let old = earlier.sets.iter().find(|old| old.name == set.name);
            pairs.extend(old.map(|old| (&set.name[..], &set.errors, &old.errors)));
        }
        if pairs.len() == self.sets.len() && pairs.len() == earlier.sets.len() {
            pairs.push(("all sets", &self.all, &earlier.all));
        }
        let mut worse = Vec::new();
        for (name, new, old) in pairs {
            let rows = (new.rows < old.rows)
                .then(|| format!("{} rows are scored, and {} were", new.rows, old.rows));
            let throughput = compare("throughput", new.throughput, old.throughput);
            let all = rows.into_iter().chain(throughput);
            let all = all.chain(compare("ratios", new.ratios, old.ratios));
            worse.extend(all.map(|how| format!("{name}: {how}")));
        }
        worse
    }
}

fn compare(what: &str, new: Option<Spread>, old: Option<Spread>) -> Vec<String> {
    let Some(old) = old else { return Vec::new() };
    let Some(new) = new else { return vec![format!("nothing is scored in {what} any more")] };
    let figures = [("median", new.median, old.median), ("90th percentile", new.p90, old.p90)];
    let worse = figures.into_iter().filter(|(_, new, old)| *new > old * (1.0 + GROWTH) + MARGIN);
    let sentence = |(figure, new, old)| {
        format!(
            "the {figure} of the errors in {what} is {}, and was {}",
            percent(new),
            percent(old)
        )
    };
    worse.map(sentence).collect()
}
