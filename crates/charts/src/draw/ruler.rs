//! A numeric axis: its range, its round ticks, and where a value falls on it.

use libm::{exp10, log10};

use super::numbers;
use crate::Scale;

/// Maps values to fractions of an axis's length.
#[derive(Clone)]
pub(super) struct Ruler {
    /// The ends; on a logarithmic ruler, their logarithms.
    low: f64,
    high: f64,
    logarithmic: bool,
    pub(super) ticks: Vec<(f64, String)>,
}

/// The lowest and the highest of some values.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Extent {
    pub(super) fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let each = values.into_iter().map(|value| Self { low: value, high: value });
        each.reduce(|a, b| Self { low: a.low.min(b.low), high: a.high.max(b.high) })
    }
}

impl Ruler {
    /// A ruler that ends on ticks, with at most about `steps` steps between them.
    pub(super) fn rounded(extent: Option<Extent>, scale: Scale, steps: usize) -> Self {
        Self::new(extent, scale, steps, true)
    }

    /// As [`Self::rounded`], but ending where the data does.
    pub(super) fn tight(extent: Option<Extent>, scale: Scale, steps: usize) -> Self {
        Self::new(extent, scale, steps, false)
    }

    /// A ruler on which row `n` reaches from `n` to `n + 1`, with its name in the middle.
    pub(super) fn rows(names: Vec<String>) -> Self {
        let high = names.len().max(1) as f64;
        let ticks = names.into_iter().enumerate().map(|(row, name)| (row as f64 + 0.5, name));
        Self { low: 0.0, high, logarithmic: false, ticks: ticks.collect() }
    }

    /// The values at its ends.
    pub(super) fn ends(&self) -> (f64, f64) {
        if self.logarithmic { (exp10(self.low), exp10(self.high)) } else { (self.low, self.high) }
    }

    fn new(extent: Option<Extent>, scale: Scale, steps: usize, rounded: bool) -> Self {
        let Extent { low, high } = extent.unwrap_or(Extent { low: 0.0, high: 0.0 });
        let steps = steps.max(2) as f64;
        match scale {
            Scale::Log if low >= 1e-300 => Self::logarithmic(low, high, steps, rounded),
            Scale::Zoomed => Self::linear(low, high, steps, rounded),
            _ => Self::linear(low.min(0.0), high.max(0.0), steps, rounded),
        }
    }

    fn linear(mut low: f64, mut high: f64, steps: f64, rounded: bool) -> Self {
        let magnitude = low.abs().max(high.abs());
        if magnitude < 1e-290 {
            low = 0.0;
            high = 1.0;
        } else if high - low < magnitude * 1e-9 {
            low -= magnitude / 10.0;
            high += magnitude / 10.0;
        }
        let step = round_step((high - low) / steps);
        if rounded {
            // Shares that add up to 100.01 should not cost a step.
            let slack = 0.02;
            low = (low / step + slack).floor() * step;
            high = (high / step - slack).ceil() * step;
        }
        let values: Vec<_> = multiples(low, high, step).collect();
        let ticks = values.iter().copied().zip(numbers::ticks(&values)).collect();
        Self { low, high, logarithmic: false, ticks }
    }

    fn logarithmic(low: f64, high: f64, steps: f64, rounded: bool) -> Self {
        let (mut low, mut high) = (log10(low), log10(high));
        if high - low < 1e-6 {
            low -= 0.3;
            high += 0.3;
        }
        let stride = ((high - low) / steps).ceil();
        let mantissas: &[f64] =
            if (high - low) * 3.0 <= steps + 1.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let candidates: Vec<f64> = multiples(low - stride, high + stride, stride)
            .flat_map(|decade| mantissas.iter().map(move |&mantissa| decade + log10(mantissa)))
            .collect();
        let within = |low: f64, high: f64| {
            candidates.iter().copied().filter(move |tick| (low - 1e-9..=high + 1e-9).contains(tick))
        };
        if rounded || within(low, high).count() < 2 {
            low = within(f64::MIN, low).next_back().unwrap_or(low);
            high = within(high, f64::MAX).next().unwrap_or(high);
        }
        let values = within(low, high).map(exp10).filter(|value| value.is_normal());
        let ticks = values.map(|value| (value, numbers::brief(value))).collect();
        Self { low, high, logarithmic: true, ticks }
    }

    /// 0 at the low end and 1 at the high end. What lies beyond stops just past the end.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let value = if self.logarithmic { log10(value.max(f64::MIN_POSITIVE)) } else { value };
        ((value - self.low) / (self.high - self.low)).clamp(-0.01, 1.01)
    }

    /// The axis's label, which must own up to a logarithmic scale.
    pub(super) fn label(&self, label: &str) -> String {
        match (self.logarithmic, label) {
            (false, _) => label.to_owned(),
            (true, "") => "log scale".to_owned(),
            (true, _) => format!("{label}, log scale"),
        }
    }
}

/// The smallest of 1, 2 and 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = exp10(log10(least).floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least * 0.99).unwrap_or(10.0)
        * power
}

fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    let (first, last) = ((low / step - 1e-4).ceil() as i64, (high / step + 1e-4).floor() as i64);
    (first..=last).map(move |index| index as f64 * step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, scale: Scale) -> Vec<String> {
        Ruler::rounded(Some(Extent { low, high }), scale, 6)
            .ticks
            .into_iter()
            .map(|tick| tick.1)
            .collect()
    }

    #[test]
    fn ticks_are_round_and_enclose_the_data() {
        assert_eq!(labels(41e3, 73e3, Scale::Linear), ["0", "20k", "40k", "60k", "80k"]);
        assert_eq!(
            labels(0.97, 1.18, Scale::Zoomed),
            ["0.95", "1.00", "1.05", "1.10", "1.15", "1.20"]
        );
        assert_eq!(labels(0.3, 4e3, Scale::Log), ["0.1", "1", "10", "100", "1,000", "10k"]);
    }

    #[test]
    fn a_logarithmic_scale_gives_way_to_a_zero() {
        assert_eq!(labels(0.0, 3.0, Scale::Log), labels(0.0, 3.0, Scale::Linear));
    }
}
