//! Literals, and the variables that stand in for them.

use flushlab_schema::Value;
use sqlparser::ast;

use super::substitute::next_mention;
use super::{Names, Substitution};
use crate::Expr;
use crate::error::{Refusal, Result, excerpt, over_limit, unsupported};
use crate::expr::{Cast, Function, Kind, TextFunction, Typed};
use crate::limits::LONGEST_TEXT;
use crate::variables::Content;

impl Names<'_> {
    pub(super) fn literal(&mut self, value: &ast::Value) -> Result<Typed> {
        match value {
            ast::Value::Null => Ok(Typed::constant(Value::Null)),
            ast::Value::Boolean(boolean) => Ok(Typed::constant(Value::Boolean(*boolean))),
            ast::Value::Number(digits, false) => number(digits),
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::DollarQuotedString(ast::DollarQuotedString { value: text, tag: _ }) => {
                self.string(text)
            }
            ast::Value::Placeholder(name) if name.starts_with('$') => self.variable(&name[1..]),
            _ => Err(unsupported(format_args!("the literal {}", excerpt(value)))),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Typed> {
        let Typed { expr, kind } = self.variables.read(name);
        Ok(match kind {
            Kind::Text | Kind::Timestamp if self.substitution == Substitution::Text => {
                return Err(unsupported(format_args!("the {kind} in `:{name}` outside quotes")));
            }
            Kind::Text => Kind::Unknown.of(expr),
            Kind::Double | Kind::Number => match expr.cast(Cast::Literal) {
                Expr::Constant(value) => Typed::constant(value),
                expr => Kind::Number.of(expr),
            },
            Kind::Mixed => return Err(mixed(name)),
            _ => match expr {
                Expr::Constant(value) => Typed::constant(value),
                expr => kind.of(expr),
            },
        })
    }

    /// In the simple query mode, the variables that a string mentions are part of it.
    fn string(&mut self, text: &str) -> Result<Typed> {
        if text.len() > LONGEST_TEXT {
            return Err(over_limit(LONGEST_TEXT, "bytes in a text"));
        }
        let mut parts = Vec::new();
        let mut rest = text;
        let mut fixed = String::new();
        while self.substitution == Substitution::Text
            && let Some((before, name, after)) = next_mention(rest)
        {
            fixed.push_str(before);
            rest = after;
            match self.variables.peek(name) {
                Content::Varying(Kind::Timestamp) if text.len() == name.len() + 1 => {
                    return Ok(self.variables.read(name));
                }
                Content::Varying(Kind::Timestamp) => {
                    return Err(unsupported(format_args!(
                        "the timestamp `:{name}` in a longer string"
                    )));
                }
                Content::Varying(Kind::Mixed) => return Err(mixed(name)),
                Content::Varying(_) => {
                    parts.push(Expr::text(&std::mem::take(&mut fixed)));
                    parts.push(self.variables.read(name).expr.cast(Cast::PrintVariable));
                }
                Content::Unset | Content::Constant(_) => fixed.extend([":", name]),
            }
        }
        parts.push(Expr::text(&(fixed + rest)));
        parts.retain(|part| !matches!(part, Expr::Constant(Value::Text(text)) if text.is_empty()));
        let join = |operands| Expr::call(Function::Text(TextFunction::Concatenate), operands);
        Ok(Kind::Unknown.of(Expr::balanced(parts, join).unwrap_or_else(|| Expr::text(""))))
    }
}

fn mixed(name: &str) -> Refusal {
    unsupported(format_args!("a variable like `{name}`, which holds values of different types"))
}

pub(super) fn number(digits: &str) -> Result<Typed> {
    let value = match digits.parse() {
        Ok(integer) => Some(Value::Integer(integer)),
        Err(_) if digits.contains(['.', 'e', 'E']) => {
            digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
        }
        Err(_) => None,
    };
    value
        .map(Typed::constant)
        .ok_or_else(|| unsupported(format_args!("the number {}", excerpt(digits))))
}
