//! The strategies that one key chooses between, with the keys that they bring.

use std::sync::Arc;

use crate::{Condition, Key, SettingError};

/// Strategies by name, in the order in which they were added.
#[doc(hidden)]
pub struct StrategyTable<T: ?Sized> {
    /// The key that chooses one.
    chooser: &'static str,
    entries: Vec<(String, Vec<Key>, Arc<T>)>,
}

impl<T: ?Sized> StrategyTable<T> {
    pub fn new(chooser: &'static str) -> Self {
        Self { chooser, entries: Vec::new() }
    }

    /// Refuses a name that is taken, and a key that is declared otherwise here or among `others`.
    /// Strategies may share a key.
    pub fn add(
        &mut self,
        name: &str,
        keys: Vec<Key>,
        strategy: Arc<T>,
        others: &[Key],
    ) -> Result<(), SettingError> {
        let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        if self.iter().any(|(known, _)| plain(known) == plain(name)) {
            return Err(SettingError::new(self.chooser, format!("`{name}` is already registered")));
        }
        // `others` may hold this table's own keys, with their conditions added.
        let known = || self.entries.iter().flat_map(|(_, keys, _)| keys).chain(others);
        let clashes = |key: &&Key| {
            known().find(|old| old.name() == key.name()).is_some_and(|old| old != *key)
        };
        if let Some(key) = keys.iter().find(clashes) {
            return Err(SettingError::new(key.name(), "this key is already registered"));
        }
        self.entries.push((name.to_owned(), keys, strategy));
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.entries.iter().map(|(name, _, strategy)| (&name[..], &**strategy))
    }

    pub fn find(&self, name: &str) -> Result<&T, SettingError> {
        self.iter().find(|(known, _)| *known == name).map(|(_, strategy)| strategy).ok_or_else(
            || {
                let names = Vec::from_iter(self.iter().map(|(name, _)| name)).join(", ");
                SettingError::new(self.chooser, format!("`{name}` is not one of {names}"))
            },
        )
    }

    /// The `common` keys, of which the chooser now offers the names, and then the strategies' own.
    /// Each of those applies only where a strategy that declares it is chosen.
    pub fn keys(&self, mut common: Vec<Key>) -> Vec<Key> {
        for key in common.iter_mut().filter(|key| key.name() == self.chooser) {
            *key = key.clone().with_choices(self.iter().map(|(name, _)| name));
        }
        let mut owned: Vec<(&Key, Vec<String>)> = Vec::new();
        for (name, keys, _) in &self.entries {
            for key in keys.iter().filter(|key| common.iter().all(|it| it.name() != key.name())) {
                match owned.iter_mut().find(|(known, _)| *known == key) {
                    Some((_, owners)) => owners.push(name.clone()),
                    None => owned.push((key, vec![name.clone()])),
                }
            }
        }
        let chosen = |owners| Condition::Chooses(self.chooser.to_owned(), owners);
        common.extend(owned.into_iter().map(|(key, owners)| key.clone().only_when(chosen(owners))));
        common
    }
}

impl<T: ?Sized> Clone for StrategyTable<T> {
    fn clone(&self) -> Self {
        Self { chooser: self.chooser, entries: self.entries.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn a_shared_key_applies_under_each_of_its_strategies() {
        let key = |name| Key::new(name, "", (Kind::Bool, false), "on", None);
        let mut table = StrategyTable::new("io");
        for (name, keys) in [("a", vec![key("both")]), ("b", vec![key("both"), key("own")])] {
            table.add(name, keys, Arc::new(()), &table.keys(Vec::new())).unwrap();
        }
        let conditions = table.keys(Vec::new()).into_iter().map(|key| key.condition().to_string());
        assert_eq!(Vec::from_iter(conditions), ["`io` is `a` or `b`", "`io` is `b`"]);
    }
}
