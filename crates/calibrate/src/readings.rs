//! What the probes read, round by round.

use std::collections::BTreeMap;

use crate::Timing;
use crate::probes::syncs;

/// Rounds that differ by more than this describe no one machine.
const STEADY_RATIO: f64 = 1.5;

/// One figure that a probe reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reading {
    /// The nanoseconds of this.
    Time(&'static str),
    /// A size or a ratio.
    Number(&'static str),
}

impl Reading {
    pub(crate) fn name(self) -> &'static str {
        let (Self::Time(name) | Self::Number(name)) = self;
        name
    }
}

/// What a host cannot show, such as a second socket, is absent.
pub(crate) type Readings = BTreeMap<Reading, f64>;

#[derive(Debug, Default)]
pub(crate) struct Rounds {
    count: usize,
    /// Each in ascending order.
    values: BTreeMap<Reading, Vec<f64>>,
}

impl Rounds {
    pub(crate) fn add(&mut self, readings: Readings) {
        self.count += 1;
        for (reading, value) in readings.into_iter().filter(|(_, value)| value.is_finite()) {
            let values = self.values.entry(reading).or_default();
            values.insert(values.partition_point(|&other| other < value), value);
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Means, since throughput follows the mean; trimmed, since one round may have met a stall.
    pub(crate) fn typical(&self) -> Readings {
        self.values.iter().map(|(&reading, values)| (reading, mean(trimmed(values)))).collect()
    }

    pub(crate) fn timings(&self, simulated: &Readings) -> Vec<Timing> {
        let times = self.values.iter().filter(|(reading, _)| matches!(reading, Reading::Time(_)));
        let timing = |(reading, values): (&Reading, &Vec<f64>)| Timing {
            name: reading.name(),
            nanos: mean(trimmed(values)),
            lowest_nanos: values[0],
            highest_nanos: values[values.len() - 1],
            simulated_nanos: simulated.get(reading).copied().filter(|nanos| nanos.is_finite()),
        };
        times.map(timing).collect()
    }

    /// A warning, if the figure that matters most would not hold still.
    pub(crate) fn unsteadiness(&self) -> Option<String> {
        let values = trimmed(self.values.get(&syncs::OVERWRITE)?);
        let (low, high) = (values.first()? / 1e3, values.last()? / 1e3);
        (high > low * STEADY_RATIO).then(|| {
            format!(
                "A durable write took from {low:.0} to {high:.0} µs in different rounds, and the file \
                 holds the mean. Stop whatever else uses the device, and calibrate again."
            )
        })
    }
}

fn trimmed(sorted: &[f64]) -> &[f64] {
    &sorted[sorted.len() / 8..sorted.len() - sorted.len() / 8]
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The value that this share of `values` lies below.
pub(crate) fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds(micros: [f64; 8]) -> Rounds {
        let mut rounds = Rounds::default();
        micros.into_iter().for_each(|time| rounds.add([(syncs::OVERWRITE, time * 1e3)].into()));
        rounds
    }

    #[test]
    fn one_stalled_round_neither_counts_nor_alarms() {
        let rounds = rounds([100.0, 100.0, 9000.0, 100.0, 100.0, 100.0, 100.0, 100.0]);
        assert_eq!(rounds.typical()[&syncs::OVERWRITE], 100e3);
        assert_eq!(rounds.unsteadiness(), None);
    }

    #[test]
    fn a_device_that_changes_speed_is_a_warning() {
        let rounds = rounds([100.0, 100.0, 100.0, 100.0, 300.0, 300.0, 300.0, 300.0]);
        assert!(rounds.unsteadiness().unwrap().contains("from 100 to 300 µs"));
    }
}
