//! Booleans and numbers with units, by PostgreSQL's rules.

/// Each in bytes, from the largest.
const SIZES: [(&str, f64); 5] = [
    ("TB", (1_u64 << 40) as f64),
    ("GB", (1 << 30) as f64),
    ("MB", (1 << 20) as f64),
    ("kB", 1024.0),
    ("B", 1.0),
];
/// Each in nanoseconds, from the largest.
const TIMES: [(&str, f64); 6] =
    [("d", 86_400e9), ("h", 3_600e9), ("min", 60e9), ("s", 1e9), ("ms", 1e6), ("us", 1e3)];

/// Any prefix will do that only one of the words has.
pub(super) fn boolean(text: &str) -> Result<bool, String> {
    let lower = text.to_ascii_lowercase();
    let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&lower));
    match (starts(["on", "true", "yes", "1"]), starts(["off", "false", "no", "0"])) {
        (is_on, is_off) if is_on != is_off => Ok(is_on),
        _ => Err(format!("`{text}` is neither on nor off")),
    }
}

/// The bytes or nanoseconds in a unit of `pg_settings`, such as `8kB`.
pub(super) fn unit_size(unit: &str) -> Option<f64> {
    let name = unit.trim_start_matches(|c: char| c.is_ascii_digit());
    let multiple = unit[..unit.len() - name.len()].parse().unwrap_or(1.0);
    let (_, size) = SIZES.iter().chain(&TIMES).find(|(known, _)| *known == name)?;
    Some(multiple * size)
}

/// A value in multiples of `unit`, which is empty for a plain number. An integer parameter is
/// rounded to whole units, and its leading `0` or `0x` makes it octal or hexadecimal.
pub(super) fn number(text: &str, unit: &str, is_integer: bool) -> Result<f64, String> {
    let is_hexadecimal = text.starts_with("0x");
    let is_suffix = |c: char| c.is_alphabetic() && !(is_hexadecimal && c.is_ascii_hexdigit());
    let digits = text.trim_end_matches(is_suffix);
    let suffix = &text[digits.len()..];
    let amount = literal(digits.trim_end(), is_integer)
        .ok_or_else(|| format!("`{text}` is not a number"))?;
    let amount = match (suffix, unit_size(unit)) {
        ("", _) => amount,
        (_, None) => return Err(format!("`{text}` has a unit, and this parameter takes none")),
        (_, Some(base)) => with_suffix(amount, suffix, unit.ends_with('B'))? / base,
    };
    Ok(if is_integer { amount.round_ties_even() } else { amount })
}

fn literal(digits: &str, is_integer: bool) -> Option<f64> {
    let in_radix = |digits, radix| Some(u64::from_str_radix(digits, radix).ok()? as f64);
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => in_radix(hexadecimal, 16),
        None if is_integer && digits.starts_with('0') && !digits.contains(['.', 'e', 'E']) => {
            in_radix(digits, 8)
        }
        None => digits.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

/// In bytes or nanoseconds. A fraction is rounded to the next smaller unit.
fn with_suffix(amount: f64, suffix: &str, is_size: bool) -> Result<f64, String> {
    let units = if is_size { &SIZES[..] } else { &TIMES[..] };
    let Some(at) = units.iter().position(|(name, _)| *name == suffix) else {
        let names = Vec::from_iter(units.iter().rev().map(|(name, _)| *name)).join(", ");
        return Err(format!("`{suffix}` is not one of the units {names}, whose case matters"));
    };
    let exact = amount * units[at].1;
    Ok(units.get(at + 1).map_or(exact, |(_, step)| (exact / step).round_ties_even() * step))
}
