//! Takes a query apart into the clauses of the subset, and refuses all others.

use sqlparser::ast::{self, SelectItem};

use super::calls::Call;
use super::reader::{identifier, name_parts, table_name};
use super::{Heading, Names};
use crate::error::{Result, excerpt, mistake, over_limit, refuse_any, unsupported};
use crate::expr::Typed;
use crate::{Expr, Locking};

pub(super) const OTHER_DIALECT: &str = "a clause from another dialect of SQL";

pub(super) struct Query<'a> {
    pub(super) body: &'a ast::SetExpr,
    pub(super) order: &'a [ast::OrderByExpr],
    pub(super) limit: Option<&'a ast::Expr>,
    pub(super) lock: Option<Locking>,
}

pub(super) struct Select<'a> {
    pub(super) items: &'a [SelectItem],
    pub(super) from: Option<From<'a>>,
    pub(super) condition: Option<&'a ast::Expr>,
}

pub(super) enum From<'a> {
    Table { name: String, alias: String },
    Series { call: Call<'a>, alias: String, column: String },
}

impl<'a> Query<'a> {
    pub(super) fn of(query: &'a ast::Query) -> Result<Self> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse_any(&[
            (with.is_some(), "WITH"),
            (fetch.is_some(), "FETCH"),
            (for_clause.is_some() || settings.is_some(), OTHER_DIALECT),
            (format_clause.is_some() || !pipe_operators.is_empty(), OTHER_DIALECT),
        ])?;
        let order = match order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), interpolate: None }) => {
                keys
            }
            Some(_) => return Err(unsupported(OTHER_DIALECT)),
        };
        let limit = match limit_clause {
            None => None,
            Some(ast::LimitClause::LimitOffset { limit, offset: None, limit_by })
                if limit_by.is_empty() =>
            {
                limit.as_ref()
            }
            Some(_) => return Err(unsupported("OFFSET")),
        };
        let lock = match &locks[..] {
            [] => None,
            [ast::LockClause { lock_type: ast::LockType::Update, of: None, nonblock }] => {
                match nonblock {
                    None => Some(Locking::Wait),
                    Some(ast::NonBlock::SkipLocked) => Some(Locking::SkipLocked),
                    Some(ast::NonBlock::Nowait) => return Err(unsupported("NOWAIT")),
                }
            }
            [.., last] => return Err(unsupported(excerpt(last))),
        };
        Ok(Self { body, order, limit, lock })
    }

    pub(super) fn is_plain(&self) -> bool {
        self.order.is_empty() && self.limit.is_none() && self.lock.is_none()
    }

    pub(super) fn select(&self) -> Result<Select<'a>> {
        let ast::SetExpr::Select(select) = self.body else {
            return Err(unsupported(excerpt(self.body)));
        };
        let ast::Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = &**select;
        refuse_any(&[
            (distinct.is_some(), "DISTINCT"),
            (into.is_some(), "SELECT INTO"),
            (*group_by != ast::GroupByExpr::Expressions(Vec::new(), Vec::new()), "GROUP BY"),
            (having.is_some(), "HAVING"),
            (!named_window.is_empty(), "window functions"),
            (from.len() > 1, "joins"),
            (select_modifiers.is_some() || top.is_some() || exclude.is_some(), OTHER_DIALECT),
            (prewhere.is_some() || qualify.is_some() || value_table_mode.is_some(), OTHER_DIALECT),
            (!lateral_views.is_empty() || !connect_by.is_empty(), OTHER_DIALECT),
            (!cluster_by.is_empty() || !distribute_by.is_empty(), OTHER_DIALECT),
            (!sort_by.is_empty() || *flavor != ast::SelectFlavor::Standard, OTHER_DIALECT),
        ])?;
        let from = from.first().map(From::of).transpose()?;
        Ok(Select { items: projection, from, condition: selection.as_ref() })
    }
}

