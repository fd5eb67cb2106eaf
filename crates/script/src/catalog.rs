//! The relations that statements can name.

use std::cell::Cell as Flag;

use flushlab_schema::{Column, Index, Sequence, Table};

use crate::error::{Refusal, Result, mistake, unsupported};
use crate::{Cell, Relation};

/// What the set-up leaves. The given tables come first, and each is a relation.
#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub(crate) tables: Vec<Table>,
    pub(crate) relations: Vec<Relation>,
    /// For each relation, those of its columns.
    pub(crate) defaults: Vec<Vec<ColumnDefault>>,
    pub(crate) sequences: Vec<Sequence>,
    pub(crate) given: usize,
    pub(crate) is_given_named: Flag<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct ColumnDefault {
    pub(crate) cell: Cell,
    /// `GENERATED ALWAYS AS IDENTITY`: no statement may give another value.
    pub(crate) is_forced: bool,
}

/// A relation, as a statement sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Description<'a> {
    pub(crate) number: usize,
    pub(crate) relation: &'a Relation,
    pub(crate) columns: &'a [Column],
    pub(crate) indexes: &'a [Index],
    pub(crate) defaults: &'a [ColumnDefault],
}

impl Catalog {
    pub(crate) fn find(&self, name: &str) -> Result<Description<'_>> {
        let Some(number) = self.relations.iter().position(|relation| relation.name == name) else {
            return Err(missing_table(name, self.tables.iter().any(|table| table.name == name)));
        };
        if number < self.given {
            self.is_given_named.set(true);
        }
        let relation = &self.relations[number];
        let Table { columns, indexes, .. } = &self.tables[relation.tables.start];
        Ok(Description { number, relation, columns, indexes, defaults: &self.defaults[number] })
    }
}

pub(crate) fn missing_table(name: &str, is_partition: bool) -> Refusal {
    if is_partition {
        unsupported(format_args!("a statement that names the partition `{name}` directly"))
    } else if name.starts_with("pg_") {
        unsupported(format_args!("the system catalog `{name}`"))
    } else {
        mistake(format_args!("there is no table `{name}`"))
    }
}

pub(crate) fn find_column(columns: &[Column], name: &str) -> Result<usize> {
    columns.iter().position(|column| column.name == name).ok_or_else(|| match name {
        "ctid" | "xmin" | "xmax" | "cmin" | "cmax" | "tableoid" => {
            unsupported(format_args!("the system column `{name}`"))
        }
        _ => mistake(format_args!("there is no column `{name}`")),
    })
}
