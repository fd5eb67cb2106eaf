//! A script's SQL, from its text to an operation.
//!
//! Every node of the parser's tree is taken apart in full, so that a clause is either handled or
//! refused. Short statements are read word by word, and whatever is left over is refused.

mod calls;
mod change;
mod clauses;
mod coerce;
mod insert;
mod literals;
mod operators;
mod reader;
mod scalar;
mod search;
mod select;
mod substitute;
mod types;

use std::collections::BTreeMap;

use sqlparser::ast;

pub(crate) use coerce::assign;
pub(crate) use insert::{InsertParts, RowSource, row_source};
pub(crate) use reader::Reader;
pub(crate) use scalar::Names;
pub(crate) use substitute::Substitution;
pub(crate) use types::{column_type, serial_type};

use crate::Operation;
use crate::catalog::Catalog;
use crate::error::{Result, unsupported};
use crate::expr::Kind;
use crate::limits::Budget;
use crate::pgbench::Sql;
use crate::variables::Variables;

pub(crate) struct Context<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) variables: &'a mut Variables,
    pub(crate) substitution: Substitution,
    /// The numbers of all scripts' savepoints.
    pub(crate) savepoints: &'a mut BTreeMap<String, usize>,
    pub(crate) budget: &'a mut Budget,
}

/// A column that a statement returns.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    pub(crate) name: String,
    pub(crate) kind: Kind,
}

type Compiled = (Operation, Vec<Heading>);

pub(crate) fn compile_statement(sql: Sql<'_>, context: &mut Context<'_>) -> Result<Compiled> {
    let mut reader = Reader::new(sql, context)?;
    if let Some(operation) = transaction_control(&mut reader, context.savepoints)? {
        return Ok((operation, Vec::new()));
    }
    if !["select", "insert", "update", "delete"].iter().any(|word| reader.is_at(word)) {
        return Err(reader.unknown_statement());
    }
    match &reader.statement()? {
        ast::Statement::Query(query) => select::statement(query, context),
        ast::Statement::Insert(insert) => insert::statement(insert, context),
        ast::Statement::Update(update) => change::update(update, context),
        ast::Statement::Delete(delete) => change::delete(delete, context),
        _ => Err(unsupported("this kind of statement")),
    }
}

/// Reads the whole statement if it is one that controls transactions, and otherwise nothing.
pub(crate) fn transaction_control(
    reader: &mut Reader,
    savepoints: &mut BTreeMap<String, usize>,
) -> Result<Option<Operation>> {
    let mut savepoint = |reader: &mut Reader| -> Result<usize> {
        let next = savepoints.len();
        Ok(*savepoints.entry(reader.name()?).or_insert(next))
    };
    let operation = if opens_with(reader, "begin") || reader.accept("start transaction") {
        begin(reader)
    } else if opens_with(reader, "commit") || opens_with(reader, "end") {
        Operation::Commit
    } else if opens_with(reader, "abort") {
        Operation::Rollback
    } else if opens_with(reader, "rollback") {
        if reader.accept("to savepoint") || reader.accept("to") {
            Operation::RollbackTo(savepoint(reader)?)
        } else {
            Operation::Rollback
        }
    } else if reader.accept("savepoint") {
        Operation::Savepoint(savepoint(reader)?)
    } else if reader.accept("release savepoint") || reader.accept("release") {
        Operation::Release(savepoint(reader)?)
    } else {
        return Ok(None);
    };
    reader.finish()?;
    Ok(Some(operation))
}

fn opens_with(reader: &mut Reader, word: &str) -> bool {
    let is_present = reader.accept(word);
    if is_present && !reader.accept("transaction") {
        reader.accept("work");
    }
    is_present
}

fn begin(reader: &mut Reader) -> Operation {
    let mut is_repeatable_read = false;
    loop {
        if reader.accept("isolation level repeatable read") {
            is_repeatable_read = true;
        } else if reader.accept("isolation level read committed")
            || reader.accept("isolation level read uncommitted")
        {
            is_repeatable_read = false;
        } else if !reader.accept("read write") {
            return Operation::Begin { is_repeatable_read };
        }
        reader.accept(",");
    }
}
