//! The rows that a table starts with. Each follows from its number alone, so none has to be stored.

use std::fmt;
use std::sync::Arc;

use crate::Value;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// Rows are numbered from 0, in the order in which they were inserted.
    pub count: u64,
    /// One for each column, unless there is no row.
    pub fills: Vec<Fill>,
    /// For a partition: whether the row with a number is its own, and not a sibling's.
    pub filter: Option<Function<bool>>,
}

/// One column's value in each row. The values suit the column: they are in range, and padded.
#[derive(Clone, Debug)]
pub enum Fill {
    Constant(Value),
    /// The integer `first + step * (number / run)`.
    Steps {
        first: i64,
        step: i64,
        run: u64,
    },
    /// `length` is the number of bytes of every text, or 0 for a type of fixed width. It is `None`
    /// if the lengths may differ, or if a value may be null.
    Computed {
        function: Function<Result<Value, String>>,
        length: Option<usize>,
    },
}

impl Fill {
    /// An error names the set-up's file and line.
    #[inline]
    pub fn value(&self, number: u64) -> Result<Value, String> {
        match *self {
            Self::Constant(ref value) => Ok(value.clone()),
            Self::Steps { first, step, run } => {
                Ok(Value::Integer(first + step * (number / run) as i64))
            }
            Self::Computed { ref function, .. } => (function.0)(number),
        }
    }
}

/// A pure function of a row's number.
pub struct Function<T>(pub Arc<dyn Fn(u64) -> T + Send + Sync>);

impl<T> Clone for Function<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> fmt::Debug for Function<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Function")
    }
}
