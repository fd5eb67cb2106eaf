//! CREATE INDEX, primary keys and unique constraints.

use flushlab_schema::{Index, MOST_KEY_COLUMNS};

use super::Setup;
use super::draft::Draft;
use super::fills::forbid_null;
use super::options::index_fill_factor;
use crate::catalog::find_column;
use crate::error::{Result, mistake, over_limit, unsupported};
use crate::limits::MOST_INDEXES;
use crate::sql::Reader;

/// PRIMARY KEY or UNIQUE.
pub(super) struct Constraint {
    name: Option<String>,
    pub(super) columns: Vec<String>,
    pub(super) is_primary: bool,
    fill_factor: u8,
}

pub(super) fn constraint_name(reader: &mut Reader) -> Result<Option<String>> {
    reader.accept("constraint").then(|| reader.name()).transpose()
}

impl Constraint {
    /// One that follows a column has no list of columns.
    pub(super) fn read(
        reader: &mut Reader,
        name: Option<String>,
        column: Option<&str>,
    ) -> Result<Option<Self>> {
        let is_primary = reader.accept("primary key");
        if !is_primary && !reader.accept("unique") {
            return Ok(None);
        }
        let columns = match column {
            Some(column) => vec![column.into()],
            None => reader.list(Reader::name)?,
        };
        Ok(Some(Self { name, columns, is_primary, fill_factor: index_fill_factor(reader)? }))
    }
}

impl Setup<'_> {
    pub(super) fn create_index(&mut self, reader: &mut Reader, is_unique: bool) -> Result<()> {
        // With no other session, a concurrent build gives the same index.
        reader.accept("concurrently");
        let may_exist = reader.accept("if not exists");
        let name = (!reader.is_at("on")).then(|| reader.name()).transpose()?;
        reader.expect("on")?;
        if reader.is_at("only") {
            return Err(unsupported("ONLY"));
        }
        let place = self.find(&reader.table_name()?)?;
        reader.accept("using btree");
        let columns = reader.list(|reader| {
            if reader.is_at("(") {
                return Err(unsupported("an index on an expression"));
            }
            let name = reader.name()?;
            if reader.is_at("(") {
                return Err(unsupported("an index on an expression"));
            }
            reader.accept("asc");
            reader.accept("nulls last");
            Ok(name)
        })?;
        let fill_factor = index_fill_factor(reader)?;
        match &name {
            Some(name) if self.has_index(name) && may_exist => Ok(()),
            Some(name) if self.has_index(name) => {
                Err(mistake(format_args!("the index `{name}` exists already")))
            }
            _ => {
                let draft = &mut self.drafts[place];
                let name =
                    name.unwrap_or_else(|| draft.index_name(&format!("{}_idx", columns.join("_"))));
                draft.add_index(name, &columns, is_unique, fill_factor)
            }
        }
    }

    fn has_index(&self, name: &str) -> bool {
        self.drafts.iter().any(|draft| draft.has_index(name))
    }

    pub(super) fn alter_table(&mut self, reader: &mut Reader) -> Result<()> {
        if reader.is_at("if exists") || reader.is_at("only") {
            return Err(reader.unexpected());
        }
        let place = self.find(&reader.table_name()?)?;
        let origin = self.origin();
        let draft = &mut self.drafts[place];
        loop {
            if reader.is_at("set (") {
                reader.accept("set");
                draft.storage_parameters(reader)?;
            } else {
                reader.expect("add")?;
                let name = constraint_name(reader)?;
                let constraint =
                    Constraint::read(reader, name, None)?.ok_or_else(|| reader.unexpected())?;
                if constraint.is_primary {
                    draft.check_loaded_keys(&constraint.columns, &origin)?;
                }
                draft.add_constraint(constraint)?;
            }
            if !reader.accept(",") {
                return Ok(());
            }
        }
    }
}

impl Draft {
    pub(super) fn add_constraint(&mut self, constraint: Constraint) -> Result<()> {
        let Constraint { name, columns, is_primary, fill_factor } = constraint;
        if is_primary {
            if std::mem::replace(&mut self.has_primary_key, true) {
                return Err(mistake(format_args!(
                    "`{}` has a primary key already",
                    self.table.name
                )));
            }
            for name in &columns {
                let column = find_column(&self.table.columns, name)?;
                self.table.columns[column].is_nullable = false;
            }
        }
        let suffix = if is_primary { "pkey".into() } else { format!("{}_key", columns.join("_")) };
        let name = name.unwrap_or_else(|| self.index_name(&suffix));
        self.add_index(name, &columns, true, fill_factor)
    }

    fn check_loaded_keys(&mut self, columns: &[String], origin: &str) -> Result<()> {
        for name in columns {
            let column = find_column(&self.table.columns, name)?;
            if self.table.columns[column].is_nullable {
                for batch in &mut self.batches {
                    forbid_null(&mut batch.fills[column], name, origin)?;
                }
            }
        }
        Ok(())
    }

    fn has_index(&self, name: &str) -> bool {
        self.table.indexes.iter().any(|index| index.name == name)
    }

    /// As in PostgreSQL, a number makes the name unique.
    fn index_name(&self, suffix: &str) -> String {
        let plain = format!("{}_{suffix}", self.table.name);
        let numbered = (1..=MOST_INDEXES).map(|number| format!("{plain}{number}"));
        let mut names = std::iter::once(plain.clone()).chain(numbered);
        names.find(|name| !self.has_index(name)).unwrap_or_default()
    }

    fn add_index(
        &mut self,
        name: String,
        columns: &[String],
        is_unique: bool,
        fill_factor: u8,
    ) -> Result<()> {
        if self.table.indexes.len() == MOST_INDEXES {
            return Err(over_limit(MOST_INDEXES, "indexes on a table"));
        }
        if columns.len() > MOST_KEY_COLUMNS {
            return Err(over_limit(MOST_KEY_COLUMNS, "columns in an index"));
        }
        let columns = columns.iter().map(|name| find_column(&self.table.columns, name));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if (1..columns.len()).any(|place| columns[..place].contains(&columns[place])) {
            return Err(unsupported("an index that has one column twice"));
        }
        if is_unique && self.key.is_some_and(|key| !columns.contains(&key.column)) {
            return Err(mistake(
                "a unique index of a partitioned table must have the partition column",
            ));
        }
        self.table.indexes.push(Index {
            name,
            columns,
            is_unique,
            fill_factor,
            precedes_rows: false,
        });
        self.rows_before_index.push(Some(self.row_count()));
        Ok(())
    }
}
