//! Numbers with their units: settings exactly, and results rounded.

use flushlab_measure::statistics::significant;
use flushlab_settings::{Bytes, Nanos, Value};

/// Each unit's size, the largest first.
type Units = [(u64, &'static str)];

const BINARY: &Units =
    &[(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")];
const DECIMAL: &Units =
    &[(1_000_000_000_000, "TB"), (1_000_000_000, "GB"), (1_000_000, "MB"), (1_000, "kB"), (1, "B")];
const TIMES: &Units = &[
    (3_600_000_000_000, "h"),
    (60_000_000_000, "min"),
    (1_000_000_000, "s"),
    (1_000_000, "ms"),
    (1_000, "µs"),
    (1, "ns"),
];

/// A key's value for a label, such as `963 MB`, `1.5 ms`, `21,600` or `on`. It is not rounded, so
/// that different values keep different labels.
pub fn value_in_words(value: &Value) -> String {
    match value {
        Value::Bool(on) => if *on { "on" } else { "off" }.to_owned(),
        Value::Count(count) => grouped(*count),
        Value::Size(Bytes(0)) | Value::Time(Nanos(0)) => "0".to_owned(),
        Value::Size(Bytes(bytes)) => {
            let spellings = [BINARY, DECIMAL].map(|units| in_exact_unit(*bytes, units));
            spellings.into_iter().min_by_key(|text| text.find(' ')).unwrap_or_default()
        }
        Value::Time(Nanos(nanos)) => in_exact_unit(*nanos, TIMES),
        other => other.to_string(),
    }
}

/// In the largest unit that needs at most two decimals.
fn in_exact_unit(amount: u64, units: &Units) -> String {
    let fits = |size: u64| amount >= size && (u128::from(amount) * 100) % u128::from(size) == 0;
    let &(size, unit) = units.iter().find(|(size, _)| fits(*size)).expect("the last unit is 1");
    let decimals = format!(".{:02}", amount % size * 100 / size);
    format!(
        "{}{} {unit}",
        grouped(amount / size),
        decimals.trim_end_matches('0').trim_end_matches('.')
    )
}

/// A result to so many significant digits.
pub(super) fn rounded(number: f64, digits: usize) -> String {
    match significant(number, digits) {
        large if (1e3..1e18).contains(&large.abs()) && large.fract() == 0.0 => {
            format!("{}{}", if large < 0.0 { "-" } else { "" }, grouped(large.abs() as u64))
        }
        other => other.to_string(),
    }
}

/// A result in bytes, in the unit that suits it.
pub(super) fn size(bytes: f64, digits: usize) -> String {
    let unit = DECIMAL.iter().find(|(size, _)| bytes.abs() >= *size as f64);
    let (size, unit) = unit.copied().unwrap_or((1, "B"));
    format!("{} {unit}", rounded(bytes / size as f64, digits))
}

/// A share as a percentage. Below 1% it has a digit less, so that noise does not look precise.
pub(super) fn percentage(share: f64, digits: usize) -> String {
    let percent = share * 100.0;
    let steps = libm::exp10(digits as f64 - 1.0);
    match percent.abs() {
        ..1.0 => rounded((percent * steps).round() / steps, digits),
        100.0.. => rounded(percent, digits.max(3)),
        _ => rounded(percent, digits),
    }
}

/// Four digits need no comma, and a scale of 1000 is written without one.
fn grouped(count: u64) -> String {
    let mut text = count.to_string();
    if text.len() > 4 {
        (1..text.len()).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_exact_in_its_shortest_unit() {
        let sizes = [963_000_000, 1700 << 20, 3 << 29, 4096, 256, 1_234_567];
        assert_eq!(
            sizes.map(|bytes| value_in_words(&Value::Size(Bytes(bytes)))),
            ["963 MB", "1700 MiB", "1.5 GiB", "4 KiB", "256 B", "1,234,567 B"]
        );
        let times = [0, 1001, 4600, 1_500_000, 90_000_000_000, 100_000_000_000];
        assert_eq!(
            times.map(|nanos| value_in_words(&Value::Time(Nanos(nanos)))),
            ["0", "1001 ns", "4.6 µs", "1.5 ms", "1.5 min", "100 s"]
        );
    }

    #[test]
    fn a_result_is_rounded() {
        let shares = [0.1613, 0.0807, 0.006_05, -0.000_15, 2.071];
        assert_eq!(shares.map(|share| percentage(share, 2)), ["16", "8.1", "0.6", "0", "207"]);
        assert_eq!([size(107_265_643_200.0, 3), rounded(123_456.0, 2)], ["107 GB", "120,000"]);
    }
}
