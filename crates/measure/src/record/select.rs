//! Choosing among a record's points, and naming them.

use std::collections::BTreeSet;

use flushlab_settings::Value;

use super::{Record, RecordedPoint};
use crate::error::{InputError, same_name};

/// One `--only KEY=VALUE[,VALUE…]`.
pub struct Only<'a> {
    flag: &'a str,
    name: &'a str,
    values: &'a str,
}

impl<'a> Only<'a> {
    pub fn parse(flag: &'a str) -> Result<Self, InputError> {
        let parts = flag.split_once('=').filter(|(_, values)| !values.trim().is_empty());
        let (name, values) =
            parts.ok_or_else(|| InputError::new(format!("--only {flag}"), "expected KEY=VALUE"))?;
        Ok(Self { flag, name, values })
    }

    /// Drops the points that it does not select. A record that lacks the key keeps all of them.
    pub fn apply(&self, records: &mut [&mut Record]) -> Result<(), InputError> {
        let fail = |cause| InputError::new(format!("--only {}", self.flag), cause);
        let known: Vec<_> = records.iter().flat_map(|record| record.dimensions()).collect();
        let Some(name) = known.iter().find(|name| same_name(name, self.name)) else {
            let error = fail(format!("the results have no `{}`", self.name.trim()));
            return Err(error.suggesting(self.name, &known));
        };
        for record in records.iter_mut().filter(|record| record.dimensions().contains(name)) {
            let points = std::mem::take(&mut record.points).into_iter();
            let (kept, dropped): (Vec<_>, Vec<_>) = points
                .partition(|point| record.along(point, name).is_some_and(|v| self.allows(&v)));
            if kept.is_empty() {
                let values = dropped.iter().filter_map(|point| record.along(point, name));
                let values = BTreeSet::from_iter(values.map(|v| v.to_string()));
                let error = fail(format!("no point of `{}` is left", record.name));
                return Err(error.suggesting(self.values, values));
            }
            record.points = kept;
        }
        Ok(())
    }

    fn allows(&self, value: &Value) -> bool {
        let unspaced = |text: &str| text.replace(' ', "");
        let is_meant = |written: &str| match value {
            Value::Size(size) => written.parse().ok() == Some(*size),
            Value::Time(time) => written.parse().ok() == Some(*time),
            Value::Number(number) => written.parse().ok() == Some(*number),
            Value::Bool(on) if same_name(written, if *on { "on" } else { "off" }) => true,
            Value::List(_) => unspaced(self.values).contains(&unspaced(&value.to_string())),
            Value::Files(files) if files.len() != 1 => {
                unspaced(self.values).contains(&unspaced(&value.to_string()))
            }
            _ => same_name(written, &value.to_string()),
        };
        self.values.split(',').chain([self.values]).map(str::trim).any(is_meant)
    }
}

impl Record {
    /// Everything that a point can be chosen by.
    fn dimensions(&self) -> Vec<String> {
        let own = self.points.iter().flat_map(|point| point.settings.keys());
        let keys = BTreeSet::from_iter(own.chain(self.settings.keys()));
        let case = self.points.iter().any(|point| !point.case.is_empty()).then_some("case");
        let names = ["variant"].into_iter().chain(case).chain(keys.into_iter().map(|key| &key[..]));
        names.map(str::to_owned).collect()
    }

    /// A point's `variant`, its `case`, or its value of a key.
    pub fn along(&self, point: &RecordedPoint, name: &str) -> Option<Value> {
        match name {
            "variant" => Some(Value::Text(point.variant.clone())),
            "case" => (!point.case.is_empty()).then(|| Value::Text(point.case.clone())),
            key => self.setting(point, key).cloned(),
        }
    }

    /// The case and the axes, as far as the points differ in them.
    pub fn swept(&self) -> Vec<&str> {
        let mut names =
            Vec::from_iter(["case"].into_iter().chain(self.axes.iter().map(|a| &a[..])));
        names.retain(|name| {
            let mut values = self.points.iter().map(|point| self.along(point, name));
            values.next().is_some_and(|first| values.any(|value| value != first))
        });
        names
    }

    /// Where a point is along `names`, in the words of `--only`.
    pub fn place(&self, point: &RecordedPoint, names: &[&str]) -> String {
        let word = |name: &&str| Some(format!("{name}={}", self.along(point, name)?));
        Vec::from_iter(names.iter().filter_map(word)).join(" ")
    }

    /// The keys that two points both have, with different values.
    pub fn differences<'a>(
        &'a self,
        point: &'a RecordedPoint,
        (other, theirs): (&'a Self, &'a RecordedPoint),
    ) -> Vec<(&'a str, &'a Value, &'a Value)> {
        let keys = BTreeSet::from_iter(point.settings.keys().chain(self.settings.keys()));
        let both = |key: &'a String| {
            Some((&key[..], self.setting(point, key)?, other.setting(theirs, key)?))
        };
        let both = keys.into_iter().filter_map(both);
        both.filter(|(_, one, other)| {
            one.to_string() != other.to_string() || one.as_files() != other.as_files()
        })
        .collect()
    }
}
