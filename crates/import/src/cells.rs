//! A table's lines, whether psql, a spreadsheet or a mail's author laid them out.

/// In the order in which they are tried. A space stands for any run of white space.
pub(super) const DELIMITERS: [char; 5] = ['|', '\t', ';', ',', ' '];

/// How the lines of one table are divided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub delimiter: char,
    /// Whether bars also stand at both ends, as in Markdown.
    is_framed: bool,
}

impl Layout {
    pub(super) fn new(delimiter: char, header: &str) -> Self {
        let is_framed = delimiter == '|' && header.trim_start().starts_with(['|', '│']);
        Self { delimiter, is_framed }
    }

    /// Whether a line has the delimiter at all.
    pub(super) fn divides(delimiter: char, line: &str) -> bool {
        line.trim().contains(delimiter) || delimiter == '|' && line.contains('│')
    }

    pub(super) fn split(self, line: &str) -> Vec<String> {
        let trimmed = |cell: &str| cell.trim().to_owned();
        match self.delimiter {
            ' ' => line.split_whitespace().map(trimmed).collect(),
            '|' => {
                let cells = line.split(['|', '│']).skip(self.is_framed.into());
                cells.map(|cell| trimmed(cell.trim().trim_matches('"'))).collect()
            }
            delimiter if !line.contains('"') => line.split(delimiter).map(trimmed).collect(),
            delimiter => {
                // The reader takes a quote after a space for text.
                let line = line
                    .trim_matches(' ')
                    .replace(&format!("{delimiter} \""), &format!("{delimiter}\""));
                let mut reader = csv::ReaderBuilder::new();
                reader.has_headers(false).delimiter(delimiter as u8);
                let record = reader.from_reader(line.as_bytes()).into_records().flatten().next();
                record.iter().flatten().map(trimmed).collect()
            }
        }
    }
}

/// Whether a line holds nothing: it is blank, a rule, or psql's count of rows.
pub(super) fn is_filler(line: &str) -> bool {
    let line = line.trim().to_ascii_lowercase();
    let is_count = line.starts_with('(') && (line.ends_with(" rows)") || line.ends_with(" row)"));
    is_count || !line.contains(char::is_alphanumeric)
}

/// Whether a cell names a row that sums up the others.
pub(super) fn is_total(cell: &str) -> bool {
    ["total", "totals", "grand_total", "sum", "average", "mean"].contains(&&plain(cell)[..])
}

/// Whether a cell, where a run's number belongs, names a statistic of the runs.
pub(super) fn is_statistic(cell: &str) -> bool {
    let names = ["avg", "median", "stddev", "stdev", "std", "sd", "cv", "min", "max"];
    is_total(cell) || names.contains(&&plain(cell)[..])
}

/// Whether a heading only numbers a repeat, as `Run 2:` does.
pub(super) fn is_repeat(heading: &str) -> bool {
    let heading = plain(heading);
    let word = heading.trim_end_matches(|c: char| c.is_ascii_digit());
    word.len() < heading.len()
        && ["run", "rep", "repeat", "iteration"].contains(&word.trim_end_matches('_'))
}

/// A heading as a name: `Latency (µs)` is `latency_us`.
pub(super) fn plain(heading: &str) -> String {
    let heading = heading.to_lowercase().replace(['µ', 'μ'], "u").replace('%', " pct ");
    let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// A count, with or without marks between its thousands.
pub(super) fn count(cell: &str) -> Option<u64> {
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
