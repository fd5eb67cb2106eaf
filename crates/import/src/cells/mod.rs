//! A table's cells: how lines divide into them, and the names and numbers in them.

mod layout;
mod units;

pub(crate) use layout::{DELIMITERS, Layout};
pub(crate) use units::{Factor, is_figure, is_unit, quantity, without_unit};

const TOTALS: &str = "total totals grand_total sum average mean";
const STATISTICS: &str = "avg median stddev stdev std sd cv min max geomean";
const COMPARISONS: &str = "diff difference delta change ratio speedup gain improvement pct";

/// Whether a line holds nothing: it is blank, a rule, or psql's count of rows.
pub(super) fn is_filler(line: &str) -> bool {
    let line = line.trim().to_ascii_lowercase();
    let is_count = line.starts_with('(') && (line.ends_with(" rows)") || line.ends_with(" row)"));
    is_count || !line.contains(char::is_alphanumeric)
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|own| own == word)
}

/// Whether a cell names a row that sums up the others.
pub(super) fn is_total(cell: &str) -> bool {
    is_among(TOTALS, &plain(cell))
}

/// Whether a label names a total or a statistic of runs, or a comparison between them.
pub(super) fn is_summary(label: &str) -> bool {
    let is_summary_word =
        |word| [TOTALS, STATISTICS, COMPARISONS].iter().any(|all| is_among(all, word));
    let name = plain(label);
    is_summary_word(&name) || name.split('_').all(is_summary_word)
}

/// Whether a column compares others, as `Speedup factor` and `patched/master` do.
pub(super) fn is_comparison(heading: &str, headings: &[String]) -> bool {
    let is_a_heading =
        |part: &str| headings.iter().any(|own| plain(without_unit(own).0) == plain(part));
    let relates =
        |sign| heading.split_once(sign).is_some_and(|(a, b)| is_a_heading(a) && is_a_heading(b));
    let name = plain(heading);
    let ends = [name.split('_').next(), name.rsplit('_').next()];
    let compares = |word| is_among(COMPARISONS, word) || word == "vs";
    // `50% writes` is a name.
    let is_named = ends.into_iter().flatten().any(compares) && !name.contains(char::is_numeric);
    is_named || ["/", "-", " vs"].into_iter().any(relates)
}

/// Whether a heading is that of a time of day.
pub(super) fn is_time(heading: &str) -> bool {
    is_among("time timestamp datetime", &plain(heading))
}

/// Whether a cell stands for no value.
pub(super) fn is_missing(cell: &str) -> bool {
    cell.len() <= 8 && ["", "na", "n_a", "nan", "null"].contains(&&plain(cell)[..])
}

/// Whether a key's name is this one, as [`plain`] spells it.
pub(super) fn is_named(key: &str, plain_name: &str) -> bool {
    key.len() == plain_name.len() && plain(key) == plain_name
}

/// A heading as a name: `Latency (µs)` is `latency_us`.
pub(super) fn plain(heading: &str) -> String {
    let heading = heading.to_lowercase().replace(['µ', 'μ'], "u").replace('%', " pct ");
    let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// A count, with or without marks between its thousands.
pub(super) fn count(cell: &str) -> Option<u64> {
    // A spreadsheet may print it as `1.200E+03`.
    if cell.contains("E+") {
        return count(&cell.parse().ok().filter(|n: &f64| n.fract() == 0.0)?.to_string());
    }
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| cell.strip_suffix(zeros));
    let mut groups = whole.unwrap_or(cell).split([',', '.', ' ', '\'', '’', '_']);
    let mut digits = groups.next()?.to_owned();
    for group in groups {
        digits += Some(group).filter(|group| group.len() == 3 && !digits.starts_with('0'))?;
    }
    // Sums of such counts can't overflow.
    digits.parse().ok().filter(|&count| count < 1 << 40)
}

/// The decimal mark that a figure proves, if it does: `1,234` proves none.
pub(super) fn decimal_mark(cell: &str) -> Option<char> {
    let at = cell.rfind([',', '.'])?;
    let (before, mark, after) = (&cell[..at], char::from(cell.as_bytes()[at]), &cell[at + 1..]);
    if before.contains(mark) {
        return Some(if mark == ',' { '.' } else { ',' });
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let may_group = after.len() == 3
        && (1..=3).contains(&before.len())
        && is_digits(after)
        && is_digits(before)
        && !before.starts_with('0');
    (!may_group).then_some(mark)
}

/// A figure in which the other mark may only stand between thousands.
pub(super) fn figure(cell: &str, decimal: char) -> Option<f64> {
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    let plain = match (count(whole), fraction) {
        (Some(whole), fraction) => format!("{whole}.{fraction}"),
        (None, _) if decimal == ',' && cell.contains('.') => return None,
        (None, _) => cell.replace(decimal, "."),
    };
    plain.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}
