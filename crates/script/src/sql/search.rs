//! Finds the index that answers a WHERE clause and an ORDER BY.
//!
//! There are no statistics. Among the indexes that can give the order, the choice goes to a unique
//! one whose whole key is given, and then to the one with most columns bound.

use std::ops::Bound;

use flushlab_schema::{Index, Type};
use sqlparser::ast::{self, BinaryOperator};

use super::coerce::implicit;
use super::{Names, operators};
use crate::catalog::Description;
use crate::error::{Refusal, Result, unsupported};
use crate::expr::{Cast, Comparison, Kind, Typed};
use crate::{Direction, Expr, Search};

/// One of the conditions that AND joins.
#[derive(Clone)]
pub(super) struct Conjunct {
    test: Expr,
    /// Set if it compares a column with a value that an index can look up.
    key: Option<Key>,
    /// Whether it would have a key, if its value were not volatile.
    is_volatile: bool,
}

#[derive(Clone)]
struct Key {
    column: usize,
    comparison: Comparison,
    value: Expr,
}

/// What a statement asks of its search.
pub(super) struct Request<'a> {
    pub(super) table: Description<'a>,
    pub(super) conjuncts: Vec<Conjunct>,
    pub(super) order: Vec<(usize, Direction)>,
    pub(super) limit: Option<Expr>,
}

/// How an index would serve. The numbers are places in the conjuncts.
struct Path {
    index: usize,
    equal: Vec<usize>,
    lower: Option<usize>,
    upper: Option<usize>,
    order: Option<Direction>,
}

/// The operands of a condition's outermost ANDs, from left to right.
pub(super) fn split_conjuncts(condition: Option<&ast::Expr>) -> Vec<&ast::Expr> {
    let mut pending = Vec::from_iter(condition);
    let mut conjuncts = Vec::new();
    while let Some(expr) = pending.pop() {
        match expr {
            ast::Expr::Nested(inner) => pending.push(inner),
            ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                pending.extend([&**right, left]);
            }
            _ => conjuncts.push(expr),
        }
    }
    conjuncts
}

impl Names<'_> {
    pub(super) fn conjuncts(&mut self, conditions: &[&ast::Expr]) -> Result<Vec<Conjunct>> {
        let mut conjuncts = Vec::new();
        for &condition in conditions {
            let comparisons = match condition {
                ast::Expr::BinaryOp { left, op, right } => {
                    Vec::from_iter(operators::comparison(op).map(|it| (left, it, right)))
                }
                ast::Expr::Between { expr, negated: false, low, high } => {
                    vec![
                        (expr, Comparison::GreaterOrEqual, low),
                        (expr, Comparison::LessOrEqual, high),
                    ]
                }
                _ => Vec::new(),
            };
            if comparisons.is_empty() {
                conjuncts.push(Conjunct::filter(self.condition(condition)?));
            }
            for (left, comparison, right) in comparisons {
                let left = self.scalar(left)?;
                let right = self.scalar_for(right, left.kind)?;
                conjuncts.push(Conjunct::comparing(left, comparison, right)?);
            }
        }
        Ok(conjuncts)
    }
}

impl Conjunct {
    pub(super) fn filter(test: Expr) -> Self {
        Self { test, key: None, is_volatile: false }
    }

    pub(super) fn comparing(left: Typed, comparison: Comparison, right: Typed) -> Result<Self> {
        let test = operators::compare(comparison, left.clone(), right.clone())?;
        let (column, kind, comparison, value) = match (&left.expr, &right.expr) {
            (&Expr::Column(column, kind), value) if !value.reads_row() => {
                (column, kind, comparison, right)
            }
            (value, &Expr::Column(column, kind)) if !value.reads_row() => {
                (column, kind, comparison.mirrored(), left)
            }
            _ => return Ok(Self::filter(test)),
        };
        if value.expr.is_volatile() {
            return Ok(Self { test, key: None, is_volatile: true });
        }
        let key = stored_form(value, kind)?.map(|value| Key { column, comparison, value });
        Ok(Self { test, key, is_volatile: false })
    }
}

/// There is none where PostgreSQL would convert the column instead, and so could not use its index.
fn stored_form(value: Typed, column: Type) -> Result<Option<Expr>> {
    Ok(match (value.kind, column) {
        (Kind::Numeric | Kind::Double, _) | (Kind::Text, Type::Char(_)) => None,
        (Kind::Number, _) => Some(value.expr.cast(Cast::Whole)),
        (kind, _) if kind.is_integer() => Some(value.expr),
        (_, Type::Char(length)) => Some(value.expr.cast(Cast::Trim).cast(Cast::Pad(length))),
        _ => Some(implicit(value, column.into())?),
    })
}

pub(super) fn not_null(table: Description<'_>, column: usize) -> Option<Expr> {
    let definition = &table.columns[column];
    definition.is_nullable.then(|| Expr::Column(column, definition.kind).is(None).negated_if(true))
}