impl<'a> From<'a> {
    pub(super) fn of(from: &'a ast::TableWithJoins) -> Result<Self> {
        let ast::TableWithJoins { relation, joins } = from;
        refuse_any(&[(!joins.is_empty(), "joins")])?;
        let ast::TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_directives,
            inheritance,
        } = relation
        else {
            return Err(unsupported(format_args!("{} in FROM", excerpt(relation))));
        };
        refuse_any(&[
            (*with_ordinality, "WITH ORDINALITY"),
            (sample.is_some(), "TABLESAMPLE"),
            (inheritance.is_some(), "ONLY"),
            (!with_hints.is_empty() || version.is_some() || json_path.is_some(), OTHER_DIALECT),
            (!partitions.is_empty() || !index_directives.is_empty(), OTHER_DIALECT),
        ])?;
        let (alias, columns) = match alias {
            None => (None, &[][..]),
            Some(ast::TableAlias { explicit: _, name, columns, at: None }) => {
                (Some(identifier(name)?), &columns[..])
            }
            Some(_) => return Err(unsupported(OTHER_DIALECT)),
        };
        let Some(ast::TableFunctionArgs { args, settings }) = args else {
            refuse_any(&[(!columns.is_empty(), "aliases for a table's columns")])?;
            let name = table_name(name)?;
            return Ok(Self::Table { alias: alias.unwrap_or_else(|| name.clone()), name });
        };
        let call = Call::new(name, args)?;
        if call.name != "generate_series" || settings.is_some() {
            return Err(unsupported(format_args!("`{}` in FROM", call.name)));
        }
        let alias = alias.unwrap_or_else(|| call.name.clone());
        let column = match columns {
            [] => alias.clone(),
            [ast::TableAliasColumnDef { name, data_type: None }] => identifier(name)?,
            _ => return Err(mistake("`generate_series` has only one column")),
        };
        Ok(Self::Series { call, alias, column })
    }

    /// A table's name and alias.
    pub(super) fn table(self) -> Result<(String, String)> {
        match self {
            Self::Table { name, alias } => Ok((name, alias)),
            Self::Series { .. } => Err(unsupported("`generate_series` outside an INSERT")),
        }
    }
}

/// An item's expression and the name of its column, unless it is a `*`.
pub(super) fn named_item(item: &SelectItem) -> Result<Option<(&ast::Expr, String)>> {
    match item {
        SelectItem::UnnamedExpr(expr) => Ok(Some((expr, column_name(expr)?))),
        SelectItem::ExprWithAlias { expr, alias } => Ok(Some((expr, identifier(alias)?))),
        SelectItem::ExprWithAliases { .. } => Err(unsupported(OTHER_DIALECT)),
        SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => Ok(None),
    }
}

fn column_name(expr: &ast::Expr) -> Result<String> {
    match expr {
        ast::Expr::Identifier(name) => identifier(name),
        ast::Expr::CompoundIdentifier(parts) if parts.len() == 2 => identifier(&parts[1]),
        ast::Expr::Nested(inner) | ast::Expr::Cast { expr: inner, .. } => column_name(inner),
        _ => Ok(Call::of(expr)?.map_or("?column?".into(), |call| call.name)),
    }
}

impl Names<'_> {
    /// The list after SELECT or RETURNING.
    pub(super) fn outputs(&mut self, items: &[SelectItem]) -> Result<(Vec<Expr>, Vec<Heading>)> {
        Ok(self
            .named_outputs(items)?
            .into_iter()
            .map(|(Typed { expr, kind }, name)| (expr, Heading { name, kind }))
            .unzip())
    }

    pub(super) fn named_outputs(&mut self, items: &[SelectItem]) -> Result<Vec<(Typed, String)>> {
        /// PostgreSQL's own limit.
        const MOST_OUTPUTS: usize = 1664;
        let mut outputs = Vec::new();
        for item in items {
            match named_item(item)? {
                Some((expr, name)) => outputs.push((self.scalar(expr)?, name)),
                None => {
                    self.budget.spend(self.columns.len() * size_of::<(Typed, String)>())?;
                    outputs.extend(self.all_columns(item)?);
                }
            }
            if outputs.len() > MOST_OUTPUTS {
                return Err(over_limit(MOST_OUTPUTS, "columns in a result"));
            }
        }
        Ok(outputs)
    }

    fn all_columns(&self, item: &SelectItem) -> Result<Vec<(Typed, String)>> {
        let (table, options) = match item {
            SelectItem::Wildcard(options) => (None, options),
            SelectItem::QualifiedWildcard(
                ast::SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) => (Some(name_parts(name)?.join(".")), options),
            _ => return Err(unsupported(excerpt(item))),
        };
        refuse_any(&[(*options != ast::WildcardAdditionalOptions::default(), OTHER_DIALECT)])?;
        let names: Vec<&String> = match &self.series {
            Some((_, column, _)) => vec![column],
            None if self.columns.is_empty() => return Err(mistake("`*` needs a table")),
            None => self.columns.iter().map(|column| &column.name).collect(),
        };
        names
            .into_iter()
            .map(|name| Ok((self.column(table.as_deref(), name)?, name.clone())))
            .collect()
    }
}
