//! Which rows a statement asks for: a range of an index's keys, or a whole table.

use std::ops::{Bound, RangeInclusive};

use flushlab_schema::Value;

use crate::page::entry::{Key, Position, Tie};
use crate::row::{Datum, Place, Row};
use crate::schema::{IndexDescriptor, TableDescriptor};

pub struct Scan<'s> {
    pub table: &'s TableDescriptor,
    /// Whether the rows must come in the index's order.
    pub is_ordered: bool,
    pub is_backward: bool,
    /// Whether the statement reads only the index's columns.
    pub is_covered: bool,
    pub(crate) index: Option<&'s IndexDescriptor>,
    /// The values of the index's first columns.
    equal: &'s [Value],
    /// Where a range of the next column starts and ends.
    range: Option<Box<[(Key, Tie); 2]>>,
}

impl<'s> Scan<'s> {
    /// The rows whose first columns in the index have the `equal` values, none of which is null.
    #[inline]
    pub fn new(table: &'s TableDescriptor, index: Option<usize>, equal: &'s [Value]) -> Self {
        let index = index.map(|place| &table.indexes[place]);
        Self {
            table,
            is_ordered: false,
            is_backward: false,
            is_covered: false,
            index,
            equal,
            range: None,
        }
    }

    /// Narrows it to a range of the index's next column.
    pub fn restrict(&mut self, lower: Bound<&Value>, upper: Bound<&Value>) {
        let key = |last: Option<&Value>| self.equal.iter().chain(last).cloned().collect();
        let start = match lower {
            Bound::Included(value) => (key(Some(value)), Tie::Before),
            Bound::Excluded(value) => (key(Some(value)), Tie::After),
            Bound::Unbounded => (key(None), Tie::Before),
        };
        let end = match upper {
            Bound::Included(value) => (key(Some(value)), Tie::After),
            Bound::Excluded(value) => (key(Some(value)), Tie::Before),
            // Nulls come last, and lie in no range.
            Bound::Unbounded => (key(Some(&Value::Null)), Tie::Before),
        };
        self.range = Some(Box::new([start, end]));
    }

    #[inline]
    pub(crate) fn start(&self) -> Position<'_> {
        self.edge(0, Tie::Before)
    }

    #[inline]
    pub(crate) fn end(&self) -> Position<'_> {
        self.edge(1, Tie::After)
    }

    #[inline]
    fn edge(&self, side: usize, tie: Tie) -> Position<'_> {
        match &self.range {
            Some(range) => Position { key: &range[side].0, tie: range[side].1 },
            None => Position { key: self.equal, tie },
        }
    }

    /// Whether a row is among those asked for.
    pub(crate) fn covers(&self, row: &Row) -> bool {
        let Some(index) = self.index else { return true };
        let is_beyond = |Position { key, tie }: Position<'_>| {
            let columns = index.definition.columns[..key.len()].iter();
            let own = columns.map(|&column| self.table.format.datum(row, column));
            let order = own.cmp(key.iter().map(Datum::of));
            order.is_gt() || order.is_eq() && tie == Tie::Before
        };
        is_beyond(self.start()) && !is_beyond(self.end())
    }

    /// An integer column and a range of it, outside which no row is asked for.
    #[inline]
    pub(crate) fn quick_test(&self) -> Option<(Place, RangeInclusive<i64>)> {
        let place = self.table.format.place(self.index?.definition.columns[0])?;
        let first = |edge: Position<'_>| edge.key.first().and_then(Value::as_integer);
        Some((
            place,
            first(self.start()).unwrap_or(i64::MIN)..=first(self.end()).unwrap_or(i64::MAX),
        ))
    }
}
