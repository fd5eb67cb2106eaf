//! Which partition takes a key.

use std::cmp::Ordering;
use std::ops::{Bound, Range};
use std::sync::Arc;

use flushlab_schema::Value;

use crate::expr::{compare, mix};

#[derive(Clone, Debug)]
pub struct Partitioning {
    pub column: usize,
    pub(crate) scheme: Scheme,
}

#[derive(Clone, Debug)]
pub(crate) enum Scheme {
    /// The partition of each remainder of the greatest modulus.
    Hash { owners: Arc<[usize]>, partitions: usize },
    /// In ascending order, and without overlap.
    Range(Arc<[KeyRange]>),
}

/// The keys from `from` up to, but without, `to`. `None` is MINVALUE or MAXVALUE.
#[derive(Clone, Debug)]
pub(crate) struct KeyRange {
    pub(crate) from: Option<Value>,
    pub(crate) to: Option<Value>,
}

impl KeyRange {
    pub(crate) fn is_below(&self, key: &Value) -> bool {
        self.to.as_ref().is_some_and(|to| compare(to, key).is_some_and(Ordering::is_le))
    }

    pub(crate) fn is_above(&self, key: &Value) -> bool {
        self.from.as_ref().is_some_and(|from| compare(from, key) == Some(Ordering::Greater))
    }
}

impl Partitioning {
    /// Which of the relation's tables takes a row with this key, counted from its first.
    pub fn route(&self, key: &Value) -> Option<usize> {
        match &self.scheme {
            Scheme::Hash { owners, .. } => Some(owners[(hash(key) % owners.len() as u64) as usize]),
            Scheme::Range(_) if *key == Value::Null => None,
            Scheme::Range(ranges) => {
                let place = ranges.partition_point(|range| range.is_below(key));
                ranges.get(place).is_some_and(|range| !range.is_above(key)).then_some(place)
            }
        }
    }

    /// Those that may hold keys in this range. With hash partitions that is all of them.
    pub fn overlapping(&self, lower: Bound<&Value>, upper: Bound<&Value>) -> Range<usize> {
        let ranges = match &self.scheme {
            Scheme::Hash { partitions, .. } => return 0..*partitions,
            Scheme::Range(ranges) => ranges,
        };
        let start = match lower {
            Bound::Included(key) | Bound::Excluded(key) => {
                ranges.partition_point(|range| range.is_below(key))
            }
            Bound::Unbounded => 0,
        };
        let end = match upper {
            Bound::Included(key) => ranges.partition_point(|range| !range.is_above(key)),
            Bound::Excluded(key) => ranges
                .partition_point(|range| !range.is_above(key) && range.from.as_ref() != Some(key)),
            Bound::Unbounded => ranges.len(),
        };
        start..end.max(start)
    }

    pub(crate) fn is_by_range(&self) -> bool {
        matches!(self.scheme, Scheme::Range(_))
    }
}

/// It spreads keys as evenly as PostgreSQL's hash does, but not to the same partitions.
fn hash(key: &Value) -> u64 {
    match key {
        Value::Text(text) => text.bytes().fold(0, |state, byte| mix(state ^ u64::from(byte))),
        _ => key.as_integer().map_or(0, |integer| mix(integer as u64)),
    }
}
