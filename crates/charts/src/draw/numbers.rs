//! Numbers as people read them: `60,000`, `1.5M`, `0.25`.

/// A value to three significant figures, as written on a bar: `0.0123`, `987`, `61.2k`.
pub(super) fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    match unit(rounded.abs(), 1e4) {
        Some((size, suffix)) => exact(rounded / size) + suffix,
        None if rounded.abs() >= 1e3 && value.abs() < 1e4 => exact(value.round()),
        None => exact(rounded),
    }
}

/// A value in full, less the noise of binary fractions: `1,048,576`, `0.3`.
pub(super) fn exact(value: f64) -> String {
    let value: f64 = format!("{value:.11e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-5..1e15 => grouped(&value.to_string()),
        _ => format!("{value:e}"),
    }
}

/// The labels of evenly spaced ticks, in one unit and to the same decimal place.
pub(super) fn ticks(values: &[f64]) -> Vec<String> {
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let (size, suffix) = unit(largest, 1e4).unwrap_or((1.0, ""));
    let labels: Vec<_> = values.iter().map(|value| exact(value / size)).collect();
    if labels.iter().any(|label| label.contains('e')) {
        return labels;
    }
    let decimals =
        labels.iter().filter_map(|label| Some(label.split_once('.')?.1.len())).max().unwrap_or(0);
    let label = |value: &f64| match *value == 0.0 {
        true => "0".to_owned(),
        false => grouped(&format!("{:.decimals$}", value / size)) + suffix,
    };
    values.iter().map(label).collect()
}

fn unit(magnitude: f64, from: f64) -> Option<(f64, &'static str)> {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    units.into_iter().find(|&(size, _)| magnitude >= size && (from..1e15).contains(&magnitude))
}

fn grouped(number: &str) -> String {
    let mut text = number.to_owned();
    let first_digit = usize::from(number.starts_with('-'));
    let mut end = number.find('.').unwrap_or(number.len());
    while end > first_digit + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_three_figures() {
        let values = [0.0, 0.012345, -987.4, 1234.5, 61_249.0, 999_999.0, 2.5e20];
        assert_eq!(values.map(brief), ["0", "0.0123", "−987", "1,235", "61.2k", "1M", "2.5e20"]);
    }

    #[test]
    fn ticks_share_a_unit_and_a_decimal_place() {
        assert_eq!(ticks(&[0.0, 5e3, 1e4]), ["0", "5k", "10k"]);
        assert_eq!(ticks(&[0.0, 4e3, 8e3]), ["0", "4,000", "8,000"]);
        assert_eq!(ticks(&[0.95, 1.0, 0.1 + 0.2]), ["0.95", "1.00", "0.30"]);
    }
}
