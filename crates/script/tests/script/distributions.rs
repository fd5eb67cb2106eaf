//! Random draws follow their distributions.

use crate::support::{Client, program};

const DRAWS: usize = 20_000;

/// Pearson's test on the ten values from 11 to 20, at a level of 0.1%.
#[track_caller]
fn assert_distributed(expression: &str, weight: impl Fn(f64) -> f64) {
    let program = program("", &format!("\\set x {expression}"));
    let mut client = Client::new(&program);
    let mut counts = [0.0; 10];
    for _ in 0..DRAWS {
        counts[client.run(&program).unwrap()[0].as_integer().unwrap() as usize - 11] += 1.0;
    }
    let weights: Vec<f64> = (0..10).map(|offset| weight(offset.into())).collect();
    let scale = DRAWS as f64 / weights.iter().sum::<f64>();
    let terms = counts
        .iter()
        .zip(weights)
        .map(|(count, weight)| (count - weight * scale).powi(2) / (weight * scale));
    assert!(terms.sum::<f64>() < 27.9, "{expression}: {counts:?}");
}

#[test]
fn uniform() {
    assert_distributed("random(11, 20)", |_| 1.0);
    assert_distributed("random(11 + :client_id, 20)", |_| 1.0);
}

#[test]
fn exponential() {
    assert_distributed("random_exponential(11, 20, 3)", |offset| libm::exp(-0.3 * offset));
}

#[test]
fn gaussian() {
    let below = |offset: f64| libm::erf(2.5 * (offset / 5.0 - 1.0) / std::f64::consts::SQRT_2);
    assert_distributed("random_gaussian(11, 20, 2.5)", |offset| {
        below(offset + 1.0) - below(offset)
    });
}

#[test]
fn zipfian() {
    for exponent in [1.001, 1.5, 3.0] {
        let expression = format!("random_zipfian(11, 20, {exponent})");
        assert_distributed(&expression, |offset| libm::pow(offset + 1.0, -exponent));
    }
}

#[test]
fn a_permutation_keeps_a_uniform_draw_uniform() {
    assert_distributed("11 + permute(random(0, 9), 10)", |_| 1.0);
}
