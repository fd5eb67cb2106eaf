//! What a session's expressions are evaluated against.

use std::marker::PhantomData;

use flushlab_engine::{Error, Format, Result, Row};
use flushlab_platform::Platform;
use flushlab_schema::Value;
use flushlab_script::{Expr, START_TIME, Scope};
use rand::rngs::Xoshiro256PlusPlus;

pub(super) struct Variables {
    pub values: Vec<Value>,
    pub random: Xoshiro256PlusPlus,
    pub transaction_time: i64,
    /// Stands for the time of every transaction, so that a checker can tell their rows apart.
    pub fixed_time: Option<i64>,
    pub xid: i64,
}

pub(super) struct Evaluation<'e, P> {
    variables: &'e mut Variables,
    row: Option<(&'e Format, &'e Row)>,
    platform: PhantomData<P>,
}

pub(super) fn clock_time<P: Platform>() -> i64 {
    START_TIME + (P::now().0 / 1000) as i64
}

impl Variables {
    pub(super) fn new(values: Vec<Value>, random: Xoshiro256PlusPlus) -> Self {
        Self { values, random, transaction_time: 0, fixed_time: None, xid: 0 }
    }

    #[inline]
    pub(super) fn scope<P>(&mut self) -> Evaluation<'_, P> {
        Evaluation { variables: self, row: None, platform: PhantomData }
    }

    #[inline]
    pub(super) fn scope_of<'e, P>(
        &'e mut self,
        format: &'e Format,
        row: &'e Row,
    ) -> Evaluation<'e, P> {
        Evaluation { row: Some((format, row)), ..self.scope() }
    }
}

impl<P: Platform> Evaluation<'_, P> {
    #[inline]
    pub(super) fn value(&mut self, expression: &Expr) -> Result<Value> {
        expression.evaluate(self).map_err(|failure| Error::Refused(failure.0))
    }

    /// Whether the row passes a filter, if there is one.
    #[inline]
    pub(super) fn passes(&mut self, filter: Option<&Expr>) -> Result<bool> {
        filter.map_or(Ok(true), |filter| {
            filter.holds(self).map_err(|failure| Error::Refused(failure.0))
        })
    }
}

impl<P: Platform> Scope for Evaluation<'_, P> {
    #[inline]
    fn variable(&self, number: usize) -> &Value {
        &self.variables.values[number]
    }

    #[inline]
    fn column(&self, number: usize) -> Value {
        let (format, row) = self.row.expect("only an expression about a row names a column");
        format.value(row, number)
    }

    #[inline]
    fn random(&mut self) -> &mut Xoshiro256PlusPlus {
        &mut self.variables.random
    }

    #[inline]
    fn transaction_time(&self) -> i64 {
        self.variables.fixed_time.unwrap_or(self.variables.transaction_time)
    }

    fn clock_time(&self) -> i64 {
        clock_time::<P>()
    }

    fn xid(&self) -> i64 {
        self.variables.xid
    }
}
