//! Figures with their units, as people write them in cells.

use super::{figure, plain};

const TIMES: [(&str, i32); 4] = [
    ("ns nsec nanoseconds", -2),
    ("us usec usecs microseconds", -1),
    ("ms msec msecs milliseconds", 0),
    ("s sec secs seconds", 1),
];
/// As [`plain`] spells them, so `/s` is `s`.
const RATES: &str =
    "tps s 1_s sec tx_s txn_s txns_s trx_s tx_sec txn_sec transactions_s per_second";
const AMOUNTS: &str = "b bytes count n";

/// A power of 1,000. Dividing by it, and not multiplying by its inverse, keeps figures as written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Factor(i32);

impl Factor {
    pub(crate) const ONE: Self = Self(0);

    /// What turns a figure in this unit into the metric's own unit.
    pub(crate) fn of(unit: &str, metric: &str) -> Option<Self> {
        let unit = plain(unit);
        let is_among = |units: &str, unit: &str| units.split(' ').any(|own| own == unit);
        let time = TIMES.iter().find(|(names, _)| is_among(names, &unit)).map(|(_, power)| *power);
        let own = if metric.starts_with("tps") { RATES } else { AMOUNTS };
        let thousands = unit.strip_prefix('k').map(|rest| rest.trim_start_matches('_'));
        match thousands {
            _ if metric.ends_with("_ms") => time.map(Self),
            _ if metric == "time_s" => time.map(|power| Self(power - 1)),
            _ if is_among(own, &unit) => Some(Self::ONE),
            // `kB` may be 1,000 bytes or 1,024.
            Some(rest) if rest.is_empty() || own == RATES && is_among(own, rest) => Some(Self(1)),
            _ => None,
        }
    }

    pub(crate) fn apply(self, figure: f64) -> f64 {
        let power = f64::from(1000_u32.pow(self.0.unsigned_abs()));
        if self.0 < 0 { figure / power } else { figure * power }
    }
}

pub(crate) fn is_unit(text: &str) -> bool {
    ["tps", "_ms", ""].iter().any(|metric| Factor::of(text, metric).is_some())
}

/// The name and the unit of a heading such as `patched (ms)` or `master tps`.
pub(crate) fn without_unit(heading: &str) -> (&str, &str) {
    let is_bracketed = heading.ends_with([')', ']']);
    let marks: &[char] = if is_bracketed { &['(', '['] } else { &[' ', '_'] };
    // `plan k` and `delay 100 us` are names.
    let has_unit = |(name, unit): &(&str, &str)| {
        let is_known = ["tps", "_ms"].iter().any(|metric| Factor::of(unit, metric).is_some());
        let is_of_a_figure = !is_bracketed && name.rsplit(marks).next().is_some_and(is_figure);
        is_known && unit.len() > 1 && !name.trim().is_empty() && !is_of_a_figure
    };
    let parts = heading.rsplit_once(marks).filter(has_unit);
    parts.map_or((heading, ""), |(name, unit)| (name.trim(), unit))
}

/// The number and the unit of `~2.5 ms`, `950 ± 12` or `1,210 (+5%)`.
pub(crate) fn quantity(cell: &str) -> (&str, &str) {
    let is_comparison = |(_, note): &(&str, &str)| {
        note.contains(['%', '±', '+', 'x', '×']) && note.contains(|c: char| c.is_ascii_digit())
    };
    let cell = cell.split_once('(').filter(is_comparison).map_or(cell, |(figure, _)| figure);
    // Footnotes' marks, arrows and emoji.
    let is_mark = |c: char| "* ".contains(c) || c >= '†' && !c.is_alphanumeric();
    let cell = cell.trim_start_matches(['~', '≈']).trim_end_matches(is_mark);
    let (own, spread) = cell.split_once('±').or(cell.split_once("+/-")).unwrap_or((cell, ""));
    let (number, unit) = number_and_unit(own);
    (number, if unit.is_empty() { number_and_unit(spread).1 } else { unit })
}

fn number_and_unit(text: &str) -> (&str, &str) {
    let number = text.trim_end().trim_end_matches(|c: char| c.is_alphabetic() || "/ ".contains(c));
    (number.trim_matches([' ', '_', '*']), text[number.len()..].trim())
}

/// Whether a cell is a number, with either decimal mark and perhaps a unit.
pub(crate) fn is_figure(cell: &str) -> bool {
    let (number, unit) = quantity(cell);
    cell != "1/s"
        && ['.', ','].iter().any(|&mark| figure(number, mark).is_some())
        && (unit.is_empty() || is_unit(unit))
}
