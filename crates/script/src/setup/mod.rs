//! The set-up file: it declares tables and describes their rows, but makes none of them.
//!
//! Definitions are read word by word, so any clause outside the subset is refused where it stands.

mod create;
mod draft;
mod fills;
mod indexes;
mod load;
mod options;
mod partitions;
mod routing;

use std::collections::BTreeMap;

use flushlab_schema::Value;
use sqlparser::ast;
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};

use crate::catalog::{Catalog, missing_table};
use crate::error::{Result, excerpt, mistake, unsupported};
use crate::expr::{Standalone, Typed};
use crate::limits::Budget;
use crate::pgbench::{Item, Sql, split};
use crate::sql::{Context, Names, Reader, Substitution, transaction_control};
use crate::variables::Variables;
use crate::{Error, Expr, Operation, Role, Source, Sources};
use draft::Draft;

struct Setup<'a> {
    context: Context<'a>,
    /// The given tables come first.
    drafts: Vec<Draft>,
    is_given_named: bool,
    /// For the errors of rows that are computed later.
    file: &'a str,
    line: u32,
    /// It advances with each column that is loaded.
    seed: u64,
    /// The line of a BEGIN that is still open.
    transaction: Option<u32>,
}

pub(crate) fn run(sources: &Sources<'_>, mut variables: Variables) -> Result<Catalog, Error> {
    let source = sources.setup.unwrap_or(Source { name: "", text: "" });
    let setup = Setup {
        context: Context {
            catalog: &Catalog::default(),
            variables: &mut variables,
            substitution: Substitution::Psql,
            savepoints: &mut BTreeMap::new(),
            budget: &mut Budget::default(),
        },
        drafts: sources.given_tables.iter().map(Draft::given).collect(),
        is_given_named: false,
        file: source.name,
        line: 1,
        seed: sources.seed,
        transaction: None,
    };
    setup.run(source.text).map_err(|refusal| refusal.within(source, Role::Setup))
}

impl Setup<'_> {
    fn run(mut self, text: &str) -> Result<Catalog> {
        for item in split(text)? {
            match item {
                Item::Query(statements) => {
                    for sql in statements {
                        self.statement(sql).map_err(|refusal| refusal.at(sql.line))?;
                    }
                }
                Item::Meta { text, line } => {
                    let command = excerpt(format_args!("\\{}", text.trim_end()));
                    return Err(unsupported(format_args!("psql's command {command}")).at(line));
                }
            }
        }
        if let Some(line) = self.transaction {
            return Err(mistake("the set-up ends without committing this transaction").at(line));
        }
        let mut catalog = Catalog::default();
        catalog.is_given_named.set(self.is_given_named);
        for draft in self.drafts {
            let line = draft.line;
            draft.finish(&mut catalog).map_err(|refusal| refusal.at(line))?;
        }
        Ok(catalog)
    }

    fn statement(&mut self, sql: Sql<'_>) -> Result<()> {
        self.line = sql.line;
        let reader = &mut Reader::new(sql, &mut self.context)?;
        if let Some(operation) = transaction_control(reader, self.context.savepoints)? {
            self.transaction = match operation {
                Operation::Begin { .. } => Some(sql.line),
                Operation::Commit => None,
                _ => return Err(unsupported("a rollback or a savepoint in the set-up")),
            };
        } else if reader.accept("create table") {
            self.create_table(reader, true)?;
        } else if reader.accept("create unlogged table") {
            self.create_table(reader, false)?;
        } else if reader.accept("create index") {
            self.create_index(reader, false)?;
        } else if reader.accept("create unique index") {
            self.create_index(reader, true)?;
        } else if reader.accept("alter table") {
            self.alter_table(reader)?;
        } else if reader.accept("drop table") {
            self.drop_tables(reader)?;
        } else if reader.is_at("insert") {
            match &reader.statement()? {
                ast::Statement::Insert(insert) => self.insert(insert)?,
                _ => return Err(unsupported("this kind of statement")),
            }
        } else if reader.accept("vacuum") || reader.accept("analyze") || reader.accept("analyse") {
            self.maintenance(reader)?;
        } else if !reader.accept("checkpoint") {
            return Err(reader.unknown_statement());
        }
        reader.finish()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.drafts.iter().position(|draft| draft.table.name == name)
    }

    fn is_partition(&self, name: &str) -> bool {
        self.drafts.iter().any(|draft| draft.partitions.iter().any(|it| it.name == name))
    }

    /// The place of a table that a statement uses.
    fn find(&mut self, name: &str) -> Result<usize> {
        let place =
            self.position(name).ok_or_else(|| missing_table(name, self.is_partition(name)))?;
        self.is_given_named |= self.drafts[place].is_given;
        Ok(place)
    }

    fn drop_tables(&mut self, reader: &mut Reader) -> Result<()> {
        let may_be_missing = reader.accept("if exists");
        let mut names = vec![reader.table_name()?];
        while reader.accept(",") {
            names.push(reader.table_name()?);
        }
        if !reader.accept("cascade") {
            reader.accept("restrict");
        }
        let is_unknown = |name: &&String| self.position(name).is_none();
        let mut unknown = names.iter().filter(is_unknown);
        if let Some(name) = unknown.find(|name| !may_be_missing || self.is_partition(name)) {
            return Err(missing_table(name, self.is_partition(name)));
        }
        self.drafts.retain(|draft| !names.contains(&draft.table.name));
        Ok(())
    }

    /// VACUUM and ANALYZE have no effect, since every run starts from vacuumed and frozen tables.
    fn maintenance(&mut self, reader: &mut Reader) -> Result<()> {
        let option = |reader: &mut Reader| {
            ["freeze", "verbose", "analyze", "analyse"].iter().any(|word| reader.accept(word))
        };
        if reader.is_at("(") {
            reader.list(|reader| if option(reader) { Ok(()) } else { Err(reader.unexpected()) })?;
        }
        while option(reader) {}
        if reader.is_at("full") {
            return Err(unsupported("VACUUM FULL"));
        }
        while !reader.is_finished() {
            let name = reader.table_name()?;
            if !self.is_partition(&name) {
                self.find(&name)?;
            }
            if !reader.accept(",") {
                break;
            }
        }
        Ok(())
    }

    /// An expression without IS or NOT at its top, so that a NOT NULL after it is left alone.
    fn operand(&mut self, reader: &mut Reader) -> Result<Typed> {
        let floor = PostgreSqlDialect {}.prec_value(Precedence::Between);
        Names::new(&mut self.context).scalar(&reader.parse(|parser| parser.parse_subexpr(floor))?)
    }
}

/// The value of an expression that is needed before the run.
fn fixed_value(expr: &Expr) -> Result<Value> {
    if expr.is_volatile() {
        return Err(unsupported("a volatile value in this place"));
    }
    Ok(expr.evaluate(&mut Standalone::new(0, 0))?)
}
