//! Keys, values and findings as a reader would say them.

mod claims;
mod keys;
mod numbers;
mod remarks;

pub(crate) use claims::Finding;
use flushlab_experiment::Dimension;
use flushlab_settings::Value;
pub use keys::key_in_words;
pub(crate) use keys::{noun, setting};
pub use numbers::value_in_words;
pub(crate) use remarks::{doubt, prose};

/// `a`, `a and b`, or `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

/// `1 point` or `2 points`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The points that a selector's conditions choose, such as `mmap, scale 1000, 54 clients`.
/// `label` gives that of a variant, a case or an ablation.
pub(crate) fn selection(
    conditions: &[(Dimension, Vec<Value>)],
    label: impl Fn(&Dimension, &str) -> String,
) -> String {
    let condition = |(dimension, values): &(Dimension, Vec<Value>)| {
        let either = |word: &dyn Fn(&Value) -> String| Vec::from_iter(values.iter().map(word));
        match dimension {
            Dimension::Key(key) => setting(key, &either(&value_in_words).join(" or ")),
            _ => either(&|name| label(dimension, &name.to_string())).join(" or "),
        }
    };
    let conditions = Vec::from_iter(conditions.iter().map(condition));
    conditions.join(if conditions.iter().any(|it| it.contains(", ")) { " / " } else { ", " })
}
