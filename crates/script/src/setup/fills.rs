//! Turns a column's expression into the simplest [`Fill`] that describes it.

use std::sync::Arc;

use flushlab_schema::{Fill, Function as RowFunction, Type, Value};

use crate::Expr;
use crate::error::{Result, mistake};
use crate::expr::{Cast, Function, Operator, Standalone, TextFunction, mix};

/// The rows of one `generate_series`, or one row of VALUES.
pub(super) struct Batch {
    pub(super) start: u64,
    pub(super) count: u64,
    pub(super) fills: Vec<Fill>,
}

/// What a series gives.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub(super) first: i64,
    pub(super) step: i64,
    pub(super) count: u64,
}

pub(super) fn computed(
    length: Option<usize>,
    function: impl Fn(u64) -> Result<Value, String> + Send + Sync + 'static,
) -> Fill {
    Fill::Computed { function: RowFunction(Arc::new(function)), length }
}

/// There is at least one row.
pub(super) fn fill(expr: Expr, numbers: Numbers, seed: u64, origin: &str) -> Result<Fill> {
    let is_constant = numbers.count == 1
        || !expr.contains(&|it| matches!(it, Expr::Variable(_))) && !is_random(&expr);
    let steps = Steps::of(&expr, numbers).filter(|steps| steps.fits(numbers.count));
    let is_sized = has_fixed_size(&expr);
    let value = move |row: u64| {
        let number = numbers.first.wrapping_add(numbers.step.wrapping_mul(row as i64));
        expr.evaluate(&mut Standalone::new(number, mix(seed ^ row)))
    };
    // Steps are monotonic in all their parts, so any overflow shows at one of the ends.
    let first = value(0)?;
    value(numbers.count - 1)?;
    if is_constant {
        return Ok(Fill::Constant(first));
    }
    if let Some(Steps { first, step, run }) = steps {
        return Ok(Fill::Steps { first, step, run });
    }
    let origin = origin.to_owned();
    let length = size(&first).filter(|_| is_sized);
    Ok(computed(length, move |row| value(row).map_err(|failure| format!("{origin}: {failure}"))))
}

fn is_random(expr: &Expr) -> bool {
    expr.contains(&|it| matches!(it, Expr::Call(Function::RandomFraction | Function::Draw(_), _)))
}

/// The integer `first + step * (row / run)`.
#[derive(Clone, Copy)]
struct Steps {
    first: i64,
    step: i64,
    run: u64,
}

impl Steps {
    fn of(expr: &Expr, numbers: Numbers) -> Option<Self> {
        match expr {
            &Expr::Constant(Value::Integer(first)) => Some(Self { first, step: 0, run: 1 }),
            Expr::Variable(_) => Some(Self { first: numbers.first, step: numbers.step, run: 1 }),
            Expr::Assign(_) | Expr::Call(Function::Cast(Cast::Integer(_)), _) => {
                Self::of(&expr.operands()[0], numbers)
            }
            Expr::Arithmetic(arithmetic) => {
                let [left, right] = &arithmetic.operands;
                Self::of(left, numbers)?.combined(arithmetic.operator, Self::of(right, numbers)?)
            }
            _ => None,
        }
    }

    fn combined(self, operator: Operator, other: Self) -> Option<Self> {
        let run = match (self.step, other.step) {
            (_, 0) => self.run,
            (0, _) => other.run,
            _ => (self.run == other.run).then_some(self.run)?,
        };
        let both = |apply: fn(i64, i64) -> Option<i64>| {
            Some(Self {
                first: apply(self.first, other.first)?,
                step: apply(self.step, other.step)?,
                run,
            })
        };
        let scaled = |steps: Self, factor: i64| {
            Some(Self {
                first: steps.first.checked_mul(factor)?,
                step: steps.step.checked_mul(factor)?,
                run,
            })
        };
        match operator {
            Operator::Add => both(i64::checked_add),
            Operator::Subtract => both(i64::checked_sub),
            Operator::Multiply if other.step == 0 => scaled(self, other.first),
            Operator::Multiply if self.step == 0 => scaled(other, self.first),
            // The first run is a whole one only if the dividend starts at a multiple.
            Operator::Divide if self.step == 1 && other.step == 0 && other.first > 0 => {
                let run = run.checked_mul(other.first as u64)?;
                let is_aligned = self.first >= 0 && self.first % other.first == 0;
                is_aligned.then_some(Self { first: self.first / other.first, step: 1, run })
            }
            _ => None,
        }
    }

    /// Whether [`Fill::value`] can compute the last row without overflow.
    fn fits(self, count: u64) -> bool {
        let rise = self.step.checked_mul(((count - 1) / self.run) as i64);
        rise.and_then(|rise| rise.checked_add(self.first)).is_some()
    }
}

/// A value's `length`, as [`Fill::Computed`] counts it.
fn size(value: &Value) -> Option<usize> {
    match value {
        Value::Null => None,
        Value::Text(text) => Some(text.len()),
        _ => Some(0),
    }
}

