//! CREATE TABLE.

use flushlab_schema::{Column, MOST_COLUMNS, Rows, Sequence, Table, VacuumOptions};
use sqlparser::parser::Parser;

use super::Setup;
use super::draft::Draft;
use super::indexes::{Constraint, constraint_name};
use super::options::table_options;
use crate::catalog::ColumnDefault;
use crate::error::{Result, mistake, over_limit, unsupported};
use crate::expr::Kind;
use crate::limits::MOST_TABLES;
use crate::sql::{Reader, assign, column_type, serial_type};
use crate::{Cell, Expr};

impl Setup<'_> {
    pub(super) fn create_table(&mut self, reader: &mut Reader, is_logged: bool) -> Result<()> {
        let may_exist = reader.accept("if not exists");
        let name = reader.table_name()?;
        // The set-up's own table takes the place of a given one.
        self.drafts.retain(|draft| !draft.is_given || draft.table.name != name);
        if self.position(&name).is_some() || self.is_partition(&name) {
            return Err(match may_exist {
                true => unsupported(format_args!("a second CREATE TABLE of `{name}`")),
                false => mistake(format_args!("the table `{name}` exists already")),
            });
        }
        let own = self.drafts.iter().filter(|draft| !draft.is_given);
        if own.map(Draft::table_count).sum::<usize>() >= MOST_TABLES {
            return Err(over_limit(MOST_TABLES, "tables and partitions"));
        }
        if reader.accept("partition of") {
            return self.create_partition(reader, name, is_logged);
        }
        let table = Table {
            name,
            columns: Vec::new(),
            indexes: Vec::new(),
            fill_factor: 100,
            is_logged,
            vacuum: VacuumOptions::default(),
            rows: Rows::default(),
        };
        let mut draft = Draft::new(table, self.line);
        let mut constraints = Vec::new();
        reader.list(|reader| self.element(reader, &mut draft, &mut constraints))?;
        if draft.table.columns.is_empty() {
            return Err(unsupported("a table without columns"));
        }
        if reader.accept("partition by") {
            draft.partition_by(reader)?;
        }
        if reader.accept("with") {
            draft.storage_parameters(reader)?;
        }
        // PostgreSQL builds the primary key's index first, and merges constraints that repeat.
        constraints.sort_by_key(|constraint| !constraint.is_primary);
        let mut keys = Vec::new();
        for constraint in constraints {
            if constraint.is_primary || !keys.contains(&constraint.columns) {
                keys.push(constraint.columns.clone());
                draft.add_constraint(constraint)?;
            }
        }
        self.drafts.push(draft);
        Ok(())
    }

    /// A column, or a constraint of the table.
    fn element(
        &mut self,
        reader: &mut Reader,
        draft: &mut Draft,
        constraints: &mut Vec<Constraint>,
    ) -> Result<()> {
        if ["constraint", "primary key", "unique", "check", "foreign", "like", "exclude using"]
            .iter()
            .any(|it| reader.is_at(it))
        {
            let name = constraint_name(reader)?;
            let constraint = Constraint::read(reader, name, None)?;
            constraints.push(constraint.ok_or_else(|| reader.unexpected())?);
            return Ok(());
        }
        let name = reader.name()?;
        if draft.table.columns.iter().any(|column| column.name == name) {
            return Err(mistake(format_args!("the column `{name}` is declared twice")));
        }
        if draft.table.columns.len() == MOST_COLUMNS {
            return Err(over_limit(MOST_COLUMNS, "columns in a table"));
        }
        let data_type = reader.parse(Parser::parse_data_type)?;
        let serial = serial_type(&data_type);
        let kind = serial.map_or_else(|| column_type(&data_type), Ok)?;
        let mut column = Column { name, kind, is_nullable: true };
        let mut default = serial.map(|_| draft.add_sequence(&mut column, false)).transpose()?;
        loop {
            let name = constraint_name(reader)?;
            if let Some(constraint) = Constraint::read(reader, name, Some(&column.name))? {
                constraints.push(constraint);
            } else if reader.accept("not null") {
                column.is_nullable = false;
            } else if let Some(new) = self.default(reader, draft, &mut column)? {
                if default.replace(new).is_some() {
                    return Err(mistake(format_args!(
                        "the column `{}` has two defaults",
                        column.name
                    )));
                }
            } else if !(column.is_nullable && reader.accept("null")) {
                break;
            }
        }
        draft.table.columns.push(column);
        draft.defaults.push(
            default.unwrap_or(ColumnDefault { cell: Cell::Value(Expr::NULL), is_forced: false }),
        );
        Ok(())
    }

    fn default(
        &mut self,
        reader: &mut Reader,
        draft: &mut Draft,
        column: &mut Column,
    ) -> Result<Option<ColumnDefault>> {
        if reader.accept("generated always as identity") {
            return draft.add_sequence(column, true).map(Some);
        }
        if reader.accept("generated by default as identity") {
            return draft.add_sequence(column, false).map(Some);
        }
        if !reader.accept("default") {
            return Ok(None);
        }
        let value = assign(self.operand(reader)?, column)?;
        Ok(Some(ColumnDefault { cell: Cell::Value(value), is_forced: false }))
    }
}

impl Draft {
    fn add_sequence(&mut self, column: &mut Column, is_forced: bool) -> Result<ColumnDefault> {
        if !Kind::from(column.kind).is_integer() {
            return Err(mistake("an identity column must be of an integer type"));
        }
        column.is_nullable = false;
        let name = format!("{}_{}_seq", self.table.name, column.name);
        self.sequences.push(Sequence { name, next: 1, is_logged: self.table.is_logged });
        Ok(ColumnDefault { cell: Cell::Next(self.sequences.len() - 1), is_forced })
    }

    pub(super) fn storage_parameters(&mut self, reader: &mut Reader) -> Result<()> {
        if self.key.is_some() {
            return Err(mistake(
                "storage parameters belong to the partitions, not to their parent",
            ));
        }
        let before = self.table.fill_factor;
        table_options(reader, &mut self.table.fill_factor, &mut self.table.vacuum)?;
        if self.table.fill_factor != before && self.row_count() > 0 {
            return Err(unsupported("a change of the fill factor after rows are loaded"));
        }
        Ok(())
    }
}
