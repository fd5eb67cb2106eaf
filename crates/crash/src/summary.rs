//! What some crashes came to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// More would only repeat each other.
const FAILURES_KEPT: usize = 10;

/// The outcome of one seed or of many.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The seeds, each with a database of its own.
    pub seeds: u64,
    /// The crashes. A seed has no more after its first failure.
    pub crashes: u64,
    /// The recoveries whose rows were checked. One that a crash cuts short is checked with the next.
    pub recoveries_checked: u64,
    /// Commits that the clients were told of.
    pub commits_acknowledged: u64,
    /// Those that were missing from a history that could be read.
    pub commits_lost: u64,
    /// The checked recoveries that lacked any.
    pub recoveries_with_loss: u64,
    /// The longest that a lost commit had been acknowledged before its crash.
    pub oldest_lost_ns: u64,
    /// Databases that could not be recovered, or that no set of whole transactions explains.
    pub databases_corrupted: u64,
    /// Seeds that broke a promise.
    pub failed_seeds: u64,
    /// The first few of those.
    pub failures: Vec<Failure>,
    /// What came of flipped bits. They follow a seed's last check, and count in nothing else.
    pub flipped_bits: FlippedBits,
    /// How often the databases went through each thing that a crash could spoil.
    pub coverage: BTreeMap<String, u64>,
    /// For the main keys, the crashes under each value.
    pub crashes_by: BTreeMap<String, BTreeMap<String, u64>>,
    /// What the I/O paths warn of, such as not being durable at all.
    pub warnings: BTreeSet<String>,
}

/// A broken promise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The seed that replays it.
    pub seed: u64,
    /// The crashes that the seed was to have.
    pub crashes: u64,
    /// How many it had had.
    pub crash: u64,
    /// What was wrong.
    pub cause: String,
    /// Every key that was picked or pinned.
    pub settings: BTreeMap<String, String>,
}

/// The outcomes of a device flipping one bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FlippedBits {
    /// The bit was overwritten, repaired or not in use.
    pub harmless: u64,
    /// The engine found the damage, and would not go on.
    pub refused: u64,
    /// The engine went on with lost commits or wrong rows.
    pub unnoticed: u64,
    /// Those of the unnoticed that met a device with tables while `buffers.checksums` was off. The
    /// others were in the log's last flush.
    pub unnoticed_without_checksums: u64,
}

impl Summary {
    /// Adds the outcome of later seeds.
    pub fn add(&mut self, other: Self) {
        self.seeds += other.seeds;
        self.crashes += other.crashes;
        self.recoveries_checked += other.recoveries_checked;
        self.commits_acknowledged += other.commits_acknowledged;
        self.commits_lost += other.commits_lost;
        self.recoveries_with_loss += other.recoveries_with_loss;
        self.oldest_lost_ns = self.oldest_lost_ns.max(other.oldest_lost_ns);
        self.databases_corrupted += other.databases_corrupted;
        self.failed_seeds += other.failed_seeds;
        self.warnings.extend(other.warnings);
        self.failures.extend(other.failures);
        self.failures.truncate(FAILURES_KEPT);
        self.flipped_bits.harmless += other.flipped_bits.harmless;
        self.flipped_bits.refused += other.flipped_bits.refused;
        self.flipped_bits.unnoticed += other.flipped_bits.unnoticed;
        self.flipped_bits.unnoticed_without_checksums +=
            other.flipped_bits.unnoticed_without_checksums;
        other.coverage.iter().for_each(|(what, &count)| self.cover(what, count));
        for (key, values) in other.crashes_by {
            let sums = self.crashes_by.entry(key).or_default();
            values.into_iter().for_each(|(value, count)| *sums.entry(value).or_default() += count);
        }
    }

    pub(crate) fn cover(&mut self, what: &str, count: u64) {
        *self.coverage.entry(what.to_owned()).or_default() += count;
    }
}