impl Request<'_> {
    /// `outputs` are what else the statement reads, unless it needs the rows themselves anyway.
    pub(super) fn search(&self, outputs: Option<&[&Expr]>) -> Result<Search> {
        let mut search = Search {
            relation: self.table.number,
            index: None,
            equal: Vec::new(),
            lower: Bound::Unbounded,
            upper: Bound::Unbounded,
            filter: None,
            order: None,
            limit: self.limit.clone(),
            is_covered: false,
        };
        if self.conjuncts.is_empty() && self.order.is_empty() {
            return Ok(search);
        }
        let paths = (0..self.table.indexes.len()).rev().filter_map(|index| self.path(index));
        let path = paths.max_by_key(|path| self.merit(path)).ok_or_else(|| self.refusal())?;
        let columns = &self.table.indexes[path.index].columns;
        let key = |place: usize| self.conjuncts[place].key.clone();
        let bound = |place: Option<usize>| match place.and_then(key) {
            None => Bound::Unbounded,
            Some(Key { comparison: Comparison::Less | Comparison::Greater, value, .. }) => {
                Bound::Excluded(value)
            }
            Some(Key { value, .. }) => Bound::Included(value),
        };
        let used: Vec<usize> =
            path.equal.iter().copied().chain(path.lower).chain(path.upper).collect();
        let unused = self.conjuncts.iter().enumerate().filter(|(place, _)| !used.contains(place));
        let mut filters: Vec<Expr> = unused.map(|(_, conjunct)| conjunct.test.clone()).collect();
        if path.lower.is_some() && path.upper.is_none() {
            // Nulls come last in the index, so a range without an end would reach them.
            filters.extend(not_null(self.table, columns[path.equal.len()]));
        }
        let leaves_index = |expr: &Expr| {
            expr.contains(&|it| matches!(it, Expr::Column(column, _) if !columns.contains(column)))
        };
        search.is_covered = outputs
            .is_some_and(|outputs| !outputs.iter().copied().chain(&filters).any(leaves_index));
        search.index = Some(path.index);
        search.equal = path.equal.iter().filter_map(|&place| Some(key(place)?.value)).collect();
        search.lower = bound(path.lower);
        search.upper = bound(path.upper);
        search.filter = Expr::balanced(filters, |operands| Expr::logic(false, operands));
        search.order = path.order;
        Ok(search)
    }

    fn find(&self, column: usize, comparisons: &[Comparison]) -> Option<usize> {
        let fits = |key: &Key| key.column == column && comparisons.contains(&key.comparison);
        self.conjuncts.iter().position(|conjunct| conjunct.key.as_ref().is_some_and(fits))
    }

    fn is_fixed(&self, column: usize) -> bool {
        self.find(column, &[Comparison::Equal]).is_some()
    }

    /// An index's keys, without regard to the order.
    fn keys(&self, index: usize) -> Path {
        let columns = &self.table.indexes[index].columns;
        let equal: Vec<usize> =
            columns.iter().map_while(|&column| self.find(column, &[Comparison::Equal])).collect();
        let bound = |comparisons: &[Comparison]| self.find(*columns.get(equal.len())?, comparisons);
        let lower = bound(&[Comparison::Greater, Comparison::GreaterOrEqual]);
        let upper = bound(&[Comparison::Less, Comparison::LessOrEqual]);
        Path { index, equal, lower, upper, order: None }
    }

    fn path(&self, index: usize) -> Option<Path> {
        let mut path = self.keys(index);
        if !self.is_one_row(&path) {
            path.order = self.direction(&self.table.indexes[index], path.equal.len())?;
        }
        // Without a key, PostgreSQL filters along an index only if a limit ends the scan early.
        let is_ordered_scan =
            path.order.is_some() && (self.conjuncts.is_empty() || self.limit.is_some());
        (path.has_key() || is_ordered_scan).then_some(path)
    }

    fn is_one_row(&self, path: &Path) -> bool {
        let index = &self.table.indexes[path.index];
        index.is_unique && path.equal.len() == index.columns.len()
    }

    /// `None` if the index can't give the order, and `Some(None)` if any order will do.
    fn direction(&self, index: &Index, equal: usize) -> Option<Option<Direction>> {
        let wanted: Vec<_> =
            self.order.iter().filter(|(column, _)| !self.is_fixed(*column)).collect();
        let Some(&&(first, direction)) = wanted.first() else { return Some(None) };
        let mut offered = index.columns.iter().filter(|&&column| !self.is_fixed(column));
        let is_offered = wanted
            .iter()
            .all(|&&(column, own)| own == direction && offered.next() == Some(&column));
        let survives_partitions = self.table.relation.partitioning.as_ref().is_none_or(|it| {
            self.table.relation.tables.len() == 1
                || index.columns[..equal].contains(&it.column)
                || it.is_by_range() && it.column == first
        });
        (is_offered && survives_partitions).then_some(Some(direction))
    }

    fn merit(&self, path: &Path) -> impl Ord + use<> {
        let bounds = path.lower.iter().chain(&path.upper).count();
        let width = self.table.indexes[path.index].columns.len();
        (self.is_one_row(path), path.equal.len(), bounds, std::cmp::Reverse(width))
    }

    fn refusal(&self) -> Refusal {
        let name = &self.table.relation.name;
        let has_key = (0..self.table.indexes.len()).any(|index| self.keys(index).has_key());
        if !self.order.is_empty() && (has_key || self.conjuncts.is_empty()) {
            unsupported(format_args!("an ORDER BY that needs a sort of `{name}`"))
        } else if self.conjuncts.iter().any(|conjunct| conjunct.is_volatile) {
            unsupported(
                "a search by a volatile value, which can't use an index (`\\set` a variable instead)",
            )
        } else {
            unsupported(format_args!(
                "a WHERE clause that gives no key or range for an index of `{name}`"
            ))
        }
    }
}

impl Path {
    fn has_key(&self) -> bool {
        !self.equal.is_empty() || self.lower.is_some() || self.upper.is_some()
    }
}
