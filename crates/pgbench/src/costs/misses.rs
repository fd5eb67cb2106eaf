//! Real PostgreSQL's cache misses against the size of the cache.
//!
//! The curves come from this crate's `misses.toml`, which `benchmarks/executor/misses.py` measures
//! with cachegrind on one version. They count misses for each instruction, so they serve every version.

use std::sync::LazyLock;

use flushlab_platform::Bytes;

use crate::config::Protocol;

static TABLE: LazyLock<toml::Table> =
    LazyLock::new(|| include_str!("../../misses.toml").parse().expect("it is TOML"));

/// The misses in one instruction of a kind of transaction.
pub(super) struct MissCurve {
    /// Each twice the last.
    sizes: Vec<f64>,
    code: Vec<f64>,
    data: Vec<f64>,
}

impl MissCurve {
    pub(super) fn new(statements: usize, protocol: Protocol) -> Self {
        let script = if statements > 1 { "several_statements" } else { "one_statement" };
        let protocol = match protocol {
            Protocol::Simple => "simple",
            Protocol::Extended => "extended",
            Protocol::Prepared => "prepared",
        };
        let numbers = |list: &toml::Value, unit: f64| {
            let list: Vec<f64> = list.clone().try_into().expect("it is a list of numbers");
            list.into_iter().map(|number| number * unit).collect()
        };
        Self {
            sizes: numbers(&TABLE["sizes_kib"], 1024.0),
            code: numbers(&TABLE[script][protocol]["code"], 0.001),
            data: numbers(&TABLE[script][protocol]["data"], 0.001),
        }
    }

    /// The misses that no size avoids: the tables' lines, and the log's.
    pub(super) fn of_shared_data(&self) -> f64 {
        self.data[self.data.len() - 1]
    }

    /// The misses for the backend's code and its own data in a cache of this size.
    pub(super) fn in_cache(&self, size: Bytes) -> f64 {
        self.code_in_cache(size) + self.own_data_in_cache(size)
    }

    /// Those for its code alone.
    pub(super) fn code_in_cache(&self, size: Bytes) -> f64 {
        self.at(&self.code, size)
    }

    /// The lines of its own data that the backend touches and that a cache of this size keeps.
    pub(super) fn kept_by(&self, size: Bytes) -> f64 {
        self.own_data() - self.own_data_in_cache(size)
    }

    /// The lines of its own data that the backend touches. The smallest cache keeps next to none.
    pub(super) fn own_data(&self) -> f64 {
        self.data[0] - self.of_shared_data()
    }

    /// The misses for its own data alone.
    pub(super) fn own_data_in_cache(&self, size: Bytes) -> f64 {
        (self.at(&self.data, size) - self.of_shared_data()).max(0.0)
    }

    /// Interpolates in the logarithm of the size.
    fn at(&self, curve: &[f64], size: Bytes) -> f64 {
        let place = libm::log2(size.0 as f64 / self.sizes[0]).clamp(0.0, (curve.len() - 1) as f64);
        let (below, above) = (curve[place.floor() as usize], curve[place.ceil() as usize]);
        below + (above - below) * place.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planning_each_statement_needs_a_larger_cache() {
        let [prepared, simple] = [Protocol::Prepared, Protocol::Simple]
            .map(|protocol| MissCurve::new(1, protocol).in_cache(Bytes::kib(180)));
        assert!(simple > 2.0 * prepared, "{simple} against {prepared}");
        assert!(MissCurve::new(7, Protocol::Simple).in_cache(Bytes::mib(64)) < 0.001);
    }
}
