//! Building expressions, folding their constants, and looking into them.

use flushlab_schema::Value;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::{Arithmetic, Cast, Comparison, Domain, Expr, Function, Operator, START_TIME, Scope};

impl Expr {
    pub(crate) const NULL: Self = Self::Constant(Value::Null);

    pub(crate) fn integer(integer: i64) -> Self {
        Self::Constant(Value::Integer(integer))
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::Constant(Value::Text(text.into()))
    }

    pub(crate) fn call(function: Function, arguments: impl Into<Box<[Self]>>) -> Self {
        Self::Call(function, arguments.into()).folded()
    }

    pub(crate) fn cast(self, cast: Cast) -> Self {
        Self::call(Function::Cast(cast), [self])
    }

    pub(crate) fn arithmetic(operator: Operator, domain: Domain, operands: [Self; 2]) -> Self {
        Self::Arithmetic(Box::new(Arithmetic { operator, domain, operands })).folded()
    }

    pub(crate) fn compare(comparison: Comparison, operands: [Self; 2]) -> Self {
        Self::Compare(comparison, Box::new(operands)).folded()
    }

    /// SQL's AND if `decisive` is false, and its OR otherwise.
    pub(crate) fn logic(decisive: bool, operands: [Self; 2]) -> Self {
        Self::Logic { decisive, stops_at_null: false, operands: Box::new(operands) }.folded()
    }

    /// Joins them all in a balanced tree, so that a long list does not nest deeply.
    pub(crate) fn balanced(mut all: Vec<Self>, join: fn([Self; 2]) -> Self) -> Option<Self> {
        if all.len() < 2 {
            return all.pop();
        }
        let right = all.split_off(all.len() / 2);
        Some(join([Self::balanced(all, join)?, Self::balanced(right, join)?]))
    }

    pub(crate) fn is(self, wanted: Option<bool>) -> Self {
        Self::Is(Box::new(self), wanted).folded()
    }

    pub(crate) fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { Self::call(Function::Not, [self]) } else { self }
    }

    /// An expression that fails is kept, since a run may never reach it.
    pub(crate) fn folded(self) -> Self {
        let operands = self.operands();
        let is_fixed = !operands.is_empty()
            && !self.is_volatile_itself()
            && operands.iter().all(|operand| matches!(operand, Self::Constant(_)));
        if !is_fixed {
            return self;
        }
        self.evaluate(&mut Standalone::new(0, 0)).map_or(self, Self::Constant)
    }

    pub(crate) fn operands(&self) -> &[Self] {
        match self {
            Self::Arithmetic(arithmetic) => &arithmetic.operands,
            Self::Assign(assignment) => std::slice::from_ref(&assignment.value),
            Self::Compare(_, operands) | Self::Logic { operands, .. } => &**operands,
            Self::Case(operands)
            | Self::Coalesce(operands)
            | Self::Extreme { operands, .. }
            | Self::Call(_, operands) => operands,
            Self::Is(operand, _) => std::slice::from_ref(operand),
            Self::Constant(_)
            | Self::Variable(_)
            | Self::Column(..)
            | Self::Uniform { .. }
            | Self::TransactionTime
            | Self::ClockTime
            | Self::Xid => &[],
        }
    }

    /// Whether the test holds for this expression or for any inside it.
    pub(crate) fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.contains(test))
    }

    pub(crate) fn variables(&self) -> Vec<usize> {
        match *self {
            Self::Variable(number) => vec![number],
            _ => self.operands().iter().flat_map(Self::variables).collect(),
        }
    }

    /// The number of its nodes.
    pub(crate) fn size(&self) -> usize {
        1 + self.operands().iter().map(Self::size).sum::<usize>()
    }

    pub(crate) fn reads_row(&self) -> bool {
        self.contains(&|expr| matches!(expr, Self::Column(..)))
    }

    /// Whether it may change within one statement.
    pub(crate) fn is_volatile(&self) -> bool {
        self.contains(&Self::is_volatile_itself)
    }

    fn is_volatile_itself(&self) -> bool {
        matches!(
            self,
            Self::Uniform { .. }
                | Self::ClockTime
                | Self::Call(Function::Draw(_) | Function::RandomFraction, _)
        )
    }
}

/// The scope of an expression outside any client. Its one variable is the set-up's series.
pub(crate) struct Standalone {
    series: Value,
    random: Xoshiro256PlusPlus,
}

impl Standalone {
    pub(crate) fn new(series: i64, seed: u64) -> Self {
        Self { series: Value::Integer(series), random: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }
}

impl Scope for Standalone {
    fn variable(&self, _: usize) -> &Value {
        &self.series
    }

    fn column(&self, _: usize) -> Value {
        Value::Null
    }

    fn random(&mut self) -> &mut Xoshiro256PlusPlus {
        &mut self.random
    }

    fn transaction_time(&self) -> i64 {
        START_TIME
    }

    fn clock_time(&self) -> i64 {
        START_TIME
    }

    fn xid(&self) -> i64 {
        0
    }
}
