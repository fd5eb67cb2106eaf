//! A relation while the set-up is still changing it.

use flushlab_schema::{Fill, Rows, Sequence, Table};

use super::fills::{Batch, merge};
use super::partitions::{Partition, PartitionKey};
use crate::catalog::{Catalog, ColumnDefault};
use crate::error::Result;
use crate::{Cell, Expr, Relation};

pub(super) struct Draft {
    /// Its rows are not filled in yet. Partitions take their columns and indexes from it.
    pub(super) table: Table,
    /// Sequences are numbered within the draft.
    pub(super) defaults: Vec<ColumnDefault>,
    pub(super) sequences: Vec<Sequence>,
    pub(super) batches: Vec<Batch>,
    /// For each index that the set-up has created, how many rows were there before it.
    pub(super) rows_before_index: Vec<Option<u64>>,
    pub(super) has_primary_key: bool,
    pub(super) key: Option<PartitionKey>,
    pub(super) partitions: Vec<Partition>,
    pub(super) is_given: bool,
    pub(super) line: u32,
}

impl Draft {
    pub(super) fn new(table: Table, line: u32) -> Self {
        let default = ColumnDefault { cell: Cell::Value(Expr::NULL), is_forced: false };
        Self {
            defaults: vec![default; table.columns.len()],
            sequences: Vec::new(),
            batches: Vec::new(),
            rows_before_index: vec![None; table.indexes.len()],
            has_primary_key: table.indexes.iter().any(|index| index.is_unique),
            key: None,
            partitions: Vec::new(),
            is_given: false,
            line,
            table,
        }
    }

    pub(super) fn given(table: &Table) -> Self {
        let mut draft = Self { is_given: true, ..Self::new(table.clone(), 1) };
        if table.rows.count > 0 {
            let fills = table.rows.fills.clone();
            draft.batches.push(Batch { start: 0, count: table.rows.count, fills });
        }
        draft
    }

    pub(super) fn row_count(&self) -> u64 {
        self.batches.last().map_or(0, |batch| batch.start + batch.count)
    }

    pub(super) fn table_count(&self) -> usize {
        1 + self.partitions.len()
    }

    pub(super) fn finish(mut self, catalog: &mut Catalog) -> Result<()> {
        let count = self.row_count();
        if count > 0 {
            let columns = 0..self.table.columns.len();
            let fills: Vec<Fill> = columns.map(|column| merge(&self.batches, column)).collect();
            self.table.rows = Rows { count, fills, filter: self.table.rows.filter.take() };
        }
        for (index, before) in self.table.indexes.iter_mut().zip(&self.rows_before_index) {
            if let Some(before) = *before {
                // An index that was created between two loads is taken to be like most of its rows.
                index.precedes_rows = before == 0 || before < count - before;
            }
        }
        let partitioning = self.partitioning()?;
        let name = self.table.name.clone();
        let first = catalog.tables.len();
        match &partitioning {
            Some(partitioning) => catalog.tables.extend(self.partition_tables(partitioning)),
            None => catalog.tables.push(self.table),
        }
        catalog.relations.push(Relation {
            name,
            tables: first..catalog.tables.len(),
            partitioning,
        });
        for default in &mut self.defaults {
            if let Cell::Next(sequence) = &mut default.cell {
                *sequence += catalog.sequences.len();
            }
        }
        catalog.defaults.push(self.defaults);
        catalog.sequences.extend(self.sequences);
        catalog.given += usize::from(self.is_given);
        Ok(())
    }
}
