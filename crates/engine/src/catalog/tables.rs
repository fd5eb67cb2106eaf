//! The catalog's tables: the scripts' own, and then `workload.relations` more.

use std::ops::Range;

use flushlab_cache::{Catalog, Shape, TableId};

use super::config::Usage;
use super::{Query, Verb};

#[derive(Clone, Debug)]
pub(crate) struct Tables {
    /// Those that the scripts name. Each takes one id, and its partitions the next.
    named: Vec<Shape>,
    /// The indexes of each of those ids.
    named_indexes: Vec<u16>,
    /// The further tables, without their parents.
    pub(super) count: u32,
    pub(super) shape: Shape,
    pub(super) per_parent: u32,
    indexes: u32,
    skew: f64,
}

impl Tables {
    pub(super) fn new(named: Vec<Shape>, usage: &Usage, has_further: bool) -> Self {
        let of_ids =
            |shape: &Shape| std::iter::repeat_n(shape.indexes, 1 + shape.partitions as usize);
        Self {
            named_indexes: named.iter().flat_map(of_ids).collect(),
            named,
            count: if has_further { usage.relations } else { 0 },
            shape: Shape::new(usage.columns as u16, usage.indexes as u16),
            per_parent: usage.partitions,
            indexes: usage.indexes,
            skew: usage.skew,
        }
    }

    /// The id of the first of the further tables.
    pub(super) fn first_further(&self) -> u32 {
        self.named_indexes.len() as u32
    }

    pub(super) fn create(&self) -> Catalog {
        let mut catalog = Catalog::default();
        for &shape in &self.named {
            catalog.create_table(shape);
        }
        for first in (0..self.count).step_by(self.per_parent.max(1) as usize) {
            catalog.create_table(self.shape.partitioned(self.per_parent.min(self.count - first)));
        }
        catalog
    }

    pub(super) fn indexes_of(&self, table: TableId) -> u32 {
        self.named_indexes.get(table.0 as usize).map_or(self.indexes, |&indexes| indexes.into())
    }

    /// The ids of a parent's partitions, which follow its own.
    pub(super) fn children_of(&self, parent: TableId) -> Range<u32> {
        let earlier = (parent.0 - self.first_further()) / (self.per_parent + 1) * self.per_parent;
        parent.0 + 1..parent.0 + 1 + self.per_parent.min(self.count - earlier)
    }

    /// A query of the `number`th of the further tables.
    pub(super) fn query(&self, number: u32) -> Query {
        let first = self.first_further();
        let (table, parent) = match number.checked_div(self.per_parent) {
            None => (first + number, None),
            Some(family) => {
                (first + number + family + 1, Some(first + family * (self.per_parent + 1)))
            }
        };
        Query { verb: Verb::Select, table: TableId(table), parent: parent.map(TableId) }
    }

    /// Turns a number from 0 up to 1 into a query, by a continuous power law that is rounded down.
    pub(crate) fn draw(&self, uniform: f64) -> Query {
        let (end, power) = (f64::from(self.count) + 1.0, 1.0 - self.skew);
        let rank = if power.abs() < 1e-6 {
            libm::pow(end, uniform)
        } else {
            libm::pow(1.0 + uniform * (libm::pow(end, power) - 1.0), 1.0 / power)
        };
        self.query((rank as u32).clamp(1, self.count) - 1)
    }
}
