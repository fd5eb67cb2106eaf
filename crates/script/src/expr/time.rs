//! Literals of timestamps and intervals. The time zone is UTC, so every day has 24 hours.

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// What `now()` gives in the set-up, and so where a run's clock starts: the start of 2025.
pub const START_TIME: i64 = 9132 * DAY;

/// Reads `2025-01-31`, optionally followed by `12:30` or `12:30:00.5`, and by `Z` or `+00`.
pub(super) fn parse_timestamp(text: &str) -> Option<i64> {
    let text =
        ["Z", "+00", "+00:00"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(text);
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    let [year, month, day] = date.split('-').collect::<Vec<_>>()[..] else { return None };
    let year = digits(year).filter(|year| (1000..=9999).contains(year))?;
    let days = days_since_2000(year, digits(month)?, digits(day)?)?;
    Some(days * DAY + time_of_day(time)?)
}

pub(super) fn print_timestamp(timestamp: i64) -> String {
    let days = timestamp.div_euclid(DAY);
    let time = timestamp.rem_euclid(DAY);
    let start = |year, month| days_since_2000(year, month, 1).unwrap_or(i64::MAX);
    let mut year = 2000 + days.div_euclid(365).max(0);
    while start(year, 1) > days {
        year -= 1;
    }
    let month = (1..=12).rev().find(|&month| start(year, month) <= days).unwrap_or(1);
    let day = days - start(year, month) + 1;
    let seconds = format!("{:02}.{:06}", time % MINUTE / SECOND, time % SECOND);
    let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
    format!(
        "{year}-{month:02}-{day:02} {:02}:{:02}:{seconds}+00",
        time / HOUR,
        time % HOUR / MINUTE
    )
}

/// Reads quantities with units, such as `1 day 2.5 hours`. Months and years have no fixed length.
pub(super) fn parse_interval(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let mut rest = text.as_str();
    let mut total: i64 = 0;
    loop {
        let (quantity, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic())?);
        let end = tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len());
        let unit = match &tail[..end] {
            "us" | "microsecond" | "microseconds" => 1,
            "ms" | "millisecond" | "milliseconds" => 1000,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            _ => return None,
        };
        let microseconds = quantity.trim().parse::<f64>().ok()? * unit as f64;
        let microseconds = (microseconds.abs() < 1e18).then_some(microseconds.round() as i64)?;
        total = total.checked_add(microseconds)?;
        rest = &tail[end..];
        if rest.is_empty() {
            return Some(total);
        }
    }
}

fn digits(text: &str) -> Option<i64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn time_of_day(text: &str) -> Option<i64> {
    let (hours, minutes, seconds) = match text.split(':').collect::<Vec<_>>()[..] {
        [hours, minutes] => (hours, minutes, "0"),
        [hours, minutes, seconds] => (hours, minutes, seconds),
        _ => return None,
    };
    let (seconds, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    let below = |text: &str, bound: i64| digits(text).filter(|&number| number < bound);
    let microseconds = (fraction.len() <= 6).then(|| digits(&format!("{fraction:0<6}")))??;
    let whole = below(hours, 24)? * HOUR + below(minutes, 60)? * MINUTE;
    Some(whole + below(seconds, 60)? * SECOND + microseconds)
}

fn days_since_2000(year: i64, month: i64, day: i64) -> Option<i64> {
    let before = |year: i64| 365 * year + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
    let february = 28 + before(year + 1) - before(year) - 365;
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let month = usize::try_from(month - 1).ok()?;
    (1..=*lengths.get(month)?)
        .contains(&day)
        .then(|| before(year) - before(2000) + lengths[..month].iter().sum::<i64>() + day - 1)
}
