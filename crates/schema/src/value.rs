//! A column's type, and a value of it or of a script's variable.

use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    /// With or without a time zone.
    Timestamp,
    /// `text`, and `varchar` with its limit in characters.
    Text(Option<u32>),
    /// `char`, which is padded with spaces to this many characters.
    Char(u32),
}

impl Type {
    /// The bytes that a value takes, and is aligned to. Text has no fixed width.
    #[inline]
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Boolean => Some(1),
            Self::SmallInt => Some(2),
            Self::Integer => Some(4),
            Self::BigInt | Self::Timestamp => Some(8),
            Self::Text(_) | Self::Char(_) => None,
        }
    }
}

/// No column holds a `Float`. A timestamp is an `Integer` of microseconds since the start of 2000.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Ordered by its bytes, as in the C locale.
    Text(Arc<str>),
}

impl Value {
    /// An integer, a timestamp or a boolean, as it is stored.
    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        match *self {
            Self::Integer(integer) => Some(integer),
            Self::Boolean(boolean) => Some(boolean.into()),
            _ => None,
        }
    }
}
