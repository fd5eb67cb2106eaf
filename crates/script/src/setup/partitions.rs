//! PARTITION BY and PARTITION OF.

use std::cmp::Ordering;

use flushlab_schema::{Column, Index, Rows, Table, VacuumOptions, Value};
use sqlparser::parser::Parser;

use super::draft::Draft;
use super::options::table_options;
use super::routing::split_rows;
use super::{Setup, fixed_value};
use crate::Partitioning;
use crate::catalog::find_column;
use crate::error::{Result, mistake, over_limit, unsupported};
use crate::expr::compare;
use crate::limits::MOST_TABLES;
use crate::partitioning::{KeyRange, Scheme};
use crate::sql::{Reader, assign};

#[derive(Clone, Copy)]
pub(super) struct PartitionKey {
    pub(super) column: usize,
    is_hashed: bool,
}

pub(super) struct Partition {
    pub(super) name: String,
    bounds: Bounds,
    fill_factor: u8,
    is_logged: bool,
    vacuum: VacuumOptions,
}

enum Bounds {
    Hash { modulus: usize, remainder: usize },
    Range(KeyRange),
}

impl Setup<'_> {
    pub(super) fn create_partition(
        &mut self,
        reader: &mut Reader,
        name: String,
        is_logged: bool,
    ) -> Result<()> {
        let parent = reader.table_name()?;
        let place = self.find(&parent)?;
        let draft = &self.drafts[place];
        let key =
            draft.key.ok_or_else(|| mistake(format_args!("`{parent}` is not partitioned")))?;
        if draft.row_count() > 0 {
            return Err(unsupported("a partition that is added after rows are loaded"));
        }
        if reader.accept("default") {
            return Err(unsupported("a default partition"));
        }
        reader.expect("for values")?;
        let column = draft.table.columns[key.column].clone();
        let bounds = if key.is_hashed && reader.accept("with") {
            hash_bounds(reader)?
        } else if !key.is_hashed && reader.accept("from") {
            self.range_bounds(reader, &column)?
        } else {
            return Err(mistake(format_args!(
                "these bounds do not suit the partitioning of `{parent}`"
            )));
        };
        let mut partition = Partition {
            name,
            bounds,
            fill_factor: 100,
            is_logged,
            vacuum: VacuumOptions::default(),
        };
        if reader.accept("with") {
            table_options(reader, &mut partition.fill_factor, &mut partition.vacuum)?;
        }
        let partitions = &mut self.drafts[place].partitions;
        if let Some(other) =
            partitions.iter().find(|it| it.bounds.conflicts_with(&partition.bounds))
        {
            return Err(mistake(format_args!(
                "these bounds conflict with those of `{}`",
                other.name
            )));
        }
        let place = partitions.partition_point(|it| it.bounds.precedes(&partition.bounds));
        partitions.insert(place, partition);
        Ok(())
    }

    fn range_bounds(&mut self, reader: &mut Reader, column: &Column) -> Result<Bounds> {
        let empty = || mistake("the partition's range is empty");
        let mut bound = |reader: &mut Reader, open: &str| {
            reader.expect("(")?;
            let value = if reader.accept(open) {
                None
            } else if reader.is_at("minvalue") || reader.is_at("maxvalue") {
                return Err(empty());
            } else {
                Some(fixed_value(&assign(self.operand(reader)?, column)?)?)
            };
            if value == Some(Value::Null) {
                return Err(mistake("a partition's bound can't be null"));
            }
            reader.expect(")").map(|()| value)
        };
        let from = bound(reader, "minvalue")?;
        reader.expect("to")?;
        let range = KeyRange { from, to: bound(reader, "maxvalue")? };
        if is_before(&range, &range) { Err(empty()) } else { Ok(Bounds::Range(range)) }
    }
}

