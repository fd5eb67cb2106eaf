//! Finding a statement's rows: working out its keys, pruning partitions, filtering and limiting.

use std::ops::{Bound, ControlFlow, Range};

use flushlab_cache::TableId;
use flushlab_engine::{Backend, Error, Found, Query, Result, Scan, TableDescriptor};
use flushlab_platform::Platform;
use flushlab_schema::Value;
use flushlab_script::{Direction, Expr, Search};
use smallvec::SmallVec;

use super::operations::Execution;

impl Execution<'_> {
    /// Calls `take` with each row that passes the search, until so many as its limit have counted.
    /// `take` says whether the row counts.
    #[inline]
    pub(super) fn search<'a, P: Platform>(
        &mut self,
        backend: &mut Backend<'a, P>,
        search: &Search,
        only_reads: bool,
        mut take: impl FnMut(
            &mut Self,
            &mut Backend<'a, P>,
            &TableDescriptor,
            &Found<'_, 'a, P>,
        ) -> Result<bool>,
    ) -> Result<()> {
        let mut equal = SmallVec::<[Value; 2]>::new();
        for key in &search.equal {
            equal.push(self.variables.scope::<P>().value(key)?);
        }
        let (lower, upper) = (self.bound::<P>(&search.lower)?, self.bound::<P>(&search.upper)?);
        let is_null = |bound: &Bound<Value>| {
            matches!(bound, Bound::Included(Value::Null) | Bound::Excluded(Value::Null))
        };
        let mut left = self.limit::<P>(search.limit.as_ref())?;
        if left == 0 || equal.contains(&Value::Null) || is_null(&lower) || is_null(&upper) {
            return Ok(());
        }
        let range = (lower.as_ref(), upper.as_ref());
        let (mut tables, is_backward) =
            (self.tables_for(search, &equal, range), search.order == Some(Direction::Descending));
        while let Some(place) = if is_backward { tables.next_back() } else { tables.next() } {
            self.open(backend, search.relation, place);
            let table = backend.schema().table(place);
            let mut scan = Scan::new(table, search.index, &equal);
            scan.is_ordered = search.order.is_some();
            scan.is_backward = is_backward;
            scan.is_covered = search.is_covered && only_reads;
            if range != (Bound::Unbounded, Bound::Unbounded) {
                scan.restrict(range.0, range.1);
            }
            let mut visit = |backend: &mut Backend<'a, P>, found: &Found<'_, 'a, P>| {
                let passes = self
                    .variables
                    .scope_of::<P>(&table.format, found.row)
                    .passes(search.filter.as_ref())?;
                self.charge_row::<P>(passes);
                left -= u64::from(passes && take(self, backend, table, found)?);
                Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            };
            if backend.scan(&scan, &mut visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn bound<P: Platform>(&mut self, bound: &Bound<Expr>) -> Result<Bound<Value>> {
        Ok(match bound {
            Bound::Included(key) => Bound::Included(self.variables.scope::<P>().value(key)?),
            Bound::Excluded(key) => Bound::Excluded(self.variables.scope::<P>().value(key)?),
            Bound::Unbounded => Bound::Unbounded,
        })
    }

    #[inline]
    fn limit<P: Platform>(&mut self, limit: Option<&Expr>) -> Result<u64> {
        let Some(limit) = limit else { return Ok(u64::MAX) };
        let limit = self.variables.scope::<P>().value(limit)?.as_integer().unwrap_or(i64::MAX);
        limit.try_into().map_err(|_| Error::refused("LIMIT is negative"))
    }

    /// The places of the tables that may hold the rows.
    #[inline]
    fn tables_for(
        &self,
        search: &Search,
        equal: &[Value],
        (lower, upper): (Bound<&Value>, Bound<&Value>),
    ) -> Range<usize> {
        let (program, relation) =
            (&self.plan.program, &self.plan.program.relations[search.relation]);
        let (Some(partitioning), Some(index)) = (&relation.partitioning, search.index) else {
            return relation.tables.clone();
        };
        let columns = &program.tables[relation.tables.start].indexes[index].columns;
        let own = match columns.iter().position(|&column| column == partitioning.column) {
            Some(place) if place < equal.len() => {
                partitioning.route(&equal[place]).map_or(0..0, |it| it..it + 1)
            }
            Some(place) if place == equal.len() => partitioning.overlapping(lower, upper),
            _ => 0..relation.tables.len(),
        };
        relation.tables.start + own.start..relation.tables.start + own.end
    }

    /// Locks a partition that the statement reaches, and charges for it.
    #[inline]
    pub(super) fn open<P: Platform>(
        &mut self,
        backend: &mut Backend<'_, P>,
        relation: usize,
        table: usize,
    ) {
        let Some(query @ Query { parent: Some(parent), .. }) = self.costs.query else { return };
        let own = &self.plan.program.relations[relation];
        if own.partitioning.is_some() && !self.opened.contains(&table) {
            self.opened.push(table);
            backend.lock_relations(Query {
                table: TableId(parent.0 + 1 + (table - own.tables.start) as u32),
                ..query
            });
            P::compute(self.costs.per_partition);
        }
    }
}