/// Whether no value is null, and all take the same number of bytes.
fn has_fixed_size(expr: &Expr) -> bool {
    let is_ascii =
        !expr.contains(&|it| matches!(it, Expr::Constant(Value::Text(text)) if !text.is_ascii()));
    is_never_null(expr)
        && match expr {
            Expr::Assign(assignment) => match assignment.column.kind {
                Type::Char(_) => is_ascii,
                Type::Text(_) => is_ascii && has_fixed_length(&assignment.value),
                _ => true,
            },
            _ => false,
        }
}

fn is_never_null(expr: &Expr) -> bool {
    match expr {
        Expr::Constant(value) => *value != Value::Null,
        Expr::Assign(assignment) if !assignment.column.is_nullable => true,
        Expr::Case(parts) if parts.len() % 2 == 0 => false,
        _ => expr.operands().iter().all(is_never_null),
    }
}

/// Whether every value of a text has the same number of characters.
fn has_fixed_length(text: &Expr) -> bool {
    let is_constant = |expr: &Expr| matches!(expr, Expr::Constant(_));
    match text {
        Expr::Call(Function::Text(function), arguments) => match (function, &arguments[..]) {
            (TextFunction::Md5, _) => true,
            (TextFunction::Concatenate, parts) => parts.iter().all(has_fixed_length),
            (
                TextFunction::PadLeft | TextFunction::PadRight,
                [_, length, Expr::Constant(padding)],
            ) => is_constant(length) && size(padding) > Some(0),
            (_, [text, counts @ ..]) => has_fixed_length(text) && counts.iter().all(is_constant),
            _ => false,
        },
        Expr::Call(Function::Cast(Cast::Truncate(_)), arguments) => has_fixed_length(&arguments[0]),
        Expr::Assign(assignment) => has_fixed_length(&assignment.value),
        _ => is_constant(text),
    }
}

fn length(fill: &Fill) -> Option<usize> {
    match fill {
        Fill::Constant(value) => size(value),
        Fill::Steps { .. } => Some(0),
        Fill::Computed { length, .. } => *length,
    }
}

/// One column through all the batches, of which there is at least one.
pub(super) fn merge(batches: &[Batch], column: usize) -> Fill {
    let first = &batches[0].fills[column];
    let mut candidate = first.clone();
    if let (Fill::Constant(Value::Integer(first)), [Batch { count: 1, .. }, second, ..]) =
        (first, batches)
        && let Ok(Value::Integer(next)) = second.fills[column].value(0)
        && let Some(step) = next.checked_sub(*first).filter(|&step| step != 0)
    {
        candidate = Fill::Steps { first: *first, step, run: 1 };
    }
    if batches[1..].iter().all(|batch| continues(&candidate, batch, column)) {
        return candidate;
    }
    let parts: Vec<(u64, Fill)> =
        batches.iter().map(|batch| (batch.start, batch.fills[column].clone())).collect();
    let common = length(first).filter(|&it| parts.iter().all(|(_, fill)| length(fill) == Some(it)));
    computed(common, move |row| {
        let (start, fill) = &parts[parts.partition_point(|(start, _)| *start <= row) - 1];
        fill.value(row - start)
    })
}

/// Whether a fill that starts at the table's first row also gives this batch's values.
fn continues(whole: &Fill, batch: &Batch, column: usize) -> bool {
    match (whole, &batch.fills[column]) {
        (Fill::Constant(whole), Fill::Constant(own)) => whole == own,
        (&Fill::Steps { first, step, run }, own) => {
            let has_same_shape = match *own {
                Fill::Steps { step: own_step, run: own_run, .. } => {
                    own_step == step && own_run == run && batch.start.is_multiple_of(run)
                }
                _ => false,
            };
            (has_same_shape || batch.count == 1)
                && Steps { first, step, run }.fits(batch.start + batch.count)
                && whole.value(batch.start) == own.value(0)
        }
        _ => false,
    }
}

/// The rows from this one on.
pub(super) fn skip(fill: &Fill, rows: u64) -> Fill {
    match *fill {
        Fill::Steps { first, step, run } if rows.is_multiple_of(run) => {
            Fill::Steps { first: first + step * (rows / run) as i64, step, run }
        }
        Fill::Constant(_) => fill.clone(),
        _ => {
            let whole = fill.clone();
            computed(length(fill), move |row| whole.value(rows + row))
        }
    }
}

/// Makes a value that fails the test an error: now if it is constant, and else when it is computed.
pub(super) fn require(
    fill: &mut Fill,
    origin: &str,
    test: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static,
) -> Result<()> {
    test(&fill.value(0).map_err(mistake)?).map_err(mistake)?;
    if !matches!(fill, Fill::Constant(_)) {
        let unchecked = fill.clone();
        let origin = origin.to_owned();
        *fill = computed(length(fill), move |row| {
            let value = unchecked.value(row)?;
            test(&value).map(|()| value).map_err(|cause| format!("{origin}: {cause}"))
        });
    }
    Ok(())
}

pub(super) fn forbid_null(fill: &mut Fill, column: &str, origin: &str) -> Result<()> {
    if length(fill).is_some() {
        return Ok(());
    }
    let cause = format!("the column `{column}` of the primary key contains a null");
    require(
        fill,
        origin,
        move |value| if *value == Value::Null { Err(cause.clone()) } else { Ok(()) },
    )
}
