//! Storage parameters: the list after WITH.

use std::ops::RangeInclusive;
use std::str::FromStr;

use flushlab_schema::VacuumOptions;
use sqlparser::ast;
use sqlparser::parser::Parser;

use crate::error::{Refusal, Result, excerpt, mistake, unsupported};
use crate::expr::parse_boolean;
use crate::sql::Reader;

pub(super) fn table_options(
    reader: &mut Reader,
    fill_factor: &mut u8,
    vacuum: &mut VacuumOptions,
) -> Result<()> {
    const MOST: i64 = i32::MAX as i64;
    for option in reader.list(Parameter::read)? {
        match option.name.as_str() {
            "fillfactor" => *fill_factor = option.number(10..=100)?,
            "autovacuum_enabled" => vacuum.is_disabled = !option.boolean()?,
            "autovacuum_vacuum_threshold" => {
                vacuum.threshold = Some(option.number(0..=MOST as u64)?)
            }
            "autovacuum_vacuum_scale_factor" => {
                vacuum.scale_factor = Some(option.number(0.0..=100.0)?)
            }
            "autovacuum_vacuum_insert_threshold" => {
                vacuum.insert_threshold = Some(option.number(-1..=MOST)?)
            }
            "autovacuum_vacuum_insert_scale_factor" => {
                vacuum.insert_scale_factor = Some(option.number(0.0..=100.0)?);
            }
            // The engine never truncates a table.
            "vacuum_truncate" if !option.boolean()? => {}
            _ => return Err(option.refusal()),
        }
    }
    Ok(())
}

/// An index's fill factor, which is the default unless a WITH comes next.
pub(super) fn index_fill_factor(reader: &mut Reader) -> Result<u8> {
    let mut fill_factor = 90;
    if reader.accept("with") {
        for option in reader.list(Parameter::read)? {
            match option.name.as_str() {
                "fillfactor" => fill_factor = option.number(10..=100)?,
                _ => return Err(option.refusal()),
            }
        }
    }
    Ok(fill_factor)
}

struct Parameter {
    name: String,
    value: String,
}

impl Parameter {
    fn read(reader: &mut Reader) -> Result<Self> {
        let name = reader
            .parse(|parser| parser.parse_object_name(false))?
            .to_string()
            .to_ascii_lowercase();
        if !reader.accept("=") {
            return Ok(Self { name, value: "true".into() });
        }
        let value = match reader.parse(Parser::parse_expr)? {
            ast::Expr::Value(ast::ValueWithSpan {
                value: ast::Value::SingleQuotedString(text),
                ..
            }) => text,
            value => value.to_string(),
        };
        Ok(Self { name, value })
    }

    fn number<T: FromStr + PartialOrd + ToString>(&self, range: RangeInclusive<T>) -> Result<T> {
        self.value.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let [least, most] = [range.start(), range.end()].map(T::to_string);
            mistake(format_args!("`{}` must be a number from {least} to {most}", self.name))
        })
    }

    fn boolean(&self) -> Result<bool> {
        parse_boolean(&self.value)
            .ok_or_else(|| mistake(format_args!("`{}` must be on or off", self.name)))
    }

    fn refusal(&self) -> Refusal {
        let setting = excerpt(format_args!("{} = {}", self.name, self.value));
        unsupported(format_args!("the storage parameter {setting}"))
    }
}
