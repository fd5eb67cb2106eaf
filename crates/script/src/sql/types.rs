//! The names of types.

use flushlab_schema::Type;
use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo};

use super::reader::name_parts;
use crate::error::{Result, excerpt, mistake, over_limit, unsupported};
use crate::expr::Kind;
use crate::limits::LONGEST_TEXT;

pub(crate) fn column_type(data_type: &DataType) -> Result<Type> {
    Ok(match data_type {
        DataType::Bool | DataType::Boolean => Type::Boolean,
        DataType::SmallInt(None) | DataType::Int2(None) => Type::SmallInt,
        DataType::Int(None) | DataType::Integer(None) | DataType::Int4(None) => Type::Integer,
        DataType::BigInt(None) | DataType::Int8(None) => Type::BigInt,
        DataType::Timestamp(None | Some(6), _) => Type::Timestamp,
        DataType::Text => Type::Text(None),
        DataType::Varchar(length)
        | DataType::CharVarying(length)
        | DataType::CharacterVarying(length) => Type::Text(characters(length.as_ref())?),
        DataType::Char(length) | DataType::Character(length) => {
            match characters(length.as_ref())?.unwrap_or(1) {
                length if length as usize <= LONGEST_TEXT => Type::Char(length),
                _ => return Err(over_limit(LONGEST_TEXT, "bytes in a text")),
            }
        }
        _ => return Err(unsupported(format_args!("the type {}", excerpt(data_type)))),
    })
}

pub(crate) fn serial_type(data_type: &DataType) -> Option<Type> {
    let DataType::Custom(name, modifiers) = data_type else { return None };
    match name_parts(name).ok()?.join(".").as_str() {
        _ if !modifiers.is_empty() => None,
        "smallserial" | "serial2" => Some(Type::SmallInt),
        "serial" | "serial4" => Some(Type::Integer),
        "bigserial" | "serial8" => Some(Type::BigInt),
        _ => None,
    }
}

/// A type that an expression can have, although no column can.
pub(super) fn transient_type(data_type: &DataType) -> Option<Kind> {
    match data_type {
        DataType::Float8 | DataType::DoublePrecision | DataType::Float(ExactNumberInfo::None) => {
            Some(Kind::Double)
        }
        DataType::Numeric(ExactNumberInfo::None) | DataType::Decimal(ExactNumberInfo::None) => {
            Some(Kind::Numeric)
        }
        DataType::Interval { fields: None, precision: None } => Some(Kind::Interval),
        _ => None,
    }
}

fn characters(length: Option<&CharacterLength>) -> Result<Option<u32>> {
    match length {
        None => Ok(None),
        Some(&CharacterLength::IntegerLength { length: length @ 1..=10_485_760, unit: None }) => {
            Ok(Some(length as u32))
        }
        Some(_) => Err(mistake("the length of a type must be from 1 to 10485760")),
    }
}