fn hash_bounds(reader: &mut Reader) -> Result<Bounds> {
    let mut settings =
        reader.list(|reader| Ok((reader.name()?, reader.parse(Parser::parse_literal_uint)?)))?;
    settings.sort();
    let settings: Vec<_> =
        settings.iter().map(|(name, number)| (name.as_str(), *number as usize)).collect();
    match settings[..] {
        [("modulus", modulus), _] if modulus > MOST_TABLES => {
            Err(over_limit(MOST_TABLES, "tables and partitions"))
        }
        [("modulus", modulus), ("remainder", remainder)] if remainder < modulus => {
            Ok(Bounds::Hash { modulus, remainder })
        }
        _ => Err(mistake("a hash partition needs a MODULUS, and a REMAINDER below it")),
    }
}

fn is_before(left: &KeyRange, right: &KeyRange) -> bool {
    let ends = left.to.as_ref().zip(right.from.as_ref());
    ends.is_some_and(|(to, from)| compare(to, from).is_some_and(Ordering::is_le))
}

impl Bounds {
    fn conflicts_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range(left), Self::Range(right)) => {
                !is_before(left, right) && !is_before(right, left)
            }
            (
                &Self::Hash { modulus, remainder },
                &Self::Hash { modulus: other, remainder: other_remainder },
            ) => {
                let least = modulus.min(other);
                !modulus.max(other).is_multiple_of(least)
                    || remainder % least == other_remainder % least
            }
            _ => true,
        }
    }

    /// Hash partitions stay in the order of their creation.
    fn precedes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range(left), Self::Range(right)) => is_before(left, right),
            _ => true,
        }
    }
}

impl Draft {
    pub(super) fn partition_by(&mut self, reader: &mut Reader) -> Result<()> {
        let is_hashed = reader.accept("hash");
        if !is_hashed && !reader.accept("range") {
            return Err(unsupported("partitions other than by hash or by range"));
        }
        let [name] = &reader.list(Reader::name)?[..] else {
            return Err(unsupported("partitions by more than one column"));
        };
        self.key =
            Some(PartitionKey { column: find_column(&self.table.columns, name)?, is_hashed });
        Ok(())
    }

    pub(super) fn partitioning(&self) -> Result<Option<Partitioning>> {
        let Some(PartitionKey { column, is_hashed }) = self.key else { return Ok(None) };
        if self.partitions.is_empty() {
            return Err(mistake(format_args!("`{}` has no partitions", self.table.name)));
        }
        let mut ranges = Vec::new();
        let mut classes = Vec::new();
        for partition in &self.partitions {
            match partition.bounds {
                Bounds::Range(ref range) => ranges.push(range.clone()),
                Bounds::Hash { modulus, remainder } => classes.push((modulus, remainder)),
            }
        }
        if !is_hashed {
            return Ok(Some(Partitioning { column, scheme: Scheme::Range(ranges.into()) }));
        }
        let mut owners = vec![None; classes.iter().map(|class| class.0).max().unwrap_or(1)];
        for (place, &(modulus, remainder)) in classes.iter().enumerate() {
            owners
                .iter_mut()
                .skip(remainder)
                .step_by(modulus)
                .for_each(|owner| *owner = Some(place));
        }
        let owners = owners.into_iter().collect::<Option<_>>().ok_or_else(|| {
            unsupported(format_args!(
                "hash partitions of `{}` that leave out a remainder",
                self.table.name
            ))
        })?;
        Ok(Some(Partitioning {
            column,
            scheme: Scheme::Hash { owners, partitions: classes.len() },
        }))
    }

    pub(super) fn partition_tables(&self, partitioning: &Partitioning) -> Vec<Table> {
        let rows = split_rows(&self.table.rows, partitioning, self.partitions.len());
        let table = |(partition, rows): (&Partition, Rows)| {
            let renamed = |index: &Index| {
                let suffix = index.name.strip_prefix(&format!("{}_", self.table.name));
                Index {
                    name: format!("{}_{}", partition.name, suffix.unwrap_or(&index.name)),
                    ..index.clone()
                }
            };
            Table {
                name: partition.name.clone(),
                columns: self.table.columns.clone(),
                indexes: self.table.indexes.iter().map(renamed).collect(),
                fill_factor: partition.fill_factor,
                is_logged: partition.is_logged,
                vacuum: partition.vacuum,
                rows,
            }
        };
        self.partitions.iter().zip(rows).map(table).collect()
    }
}
