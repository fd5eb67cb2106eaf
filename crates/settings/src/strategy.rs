//! The keys that strategies bring with them.

use crate::{Condition, Key};

/// The own keys of the strategies that the key `chooser` chooses between, given by name. Each then
/// applies only where a strategy that declares it is chosen. Strategies may share a key.
pub fn strategy_keys<'a>(
    chooser: &str,
    strategies: impl IntoIterator<Item = (&'a str, Vec<Key>)>,
) -> Vec<Key> {
    let mut owned: Vec<(Key, Vec<String>)> = Vec::new();
    for (name, keys) in strategies {
        for key in keys {
            match owned.iter_mut().find(|(known, _)| *known == key) {
                Some((_, owners)) => owners.push(name.to_owned()),
                None => owned.push((key, vec![name.to_owned()])),
            }
        }
    }
    let chosen = |owners| Condition::Chooses(chooser.to_owned(), owners);
    owned.into_iter().map(|(key, owners)| key.only_when(chosen(owners))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn a_shared_key_applies_under_each_of_its_strategies() {
        let key = |name| Key::new(name, "", (Kind::Bool, false), "on", None);
        let strategies =
            [("a", vec![key("both")]), ("b", vec![key("both"), key("own")]), ("c", vec![])];
        let keys = strategy_keys("io", strategies);
        let conditions = Vec::from_iter(keys.iter().map(|key| key.condition().to_string()));
        assert_eq!(conditions, ["`io` is `a` or `b`", "`io` is `b`"]);
    }
}
