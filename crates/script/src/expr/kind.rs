//! An expression's type, as far as it is known before the run.

use std::fmt;

use flushlab_schema::{Type, Value};

use super::{Domain, Expr};

#[derive(Clone, Debug)]
pub(crate) struct Typed {
    pub(crate) expr: Expr,
    pub(crate) kind: Kind,
}

/// The numbers are in the order in which SQL promotes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// A null or a quoted literal, which takes its type from its surroundings.
    Unknown,
    SmallInt,
    Integer,
    BigInt,
    /// A variable that holds an integer at one time and a float at another.
    Number,
    Numeric,
    Double,
    Boolean,
    /// Padded with spaces, which mean nothing.
    Char,
    Text,
    Timestamp,
    /// Microseconds.
    Interval,
    /// A variable that holds values of unrelated types.
    Mixed,
}

impl Typed {
    pub(crate) fn constant(value: Value) -> Self {
        let kind = match value {
            Value::Null | Value::Text(_) => Kind::Unknown,
            Value::Boolean(_) => Kind::Boolean,
            Value::Integer(integer) if Domain::Integer.holds(integer) => Kind::Integer,
            Value::Integer(_) => Kind::BigInt,
            Value::Float(_) => Kind::Numeric,
        };
        kind.of(Expr::Constant(value))
    }
}

impl Kind {
    pub(crate) fn of(self, expr: Expr) -> Typed {
        Typed { expr, kind: self }
    }

    pub(crate) fn is_integer(self) -> bool {
        (Self::SmallInt..=Self::BigInt).contains(&self)
    }

    pub(crate) fn is_number(self) -> bool {
        (Self::SmallInt..=Self::Double).contains(&self)
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Char | Self::Text)
    }

    pub(crate) fn domain(self) -> Domain {
        match self {
            Self::SmallInt => Domain::SmallInt,
            Self::Integer => Domain::Integer,
            Self::Number | Self::Numeric => Domain::Numeric,
            Self::Double => Domain::Double,
            _ => Domain::BigInt,
        }
    }

    /// The kind of a variable that may hold either.
    pub(crate) fn either(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, kind) | (kind, Self::Unknown) => kind,
            _ if self == other => self,
            _ if self.is_integer() && other.is_integer() => self.max(other),
            _ if self.is_number() && other.is_number() => Self::Number,
            _ => Self::Mixed,
        }
    }
}

impl From<Type> for Kind {
    fn from(kind: Type) -> Self {
        match kind {
            Type::Boolean => Self::Boolean,
            Type::SmallInt => Self::SmallInt,
            Type::Integer => Self::Integer,
            Type::BigInt => Self::BigInt,
            Type::Timestamp => Self::Timestamp,
            Type::Text(_) => Self::Text,
            Type::Char(_) => Self::Char,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown | Self::Mixed => "unknown",
            Self::SmallInt => "smallint",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Number | Self::Numeric => "numeric",
            Self::Double => "double precision",
            Self::Boolean => "boolean",
            Self::Char => "character",
            Self::Text => "text",
            Self::Timestamp => "timestamp",
            Self::Interval => "interval",
        })
    }
}
